"""The plugin's hooks. Each imports its own modules, so that `status` waits for no other's."""

import os
from collections.abc import Callable, Iterator

from probe_cuda import _leaving_out, _nvml
from probecore import DeviceDescriptor, DeviceProfile, DeviceStatus, Kernel, hookimpl
from probecore.hookspecs import (
    Advice,
    Budget,
    Dependencies,
    Dump,
    Part,
    Recording,
    Source,
    Tally,
    Workload,
)


@hookimpl
def enumerate_devices() -> list[DeviceDescriptor]:
    from probe_cuda._listing import list_devices

    if "PROBECORE_LOADING" in os.environ:
        # A lazy driver says yes before it has looked. It reads these once, when it starts.
        os.environ.update(CUDA_MODULE_LOADING="EAGER", CUDA_MODULE_DATA_LOADING="EAGER")
    return list_devices()


@hookimpl
def probe_profile(device: DeviceDescriptor) -> DeviceProfile:
    from probe_cuda._driver import all_attributes
    from probe_cuda._profile import profile_of

    return profile_of(device, all_attributes(device.device_index))


@hookimpl
def device_status(device: DeviceDescriptor) -> DeviceStatus:
    from probe_cuda._status import status_of

    return status_of(device)


@hookimpl
def split_probe() -> list[Part]:
    return [*_nvml.parts(), *_leaving_out.card_parts()]


@hookimpl
def verify_device(device: DeviceDescriptor, profile: DeviceProfile) -> DeviceProfile:
    from probe_cuda._verify import verify

    return verify(device, profile)


@hookimpl
def load_kernel(
    device: DeviceDescriptor, kernel: Kernel, source: Source, tally: Tally
) -> dict[str, Callable[[], None]] | None:
    from probe_cuda._load import loads

    return loads(device, kernel, source, tally) if kernel.language == "cuda" else None


@hookimpl
def read_dump(dump: Dump) -> Recording | None:
    if not dump.lines:
        return None
    from probe_cuda._pasted.recording import read_text

    return read_text(dump.lines)


@hookimpl
def cache_dependencies() -> Dependencies:
    from probe_cuda._dependencies import dependencies

    return dependencies()


@hookimpl
def measure_device(
    device: DeviceDescriptor, profile: DeviceProfile, budget: Budget
) -> Iterator[Workload]:
    from probe_cuda._measure import workloads

    return workloads(device, profile, budget)


@hookimpl
def doctor_advice() -> Advice:
    return Advice(
        kernel_drivers=["nvidia", "nvlddmkm"],
        masks=[_leaving_out.MASK],
        variables=[_nvml.SWITCH],
    )
