"""A verdict's reasons as sentences, each with the need and what the device has."""

from probecore._formats.wording import (
    amounts_in_words,
    construct_in,
    fix_gives_the_cause,
    need_in_words,
    offer_in_words,
)
from probecore._model.verdict import Shortfall, Verdict
from probecore._model.words import some_of, spell

_MOST_LISTED = 12
# Their details are in names for programs, and add little to the sentence.
_TERSE_DETAILS = ("workgroup_size", "distributed_collectives")


def reasons_of(verdict: Verdict) -> list[str]:
    """With their fixes. Of a no, only what is missing."""
    return [_with_fix(item, bool(verdict.missing)) for item in verdict.missing or verdict.unknown]


def _with_fix(item: Shortfall, is_missing: bool) -> str:
    fix = item.fix or ""
    if fix_gives_the_cause(item.name, fix):
        return fix
    return f"{sentence_of(item, is_missing)} {fix}".strip()


def sentence_of(item: Shortfall, is_missing: bool) -> str:
    cause = cause_of(item, is_missing)
    return f"{cause[:1].upper()}{cause[1:]}."


def cause_of(item: Shortfall, is_missing: bool) -> str:
    """As a part of a sentence."""
    details = () if item.name in _TERSE_DETAILS else item.details
    return _cause(item, is_missing).rstrip(".") + (f" ({'; '.join(details)})" if details else "")


def _cause(item: Shortfall, is_missing: bool) -> str:
    match item.name:
        case "unresolved":
            return str(item.required)
        case "device":
            state = "there is none" if is_missing else "none is known"
            return f"it needs {item.required}, and {state}"
        case "compute":
            return "this route runs no kernels"
        case "successful_load":
            return f"the driver {'does not' if is_missing else 'is not known to'} load it"
        case "language":
            return _of_code(f"it is {item.required} code", "takes only", " and ", item, is_missing)
        case "target":
            return _of_code(f"it is for {_listed(item.required)}", "is", " with ", item, is_missing)
        case "bundle":
            return f"a part of it is only for {_listed(item.available)}, not for {item.required}"
        case name if name.startswith("module ") and item.available:
            return f"its {name} is for {_listed(item.required)}, but the device is {item.available}"
    if construct := construct_in(item.name):
        return f"the device {'refuses' if is_missing else 'may refuse'} {construct}"
    if item.required is True:
        state = "lacks" if is_missing else "is not known to have"
        return f"it needs {need_in_words(item.name)}, which the device {state}"
    return _of_amounts(item, is_missing)


def _of_code(need: str, verb: str, separator: str, item: Shortfall, is_missing: bool) -> str:
    if not item.available:
        return f"{need}, which the device {'does not' if is_missing else 'is not known to'} take"
    offer = f"the device {verb} {spell(item.available, separator)}"
    return f"{need}, but {offer}" if is_missing else f"{need}, and {offer}, which may not run it"


def _of_amounts(item: Shortfall, is_missing: bool) -> str:
    is_a_limit = isinstance(item.required, (int, float)) or item.name == "workgroup_size"
    if item.available is None:
        unseen = "the device's limit" if is_a_limit else "what the device has"
        state = "which is not there" if is_missing else f"and {unseen} is not known"
        return f"it needs {need_in_words(item.name, item.required)}, {state}"
    wanted, offered = amounts_in_words(item.name, item.required, item.available)
    if isinstance(item.available, tuple) and len(item.available) > _MOST_LISTED:
        offered = _listed(item.available)
    need = f"it needs {need_in_words(item.name, item.required, wanted)}"
    offer = offer_in_words(item.name, offered, is_a_limit)
    return f"{need}, but {offer}" if is_missing else f"{need}, and {offer}, which may not do"


def _listed(value: object) -> str:
    return some_of(map(spell, value), _MOST_LISTED) if isinstance(value, tuple) else spell(value)
