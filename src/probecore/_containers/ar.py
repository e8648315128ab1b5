"""The members of a static library, in GNU's, BSD's or Microsoft's form."""

import re
import struct
from collections.abc import Iterator
from typing import IO

from probecore._containers.source import DamagedContainer, Source
from probecore._containers.spans import Span, read_at
from probecore._model.words import truncation

MAGIC = b"!<arch>\n"

_HEADER = struct.Struct("16s32x10s2s")  # the name, the size in decimal, and an end mark
_LONGEST_NAME = 1024
_INDEXES = ("/", "/SYM64/", "__.SYMDEF", "__.SYMDEF SORTED")


def members(source: Source, stream: IO[bytes]) -> Iterator[Span]:
    position, long_names = len(MAGIC), 0
    while position + _HEADER.size <= source.size:
        label, digits, mark = _HEADER.unpack(read_at(stream, position, _HEADER.size))
        if mark != b"`\n" or not digits.strip().isdigit():
            raise DamagedContainer(f"a member's header is damaged (at byte {position})")
        start, size = position + _HEADER.size, int(digits)
        position = start + size + size % 2
        if start + size > source.size:
            raise DamagedContainer(truncation("archive", source.size, start + size))
        name = label.decode(errors="replace").rstrip()
        if name == "//":
            long_names = start
            continue
        if re.fullmatch("/[0-9]+", name):
            name = _name_at(stream, long_names + int(name[1:]), _LONGEST_NAME)
        elif re.fullmatch("#1/[0-9]+", name):  # BSD puts a long name before the content
            length = min(int(name[3:]), size)
            name, start, size = (
                _name_at(stream, start, min(length, _LONGEST_NAME)),
                start + length,
                size - length,
            )
        if name not in _INDEXES:
            yield Span(name.removesuffix("/"), start, size)


def _name_at(stream: IO[bytes], offset: int, most: int) -> str:
    return re.split(b"[\n\0]", read_at(stream, offset, most), maxsplit=1)[0].decode(
        errors="replace"
    )
