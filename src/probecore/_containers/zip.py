"""The members of a wheel, or of any zip file, each read as a stream."""

import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import IO

from probecore._containers.bombs import refuse_bombs
from probecore._containers.source import DamagedContainer, Source

_BAD_DATA = (zipfile.BadZipFile, zlib.error, EOFError)
_BAD_HEADER = (*_BAD_DATA, RuntimeError, ValueError, OverflowError, OSError)


def members(source: Source, stream: IO[bytes]) -> Iterator[Source]:
    try:
        archive = zipfile.ZipFile(stream)
    except _BAD_HEADER as error:
        raise DamagedContainer(f"the zip file is damaged or truncated ({error})") from None
    with archive:
        listed = archive.infolist()
        # zipfile gives no more of a member than its stated size, so the stated sizes are enough.
        content = sum(member.file_size for member in listed)
        refuse_bombs(len(listed), content, source.size, "the zip directory")
        for member in listed:
            if not member.filename.endswith("/"):
                yield Source(
                    member.filename, member.file_size, partial(_open, archive, member), "zip"
                )


@contextmanager
def _open(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> Iterator[IO[bytes]]:
    # zipfile inflates the other methods without a bound on memory.
    if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise DamagedContainer("only stored and deflated members are read; unpack it first")
    try:
        stream = archive.open(member)
    except _BAD_HEADER as error:
        raise DamagedContainer(str(error) or "truncated") from None
    try:
        with stream:
            yield stream
    except _BAD_DATA as error:
        raise DamagedContainer(str(error) or "truncated") from None
