"""What a device lets a module do with a capability: in which stage, width and format."""

from collections.abc import Iterator

from probe_vulkan._facts import PORTABILITY_SUBSET, Facts, all_of, any_of
from probe_vulkan._registry import registry

Answers = Iterator[tuple[str, bool | None]]

_STAGES = {
    "vertex": 0x1, "tessellation_control": 0x2, "tessellation_evaluation": 0x4, "geometry": 0x8,
    "fragment": 0x10, "task": 0x40, "mesh": 0x80, "ray_generation": 0x100, "any_hit": 0x200,
    "closest_hit": 0x400, "miss": 0x800, "intersection": 0x1000, "callable": 0x2000,
}  # fmt: skip
_STAGE_MASKS = {
    "subgroup": "supportedStages",
    "cooperative_matrix": "cooperativeMatrixSupportedStages",
    "cooperative_vector": "cooperativeVectorSupportedStages",
}
_FLOAT_MODES = "DenormPreserve DenormFlushToZero SignedZeroInfNanPreserve RoundingModeRTE"
_FLOAT_MODES += " RoundingModeRTZ"
_ONLY_32_BITS, _ALL_WIDTHS = 0, 1  # VkShaderFloatControlsIndependence
_STORAGE_IMAGE_BIT, _STORAGE_TEXEL_BUFFER_BIT = 0x2, 0x10
# Only a device that is a subset of Vulkan may lack these.
_PORTABILITY = "shaderSampleRateInterpolationFunctions tessellationIsolines tessellationPointMode"


def usage_answers(facts: Facts) -> dict[str, bool | None]:
    answers = dict([*_stages(facts), *_float_controls(facts), *_formats(facts)])
    answers["vulkan:api:{}.{}".format(*facts.version)] = True
    relaxed = any_of([facts.version >= (1, 1), facts.has_extension("VK_KHR_relaxed_block_layout")])
    answers["vulkan:extension:VK_KHR_relaxed_block_layout"] = relaxed
    may_be_subset = facts.has_extension(PORTABILITY_SUBSET) is not False
    for name in _PORTABILITY.split():
        answers[f"vulkan:feature:{name}"] = facts.feature(name) if may_be_subset else True
    return answers


def _stages(facts: Facts) -> Answers:
    for kind, member in _STAGE_MASKS.items():
        is_filled = facts.properties.get(member) != 0
        possible = kind == "subgroup" or facts.feature(member.removesuffix("SupportedStages"))
        for stage, bit in _STAGES.items():
            stated = facts.property_has(member, bit) if is_filled else None
            yield f"vulkan:stage:{kind}:{stage}", all_of(possible, stated)
    name = "quadOperationsInAllStages"
    yield f"vulkan:property:{name}", facts.property_has(name)


def _float_controls(facts: Facts) -> Answers:
    for mode in _FLOAT_MODES.split():
        for width in (16, 32, 64):
            name = f"shader{mode}Float{width}"
            yield f"vulkan:property:{name}", facts.property_has(name)
    for name in ("denormBehaviorIndependence", "roundingModeIndependence"):
        level = facts.properties.get(name)
        for suffix, enough in (("32", (_ONLY_32_BITS, _ALL_WIDTHS)), ("all", (_ALL_WIDTHS,))):
            met = facts.property_has(name) if level is None else level in enough
            yield f"vulkan:property:{name}:{suffix}", met


def _formats(facts: Facts) -> Answers:
    for number, name in registry().formats.values():
        image, buffer = facts.formats.get(number, (0, 0))
        for kind, bit in (
            ("image", image & _STORAGE_IMAGE_BIT),
            ("texel_buffer", buffer & _STORAGE_TEXEL_BUFFER_BIT),
        ):
            yield f"vulkan:storage_{kind}:{name}", bool(bit) if facts.formats else None
