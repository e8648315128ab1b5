"""The inventory of one host, and the JSON document that it is stored as."""

from collections.abc import Container, Iterable, Iterator, Sequence
from typing import Annotated, Any

import msgspec

from probecore._model import details
from probecore._model.base import Count, FrozenDict, Value, to_plain
from probecore._model.descriptor import DeviceDescriptor, EquivalenceKey
from probecore._model.errors import InputError, UnknownDevice
from probecore._model.measuring import Measurement
from probecore._model.origin import source_of
from probecore._model.profile import DeviceProfile

SNAPSHOT_FORMAT = 1
SnapshotFormat = Annotated[int, msgspec.Meta(ge=1, le=SNAPSHOT_FORMAT)]
_NO_FIGURES = FrozenDict()  # one for all the devices of a fleet


class Host(Value, frozen=True, kw_only=True, weakref=True):
    """The machine that an inventory describes. `libc` reads as `glibc 2.36`, or `musl`."""

    name: str | None = None
    os: str | None = None
    architecture: str | None = None
    libc: str | None = None


class Problem(Value, frozen=True, kw_only=True, omit_defaults=True):
    """Something that went wrong in a backend. `code` is stable; the texts are for people.

    `may_pass` and `may_hide_devices` are None, and are left out of the JSON, unless the plugin
    gave them to `report_problem`.
    """

    code: str
    message: str
    # msgspec does not omit a None that a factory made, so the JSON always has this field.
    fix: str | None = msgspec.field(default_factory=lambda: None)
    may_pass: bool | None = None
    may_hide_devices: bool | None = None


class Backend(Value, frozen=True, kw_only=True):
    """How probing one backend went: `ok`, `empty`, `unavailable` or `failed`."""

    name: str
    status: str
    problems: tuple[Problem, ...] = ()


class DeviceRecord(DeviceDescriptor, frozen=True, kw_only=True):
    """A descriptor with the ids that it has in an inventory, and its own measurements."""

    id: str
    class_id: str
    physical_id: str | None = None
    measurements: dict[str, Measurement] = msgspec.field(default_factory=lambda: _NO_FIGURES)

    def __post_init__(self) -> None:
        super().__post_init__()
        if type(self.measurements) is not FrozenDict:
            self._coerce(FrozenDict, "measurements")


class Device(DeviceRecord, frozen=True, kw_only=True):
    """A device of an inventory: its descriptor, its ids and the profile of its class.

    `id` is the backend and the index, as in `cpu:0`. `class_id` is shared by devices that behave
    alike, and `physical_id` by the routes to one card; it is None where the card is not known.
    `measurements` are of this very card, and empty unless `judge` was asked for it by itself.
    """

    profile: DeviceProfile


class DeviceClass(Value, frozen=True, kw_only=True):
    """Devices that behave alike, by id, and the profile and measurements that they share."""

    id: str
    key: EquivalenceKey
    devices: tuple[str, ...]
    profile: DeviceProfile
    measurements: dict[str, Measurement] = msgspec.field(default_factory=FrozenDict)

    def __post_init__(self) -> None:
        self._coerce(FrozenDict, "measurements")


class PhysicalDevice(Value, frozen=True, kw_only=True):
    """The silicon behind one or more devices, whose ids come in order of preference."""

    id: str
    name: str
    kind: str
    devices: tuple[str, ...]
    total_memory_bytes: int | None
    shares_host_memory: bool | None


class PcieLink(Value, frozen=True, kw_only=True):
    """A PCI Express link: its generation, and its width in lanes."""

    generation: Count | None = None
    width: Count | None = None


