"""The tables of a cubin, which is an ELF file for the GPU."""

import io
import math
import re
import struct
from collections.abc import Iterator
from contextlib import contextmanager

from probecore._forks import fork_gate
from probecore._formats.cuda.targets import Code
from probecore._model.errors import InputError
from probecore._model.words import truncation

RESERVED_SHARED_BYTES = 1024

_FUNCTION, _WEAK, _ENTRY = 2, 2, 0x10  # in a symbol's st_info and st_other
_MANAGED = 0x04  # in st_other
_SIZED_FORMAT = 4
_ARCH_SPECIFIC = 0x09  # in .nv.compat


@contextmanager
def opened(data: bytes) -> Iterator["Cubin"]:
    with fork_gate:
        from elftools.common.exceptions import ELFError
        from elftools.construct import ConstructError

    try:
        yield Cubin(data)
    except InputError:
        raise
    except (
        ELFError,
        ConstructError,
        struct.error,
        ValueError,
        OverflowError,
        LookupError,
    ) as error:
        cause = f"the cubin's ELF tables are damaged or truncated ({error})"
        raise InputError(cause) from None


class Cubin:
    """Sections are sliced from the bytes: pyelftools would inflate them without a limit."""

    def __init__(self, data: bytes) -> None:
        with fork_gate:
            from elftools.elf.elffile import ELFFile

        self._data, self._elf = data, ELFFile(io.BytesIO(data))
        self._budget = 8 * len(data)  # overlapping names and sections could take quadratic time
        self._last: tuple[str | None, dict[int, bytes]] = None, {}  # one kernel's attributes
        layout = self._elf.structs.Elf_Shdr
        size = layout.sizeof()
        table = self._slice(self._elf["e_shoff"], self._elf.num_sections() * size)
        self._headers = [layout.parse(table[at : at + size]) for at in range(0, len(table), size)]
        names = self._numbered(self._elf.get_shstrndx())
        self._index = {self._string(names, h["sh_name"]): i for i, h in enumerate(self._headers)}

    def code(self) -> Code:
        flags = self._elf["e_flags"]
        if self._elf["e_ident"]["EI_ABIVERSION"] < 8:
            number, specific = flags & 0xFF, bool(flags & 0x800)
        else:  # CUDA 12.8 marks `a` in the flags, and CUDA 13 in a section
            compatibility = dict(_attributes(self._section(".nv.compat")))
            number = flags >> 8 & 0xFF
            specific = bool(flags & 0x8) or any(compatibility.get(_ARCH_SPECIFIC, b""))
        if number < 10:
            raise InputError(f"the cubin's flags, {flags:#x}, name no architecture")
        # Only the assembler's recorded command line tells an `f` cubin from a plain one.
        family = re.search(rb"-arch sm_[0-9]+f\b", self._section(".note.nv.tkinfo"))
        return Code(divmod(number, 10), "a" if specific else "f" if family else "")

    def is_linked(self) -> bool:
        return bool(self._elf["e_type"] != "ET_REL")

    def entries(self) -> list[tuple[int, str]]:
        return [(index, name) for index, name, is_entry in self._functions(True) if is_entry]

    def undefined(self) -> list[str]:
        return [] if self.is_linked() else [name for _, name, _ in self._functions(False)]

    def by_symbol(self, attribute: int) -> dict[int, int]:
        found = _attributes(self._section(".nv.info"))
        return dict(struct.unpack("<II", value) for number, value in found if number == attribute)

    def sizes(self, kernel: str, attribute: int) -> tuple[int, ...]:
        value = self._attribute(kernel, attribute)
        sizes = struct.unpack("<3I", value) if value else ()
        if math.prod(sizes) >> 48:
            raise ValueError(f"a size of {sizes}")
        return sizes

    def number(self, kernel: str, attribute: int) -> int:
        return int.from_bytes(self._attribute(kernel, attribute)[:4], "little")

    def constant_bytes(self) -> int:
        """Bank 3 holds the module's `__constant__` variables."""
        index = self._index.get(".nv.constant3")
        return 0 if index is None else int(self._headers[index]["sh_size"])

    def global_bytes(self) -> int:
        """Of `__device__` variables. Managed ones lie among them, but may outgrow the card."""
        places = {self._index.get(name) for name in (".nv.global", ".nv.global.init")} - {None}
        if not places or self._elf.elfclass != 64:
            return 0
        # The assembler cuts the sections' own sizes to 32 bits.
        symbols = struct.iter_unpack("<5xBH8xQ", self._section(".symtab"))
        size: int = sum(
            n for other, place, n in symbols if place in places and not other & _MANAGED
        )
        if size >> 48:
            raise ValueError(f"{size} bytes of global variables")
        return size

    def shared(self, kernel: str, code: Code) -> int:
        index = self._index.get(f".nv.shared.{kernel}")
        size: int = 0 if index is None else self._headers[index]["sh_size"]
        if size >> 48:
            raise ValueError(f"{size} bytes of shared memory")
        # From 9.0, linking adds the system's own share, which does not count against the limit.
        if self.is_linked() and code.capability >= (9, 0) and size >= RESERVED_SHARED_BYTES:
            return size - RESERVED_SHARED_BYTES
        return size

    def _functions(self, defined: bool) -> Iterator[tuple[int, str, bool]]:
        if ".symtab" not in self._index:
            return
        names = self._numbered(self._headers[self._index[".symtab"]]["sh_link"])
        # pyelftools drops the bit of st_other that marks a kernel.
        layout = "<IBBH16x" if self._elf.elfclass == 64 else "<I8xBBH"
        symbols = struct.iter_unpack(layout, self._section(".symtab"))
        for index, (name, info, other, section) in enumerate(symbols):
            if info & 0xF == _FUNCTION and (
                section if defined else not section and info >> 4 != _WEAK
            ):
                yield index, self._string(names, name), bool(other & _ENTRY)

    def _attribute(self, kernel: str, attribute: int) -> bytes:
        if self._last[0] != kernel:
            self._last = kernel, dict(_attributes(self._section(f".nv.info.{kernel}")))
        return self._last[1].get(attribute, b"")

    def _section(self, name: str) -> bytes:
        return self._numbered(self._index[name]) if name in self._index else b""

    def _numbered(self, index: int) -> bytes:
        return self._slice(self._headers[index]["sh_offset"], self._headers[index]["sh_size"])

    def _slice(self, start: int, size: int) -> bytes:
        if start + size > len(self._data):
            raise InputError(truncation("cubin", len(self._data), start + size))
        self._spend(size)
        return self._data[start : start + size]

    def _string(self, table: bytes, start: int) -> str:
        end = table.index(0, start)
        self._spend(end - start)
        return table[start:end].decode(errors="replace")

    def _spend(self, size: int) -> None:
        self._budget -= size
        if self._budget < 0:
            raise ValueError("its names or sections overlap")


def _attributes(section: bytes) -> Iterator[tuple[int, bytes]]:
    """Each has a format, a number, and two bytes: its value, or the length of what follows."""
    position = 0
    while position + 4 <= len(section):
        form, number, length = struct.unpack_from("<BBH", section, position)
        start = position + (4 if form == _SIZED_FORMAT else 2)
        position = start + (length if form == _SIZED_FORMAT else 2)
        yield number, section[start:position]
