"""`probecore scan`."""

import os
from argparse import ArgumentParser, Namespace
from collections import Counter

import msgspec

from probecore._check.union import OPEN_ENDS, Need, needs_of_all, united
from probecore._cli import status
from probecore._cli.kernels import add_set_option, kernel_record, label, read_kernels
from probecore._cli.layout import print_fields, print_wrapped
from probecore._cli.module_needs import count_modules, library_of, print_module_needs
from probecore._cli.needs import need_in_words, print_open_ends, print_pairs
from probecore._cli.terminal import print_json
from probecore._formats.wording import amounts_in_words, label_of
from probecore._model.base import to_plain
from probecore._model.requirements import Kernel
from probecore._model.words import some_of, spell

_LABEL_WIDTH = 26


def configure(parser: ArgumentParser) -> None:
    parser.add_argument(
        "files",
        nargs="+",
        metavar="FILE",
        help="a shader, a GPU binary, a library, a wheel, a program's JSON, or a folder of these",
    )
    parser.add_argument(
        "--union", action="store_true", help="one table of what all the inputs need"
    )
    add_set_option(parser)


def run(args: Namespace) -> int:
    kernels, all_read = read_kernels(args.files, args)
    if kernels and args.json:
        records = [kernel_record(k) | {"requires": to_plain(k.requires)} for k in kernels]
        print_json({"kernels": records, **(_union_fields(kernels) if args.union else {})})
    elif kernels and args.union:
        _print_union(kernels)
    else:
        _print_each(kernels)
    return status.YES if all_read else status.BAD_INPUT


def _union_fields(kernels: list[Kernel]) -> dict[str, object]:
    places = {id(kernel): number for number, kernel in enumerate(kernels)}
    needs = [
        {
            "name": need.name,
            "value": need.value,
            "files": list(dict.fromkeys(kernel.file for kernel in need.kernels)),
            "kernels": [places[id(kernel)] for kernel in need.kernels],
        }
        for need in needs_of_all(kernels)
    ]
    return {"union": to_plain(united(kernels)), "needs": needs}


def _print_union(kernels: list[Kernel]) -> None:
    needs = needs_of_all(kernels)
    entry_points = Counter((kernel.file, kernel.member) for kernel in kernels)
    folders = {os.path.dirname(kernel.file) for kernel in kernels}
    folder = folders.pop() if len(folders) == 1 else ""

    def inputs(need: Need) -> str:
        if len(need.kernels) == len(kernels) > 1:
            return "all"
        if need.kernels[0].offset is not None and len(set(map(library_of, need.kernels))) == 1:
            return f"{count_modules(need.kernels):,} in {name(need.kernels[0])}"
        return some_of(map(name, need.kernels))

    def name(kernel: Kernel) -> str:
        """As short as tells it from the others."""
        if kernel.offset is not None or entry_points[kernel.file, kernel.member] == 1:
            kernel = msgspec.structs.replace(kernel, entry_point=None)
        return label(kernel)[len(folder) :].lstrip("/" + os.sep) if folder else label(kernel)

    rows = [(need_in_words(need), inputs(need)) for need in needs if need.name not in OPEN_ENDS]
    print_pairs(("NEED", "BECAUSE OF"), rows)
    print_open_ends(needs)


def _print_each(kernels: list[Kernel]) -> None:
    libraries: dict[str, list[Kernel]] = {}
    for kernel in kernels:
        if kernel.offset is None:
            _print_kernel(kernel)
        else:
            libraries.setdefault(library_of(kernel), []).append(kernel)
    for modules in libraries.values():
        print_module_needs(modules)


def _print_kernel(kernel: Kernel) -> None:
    title = f"{label(kernel)}: {kernel.language or 'any language'}"
    print_wrapped(title, rest="    ", style="bold")
    fields = to_plain(kernel.requires)
    del fields["language"]
    abilities = [label_of(name) for name, value in fields.items() if value is True]
    rows = [("needs", ", ".join(abilities))] if abilities else []
    for name, value in fields.items():
        if value and value is not True and value != [0, 0, 0]:
            is_a_list = isinstance(value, list) and name != "max_workgroup_size"
            text = spell(value) if is_a_list else amounts_in_words(name, value)[0]
            rows.append((label_of(name.removeprefix("max_")), text))
    print_fields(rows, _LABEL_WIDTH)
