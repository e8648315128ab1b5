"""Scripts for shell completion. They hold all that they offer, so Tab starts no program."""

import re
from argparse import ArgumentParser
from collections.abc import Iterable
from typing import Any

from probecore._discovery.plugins import installed
from probecore._model.errors import InputError

_PATHS = {"PATH", "FILE", "FILE|TOKEN", "CANDIDATE", "A", "B"}
_PLAIN_WORD = re.compile(r"[\w.-]+")  # the shell would expand any other


def completion_script(
    program: ArgumentParser, commands: Iterable[ArgumentParser], shell: Any
) -> str:
    try:
        import shtab
    except ImportError:
        raise InputError("--completion needs shtab: pip install shtab") from None
    backends = sorted(filter(_PLAIN_WORD.fullmatch, installed().backends))
    for parser in (program, *commands):
        for action in parser._actions:
            if action.metavar in _PATHS:
                action.complete = shtab.FILE  # type: ignore[attr-defined]
            elif action.dest == "backend":
                action.choices = backends
    return shtab.complete(program, shell)
