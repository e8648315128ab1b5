"""Devices that were measured slower than their like."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from itertools import chain, compress, islice
from typing import NamedTuple

from probecore._fleet.configuration import Configuration, Route
from probecore._fleet.peers import (
    ENOUGH_HOSTS,
    NOT_CHECKED,
    Finding,
    NodeTypes,
    grouped,
    nearest_peers,
)
from probecore._fleet.readings import Table
from probecore._model.margins import fewest_figures, gap, is_a_time, worst_healthy
from probecore._model.words import some_of

# Their figures are as much the host's as the card's.
_OF_THE_HOST_TOO = ("launch_us", "upload_gbps", "download_gbps")


class _Series(NamedTuple):
    """One device's figures, on the hosts of one configuration."""

    configuration: Configuration
    route: Route
    metrics: tuple[str, ...]
    methods: tuple[int, ...]
    table: Table


class _Shortfall(NamedTuple):
    metric: str
    value: float
    usual: float
    norm: str

    @property
    def factor(self) -> float:
        return max(self.value / self.usual, self.usual / self.value)


# By device, host, whether the figures are its class's, and how many hosts have those very ones.
_Shortfalls = dict[tuple[Route, str, bool, int], list[_Shortfall]]
# By backend and metric, the hosts that have a peer with a newer method.
_Outdated = dict[str, dict[str, set[str]]]


def odd_speed(configurations: Sequence[Configuration], types: NodeTypes) -> Iterator[Finding]:
    everything = [series for item in configurations for series in _series(item)]
    shortfalls: _Shortfalls = defaultdict(list)
    outdated: _Outdated = defaultdict(lambda: defaultdict(set))
    for alike in grouped(everything, _model).values():
        copies = Counter(chain.from_iterable(series.table.origins for series in alike))
        by_metric: dict[str, list[_Series]] = defaultdict(list)
        for series in alike:
            for metric in series.metrics:
                by_metric[metric].append(series)
        for metric, measured in by_metric.items():
            likenesses = _likenesses(measured[0].route, metric, types)
            for comparable in _by_method(measured, metric).values():
                for judged, peers in nearest_peers(comparable, likenesses, _count_measurers):
                    _compare(judged, peers, metric, copies, shortfalls)
            for peers in grouped(measured, likenesses[-1]).values():
                if hosts := _with_an_older_method(peers, metric):
                    outdated[peers[0].route.part.key.backend][metric] |= hosts
    alike_on_a_host = grouped(shortfalls, lambda key: (key[0].part.class_id, *key[1:]))
    for (_, host, is_of_class, holders), keys in alike_on_a_host.items():
        yield _finding({key[0]: shortfalls[key] for key in keys}, host, is_of_class, holders)
    yield from _not_compared(outdated)


def _series(configuration: Configuration) -> Iterator[_Series]:
    routes = {route.position: route for route in configuration.routes}
    for (position, metrics, methods, _), table in configuration.readings.tables.items():
        if position in routes:
            yield _Series(configuration, routes[position], metrics, methods, table)


def _model(series: _Series) -> Hashable:
    part = series.route.part
    if part.is_a_card:
        return part.key.backend, part.model, part.name
    # The class of a CPU holds the count that its process could use.
    cpus = (
        route.part.class_id for route in series.configuration.routes if route.part.kind == "cpu"
    )
    # One software driver may be reached through two APIs, which are not equally fast.
    route = part.key.variant if part.kind == "software" else None
    return part.key.backend, part.model, route, frozenset(cpus)


def _likenesses(route: Route, metric: str, types: NodeTypes) -> list[Callable[[_Series], Hashable]]:
    """From the closest. A driver or a host's build may change a healthy card's speed."""
    likenesses: list[Callable[[_Series], Hashable]] = [
        lambda series: (types[series.configuration], series.route.part.key.driver_version),
        lambda series: types[series.configuration],
    ]
    if route.part.is_a_card and not (route.part.shares_host_memory or metric in _OF_THE_HOST_TOO):
        likenesses.append(lambda series: None)
    return likenesses


def _by_method(measured: list[_Series], metric: str) -> dict[int, list[_Series]]:
    return grouped(measured, lambda series: series.methods[series.metrics.index(metric)])


def _with_an_older_method(peers: list[_Series], metric: str) -> set[str]:
    """Only steady figures count, since the others are compared with none anyway."""
    by_method = _by_method([it for it in peers if any(_column(it, metric))], metric)
    return {
        host
        for method in sorted(by_method)[:-1]
        for series in by_method[method]
        for host in compress(series.table.hosts, _column(series, metric))
    }


