"""From the cards that a text lists to devices, and to what the user must know of them."""

import re
from collections.abc import Sequence

from msgspec.structs import replace

from probe_cuda._describe import NVIDIA, SYSTEMS_ON_A_CHIP, product_id
from probe_cuda._pasted.listings import CUT, Listing, Sighting, merged_cards
from probe_cuda._pasted.names import name_lists_in
from probe_cuda._pasted.query import queries_in
from probe_cuda._pasted.table import tables_in
from probe_cuda._profile import profile_from_table
from probecore import DeviceDescriptor, DeviceProfile, Location
from probecore.hookspecs import Recording, complete_profile, report_problem

_FAILURE = re.compile(
    r"\s*((?:NVIDIA-SMI has failed|NVIDIA-SMI couldn't find|Failed to initialize NVML"
    r"|No devices were found|Unable to determine the device handle for GPU).{0,200})"
)
_OF_ONE_CARD = "device handle"
_ON_ARM = re.compile(r"\b(GH200|GB[23]00|GB10|Orin|Thor)\b")  # these come with a CPU of their own
_ASK_FOR_DOCTOR = "Ask for `probecore doctor`, which looks for the cause."
_ASK_FOR_MORE = "Ask for all of `nvidia-smi -q`, or for `probecore snapshot`."


def read_text(lines: Sequence[str]) -> Recording | None:
    listings = [*queries_in(lines), *tables_in(lines), *name_lists_in(lines)]
    said = (found[1].strip().rstrip(".") for found in map(_FAILURE.match, lines) if found)
    failure = next((f"nvidia-smi said: {words}" for words in said), None)
    if not listings and not failure:
        return None
    cards = merged_cards(listings)
    has_cuda = any(listing.cuda_version for listing in listings)
    if cards and not has_cuda and any(listing.lacks_cuda for listing in listings):
        _report_lack_of_cuda(cards)
        return Recording(devices=[])
    if failure and not (cards and _OF_ONE_CARD in failure):
        _report_failure(failure, cards)
        return Recording(devices=[])
    for trouble in dict.fromkeys([failure, *(listing.trouble for listing in listings)]):
        if trouble:
            report_problem("damaged_text", trouble, _ASK_FOR_DOCTOR)
    driver, cuda = _agreed_versions(listings)
    devices = [_describe(card, index, driver, cuda) for index, card in _numbered(cards)]
    _report_damage(listings, devices)
    if devices:
        _report_what_is_not_shown(cards, devices)
    return Recording(
        devices=[(device, profile_from_table(device)) for device in devices],
        os=next((listing.os for listing in listings if listing.os), None),
        architecture="aarch64" if any(_ON_ARM.search(card.name or "") for card in cards) else None,
    )


def _numbered(cards: Sequence[Sighting]) -> list[tuple[int, Sighting]]:
    numbered: list[tuple[int, Sighting]] = []
    for card in cards:
        least = numbered[-1][0] + 1 if numbered else 0
        numbered.append((max(card.number or 0, least), card))
    return numbered


def _agreed_versions(listings: Sequence[Listing]) -> tuple[str | None, str | None]:
    """Of the driver and of CUDA. One follows from the other, so a doubt about either is of both."""
    drivers = sorted({listing.driver_version or "" for listing in listings} - {""})
    cudas = sorted({listing.cuda_version or "" for listing in listings} - {""})
    for what, found in (("driver", drivers), ("CUDA", cudas)):
        if len(found) > 1:
            message = f"the text gives the {what} version both as {found[0]} and as {found[1]}"
            fix = "Keep only the latest output."
            report_problem("damaged_text", message, fix, may_hide_devices=False)
            return None, None
    return next(iter(drivers), None), next(iter(cudas), None)


def _describe(card: Sighting, index: int, driver: str | None, cuda: str | None) -> DeviceDescriptor:
    is_named = card.name and not card.name.removeprefix("NVIDIA ").startswith(CUT)
    integrated = bool(SYSTEMS_ON_A_CHIP.search(card.name or "")) if is_named else None
    usable_mib = None if card.is_split else card.memory_mib
    device = DeviceDescriptor(
        backend="cuda",
        device_index=index,
        hardware_sku=card.name or "NVIDIA GPU",
        vendor_id=NVIDIA,
        device_id=product_id(card.pci_ids),
        subgroup_width=32,
        driver_version=driver or (f"CUDA {cuda}" if cuda else None),
        driver_name="NVIDIA",
        total_memory_bytes=max(0, (usable_mib or 0) - (card.reserved_mib or 0)) << 20 or None,
        location=Location(uuid=card.uuid, pci_address=card.address),
        kind="other" if integrated is None else "integrated" if integrated else "discrete",
        shares_host_memory=integrated,
        details={"cuda_version": cuda, "compute_mode": card.compute_mode},
    )
    known = complete_profile(device, DeviceProfile(backend="cuda", kernel_formats=("cuda",)))
    if not (capability := known.details.get("compute_capability")):
        return device
    marked = {**device.details, "compute_capability_source": "table"}
    return replace(device, compute_capability=tuple(capability), details=marked)


def _report_failure(failure: str, cards: Sequence[Sighting]) -> None:
    if not cards:
        report_problem("device_error", failure, _ASK_FOR_DOCTOR)
        return
    message = f"the text lists {cards[0].name or 'a card'}, but at another time {failure}"
    report_problem("damaged_text", message, "Keep only the latest output.")


def _report_lack_of_cuda(cards: Sequence[Sighting]) -> None:
    report_problem(
        "device_error",
        f"nvidia-smi lists {cards[0].name or 'a card'}, but could not get CUDA's version",
        "CUDA's library is missing or broken there. A container needs the capability `compute`.",
    )


def _report_damage(listings: Sequence[Listing], devices: Sequence[DeviceDescriptor]) -> None:
    if not any(listing.is_whole for listing in listings):
        message = "nothing in the text shows where the list of NVIDIA cards ends"
        report_problem("damaged_text", f"{message}, so it may lack some", _ASK_FOR_MORE)
    lost = []
    if devices and not devices[0].driver_version:
        lost.append("the driver's version")
    if unknown := [device for device in devices if not device.compute_capability]:
        lost.append(f"the compute capability of {unknown[0].hardware_sku!r}")
    if lost:
        message = f"the text does not tell {' or '.join(lost)}"
        report_problem("damaged_text", message, _ASK_FOR_MORE, may_hide_devices=False)


def _report_what_is_not_shown(
    cards: Sequence[Sighting], devices: Sequence[DeviceDescriptor]
) -> None:
    notes = ["the text does not show which cards the program may use"]
    if any(device.compute_capability for device in devices):
        notes.insert(0, "compute capabilities and limits are from our table of models")
    if any(card.is_split for card in cards):
        notes.append("a card in MIG mode is listed whole, without its memory")
    if any(card.memory_mib and card.reserved_mib is None for card in cards):
        notes.append("memory includes what the driver keeps")
    if len({device.hardware_sku for device in devices}) > 1:
        notes.append("CUDA may number the cards in another order")
    report_problem("from_text", "; ".join(notes), "`probecore snapshot` asks the driver itself.")
