"""A list of flags that was wrapped or cut. A part of it must not pass for the whole."""

import itertools
import re
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from probe_cpu._arm_flags import IN_HWCAPS, baseline_flags
from probe_cpu._design import known_design
from probe_cpu._facts import Model
from probe_cpu._pasted.entries import Entry
from probe_cpu._unlisted import flags_of_simple_cores
from probe_cpu._x86_designs import x86_design
from probe_cpu._x86_flags import IN_CPUID, IN_LINUX_ORDER, LAST_IN_LINUX, ONLY_IN_LINUX

_X86_FLAGS = IN_CPUID | ONLY_IN_LINUX | {"sse3"}
_KNOWN = _X86_FLAGS | {*IN_HWCAPS}
_STARTS = {flag[:size] for flag in _KNOWN for size in range(1, len(flag))}
_LONGEST = max(map(len, _KNOWN))
_FLAGS_ONLY = re.compile(r"[a-z0-9_ \t]*")
_MARK_OF_A_CUT = re.compile(r"[^a-z0-9_,\s]")  # such as dots, a remark, or a pager's arrow
_BREAKS_THAT_SHOW_A_WIDTH = 4


class FlagList(NamedTuple):
    flags: tuple[str, ...]
    unsure: frozenset[str]  # pieces at the ends of lines, and what they may have been together
    is_cut: bool  # if not, it may be cut all the same
    margin: int | None  # where its first line was wrapped or cut


def read_flags(entry: Entry) -> FlagList:
    first, *after_a_mark = _MARK_OF_A_CUT.split(entry.value.replace("**", ""), maxsplit=1)
    more = [] if after_a_mark else list(itertools.takewhile(_goes_on, entry.more))
    lines = [entry.line, *more]
    words = [first.replace(",", " ").split(), *(line.split() for line in more)]
    rejoined, unsure = _rejoined(lines, words)
    flags = [flag for word in rejoined for flag in _flags_in(word)]
    if "sse4_1" in flags and "lm" not in flags:  # no such processor lacks 64 bits
        unsure.add("lm")
    ends_in_a_piece = bool(flags) and flags[-1] in _STARTS and flags[-1] not in _KNOWN
    is_cut = ends_in_a_piece or bool(after_a_mark)
    return FlagList(
        flags=tuple(flags[:-1] if ends_in_a_piece else flags),
        unsure=frozenset(unsure),
        is_cut=is_cut,
        margin=len(entry.line) if more or is_cut else None,
    )


def _flags_in(word: str) -> Sequence[str]:
    """Markdown's emphasis may be around a flag, and two may have lost the space between them."""
    word = word.strip("_")
    if word in _KNOWN or word in _STARTS:
        return [word]
    halves = ((word[:place], word[place:]) for place in range(3, min(len(word) - 2, _LONGEST)))
    return next((pair for pair in halves if _KNOWN.issuperset(pair)), [word] if word else [])


def _goes_on(line: str) -> bool:
    """Prose may follow the list at once."""
    words = line.split()
    return bool(_FLAGS_ONLY.fullmatch(line)) and (
        len(words) <= 2 or sum(word in _KNOWN for word in words) * 3 >= len(words) - 2
    )


def _rejoined(lines: Sequence[str], words: Sequence[list[str]]) -> tuple[list[str], set[str]]:
    """Mail wraps between words, but lscpu and `fold` wrap anywhere, and editors trim spaces."""
    width = max(map(len, lines))
    indent = min((len(line) - len(line.lstrip()) for line in lines[1:]), default=0)
    pairs = [(above[-1], below[0]) for above, below in itertools.pairwise(words) if above]
    are_all_full = all(len(line) >= width - 1 for line in lines[:-1])
    wraps_anywhere = any(_is_one_flag(*pair) for pair in pairs) or (
        are_all_full and len(pairs) >= _BREAKS_THAT_SHOW_A_WIDTH
    )
    flags, unsure = list(words[0]), set()
    for above, below, (start, *rest) in zip(lines, lines[1:], words[1:], strict=False):
        end = flags[-1] if flags else ""
        has_a_space = len(above) < width or above[-1].isspace() or below[indent].isspace()
        if _is_one_flag(end, start) or (wraps_anywhere and not has_a_space):
            flags[-1:] = [end + start]
        elif has_a_space or ({end, start} <= _KNOWN and end + start not in _KNOWN):
            flags.append(start)
        else:
            unsure |= {end, start, end + start}
            flags[-1:] = [flag for flag in (end, start) if flag in _KNOWN]
        flags += rest
    return flags, unsure.difference(flags)


def _is_one_flag(end: str, start: str) -> bool:
    return end + start in _KNOWN and not {end, start} <= _KNOWN


def with_doubts(model: Model, listed: FlagList) -> tuple[Model, bool]:
    """The model with the flags that the list may have lost as unknown, and whether to say so.

    Linux lists flags in a fixed order, so one that is missing before the last is really absent.
    """
    if model.isa is None or model.architecture not in ("x86", "x86_64", "aarch64"):
        return model, False
    is_arm = model.architecture == "aarch64"
    order = IN_HWCAPS if is_arm else IN_LINUX_ORDER
    reached = max((order.index(flag) for flag in {*listed.flags} if flag in order), default=-1)
    later = frozenset(order[reached + 1 :])
    expected = _flags_of_its_design(model)
    # Some flags have no fixed place, but all of those come before avx512vbmi.
    unplaced = IN_CPUID.difference(order, listed.flags) if "avx512vbmi" in later else frozenset()
    lacks_its_own = bool(expected and (later | unplaced) & expected)
    may_go_on = expected is None and ("sve" in later if is_arm else later >= LAST_IN_LINUX)
    unknown, usable = listed.unsure, model.isa.usable
    if listed.is_cut or lacks_its_own or may_go_on:
        unknown |= later if is_arm else _X86_FLAGS.difference(order[: reached + 1])
        unknown |= {*listed.flags}  # those that are not usable may only have lost what they need
        usable -= _STARTS.intersection(listed.flags[-1:]).difference(listed.flags[:-1])
    unknown = unknown.difference(usable, model.isa.after_opt_in)
    if not unknown:
        return model, False
    isa = replace(model.isa, usable=usable, unknown=model.isa.unknown | unknown, disabled=None)
    # Only the flag lm tells 64 bits from 32.
    architecture = None if model.architecture == "x86" and "lm" in unknown else model.architecture
    # The list of a plain virtual CPU ends early, and nothing that matters can follow without AVX.
    is_plain = not is_arm and not isa.may_have("avx")
    is_worth_saying = listed.is_cut or lacks_its_own or bool(listed.unsure) or not is_plain
    return replace(model, architecture=architecture, isa=isa), is_worth_saying


def _flags_of_its_design(model: Model) -> frozenset[str] | None:
    design = known_design(model)
    if model.architecture == "aarch64":
        known = design and frozenset(design.features | baseline_flags(design))
        return known or flags_of_simple_cores(model)
    # A design that merely extends one of archspec's has flags that we cannot name.
    if not (design and design.name == x86_design(model)):
        return None
    return frozenset(design.features) - {"flush_l1d"}  # which is for kernels, and often hidden
