"""What people want to know of a CPU, and of this process's share of it."""

import msgspec

from probecore._formats.cpu import best_instructions
from probecore._model import details
from probecore._model.descriptor import DeviceDescriptor
from probecore._model.inventory import Device
from probecore._model.words import human_bytes, plural


class _CoreKind(msgspec.Struct):
    kind: str | None = None
    physical_cores: int | None = None
    max_frequency_mhz: float | None = None


_CORE_KINDS = details.Key(DeviceDescriptor, "core_kinds", list[_CoreKind])
_ARCHITECTURE = details.Key(DeviceDescriptor, "architecture", str)
_DESIGN = details.Key(DeviceDescriptor, "microarchitecture", str)
_SOCKETS = details.Key(DeviceDescriptor, "packages", int)
_NUMA_NODES = details.Key(DeviceDescriptor, "numa_nodes", int)
_LETTERS = {"performance": "P", "efficiency": "E"}


def cpu_headline(cpu: Device) -> list[str | None]:
    cores, threads = details.PHYSICAL_CORES.of(cpu), details.LOGICAL_CPUS.of(cpu)
    usable = usable_share(cpu)
    return [
        _cores(cpu),
        plural(threads, "thread") if threads and threads != cores else None,
        *best_instructions(cpu.profile),
        f"{usable} usable" if usable else None,
    ]


def cpu_rows(cpu: Device) -> dict[str, list[str | None]]:
    fastest = max((kind.max_frequency_mhz or 0 for kind in _CORE_KINDS.of(cpu) or ()), default=0)
    counts = {"socket": _SOCKETS.of(cpu) or 0, "NUMA node": _NUMA_NODES.of(cpu) or 0}
    return {
        "design": [
            *dict.fromkeys([_ARCHITECTURE.of(cpu), _DESIGN.of(cpu)]),
            f"up to {fastest / 1000:.1f} GHz" if fastest else None,
        ],
        "layout": [plural(count, noun) for noun, count in counts.items() if count > 1],
        "caches": [_cache(level, sizes) for level, sizes in (details.CACHES.of(cpu) or {}).items()],
    }


def usable_share(cpu: Device) -> int | None:
    """The CPUs that the process may use, if those are not all."""
    usable, threads = details.USABLE_CPUS.of(cpu), details.LOGICAL_CPUS.of(cpu)
    return usable if usable and threads and usable < threads else None


def _cores(cpu: Device) -> str | None:
    kinds = _CORE_KINDS.of(cpu) or []
    if len(kinds) > 1 and all(kind.physical_cores for kind in kinds):
        counts = (f"{kind.physical_cores} {_LETTERS.get(kind.kind or '', '')}" for kind in kinds)
        return f"{' + '.join(map(str.strip, counts))} cores"
    cores = details.PHYSICAL_CORES.of(cpu)
    return plural(cores, "core") if cores else None


def _cache(level: str, sizes: list[details.CacheSize]) -> str | None:
    """The first level is too small to plan by."""
    if level.startswith("L1") or not all(size.bytes for size in sizes):
        return None
    parts = (
        (f"{size.instances} x " if (size.instances or 0) > 1 else "") + human_bytes(size.bytes)
        for size in sizes
    )
    return f"{level} {' + '.join(parts)}" if sizes else None
