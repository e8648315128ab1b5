"""Offer a file to a plugin, as another machine's dump or as a kernel."""

from collections.abc import Iterator
from contextlib import contextmanager

from probecore._hardware.parts import told_apart
from probecore._model.constants import Constants
from probecore._model.errors import BackendError, InputError
from probecore._model.inventory import Host
from probecore._model.plugin import Recording
from probecore._model.requirements import Kernel
from probecore._model.validation import InvalidResult, as_list, validated
from probecore._sdk.dump import Dump
from probecore._sdk.signatures import complete_profile
from probecore._workers.child.session import Session
from probecore._workers.messages import Profiled, ReadDump, ScanFile, Scanned


def read_dump(session: Session, task: ReadDump) -> None:
    with _blaming_the_file():
        recording = session.hooks.call.read_dump(dump=Dump(task.path))
    if recording is None:
        return
    if not isinstance(recording, Recording):
        raise InvalidResult(f"read_dump gave {type(recording).__name__}, not Recording")
    profiles = {
        session.accept_device(device, "read_dump"): session.accept_profile(profile, "read_dump")
        for device, profile in recording.devices
    }
    if len({device.device_index for device in profiles}) < len(profiles):
        raise InvalidResult("read_dump gave two devices with one device_index")
    by_index = {device.device_index: profile for device, profile in profiles.items()}
    devices = told_apart(sorted(profiles, key=lambda device: device.device_index))
    stated = Host(os=recording.os, architecture=recording.architecture, libc=recording.libc)
    host = validated(stated, Host, "read_dump")
    for class_id, device in session.send_devices(devices, host).items():
        session.send(Profiled(class_id, complete_profile(device, by_index[device.device_index])))


def scan_file(session: Session, task: ScanFile) -> None:
    constants = Constants(task.constants)
    with _blaming_the_file():
        answer = session.hooks.call.scan_kernel(dump=Dump(task.path), constants=constants)
        found = () if answer is None else as_list(answer, "scan_kernel")
    kernels = tuple(validated(item, Kernel, "scan_kernel") for item in found)
    session.send(Scanned(kernels, tuple(constants.looked_up)))


@contextmanager
def _blaming_the_file() -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise BackendError(str(error), code="bad_input") from error
