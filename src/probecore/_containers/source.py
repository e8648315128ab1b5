"""Some bytes to scan, wherever they lie."""

import io
import os
import re
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from typing import IO

from probecore._forks import fork_gate
from probecore._model.errors import InputError
from probecore._storage.reading import read_bytes, require_within
from probecore._storage.text import decode_text

LARGEST_IN_MEMORY = 256 << 20
_HEAD_BYTES = 512

Opener = Callable[[], AbstractContextManager[IO[bytes]]]


class DamagedContainer(InputError):
    """An archive or a library cannot be read to its end, so nothing found in it can be trusted."""


class Source:
    """A file, or a member of one, that is offered to a `Format`.

    `name` is the file's path or the member's name, and is empty for bytes. `size` is in bytes.
    `container` is what it lies in: `folder`, `zip` (a conda package too), `ar`, `elf` or `pe` (as a
    section), or None if the user named it. probecore makes these: the constructor is not public.
    """

    def __init__(
        self,
        name: str,
        size: int,
        opener: Opener,
        container: str | None = None,
        path: str | None = None,
    ) -> None:
        self.name = name
        self.size = size
        self.container = container
        self._opener = opener
        self._path = path
        self._head: bytes | None = None
        self._text: str | None = None

    @property
    def head(self) -> bytes:
        """The first 512 bytes, or all of a shorter one."""
        if self._head is None:
            with self.open() as stream:
                self._head = stream.read(_HEAD_BYTES)
        return self._head

    def open(self) -> AbstractContextManager[IO[bytes]]:
        """A stream from the start, for a `with` block. In an archive, only binaries seek fast."""
        return self._opener()

    def read_bytes(self) -> bytes:
        """All of it. Raises `InputError` past 256 MiB: use `open` for more."""
        require_within(self.size, LARGEST_IN_MEMORY)
        with self.open() as stream:
            return stream.read()

    def read_text(self) -> str:
        """`read_bytes` as text, whatever its Unicode encoding and line endings."""
        if self._text is None:
            # Comments in a legacy encoding are harmless, and scanners refuse such bytes elsewhere.
            self._text = decode_text(self.read_bytes(), errors="replace")
        return self._text

    @contextmanager
    def as_file(self) -> Iterator[str]:
        """The path of a real file with this content, for a `with` block. It may be a copy."""
        if self._path:
            yield os.path.realpath(self._path)  # /dev/stdin means another file to another process
            return
        with fork_gate:
            import shutil
            import tempfile

        # A reader may go by the file's ending. The rest of a member's name is not to be trusted.
        name = re.sub(r"[^\w.-]", "_", self.name.rpartition("/")[2], flags=re.ASCII)[-100:]
        with tempfile.TemporaryDirectory(prefix="probecore-", ignore_cleanup_errors=True) as folder:
            path = os.path.join(folder, name if name.strip(".") else "content")
            with self.open() as stream, open(path, "wb") as copy:
                shutil.copyfileobj(stream, copy, 1 << 20)
            yield path


def is_a_file(source: Source) -> bool:
    return source._path is not None


def source_of_bytes(data: bytes, name: str = "") -> Source:
    return Source(name, len(data), partial(io.BytesIO, data))


def source_of_file(path: str, container: str | None = None, name: str = "") -> Source:
    if not os.path.isfile(path):  # a pipe can be read only once
        return source_of_bytes(read_bytes(path, LARGEST_IN_MEMORY), path)
    return Source(name or path, os.path.getsize(path), lambda: open(path, "rb"), container, path)
