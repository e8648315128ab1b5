"""What the hooks `read_dump` and `scan_kernel` are given."""

import functools
from typing import Any

from probecore._model.errors import InputError
from probecore._storage.documents import parse_json
from probecore._storage.reading import AnyPath, read_bytes
from probecore._storage.text import decode_text


class Dump:
    """A file or folder that is offered to a plugin. `path` is its place on disk, as a `Path`."""

    def __init__(self, path: AnyPath) -> None:
        from pathlib import Path  # every worker imports this module, and few are given a file

        self.path = Path(path)

    @functools.cached_property
    def json(self) -> Any:
        """The file's JSON, however it was saved. None for a folder, or for any other file."""
        try:
            return parse_json(read_bytes(self.path))
        except (InputError, OSError):
            return None

    @functools.cached_property
    def lines(self) -> list[str]:
        """The lines of a pasted text, less colours, quote marks and Markdown's marks for code.

        A fence stays, as three backticks. The list is empty for a folder, for JSON, for a binary
        file, and past 16 MiB.
        """
        from probecore._storage.pasted import pasted_lines  # its patterns take time to compile

        try:
            return pasted_lines(read_bytes(self.path)) if self.json is None else []
        except (InputError, OSError):
            return []

    def read_bytes(self, relative: str = "") -> bytes:
        """The content of the file, or of a file in the folder.

        Raises `OSError` if there is none, and `InputError` past 64 MiB: open `path` for more.
        """
        path = self.path / relative
        # A captured tree may hold absolute links, which would read this machine instead.
        if not path.is_file() or not path.resolve().is_relative_to(self.path.resolve()):
            raise FileNotFoundError(f"no file {relative or self.path.name} in the dump")
        return read_bytes(path)

    def read_text(self, relative: str = "") -> str:
        """`read_bytes` as text, whatever its Unicode encoding and line endings."""
        return decode_text(self.read_bytes(relative), errors="replace")
