"""Printing verdicts: in full for one kernel or one device, and otherwise as a matrix."""

from collections.abc import Sequence

from probecore._check.survey import Result
from probecore._cli.columns import Rows, columns_of, distinct_verdicts, joined
from probecore._cli.layout import print_wrapped, table
from probecore._cli.module_needs import library_of
from probecore._cli.modules import print_module_verdicts
from probecore._cli.reasons import STYLES, print_reasons
from probecore._cli.summary import labels, remarks_on
from probecore._cli.terminal import width
from probecore._model.requirements import Kernel
from probecore._model.verdict import Verdict

_COLUMNS_AT_ONCE = 4
_MOST_CELLS = 20_000


def is_too_large(rows: Rows) -> bool:
    """Whether the matrix would have more cells than anyone reads."""
    lists = {id(results): results for _, results in rows}.values()
    classes = {item.device.class_id for results in lists for item in results if item.device}
    subjects = {row[0] if row[0].offset is None else library_of(row[0]) for row in rows}
    return len(classes) > 1 and len(classes) * len(subjects) > _MOST_CELLS


def print_verdicts(rows: Rows, several_hosts: bool) -> None:
    libraries: dict[str, list[tuple[Kernel, Sequence[Result]]]] = {}
    for kernel, results in rows:
        if kernel.offset is not None:
            libraries.setdefault(library_of(kernel), []).append((kernel, results))
    _print_kernels([row for row in rows if row[0].offset is None], several_hosts)
    for modules in libraries.values():
        print_module_verdicts(modules, several_hosts)
    # Other kernels' defaults are in their notes.
    embedded = (kernel for kernel, _ in rows if kernel.offset is not None)
    for number, remark in enumerate(remarks_on(distinct_verdicts(rows), embedded)):
        if not number and (len(rows) > 1 or several_hosts):
            print()
        print_wrapped(remark, rest="  ")


def _print_kernels(rows: Rows, several_hosts: bool) -> None:
    kernels = labels([kernel for kernel, _ in rows])
    columns = columns_of(rows, several_hosts)
    as_matrix = len(columns) > 1 and (several_hosts or len(kernels) > 1)
    if as_matrix:
        cells = [
            ["-" if (verdict := column[row]) is None else verdict.answer for _, column in columns]
            for row in range(len(kernels))
        ]
        _print_matrix(kernels, [name for name, _ in columns], cells)
    blocks: dict[tuple[Verdict, tuple[str, ...]], list[str]] = {}  # equal reasons are given once
    for row, kernel in enumerate(kernels):
        alike: dict[int, tuple[Verdict, list[str]]] = {}
        for name, column in columns:
            verdict = column[row]
            if verdict is not None and not (as_matrix and verdict and not verdict.notes):
                alike.setdefault(id(verdict), (verdict, []))[1].append(name)
        for verdict, names in alike.values():
            blocks.setdefault((verdict, tuple(names)), []).append(kernel)
    for (verdict, devices), subjects in blocks.items():
        if as_matrix:
            print()
        for subject in subjects:
            heading = f"{verdict.answer}: {subject} on {joined(devices)}"
            print_wrapped(heading, rest="    ", style=STYLES[verdict.answer])
        print_reasons(verdict)


def _print_matrix(kernels: list[str], devices: list[str], cells: list[list[str]]) -> None:
    corner, rows, headings = "KERNEL", kernels, devices
    if len(devices) > len(kernels):  # the longer side runs down the page
        corner, rows, headings = "DEVICE", devices, kernels
        cells = [list(row) for row in zip(*cells, strict=True)]
    numbered = sum(max(len(heading), 7) + 2 for heading in headings) > width() // 2
    titles = [f"[{index + 1}]" for index in range(len(headings))] if numbered else headings
    for start in range(0, len(titles), _COLUMNS_AT_ONCE):
        shown = slice(start, start + _COLUMNS_AT_ONCE)
        if start:
            print()
        for title, heading in zip(titles[shown], headings[shown], strict=True):
            if numbered:
                print_wrapped(heading, first=f"{title} ", rest="    ")
        body = [[name, *row[shown]] for name, row in zip(rows, cells, strict=True)]
        print(table([corner, *titles[shown]], body, fold=[corner]))
