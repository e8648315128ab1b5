"""A container's memory limit, which binds every device whose memory is the host's."""

from collections.abc import Iterable
from typing import NamedTuple

import msgspec

from probecore._model import details
from probecore._model.base import FrozenDict
from probecore._model.descriptor import DeviceDescriptor
from probecore._model.inventory import Device, Inventory

# The CPU states it, as None where there is no limit.
_LIMIT = details.Key(DeviceDescriptor, "memory_limit_bytes", int)


class Memory(NamedTuple):
    total: int | None = None
    limit: int | None = None
    may_be_limited: bool = False  # it is the host's, and nothing says whether that has a limit

    @property
    def binding_limit(self) -> int | None:
        """The limit, unless there is less memory than that anyway."""
        is_idle = self.limit is not None and self.total is not None and self.limit >= self.total
        return None if is_idle else self.limit


def memory_of(device: object) -> Memory:
    if not isinstance(device, Device):
        return Memory()
    unstated = bool(device.shares_host_memory) and _LIMIT.name not in device.details
    return Memory(device.total_memory_bytes, _LIMIT.of(device), unstated)


def with_host_limit(inventory: Inventory, cpus: Iterable[Device] = ()) -> Inventory:
    """With the CPU's limit on each device that shares its memory. `cpus` are probed apart."""
    stating = (d for d in (*inventory, *cpus) if d.kind == "cpu" and _LIMIT.name in d.details)
    if (cpu := next(stating, None)) is None:
        return inventory
    # One route to a card may know what another does not.
    cards = {item.physical_id for item in inventory if item.shares_host_memory} - {None}

    def limited(device: Device) -> Device:
        shares = device.shares_host_memory or device.physical_id in cards
        if not shares or _LIMIT.name in device.details:
            return device
        more = FrozenDict({**device.details, _LIMIT.name: _LIMIT.of(cpu)})
        return msgspec.structs.replace(device, details=more)

    return msgspec.structs.replace(inventory, devices=tuple(map(limited, inventory)))
