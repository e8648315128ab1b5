"""What `lscpu` prints: flat or indented, and as far as its values show, in any language."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from probe_cpu._arm import core_named
from probe_cpu._cpuinfo import Cpuinfo, Fields, identify
from probe_cpu._facts import Facts, Model
from probe_cpu._pasted.entries import Entry, name_in
from probe_cpu._pasted.flag_lists import FlagList, read_flags
from probe_cpu._pasted.lscpu_topology import topology_of
from probe_cpu._pasted.readings import Reading

_MACHINE = re.compile(r"x86_64|i[3-6]86|aarch64|armv\dl|ppc64(le)?|s390x|riscv64|loongarch64")
_VENDORS = ("GenuineIntel", "AuthenticAMD", "HygonGenuine", "CentaurHauls", "IBM/S390")
_FLAGS = re.compile(r"(fpu [a-z]|fp asimd|(swp )?half thumb |esan3 zarch |cpucfg )")
_IN_CPUINFO = {
    "CPU family": "cpu family",
    "Model": "model",
    "Stepping": "stepping",
    "Machine type": "machine",
    "ISA": "isa",
}


def read_lscpu(entries: Iterable[Entry]) -> Iterator[Reading]:
    """One for each output in the text, and one for each other list of flags."""
    for block in _blocks(entries):
        lists = dict.fromkeys(read_flags(entry) for entry in block if _FLAGS.match(entry.value))
        listed, *others = lists or [None]
        values = {entry.key: entry.value.strip() for entry in reversed(block)}
        if listed or ("Architecture" in values and values.keys() & {"CPU(s)", "CPU op-mode(s)"}):
            model = _model(block, values, listed)
            yield Reading(Facts(model=model, topology=topology_of(block, values)), listed)
        yield from (Reading(Facts(model=_model([], {}, other)), other) for other in others)


def _blocks(entries: Iterable[Entry]) -> Iterator[list[Entry]]:
    """Each starts at the line of the architecture. The text between may hold an excerpt."""
    block: list[Entry] = []
    for entry in entries:
        if not entry.key or _MACHINE.fullmatch(entry.value.strip()):
            yield block
            block = []
        block.append(entry)
    yield block


def _model(block: Sequence[Entry], values: Fields, listed: FlagList | None) -> Model:
    machine = next(filter(_MACHINE.fullmatch, (entry.value.strip() for entry in block)), None)
    margin = listed and listed.margin
    names = [name_in(entry, margin) for entry in block if entry.key.lower() == "model name"]
    names = [name for name in names if name.strip("-. ")]
    common = {ours: values[theirs] for theirs, ours in _IN_CPUINFO.items() if theirs in values}
    flags = " ".join(listed.flags) if listed else ""
    processors: dict[int, Fields] = {}
    if flags.startswith(("fp ", "half", "swp")) or (machine or "").startswith(("aarch64", "arm")):
        cores = [core_named(name) for name in names]
        processors = {
            number: {"cpu implementer": hex(core.implementer), "cpu part": hex(core.part)}
            for number, core in enumerate(filter(None, cores if all(cores) else []))
        }
        common = {"cpu architecture": "8", "features": flags}
        names = [" + ".join(dict.fromkeys(names))]
    else:
        vendors = (entry.value.strip() for entry in block if entry.value.strip() in _VENDORS)
        common |= {"vendor_id": next(vendors, "")}
        common |= {"flags": flags} if flags else {}
    if names and names[0]:
        common |= {"model name": names[0], "cpu": names[0]}
    model = identify(Cpuinfo(processors, common), machine, None)
    # POWER's extensions follow from its name. For others, no list means no knowledge.
    is_listed = listed or "isa" in common or model.power_generation
    return replace(model, isa=model.isa if is_listed else None, vendor=model.vendor or None)
