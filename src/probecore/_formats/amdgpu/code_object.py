"""The kernels of one code object, from its metadata notes."""

import re
import struct
from collections.abc import Iterator
from typing import IO, Annotated, NamedTuple

import msgspec

from probecore._containers import elf
from probecore._containers.source import Source
from probecore._containers.spans import read_at
from probecore._formats.amdgpu.header import Header, read_header
from probecore._formats.amdgpu.image import Image, read_image
from probecore._formats.amdgpu.processors import features_of
from probecore._formats.amdgpu.targets import Target, parse_id
from probecore._model.errors import InputError, TokenError

LARGEST_METADATA = 64 << 20

_NOTE = struct.Struct("<III")  # the sizes of the owner and the content, and the type
_MESSAGE_PACK, _YAML, _ISA = (b"AMDGPU", 32), (b"AMD", 10), (b"AMD", 3)
_ISA_VERSION = struct.Struct("<4xIII")
_YAML_KERNEL = re.compile(r"^  - Name: +'?([^'\n]*)", re.MULTILINE)
_YAML_SIZE = re.compile(r"ReqdWorkGroupSize: *\[ *([0-9]{1,9}), *([0-9]{1,9}), *([0-9]{1,9})")

_Size = Annotated[int, msgspec.Meta(ge=0, le=1 << 32)]


class Entry(msgspec.Struct, rename=lambda name: f".{name}"):
    """One kernel, under LLVM's names."""

    name: str
    group_segment_fixed_size: _Size = 0
    wavefront_size: _Size = 0
    reqd_workgroup_size: tuple[_Size, _Size, _Size] = (0, 0, 0)


class _Metadata(msgspec.Struct, rename=lambda name: f"amdhsa.{name}"):
    kernels: list[Entry] = []
    target: str = ""


class CodeObject(NamedTuple):
    header: Header
    target: Target
    kernels: list[Entry] | None  # None if it has no metadata
    image: Image


_decode = msgspec.msgpack.Decoder(_Metadata).decode


def read_code_object(source: Source) -> CodeObject:
    header, target = read_header(source.head), None
    lists: list[list[Entry]] = []  # a linker keeps the note of each of its inputs
    with source.open() as stream:
        try:
            for kind, content in _notes(source, stream):
                if kind == _MESSAGE_PACK:
                    metadata = _decode(content)
                    lists.append(metadata.kernels)
                    if metadata.target and not header.target:
                        target = parse_id(metadata.target.partition("--")[2])
                elif kind == _YAML:
                    lists.append(_yaml_kernels(content.decode(errors="replace")))
                elif kind == _ISA and header.version == 2:
                    target = _version_2_target(*_ISA_VERSION.unpack_from(content))
        except (msgspec.MsgspecError, struct.error, TokenError, UnicodeError, RecursionError):
            raise InputError("the metadata of this code object is damaged") from None
        try:
            image = read_image(source, stream)
        except (ValueError, LookupError, struct.error):
            raise InputError("the ELF tables of this code object are damaged") from None
    if not (target := header.target or target):
        raise InputError("this code object names no processor that probecore knows")
    kernels = [kernel for item in lists for kernel in item] if lists else None
    return CodeObject(header, target, kernels, image)


def _notes(source: Source, stream: IO[bytes]) -> Iterator[tuple[tuple[bytes, int], bytes]]:
    spans = [item for item in elf.data_sections(source, stream) if item.name == ".note"]
    if sum(span.size for span in spans) > LARGEST_METADATA:
        raise InputError(f"its metadata is past the limit of {LARGEST_METADATA >> 20} MiB")
    for span in spans:
        data, position = read_at(stream, span.offset, span.size), 0
        while position + _NOTE.size <= len(data):
            owner_size, size, kind = _NOTE.unpack_from(data, position)
            if not owner_size:  # padding
                break
            owner = position + _NOTE.size
            start = owner + owner_size + -owner_size % 4
            position = start + size + -size % 4
            yield (data[owner:start].rstrip(b"\0"), kind), data[start : start + size]


def _yaml_kernels(text: str) -> list[Entry]:
    """LLVM writes version 2's YAML in one fixed layout."""
    _, *pieces = _YAML_KERNEL.split(text)
    kernels = []
    for name, body in zip(pieces[::2], pieces[1::2], strict=True):
        size = _YAML_SIZE.search(body)
        x, y, z = map(int, size.groups()) if size else (0, 0, 0)
        lds, wave = (_number(key, body) for key in ("GroupSegmentFixedSize", "WavefrontSize"))
        kernels.append(Entry(name, lds, wave, (x, y, z)))
    return kernels


def _number(key: str, text: str) -> int:
    found = re.search(rf" {key}: *([0-9]{{1,10}})", text)
    return int(found[1]) if found else 0


def _version_2_target(major: int, minor: int, stepping: int) -> Target:
    """An odd stepping of gfx9 is the even one with xnack. gfx8's APUs always have it."""
    has_xnack = major == 8 or stepping % 2 == 1
    processor = f"gfx{major}{minor:x}{stepping & ~1 if major == 9 else stepping:x}"
    signs = {"sramecc": "-", "xnack": "+" if has_xnack else "-"}
    return parse_id(":".join([processor, *(name + signs[name] for name in features_of(processor))]))
