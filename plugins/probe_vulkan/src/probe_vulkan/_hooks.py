"""The plugin's hooks."""

from collections.abc import Iterator

from probe_vulkan._listing import facts_of, list_devices, shared_instance
from probe_vulkan._profile import profile as profile_of
from probecore import DeviceDescriptor, DeviceProfile, DeviceStatus, hookimpl
from probecore.hookspecs import (
    Advice,
    Budget,
    Dependencies,
    Dump,
    Part,
    Recording,
    VulkanLoader,
    Workload,
    vulkan_dependencies,
)


@hookimpl
def enumerate_devices() -> list[DeviceDescriptor]:
    return list_devices()


@hookimpl
def probe_profile(device: DeviceDescriptor) -> DeviceProfile:
    return profile_of(facts_of(device))


@hookimpl
def verify_device(device: DeviceDescriptor, profile: DeviceProfile) -> DeviceProfile:
    from probe_vulkan._verify import verify

    instance = shared_instance()
    return verify(instance, instance.physical_devices[device.device_index], profile)


@hookimpl
def measure_device(
    device: DeviceDescriptor, profile: DeviceProfile, budget: Budget
) -> Iterator[Workload]:
    from probe_vulkan._measure import workloads

    return workloads(shared_instance(), device, profile, budget)


@hookimpl
def device_status(device: DeviceDescriptor) -> DeviceStatus | None:
    from probe_vulkan._status import read_status

    return read_status(device)


@hookimpl
def read_dump(dump: Dump) -> Recording | None:
    from probe_vulkan._recording import recording_in

    return recording_in(dump)


@hookimpl
def split_probe() -> list[Part]:
    return VulkanLoader().parts()


@hookimpl
def cache_dependencies() -> Dependencies:
    return vulkan_dependencies()


@hookimpl
def doctor_advice() -> Advice:
    return Advice(any_gpu=True)  # the core knows the loader's variables
