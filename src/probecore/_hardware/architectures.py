"""Find a device's architecture among the built-in rows of the signature table."""

import functools
import string

import msgspec

from probecore._hardware import BUILT_IN_SIGNATURES
from probecore._hardware.signature_rows import NO_VENDOR, Match, Row, completions, matching, read
from probecore._hardware.vendor_data import VENDOR_ID_ALIASES
from probecore._model.descriptor import DeviceDescriptor

_CUT = "..."

_rows_in = functools.cache(read)


def built_in_rows(vendor_id: int | None = None) -> list[Row]:
    """The rows that could match this vendor's devices. Other vendors' files are not read."""
    paths = dict.fromkeys(
        path
        for vendor, path in BUILT_IN_SIGNATURES.items()
        if vendor_id == vendor or vendor_id in NO_VENDOR
    )
    return [row for path in paths for row in _rows_in(path)]


def architecture_of(device: DeviceDescriptor) -> list[Match]:
    """The best row, if any, and after it those that tell its chips apart.

    The id of such a row is `ARCHITECTURE/CHIPS`.
    """
    if alias := VENDOR_ID_ALIASES.get(device.vendor_id or 0):
        # Device ids that come with an alias follow a scheme of their own.
        device = msgspec.structs.replace(device, vendor_id=alias, device_id=None)
    rows = built_in_rows(device.vendor_id)
    if device.hardware_sku.endswith(_CUT):
        return _common_to_all_completions(device, rows)
    return _among(rows, device)


def _common_to_all_completions(device: DeviceDescriptor, rows: list[Row]) -> list[Match]:
    """Tools cut long names. "RTX 208..." still tells a chip, but "RTX 3050 ..." may be of two."""
    start = device.hardware_sku.removesuffix(_CUT)
    whole_words = start.rstrip(string.ascii_letters + string.digits)
    # Before its number, a name may go on as one that no row has.
    names = completions(start, rows) if any(map(str.isdigit, start)) else ()
    named = (msgspec.structs.replace(device, hardware_sku=name) for name in {whole_words, *names})
    found = list(filter(None, (_among(rows, item) for item in named)))
    return [match for match in found[0] if all(match in other for other in found)] if found else []


def _among(rows: list[Row], device: DeviceDescriptor) -> list[Match]:
    best = matching([row for row in rows if "/" not in row.id], device)[:1]
    if not best or best[0][1].family is None:  # a row without one lists names that do not decide
        return []
    architecture = best[0][1]
    if not architecture.has_id(device.device_id):  # an id that it lacks says nothing of the chip
        device = msgspec.structs.replace(device, device_id=None)
    chips = [row for row in rows if row.id.startswith(f"{architecture.id}/")]
    return best + matching(chips, device)
