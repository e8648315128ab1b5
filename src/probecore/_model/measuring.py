"""What the judge and the `measure_device` hook exchange, and the figures that come of it."""

from collections.abc import Callable
from typing import Annotated

import msgspec

from probecore._model.base import Value

_Figure = Annotated[float, msgspec.Meta(ge=0, le=1e18)]
_MIB = 1 << 20
_CACHE_MULTIPLE = 8  # a buffer this many times the last cache is served from memory


class Measurement(Value, frozen=True, kw_only=True):
    """One figure from `judge`: the median of several samples, in its metric's unit.

    `spread` is their interquartile range over the median. `flags` are warnings, such as `noisy`.
    Two figures can be compared only if their `method` is the same.
    """

    value: _Figure
    spread: _Figure = 0.0
    timing_quality: str | None = None
    flags: tuple[str, ...] = ()
    method: Annotated[int, msgspec.Meta(ge=1)] = 1


class Workload(Value, frozen=True, kw_only=True):
    """One thing to time. The core chooses how many units make a sample, starting from one.

    `run(units)` does that many units and returns the seconds that they took. `check(units)` says
    whether the output of the last such run equals a reference. `work` is the bytes or flops of
    one unit. A metric ends in `_gbps` or `_gflops`, or in `_us` for the time of one unit.

    Raise `method` when a change moves the figure: those of an older method are then measured again.
    """

    metric: str
    run: Callable[[int], float]
    check: Callable[[int], bool]
    timing_quality: str
    work: float = 1
    most_units: int = 1 << 20
    flags: tuple[str, ...] = ()
    method: int = 1

    def __post_init__(self) -> None:
        if type(self.flags) is not tuple:  # a fleet decodes very many of these
            self._coerce(tuple, "flags")


class Budget(Value, frozen=True, kw_only=True):
    """The memory that `measure_device` may use, in bytes, and the cache that it must get past."""

    host_bytes: int  # a quarter of what this process could still allocate
    device_bytes: int  # a quarter of what is free on the card, or of its total if that is unknown
    cache_bytes: int  # the last cache before that memory, or a generous guess

    def buffer_bytes(self, free_bytes: int | None = None, limit: int | None = None) -> int:
        """The size of each of a copy's two buffers: well beyond the cache, if memory allows.

        `free_bytes` is the device's free memory, and `limit` its largest buffer, where known.
        """
        wanted = 1 << (max(_CACHE_MULTIPLE * self.cache_bytes, 128 * _MIB) - 1).bit_length()
        wanted = min(wanted, max(1024 * _MIB, 2 * self.cache_bytes + _MIB))  # more is slow to fill
        allowed = (
            self.device_bytes if free_bytes is None else min(self.device_bytes, free_bytes // 4)
        )
        for_the_copy = allowed * 7 // 8  # the other workloads need small buffers too
        size = min(wanted, for_the_copy // 2, limit or wanted)
        return max(size - size % _MIB, _MIB)

    def flags_for(self, buffer_bytes: int) -> tuple[str, ...]:
        """The flags of a copy between two buffers of this size."""
        return ("cached",) if 2 * buffer_bytes < 4 * self.cache_bytes else ()
