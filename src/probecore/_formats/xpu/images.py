"""Finding SYCL's and OpenMP's images for Intel GPUs, and zebins, the GPUs' own binaries."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import IO

from probecore._containers import elf
from probecore._containers.members import data_spans
from probecore._containers.source import DamagedContainer, Source
from probecore._containers.spans import read_at
from probecore._formats.offload import (
    BUNDLE_SECTION,
    Binary,
    binaries_in,
    libraries_needed,
    packaged_images,
)
from probecore._formats.search import find

_SECTION = re.compile(rf"{BUNDLE_SECTION}(sycl|openmp)-(spirv?64(?:_gen)?)(-.*)?")
_KINDS = {"sycl": "SYCL", "openmp": "OpenMP"}
# A DLL keeps eight letters of a section's name, so it does not show the target.
_IN_A_DLL = {BUNDLE_SECTION[:8], ".tgtimg"}
_LEVEL_ZERO = re.compile(r"(lib)?ze_loader\.", re.IGNORECASE)
_INTEL_GT = b"\xcd\0"  # e_machine
_ZEBIN_TYPES = (b"\x11\xff", b"\x12\xff", b"\x13\xff")  # e_type, in older ones


def images_in(source: Source) -> list[str]:
    """The kinds that it holds, in words."""
    found: set[str] = set()
    with source.open() as stream, suppress(DamagedContainer):  # the answer is unknown anyway
        for binary in binaries_in(source, stream):
            found.update(_images(binary, stream))
    return sorted(found) or (["zebin"] if _embeds_a_zebin(source) else [])


def _images(binary: Binary, stream: IO[bytes]) -> Iterator[str]:
    if _is_zebin(binary.head):
        yield "zebin"
    names = {section.name for section in binary.sections}
    for found in filter(None, map(_SECTION.fullmatch, names)):
        yield f"{_KINDS[found[1]]} {found[2]}"
    if names >= _IN_A_DLL:
        yield "SYCL"
    for triple, _ in packaged_images(binary, stream):
        if triple.startswith(("spir64", "spirv64-intel")):
            yield "an offload image"


def _is_zebin(head: bytes) -> bool:
    return head.startswith(elf.MAGIC) and (head[18:20] == _INTEL_GT or head[16:18] in _ZEBIN_TYPES)


def _embeds_a_zebin(source: Source) -> bool:
    """Only a library that links Level Zero is worth searching."""
    if not any(map(_LEVEL_ZERO.match, libraries_needed(source))):
        return False
    with source.open() as stream:
        for section in data_spans(source, stream):
            position, end = section.offset, section.offset + section.size
            while (start := find(stream, elf.MAGIC, position, end)) is not None:
                if _is_zebin(read_at(stream, start, 20)):
                    return True
                position = start + len(elf.MAGIC)
    return False
