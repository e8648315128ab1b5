"""What one output says of a CPU, and whether several are of one machine."""

from collections.abc import Iterable, Sequence
from itertools import permutations
from typing import NamedTuple, NoReturn

from probe_cpu._arm_flags import IN_HWCAPS
from probe_cpu._facts import Facts, Model
from probe_cpu._pasted.flag_lists import FlagList, with_doubts
from probe_cpu._x86_flags import IN_CPUID
from probecore import InputError

_OF_THE_PROCESSOR = IN_CPUID | {*IN_HWCAPS}


class Reading(NamedTuple):
    facts: Facts
    listed: FlagList | None
    may_lack_cores: bool = False
    may_end_unseen: bool = False  # it counts the CPUs that it lists, and nothing marks its end

    @property
    def fullness(self) -> tuple[int, bool]:
        return len(self.listed.flags) if self.listed else 0, bool(self.facts.model.name)


def require_one_machine(readings: Sequence[Reading]) -> None:
    models = [_doubted(reading) for reading in readings]
    require_one("its CPU", (model.name for model in models if _has_a_whole_name(model)))
    require_one("its CPU", ((model.architecture or "").removesuffix("_64") for model in models))
    for one, other in permutations(dict.fromkeys(models), 2):
        # An old lscpu names only the first kind of core.
        if one.arm_cores and other.arm_cores and {*one.arm_cores}.isdisjoint(other.arm_cores):
            _refuse(f"its CPU is both {one.name} and {other.name}")
        if one.isa and other.isa:
            flags = one.isa.usable & _OF_THE_PROCESSOR
            if lacking := [flag for flag in sorted(flags) if not other.isa.may_have(flag)]:
                _refuse(f"its CPU both has and lacks {lacking[0]}")


def require_one(what: str, values: Iterable[str | None]) -> None:
    if len(found := list(dict.fromkeys(filter(None, values)))) > 1:
        _refuse(f"{what} is both {found[0]} and {found[1]}")


def _doubted(reading: Reading) -> Model:
    model = reading.facts.model
    return with_doubts(model, reading.listed)[0] if reading.listed else model


def _has_a_whole_name(model: Model) -> bool:
    """On other architectures each tool has names of its own."""
    return "x86" in (model.architecture or "") and not (model.name or "").endswith("...")


def _refuse(conflict: str) -> NoReturn:
    raise InputError(f"the text shows two machines: {conflict}. Keep the output of one machine")
