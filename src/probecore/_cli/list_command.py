"""`probecore list`."""

from argparse import ArgumentParser, Namespace
from collections.abc import Iterator, Sequence

from probecore._cache import derived
from probecore._cli import status
from probecore._cli.confinement import limits_in, masks_in
from probecore._cli.exporting import add_format_option, print_export, refuse_two_formats
from probecore._cli.layout import table, wrapped
from probecore._cli.machine import (
    add_machine_options,
    backend_trouble,
    read_inventory,
    saved_sources,
    warn_of_problems,
)
from probecore._cli.terminal import as_json
from probecore._cli.unreached import unreached_cards
from probecore._hardware.dead_cards import is_dead
from probecore._hardware.memory import memory_totals
from probecore._model import details
from probecore._model.inventory import Device, Inventory, PhysicalDevice
from probecore._model.problems import lack_of_means, may_hide_a_device
from probecore._model.words import human_bytes, some_of
from probecore._probe.answer import Options
from probecore._probe.collector import Collected, collect

_HEADER = ["NAME", "KIND", "MEMORY", "DEVICE", "DRIVER"]
_NULL, _NO_COMPUTE = "null", "no compute"


def configure(parser: ArgumentParser) -> None:
    add_machine_options(parser)
    parser.add_argument(
        "--strict",
        action="store_true",
        help="ask the drivers afresh, and exit 1 if a backend failed or lost a card, "
        "or one named by --backend has no device",
    )
    add_format_option(parser, "labels", "print a feature file for Node Feature Discovery")


def run(args: Namespace) -> int:
    refuse_two_formats(args)
    options = Options(args.refresh or args.strict, args.timeout, args.verify)
    collected = None if saved_sources(args) else collect(args.backend, options)
    inventory = warn_of_problems(collected.inventory) if collected else read_inventory(args)
    if args.format:
        from probecore._cli.label_file import label_file

        # Not cached: the targets depend on the installed formats, which no answer's digest covers.
        print_export(label_file(inventory))
    else:
        text = _listing(inventory, args, collected)
        if collected and (digests := collected.digests()) and not (options.refresh or args.verbose):
            request = {"backends": args.backend, "verify": args.verify, "timeout": args.timeout}
            derived.remember_output(args.cache_key, request, digests, text, collected.watch)
        print(text)
    return _strict_status(inventory, bool(args.backend)) if args.strict else status.YES


def _listing(inventory: Inventory, args: Namespace, collected: Collected | None) -> str:
    if args.json:
        return as_json(inventory.to_dict())
    # Only a saved machine, with all of its backends, leaves a card without a route or a reason.
    cards = unreached_cards(inventory, unexplained_too=not (collected or args.backend))
    confinement = [*limits_in(inventory), *(masks_in(collected) if collected else ())]
    return "\n\n".join(filter(None, [*_paragraphs(inventory, confinement), cards]))


def _strict_status(inventory: Inventory, were_named: bool) -> int:
    short = [
        backend
        for backend in inventory.backends
        if may_hide_a_device(backend) or (were_named and backend.status != "ok")
    ]
    if not all(map(lack_of_means, short)):
        return status.NO
    if short:
        return status.UNKNOWN
    cards = inventory.hardware or ()
    return status.NO if any(is_dead(card, cards) for card in cards) else status.YES


def _paragraphs(inventory: Inventory, confinement: Sequence[str]) -> Iterator[str]:
    rows = []
    for card in inventory.physical_devices:
        routes = (inventory[device_id] for device_id in card.devices)
        # A mark takes the place of the card's kind only if no route can be used.
        first, *others = sorted(routes, key=lambda route: bool(_mark(route)))
        rows.append(_first_row(card.name, card, first))
        rows += [["", _mark(route), "", *_route_cells(route)] for route in others]
    unmatched = [
        _first_row(route.hardware_sku, route, route)
        for route in inventory
        if route.physical_id is None
    ]
    if rows:
        yield _table(rows)
        if totals := _totals(inventory.devices, any("*" in row[2] for row in rows + unmatched)):
            yield wrapped(totals)
    if unmatched:
        title = wrapped(
            "Routes that cannot be matched to one card, and are left out of the totals:"
        )
        yield f"{title}\n{_table(unmatched)}"
    yield "\n".join(map(wrapped, confinement))
    if explanations := list(_explain_marks(inventory)):
        yield "\n".join(map(wrapped, explanations))
    if not inventory.devices:
        yield "No devices."
    if troubled := [item for item in inventory.backends if item.status != "ok" or item.problems]:
        yield "\n".join(map(backend_trouble, troubled))


def _table(rows: Sequence[Sequence[str]]) -> str:
    return table(_HEADER, rows, numbers=["MEMORY"], fold=["NAME"])


def _mark(route: Device) -> str:
    if details.runs_kernels(route.profile):
        return ""
    return _NULL if details.is_null_device(route.profile) else _NO_COMPUTE


def _explain_marks(inventory: Inventory) -> Iterator[str]:
    reasons = {_NO_COMPUTE: "", _NULL: ": a null device has no hardware behind it"}
    for mark, reason in reasons.items():
        if marked := [route.id for route in inventory if _mark(route) == mark]:
            yield f"{some_of(marked)} cannot run kernels{reason}."


def _first_row(name: str, card: PhysicalDevice | Device, route: Device) -> list[str]:
    if _mark(route) == _NULL:  # any memory that it states is made up
        return [name, _NULL, "", *_route_cells(route)]
    borrowed = card.shares_host_memory and card.kind != "cpu"
    memory = card.total_memory_bytes
    size = ("*" if borrowed and memory else "") + human_bytes(memory)
    return [name, _mark(route) or card.kind, size, *_route_cells(route)]


def _route_cells(route: Device) -> list[str]:
    version = "?" if route.driver_version is None and route.kind != "cpu" else route.driver_version
    layer = route.driver_name if details.TRANSLATION_LAYER.of(route) else None
    return [route.id, " ".join(filter(None, [version, route.api or layer]))]


def _totals(devices: Sequence[Device], explain_star: bool) -> str:
    host, own = memory_totals([route for route in devices if _mark(route) != _NULL])
    totals = [f"{human_bytes(host)} on the host"] if host else []
    totals += [f"{human_bytes(own)} on devices"] if own else []
    sentences = [f"Memory: {', '.join(totals)}."] if totals else []
    sentences += ["* is part of the host's memory."] if explain_star else []
    return " ".join(sentences)
