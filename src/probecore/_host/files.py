"""A Linux machine's `/sys` and `/proc`: this one's, or a copy that was captured on another."""

import errno
import os
import stat
from collections.abc import Callable
from typing import TypeVar

from probecore._model.inventory import Problem
from probecore._model.words import encodable_text, some_of

T = TypeVar("T")

_LARGEST_FILE = 1 << 16  # the kernel's attributes are one page each
# How the kernel says that an attribute does not apply to a device.
_DOES_NOT_APPLY = (errno.EINVAL, errno.ENODATA, errno.ENOSYS, errno.EOPNOTSUPP)


class MachineFiles:
    """The files of this machine or, given a `folder` with `sys/` in it, of a captured one.

    Paths are absolute, as the machine itself spells them. Nothing raises: a file that cannot be
    used gives None, and is named in `problems()`. A link that leads out of the folder counts as
    absent, since it would read this machine instead.
    """

    def __init__(self, folder: str | os.PathLike[str] | None = None) -> None:
        self._root = "" if folder is None else os.path.realpath(folder).rstrip(os.sep)
        self._is_live = folder is None
        self._faults: dict[tuple[str, str, bool], list[str]] = {}

    def read(self, path: str, parse: Callable[[str], T], *, needed: bool = False) -> T | None:
        """`parse` of the file's text, up to 64 KiB. It raises `ValueError` for a damaged one.

        An absent file is a problem only if it is `needed`. The loss of such a file may hide a
        device.
        """
        try:
            return parse(self._text(path))
        except ValueError:
            self._note("bad_input", "cut short or damaged", path, needed)
        except OSError as error:
            self._note_error(error, path, needed)
        return None

    def names(self, path: str) -> list[str] | None:
        """The sorted entries of a folder. None if there is none, or if it cannot be read."""
        try:
            return sorted(os.listdir(self._on_disk(path)))
        except (FileNotFoundError, NotADirectoryError, ValueError):  # the last for a NUL in it
            return None
        except OSError as error:
            self._note_error(error, path, needed=True)
            return None

    def link(self, path: str) -> str | None:
        """What a symbolic link holds, whether or not that exists. None for anything else."""
        folder, _, name = path.rpartition("/")
        try:
            return encodable_text(os.readlink(os.path.join(self._on_disk(folder), name)))
        except (OSError, ValueError):
            return None

    def problems(self) -> list[Problem]:
        """One for each cause, however many files it spoiled."""
        return [
            Problem(
                code=code,
                message=f"{some_of(paths)}: {cause}",
                fix=self._fix(code),
                may_hide_devices=needed or None,
            )
            for (code, cause, needed), paths in self._faults.items()
        ]

    def _text(self, path: str) -> str:
        on_disk = self._on_disk(path)
        if not stat.S_ISREG(os.stat(on_disk).st_mode):  # opening a pipe could block for ever
            raise ValueError(path)
        with open(on_disk, "rb") as file:
            return file.read(_LARGEST_FILE).decode(errors="replace")

    def _on_disk(self, path: str) -> str:
        if self._is_live:
            return path
        real = os.path.realpath(self._root + path)
        if not real.startswith(self._root + os.sep):
            raise FileNotFoundError(errno.ENOENT, path)
        return real

    def _note_error(self, error: OSError, path: str, needed: bool) -> None:
        if isinstance(error, FileNotFoundError | NotADirectoryError):
            if needed:
                self._note("missing_file", "absent", path, needed)
        elif needed or error.errno not in _DOES_NOT_APPLY:
            code = "no_access" if isinstance(error, PermissionError) else "read_error"
            self._note(code, f"cannot be read ({error.strerror})", path, needed)

    def _note(self, code: str, cause: str, path: str, needed: bool) -> None:
        shown = encodable_text(path if self._is_live else path.lstrip("/"))
        self._faults.setdefault((code, cause, needed), []).append(shown)

    def _fix(self, code: str) -> str:
        if code == "no_access":
            return "Allow this user, container or sandbox to read it."
        if self._is_live:
            return "Try again. If it lasts, look for the device in the kernel's log."
        return "Capture the tree again. Until then, what it would say is unknown."
