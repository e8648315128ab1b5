"""What the operating system shows, before any route is attached to it."""

from collections.abc import Iterable
from typing import NamedTuple

import msgspec

from probecore._hardware.pci_data import NPUS, OTHER_ACCELERATORS
from probecore._host.pci_names import pci_names
from probecore._model.inventory import Hardware, Problem
from probecore._sdk.signatures import architecture_by_ids


class Survey(NamedTuple):
    """The lists are None where the bus was not read."""

    cards: list[Hardware] | None = None
    network_adapters: list[Hardware] | None = None
    problems: tuple[Problem, ...] = ()


def survey_of(rows: Iterable[Hardware]) -> Survey:
    rows = named(rows)
    return Survey(
        cards=[row for row in rows if row.kind != "network"],
        network_adapters=[row for row in rows if row.kind == "network"],
    )


def named(rows: Iterable[Hardware]) -> list[Hardware]:
    """With what the system's pci.ids and our tables know of each model."""
    rows = list(rows)
    models = {(row.vendor_id, row.device_id) for row in rows if row.pci_address}
    known = {(vendor, device) for vendor, device in models if vendor and device}
    names = pci_names(known)

    def describe(row: Hardware) -> Hardware:
        vendor, device = row.vendor_id or 0, row.device_id or 0
        if (vendor, device) not in known:
            return row
        ours = (NPUS.get(vendor, {}) | OTHER_ACCELERATORS.get(vendor, {})).get(device)
        row = msgspec.structs.replace(row, name=names.get((vendor, device)) or row.name or ours)
        if row.kind in ("network", "display"):
            return row
        family, targets = architecture_by_ids(vendor, device)
        return msgspec.structs.replace(row, family=family, targets=targets)

    return list(map(describe, rows))
