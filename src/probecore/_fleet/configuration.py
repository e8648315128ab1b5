"""What hosts that are built alike have in common. It is decoded once for all of them."""

import re
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

import msgspec

from probecore._fleet.readings import Readings
from probecore._hardware.labels import label_of
from probecore._hardware.vendor_data import TOLD_APART_BY_UNITS
from probecore._model import details
from probecore._model.descriptor import HOST_KINDS, EquivalenceKey
from probecore._model.errors import InputError
from probecore._model.inventory import Backend, Link, PcieLink, Problem

T = TypeVar("T", bound=Hashable)

_SIZE = re.compile(r"(^|[,;] )(?P<units>\d+ units, )?\d+ GiB(?=$|;)")


class Part(msgspec.Struct, frozen=True, gc=False, cache_hash=True):
    """What a device is, wherever it sits. `model` leaves out its driver and its size."""

    class_id: str
    key: EquivalenceKey
    name: str
    kind: str
    model: tuple[object, ...]
    is_slice: bool
    shares_host_memory: bool
    is_prohibited: bool

    @property
    def is_a_card(self) -> bool:
        return self.kind not in HOST_KINDS


class Route(msgspec.Struct, frozen=True, gc=False):
    """A device. `position` is its place in its snapshot, and so in the readings."""

    id: str
    position: int
    part: Part
    physical_id: str | None
    pci_address: str | None
    numa_node: int | None

    @property
    def label(self) -> str:
        place = f" at {self.pci_address}" if self.pci_address else ""
        return f"{self.id} ({self.part.name}{place})"


class Card(msgspec.Struct, frozen=True, gc=False):
    """A row of a host's hardware."""

    id: str
    vendor_id: int | None = None
    device_id: int | None = None
    name: str | None = None
    kind: str = "other"
    kernel_driver: str | None = None
    numa_node: int | None = None
    pcie: PcieLink | None = None
    devices: tuple[str, ...] = ()
    problems: tuple[Problem, ...] = ()

    @property
    def model(self) -> tuple[object, ...]:
        return self.kind, self.vendor_id, self.device_id

    @property
    def label(self) -> str:
        return f"card {self.id} ({label_of(self)})"


class Wire(msgspec.Struct, frozen=True, gc=False):
    """A link, by the places of its ends among the cards, since like hosts' addresses may differ."""

    ends: tuple[int, int]
    kind: str
    count: int | None
    switched: bool


@dataclass(eq=False, slots=True)
class Configuration:
    """Hosts that differ only in their identities and their readings."""

    backends: tuple[Backend, ...]
    routes: tuple[Route, ...]
    cpu: frozenset[str]
    cores: int | None
    cards: tuple[Card, ...] | None  # those that could compute; None where none was read
    wires: tuple[Wire, ...] | None
    problems: tuple[Problem, ...]
    readings: Readings
    hosts: list[str] = field(default_factory=list)

    def routes_of(self, backend: str) -> list[Route]:
        return [route for route in self.routes if route.part.key.backend == backend]

    def sliced_cards(self) -> set[str]:
        slices = {route.id for route in self.routes if route.part.is_slice}
        return {card.id for card in self.cards or () if not slices.isdisjoint(card.devices)}


class _Location(msgspec.Struct, gc=False):
    pci_address: str | None = None
    numa_node: int | None = None
    parent_uuid: str | None = None


class _Details(msgspec.Struct, gc=False):
    compute_mode: Any = msgspec.field(default=None, name=details.COMPUTE_MODE.name)
    partition: Any = msgspec.field(default=None, name=details.PARTITION.name)
    physical_cores: Any = msgspec.field(default=None, name=details.PHYSICAL_CORES.name)


class _Device(msgspec.Struct, gc=False):
    id: str
    class_id: str
    hardware_sku: str
    kind: str
    physical_id: str | None
    shares_host_memory: bool | None
    location: _Location
    details: _Details


class _Class(msgspec.Struct, gc=False):
    id: str
    key: EquivalenceKey


class _Shape(msgspec.Struct, gc=False):
    backends: tuple[Backend, ...]
    devices: tuple[_Device, ...]
    classes: tuple[_Class, ...]
    hardware: tuple[Card, ...] | None
    links: tuple[Link, ...] | None
    problems: tuple[Problem, ...]


class ConfigurationReader:
    """Configurations that differ still share their parts."""

    def __init__(self) -> None:
        self._decoder = msgspec.json.Decoder(_Shape)
        self._known: dict[Any, Any] = {}

    def read(self, text: bytes) -> Configuration:
        """`text` is a snapshot's JSON, less what sets one host apart."""
        try:
            shape = self._decoder.decode(text)
        except (msgspec.MsgspecError, UnicodeError, RecursionError) as error:
            raise InputError(f"not a valid snapshot: {error}") from None
        keys = {group.id: group.key for group in shape.classes}
        if strangers := {device.class_id for device in shape.devices} - keys.keys():
            raise InputError(f"a device is of class {min(strangers)!r}, which is not listed")
        routes = (self._route(n, item, keys[item.class_id]) for n, item in enumerate(shape.devices))
        cpus = [device for device in shape.devices if device.kind == "cpu"]
        cores = cpus[0].details.physical_cores if cpus else None
        cards = [self._card(card) for card in shape.hardware or () if card.kind != "display"]
        return Configuration(
            backends=self._shared(shape.backends),
            routes=tuple(routes),
            cpu=self._shared(frozenset(device.hardware_sku for device in cpus)),
            cores=cores if isinstance(cores, int) else None,
            cards=None if shape.hardware is None else tuple(cards),
            wires=None if shape.links is None else self._shared(tuple(_wires(shape.links, cards))),
            problems=shape.problems,
            readings=Readings(),
        )

    def _route(self, position: int, device: _Device, key: EquivalenceKey) -> Route:
        place, shared = device.location, self._shared
        is_slice = bool(place.parent_uuid or device.details.partition)
        part = Part(
            device.class_id,
            key,
            device.hardware_sku,
            device.kind,
            _model(device, key, is_slice),
            is_slice,
            bool(device.shares_host_memory),
            device.details.compute_mode == "prohibited",
        )
        where = shared(device.physical_id), place.pci_address, place.numa_node
        return Route(shared(device.id), position, shared(part), *where)

    def _card(self, card: Card) -> Card:
        names = ("name", "kind", "kernel_driver", "pcie", "devices", "problems")
        return msgspec.structs.replace(card, **{n: self._shared(getattr(card, n)) for n in names})

    def _shared(self, value: T) -> T:
        known: T = self._known.setdefault(value, value)
        return known


def _model(device: _Device, key: EquivalenceKey, is_slice: bool) -> tuple[object, ...]:
    """A class, less its driver, and less what a job's CPU limits or a fault put in its name."""
    if device.kind in HOST_KINDS:
        return device.kind, device.hardware_sku if device.kind == "cpu" else key.vendor_id, ""
    # Other makers' cards have their units in the key only beside a card of another size.
    kept = r"\1\g<units>" if key.vendor_id in TOLD_APART_BY_UNITS else ""
    variant = key.variant if is_slice else _SIZE.sub(kept, key.variant).strip(",; ")
    return key.vendor_id, key.device_id, key.compute_capability, variant


def _wires(links: Sequence[Link], cards: Sequence[Card]) -> Iterable[Wire]:
    places = {card.id: place for place, card in enumerate(cards)}
    for link in links:
        one, other = sorted(places.get(end, -1) for end in link.between)
        if one >= 0:
            yield Wire((one, other), link.kind, link.count, link.switched)
