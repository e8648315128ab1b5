"""Unpacking what `--from` is given compressed, or in a tar or zip file."""

import gzip
import io
import os
import shutil
import tarfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath

from probecore._forks import fork_gate
from probecore._model.errors import InputError

LARGEST_CONTENT = 256 << 20
MOST_MEMBERS = 100_000

_OF_OTHER_ZIP_FILES = (".dist-info/WHEEL", ".tar.zst", "[Content_Types].xml")  # packages, documents
_BAD_DATA = (gzip.BadGzipFile, tarfile.TarError, zipfile.BadZipFile, zlib.error, EOFError)
# Among these are an encrypted member, and a Python that was built without xz.
_UNREADABLE = (OSError, RuntimeError, ValueError, OverflowError, ImportError)


class Allowance:
    """What one file, with all the archives in it, may still unpack to."""

    def __init__(self) -> None:
        self.bytes, self.members = LARGEST_CONTENT, MOST_MEMBERS

    def spend(self, size: int, members: int = 0) -> None:
        self.bytes -= size
        self.members -= members
        if self.bytes < 0 or self.members < 0:
            raise InputError(
                f"unpacked, it is past the limit of {LARGEST_CONTENT >> 20} MiB or of "
                f"{MOST_MEMBERS:,} files. Unpack it yourself, and give the folder"
            )


def inflated(data: bytes, most: int) -> bytes | None:
    """Up to `most` bytes of the content. None if `data` is not compressed."""
    with _blaming_the_archive():
        if data.startswith(b"\x1f\x8b"):
            with gzip.open(io.BytesIO(data)) as stream:
                return stream.read(most)
        return _from_xz(data, most) if data.startswith(b"\xfd7zXZ") else None


def _from_xz(data: bytes, most: int) -> bytes:
    with fork_gate:
        import lzma

    try:
        with lzma.open(io.BytesIO(data)) as stream:
            return stream.read(most)
    except lzma.LZMAError as error:
        raise EOFError(error) from None


def unpack(data: bytes, place: Path, allowance: Allowance) -> bool:
    """Make `place` the file or the folder that `data` holds. False if it is no archive."""
    content = inflated(data, allowance.bytes + 1)
    with _blaming_the_archive():
        if (content or data)[257:262] == b"ustar":
            allowance.spend(len(content or data))
            _unpack_tar(content or data, place, allowance)
        elif content is not None:
            allowance.spend(len(content))
            place.write_bytes(content)
        elif data.startswith(b"PK\x03\x04"):
            return _unpack_zip(data, place, allowance)
        else:
            return False
    return True


def _unpack_zip(data: bytes, folder: Path, allowance: Allowance) -> bool:
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        if any(name.endswith(_OF_OTHER_ZIP_FILES) for name in archive.namelist()):
            return False
        members = archive.infolist()
        allowance.spend(sum(member.file_size for member in members), len(members))
        archive.extractall(folder)
    return True


def _unpack_tar(data: bytes, folder: Path, allowance: Allowance) -> None:
    """tarfile's own filter refuses the links of a captured /sys, and early 3.11 lacks it."""
    folder.mkdir()
    with tarfile.open(fileobj=io.BytesIO(data), mode="r:") as archive:
        members = []
        for member in archive:
            allowance.spend(member.size if member.issparse() else 0, members=1)
            members.append((member, _inside(folder, member.name)))
        if data[archive.offset : archive.offset + tarfile.BLOCKSIZE] != bytes(tarfile.BLOCKSIZE):
            raise tarfile.ReadError("it has no end")  # tarfile takes a bad header for one
        for member, path in members:
            (path if member.isdir() else path.parent).mkdir(parents=True, exist_ok=True)
            if member.isfile() and (content := archive.extractfile(member)):
                with open(path, "wb") as file:
                    shutil.copyfileobj(content, file)
            elif member.islnk() and not path.exists():
                os.link(_inside(folder, member.linkname), path)
    # Links come last, so that nothing is written through one.
    links = {path: member.linkname for member, path in members if member.issym()}
    links = {path: target for path, target in links.items() if not os.path.lexists(path)}
    for path, target in links.items():
        path.symlink_to(target)
    # One that leads out would read this machine.
    root = os.path.realpath(folder)
    for path in [p for p in links if not Path(os.path.realpath(p)).is_relative_to(root)]:
        path.unlink()


def _inside(folder: Path, name: str) -> Path:
    path = Path(os.path.normpath(folder.joinpath(*PurePosixPath(name.lstrip("/")).parts)))
    if not path.is_relative_to(os.path.normpath(folder)):
        raise InputError(f"the member {name!r} lies outside the archive")
    return path


@contextmanager
def _blaming_the_archive() -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except _BAD_DATA as error:
        raise InputError(f"the archive is damaged or truncated ({error})") from None
    except _UNREADABLE as error:
        cause = getattr(error, "strerror", None) or error
        raise InputError(f"the archive cannot be unpacked ({cause})") from None
