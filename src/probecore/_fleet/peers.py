"""Who is held against whom. A fleet has several types of node, and none is a fault of another."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from typing import Any, Generic, NamedTuple, TypeVar

from probecore._fleet.configuration import Configuration

T = TypeVar("T")
K = TypeVar("K", bound=Hashable)

ENOUGH_HOSTS = 3  # for a majority to say what is usual
NOT_CHECKED = "not_checked"  # the code of a finding that is told, but is no fault


class NodeType(NamedTuple):
    build: int  # a number for each CPU with each set of cards
    cores: int  # that it should have, or 0 if they are not known


NodeTypes = Mapping[Configuration, NodeType]


class Finding(NamedTuple):
    """`card` is set where several routes may show one fault, which is then said once."""

    hosts: Sequence[str]
    code: str
    reason: str
    card: str | None = None


def another_type(hosts: Sequence[str], having: str) -> Finding:
    """So many hosts are poorer in one way that they may be built so. Only their owner can tell."""
    return Finding(hosts, NOT_CHECKED, f"taken as another type of node, with {having}")


def grouped(items: Iterable[T], key: Callable[[T], K]) -> dict[K, list[T]]:
    groups: dict[K, list[T]] = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return groups


def is_rare(hosts: int, total: int) -> bool:
    """For what may well be meant, such as another driver."""
    return hosts == 1 or 20 * hosts <= total


def is_by_design(hosts: int, total: int) -> bool:
    """For what is poorer than usual, such as less memory."""
    return hosts >= ENOUGH_HOSTS and 4 * hosts >= total


class Tally(Generic[K]):
    """How many like hosts have each value. `rank` orders values from the poorest."""

    def __init__(
        self, values: Iterable[tuple[Configuration, K]], rank: Callable[[K], Any], fleet_size: int
    ) -> None:
        self.values = list(values)
        self.hosts: Counter[K] = Counter()
        self._example: dict[K, str] = {}
        for configuration, value in self.values:
            self.hosts[value] += len(configuration.hosts)
            self._example[value] = configuration.hosts[0]
        self.total = self.hosts.total()
        self.usual = max(self.hosts, key=lambda value: (self.hosts[value], rank(value)))
        self._rank = rank
        self._is_a_pair = fleet_size == 2
        common = (value for value, hosts in self.hosts.items() if 4 * hosts >= self.total)
        self._best = max(map(rank, [self.usual, *(it for it in common if self.hosts[it] > 1)]))

    @property
    def has_a_norm(self) -> bool:
        return self.hosts[self.usual] > 1 and 4 * self.hosts[self.usual] >= self.total

    def is_odd(self, value: K) -> bool:
        """One host sets no norm, unless the user has given just two to compare."""
        if self._is_a_pair:
            return bool(self._rank(value) < self._rank(self.usual))
        return self.has_a_norm and value != self.usual and is_rare(self.hosts[value], self.total)

    def is_a_minority(self, value: K) -> bool:
        hosts = self.hosts[value]
        is_few = hosts < self.hosts[self.usual] and not is_by_design(hosts, self.total)
        return self.is_odd(value) or (self.has_a_norm and is_few)

    def is_poorer(self, value: K) -> bool:
        """Whether `value` ranks below one that is common among like hosts."""
        return self.has_a_norm and bool(self._rank(value) < self._best)

    def only_host_with(self, value: K) -> str | None:
        return self._example[value] if self.hosts[value] == 1 else None

    def yardstick(self, value: K, words: object) -> str:
        return yardstick(words, self.only_host_with(value))


def yardstick(words: object, only_host: str | None) -> str:
    return f"the {words} of {only_host}" if only_host else f"the usual {words}"


def intended_counts(tally: Tally[int]) -> dict[int, int]:
    """What each count of cards should be: itself, or the next that hosts are built with."""
    intended: dict[int, int] = {}
    for count in sorted(tally.hosts, reverse=True):
        nearest = min((other for other in intended.values() if other > count), default=tally.usual)
        if _lacks_one(count, tally):
            intended[count] = intended[count + 1]
        elif count - 1 == tally.usual and _lacks_one(tally.usual, tally):
            intended[count] = count
        else:
            intended[count] = nearest if _is_an_accident(count, nearest, tally) else count
    return intended


def _lacks_one(count: int, tally: Tally[int]) -> bool:
    """Whether hosts with `count` cards have lost one, even if most hosts have that count.

    Seven beside eight is a loss, but three may be meant.
    """
    hosts, whole = tally.hosts[count], tally.hosts[count + 1]
    if count < 3 or count % 2 == 0 or not whole:
        return False
    return hosts < ENOUGH_HOSTS or (count > 3 and 20 * whole > hosts)


def _is_an_accident(count: int, nearest: int, tally: Tally[int]) -> bool:
    """Several hosts may be built with four cards of eight, but hardly with seven."""
    hosts = tally.hosts[count]
    is_uneven = 0 < count < nearest and nearest % count
    is_few = hosts <= tally.hosts[nearest] and tally.hosts[nearest] > 1
    if is_uneven and is_few and (nearest == count + 1 or not is_by_design(hosts, tally.total)):
        return True
    is_very_rare = hosts == 1 or 100 * hosts < tally.total
    return tally.is_odd(count) and (is_very_rare or nearest == count + 1)


def card_counts(configuration: Configuration) -> Counter[tuple[int | None, int | None]]:
    """By vendor and product, whether the system or a backend shows them."""
    counts = Counter((card.vendor_id, card.device_id) for card in configuration.cards or ())
    parts = Counter(route.part for route in configuration.routes)
    reached: Counter[tuple[str, tuple[object, ...], int | None, int]] = Counter()
    for part, count in parts.items():
        if part.is_a_card and part.key.device_id:
            reached[part.key.backend, part.model, part.key.vendor_id, part.key.device_id] += count
    for (_, _, vendor_id, device_id), count in reached.items():
        if configuration.cards is None or (vendor_id, device_id) not in counts:
            counts[vendor_id, device_id] = max(counts[vendor_id, device_id], count)
    return counts


def node_types(configurations: Sequence[Configuration]) -> NodeTypes:
    """Losing a card or a socket makes no new type."""
    fleet_size = sum(len(item.hosts) for item in configurations)
    cards = {item: card_counts(item) for item in configurations}
    builds: list[list[Configuration]] = []
    for members in grouped(configurations, lambda it: (it.cpu, frozenset(cards[it]))).values():
        counts = Tally(((item, cards[item].total()) for item in members), int, fleet_size)
        intended = intended_counts(counts)
        by_count = {item: intended[count] for item, count in counts.values}
        builds += grouped(members, by_count.__getitem__).values()
    types = {}
    for build, members in enumerate(builds):
        cores = Tally(((item, item.cores or 0) for item in members), int, fleet_size)
        for item, size in cores.values:
            is_alone = cores.hosts[size] == 1 and cores.is_odd(size)
            has_lost = 0 < size < cores.usual and cores.is_a_minority(size)
            types[item] = NodeType(build, cores.usual if is_alone or has_lost else size)
    return types


def nearest_peers(
    items: Sequence[T],
    likenesses: Sequence[Callable[[T], Hashable]],
    hosts: Callable[[list[T]], int],
) -> Iterator[tuple[list[T], list[T]]]:
    """Some of `items` with their peers: those of the first likeness that has enough hosts."""
    waiting = set(map(id, items))
    for likeness in likenesses:
        for peers in grouped(items, likeness).values():
            judged = [item for item in peers if id(item) in waiting]
            if judged and (likeness is likenesses[-1] or hosts(peers) >= ENOUGH_HOSTS):
                waiting.difference_update(map(id, judged))
                yield judged, peers
