"""One answer for a package on a host."""

import itertools
from collections.abc import Iterable, Mapping, Sequence
from functools import cache

from probecore._check.answers import best, worst
from probecore._check.packages.gpu_rules import GpuRules, is_gpu_code
from probecore._check.packages.host_rules import HostRules
from probecore._check.packages.links import Family, Links
from probecore._check.packages.model import RUNS, Binary, Finding, Package, PackageVerdict
from probecore._check.packages.wording import in_words
from probecore._check.survey import Result
from probecore._formats.libraries import is_for_the_cpu, is_one_of_a_set, is_optional
from probecore._hardware.links import computing_cards
from probecore._model.descriptor import HOST_KINDS
from probecore._model.inventory import Inventory
from probecore._model.requirements import Kernel
from probecore._model.words import some_of

_MOST_ALTERNATIVES = 3


def verdicts_on(
    package: Package,
    hosts: Sequence[tuple[str, Inventory]],
    surveys: Mapping[Kernel, Sequence[Result]],
    every_device: bool = False,
    is_this_machine: bool = False,
) -> list[PackageVerdict]:
    """One for each host. `surveys` hold the results of the package's kernels on them all."""
    by_host: dict[str, dict[Kernel, list[Result]]] = {name: {} for name, _ in hosts}
    for kernel in dict.fromkeys(package.kernels):
        for result in surveys[kernel]:
            by_host[result.host].setdefault(kernel, []).append(result)
    return [
        _Trial(
            package,
            HostRules(inventory, is_this_machine),
            GpuRules(by_host[name], every_device),
            _has_a_gpu(inventory),
        ).verdict(name)
        for name, inventory in hosts
    ]


def _has_a_gpu(inventory: Inventory) -> bool:
    cards = (card for card in computing_cards(inventory.hardware) if card.kind == "gpu")
    return any(cards) or any(device.kind not in HOST_KINDS for device in inventory)


