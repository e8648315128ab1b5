"""Text without what terminals, Markdown and mail add to it."""

import re

from probecore._storage.text import decode_text

LARGEST_PASTE = 16 << 20  # the wordiest tools print 0.1 MB for a device

_COLOURS = re.compile(r"\x1b\[[0-9;?]{0,40}[A-Za-z]")
_QUOTE_MARKS = re.compile(r"^(?: {0,3}> ?)++", re.MULTILINE)
_COMMENTED = re.compile(r"(?:^#.*+\n){5,}+", re.MULTILINE)  # fewer may be headings or prompts
_HASH = re.compile(r"^# ?", re.MULTILINE)
# A time, as CI logs have it, or a service's name, as docker compose writes it.
_LOG_PREFIX = re.compile(
    r"^(?:[0-9-]{10}T[0-9:.]{8,18}Z ?|[a-z][\w.-]{0,60}[-_][0-9]{1,3} {1,30}\| ?)", re.MULTILINE
)
_FENCE = re.compile(r"\s*+(?:`{3,}+|~{3,}+)[\w-]*+\s*")
_CODE_MARKS = re.compile(r"`+|</?(?:pre|code|details|summary|br ?/?)>")
_ODD_SPACES = str.maketrans("\xa0\u202f", "  ", "\u200b\ufeff\0")
_HEAD = 4096


def pasted_text(data: bytes) -> str:
    """Without colours or marks before lines. Empty if `data` is no text, or is past the limit."""
    if len(data) > LARGEST_PASTE:
        return ""
    text = decode_text(data, errors="replace")
    # The kernel may pad a file with zeros, so those at its end do not count.
    head = text[:_HEAD].rstrip("\0\n")
    if head.count("\0") * 100 > len(head):
        return ""
    text = _QUOTE_MARKS.sub("", _COLOURS.sub("", text).translate(_ODD_SPACES))
    text = _COMMENTED.sub(lambda block: _HASH.sub("", block[0]), text)
    return _LOG_PREFIX.sub("", text)


def pasted_lines(data: bytes) -> list[str]:
    """Without Markdown's marks for code either, but every fence stays as three backticks."""
    text = pasted_text(data)
    lines = text.split("\n") if text else []
    return ["```" if _FENCE.fullmatch(line) else _CODE_MARKS.sub("", line) for line in lines]
