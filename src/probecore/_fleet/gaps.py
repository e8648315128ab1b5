"""What the snapshots do not let us compare, so that silence is not taken for health."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain, compress

from probecore._fleet.configuration import Configuration
from probecore._fleet.peers import grouped
from probecore._fleet.readings import Table
from probecore._hardware.routes import card_of
from probecore._model.words import plural, some_of

# A device's id, its metrics, and its figures on each host.
_Series = tuple[str, tuple[str, ...], Table]


def gaps(configurations: Sequence[Configuration]) -> list[str]:
    """Short phrases."""
    tables = (table for item in configurations for table in item.readings.tables.values())
    copies = Counter(chain.from_iterable(table.origins for table in tables))
    shared = {origin for origin, count in copies.items() if count > 1}
    hosts: Counter[str] = Counter()
    unmeasured: dict[str, set[str]] = defaultdict(set)  # the hosts of each
    flagged: dict[str, set[str]] = defaultdict(set)
    busy: dict[str, set[str]] = defaultdict(set)
    for item in configurations:
        series = _series(item)
        for device, _, table in series:
            busy[device] |= table.busy_hosts
        steady, unsteady = _steadiness(series)
        for figure, holders in unsteady:
            flagged[figure] |= holders & steady
        by_card = _hosts_of([table for *_, table in series if not table.origins], item)
        for card, holders in _unmeasured_cards(item, series, steady, by_card):
            unmeasured[card] |= holders
        sharing = {
            host
            for *_, table in (series if shared else ())
            for host, origin in zip(table.hosts, table.origins, strict=False)
            if origin in shared
        }
        cards = Counter(route.part.class_id for route in item.routes if route.part.is_a_card)
        hosts["speed on {} with no steady figures"] += len(item.hosts) - len(steady)
        hosts["speed on {} with figures that another has too"] += len(steady & sharing)
        if max(cards.values(), default=0) > 1:
            hosts["each card's own speed on {} without `judge --each`"] += len(steady - by_card)
        if cards and item.cards is None:
            hosts["slots and links on {} with no hardware rows"] += len(item.hosts)
        elif item.wires is None and len(item.cards or ()) > 1:
            hosts["links on {} whose drivers do not tell them"] += len(item.hosts)
        if item.sliced_cards():
            hosts["the cards beside the slices on {}"] += len(item.hosts)
    return [
        *(phrase.format(plural(count, "host")) for phrase, count in hosts.items() if count),
        *_named("unmeasured cards", unmeasured),
        *_named("flagged figures", flagged),
        *_named("figures flagged busy, until `probecore judge` finds the device idle", busy),
    ]


def _series(configuration: Configuration) -> list[_Series]:
    ids = {route.position: route.id for route in configuration.routes}
    return [
        (ids[position], metrics, table)
        for (position, metrics, *_), table in configuration.readings.tables.items()
        if position in ids
    ]


def _hosts_of(tables: Sequence[Table], configuration: Configuration) -> set[str]:
    if any(len(table.hosts) == len(configuration.hosts) for table in tables):
        return set(configuration.hosts)
    return set().union(*(table.hosts for table in tables))


def _steadiness(series: Sequence[_Series]) -> tuple[set[str], list[tuple[str, set[str]]]]:
    """The hosts that have a steady figure, and each flagged figure with its hosts."""
    steady: set[str] = set()
    flagged = []
    for device, metrics, table in series:
        if all(table.values):
            steady.update(table.hosts)
            continue
        for index, metric in enumerate(metrics):
            sound = set(compress(table.hosts, table.column(index)))
            steady |= sound
            if len(sound) < len(table.hosts):
                flagged.append((f"{device} {metric}", set(table.hosts) - sound))
    return steady, flagged


def _unmeasured_cards(
    configuration: Configuration, series: Sequence[_Series], steady: set[str], by_card: set[str]
) -> Iterator[tuple[str, set[str]]]:
    """Each card without figures and its hosts, less those that a wider phrase covers."""
    routes = [route for route in configuration.routes if route.part.is_a_card]
    sizes = Counter(route.part.class_id for route in routes)
    hosts = steady & by_card if max(sizes.values(), default=0) > 1 else steady
    # A route that gives no place leads to one of the other cards.
    placed = [route for route in routes if route.physical_id] or routes
    for card in grouped(placed if hosts else (), card_of).values():
        is_alone = {route.id: sizes[route.part.class_id] == 1 for route in card}
        own = [
            it for name, _, it in series if name in is_alone and (is_alone[name] or not it.origins)
        ]
        if all(len(table.hosts) < len(configuration.hosts) for table in own):
            yield card[0].id, hosts - _hosts_of(own, configuration)


def _named(what: str, hosts: Mapping[str, set[str]]) -> Iterator[str]:
    """The rarest come first, since they set their hosts apart."""
    names = sorted(filter(hosts.get, hosts), key=lambda name: (len(hosts[name]), name))
    if names:
        yield f"{what}: {some_of((f'{it} ({some_of(sorted(hosts[it]))})' for it in names), 8)}"