class Hardware(Value, frozen=True, kw_only=True):
    """One GPU, accelerator or network adapter. What is not known is `None`.

    `id` is unique on the host: the PCI address, where there is one. `kind` is `gpu`, `npu`,
    `display` (a server's management chip, a virtual machine's screen), `network` or `other`.
    `pcie` is the most that card and slot allow. `upstream` is the way from the CPU to the card: the
    root complex, and then each bridge. `devices` are the ids of the routes that reach it, and
    `problems` say why there are none.
    """

    id: str
    pci_address: str | None = None
    vendor_id: Count | None = None
    device_id: Count | None = None
    name: str | None = None
    kind: str = "other"
    family: str | None = None
    targets: tuple[str, ...] | None = None
    kernel_driver: str | None = None
    numa_node: Count | None = None
    local_cpus: str | None = None
    pcie: PcieLink | None = None
    upstream: tuple[str, ...] | None = None
    devices: tuple[str, ...] = ()
    problems: tuple[Problem, ...] = ()

    def __post_init__(self) -> None:
        self._coerce(tuple, "targets", "upstream", "devices", "problems")


class Link(Value, frozen=True, kw_only=True):
    """A connection between two cards that does not go over the PCI bus.

    `between` holds their ids in `Inventory.hardware`, and `count` the links that are bundled. A
    `switched` one goes through a switch, so each card shares its links among all of its peers.
    """

    between: tuple[str, str]
    kind: str
    count: Count | None = None
    switched: bool = False


class Document(Value, frozen=True, kw_only=True):
    """What `probecore list --json` and `probecore snapshot` write."""

    format: SnapshotFormat
    created_at: str | None = None
    host: Host = Host()
    backends: tuple[Backend, ...]
    devices: tuple[DeviceRecord, ...]
    classes: tuple[DeviceClass, ...]
    problems: tuple[Problem, ...] = ()
    hardware: tuple[Hardware, ...] | None = None
    links: tuple[Link, ...] | None = None
    network_adapters: tuple[Hardware, ...] | None = None


class Inventory(Value, frozen=True, kw_only=True):
    """Everything known about one host. Iterate for its devices, or index it by a device's id.

    `problems` are those of no one backend, such as that no plugin is installed. `hardware` holds
    the GPUs and accelerators that the operating system sees, and `links` their direct connections.
    Those and `network_adapters` are None where nothing was read.
    """

    host: Host
    backends: tuple[Backend, ...]
    devices: tuple[Device, ...]
    classes: tuple[DeviceClass, ...]
    created_at: str | None = None
    problems: tuple[Problem, ...] = ()
    hardware: tuple[Hardware, ...] | None = None
    links: tuple[Link, ...] | None = None
    network_adapters: tuple[Hardware, ...] | None = None

    def __getitem__(self, device_id: str) -> Device:
        for device in self.devices:
            if device.id == device_id:
                return device
        raise UnknownDevice(device_id, (device.id for device in self.devices))

    def __contains__(self, device_id: object) -> bool:
        return any(device.id == device_id for device in self.devices)

    def __iter__(self) -> Iterator[Device]:
        return iter(self.devices)

    @property
    def source(self) -> str | None:
        """The file that `load` or `load_all` read this from. It is not saved, nor compared."""
        return source_of(self.host)

    @property
    def physical_devices(self) -> tuple[PhysicalDevice, ...]:
        """The hardware behind the devices: one entry for each card, however many reach it."""
        return physical_devices(self.devices)

    def to_dict(self) -> dict[str, Any]:
        """The document that `probecore list --json` prints."""
        fields = ("id", "class_id", "physical_id", *DeviceDescriptor.__struct_fields__)
        with_figures = (*fields, "measurements")
        return {
            "format": SNAPSHOT_FORMAT,
            **({"created_at": self.created_at} if self.created_at else {}),
            "host": to_plain(self.host),
            **({"problems": to_plain(self.problems)} if self.problems else {}),
            "backends": to_plain(self.backends),
            "devices": [
                {
                    name: to_plain(getattr(device, name))
                    for name in (with_figures if device.measurements else fields)
                }
                for device in self.devices
            ],
            "classes": [
                {name: item for name, item in group.items() if item or name != "measurements"}
                for group in to_plain(self.classes)
            ],
            "physical_devices": to_plain(self.physical_devices),
            "hardware": to_plain(self.hardware),
            "links": to_plain(self.links),
            "network_adapters": to_plain(self.network_adapters),
        }


