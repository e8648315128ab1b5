"""Measuring classes or cards, one at a time: routes to one card would disturb each other."""

from collections.abc import Iterable, Sequence

import msgspec

from probecore._hardware.routes import card_of, routes_like
from probecore._judge import store
from probecore._judge.figures import Figures
from probecore._judge.run import Progress, Run
from probecore._model.deadline import DEFAULT_TIMEOUT, require_timeout
from probecore._model.details import runs_kernels
from probecore._model.errors import InputError
from probecore._model.inventory import (
    Backend,
    Device,
    Inventory,
    require_inventory,
    route_preference,
)
from probecore._probe.api import probe
from probecore._storage.folders import saved_machine_path

Records = dict[str, store.Record]


def judge(
    inventory: Inventory | None = None,
    *,
    refresh: bool = False,
    timeout: float = DEFAULT_TIMEOUT,
    progress: Progress | None = None,
    each: bool = False,
    devices: str | Iterable[str] | None = None,
) -> Inventory:
    """Measure the classes that have no figures yet, and store those.

    Returns `inventory`, by default this machine's, with `classes[i].measurements` filled in and
    what went wrong among its backends' problems. `refresh` measures again. `timeout` is the time
    that each step has. `progress` is called with a class and what is being done to it.

    `each` measures every card instead, through its first route that can, and fills in
    `devices[i].measurements` too. `devices` does so for just the devices with these ids. The class
    that `progress` gets then holds only the device at hand.
    """
    require_timeout(timeout)
    require_inventory(inventory)
    inventory = probe(timeout=timeout) if inventory is None else inventory
    named = None if devices is None else devices_named(devices, inventory)
    if saved_machine_path():
        return store.with_stored(inventory)
    wanted = [
        item for item in (inventory if named is None else named) if runs_kernels(item.profile)
    ]
    with_cards = store.with_figures(inventory, {}, store.figures_of_cards(inventory))
    with Run(with_cards, wanted, refresh, timeout, progress or (lambda group, doing: None)) as run:
        if each or named is not None:
            routes = _by_card(wanted) if named is None else [[device] for device in wanted]
            cards = _of_cards(run, routes, inventory, refresh, every_route=named is not None)
            classes, attempts = _classes_from(run, cards, with_cards), cards
        else:
            usable = (group for group in inventory.classes if runs_kernels(group.profile))
            due = [group for group in usable if refresh or not store.is_settled(group)]
            classes = attempts = run.of_classes(due)
            cards = run.renewed_cards()
    backends = tuple(_with_problems(item, attempts.values()) for item in inventory.backends)
    known = with_cards if attempts is classes else store.with_stored(inventory)
    known = msgspec.structs.replace(known, backends=backends)
    return store.with_figures(known, _figures(classes), _figures(cards))


def devices_named(ids: str | Iterable[str], inventory: Inventory) -> list[Device]:
    """Raises `InputError` for anything but the ids of its devices."""
    names = list(ids) if isinstance(ids, Iterable) and not isinstance(ids, str) else [ids]
    for name in names:
        if not isinstance(name, str):
            raise InputError(f"devices must be ids, such as 'cpu:0', not {type(name).__name__}")
    return [inventory[name] for name in dict.fromkeys(names)]


def _by_card(devices: Iterable[Device]) -> list[list[Device]]:
    """The routes to each card, in order of preference. Those to no known card come last."""
    cards: dict[str, list[Device]] = {}
    for device in sorted(devices, key=lambda item: item.physical_id is None):
        cards.setdefault(card_of(device), []).append(device)
    return [sorted(routes, key=route_preference) for routes in cards.values()]


def _of_cards(
    run: Run,
    cards: Sequence[Sequence[Device]],
    inventory: Inventory,
    refresh: bool,
    every_route: bool,
) -> Records:
    # The others are most often further routes to these.
    known = [routes[0] for routes in cards if routes[0].physical_id or every_route]
    run.expect_cards(item for item in known if refresh or not store.is_settled(item))
    records: Records = {}
    taken: set[str] = set()  # the routes through which a known card is measured
    for routes in cards:
        # A route that gives no place leads to one of the cards of its model, which came before.
        may_repeat = routes[0].physical_id is None and not every_route
        if may_repeat and any(item.id in taken for item in routes_like(routes[0], inventory)):
            continue
        for route in routes:
            if refresh or not store.is_settled(route):
                records[route.id] = run.of_card(route)
            if not run.cannot_measure(route.backend):
                taken |= {route.id} if route.physical_id else set()
                break
            if route is not routes[-1]:
                records.pop(route.id, None)
    return records


def _classes_from(run: Run, cards: Records, inventory: Inventory) -> Records:
    """The cards that earlier runs measured count too."""
    records = {}
    for group in inventory.classes:
        if not cards.keys().isdisjoint(group.devices):
            earlier = [inventory[name] for name in group.devices if name not in cards]
            members = [cards[name] for name in group.devices if name in cards]
            for device in filter(store.is_measured, earlier):
                members.append(store.finished(group.key, device.measurements))
            if record := run.class_from_cards(group, members):
                records[group.id] = record
    return records


def _figures(records: Records) -> dict[str, Figures]:
    return {owner: record.figures() for owner, record in records.items()}


def _with_problems(backend: Backend, records: Iterable[store.Record]) -> Backend:
    ours = (record for record in records if record.key.backend == backend.name)
    problems = [*backend.problems, *(problem for record in ours for problem in record.problems)]
    return msgspec.structs.replace(backend, problems=tuple(dict.fromkeys(problems)))
