"""Which of archspec's targets a CPU runs. archspec's own detection would read this machine."""

from typing import NamedTuple

from archspec.cpu import TARGETS, Microarchitecture

from probe_cpu._arm_flags import BASELINES, baseline_flags
from probe_cpu._design import known_design
from probe_cpu._facts import Model


class Match(NamedTuple):
    best: str | None = None
    targets: list[str] | None = None  # those whose code it runs, best first
    unknown_targets: list[str] | None = None  # those that need what the source cannot show


def match(model: Model) -> Match:
    family = _family(model.architecture)
    if not family or not (model.isa or model.design):
        return Match()
    fitting = [target for target in family if _fits(target, model)]
    best = _best(sorted(fitting, key=_rank, reverse=True), model)
    if model.is_byte_order_assumed:
        return Match(best.name)
    runnable = {each.name: each for target in fitting for each in (target, *target.ancestors)}
    if model.architecture == "x86_64":  # here a target need not have its ancestors' features
        runnable = {target.name: target for target in fitting}
    runnable |= {target.name: target for target in family if _has_baseline(target, model)}
    names = [target.name for target in sorted(runnable.values(), key=_rank, reverse=True)]
    if best.ancestors:
        names = list(dict.fromkeys([best.name, *names]))
    # The table is the last word on an ARM design that it has, unless flags of that are unknown.
    is_cut = model.is_kernels_list and model.isa and model.isa.unknown and known_design(model)
    is_settled = model.architecture == "aarch64" and best.ancestors and not is_cut
    doubtful = [] if is_settled else [target for target in family if _may_fit(target, model)]
    if model.architecture == "aarch64":
        doubtful += [ancestor for target in doubtful for ancestor in target.ancestors]
    unknown = {target.name for target in (*doubtful, *_family(model.emulates))}
    return Match(best.name, names, sorted(unknown.difference(names)))


def _family(architecture: str | None) -> list[Microarchitecture]:
    return [target for target in TARGETS.values() if target.family.name == architecture]


def _rank(target: Microarchitecture) -> tuple[int, int]:
    return len(target.ancestors), len(target.features)


def _fits(target: Microarchitecture, model: Model) -> bool:
    if not target.ancestors:
        return True
    if model.power_generation:
        return bool(target.generation <= model.power_generation)
    if model.design:
        return _is_named(target, model.design)
    # Without features, as for armv8.2a, the table gives nothing to test.
    if not target.features or not model.isa or target.vendor not in (model.vendor, "generic"):
        return False
    return bool(target.features <= model.isa.usable | model.isa.after_opt_in)


def _may_fit(target: Microarchitecture, model: Model) -> bool:
    """Whether all that is missing are things that the source cannot show."""
    if not model.isa:
        return False
    if target.name in BASELINES:
        return all(map(model.isa.may_have, baseline_flags(target)))
    if not target.features or (model.vendor and target.vendor not in (model.vendor, "generic")):
        return False
    return all(map(model.isa.may_have, target.features))


def _has_baseline(target: Microarchitecture, model: Model) -> bool:
    if not model.isa or target.name not in BASELINES:
        return False
    return baseline_flags(target) <= model.isa.usable


def _is_named(target: Microarchitecture, design: str) -> bool:
    if design[0] == target.name[0] == "m" and design[1:].isdigit() and target.name[1:].isdigit():
        return int(target.name[1:]) <= int(design[1:])  # Apple's newest may not be in the table
    return bool(target.name == design)


def _best(ranked: list[Microarchitecture], model: Model) -> Microarchitecture:
    generic = next(target for target in ranked if target.vendor == "generic")
    if model.arm_parts:
        fallback = generic
        if model.vendor == "Apple":  # the table has one part a generation, and Apple has many
            fallback = max(reversed(ranked), key=lambda target: len(target.features))
        # Many ARM designs have equal features; only the part number says which this is.
        parts = (target for target in ranked if getattr(target, "cpu_part", "") in model.arm_parts)
        return next(parts, fallback)
    # With one minor feature off in firmware, x86_64_v3 says more than a ten-year-old design.
    return next((target for target in ranked if generic in target.ancestors), generic)
