"""The answer to "will it run?"."""

from collections.abc import Sequence
from typing import Any

from probecore._model import details
from probecore._model.base import Value, freeze
from probecore._model.profile import DeviceProfile


class Shortfall(Value, frozen=True, kw_only=True):
    """One thing that a kernel needs, and that a device lacks or is not known to have."""

    name: str
    required: Any
    available: Any
    fix: str | None = None
    details: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        self._coerce(freeze, "required", "available")
        self._coerce(tuple, "details")


class MissingCapability(Exception):
    """A kernel will not run, or is not known to. `missing` and `unknown` list every reason."""

    def __init__(self, backend: str, missing: list[str], unknown: list[str] | None = None) -> None:
        super().__init__(backend, missing, unknown)
        self.backend = backend
        self.missing = missing
        self.unknown = unknown or []

    def __str__(self) -> str:
        reasons = []
        if self.missing:
            reasons.append(f"is missing required capabilities: {', '.join(self.missing)}")
        if self.unknown:
            reasons.append(f"is not known to have: {', '.join(self.unknown)}")
        return (
            f"backend `{self.backend}` {', and '.join(reasons)}. "
            "Fix: choose a device that has them, or make the kernel need less."
        )


class Verdict(Value, frozen=True, kw_only=True):
    """Whether a kernel runs on a device. It is true only if the answer is `yes`.

    `missing` and `unknown` hold every reason. `notes` are warnings that do not change the answer.
    `not_checked` names what the answer does not cover.
    """

    backend: str
    missing: tuple[Shortfall, ...] = ()
    unknown: tuple[Shortfall, ...] = ()
    notes: tuple[str, ...] = ()
    not_checked: tuple[str, ...] = ()

    @property
    def answer(self) -> str:
        """`no` if anything is missing, else `unknown` if anything is in doubt, else `yes`."""
        return "no" if self.missing else "unknown" if self.unknown else "yes"

    def __bool__(self) -> bool:
        return self.answer == "yes"

    def require(self) -> None:
        """Raise `MissingCapability` unless the answer is `yes`."""
        if not self:
            raise MissingCapability(self.backend, _names(self.missing), _names(self.unknown))


def _names(shortfalls: tuple[Shortfall, ...]) -> list[str]:
    return [text for item in shortfalls for text in (item.name, *item.details)]


class Tally:
    """Gathers the findings of a check, for a `Format`'s rules. With no finding, the answer is yes.

    `missing` and `unknown` hold the `Shortfall`s so far. Append warnings to `notes`, and to
    `not_checked` a short phrase for each thing that the answer does not cover.
    """

    def __init__(self) -> None:
        self.missing: list[Shortfall] = []
        self.unknown: list[Shortfall] = []
        self.notes: list[str] = []
        self.not_checked: list[str] = []

    def add(
        self,
        met: bool | None,
        name: str,
        required: object = True,
        available: object = False,
        fix: str | None = None,
        details: tuple[str, ...] = (),
    ) -> None:
        """Record one requirement as met, not met, or (None) impossible to tell."""
        if met:
            return
        if met is None and available is False:
            available = None
        item = Shortfall(
            name=name, required=required, available=available, fix=fix, details=details
        )
        findings = self.unknown if met is None else self.missing
        if item not in findings:
            findings.append(item)

    def at_most(
        self, name: str, wanted: float, limit: float | None, fix: str | None = None
    ) -> None:
        """Record a need for `wanted` of something, against a limit that may be unknown."""
        if limit is None:
            self.add(None, name, wanted, None)
        else:
            self.add(wanted <= limit, name, wanted, limit, fix)


def add_best(tally: Tally, alternatives: Sequence[Tally]) -> None:
    """Any one will do, so the best outcome counts. If none fits, every reason does."""
    possible = sorted(
        (item for item in alternatives if not item.missing), key=lambda t: len(t.unknown)
    )
    for outcome in possible[:1] or alternatives:
        tally.missing += outcome.missing
        tally.unknown += outcome.unknown
        tally.notes += outcome.notes
        tally.not_checked += outcome.not_checked


def verdict_of(tally: Tally, backend: str) -> Verdict:
    return Verdict(
        backend=backend,
        missing=tuple(tally.missing),
        unknown=tuple(tally.unknown),
        notes=tuple(dict.fromkeys(tally.notes)),
        not_checked=tuple(dict.fromkeys(tally.not_checked)),
    )


def verdict_on(profile: DeviceProfile, tally: Tally) -> Verdict:
    """With what the device's backend says is left open, unless the answer is no."""
    if not tally.missing and (caveat := details.CAVEAT.of(profile)):
        tally.notes.append(caveat)
    return verdict_of(tally, profile.backend)
