"""Running the recipes of docs/guides/runtime.md as they are written."""

import os
import re
import shlex
import sys

from support import PROBECORE, ROOT, run


def recipe(title):
    page = (ROOT / "docs/guides/runtime.md").read_text("utf-8")
    return re.search(rf"^### {re.escape(title)}\n.*?^```sh\n(.*?)\n```", page, re.M | re.S)[1]


def follow(title, folder, env=None, *, then="", programs=None):
    """`programs` gives the command behind a name. `then` goes on in the recipe's shell."""
    for name, command in {"python": [sys.executable], **(programs or {})}.items():
        (folder / name).write_text(f'#!/bin/sh\nexec {shlex.join(map(str, command))} "$@"\n')
        (folder / name).chmod(0o755)
    path = os.pathsep.join([str(folder), os.path.dirname(PROBECORE), os.environ["PATH"]])
    script = recipe(title)
    if then:
        script = f"{script.removesuffix(')')} && {then})"
    return run(["sh", "-c", script], {"PATH": path, **(env or {})}, cwd=ROOT, timeout=300)
