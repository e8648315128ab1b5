"""Text as people save it: with a byte-order mark, as UTF-16 (PowerShell's `>`), or with CRLF."""

import io
import json

from probecore._forks import fork_gate
from probecore._model.errors import InputError


def decode_text(data: bytes, *, errors: str = "strict") -> str:
    """`data` as text whose lines end in a plain newline."""
    # Every format that we read opens with ASCII, as JSON does, so JSON's rule holds for them all.
    try:
        with fork_gate:  # a codec is a module
            stream = io.TextIOWrapper(io.BytesIO(data), json.detect_encoding(data), errors)
        return stream.read()
    except UnicodeError as error:
        raise InputError(why_not_text(error)) from None


def why_not_text(error: UnicodeError) -> str:
    if isinstance(error, UnicodeDecodeError):
        return f"not {error.encoding.upper()} text ({error.reason} at byte {error.start})"
    return f"not text ({error})"
