"""The plugin's hooks. Most machines have no AMD GPU, so each imports its work only if needed."""

from probe_rocm import _system
from probe_rocm._dependencies import dependencies
from probecore import DeviceDescriptor, DeviceProfile, DeviceStatus, hookimpl
from probecore.hookspecs import Advice, Dependencies, Dump, Recording, report_problem

_profiles: dict[int, DeviceProfile] = {}  # of the last listing, by ordinal


@hookimpl
def enumerate_devices() -> list[DeviceDescriptor]:
    if not _system.has_kfd():
        raise _system.why_unavailable()
    from probe_rocm._live import list_devices

    listed = list_devices()
    _profiles.update((device.device_index, profile) for device, profile in listed)
    return [device for device, _ in listed]


@hookimpl
def probe_profile(device: DeviceDescriptor) -> DeviceProfile:
    return _profiles[device.device_index]


@hookimpl
def verify_device(profile: DeviceProfile) -> DeviceProfile:
    """Without this hook, `--verify` would pass in silence."""
    report_problem(
        "not_verified",
        "this backend does not verify: it runs no kernel, so its profiles are as stated",
        "To try the card, verify its vulkan or wgpu route.",
    )
    return profile


@hookimpl
def device_status(device: DeviceDescriptor) -> DeviceStatus | None:
    from probe_rocm._status import read_status

    return read_status(device)


@hookimpl
def read_dump(dump: Dump) -> Recording | None:
    if dump.lines:
        from probe_rocm._pasted.recording import read_text

        return read_text(dump.lines)
    if not (dump.path / "sys").is_dir():
        return None
    from probe_rocm._captured import read_tree

    return read_tree(dump.path)


@hookimpl
def cache_dependencies() -> Dependencies:
    return dependencies()


@hookimpl
def doctor_advice() -> Advice:
    if not _system.has_kfd():  # then neither its masks nor its device file hide a card
        return Advice(kernel_drivers=["amdgpu"])
    return Advice(
        kernel_drivers=["amdgpu"],
        masks=_system.MASKS,
        variables=[_system.OVERRIDE, "HSA_XNACK", _system.SRAMECC_SWITCH, *_system.HIP_ROOTS],
        device_files=[_system.KFD_DEVICE],
    )
