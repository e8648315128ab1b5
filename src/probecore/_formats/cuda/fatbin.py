"""Finding fatbins in a stream, and reading their headers."""

import functools
import struct
from collections.abc import Iterable, Iterator
from typing import IO, NamedTuple

from probecore._containers.spans import Span, read_at
from probecore._formats.cuda.recognise import FATBIN_MAGIC
from probecore._formats.cuda.targets import LTO, UNREAD, Code
from probecore._formats.search import find
from probecore._model.errors import InputError
from probecore._model.words import truncation

MOST_HEADERS = 2_000_000
LZ4, ZSTD = 0x2000, 0x8000

_START = FATBIN_MAGIC + b"\x01\x00\x10\x00"  # version 1, and a header of 16 bytes
_SOUGHT = _START[:5]  # a zero in a pattern slows the search
_DAMAGED = "the header of this fatbin entry is damaged"
# Kind, header size, payload size, compressed size, minor and major version, architecture,
# where the source file's name starts and its length, flags, and the size once inflated.
_ENTRY = struct.Struct("<H2xIQI4xHHIIIQ8xQ")
_SHORTEST_ENTRY = 48
_PTX, _CUBIN, _LTO = 1, 2, 8
_COMPRESSED = 0x1000 | LZ4 | 0x4000 | ZSTD
_ARCH_SPECIFIC, _FAMILY_SPECIFIC = 0x100000, 0x200000


class Entry(NamedTuple):
    """One image. `size` is what it takes in the file, and `inflated` what it holds."""

    code: Code
    offset: int
    size: int
    inflated: int
    compression: int = 0
    abi: int = 0  # of a cubin's ELF format
    source_name: tuple[int, int] = (0, 0)  # its offset and length


class Module(NamedTuple):
    """One fatbin: the builds of one source file, of which the driver picks one."""

    offset: int
    entries: list[Entry]
    section: str = ""


def fatbins(
    stream: IO[bytes], size: int, spans: Iterable[Span], *, bare: bool = False
) -> Iterator[Module]:
    """Any span may hold some: cuFFT, for one, keeps its code outside `.nv_fatbin`."""
    headers = 0
    for span in spans:
        position = span.offset
        while (start := find(stream, _SOUGHT, position, span.offset + span.size)) is not None:
            head = read_at(stream, start, 16 + _ENTRY.size)
            end = start + 16 + int.from_bytes(head[8:16], "little")
            position, headers = start + len(_SOUGHT), headers + 1
            first = _entry(head[16:], start + 16, end)
            # Host code that handles fatbins holds the magic too.
            if head.startswith(_START) and (bare or first):
                if end > size:
                    raise InputError(
                        f"{truncation('fatbin', size - start, end - start)} (at byte {start})"
                    )
                entries, position = ([first[0]], first[1]) if first else ([], start + 16)
                while position < end and (headers := headers + 1) <= MOST_HEADERS:
                    found = _entry(read_at(stream, position, _ENTRY.size), position, end)
                    if not found:
                        raise InputError(f"{_DAMAGED} (at byte {position})")
                    entries.append(found[0])
                    position = found[1]
                yield Module(start, entries, span.name)
            if headers > MOST_HEADERS:
                raise InputError(f"past the limit of {MOST_HEADERS} headers (at byte {position})")


def _entry(header: bytes, position: int, end: int) -> tuple[Entry, int] | None:
    """The entry and the position of the next, unless this is no header."""
    kind, header_size, size, packed, minor, major, number, name, name_size, flags, inflated = (
        _ENTRY.unpack(header.ljust(_ENTRY.size, b"\0"))
    )
    offset = position + header_size
    known = 10 <= number < 10_000 if kind in (_PTX, _CUBIN) else 0 < kind <= 0x400
    if not (known and _SHORTEST_ENTRY <= header_size < 1 << 20 and offset + size <= end):
        return None
    compression = flags & _COMPRESSED
    entry = Entry(
        _code(kind, number, flags & (_ARCH_SPECIFIC | _FAMILY_SPECIFIC), major, minor),
        offset,
        packed if compression and 0 < packed < size else size,
        inflated if compression and header_size >= _ENTRY.size else size,
        compression,
        minor if kind == _CUBIN else 0,
        (position + name, name_size if name + name_size <= header_size else 0),
    )
    return entry, offset + size


@functools.lru_cache(maxsize=256)
def _code(kind: int, number: int, flags: int, major: int, minor: int) -> Code:
    if kind not in (_PTX, _CUBIN):
        return Code(divmod(number, 10), form=LTO if kind == _LTO else UNREAD)
    suffix = "a" if flags & _ARCH_SPECIFIC else "f" if flags & _FAMILY_SPECIFIC else ""
    return Code(divmod(number, 10), suffix, (major, minor) if kind == _PTX else None)
