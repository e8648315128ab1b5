"""One result for a whole host binary: its targets, its runtime, and how its modules differ."""

import functools
import os
import re
from collections.abc import Sequence
from typing import IO

from probecore._containers import elf
from probecore._containers.linkage import Linkage, linkage_of
from probecore._containers.members import data_spans, kind_of
from probecore._containers.source import DamagedContainer, Source
from probecore._containers.spans import Span
from probecore._formats.cuda import origin, runtime
from probecore._formats.cuda.bulk import library_codes
from probecore._formats.cuda.census import Census, Group, Targets
from probecore._formats.cuda.fatbin import fatbins
from probecore._formats.cuda.images import name_of
from probecore._formats.cuda.loose import loose_images
from probecore._formats.cuda.module_rules import Modules, modules_feature
from probecore._formats.cuda.results import cuda_kernel
from probecore._formats.cuda.targets import Code, in_order, known_chips, loads
from probecore._formats.cuda.toolkits import Version
from probecore._formats.search import holds, is_small, may_hold_arrays
from probecore._model.errors import InputError
from probecore._model.requirements import Kernel

_STRINGS = (".rodata", ".rdata", "")
_DRIVER = ("libcuda.so.1", "nvcuda.dll")
_LOADS_MODULES = b"cuModuleLoadData"  # in a binary that opens the driver itself, as a runtime does
# NVIDIA's libraries hold modules for particular chips, and choose among them by the card.
_CHOOSES = re.compile(r"(lib)?(cu(blas|dnn|fft|rand|solver|sparse|tensor|pti)|nccl|npp|nvinfer)")
_LEAST_CHOSEN_SHARE = 0.01
_MOST_NAMED = 8
_NOT_CHECKED = ("limits of single kernels", "code made at run time or kept outside fatbins")


def scan_library(source: Source, stream: IO[bytes]) -> list[Kernel]:
    linkage = _linkage(source)
    name = (linkage and linkage.soname) or os.path.basename(source.name)
    spans = list(filter(may_hold_arrays, data_spans(source, stream)))
    census = Census(stream, fatbins(stream, source.size, spans), linked=linkage is not None)
    linked_cuda: origin.Cuda = ()
    in_fatbins = bool(census.groups)
    if linkage:
        named = [runtime.cuda_of_library(needed) for needed in linkage.needed]
        linked_cuda = max([*named, runtime.cuda_of_library(name, itself=True)])
        strings = [span for span in spans if span.name in _STRINGS]
        uses_cuda = bool(linked_cuda or {*map(str.lower, linkage.needed)} & {*_DRIVER})
        uses_cuda = in_fatbins or uses_cuda or holds(stream, strings, _LOADS_MODULES)
        if uses_cuda:
            linked_cuda = linked_cuda or runtime.static_runtime(stream, strings)
        if not in_fatbins and (uses_cuda or is_small(spans)):
            census = Census(stream, loose_images(stream, spans), linked=True)
    if not (census.groups or linked_cuda):
        return []
    _require_whole(source)
    kernel = _library_kernel(
        stream,
        census,
        _runtime(linked_cuda, stream, census),
        chooses=bool(_CHOOSES.match(name.lower())) or not in_fatbins,
    )
    return [kernel]


def scan_fatbins(stream: IO[bytes], size: int) -> list[Kernel]:
    """Fatbins that lie alone, and are too many or too large to give each kernel."""
    modules = fatbins(stream, size, [Span("", 0, size)], bare=True)
    census = Census(stream, modules, linked=False)
    if not census.groups:
        return []
    features = origin.driver_features("toolkit", origin.toolkit_of_cubins(stream, census), census)
    return [_library_kernel(stream, census, features, chooses=False)]


def _library_kernel(
    stream: IO[bytes], census: Census, features: set[str], *, chooses: bool
) -> Kernel:
    if len(groups := _by_reach(census.groups)) > 1:
        listed = []
        for rank, (number, targets, group) in enumerate(groups):
            offset = None if chooses else group.first.offset
            name = "" if chooses or rank >= _MOST_NAMED else name_of(stream, group.first)
            listed.append(Modules(number, in_order(targets), offset, name))
        features = features | {modules_feature(listed, chooses=chooses)}
    not_checked = [*_NOT_CHECKED] if census.groups else [_NOT_CHECKED[1]]
    if census.needs_linking:
        not_checked.append("the device link")
    if any(code.form for code in census.codes):
        not_checked.append("LTO and other IR")
    codes = library_codes(census.groups)
    if chooses:
        codes = [c._replace(partial=False) if _is_on_purpose(c, census) else c for c in codes]
    return cuda_kernel(None, codes, features=features, not_checked=not_checked)


def _is_on_purpose(code: Code, census: Census) -> bool:
    """Whether a target that only some modules have is meant to be supported.

    Few modules serve any one card, but cuSPARSELt has two of 350 for a card that it refuses.
    """
    if not (code.partial and code.is_cubin):
        return False
    counts = {targets: group.count for targets, group in census.groups.items()}
    fitting = {other for other in census.codes if loads(other, code.capability, other.isa)}
    served = sum(count for targets, count in counts.items() if targets & fitting)
    return served >= _LEAST_CHOSEN_SHARE * sum(counts.values())


def _runtime(linked: origin.Cuda, stream: IO[bytes], census: Census) -> set[str]:
    """PTX has a rule of its own, and here only tells the minor version of a runtime."""
    cuda = max(linked, origin.toolkit_of_cubins(stream, census))
    by_ptx = origin.toolkit_of_ptx(census.codes)
    if by_ptx[:1] == cuda[:1]:
        cuda = max(cuda, by_ptx)
    return origin.driver_features("runtime", cuda, census)


def _by_reach(groups: dict[Targets, Group]) -> Sequence[tuple[int, Targets, Group]]:
    """Lists that load on the same GPUs with the same drivers are one. The rarest come first."""
    merged: dict[object, tuple[int, Targets, Group]] = {}
    for targets in sorted(groups, key=len) if len(groups) > 1 else ():
        each = zip(*map(_least_ptx_by_chip, targets), strict=True)
        reach = tuple(map(min, each)), any(code.form for code in targets)
        number, first, group = merged.get(reach, (0, targets, groups[targets]))
        merged[reach] = number + groups[targets].count, first, group
    return sorted(merged.values(), key=lambda item: item[0])


@functools.lru_cache(maxsize=256)
def _least_ptx_by_chip(code: Code) -> tuple[Version, ...]:
    chips = known_chips()
    any_driver, no_driver = (0, 0), (1 << 16, 0)
    return tuple(
        (code.isa or any_driver) if loads(code, chip, code.isa) else no_driver for chip in chips
    )


def _linkage(source: Source) -> Linkage | None:
    try:
        return linkage_of(source)
    except DamagedContainer:  # it may have nothing to do with CUDA
        return None


def _require_whole(source: Source) -> None:
    """An ordinary error, so that the other members of an archive are still checked."""
    try:
        if kind_of(source) == "elf":
            elf.require_whole(source)
    except DamagedContainer as error:
        raise InputError(str(error)) from None
