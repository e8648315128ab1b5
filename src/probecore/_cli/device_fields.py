"""Every field of a device's descriptor and profile, by its name in the JSON."""

from collections.abc import Mapping
from typing import Any

from probecore._cli.layout import print_fields, print_wrapped
from probecore._cli.terminal import printable
from probecore._model.words import human_bytes, spell

_LABEL_WIDTH = 36
# A CPU's descriptor repeats these features of its profile.
_IN_THE_PROFILE = {"isa": "features", "isa_unknown": "unknown_features"}


def print_every_field(record: Mapping[str, Any]) -> None:
    """`record` is the device's JSON. What both halves state is given once."""
    descriptor, profile = dict(record), dict(record["profile"])
    sources = profile.pop("sources")
    del descriptor["id"], descriptor["hardware_sku"], descriptor["profile"], profile["backend"]
    descriptor["details"] = {
        name: value
        for name, value in descriptor["details"].items()
        if not _is_repeated(name, value, profile)
    }
    for title, fields, origins in (("Descriptor", descriptor, {}), ("Profile", profile, sources)):
        print()
        print_wrapped(title, style="bold")
        _print_fields(fields, origins, "  ")


def _is_repeated(name: str, value: object, profile: Mapping[str, Any]) -> bool:
    if name in _IN_THE_PROFILE and isinstance(value, list):
        features = profile[_IN_THE_PROFILE[name]] or ()
        return {feature.rpartition(":")[2] for feature in features} >= set(map(str, value))
    return name in profile["details"] and profile["details"][name] == value


def _print_fields(fields: Mapping[str, Any], sources: Mapping[str, str], indent: str) -> None:
    for name, value in fields.items():
        label = f"{indent}{printable(name)}"
        if value in ({}, [], "") and name not in sources:
            continue
        if isinstance(value, dict):
            print(label)
            _print_fields(value, {}, indent + "  ")
        elif isinstance(value, list) and all(isinstance(item, dict) for item in value) and value:
            print(label)
            for item in value:
                print_wrapped(_spell_field(name, item), first=indent + "  ", rest=indent + "    ")
        elif name.endswith("features") and value:
            print(label + (f" ({printable(sources[name])})" if name in sources else ""))
            _print_features(value, indent + "  ")
        else:
            source = f" ({sources[name]})" if name in sources else ""
            print_fields([(name, _spell_field(name, value) + source)], _LABEL_WIDTH, indent)


def _print_features(features: list[object], indent: str) -> None:
    by_namespace: dict[str, list[str]] = {}
    for feature in features:
        namespace, colon, name = str(feature).rpartition(":")
        by_namespace.setdefault(namespace + colon, []).append(name or "*")
    for namespace, names in by_namespace.items():
        print_wrapped(f"{namespace} {' '.join(names)}", first=indent, rest=indent + "  ")


def _spell_field(name: str, value: object) -> str:
    match value:
        case None if name.endswith(("quota", "limit_bytes")):
            return "none found"
        case None | bool():
            return spell(value)
        case int() if name in ("vendor_id", "device_id"):
            return f"{value:#06x}"
        case int() if value >= 1024 and name.endswith(("bytes", "binding_size")):
            return f"{human_bytes(value)} = {value}"
        case [major, minor] if name == "compute_capability":
            return f"{major}.{minor}"
        case list():
            return ", ".join(_spell_field(name, item) for item in value) or "none"
        case dict():
            return ", ".join(f"{key} {_spell_field(key, item)}" for key, item in value.items())
    return str(value)
