"""Sorting what was found in a package into its binaries and its loose kernels."""

import os
import re
from collections.abc import Iterable, Sequence

from probecore._check.packages.labels import conda_label, conda_record, wheel_label
from probecore._check.packages.links import names_of
from probecore._check.packages.model import Binary, Label, Package
from probecore._check.reading import was_not_read
from probecore._check.variants import is_in_library
from probecore._containers.linkage import linkage_of
from probecore._containers.source import DamagedContainer, Source
from probecore._formats.libraries import needs_of_conda_dependency, with_own_runtime
from probecore._model.errors import InputError
from probecore._model.requirements import Kernel

_WHEEL_METADATA = re.compile(r"[^/]+\.dist-info/(METADATA|WHEEL)")
_OUR_PLUGIN = re.compile(r"probecore[-_]\w+")
_CONDA_METADATA = "info/index.json"
_LONGEST_METADATA = 1 << 20
_STATIC = (".a", ".lib")


class Archive:
    """Notes an archive's metadata and binaries, as the scanner shows it each member."""

    def __init__(self, path: str) -> None:
        self.binaries: list[Binary] = []
        self._name = os.path.basename(path)
        self._metadata: dict[str, bytes] = {}
        self._conda_label: Label | None = None
        self._has_members = False

    def visit(self, member: Source) -> None:
        self._has_members = True
        if found := _WHEEL_METADATA.fullmatch(member.name):
            self._metadata.setdefault(found[1], _opening(member))
        elif member.name == _CONDA_METADATA:
            try:
                self._conda_label = conda_label(conda_record(_opening(member)))
            except InputError as error:
                raise DamagedContainer(str(error)) from None
        elif linkage := linkage_of(member):
            self.binaries.append(Binary(member.name, member.size, linkage))

    def label(self, has_kernels: bool) -> Label | None:
        """None if it is just an archive of kernels, or holds nothing that runs."""
        if self._conda_label:
            return self._conda_label
        is_a_wheel = self._name.lower().endswith(".whl") and self._has_members
        if self._metadata or (is_a_wheel and (has_kernels or self.binaries)):
            parts = (self._metadata.get(name, b"") for name in ("METADATA", "WHEEL"))
            return wheel_label(self._name, *parts)
        return Label(self._name) if self.binaries else None


def _opening(member: Source) -> bytes:
    with member.open() as stream:
        return stream.read(_LONGEST_METADATA)


def package_of(
    label: Label, file: str, binaries: Iterable[Binary], kernels: Iterable[Kernel]
) -> Package:
    """`kernels` are those that no binary has yet. Each goes to the one that its `member` names."""
    if _OUR_PLUGIN.fullmatch(label.name):  # it runs each of its kernels only where that fits
        unchecked = (*label.not_checked, "the kernels with which probecore measures")
        label, kernels = label._replace(not_checked=unchecked), ()
    by_path = {binary.path: binary for binary in binaries}
    package = Package(label, file, [])
    for kernel in kernels:
        path = kernel.member or ""
        if was_not_read(kernel) and not kernel.language:
            package.doubts += (
                f"{text[0].upper()}{text[1:]}." for text in kernel.requires.unresolved
            )
        elif path in by_path or (is_in_library(kernel) and not path.endswith(_STATIC)):
            by_path.setdefault(path, Binary(path, 0, None)).kernels.append(kernel)
        else:  # nothing loads a static library, so it decides only if it is all there is
            package.loose.append(kernel)
    use_own_runtime(list(by_path.values()))
    package.binaries = [*by_path.values(), *_stated_needs(label, file)]
    return package


def use_own_runtime(binaries: Sequence[Binary]) -> None:
    own = {name for binary in binaries for name in names_of(binary)}
    for binary in binaries:
        brought = [name for name in binary.needed if name.lower() in own]
        binary.kernels = [with_own_runtime(kernel, brought) for kernel in binary.kernels]


def _stated_needs(label: Label, file: str) -> list[Binary]:
    needs = dict.fromkeys(filter(None, map(needs_of_conda_dependency, label.dependencies)))
    kernels = [
        Kernel(file=file, entry_point=label.name, language=item.language, requires=item)
        for item in needs
    ]
    return [Binary("its metadata", 0, None, kernels)] if kernels else []
