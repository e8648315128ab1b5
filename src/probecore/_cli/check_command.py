"""`probecore check`."""

from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from functools import cache, partial

from probecore._check.packages.model import Package
from probecore._check.packages.reader import Subject, read_installed, read_path
from probecore._check.report import Report, kernels_of
from probecore._check.scanner import Scanner
from probecore._check.subjects import target_kernel
from probecore._check.survey import require_devices, survey_all
from probecore._cli import status
from probecore._cli.check_report import print_report
from probecore._cli.hosts import read_hosts, with_live_limit
from probecore._cli.kernels import add_set_option, each_subject, read_with
from probecore._cli.layout import print_wrapped
from probecore._cli.machine import add_machine_options, saved_sources
from probecore._cli.verifying import verified
from probecore._formats.targets import VOCABULARIES, VOCABULARY_HELP
from probecore._model.errors import InputError
from probecore._model.inventory import Inventory
from probecore._model.requirements import Kernel


def configure(parser: ArgumentParser) -> None:
    parser.add_argument(
        "subjects",
        nargs="*",
        metavar="FILE|TOKEN",
        help="a kernel, a library, a wheel, a folder, an environment, or a target or build such as "
        "sm_90 or cu126",
    )
    parser.add_argument(
        "--installed",
        action="append",
        default=[],
        metavar="NAME",
        help="a package of the running environment (repeatable)",
    )
    parser.add_argument(
        "--device", action="append", default=[], metavar="ID", help="ask only this (repeatable)"
    )
    parser.add_argument("--all", action="store_true", help="demand a yes from every device")
    parser.add_argument(
        "--each-host", action="store_true", help="demand a yes from some device of every machine"
    )
    parser.add_argument(
        "--summary",
        action="store_true",
        help="only the share of machines, and what each cause costs",
    )
    parser.add_argument(
        "--vocabulary",
        type=int,
        choices=VOCABULARIES,
        help=f"{VOCABULARY_HELP} (default: by their form)",
    )
    add_set_option(parser)
    add_machine_options(parser)


def run(args: Namespace) -> int:
    if not (args.subjects or args.installed):
        raise InputError("name a file, a folder or a target to check, or give --installed NAME")
    machines = cache(partial(read_hosts, args))

    def inventories() -> list[Inventory]:
        return [inventory for _, inventory in machines()[0]]

    def read(scanner: Scanner) -> Iterator[Subject]:
        as_target = partial(target_kernel, vocabulary=args.vocabulary, machines=inventories)
        yield from each_subject(args.subjects, as_target, partial(read_path, scanner=scanner))
        if args.installed:
            yield from read_installed(args.installed, scanner)

    found, all_read = read_with(read, args)
    if not found:
        return status.BAD_INPUT
    hosts, skipped = machines()
    require_devices(args.device, inventories())
    report = _report_on(found, hosts, args)
    print_report(report, args)
    if skipped or not all_read:
        if not args.json and (args.summary or len(hosts) > 1):
            print_wrapped("That leaves out what could not be read.")
        return status.BAD_INPUT
    answer = report.answer(on_each_host=args.all or args.each_host)
    return {"yes": status.YES, "no": status.NO, "unknown": status.UNKNOWN}[answer]


def _report_on(
    found: list[Package | list[Kernel]], hosts: list[tuple[str, Inventory]], args: Namespace
) -> Report:
    kernels = kernels_of(found)
    if any(kernel.requires.static_storage_bytes for kernel in kernels):
        hosts = with_live_limit(hosts, args)
    asked = survey_all(kernels, hosts, args.device, args.all, bool(args.backend))
    if args.verify:
        asked = verified(asked, args)
    return Report(found, hosts, asked, args.all, is_this_machine=not saved_sources(args))
