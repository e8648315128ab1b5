"""What `probecore judge` prints: the figures of each class, or of each card."""

import shlex
import sys
from collections.abc import Collection, Sequence
from typing import Any

from probecore._cli.layout import print_wrapped, room_beside, table
from probecore._cli.machine import backend_trouble
from probecore._cli.terminal import printable
from probecore._hardware.routes import peak_of, routes_like
from probecore._judge.figures import BUSY, CACHED, MEANINGS, MERGED, NOISY, PARTIAL, Figures
from probecore._judge.peers import below_peers, slow_metrics
from probecore._model.base import to_plain
from probecore._model.details import why_unusable
from probecore._model.inventory import Device, DeviceClass, Inventory
from probecore._model.margins import is_a_time
from probecore._model.words import some_of

Plain = dict[str, Any]

_UNITS = {"gbps": "GB/s", "gflops": "GFLOP/s", "us": "us"}
_ORDER = ("memory", "f32", "f64", "matrix", "launch", "upload", "download")
_HEADER = ("METRIC", "DEVICE", "VALUE", "SPEED", "SPREAD", "OF PEAK", "")
_NARROWEST_BAR, _WIDEST_BAR = 5, 20
_ADVICE = {
    BUSY: "The next run measures busy figures again.",
    PARTIAL: "The next run measures the rest.",
    **dict.fromkeys([NOISY, CACHED, MERGED], "To measure all again, pass --refresh."),
}


def as_json(inventory: Inventory, named: Collection[str]) -> Plain:
    """If any devices are `named`, only they and their classes are in it."""
    return {
        "classes": [_of_class(group, inventory) for group in _classes(inventory, named)],
        "devices": [
            _of_card(device, inventory)
            for device in _devices(inventory, named)
            if device.measurements or named
        ],
        "backends": to_plain(inventory.backends),
    }


def print_report(inventory: Inventory, named: Collection[str], by_card: bool) -> None:
    classes, devices = _classes(inventory, named), _devices(inventory, named)
    if by_card:
        for group in classes:
            _print_cards([item for item in devices if item.class_id == group.id], inventory, named)
        figures = {item.id: _of_card(item, inventory)["measurements"] for item in devices}
    else:
        for group in classes:
            state = "" if group.measurements else "not measured"
            _print_heading([inventory[name] for name in group.devices], state)
        figures = {item.devices[0]: _of_class(item, inventory)["measurements"] for item in classes}
    _print_table(figures)
    _print_slow_cards(devices, inventory)
    for backend in inventory.backends:
        if backend.problems and backend.status in ("ok", "failed"):
            print()
            print(backend_trouble(backend))


def _classes(inventory: Inventory, named: Collection[str]) -> list[DeviceClass]:
    wanted = {device.class_id for device in _devices(inventory, named)}
    return [group for group in inventory.classes if group.id in wanted]


def _devices(inventory: Inventory, named: Collection[str]) -> list[Device]:
    return [device for device in inventory if not named or device.id in named]


def _of_class(group: DeviceClass, inventory: Inventory) -> Plain:
    figures = _with_peaks(group.measurements, inventory[group.devices[0]], inventory)
    return {"id": group.id, "devices": group.devices, "measurements": figures}


def _of_card(device: Device, inventory: Inventory) -> Plain:
    figures = _with_peaks(device.measurements, device, inventory)
    slow = slow_metrics(device, inventory)
    for metric, figure in figures.items():
        figure |= {"below_peers": below_peers(device, metric, inventory), "slow": metric in slow}
    return {
        "id": device.id,
        "class_id": device.class_id,
        "physical_id": device.physical_id,
        "slow": bool(slow),
        "measurements": figures,
    }


def _with_peaks(measurements: Figures, device: Device, inventory: Inventory) -> Plain:
    return {
        metric: {**figure, "peak": peak_of(metric, device, inventory)}
        for metric, figure in to_plain(measurements).items()
    }


