"""How much memory measuring may use, and how large the caches are that it must get past."""

from probecore._hardware.routes import routes_like
from probecore._host import memory
from probecore._model import details
from probecore._model.descriptor import HOST_KINDS
from probecore._model.inventory import Device, Inventory
from probecore._model.measuring import Budget

_GUESSED_CACHE = 64 << 20
_GUESSED_FREE = 2 << 30


def budget_for(device: Device, machine: Inventory, free_on_card: int | None = None) -> Budget:
    """`machine` holds the other routes to the device's card, which may know more of it."""
    routes = routes_like(device, machine)
    free = memory.free_bytes()
    if free is None:
        free = _GUESSED_FREE
    sizes = [item.total_memory_bytes for item in routes if item.total_memory_bytes]
    if free_on_card is not None:
        sizes.append(free_on_card)
    if any(item.shares_host_memory for item in routes):
        sizes.append(free)
    if device.kind in HOST_KINDS:
        caches = [_last_level(item) for item in machine if item.kind == "cpu"]
    else:
        caches = [item.profile.l2_cache_bytes or 0 for item in routes]
    return Budget(
        host_bytes=free // 4,
        device_bytes=min(sizes, default=_GUESSED_FREE) // 4,
        cache_bytes=max(caches, default=0) or _GUESSED_CACHE,
    )


def _last_level(cpu: Device) -> int:
    caches = details.CACHES.of(cpu) or {}
    totals = [sum((c.bytes or 0) * (c.instances or 1) for c in level) for level in caches.values()]
    # The cache whose size or number is unknown may be the largest.
    if not all(cache.bytes and cache.instances for level in caches.values() for cache in level):
        totals.append(_GUESSED_CACHE)
    return max(totals, default=0)
