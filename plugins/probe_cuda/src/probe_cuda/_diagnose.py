"""Telling "no hardware" from "hidden" from "broken" when CUDA does not start."""

import os
import re

from probe_cuda import _kernel_module
from probe_cuda._driver import STUB, CudaError
from probe_cuda._leaving_out import MASK, left_out, masked_in
from probe_cuda._nvml import LIBRARY_MISMATCH, Nvml
from probecore import BackendError
from probecore.hookspecs import report_problem

# CUresult values. 0 stands for a driver that starts, but that the bindings cannot use.
_STARTS, _NOT_INITIALIZED, _NO_DEVICE, _INVALID_DEVICE = 0, 3, 100, 101
_SYSTEM_NOT_READY, _MISMATCH, _COMPAT_UNSUPPORTED = 802, 803, 804

_MISMATCH_FIX = (
    "Reboot, or reload the nvidia kernel modules, to finish a driver update. In a container or "
    "a Nix shell, use the host's NVIDIA libraries instead of a bundled copy."
)
_COMPAT_FIX = (
    "This libcuda is for forward compatibility, which GeForce and most RTX cards lack. Take "
    "cuda-compat's folder out of the library path, or update the host's driver."
)


def explain_failed_start(error: CudaError) -> None:
    """Report or raise the cause, with a fix. Say nothing if there is simply no GPU to see."""
    if left_out() is not None:
        raise error  # our own mask did not help, and is nothing to tell the user of
    _raise_if_no_card_is_to_blame(error)
    cards = masked_in()
    # NVML is only a witness here, so its failure matters only if it leaves "no GPU" in doubt.
    with Nvml(quiet=error.status != _NO_DEVICE or cards is not None, has_gpus=False) as nvml:
        present = nvml.device_count()
        if nvml.start_error == LIBRARY_MISMATCH or error.status == _MISMATCH:
            message = f"{_versions(nvml)} ({error})"
            raise BackendError(message, code="driver_mismatch", fix=_MISMATCH_FIX)
        cause = _cause(error, present, nvml)
    if error.status in (_NO_DEVICE, _INVALID_DEVICE) and cards is not None and present != 0:
        is_masked = _selects_nothing(cards, present)
        if is_masked is not False:
            _report_mask(present, is_certain=bool(is_masked))
            return
    if cause is None:
        return
    visible = (present or _kernel_module.card_count()) if cards is None else len(cards)
    if visible < 2:
        raise cause
    # One card may be the cause. `incomplete` has the core try without each in turn.
    report_problem("incomplete", str(error))
    report_problem(cause.code, str(cause), cause.fix)
    report_problem("device_error", f"CUDA can use none of the {visible} cards")


def report_library_mismatch(nvml: Nvml) -> None:
    if nvml.start_error == LIBRARY_MISMATCH:
        report_problem("driver_mismatch", _versions(nvml), _MISMATCH_FIX, may_pass=True)


def _raise_if_no_card_is_to_blame(error: CudaError) -> None:
    if error.status == STUB:
        raise BackendError(
            f"{_loaded_file('libcuda') or 'libcuda'} is the CUDA toolkit's stub library, "
            "not a driver",
            code="stub_library",
            fix="Take its folder out of LD_LIBRARY_PATH and the linker's configuration, so that "
            "the driver's libcuda.so.1 is found. If there is none, install the driver.",
        )
    if error.status == _STARTS:
        raise BackendError(
            f"the NVIDIA driver is too old for cuda-python ({error})",
            code="driver_too_old",
            fix="Install driver 525 or later.",
        )
    if error.status == _SYSTEM_NOT_READY:
        raise BackendError(str(error), code="not_ready", fix="Start nvidia-fabricmanager.")


def _cause(error: CudaError, present: int | None, nvml: Nvml) -> BackendError | None:
    if error.status == _NO_DEVICE:
        if not present:
            return None
        return BackendError(
            f"NVML sees {present} GPU(s), but {error}",
            code="no_access",
            fix="Check the permissions of /dev/nvidia*. With MIG on, create an instance.",
        )
    if error.status == _COMPAT_UNSUPPORTED:
        return BackendError(f"{_versions(nvml)} ({error})", code="driver_mismatch", fix=_COMPAT_FIX)
    if error.status == _NOT_INITIALIZED:
        return BackendError(
            f"{'a GPU is present, but ' if present else ''}CUDA is unusable in this process "
            f"({error}), as it is in a fork of a process that had started CUDA",
            code="unusable_in_process",
            fix="Probe with isolate=True, and start child processes with spawn instead of fork.",
        )
    return BackendError(
        str(error),
        code="driver_error",
        fix="Check that nvidia-smi works and that the nvidia_uvm kernel module is loaded.",
    )


def _selects_nothing(cards: list[str], present: int | None) -> bool | None:
    """Whether the mask alone explains that CUDA has no device. None if we cannot tell."""
    if not cards or len(set(cards)) < len(cards):
        return True
    return int(cards[0]) >= present if present and cards[0].isdecimal() else None


def _report_mask(present: int | None, is_certain: bool) -> None:
    count = "the only one" if present == 1 else f"all {present}"
    hidden = f"{count} on this machine" if present else "any that there are"
    report_problem(
        "masked",
        f"{MASK}={os.environ[MASK]!r} selects no GPU, and so hides {hidden}",
        f"Unset {MASK}, or list each GPU in it once.",
        may_pass=None if is_certain else True,  # it may name a card that is down for now
    )


def _versions(nvml: Nvml) -> str:
    name = "libnvidia-ml" if nvml.start_error == LIBRARY_MISMATCH else "libcuda"
    found = re.search(r"\.so\.(\d+\.[\d.]*\d)", _loaded_file(name) or "")
    library = found.group(1) if found else "version unknown"
    kernel = _kernel_module.version() or nvml.driver_version() or "version unknown"
    return f"the NVIDIA library {name} ({library}) does not match the kernel module ({kernel})"


def _loaded_file(library: str) -> str | None:
    """The file that the dynamic linker chose for `library`, with links resolved."""
    try:
        with open("/proc/self/maps", errors="replace") as maps:
            paths = [line[line.index("/") :].rstrip("\n") for line in maps if "/" in line]
    except OSError:
        return None
    return next((p for p in paths if os.path.basename(p).startswith(f"{library}.so")), None)
