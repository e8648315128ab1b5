"""What Vulkan says of one physical device, as plain data. Answers are yes, no or None."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from probe_vulkan._registry import Layout, layouts_by_member

COMPUTE_STAGE_BIT = 0x20
COMPUTE_QUEUE_BIT = 0x2
PORTABILITY_SUBSET = "VK_KHR_portability_subset"
_DEVICE_LOCAL_BIT = 0x1

Shapes = tuple[dict[str, int], ...]


class Heap(NamedTuple):
    size: int
    device_local: bool
    type_flags: frozenset[int]  # the VkMemoryPropertyFlags of each of its memory types


class QueueFamily(NamedTuple):
    compute: bool
    timestamp_bits: int


class FormatFlags(NamedTuple):
    """VkFormatFeatureFlags."""

    image: int
    buffer: int


class Facts(NamedTuple):
    """Members of all queried structs, by their Vulkan names. What is absent is unknown."""

    properties: dict[str, Any]
    features: dict[str, bool]
    extensions: frozenset[str]
    version: tuple[int, int]  # the lower of the device's and the instance's
    heaps: tuple[Heap, ...] = ()
    host_memory_bytes: int | None = None
    carve_out_bytes: int | None = None  # set aside by firmware for an integrated GPU
    is_on_android: bool = False
    queue_families: tuple[QueueFamily, ...] = ()
    matrix_shapes: Shapes | None = None
    flexible_shapes: Shapes | None = None
    vector_shapes: Shapes | None = None
    formats: Mapping[int, FormatFlags] = {}  # by VkFormat; empty if unknown
    # An abridged record leaves out core structs, and extensions that its writer did not know.
    abridged: bool = False
    undecided_extensions: frozenset[str] = frozenset()
    # A tool prints only the bits of a mask that it has names for.
    may_have_more_operations: bool = False

    def has_extension(self, name: str) -> bool | None:
        return name in self.extensions or (None if name in self.undecided_extensions else False)

    def has_struct(self, layout: Layout) -> bool | None:
        is_of_1_0 = layout.structure_type is None
        if is_of_1_0 or (layout.core_since and self.version >= layout.core_since):
            return True
        found = any_of(map(self.has_extension, layout.extensions))
        return found or (None if self.abridged and layout.core_since else found)

    def feature(self, name: str) -> bool | None:
        return self.features[name] if name in self.features else self._when_absent(name)

    def property_has(self, name: str, bits: int = 1) -> bool | None:
        """Whether a Boolean property is true, or a mask has one of `bits`."""
        if name in self.properties:
            return bool(self.properties[name] & bits)
        return self._when_absent(name)

    def _when_absent(self, member: str) -> bool | None:
        """No if the device cannot have the member's struct. Otherwise we were not told."""
        possible = any_of(map(self.has_struct, layouts_by_member()[member]))
        return False if possible is False else None


def heaps_of(
    heaps: Iterable[tuple[int, int]], types: Iterable[tuple[int, int]]
) -> tuple[Heap, ...]:
    """From the size and flags of each heap, and the heap index and flags of each memory type."""
    by_heap: dict[int, set[int]] = {}
    for index, flags in types:
        by_heap.setdefault(index, set()).add(flags)
    return tuple(
        Heap(size, bool(flags & _DEVICE_LOCAL_BIT), frozenset(by_heap.get(index, ())))
        for index, (size, flags) in enumerate(heaps)
    )


def format_flags(linear: int, optimal: int, buffer: int) -> FormatFlags:
    """A module does not say how its images are tiled, so either way will do."""
    return FormatFlags(linear | optimal, buffer)


def any_of(answers: Iterable[bool | None]) -> bool | None:
    seen = set(answers)
    return True in seen or (None if None in seen else False)


def all_of(*answers: bool | None) -> bool | None:
    return False not in answers and (None if None in answers else True)


def major_and_minor(packed: int) -> tuple[int, int]:
    return packed >> 22 & 0x7F, packed >> 12 & 0x3FF
