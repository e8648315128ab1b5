"""Paragraphs and tables that fit the terminal. All their text passes through `printable`."""

import re
from collections.abc import Collection, Sequence
from itertools import zip_longest

from probecore._cli.terminal import filled, printable, stated_width, styled, width

_GAP = "  "
_CUT = ".."
_NARROWEST_COLUMN = 4
_FOLD_INDENT = "  "
_MOST_FOLDED_LINES = 3
_REMARK = re.compile(r" \([^)]{3}")  # not "(R)" or "(TM)"


def wrapped(text: str, first: str = "", rest: str = "", style: str | None = None) -> str:
    """A paragraph. `first` and `rest` start its lines."""
    return styled(filled(text, width(), first, rest), style)


def print_wrapped(text: str, first: str = "", rest: str = "", style: str | None = None) -> None:
    print(wrapped(text, first, rest, style))


def print_record(text: str) -> None:
    """In a pipe it is one line, for grep."""
    print(filled(text, stated_width(), rest="    "))


def table(
    header: Sequence[str],
    rows: Sequence[Sequence[str]],
    numbers: Collection[str] = (),
    fold: str | None = None,
) -> str:
    """Aligned columns, narrowed to fit a terminal and whole in a pipe. rich's are slow to import.

    The columns named in `numbers` are aligned right. A long cell of the column `fold` continues
    below itself. Any other loses its middle, since its ends tell the most.
    """
    cells = [[printable(cell) for cell in row] for row in (header, *rows)]
    widths = [max(map(_columns, column)) for column in zip(*cells, strict=True)]
    if columns := stated_width():
        widths = _narrowed(widths, columns - len(_GAP) * (len(header) - 1))
    if fold:
        index = header.index(fold)
        cells[1:] = _with_column_folded(cells[1:], index, widths[index])
    lines = []
    for row in cells:
        padded = []
        for title, cell, size in zip(header, row, widths, strict=True):
            cell = _clipped(cell, size)
            padding = " " * (size - _columns(cell))
            padded.append(padding + cell if title in numbers else cell + padding)
        lines.append(_GAP.join(padded).rstrip())
    return "\n".join([styled(lines[0], "bold"), *lines[1:]])


def room_beside(header: Sequence[str], rows: Sequence[Sequence[str]]) -> int:
    """The terminal's columns that such a table leaves free."""
    widths = (max(map(_columns, column)) for column in zip(header, *rows, strict=True))
    return width() - sum(widths) - len(_GAP) * (len(header) - 1)


def _narrowed(widths: Sequence[int], room: int) -> list[int]:
    """The widest gives way first."""
    narrowed = [min(size, room) for size in widths]
    while sum(narrowed) > room and max(narrowed) > _NARROWEST_COLUMN:
        narrowed[narrowed.index(max(narrowed))] -= 1
    return narrowed


def _with_column_folded(rows: list[list[str]], index: int, size: int) -> list[list[str]]:
    """The rest of a cell fills the empty cells below it, and then rows of its own."""
    groups: list[list[list[str]]] = []
    for row in rows:
        if row[index] or not groups:
            groups.append([])
        groups[-1].append(row)
    folded = []
    for group in groups:
        for line, cells in zip_longest(_folded(group[0][index], size), group):
            beside = cells or [""] * len(group[0])
            folded.append([*beside[:index], line or "", *beside[index + 1 :]])
    return folded


def _folded(text: str, size: int) -> list[str]:
    """Break before a remark in brackets, or else between words. The last line may be too long."""
    lines: list[str] = []
    while _columns(text) > size and len(lines) + 1 < _MOST_FOLDED_LINES:
        spaces = [
            index
            for index, char in enumerate(text[: size + 1])
            if char == " " and text[:index].strip() and _columns(text[:index]) <= size
        ]
        if not spaces:
            break
        room = (size - len(_FOLD_INDENT)) * (_MOST_FOLDED_LINES - len(lines) - 1)
        before_remarks = (
            index
            for index in spaces
            if _REMARK.match(text, index) and _columns(text[index + 1 :]) <= room
        )
        end = next(before_remarks, spaces[-1])
        lines.append(text[:end])
        text = _FOLD_INDENT + text[end + 1 :]
    return [*lines, text]


def _columns(text: str) -> int:
    if text.isascii():
        return len(text)
    from rich.cells import cell_len

    return cell_len(text)


def _clipped(text: str, size: int) -> str:
    if _columns(text) <= size:
        return text
    is_path = "/" in text or "\\" in text  # which its last part tells from the others
    tail = size * 3 // 4 if is_path else size // 2
    start, end = text[:size], text[len(text) - tail :]
    while _columns(start + _CUT + end) > size and (start or end):
        start, end = (start[:-1], end) if start else (start, end[1:])
    return start + _CUT + end
