"""The agents in rocminfo's text, each with the values that are certainly whole."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import compress
from typing import NamedTuple

from probecore import InputError

ISA_PREFIX = "amdgcn-amd-amdhsa--"
# No name is the start of another, so one that is cut does not match.
PROCESSOR = re.compile(r"gfx(?:[6-9]|1[0-9])[0-9a-f]{2}(?![0-9a-z])")

_HEADING = re.compile(r"Agent ([0-9]{1,4})")
# A text that has lost its fence also loses asterisks, to Markdown.
_END = re.compile(r"[\\*]*+ ?Done ?[\\*]*+")
_TITLE = re.compile(r"HSA Agents|HSA System Attributes")
_LABELLED = re.compile(r"([A-Z][^:]{0,39}+):++\s*+(.*)|([xyz])\s++([0-9].*)")
_BARE = re.compile(r"(?:Pool|ISA) [0-9]++|N/A|[\\*=]++|[xyz]")
_AWAITS_VALUE = re.compile(r"[^:]++:++|[xyz]")
_ELISION = re.compile(r"\.\.\.|…|^```$|^\W*+(?:snip|truncated|omitted)", re.IGNORECASE)
_NUMBER = re.compile(r"([0-9]{1,15})(\(.*|KB)?")
_ONCE_AN_AGENT = ("Uuid", "Marketing Name", "Vendor Name", "Device Type", "Chip ID", "Pool Info")
_FIGURE = re.compile(r"[0-9]++\(0x[0-9a-f]++\)")
_NESTED_VALUE = re.compile(rf"GLOBAL[A-Z;:, ]*+|{ISA_PREFIX}[a-z0-9:+-]*+")
# How many columns further in than an agent's own values these are printed, at most.
_NESTED = {"L2": 2, "Segment": 4, "Size": 4, "Name": 4, "x": 6, "y": 6, "z": 6}
_MESSAGE = re.compile(r"\s*+(?:$|warning|error)", re.IGNORECASE)
_MOST_AGENTS = 512
_MOST_ROWS = 400  # an agent has about 120
_LONGEST = 300


class Row(NamedTuple):
    label: str
    value: str
    is_sure: bool  # that nothing is lost at its end

    @property
    def squeezed(self) -> str:
        return "".join(self.value.split())

    @property
    def number(self) -> int | None:
        found = _NUMBER.fullmatch(self.squeezed)
        return int(found[1]) if found and (found[2] or self.is_sure) else None


@dataclass
class Agent:
    number: int | None  # None if its heading is lost
    indent: str  # that the paste has added
    lines: list[str] = field(default_factory=list)
    rows: list[Row] = field(default_factory=list)
    has_gap: bool = False


@dataclass
class Listing:
    """One run of rocminfo."""

    agents: list[Agent] = field(default_factory=list)
    has_end: bool = False

    @property
    def is_unbroken(self) -> bool:
        numbers = [agent.number for agent in self.agents]
        is_counted = numbers == list(range(1, len(numbers) + 1))
        return self.has_end and is_counted and bool(numbers) and not self.agents[-1].has_gap


def listings_in(lines: Sequence[str]) -> list[Listing]:
    """Those that have an agent or a title."""
    listings = list(_split(lines))
    for listing in listings:
        for agent, following in zip(listing.agents, [*listing.agents[1:], None], strict=False):
            is_next = bool(agent.number and following and following.number == agent.number + 1)
            agent.rows = _rows_of(agent, is_next, bool(following) or listing.has_end)
    return listings


def _split(lines: Sequence[str]) -> Iterator[Listing]:
    listing: Listing | None = None
    agent: Agent | None = None
    name, total = None, 0  # the processor that the open agent has named
    for line in lines:
        text = line[:_LONGEST].strip()
        heading = _HEADING.fullmatch(text)
        named = _processor_named(text)
        # What `grep` leaves has no headings.
        is_another = named and (
            agent is None or (name and (name != named or ISA_PREFIX not in text))
        )
        if heading or is_another:
            number = int(heading[1]) if heading else None
            last = listing.agents[-1].number or 1 if listing and listing.agents else None
            if listing is None or listing.has_end or (number and last and number <= last):
                yield (listing := Listing())
            listing.agents.append(
                agent := Agent(number, line[: line.index("A")] if heading else "")
            )
            name, total = None, total + 1
            if total > _MOST_AGENTS:
                raise InputError(
                    f"this text has rocminfo's output for more than {_MOST_AGENTS} agents; "
                    "keep that of one machine"
                )
        elif _TITLE.fullmatch(text):
            if listing is None or listing.agents:
                yield (listing := Listing())
            agent = None
        elif listing and agent and _END.fullmatch(text):
            listing.has_end, agent = True, None
        if agent and not heading and len(agent.lines) < _MOST_ROWS:
            agent.lines.append(line.removeprefix(agent.indent)[:_LONGEST].expandtabs())
            name = name or named


def _processor_named(text: str) -> str | None:
    if not text.startswith("Name:"):
        return None
    found = PROCESSOR.match(text.removeprefix("Name:").lstrip().removeprefix(ISA_PREFIX))
    return found and found[0]


def _rows_of(agent: Agent, outlasts_gaps: bool, is_closed: bool) -> list[Row]:
    """What follows a gap may be of a later agent, unless the next heading shows otherwise."""
    rows: list[Row] = []
    seen = set()
    lines = list(_unwrapped([line for line in agent.lines if not _MESSAGE.match(line)]))
    ends = [*(_is_own(line.rstrip()) for line, _ in lines[1:]), is_closed]
    for (line, is_exact), has_end in zip(lines, ends, strict=False):
        text = line.rstrip()
        found = _LABELLED.fullmatch(text)
        label = (found[1] or found[3]) if found else ""
        if label in seen or _ELISION.search(text):
            agent.has_gap = True
            if not outlasts_gaps:
                break
        if label in _ONCE_AN_AGENT:
            seen.add(label)
        value = (found[2] or found[4] or "") if found else text
        rows.append(Row(label, value, is_exact and has_end and not _ELISION.search(text)))
    room = max(map(_room_shown_by, rows), default=0)

    def is_unclipped(row: Row, line: str) -> bool:
        """Values start in one column, so one that is shorter than another has kept its end."""
        return line.endswith("  ") or len(row.value) + _NESTED.get(row.label, 0) < room - 1

    return [
        row._replace(is_sure=row.is_sure and is_unclipped(row, line))
        for row, (line, _) in zip(rows, lines, strict=False)
    ]


def _room_shown_by(row: Row) -> int:
    """Only a well-formed value counts: prose or a wrongly joined line may be of any length."""
    if row.label in ("Segment", "Name") and _NESTED_VALUE.fullmatch(row.value):
        return len(row.value) + _NESTED[row.label]
    return len(row.value) if row.label and _FIGURE.fullmatch(row.value) else 0


def _is_own(text: str) -> bool:
    return bool(_LABELLED.fullmatch(text) or _BARE.fullmatch(text))


def _unwrapped(lines: Sequence[str]) -> Iterator[tuple[str, bool]]:
    """Each line as it was printed, and whether its spaces are certainly the same."""
    texts = [line.strip() for line in lines]
    own = list(map(_is_own, texts))
    margin = max(map(len, compress(lines, own)), default=0)
    # rocminfo pads its lines. Once they are trimmed, a break may be in a word or between two.
    is_padded = any(line.endswith(" ") for line in lines)

    def is_rest(at: int) -> bool:
        if not any(own[at + 1 : at + 4]) or own[at] or _ELISION.search(texts[at]):
            return False
        fits_above = len(lines[at - 1].rstrip()) + 1 + len(texts[at].split()[0]) < margin
        return not fits_above or bool(_AWAITS_VALUE.fullmatch(texts[at - 1]))

    joined, is_exact = "", True
    for at, line in enumerate(lines):
        joined += line
        if not is_rest(at + 1):
            yield joined.lstrip(), is_exact
            joined, is_exact = "", True
        elif _AWAITS_VALUE.fullmatch(texts[at]):
            joined += " "
        elif not is_padded:
            is_exact = False
