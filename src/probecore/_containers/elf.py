"""ELF files: whether one is whole, its name, and its sections.

The tables are read with `struct`: pyelftools is slow to import and slow for each section, and it
inflates compressed ones without a limit.
"""

import struct
from collections.abc import Iterator
from itertools import islice
from typing import IO, NamedTuple

from probecore._containers.source import DamagedContainer, Source
from probecore._containers.spans import MOST_MEMBERS, Span, read_at
from probecore._model.words import truncation

MAGIC = b"\x7fELF"

_HEADER_BYTES = 64
_SHARED_OBJECT = 3  # e_type
_PROGBITS, _DYNAMIC, _NOTE = 1, 6, 7  # sh_type
_EXECUTABLE, _COMPRESSED = 0x4, 0x800  # sh_flags
_SONAME = 14  # d_tag
_INDEX_IS_ELSEWHERE = 0xFFFF
_LONGEST_NAME = 1024
_MOST_TAGS = 1024


class _Section(NamedTuple):
    name: int
    kind: int
    flags: int
    offset: int
    size: int
    link: int


class _Header:
    def __init__(self, head: bytes) -> None:
        order, wide = ">" if head[5] == 2 else "<", head[4] == 2
        layout = "16xH22xQ10xHHH" if wide else "16xH14xI10xHHH"
        fields = struct.unpack_from(order + layout, head)
        self.kind, self.table_offset, self.entry_size, self.count, self.names_index = fields
        self.section = struct.Struct(order + ("IIQ8xQQI20x" if wide else "III4xIII12x"))
        self.tag = struct.Struct(order + ("qQ" if wide else "iI"))


def require_whole(source: Source) -> None:
    """The section table comes last, so a cut anywhere shows in it."""
    end = _HEADER_BYTES
    if source.size >= end:
        header = _Header(source.head)
        end = header.table_offset + header.entry_size * header.count
    if end > source.size:
        raise DamagedContainer(truncation("ELF file", source.size, end))


def data_sections(source: Source, stream: IO[bytes]) -> Iterator[Span]:
    """The sections that could hold a kernel: those with data, and not the host's code or tables."""
    sections = _sections(source, stream)
    if not sections:
        return
    index = _Header(source.head).names_index
    index = sections[0].link if index == _INDEX_IS_ELSEWHERE else index
    for section in sections:
        if section.kind in (_PROGBITS, _NOTE) and not section.flags & (_EXECUTABLE | _COMPRESSED):
            name = _string(stream, sections, index, section.name)
            if not name.startswith(".debug"):
                yield Span(name, section.offset, section.size)


def soname(source: Source) -> str | None:
    if source.size < _HEADER_BYTES or (header := _Header(source.head)).kind != _SHARED_OBJECT:
        return None
    with source.open() as stream:
        sections = _sections(source, stream)
        for section in islice((item for item in sections if item.kind == _DYNAMIC), 1):
            count = min(section.size // header.tag.size, _MOST_TAGS)
            for tag, value in header.tag.iter_unpack(
                read_at(stream, section.offset, count * header.tag.size)
            ):
                if tag == _SONAME:
                    return _string(stream, sections, section.link, value) or None
    return None


def _sections(source: Source, stream: IO[bytes]) -> list[_Section]:
    """Empty if there is no usable table. A section that lies outside the file has the size 0."""
    if source.size < _HEADER_BYTES:
        return []
    header = _Header(source.head)
    start, size, count = header.table_offset, header.section.size, header.count
    if header.entry_size != size or not 0 < start <= source.size - size:
        return []
    # A count that does not fit the header is kept in the first entry.
    count = count or _Section(*header.section.unpack(read_at(stream, start, size))).size
    if count > MOST_MEMBERS or start + count * size > source.size:
        return []
    entries = map(_Section._make, header.section.iter_unpack(read_at(stream, start, count * size)))
    return [
        item if item.offset + item.size <= source.size else item._replace(offset=0, size=0)
        for item in entries
    ]


def _string(stream: IO[bytes], sections: list[_Section], table: int, start: int) -> str:
    if table >= len(sections) or start >= sections[table].size:
        return ""
    data = read_at(stream, sections[table].offset + start, _LONGEST_NAME)
    return data.partition(b"\0")[0].decode(errors="replace")
