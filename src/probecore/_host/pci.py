"""The PCI bus, as Linux shows it in sysfs."""

import re
from collections.abc import Callable
from functools import cached_property, partial
from typing import TypeVar

from probecore._host.files import MachineFiles
from probecore._model.inventory import PcieLink
from probecore._model.words import spell_cpus

T = TypeVar("T")

DEVICES = "/sys/bus/pci/devices"
NO_NODE = -1  # where the firmware names none

_ADDRESS = re.compile(r"[0-9a-f]{4,8}:[0-9a-f]{2}:[0-9a-f]{2}\.[0-7]")
_ROOT_COMPLEX = re.compile(r"pci[0-9a-f]{4,8}:[0-9a-f]{2}")
_GENERATIONS = {2.5: 1, 5: 2, 8: 3, 16: 4, 32: 5, 64: 6, 128: 7}  # by GT/s
_WIDTHS = (1, 2, 4, 8, 12, 16, 32)  # a function with no link of its own states 0, 63 or 255
_GONE = 0xFFFF  # what a device that does not answer reads as


class PciFunction:
    """One folder of `DEVICES`. Each fact is read when it is asked for, and is None if unknown."""

    def __init__(self, files: MachineFiles, address: str) -> None:
        self._files = files
        self.address = address
        self.folder = f"{DEVICES}/{address}"

    @cached_property
    def device_class(self) -> int | None:
        """The base class, then the subclass."""
        code = self._files.read(f"{self.folder}/class", partial(_hex, 6), needed=True)
        return None if code is None else code >> 8

    @cached_property
    def vendor_id(self) -> int | None:
        return self._id("vendor")

    @cached_property
    def device_id(self) -> int | None:
        return self._id("device")

    def kernel_driver(self) -> str | None:
        if link := self._files.link(f"{self.folder}/driver"):
            return link.rstrip("/").rpartition("/")[2]
        return self._driver_in_uevent or None

    def may_have_had_a_driver(self) -> bool:
        """Some ways of copying a tree lose the link to the driver, but keep what it created."""
        names = set(self._files.names(self.folder) or ())
        has_a_damaged_uevent = "uevent" in names and self._driver_in_uevent is None
        return has_a_damaged_uevent or not names.isdisjoint({"driver", "drm", "accel"})

    def is_a_virtual_function(self) -> bool:
        """As its host sees it. A guest takes it for a card."""
        return self._files.link(f"{self.folder}/physfn") is not None

    def numa_node(self) -> int | None:
        return self._line("numa_node", _node)

    def local_cpus(self) -> str | None:
        return self._line("local_cpulist", _cpu_list) or self._line("local_cpus", _cpus_of_mask)

    def link(self, which: str) -> PcieLink:
        """`which` is `max` for what this end could do, or `current`."""
        return PcieLink(
            generation=self._line(f"{which}_link_speed", _generation),
            width=self._line(f"{which}_link_width", _width),
        )

    def states_a_link(self) -> bool:
        return "max_link_speed" in (self._files.names(self.folder) or ())

    def upstream(self) -> tuple[str, ...] | None:
        """The root complex, and then each bridge down to this function."""
        steps = (self._files.link(self.folder) or "").rstrip("/").split("/")[:-1]
        way = [step for step in steps if _ROOT_COMPLEX.fullmatch(step) or is_address(step)]
        return tuple(way) or None

    def _id(self, name: str) -> int | None:
        number = self._files.read(f"{self.folder}/{name}", partial(_hex, 4), needed=True)
        return None if number == _GONE else number

    def _line(self, name: str, parse: Callable[[str], T]) -> T | None:
        def parse_whole(text: str) -> T:
            # The kernel ends each with a newline, so "1" may be what is left of "16".
            if not text.endswith("\n") and self._keeps_newlines:
                raise ValueError(text)
            return parse(text.strip())

        return self._files.read(f"{self.folder}/{name}", parse_whole)

    @cached_property
    def _driver_in_uevent(self) -> str | None:
        """Empty if the file names none."""
        return self._files.read(f"{self.folder}/uevent", _driver_in)

    @cached_property
    def _keeps_newlines(self) -> bool:
        return self._files.read(f"{self.folder}/class", lambda text: text[-1:]) == "\n"


def pci_functions(files: MachineFiles) -> list[PciFunction] | None:
    """None where the bus is not shown."""
    if (names := files.names(DEVICES)) is None:
        return None
    addresses = sorted(filter(is_address, names), key=lambda name: (len(name), name))
    return [PciFunction(files, address) for address in addresses]


def on_this_host(address: str) -> PciFunction:
    return PciFunction(MachineFiles(), address)


def is_address(text: str) -> bool:
    return bool(_ADDRESS.fullmatch(text))


def device_files_in(files: MachineFiles, folder: str) -> list[str]:
    render, accel = (files.names(f"{folder}/{name}") or () for name in ("drm", "accel"))
    return [
        *(f"/dev/dri/{name}" for name in render if name.startswith("renderD")),
        *(f"/dev/accel/{name}" for name in accel if name.startswith("accel")),
    ]


def _hex(digits: int, text: str) -> int:
    is_whole = text.endswith("\n") or len(text) == len("0x") + digits
    if not (is_whole and re.fullmatch(rf"0x[0-9a-fA-F]{{1,{digits}}}\s*", text)):
        raise ValueError(text)
    return int(text, 16)


def _driver_in(uevent: str) -> str:
    if found := re.search(r"^DRIVER=(\S+)\s", uevent, re.MULTILINE):
        return found[1]
    if "PCI_" not in uevent:  # the driver's line would come before those
        raise ValueError(uevent)
    return ""


def _node(text: str) -> int:
    if not re.fullmatch(r"-1|[0-9]{1,5}", text):
        raise ValueError(text)
    return int(text)


def _cpu_list(text: str) -> str:
    if not re.fullmatch(r"([0-9]+(-[0-9]+)?(,[0-9]+(-[0-9]+)?)*)?", text):
        raise ValueError(text)
    return text


def _cpus_of_mask(text: str) -> str | None:
    if not re.fullmatch(r"[0-9a-f,]+", text):
        raise ValueError(text)
    bits = reversed(f"{int(text.replace(',', ''), 16):b}")
    return spell_cpus(cpu for cpu, bit in enumerate(bits) if bit == "1") or None


def _generation(text: str) -> int | None:
    return None if text.startswith("Unknown") else _GENERATIONS.get(float(text.partition(" ")[0]))


def _width(text: str) -> int | None:
    return int(text) if int(text) in _WIDTHS else None
