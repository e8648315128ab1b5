"""The tables in vulkaninfo's text. One that is not whole is unknown, since any row may matter."""

import re

from probe_vulkan._dump_values import as_mask
from probe_vulkan._facts import FormatFlags, Heap, QueueFamily, Shapes, format_flags, heaps_of
from probe_vulkan._pasted import values
from probe_vulkan._pasted.sections import Entry, Section
from probe_vulkan._registry import registry

_ORDINARY_TYPES = "FLOAT16 FLOAT32 FLOAT64 SINT8 SINT16 SINT32 SINT64 UINT8 UINT16 UINT32 UINT64"
# VkComponentTypeKHR and VkScopeKHR.
_WORDS = {name: number for number, name in enumerate(_ORDINARY_TYPES.split())} | {
    "BFLOAT16": 1000141000,
    "FLOAT8_E4M3": 1000491002,
    "FLOAT8_E5M2": 1000491003,
    "WORKGROUP": 2,
    "SUBGROUP": 3,
}
_WORD = re.compile(r"(?:COMPONENT_TYPE|SCOPE)_(\w+)_(?:KHR|EXT|NV)")
_SHAPE = {
    "m": "MSize", "n": "NSize", "k": "KSize", "a": "AType", "b": "BType", "c": "CType",
    "result": "ResultType", "saturating": "saturatingAccumulation", "scope": "scope",
}  # fmt: skip
_FORMAT_USES = ("linearTiling", "optimalTiling", "buffer")


def heaps(section: Section) -> tuple[Heap, ...]:
    sizes = list(map(values.number, _all(section, "size")))
    heap_flags = list(map(values.flags, _all(section, "flags")))
    indices = list(map(values.number, _all(section, "heapIndex")))
    type_flags = list(map(values.number, _all(section, "propertyFlags")))
    is_whole = (
        len(sizes) == len(heap_flags) == _count(section, "memoryHeap")
        and len(indices) == len(type_flags) == _count(section, "memoryType")
        and None not in (*sizes, *heap_flags, *indices, *type_flags)
        and all(0 <= (size or 0) < 1 << 64 for size in sizes)
    )
    if not is_whole:
        return ()
    local = ["VK_MEMORY_HEAP_DEVICE_LOCAL_BIT" in (words or ()) for words in heap_flags]
    return heaps_of(
        [(size or 0, is_local) for size, is_local in zip(sizes, local, strict=True)],
        [(index or 0, bits or 0) for index, bits in zip(indices, type_flags, strict=True)],
    )


def queue_families(section: Section) -> tuple[QueueFamily, ...]:
    uses, widths = _all(section, "queueFlags"), _all(section, "timestampValidBits")
    if not section.is_whole or len(uses) != len(widths):
        return ()
    families = []
    for use, bits in zip(uses, map(values.number, widths), strict=True):
        computes = "COMPUTE" in (use.value or "")
        if bits is None or not (computes or use.is_sure):
            return ()
        families.append(QueueFamily(computes, bits))
    return tuple(families)


def matrix_shapes(section: Section) -> Shapes | None:
    columns = [list(map(_shape_member, _all(section, key))) for key in _SHAPE.values()]
    rows = len(_all(section, "VkCooperativeMatrixPropertiesKHR"))
    if not section.is_whole or any(len(column) != rows or None in column for column in columns):
        return None
    return tuple(dict(zip(_SHAPE, row, strict=True)) for row in zip(*columns, strict=True)) or None


def formats(section: Section) -> dict[int, FormatFlags]:
    """Formats with the same features make a group, and those with none come last."""
    groups = len(_all(section, "Common Format Group"))
    keys = [("Formats",), *((use, f"{use}Features") for use in _FORMAT_USES)]
    columns = [list(map(values.flags, _all(section, *spellings))) for spellings in keys]
    if not _all(section, "Unsupported Formats"):
        return {}
    if any(len(column) != groups or None in column for column in columns):
        return {}
    known = registry().formats
    found: dict[int, FormatFlags] = {}
    for names, *uses in zip(*columns, strict=True):
        features = format_flags(*(as_mask("features", words, 64) for words in uses))
        found |= {known[name][0]: features for name in names or () if name in known}
    return found


def _all(section: Section, *keys: str) -> list[Entry]:
    return [entry for entry in section.entries if entry.key in keys]


def _count(section: Section, thing: str) -> int | None:
    """`memoryHeaps: count = 2`, or in the oldest layout `memoryHeapCount = 2`."""
    first = next(iter(_all(section, f"{thing}s", f"{thing}Count")), None)
    return (first.count or values.number(first)) if first else None


def _shape_member(entry: Entry) -> int | None:
    if word := _WORD.fullmatch(entry.value or ""):
        return _WORDS.get(word[1])
    return values.number(entry) if entry.key.endswith("Size") else values.boolean(entry)
