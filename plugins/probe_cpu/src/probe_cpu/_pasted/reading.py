"""One CPU, from all that a text says of it."""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

from probe_cpu._facts import Facts, Model
from probe_cpu._pasted.collect_env import Environment, read_environment
from probe_cpu._pasted.cpuinfo import read_cpuinfo
from probe_cpu._pasted.entries import entries_in
from probe_cpu._pasted.flag_lists import FlagList, with_doubts
from probe_cpu._pasted.lscpu import read_lscpu
from probecore import InputError
from probecore.hookspecs import report_problem

_MOST_OUTPUTS = 100
_NUMBERS = re.compile("[0-9,-]+")


class Machine(NamedTuple):
    facts: Facts
    os: str | None = "linux"
    libc: str | None = None


def read_text(lines: Sequence[str]) -> Machine | None:
    entries = list(entries_in(lines))
    environment = read_environment(entries)
    from_cpuinfo = read_cpuinfo(entries)
    if lines[-1].strip() and _NUMBERS.fullmatch(entries[-1].value):
        entries.pop()  # the text may stop inside the number
    # cpuinfo's lists of flags would pass for excerpts of lscpu.
    others = (e for e in entries if not from_cpuinfo or e.key not in ("flags", "Features"))
    readings = [*islice(read_lscpu(others), _MOST_OUTPUTS + 1), *filter(None, [from_cpuinfo])]
    if len(readings) > _MOST_OUTPUTS:
        raise InputError(f"the text describes a CPU more than {_MOST_OUTPUTS} times. Keep one")
    if readings:
        return Machine(_combined(readings), "linux", (environment or Environment()).libc)
    if environment is None:
        return None
    report_problem(
        "from_text",
        "the text does not show the CPU's instruction sets",
        "Ask for `probecore snapshot`, or on Linux for `lscpu`.",
    )
    model = Model(name=environment.cpu_name, architecture=environment.architecture)
    return Machine(Facts(model=model), environment.os, environment.libc)


def _combined(readings: Sequence[tuple[Facts, FlagList | None]]) -> Facts:
    _require_one_machine([facts.model for facts, _ in readings])
    facts, listed = max(readings, key=lambda item: _fullness(*item))
    topologies = (other.topology for other, _ in readings if other.topology.logical_cpus)
    model = doubted(facts.model, listed)
    if model.isa is None:
        _warn("the text lacks the CPU's flags, so its instruction sets are unknown")
    elif model.architecture in ("x86_64", "aarch64") and not model.vendor:
        _warn("the text does not name the CPU's design, so only generic targets are known")
    return replace(facts, model=model, topology=next(topologies, facts.topology))


def _fullness(facts: Facts, listed: FlagList | None) -> tuple[int, bool]:
    return len(listed.flags) if listed else 0, bool(facts.model.name)


def doubted(model: Model, listed: FlagList | None) -> Model:
    if listed is None:
        return model
    model, is_worth_saying = with_doubts(model, listed)
    if is_worth_saying:
        _warn("the CPU's list of flags may be cut or wrapped, so some of them are unknown")
    return model


def _require_one_machine(models: Sequence[Model]) -> None:
    whole_names = (model.name for model in models if not (model.name or "").endswith("..."))
    # On ARM each tool has names of its own for the cores.
    names = whole_names if all(model.x86_id for model in models) else ()
    families = ("x86" if item.architecture == "x86_64" else item.architecture for item in models)
    for values in (names, families):
        if len(found := list(dict.fromkeys(filter(None, values)))) > 1:
            raise InputError(
                f"the text shows two machines: the CPU is both {found[0]} and {found[1]}. "
                "Keep the output of one machine"
            )


def _warn(message: str) -> None:
    fix = "Ask for `lscpu > lscpu.txt` as a file, or for `probecore snapshot`."
    report_problem("damaged_text", message, fix, may_hide_devices=False)
