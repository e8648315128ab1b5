"""Attaching each route to the card that it reaches. A wrong match is worse than none."""

from collections import Counter
from collections.abc import Iterable, Sequence

import msgspec

from probecore._bus.kinds import can_compute
from probecore._bus.survey import Survey, named
from probecore._hardware.joining import driver_of
from probecore._hardware.links import computing_cards, links_between
from probecore._hardware.routes import card_of
from probecore._hardware.slices import first_function, is_slice
from probecore._hardware.vendor_data import DRIVER_VENDOR_IDS, VENDOR_ID_ALIASES
from probecore._model.descriptor import HOST_KINDS
from probecore._model.details import is_null_device
from probecore._model.inventory import Device, Hardware, Inventory, route_preference

Routes = list[Device]  # to one physical device

_KINDS = {"discrete": "gpu", "integrated": "gpu", "virtual": "gpu", "npu": "npu"}


def with_hardware(inventory: Inventory, survey: Survey) -> Inventory:
    rows = {row.id: row for row in survey.cards or ()}
    groups = _groups(inventory)
    places = list(zip(groups, _addresses(groups, rows.values()), strict=True))
    # A sandbox may hide the bus, and a captured tree may lack it.
    unlisted = {
        address: _row_from(routes, address)
        for routes, address in reversed(places)
        if address and address not in rows and not _parts_of_the_chip(routes, rows.values())
    }
    rows |= {row.id: row for row in named(sorted(unlisted.values(), key=lambda row: row.id))}
    for routes, address in places:
        if address in rows:
            rows[address] = _reached_by(routes, rows[address], inventory)
    unplaced = [routes for routes, address in places if address not in rows]
    for routes, card_id in _by_likeness(unplaced, list(rows.values()), inventory):
        rows[card_id] = _reached_by(routes, rows[card_id], inventory)
    hardware = None if survey.cards is None and not rows else tuple(rows.values())
    return msgspec.structs.replace(
        inventory,
        hardware=hardware,
        links=None if hardware is None else links_between(hardware, inventory),
        network_adapters=None if survey.network_adapters is None else (*survey.network_adapters,),
        problems=inventory.problems + survey.problems,
    )


def _by_likeness(
    groups: Sequence[Routes], rows: Sequence[Hardware], inventory: Inventory
) -> list[tuple[Routes, str]]:
    """Each group that fits one card, with its id. One driver's whole cards never share a row."""
    fitting = ((routes, candidates(routes, rows)) for routes in groups)
    matches = [(routes, found[0].id) for routes, found in fitting if len(found) == 1]
    attached = [([inventory[name] for name in row.devices], row.id) for row in rows]
    claims = Counter(
        (card_id, driver) for routes, card_id in matches + attached for driver in _drivers(routes)
    )
    return [
        (routes, card_id)
        for routes, card_id in matches
        if all(claims[card_id, driver] == 1 for driver in _drivers(routes))
    ]


def _drivers(routes: Routes) -> set[tuple[object, ...]]:
    """Those that take the routes' device for a whole card."""
    return {driver_of(route) for route in routes if not is_slice(route)}


def candidates(routes: Routes, rows: Iterable[Hardware]) -> list[Hardware]:
    """The cards that routes without an address may lead to."""
    rows = list(rows)
    vendor_id, device_id = _model(routes)
    alike = [
        row
        for row in rows
        if vendor_id and row.vendor_id == vendor_id and row.pci_address
        if (row.device_id == device_id if device_id else _kinds_agree(routes, row))
    ]
    # A card that no driver has is behind them only if no other can be.
    return [row for row in alike if not row.problems] or alike or _parts_of_the_chip(routes, rows)


def unplaced_routes(inventory: Inventory) -> list[Routes]:
    attached = {device_id for row in inventory.hardware or () for device_id in row.devices}
    return [routes for routes in _groups(inventory) if routes[0].id not in attached]


def untried_cards(inventory: Inventory) -> list[Hardware]:
    """Cards with neither a route nor a reason, as in a tree where no backend was asked."""
    cards = computing_cards(inventory.hardware)
    if not (untried := [card for card in cards if not (card.devices or card.problems)]):
        return []
    fitting = [card for routes in unplaced_routes(inventory) for card in candidates(routes, cards)]
    return [card for card in untried if card not in fitting]


def _groups(inventory: Inventory) -> list[Routes]:
    groups: dict[str, Routes] = {}
    for route in sorted(inventory, key=route_preference):
        if route.kind not in HOST_KINDS and not is_null_device(route.profile):
            groups.setdefault(card_of(route), []).append(route)
    return list(groups.values())


def _addresses(groups: Sequence[Routes], rows: Iterable[Hardware]) -> list[str | None]:
    """The PCI address of each group's card, unless a driver gives it to several whole cards."""
    on_the_bus = {row.pci_address for row in rows}
    claims = Counter(
        _claim(route)
        for routes in groups
        for route in routes
        if route.physical_id
        if not is_slice(route)
    )

    def address_of(route: Device) -> str | None:
        address = route.location.pci_address
        if address and is_slice(route):  # its function's number may be made up
            return address if address in on_the_bus else first_function(address)
        return address if claims[_claim(route)] <= 1 else None

    return [next(filter(None, map(address_of, routes)), None) for routes in groups]


def _claim(route: Device) -> tuple[object, ...]:
    return route.location.pci_address, driver_of(route)


def _model(routes: Routes) -> tuple[int | None, int | None]:
    makers = (route for route in routes if route.vendor_id not in (None, 0, *DRIVER_VENDOR_IDS))
    best = max(makers, key=lambda route: bool(route.device_id), default=None)
    if best is None or best.vendor_id is None:
        return None, None
    return VENDOR_ID_ALIASES.get(best.vendor_id, best.vendor_id), best.device_id or None


def _kinds_agree(routes: Routes, row: Hardware) -> bool:
    """One maker's GPU and NPU are often in one machine."""
    is_npu = any(route.kind == "npu" for route in routes)
    return can_compute(row.kind) and is_npu == (row.kind != "gpu")


def _parts_of_the_chip(routes: Routes, rows: Iterable[Hardware]) -> list[Hardware]:
    """Such a part has no product id, and any address that its driver gives is made up."""
    vendor_id = _model(routes)[0]
    if any(route.kind == "discrete" for route in routes):
        return []
    return [
        row
        for row in rows
        if row.pci_address is None and _kinds_agree(routes, row)
        if None in (row.vendor_id, vendor_id) or row.vendor_id == vendor_id
    ]


def _row_from(routes: Routes, address: str) -> Hardware:
    vendor_id, device_id = _model(routes)
    return Hardware(
        id=address,
        pci_address=address,
        vendor_id=vendor_id,
        device_id=device_id,
        numa_node=routes[0].location.numa_node,
    )


def _reached_by(routes: Routes, row: Hardware, inventory: Inventory) -> Hardware:
    ids = {*row.devices, *(route.id for route in routes)}
    kinds = (_KINDS[route.kind] for route in routes if route.kind in _KINDS)
    whole_names = (route.hardware_sku for route in routes if not is_slice(route))
    return msgspec.structs.replace(
        row,
        name=row.name or next(whole_names, None),
        kind=next(kinds, row.kind) if row.kind in ("other", "display") else row.kind,
        devices=tuple(route.id for route in inventory if route.id in ids),
        problems=(),
    )
