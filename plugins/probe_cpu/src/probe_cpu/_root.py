"""Where `/proc` and `/sys` are read from: this machine, or a folder captured on another."""

import os
import re
from abc import ABC, abstractmethod

from probe_cpu._failures import Failures
from probecore.hookspecs import Dump

_PADDING = " \t\n\0"
_LIST_OF_FLAGS = re.compile(r"(flags|Features|isa)\s*:")


class Root(ABC):
    """Paths are absolute, as the machine itself would spell them."""

    def __init__(self, failures: Failures | None = None) -> None:
        self.failures = Failures() if failures is None else failures

    def read(self, path: str) -> str | None:
        """A file's text, or `None` if it is absent or joins the `failures`."""
        return self.failures.attempt(path, lambda: self._text(path).strip(_PADDING))

    def names(self, path: str) -> list[str]:
        """The entries of a folder, if any."""
        return self.failures.attempt(path, lambda: self._names(path)) or []

    @abstractmethod
    def _text(self, path: str) -> str: ...

    @abstractmethod
    def _names(self, path: str) -> list[str]: ...


class LiveRoot(Root):
    def _text(self, path: str) -> str:
        with open(path, "rb", buffering=0) as file:
            return file.readall().decode(errors="replace")

    def _names(self, path: str) -> list[str]:
        return os.listdir(path)


class FolderRoot(Root):
    """A link that leads out of the folder counts as absent: it would read this machine."""

    def __init__(self, dump: Dump) -> None:
        super().__init__()
        self.has_cut_flags = False  # a part of the list would pass for the whole
        self._dump = dump
        self._folder = os.path.join(os.path.realpath(dump.path), "")
        self.has_sys = (dump.path / "sys").is_dir() and not (dump.path / "sys").is_symlink()

    def _text(self, path: str) -> str:
        try:
            text = self._dump.read_text(self._resolve(path).removeprefix(self._folder))
        except ValueError as error:
            raise FileNotFoundError(path) from error
        whole_lines, _, last = text.rpartition("\n")
        # A pasted excerpt may end there too, but comes with no sys/.
        if _LIST_OF_FLAGS.match(last) and self.has_sys:
            self.has_cut_flags = True
            return whole_lines
        return text

    def _names(self, path: str) -> list[str]:
        return os.listdir(self._resolve(path))

    def _resolve(self, path: str) -> str:
        real = os.path.realpath(self._folder + path.lstrip("/"))
        if not real.startswith(self._folder):
            raise FileNotFoundError(path)
        return real


class CpuinfoRoot(Root):
    """A machine of which only `/proc/cpuinfo` was kept."""

    def __init__(self, text: str) -> None:
        super().__init__()
        self._cpuinfo = text

    def _text(self, path: str) -> str:
        if path != "/proc/cpuinfo":
            raise FileNotFoundError(path)
        return self._cpuinfo

    def _names(self, path: str) -> list[str]:
        return []
