"""`probecore pick`."""

import sys
from argparse import ArgumentParser, Namespace
from contextlib import redirect_stdout

from probecore._cli import status
from probecore._cli.machine import add_machine_options, read_inventory, saved_sources, warn_of_text
from probecore._cli.terminal import print_json, printable, remark, warn
from probecore._model.base import to_plain
from probecore._model.picking import Pick
from probecore._pick.pick import pick_among, setting_of


def configure(parser: ArgumentParser) -> None:
    parser.add_argument(
        "candidates",
        nargs="+",
        metavar="CANDIDATE",
        help="best first: a build such as cu126, torch==2.9.1+cu128 or cpu, a target, a file or "
        "a folder",
    )
    parser.add_argument(
        "--device",
        action="append",
        default=[],
        metavar="ID",
        help="pick for this device, or for the card at this address (repeatable)",
    )
    add_machine_options(parser)


def run(args: Namespace) -> int:
    inventory = warn_of_text(read_inventory(args))
    setting = setting_of(next(iter(saved_sources(args)), None))
    setting = setting._replace(devices=args.device, backends=args.backend or ())
    with redirect_stdout(sys.stderr):  # what a plugin's format prints would pass for the answer
        found = pick_among(args.candidates, inventory, setting)
    if args.json:
        print_json(to_plain(found))
    else:
        _explain(found)
        if found.best is not None:
            print(printable(found.best))
    if found.best is not None:
        return status.YES
    in_doubt = any(candidate.answer == "unknown" for candidate in found.candidates)
    return status.UNKNOWN if in_doubt else status.NO


def _explain(found: Pick) -> None:
    """Those after the pick did not matter."""
    for candidate in found.candidates:
        remark(f"{candidate.answer}: {candidate.name}", rest="    ")
        for reason in candidate.reasons:
            remark(reason, first="  ", rest="    ")
        if candidate.name == found.best:
            return
    warn("no candidate is known to run")
