"""The drivers that a card could be given, where none is seen, and how to ask for each."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import msgspec

from probecore._formats.builds.names import XPU
from probecore._formats.builds.tables import toolkit_table
from probecore._formats.cuda.device import capability_of
from probecore._formats.cuda.toolkits import Toolkit, driver_numbers, toolkits
from probecore._host.files import MachineFiles
from probecore._model import details
from probecore._model.inventory import Device, Hardware

LANGUAGES = ("cuda", "amdgpu", XPU)

_OWN_KERNEL_DRIVERS = {"cuda": ("nvidia", "nvlddmkm"), "amdgpu": ("amdgpu",), XPU: ("i915", "xe")}
_MASKS = {
    "cuda": ("CUDA_VISIBLE_DEVICES",),
    "amdgpu": ("ROCR_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES"),
}
_MODULE_VERSION = "/sys/module/nvidia/version"
_UNLESS_BUNDLED = "unless the package brings its own, as torch's wheels do."
_NO_ROCM = f"Install ROCm first, {_UNLESS_BUNDLED}"
_NO_KFD = f"Install AMD's kernel driver (amdgpu, with KFD) first, and ROCm {_UNLESS_BUNDLED}"
_NO_LEVEL_ZERO = (
    "Install Intel's GPU driver with its Level Zero runtime first, if it is absent: "
    "no backend shows it."
)


class Chip(NamedTuple):
    """A card that the backend for `language` does not list. `device` stands in for it."""

    language: str
    device: Device
    family: str | None
    row: Hardware | None
    routes: Sequence[Device]  # those of other backends
    backend_is_absent: bool  # it was asked, and found no driver

    @property
    def has_its_kernel_driver(self) -> bool:
        return bool(self.row and self.row.kernel_driver in _OWN_KERNEL_DRIVERS[self.language])


Equipped = list[tuple[Device, str | None]]  # each stand-in, and what must be installed for it


def mask_of_all(language: str, variable: Callable[[str], str | None]) -> str | None:
    """The variable that will hide every card from the driver, once there is one."""
    return next((name for name in _MASKS.get(language, ()) if variable(name) in ("", "-1")), None)


def ways_to_equip(
    chips: Sequence[Chip], system: str | None, files: MachineFiles | None
) -> Iterator[Equipped]:
    """One for each driver of NVIDIA's that could be installed, oldest first, and at least one."""
    others = [_equipped(chip) for chip in chips if chip.language != "cuda"]
    nvidia = [chip for chip in chips if chip.language == "cuda"]
    if not nvidia:
        yield others
    elif version := _installed_version(nvidia, files):
        yield others + [(_driven(chip, version), _library_for(chip, version)) for chip in nvidia]
    else:
        for row in toolkits():
            if served := [chip for chip in nvidia if _supports(row, chip)]:
                version = _driver_of(row, system)
                advice = _advice(version, served, system)
                yield others + [(_driven(chip, version), advice) for chip in served]


def _equipped(chip: Chip) -> tuple[Device, str | None]:
    if chip.language == XPU:
        listed = [f"{XPU}:{chip.family}"] if chip.family else []
        profile = details.TARGETS.set_in(chip.device.profile, listed)
        return msgspec.structs.replace(chip.device, profile=profile), _NO_LEVEL_ZERO
    has_a_driver = chip.has_its_kernel_driver or chip.routes
    if chip.backend_is_absent or not has_a_driver:
        return chip.device, _NO_KFD
    return chip.device, _NO_ROCM


def _driven(chip: Chip, version: str) -> Device:
    """With the limits that every card since compute capability 2.0 has, and its types."""
    capability = capability_of(chip.device.profile)
    profile = msgspec.structs.replace(
        chip.device.profile,
        max_workgroup_size=(1024, 1024, 64),
        max_invocations_per_workgroup=1024,
        max_shared_memory_bytes=48 << 10,
        supports_subgroup_ops=True,
        supports_f64=True,
        supports_int64=True,
        supports_f16=capability >= (5, 3) if capability else None,
        supports_bf16=capability >= (8, 0) if capability else None,
    )
    return msgspec.structs.replace(chip.device, driver_version=version, profile=profile)


def _installed_version(chips: Sequence[Chip], files: MachineFiles | None) -> str | None:
    """NVIDIA's driver, from any route or the kernel module. Mesa's numbers are too short."""
    versions = [route.driver_version or "" for chip in chips for route in chip.routes]
    if files and any(chip.has_its_kernel_driver for chip in chips):
        versions.append(files.read(_MODULE_VERSION, str.strip) or "")
    return next((text for text in versions if driver_numbers(text)), None)


def _library_for(chip: Chip, version: str) -> str | None:
    if not chip.backend_is_absent:
        return None
    return (
        f"Install the CUDA library of NVIDIA's driver {version} first. A container gets it with "
        "the GPU, as from `docker run --gpus all`."
    )


def _last_branch(chip: Chip) -> int | None:
    capability = capability_of(chip.device.profile)
    rows = (row for row in toolkit_table().last_driver if capability and capability < row.below)
    return next((row.branch for row in rows), None)


def _supports(row: Toolkit, chip: Chip) -> bool:
    """Whether the driver that came with a toolkit knows the card."""
    if not row.released or row.branch > (_last_branch(chip) or row.branch):
        return False
    if (capability := capability_of(chip.device.profile)) is None:
        return True
    knowing = (other for other in toolkits() if capability in other.compute_capabilities)
    is_ancient = capability < min(toolkits()[0].compute_capabilities)
    newest = max(other.branch for other in toolkits() if other.released)
    return is_ancient or row.branch >= next((other.branch for other in knowing), newest)


def _driver_of(row: Toolkit, system: str | None) -> str:
    """The toolkit's own, but none that is too early for a later toolkit of its major version."""
    last = [other for other in toolkits() if other.version[0] == row.version[0]][-1]
    if system == "windows":
        return max(row.windows_driver, last.least_windows_driver, key=driver_numbers)
    return max(row.linux_driver, last.least_linux_driver, key=driver_numbers)


def _advice(version: str, chips: Sequence[Chip], system: str | None) -> str:
    least = version if system == "windows" else version.partition(".")[0]
    advice = f"Install NVIDIA's driver {least} or later first"
    if ending := [(last, chip) for chip in chips if (last := _last_branch(chip))]:
        last, chip = min(ending, key=lambda pair: pair[0])
        cards = f"{chip.family} cards" if chip.family else "this card"
        advice += f", but none after the {last} series, which is the last for {cards}"
    if any(chip.has_its_kernel_driver for chip in chips):
        return f"{advice}. The one that is loaded may do: its version was not seen."
    return f"{advice}."
