"""Where Clang and its relatives put device code in a host's binary."""

import struct
from collections.abc import Iterator, Sequence
from typing import IO, NamedTuple

from probecore._containers import ar, coff, elf, elf_dynamic
from probecore._containers.linkage import linkage_of
from probecore._containers.members import data_spans, kind_of
from probecore._containers.source import DamagedContainer, Source
from probecore._containers.spans import Span, read_at, source_of_span
from probecore._formats.search import find

BUNDLE_SECTION = "__CLANG_OFFLOAD_BUNDLE__"  # then the kind, the triple and the processor

# The tables of entries that come with `.llvm.offloading`. A DLL keeps eight letters of a name.
_ENTRY_TABLES = ("llvm_offload_entries", "omp_offloading_entries", "llvm_off", "omp_offl")
_IMAGE_MAGIC = b"\x10\xff\x10\xad\x01\0\0\0"  # with version 1
_IMAGE_HEADER = struct.Struct("<8xQQ8x")  # the size, and where its entry is
_ENTRY = struct.Struct("<8xQQ16x")  # where its pairs of strings are, and their number
_PAIR = struct.Struct("<QQ")
_LONGEST_DESCRIPTION = 4096

_ELF_64 = elf.MAGIC + b"\x02\x01"  # and little-endian
_NAMES_INDEX = struct.Struct("<40xQ14xH")  # where the section table is, and the names' entry in it
_SECTION_PLACE = struct.Struct("<24xQQ24x")
_LARGEST_NAMES = 16 << 20
_TELLING_WORDS = (b".hip", b"kpack", b"offload", b"OFFLOAD")


class Binary(NamedTuple):
    """A library, or one object of a static library. Offsets count from the start of the file.

    `sections` may be left empty if none of them is for offloading.
    """

    span: Span
    head: bytes
    sections: Sequence[Span]


def binaries_in(source: Source, stream: IO[bytes]) -> Iterator[Binary]:
    if kind_of(source) != "ar":
        yield Binary(Span("", 0, source.size), source.head, _sections(source, stream))
        return
    for span in ar.members(source, stream):
        member = source_of_span(stream, span, "ar")
        with member.open() as window:
            sections = _sections(member, window)
        moved = [item._replace(offset=span.offset + item.offset) for item in sections]
        yield Binary(span, member.head, moved)


def _sections(source: Source, stream: IO[bytes]) -> list[Span]:
    if coff.is_object(source.head):
        return list(coff.sections(source, stream))
    return [] if _surely_has_none(source, stream) else data_spans(source, stream)


def _surely_has_none(source: Source, stream: IO[bytes]) -> bool:
    """An environment has hundreds of libraries. One look at their sections' names is quick."""
    if not source.head.startswith(_ELF_64) or source.size < _NAMES_INDEX.size:
        return False
    table, index = _NAMES_INDEX.unpack_from(source.head)
    entry = table + index * _SECTION_PLACE.size
    if entry + _SECTION_PLACE.size > source.size or index == 0xFFFF:  # it is kept elsewhere
        return False
    offset, size = _SECTION_PLACE.unpack(read_at(stream, entry, _SECTION_PLACE.size))
    if offset + size > source.size or size > _LARGEST_NAMES:
        return False
    names = read_at(stream, offset, size)
    return not any(word in names for word in _TELLING_WORDS)


def libraries_needed(source: Source) -> tuple[str, ...]:
    """Empty if its tables are damaged, which says nothing of its GPU code."""
    try:
        if source.head.startswith(elf.MAGIC):  # `linkage_of` reads much more
            if not elf_dynamic.machine_of(source.head):
                return ()
            with source.open() as stream:
                return elf_dynamic.Image(source, stream).needed()
        linkage = linkage_of(source)
    except (DamagedContainer, struct.error, OverflowError):
        return ()
    return linkage.needed if linkage else ()


def packaged_images(binary: Binary, stream: IO[bytes]) -> Iterator[tuple[str, str]]:
    """The triple and processor of each image that OpenMP or Clang's new driver has packaged."""
    if not any(section.name in _ENTRY_TABLES for section in binary.sections):
        return
    position, end = binary.span.offset, binary.span.offset + binary.span.size
    while (start := find(stream, _IMAGE_MAGIC, position, end)) is not None:
        position = start + _LONGEST_DESCRIPTION // 16  # no image is smaller
        strings = _strings(read_at(stream, start, _LONGEST_DESCRIPTION))
        if "triple" in strings:
            yield strings["triple"], strings.get("arch", "")


def _strings(image: bytes) -> dict[str, str]:
    """Empty if the magic was there by chance."""

    def text_at(offset: int) -> str:
        return image[offset : offset + 128].partition(b"\0")[0].decode(errors="replace")

    try:
        table, count = _ENTRY.unpack_from(image, _IMAGE_HEADER.unpack_from(image)[1])
        pairs = _PAIR.iter_unpack(image[table : table + min(count, 16) * _PAIR.size])
        return {text_at(key): text_at(value) for key, value in pairs}
    except (struct.error, OverflowError):
        return {}
