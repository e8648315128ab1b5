"""The tables of an ELF file that its loader reads. They remain when the sections are stripped."""

import struct
from collections.abc import Iterator
from typing import IO, NamedTuple

from probecore._containers.source import DamagedContainer, Source
from probecore._containers.spans import read_at
from probecore._model.words import truncation

# By e_machine, the size of a word, and whether it is little-endian.
_MACHINES = {
    (3, 4, True): "i686",
    (8, 4, True): "mipsel",
    (8, 8, True): "mips64",
    (20, 4, False): "ppc",
    (21, 8, False): "ppc64",
    (21, 8, True): "ppc64le",
    (22, 8, False): "s390x",
    (40, 4, True): "armv7l",
    (62, 8, True): "x86_64",
    (183, 8, True): "aarch64",
    (243, 8, True): "riscv64",
    (258, 8, True): "loongarch64",
}
_PROGRAM, _SHARED_OBJECT = 2, 3  # e_type
_LOAD, _DYNAMIC, _INTERPRETER, _NOTE = 1, 2, 3, 4  # p_type
_NEEDED, _STRINGS, _SONAME, _VERSIONS_NEEDED = 1, 5, 14, 0x6FFFFFFE  # d_tag
_RPATH, _RUNPATH = 15, 29
_WEAK = 0x2  # vna_flags
_PROPERTIES, _X86_ISA_NEEDED = 5, 0xC0008002
_X86_LEVELS = {8: "x86_64_v4", 4: "x86_64_v3", 2: "x86_64_v2"}
_LONGEST_NAME, _MOST_ENTRIES, _LARGEST_NOTES = 4096, 1024, 1 << 14


class _Segment(NamedTuple):
    kind: int
    offset: int
    address: int
    size: int
    alignment: int


def machine_of(head: bytes) -> str | None:
    """None for an object file, and for the code of a GPU or another device."""
    if len(head) < 20:
        return None
    is_little = head[5] != 2
    kind, machine = struct.unpack_from("<HH" if is_little else ">HH", head, 16)
    is_loaded = kind in (_PROGRAM, _SHARED_OBJECT)
    return _MACHINES.get((machine, 4 * head[4], is_little)) if is_loaded else None


class Image:
    """Raises `DamagedContainer` or `struct.error` if a table is not where it is said to be."""

    def __init__(self, source: Source, stream: IO[bytes]) -> None:
        self._stream, self._size = stream, source.size
        self._order, wide = ">" if source.head[5] == 2 else "<", source.head[4] == 2
        header = "16xH14xQ16xH" if wide else "16xH10xI12xH"
        self._kind, start, count = struct.unpack_from(self._order + header, source.head)
        rows = self._table("I4xQQ8xQ8xQ" if wide else "III4xI8xI", start, count)
        self._segments = [_Segment(*row) for row in rows]
        if (
            end := max((item.offset + item.size for item in self._segments), default=0)
        ) > self._size:
            raise DamagedContainer(truncation("ELF file", self._size, end))
        self._tags: dict[int, list[int]] = {}
        for dynamic in self._of_kind(_DYNAMIC)[:1]:
            count = min(dynamic.size // (16 if wide else 8), _MOST_ENTRIES)
            for tag, value in self._table("qQ" if wide else "iI", dynamic.offset, count):
                if not tag:
                    break
                self._tags.setdefault(tag, []).append(value)

    def is_library(self) -> bool:
        """A position-independent program is a shared object too, but names an interpreter."""
        is_program = bool(self._of_kind(_INTERPRETER)) and _SONAME not in self._tags
        return self._kind == _SHARED_OBJECT and not is_program

    def soname(self) -> str | None:
        return next(map(self._string, self._tags.get(_SONAME, ())), None)

    def needed(self) -> tuple[str, ...]:
        return tuple(map(self._string, self._tags.get(_NEEDED, ())))

    def search_path(self) -> tuple[str, ...]:
        lists = map(self._string, self._tags.get(_RUNPATH) or self._tags.get(_RPATH, []))
        return tuple(folder for text in lists for folder in text.split(":") if folder)

    def versions(self) -> tuple[str, ...]:
        names = (self._string(name) for flags, name in self._version_needs() if not flags & _WEAK)
        return tuple(dict.fromkeys(names))

    def x86_level(self) -> str | None:
        for data in self._property_notes():
            while len(data) >= 12:
                kind, size, levels = struct.unpack_from("<III", data)
                if kind == _X86_ISA_NEEDED:
                    return next((name for bit, name in _X86_LEVELS.items() if levels & bit), None)
                data = data[8 + size + -size % 8 :]
        return None

    def _version_needs(self) -> Iterator[tuple[int, int]]:
        """A linked list of files, each with a linked list of versions."""
        if _VERSIONS_NEEDED not in self._tags:
            return
        file, seen = self._offset_of(self._tags[_VERSIONS_NEEDED][0]), 0
        while True:
            ((count, first, to_next_file),) = self._table("2xH4xII", file, 1)
            if (seen := seen + count + 1) > _MOST_ENTRIES:
                raise DamagedContainer(f"it needs more than {_MOST_ENTRIES} symbol versions")
            version = file + first
            for _ in range(count):
                ((flags, name, to_next),) = self._table("4xH2xII", version, 1)
                yield flags, name
                version += to_next
            if not to_next_file:
                return
            file += to_next_file

    def _property_notes(self) -> Iterator[bytes]:
        for segment in self._of_kind(_NOTE)[:16]:
            notes = read_at(self._stream, segment.offset, min(segment.size, _LARGEST_NOTES))
            alignment = 8 if segment.alignment == 8 else 4
            while len(notes) >= 12:
                name_size, size, kind = struct.unpack_from("<III", notes)
                start = 12 + name_size + -(12 + name_size) % alignment
                if kind == _PROPERTIES and notes[12:16] == b"GNU\0":
                    yield notes[start : start + size]
                notes = notes[start + size + -size % alignment :]

    def _of_kind(self, kind: int) -> list[_Segment]:
        return [segment for segment in self._segments if segment.kind == kind]

    def _offset_of(self, address: int) -> int:
        for segment in self._of_kind(_LOAD):
            if 0 <= address - segment.address < segment.size:
                return segment.offset + address - segment.address
        raise DamagedContainer(f"its dynamic section points at {address:#x}, outside the file")

    def _string(self, index: int) -> str:
        start = min(self._offset_of(self._tags.get(_STRINGS, [-1])[0]) + index, self._size)
        data = read_at(self._stream, start, _LONGEST_NAME)
        return data.partition(b"\0")[0].decode(errors="replace")

    def _table(self, layout: str, start: int, count: int) -> list[tuple[int, ...]]:
        row = struct.Struct(self._order + layout)
        if count > _MOST_ENTRIES or start + count * row.size > self._size:
            raise DamagedContainer(f"an ELF table is cut short (at byte {min(start, self._size)})")
        return list(row.iter_unpack(read_at(self._stream, start, count * row.size)))
