"""Paragraphs and tables that fit the terminal. All their text passes through `printable`."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import chain, zip_longest

from probecore._cli.terminal import filled, printable, stated_width, styled, width

_GAP = "  "
_CUT = ".."
_NARROWEST_COLUMN, _NARROWEST_FOLD = 10, 8
_FOLD_INDENT = "  "
_MOST_FOLDED_LINES = 3
_JOINTS = "/\\-_.:+"
_REMARK = re.compile(r" \([^)]{3}")  # not "(R)" or "(TM)"


def wrapped(text: str, first: str = "", rest: str = "", style: str | None = None) -> str:
    """A paragraph. `first` and `rest` start its lines."""
    return styled(filled(text, width(), first, rest), style)


def print_wrapped(text: str, first: str = "", rest: str = "", style: str | None = None) -> None:
    print(wrapped(text, first, rest, style))


def print_fields(fields: Iterable[tuple[str, str]], column: int, indent: str = "  ") -> None:
    """Each text starts at `column`, or below its label if a word of it would not fit there."""
    column = min(column, width() // 2)
    for label, text in fields:
        first, rest = f"{indent}{printable(label)} ".ljust(column), " " * column
        if len(first) + max(map(len, text.split()), default=0) > width():
            print_wrapped(label, indent, indent)
            first = rest = indent + _FOLD_INDENT
        print_wrapped(text, first, rest)


def print_record(text: str) -> None:
    """In a pipe it is one line, for grep."""
    print(filled(text, stated_width(), rest="    "))


def table(
    header: Sequence[str],
    rows: Sequence[Sequence[str]],
    numbers: Collection[str] = (),
    fold: Sequence[str] = (),
) -> str:
    """Aligned columns, narrowed to fit a terminal and whole in a pipe. rich's are slow to import.

    The columns named in `numbers` are aligned right. A long cell of those in `fold` continues
    below itself. Any other loses its middle, since its ends tell the most.
    """
    cells = [[printable(cell) for cell in row] for row in (header, *rows)]
    widths = [max(map(_columns, column)) for column in zip(*cells, strict=True)]
    if columns := stated_width():
        least = [
            _NARROWEST_FOLD if title in fold else size if title in numbers else _NARROWEST_COLUMN
            for title, size in zip(header, widths, strict=True)
        ]
        widths = _narrowed(widths, least, columns - len(_GAP) * (len(header) - 1))
    if fold:
        sizes = {index: widths[index] for index in map(header.index, fold)}
        cells[1:] = _with_columns_folded(cells[1:], sizes)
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


def _narrowed(widths: Sequence[int], least: Sequence[int], room: int) -> list[int]:
    """The widest gives way first. Too long a line does less harm than a cut figure or id."""
    sizes = [min(size, max(room, floor)) for size, floor in zip(widths, least, strict=True)]
    while sum(sizes) > room and (able := [n for n, size in enumerate(sizes) if size > least[n]]):
        sizes[max(able, key=sizes.__getitem__)] -= 1
    return sizes


def _with_columns_folded(rows: list[list[str]], sizes: Mapping[int, int]) -> list[list[str]]:
    """The rest of a cell fills the empty cells below it, and then rows of its own."""
    groups: list[list[list[str]]] = []
    for row in rows:
        if any(row[index] for index in sizes) or not groups:
            groups.append([])
        groups[-1].append(row)
    folded: list[list[str]] = []
    for group in groups:
        columns = [
            _folded(cells[0], sizes[index]) if index in sizes else cells
            for index, cells in enumerate(zip(*group, strict=True))
        ]
        folded += map(list, zip_longest(*columns, fillvalue=""))
    return folded


def _folded(text: str, size: int) -> list[str]:
    """The last line may be too long."""
    lines: list[str] = []
    while _columns(text) > size and (lines_left := _MOST_FOLDED_LINES - len(lines) - 1):
        if not (end := _place_to_break(text, size, lines_left)):
            break
        lines.append(text[:end])
        text = _FOLD_INDENT + text[end:].removeprefix(" ")
    return [*lines, text]


def _place_to_break(text: str, size: int, lines_left: int) -> int | None:
    """Before a remark in brackets, or else between words, or else at a joint in a word."""
    ends = [
        end for end in range(size, 0, -1) if text[:end].strip() and _columns(text[:end]) <= size
    ]
    spaces = [end for end in ends if text[end] == " "]
    room = (size - len(_FOLD_INDENT)) * lines_left
    before_remarks = (
        end
        for end in reversed(spaces)
        if end >= size // 3 and _REMARK.match(text, end) and _columns(text[end + 1 :]) <= room
    )
    return next(chain(before_remarks, spaces, (e for e in ends if text[e - 1] in _JOINTS)), None)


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
