"""Text without what terminals, Markdown and mail add to it."""

import re

from probecore._storage.text import decode_text

LARGEST_PASTE = 16 << 20  # vulkaninfo, the wordiest tool, prints 0.1 MB for a device

_COLOURS = re.compile(r"\x1b\[[0-9;?]{0,40}[A-Za-z]")
_QUOTE_MARKS = re.compile(r"^(?: {0,3}> ?)+")
_FENCE = re.compile(r"\s*(`{3,}|~{3,})[\w-]*\s*")
_CODE_MARKS = re.compile(r"`+|</?(?:pre|code|details|summary|br ?/?)>")
_ODD_SPACES = str.maketrans(
    {"\xa0": " ", "\u202f": " ", "\u200b": None, "\ufeff": None, "\0": None}
)
_HEAD = 4096


def pasted_lines(data: bytes) -> list[str]:
    """Every fence becomes three backticks, which ends what is above it. No lines if it is no text."""
    if len(data) > LARGEST_PASTE:
        return []
    text = decode_text(data, errors="replace")
    if is_binary(text):
        return []
    return [_plain(line) for line in _COLOURS.sub("", text).translate(_ODD_SPACES).split("\n")]


def is_binary(text: str) -> bool:
    """The kernel may pad a file with zeros, so those at its end do not count."""
    return "\0" in text[:_HEAD].rstrip("\0\n")


def _plain(line: str) -> str:
    line = _QUOTE_MARKS.sub("", line)
    return "```" if _FENCE.fullmatch(line) else _CODE_MARKS.sub("", line)
