"""Saying why a device has its rank, or is refused."""

from collections.abc import Sequence

import msgspec

from probecore._check.reasons import cause_of
from probecore._formats.overlaps import root_causes
from probecore._model.ranking import Choice
from probecore._model.verdict import Shortfall, Verdict

_MOST_CAUSES = 5


def explained(choice: Choice, *more: str) -> Choice:
    return msgspec.structs.replace(choice, reason="; ".join([choice.reason, *more]))


def refused(choice: Choice, reason: str, lack: Shortfall, *, is_certain: bool = True) -> Choice:
    """`choice` with `lack` in its verdict, whose answer is then no, or at best unknown."""
    verdict = choice.verdict
    if is_certain:
        verdict = msgspec.structs.replace(verdict, missing=(*verdict.missing, lack))
    else:
        verdict = msgspec.structs.replace(verdict, unknown=(*verdict.unknown, lack))
    earlier = "" if choice.verdict else f"{choice.reason}; "
    return Choice(device=choice.device, verdict=verdict, reason=earlier + reason)


def refusal_of(verdict: Verdict) -> str:
    """The first few causes, of which none follows from another."""
    causes = [
        *(cause_of(item, is_missing=True) for item in _telling(verdict.missing)),
        *(cause_of(item, is_missing=False) for item in _telling(verdict.unknown)),
    ]
    if len(causes) > _MOST_CAUSES:
        causes[_MOST_CAUSES:] = [f"and {len(causes) - _MOST_CAUSES} more, which `check` gives"]
    return "; ".join(causes)


def _telling(shortfalls: Sequence[Shortfall]) -> list[Shortfall]:
    """Code may be built for many targets, each a shortfall, which are then listed as one."""
    roots = root_causes({item.name for item in shortfalls})
    kept = [item for item in shortfalls if item.name in roots]
    targets = [item for item in kept if item.name == "target" and isinstance(item.required, str)]
    if len(targets) < 2:
        return kept
    names = tuple(item.required for item in targets)
    united = Shortfall(name="target", required=names, available=targets[0].available)
    return [united, *(item for item in kept if item not in targets)]
