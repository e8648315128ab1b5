"""One difference between two machines, and its words."""

import re
from collections.abc import Iterator
from typing import Any

from probecore._model.base import Value
from probecore._model.words import bytes_apart, human_bytes, spell

NOT_COMPARED = "not_compared"
_WORDS = {"driver_version": "driver", "hardware_sku": "name", "total_memory_bytes": "memory"}


class Change(Value, frozen=True, kw_only=True):
    """`kind` is `added`, `removed`, `changed`, or `unseen` where a backend could not tell.

    One of the kind `NOT_COMPARED` is told, but is no change.
    """

    kind: str
    subject: str
    field: str | None = None
    before: Any = None
    after: Any = None
    text: str


def changed_fields(subject: str, old: dict[str, Any], new: dict[str, Any]) -> Iterator[Change]:
    for field in {**old, **new}:
        before, after = old.get(field), new.get(field)
        if before != after:
            text = f"{_in_words(field)} {_spell_change(field, before, after)}"
            yield Change(
                kind="changed", subject=subject, field=field, before=before, after=after, text=text
            )


def _spell_change(field: str, before: Any, after: Any) -> str:
    if all(
        isinstance(side, list) and all(isinstance(i, str) for i in side) for side in (before, after)
    ):
        moves = {"gained": sorted({*after} - {*before}), "lost": sorted({*before} - {*after})}
        if any(moves.values()):
            return "; ".join(f"{verb} {', '.join(names)}" for verb, names in moves.items() if names)
    if "bytes" in field and isinstance(before, int) and isinstance(after, int):
        return " to ".join(bytes_apart(before, after))
    separator = "." if field.endswith(("capability", "version")) else ", "
    sides = [_in_units(side) for side in (before, after)]
    if sides[0] == sides[1]:  # rounding would hide the change
        sides = [before, after]
    return " to ".join(spell(side, separator) for side in sides)


def _in_units(value: Any, name: str = "") -> Any:
    if isinstance(value, dict):
        return {
            "size" if key == "bytes" else _in_words(key): _in_units(item, key)
            for key, item in value.items()
        }
    if isinstance(value, list):
        return [_in_units(item) for item in value]
    return human_bytes(value) if name.endswith("bytes") and isinstance(value, int) else value


def _in_words(field: str) -> str:
    name = re.sub(r"^(profile\.|location\.)?(details\.)?", "", field)
    return _WORDS.get(field) or re.sub("[._]", " ", name.removesuffix("_bytes"))
