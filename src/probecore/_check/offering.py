"""Offering a file, and each member of it, to every format."""

from collections.abc import Callable, Sequence, Set
from typing import NamedTuple

import msgspec

from probecore import _log
from probecore._containers import elf
from probecore._containers.endings import RUINED, is_ruined_library
from probecore._containers.members import kind_of, members_of, seekable
from probecore._containers.source import DamagedContainer, Source
from probecore._formats.interface import Format
from probecore._formats.registry import BUILT_IN
from probecore._model.constants import Constants
from probecore._model.errors import InputError
from probecore._model.requirements import Kernel


class Refusal(NamedTuple):
    """A format took something for its own, or broke, and could not read it.

    With no format, it is a member of an archive that is damaged.
    """

    format: Format | None
    member: str | None
    error: InputError


class Found(NamedTuple):
    kernels: list[Kernel]
    refusals: list[Refusal]


class Offering:
    """`hooks()` gives the formats that need a worker. It is called only if they could matter.

    `visit` is shown each file of an archive, while that is unpacked.
    """

    def __init__(
        self,
        formats: Sequence[Format],
        hooks: Callable[[], Sequence[Format]],
        constants: Constants,
        visit: Callable[[Source], None] = lambda _: None,
    ) -> None:
        self._visit = visit
        self._formats = formats
        self._hooks = hooks
        self._constants = constants

    def read(self, source: Source, finished: Set[Format] = frozenset()) -> Found:
        """`finished` are the formats that have read the whole of what `source` lies in."""
        kind, outcome = kind_of(source), Found([], [])
        readers = self._offer(source, self._formats, finished, outcome)
        if kind or not outcome.kernels:
            readers |= self._offer(source, self._hooks(), finished, outcome)
        if kind is None:  # if one format read it, those that refused it had only guessed wrong
            return Found(outcome.kernels, []) if outcome.kernels else outcome
        stands_alone = source.container in (None, "folder")
        try:
            if kind == "elf" and stands_alone:
                elf.require_whole(source)
            self._read_members(source, kind, {*finished, *readers}, outcome)
        except DamagedContainer as error:
            # A plugin's files may only start as a container does. So may data in an archive.
            if stands_alone and readers.issubset(BUILT_IN):
                raise
            _log.debug("%s: its members are not read: %s", source.name, error)
        return outcome

    def _offer(
        self, source: Source, formats: Sequence[Format], finished: Set[Format], outcome: Found
    ) -> set[Format]:
        """Returns those that found code."""
        readers = set()
        for format in formats:
            if format in finished or (
                source.container and source.container not in format.containers
            ):
                continue
            try:
                if format.recognise(source) and (kernels := format.scan(source, self._constants)):
                    outcome.kernels.extend(kernels)
                    readers.add(format)
            except DamagedContainer:
                raise
            except InputError as error:
                outcome.refusals.append(Refusal(format, None, error))
        return readers

    def _read_members(
        self, source: Source, kind: str, finished: Set[Format], outcome: Found
    ) -> None:
        formats = (item for item in (*self._formats, *self._hooks()) if item not in finished)
        if not any(kind in format.containers for format in formats):
            return
        for member in members_of(source, kind):
            # Only an archive's members are files of their own. The rest are parts of one library.
            read = self._read_file if kind == "zip" else self.read
            kernels, refusals = read(member, finished)
            outcome.kernels.extend(kernels)
            outcome.refusals.extend(refusals)

    def _read_file(self, member: Source, finished: Set[Format] = frozenset()) -> Found:
        try:
            with seekable(member) as whole:
                self._visit(whole)
                kernels, refusals = self.read(whole, finished) if whole.size else ([], [])
                if not kernels and is_ruined_library(whole):
                    raise DamagedContainer(RUINED)
        except DamagedContainer as error:
            return Found([], [Refusal(None, member.name, error)])
        return Found(
            [in_member(kernel, member.name) for kernel in kernels],
            [refusal._replace(member=member.name) for refusal in refusals],
        )


def in_member(kernel: Kernel, name: str) -> Kernel:
    return msgspec.structs.replace(kernel, member=name, entry_point=kernel.entry_point or name)
