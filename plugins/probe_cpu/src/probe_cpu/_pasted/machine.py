"""One CPU, from all that a text says of it."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain, islice
from typing import NamedTuple

from probe_cpu._facts import Facts, Model
from probe_cpu._pasted.collect_env import Environment, read_environment
from probe_cpu._pasted.cpuinfo import cpuinfos_in, read_cpuinfo
from probe_cpu._pasted.entries import Entry, entries_in
from probe_cpu._pasted.flag_lists import FlagList, with_doubts
from probe_cpu._pasted.lscpu import read_lscpu
from probe_cpu._pasted.readings import Reading, require_one, require_one_machine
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
    if lines[-1].strip() and _NUMBERS.fullmatch(entries[-1].value):
        entries.pop()  # the text may stop inside the number
    readings = list(islice(_readings(entries), _MOST_OUTPUTS + 1))
    if len(readings) > _MOST_OUTPUTS:
        raise InputError(f"the text describes a CPU more than {_MOST_OUTPUTS} times. Keep one")
    if readings:
        environment = environment or Environment()
        require_one("its system", [environment.os, "linux"])
        return Machine(_combined(readings), "linux", environment.libc)
    if environment is None:
        return None
    report_problem(
        "from_text",
        "the text does not show the CPU's instruction sets",
        "Ask for `probecore snapshot`, or on Linux for `lscpu`.",
    )
    model = Model(name=environment.cpu_name, architecture=environment.architecture)
    return Machine(Facts(model=model), environment.os, environment.libc)


def _readings(entries: Sequence[Entry]) -> Iterator[Reading]:
    files = cpuinfos_in(entries)
    taken = {id(entry) for file in files for entry in file if entry.key in ("flags", "Features")}
    of_files = filter(None, map(read_cpuinfo, files))
    first = list(islice(of_files, 1))
    # Without a processor's number, a list of flags is read as an excerpt of lscpu.
    yield from read_lscpu(entry for entry in entries if not first or id(entry) not in taken)
    yield from chain(first, of_files)


def _combined(readings: Sequence[Reading]) -> Facts:
    require_one_machine(readings)
    facts, listed, may_lack_cores, _ = max(readings, key=lambda reading: reading.fullness)
    topologies = (other.facts.topology for other in readings if other.facts.topology.logical_cpus)
    model = doubted(facts.model, listed)
    if model.isa is None:
        _warn("the text lacks the CPU's flags, so its instruction sets are unknown")
    elif model.architecture in ("x86_64", "aarch64") and not model.vendor:
        _warn("the text does not name the CPU's design, so only generic targets are known")
    if may_lack_cores:
        _warn("cpuinfo is cut short, so the CPU may have more cores, and of other kinds")
    elif all(reading.may_end_unseen for reading in readings):
        message = "the counts are of the processors in the text, and nothing marks its end"
        report_problem("from_text", message, "`lscpu` states the count.")
    return replace(facts, model=model, topology=next(topologies, facts.topology))


def doubted(model: Model, listed: FlagList | None) -> Model:
    if listed is None:
        return model
    model, is_worth_saying = with_doubts(model, listed)
    if is_worth_saying:
        _warn("the CPU's list of flags may be cut or wrapped, so some of them are unknown")
    return model


def _warn(message: str) -> None:
    fix = "Ask for `lscpu > lscpu.txt` as a file, or for `probecore snapshot`."
    report_problem("damaged_text", message, fix, may_hide_devices=False)
