"""Cards on which measuring failed. A snapshot says so, or a fleet would take them for healthy."""

from collections.abc import Iterable, Iterator
from contextlib import suppress

import msgspec

from probecore._judge import store
from probecore._model.errors import InputError
from probecore._model.inventory import Device, Inventory, Problem
from probecore._model.problems import Implies, implications

JUDGE_FAILED = "judge_failed"


def faults_among(problems: Iterable[Problem]) -> tuple[Problem, ...]:
    """Those that say a kernel did not run, or ran wrongly."""
    kinds = Implies.MAY_PASS | Implies.OUT_OF_MEANS
    return tuple(
        item
        for item in problems
        if item.code == "wrong_result" or implications(item) & kinds == Implies.MAY_PASS
    )


def with_stored_results(inventory: Inventory) -> Inventory:
    """This machine's inventory with all that `judge` has stored of it: figures, and failures."""
    backends = []
    for backend in inventory.backends:
        devices = (device for device in inventory if device.backend == backend.name)
        failures = (item for device in devices for item in _failures(device, inventory))
        backends.append(msgspec.structs.replace(backend, problems=(*backend.problems, *failures)))
    return msgspec.structs.replace(store.with_stored(inventory), backends=tuple(backends))


def _failures(device: Device, inventory: Inventory) -> Iterator[Problem]:
    with suppress(InputError):  # `judge` reports it
        record = store.read(store.card_path(device, inventory))
        for fault in faults_among(record.problems if record else ())[:1]:
            yield Problem(
                code=JUDGE_FAILED,
                message=f"{device.id} failed when it was last measured: {fault.message}",
                fix=f"Run `probecore judge --refresh --device {device.id}` to try it again.",
            )
