"""The `probecore` command."""

import atexit
import errno
import gc
import os
import sys

from probecore._cli import status
from probecore._cli.terminal import has_colour, prepare_streams, stated_width, warn
from probecore._host.exhaustion import how_to_get_more, resource_lacking
from probecore._model.errors import InputError


def main(argv: list[str] | None = None) -> int:
    try:
        prepare_streams()
        exit_status = _run(sys.argv[1:] if argv is None else argv)
        print(end="", flush=True)
    except KeyboardInterrupt:
        return status.INTERRUPTED
    except Exception as error:
        if not (lack := resource_lacking(error)):
            return _report(error)
    else:
        return exit_status
    gc.collect()  # what the command held is free only now, and even a message takes memory
    warn(f"ran out of {lack}. {how_to_get_more(lack)}")
    return status.BAD_INPUT


def _report(error: Exception) -> int:
    if isinstance(error, InputError):
        warn(str(error))
        return status.BAD_INPUT
    if isinstance(error, OSError):  # the reader has gone, as under `| head`, or the disk is full
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # or Python would flush into it again
        # Windows calls writing to such a pipe an invalid argument.
        is_invalid = os.name == "nt" and error.errno == errno.EINVAL and not error.filename
        if isinstance(error, BrokenPipeError) or is_invalid:
            return status.BROKEN_PIPE
        warn(str(error))
        return status.BAD_INPUT
    sys.excepthook(type(error), error, error.__traceback__)
    warn("this is a bug in probecore; please report it with the lines above")
    return status.OUR_BUG


def _run(argv: list[str]) -> int:
    cache_key: list[object] = [argv, stated_width(), has_colour(), os.getenv("PROBECORE_TIMEOUT")]
    if may_list := _may_list(argv):
        from probecore._cache import derived

        if text := derived.recall_output(cache_key):
            print(text)
            return status.YES
    gc.set_threshold(20_000)  # imports and scans make many objects and little garbage
    atexit.register(gc.freeze)  # or Python would search all of them for cycles as it ends
    if argv[:1] == ["status"] or (may_list and _list_will_probe(argv)):
        from probecore._workers.starting import head_start

        with head_start():
            return _parse_and_run(argv, cache_key)
    return _parse_and_run(argv, cache_key)


def _may_list(argv: list[str]) -> bool:
    """Without a command, `list` is meant."""
    if any(word.startswith(("-h", "--h", "--vers", "--comp")) for word in argv):
        return False
    return not argv or argv[0] == "list" or argv[0].startswith("--")


def _list_will_probe(argv: list[str]) -> bool:
    """A guess, since parsing takes slow imports. A wrong one costs only time."""
    from probecore._cache import derived

    if "--from" in argv:
        return False
    return "--refresh" in argv or "--strict" in argv or not derived.holds_every_answer()


def _parse_and_run(argv: list[str], cache_key: list[object]) -> int:
    from probecore._cli.parsing import parse

    args = parse(argv)
    args.cache_key = cache_key
    if args.verbose:
        from probecore._cli.verbose import log_to_stderr

        log_to_stderr()
    return int(args.run(args))
