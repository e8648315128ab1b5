"""What a kernel needs."""

import math
from collections.abc import Iterable
from typing import Any, Self

from probecore._model.base import Count, Value


class RequiredCapabilities(Value, frozen=True, kw_only=True):
    """What a kernel needs from a device. The defaults need nothing."""

    language: str | None = None

    subgroup_ops: bool = False
    f16: bool = False
    bf16: bool = False
    f64: bool = False
    int64: bool = False
    async_dispatch: bool = False
    indirect_dispatch: bool = False
    tensor_ops: bool = False
    trap: bool = False
    distributed_collectives: bool = False

    local_single_rank_collectives: Count = 0
    transport_collectives: Count = 0
    static_storage_bytes: Count = 0

    max_workgroup_size: tuple[Count, Count, Count] = (0, 0, 0)
    workgroup_invocations: Count = 0
    shared_memory_bytes: Count = 0
    largest_binding_bytes: Count = 0

    subgroup_sizes: tuple[Count, ...] = ()  # each must be admissible
    features: frozenset[str] = frozenset()  # all are needed
    targets: tuple[str, ...] = ()  # any one will do
    further_targets: tuple[tuple[str, ...], ...] = ()  # and one of each of these
    unresolved: tuple[str, ...] = ()  # what a scanner could not work out; never a yes
    not_checked: tuple[str, ...] = ()  # short phrases for what the file does not state
    default_constants: tuple[str, ...] = ()  # each `NAME=VALUE` that these needs rest on

    def __post_init__(self) -> None:
        self._coerce(tuple, "max_workgroup_size", "subgroup_sizes", "targets", "unresolved")
        self._coerce(tuple, "not_checked", "default_constants")
        self._coerce(_as_groups, "further_targets")
        self._coerce(frozenset, "features")

    @classmethod
    def none(cls) -> Self:
        """The needs of a kernel that runs anywhere."""
        return cls()

    def union(self, other: "RequiredCapabilities") -> Self:
        """What running both kernels needs. Counts and storage add up; limits take the larger."""
        choices = sorted({*target_groups(self), *target_groups(other)})
        united: dict[str, Any] = {
            "language": "+".join(sorted({*languages_of(self), *languages_of(other)})) or None,
            "max_workgroup_size": tuple(
                map(max, self.max_workgroup_size, other.max_workgroup_size)
            ),
            "workgroup_invocations": max(invocations_of(self), invocations_of(other)),
            "targets": choices[0] if choices else (),
            "further_targets": choices[1:],
        }
        # Going by the fields, and not by a list of them, means that a new one cannot be lost.
        for name in set(self.__struct_fields__) - set(united):
            ours, theirs = getattr(self, name), getattr(other, name)
            if name in _ADDED:
                united[name] = ours + theirs
            elif isinstance(ours, int):
                united[name] = max(ours, theirs)
            else:
                united[name] = sorted({*ours, *theirs})
        return type(self)(**united)


_ADDED = ("local_single_rank_collectives", "transport_collectives", "static_storage_bytes")


class Kernel(Value, frozen=True, kw_only=True):
    """One entry point of a file, or one whole library, and what it `requires`.

    `language` is the name of its format. `scan` fills in `file`, and for a kernel inside an
    archive, `member`: its path there. `offset` is set for one of several modules that are
    embedded in a library, which may choose among them: it is where the module starts.
    """

    file: str = ""
    member: str | None = None
    entry_point: str | None
    language: str | None
    requires: RequiredCapabilities
    offset: Count | None = None


def languages_of(needs: RequiredCapabilities) -> list[str]:
    return needs.language.split("+") if needs.language else []


def target_groups(needs: RequiredCapabilities) -> list[tuple[str, ...]]:
    """A device must admit one target of each group."""
    return [group for group in (needs.targets, *needs.further_targets) if group]


def invocations_of(needs: RequiredCapabilities) -> int:
    """`workgroup_invocations`, or where that was left out, the product of the axes."""
    axes = [size for size in needs.max_workgroup_size if size]
    return needs.workgroup_invocations or (math.prod(axes) if axes else 0)


def _as_groups(groups: Iterable[str | Iterable[str]]) -> tuple[tuple[str, ...], ...]:
    """One name is a group of one, and not of its letters."""
    return tuple((group,) if isinstance(group, str) else tuple(group) for group in groups)
