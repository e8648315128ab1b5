"""Another machine's `proc/` and `sys/`, or a text about its CPU."""

import os
from dataclasses import replace

from probe_cpu._cpuinfo import without_noise
from probe_cpu._facts import Facts
from probe_cpu._linux import read_root
from probe_cpu._pasted.cpuinfo import mended
from probe_cpu._pasted.entries import entries_in
from probe_cpu._pasted.flag_lists import FlagList
from probe_cpu._pasted.machine import Machine, doubted, read_text
from probe_cpu._root import FolderRoot
from probecore import InputError
from probecore.hookspecs import Dump, report_problem

_CPU_FILES = ("proc/cpuinfo", "sys/devices/system/cpu")


class _CapturedRoot(FolderRoot):
    """Where there is no sys/, the cpuinfo may have been pasted into its place."""

    pasted_flags: FlagList | None = None

    def _text(self, path: str) -> str:
        text = super()._text(path)
        if path == "/proc/cpuinfo" and not self.has_sys:
            text, self.pasted_flags = mended(list(entries_in(without_noise(text).split("\n"))))
        return text


def read_machine(dump: Dump) -> Machine | None:
    if not dump.path.is_dir():
        return read_text(dump.lines)
    facts = _read_folder(dump)
    return Machine(facts) if facts else None


def _read_folder(dump: Dump) -> Facts | None:
    if not any(os.path.lexists(dump.path / name) for name in _CPU_FILES):
        return None
    root = _CapturedRoot(dump)
    facts = read_root(root)
    root.failures.report()
    if not (facts.model.name or facts.model.architecture or facts.topology.logical_cpus):
        raise InputError(
            "neither proc/cpuinfo nor sys/devices/system/cpu describes a CPU "
            "(links that lead out of the folder are not followed)"
        )
    has_a_model = facts.model.name or facts.model.isa  # RISC-V's cpuinfo has no name
    if root.has_cut_flags or not (has_a_model or "/proc/cpuinfo" in root.failures):
        report_problem(
            "missing_file",
            "proc/cpuinfo is absent or cut short, so some facts about the CPU are unknown",
            "Capture the tree again.",
        )
    return replace(facts, model=doubted(facts.model, root.pasted_flags))
