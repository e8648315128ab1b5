"""The GPUs that rocminfo's text lists."""

import re
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from probe_rocm._pasted.agents import ISA_PREFIX, Agent, Listing, Row, listings_in
from probe_rocm._pasted.printed import PrintedGpu, isa_in
from probe_rocm._processors import is_known
from probecore import InputError

_UUID = re.compile(r"GPU-([0-9a-f]{16})")
_GENERIC = re.compile(r"gfx[0-9-]++generic")
_NO_GPUS = ("CPU", "DSP", "AIE")
# clinfo has `Name: gfx1030` too, but none of these.
_TELLING_LABELS = {"Marketing Name", "Vendor Name", "Uuid", "Chip ID"}
_ALWAYS_PRINTED = (
    "isa", "device_id", "compute_units", "clock_mhz", "wave_size", "memory_bytes",
    "shared_memory_kib", "most_threads", "largest_block",
)  # fmt: skip


class Rocminfo(NamedTuple):
    gpus: list[PrintedGpu]
    is_whole: bool  # as a list of GPUs
    has_lost_facts: bool


def rocminfo_in(lines: Sequence[str]) -> Rocminfo | None:
    """All its runs as one. None if there is none."""
    runs = [run for listing in listings_in(lines) if (run := _read(listing))]
    if not runs:
        return None
    best = max(runs, key=_worth)
    for run in runs:
        strangers = _not_among(run.gpus, best.gpus)
        taken = {gpu.agent for gpu in best.gpus if gpu.agent}
        if clash := next((gpu for gpu in strangers if best.is_whole or gpu.agent in taken), None):
            raise InputError(
                "this text has rocminfo's output from two machines, or under two settings: only "
                f"one run lists this {clash.name or clash.processor or 'GPU'}; keep one of them"
            )
        best = best._replace(gpus=best.gpus + strangers)
    return best


def _worth(run: Rocminfo) -> tuple[bool, int, bool, int]:
    known = sum(fact is not None for gpu in run.gpus for fact in gpu)
    return run.is_whole and bool(run.gpus), len(run.gpus), run.is_whole, known


def _not_among(gpus: Sequence[PrintedGpu], others: Sequence[PrintedGpu]) -> list[PrintedGpu]:
    def marks(gpu: PrintedGpu) -> tuple[object, ...]:
        return gpu.processor, gpu.device_id, gpu.unique_id

    known = set(map(marks, others))

    def is_among(gpu: PrintedGpu) -> bool:
        return marks(gpu) in known or any(
            all(None in pair or pair[0] == pair[1] for pair in zip(marks(gpu), theirs, strict=True))
            for theirs in known
        )

    return [gpu for gpu in gpus if not is_among(gpu)]


def _read(listing: Listing) -> Rocminfo | None:
    agents = list(filter(_is_rocminfos, listing.agents))
    if listing.agents and not agents:
        return None
    kinds = list(map(_is_gpu, agents))
    found = [_gpu(agent) for agent, is_gpu in zip(agents, kinds, strict=True) if is_gpu]
    is_whole = listing.is_unbroken and None not in kinds and agents == listing.agents
    return Rocminfo([gpu for gpu, _ in found], is_whole, any(is_lost for _, is_lost in found))


def _is_rocminfos(agent: Agent) -> bool:
    """Prose may have a line such as "Agent 1" too."""
    has_rule = agent.number is not None and any("*****" in line for line in agent.lines[:1])
    return has_rule or any(
        row.label in _TELLING_LABELS or row.value.startswith(ISA_PREFIX) for row in agent.rows
    )


def _is_gpu(agent: Agent) -> bool | None:
    for row in agent.rows:
        if row.label == "Name" and isa_in(row.squeezed.removeprefix(ISA_PREFIX)):
            return True
        if row.label in ("Device Type", "Uuid") and row.squeezed[:3] in ("GPU", *_NO_GPUS):
            return row.squeezed.startswith("GPU")
    return None


def _gpu(agent: Agent) -> tuple[PrintedGpu, bool]:
    """And whether any of its facts was lost."""
    rows = agent.rows
    first = {row.label: row for row in reversed(rows)}

    def row(label: str) -> Row:
        return first.get(label) or Row(label, "", is_sure=False)

    names = [each.squeezed for each in rows if each.label == "Name"]
    targets = [name.removeprefix(ISA_PREFIX) for name in names if name.startswith(ISA_PREFIX)]
    uuid, name, l2_kib = _UUID.fullmatch(row("Uuid").value), row("Marketing Name"), row("L2").number
    global_kib = _pool_kib(rows, "GLOBAL")
    gpu = PrintedGpu(
        agent=agent.number,
        isa=next(filter(None, map(isa_in, [*targets, *names])), None),
        name=" ".join(name.value.split()) or None if name.is_sure else None,
        device_id=row("Chip ID").number,
        unique_id=int(uuid[1], 16) if uuid else None,
        location_id=row("BDFID").number,
        compute_units=row("Compute Unit").number,
        clock_mhz=row("Max Clock Freq. (MHz)").number,
        wave_size=row("Wavefront Size").number,
        memory_bytes=global_kib and global_kib * 1024,
        shared_memory_kib=_pool_kib(rows, "GROUP"),
        l2_cache_bytes=l2_kib * 1024 if l2_kib else None,
        most_threads=row("Workgroup Max Size").number or None,
        largest_block=_largest_block(rows),
        is_apu=row("Memory Properties").value == "APU",
        takes_generic_code=any(map(_GENERIC.match, targets)),
    )
    is_lost = (
        any(getattr(gpu, fact) is None for fact in _ALWAYS_PRINTED)
        or bool(name.value and not gpu.name)
        or not (uuid or row("Uuid").value in ("", "GPU-XX"))
        or not _has_whole_targets(rows)
    )
    return gpu, is_lost


def _has_whole_targets(rows: Sequence[Row]) -> bool:
    """Old releases print no modes, and a clipped line may look the same."""
    names = [row for row in rows if row.squeezed.startswith(ISA_PREFIX)]
    if not names or not (isa := isa_in(names[0].squeezed.removeprefix(ISA_PREFIX))):
        return False
    has_modes = names[0].is_sure or all(isa.modes.values()) or not is_known(isa.processor)
    return has_modes and all(_GENERIC.search(row.squeezed) for row in names[1:])


def _pool_kib(rows: Sequence[Row], segment: str) -> int | None:
    """The global pools are views of one memory, so they should agree."""
    sizes: set[int | None] = set()
    labelled = (row for row in rows if row.label in ("Segment", "Size", "Allocatable", ""))
    for above, row in pairwise(labelled):
        if above.label == "Segment" and above.squeezed.startswith(segment) and row.label == "Size":
            sizes.add(row.number)
    sizes.discard(None)
    return sizes.pop() or None if len(sizes) == 1 else None


def _largest_block(rows: Sequence[Row]) -> tuple[int, int, int] | None:
    for at, row in enumerate(rows):
        axes = rows[at + 1 : at + 4]
        if row.label.startswith("Workgroup Max Size per") and [a.label for a in axes] == [*"xyz"]:
            x, y, z = (axis.number for axis in axes)
            if x and y and z:
                return x, y, z
    return None
