"""The lines of one device in vulkaninfo's text: wraps undone, and those that may be cut marked."""

import re
from collections.abc import Iterator, Sequence
from itertools import compress
from typing import NamedTuple

MEMBER = re.compile(r"(?!count\b)([a-z]\w*+|[MNKABC](?:Size|Type)|ResultType)(\[\d\])? *+= *+(.*)")
HEADING = re.compile(
    r"((?:Vk|[a-z])\w*+|Device Extensions|(?:Format )?Properties|(?:Unsupported )?Formats"
    r"|Common Format Group|Video Profiles|Tooling Info)(\[\d{1,4}\])?"
    r"(?: *+:|(?= count))(?: *+count *+= *+(\d{1,5}))?",
    re.ASCII,
)
EXTENSION = re.compile(r"(VK_[A-Z0-9]++_\w++) *+:(.*)")
FLAG = re.compile(r"None|(?:VK_)?(?:SHADER_STAGE|SUBGROUP_FEATURE|MEMORY|FORMAT)_\w++")
RULE = re.compile(r"-{3,}+|={3,}+")
FENCE = "```"

_OWN_KINDS = (kind.pattern for kind in (MEMBER, EXTENSION, HEADING, FLAG, RULE))
_OWN = re.compile("|".join([*_OWN_KINDS, r"V[kK]\w++|present support.*"]), re.ASCII)
_ELISION = re.compile(r"\b(?:snip|truncated|omitted|skipped|trimmed)", re.IGNORECASE)
# Of the loader or a driver. Qualcomm's driverInfo goes on in such lines too.
_MESSAGE = re.compile(r"[\w'\[][\w '\[\]-]{0,30}:(?: .*)?|'DISPLAY' .*")
_BARE_KEY = re.compile(r"[a-z]++[A-Z]\w*+|Vk\w++|VK_[A-Z0-9]++_[A-Z0-9_]*+[a-z]\w*+")
_CUT_MEMBER = re.compile(
    r"\w++ *+= (?:t|tr|tru|f|fa|fal|fals|[^()]*+\([^()]*+)|\w+UUID *+= [0-9a-f-]{1,35}"
    r"|deviceType *+= (?!\w*(?:[CG]PU|OTHER))\w++"
)
_ELEMENT = re.compile(r"-?[0-9][0-9.]*+")
_WHOLE_REVISION = re.compile(r" *+extension revision *+\d++")
_LONGEST = 600  # a name has at most 255 characters
_MOST_PIECES = 4


class Line(NamedTuple):
    """`is_sure` says that nothing is lost at its end."""

    text: str
    is_sure: bool


class Mended(NamedTuple):
    lines: list[Line]
    is_damaged: bool


class _Joined(NamedTuple):
    text: str
    width: int  # as pasted, or 0 if it was put together
    is_own: bool


def is_gap(text: str) -> bool:
    """Whether lines may have been left out here."""
    if text == FENCE or "..." in text or "…" in text:
        return True
    return bool(not _is_own(text) and _ELISION.search(text[:_LONGEST]))


def mend(pasted: Sequence[str], is_followed: bool) -> Mended:
    """`is_followed` by another device, which shows that the last line is whole."""
    lines = [line for line in _unwrapped(pasted) if line.is_own or not _is_message(line.text)]
    # Anything else that comes next may be the rest of the line, or may stand for it.
    ends = [following.is_own for following in lines[1:]] + [is_followed] * bool(lines)
    closed = [line for line, is_closed in zip(lines, ends, strict=True) if is_closed and line.width]
    cut = {line.width for line in closed if _is_visibly_cut(line.text)}
    widest = max((line.width for line in lines if line.is_own), default=0)
    # A clipped line may have lost a trailing space. Where widths differ, spacing was changed
    # after the clipping, and any line may be cut.
    edge = min(cut) - 1 if cut and min(cut) >= widest - 1 else 0
    was_wrapped = not all(line.width for line in lines)

    def is_inside(line: _Joined) -> bool:
        if cut:
            return line.width < edge
        return was_wrapped or line.width < widest or not line.text[-1].isdigit() or _is_prose(line)

    mended = [
        Line(line.text, is_closed and is_inside(line))
        for line, is_closed in zip(lines, ends, strict=True)
    ]
    return Mended(mended, any(_BARE_KEY.fullmatch(line.text) for line in closed))


def _is_prose(line: _Joined) -> bool:
    """A name may well be the widest line, and a number seldom is unless the text was clipped."""
    return line.text.startswith(("deviceName", "driverName", "driverInfo"))


def _is_own(text: str) -> bool:
    return _OWN.fullmatch(text) is not None


def _is_message(text: str) -> bool:
    return bool(_MESSAGE.fullmatch(text)) and not is_gap(text)


def _is_visibly_cut(text: str) -> bool:
    if extension := EXTENSION.fullmatch(text):
        return not _WHOLE_REVISION.fullmatch(extension[2])
    return bool(_CUT_MEMBER.fullmatch(text))


def _unwrapped(pasted: Sequence[str]) -> Iterator[_Joined]:
    raw = [line[:_LONGEST] for line in pasted]
    texts = [line.strip().replace("\t", " ") for line in raw]
    own = list(map(_is_own, texts))
    is_in_array = False
    for at, text in enumerate(texts):
        if _ELEMENT.fullmatch(text):
            own[at] = is_in_array
        elif own[at] or (text and not _is_message(text)):
            is_in_array = text[-9:-1] == "count = "
    columns = [len(line.expandtabs()) for line in raw]
    opens = [is_own or _BARE_KEY.fullmatch(text) for is_own, text in zip(own, texts, strict=True)]
    margin = max(compress(columns, opens), default=0)

    def continues(at: int) -> bool:
        before, text = texts[at - 1], texts[at]
        if not text or not raw[at - 1] or text == FENCE or raw[at].startswith("\t"):
            return False
        if text.startswith(("=", ":", "count ")) and not RULE.fullmatch(text):
            return True
        if columns[at - 1] + len(text.partition(" ")[0]) + 1 < margin:
            return False
        # The rest of a word may look like a line of its own.
        is_printed = raw[at - 1][0].isspace() or before.startswith("Vk")
        if is_printed and _BARE_KEY.fullmatch(before) and not raw[at][0].isspace():
            return not RULE.fullmatch(text)
        is_foreign = own[at] or _MESSAGE.fullmatch(text) or is_gap(text)
        return not is_foreign and any(opens[at + 1 : at + _MOST_PIECES + 1])

    groups: list[list[int]] = []
    for at in range(len(raw)):
        if groups and len(groups[-1]) < _MOST_PIECES and continues(at):
            groups[-1].append(at)
        else:
            groups.append([at])
    margin = max([margin, *(columns[at] for group in groups for at in group[:-1])])
    # A wrap that keeps words whole leaves some values on a line of their own.
    keeps_words = any(
        rest and texts[first].endswith("=") and columns[first] < margin - 1
        for first, *rest in groups
    )

    def piece(at: int) -> str:
        splits_a_word = columns[at] >= margin and not (keeps_words and " " in texts[at])
        return raw[at] if splits_a_word or raw[at].endswith(" ") else f"{raw[at]} "

    for group in groups:
        first = group[0]
        if len(group) > 1:
            text = "".join(map(piece, group)).strip().replace("\t", " ")
            yield _Joined(text, 0, _is_own(text))
        elif texts[first]:
            is_own = own[first] or (raw[first][0].isspace() and _BARE_KEY.fullmatch(texts[first]))
            yield _Joined(texts[first], len(raw[first].rstrip()), bool(is_own))
