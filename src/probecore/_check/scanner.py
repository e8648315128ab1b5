"""Scanning what a user names: bytes, a file or a folder."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from functools import cache, partial
from typing import Self, TypeVar

import msgspec

from probecore import _log
from probecore._check.offering import Offering, Refusal
from probecore._check.reading import Reading
from probecore._containers import elf
from probecore._containers.folders import files_in
from probecore._containers.members import NOUNS, kind_of
from probecore._containers.source import LARGEST_IN_MEMORY, Source, source_of_bytes, source_of_file
from probecore._discovery.plugins import installed
from probecore._forks import fork_gate
from probecore._formats.interface import Format
from probecore._formats.registry import BUILT_IN, BUILT_IN_FILES, SOURCE_HINT, plugin_formats
from probecore._formats.text import text_to_tell_by
from probecore._model.constants import Constants
from probecore._model.errors import InputError
from probecore._model.requirements import Kernel
from probecore._storage.reading import named_error, require_within

T = TypeVar("T")


class Scanner:
    """Use it in a `with` block, which ends any worker that a plugin's `scan_kernel` needed."""

    def __init__(self, constants: Constants) -> None:
        self.constants = constants
        self._workers = ExitStack()
        self._not_asked: list[str] = []
        # Python 3.11's cached_property holds a lock for the whole class, which a fork inherits.
        self._formats, self._hooks = cache(self._find_formats), cache(self._find_hooks)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._workers.close()

    def scan_bytes(self, data: bytes) -> list[Kernel]:
        source = source_of_bytes(data)
        reading = self.read(source)
        if errors := reading.damage or self.why_empty(source, reading):
            raise errors[0]
        return reading.kernels

    def scan_path(self, path: str) -> Iterator[list[Kernel] | InputError]:
        """The kernels of a file, and why any of it cannot be read. A folder gives each file's."""
        if os.path.isdir(path):
            return self.in_folder(path, partial(self._scan_file, container="folder"))
        return self._scan_file(path, None)

    def in_folder(
        self,
        folder: str,
        read: Callable[[str], Iterable[T]],
        is_whole: Callable[[str], bool] = lambda _: False,
    ) -> Iterator[T | InputError]:
        """What `read` gives for each file, or for each folder that `is_whole`."""
        errors: list[OSError] = []
        found_any = False
        for path in files_in(folder, errors.append, is_whole):
            for outcome in read(path):
                found_any = True
                yield outcome
        yield from (named_error(error.filename or folder, error) for error in errors)
        if not (found_any or errors):
            yield InputError(
                f"{folder}: no file in this directory holds kernel code{self._who_looked()}"
            )

    def read(self, source: Source, visit: Callable[[Source], None] = lambda _: None) -> Reading:
        """`visit` is shown each file of an archive. Raises `DamagedContainer` and `OSError`."""
        offering = Offering(self._formats(), self._hooks, self.constants, visit)
        found, refusals = offering.read(source)
        if found and kind_of(source) == "elf" and (name := elf.soname(source)):
            found = [msgspec.structs.replace(k, entry_point=k.entry_point or name) for k in found]
        return Reading(found, refusals)

    def why_empty(self, source: Source, reading: Reading) -> list[InputError]:
        """Nothing if it has kernels, or is just one of a folder's other files."""
        if reading.found or reading.damage:
            return []
        if refusal := reading.why_refused():
            return [refusal]
        if source.container:
            return []
        return [InputError(_why_unknown(source) + self._who_looked(reading.refusals))]

    def _scan_file(self, path: str, container: str | None) -> Iterator[list[Kernel] | InputError]:
        try:
            source = source_of_file(path, container)
            reading = self.read(source)
            errors = reading.damage + self.why_empty(source, reading)
        except (InputError, OSError) as error:
            yield named_error(path, error)
            return
        yield from (named_error(path, error) for error in errors)
        if reading.found:
            yield [msgspec.structs.replace(kernel, file=path) for kernel in reading.kernels]

    def _find_formats(self) -> Sequence[Format]:
        return [*BUILT_IN, *plugin_formats()]

    def _find_hooks(self) -> Sequence[Format]:
        with fork_gate:
            from probecore._workers.scanners import find_scanners

        plugins = installed()
        scanners = find_scanners(plugins)
        for name, why in scanners.unloadable.items():
            self._not_asked.append(f"the plugin {name} was not asked: {why}")
            _log.warning("the plugin %s does not load, so it scans nothing: %s", name, why)
        if not scanners.names:
            return ()
        with fork_gate:
            from probecore._check.hook_format import HookFormat
            from probecore._workers.asking import Supervisor

        supervisor = self._workers.enter_context(Supervisor(plugins))
        return [HookFormat(supervisor.worker(plugins.backends[name])) for name in scanners.names]

    def _who_looked(self, absent: Sequence[Refusal] = ()) -> str:
        """About the plugins that a user may have expected to read it."""
        passed_over = [*BUILT_IN, *(item.format for item in absent)]
        names = ", ".join(format.name for format in self._formats() if format not in passed_over)
        remarks = [f"no plugin's format takes it either ({names})"] if names else []
        remarks += [*dict.fromkeys(str(item.error) for item in absent), *self._not_asked]
        return "".join(f"; {remark}" for remark in remarks)


def _why_unknown(source: Source) -> str:
    if kind := kind_of(source):
        return f"no kernel code to check in this {NOUNS[kind]}"
    require_within(source.size, LARGEST_IN_MEMORY)
    if not text_to_tell_by(source).strip():
        return "the file is empty"
    return f"it is none of {BUILT_IN_FILES}: it starts with {source.head[:16]!r}. {SOURCE_HINT}"