def from_document(document: Document) -> Inventory:
    """Raises `InputError` if the document's devices and classes contradict each other."""
    profiles = {group.id: group.profile for group in document.classes}
    devices: dict[str, Device] = {}
    members: dict[str, list[str]] = {}
    for record in sorted(document.devices, key=lambda item: (item.backend, item.device_index)):
        if record.id in devices:
            raise InputError(f"two devices have the id {record.id!r}")
        if record.class_id not in profiles:
            raise InputError(f"{record.id} is of class {record.class_id!r}, which is not listed")
        fields = msgspec.structs.asdict(record)
        devices[record.id] = Device(**fields, profile=profiles[record.class_id])
        members.setdefault(record.class_id, []).append(record.id)
    for group in document.classes:
        if not group.devices or sorted(group.devices) != sorted(members.get(group.id, ())):
            raise InputError(f"the devices of class {group.id!r} are not those that name it")
    _require_known_ids(document, devices)
    return Inventory(
        host=document.host,
        backends=tuple(sorted(document.backends, key=lambda backend: backend.name)),
        devices=tuple(devices.values()),
        classes=document.classes,
        created_at=document.created_at,
        problems=document.problems,
        hardware=document.hardware,
        links=document.links,
        network_adapters=document.network_adapters,
    )


def _require_known_ids(document: Document, devices: Container[str]) -> None:
    cards = {row.id for row in document.hardware or ()}
    if len(cards) < len(document.hardware or ()):
        raise InputError("two rows of hardware have one id")
    for row in document.hardware or ():
        if strangers := [name for name in row.devices if name not in devices]:
            raise InputError(f"{row.id} is reached by {strangers[0]!r}, which is not listed")
    for link in document.links or ():
        if strangers := [name for name in link.between if name not in cards]:
            raise InputError(f"a link leads to {strangers[0]!r}, which is not listed")


def only_backends(inventory: Inventory, names: Container[str]) -> Inventory:
    devices = {item.id: item for item in inventory.devices if item.backend in names}
    hardware = inventory.hardware and tuple(
        msgspec.structs.replace(row, devices=tuple(filter(devices.__contains__, row.devices)))
        for row in inventory.hardware
    )
    return msgspec.structs.replace(
        inventory,
        backends=tuple(item for item in inventory.backends if item.name in names),
        devices=tuple(devices.values()),
        hardware=hardware,
        classes=tuple(item for item in inventory.classes if item.key.backend in names),
    )


def physical_devices(devices: Iterable[DeviceRecord]) -> tuple[PhysicalDevice, ...]:
    routes: dict[str, list[DeviceRecord]] = {}
    for device in devices:
        if device.physical_id is not None:
            routes.setdefault(device.physical_id, []).append(device)
    return tuple(
        _summary(key, sorted(group, key=route_preference)) for key, group in routes.items()
    )


def route_preference(route: DeviceDescriptor) -> tuple[bool, bool]:
    """A sort key: native drivers before translation layers, and an API before those built on it."""
    return bool(details.TRANSLATION_LAYER.of(route)), route.api is not None


def _summary(physical_id: str, routes: Sequence[DeviceRecord]) -> PhysicalDevice:
    """Each fact comes from the first route that knows it."""
    kinds = (route.kind for route in routes if route.kind != "other")
    sizes = (route.total_memory_bytes for route in routes if route.total_memory_bytes is not None)
    sharing = (route.shares_host_memory for route in routes if route.shares_host_memory is not None)
    return PhysicalDevice(
        id=physical_id,
        name=routes[0].hardware_sku,
        kind=next(kinds, "other"),
        devices=tuple(route.id for route in routes),
        total_memory_bytes=next(sizes, None),
        shares_host_memory=next(sharing, None),
    )


def require_inventory(inventory: object) -> None:
    """For an argument that may also be None."""
    if not (inventory is None or isinstance(inventory, Inventory)):
        raise InputError(f"expected an inventory, not {type(inventory).__name__}")


def as_profile(device: Device | DeviceProfile) -> DeviceProfile:
    if isinstance(device, Device):
        return device.profile
    if not isinstance(device, DeviceProfile):
        raise InputError(f"expected a device or a profile, not {type(device).__name__}")
    return device
