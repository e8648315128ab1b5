"""Finding the examples in the manual's pages, and holding their output against the program's.

With TEST_REWRITE_MANUAL=1, the output in the pages is replaced instead.
"""

import os
import re
import sys
from typing import NamedTuple

from support import ROOT, python, run

DOCS = ROOT / "docs"
_END = "\x1e"  # printed after each command or block
_CONSOLE = re.compile(r"^(?:<!-- run on: ([^\n]+) -->\n\n?)?```console\n(.*?)^```", re.M | re.S)
_PYTHON = re.compile(r"^```python\n(.*?)^```\n(?:\n```text\n(.*?)^```)?", re.M | re.S)
_COMMAND = re.compile(r"^\$ ((?:.*\\\n)*.*)\n", re.M)
_LAVAPIPES_BUILD = re.compile(r"LLVM [\d.]+, \d+ bits")  # the pages show that of Debian 12


class Example(NamedTuple):
    code: list[str]  # the commands of a console block, or one piece of Python
    shown: str
    span: tuple[int, int]  # of `shown` in the page
    machine: str | None = None


def read(page):
    return page.read_text("utf-8")


def blocks(text, language):
    return re.findall(rf"^```{language}\n(.*?)^```", text, re.M | re.S)


def section(page, title):
    """From the heading with this title up to the next one that is not below it."""
    found = re.search(rf"^(#+) {re.escape(title)}\n", text := read(page), re.M)
    return re.split(rf"^#{{2,{len(found[1])}}} ", text[found.end() :], flags=re.M)[0]


def transcripts(page):
    """A console block holds commands after `$ `, each followed by all that it prints."""
    found = _CONSOLE.finditer(read(page))
    return [Example(_COMMAND.findall(m[2]), m[2], m.span(2), m[1]) for m in found]


def programs(page):
    """A Python block prints the text block that directly follows it, or else nothing."""
    return [Example([m[1]], m[2] or "", m.span(2)) for m in _PYTHON.finditer(read(page))]


def transcribe(example, env=None, cwd=None):
    """What a terminal of 80 columns would show. `$?` is the last command's status."""
    after = f"was=$?; printf '{_END}%s{_END}' $was; (exit $was)"
    script = "exec 2>&1\n" + "".join(f"{command}\n{after}\n" for command in example.code)
    path = os.pathsep.join([os.path.dirname(sys.executable), os.environ["PATH"]])
    terminal = {"PATH": path, "COLUMNS": 80, "PYTHONUNBUFFERED": 1, "PYTHONUTF8": 1}
    terminal |= dict.fromkeys(name for name in os.environ if "_THREAD" in name)  # for --env
    result = run(["sh", "-c", script], terminal | (env or {}), cwd=cwd, encoding="utf-8")
    *pieces, _ = _LAVAPIPES_BUILD.sub("LLVM 15.0.6, 256 bits", result.stdout).split(_END)
    assert set(pieces[1::2]) <= {"0", "1", "3"}, result.stdout  # a yes, a no or an unknown
    return "".join(f"$ {c}\n{text}" for c, text in zip(example.code, pieces[::2], strict=True))


def outputs(examples):
    """A page's Python blocks share one interpreter, so one may go on from the last."""
    code = "".join(f"{example.code[0]}\nprint(end={_END!r})\n" for example in examples)
    return python(code).split(_END)[:-1]


def hold_against(page, examples, printed):
    if not os.environ.get("TEST_REWRITE_MANUAL"):
        assert "".join(printed) == "".join(example.shown for example in examples)
        return
    text = read(page)
    for example, new in reversed(list(zip(examples, printed, strict=True))):
        if new != example.shown:
            start, end = example.span
            assert start >= 0, f"put a text block after the Python that prints:\n{new}"
            text = text[:start] + new + text[end:]
    page.write_text(text, "utf-8", newline="\n")
