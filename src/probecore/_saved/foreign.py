"""Files that are not plain snapshots: what plugins make of them, or else what they hold."""

import os
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from probecore._discovery.plugins import installed
from probecore._model.errors import InputError, UnclaimedDump
from probecore._model.inventory import Inventory
from probecore._saved import archives, embedded
from probecore._saved.dumps import read_dumps
from probecore._saved.paths import host_paths
from probecore._sdk.near_misses import WHAT_WORKS, near_miss
from probecore._storage.documents import NotJson
from probecore._storage.pasted import pasted_text
from probecore._storage.reading import LARGEST_DOCUMENT, read_bytes

_DEEPEST = 4  # a zip file of compressed logs, each with several hosts' JSON after warnings


class File(NamedTuple):
    """`name` is for the user. `path` may be in a temporary folder."""

    name: str
    path: str
    depth: int = 0
    allowance: archives.Allowance | None = None
    not_json: InputError | None = None


class Opener:
    """Call `close` to remove what was unpacked."""

    def __init__(self) -> None:
        self._count = 0

    def close(self) -> None:
        if "_folder" in vars(self):
            self._folder.cleanup()

    def snapshots_in(self, data: bytes) -> list[bytes | NotJson]:
        """These need no plugin, which makes a folder of compressed snapshots quick to read."""
        with suppress(InputError):  # a plugin may know better, and we come back to it otherwise
            data = archives.inflated(data, LARGEST_DOCUMENT) or data
        return list(embedded.snapshots_in(pasted_text(data)))

    def copy_of(self, data: bytes) -> str:
        place = self._new_place()
        place.write_bytes(data)
        return str(place)

    def read(self, files: Sequence[File]) -> Iterator[tuple[str, Inventory | InputError | File]]:
        """Plugins come first, since one of them may read an archive as it is."""
        for file, result in zip(files, read_dumps([file.path for file in files]), strict=True):
            if isinstance(result, Inventory) and not result.devices and _has_hosts(file):
                result = UnclaimedDump("")  # a plugin has taken one stray line for all of it
            if not isinstance(result, UnclaimedDump):
                yield file.name, result
                continue
            try:
                yield from [(piece.name, piece) for piece in self._pieces(file, result)]
            except InputError as error:
                yield file.name, error

    def _pieces(self, file: File, unclaimed: UnclaimedDump) -> list[File]:
        if os.path.isdir(file.path):
            raise InputError(f"no installed plugin reads this folder. {WHAT_WORKS}{unclaimed}")
        data, allowance = read_bytes(file.path), file.allowance or archives.Allowance()
        if file.depth >= _DEEPEST:
            raise InputError(f"it is packed more than {_DEEPEST} deep. Unpack it yourself")
        text = pasted_text(data)
        if found := self._unpacked(data, allowance) or self._parts(text):
            return [File(file.name + end, path, file.depth + 1, allowance) for end, path in found]
        raise InputError(f"{_why_unusable(data, text, file.not_json)}{unclaimed}")

    def _unpacked(self, data: bytes, allowance: archives.Allowance) -> list[tuple[str, str]]:
        """Each machine's path, after the end of its name."""
        place = self._new_place()
        if not archives.unpack(data, place, allowance):
            return []
        try:
            paths = host_paths([place])
        except InputError:
            raise InputError("the archive holds no file, and no proc/ or sys/") from None
        return [(path.removeprefix(str(place)).replace(os.sep, "/"), path) for path in paths]

    def _parts(self, text: str) -> list[tuple[str, str]]:
        if hosts := embedded.by_host(text):
            return [(f"/{host}", self.copy_of(lines)) for host, lines in hosts.items()]
        inner = embedded.largest_json_in(text)
        return [("", self.copy_of(inner))] if inner else []

    def _new_place(self) -> Path:
        self._count += 1
        return Path(self._folder.name, str(self._count))

    @cached_property
    def _folder(self) -> tempfile.TemporaryDirectory[str]:
        return tempfile.TemporaryDirectory(prefix="probecore-", ignore_cleanup_errors=True)


def _has_hosts(file: File) -> bool:
    return os.path.isfile(file.path) and bool(embedded.by_host(pasted_text(read_bytes(file.path))))


def _why_unusable(data: bytes, text: str, not_json: InputError | None) -> str:
    if not data.strip():
        return "the file is empty"
    if not_json:  # where it breaks says more than that no plugin reads it
        return str(not_json)
    kind = "" if text else " It is not text."
    plain = f"not a snapshot, and no installed plugin reads it.{kind} {WHAT_WORKS}"
    return near_miss(data, text, installed().backends) or plain
