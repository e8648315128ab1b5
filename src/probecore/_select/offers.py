"""What each device has to offer now: its free memory, its load and its health."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from probecore._check.host_memory import memory_of, with_host_limit
from probecore._discovery.plugins import installed
from probecore._model.descriptor import HOST_KINDS
from probecore._model.inventory import Device, Inventory, Problem
from probecore._model.problems import Implies, doubt_of_memory, implications, is_fault
from probecore._model.status import DeviceStatus
from probecore._probe.api import probe
from probecore._select.sizes import Size
from probecore._status.monitor import Monitor, is_live

_UNANSWERED = Implies.LOST_A_DEVICE | Implies.CASTS_DOUBT
# Smaller differences come and go by the second, and must not change the choice.
_SAME_LOAD = 0.1
_SAME_ROOM = 0.95
_UNKNOWN_LOAD = 0.5  # after a card that is known to be idle, and before one known to be busy


class Offer(NamedTuple):
    """`room` is the free memory, or on a saved machine the total. What is not known is None."""

    device: Device
    room: int | None
    total: int | None
    load: float | None
    problems: tuple[Problem, ...]
    shares_host_memory: bool
    is_live: bool

    @property
    def is_host(self) -> bool:
        return self.device.kind in HOST_KINDS

    @property
    def most_room(self) -> int | None:
        """What `room` may be at best."""
        return self.total if self.room is None else self.room

    @property
    def closure(self) -> str | None:
        """Why it takes no work."""
        return next(self._messages(Implies.TAKES_NO_WORK), None)

    @property
    def silence(self) -> str | None:
        """How its driver failed on being asked."""
        return next(self._messages(_UNANSWERED), None)

    @property
    def faults(self) -> list[str]:
        return [p.message for p in self.problems if is_fault(p)]

    def _messages(self, implied: Implies) -> Iterator[str]:
        return (item.message for item in self.problems if implied in implications(item))

    def memory_in_words(self, needed: Size) -> tuple[str, str]:
        """`needed`, and what it has, as in "1.6 GB free of 25.8 GB"."""
        wanted, room, total = needed.beside(self.room or 0, self.total or 0)
        if self.room is None:
            unknown = "an unknown amount free" if self.is_live else "an unknown amount of memory"
            return wanted, unknown + (f" of {total}" if self.total else "")
        if not self.is_live:
            return wanted, f"{total} in all (a saved machine does not show what is free)"
        has = f"{room} free" + (f" of {total}" if self.total else "")
        return wanted, f"{has} ({doubt})" if (doubt := doubt_of_memory(self.problems)) else has


def read_offers(
    devices: Sequence[Device], inventory: Inventory, timeout: float
) -> dict[str, Offer]:
    """By id. Only the drivers of a live machine are asked."""
    rows: dict[str, DeviceStatus] = {}
    if live := is_live(inventory):
        rows = _read(devices, inventory, timeout)
        blind = [item for item in devices if item.api and _says_nothing(rows[item.id])]
        if blind and len(inventory.backends) < len(installed().backends):
            # An API that is built on another cannot tell, but its card has other routes.
            whole = probe(timeout=timeout)
            same = [
                item
                for item in blind
                if item.id in whole and whole[item.id].class_id == item.class_id
            ]
            rows |= _read([whole[item.id] for item in same], whole, timeout)
    cards = {card.id: card for card in inventory.physical_devices}
    limits = {device.id: memory_of(device).limit for device in with_host_limit(inventory)}

    def offer(device: Device) -> Offer:
        row = rows.get(device.id, DeviceStatus())
        card = cards.get(device.physical_id or "", device)  # one route may know what another lacks
        total = row.total_memory_bytes or device.total_memory_bytes or card.total_memory_bytes
        if total and (limit := limits[device.id]) is not None:
            total = min(total, limit)
        room = row.free_memory_bytes if live else total or None
        if room and total:
            room = min(room, total)
        shares = bool(card.shares_host_memory) or device.kind in HOST_KINDS
        return Offer(device, room, total or None, row.utilization, row.problems, shares, live)

    return {device.id: offer(device) for device in devices}


def _read(
    devices: Sequence[Device], inventory: Inventory, timeout: float
) -> dict[str, DeviceStatus]:
    with Monitor(inventory, timeout) as monitor:
        return {row.id: row for row in monitor.read(devices)}


def _says_nothing(row: DeviceStatus) -> bool:
    return row.free_memory_bytes is None and not row.problems


def idle_first(equals: Sequence[Offer]) -> Iterator[Offer]:
    """The healthy first, then by load, then by free memory. Near-ties keep their order."""

    def load(offer: Offer) -> float:
        return _UNKNOWN_LOAD if offer.load is None else offer.load

    left = list(equals)
    while left:
        best = [offer for offer in left if not offer.faults] or left
        least_load = min(map(load, best))
        best = [offer for offer in best if load(offer) <= least_load + _SAME_LOAD]
        most_room = max(offer.room or 0 for offer in best)
        first = next(offer for offer in best if (offer.room or 0) >= most_room * _SAME_ROOM)
        yield first
        left = [offer for offer in left if offer is not first]
