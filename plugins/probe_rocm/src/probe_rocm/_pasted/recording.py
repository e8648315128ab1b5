"""Another machine, from the text of rocminfo or of PyTorch's `collect_env`, or of both."""

from collections.abc import Sequence

from probe_rocm._describe import View
from probe_rocm._diagnose import report_disguises
from probe_rocm._pasted.collect_env import Environment, environment_in
from probe_rocm._pasted.failures import UNKNOWN_GPU, failure_in
from probe_rocm._pasted.printed import PrintedGpu, described, views_of
from probe_rocm._pasted.rocminfo import Rocminfo, rocminfo_in
from probe_rocm._system import OVERRIDE
from probecore import DeviceDescriptor, DeviceProfile, InputError
from probecore.hookspecs import Recording, report_problem

_AS_A_FILE = "Ask for rocminfo's output as a file (`rocminfo > rocminfo.txt`)."
_SNAPSHOT = "Ask for `probecore snapshot`."


def read_text(lines: Sequence[str]) -> Recording | None:
    rocminfo, torch, failure = rocminfo_in(lines), environment_in(lines), failure_in(lines)
    if not (rocminfo or torch or failure):
        return None
    system = "linux" if rocminfo or failure else None
    listed = rocminfo.gpus if rocminfo else []
    if failure and (failure is UNKNOWN_GPU or not listed):
        report_problem("device_error", *failure)
    torch = torch or Environment()
    if rocminfo and (listed or not (torch.gpu or failure)):
        _report_rocminfo(rocminfo, torch)
        gpus = _with_torchs_view(rocminfo, torch.gpu) if torch.gpu else listed
    else:
        _report_torch(torch)
        gpus = [torch.gpu] if torch.gpu else []
    views = views_of(gpus, torch.hip_version)
    report_disguises((view for view in views if view.isa), [OVERRIDE])
    devices = described(gpus, views)
    if not listed and torch.gpu and not torch.gpu.isa and not torch.is_cut:
        devices = [_by_its_name(*devices[0], views[0])]
    return Recording(devices=devices, os=system)


def _with_torchs_view(rocminfo: Rocminfo, used: PrintedGpu) -> list[PrintedGpu]:
    """An override is often set for PyTorch alone, and it is PyTorch that the report is about."""
    gpus = rocminfo.gpus
    if not used.isa or used.processor in (gpu.processor for gpu in gpus):
        return gpus
    silicon = used.processor_by_table()

    def is_it(gpu: PrintedGpu) -> bool:
        if used.name and gpu.name == used.name:
            return True
        return silicon in (gpu.processor, gpu.processor_by_table()) if silicon else len(gpus) == 1

    if any(matches := list(map(is_it, gpus))):
        return [
            gpu._replace(isa=used.isa, takes_generic_code=False, native=gpu.processor)
            if is_match
            else gpu
            for gpu, is_match in zip(gpus, matches, strict=True)
        ]
    if rocminfo.is_whole:
        raise InputError(
            f"this text seems to be of two machines: collect_env shows a {used.processor}, which "
            "rocminfo does not list; keep one of them"
        )
    return [*gpus, used]


def _by_its_name(
    device: DeviceDescriptor, profile: DeviceProfile, view: View
) -> tuple[DeviceDescriptor, DeviceProfile]:
    """An old PyTorch prints no processor. Given no targets, the core applies LLVM's rules."""
    if view.silicon is None:
        return device, profile
    message = f"{view.silicon} is our table's processor for {device.hardware_sku}, not the text's"
    report_problem("from_text", message, _AS_A_FILE)
    details = {**profile.details, "gfx_target": view.silicon}
    return device, profile.updated("table", details=details)


def _report_rocminfo(rocminfo: Rocminfo, torch: Environment) -> None:
    if not rocminfo.is_whole:
        message = "rocminfo's output is not whole, so devices and facts may be missing"
        report_problem("damaged_text", message, _AS_A_FILE)
    elif rocminfo.has_lost_facts:
        message = "rocminfo's output is cut or wrapped, so some facts are unknown"
        report_problem("damaged_text", message, _AS_A_FILE, may_hide_devices=False)
    if rocminfo.gpus:
        hip = "" if torch.hip_version else "HIP's version, "
        message = f"rocminfo does not show {hip}whole PCI addresses or links"
        report_problem("from_text", message, _SNAPSHOT)


def _report_torch(torch: Environment) -> None:
    if torch.sees_no_gpu:
        message = "collect_env shows a PyTorch for ROCm that finds no GPU"
        report_problem("device_error", message, "Ask for rocminfo's output, which may say why.")
    if torch.is_cut:
        message = "collect_env's line about the GPU is cut, wrapped or missing"
        report_problem("damaged_text", message, _AS_A_FILE)
    if torch.gpu:
        message = "collect_env names only the AMD GPU that PyTorch uses, and there may be others"
        report_problem("from_text", message, _AS_A_FILE, may_hide_devices=True)
