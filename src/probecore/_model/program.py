"""A small description of a kernel, for compilers with an IR of their own."""

from typing import Annotated, Literal

import msgspec

from probecore._model.base import Count, Value

Axis = Annotated[int, msgspec.Meta(ge=1, le=2**32 - 1)]
DataType = Literal[
    "bool", "i8", "u8", "i16", "u16", "f16", "bf16", "i32", "u32", "f32",
    "i64", "u64", "f64", "tensor",
]  # fmt: skip
Operation = Literal[
    "block", "if", "loop", "let", "literal", "load", "store", "compute", "barrier", "call",
    "subgroup_add", "subgroup_ballot", "subgroup_shuffle", "tensor", "async_load", "async_store",
    "indirect_dispatch", "trap", "all_reduce", "all_gather", "reduce_scatter", "broadcast",
]  # fmt: skip

WORLD = 0  # the group of all ranks


# A misspelt field would silently drop a requirement, so unknown ones are refused here.
class Buffer(Value, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """A `Program`'s buffer: `count` elements of `dtype`, or None if sized at run time."""

    name: str = ""
    dtype: DataType
    count: Count | None = None
    space: Literal["storage", "workgroup"] = "storage"


class Node(Value, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """A statement or expression of a `Program`.

    `name` is the function that a `call` calls. A collective runs over `group`, where 0 is all
    ranks.
    """

    op: Operation
    dtype: DataType | None = None
    name: str = ""
    group: Count = WORLD
    root: Count = 0
    children: tuple["Node", ...] = ()

    def __post_init__(self) -> None:
        self._coerce(tuple, "children")


class Program(Value, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """A description of one kernel for `scan`, for compilers that have an IR of their own."""

    name: str = "main"
    workgroup_size: tuple[Axis, Axis, Axis]
    subgroup_size: Axis | None = None
    buffers: tuple[Buffer, ...] = ()
    body: tuple[Node, ...] = ()

    def __post_init__(self) -> None:
        self._coerce(tuple, "workgroup_size", "buffers", "body")
