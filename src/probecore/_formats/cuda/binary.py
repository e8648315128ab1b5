"""Telling the binary forms of CUDA code apart."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import islice
from typing import IO

import msgspec

from probecore._containers.source import Source
from probecore._containers.spans import Span
from probecore._formats.cuda import origin
from probecore._formats.cuda.census import Census
from probecore._formats.cuda.cubin import cubin_kernels
from probecore._formats.cuda.fatbin import ZSTD, Entry, Module, fatbins
from probecore._formats.cuda.images import image_of
from probecore._formats.cuda.kernel_rules import LIMIT
from probecore._formats.cuda.library import scan_fatbins, scan_library
from probecore._formats.cuda.ptx import ptx_kernels
from probecore._formats.cuda.recognise import FATBIN_MAGIC, LTO_MAGIC, is_cubin
from probecore._formats.cuda.results import cuda_kernel
from probecore._formats.cuda.targets import Code
from probecore._model.errors import InputError
from probecore._model.requirements import Kernel, RequiredCapabilities

LARGEST_CUBIN = 1 << 30
MOST_IMAGES = 256
MOST_INFLATED = 16 << 20

_LZ4_COST = 4  # times that of zstd, since it is inflated in Python
_SHARED_NEEDS = (
    "f16",
    "bf16",
    "f64",
    "tensor_ops",
    "subgroup_ops",
    "shared_memory_bytes",
    "static_storage_bytes",
)
_LTO_ALONE = "LTO IR, which cannot be read here and which no driver loads: link it first"


def scan_binary(source: Source) -> list[Kernel]:
    """Each kernel of a cubin or fatbin, or one result for a whole library."""
    if source.head.startswith(LTO_MAGIC):
        return [cuda_kernel(None, [], unresolved=(_LTO_ALONE,))]
    if source.head.startswith(FATBIN_MAGIC) and source.container == "zip":
        with source.as_file() as path, open(path, "rb") as copy:  # which seeks fast
            return scan_fatbins(copy, source.size)
    with source.open() as stream:
        if is_cubin(source.head):
            _require_modest(0, source.size)
            kernels, kind = _scan_cubin(stream.read()), "cubin"
        elif source.head.startswith(FATBIN_MAGIC):
            kernels, kind = _scan_fatbin(stream, source.size), "fatbin"
        else:
            return scan_library(source, stream)
    if not (kernels or source.container):
        raise InputError(f"no CUDA code to check: this {kind} has no kernel")
    return kernels


def _require_modest(offset: int, size: int) -> None:
    if size > LARGEST_CUBIN:
        raise InputError(
            f"a cubin is over the limit of {LARGEST_CUBIN >> 20} MiB (at byte {offset})"
        )


def _scan_cubin(data: bytes) -> list[Kernel]:
    if not (kernels := cubin_kernels(data)):
        return []
    cuda = origin.toolkit_of_cubin(data, Code.parse(kernels[0].requires.targets[0]))
    return [_with(kernel, origin.driver_features("toolkit", cuda)) for kernel in kernels]


def _with(kernel: Kernel, features: set[str]) -> Kernel:
    needs = msgspec.structs.replace(kernel.requires, features=kernel.requires.features | features)
    return msgspec.structs.replace(kernel, requires=needs)


def _scan_fatbin(stream: IO[bytes], size: int) -> list[Kernel]:
    first = list(islice(fatbins(stream, size, [Span("", 0, size)], bare=True), 2))
    if not first:
        raise InputError("the fatbin's header is truncated, or of an unknown version")
    if len(first) == 1 and len(first[0].entries) <= MOST_IMAGES:
        kernels, unread = _fatbin_kernels(stream, first[0])
        if kernels or not unread:
            return kernels
    return scan_fatbins(stream, size)


def _fatbin_kernels(stream: IO[bytes], module: Module) -> tuple[list[Kernel], list[Code]]:
    """Images that are not read are taken to hold the same kernels as the others."""
    builds: dict[str | None, list[tuple[Code, RequiredCapabilities]]] = defaultdict(list)
    unread, budget = [], MOST_INFLATED
    for entry in module.entries:
        _require_modest(entry.offset, entry.size)
        if entry.compression:
            budget -= entry.inflated * (1 if entry.compression == ZSTD else _LZ4_COST)
        skipped = entry.code.form or (entry.compression and budget < 0)
        data = None if skipped else image_of(stream, entry)
        if data is None:
            unread.append(entry.code)
        for kernel in [] if data is None else _image_kernels(data, entry):
            builds[kernel.entry_point].append((entry.code, kernel.requires))
    census = Census(stream, [module], linked=False)
    features = origin.driver_features("toolkit", origin.toolkit_of_cubins(stream, census), census)
    return [
        _with(_of_builds(name, found, unread), features) for name, found in builds.items()
    ], unread


def _of_builds(
    name: str | None, builds: Sequence[tuple[Code, RequiredCapabilities]], unread: Sequence[Code]
) -> Kernel:
    """The driver picks one build, so only what all of them need is sure to be needed."""
    codes, needs = zip(*builds, strict=True)
    common = {field: min(getattr(item, field) for item in needs) for field in _SHARED_NEEDS}
    least = min(needs, key=lambda item: item.workgroup_invocations)
    amounts: dict[str, list[int]] = defaultdict(list)
    features = set()
    for feature in {feature for item in needs for feature in item.features}:
        if limit := LIMIT.fullmatch(feature):
            amounts[limit[1]].append(int(limit[3]))
        else:
            features.add(feature)
    not_checked = [phrase for item in needs for phrase in item.not_checked]
    if any(not code.form for code in unread):
        not_checked.append("needs of compressed images")
    sizes = {(item.shared_memory_bytes, item.workgroup_invocations) for item in needs}
    storage = {item.static_storage_bytes for item in needs}
    if any(len(values) > 1 for values in (sizes, storage, *amounts.values())):
        not_checked.append("needs that only some builds have")
    return cuda_kernel(
        name,
        [*codes, *unread],
        least.max_workgroup_size if least.workgroup_invocations else (),
        features=features | {f"{limit}>={min(values)}" for limit, values in amounts.items()},
        unresolved=sorted({text for item in needs for text in item.unresolved}),
        not_checked=list(dict.fromkeys(not_checked)),
        **common,
    )


def _image_kernels(data: bytes, entry: Entry) -> list[Kernel]:
    try:
        if entry.code.isa:
            return ptx_kernels(data.rstrip(b"\0").decode(errors="replace"))
        return cubin_kernels(data)
    except InputError as error:
        raise InputError(f"{error}, in the image at byte {entry.offset}") from None