def _not_compared(outdated: _Outdated) -> Iterator[Finding]:
    for backend, hosts in outdated.items():
        yield Finding(
            sorted(set().union(*hosts.values())),
            NOT_CHECKED,
            f"{backend} {some_of(sorted(hosts), 8)} between hosts whose methods differ, "
            "until `probecore judge` runs with the newer plugin on",
        )


def _count_measurers(peers: list[_Series]) -> int:
    """How many independent measurements there are. The count stops once there are enough."""
    found: set[object] = set()
    for measurer in chain.from_iterable(it.table.origins or it.table.hosts for it in peers):
        found.add(measurer)
        if len(found) == ENOUGH_HOSTS:
            break
    return len(found)


def _column(series: _Series, metric: str) -> Sequence[float]:
    return series.table.column(series.metrics.index(metric))


def _votes(peers: list[_Series], metric: str) -> dict[object, float]:
    """One figure for each host that measured, however many cards it has or hosts have a copy."""
    votes: dict[object, float] = {}
    is_time = is_a_time(metric)
    of_cards = [series for series in peers if not series.table.origins]
    for series in peers:
        votes.update(zip(series.table.origins, _column(series, metric), strict=False))
    for cards in grouped(of_cards, lambda series: tuple(series.table.hosts)).values():
        rows = zip(*(_column(series, metric) for series in cards), strict=True)
        middle = (len(cards) - is_time) // 2
        middles = [row[middle] if row[0] else _middle(row, is_time) for row in map(sorted, rows)]
        votes.update(zip(cards[0].table.hosts, middles, strict=True))
    return {voter: value for voter, value in votes.items() if value}


def _middle(values: Iterable[float], is_time: bool) -> float:
    """The median of the steady figures; of two in the middle, the better."""
    steady = sorted(filter(None, values))
    return steady[(len(steady) - is_time) // 2] if steady else 0.0


def _compare(
    judged: list[_Series],
    peers: list[_Series],
    metric: str,
    copies: Counter[int],
    shortfalls: _Shortfalls,
) -> None:
    votes = _votes(peers, metric)
    if not (usual := _middle(votes.values(), is_a_time(metric))):
        return
    steady = filter(None, chain.from_iterable(_column(series, metric) for series in peers))
    if len(list(islice(steady, fewest_figures(metric)))) < fewest_figures(metric):
        return
    only_source = _source(usual, peers, metric) if len(votes) <= 2 else None
    limit, is_time = worst_healthy(metric, usual), is_a_time(metric)
    for series in judged:
        column, table = _column(series, metric), series.table
        beyond = [n for n, it in enumerate(column) if (it > limit if is_time else 0 < it < limit)]
        for row in beyond:
            host, holders = table.hosts[row], copies[table.origins[row]] if table.origins else 1
            norm = _norm(usual, only_source, host)
            found = shortfalls[series.route, host, bool(table.origins), holders]
            found.append(_Shortfall(metric, column[row], usual, norm))


def _source(usual: float, peers: list[_Series], metric: str) -> list[str]:
    """The hosts that have this very figure."""
    return sorted(
        {
            host
            for series in peers
            for host, value in zip(series.table.hosts, _column(series, metric), strict=True)
            if value == usual
        }
    )


def _norm(usual: float, only_source: list[str] | None, host: str) -> str:
    if only_source is None:
        return f"the usual {usual:g}"
    if len(only_source) > 1:
        return f"the {usual:g} that {len(only_source)} hosts share"
    return (
        f"the {usual:g} of {'the like cards beside it' if host in only_source else only_source[0]}"
    )


def _finding(
    cards: dict[Route, list[_Shortfall]], host: str, is_of_class: bool, holders: int
) -> Finding:
    """One for all the like cards of a host, with the figures of the slowest."""
    route = max(cards, key=lambda card: max(item.factor for item in cards[card]))
    worst, *others = sorted(cards[route], key=lambda item: -item.factor)
    has = f"has {worst.metric} {worst.value:g}, {gap(worst.value, worst.usual)} {worst.norm}"
    more = f"; also slow: {', '.join(sorted(item.metric for item in others))}" if others else ""
    the_class = f"the class of {route.id} ({route.part.name})"
    if holders > 1:
        return Finding(
            [host],
            "slow_shared_figure",
            f"{the_class} {has}{more}. {holders} hosts have this "
            "one measurement, so `judge --each` must tell which of them is slow",
        )
    routes = sorted(cards, key=lambda card: card.position)
    subject = the_class if is_of_class and route.part.is_a_card else route.label
    if len(routes) > 1:
        subject = f"{some_of((card.id for card in routes), 8)} are slow. The slowest, {subject},"
    places = " ".join(sorted(card.physical_id or "" for card in routes)).strip()
    return Finding([host], "slow", f"{subject} {has}{more}", places)
