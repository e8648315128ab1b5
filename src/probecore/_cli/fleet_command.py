"""`probecore fleet`."""

from argparse import ArgumentParser, Namespace
from itertools import groupby

from probecore._cli import status
from probecore._cli.help_texts import SAVED_MACHINES
from probecore._cli.layout import print_wrapped, table
from probecore._cli.terminal import print_json, warn
from probecore._fleet.census import Census, take_census
from probecore._fleet.outliers import Outlier, compare_hosts
from probecore._model.errors import InputError
from probecore._model.words import plural, some_of


def configure(parser: ArgumentParser) -> None:
    parser.add_argument(
        "paths", nargs="*", metavar="PATH", help="what --from takes, or folders of that"
    )
    parser.add_argument(
        "--from", dest="sources", action="append", default=[], metavar="PATH", help=SAVED_MACHINES
    )
    parser.add_argument(
        "--backend", action="append", metavar="NAME", help="use only this backend (repeatable)"
    )
    parser.add_argument(
        "--strict", action="store_true", help="exit 1 if any host is an odd one out"
    )


def run(args: Namespace) -> int:
    if not (paths := args.paths + args.sources):
        raise InputError("fleet needs a file or a folder")
    census = take_census(paths, args.backend)
    for error in census.unreadable:
        warn(error)
    if not census.hosts:
        return status.BAD_INPUT
    outliers, gaps = compare_hosts(census.configurations)
    if args.json:
        print_json(
            {
                "hosts": census.hosts,
                "classes": census.classes(),
                "hardware": census.hardware(),
                "outliers": [
                    {"host": host, "code": code, "reason": reason}
                    for hosts, code, reason in outliers
                    for host in hosts
                ],
                "not_checked": gaps,
                "unreadable": census.unreadable,
            }
        )
    else:
        _print_text(census, outliers)
        if gaps:
            print()
            print_wrapped(f"Not checked: {'; '.join(gaps)}.", rest="  ")
    if census.unreadable:
        return status.BAD_INPUT
    return status.NO if args.strict and outliers else status.YES


def _print_text(census: Census, outliers: list[Outlier]) -> None:
    classes = census.classes()
    print(f"{plural(census.hosts, 'host')}, {plural(len(classes), 'class')}\n")
    rows = [
        [
            item["id"][:8],
            item["key"]["backend"],
            item["name"],
            item["key"]["driver_version"] or "",
            str(item["device_count"]),
            _hosts(item["hosts"]),
        ]
        for item in classes
    ]
    header = ["CLASS", "BACKEND", "NAME", "DRIVER", "DEVICES", "HOSTS"]
    print(table(header, rows, numbers=("DEVICES", "HOSTS"), fold=("NAME", "DRIVER", "HOSTS")))
    # Where every card has a route, the classes have said it all.
    models = census.hardware()
    if any(item["reached_count"] != item["card_count"] for item in models):
        header = ["HARDWARE", "CARDS", "REACHED", "HOSTS"]
        rows = [
            [
                item["name"],
                str(item["card_count"]),
                "?" if item["reached_count"] is None else str(item["reached_count"]),
                _hosts(item["hosts"]),
            ]
            for item in models
        ]
        print()
        print(table(header, rows, numbers=header[1:], fold=("HARDWARE", "HOSTS")))
    print("\nOdd ones out:" if outliers else "\nNo odd ones out.")
    for hosts, found in groupby(outliers, lambda outlier: outlier.hosts):
        print_wrapped(f"{some_of(hosts, 8)}:", first="  ", rest="  ")
        for _, code, reason in found:
            print_wrapped(f"{code}: {reason}", first="    ", rest="      ")


def _hosts(names: list[str]) -> str:
    return names[0] if len(names) == 1 else str(len(names))
