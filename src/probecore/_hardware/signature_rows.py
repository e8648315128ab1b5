"""Read and validate rows of the signature table, and match them to a device."""

import functools
import os
import re
import tomllib
from collections.abc import Iterator
from typing import Annotated, Any

import msgspec

from probecore._hardware.vendor_data import DRIVER_VENDOR_IDS
from probecore._host.exhaustion import resource_lacking
from probecore._model.descriptor import DeviceDescriptor
from probecore._model.errors import InputError
from probecore._model.profile import FACT_FIELDS, DeviceProfile, TimingQuality
from probecore._storage.reading import read_packaged
from probecore._storage.text import decode_text

_MAX_FILE_BYTES = 1 << 20
_MAX_FIGURE = 1 << 60
_MAX_ID = 0xFFFF_FFFF
NO_VENDOR = (None, 0, *DRIVER_VENDOR_IDS)
_POWERS_OF_TWO = (
    "max_native_int_width",
    "subgroup_size",
    "subgroup_sizes",
    "shared_memory_bank_width_bytes",
    "ideal_vector_pack_bits",
)
_WORD = re.compile(r"(?:[^\W_]|#)+")
_TARGET = re.compile(r"[!-9;-~]+:[!-~]+")  # a plugin may bring the namespace, so any will do
_WAYS = ("compute_capability", "device_id", "name")

_Id = Annotated[int, msgspec.Meta(ge=1, le=_MAX_ID)]
_Text = Annotated[str, msgspec.Meta(pattern=r"\S")]


class Row(msgspec.Struct, kw_only=True, forbid_unknown_fields=True):
    id: _Text
    family: _Text | None = None
    source: _Text | None = None
    vendor_id: _Id | None = None
    compute_capabilities: tuple[tuple[int, int], ...] = ()
    # Not `_Id`: msgspec crashes on a union of a bounded int and a tuple of fixed length.
    device_ids: tuple[int | tuple[int, int], ...] = ()
    names: tuple[str, ...] = ()
    targets: tuple[str, ...] = ()
    facts: dict[str, Any] = {}
    hints: dict[str, Any] = {}

    @property
    def id_ranges(self) -> list[tuple[int, int]]:
        return [(item, item) if isinstance(item, int) else item for item in self.device_ids]

    def has_id(self, device_id: int | None) -> bool:
        return any(low <= (device_id or 0) <= high for low, high in self.id_ranges)


# How a row matched, and the row.
Match = tuple[str, Row]


def read(path: str) -> list[Row]:
    """The rows of a file. `InputError` gives the row and the cause, but not the file's name."""
    document = _read_toml(path)
    tables = document.pop("signature", [])
    if document:
        raise InputError(f"unknown key `{next(iter(document))}`; rows start with [[signature]]")
    if not isinstance(tables, list):
        raise InputError("rows start with [[signature]], in double brackets")
    rows: dict[str, Row] = {}
    for number, table in enumerate(tables, 1):
        try:
            row = _checked(msgspec.convert(table, Row))
            if rows.setdefault(row.id, row) is not row:
                raise ValueError("an earlier row has the same id")
        except (ValueError, msgspec.ValidationError) as error:
            label = f" ({table['id']!r})" if isinstance(table, dict) and "id" in table else ""
            raise InputError(f"row {number}{label}: {error}") from None
    return list(rows.values())


def _read_toml(path: str) -> dict[str, Any]:
    if os.path.exists(path) and not os.path.isfile(path):  # opening a pipe could block for ever
        raise InputError("not a regular file")
    try:
        text = decode_text(read_packaged(path, _MAX_FILE_BYTES))
    except OSError as error:
        if resource_lacking(error):
            raise
        raise InputError(error.strerror or str(error)) from None
    try:
        return tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"not valid TOML: {error}") from None


def _checked(row: Row) -> Row:
    if not (row.compute_capabilities or row.device_ids or row.names):
        raise ValueError("matches nothing: give `compute_capabilities`, `device_ids` or `names`")
    if row.device_ids and row.vendor_id is None:
        raise ValueError("`device_ids` needs `vendor_id`")
    for low, high in row.id_ranges:
        if low < 1 or high > _MAX_ID:
            raise ValueError(f"`device_ids` must lie between 1 and {_MAX_ID:#x}")
        if low > high:
            raise ValueError(f"the range [{low:#x}, {high:#x}] in `device_ids` runs backwards")
    if any(major < 1 or minor < 0 for major, minor in row.compute_capabilities):
        raise ValueError("`compute_capabilities` holds an impossible version")
    if not all(map(_WORD.search, map(_plain, row.names))):
        raise ValueError("`names` holds a name without a word")
    for target in row.targets:
        if not _TARGET.fullmatch(target):
            raise ValueError(f"`targets` holds {target!r}, which is not NAMESPACE:NAME")
    row.facts = {name: _figure("facts", name, value) for name, value in row.facts.items()}
    row.hints = {name: _figure("hints", name, value) for name, value in row.hints.items()}
    return row


