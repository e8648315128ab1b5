"""This machine's GPUs, as a program would get them: from HIP, or else by its rules."""

import os
import re
from functools import partial

from probe_rocm import _access, _diagnose, _masks, _override
from probe_rocm._describe import View, describe, isa_without_hip
from probe_rocm._gpus import read_gpus, report_old_kernel
from probe_rocm._hip import HipDevice, HipError, Runtime, ask_hip
from probe_rocm._kfd import Node, read_topology, report_faults
from probe_rocm._selector import with_selector
from probe_rocm._system import OVERRIDE, SRAMECC_SWITCH
from probe_rocm._targets import Isa, Loader
from probecore import BackendError, DeviceDescriptor, DeviceProfile
from probecore.hookspecs import MachineFiles, isolated, report_problem

_DEBIANS_FOLDER = re.compile(r"(/usr)?/lib/\w+-linux-gnu/")
_NO_HIP = Loader(caveat="HIP is not installed, so only a program that brings its own can run here.")
_BROKEN_HIP = Loader(is_broken=True, caveat="The installed HIP does not start on this machine.")


def list_devices() -> list[tuple[DeviceDescriptor, DeviceProfile]]:
    files, withheld = MachineFiles(), _access.Withheld()
    if (topology := read_topology(files, withheld)) is None:
        report_faults(files)
        raise BackendError("KFD's list of nodes cannot be read", code="driver_error")
    gpus = read_gpus(files, topology)
    report_faults(files)
    if not (nodes := _access.usable(topology.gpus, withheld.count)):
        return []
    override = _override.processor_for_all()
    hip = _start_hip({override, *(node.processor for node in nodes)})
    if isinstance(hip, Runtime):
        views = _through_hip(nodes, hip, override)
    else:
        views = _by_its_rules(nodes, hip, override)
    _diagnose.report_disguises(views.values(), _override.variables_set())
    found = {node: describe(gpus[node], view) for node, view in views.items() if node in gpus}
    return [(with_selector(device, n, nodes), profile) for n, (device, profile) in found.items()]


def _start_hip(processors: set[str | None]) -> Runtime | Loader:
    """Its answers, or else what is known of a loader that gave none."""

    def ask() -> Runtime | Loader:
        if runtime := ask_hip(list(filter(None, processors))):
            return runtime
        _diagnose.report_no_hip()
        return _NO_HIP

    try:
        return isolated("HIP", ask, _diagnose.BROKEN_HIP_FIX) or _BROKEN_HIP
    except HipError as error:
        report_problem("driver_error", str(error), _diagnose.BROKEN_HIP_FIX)
        return _BROKEN_HIP


def _by_its_rules(nodes: list[Node], loader: Loader, override: str | None) -> dict[Node, View]:
    left = _masks.left_by_hip(_masks.left_by_rocr(nodes))
    if not left:
        _diagnose.report_masked(len(nodes))
    report_old_kernel(left)
    # Not every release reads the variable of a single node.
    is_certain = _override.variables_set() in ([], [OVERRIDE])
    isa_of = partial(isa_without_hip, trusts_sramecc=SRAMECC_SWITCH not in os.environ)
    return {
        node: View(
            ordinal,
            isa_of(node, override or node.processor) if is_certain else None,
            node.processor,
            loader,
        )
        for ordinal, node in enumerate(left)
    }


def _through_hip(nodes: list[Node], runtime: Runtime, override: str | None) -> dict[Node, View]:
    offered = _masks.left_by_rocr(nodes)
    too_new = [n for n in offered if (override or n.processor) in runtime.unknown_processors]
    expected = _masks.left_by_hip([node for node in offered if node not in too_new])
    loader = Loader(runtime.version, bool(_DEBIANS_FOLDER.match(runtime.path)))
    views: dict[Node, View] = {}
    for ordinal, device in enumerate(runtime.devices):
        unclaimed = (node for node in (*expected, *nodes) if node not in views)
        if device and (node := next(filter(partial(_is_node_of, device), unclaimed), None)):
            isa = Isa.parse(device.target_id)
            silicon = node.processor if _override.variables_set() else isa.processor
            views[node] = View(ordinal, isa, silicon, loader, device)
        else:
            _diagnose.report_silent_device(ordinal)
    _diagnose.report_too_new([node for node in too_new if node not in views], runtime, override)
    if len(runtime.devices) < len(expected):
        _diagnose.report_left_out([node for node in expected if node not in views], runtime)
    elif not runtime.devices and not too_new:
        _diagnose.report_masked(len(nodes))
    return views


def _is_node_of(device: HipDevice, node: Node) -> bool:
    """By address, since partitions share a UUID and some cards have none."""
    return device.address == f"{node.properties.get('domain', 0):04x}:{node.bus_address}"
