"""Ranking the devices that can run a job, by the time that it should take on each."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import NamedTuple

from probecore import _log
from probecore._check.check import check
from probecore._check.host_memory import with_host_limit
from probecore._forks import fork_gate
from probecore._judge.figures import Figures, any_busy, best_of
from probecore._judge.store import with_stored
from probecore._model import details
from probecore._model.deadline import DEFAULT_TIMEOUT
from probecore._model.inventory import Device, Inventory, require_inventory
from probecore._model.ranking import Choice, Ranking
from probecore._model.requirements import Kernel, RequiredCapabilities
from probecore._model.words import some_of
from probecore._probe.api import probe
from probecore._select.borrowing import predict_from_other_routes
from probecore._select.closed import prohibited_devices, unless_closed, with_losses
from probecore._select.demand import Demand, demand_of
from probecore._select.dtypes import USUAL_DTYPES, known_dtype, metric_for
from probecore._select.needs import files_of, needs_on
from probecore._select.prediction import Job, job_of, predict
from probecore._select.reasons import explained, refusal_of
from probecore._select.speed import by_time, standings, tiers


class Outcome(NamedTuple):
    ranking: Ranking
    inventory: Inventory  # with what its drivers have said since
    remarks: list[str]  # for someone who will see only the chosen ids
    losses: list[str]  # how each card that has gone was missed


def select(
    inventory: Inventory | None = None,
    *,
    requires: RequiredCapabilities | Kernel | Sequence[RequiredCapabilities | Kernel] | None = None,
    flops: float | None = None,
    bytes_moved: float | str | None = None,
    bytes_transferred: float | str | None = None,
    launches: int = 1,
    dtype: str = "f32",
    allow_software: bool = False,
    memory: float | str | None = None,
    count: int | None = None,
    split: bool = False,
) -> Ranking:
    """Rank the devices that pass `check`. Nothing is measured: `judge` does that.

    `bytes_moved` are read plus written on the device; `bytes_transferred` go to or from it. With
    no size given, the job is a large one. `dtype` is `f32`, `f64`, `matrix` (16 bits),
    `matrix_tf32`, `matrix_f64`, `matrix_fp8`, `matrix_int8`, or any `X` that some device has been
    measured in as `X_gflops`. `allow_software` lets drivers that emulate a GPU compete with real
    hardware.

    `memory` must be free now on each of `count` cards of one backend. With `split` it must be free
    on all together, and they are as few as can be. Only these three make it ask the drivers. A
    size is a number of bytes, or a text such as `20GB` or `24GiB`.
    """
    require_inventory(inventory)
    job = job_of(flops, bytes_moved, bytes_transferred, launches, dtype)
    demand = demand_of(memory, count, split)
    files = files_of(requires, dtype)
    if inventory is None:
        outcome = rank_here(probe, files, job, demand, allow_software)
    else:
        outcome = rank(inventory, files, job, demand, allow_software)
    for remark in outcome.remarks:
        _log.warning("%s", remark)
    return outcome.ranking


def rank_here(
    machine: Callable[[], Inventory],
    files: Sequence[Sequence[Kernel]],
    job: Job,
    demand: Demand | None,
    allow_software: bool,
    timeout: float = DEFAULT_TIMEOUT,
) -> Outcome:
    """A card that has gone moves the ids of the others, so the machine is then listed again."""
    outcome = rank(machine(), files, job, demand, allow_software, timeout)
    if not outcome.losses:
        return outcome
    again = rank(machine(), files, job, demand, allow_software, timeout)
    losses = [f"listed the devices again, since {text}" for text in outcome.losses]
    return again._replace(remarks=losses + again.remarks)


def rank(
    inventory: Inventory,
    files: Sequence[Sequence[Kernel]],
    job: Job,
    demand: Demand | None,
    allow_software: bool,
    timeout: float = DEFAULT_TIMEOUT,
) -> Outcome:
    inventory = with_stored(inventory)
    standing = standings(inventory)
    devices = sorted(inventory, key=lambda device: standing[device.id])
    # With a demand the drivers are asked, and they know better than the cache.
    closed = {} if demand else prohibited_devices(inventory)
    figures = _figures_of_each(inventory)
    job = job.of_type(known_dtype(job.dtype, figures.values()))
    passing, behind, refused = _checked(devices, inventory, files, job, figures, closed)
    remarks = _of_busy_figures(passing, figures)
    first, last, measured = _hardware_and_software(passing, allow_software)
    if demand is None:
        environment = partial(_environment, inventory)
        ranking = Ranking(first + last + behind, refused, measured, _environment=environment)
        return Outcome(ranking, inventory, remarks, [])
    with fork_gate:
        from probecore._select.allotting import allot  # it brings in the status and its workers

    equals = [tier for part in (first, last, behind) for tier in tiers(part, standing)]
    found = allot(demand, equals, refused, inventory, timeout)
    inventory = with_losses(inventory, found.losses)
    environment = partial(_environment, inventory)
    ranking = Ranking(
        found.ranked, found.refused, measured, _count=found.chosen, _environment=environment
    )
    losses = list(dict.fromkeys(found.losses.values()))
    return Outcome(ranking, inventory, remarks + found.remarks, losses)


def _figures_of_each(inventory: Inventory) -> dict[str, Figures]:
    of_class = {group.id: group.measurements for group in inventory.classes}
    return {item.id: best_of(item.measurements, of_class[item.class_id]) for item in inventory}


def _of_busy_figures(choices: Sequence[Choice], figures: Mapping[str, Figures]) -> list[str]:
    """A device that lost for this reason matters as much as one that won."""
    timed = (item.device.id for item in choices if item.seconds is not None)
    if not (busy := [name for name in timed if any_busy(figures[name])]):
        return []
    return [
        f"measured while busy, so perhaps ranked too low: {some_of(busy)}; run `probecore judge`"
    ]


def _environment(inventory: Inventory, chosen: Sequence[Device]) -> dict[str, str]:
    with fork_gate:
        from probecore._select.environment import environment_for

    variables, warnings = environment_for(chosen, inventory)
    for warning in warnings:
        _log.warning("%s", warning)
    return variables


def _checked(
    devices: Sequence[Device],
    inventory: Inventory,
    files: Sequence[Sequence[Kernel]],
    job: Job,
    figures: Mapping[str, Figures],
    closed: Mapping[str, str],
) -> tuple[list[Choice], list[Choice], list[Choice]]:
    """Those that pass, those that pass but have no figure for the job's type, and the refused."""
    limited = {device.id: device for device in with_host_limit(inventory)}

    passing, behind, refused = [], [], []
    for device in devices:
        verdict = check(needs_on(limited[device.id], files), limited[device.id])
        choice = Choice(device=device, verdict=verdict, reason=refusal_of(verdict))
        choice = unless_closed(choice, closed, inventory)
        measured = figures[device.id]
        metric = metric_for(job.dtype, device, measured)
        if not choice.verdict:
            refused.append(choice)
        elif job.dtype not in USUAL_DTYPES and metric not in measured:
            # Few backends have such a type, so a GPU's kind says nothing of its speed in it.
            behind.append(Choice(device=device, verdict=verdict, reason=f"no figure for {metric}"))
        else:
            borrowed = predict_from_other_routes(job, device, verdict, inventory, figures)
            choice = borrowed or predict(job, device, verdict, measured)
            caveat = details.CAVEAT.of(device.profile)
            passing.append(explained(choice, caveat.rstrip(".")) if caveat else choice)
    return passing, behind, refused


def _hardware_and_software(
    choices: list[Choice], allow_software: bool
) -> tuple[list[Choice], list[Choice], bool]:
    """Each ranked, and whether figures decided among those that come first."""
    software = [item for item in choices if item.device.kind == "software" and not allow_software]
    first, all_measured = by_time([item for item in choices if item not in software])
    last, software_measured = by_time(software)
    if first:
        last = [explained(item, "a software device, so after real hardware") for item in last]
    return first, last, all_measured if first else software_measured
