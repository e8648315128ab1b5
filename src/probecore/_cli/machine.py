"""The options that say which machine a command is about, and how to probe it."""

from argparse import ArgumentParser, Namespace

from probecore._cli.help_texts import SAVED_MACHINES
from probecore._cli.layout import wrapped
from probecore._cli.terminal import warn
from probecore._model.deadline import DEFAULT_TIMEOUT
from probecore._model.errors import InputError
from probecore._model.inventory import Backend, Inventory
from probecore._model.problems import lack_of_means, limits_of_its_text
from probecore._probe.api import take_inventory
from probecore._storage.folders import saved_machine_path


def add_probing_options(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--backend", action="append", metavar="NAME", help="use only this backend (repeatable)"
    )
    parser.add_argument("--refresh", action="store_true", help="ask the drivers, not the cache")
    parser.add_argument(
        "--timeout",
        type=float,
        default=DEFAULT_TIMEOUT,
        metavar="SECONDS",
        help="each backend's deadline (default: %(default)g)",
    )


def add_machine_options(parser: ArgumentParser) -> None:
    add_probing_options(parser)
    parser.add_argument(
        "--verify", action="store_true", help="create each device and try its features"
    )
    parser.add_argument(
        "--from",
        dest="sources",
        action="append",
        metavar="PATH",
        help=SAVED_MACHINES,
    )


def saved_sources(args: Namespace) -> list[str]:
    """The paths that stand in for this machine, if any."""
    return args.sources or list(filter(None, [saved_machine_path()]))


def warn_of_problems(inventory: Inventory) -> Inventory:
    for problem in inventory.problems:
        warn(f"{problem.message}. {problem.fix}")
    return inventory


def warn_of_text(inventory: Inventory) -> Inventory:
    """What a pasted text lacks, for commands that do not print the backends' problems."""
    for problem in limits_of_its_text(inventory):
        warn(f"{inventory.source}: {problem.message}. {problem.fix}")
    return inventory


def read_inventory(args: Namespace) -> Inventory:
    if not (sources := saved_sources(args)):
        found = take_inventory(args.backend, args.refresh, args.timeout, args.verify, isolate=True)
        # The fault is in this process, so `probecore list` in another might not show it.
        for problem in dict.fromkeys(p for item in found.backends for p in lack_of_means(item)):
            warn(f"{problem.message}. {problem.fix}")
        return warn_of_problems(found)
    from probecore._saved.loading import load, with_backends

    refuse_verify(args)
    if len(sources) > 1:
        raise InputError("this command takes one machine, but --from is given more than once")
    return warn_of_problems(with_backends(args.backend, load(sources[0]))[0])


def refuse_verify(args: Namespace) -> None:
    if args.verify:
        raise InputError("--verify needs the devices themselves, so it cannot go with --from")


def backend_trouble(backend: Backend) -> str:
    """Why a backend has no devices, or what went wrong beside those that it has."""
    state = {"ok": "warning", "empty": "no devices"}.get(backend.status, backend.status)
    style = {"failed": "red", "ok": "yellow"}.get(backend.status)
    lines = []
    for problem in backend.problems:
        lines.append(wrapped(f"{backend.name}: {state}: {problem.message}", rest="  ", style=style))
        if problem.fix:
            lines.append(wrapped(problem.fix, first="  Fix: ", rest="       "))
    return "\n".join(lines) or wrapped(f"{backend.name}: {state}", style=style)
