"""`probecore diff`."""

from argparse import ArgumentParser, Namespace

from probecore._cli import status
from probecore._cli.layout import print_record
from probecore._cli.machine import (
    add_machine_options,
    read_inventory,
    refuse_verify,
    saved_sources,
    warn_of_problems,
)
from probecore._cli.terminal import print_json
from probecore._cli.wildcards import expanded
from probecore._fleet.changes import NOT_COMPARED, Change
from probecore._fleet.diff import diff, without_identity
from probecore._fleet.hardware_diff import diff_hardware
from probecore._judge.faults import with_stored_results
from probecore._model.base import to_plain
from probecore._model.errors import InputError
from probecore._model.problems import lack_of_means
from probecore._model.words import some_of
from probecore._saved.loading import load, with_backends


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("before", metavar="A", help="anything that --from takes")
    parser.add_argument("after", metavar="B", nargs="?", help="default: this machine")
    parser.add_argument(
        "--ignore-identity",
        action="store_true",
        help="compare two hosts that should be alike: leave out UUIDs, serial numbers and "
        "small differences of memory, and compare measured speed",
    )
    add_machine_options(parser)


def run(args: Namespace) -> int:
    first, *sources = expanded([args.before] if args.after is None else [args.before, args.after])
    sources += args.sources or []
    if len(sources) > 1:
        raise InputError("diff compares two machines: give B or --from, once")
    before = warn_of_problems(load(first))
    if sources:
        refuse_verify(args)
    after = warn_of_problems(load(sources[0])) if sources else read_inventory(args)
    if args.ignore_identity and not (sources or saved_sources(args)):
        after = with_stored_results(after)
    old, new = with_backends(args.backend, before, after)
    found = diff(old, new, args.ignore_identity)
    changes = [item for item in found if item.kind != NOT_COMPARED]
    gaps = _lines([item for item in found if item.kind == NOT_COMPARED])
    if not args.backend:
        of_cards = diff_hardware(before, after, args.ignore_identity)
        changes += without_identity(of_cards) if args.ignore_identity else of_cards
    not_asked = {item.name for item in after.backends if lack_of_means(item) and not sources}
    if any(change.subject.partition(":")[0] not in not_asked for change in changes):
        exit_status = status.NO
    else:
        exit_status = status.UNKNOWN if changes else status.YES
    if args.json:
        print_json({"changed": bool(changes), "changes": to_plain(changes), "not_checked": gaps})
        return exit_status
    for line in _lines(changes) or ["No changes."]:
        print_record(line)
    for line in gaps:
        print_record(f"Not checked: {line}")
    return exit_status


def _lines(changes: list[Change]) -> list[str]:
    """What holds for several subjects is said once."""
    alike: dict[str, list[str]] = {}
    for change in changes:
        alike.setdefault(change.text, []).append(change.subject)
    return [f"{some_of(subjects, 8)}: {text}" for text, subjects in alike.items()]
