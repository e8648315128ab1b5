"""The hardware of this machine, with the reason for each card that no backend reaches."""

import sys
from collections import Counter
from collections.abc import Sequence

import msgspec

from probecore._bus.attaching import candidates, unplaced_routes, with_hardware
from probecore._bus.diagnosis import diagnose
from probecore._bus.kinds import can_compute
from probecore._bus.linux import LinuxSurveyor
from probecore._bus.survey import Survey
from probecore._cache.observer import Watch
from probecore._forks import fork_gate
from probecore._host.pci_names import PCI_IDS_PATHS
from probecore._model.inventory import Hardware, Inventory
from probecore._model.plugin import Advice
from probecore._model.report import Report
from probecore._storage.folders import signature_file


def with_live_hardware(
    inventory: Inventory, reports: Sequence[Report], are_all: bool, watch: Watch
) -> Inventory:
    """Cards get a reason only if `are_all`: a backend that was not asked might reach any."""
    advice = [report.advice for report in reports if report.advice]
    if (survey := _survey(advice, watch)) is None:
        return inventory
    inventory = with_hardware(inventory, survey)
    if inventory.hardware:
        watch.variable("PROBECORE_SIGNATURES")
        for path in (signature_file(), *PCI_IDS_PATHS):
            watch.file(path)
    if not (are_all and inventory.hardware):
        return inventory
    unreached = _unreached(inventory.hardware, inventory)

    def explained(card: Hardware) -> Hardware:
        if card.id not in unreached:
            return card
        problem = diagnose(card, reports, watch)
        if unreached[card.id]:
            doubt = "this or another of its model, since their routes give no address"
            problem = msgspec.structs.replace(problem, message=f"{problem.message} ({doubt})")
        return msgspec.structs.replace(card, problems=(problem,))

    return msgspec.structs.replace(inventory, hardware=tuple(map(explained, inventory.hardware)))


def _survey(advice: Sequence[Advice], watch: Watch) -> Survey | None:
    """None where we cannot ask the system."""
    if sys.platform == "win32":
        with fork_gate:
            from probecore._bus.windows import survey_windows

        return survey_windows(advice, watch.file)
    if sys.platform not in ("linux", "android"):
        return None
    survey = LinuxSurveyor(advice=advice, watch=watch.file).survey()
    if survey.network_adapters is None:  # a sandbox that hides the bus is no fault
        return survey._replace(problems=tuple(p for p in survey.problems if p.code != "no_access"))
    return survey


def _unreached(cards: Sequence[Hardware], inventory: Inventory) -> dict[str, bool]:
    """By id, those without a reason yet, and whether a card like it may be the one instead."""
    left = [
        card
        for card in cards
        if can_compute(card.kind) and card.kernel_driver and not (card.devices or card.problems)
    ]
    # Routes that fit several cards reach some of them. One driver's routes reach one card each.
    routes = Counter(
        (frozenset(card.id for card in candidates(group, cards)), route.backend, route.api)
        for group in unplaced_routes(inventory)
        for route in group
    )
    unreached = dict.fromkeys((card.id for card in left), False)
    spare: dict[frozenset[str], int] = {}
    for (alike, *_), count in routes.items():
        spare[alike] = max(spare.get(alike, 0), count)
    for alike, count in spare.items():
        in_doubt = [card.id for card in left if card.id in alike]
        count -= len(alike) - len(in_doubt)  # those that are known to be reached come first
        if count > 0:
            unreached |= dict.fromkeys(unreached.keys() & alike, True)
            for card_id in in_doubt[:count]:
                unreached.pop(card_id, None)
    return unreached
