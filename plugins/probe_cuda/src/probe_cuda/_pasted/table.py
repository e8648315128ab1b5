"""The table that plain `nvidia-smi` prints, in its old and new layouts."""

import re
from collections.abc import Iterator, Sequence

from probe_cuda._pasted.listings import ADDRESS, CUDA, DRIVER, Listing, Sighting, address_of
from probe_cuda._pasted.margins import on_one_line

_TITLE = r"NVIDIA-SMI [0-9]"
_TITLE_LINE = re.compile(rf"\|? ?{_TITLE}.*Version|\| ?{_TITLE}|\| ?GPU Name ")
# A number counts only if something follows it, since its line may have been cut.
_DRIVER = re.compile(rf"(?:Driver|KMD) ?Version: ?({DRIVER}) ?(?:\||CUDA)")
_CUDA = re.compile(rf"CUDA ?(?:UMD ?)?Version: ?({CUDA}) ?\|")
_NO_CUDA = re.compile(r"CUDA ?(?:UMD ?)?Version: ?(?:N/A|ERR!)")
# The second cell tells a card from a process, whose row may also end in N/A.
_CARD = re.compile(
    rf"\| ?([0-9]{{1,3}}) ([^|]{{1,60}}?) ?"
    rf"(?:(On|Off|WDDM|TCC|MCDM)|N/A|ERR!) ?\|(?(3)|(?= ?(?:{ADDRESS}|N/A )))(?: ?({ADDRESS}))?"
)
_MEMORY = re.compile(r"MiB ?/ ?([0-9]{1,7}) ?MiB")
_MODE = re.compile(r"(Default|E\. ?Process|Prohibited) ?\|")
_MODES = {"D": "default", "E": "exclusive_process", "P": "prohibited"}
_MIG = re.compile(r"(Enabled|Disabled)\*? ?\|")
_BELOW_THE_CARDS = re.compile(r"\| ?(?:Processes|Compute processes|MIG devices)")
_BORDERS = re.compile(r"\+-[-+]*(?: -[-+]*)*")
_DOTS = re.compile(r"\.\.\.|\u2026")  # in place of the cards that someone has left out
_ERRORS_OF_A_FAULT = 3  # healthy cards show it for a fan, or for power
_UNREADABLE = "nvidia-smi shows ERR! for a card's sensors, so that card may be faulty"
_WINDOWS_DRIVER_MODELS = ("WDDM", "TCC", "MCDM")


def tables_in(lines: Sequence[str]) -> Iterator[Listing]:
    """The lines are joined, since the bars show the cells wherever the table was wrapped."""
    tidy = (" ".join(line.split()) for line in lines)
    starts = (n for n, line in enumerate(tidy) if _TITLE_LINE.match(line) or _CARD.match(line))
    if (first := next(starts, None)) is None:
        return
    for table in re.split(f"(?={_TITLE})", on_one_line(_without_prose(lines[first:]))):
        listing = _read(table)
        if listing.cards or re.match(_TITLE, table):
            yield listing


def _without_prose(lines: Sequence[str]) -> list[str]:
    """What is far from every bar and border would hide the table's margin."""
    is_drawn = ["|" in line or "---" in line for line in lines]
    return [line for n, line in enumerate(lines) if any(is_drawn[max(0, n - 2) : n + 1])]


def _read(table: str) -> Listing:
    top, *below = _BELOW_THE_CARDS.split(table, maxsplit=1)
    rows = list(_CARD.finditer(top))
    ends = [*(row.start() for row in rows[1:]), len(top)]
    cards = [_card(row, top[row.end() : end]) for row, end in zip(rows, ends, strict=False)]
    driver, cuda = _DRIVER.search(top), _CUDA.search(top)
    are_in_order = [card.number for card in cards] == list(range(len(cards)))
    # Each card has a border below it, and the next table has one above.
    tail = top[rows[-1].end() :] if rows else ""
    lost_none = bool(rows) and len(_BORDERS.findall(tail)) <= 2 and not _DOTS.search(tail)
    return Listing(
        cards=cards,
        is_whole=bool(below) and are_in_order and lost_none,
        driver_version=driver and driver[1],
        cuda_version=cuda and cuda[1],
        os="windows" if any(row[3] in _WINDOWS_DRIVER_MODELS for row in rows) else None,
        trouble=_UNREADABLE if top.count("ERR!") >= _ERRORS_OF_A_FAULT else None,
        lacks_cuda=bool(_NO_CUDA.search(top)),
    )


def _card(row: re.Match[str], below: str) -> Sighting:
    cells = _BORDERS.split(below, maxsplit=1)[0]
    memory, mode, mig = _MEMORY.search(cells), _MODE.search(cells), _MIG.search(cells)
    return Sighting(
        number=int(row[1]),
        name=None if row[2] == "ERR!" else row[2],
        address=address_of(row[4]),
        memory_mib=int(memory[1]) if memory else None,
        compute_mode=_MODES[mode[1][0]] if mode else None,
        is_split=mig[1] == "Enabled" if mig else None,
    )
