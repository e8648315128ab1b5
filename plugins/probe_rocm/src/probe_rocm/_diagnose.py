"""Saying why a program gets other devices than the kernel has."""

import os
from collections.abc import Iterable, Sequence

from probe_rocm import _masks, _override
from probe_rocm._describe import View
from probe_rocm._hip import Runtime
from probe_rocm._kfd import Node
from probe_rocm._system import OVERRIDE
from probe_rocm._targets import runs_code_for
from probecore.hookspecs import report_problem

_CHOOSE_ANOTHER = "To have another copy asked, set ROCM_PATH or LD_LIBRARY_PATH."
_CARD_FIX = "Run rocminfo, and look for amdgpu errors in the kernel log."
_MOST_NAMED = 3

BROKEN_HIP_FIX = (
    "Reinstall or update ROCm: programs that use this HIP may fail too. The devices are listed "
    f"from the kernel's files alone. {_CHOOSE_ANOTHER}"
)


def report_no_hip() -> None:
    report_problem(
        "not_installed",
        "HIP 6 or later is not installed, so only programs that bring their own can use these "
        "devices. Ordinals follow HIP's rules, unconfirmed; xnack modes, generic targets and "
        "workgroup limits are unknown",
        "Install ROCm's HIP runtime, or put the folder of a libamdhip64.so in LD_LIBRARY_PATH.",
    )


def report_masked(present: int) -> None:
    if names := _masks.masks_in_force():
        settings = " with ".join(f"{name}={os.environ[name]!r}" for name in names)
        hidden = "the only one" if present == 1 else f"all {present}"
        report_problem(
            "masked",
            f"{settings} selects no GPU, and so hides {hidden} on this machine",
            f"Unset {' and '.join(names)}, or list GPUs by index. "
            "A UUID that partitions share may select none.",
        )


def report_too_new(nodes: Sequence[Node], runtime: Runtime, override: str | None) -> None:
    if not nodes:
        return
    hip = f"HIP {runtime.version_text} ({runtime.path})"
    if override:
        code, cause = "driver_error", f"{OVERRIDE} names {override}, which {hip} does not know"
        fix = f"Unset {OVERRIDE}, or name a target that this ROCm supports."
    else:
        names = ", ".join(sorted({str(node.processor) for node in nodes}))
        code, cause = "driver_too_old", f"{hip} is older than the card: it does not know {names}"
        fix = f"Install a ROCm release that supports {names}. {_CHOOSE_ANOTHER}"
    report_problem(code, cause, fix, may_pass=False)
    report_problem("device_error", f"HIP leaves out {_listed(nodes)}", may_pass=False)


def report_left_out(nodes: Sequence[Node], runtime: Runtime) -> None:
    outcome = f" (error {runtime.status})" if runtime.status else ""
    message = f"HIP {runtime.version_text} leaves out {_listed(nodes)}{outcome}"
    suspects = ", ".join([*_masks.masks_in_force(), *_override.variables_set()])
    report_problem("device_error", message, f"Check {suspects}. " * bool(suspects) + _CARD_FIX)


def report_silent_device(ordinal: int) -> None:
    message = f"HIP's device {ordinal} does not answer, or is none of the kernel's GPUs"
    report_problem("device_error", message, _CARD_FIX)


def report_disguises(views: Iterable[View], variables: Sequence[str]) -> None:
    names = " and ".join(variables)
    for silicon, posed in dict.fromkeys((v.silicon, v.isa and v.isa.processor) for v in views):
        if not names or posed == silicon:
            continue
        if posed is None:
            effect = "only HIP could tell which code it loads"
        else:
            effect = f"it loads code for {posed} instead of its own"
            if not runs_code_for(posed, silicon):
                effect += ". Whether that code works is unknown"
        report_problem(
            "overridden",
            f"{names} disguises {silicon or 'a GPU'}: {effect}",
            f"Unset {names}, unless your programs lack code for {silicon or 'it'}.",
        )


def _listed(nodes: Sequence[Node]) -> str:
    named = [f"{node.processor or 'the GPU'} at {node.bus_address or '?'}" for node in nodes]
    more = len(named) - _MOST_NAMED
    return ", ".join(named[:_MOST_NAMED]) + (f" and {more} more" if more > 0 else "")
