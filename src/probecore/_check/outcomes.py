"""From the results of kernels to each machine's outcome, for a shader and for a file."""

from collections.abc import Hashable, Iterable, Sequence
from typing import NamedTuple

from probecore._check.answers import Surveys, answer_for_file
from probecore._check.coverage import Coverage, Outcome, all_of, coverage_of, together
from probecore._check.survey import Result
from probecore._model.descriptor import HOST_KINDS
from probecore._model.requirements import Kernel


class Share(NamedTuple):
    """A row of a summary. Embedded modules have one for their library, with no entry point."""

    file: str
    member: str | None
    entry_point: str | None
    language: str | None
    coverage: Coverage


class Summary(NamedTuple):
    shares: list[Share]
    by_host: dict[str, Outcome]  # of all the files together


def summarise(files: Iterable[Surveys], every_device: bool) -> Summary:
    shares = []

    def of_file(surveys: Surveys) -> dict[str, Outcome]:
        subjects: dict[tuple[str, str | None, str | None, str | None], list[Kernel]] = {}
        for kernel in surveys:
            name = kernel.entry_point if kernel.offset is None else None
            key = kernel.file, kernel.member, name, kernel.language
            subjects.setdefault(key, []).append(kernel)
        for key, kernels in subjects.items():
            outcomes = outcomes_of({item: surveys[item] for item in kernels}, every_device)
            shares.append(Share(*key, coverage_of(outcomes)))
        return outcomes if len(subjects) == 1 else outcomes_of(surveys, every_device)

    by_host = together(map(of_file, files))
    return Summary(shares, by_host)


def outcomes_of(surveys: Surveys, every_device: bool) -> dict[str, Outcome]:
    """Each machine's outcome for kernels of one file. Machines that answer alike cost one look."""
    kernels = _without_equal_modules(surveys)
    by_host: dict[str, list[list[Result]]] = {}
    for place, kernel in enumerate(kernels):
        for result in surveys[kernel]:
            if result.host not in by_host:
                by_host[result.host] = [[] for _ in kernels]
            by_host[result.host][place].append(result)
    known: dict[Hashable, Outcome] = {}
    outcomes = {}
    for host, lists in by_host.items():
        key = tuple(
            (place, device and (device.id, device.kind), id(verdict))
            for place, results in enumerate(lists)
            for _, device, verdict in results
        )
        if key not in known:
            known[key] = _on_one_host(dict(zip(kernels, lists, strict=True)), every_device)
        outcomes[host] = known[key]
    return outcomes


def _without_equal_modules(surveys: Surveys) -> list[Kernel]:
    distinct: dict[Hashable, Kernel] = {}
    for kernel, results in surveys.items():
        distinct.setdefault(
            kernel if kernel.offset is None else (kernel.member, id(results)), kernel
        )
    return list(distinct.values())


def _on_one_host(surveys: Surveys, every_device: bool) -> Outcome:
    answer = answer_for_file(surveys, every_device)
    if answer == "yes":
        return Outcome(answer)
    own = [_of_one_kernel(results, every_device) for results in surveys.values()]
    # A library of which only some modules run is in doubt because of those that do not.
    deciding = [item for item in own if item.answer == answer] or own
    causes = frozenset[str]().union(*(item.causes for item in deciding))
    # Code for another kind of machine is a cause only if there is no other.
    return Outcome(answer, causes - {"device"} or causes)


def _of_one_kernel(results: Sequence[Result], every_device: bool) -> Outcome:
    """If one device is enough, the causes are those of the device that comes nearest."""
    if every_device:
        return all_of(map(_of_one_result, results))
    return _of_one_result(min(results, key=_distance))


def _distance(result: Result) -> tuple[int, int, bool]:
    is_the_cpu = result.device is not None and result.device.kind in HOST_KINDS
    return len(result.verdict.missing), len(result.verdict.unknown), is_the_cpu


def _of_one_result(result: Result) -> Outcome:
    shortfalls = result.verdict.missing or result.verdict.unknown
    return Outcome(result.verdict.answer, frozenset(item.name for item in shortfalls))
