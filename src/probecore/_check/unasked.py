"""What a source leaves unsaid. A no is earned only from a backend that was asked."""

from collections.abc import Collection, Iterable

from probecore._bus.attaching import untried_cards
from probecore._discovery.plugins import installed
from probecore._hardware.labels import label_of
from probecore._hardware.links import computing_cards
from probecore._model.inventory import Hardware, Inventory
from probecore._model.requirements import RequiredCapabilities, languages_of
from probecore._model.words import some_of
from probecore._sdk import takers

Named = Collection[str] | None  # the backends that the user has narrowed this command to


def what_was_not_asked(
    needs: RequiredCapabilities, inventory: Inventory, named: Named
) -> str | None:
    """Why a host that lists no device for these needs may have one all the same."""
    languages = languages_of(needs)
    if languages:
        backends = [name for item in languages for name in _backends_for(item, inventory)]
    else:
        backends = [takers.backend_of_target(target) for target in needs.targets] or ["cpu"]
    unasked = unasked_among(backends, inventory, named)
    if not unasked:
        return None if languages or needs.targets else about_untried_cards(inventory, named)
    if unasked == ["cpu"]:
        return "This source does not describe its CPU."
    cards = about_untried_cards(inventory, named)
    return " ".join(filter(None, [cards, says_nothing_of(unasked)]))


def says_nothing_of(backends: Iterable[str]) -> str:
    return (
        f"This source says nothing of the backend {' or '.join(backends)}. "
        "A snapshot that is taken there with that plugin would."
    )


def about_untried_cards(inventory: Inventory, named: Named) -> str | None:
    if named is None and (cards := untried_cards(inventory)):
        return f"No backend was asked about {some_of(map(label_of, cards))}."
    return None


def unasked_among(backends: Iterable[str], inventory: Inventory, named: Named) -> list[str]:
    """Those of which the source says nothing, and which its hardware does not rule out."""
    asked = {backend.name for backend in inventory.backends}
    return [
        name
        for name in dict.fromkeys(backends)
        if name not in asked and (named is None or name in named)
        if inventory.hardware is None or cards_within_reach(name, inventory) != 0
    ]


def cards_within_reach(backend: str, inventory: Inventory) -> int | None:
    """How many of the host's cards the backend may reach. None if it needs no card of one maker."""
    if not takers.needs_its_makers_card(backend):
        return None
    on_the_bus = [
        card
        for card in computing_cards(inventory.hardware)
        if card.kind != "npu" and takers.may_reach(backend, card.vendor_id)
        if not _lacks_a_kernel_driver(card)
    ]
    # A sandbox may hide from the bus a card that a driver still lists.
    listed = any(
        device.vendor_id and takers.may_reach(backend, device.vendor_id)
        for device in inventory
        if device.kind not in ("cpu", "software", "npu")
    )
    return len(on_the_bus) or int(listed)


def _lacks_a_kernel_driver(card: Hardware) -> bool:
    return card.kernel_driver is None and any(item.code == "no_driver" for item in card.problems)


def _backends_for(language: str, inventory: Inventory) -> list[str]:
    """A plugin's language may be for any backend that we do not know."""
    if known := takers.backend_of_language(language):
        return [known]
    present = {*installed().backends, *(backend.name for backend in inventory.backends)}
    if language in present:
        return [language]
    return sorted(present - takers.KNOWN_BACKENDS) or [f"for {language}"]
