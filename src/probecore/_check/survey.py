"""Checking many kernels against the devices of many hosts."""

from collections.abc import Collection, Hashable, Iterable, Sequence
from typing import NamedTuple

from probecore._check.absent import of_an_absent_device
from probecore._check.candidates import chips_for, of_chip, takers
from probecore._check.cards import stand_ins
from probecore._check.check import Checker, Rule, plan_for
from probecore._check.findings import Ledger
from probecore._check.host_memory import memory_of, with_host_limit
from probecore._check.unasked import Named
from probecore._formats.cards import JUDGED_BY_CHIP
from probecore._model.errors import UnknownDevice
from probecore._model.inventory import Device, Inventory
from probecore._model.problems import may_hide_a_device
from probecore._model.requirements import Kernel
from probecore._model.verdict import Verdict


class Result(NamedTuple):
    host: str
    device: Device | None  # None: the host has no device to ask
    verdict: Verdict


def require_devices(wanted: Collection[str], inventories: Sequence[Inventory]) -> None:
    """A backend with a fault may have any device."""
    if not wanted:
        return
    known = dict.fromkeys(device.id for inventory in inventories for device in inventory)
    for inventory in inventories:
        for language in JUDGED_BY_CHIP:
            known |= dict.fromkeys(device.id for device in stand_ins(inventory, language))
    faulty = {b.name for item in inventories for b in item.backends if may_hide_a_device(b)}
    for device_id in wanted:
        if device_id not in known and device_id.partition(":")[0] not in faulty:
            raise UnknownDevice(device_id, known)


def survey(
    kernel: Kernel,
    hosts: Sequence[tuple[str, Inventory]],
    wanted: Collection[str] = (),
    every_device: bool = False,
    backends_were_named: bool = False,
) -> list[Result]:
    """The verdict of each device that takes the kernel, or of each that is `wanted` by id.

    A device that a fault may hide gets a result too, if its answer could change the host's.
    """
    return survey_all([kernel], hosts, wanted, every_device, backends_were_named)[kernel]


def survey_all(
    kernels: Iterable[Kernel],
    hosts: Sequence[tuple[str, Inventory]],
    wanted: Collection[str] = (),
    every_device: bool = False,
    backends_were_named: bool = False,
) -> dict[Kernel, list[Result]]:
    """The `survey` of each kernel, far sooner. Kernels with equal needs share one list."""
    firsts: dict[Hashable, Kernel] = {}
    alike = {item: firsts.setdefault((item.language, item.requires), item) for item in kernels}
    named = {b.name for _, item in hosts for b in item.backends} if backends_were_named else None
    surveyor = _Surveyor(list(firsts.values()), wanted, every_device, named)
    for host, inventory in hosts:
        surveyor.visit(host, with_host_limit(inventory))
    results = dict(zip(firsts.values(), surveyor.results, strict=True))
    return {kernel: results[first] for kernel, first in alike.items()}


class _Surveyor:
    """Goes host by host, so that what is learnt of a profile is used at once and then dropped."""

    def __init__(
        self, kernels: list[Kernel], wanted: Collection[str], every_device: bool, named: Named
    ) -> None:
        self.results: list[list[Result]] = [[] for _ in kernels]
        self._kernels, self._wanted, self._named = kernels, wanted, named
        self._open_answer = "yes" if every_device else "no"  # which one more device could change
        rules: dict[Hashable, Rule] = {}
        self._plans = [plan_for(kernel.requires, rules) for kernel in kernels]
        self._ledger = Ledger()
        self._verdicts: dict[Hashable, list[Verdict]] = {}
        self._seen: list[Device] = []  # kept, so that no other object gets the id of one
        # Kernels of one language and targets are for the same devices.
        self._kinds: dict[Hashable, list[int]] = {}
        for number, kernel in enumerate(kernels):
            key = kernel.language, kernel.requires.language, kernel.requires.targets
            self._kinds.setdefault(key, []).append(number)

    def visit(self, host: str, inventory: Inventory) -> None:
        checkers: dict[int, Checker] = {}
        for numbers in self._kinds.values():
            kernel = self._kernels[numbers[0]]
            devices, chips = self._to_ask(kernel, inventory)
            columns = [self._column(item, numbers, checkers) for item in devices + chips]
            known: dict[tuple[int, ...], list[Result]] = {}
            for place, number in enumerate(numbers):
                verdicts = [column[place] for column in columns]
                if (key := tuple(map(id, verdicts))) not in known:
                    known[key] = self._results(kernel, host, inventory, devices, chips, verdicts)
                self.results[number] += known[key]

    def _to_ask(self, kernel: Kernel, inventory: Inventory) -> tuple[list[Device], list[Device]]:
        devices = takers(kernel, inventory)
        chips = [] if devices else chips_for(kernel, inventory, self._named)
        if not self._wanted:
            return devices, chips
        chips = [item for item in chips if item.id in self._wanted]
        others = set(self._wanted).difference(item.id for item in chips)
        return [item for item in inventory if item.id in others], chips

    def _column(
        self, device: Device, numbers: list[int], checkers: dict[int, Checker]
    ) -> list[Verdict]:
        """The device's verdict on each of these kernels. A class shares its profile."""
        key = id(device.profile), device.driver_version, memory_of(device), numbers[0]
        if key not in self._verdicts:
            self._seen.append(device)
            if id(device) not in checkers:
                checkers[id(device)] = Checker(device, self._ledger)
            check = checkers[id(device)].check
            self._verdicts[key] = [check(self._plans[number]) for number in numbers]
        return self._verdicts[key]

    def _results(
        self,
        kernel: Kernel,
        host: str,
        inventory: Inventory,
        devices: list[Device],
        chips: list[Device],
        verdicts: list[Verdict],
    ) -> list[Result]:
        found = [
            Result(host, device, verdict)
            for device, verdict in zip(devices, verdicts, strict=False)
            # A format may find that the device takes only another dialect of its language.
            if self._wanted or not (verdict.missing and verdict.missing[0].name == "language")
        ]
        devices = [result.device for result in found if result.device]
        for chip, verdict in zip(chips, verdicts[len(verdicts) - len(chips) :], strict=True):
            found.append(Result(host, chip, of_chip(verdict, chip, inventory)))
        if all(result.verdict.answer == self._open_answer for result in found):
            absent = of_an_absent_device(
                kernel, inventory, self._named, self._wanted, devices, chips
            )
            if absent is not None:
                found.append(Result(host, None, absent))
        return found
