"""The command line. Each command is a module with `configure(parser)` and `run(args)`."""

from argparse import Action, ArgumentParser, HelpFormatter, Namespace
from collections.abc import Callable
from functools import partial
from itertools import pairwise
from types import ModuleType
from typing import Any, NoReturn

from probecore._cli import status
from probecore._cli.help_texts import examples_of
from probecore._cli.layout import wrapped
from probecore._cli.terminal import filled, remark, width
from probecore._cli.wildcards import expand_paths
from probecore._version import __version__

_PURPOSE = (
    "What compute does this machine have, will my kernel run on it, and which device is fastest?"
)
COMMANDS = {
    "list": "list the devices, and any backend that is missing or broken",
    "show": "say what a device is and what it can do",
    "status": "say what is free and healthy on each device now",
    "topology": "draw how CPUs, memory, cards and network adapters are connected",
    "targets": "print the target tokens that devices admit",
    "scan": "say what kernels require",
    "check": "say whether kernels, builds or targets run on the devices",
    "pick": "print the first of several builds that runs on this machine",
    "judge": "measure each class of devices once",
    "select": "print the best device for a job, or the cards with room for it",
    "snapshot": "save the inventory to a file",
    "diff": "say what differs between two machines, or two moments",
    "fleet": "summarise many saved machines, and find the odd ones out",
    "doctor": "print a short report that is safe to paste into a bug tracker",
}
_USUAL_COMMAND = "list"
_TAKE_A_NAME = ("--from", "--backend")
_SHELLS = ("bash", "zsh", "fish", "tcsh", "powershell")
# Abbreviations that were released, and that later options would make ambiguous.
_ABBREVIATIONS = {
    "list": {"--f": "--from"},
    "check": {"--s": "--set"},
    "select": {"--s": "--set", "--e": "--explain"},
}


def parse(argv: list[str]) -> Namespace:
    """Only the command that runs is imported. Its options may also come before its name."""
    place = _place_of_command(argv)
    program = _program_parser()
    args, before = program.parse_known_args(argv[:place])
    if before and not before[0].startswith("-"):
        program.error(_no_such_command(before[0]))
    name, *after = argv[place:] or [_USUAL_COMMAND]

    parser = _Parser(f"probecore {name}", COMMANDS[name], partial(examples_of, name))
    _configure(parser, name)
    rest = _spelt_out(before + after, _ABBREVIATIONS.get(name, {}))
    # Only the intermixed parser lets files follow options, but it does not honour `--`.
    parsed, left_over = parser.parse_known_args(rest, Namespace(**vars(args)))
    if left_over:
        parsed = parser.parse_intermixed_args(rest, args)
    expand_paths(parsed)
    return parsed


def _place_of_command(argv: list[str]) -> int:
    """Past the end if there is none. In `--from fleet`, that word is a folder."""
    for place, (previous, word) in enumerate(pairwise(["", *argv])):
        is_a_value = len(previous) > 2 and any(name.startswith(previous) for name in _TAKE_A_NAME)
        if word in COMMANDS and not is_a_value:
            return place
    return len(argv)


def _no_such_command(word: str) -> str:
    from difflib import get_close_matches

    guess = "".join(f" Did you mean {name}?" for name in get_close_matches(word, COMMANDS, n=1))
    return f"{word!r} is not a command.{guess} The commands are {', '.join(COMMANDS)}."


def _program_parser() -> ArgumentParser:
    parser = _Parser("probecore", _PURPOSE, _commands_and_examples)
    parser.usage = "%(prog)s [COMMAND] [OPTIONS]"
    _add_common_options(parser)
    _add_completion_option(parser)
    return parser


def _add_completion_option(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--completion",
        action=_PrintCompletion,
        choices=_SHELLS,
        metavar="SHELL",
        help=f"print a script that completes commands and options in {', '.join(_SHELLS)} "
        "(needs shtab)",
    )


def _commands_and_examples() -> str:
    lines = (wrapped(text, f"  {name:10}", " " * 12) for name, text in COMMANDS.items())
    usual = f"Without a command, it runs {_USUAL_COMMAND}. Each command has its own --help."
    return "\n".join(["commands:", *lines, "", wrapped(usual), "", examples_of("")])


def _configure(parser: ArgumentParser, name: str) -> None:
    command = _module_of(name)
    command.configure(parser)
    parser.add_argument("--json", action="store_true", help="print JSON")
    _add_common_options(parser)
    parser.set_defaults(run=command.run)


class _PrintCompletion(Action):
    def __call__(self, parser: ArgumentParser, _: Namespace, shell: Any, __: Any = None) -> None:
        from probecore._cli.completion import completion_script

        whole = ArgumentParser(parser.prog)
        _configure(whole, _USUAL_COMMAND)
        _add_completion_option(whole)
        commands = whole.add_subparsers()
        for name, purpose in COMMANDS.items():
            _configure(commands.add_parser(name, help=purpose, description=purpose), name)
        print(completion_script(whole, commands.choices.values(), shell))
        parser.exit()


def _spelt_out(words: list[str], abbreviations: dict[str, str]) -> list[str]:
    end = words.index("--") if "--" in words else len(words)
    options = (word.partition("=") for word in words[:end])
    return [abbreviations.get(name, name) + sign + value for name, sign, value in options] + words[
        end:
    ]


class _Parser(ArgumentParser):
    """It fits the terminal, and lays out the end of its help only when that is asked for."""

    def __init__(self, name: str, purpose: str, ending: Callable[[], str]) -> None:
        super().__init__(
            name, description=purpose, formatter_class=partial(_Formatter, width=width() - 2)
        )
        self._ending = ending

    def format_help(self) -> str:
        return f"{super().format_help()}\n{self._ending()}\n"

    def error(self, message: str) -> NoReturn:
        """The usage would bury the message under many lines."""
        remark(f"{self.prog}: error: {message}")
        remark(f"`{self.prog} --help` has the options, and examples.")
        self.exit(status.BAD_INPUT)


class _Formatter(HelpFormatter):
    def _split_lines(self, text: str, width: int) -> list[str]:
        """argparse would break the names of options and tools at their hyphens."""
        return filled(text, width).splitlines()


def _add_common_options(parser: ArgumentParser) -> None:
    parser.add_argument(
        "-v",
        "--verbose",
        action="store_true",
        help="say on standard error what the cache and the workers do, with tracebacks",
    )
    parser.add_argument("--version", action="version", version=f"probecore {__version__}")


def _module_of(command: str) -> ModuleType:
    match command:
        case "list":
            from probecore._cli import list_command

            return list_command
        case "show":
            from probecore._cli import show_command

            return show_command
        case "status":
            from probecore._cli import status_command

            return status_command
        case "topology":
            from probecore._cli import topology_command

            return topology_command
        case "targets":
            from probecore._cli import targets_command

            return targets_command
        case "scan":
            from probecore._cli import scan_command

            return scan_command
        case "check":
            from probecore._cli import check_command

            return check_command
        case "pick":
            from probecore._cli import pick_command

            return pick_command
        case "judge":
            from probecore._cli import judge_command

            return judge_command
        case "select":
            from probecore._cli import select_command

            return select_command
        case "snapshot":
            from probecore._cli import snapshot_command

            return snapshot_command
        case "diff":
            from probecore._cli import diff_command

            return diff_command
        case "fleet":
            from probecore._cli import fleet_command

            return fleet_command
        case "doctor":
            from probecore._cli import doctor_command

            return doctor_command
    raise KeyError(command)
