"""What one output says of the cards, and what several add up to."""

from collections.abc import Sequence
from typing import NamedTuple

from probecore import InputError

CUT = "..."  # ends a name that nvidia-smi, or the paste, has cut short
ADDRESS = r"[0-9A-Fa-f]{4,8}:[0-9A-Fa-f]{2}:[0-9A-Fa-f]{2}\.[0-7]"
UUID = r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"
DRIVER = r"[0-9]{3,4}\.[0-9]{1,3}(?:\.[0-9]{1,3})?"
CUDA = r"[0-9]{1,2}\.[0-9]{1,2}"

_MOST_CARDS = 256


class Sighting(NamedTuple):
    """One card. `memory_mib` includes `reserved_mib`, which the driver keeps for itself."""

    number: int | None = None
    name: str | None = None
    address: str | None = None
    uuid: str | None = None
    pci_ids: int | None = None
    memory_mib: int | None = None
    reserved_mib: int | None = None
    compute_mode: str | None = None
    is_split: bool | None = None  # into MIG slices


class Listing(NamedTuple):
    """It `is_whole` if the text shows that no card was cut off."""

    cards: Sequence[Sighting]
    is_whole: bool
    driver_version: str | None = None
    cuda_version: str | None = None
    os: str | None = None
    trouble: str | None = None  # a sign that CUDA may not work, although the cards are listed
    lacks_cuda: bool = False  # nvidia-smi found no CUDA library, as in a container without it


def address_of(text: str | None) -> str | None:
    """nvidia-smi writes the domain with eight digits, and the kernel with four."""
    if text is None:
        return None
    domain, _, rest = text.lower().partition(":")
    return f"{int(domain, 16):04x}:{rest}"


def merged_cards(listings: Sequence[Listing]) -> list[Sighting]:
    """Each card once, in nvidia-smi's order. Raises `InputError` if they are of two machines."""
    cards: list[Sighting] = []
    for sighting in dict.fromkeys(card for listing in listings for card in listing.cards):
        place = next((n for n, card in enumerate(cards) if _is_same(card, sighting)), None)
        if place is None:
            cards.append(sighting)
        else:
            cards[place] = _merged(cards[place], sighting)
        if len(cards) > _MOST_CARDS:
            raise InputError(f"the text lists more than {_MOST_CARDS} NVIDIA cards")
    counts = [len(listing.cards) for listing in listings if listing.is_whole]
    if counts and len(cards) > max(counts):
        raise _two_machines(f"a whole list of its cards lacks {_label(cards[-1])}")
    return sorted(cards, key=lambda card: (card.number is None, card.number or 0))


def _is_same(one: Sighting, other: Sighting) -> bool:
    pairs = ((one.number, other.number), (one.address, other.address), (one.uuid, other.uuid))
    return any(ours is not None and ours == theirs for ours, theirs in pairs)


def _merged(one: Sighting, other: Sighting) -> Sighting:
    places = ((one.address, other.address), (one.uuid, other.uuid))
    if not _may_be_one_name(one.name, other.name) or any(a and b and a != b for a, b in places):
        raise _two_machines(f"one place holds both {_label(one)} and {_label(other)}")
    known = {name: value for name, value in one._asdict().items() if value is not None}
    return other._replace(**known)._replace(name=max(one.name, other.name, key=_fullness))


def _may_be_one_name(one: str | None, other: str | None) -> bool:
    if one is None or other is None:
        return True
    # Old drivers leave out the maker.
    ours, theirs = (name.removeprefix("NVIDIA ") for name in (one, other))
    return ours == theirs or _is_cut_from(ours, theirs) or _is_cut_from(theirs, ours)


def _is_cut_from(short: str, full: str) -> bool:
    return short.endswith(CUT) and full.startswith(short.removesuffix(CUT).rstrip())


def _fullness(name: str | None) -> tuple[bool, int]:
    return bool(name and not name.endswith(CUT)), len(name or "")


def _label(card: Sighting) -> str:
    details = ", ".join(filter(None, [card.address, card.uuid]))
    return f"{card.name or 'a card'}{f' ({details})' if details else ''}"


def _two_machines(conflict: str) -> InputError:
    return InputError(f"the text shows two machines: {conflict}. Keep the output of one machine")
