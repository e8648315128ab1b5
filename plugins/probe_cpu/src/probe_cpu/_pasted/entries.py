"""The `key: value` lines of a text, each with the lines into which it was wrapped."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

# Translations into Chinese and Japanese have a colon of their own.
_KEY = re.compile(r"\s*([^:\uff1a]{1,48})[:\uff1a]\s*")


class Entry(NamedTuple):
    """`key` is empty for a fence, and `more` holds the lines below that have no key."""

    key: str
    value: str
    line: str
    more: list[str]


def entries_in(lines: Iterable[str]) -> Iterator[Entry]:
    entry = Entry("", "", "", [])
    for line in lines:
        found = _KEY.match(line)
        if found or line == "```":
            yield entry
            key, value = (found[1].strip(), line[found.end() :]) if found else ("", "")
            entry = Entry(key, value, line, [])
        elif line.strip():
            entry.more.append(line)
    yield entry


def name_in(entry: Entry, margin: int | None) -> str:
    """A name that reaches the `margin` goes on below, or else was cut and ends in dots."""
    reaches_margin = margin is not None and len(entry.line) >= margin - 1
    if margin is not None and len(entry.more) == 1:
        is_mid_word = len(entry.line) == margin and not entry.value.endswith(" ")
        return " ".join(f"{entry.value}{'' if is_mid_word else ' '}{entry.more[0].strip()}".split())
    return " ".join(entry.value.split()) + "..." * reaches_margin
