"""What is wrong with a host whatever its peers have, and snapshots that are out of date."""

import time
from bisect import bisect_left
from collections.abc import Iterator, Sequence

from probecore._fleet.configuration import Card, Configuration
from probecore._fleet.peers import NOT_CHECKED, Finding, grouped
from probecore._hardware.labels import label_of
from probecore._judge.faults import JUDGE_FAILED
from probecore._model.inventory import Problem
from probecore._model.margins import DAY, STALE_SECONDS, seconds_of
from probecore._model.words import some_of


def troubles(configurations: Sequence[Configuration]) -> Iterator[Finding]:
    reached = {card.model for item in configurations for card in item.cards or () if card.devices}
    for item in configurations:
        yield from (Finding(item.hosts, "host_problem", it.message) for it in item.problems)
        yield from _troubled_backends(item)
        yield from _unreached_cards(item, reached)
        for route in item.routes:
            if route.part.is_prohibited:
                reason = f"{route.label} takes no work: its compute mode is prohibited"
                yield Finding(item.hosts, "compute_prohibited", reason, route.physical_id)


def _troubled_backends(configuration: Configuration) -> Iterator[Finding]:
    for backend in configuration.backends:
        for problem in backend.problems:
            if problem.code == JUDGE_FAILED:
                yield Finding(configuration.hosts, JUDGE_FAILED, problem.message)
        # Every text of one kind lacks the same things, which is no fault of its host.
        others = [item for item in backend.problems if item.code not in (JUDGE_FAILED, "from_text")]
        cause = f": {others[0].message}" if others else ""
        if backend.status == "failed":
            yield Finding(configuration.hosts, "backend_failed", f"{backend.name} failed{cause}")
        elif backend.status == "ok" and others:
            reason = f"{backend.name} has a problem{cause}"
            yield Finding(configuration.hosts, "backend_problem", reason)


def _unreached_cards(
    configuration: Configuration, reached: set[tuple[object, ...]]
) -> Iterator[Finding]:
    troubled = (
        (card, problem)
        for card in configuration.cards or ()
        for problem in card.problems
        # That no host has a plugin for a model sets none of them apart.
        if problem.code != "no_plugin" or card.model in reached
        if not _may_be_behind_a_slice(card, problem, configuration)
    )
    for (label, problem), pairs in grouped(troubled, lambda it: (label_of(it[0]), it[1])).items():
        places = some_of((card.id for card, _ in pairs), 8)
        reason = f"no backend reaches {len(pairs)} x {label}: {problem.message} (at {places})"
        code = "no_driver" if problem.code == "no_driver" else "unreached_card"
        yield Finding(configuration.hosts, code, reason)


def _may_be_behind_a_slice(card: Card, problem: Problem, configuration: Configuration) -> bool:
    """A driver that lists a slice may list nothing else."""
    if problem.code not in ("no_driver", "masked") or not card.kernel_driver:
        return False
    sliced = configuration.sliced_cards()
    cards = configuration.cards or ()
    return any(other.id in sliced and other.kernel_driver == card.kernel_driver for other in cards)


def stale_snapshots(configurations: Sequence[Configuration]) -> Iterator[Finding]:
    dated = sorted(
        (seconds, host, date or "")
        for item in configurations
        for host, date in zip(item.hosts, item.readings.dates, strict=True)
        if (seconds := seconds_of(date)) is not None
    )
    if not dated:
        return
    # Where all are ahead of it, the clock that is wrong is ours.
    ahead = bisect_left(dated, (time.time() + STALE_SECONDS,)) or len(dated)
    hosts = [host for _, host, _ in dated[ahead:]]
    yield Finding(hosts, NOT_CHECKED, "the age of snapshots that are dated in the future")
    del dated[ahead:]
    middle, other_host, _ = dated[len(dated) // 2]
    # Snapshots that were gathered over a year are not out of date by a month.
    limit = max(STALE_SECONDS, 4 * (dated[3 * len(dated) // 4][0] - middle) * (len(dated) > 4))
    others = f"that of {other_host}" if len(dated) == 2 else "most"
    if newer := _start_of_a_newer_round(dated):
        middle, limit, others = newer, STALE_SECONDS, "the newer ones"
    for seconds, host, date in dated:
        if middle - seconds <= limit:
            break
        age = f"{(middle - seconds) / DAY:.0f} days older than {others}"
        yield Finding([host], "stale_snapshot", f"its snapshot, of {date[:10]}, is {age}")


def _start_of_a_newer_round(dated: Sequence[tuple[float, str, str]]) -> float | None:
    """When a quarter to a half of the snapshots were taken, if that was long after the rest."""
    count, newest = len(dated), dated[-1][0]
    for index in range(count // 2 + 1, min(3 * count // 4 + 1, count - 1)):
        start = dated[index][0]
        pause = start - dated[index - 1][0]
        if pause > STALE_SECONDS and pause > 4 * (newest - start):
            return start
    return None
