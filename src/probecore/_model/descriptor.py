"""What one device is, and which devices behave alike."""

from typing import Any

import msgspec

from probecore._forks import fork_gate
from probecore._model.base import Count, FrozenDict, Value, freeze

HOST_KINDS = ("cpu", "software")  # devices of these kinds are the host's processor, and no card


class Location(Value, frozen=True, kw_only=True):
    """Where a device is. Devices of different backends with one location are one card.

    Write `uuid` in lower case with dashes, and `pci_address` as in `0000:3b:00.0`. `luid` is the id
    that Windows gives, and `parent_uuid` the card that a slice is part of.
    """

    uuid: str | None = None
    pci_address: str | None = None
    numa_node: Count | None = None
    parent_uuid: str | None = None
    luid: str | None = None


def place_of(location: Location) -> tuple[str | None, str | None]:
    """What finds a card again in another process, whatever number it has there."""
    return location.uuid, location.pci_address


class EquivalenceKey(Value, frozen=True, kw_only=True):
    """What makes a class: devices with equal keys share one profile and one set of figures."""

    backend: str
    vendor_id: Count | None = None
    device_id: Count | None = None
    compute_capability: tuple[Count, Count] | None = None
    driver_version: str | None = None
    variant: str = ""

    def __post_init__(self) -> None:
        self._coerce(tuple, "compute_capability")

    @property
    def id(self) -> str:
        """The class id. Users key their own caches by it, so its recipe never changes."""
        with fork_gate:
            import hashlib  # slow to import, and only workers need it

        fields = (
            self.backend,
            self.vendor_id,
            self.device_id,
            self.compute_capability,
            self.driver_version,
            self.variant,
        )
        return hashlib.sha256(msgspec.json.encode(fields)).hexdigest()[:16]


class DeviceDescriptor(Value, frozen=True, kw_only=True):
    """One device as one backend lists it. What is not known is `None`.

    A card that three backends reach has three descriptors, each a route to it. `device_index` is
    the ordinal that the API uses, and `hardware_sku` the name that it gives. `kind` is `discrete`,
    `integrated`, `virtual`, `npu`, `software`, `cpu` or `other`. `variant` separates devices that
    have the same ids and driver but behave differently. `details` is any JSON.
    """

    backend: str
    device_index: Count
    hardware_sku: str
    vendor_id: Count | None = None
    device_id: Count | None = None
    compute_capability: tuple[Count, Count] | None = None
    subgroup_width: Count | None = None
    driver_version: str | None = None
    driver_name: str | None = None
    total_memory_bytes: Count | None = None
    location: Location = Location()
    kind: str = "other"
    api: str | None = None
    shares_host_memory: bool | None = None
    variant: str = ""
    details: dict[str, Any] = msgspec.field(default_factory=FrozenDict)

    def __post_init__(self) -> None:
        self._coerce(tuple, "compute_capability")
        self._coerce(freeze, "details")

    @property
    def equivalence_key(self) -> EquivalenceKey:
        """What this device has in common with the others of its class."""
        product_id = None if self.details.get("no_product_id") is True else self.device_id
        # Without a product id, only the name tells two models apart.
        parts = [self.variant] if product_id else [self.variant, self.hardware_sku]
        return EquivalenceKey(
            backend=self.backend,
            vendor_id=self.vendor_id,
            device_id=product_id,
            compute_capability=self.compute_capability,
            driver_version=self.driver_version,
            variant="; ".join(filter(None, parts)),
        )
