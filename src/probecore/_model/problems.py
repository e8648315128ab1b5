"""What each problem code implies. Everything that acts on a code asks here."""

import enum
from collections.abc import Iterable

from probecore._model.inventory import Backend, Inventory, Problem


class Implies(enum.Flag):
    NOTHING = 0
    # The next try may go better with no file changed. The answer is cached only briefly, and
    # `judge` tries again.
    MAY_PASS = enum.auto()
    # A device that is not listed may be there all the same, so `diff` does not call it removed.
    MAY_HIDE_DEVICES = enum.auto()
    # That device might take work, so the answers of `check` and `select` are in doubt.
    CASTS_DOUBT = enum.auto()
    # A device was seen and dropped. If none is left, the backend has failed and is not empty.
    LOST_A_DEVICE = enum.auto()
    # One part of the backend may be the cause, so the parts are probed one by one.
    WORTH_SPLITTING = enum.auto()
    # The plugin's authors have something to mend, so the conformance kit fails.
    PLUGIN_AT_FAULT = enum.auto()
    # This process lacked the means to ask, so nothing is said against the driver or the device.
    OUT_OF_MEANS = enum.auto()
    # In a device's status: work cannot be started on it now, so `select` does not choose it.
    TAKES_NO_WORK = enum.auto()
    # In a device's status: nothing is wrong with it, so `status --strict` passes.
    HEALTHY = enum.auto()
    # It tells what a pasted text lacks, so it is shown beside every verdict that rests on that.
    OF_A_TEXT = enum.auto()


_HIDES = Implies.MAY_HIDE_DEVICES | Implies.CASTS_DOUBT
_FAULT = _HIDES | Implies.MAY_PASS | Implies.WORTH_SPLITTING | Implies.PLUGIN_AT_FAULT

CODES = {
    # Reported by the core.
    "crashed": _FAULT | Implies.LOST_A_DEVICE,
    "timeout": _FAULT | Implies.LOST_A_DEVICE,
    "error": _FAULT,
    "import_error": Implies.MAY_PASS | Implies.PLUGIN_AT_FAULT,
    "bad_plugin": Implies.PLUGIN_AT_FAULT,
    "unknown_hook": Implies.PLUGIN_AT_FAULT,
    "invalid_result": _HIDES | Implies.PLUGIN_AT_FAULT,
    "no_worker": _HIDES | Implies.MAY_PASS | Implies.OUT_OF_MEANS,
    "exhausted": _FAULT & ~Implies.PLUGIN_AT_FAULT | Implies.LOST_A_DEVICE | Implies.OUT_OF_MEANS,
    "no_plugin": Implies.NOTHING,
    "bad_input": Implies.NOTHING,
    "bad_signatures": Implies.NOTHING,
    "wrong_result": Implies.NOTHING,
    "judge_failed": Implies.NOTHING,
    "bad_timer": Implies.NOTHING,
    "bad_store": Implies.NOTHING,
    "absent": Implies.NOTHING,
    "not_measured": Implies.NOTHING,
    # Why no route reaches a row of hardware, beside `no_plugin`, `no_driver` and `masked`.
    "no_permission": Implies.NOTHING,
    "backend_failed": Implies.NOTHING,
    # For any plugin to report.
    "not_installed": Implies.NOTHING,
    "device_error": _HIDES | Implies.MAY_PASS | Implies.LOST_A_DEVICE,
    "incomplete": _HIDES | Implies.WORTH_SPLITTING,
    "masked": Implies.MAY_HIDE_DEVICES,
    "verification_failed": Implies.MAY_PASS,
    "read_error": Implies.MAY_PASS,
    "no_driver": Implies.NOTHING,
    "bad_manifest": Implies.NOTHING,
    "non_conformant": Implies.NOTHING,
    "missing_file": Implies.NOTHING,
    "driver_mismatch": Implies.NOTHING,
    "not_verified": Implies.NOTHING,
    "old_kernel": Implies.NOTHING,
    "overridden": Implies.NOTHING,
    "runtime_unknown": Implies.NOTHING,
    "from_text": Implies.OF_A_TEXT,
    "damaged_text": _HIDES | Implies.LOST_A_DEVICE | Implies.OF_A_TEXT,
    # Raised with `BackendError`. A backend that has failed is tried again soon in any case.
    "stub_library": Implies.MAY_PASS,
    "driver_too_old": Implies.MAY_PASS,
    "driver_error": Implies.MAY_PASS,
    "not_ready": Implies.MAY_PASS,
    "no_access": Implies.MAY_PASS,
    "unusable_in_process": Implies.MAY_PASS,
    # In a device's status.
    "lost": Implies.TAKES_NO_WORK,
    "compute_prohibited": Implies.TAKES_NO_WORK,
    "in_exclusive_use": Implies.TAKES_NO_WORK | Implies.HEALTHY,
    "inexact_memory": Implies.HEALTHY,
    "ecc_errors": Implies.NOTHING,
    "remap_pending": Implies.NOTHING,
    "thermal_slowdown": Implies.NOTHING,
    "hardware_slowdown": Implies.NOTHING,
    "narrow_link": Implies.NOTHING,
}
# Until its plugin says otherwise, a code that we do not know may stand for a lost device. It may
# also be a mere warning, which must not change a verdict.
_OWN_CODE = CODES["device_error"] & ~Implies.CASTS_DOUBT


def implications(problem: Problem) -> Implies:
    """Those of its code, corrected by what the plugin said when it reported the problem."""
    found = CODES.get(problem.code, _OWN_CODE)
    if problem.may_pass is True:
        found |= Implies.MAY_PASS
    elif problem.may_pass is False:
        found &= ~Implies.MAY_PASS
    if problem.may_hide_devices is True:
        found |= _HIDES
    elif problem.may_hide_devices is False:
        found &= ~(_HIDES | Implies.LOST_A_DEVICE)
    return found


def any_implies(problems: Iterable[Problem], implication: Implies) -> bool:
    return any(implication in implications(problem) for problem in problems)


def is_fault(problem: Problem) -> bool:
    """For a problem in a status."""
    return Implies.HEALTHY not in implications(problem)


def doubt_of_memory(problems: Iterable[Problem]) -> str | None:
    """Why a new process may get another amount than a status calls free."""
    return next((item.message for item in problems if item.code == "inexact_memory"), None)


def may_hide_a_device(backend: Backend) -> bool:
    """Through a fault. A device that the user has masked is not there for this process."""
    return backend.status == "failed" or any_implies(backend.problems, Implies.CASTS_DOUBT)


def lack_of_means(backend: Backend) -> list[Problem]:
    """What kept this process from asking the backend properly."""
    return [item for item in backend.problems if Implies.OUT_OF_MEANS in implications(item)]


def limits_of_its_text(inventory: Inventory) -> list[Problem]:
    problems = (problem for backend in inventory.backends for problem in backend.problems)
    return [item for item in problems if Implies.OF_A_TEXT in implications(item)]
