"""Telling the forms of AMD's code apart, and the kernels of those that stand alone."""

import math
import re
from collections import defaultdict
from collections.abc import Sequence

from probecore._containers import elf
from probecore._containers.source import Source
from probecore._containers.spans import Span
from probecore._formats.amdgpu import features, processors, results
from probecore._formats.amdgpu.bundle import LARGEST_OBJECT, Bundle
from probecore._formats.amdgpu.code_object import CodeObject, Entry, read_code_object
from probecore._formats.amdgpu.header import read_header
from probecore._formats.amdgpu.library import Findings, scan_library
from probecore._formats.amdgpu.recognise import is_bundle, is_code_object, is_kpack
from probecore._formats.libraries import ALL_KERNELS
from probecore._formats.storage import LEAST_STATED, Globals
from probecore._model.errors import InputError
from probecore._model.requirements import Kernel

_SMALLEST_BUNDLE = 32
_NAMED_FOR_A_PROCESSOR = re.compile(r"gfx[0-9][^/\\]*([/\\][^/\\]*){0,2}$")


def scan_amd_code(source: Source) -> list[Kernel]:
    if is_kpack(source):
        return [results.amd_kernel(ALL_KERNELS, (), (), unresolved=[results.KPACK_FILE])]
    if is_code_object(source.head):
        kernels = _scan_code_object(source)
    elif is_bundle(source.head):
        kernels = _scan_bundle(source)
    else:
        return scan_library(source)
    if not (kernels or source.container):
        raise InputError("no kernel for an AMD GPU to check in it")
    return kernels


def _is_one_of_a_set(source: Source) -> bool:
    """rocBLAS ships thousands, each with hundreds of kernels, so only their headers are read."""
    return bool(source.container and _NAMED_FOR_A_PROCESSOR.search(source.name[-300:]))


def _scan_code_object(source: Source) -> list[Kernel]:
    header = read_header(source.head)
    elf.require_whole(source)
    if _is_one_of_a_set(source) and header.target and header.is_linked:
        unread = [results.NEEDS_OF_EACH_KERNEL]
        return [
            results.amd_kernel(ALL_KERNELS, [header.target], [header.version], not_checked=unread)
        ]
    return _each_kernel([read_code_object(source)])


def _scan_bundle(source: Source) -> list[Kernel]:
    with source.open() as stream:
        if not _is_one_of_a_set(source):
            try:
                bundle = Bundle(stream, 0, source.size)
                is_alone = source.size - bundle.end < _SMALLEST_BUNDLE  # unlike a dumped section
                is_small = bundle.plain_size <= LARGEST_OBJECT
                if is_alone and is_small and (objects := bundle.code_objects()):
                    return _each_kernel(objects)
            except InputError as error:
                raise InputError(f"the bundle at byte 0: {error}") from None
        findings = Findings()
        findings.add_bundles(stream, Span("", 0, source.size))
    if not (findings.places or findings.unread):
        return []
    name = ALL_KERNELS if _is_one_of_a_set(source) else None
    return [findings.kernel(name, [])]


def _each_kernel(objects: Sequence[CodeObject]) -> list[Kernel]:
    builds: dict[str | None, list[tuple[CodeObject, Entry | None]]] = defaultdict(list)
    for code in objects:
        if code.kernels is None:
            builds[None].append((code, None))
        for entry in code.kernels or ():
            builds[entry.name].append((code, entry))
    sizes = [code.image.size for code in objects]
    variables = Globals.of(min(sizes), filter(None, builds))
    return [_kernel(name, found, variables) for name, found in builds.items()]


def _kernel(
    name: str | None, builds: Sequence[tuple[CodeObject, Entry | None]], variables: Globals
) -> Kernel:
    """The loader picks one build, so only what all of them need is sure to be needed."""
    entries = [entry or Entry("") for _, entry in builds]
    lds = min(entry.group_segment_fixed_size for entry in entries)
    size = min((entry.reqd_workgroup_size for entry in entries), key=math.prod)
    waves = {entry.wavefront_size for entry in entries}
    is_held = all(
        entry and (entry.group_segment_fixed_size == lds or _fits_its_own_chip(code, entry))
        for code, entry in builds
    )
    is_linked = all(code.header.is_linked for code, _ in builds)
    lacking = [code.image.undefined for code, _ in builds]
    is_held &= all(code.image.size <= max(variables.size, LEAST_STATED) for code, _ in builds)
    return results.amd_kernel(
        name,
        [code.target for code, _ in builds],
        [min(code.header.version for code, _ in builds)],
        features.of_undefined(lacking),
        static_storage_bytes=variables.bytes_of(name),
        shared_memory_bytes=lds,
        max_workgroup_size=size,
        workgroup_invocations=math.prod(size),
        subgroup_sizes=waves - {0} if len(waves) == 1 else (),
        unresolved=[] if is_linked else [results.NOT_LINKED],
        not_checked=variables.not_checked(name) if is_held else [results.NEEDS_OF_EACH_KERNEL],
    )


def _fits_its_own_chip(code: CodeObject, entry: Entry) -> bool:
    name = code.target.processor
    chips = processors.GENERIC_TARGETS.get(name, [name])
    return all(entry.group_segment_fixed_size <= (processors.lds_bytes(c) or 0) for c in chips)
