"""From facts to a descriptor."""

import uuid
from typing import Any

from probe_vulkan._driver_version import driver_version
from probe_vulkan._envelope import default_subgroup
from probe_vulkan._facts import PORTABILITY_SUBSET, Facts, major_and_minor
from probe_vulkan._memory import heap_details, total_memory_bytes
from probe_vulkan._null_devices import is_null_device
from probe_vulkan._units import unit_details
from probe_vulkan._variant import variant
from probe_vulkan._vendors import DOZEN, LLVMPIPE, MOLTENVK, SWIFTSHADER
from probecore import DeviceDescriptor, Location
from probecore.hookspecs import report_problem

_KINDS = {1: "integrated", 2: "discrete", 3: "virtual", 4: "software"}  # VkPhysicalDeviceType
_SHARES_HOST_MEMORY = {"integrated": True, "software": True, "discrete": False}

_SOFTWARE_DRIVERS = (SWIFTSHADER, LLVMPIPE)
_LAYERED_DRIVERS = (MOLTENVK, DOZEN, 16, 22, 28, 29)  # Juice, Venus, KosmicKrisp, gfxstream
# For files written before the driver had an id.
_LAYERED_DRIVER_NAMES = ("moltenvk", "venus", "dozen", "kosmickrisp", "gfxstream")


def describe(facts: Facts, index: int) -> DeviceDescriptor:
    properties = facts.properties
    kind = _kind(properties)
    width = default_subgroup(facts)
    driver_name = properties.get("driverName") or None
    version = properties["apiVersion"]
    conformance = properties.get("conformanceVersion")
    return DeviceDescriptor(
        backend="vulkan",
        device_index=index,
        hardware_sku=properties["deviceName"],
        vendor_id=properties.get("vendorID"),
        device_id=properties.get("deviceID"),
        subgroup_width=width,
        driver_version=driver_version(properties),
        driver_name=driver_name,
        total_memory_bytes=total_memory_bytes(facts, kind),
        location=_location(properties),
        kind=kind,
        shares_host_memory=_SHARES_HOST_MEMORY.get(kind),
        variant=variant(facts, kind),
        details={
            "api_version": "{}.{}.{}".format(*major_and_minor(version), version & 0xFFF),
            "driver_info": properties.get("driverInfo"),
            "raw_driver_version": properties.get("driverVersion"),
            "portability": facts.has_extension(PORTABILITY_SUBSET),
            "translation_layer": _is_translation_layer(facts),
            "conformant": conformance[0] > 0 if conformance and driver_name else None,
            "heaps": heap_details(facts, kind),
            **unit_details(facts),
            **({"may_repeat": True} if _is_dozen(properties) else {}),
        },
    )


def report_if_non_conformant(facts: Facts, device: DeviceDescriptor) -> None:
    hidden_by_wgpu = (
        device.details["conformant"] is False
        and facts.properties.get("driverID") != MOLTENVK  # wgpu makes an exception for it
    )
    if hidden_by_wgpu and device.details["translation_layer"]:
        report_problem(
            "non_conformant",
            f"{device.hardware_sku} is reached through {device.driver_name}, a translation driver "
            "that has not passed Vulkan's conformance tests, so wgpu leaves it out by default",
            "Use the GPU's native driver if there is one. Otherwise create wgpu's instance with "
            "the flag ALLOW_UNDERLYING_NONCOMPLIANT_ADAPTER (programs that take wgpu's flags from "
            "the environment: WGPU_ALLOW_UNDERLYING_NONCOMPLIANT_ADAPTER=1).",
        )


def _kind(properties: dict[str, Any]) -> str:
    if is_null_device(properties):  # it states a real card's type
        return "other"
    if properties.get("deviceType"):  # 0 is "other"
        return _KINDS.get(properties["deviceType"], "other")
    return "software" if properties.get("driverID") in _SOFTWARE_DRIVERS else "other"


def _is_dozen(properties: dict[str, Any]) -> bool:
    """It may list one card twice, and gives all cards of a model one UUID."""
    return properties.get("driverID") == DOZEN or properties.get("driverName") == "Dozen"


def _is_translation_layer(facts: Facts) -> bool | None:
    properties = facts.properties
    name = properties.get("driverName", "").lower()
    layered = (
        properties.get("driverID") in _LAYERED_DRIVERS
        or name in _LAYERED_DRIVER_NAMES
        or bool(properties.get("underlyingAPI"))
        or PORTABILITY_SUBSET in facts.extensions
    )
    return layered or (False if name else None)


def _location(properties: dict[str, Any]) -> Location:
    identifier = bytes(properties.get("deviceUUID", ()))
    luid = bytes(properties.get("deviceLUID", ()))
    pci: list[Any] = [
        properties.get(f"pci{part}") for part in ("Domain", "Bus", "Device", "Function")
    ]
    # 0000:00:00.0 is the host bridge, never a GPU.
    has_address = any(pci) and None not in pci
    return Location(
        uuid=str(uuid.UUID(bytes=identifier)) if any(identifier) else None,
        pci_address="{:04x}:{:02x}:{:02x}.{:x}".format(*pci) if has_address else None,
        luid=luid.hex() if properties.get("deviceLUIDValid") and any(luid) else None,
    )
