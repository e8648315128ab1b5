"""Counting the classes of many hosts.

Only the few fields that a census needs are decoded, and hosts that agree in them are held once.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any, NamedTuple

from probecore._discovery.plugins import choose_backends
from probecore._fleet.configuration import Card, Configuration, ConfigurationReader
from probecore._fleet.outline import Outline, Own, split
from probecore._hardware.labels import label_of
from probecore._model.base import to_plain
from probecore._model.errors import InputError
from probecore._saved.paths import host_label, host_paths
from probecore._saved.reading import read_each

# Each text is kilobytes long. One that is forgotten only makes a second configuration.
_TEXTS_REMEMBERED = 256


class Census(NamedTuple):
    configurations: list[Configuration]
    unreadable: list[str]

    @property
    def hosts(self) -> int:
        return sum(len(item.hosts) for item in self.configurations)

    def classes(self) -> list[dict[str, Any]]:
        classes: dict[str, dict[str, Any]] = {}
        for item in self.configurations:
            parts = [route.part for route in item.routes]
            examples = {part.class_id: part for part in reversed(parts)}
            for class_id, devices in Counter(part.class_id for part in parts).items():
                if class_id not in classes:
                    part = examples[class_id]
                    about = {"id": class_id, "name": part.name, "key": to_plain(part.key)}
                    classes[class_id] = {**about, "device_count": 0, "hosts": []}
                classes[class_id]["device_count"] += devices * len(item.hosts)
                classes[class_id]["hosts"] += item.hosts
        for found in classes.values():
            found["hosts"].sort()
        return sorted(classes.values(), key=lambda c: (c["key"]["backend"], -c["device_count"]))

    def hardware(self) -> list[dict[str, Any]]:
        models: dict[object, list[tuple[Card, list[str]]]] = {}
        for item in self.configurations:
            for card in item.cards or ():
                models.setdefault(card.model, []).append((card, item.hosts))
        return sorted(map(_count_of_model, models.values()), key=lambda item: -item["card_count"])


def _count_of_model(places: Sequence[tuple[Card, list[str]]]) -> dict[str, Any]:
    """`places` holds each card of one model, with the hosts that have it."""
    first = places[0][0]
    reached = sum(len(hosts) for card, hosts in places if card.devices)
    were_all_tried = all(card.devices or card.problems for card, _ in places)
    return {
        "name": label_of(first),
        "kind": first.kind,
        "vendor_id": first.vendor_id,
        "device_id": first.device_id,
        "card_count": sum(len(hosts) for _, hosts in places),
        "reached_count": reached if were_all_tried else None,
        "hosts": sorted({host for _, hosts in places for host in hosts}),
    }


def take_census(paths: Iterable[str], backends: Sequence[str] | None) -> Census:
    configuration_of = lru_cache(_TEXTS_REMEMBERED)(ConfigurationReader().read)
    found: list[Configuration] = []
    names: set[str] = set()
    unreadable = []
    latest = b""

    def classify(outline: Outline) -> tuple[Configuration, Own]:
        nonlocal latest
        shared, own = split(outline)
        if shared != latest:  # an equal text is swapped for the one whose hash is known
            latest = shared
        return configuration_of(latest), own

    for path, result in read_each(host_paths(paths), Outline, classify):
        if isinstance(result, InputError):
            unreadable.append(str(result))
            continue
        configuration, own = result
        if not configuration.hosts:
            found.append(configuration)
        name = host_label(own.name, path, names)
        names.add(name)
        _add_host(configuration, name, own)
    if backends and found:
        known = sorted({backend.name for item in found for backend in item.backends})
        chosen = choose_backends(backends, known)
        found = [_only(item, chosen) for item in found]
    return Census(found, unreadable)


def _add_host(configuration: Configuration, name: str, own: Own) -> None:
    configuration.hosts.append(name)
    readings = configuration.readings
    readings.dates.append(own.date)
    readings.sizes.fromlist(own.sizes)
    for position, figures, is_of_class in own.figures:
        readings.add_figures(name, position, figures, is_of_class)


def _only(configuration: Configuration, names: Sequence[str]) -> Configuration:
    return replace(
        configuration,
        backends=tuple(item for item in configuration.backends if item.name in names),
        routes=tuple(item for item in configuration.routes if item.part.key.backend in names),
        cards=None,
        wires=None,
        problems=(),
    )
