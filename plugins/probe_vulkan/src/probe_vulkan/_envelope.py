"""What compute shaders can use of subgroups, arithmetic and cooperative types."""

from typing import Any

from probe_vulkan._facts import COMPUTE_STAGE_BIT, Facts, Shapes, all_of, any_of
from probecore import DeviceProfile

_MAX_SUBGROUP_SIZE = 128  # the specification's
# Target tokens' names for arithmetic, and the features that each needs.
_ARITHMETIC = {
    "a64": ("shaderBufferInt64Atomics", "shaderSharedInt64Atomics"),
    "af32": ("shaderBufferFloat32AtomicAdd",),
    "af64": ("shaderBufferFloat64AtomicAdd",),
    "f16": ("shaderFloat16",),
    "f64": ("shaderFloat64",),
    "i16": ("shaderInt16",),
    "i64": ("shaderInt64",),
    "i8": ("shaderInt8",),
    "st16": ("storageBuffer16BitAccess",),
    "st8": ("storageBuffer8BitAccess",),
}
_DOT8_PROPERTIES = [
    f"integerDotProduct{width}{sign}Accelerated"
    for width in ("8Bit", "4x8BitPacked")
    for sign in ("Signed", "Unsigned", "MixedSignedness")
]


def envelope_of(profile: DeviceProfile) -> dict[str, Any]:
    """A copy of the one that the profile holds."""
    return dict(profile.details.get("vulkan_envelope", {}))


def envelope(facts: Facts) -> dict[str, Any]:
    arithmetic = {name: all_of(*map(facts.feature, needs)) for name, needs in _ARITHMETIC.items()}
    arithmetic["dot8"] = any_of(map(facts.property_has, _DOT8_PROPERTIES))
    return {
        "default_subgroup": default_subgroup(facts),
        "subgroup_range": _subgroup_range(facts),
        "pinnable": _pinnable(facts),
        "ops": None if facts.may_have_more_operations else subgroup_operations(facts),
        "arith": sorted(name for name, answer in arithmetic.items() if answer),
        "unknown_arith": sorted(name for name, answer in arithmetic.items() if answer is None),
        "cooperative_matrix": _shapes(facts, "cooperativeMatrix", facts.matrix_shapes),
        "cooperative_vector": _shapes(facts, "cooperativeVector", facts.vector_shapes),
    }


def default_subgroup(facts: Facts) -> int | None:
    return _width(facts, "subgroupSize")


def subgroup_sizes(facts: Facts) -> tuple[int, ...] | None:
    """The widths that a kernel can count on getting."""
    bounds, pinnable, default = _subgroup_range(facts), _pinnable(facts), default_subgroup(facts)
    if bounds and (pinnable or bounds[0] == bounds[1]):
        low, high = bounds
        return tuple(1 << power for power in range(low.bit_length() - 1, high.bit_length()))
    return (default,) if default and pinnable is False else None


def subgroup_operations(facts: Facts) -> int | None:
    """VkSubgroupFeatureFlags, as far as they apply to compute shaders."""
    if facts.properties.get("supportedStages") == 0 and not default_subgroup(facts):
        return None  # the driver left the struct untouched
    in_compute = facts.property_has("supportedStages", COMPUTE_STAGE_BIT)
    if in_compute is False:
        return 0
    # Vulkan 1.1 requires subgroups in compute shaders, so unknown stages hide nothing.
    return facts.properties.get("supportedOperations") or None


def usable_in_compute(facts: Facts, feature: str) -> bool | None:
    stages = facts.properties.get(f"{feature}SupportedStages")
    return False if stages and not stages & COMPUTE_STAGE_BIT else facts.feature(feature)


def _width(facts: Facts, name: str) -> int | None:
    width: int = facts.properties.get(name, 0)
    return width if width.bit_count() == 1 and width <= _MAX_SUBGROUP_SIZE else None


def _subgroup_range(facts: Facts) -> list[int] | None:
    low, high = _width(facts, "minSubgroupSize"), _width(facts, "maxSubgroupSize")
    return [low, high] if low and high and low <= high else None


def _pinnable(facts: Facts) -> bool | None:
    in_compute = facts.property_has("requiredSubgroupSizeStages", COMPUTE_STAGE_BIT)
    return all_of(facts.feature("subgroupSizeControl"), in_compute)


def _shapes(facts: Facts, feature: str, shapes: Shapes | None) -> list[dict[str, int]] | None:
    if usable_in_compute(facts, feature) is False:
        return []
    if shapes is None or any(0 in map(shape.get, "mnk") for shape in shapes):
        return None
    # Drivers promise no order, and some repeat entries.
    rows = sorted({tuple(shape.items()) for shape in shapes})
    return [
        {key: bool(value) if key in ("saturating", "transpose") else value for key, value in row}
        for row in rows
    ]
