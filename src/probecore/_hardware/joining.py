"""Recognising one card behind several routes. A wrong join is worse than none."""

import re
from collections.abc import Container, Sequence

import msgspec

from probecore._hardware.slices import is_fraction_of, is_slice
from probecore._hardware.vendor_data import DRIVER_VENDOR_IDS, NAME_DECORATION
from probecore._model import details
from probecore._model.descriptor import HOST_KINDS
from probecore._model.inventory import DeviceRecord, route_preference

Card = list[DeviceRecord]

_IDENTIFIERS = ("uuid", "luid", "pci_address")


def physical_ids(
    routes: Sequence[DeviceRecord], null_devices: Container[str] = ()
) -> dict[str, str | None]:
    """Each route's physical id, by device id. None where it cannot be matched to one card.

    The routes in `null_devices` imitate a card, so they are joined only to each other.
    """
    cards = _cards([route for route in routes if route.id not in null_devices])
    cards += _cards([route for route in routes if route.id in null_devices])
    order = {route.id: index for index, route in enumerate(routes)}
    cards.sort(key=lambda card: min(order[route.id] for route in card))
    ids = {route.id: f"physical-{index}" for index, card in enumerate(cards) for route in card}
    return {route.id: ids.get(route.id) for route in routes}


def _cards(routes: Sequence[DeviceRecord]) -> list[Card]:
    routes = [_without_faulty_address(route, routes) for route in routes]
    cards = [[route] for route in routes if not _repeats_another(route, routes)]
    for identifier in _IDENTIFIERS:
        _join_by(identifier, cards)
    anonymous = [card[0] for card in cards if len(card) == 1 and _is_anonymous(card[0])]
    cards = [card for card in cards if not any(card[0] is route for route in anonymous)]
    # Routes that say more of themselves go first, and may found the cards that the rest join.
    for route in sorted(
        anonymous, key=lambda route: (not route.device_id, route_preference(route))
    ):
        _place_by_likeness(route, cards, routes)
    return cards


def driver_of(route: DeviceRecord) -> tuple[object, ...]:
    """Devices that one driver lists apart are never merged."""
    return route.backend, route.api, route.driver_name


def _without_faulty_address(route: DeviceRecord, routes: Sequence[DeviceRecord]) -> DeviceRecord:
    """An address that one driver gives to whole cards with different UUIDs says nothing."""
    place = route.location
    if not place.pci_address or is_slice(route):
        return route
    uuids = {
        other.location.uuid
        for other in routes
        if other.location.pci_address == place.pci_address
        and driver_of(other) == driver_of(route)
        and not is_slice(other)
    }
    if len(uuids) <= 1:
        return route
    return msgspec.structs.replace(route, location=msgspec.structs.replace(place, pci_address=None))


def may_repeat(route: DeviceRecord) -> bool:
    """Whether a second route of its driver, with its location, may be the same card."""
    place = route.location
    return bool(details.MAY_REPEAT.of(route) or (place.uuid and (place.luid or place.pci_address)))


def _repeats_another(route: DeviceRecord, routes: Sequence[DeviceRecord]) -> bool:
    """Some translation layers list a card twice, and others give two GPUs one UUID.

    So an equal UUID proves nothing under one driver. With an equal address as well, or a driver
    that is known to repeat itself, we cannot tell whether this is a second card.
    """
    place = route.location
    if not may_repeat(route):
        return False
    twins = (
        other
        for other in routes
        if driver_of(other) == driver_of(route)
        and other.location == place
        and other.device_id == route.device_id
    )
    return next(twins) is not route


def _join_by(identifier: str, cards: list[Card]) -> None:
    holders: dict[str, list[Card]] = {}
    for card in cards:
        # A slice has its parent's address; only its UUID is its own.
        if identifier == "uuid" or not any(map(is_slice, card)):
            for value in _values(card, identifier):
                holders.setdefault(value, []).append(card)
    for group in holders.values():
        drivers = [driver_of(route) for card in group for route in card]
        # A driver that gives one value to two devices has not identified either.
        clear = [card for card in group if all(drivers.count(driver_of(r)) == 1 for r in card)]
        for card in clear[1:]:
            if not _contradict(clear[0], card):
                clear[0].extend(card)
                card.clear()
    cards[:] = filter(None, cards)


