"""The terminal. A cached `probecore list` loads this module, so it imports nothing slow."""

import io
import json
import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from _typeshed import ReadableBuffer

STDOUT, STDERR = 1, 2

_JSON_FORMAT = 1
_USUAL_WIDTH, _LEAST_WIDTH, _MOST_WIDTH = 80, 40, 10_000
_STYLES = {"bold": 1, "red": 31, "green": 32, "yellow": 33}


class _Remarks(io.FileIO):
    """Standard error. If it is full or gone, that costs the remark and never the answer."""

    def write(self, data: "ReadableBuffer", /) -> int:
        try:
            return super().write(data)
        except OSError:
            return memoryview(data).nbytes


def prepare_streams() -> None:
    sys.stdout = sys.stdout or open(os.devnull, "w")  # noqa: SIM115
    if sys.stderr is None:  # `print` would take that for standard output
        sys.stderr = open(os.devnull, "w")  # noqa: SIM115
    elif (real := sys.__stderr__) and sys.stderr is real and not real.isatty():
        remarks = _Remarks(real.fileno(), "w", closefd=False)
        sys.stderr = io.TextIOWrapper(remarks, real.encoding, write_through=True)
    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):  # a device name must print under any locale
            stream.reconfigure(errors="backslashreplace")


def stated_width(descriptor: int = STDOUT) -> int | None:
    """`COLUMNS`, or else the terminal's. None for a pipe or a file, which takes any line.

    `shutil.get_terminal_size` takes as long to import as a cached answer.
    """
    stated = os.environ.get("COLUMNS", "")
    try:
        columns = (stated.isdecimal() and int(stated)) or os.get_terminal_size(descriptor).columns
    except (OSError, ValueError):
        return None
    return min(max(columns, _LEAST_WIDTH), _MOST_WIDTH) if columns else None


def width() -> int:
    """For paragraphs and drawings, which need one even in a pipe."""
    return stated_width() or _USUAL_WIDTH


def can_redraw() -> bool:
    # The old Windows console prints escape sequences instead of obeying them.
    is_old_console = sys.platform == "win32" and "WT_SESSION" not in os.environ
    return os.environ.get("TERM") != "dumb" and not is_old_console and sys.stdout.isatty()


def has_colour() -> bool:
    return not os.environ.get("NO_COLOR") and can_redraw()


def printable(text: str) -> str:
    """`text` with control characters, which drivers and files may hold, spelled as escapes."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def styled(text: str, style: str | None) -> str:
    return f"\x1b[{_STYLES[style]}m{text}\x1b[0m" if style and has_colour() else text


def as_json(fields: dict[str, object]) -> str:
    return json.dumps({"format": _JSON_FORMAT, **fields}, indent=2)


def print_json(fields: dict[str, object]) -> None:
    print(as_json(fields))


def filled(text: str, columns: int | None, first: str = "", rest: str = "") -> str:
    """`first` and `rest` start the lines. No word is broken, so that a path can still be copied."""
    text = printable(text)
    if columns is None:
        return first + text
    import textwrap

    lines = textwrap.wrap(
        " ".join(text.split()),
        columns,
        initial_indent=first,
        subsequent_indent=rest,
        break_long_words=False,
        break_on_hyphens=False,
    )
    return "\n".join(lines) or first


def remark(text: str, first: str = "", rest: str = "  ") -> None:
    """On standard error, which may be a terminal while the output is captured, or be a log."""
    print(filled(text, stated_width(STDERR), first, rest), file=sys.stderr)


def warn(message: str) -> None:
    remark(f"probecore: {message}")
