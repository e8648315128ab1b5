"""Finding each run of vulkaninfo in a pasted text, and each device in a run."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from probe_vulkan._pasted.facts import PrintedDevice, device_in
from probe_vulkan._pasted.lines import FENCE, RULE, is_gap, mend
from probe_vulkan._pasted.sections import Section, sections_of
from probecore import InputError

_MOST_DEVICES = 256
_MOST_LINES = 20_000  # of one device. With its formats, it has half as many
_MOST_LINES_IN_ALL = 200_000
_NEARBY = 8  # lines
_KEY_COLUMNS = 80

_MARKS = re.compile(
    r"(?P<banner>VULKAN ?INFO)"
    r"|Vulkan Instance Version: *+(?P<version>1\.[0-9])\.[0-9]*+"
    r"|(?P<instance>Instance Extensions\b.*)"
    r"|VK_(?:KHR|MVK)_(?P<system>win32|android|macos)_surface\b.*"
    r"|Devices[:\s]++count = (?P<count>[0-9]{1,3})"
    r"|(?P<groups>(?:Device )?Groups *+:)"
    r"|physicalDevices: count = (?P<members>[0-9]{1,3})"
    r"|(?P<list>Devices:|Device Properties and Extensions *+:)"
    r"|GPU(?P<index>[0-9]{1,3}):?"
    r"|(?P<device>apiVersion\s*+=\s*+(?:[0-9].*)?)"
)
_OPENINGS = ("banner", "version", "instance")
_SYSTEMS = {"win32": "windows", "android": "android", "macos": "macos"}


@dataclass
class Block:
    """Where one device's lines are."""

    index: int
    start: int
    end: int
    is_numbered: bool
    indent: str  # that the paste has added


@dataclass
class Run:
    has_first_loader: bool = False  # only that of Vulkan 1.0 holds its devices back
    os: str | None = None
    count: int | None = None  # of devices, which only the whole output states
    has_heading: bool = False
    blocks: list[Block] = field(default_factory=list)
    highest_index: int = -1
    devices: dict[int, PrintedDevice] = field(default_factory=dict)
    is_whole: bool = False  # as a list of devices

    def has_passed(self, index: int | None) -> bool:
        return index is not None and index <= self.blocks[-1].index


def runs_in(lines: Sequence[str]) -> list[Run]:
    runs = _find(lines)
    sizes = [block.end - block.start for run in runs for block in run.blocks]
    if len(sizes) > _MOST_DEVICES or sum(sizes) > _MOST_LINES_IN_ALL:
        raise InputError(
            f"this text has more than {_MOST_DEVICES} devices or {_MOST_LINES_IN_ALL:,} lines of "
            "vulkaninfo's output; keep that of one machine"
        )
    runs = [run for run in runs if run.blocks]
    for run in runs:
        _read(run, lines)
    return runs


def _find(lines: Sequence[str]) -> list[Run]:
    runs = [Run()]
    index: int | None = None
    numbered_at = groups_at = in_groups = 0
    for at, line in enumerate(lines):
        if not (mark := _MARKS.fullmatch(line.strip())):
            continue
        run, kind = runs[-1], mark.lastgroup
        if kind == "device":
            index = index if at - numbered_at <= _NEARBY else None
            following = "".join(line[:_KEY_COLUMNS] for line in lines[at + 1 : at + _NEARBY])
            if index is None and "driverVersion" not in following:
                continue
        if run.blocks and kind in (*_OPENINGS, "index", "device"):
            run.blocks[-1].end = min(run.blocks[-1].end, at)
        if run.blocks and (kind in _OPENINGS or (kind == "device" and run.has_passed(index))):
            runs.append(run := Run())
        if kind == "index":
            index, numbered_at = int(mark[kind]), at
            run.highest_index = max(run.highest_index, index)
        elif kind == "device":
            run.blocks.append(_block_at(at, lines, index, lines[numbered_at], run))
            index = None
        elif run.blocks:
            continue
        elif kind == "version":
            run.has_first_loader = mark[kind] == "1.0"
        elif kind == "system":
            run.os = _SYSTEMS[mark[kind]]
        elif kind == "count":
            run.count = int(mark[kind])
        elif kind == "groups":
            groups_at, in_groups = at, 0
        elif kind == "members":
            in_groups += int(mark[kind])
        elif kind == "list":
            run.has_heading = True
            if in_groups and not any(is_gap(each.strip()) for each in lines[groups_at:at]):
                run.count = run.count or in_groups
            groups_at, in_groups = at, 0
    return runs


def _block_at(start: int, lines: Sequence[str], index: int | None, heading: str, run: Run) -> Block:
    end = min(start + _MOST_LINES, len(lines))
    if index is None:
        return Block(run.blocks[-1].index + 1 if run.blocks else 0, start, end, False, "")
    return Block(index, start, end, True, heading[: heading.index("GPU")])


def _read(run: Run, lines: Sequence[str]) -> None:
    for block, following in zip(run.blocks, [*run.blocks[1:], None], strict=True):
        is_closed = False
        own_lines = [line.removeprefix(block.indent) for line in lines[block.start : block.end]]
        if following:
            is_bounded = following.is_numbered and following.index == block.index + 1
        else:
            is_bounded = run.count == block.index + 1
        mended = mend(own_lines, is_followed=following is not None)
        sections = sections_of(mended.lines, outlasts_gaps=is_bounded and block.is_numbered)
        if not (device := device_in(sections)):
            continue
        is_lost = device.has_lost_facts or mended.is_damaged
        is_lost |= any(section.has_gap and section.is_followed for section in sections)
        if device.is_summary:
            is_intact = not (run.count or _is_elided(own_lines))  # a summary has no count
            is_closed = is_intact and _ends_a_summary(sections[0], device)
            is_lost |= not (is_closed or (is_intact and _is_driverless(sections[0])))
        run.devices[block.index] = device._replace(has_lost_facts=is_lost)
    total = len(run.blocks)
    is_unbroken = list(run.devices) == list(range(total)) and run.highest_index == total - 1
    has_ended = run.count == total if run.count else is_closed and run.has_heading
    run.is_whole = is_unbroken and has_ended and all(block.is_numbered for block in run.blocks)


def _ends_a_summary(section: Section, device: PrintedDevice) -> bool:
    members = section.members()
    if "driverUUID" in members:
        return True
    # Releases that print the version as a number may have no UUIDs.
    is_old = "(" in (members["apiVersion"].value or "") and "deviceUUID" not in members
    return is_old and "conformanceVersion" in device.facts.properties


def _is_driverless(section: Section) -> bool:
    """An old driver does not name itself, and its summary then stops at the device's name."""
    last = section.entries[-1]
    return last.key == "deviceName" and last.is_sure


def _is_elided(lines: Sequence[str]) -> bool:
    """Whether a summary has dots in it or right after it. Later prose may have any."""
    texts = [text for line in lines if (text := line.strip()) and not RULE.fullmatch(text)]
    last = next((at for at, text in enumerate(texts) if text.startswith("driverUUID")), None)
    inside = texts[: _NEARBY * 2 if last is None else last + 2]
    if inside[-1] in ("G", "GP", "GPU"):  # the start of the next device's heading
        return True
    return next((text != FENCE for text in inside if is_gap(text)), False)
