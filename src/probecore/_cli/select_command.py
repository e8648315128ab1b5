"""`probecore select`."""

from argparse import ArgumentParser, Namespace
from functools import cache, partial

from probecore._check.absent import faults_in_words, was_not_asked
from probecore._check.subjects import target_kernel
from probecore._check.survey import survey_all
from probecore._cli import status
from probecore._cli.kernels import add_set_option, read_kernels
from probecore._cli.machine import add_machine_options, read_inventory, warn_of_text
from probecore._cli.terminal import print_json, printable, warn
from probecore._cli.unreached import warn_of_untried_cards
from probecore._model import details
from probecore._model.descriptor import HOST_KINDS
from probecore._model.inventory import Inventory
from probecore._model.problems import may_hide_a_device
from probecore._model.ranking import Choice, Ranking
from probecore._sdk.known_drivers import may_take
from probecore._select.borrowing import is_untimed
from probecore._select.demand import demand_of
from probecore._select.needs import files_of
from probecore._select.prediction import job_of
from probecore._select.select import rank_here


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("subjects", nargs="*", metavar="FILE|TOKEN", help="kernels that must run")
    parser.add_argument(
        "--memory", metavar="SIZE", help="free now on each chosen device, as in 20GB or 24GiB"
    )
    parser.add_argument(
        "--count", type=int, metavar="N", help="that many cards of one backend, the best connected"
    )
    parser.add_argument(
        "--split", action="store_true", help="the fewest cards that have --memory free together"
    )
    parser.add_argument(
        "--env", action="store_true", help="print the variables that give a child just the chosen"
    )
    parser.add_argument("--flops", type=float, metavar="N", help="floating-point operations")
    parser.add_argument("--bytes-moved", metavar="SIZE", help="read plus written on the device")
    parser.add_argument("--bytes-transferred", metavar="SIZE", help="sent to or from the device")
    parser.add_argument(
        "--launches", type=int, default=1, metavar="N", help="round trips to wait for"
    )
    parser.add_argument(
        "--dtype",
        default="f32",
        help="of the flops: f32, f64, matrix (16 bits), matrix_tf32, matrix_f64, matrix_fp8, "
        "matrix_int8, or any X that is measured as X_gflops",
    )
    parser.add_argument(
        "--allow-software", action="store_true", help="let software devices compete with hardware"
    )
    parser.add_argument(
        "--explain", action="store_true", help="give each rank and refusal on standard error"
    )
    add_set_option(parser)
    add_machine_options(parser)


def run(args: Namespace) -> int:
    job = job_of(args.flops, args.bytes_moved, args.bytes_transferred, args.launches, args.dtype)
    demand = demand_of(args.memory, args.count, args.split)
    machine = cache(partial(read_inventory, args))
    kernels, all_read = read_kernels(
        args.subjects, args, lambda subject: target_kernel(subject, None, lambda: [machine()])
    )
    if not all_read:
        return status.BAD_INPUT
    files = files_of(kernels, args.dtype)

    def listing() -> Inventory:
        """The one that the kernels' names took, and after that a new one."""
        inventory = warn_of_text(machine())
        machine.cache_clear()
        return inventory

    ranking, inventory, remarks, _ = rank_here(
        listing, files, job, demand, args.allow_software, args.timeout
    )
    variables, mask_warnings = _environment(ranking, inventory) if args.env else ({}, [])
    if args.json:
        print_json(
            {
                "best": ranking.best and ranking.best.id,
                "chosen": [device.id for device in ranking.chosen],
                **({"environment": variables} if args.env else {}),
                "measured": ranking.measured,
                "ranking": [_record(choice) for choice in ranking],
                "refused": [_record(choice) for choice in ranking.refused],
            }
        )
    elif args.env:
        _print_environment(variables)
    else:
        for device in ranking.chosen:
            print(printable(device.id))
    if args.explain or not ranking:
        for place, choice in enumerate(ranking, start=1):
            warn(f"{place}. {choice.device.id}: {choice.reason}")
        for choice in ranking.refused:
            warn(f"refused {choice.device.id}: {choice.reason}")
    faulty = [
        backend
        for backend in filter(may_hide_a_device, inventory.backends)
        if not kernels or any(may_take(backend.name, kernel.requires) for kernel in kernels)
    ]
    if faulty:
        warn(f"{faults_in_words(faulty)}, and may hide a better device; see `probecore list`")
    has_untried_cards = not args.backend and warn_of_untried_cards(inventory)
    if not ranking.best or ranking.best.kind in HOST_KINDS:
        _warn_of_masks(inventory)
    if not ranking:
        warn("no device fits")
        doubt = faulty or any(choice.verdict.answer == "unknown" for choice in ranking.refused)
        surveys = survey_all(kernels, [("", inventory)], backends_were_named=bool(args.backend))
        unasked = any(was_not_asked(r.verdict) for found in surveys.values() for r in found)
        return status.UNKNOWN if doubt or unasked or has_untried_cards else status.NO
    for remark in [*mask_warnings, *remarks]:
        warn(remark)
    if not args.json:
        _warn_of_limits(ranking)
    return status.YES


def _record(choice: Choice) -> dict[str, object]:
    return {"device": choice.device.id, "seconds": choice.seconds, "reason": choice.reason}


def _environment(ranking: Ranking, inventory: Inventory) -> tuple[dict[str, str], list[str]]:
    """Not `ranking.environment`, which would log the warnings that we print."""
    from probecore._select.environment import environment_for

    return environment_for(ranking.chosen, inventory)


def _print_environment(variables: dict[str, str]) -> None:
    from probecore._cli.shell import export_lines

    for line in export_lines(variables):
        print(line)


def _warn_of_masks(inventory: Inventory) -> None:
    """An earlier `--env` may have left one in this shell."""
    for backend in inventory.backends:
        for problem in backend.problems:
            if problem.code == "masked":
                warn(f"{backend.name}: {problem.message}")


def _warn_of_limits(ranking: Ranking) -> None:
    for device in ranking.chosen:
        if caveat := details.CAVEAT.of(device.profile):
            warn(f"{device.id}: {caveat}")
    if not ranking.measured:
        unmeasured = [choice.device for choice in ranking if choice.seconds is None]
        advice = "" if all(map(is_untimed, unmeasured)) else "; run `probecore judge`"
        warn(f"unmeasured devices are ranked by kind and profile{advice}")
