"""Holding a package's tags and binaries against a host's system, CPU and C library."""

import os
import re
import sys
from collections.abc import Iterable, Iterator, Sequence

from probecore._check.check import check
from probecore._check.packages.model import Binary, Finding, Label, Platform
from probecore._formats.libraries import is_of_the_system, is_optional
from probecore._host.loader import loader_finds
from probecore._model.inventory import Inventory
from probecore._model.requirements import RequiredCapabilities
from probecore._model.words import some_of

_SAME_MACHINE = {"x86": "i686", "i386": "i686", "armv6l": "armv7l", "armv8l": "armv7l"}
# By system, the host's machine and the code's: what runs only in a Python of the code's own kind.
_MAY_ALSO_RUN = {
    "linux": {("x86_64", "i686"), ("aarch64", "armv7l")},
    "windows": {("x86_64", "i686"), ("aarch64", "i686"), ("aarch64", "x86_64")},
    "macos": {("aarch64", "x86_64")},
}
_GLIBC_SYMBOL = re.compile(r"GLIBC_([0-9]{1,4}(?:\.[0-9]{1,4})+)")
_GLIBC_ABIS = {"GLIBC_ABI_DT_RELR": "2.36"}


class HostRules:
    """A fact that the source lacks is named in `not_checked`, and changes no answer."""

    def __init__(self, inventory: Inventory, is_this_machine: bool) -> None:
        self.not_checked: list[str] = []
        self._host = inventory.host
        self._cpu = next((device for device in inventory if device.kind == "cpu"), None)
        self._sees_libraries = is_this_machine and sys.platform == "linux"

    def of_label(self, label: Label) -> list[Finding]:
        self.not_checked += label.not_checked
        refusals = [list(self._of_platform(platform)) for platform in label.platforms]
        found = min(
            refusals, key=lambda items: sorted(f.answer == "no" for f in items)[::-1], default=[]
        )
        return found or list(self._of_isa(label.isa_level))

    def of_binary(self, binary: Binary) -> list[Finding]:
        if not (linkage := binary.linkage):
            return []
        self.not_checked.append("CPU instructions that it does not declare")
        if any(version.startswith("GLIBCXX_") for version in linkage.versions):
            self.not_checked.append("the version of the C++ library")
        system = self._system_of(linkage.system)
        if system != linkage.system:
            self.not_checked.append("which system this ELF file is for")
        if found := list(self._of_machine("It is built", system, linkage.machines)):
            return [item._replace(subject=binary, keeps_from_loading=True) for item in found]
        libc = _libc_of(linkage.versions, linkage.needed)
        found = [*self._of_libc("It", libc), *self._of_isa(linkage.isa_level)]
        return [item._replace(subject=binary) for item in found]

    def of_links(self, binary: Binary, names: Sequence[str], is_installed: bool) -> list[Finding]:
        """`names` are the libraries that it links, and that no package at hand has."""
        if not binary.linkage:
            return []
        self.not_checked.append("what it loads, unpacks or compiles at run time")
        if binary.linkage.system != "linux" or not (is_installed and self._sees_libraries):
            if binary.linkage.system != "linux" or not all(map(is_of_the_system, names)):
                self.not_checked.append("libraries that it links from elsewhere")
            return []
        if len(names) < len(binary.needed):
            self.not_checked.append("whether its search paths lead to its libraries")
        origin = binary.folder or ""
        folders = [
            item.replace("${ORIGIN}", origin).replace("$ORIGIN", origin)
            for item in binary.linkage.search_path
        ]
        folders.append(os.path.join(sys.base_prefix, "lib"))  # a conda Python looks there
        lost = [n for n in names if not (is_of_the_system(n) or loader_finds(n, folders))]
        if not lost:
            return []
        text = f"It links {some_of(lost)}, which neither a package nor the system has."
        answer = "yes" if all(map(is_optional, lost)) else "unknown"
        return [
            Finding(
                answer,
                "library",
                f"{text} Install what provides that.",
                binary,
                keeps_from_loading=True,
            )
        ]

    def is_for_another_system(self, binary: Binary) -> bool:
        own = self._host.os
        return bool(binary.linkage and own and self._system_of(binary.linkage.system) != own)

    def _system_of(self, stated: str) -> str:
        """Every ELF file is said to be for Linux, but Android and others load them too."""
        own = self._host.os
        return own if own and stated == "linux" and own not in ("windows", "macos") else stated

    def _of_platform(self, platform: Platform) -> Iterator[Finding]:
        subject = f"Its tag {platform.tag}"
        misfits = list(self._of_machine(f"{subject} is", platform.system, platform.machines))
        yield from misfits
        if all(item.answer != "no" for item in misfits):
            yield from self._of_libc(subject, platform.libc)

    def _of_machine(self, subject: str, system: str, machines: Iterable[str]) -> Iterator[Finding]:
        host, own = self._host, self._host.architecture
        if not host.os:
            self.not_checked.append("the system, which this source does not state")
        elif not host.os.startswith(system):
            text = f"{subject} for {system}; this is {host.os}. Install the build for {host.os}."
            yield Finding("no", "system", text)
            return
        if not own:
            self.not_checked.append("the machine type, which this source does not state")
            return
        pairs = {(_SAME_MACHINE.get(own, own), _SAME_MACHINE.get(name, name)) for name in machines}
        if all(ours != theirs for ours, theirs in pairs):
            text = f"{subject} for {' or '.join(machines)}; this is {own}."
            if pairs & _MAY_ALSO_RUN.get(system, set()):
                yield Finding(
                    "unknown", "machine", f"{text} It runs only in a program of its own kind."
                )
            else:
                yield Finding("no", "machine", f"{text} Install the build for {own}.")

    def _of_libc(self, subject: str, needed: str | None) -> Iterator[Finding]:
        if not needed:
            return
        kind, _, least = needed.partition(" ")
        own_kind, _, own = (self._host.libc or "").partition(" ")
        text = f"{subject} needs {needed}; this has {self._host.libc}."
        if own_kind and own_kind != kind:
            yield Finding("no", "libc", f"{text} Install the build for {own_kind}.")
        elif not _numbers(own):
            self.not_checked.append(f"the version of {kind}, which this source does not state")
        elif _numbers(own) < _numbers(least):
            yield Finding("no", "libc", f"{text} Install an older build, or use a newer system.")

    def _of_isa(self, level: str | None) -> Iterator[Finding]:
        if not level:
            return
        verdict = check(RequiredCapabilities(targets=(level,)), self._cpu) if self._cpu else None
        if verdict is None or verdict.answer == "unknown":
            self.not_checked.append(f"{level}, since this source does not show the CPU's flags")
        elif verdict.missing:
            lacks = "".join(f" ({text})" for item in verdict.missing for text in item.details)
            text = f"It is built for {level}, which this CPU does not run{lacks}."
            yield Finding("no", level, f"{text} Install a build for older CPUs.")


def _libc_of(versions: Iterable[str], needed: Iterable[str]) -> str | None:
    if any(name.startswith("libc.musl") for name in needed):
        return "musl"
    symbols = (_GLIBC_SYMBOL.fullmatch(name) for name in versions)
    numbers = [found[1] for found in symbols if found]
    numbers += (_GLIBC_ABIS[name] for name in versions if name in _GLIBC_ABIS)
    return f"glibc {max(numbers, key=_numbers)}" if numbers else None


def _numbers(version: str) -> list[int]:
    return [int(part) for part in re.findall(r"[0-9]{1,9}", version)]
