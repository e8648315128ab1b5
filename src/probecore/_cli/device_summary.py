"""A device in a few lines. What is unknown, or does not apply, is left out."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

import msgspec

from probecore._check.host_memory import memory_of
from probecore._cli.cpu_facts import cpu_headline, cpu_rows
from probecore._formats.targets import tokens_for
from probecore._model import details
from probecore._model.inventory import Device, Hardware, Inventory
from probecore._model.profile import DeviceProfile
from probecore._model.words import human_bytes, plural, some_of

Rows = tuple[tuple[str, str], ...]
Facts = list[str | None]

_KINDS = {
    "discrete": "discrete GPU",
    "integrated": "integrated GPU",
    "virtual": "virtual GPU",
    "npu": "NPU",
    "software": "software on the CPU",
    "other": None,
}
_ARITHMETIC = {
    "supports_f16": "f16",
    "supports_bf16": "bf16",
    "supports_f64": "f64",
    "supports_int64": "int64",
    "supports_tensor_cores": "matrix units",
}
_LONGEST_TARGET = 40  # a longer one is for `targets` to print
_MOST_ROUTES = 6


class _Signature(msgspec.Struct):
    family: str | None = None


_SIGNATURE = details.Key(DeviceProfile, "signature", _Signature)


class Summary(NamedTuple):
    """What like devices have in common."""

    name: str
    headline: str
    rows: Rows


def summary_of(device: Device, inventory: Inventory) -> Summary:
    profile = device.profile
    if device.kind == "cpu":
        headline, rows = cpu_headline(device), cpu_rows(device)
    else:
        headline, rows = _headline(device, _card_of(device, inventory)), {}
    rows = {"memory": _memory(device), **rows, "driver": _driver(device)}
    if details.runs_kernels(profile):
        rows |= {"runs": _code(profile), **_arithmetic(profile), "workgroup": _workgroup(profile)}
    rows["caveat"] = [details.CAVEAT.of(profile)]
    name = "; ".join(filter(None, [device.hardware_sku, details.why_unusable(profile)]))
    return Summary(name, _joined(headline), _stated(rows))


def place_of(device: Device, inventory: Inventory) -> Rows:
    """What tells one card from its like."""
    card, node = _card_of(device, inventory), device.location.numa_node
    link = card.pcie if card else None
    routes = (
        route.id
        for route in inventory
        if device.physical_id and route.physical_id == device.physical_id and route.id != device.id
    )
    place = [
        device.location.pci_address or (card.pci_address if card else None),
        f"PCIe {link.generation}.0 x{link.width}"
        if link and link.generation and link.width
        else None,
        None if node is None else f"NUMA node {node}",
    ]
    return _stated({"place": place, "also as": [some_of(routes, _MOST_ROUTES)]})


def _stated(rows: Mapping[str, Facts]) -> Rows:
    return tuple((label, text) for label, facts in rows.items() if (text := _joined(facts)))


def _joined(facts: Iterable[str | None]) -> str:
    return ", ".join(filter(None, facts))


def _card_of(device: Device, inventory: Inventory) -> Hardware | None:
    return next((card for card in inventory.hardware or () if device.id in card.devices), None)


def _headline(device: Device, card: Hardware | None) -> Facts:
    signature = _SIGNATURE.of(device.profile)
    family = signature.family if signature else card.family if card else None
    capability, units = device.compute_capability, device.profile.compute_units
    partition = details.PARTITION.of(device)
    return [
        _KINDS.get(device.kind, device.kind),
        family if device.kind != "software" else None,
        details.GFX_TARGET.of(device.profile),
        "compute capability {}.{}".format(*capability) if capability else None,
        plural(units, "compute unit") if units else None,
        "a slice of a card" if partition else None,
    ]


def _memory(device: Device) -> Facts:
    total, limit = device.total_memory_bytes, memory_of(device).binding_limit
    if details.is_null_device(device.profile):  # any memory that it states is made up
        return []
    return [
        human_bytes(total) if total else None,
        "shared with the host" if device.shares_host_memory and device.kind != "cpu" else None,
        f"limited to {human_bytes(limit)}" if limit else None,
    ]


def _driver(device: Device) -> Facts:
    versions = (
        f"{name.removesuffix('_version').upper()} {value}"
        for name, value in device.details.items()
        if name.endswith("_version") and isinstance(value, str)
    )
    name = " ".join(filter(None, [device.driver_name, device.driver_version]))
    return [name, *versions, f"through {device.api}" if device.api else None]


def _code(profile: DeviceProfile) -> Facts:
    """Its best target says more than its format, if it has one that people can read."""
    targets = [token for token in tokens_for(profile)[:1] if len(token) <= _LONGEST_TARGET]
    formats = " or ".join(profile.kernel_formats or ())
    return [f"code for {targets[0]}" if targets else formats and f"{formats} code"]


def _arithmetic(profile: DeviceProfile) -> dict[str, Facts]:
    return {
        label: [word for field, word in _ARITHMETIC.items() if getattr(profile, field) is state]
        for label, state in (("has", True), ("lacks", False))
    }


def _workgroup(profile: DeviceProfile) -> Facts:
    threads, memory = profile.max_invocations_per_workgroup, profile.max_shared_memory_bytes
    widths = " or ".join(map(str, filter(None, profile.subgroup_sizes or [profile.subgroup_size])))
    return [
        f"up to {threads:,} threads" if threads else None,
        f"{human_bytes(memory)} of memory" if memory else None,
        f"subgroups of {widths}" if widths else None,
    ]
