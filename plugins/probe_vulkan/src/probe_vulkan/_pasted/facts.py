"""From the sections of one device in vulkaninfo's text to its facts."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

from probe_vulkan import _vendors as ids
from probe_vulkan._driver_version import driver_id, repack_label_version
from probe_vulkan._dump_gaps import known_extensions
from probe_vulkan._dump_structs import features_in, properties_in
from probe_vulkan._facts import PORTABILITY_SUBSET, Facts, major_and_minor
from probe_vulkan._pasted import tables, values
from probe_vulkan._pasted.sections import (
    EXTENSIONS,
    IDENTITY,
    LANDMARKS,
    LIMITS,
    MEMORY,
    QUEUES,
    Entry,
    Section,
)

CUT_NAME = "..."
_MATRICES = "vkGetPhysicalDeviceCooperativeMatrixPropertiesKHR"
_FORMATS = "Format Properties"
_ROTATE_BIT = 0x200  # the newest of VkSubgroupFeatureFlags
_CONFORMANCE_PARTS = ("major", "minor", "subminor", "patch")
_DOTTED = re.compile(r"[0-9]{1,6}(?:\.[0-9]{1,6}){1,3}")
# Their versions use the top bits, which three dotted numbers leave out.
_WIDE_VERSIONS = (None, ids.QUALCOMM_PROPRIETARY, ids.ARM_PROPRIETARY, ids.IMAGINATION_PROPRIETARY)


class PrintedDevice(NamedTuple):
    facts: Facts
    is_summary: bool
    has_lost_facts: bool


def device_in(sections: Sequence[Section]) -> PrintedDevice | None:
    """None if too little is left to say what it is."""
    by_name = {section.name: section for section in reversed(sections)}
    structs = {name: _members(section) for name, section in by_name.items()}
    properties, lost = _properties(structs)
    if properties.get("apiVersion", 0) >> 22 != 1:
        return None
    # A driver that can state its version in words may put anything in the number. NVIDIA's agree.
    states_version = "driverID" in properties or major_and_minor(properties["apiVersion"]) >= (1, 2)
    is_nvidias = driver_id(properties) == ids.NVIDIA_PROPRIETARY
    if states_version and not is_nvidias and "driverInfo" not in properties:
        properties.pop("driverVersion", None)
    if "deviceName" not in properties:
        properties["deviceName"] = _cut_name(structs[IDENTITY])
        lost = True
    answers = {
        name: {key: values.boolean(entry) for key, entry in members.items() if entry.value}
        for name, members in structs.items()
        if "Features" in name
    }

    def section(name: str) -> Section:
        return by_name.get(name) or Section(name)

    extensions = frozenset(key for key in structs.get(EXTENSIONS, ()) if key.startswith("VK_"))
    has_all = len(extensions) == section(EXTENSIONS).count
    facts = Facts(
        properties=properties,
        features=features_in(answers),
        extensions=extensions,
        version=major_and_minor(properties["apiVersion"]),
        heaps=tables.heaps(section(MEMORY)),
        queue_families=tables.queue_families(section(QUEUES)),
        matrix_shapes=tables.matrix_shapes(section(_MATRICES)),
        formats=tables.formats(section(_FORMATS)),
        undecided_extensions=frozenset() if has_all else _undecided(properties),
    )
    names_rotation = properties.get("supportedOperations", 0) & _ROTATE_BIT
    if not names_rotation and facts.feature("shaderSubgroupRotate") is None:
        facts = facts._replace(may_have_more_operations=True)
    is_summary = not any(name and name != IDENTITY for name in by_name)
    if not is_summary:
        lost |= any(None in members.values() for members in answers.values())
        lost |= not (has_all and facts.heaps and facts.queue_families and _reaches_its_end(by_name))
    return PrintedDevice(facts, is_summary, lost)


def _members(section: Section) -> dict[str, Entry]:
    members = section.members()
    if all(part in members for part in _CONFORMANCE_PARTS):
        parts = (values.number(members[part]) for part in _CONFORMANCE_PARTS)
        members["conformanceVersion"] = Entry("conformanceVersion", ".".join(map(str, parts)))
    return members


def _properties(structs: dict[str, dict[str, Entry]]) -> tuple[dict[str, Any], bool]:
    """And whether any was printed but cannot be read."""
    identity, limits = structs[IDENTITY], structs.get(LIMITS, {})
    printed = set()

    def convert(key: str, code: str, entry: Entry) -> Any:
        # A release that is older than the driver has no word for its id.
        if not (entry.value or "").startswith("UNKNOWN") and key != "driverVersion":
            printed.add(key)
        return values.member(key, code, entry)

    # A summary has these structs' members in its one section.
    merged = {"DriverProperties": identity, "IDProperties": identity} | structs
    found = properties_in(merged | {IDENTITY: {**identity, "limits": limits}}, convert)
    if "driverVersion" not in found and (raw := _dotted_driver_version(identity, found)):
        found["driverVersion"] = raw
    period = limits.get("timestampPeriod")
    if period and period.is_sure and period.value in ("0", "0.000000"):
        found["timestampPeriod"] = 0
    return found, bool(printed - found.keys())


def _dotted_driver_version(identity: dict[str, Entry], found: dict[str, Any]) -> int | None:
    entry = identity.get("driverVersion")
    if not (entry and entry.is_sure and entry.value and _DOTTED.fullmatch(entry.value)):
        return None
    parts = entry.value.split(".")
    if len(parts) == 3 and found.get("driverID") in _WIDE_VERSIONS:
        return None
    if len(parts) == 4:  # some releases leave the third number's bits in NVIDIA's fourth
        parts[3] = str(int(parts[3]) & 0x3F)
    return repack_label_version(".".join(parts))


def _cut_name(identity: dict[str, Entry]) -> str:
    entry = identity.get("deviceName")
    return ((entry and entry.value) or "Vulkan device").removesuffix(CUT_NAME) + CUT_NAME


def _undecided(properties: dict[str, Any]) -> frozenset[str]:
    is_whole_vulkan = properties.get("driverID") not in (None, ids.MOLTENVK)
    decided = {PORTABILITY_SUBSET} if is_whole_vulkan else set()
    return (known_extensions() | {"VK_KHR_relaxed_block_layout"}) - decided


def _reaches_its_end(sections: dict[str, Section]) -> bool:
    """Nothing marks the end, but the features of each version come close to it."""
    versions = (name for name in sections if re.fullmatch(r"Vulkan1\dProperties", name))
    expected = {*LANDMARKS, *(name.replace("Properties", "Features") for name in versions)}
    return expected <= sections.keys()
