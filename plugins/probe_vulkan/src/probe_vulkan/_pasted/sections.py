"""From the lines of one device in vulkaninfo's text to its sections and their entries."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field

from probe_vulkan._pasted.lines import EXTENSION, FENCE, FLAG, HEADING, MEMBER, RULE, Line, is_gap

# Sections are named without `VkPhysicalDevice`. A summary has only the first.
IDENTITY, LIMITS, EXTENSIONS, QUEUES, MEMORY, FEATURES = LANDMARKS = (
    "Properties",
    "Limits",
    "Device Extensions",
    "VkQueueFamilyProperties",
    "MemoryProperties",
    "Features",
)
_TITLE = re.compile(
    r"VkPhysicalDevice\w*|vkGet\w+|VkQueueFamilyProperties"
    r"|Device Extensions|Format Properties|Video Profiles|Tooling Info"
)


@dataclass
class Entry:
    """`key = value`, or a heading with the list under it."""

    key: str
    value: str | None = None
    is_sure: bool = True
    count: int | None = None
    items: list[Line] = field(default_factory=list)

    def whole_list(self) -> list[str] | None:
        texts = [item.text for item in self.items]
        if not texts or not all(item.is_sure for item in self.items):
            return None
        if texts == ["None"]:
            return []
        return texts if self.count in (None, len(texts)) else None


@dataclass
class Section:
    name: str
    count: int | None = None
    entries: list[Entry] = field(default_factory=list)
    has_gap: bool = False
    is_followed: bool = False

    @property
    def is_whole(self) -> bool:
        return self.is_followed and not self.has_gap

    def members(self) -> dict[str, Entry]:
        return {entry.key: entry for entry in reversed(self.entries)}


def sections_of(lines: Iterable[Line], outlasts_gaps: bool) -> list[Section]:
    """What follows a gap may be of a later device, so it is kept only if `outlasts_gaps`."""
    sections = [Section(IDENTITY)]
    reached = 0
    for line in lines:
        section = sections[-1]
        if is_gap(line.text):
            section.has_gap = True
            if not outlasts_gaps:
                break
            # Only these two have members whose names no other struct uses.
            if section.name in (IDENTITY, LIMITS) and line.text != FENCE:
                section.entries.append(Entry(""))
            else:
                sections.append(Section("", has_gap=True))
        elif (opened := _opened_by(line.text)) is None:
            _add(line, section.entries)
        elif opened.name != QUEUES or section.name != QUEUES:
            if opened.name in LANDMARKS:
                if LANDMARKS.index(opened.name) <= reached:  # of another device
                    section.has_gap = True
                    break
                reached = LANDMARKS.index(opened.name)
            section.is_followed = True
            sections.append(opened)
    return sections


def _opened_by(text: str) -> Section | None:
    heading = HEADING.fullmatch(text)
    if heading and _TITLE.fullmatch(heading[1]):
        count = int(heading[3]) if heading[3] else None
        return Section(heading[1].removeprefix("VkPhysicalDevice"), count)
    # A title that is cut may read as that of another struct.
    return Section("") if text.startswith("VkPhysicalD") else None


def _add(line: Line, entries: list[Entry]) -> None:
    text = line.text
    if member := MEMBER.fullmatch(text):
        key, axis, value = member.groups()
        if axis is None:
            entries.append(Entry(key, value, line.is_sure))
            return
        if not entries or entries[-1].key != key:  # the oldest layout has a line for each axis
            entries.append(Entry(key))
        entries[-1].items.append(Line(value, line.is_sure))
    elif extension := EXTENSION.fullmatch(text):
        entries.append(Entry(extension[1], extension[2]))
    elif heading := HEADING.fullmatch(text):
        entries.append(Entry(heading[1], count=int(heading[3]) if heading[3] else None))
    elif entries and entries[-1].value is None and not RULE.fullmatch(text):
        is_item = FLAG.fullmatch(text) or text.isdigit()
        if is_item:
            entries[-1].items.append(line)
        else:
            entries.append(Entry(""))
