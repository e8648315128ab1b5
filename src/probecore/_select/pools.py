"""Which devices one process can use side by side, and which of them are one card."""

from collections.abc import Hashable, Sequence

from probecore._hardware.joining import driver_of, may_repeat
from probecore._hardware.slices import first_function, is_slice
from probecore._model.inventory import Device
from probecore._select.offers import Offer


def pools_of(offers: Sequence[Offer]) -> list[list[Offer]]:
    """The groups that a set may be drawn from, each in the order of `offers`. They may overlap."""
    pools: dict[Hashable, list[Offer]] = {}
    for offer in offers:
        device = offer.device
        if offer.is_host:
            pools[device.id] = [offer]
            continue
        # A driver may hide its whole cards from a process that is given a slice.
        family = device.backend, device.api, is_slice(device)
        pools.setdefault((family, driver_of(device)), []).append(offer)
        # A route that is matched to no card may lead to that of any other driver's route.
        if device.physical_id:
            pools.setdefault(family, []).append(offer)
    return list({tuple(item.device.id for item in pool): pool for pool in pools.values()}.values())


def distinct_cards(pool: Sequence[Offer], *, roomiest: bool) -> list[Offer]:
    """One route to each card: the first, or the one with the most room."""
    cards: dict[Hashable, Offer] = {}
    twins = {offer.device.location: offer.device for offer in pool if offer.device.physical_id}
    for offer in pool:
        card = _card_of(offer.device, twins.get(offer.device.location))
        if card not in cards or (roomiest and (offer.room or 0) > (cards[card].room or 0)):
            cards[card] = offer
    return list(cards.values())


def _card_of(device: Device, twin: Device | None) -> Hashable:
    """`twin` is a matched route with the same location, which `device` may merely repeat."""
    place = device.location
    if is_slice(device):  # those of one card may share its memory
        return first_function(place.pci_address) if place.pci_address else place.parent_uuid
    if device.physical_id:
        return device.physical_id
    if may_repeat(device):
        return twin.physical_id if twin else place
    return device.id
