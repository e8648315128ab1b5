"""The verdict on a device that a host does not list: none, or one that may be hidden."""

from collections.abc import Collection, Sequence

from probecore._check import unasked
from probecore._model.inventory import Backend, Device, Inventory
from probecore._model.problems import Implies, any_implies, may_hide_a_device
from probecore._model.requirements import Kernel
from probecore._model.verdict import Tally, Verdict, verdict_of
from probecore._sdk.known_drivers import may_take

_NOT_ASKED = "not asked"  # in place of a verdict's backend


def was_not_asked(verdict: Verdict) -> bool:
    """Whether it is unknown only because its source says nothing of the backend."""
    return verdict.backend == _NOT_ASKED


def of_an_absent_device(
    kernel: Kernel,
    inventory: Inventory,
    named: unasked.Named,
    wanted: Collection[str],
    devices: Sequence[Device],
    chips: Sequence[Device],
) -> Verdict | None:
    """None if `devices` and `chips`, which were asked, are all that the host has."""
    asked = [*devices, *chips]
    unseen = [name for name in wanted if all(item.id != name for item in asked)]
    hiders = _may_hide_one(inventory, asked, unseen if wanted else None)
    if hiders := [item for item in hiders if may_take(item.name, kernel.requires)]:
        doubt = f"The backend {faults_in_words(hiders)}, and may hide one."
        if _are_from_a_text(hiders):
            doubt = "The text may leave out a card."
        return _no_device(kernel, unseen, doubt)
    if gap := _gap(kernel, inventory, named, devices, chips, unseen if wanted else None):
        return _no_device(kernel, unseen, gap, "none" if asked else _NOT_ASKED)
    return None if asked else _no_device(kernel, unseen, None)


def _gap(
    kernel: Kernel,
    inventory: Inventory,
    named: unasked.Named,
    devices: Sequence[Device],
    chips: Sequence[Device],
    unseen: Sequence[str] | None,
) -> str | None:
    """Why the host may have one more device to ask, although no backend had a fault."""
    needs = kernel.requires
    if unseen is not None:
        backends = (name.partition(":")[0] for name in unseen if name[:1].isalpha())
        silent = unasked.unasked_among(backends, inventory, named)
        return unasked.says_nothing_of(silent) if silent else None
    if devices:
        is_for_any_device = not (needs.language or needs.targets)
        return unasked.about_untried_cards(inventory, named) if is_for_any_device else None
    if chips and len(chips) >= (unasked.cards_within_reach(chips[0].backend, inventory) or 0):
        return None
    return unasked.what_was_not_asked(needs, inventory, named)


def _may_hide_one(
    inventory: Inventory, asked: Sequence[Device], unseen: Sequence[str] | None
) -> list[Backend]:
    """The backends that may have a device to ask. `unseen` are the wanted ids that are absent."""
    faulty = list(filter(may_hide_a_device, inventory.backends))
    if unseen is not None:
        concerned = {name.partition(":")[0] for name in unseen}
    else:
        concerned = {device.backend for device in asked}
    # With no device to go by, a backend that has failed may be the one for this kernel.
    return [b for b in faulty if b.name in concerned or (b.status == "failed" and not asked)]


def _no_device(
    kernel: Kernel, unseen: Sequence[str], doubt: str | None, backend: str = "none"
) -> Verdict:
    fix = " ".join(filter(None, [doubt, "See `probecore list` for what is missing."]))
    tally = Tally()
    required = " or ".join(unseen) or f"a device that takes {kernel.language or 'this kernel'}"
    tally.add(None if doubt else False, "device", required, None, fix)
    return verdict_of(tally, backend)


def faults_in_words(backends: Sequence[Backend]) -> str:
    all_failed = all(backend.status == "failed" for backend in backends)
    names = " and ".join(backend.name for backend in backends)
    if _are_from_a_text(backends):
        return f"{names} is known only from a pasted text"
    return f"{names} {'failed' if all_failed else 'had a fault'}"


def _are_from_a_text(backends: Sequence[Backend]) -> bool:
    return all(any_implies(backend.problems, Implies.OF_A_TEXT) for backend in backends)
