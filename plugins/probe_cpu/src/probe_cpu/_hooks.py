"""The plugin's hooks."""

import sys
from collections.abc import Iterator

from probecore import DeviceDescriptor, DeviceProfile, hookimpl
from probecore.hookspecs import Budget, Dependencies, Dump, Recording, Workload


@hookimpl
def enumerate_devices() -> list[DeviceDescriptor]:
    from probe_cpu._describe import describe
    from probe_cpu._failures import Failures

    if sys.platform == "win32":
        from probe_cpu._win32 import read_live
    elif sys.platform in ("linux", "android"):
        from probe_cpu._linux_live import read_live
    elif sys.platform == "darwin":
        from probe_cpu._macos import read_live
    else:
        from probe_cpu._portable import read_live
    failures = Failures()
    facts = read_live(failures)
    failures.report()
    return [describe(facts)]


@hookimpl
def probe_profile(device: DeviceDescriptor) -> DeviceProfile:
    from probe_cpu._profile import build_profile

    return build_profile(device)


@hookimpl
def measure_device(device: DeviceDescriptor, budget: Budget) -> Iterator[Workload]:
    from probe_cpu._measure import workloads

    return workloads(device.details, budget)


@hookimpl
def read_dump(dump: Dump) -> Recording | None:
    if not (dump.path.is_dir() or dump.lines):
        return None
    from probe_cpu._describe import describe
    from probe_cpu._dump import read_machine

    machine = read_machine(dump)
    if machine is None:
        return None
    device = describe(machine.facts)
    return Recording(
        devices=[(device, probe_profile(device))],
        os=machine.os,
        architecture=machine.facts.model.architecture,
        libc=machine.libc,
    )


@hookimpl
def cache_dependencies() -> Dependencies | None:
    if sys.platform == "win32":
        from probe_cpu._win32 import is_job_unlimited

        # A launcher, such as a virtual environment's python.exe, puts the caller in a job of its
        # own. The caller then cannot see the limits that we see, and so cannot watch them.
        return Dependencies(affinity=True) if is_job_unlimited() else None
    if sys.platform not in ("linux", "android"):
        return Dependencies(affinity=True)
    from probe_cpu._cgroups import limit_files
    from probe_cpu._numa import WATCHED_FILES
    from probe_cpu._root import LiveRoot

    root = LiveRoot()
    files = [*limit_files(root), *WATCHED_FILES]
    return None if root.failures else Dependencies(files=files, affinity=True)
