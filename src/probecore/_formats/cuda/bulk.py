"""Which architectures a library is built for, judged from its many modules.

Demanding every module would refuse libraries that pick among modules at run time. Accepting
any module would let one stray object file speak for the whole library.
"""

from collections import Counter
from collections.abc import Iterable

from probecore._formats.cuda.census import Group, Targets
from probecore._formats.cuda.targets import Code, loads

_TOO_MANY_TO_BE_STRAY = 64
_LEAST_SHARE = 0.05


def library_codes(groups: dict[Targets, Group]) -> list[Code]:
    """Every target in the library, marked `partial` where the bulk of the library lacks it."""
    counts: Counter[Targets] = Counter()
    sizes: Counter[Targets] = Counter()
    for targets, group in groups.items():
        if readable := frozenset(code for code in targets if not code.form):
            counts[readable] += group.count
            sizes[readable] += group.size
    codes = {code for targets in counts for code in targets}
    served = {code: _served(code, codes, counts) for code in codes}
    judged = [code._replace(partial=not _is_whole(code, served, counts, sizes)) for code in codes]
    return judged + [code for targets in groups for code in targets if code.form]


def _served(code: Code, codes: set[Code], modules: Iterable[Targets]) -> set[Targets]:
    """The modules that load on the GPUs that `code` is there for."""
    if code.isa and not code.suffix:  # for GPUs yet to come, which no cubin serves
        codes = {other for other in codes if other.isa and not other.suffix}
    fitting = {other for other in codes if loads(other, code.capability, code.isa or other.isa)}
    return {targets for targets in modules if code in targets or targets & fitting}


def _is_whole(
    code: Code, served: dict[Code, set[Targets]], counts: Counter[Targets], sizes: Counter[Targets]
) -> bool:
    """Whether the bulk of the library has code for this target."""
    ours = served[code]

    def share(leaving_out: set[Targets]) -> float:
        """Against the best-served target, by the number of modules or by their size."""
        rivals = [modules - leaving_out for modules in served.values()]
        return max(
            _total(weights, ours) / max(1, *(_total(weights, rival) for rival in rivals))
            for weights in (counts, sizes)
        )

    overall = share(set())
    if overall > 0.5 or overall < _LEAST_SHARE:
        return overall > 0.5
    if _total(counts, ours) >= _TOO_MANY_TO_BE_STRAY:
        return True
    extras = {targets for targets in counts.keys() - ours if _is_fast_path(targets, code)}
    return any(map(_is_portable, ours)) and share(extras) > 0.5


def _total(weights: Counter[Targets], modules: set[Targets]) -> int:
    return sum(map(weights.__getitem__, modules))


def _is_portable(targets: Targets) -> bool:
    generations = {code.capability[0] for code in targets}
    return len(generations) > 1 or any(code.isa and not code.suffix for code in targets)


def _is_fast_path(targets: Targets, beside: Code) -> bool:
    """Built only for particular chips, or only for one newer generation."""
    generations = {code.capability[0] for code in targets}
    newer = len(generations) == 1 and min(generations) > beside.capability[0]
    return newer or all(code.suffix for code in targets)
