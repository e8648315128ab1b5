"""What makes a descriptor or a profile valid. Pure; each fault says what to change."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from probecore._model import details
from probecore._model.descriptor import DeviceDescriptor
from probecore._model.plugin import Advice
from probecore._model.profile import FACT_FIELDS, DeviceProfile, TimingQuality
from probecore._model.status import DeviceStatus
from probecore._sdk.signatures import tile_fits
from probecore._status.cards import is_lost

_KINDS = ("discrete", "integrated", "virtual", "npu", "software", "cpu", "other")
_SOURCES = ("driver", "derived", "table", "verified")
_UUID = r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", "in lower case, dashed, with no prefix"
_SPELLINGS = {
    "uuid": _UUID,
    "parent_uuid": _UUID,
    "pci_address": (r"[0-9a-f]{4,8}:[0-9a-f]{2}:[01][0-9a-f]\.[0-7]", "like '0000:3b:00.0'"),
}
_POWERS_OF_TWO = ("subgroup_size", "subgroup_sizes", "max_native_int_width")
_TIMING_NEEDS: dict[str | None, str] = {
    TimingQuality.DEVICE_TIMESTAMPS: "supports_device_timestamps",
    TimingQuality.HARDWARE_COUNTERS: "supports_hardware_counters",
}


def descriptor_faults(device: DeviceDescriptor) -> Iterator[str]:
    yield from _details_faults(device)
    name = device.hardware_sku
    if not name or name != name.strip() or not name.isprintable():
        yield f"hardware_sku is {name!r}. Give a name, without padding or control characters."
    if device.kind not in _KINDS:
        yield f"kind is {device.kind!r}. Use one of {', '.join(_KINDS)}."
    blanks: dict[str, object] = {"total_memory_bytes": 0, "subgroup_width": 0}
    if device.kind != "cpu":
        blanks |= {"vendor_id": 0, "driver_version": ""}
    for field, blank in blanks.items():
        if getattr(device, field) == blank:
            yield f"{field} is {blank!r}. Use None for what is unknown."
    if device.subgroup_width and device.subgroup_width.bit_count() != 1:
        yield f"subgroup_width is {device.subgroup_width}. Give a power of two, or None."
    for field, (pattern, spelling) in _SPELLINGS.items():
        value = getattr(device.location, field)
        if value is not None and not re.fullmatch(pattern, value):
            yield f"location.{field} is {value!r}. Write it {spelling}, or routes will not join."
        elif value is not None and field != "pci_address" and not value.strip("0-"):
            yield f"location.{field} is all zeros, which would join unrelated cards. Use None."


def profile_faults(device: DeviceDescriptor, profile: DeviceProfile) -> Iterator[str]:
    yield from _number_faults(profile)
    yield from _subgroup_faults(device, profile)
    yield from _workgroup_faults(profile)
    yield from _timing_faults(profile)
    yield from _word_faults(profile)
    yield from _details_faults(profile)


def status_faults(device: DeviceDescriptor, row: DeviceStatus) -> Iterator[str]:
    if is_lost(row):
        yield (
            "it is listed, but its status says that it is lost. Find it by its location: "
            "enumerate_devices has not run in that worker."
        )
    free, total = row.free_memory_bytes, row.total_memory_bytes or device.total_memory_bytes
    if free and total and free > total:
        yield f"{free} bytes are free of {total}. Give both in bytes, and of the same memory."


def advice_faults(advice: Advice) -> Iterator[str]:
    for name in (*advice.variables, *advice.masks):
        if not re.fullmatch(r"\w+", name):
            yield f"{name!r} is no variable's name. doctor shows variables by exact name only."
        elif re.search(r"(^|_)(KEY|TOKEN|SECRET|PASSWORD)(_|$)", name):
            yield f"{name} may hold a secret, and doctor's report is pasted in public. Remove it."
    if (advice.fix or advice.device_files) and not (
        advice.vendor_ids or advice.kernel_drivers or advice.any_gpu
    ):
        yield "fix and device_files are about no card. Give vendor_ids, kernel_drivers or any_gpu."


def _details_faults(holder: DeviceDescriptor | DeviceProfile) -> Iterator[str]:
    for fault in details.type_faults(holder):
        yield f"{fault}. The core reads this key: give it that type, or choose another name."


def _number_faults(profile: DeviceProfile) -> Iterator[str]:
    for field in FACT_FIELDS:
        value = getattr(profile, field)
        numbers = [n for n in (value if isinstance(value, tuple) else [value]) if type(n) is int]
        if field == "max_shared_memory_bytes" and profile.has_shared_memory is False:
            continue
        if 0 in numbers:
            yield f"{field} is {value}. Use None for what is unknown, never 0."
        elif field in _POWERS_OF_TWO and any(number.bit_count() != 1 for number in numbers):
            yield f"{field} is {value}. Give powers of two only, or None."


def _subgroup_faults(device: DeviceDescriptor, profile: DeviceProfile) -> Iterator[str]:
    sizes = profile.subgroup_sizes
    widths = {"subgroup_size": profile.subgroup_size, "subgroup_width": device.subgroup_width}
    for field, width in widths.items():
        if width and sizes is not None and width not in sizes:
            yield f"{field} is {width}, but subgroup_sizes is {sizes}. List every admissible width."
    if profile.has_subgroup_shuffle and not profile.supports_subgroup_ops:
        yield (
            f"has_subgroup_shuffle is True, but supports_subgroup_ops is "
            f"{profile.supports_subgroup_ops}. A shuffle is a subgroup operation: set both."
        )


def _workgroup_faults(profile: DeviceProfile) -> Iterator[str]:
    limit = profile.max_shared_memory_bytes
    if limit and profile.has_shared_memory is False:
        yield f"has_shared_memory is False, but max_shared_memory_bytes is {limit}. Correct one."
    if (tile := profile.ideal_workgroup_tile) and not tile_fits(tile, profile):
        yield f"ideal_workgroup_tile is {tile}, beyond the workgroup limits. Shrink it."


def _timing_faults(profile: DeviceProfile) -> Iterator[str]:
    quality = profile.timing_quality
    if quality not in (None, *TimingQuality):
        yield f"timing_quality is {quality!r}. Use one of {', '.join(TimingQuality)}."
    elif (flag := _TIMING_NEEDS.get(quality)) and not getattr(profile, flag):
        yield (
            f"timing_quality is {quality}, but {flag} is {getattr(profile, flag)}. "
            "Set the flag, or lower the quality."
        )


def _word_faults(profile: DeviceProfile) -> Iterator[str]:
    for field in ("features", "unknown_features"):
        # In `unknown_features`, a final colon covers a whole namespace.
        pattern = r"[^\s:]+:\S.*" if field == "features" else r"[^\s:]+:.*"
        bare = sorted(f for f in getattr(profile, field) or () if not re.fullmatch(pattern, f))
        if bare:
            example = f"{profile.backend}:{bare[0]}"
            yield f"{field} holds {bare[:5]}. Give each a namespace, as in {example!r}."
    for field, source in profile.sources.items():
        if source not in _SOURCES:
            yield f"sources[{field!r}] is {source!r}. Use one of {', '.join(_SOURCES)}."
        if field not in FACT_FIELDS or getattr(profile, field) is None:
            yield f"sources names {field!r}, which is no known field of this profile. Remove it."


def differences(one: Mapping[str, Any], other: Mapping[str, Any], path: str = "") -> Iterator[str]:
    """The fields in which two JSON objects differ, with both values."""
    for name in dict.fromkeys([*one, *other]):
        ours, theirs = one.get(name), other.get(name)
        if isinstance(ours, dict) and isinstance(theirs, dict):
            yield from differences(ours, theirs, f"{path}{name}.")
        elif ours != theirs:
            yield f"{path}{name} ({ours!r:.200} against {theirs!r:.200})"
