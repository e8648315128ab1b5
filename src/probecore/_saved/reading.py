"""Reading each machine that the paths hold, in whatever form it comes."""

import os
import re
import stat
import sys
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from typing import TYPE_CHECKING, Generic, TypeVar

import msgspec

from probecore._forks import fork_gate
from probecore._model.errors import InputError
from probecore._model.inventory import SNAPSHOT_FORMAT, Inventory
from probecore._storage.documents import DocumentReader, NotJson, parse_json
from probecore._storage.reading import LARGEST_DOCUMENT, named_error, read_bytes, require_within
from probecore._storage.text import decode_text

if TYPE_CHECKING:
    from probecore._saved.foreign import File, Opener

T = TypeVar("T")
R = TypeVar("R")

_ANOTHER_COMMANDS = (
    "not a valid snapshot: it looks like the JSON of another command. "
    "Give the file that `probecore snapshot` writes"
)
_READ_BYTES = os.O_RDONLY | getattr(os, "O_BINARY", 0)


def read_each(
    paths: Iterable[str], shape: type[T], build: Callable[[T], R]
) -> Iterator[tuple[str, R | InputError]]:
    """Each machine under its file's name, or why a file has none. Snapshots come first."""
    reading = _Reading(shape, build)
    try:
        for path in paths:
            yield from reading.snapshots("standard input" if path == "-" else path, path)
        yield from reading.the_rest()
    finally:
        reading.close()


class _Reading(Generic[T, R]):
    def __init__(self, shape: type[T], build: Callable[[T], R]) -> None:
        self._reader = DocumentReader(shape, "snapshot", SNAPSHOT_FORMAT)
        self._build = build
        self._set_aside: list[File] = []

    def close(self) -> None:
        if "_opener" in vars(self):
            self._opener.close()

    def snapshots(
        self, name: str, path: str, piece: "File | None" = None
    ) -> list[tuple[str, R | InputError]]:
        """Those in one file. A file that has none is set aside for `the_rest`."""
        try:
            data, not_json = _read(path), None
            try:
                if data is not None and (document := self._reader.decode(data)) is not None:
                    return [(name, self._build(document))]
            except NotJson as error:
                found = [self._embedded(item) for item in self._opener.snapshots_in(data or b"")]
                if not all(isinstance(item, InputError) for item in found):
                    return _numbered(name, found)
                not_json = error if _starts_as_json(data or b"") else _first_error(found)
            except InputError as error:
                if _is_another_commands(data or b""):
                    raise InputError(_ANOTHER_COMMANDS) from error
                raise
            self._put_aside(name, path, data, not_json, piece)
        except (InputError, OSError) as error:
            return [(name, named_error(name, error))]
        return []

    def the_rest(self) -> Iterator[tuple[str, R | InputError]]:
        while self._set_aside:
            files, self._set_aside = self._set_aside, []
            for name, result in self._opener.read(files):
                if isinstance(result, InputError):
                    yield name, named_error(name, result)
                elif isinstance(result, Inventory):
                    text = msgspec.json.encode(result.to_dict())
                    yield name, self._build(msgspec.json.decode(text, type=self._reader.shape))
                else:
                    yield from self.snapshots(name, result.path, result)

    def _embedded(self, item: bytes | NotJson) -> R | InputError:
        if isinstance(item, NotJson):
            return item
        try:
            document = self._reader.decode(item)
            return InputError("not a snapshot") if document is None else self._build(document)
        except InputError as error:
            return error

    def _put_aside(
        self,
        name: str,
        path: str,
        data: bytes | None,
        not_json: InputError | None,
        piece: "File | None",
    ) -> None:
        with fork_gate:
            from probecore._saved.foreign import File

        if data is not None and (path == "-" or not os.path.isfile(path)):
            path = self._opener.copy_of(data)  # a pipe cannot be read again
        self._set_aside.append((piece or File(name, path))._replace(not_json=not_json))

    @cached_property
    def _opener(self) -> "Opener":
        with fork_gate:
            from probecore._saved.foreign import Opener  # plain snapshots need none of this

        return Opener()


def _numbered(name: str, results: list[R | InputError]) -> list[tuple[str, R | InputError]]:
    names = [f"{name}#{number}" for number in range(1, len(results) + 1)]
    return [
        (own, named_error(own, result) if isinstance(result, InputError) else result)
        for own, result in zip(names if names[1:] else [name], results, strict=True)
    ]


def _first_error(results: Iterable[object]) -> InputError | None:
    return next((item for item in results if isinstance(item, InputError)), None)


def _is_another_commands(data: bytes) -> bool:
    document = parse_json(data)
    return document["format"] == 1 and not {"classes", "host"} & document.keys()


def _starts_as_json(data: bytes) -> bool:
    return bool(
        re.match(r"\ufeff?\s*(\{(?!\\)|\[\s*[\[{])", decode_text(data[:256], errors="replace"))
    )


def _read(path: str) -> bytes | None:
    """None for a folder. A plain file takes one call, which saves a tenth of a fleet's time."""
    if path == "-":
        return _read_standard_input()
    about = os.stat(path)
    if stat.S_ISDIR(about.st_mode):
        return None
    if stat.S_ISREG(about.st_mode) and about.st_size <= LARGEST_DOCUMENT:
        descriptor = os.open(path, _READ_BYTES)
        try:
            data = os.read(descriptor, about.st_size + 1)
        finally:
            os.close(descriptor)
        if len(data) == about.st_size:
            return data
    return read_bytes(path)


def _read_standard_input() -> bytes:
    if sys.stdin is None:
        raise InputError("it is closed")
    data = sys.stdin.buffer.read(LARGEST_DOCUMENT + 1)
    require_within(len(data), LARGEST_DOCUMENT)
    return data
