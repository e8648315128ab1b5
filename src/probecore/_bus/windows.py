"""Surveying a Windows machine."""

import sys
from collections.abc import Callable, Sequence

from probecore._bus import kinds
from probecore._bus.survey import Survey, survey_of
from probecore._hardware.pci_data import ACPI_MAKERS, ACPI_PARTS, BRIDGES_ON_CARDS, is_listed
from probecore._host import windows_devices
from probecore._model.inventory import Hardware, PcieLink, Problem
from probecore._model.plugin import Advice

assert sys.platform == "win32"


def survey_windows(advice: Sequence[Advice], watch: Callable[[str], object]) -> Survey | None:
    for key in windows_devices.WATCHED_KEYS:
        watch(key)
    if (devices := windows_devices.present_devices()) is None:
        return None
    rows: dict[str, Hardware] = {}
    for device in devices:
        if not (kind := _kind_of(device, advice)):
            continue
        if kinds.can_compute(kind):
            for key in windows_devices.keys_of(device):
                watch(key)
        address = None if device.pci_address in rows else device.pci_address
        row = _row(device, kind, address or device.instance_id)
        rows[row.id] = row
    return survey_of(sorted(rows.values(), key=lambda row: row.id))


def _kind_of(device: windows_devices.WindowsDevice, advice: Sequence[Advice]) -> str | None:
    is_accelerator = device.setup_class == "accelerator"
    if device.acpi_id:
        # Firmware also declares bare screens, so a display adapter needs a maker of GPUs.
        if device.setup_class == "display" and _maker_of(device):
            return "gpu"
        return "npu" if is_accelerator else ACPI_PARTS.get(device.acpi_id)
    if device.pci_class is None:
        return None
    model = device.vendor_id, device.device_id
    kind = kinds.kind_of(device.pci_class, *model, device.service, advice)
    return kind or ("other" if is_accelerator else None)


def _maker_of(device: windows_devices.WindowsDevice) -> int | None:
    return ACPI_MAKERS.get(device.acpi_id[:-4]) if device.acpi_id else device.vendor_id


def _row(device: windows_devices.WindowsDevice, kind: str, row_id: str) -> Hardware:
    return Hardware(
        id=row_id,
        pci_address=device.pci_address,
        vendor_id=_maker_of(device),
        device_id=device.device_id,
        name=device.name,
        kind=kind,
        kernel_driver=device.service,
        numa_node=device.numa_node,
        pcie=_link(device),
        problems=_driver_problems(device) if kinds.can_compute(kind) else (),
    )


def _link(device: windows_devices.WindowsDevice) -> PcieLink | None:
    """The link to a bridge inside the card says nothing of the slot."""
    if device.bridge and is_listed(BRIDGES_ON_CARDS, *device.bridge):
        return None
    link = PcieLink(generation=device.pcie_generation, width=device.pcie_width)
    return None if link == PcieLink() else link


def _driver_problems(device: windows_devices.WindowsDevice) -> tuple[Problem, ...]:
    """A missing driver comes first, since the code would then be the fallback driver's."""
    if device.service is None and device.problem not in windows_devices.SWITCHED_OFF:
        cause, fix = "it has no driver of its own", "Install its maker's driver."
    elif device.problem:
        cause, fix = windows_devices.explain_problem(device.problem)
    else:
        return ()
    return (Problem(code="no_driver", message=cause, fix=fix),)
