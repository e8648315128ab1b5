"""What a card's status means for measuring it: its room, whether it is busy, and whether it can."""

import time
from collections.abc import Iterable, Sequence
from typing import NamedTuple, Self

from probecore._hardware.routes import card_of, routes_like
from probecore._model.descriptor import place_of
from probecore._model.inventory import Device, Inventory, Problem
from probecore._model.problems import Implies, doubt_of_memory, implications, is_fault
from probecore._model.status import DeviceStatus
from probecore._model.words import human_bytes
from probecore._status.cards import is_the_host
from probecore._status.monitor import Monitor

_BUSY_CARD, _BUSY_HOST = 0.1, 0.2
# A driver may give the load of the last whole second, so work shows for two seconds after its end.
_LAG_SECONDS = 2.0
_HOST_WINDOW_SECONDS = 0.15
_MOST_STATUS_SECONDS = 10.0
_LEAST_FREE_SHARE = 0.05
_ROOM_FOR_A_CONTEXT = 1 << 30
_ROOM_ON_THE_HOST = 64 << 20


class Condition(NamedTuple):
    free_bytes: int | None = None
    is_busy: bool = False
    refusal: Problem | None = None  # why it cannot be measured now
    problems: tuple[Problem, ...] = ()  # why the rest may not be known


class Conditions:
    """Of the devices of `machine`, during one run. `wanted` are those that it may measure."""

    def __init__(self, machine: Inventory, wanted: Iterable[Device], timeout: float) -> None:
        self._machine = machine
        self._timeout = min(timeout, _MOST_STATUS_SECONDS)
        self._monitor = Monitor(machine, self._timeout)
        self._wanted = list(wanted)
        self._rows: dict[str, DeviceStatus] = {}  # all of these are by card
        self._asked_at: dict[str, float] = {}
        self._was_busy: dict[str, bool] = {}
        self._used_until: dict[str, float] = {}
        self._stalled: set[str] = set()
        self._began = time.monotonic()  # another run may have ended just now

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._monitor.__exit__(*exception)

    def start(self) -> None:
        """Take the first look, which has to start the drivers, ahead of time."""
        self._look([])

    def best_first(self, devices: Sequence[Device]) -> list[Device]:
        """Those that can take work, and of these the idle and the healthy."""

        def faults(device: Device) -> tuple[bool, ...]:
            rows = [(card, self._rows[card_of(card)]) for card in self._cards_of(device)]
            return (
                all(_refusal(card, row) for card, row in rows),
                any(self._seems_busy(card) for card, _ in rows),
                any(is_fault(problem) for _, row in rows for problem in row.problems),
            )

        if len(devices) < 2 or is_the_host(devices):
            return list(devices)
        self._look([card for device in devices for card in self._cards_of(device)])
        return sorted(devices, key=faults)

    def of(self, device: Device) -> Condition:
        if is_the_host([device]):
            return self._of_the_host(device)
        cards = self._cards_of(device)
        self._look(cards)
        rows = [self._rows[card_of(card)] for card in cards]
        refusals = list(map(_refusal, cards, rows))
        if refusals and all(refusals):
            return Condition(refusal=refusals[0])
        sizes = [row.free_memory_bytes for row in rows if row.free_memory_bytes is not None]
        unread = (row for row in rows if None in (row.free_memory_bytes, row.utilization))
        failures = [item for row in unread for item in row.problems if _is_a_failure(item)]
        loads = [self._is_busy(card) for card in cards]
        return Condition(min(sizes, default=None), any(loads), None, tuple(failures))

    def note_use(self, device: Device) -> None:
        for card in self._cards_of(device):
            self._used_until[card_of(card)] = time.monotonic()

    def _cards_of(self, device: Device) -> list[Device]:
        """A route to each card that it may be: one that gives no place may be any of its model."""
        alike = [item for item in self._machine if item.class_id == device.class_id]
        here = [item for item in alike if place_of(item.location) == place_of(device.location)]
        routes = [item for item in here if item.id == device.id] or here[:1]
        if routes and routes[0].physical_id is None:
            others = routes_like(routes[0], self._machine)
            routes += [item for item in others if item.physical_id is not None]
        return list({card_of(route): route for route in routes}.values())

    def _look(self, cards: Sequence[Device]) -> None:
        """The first look is at all cards, so that a driver that hangs is waited for only once."""
        is_first = not self._rows
        if is_first:
            others = (device for device in self._wanted if not is_the_host([device]))
            cards = [*cards, *(card for device in others for card in self._cards_of(device))]
        asked = {
            card_of(card): card
            for card in cards
            if card_of(card) not in self._stalled or card_of(card) not in self._rows
        }
        self._asked_at |= dict.fromkeys(asked, time.monotonic())
        for key, row in zip(asked, self._monitor.read(asked.values()), strict=True):
            self._rows[key] = row
            if any(problem.code == "timeout" for problem in row.problems):
                self._stalled |= {key} if is_first else self._rows.keys()

    def _seems_busy(self, card: Device) -> bool:
        key = card_of(card)
        if (self._rows[key].utilization or 0) <= _BUSY_CARD:
            return False
        if key in self._used_until and self._asked_at[key] < self._used_until[key] + _LAG_SECONDS:
            return self._was_busy[key]  # the load may be our own, so what it was before still holds
        return True

    def _is_busy(self, card: Device) -> bool:
        """An early reading may show the run before this one. So a run waits once at most."""
        key, settled_at = card_of(card), self._began + _LAG_SECONDS
        is_early = self._asked_at[key] < settled_at and key not in self._used_until
        if is_early and self._seems_busy(card):
            time.sleep(max(settled_at - time.monotonic(), 0))
            self._look([card])
        self._was_busy[key] = self._seems_busy(card)
        return self._was_busy[key]

    def _of_the_host(self, device: Device) -> Condition:
        """A new monitor's first reading is brief, and covers nothing that we did before."""
        with Monitor(self._machine, self._timeout) as monitor:
            cards = self._cards_of(device)[:1]
            rows = monitor.read(cards).devices
            if any((row.utilization or 0) > _BUSY_HOST for row in rows):
                time.sleep(_HOST_WINDOW_SECONDS)
                rows = monitor.read(cards).devices
        row = rows[0] if rows else DeviceStatus()
        is_busy = (row.utilization or 0) > _BUSY_HOST
        return Condition(row.free_memory_bytes, is_busy, _refusal(device, row))


def _is_a_failure(problem: Problem) -> bool:
    """Whether asking for the status failed, as opposed to the card being at fault."""
    return bool(implications(problem) & (Implies.MAY_PASS | Implies.PLUGIN_AT_FAULT))


def _refusal(device: Device, row: DeviceStatus) -> Problem | None:
    for problem in row.problems:
        if Implies.TAKES_NO_WORK in implications(problem):
            message = f"not measured: {problem.message}"
            return Problem(code=problem.code, message=message, fix=problem.fix)
    free, total = row.free_memory_bytes, row.total_memory_bytes
    on_the_host = device.shares_host_memory or is_the_host([device])
    enough = _ROOM_ON_THE_HOST if on_the_host or not total else _ROOM_FOR_A_CONTEXT
    if free is None or free >= min(enough, _LEAST_FREE_SHARE * total if total else enough):
        return None
    of_total = f" of {human_bytes(total)}" if total else ""
    message = f"not measured: only {human_bytes(free)}{of_total} is free"
    return Problem(
        code="not_measured",
        message=f"{message} ({doubt})" if (doubt := doubt_of_memory(row.problems)) else message,
        fix="Judge again when other programs have given its memory back.",
    )
