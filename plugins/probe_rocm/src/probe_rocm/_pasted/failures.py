"""The messages with which rocminfo and its runtime give up, and what each means."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from probe_rocm._system import KFD_DEVICE

_STATUS = re.compile(r"Call returned (HSA_STATUS_ERROR\w{0,60})")
_DOCTOR = "Run `probecore doctor` on that machine."


class Failure(NamedTuple):
    message: str
    fix: str


# This one alone may stand beside a list of the other GPUs.
UNKNOWN_GPU = Failure(
    "rocminfo left out a GPU that is newer than that machine's ROCm",
    "Update ROCm there.",
)
_NOT_LOADED = Failure(
    "rocminfo says that AMD's kernel driver is not loaded on that machine",
    "Load the amdgpu module there, or run rocminfo outside the container.",
)
_BY_OPENING = {
    "The GPU node has an unrecognized id": UNKNOWN_GPU,
    "Warning: Agent creation failed": UNKNOWN_GPU,
    f"Unable to open {KFD_DEVICE} read-write: Permission": Failure(
        f"rocminfo had no permission to open {KFD_DEVICE} on that machine",
        "Join the group that owns it, usually render, and log in again.",
    ),
    f"Unable to open {KFD_DEVICE}": Failure(
        f"rocminfo could not open {KFD_DEVICE} on that machine",
        f"Check that amdgpu drives the card; give a container `--device {KFD_DEVICE}`.",
    ),
    "ROCk module is NOT": _NOT_LOADED,
}


def failure_in(lines: Sequence[str]) -> Failure | None:
    """The one that tells most."""
    openings = (*_BY_OPENING, "Call returned HSA_STATUS_ERROR")
    texts = {text[:100] for line in lines if (text := line.lstrip()).startswith(openings)}
    for opening, failure in _BY_OPENING.items():
        if any(text.startswith(opening) for text in texts):
            return failure
    status = next(filter(None, map(_STATUS.match, sorted(texts))), None)
    return status and Failure(f"rocminfo failed on that machine with {status[1]}", _DOCTOR)
