"""Which card each route is on. Unlike a physical device, a board holds all of its slices."""

from collections.abc import Sequence
from typing import NamedTuple

from probecore._hardware.slices import first_function, is_fraction_of, is_slice, marks_of_parent
from probecore._model.descriptor import HOST_KINDS
from probecore._model.details import is_null_device
from probecore._model.inventory import Device, Hardware, Inventory, route_preference

Routes = list[Device]  # to one physical device, in order of preference


class Board(NamedTuple):
    row: Hardware | None
    wholes: list[Routes]
    slices: list[Routes]

    @property
    def routes(self) -> Routes:
        return [route for routes in self.wholes + self.slices for route in routes]


def is_on_a_card(route: Device) -> bool:
    return route.kind not in HOST_KINDS and not is_null_device(route.profile)


def boards_of(inventory: Inventory) -> list[Board]:
    """A route that cannot be matched to one card is on none of them."""
    rows = {name: row for row in inventory.hardware or () for name in row.devices}
    devices: dict[str, Routes] = {}
    for route in sorted(filter(is_on_a_card, inventory), key=route_preference):
        if route.physical_id:
            devices.setdefault(route.physical_id, []).append(route)
    firsts = [routes[0] for routes in devices.values()]
    boards: dict[str, Board] = {}
    keys: dict[str, str] = {}  # of the boards, by the UUIDs and addresses of their cards
    # Whole cards go first, so that their slices find them.
    marked = [(_is_a_share(routes, firsts), name) for name, routes in devices.items()]
    for is_share, name in sorted(marked, key=lambda pair: pair[0]):
        routes = devices[name]
        row = next((rows[route.id] for route in routes if route.id in rows), None)
        marks = _marks(routes, is_share)
        parent = next((keys[mark] for mark in marks if is_share and mark in keys), None)
        key = row.id if row else parent or name
        keys |= dict.fromkeys(marks, key)
        board = boards.setdefault(key, Board(row, [], []))
        (board.slices if is_share else board.wholes).append(routes)
    return list(boards.values())


def _is_a_share(routes: Routes, others: Sequence[Device]) -> bool:
    return any(map(is_slice, routes)) or any(is_fraction_of(routes[0], item) for item in others)


def _marks(routes: Routes, is_share: bool) -> list[str]:
    if is_share:
        return sorted({mark for route in routes for mark in marks_of_parent(route)})
    places = [route.location for route in routes]
    addresses = [first_function(place.pci_address) for place in places if place.pci_address]
    return [*(place.uuid for place in places if place.uuid), *addresses]
