"""Another machine, from any kind of file that describes its Vulkan devices."""

from probe_vulkan._describe import describe, report_if_non_conformant
from probe_vulkan._dump import profiled_devices
from probe_vulkan._dump_report import reported_device
from probe_vulkan._pasted.reading import printed_devices
from probe_vulkan._profile import profile
from probe_vulkan._recorded import RecordedDevice
from probecore.hookspecs import Dump, Recording


def recording_in(dump: Dump) -> Recording | None:
    if (recorded := _devices_in(dump)) is None:
        return None
    devices = []
    for index, (facts, _, _) in recorded.items():
        device = describe(facts, index)
        report_if_non_conformant(facts, device)
        devices.append((device, profile(facts)))
    systems = {device.os for device in recorded.values()}
    return Recording(
        devices=devices,
        os=systems.pop() if len(systems) == 1 else None,
        architecture=next((device.architecture for device in recorded.values()), None),
    )


def _devices_in(dump: Dump) -> dict[int, RecordedDevice] | None:
    if dump.lines:
        return printed_devices(dump.lines)
    reported = reported_device(dump.json)
    found = [reported] if reported else profiled_devices(dump.json)
    return None if found is None else dict(enumerate(found))
