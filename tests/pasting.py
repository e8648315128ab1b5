"""Real outputs of other tools, and what pasting does to them."""

import json
import textwrap
import warnings

from probecore._storage.pasted import pasted_lines
from probecore.hookspecs import Dump
from support import DATA

TEXTS = DATA / "h100" / "texts"


def text_of(name):
    return (TEXTS / name).read_text("utf-8")


def live_device(device_id):
    """As the probe saw it, at the moment when the texts were taken. And its profile."""
    document = json.loads(text_of("live.json"))
    device = next(item for item in document["devices"] if item["id"] == device_id)
    group = next(item for item in document["classes"] if device_id in item["devices"])
    return device, group["profile"]


def offer(read_dump, text):
    """What a plugin's hook returns for the text, and the messages of its problems."""

    class Text(Dump):
        json = None
        lines = pasted_lines(text.encode(errors="replace"))

    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        recording = read_dump(Text(TEXTS / "live.json"))
    return recording, [str(item.message) for item in caught]


def each_line(change):
    return lambda text: "".join(f"{change(line)}\n" for line in text.splitlines())


HARMLESS = {
    "fenced": lambda text: f"It fails.\n```console\n$ run\n{text}```\nModel: llama\nFlags: -O2\n",
    "quoted": each_line(lambda line: f"> > {line}"),
    "indented": each_line(lambda line: f"    {line}"),
    "trimmed": each_line(str.rstrip),
    "padded": each_line(lambda line: line.ljust(120) if len(line) < 118 else line),
    "rendered": each_line(lambda line: " ".join(line.split())),
    "unbreakable": lambda text: text.replace(" ", "\xa0"),
    "coloured": each_line(lambda line: f"\x1b[1;32m{line}\x1b[0m"),
    "double spaced": lambda text: text.replace("\n", "\n\n"),
    "in ticks": lambda text: f"`{text.strip()}`\n",
    "twice": lambda text: f"{text}\nand later:\n{text}",
}


def folded(text, width):
    """As `fold`, and then as an editor that trims lines."""
    lines = text.expandtabs().splitlines()
    pieces = (line[at : at + width] for line in lines for at in range(0, len(line) or 1, width))
    return "".join(f"{piece.rstrip()}\n" for piece in pieces)


def wrapped(text, width):
    """As mail."""
    fill = textwrap.TextWrapper(width, break_long_words=False, break_on_hyphens=False).fill
    return each_line(fill)(text)


def clipped(text, width):
    return each_line(lambda line: line[:width])(text)


def damaged(text, widths, cuts=40):
    """Each way of spoiling the text, after its name."""
    for damage in (folded, wrapped, clipped):
        for width in widths:
            yield f"{damage.__name__} at {width}", damage(text, width)
    lines = text.splitlines(keepends=True)
    for number in range(1, len(lines), 1 + len(lines) // cuts):
        yield f"the first {number} lines", "".join(lines[:number])
        yield f"from line {number}", "".join(lines[number:])
    for size in range(1, len(text), 1 + len(text) // cuts):
        yield f"the first {size} characters", text[:size]
