"""What the ELF header of a code object says: its version, its processor and its modes."""

# ruff: noqa: SIM905

import struct
from typing import NamedTuple

from probecore._formats.amdgpu.processors import features_of
from probecore._formats.amdgpu.targets import Target
from probecore._model.errors import InputError

HEADER_BYTES = 64

_FIELDS = struct.Struct("<4xBBxBB7xH30xI")  # class, byte order, OS ABI and its version, type, flags
_HSA = 64
_RELOCATABLE = 1
# EF_AMDGPU_MACH, from 0x20 on.
_MACHINES = """
    600 601 700 701 702 703 704 - 801 802 803 810 900 902 904 906
    908 909 90c 1010 1011 1012 1030 1031 1032 1033 602 705 805 1035 1034 90a
    940 1100 1013 1150 1103 1036 1101 1102 1200 1250 1151 941 942 - 1201 950
    - 9-generic 10-1-generic 10-3-generic 11-generic 1152 - - 1153 12-generic 1251 - - - -
    9-4-generic
""".split()
_PROCESSORS = {code: f"gfx{name}" for code, name in enumerate(_MACHINES, 0x20) if name != "-"}
_V3_BITS = {"sramecc": 0x200, "xnack": 0x100}
_V4_SHIFTS = {"sramecc": 10, "xnack": 8}
_V4_SIGNS = {2: "-", 3: "+"}  # 0 is unsupported, and 1 is either


class Header(NamedTuple):
    version: int
    target: Target | None  # None where only the notes say: version 2, or a newer processor
    is_linked: bool


def read_header(head: bytes) -> Header:
    if len(head) < HEADER_BYTES:
        raise InputError(f"truncated in the header of a code object (at byte {len(head)})")
    width, order, system, abi, kind, flags = _FIELDS.unpack_from(head)
    if (width, order, system) != (2, 1, _HSA):
        raise InputError(
            f"AMD GPU code for a graphics driver (OS ABI {system}), which ROCm does not "
            "load. Build it for amdgcn-amd-amdhsa"
        )
    version, processor = abi + 2, _PROCESSORS.get(flags & 0xFF)
    target = Target(processor, _modes(processor, version, flags)) if processor else None
    return Header(version, target if version > 2 else None, kind != _RELOCATABLE)


def _modes(processor: str, version: int, flags: int) -> tuple[str, ...]:
    if version == 3:  # it cannot say "either"
        signs = {name: "+" if flags & bit else "-" for name, bit in _V3_BITS.items()}
        stated = (name for name in signs if signs[name] == "+" or name in features_of(processor))
        return tuple(name + signs[name] for name in stated)
    fields = {name: flags >> shift & 3 for name, shift in _V4_SHIFTS.items()}
    return tuple(name + _V4_SIGNS[field] for name, field in fields.items() if field in _V4_SIGNS)
