"""A status as a table, with its problems below."""

import sys
from collections.abc import Iterator, Sequence

from probecore._cli.layout import table, wrapped
from probecore._cli.status_cards import CardStatus, by_card
from probecore._cli.terminal import stated_width
from probecore._model.inventory import Inventory, PcieLink, Problem
from probecore._model.problems import is_fault
from probecore._model.status import Status
from probecore._model.words import human_bytes

Columns = dict[str, list[str]]  # the cells under each title

_UNKNOWN = "?"
_NUMBERS = ("FREE", "MEMORY", "LOAD", "TEMP", "POWER")
_GAP = 2
_NARROWEST_NAME = 14
_FEWEST_COLUMNS = 3


def status_table(found: Status, inventory: Inventory) -> str:
    return "\n\n".join(filter(None, _paragraphs(by_card(found, inventory), found.problems)))


def _paragraphs(cards: Sequence[CardStatus], problems: Sequence[Problem]) -> Iterator[str]:
    if matched := [card for card in cards if card.row.physical_id]:
        yield _table(matched)
    if unmatched := [card for card in cards if not card.row.physical_id]:
        title = wrapped("Routes that cannot be matched to one card:")
        yield f"{title}\n{_table(unmatched)}"
    if not cards:
        yield "No devices."
    yield "\n".join(_problems(cards, problems))


def _table(cards: Sequence[CardStatus]) -> str:
    """Where room is short, routes give way first, and then columns. A figure is never cut."""
    columns = {
        "NAME": [card.name for card in cards],
        "DEVICE": [" ".join(route.id for route in card.routes) for card in cards],
        **{title: cells for title, cells in _figures(cards).items() if set(cells) != {_UNKNOWN}},
    }
    if _room_for_names(columns) < max(len(card.name) for card in cards):
        columns["DEVICE"] = [f"{card.row.id}{_other_routes(card)}" for card in cards]
    dropped: list[str] = []
    while len(columns) > _FEWEST_COLUMNS and _room_for_names(columns) < _NARROWEST_NAME:
        dropped.insert(0, columns.popitem()[0])
    rows = list(zip(*columns.values(), strict=True))
    text = table(list(columns), rows, numbers=_NUMBERS, fold=["NAME"])
    return f"{text}\n{wrapped('No room for ' + ', '.join(dropped) + '.')}" if dropped else text


def _room_for_names(columns: Columns) -> int:
    others = ([title, *cells] for title, cells in columns.items() if title != "NAME")
    return (stated_width() or sys.maxsize) - sum(max(map(len, column)) + _GAP for column in others)


def _other_routes(card: CardStatus) -> str:
    return f" +{len(card.routes) - 1}" if len(card.routes) > 1 else ""


def _figures(cards: Sequence[CardStatus]) -> Columns:
    rows = [card.row for card in cards]
    return {
        "FREE": [human_bytes(row.free_memory_bytes) for row in rows],
        "MEMORY": [human_bytes(row.total_memory_bytes) for row in rows],
        "LOAD": [_figure(row.utilization, "{:.0%}") for row in rows],
        "TEMP": [_figure(row.temperature_c, "{:.0f} C") for row in rows],
        "POWER": [_figure(row.power_w, "{:.0f} W") for row in rows],
        "PCIE": [_link(row.pcie or PcieLink()) for row in rows],
    }


def _figure(value: float | None, pattern: str) -> str:
    return _UNKNOWN if value is None else pattern.format(value)


def _link(link: PcieLink) -> str:
    parts = [link.generation and f"{link.generation}.0", link.width and f"x{link.width}"]
    return " ".join(part for part in parts if part) or _UNKNOWN


def _problems(cards: Sequence[CardStatus], beside: Sequence[Problem]) -> Iterator[str]:
    """Cards with the same problem share a line, and problems with the same fix share that."""
    by_fix: dict[str | None, dict[Problem, list[str]]] = {}
    for card in cards:
        for problem in card.row.problems:
            by_fix.setdefault(problem.fix, {}).setdefault(problem, []).append(card.row.id)
    for problem in beside:
        by_fix.setdefault(problem.fix, {}).setdefault(problem, [])
    # One without a fix comes last, or it would seem to share the next one's.
    for fix, problems in sorted(by_fix.items(), key=lambda item: not item[0]):
        for problem, ids in problems.items():
            text = f"{', '.join(ids)}: {problem.message}" if ids else problem.message
            style = "red" if is_fault(problem) else None
            yield wrapped(f"{text} [{problem.code}]", rest="  ", style=style)
        if fix:
            yield wrapped(fix, first="  Fix: ", rest="       ")
