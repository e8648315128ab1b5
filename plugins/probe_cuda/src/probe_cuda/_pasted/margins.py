"""Lines that were wrapped or cut at a margin."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence

from probe_cuda._pasted.listings import CUT


def on_one_line(lines: Sequence[str]) -> str:
    """In single spaces. Only a line that reaches the margin may have been wrapped in mid-word."""
    # The margin is the length that holds most of the text, or the next if spaces were trimmed.
    lengths = Counter(map(len, lines))
    usual = max(lengths, key=lambda length: length * lengths[length], default=0)
    margin = usual + (usual + 1 in lengths)
    return " ".join("".join(line + " " * (len(line) != margin) for line in lines).split())


def with_cuts_marked(lines: Sequence[str], is_own: Callable[[str], object]) -> Iterator[str]:
    """Each line in single spaces, and ending in `CUT` if it may go on.

    That is so if it reaches a margin, or if no line of the same tool comes after it.
    """
    # A cut leaves at most one space after a word. More are a terminal's padding.
    filled = [line.rstrip() if line.endswith("  ") else line for line in lines if line.strip()]
    margin = _margin(filled)
    for line, following in zip(filled, [*filled[1:], ""], strict=False):
        words = " ".join(line.split())
        if len(line) >= margin or not is_own(following):
            words += " " * line[-1].isspace() + CUT
        yield words


def _margin(lines: Sequence[str]) -> int:
    """Unlike lines that are all the longest were cut there. An editor may trim a last space."""
    longest = max(map(len, lines), default=0)
    unlike = {re.sub(r"[0-9a-f]", "", line) for line in lines if len(line) == longest}
    return longest - 1 if len(unlike) > 1 else longest + 1
