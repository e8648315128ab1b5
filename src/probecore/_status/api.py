"""`probecore.status`."""

from collections.abc import Iterable

from probecore._model.deadline import DEFAULT_TIMEOUT
from probecore._model.status import Status
from probecore._probe.api import probe
from probecore._status.monitor import Monitor


def status(
    backends: str | Iterable[str] | None = None, *, timeout: float = DEFAULT_TIMEOUT
) -> Status:
    """Ask what is free and healthy on each device now. A broken driver is reported, never raised.

    `backends` and `timeout` are as in `probe`. The answer is never cached.
    """
    inventory = probe(backends, timeout=timeout)
    if any(problem.code == "exhausted" for problem in inventory.problems):
        return Status(devices=(), problems=inventory.problems)
    with Monitor(inventory, timeout) as monitor:
        return monitor.read()
