"""The list of `nvidia-smi -L`, which torch's collect_env repeats without the UUIDs."""

import re
from collections.abc import Iterator, Sequence

from probe_cuda._pasted.listings import CUT, DRIVER, UUID, Listing, Sighting
from probe_cuda._pasted.margins import with_cuts_marked

_HEADING = re.compile(r"\s*GPU models and configuration\s*:")
_DRIVER_KEY = "Nvidia driver version"
_WITH_UUID = re.compile(rf"GPU ([0-9]{{1,3}}): ([^:]{{1,100}}) \(UUID: GPU-({UUID})")
_AFTER_A_HOST = re.compile(r"\s*[\w.-]{1,64}: GPU [0-9]")  # the core splits such a text by host
_CUDA_BUILD = re.compile(r"\s*CUDA used to build PyTorch\s*: [0-9]")
_UNAVAILABLE = re.compile(r"\s*Is CUDA available\s*: False")
_UNUSABLE = "collect_env shows a CUDA build of PyTorch that could not use CUDA"
_CARD = re.compile(r"(?:GPU models and configuration ?: ?)?GPU ([0-9]{1,3}): (.{1,100})")
_DRIVER = re.compile(rf"{_DRIVER_KEY} ?: ({DRIVER})(?: |$)")
_OWN_LINE = re.compile(r"\s*(?:GPU [0-9]|MIG |[A-Za-z][\w ]{2,40}:)")
_LINES_ABOVE, _LINES_BELOW = 16, 4  # enough of collect_env to show a margin
_MOST_LINES = 600


def name_lists_in(lines: Sequence[str]) -> Iterator[Listing]:
    own = (line for line in lines if "(UUID: " in line and not _AFTER_A_HOST.match(line))
    if found := [item for line in own for item in _WITH_UUID.finditer(line)]:
        cards = [Sighting(number=int(item[1]), name=item[2], uuid=item[3]) for item in found]
        yield Listing(cards, is_whole=False)  # nothing marks its end
    starts = [number for number, line in enumerate(lines) if _HEADING.match(line)]
    is_a_cuda_build = bool(starts) and any(map(_CUDA_BUILD.match, lines))
    for start, end in zip(starts, [*starts[1:], len(lines)], strict=False):
        section = _section(lines[start : min(end, start + _MOST_LINES)])
        above = lines[max(0, start - _LINES_ABOVE) : start]
        fence = max((n + 1 for n, line in enumerate(above) if line == "```"), default=0)
        if listing := _read([*above[fence:], *section], sum(1 for x in section if x.strip())):
            is_unusable = any(map(_UNAVAILABLE.match, above)) and is_a_cuda_build
            yield listing._replace(trouble=_UNUSABLE if is_unusable else None)


def _section(lines: Sequence[str]) -> Sequence[str]:
    for number, line in enumerate(lines):
        if line == "```":
            return lines[:number]
        if line.lstrip().startswith(_DRIVER_KEY):
            below = lines[number : number + _LINES_BELOW]
            return [*lines[:number], *below[: below.index("```") if "```" in below else None]]
    return lines


def _read(lines: Sequence[str], count: int) -> Listing | None:
    """The last `count` lines that are not blank start at the heading."""
    marked = list(with_cuts_marked(lines, _OWN_LINE.match))[-count:]
    end = next((n for n, line in enumerate(marked) if line.startswith(_DRIVER_KEY)), None)
    rows = [line for line in marked[:end] if not _is_only_the_heading(line)]
    cards = [_card(rows, number) for number, row in enumerate(rows) if _CARD.fullmatch(row)]
    driver = None if end is None else _DRIVER.match(marked[end])
    if not cards and not (driver or any("GPU 0" in row for row in rows)):
        return None  # it has found no NVIDIA card, but it does not look hard
    are_in_order = [card.number for card in cards] == list(range(len(cards)))
    has_a_gap = any(row.strip(".\u2026[] ") == "" for row in rows)
    is_whole = bool(cards) and end is not None and are_in_order and not has_a_gap
    return Listing(cards, is_whole, driver and driver[1])


def _is_only_the_heading(line: str) -> bool:
    return bool(_HEADING.fullmatch(line.removesuffix(CUT).rstrip()))


def _card(rows: Sequence[str], number: int) -> Sighting:
    index, name = _CARD.findall(rows[number])[0]
    is_split = "".join(rows[number + 1 : number + 2]).startswith("MIG ")
    return Sighting(number=int(index), name=name.split(" (UUID")[0], is_split=is_split or None)