def _values(card: Card, identifier: str) -> set[str]:
    return {getattr(route.location, identifier) for route in card} - {None}


def _contradict(one: Card, other: Card) -> bool:
    """Drivers may derive different UUIDs for one card, but it has one address and one size."""
    if any(is_fraction_of(a, b) or is_fraction_of(b, a) for a in one for b in other):
        return True
    pairs = [(_values(one, field), _values(other, field)) for field in ("luid", "pci_address")]
    return any(ours and theirs and ours.isdisjoint(theirs) for ours, theirs in pairs)


def _is_anonymous(route: DeviceRecord) -> bool:
    if route.kind == "cpu" or details.TRANSLATION_LAYER.of(route):
        return True  # their UUIDs are made up
    return not is_slice(route) and not any(_values([route], name) - {""} for name in _IDENTIFIERS)


def _place_by_likeness(
    route: DeviceRecord, cards: list[Card], routes: Sequence[DeviceRecord]
) -> None:
    """Join the one card that `route` can be, found a new card, or leave it unmatched."""
    others = [
        card
        for card in cards
        if driver_of(route) not in map(driver_of, card) and not _contradict(card, [route])
    ]
    candidates = [card for card in others if any(_alike(route, other) for other in card)]
    if candidates:
        whole = [card for card in candidates if not any(map(is_slice, card))]
        # Any driver that sees two such cards shows that a mask may be hiding the right one.
        drivers = [driver_of(r) for r in routes if _alike(route, r) and not is_slice(r)]
        if len(whole) == 1 and len(drivers) == len(set(drivers)):
            whole[0].append(route)
    elif route.device_id or not any(_may_be(route, r) for card in others for r in card):
        cards.append([route])


def _may_be(route: DeviceRecord, other: DeviceRecord) -> bool:
    """With no product id and another name, a GPU may still be any card of its vendor."""
    hardware = {route.kind, other.kind}.isdisjoint(HOST_KINDS)
    same_vendor = bool(route.vendor_id) and route.vendor_id == other.vendor_id
    any_vendor = _hides_its_vendor(route) or _hides_its_vendor(other)
    return hardware and (same_vendor or any_vendor) and not _npu_and_gpu(route, other)


def _hides_its_vendor(route: DeviceRecord) -> bool:
    """A driver that runs on another API has a name such as "Layer (the card)", and no card's id."""
    return bool(route.api and not _vendor(route) and _inner_name(route))


def _vendor(route: DeviceRecord) -> int | None:
    return None if route.vendor_id in DRIVER_VENDOR_IDS else route.vendor_id


def _npu_and_gpu(one: DeviceRecord, other: DeviceRecord) -> bool:
    """Two units of one chip may have its name and its vendor, and are still two devices."""
    kinds = {one.kind, other.kind}
    return "npu" in kinds and not kinds <= {"npu", "other"}


def _alike(one: DeviceRecord, other: DeviceRecord) -> bool:
    if "cpu" in (one.kind, other.kind):
        return one.kind == other.kind
    if (one.kind == "software") != (other.kind == "software") or _npu_and_gpu(one, other):
        return False
    if _vendor(one) and _vendor(other) and one.vendor_id != other.vendor_id:
        return False
    if one.device_id and other.device_id:
        return one.device_id == other.device_id
    if one.kind == "software":  # the rest of the name tells two builds of a driver apart
        return one.hardware_sku == other.hardware_sku
    return _model_name(one) == _model_name(other)


def _model_name(route: DeviceRecord) -> str:
    is_wrapped = _hides_its_vendor(route) or details.TRANSLATION_LAYER.of(route)
    name = (is_wrapped and _inner_name(route)) or route.hardware_sku
    return re.sub(NAME_DECORATION, "", name).strip().lower()


def _inner_name(route: DeviceRecord) -> str | None:
    found = re.fullmatch(r"[^(]*[ \d]\((.+)\)", route.hardware_sku)
    return found and found[1]
