"""Types, with the size and alignment that WGSL gives them."""

from dataclasses import dataclass, field, replace
from typing import NamedTuple

from probecore._formats.alignment import round_up
from probecore._formats.wgsl.numbers import Invalid

LARGEST_TYPE = 1 << 48
DEEPEST_TYPE = 255


@dataclass(frozen=True, slots=True, eq=False)
class Type:
    kind: str  # a scalar's or a handle's name, or "vec", "mat", "array", "struct", "atomic", "ptr"
    size: int = 0  # of the fixed part, where it ends in a runtime-sized array
    align: int = 1
    count: int = 0
    element: "Type | None" = None
    members: "dict[str, Type]" = field(default_factory=dict)
    words: tuple[str, ...] = ()  # a pointer's address space; a texture's format and access
    depth: int = 0
    runtime_sized: bool = False
    has_wide_atomic: bool = False
    fits_uniform: bool = True

    def __post_init__(self) -> None:
        if self.size > LARGEST_TYPE:
            raise Invalid(f"this type is larger than the limit of {LARGEST_TYPE} bytes")
        if self.depth > DEEPEST_TYPE:
            raise Invalid(f"types are nested deeper than the limit of {DEEPEST_TYPE}")


class Member(NamedTuple):
    name: str
    type: Type
    align: int | None
    size: int | None


SCALARS = {
    name: Type(name, size, size)
    for size, names in ((2, "f16"), (4, "bool i32 u32 f32"), (8, "f64 i64 u64"))
    for name in names.split()
}


def dimensions(shape: str) -> list[int]:
    """[3] for `vec3`, and [columns, rows] for a matrix."""
    return [int(digit) for digit in shape[3::2]]


def shaped(shape: str, scalar: Type) -> Type:
    *columns, rows = dimensions(shape)
    vector = Type("vec", rows * scalar.size, round_up(rows, 2) * scalar.align, rows, scalar)
    if not columns:
        return vector
    return Type("mat", columns[0] * vector.align, vector.align, columns[0], vector)


def atomic(scalar: Type) -> Type:
    return replace(scalar, kind="atomic", element=scalar, has_wide_atomic=scalar.size == 8)


def array(element: Type, count: int | None) -> Type:
    stride = round_up(element.size, element.align)
    return Type(
        "array",
        stride * (count or 0),
        element.align,
        count or 0,
        element,
        depth=element.depth + 1,
        runtime_sized=count is None,
        has_wide_atomic=element.has_wide_atomic,
        fits_uniform=element.fits_uniform and stride % 16 == 0,
    )


def structure(members: list[Member]) -> Type:
    end, align, uniform_end, fits_uniform = 0, 1, 0, True
    for member in members:
        _check_attributes(member)
        inner = member.type
        offset = round_up(end, member.align or inner.align)
        end, align = offset + (member.size or inner.size), max(align, member.align or inner.align)
        # In a uniform buffer, arrays and structs start at multiples of 16, and structs fill them.
        misplaced = offset < uniform_end or (inner.kind in ("array", "struct") and offset % 16)
        fits_uniform &= inner.fits_uniform and not misplaced
        uniform_end = offset + round_up(inner.size, 16) if inner.kind == "struct" else 0
    runtime_sized = members[-1].type.runtime_sized
    return Type(
        "struct",
        end if runtime_sized else round_up(end, align),
        align,
        members={member.name: member.type for member in members},
        depth=1 + max(member.type.depth for member in members),
        runtime_sized=runtime_sized,
        has_wide_atomic=any(member.type.has_wide_atomic for member in members),
        fits_uniform=fits_uniform,
    )


def _check_attributes(member: Member) -> None:
    if member.align is not None and member.align.bit_count() != 1:
        raise Invalid(f"the @align of {member.name} must be a power of two, not {member.align}")
    if member.size is not None and member.size < member.type.size:
        raise Invalid(f"the @size of {member.name} must be at least {member.type.size}")
