"""`probecore show`."""

from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from typing import Any

from probecore._cli import status
from probecore._cli.device_fields import print_every_field
from probecore._cli.device_summary import Summary, place_of, summary_of
from probecore._cli.layout import print_fields, print_wrapped
from probecore._cli.machine import add_machine_options, backend_trouble, read_inventory
from probecore._cli.terminal import print_json
from probecore._model.base import to_plain
from probecore._model.inventory import Device, Inventory
from probecore._model.words import some_of

_LABEL_WIDTH = 13
_MOST_IDS = 16


def configure(parser: ArgumentParser) -> None:
    parser.add_argument(
        "device",
        nargs="?",
        metavar="DEVICE",
        help="an id from `probecore list` (default: every device)",
    )
    parser.add_argument(
        "--all", action="store_true", help="add every field, with the source of each value"
    )
    add_machine_options(parser)


def run(args: Namespace) -> int:
    inventory = read_inventory(args)
    is_of_one = args.device is not None
    devices = [inventory[args.device]] if is_of_one else list(inventory)
    if args.json:
        records = list(map(_record, devices))
        print_json(records[0] if is_of_one else {"devices": records})
        return status.YES
    _print_devices(devices, inventory, args.all)
    shown = {device.backend for device in devices}
    for backend in inventory.backends:
        # An API that is not installed matters only where there is nothing else to say.
        is_telling = not is_of_one and (backend.status != "unavailable" or not devices)
        if backend.problems and (backend.name in shown or is_telling):
            print(f"\n{backend_trouble(backend)}")
    return status.YES


def _record(device: Device) -> dict[str, Any]:
    record: dict[str, Any] = to_plain(device)
    if not device.measurements:
        del record["measurements"]
    return record


def _print_devices(devices: Sequence[Device], inventory: Inventory, in_full: bool) -> None:
    alike: dict[tuple[Summary, str], list[Device]] = {}
    for device in devices:
        key = summary_of(device, inventory), device.id if in_full else device.class_id
        alike.setdefault(key, []).append(device)
    for number, ((summary, _), members) in enumerate(alike.items()):
        if number:
            print()
        ids = some_of((device.id for device in members), _MOST_IDS)
        print_wrapped(f"{ids}: {summary.name}", rest="    ", style="bold")
        if summary.headline:
            print_wrapped(summary.headline, first="  ", rest="    ")
        place = place_of(members[0], inventory) if len(members) == 1 else ()
        print_fields([*summary.rows, *place], _LABEL_WIDTH)
        if in_full:
            print_every_field(_record(members[0]))
    if not devices:
        print("No devices.")
