"""From what CUDA and NVML say of a GPU to its descriptor."""

import re

from probe_cuda._boards import Card
from probe_cuda._driver import Gpu
from probe_cuda._links import Links
from probe_cuda._mig import slice_size
from probecore import DeviceDescriptor, Location

NVIDIA = 0x10DE
_COMPUTE_MODES = {0: "default", 2: "prohibited", 3: "exclusive_process"}
SYSTEMS_ON_A_CHIP = re.compile(r"\b(GB10|Tegra|Xavier|Orin|Thor)\b")


def describe(
    gpu: Gpu, card: Card, links: Links | None, driver_version: str | None, api_version: int | None
) -> DeviceDescriptor:
    attributes = gpu.attributes
    api = api_version and f"{api_version // 1000}.{api_version % 1000 // 10}"
    integrated = _is_integrated(gpu)
    capability = attributes.get("major"), attributes.get("minor")
    mig_profile = slice_size(gpu) if card.is_slice else None
    return DeviceDescriptor(
        backend="cuda",
        device_index=gpu.ordinal,
        hardware_sku=gpu.name,
        vendor_id=NVIDIA,
        device_id=product_id(card.pci_ids) or product_id(attributes.get("pci_ids")),
        compute_capability=(capability[0], capability[1])
        if capability[0] and capability[1] is not None
        else None,
        subgroup_width=attributes.get("warp_size") or None,
        driver_version=driver_version or (f"CUDA {api}" if api else None),
        driver_name="NVIDIA",
        total_memory_bytes=gpu.total_memory
        or (_host_memory_bytes() if integrated and not card.is_slice else None),
        location=Location(
            uuid=None if gpu.uuid == card.parent_uuid else gpu.uuid,
            pci_address=gpu.address or card.address,
            parent_uuid=card.parent_uuid,
        ),
        kind="other" if integrated is None else "integrated" if integrated else "discrete",
        shares_host_memory=integrated,
        variant=f"MIG {mig_profile}" if mig_profile else "",
        details={
            "cuda_version": api,
            "compute_mode": _COMPUTE_MODES.get(attributes.get("compute_mode", -1)),
            "compute_units": attributes.get("multiprocessors") or None,
            **({"partition": mig_profile} if mig_profile else {}),
            **({} if links is None else {"links": links}),
        },
    )


def product_id(pci_ids: int | None) -> int | None:
    """None unless it comes with NVIDIA's vendor id: a card that fell off the bus reads all ones."""
    product, vendor = divmod((pci_ids or 0) & 0xFFFFFFFF, 1 << 16)
    return product if vendor == NVIDIA and 0 < product < 0xFFFF else None


def _is_integrated(gpu: Gpu) -> bool | None:
    """NVML's refusal to give a memory figure is no sign: some discrete cards refuse too."""
    if SYSTEMS_ON_A_CHIP.search(gpu.name):
        return True
    return {0: False, 1: True}.get(gpu.attributes.get("integrated", -1))


def _host_memory_bytes() -> int | None:
    try:
        with open("/proc/meminfo") as file:
            found = re.search(r"MemTotal:\s*(\d+) kB", file.read())
    except OSError:
        return None
    return int(found.group(1)) * 1024 if found else None