def _figure(table: str, name: str, value: Any) -> Any:
    """`value` as the type of the profile's field `name`."""
    if name not in FACT_FIELDS:
        raise ValueError(f"`{table}.{name}` is not a profile field that a row can fill")
    if table != (home := "hints" if name.startswith("ideal_") else "facts"):
        raise ValueError(f"`{name}` belongs in `{home}`, not in `{table}`")
    try:
        value = getattr(msgspec.convert({"backend": "", name: value}, DeviceProfile), name)
    except msgspec.ValidationError as error:
        raise ValueError(str(error).replace("$.", f"$.{table}.")) from None
    if name == "timing_quality" and value not in list(TimingQuality):
        raise ValueError(f"`{name}` must be one of {', '.join(TimingQuality)}")
    if name == "subgroup_sizes" and not value:
        raise ValueError(f"`{name}` is empty; leave out what is unknown")
    for number in value if isinstance(value, tuple) else [value]:
        if type(number) is int and not 0 < number <= _MAX_FIGURE:
            raise ValueError(f"`{name}` cannot be {number}; leave out what is unknown")
        if name in _POWERS_OF_TWO and number.bit_count() != 1:
            raise ValueError(f"`{name}` must be a power of two, not {number}")
    return value


def matching(rows: list[Row], device: DeviceDescriptor) -> list[Match]:
    """The rows that describe `device`: the surest way of matching first, then in their order."""
    name = _words(device.hardware_sku)
    matches = [(way, row) for row in rows if (way := _way(row, device, name))]
    return sorted(matches, key=lambda match: _WAYS.index(match[0]))


def _way(row: Row, device: DeviceDescriptor, name: tuple[str, ...]) -> str | None:
    """The first thing that both know decides, so a name never overrides an id."""
    if device.vendor_id not in NO_VENDOR and row.vendor_id not in (None, device.vendor_id):
        return None
    if row.compute_capabilities and device.compute_capability:
        found = device.compute_capability in row.compute_capabilities
        return "compute_capability" if found else None
    if row.device_ids and device.device_id and device.vendor_id == row.vendor_id:
        return "device_id" if row.has_id(device.device_id) else None
    return "name" if any(_holds(name, _words(alias)) for alias in row.names) else None


def completions(start: str, rows: list[Row]) -> Iterator[str]:
    """The names that the rows know, and that a name may have been before it was cut to `start`."""
    # The last word may go on. It is empty if the cut comes after a whole one.
    *whole, last = _words(start) if start[-1:].isalnum() else (*_words(start), "")
    for alias in (_words(name) for row in rows for name in row.names):
        # The word that was cut may be any of the alias, but an empty one cannot be its first.
        for place in range(not last, min(len(alias), len(whole) + 1)):
            seen = (*whole[len(whole) - place :], last)
            if all(map(_same_word, (*alias[:place], alias[place][: len(last)]), seen)):
                rest = " ".join([alias[place][len(last) :], *alias[place + 1 :]])
                yield " ".join([*whole, last + rest.replace("#", "0")])


def _plain(name: str) -> str:
    return name.casefold().replace("(tm)", " ").replace("(r)", " ")


@functools.cache
def _words(name: str) -> tuple[str, ...]:
    return tuple(_WORD.findall(_plain(name)))


def _holds(name: tuple[str, ...], alias: tuple[str, ...]) -> bool:
    if "#" not in alias[0] and alias[0] not in name:  # rules out most of the table at once
        return False
    starts = range(len(name) - len(alias) + 1)
    return any(all(map(_same_word, alias, name[start:])) for start in starts)


def _same_word(pattern: str, word: str) -> bool:
    """In a pattern, `#` stands for one digit."""
    return len(pattern) == len(word) and all(
        wanted == given or (wanted == "#" and given.isdigit())
        for wanted, given in zip(pattern, word, strict=True)
    )
