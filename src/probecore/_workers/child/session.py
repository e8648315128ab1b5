"""One loaded plugin, and what every task does with it: contain its faults, and check its values."""

import traceback
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import TypeVar

import msgspec

from probecore._discovery.importing import PLUGIN_FAULTS
from probecore._host.exhaustion import how_to_get_more, resource_lacking
from probecore._model.descriptor import DeviceDescriptor
from probecore._model.errors import BackendUnavailable
from probecore._model.installed import Plugin
from probecore._model.inventory import DeviceRecord, Host, Problem
from probecore._model.problems import Implies, implications
from probecore._model.profile import DeviceProfile
from probecore._model.validation import InvalidResult, validated
from probecore._model.words import encodable_text
from probecore._workers.child.loading import LoadedHooks, load_hooks, problem_from
from probecore._workers.messages import Entered, Event, Failed, Left, Listed, Reported, Traceback

T = TypeVar("T")


class Session:
    def __init__(self, plugin: Plugin, send: Callable[[Event], None]) -> None:
        self.plugin = plugin
        self.send = send
        self.avoid: Sequence[str] = ()  # of the present task
        # By index, with the `variant` that the plugin gave. It may look a device up by that.
        self.for_hooks: dict[int, DeviceDescriptor] = {}
        self.measurable: list[DeviceDescriptor] | None = None  # once it is ready to measure
        self.loads_on: DeviceDescriptor | None = None

    @cached_property
    def hooks(self) -> LoadedHooks:
        return load_hooks(self.plugin)

    def report(self, problem: Problem) -> None:
        lack = resource_lacking(problem.message)
        if lack and Implies.MAY_HIDE_DEVICES in implications(problem):  # no driver's fault, then
            problem = Problem(code="exhausted", message=problem.message, fix=how_to_get_more(lack))
        self.send(Reported(encodable(problem)))

    def fail(self, error: BaseException, doing: str) -> None:
        self._send_traceback(error)
        problem = encodable(problem_from(error, self.plugin, doing))
        self.send(Failed(problem, unavailable=isinstance(error, BackendUnavailable)))

    @contextmanager
    def contained(self, doing: str) -> Iterator[None]:
        """Turn a fault in the block into a problem, and carry on after the block."""
        try:
            yield
        except PLUGIN_FAULTS as error:
            self._send_traceback(error)
            self.report(problem_from(error, self.plugin, doing))

    def in_step(self, step: Entered, work: Callable[[], T]) -> T | None:
        if step.key in self.avoid:
            return None
        self.send(step)
        try:
            return work()
        finally:
            self.send(Left())

    def isolated(self, name: str, work: Callable[[], T], fix: str | None) -> T | None:
        name, fix = encodable_text(str(name)), fix and encodable_text(str(fix))
        return self.in_step(Entered(name, name, fix), work)

    def accept_device(self, value: object, hook: str) -> DeviceDescriptor:
        device = validated(value, DeviceDescriptor, hook)
        self._require_own_backend(device.backend, hook)
        return device

    def accept_profile(self, value: object, hook: str) -> DeviceProfile:
        profile = validated(value, DeviceProfile, hook)
        self._require_own_backend(profile.backend, hook)
        return profile

    def send_devices(
        self, devices: Sequence[DeviceDescriptor], host: Host | None = None
    ) -> dict[str, DeviceDescriptor]:
        """Send the listing, and return the first device of each class, by class id."""
        firsts: dict[str, DeviceDescriptor] = {}
        records = []
        for device in devices:
            device_id, class_id = (
                f"{device.backend}:{device.device_index}",
                device.equivalence_key.id,
            )
            firsts.setdefault(class_id, device)
            records.append(
                DeviceRecord(id=device_id, class_id=class_id, **msgspec.structs.asdict(device))
            )
        self.send(Listed(tuple(records), host))
        return firsts

    def _send_traceback(self, error: BaseException) -> None:
        if not isinstance(error, BackendUnavailable):  # which is an answer, and no fault
            self.send(Traceback("".join(traceback.format_exception(error)).rstrip()))

    def _require_own_backend(self, backend: str, hook: str) -> None:
        if backend != self.plugin.name:
            raise InvalidResult(
                f"{hook} gave backend={backend!r}, but the entry point is {self.plugin.name!r}"
            )


def encodable(problem: Problem) -> Problem:
    fields = msgspec.structs.asdict(problem)
    texts = {name: encodable_text(text) for name, text in fields.items() if isinstance(text, str)}
    return msgspec.structs.replace(problem, **texts)
