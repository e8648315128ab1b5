"""Printing what many kernels need together."""

from collections.abc import Sequence

from probecore._check.union import OPEN_ENDS, Need
from probecore._cli.layout import print_wrapped
from probecore._cli.terminal import printable, width
from probecore._formats import wording
from probecore._model.words import some_of

_MOST_OPEN = 12


def need_in_words(need: Need) -> str:
    if need.value is True:
        return wording.label_of(need.name)
    return wording.need_in_words(need.name, need.value)


def print_pairs(header: tuple[str, str], rows: Sequence[tuple[str, str]]) -> None:
    """Two columns, of which nothing is cut: a long name gets a line of its own."""
    pairs = [(printable(name), text) for name, text in (header, *rows)]
    room = width() - 2 - min(max(len(text) for _, text in pairs), width() * 2 // 5)
    size = max(len(name) for name, _ in pairs if len(name) <= room) + 2
    for number, (name, text) in enumerate(pairs):
        if len(name) + 2 > size:
            print_wrapped(name, rest="  ")
        first = name.ljust(size) if len(name) + 2 <= size else " " * size
        print_wrapped(text, first=first, rest=" " * size, style=None if number else "bold")


def print_open_ends(needs: Sequence[Need]) -> None:
    """These are sentences, which a table would cut."""
    for name in OPEN_ENDS:
        if text := some_of((str(need.value) for need in needs if need.name == name), _MOST_OPEN):
            print_wrapped(text, first=f"{wording.label_of(name)}: ", rest="  ")
