"""From a file's structs, by their names without `VkPhysicalDevice`, to the members of `Facts`."""

import re
from collections.abc import Callable, Iterator
from typing import Any

from probe_vulkan import _dump_values as values
from probe_vulkan._limits import CORE_COUNTS, CORE_NEGATIVES, EXTENSION_COUNTS
from probe_vulkan._registry import Layout, registry

_IDENTITY = "apiVersion:I driverVersion:I vendorID:I deviceID:I deviceType:I deviceName:s"
_LIMITS = """
    maxComputeWorkGroupSize:3I maxComputeWorkGroupCount:3I maxComputeWorkGroupInvocations:I
    maxComputeSharedMemorySize:I maxStorageBufferRange:I maxUniformBufferRange:I
    maxPushConstantsSize:I timestampComputeAndGraphics:I maxBoundDescriptorSets:I
    maxPerStageDescriptorStorageBuffers:I maxPerStageDescriptorUniformBuffers:I
"""
_LIMITS += "".join(f" {name}:I" for name in CORE_COUNTS.split())
_LIMITS += "".join(f" {name}:i" for name in CORE_NEGATIVES.split())
# The structs hold much else, which we neither need nor check.
_USED_PROPERTIES = re.compile(
    r"device[UL]UID|driver(ID|Name|Info)|conformanceVersion|pci|underlyingAPI|subgroupSize"
    r"|supported(Stages|Operations)|(min|max)SubgroupSize|requiredSubgroup"
    r"|shader.*Float\d+$|integerDotProduct"
    r"|cooperative.*Stages|shader.*Count|activeComputeUnitCount|computeUnitsPer|maxVgpr"
    rf"|.*Independence$|quadOperations|({'|'.join(EXTENSION_COUNTS.split())})$"
)


def features_in(structs: dict[str, Any]) -> dict[str, bool]:
    found: dict[str, bool] = {}
    disputed = set()
    for key, _, value in _members(structs, registry().features):
        answer = values.as_boolean(key, value)
        if found.setdefault(key, answer) != answer:
            disputed.add(key)
    return {key: answer for key, answer in found.items() if key not in disputed}


def properties_in(
    structs: dict[str, Any], convert: Callable[[str, str, Any], Any] = values.as_member
) -> dict[str, Any]:
    base = structs.get("Properties", {})
    limits = values.as_object("limits", base.get("limits") or {})
    layouts = {
        "Properties": Layout(None, None, (), (), _IDENTITY),
        "limits": Layout(None, None, (), (), _LIMITS),
    }
    members = list(_members({"Properties": base, "limits": limits}, layouts))
    extended = _members(structs, registry().properties)
    members += [member for member in extended if _USED_PROPERTIES.match(member[0])]
    found: dict[str, Any] = {}
    for key, code, value in members:
        converted = convert(key, code, value)
        # Where a member is repeated, one copy may have been left unfilled.
        if converted is not None and not found.get(key):
            found[key] = converted
    if limits.get("timestampPeriod") == 0:
        found["timestampPeriod"] = 0
    return found


def _members(
    structs: dict[str, Any], layouts: dict[str, Layout]
) -> Iterator[tuple[str, str, object]]:
    """Key, code and value of each member, under any name of any struct that holds it."""
    for name, layout in layouts.items():
        for members in filter(None, map(structs.get, (name, *layout.aliases))):
            for member, code, key in layout.members():
                if members.get(member) is not None:
                    yield key, code, members[member]
