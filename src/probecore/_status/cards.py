"""The routes to one card share its figures."""

from collections.abc import Iterable, Sequence

import msgspec

from probecore._hardware.routes import card_of
from probecore._model.descriptor import HOST_KINDS
from probecore._model.inventory import Device, Inventory, route_preference
from probecore._model.status import DeviceStatus


def routes_to(devices: Iterable[Device], inventory: Inventory) -> list[list[Device]]:
    """For the card of each device, all its routes in order of preference."""
    cards: dict[str, list[Device]] = {card_of(device): [] for device in devices}
    for route in sorted(inventory, key=route_preference):
        cards.get(card_of(route), []).append(route)
    return list(cards.values())


def is_the_host(routes: Sequence[Device]) -> bool:
    return all(route.kind in HOST_KINDS for route in routes)


def is_lost(row: DeviceStatus) -> bool:
    return any(problem.code == "lost" for problem in row.problems)


def is_settled(answer: DeviceStatus) -> bool:
    """Whether another route is not worth a worker."""
    return answer.free_memory_bytes is not None or is_lost(answer)


def rows_of(routes: Sequence[Device], shared: DeviceStatus) -> dict[str, DeviceStatus]:
    sizes = (shared.total_memory_bytes, *(route.total_memory_bytes for route in routes))
    total, free = next(filter(None, sizes), None), shared.free_memory_bytes
    if is_lost(shared):
        free = None
    elif free and total:
        free = min(free, total)
    row = msgspec.structs.replace(shared, total_memory_bytes=total, free_memory_bytes=free)
    return {
        route.id: msgspec.structs.replace(row, id=route.id, physical_id=route.physical_id)
        for route in routes
    }
