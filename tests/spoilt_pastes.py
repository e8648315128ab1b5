"""What people do to a tool's output, and how to tell that a reader was not misled by it."""

import functools
import lzma
import re
from typing import NamedTuple

import msgspec
from hypothesis import strategies as st

from probecore import DeviceDescriptor
from probecore._model.problems import Implies, any_implies
from probecore._sdk.problems import receiver
from probecore.hookspecs import Dump
from support import ROOT

DATA = ROOT / "tests" / "data"


def sample(name):
    path = DATA / name
    return (
        lzma.decompress(path.read_bytes()) if path.suffix == ".xz" else path.read_bytes()
    ).decode()


class Reading(NamedTuple):
    devices: list  # each a descriptor and a profile
    problems: list
    os: str | None

    @property
    def codes(self):
        return [problem.code for problem in self.problems]

    @property
    def may_lack_a_device(self):
        return any_implies(self.problems, Implies.CASTS_DOUBT)


def reader(plugin, folder):
    """A function that offers a text to `plugin` in this process. None if it is not claimed."""

    @functools.lru_cache(16)  # each whole text is read again and again
    def read(text):
        path, problems = folder / "paste.txt", []
        path.write_bytes(text.encode(errors="replace"))
        token = receiver.set(problems.append)
        try:
            recording = plugin.read_dump(Dump(path))
        finally:
            receiver.reset(token)
        return recording and Reading(list(recording.devices), problems, recording.os)

    return read


def as_pair(device):
    """A device of an inventory, in the form that a plugin gives."""
    fields = {name: getattr(device, name) for name in DeviceDescriptor.__struct_fields__}
    return DeviceDescriptor(**fields), device.profile


def stated(*values):
    """Each fact that is known, by its path."""

    def leaves(value, path):
        if isinstance(value, list) and value and isinstance(value[0], dict):
            value = dict(enumerate(value))
        if not isinstance(value, dict):
            return {} if value is None else {path: value}
        return {k: v for key in value for k, v in leaves(value[key], f"{path}.{key}").items()}

    return leaves(dict(enumerate(msgspec.json.decode(msgspec.json.encode(values)))), "")


def contradictions(facts, truth, ignoring):
    """`ignoring` holds the last parts of paths."""
    return {
        path: (value, truth.get(path))
        for path, value in facts.items()
        if value != truth.get(path) and not set(path.split(".")) & set(ignoring)
    }


def each_line(change):
    return lambda text: "\n".join(map(change, text.split("\n")))


def cut(text, width):
    return each_line(lambda line: line[:width])(text)


def fold(text, width, at_spaces=False):
    """As `fold` does: a tab reaches the next multiple of 8."""

    def pieces(line):
        while len(line.expandtabs()) > width:
            end = next(n for n in range(width, 0, -1) if len(line[:n].expandtabs()) <= width)
            blank = max(line.rfind(" ", 0, end), line.rfind("\t", 0, end))
            end = blank + 1 if at_spaces and blank >= 0 else end
            yield line[:end]
            line = line[end:]
        yield line

    return each_line(lambda line: "\n".join(pieces(line)))(text)


def elide(text, start, end, mark="..."):
    lines = text.split("\n")
    return "\n".join([*lines[:start], mark, *lines[end:]])


trim = each_line(str.rstrip)
collapse = each_line(lambda line: re.sub(r"[ \t]+", " ", line))

HARMLESS = {
    "tabs as 4 spaces": lambda text: text.replace("\t", "    "),
    "tabs as 8 spaces": str.expandtabs,
    "no indentation": each_line(str.strip),
    "indented": each_line(lambda line: f"    {line}"),
    "spaces collapsed": collapse,
    "trimmed": trim,
    "quoted": each_line(lambda line: f"> {line}"),
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "double spaced": lambda text: text.replace("\n", "\n\n"),
    "no blank lines": lambda text: re.sub(r"\n+", "\n", text),
    "twice": lambda text: f"{text}\nand again:\n{text}",
    "in a report": lambda text: (
        f"### It fails\n\nAgent 1\nGPU0:\nName: me\n\n```console\n$ run\n{text}```\n"
        "Any idea...? I tried\nsubgroupSize = 7\nWavefront Size: 7\n"
    ),
    "before a prompt": lambda text: f"{text.rstrip()}\nme@box:~$ exit\n",
    "with warnings": lambda text: re.sub(
        r"((?:.*\n){7})", r"\1WARNING: [Loader Message] Code 0 : a layer is old\n", text
    ),
}

BY_WIDTH = {
    "cut": cut,
    "cut and trimmed": lambda text, width: trim(cut(text, width)),
    "cut and collapsed": lambda text, width: collapse(cut(text, width)),
    "folded": fold,
    "folded and trimmed": lambda text, width: trim(fold(text, width)),
    "folded at spaces": lambda text, width: fold(text, width, at_spaces=True),
    "folded at spaces and trimmed": lambda text, width: trim(fold(text, width, at_spaces=True)),
}


@st.composite
def spoilt(draw, text):
    """After several mishaps, each of which leaves a trace."""
    if draw(st.booleans()):
        text = draw(st.sampled_from(list(BY_WIDTH.values())))(text, draw(st.integers(24, 100)))
    if draw(st.booleans()):
        start = draw(st.integers(0, text.count("\n")))
        mark = draw(st.sampled_from(["...", "[...]", "<snip>", "…"]))
        text = elide(text, start, draw(st.integers(start, text.count("\n"))), mark)
    elif draw(st.booleans()):
        start = draw(st.integers(0, len(text)))
        text = f"{text[:start]}...{text[draw(st.integers(start, len(text))) :]}"
    if draw(st.booleans()):
        text = text[: draw(st.integers(0, len(text)))]
    return draw(st.sampled_from([str, trim, HARMLESS["quoted"], HARMLESS["indented"]]))(text)


@st.composite
def mangled(draw, text):
    """With anything at all put anywhere."""
    junk = st.text("0123456789x-=:()[]. \t\n²٣_", max_size=30) | st.sampled_from(text.split("\n"))
    for _ in range(draw(st.integers(1, 12))):
        at = draw(st.integers(0, len(text)))
        text = text[:at] + draw(junk) + text[at + draw(st.integers(0, 30)) :]
    return text
