"""What keeps a process from the whole machine: a container's limits, and masks."""

from collections.abc import Iterator

from probecore._check.host_memory import memory_of
from probecore._cli.cpu_facts import usable_share
from probecore._model import details
from probecore._model.inventory import Inventory
from probecore._model.words import human_bytes
from probecore._probe.collector import Collected


def limits_in(inventory: Inventory) -> Iterator[str]:
    for cpu in (device for device in inventory if device.kind == "cpu"):
        limits = []
        if limit := memory_of(cpu).binding_limit:
            limits.append(f"{human_bytes(limit)} of the host's memory")
        if usable := usable_share(cpu):
            limits.append(f"{usable} of the {details.LOGICAL_CPUS.of(cpu)} CPUs")
        if limits:
            yield f"The process is limited to {' and '.join(limits)}."


def masks_in(collected: Collected) -> Iterator[str]:
    """A mask that leaves a backend no device is among that backend's problems."""
    for report in (answer.report for answer in collected.answers):
        backend = report.backend
        if report.advice and backend.status == "ok":
            for mask in report.advice.masks:
                if (value := collected.watch.variable(mask)) is not None:
                    yield f"{mask}={value} is set, so {backend.name} may not list every card."
