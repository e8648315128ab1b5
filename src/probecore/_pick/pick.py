"""The first of several builds that runs."""

import os
from collections.abc import Iterable, Iterator, Sequence

from probecore._hardware.routes import card_of
from probecore._host.files import MachineFiles
from probecore._model.descriptor import HOST_KINDS
from probecore._model.errors import InputError
from probecore._model.inventory import Inventory, require_inventory
from probecore._model.picking import Candidate, Pick
from probecore._pick.judging import Judge
from probecore._pick.prospects import Setting
from probecore._pick.trials import Outcome, in_words
from probecore._probe.api import probe
from probecore._storage.folders import saved_machine_path


def pick(candidates: Iterable[str | os.PathLike[str]], inventory: Inventory | None = None) -> Pick:
    """The first candidate that runs, on this machine or on `inventory`, with the reasons for each.

    A candidate is a file, a folder, a target or a build's name, such as `cpu`, `cu126` or
    `torch==2.9.1+cu128`. A card needs no driver yet: the reasons say what to install first.
    A misspelt name or an unreadable file raises `InputError`.
    """
    names = _names_of(candidates)
    if inventory is None:
        return pick_among(names, probe(), setting_of(saved_machine_path()))
    require_inventory(inventory)
    return pick_among(names, inventory, Setting())


def setting_of(source: str | None) -> Setting:
    """For this machine, or for the one that is saved at `source`."""
    if source is None:
        return Setting(files=MachineFiles(), variable=os.environ.get, is_this_machine=True)
    return Setting(files=MachineFiles(source) if os.path.isdir(source) else None)


def pick_among(names: Sequence[str], inventory: Inventory, setting: Setting) -> Pick:
    judge = Judge(inventory, setting)
    outcomes = {name: judge.outcome_of(name) for name in dict.fromkeys(names)}
    best = next((name for name in names if outcomes[name].answer == "yes"), None)
    candidates = []
    for name in names:
        outcome = outcomes[name]
        reasons = [*outcome.reasons, *(_left_idle(outcome, outcomes) if name == best else ())]
        if outcome.answer == "yes" and outcome.not_checked:
            reasons.append(f"Not checked: {'; '.join(dict.fromkeys(outcome.not_checked))}.")
        candidates.append(Candidate(name=name, answer=outcome.answer, reasons=tuple(reasons)))
    return Pick(best=best, candidates=tuple(candidates))


def _names_of(candidates: Iterable[str | os.PathLike[str]]) -> list[str]:
    if isinstance(candidates, (str, bytes, os.PathLike)) or not isinstance(candidates, Iterable):
        raise InputError(f"expected a list of candidates, not {type(candidates).__name__}")
    names = [os.fspath(item) if isinstance(item, os.PathLike) else item for item in candidates]
    if not names:
        raise InputError("expected at least one candidate")
    for name in names:
        if not isinstance(name, str) or "\0" in name:
            raise InputError(f"a candidate is a name or a path, not {name!r:.40}")
    return names


def _left_idle(best: Outcome, outcomes: dict[str, Outcome]) -> Iterator[str]:
    """The order is the user's, who may not have expected this machine's mix of cards."""
    covered = set(map(card_of, best.runs_on))
    for name, outcome in outcomes.items():
        cards = (device for device in outcome.runs_on if device.kind not in HOST_KINDS)
        if idle := [device for device in cards if card_of(device) not in covered]:
            yield f"It leaves out {in_words(idle)}, which {name} would use."
            covered.update(map(card_of, idle))