class _Trial:
    def __init__(self, package: Package, host: HostRules, gpu: GpuRules, has_a_gpu: bool) -> None:
        self._package, self._host, self._gpu, self._has_a_gpu = package, host, gpu, has_a_gpu
        self._binaries = self._for_this_system(package.binaries)
        self._links = Links(self._binaries, package.borrowed or {})
        self._main = self._main_binary()
        self._code = self._code_in(self._links.loaded_with(self._binaries))
        self._is_any_taken = any(map(gpu.is_taken, self._code))
        self._of_binary = cache(self._judge_binary)

    def verdict(self, host: str) -> PackageVerdict:
        findings = self._host.of_label(self._package.label)
        if _answer(findings) != "no":  # after that, the rest would only be noise
            families = self._links.families(lambda root: bool(self._code_in([root])))
            loads_any = any(map(self._loads, itertools.chain(*families)))
            for family in families:
                is_main = self._main in self._links.loaded_with(family)
                findings += self._of_family(family, is_main=not loads_any or is_main)
            findings = self._with_loose(findings)
            findings += (Finding("unknown", "not read", text) for text in self._package.doubts)
        answer = _answer(findings)
        deciding = [item for item in findings if item.answer == answer]
        reasons = in_words(self._package, deciding)
        running = {
            d.id: d
            for f in deciding
            if f.text in (RUNS, "")
            for d in f.devices
            if f.answer == "yes"
        }
        uses_a_gpu = any(is_gpu_code(k) or self._gpu.is_taken(k) for k in self._package.kernels)
        if answer == "yes" and not (self._code or any(item.text == RUNS for item in deciding)):
            reasons.insert(0, self._without_code(uses_a_gpu))
        return PackageVerdict(
            self._package,
            host,
            answer,
            tuple(reasons),
            not_checked=tuple(dict.fromkeys([*self._gpu.not_checked, *self._host.not_checked])),
            causes=frozenset(item.cause for item in deciding if answer != "yes"),
            runs_on=tuple(running.values()),
            uses_a_gpu=uses_a_gpu,
        )

    def _without_code(self, uses_a_gpu: bool) -> str:
        if any(map(is_gpu_code, self._package.kernels)):
            return "It holds no GPU code that it cannot do without."
        return f"It holds no GPU code{', and its runtime suits the driver' if uses_a_gpu else ''}."

    def _main_binary(self) -> Binary | None:
        """The largest with GPU code, or else one that is most of the package."""
        essential = [item for item in self._binaries if not self._is_optional(item)]
        half = sum(item.size for item in essential) / 2
        candidates = [item for item in essential if any(map(is_gpu_code, item.kernels))]
        candidates = candidates or [item for item in essential if item.size > half]
        return max(candidates, key=lambda item: item.size, default=None)

    def _for_this_system(self, binaries: Sequence[Binary]) -> Sequence[Binary]:
        """Packages hold helpers for other systems, and portable ones launchers for every CPU."""
        native = [item for item in binaries if not self._host.is_for_another_system(item)]
        if not self._package.label.is_portable:
            return native or binaries
        return [
            b
            for b in native
            if not b.linkage or b.linkage.is_library or not self._host.of_binary(b)
        ]

    def _loads(self, root: Binary) -> bool:
        findings = (f for item in self._links.loaded_with([root]) for f in self._of_binary(item))
        return not any(finding.keeps_from_loading for finding in findings)

    def _of_family(self, family: Family, is_main: bool) -> list[Finding]:
        """One must fit. A build for the CPU does not make up for one that lacks this host's GPU."""
        code = {root: self._code_in(self._links.loaded_with([root])) for root in family}
        plain = [root for root in family if not code[root]]
        taken = [root for root in family if any(map(self._gpu.is_taken, code[root]))]
        for_a_gpu = [root for root in family if code[root]]
        if taken:
            common = [root for root in plain if not is_for_the_cpu(root.name)]
            return self._best(taken, is_main) + self._best(common, is_main=False)
        if not for_a_gpu or self._is_any_taken:  # its code is for another kind of machine
            return self._best(plain, is_main)
        if not self._has_a_gpu and (for_the_cpu := [r for r in plain if is_for_the_cpu(r.name)]):
            remark = (
                f"There is no GPU, so it has only {some_of(r.name for r in for_the_cpu)} to use."
            )
            return [Finding("yes", "", remark), *self._best(for_the_cpu, is_main)]
        return self._best(for_a_gpu, is_main)

    def _best(self, roots: Sequence[Binary], is_main: bool) -> list[Finding]:
        outcomes = [self._of_root(root, is_main) for root in roots]
        answer = best(map(_answer, outcomes))
        equals = [outcome for outcome in outcomes if _answer(outcome) == answer]
        if answer == "yes":
            whole = [found for found in equals if not any(f.keeps_from_loading for f in found)]
            return [finding for outcome in whole or equals for finding in outcome]
        closest = sorted(equals, key=lambda found: sum(item.answer == answer for item in found))
        return [finding for outcome in closest[:_MOST_ALTERNATIVES] for finding in outcome]

    def _of_root(self, root: Binary, is_main: bool) -> list[Finding]:
        """What cannot load is fatal in the package's main library. Another may be a plug-in."""
        findings = [f for item in self._links.loaded_with([root]) for f in self._of_binary(item)]
        if not (blockers := [item for item in findings if item.keeps_from_loading]):
            return findings
        if not is_main:
            return [_of_a_plug_in(item) for item in blockers]
        # An emulator may run code for another machine, but nothing stands in for a library.
        return [
            item
            if item.subject and self._host.of_binary(item.subject)
            else item._replace(answer="no")
            for item in blockers
        ] + [item for item in findings if item not in blockers]

    def _judge_binary(self, binary: Binary) -> list[Finding]:
        findings = self._host.of_binary(binary)
        if any(item.keeps_from_loading for item in findings):
            return findings
        is_installed = self._package.borrowed is not None
        findings += self._host.of_links(binary, self._links.elsewhere[binary], is_installed)
        if self._is_any_taken and not any(map(self._gpu.is_taken, binary.kernels)):
            return findings
        on_gpus = self._gpu.of_kernels(binary.kernels, binary)
        if self._is_optional(binary):
            return findings + [_optional(item) for item in on_gpus if item.answer != "yes"]
        is_own = binary.owner in (None, self._package.label.name)
        return findings + [item for item in on_gpus if item.answer != "yes" or is_own]

    def _with_loose(self, findings: list[Finding]) -> list[Finding]:
        """Its libraries decide before its loose kernels, which it may or may not use."""
        name = self._package.label.name
        loose = [k for k in self._package.loose if not is_optional(k.member or "", name)]
        has_libraries = bool(self._code) or any(
            self._gpu.is_taken(kernel) for item in self._binaries for kernel in item.kernels
        )
        if not has_libraries:
            return findings + self._gpu.of_kernels(loose, None)
        usable = [kernel for kernel in loose if kernel.language and self._gpu.is_taken(kernel)]
        if self._code and usable and not self._is_any_taken:
            doubt = "No device takes its libraries' code, and nothing says if it can do without."
            on_host = [f for item in self._binaries for f in self._host.of_binary(item)]
            return [
                *on_host,
                Finding("unknown", "device", doubt),
                *self._gpu.of_kernels(usable, None),
            ]
        sets = self._gpu.of_kernels(list(filter(is_one_of_a_set, usable)), None)
        doubt = "Its libraries may load the files of kernels beside them, and none of those fits."
        findings += (
            item._replace(answer="unknown", text=f"{doubt} {item.text}")
            for item in sets[:1]
            if item.answer != "yes"
        )
        if loose:
            self._gpu.not_checked.append("whether it uses its loose kernels and static libraries")
        return findings

    def _is_optional(self, binary: Binary) -> bool:
        return is_optional(binary.name, self._package.label.name) and self._binaries != [binary]

    def _code_in(self, binaries: Iterable[Binary]) -> list[Kernel]:
        essential = (item for item in binaries if not self._is_optional(item))
        return [kernel for item in essential for kernel in item.kernels if is_gpu_code(kernel)]


def _answer(findings: Iterable[Finding]) -> str:
    return worst(item.answer for item in findings)


def _of_a_plug_in(blocker: Finding) -> Finding:
    linkage = blocker.subject and blocker.subject.linkage
    if blocker.answer == "yes" or (blocker.answer == "no" and linkage and not linkage.is_library):
        return _optional(blocker)
    return blocker._replace(answer="unknown", text=f"{blocker.text} It may be an optional part.")


def _optional(finding: Finding) -> Finding:
    return finding._replace(answer="yes", text=f"{finding.text} The rest works without it.")
