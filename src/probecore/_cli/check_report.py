"""Printing what `check` found, in the form that suits its size and the options."""

from argparse import Namespace
from collections.abc import Iterable, Sequence
from itertools import chain

from probecore._check.answers import Surveys, answer_for_file, with_notes_for_file
from probecore._check.coverage import Coverage, coverage_of
from probecore._check.packages.model import PackageVerdict
from probecore._check.report import Report
from probecore._cli.columns import Rows, distinct_verdicts
from probecore._cli.packages import package_record, print_packages
from probecore._cli.result_records import print_results
from probecore._cli.summary import (
    behind_the_causes,
    coverage_record,
    named,
    not_checked_in,
    print_summary,
    print_total,
    remarks_on,
)
from probecore._cli.verdicts import is_too_large, print_verdicts
from probecore._model.verdict import Verdict


def print_report(report: Report, args: Namespace) -> None:
    total = coverage_of(report.by_host)
    # A library that the user named is shown as any other file with kernels is.
    libraries = [item for item in report.packages if item[0].package.is_one_binary]
    of_libraries = report.by_file(k for item in libraries for k in item[0].package.kernels)
    rows = _rows([*report.files, *of_libraries], args.all)
    if args.json:
        packages = (item[0].package for item in report.packages)
        files = (report.by_file(item.kernels) for item in packages if item.borrowed is None)
        noted = dict(_rows(chain(report.files, *files), args.all))
        fields: dict[str, object] = {
            "packages": [package_record(v) for item in report.packages for v in item]
        }
        more = _coverage_fields(report, total, rows) if args.summary else {}
        print_results(
            ((k, noted.get(k, found)) for k, found in report.surveys.items()), fields | more
        )
    elif args.summary or is_too_large(rows):
        verdicts = _verdicts(report, rows)
        remarks = [*behind_the_causes(total, verdicts), *remarks_on(verdicts, report.surveys)]
        if not args.summary:
            remarks.insert(0, "There are too many results to show. --json has each of them.")
        print_summary(named(report.shares), total, remarks)
    else:
        if rows:
            print_verdicts(rows, several_hosts=total.machines > 1)
        print_packages([item for item in report.packages if _adds_something(item, report)])
        if total.machines > 1:
            print_total(total, len(report.shares))


def _rows(files: Iterable[Surveys], every_device: bool) -> Rows:
    return [item for file in files for item in with_notes_for_file(file, every_device)]


def _adds_something(verdicts: Sequence[PackageVerdict], report: Report) -> bool:
    package = verdicts[0].package
    if not (package.is_one_binary and package.kernels):
        return True
    of_kernels = answer_for_file(report.by_file(package.kernels)[0], every_device=False)
    return any(verdict.answer != of_kernels for verdict in verdicts)


def _verdicts(report: Report, rows: Rows) -> list[Verdict]:
    """For what they leave open."""
    lists = (v.not_checked for item in report.packages for v in item if v.answer != "no")
    of_packages = (Verdict(backend="none", not_checked=item) for item in dict.fromkeys(lists))
    return [*distinct_verdicts(rows), *of_packages]


def _coverage_fields(report: Report, total: Coverage, rows: Rows) -> dict[str, object]:
    shares = [
        {name: getattr(share, name) for name in ("file", "member", "entry_point", "language")}
        | coverage_record(share.coverage)
        for share in report.shares
    ]
    left_open = {"not_checked": not_checked_in(_verdicts(report, rows))}
    return {"coverage": shares, "total": coverage_record(total) | left_open}
