"""The variables that show a child process just some devices, from what their plugin states."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import msgspec

from probecore._model import details
from probecore._model.descriptor import HOST_KINDS
from probecore._model.details import Selector
from probecore._model.inventory import Device, Inventory
from probecore._model.problems import may_hide_a_device
from probecore._model.words import some_of

_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")
# Anyone may have written a saved machine, and LD_PRELOAD or PROMPT_COMMAND would run their code.
_NAME_OF_A_MASK = re.compile(
    r"(?!.*(PATH|LIB|FILE|DIR)).*(DEVICE|VISIBLE|ADAPTER|_MASK$|_ID_FILTER$|_PRIME$|GPU_BACKEND$)"
)


class Settings(NamedTuple):
    variables: dict[str, str]
    warnings: list[str]


def masks_for(chosen: Sequence[Device], inventory: Inventory, is_live: bool) -> Settings:
    """For devices of one backend. No mask is better than one that may give another device."""
    if all(device.kind == "cpu" for device in chosen):
        return _hiding_all(inventory, is_live)
    ids = [device.id for device in chosen]
    others = [item for item in inventory if item.backend == chosen[0].backend]
    others = [item for item in others if item.id not in ids]
    ways = {device.id: _ways_to(device, inventory, is_live) for device in (*chosen, *others)}
    for name in ways[ids[0]]:
        own = [ways[each][name] for each in ids if name in ways[each]]
        if len(own) < len(ids) or not _go_together(own):
            continue
        rivals = (ways[item.id][name] for item in others if name in ways[item.id])
        if not any(_lets_in(own, rival) for rival in rivals):
            caveats = dict.fromkeys(way.caveat for way in own if way.caveat and others)
            return Settings(_joined(own), [f"{some_of(ids)}: {text}" for text in caveats])
    return Settings({}, [_why_no_mask(chosen, others, is_live)] if others or not is_live else [])


def _ways_to(device: Device, inventory: Inventory, is_live: bool) -> dict[str, Selector]:
    """Those that can be used, by name, with the device's own values filled in."""
    # A listing that went round a fault may be numbered otherwise than the child's.
    is_whole = not any(may_hide_a_device(b) for b in inventory.backends if b.name == device.backend)
    facts = {
        "{uuid}": device.location.uuid,
        "{index}": str(device.device_index) if is_whole else None,
    }

    def filled(values: dict[str, str]) -> dict[str, str]:
        for placeholder, fact in facts.items():
            values = {k: v.replace(placeholder, fact or placeholder) for k, v in values.items()}
        return values

    def is_complete(way: Selector) -> bool:
        values = [*way.lists.values(), *way.sets.values()]
        return bool(values) and not any(gap in value for gap in facts for value in values)

    ways = (
        msgspec.structs.replace(way, lists=filled(way.lists), sets=filled(way.sets))
        for way in details.SELECTOR.of(device) or ()
    )
    return {way.by: way for way in ways if is_complete(way) and _is_safe(way, is_live)}


def _is_safe(way: Selector, is_live: bool) -> bool:
    names = [*way.lists, *way.sets, *way.renumbers, *way.hides]
    values = [*way.lists.values(), *way.sets.values(), *way.hides.values()]
    return (
        all(_NAME.fullmatch(name) and (is_live or _NAME_OF_A_MASK.match(name)) for name in names)
        and all(value.isprintable() for value in values)
        and all(item and "," not in item for item in way.lists.values())  # one device, no more
    )


def _go_together(own: Sequence[Selector]) -> bool:
    """Only a list can hold several devices."""
    return all(way.lists and _agree(own[0], way) for way in own[1:])


def _agree(one: Selector, other: Selector) -> bool:
    return one.sets == other.sets and one.lists.keys() == other.lists.keys()


def _lets_in(own: Sequence[Selector], rival: Selector) -> bool:
    """Whether the variables for `own` fit a device that was not chosen, as they do its twin."""
    return _agree(own[0], rival) and all(
        any(way.lists[name] == item for way in own) for name, item in rival.lists.items()
    )


def _joined(own: Sequence[Selector]) -> dict[str, str]:
    first = own[0]
    lists = {name: ",".join(dict.fromkeys(way.lists[name] for way in own)) for name in first.lists}
    positions = ",".join(map(str, range(len(own))))
    return lists | first.sets | dict.fromkeys(first.renumbers, positions)


def _why_no_mask(chosen: Sequence[Device], others: Sequence[Device], is_live: bool) -> str:
    ids = some_of(device.id for device in chosen)
    if any(details.SELECTOR.of(device) for device in (*chosen, *others)):
        cause = f"no variable selects just {ids}"
    else:
        source = f"the plugin {chosen[0].backend}" if is_live else "the saved machine"
        cause = f"{source} does not say which variables select {ids}"
    risk = f": a child also sees {some_of(item.id for item in others)}" if others else ""
    return f"{cause}, so the environment has no mask{risk}"


def _hiding_all(inventory: Inventory, is_live: bool) -> Settings:
    """A runtime takes any GPU that it sees, even one that was refused for being full."""
    variables: dict[str, str] = {}
    exposed = []
    for device in _accelerators(inventory):
        stated = details.SELECTOR.of(device) or ()
        ways = [way for way in stated if way.hides and _is_safe(way, is_live)]
        variables |= ways[0].hides if ways else {}
        if not ways or ways[0].caveat:
            exposed.append(device.id)
    warning = f"no variable hides {some_of(exposed)} from every program: tell yours to use the CPU"
    return Settings(variables, [warning] if exposed else [])


def _accelerators(inventory: Inventory) -> Iterator[Device]:
    for device in inventory:
        if device.kind not in HOST_KINDS and details.runs_kernels(device.profile):
            yield device
