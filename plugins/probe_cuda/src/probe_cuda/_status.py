"""A device's status, from NVML alone. CUDA is not started, so no memory is taken on the card."""

import sys
import threading
from contextlib import suppress
from functools import partial

from probe_cuda import _health
from probe_cuda._compute_mode import refusals
from probe_cuda._gauges import Gauges
from probe_cuda._handles import Handles, Lost, Search
from probe_cuda._inexact_memory import inexact_memory
from probe_cuda._libraries import NVML, load
from probe_cuda._narrow_link import narrow_link
from probe_cuda._nvml import LIBRARY_MISMATCH, SWITCH, Nvml, is_on
from probecore import DeviceDescriptor, DeviceStatus, Location, Problem
from probecore.hookspecs import report_problem

_FIX = "Check that nvidia-smi works, and look for Xid errors in the kernel log."
_NO_NVML_FIX = f"NVML comes with nvidia-smi. Make that work here, and leave {SWITCH} unset."
_LOST_FIX = (
    "Unless the card or its MIG slices were changed on purpose, look for Xid errors in the "
    f"kernel log. {_health.RESET}"
)

# Both last as long as the worker, since starting NVML and opening a card are the slow steps.
_nvml = Nvml(fix=_FIX)
_known: dict[Location, Handles] = {}


def status_of(device: DeviceDescriptor) -> DeviceStatus:
    if "pynvml" not in sys.modules:
        _start_behind_the_import()
    if _nvml.start():
        return _nvml.step("NVML", partial(_status_by_nvml, device)) or DeviceStatus()
    if _nvml.start_error == LIBRARY_MISMATCH:
        from probe_cuda._diagnose import report_library_mismatch

        report_library_mismatch(_nvml)
    # A Tegra may have no NVML.
    elif not (is_on() and _nvml.failures) and not device.shares_host_memory:
        cause = "is not installed" if is_on() else f"is turned off by {SWITCH}=0"
        report_problem("not_installed", f"its health is unknown: NVML {cause}", _NO_NVML_FIX)
    return _read(device, Handles())


def _start_behind_the_import() -> None:
    """Importing nvidia-ml-py takes tens of milliseconds, in which the driver can open its cards.

    NVML counts its starts. The one that follows this is then quick, and reports any failure.
    """

    def start() -> None:
        with suppress(OSError, AttributeError):
            load(NVML).nvmlInit_v2()

    if sys.platform == "linux" and is_on():
        with suppress(RuntimeError):  # no thread is to be had
            thread = threading.Thread(target=start, daemon=True)
            thread.start()
            with suppress(ImportError):
                import pynvml  # noqa: F401
            thread.join()


def _status_by_nvml(device: DeviceDescriptor) -> DeviceStatus:
    try:
        return _read(device, _handles_of(device))
    except Lost as loss:
        _known.pop(device.location, None)
        place = device.location
        name = f"at {place.pci_address}" if place.pci_address else place.uuid
        lost = Problem(code="lost", message=f"the device {name} {loss}", fix=_LOST_FIX)
        return DeviceStatus(problems=(lost,))


def _handles_of(device: DeviceDescriptor) -> Handles:
    place = device.location
    search = Search(_nvml, device)
    if place in _known and search.still_holds(_known[place]):
        return _known[place]
    try:
        handles = search.find()
    except Lost:
        if device.shares_host_memory:  # a Tegra cannot be unplugged, but NVML may not know it
            return Handles()
        raise
    if not _nvml.failures:  # or a slice may have been taken for a whole card
        _known[place] = handles
    return handles


def _read(device: DeviceDescriptor, handles: Handles) -> DeviceStatus:
    gauges, address = Gauges(_nvml, handles), device.location.pci_address
    # CUDA's total, unlike NVML's, leaves out what the driver reserves.
    total = device.total_memory_bytes
    # The core bounds memory that is the host's by what the host has available.
    is_the_hosts = device.shares_host_memory and not handles.is_slice
    free = total if is_the_hosts else gauges.free_bytes()
    link = None if device.shares_host_memory else gauges.link()  # no data goes over a chip's own
    degrees, watts = gauges.temperature_c(), gauges.power_w()
    return DeviceStatus(
        total_memory_bytes=total,
        free_memory_bytes=min(free, total) if free and total else free,
        utilization=gauges.utilization(),
        temperature_c=degrees,
        power_w=watts,
        pcie=link,
        problems=(
            *_health.recovery(gauges),
            *refusals(gauges, address),
            *_health.memory_faults(gauges),
            *_health.slowdowns(gauges, degrees, watts),
            *narrow_link(gauges, link.width if link else None, address),
            *(() if is_the_hosts or free is None else inexact_memory(gauges)),
        ),
    )