def _print_cards(devices: Sequence[Device], inventory: Inventory, named: Collection[str]) -> None:
    by_state: dict[str, list[Device]] = {}
    for device in devices:
        other = None if named or device.measurements else _measured_route(device, inventory)
        if other:
            state = f"measured through {other.backend}"
        else:
            state = "" if device.measurements else "not measured"
        by_state.setdefault(state, []).append(device)
    for state, members in by_state.items():
        _print_heading(members, state)


def _measured_route(device: Device, inventory: Inventory) -> Device | None:
    for route in routes_like(device, inventory):
        is_this_card = device.physical_id in (None, route.physical_id)
        if route.measurements and is_this_card and route.class_id != device.class_id:
            return route
    return None


def _print_heading(devices: Sequence[Device], state: str) -> None:
    title = f"{some_of(device.id for device in devices)} ({devices[0].hardware_sku})"
    reason = state and why_unusable(devices[0].profile)
    print_wrapped(": ".join(filter(None, [title, state, reason])), rest="    ")


def _print_table(by_device: dict[str, Plain]) -> None:
    figures = [item for own in by_device.values() for item in own.items()]
    if figures:
        # Bars that the table had to cut would look alike, so they take the room that is left.
        room = room_beside(_HEADER, _rows(by_device, bar_width=0)) + len("SPEED")
        rows = _rows(by_device, min(max(room, _NARROWEST_BAR), _WIDEST_BAR))
        print()
        print(table(_HEADER, rows, numbers=("VALUE", "SPREAD", "OF PEAK"), fold=["METRIC"]))
    if flags := sorted({flag for _, figure in figures for flag in figure["flags"]} & {*MEANINGS}):
        print()
        meanings = "; ".join(f"{flag}: {MEANINGS[flag]}" for flag in flags)
        advice = dict.fromkeys(_ADVICE[flag] for flag in flags if flag in _ADVICE)
        print_wrapped(" ".join([f"{meanings}.", *advice]))


def _rows(by_device: dict[str, Plain], bar_width: int) -> list[list[str]]:
    rows = []
    for metric in sorted({metric for own in by_device.values() for metric in own}, key=_place):
        name, _, unit = metric.rpartition("_")
        label = f"{name}, {_UNITS.get(unit, unit)}"
        figures = {device_id: own[metric] for device_id, own in by_device.items() if metric in own}
        fastest = max(_speed(metric, figure) for figure in figures.values())
        for device_id, figure in figures.items():
            share = _speed(metric, figure) / fastest if fastest else 0
            rows.append([label, device_id, *_cells(figure, round(bar_width * share))])
            label = ""
    return rows


def _print_slow_cards(devices: Sequence[Device], inventory: Inventory) -> None:
    for device in devices:
        if slow := sorted(slow_metrics(device, inventory), key=_place):
            metrics = ", ".join(
                f"{below_peers(device, name, inventory):.0%} in {name}" for name in slow
            )
            place = device.location.pci_address or device.location.uuid
            card = f"{device.id} ({place})" if place else device.id
            print()
            print_wrapped(f"{card} is slower than its peers: {metrics}.", rest="  ", style="red")
            print_wrapped("`probecore status` may say why. To measure it again:", "  ", "  ")
            print(f"  probecore judge --refresh --device {shlex.quote(printable(device.id))}")


def _place(metric: str) -> tuple[int, str]:
    name = metric.partition("_")[0]
    return _ORDER.index(name) if name in _ORDER else len(_ORDER), metric.rpartition("_")[0]


def _speed(metric: str, figure: Plain) -> float:
    """What a bar shows, so that a slow card's is short in every metric."""
    value: float = figure["value"]
    return 1 / max(value, 1e-9) if is_a_time(metric) and value else value


def _cells(figure: Plain, bar_length: int) -> list[str]:
    value, peak = figure["value"], figure["peak"]
    block = "\u2588" if "utf" in (sys.stdout.encoding or "").lower() else "#"
    remarks = [f"{figure['below_peers']:.0%} slower"] if figure.get("slow") else []
    return [
        f"{value:,.0f}" if value >= 100 else f"{value:.3g}",
        block * bar_length,
        f"{figure['spread']:.1%}",
        f"{value / peak:.0%}" if peak else "",
        ",".join([*remarks, *figure["flags"]]),
    ]
