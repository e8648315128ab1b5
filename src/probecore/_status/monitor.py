"""Reading the status of a machine, once or again and again from workers that stay up."""

from collections.abc import Iterable, Sequence
from functools import partial
from typing import Self

from probecore._discovery.plugins import installed
from probecore._host.identity import describe_host
from probecore._model.deadline import DEFAULT_TIMEOUT, Deadline, require_timeout
from probecore._model.errors import InputError
from probecore._model.inventory import Device, Inventory
from probecore._model.status import DeviceStatus, Status, completed_by
from probecore._status import cards, vanished
from probecore._status.backend import BackendReader
from probecore._status.host import HostReader
from probecore._storage.folders import saved_machine_path
from probecore._workers.asking import Supervisor
from probecore._workers.threads import run_in_threads


def is_live(inventory: Inventory) -> bool:
    """Whether it was probed here, and not read from a snapshot or a dump."""
    return (
        not (saved_machine_path() or inventory.created_at or inventory.source)
        and inventory.host.name == describe_host()["name"]
    )


class Monitor:
    """Its workers start when they are first needed, and end with its `with` block."""

    def __init__(self, inventory: Inventory, timeout: float = DEFAULT_TIMEOUT) -> None:
        require_timeout(timeout)
        if not is_live(inventory):
            raise InputError(
                "a saved machine has no status: that is asked of the devices themselves"
            )
        self._inventory = inventory
        self._timeout = timeout
        self._host = HostReader()
        self._supervisor = Supervisor(installed())
        self._readers = {
            backend.name: BackendReader(self._supervisor, plugin, backend)
            for backend in inventory.backends
            if (plugin := self._supervisor.installed.backends.get(backend.name))
        }

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._supervisor.__exit__(*exception)

    def read(self, devices: Iterable[Device] | None = None) -> Status:
        """The rows of `devices`, by default all. Any route to their cards may be asked."""
        wanted = list(self._inventory if devices is None else devices)
        routes = cards.routes_to(wanted, self._inventory)
        answers = self._ask([card for card in routes if not cards.is_the_host(card)])
        rows: dict[str, DeviceStatus] = {}
        for card in routes:
            shared = answers.get(card[0].id, DeviceStatus())
            rows |= cards.rows_of(card, self._host.applied_to(card, shared))
        found = Status(
            devices=tuple(rows[device.id] for device in wanted),
            problems=vanished.unlisted_cards(self._inventory),
        )
        vanished.correct_cache(found, self._inventory)
        return found

    def _ask(self, routes: Sequence[Sequence[Device]]) -> dict[str, DeviceStatus]:
        """By the id of each card's first route. The next is asked only if that cannot answer."""
        answers = {card[0].id: DeviceStatus() for card in routes}
        for turn in range(max(map(len, routes), default=0)):
            asked = {
                card[turn].id: card
                for card in routes
                if turn < len(card) and not cards.is_settled(answers[card[0].id])
            }
            for device_id, answer in self._side_by_side([c[turn] for c in asked.values()]).items():
                first = asked[device_id][0].id
                answers[first] = completed_by(answers[first], answer)
        return answers

    def _side_by_side(self, devices: Sequence[Device]) -> dict[str, DeviceStatus]:
        deadline = Deadline(self._timeout)
        jobs = [
            partial(reader.read, own, deadline)
            for name, reader in self._readers.items()
            if (own := [device for device in devices if device.backend == name])
        ]
        return {key: row for rows in run_in_threads(jobs) for key, row in rows.items()}
