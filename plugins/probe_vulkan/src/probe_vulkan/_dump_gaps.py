"""Which extensions a file's silence says nothing about.

gpuinfo.org drops those that its schema lacks: its export of an RTX 5080 has no bfloat16.
"""

import re

from probe_vulkan._registry import registry

_FIRST_SCHEMA = 204  # a schema called "latest" is at least this new
_IN_FIRST_SCHEMA = {
    "VK_NV_cooperative_matrix",
    "VK_EXT_shader_atomic_float",
    "VK_KHR_performance_query",
    "VK_KHR_portability_subset",
    "VK_KHR_spirv_1_4",
}
# The header versions that published later ones. The registry has no such dates.
_PUBLISHED_IN = {
    "VK_KHR_cooperative_matrix": 255,
    "VK_NV_cooperative_matrix2": 300,
    "VK_NV_cooperative_vector": 307,
    "VK_KHR_shader_bfloat16": 311,
    "VK_EXT_shader_float8": 317,
}


def known_extensions() -> frozenset[str]:
    table = registry()
    layouts = (*table.features.values(), *table.properties.values())
    conditions = (each for alternatives in table.conditions.values() for each in alternatives)
    return frozenset(
        {name for layout in layouts for name in layout.extensions}
        | {name for kind, name in conditions if kind == "extension"}
        | _IN_FIRST_SCHEMA
    )


def possibly_dropped(schema: str, api_version: int, system: str | None) -> frozenset[str]:
    found = re.search(r"-([0-9]{1,4})\.json", schema)
    schema_header = int(found[1]) if found else _FIRST_SCHEMA
    # A driver's patch number is its header's, except that phones keep an old one for years.
    driver_header = api_version & 0xFFF if system != "android" else 0
    if 0 < driver_header <= schema_header:
        return frozenset()
    decided = {
        name
        for name, published in _PUBLISHED_IN.items()
        if published <= schema_header or 0 < driver_header < published
    }
    if schema_header >= _FIRST_SCHEMA:
        decided |= _IN_FIRST_SCHEMA
    return known_extensions() - decided
