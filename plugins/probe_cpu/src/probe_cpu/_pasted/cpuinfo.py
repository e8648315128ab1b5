"""`/proc/cpuinfo` among other text."""

import itertools
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from probe_cpu._cpuinfo import parse_cpuinfo
from probe_cpu._facts import Topology
from probe_cpu._linux import read_root
from probe_cpu._pasted.entries import Entry, name_in
from probe_cpu._pasted.flag_lists import FlagList, read_flags
from probe_cpu._pasted.readings import Reading, require_one
from probe_cpu._root import CpuinfoRoot
from probe_cpu._unlisted import RISCV_NAMED

_FIRST_KEY = re.compile(r"[Pp]rocessor|vendor_id|cpu number|system type")
_WORD = re.compile("[a-z0-9_]*")
_OF_EVERY_PROCESSOR = {"cpu revision", "address sizes", "hart"}
_LISTS = ("flags", "Features", "features")


def cpuinfos_in(entries: Iterable[Entry]) -> list[list[Entry]]:
    """The entries of each copy of the file. A processor's number comes once in each."""
    files: list[list[Entry]] = []
    numbers: set[str] = set()
    for entry in _own(entries):
        number = entry.value.strip() if entry.key == "processor" else None
        if not files or number in numbers:
            files.append([])
            numbers = set()
        if number:
            numbers.add(number)
        files[-1].append(entry)
    return files


def read_cpuinfo(entries: Sequence[Entry]) -> Reading | None:
    text, listed = mended(entries)
    info = parse_cpuinfo(text)
    facts = read_root(CpuinfoRoot(text)) if info.processors else None
    if not (facts and facts.model.architecture):
        return None
    if facts.model.x86_id:  # excerpts of two machines may show different processors of each
        require_one("its CPU's model", info.values("model"))
    processors = list(info.processors.values())
    first, last = processors[0], processors[-1]
    if (first.keys() & _OF_EVERY_PROCESSOR) - last.keys():  # it stops inside a processor
        return Reading(replace(facts, topology=Topology()), listed, may_lack_cores=True)
    return Reading(facts, listed, may_end_unseen=bool(facts.topology.logical_cpus))


def mended(entries: Sequence[Entry]) -> tuple[str, FlagList | None]:
    """The file with each entry on one line, and the longest list of flags in it."""
    distinct = {(entry.value, *entry.more): entry for entry in entries if entry.key in _LISTS}
    lists = {text: read_flags(entry) for text, entry in distinct.items()}
    longest = max(lists.values(), key=lambda item: len(item.flags), default=None)
    lines = []
    for entry in entries:
        value = entry.value
        if longest and entry.key in _LISTS:
            flags = lists[entry.value, *entry.more].flags
            # A list that is the start of another is where the paste stops.
            value = " ".join(longest.flags if flags == longest.flags[: len(flags)] else flags)
        elif entry.key == "isa":
            value = _riscv_extensions(entry)
        elif entry.key == "model name":
            value = name_in(entry, longest and longest.margin)
        lines.append(f"{entry.key}: {value}")
    return "\n".join(lines), longest


def _riscv_extensions(entry: Entry) -> str:
    """One word. Those that it has lost are unknown in any case, since old kernels omit them."""
    pieces = (line.strip() for line in (entry.value, *entry.more))
    whole = "".join(itertools.takewhile(_WORD.fullmatch, pieces))
    before, _, last = whole.rpartition("_")
    is_a_piece = last not in RISCV_NAMED and any(name.startswith(last) for name in RISCV_NAMED)
    return before if before and is_a_piece else whole or entry.value


def _own(entries: Iterable[Entry]) -> Iterator[Entry]:
    """Prose has keys such as "Flags" too. Those of one processor come once each."""
    keys: set[str] | None = None
    for entry in entries:
        if _FIRST_KEY.fullmatch(entry.key) and (keys is None or entry.key != "vendor_id"):
            keys = set()
        elif keys is not None and (not entry.key or entry.line.startswith("Architecture:")):
            keys = None
        if keys is not None and entry.key.lower() not in keys and entry.key != "Flags":
            keys.add(entry.key.lower())
            yield entry
