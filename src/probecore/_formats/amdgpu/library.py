"""One result for a library, an object file or a static library, from all of its bundles."""

import re
from collections.abc import Iterable, Iterator
from typing import IO

from probecore._containers import elf_dynamic
from probecore._containers.source import DamagedContainer, Source
from probecore._containers.spans import Span, read_at
from probecore._formats.amdgpu import features, results
from probecore._formats.amdgpu.bundle import Bundle, Contents
from probecore._formats.amdgpu.loose import loose_code
from probecore._formats.amdgpu.recognise import is_bundle, is_code_object
from probecore._formats.amdgpu.targets import Target
from probecore._formats.offload import (
    BUNDLE_SECTION,
    Binary,
    binaries_in,
    libraries_needed,
    packaged_images,
)
from probecore._model.errors import InputError
from probecore._model.requirements import Kernel

MOST_BUNDLES = 100_000
MOST_TARGETS = 256
MOST_TARGET_LISTS = 256

# A DLL keeps eight letters of a section's name.
_CODE = (".hip_fatbin", ".hip_fat")
_REGISTRATIONS = {".hipFatBinSegment", ".hipFatB"}
_KPACK = {".rocm_kpack_ref", ".kpackrf"}
_UNLINKED = re.compile(rf"{BUNDLE_SECTION}([a-z0-9]+)-(?:amdgcn|spirv64)-amd-amdhsa-*(.*)")
_HIP = re.compile(r"libamdhip64\.so\.([1-9][0-9]?)|amdhip64_([1-9][0-9]?)\.dll", re.IGNORECASE)
_MOST_REASONS = 4


class Findings:
    """What a file's bundles hold, and what of it could not be read."""

    def __init__(self) -> None:
        self.places: dict[frozenset[Target], list[str]] = {}
        self.versions: set[int] = set()
        self.unread: dict[str, None] = {}
        self.count = 0

    def add_bundles(self, stream: IO[bytes], span: Span, owner: str = "") -> None:
        """They follow each other, with zeros between."""
        position, limit = span.offset, span.offset + span.size
        while (position := _skip_zeros(stream, position, limit)) < limit:
            place = f"the bundle at byte {position}{f' (in {owner})' if owner else ''}"
            self.count += 1
            try:
                if not is_bundle(read_at(stream, position, 32)):
                    raise InputError("it is no kind of offload bundle that probecore knows")
                bundle = Bundle(stream, position, limit)
                self._add(bundle.contents(), place)
            except InputError as error:
                self.unread[f"not read: {place}: {error}"] = None
                return
            position = bundle.end
            if self.count > MOST_BUNDLES or len(self.places) > MOST_TARGET_LISTS:
                raise InputError(
                    f"past the limit of {MOST_BUNDLES} bundles, or of "
                    f"{MOST_TARGET_LISTS} different lists of targets (at byte {position})"
                )

    def add_loose(self, found: Iterable[Contents]) -> None:
        """The program chooses among them, so they are builds of one thing."""
        targets: set[Target] = set()
        versions: set[int] = set()
        for contents in found:
            if contents.is_bitcode:
                self._add(contents, "")
            elif not contents.is_empty:
                targets |= contents.targets
                versions.update(filter(None, [contents.version]))
        self._add(Contents(frozenset(targets), min(versions, default=None)), "its data")

    def kernel(self, name: str | None, needs: list[str], *not_checked: str) -> Kernel:
        targets = frozenset[Target]().union(*self.places)
        if len(targets) > MOST_TARGETS:
            raise InputError(f"past the limit of {MOST_TARGETS} targets")
        gaps = [features.of_gap(*item, targets) for item in self.places.items()]
        return results.amd_kernel(
            name,
            targets,
            self.versions,
            features=[*needs, *filter(None, gaps)],
            unresolved=list(self.unread)[:_MOST_REASONS],
            not_checked=[results.NEEDS_OF_EACH_KERNEL, *not_checked] if targets else not_checked,
        )

    def _add(self, contents: Contents, place: str) -> None:
        if contents.is_bitcode:
            self.unread[results.bitcode_for(map(str, contents.targets))] = None
        # A source file with no kernel gets a bundle too, often for the compiler's default chip.
        elif contents.targets and not contents.is_empty:
            self.places.setdefault(contents.targets, []).append(place)
            self.versions.update(filter(None, [contents.version]))


def scan_library(source: Source) -> list[Kernel]:
    findings, unsearched = Findings(), results.CODE_ELSEWHERE
    try:
        with source.open() as stream:
            for binary in binaries_in(source, stream):
                _read_binary(binary, stream, findings)
            # Beside registered code, loose objects are fast paths for single chips.
            if not (findings.places or findings.unread):
                findings.add_loose(loose_code(source, stream))
                unsearched = results.LOOSE_CODE
    except DamagedContainer:
        if findings.count or findings.unread:  # else it may be data that only starts as `ar` does
            raise
    needs = _runtime_needs(source)
    if not (findings.places or findings.unread or needs):
        return []
    return [findings.kernel(None, needs, unsearched)]


def _read_binary(binary: Binary, stream: IO[bytes], findings: Findings) -> None:
    count = findings.count
    for section in binary.sections:
        if section.name in _CODE:
            findings.add_bundles(stream, section, binary.span.name)
    findings.unread |= dict.fromkeys(_unreadable(binary, stream, findings.count > count))


def _unreadable(binary: Binary, stream: IO[bytes], has_bundles: bool) -> Iterator[str]:
    names = {section.name for section in binary.sections}
    unlinked = list(filter(None, map(_UNLINKED.fullmatch, sorted(names))))
    if of_hip := [found[2] for found in unlinked if found[1].startswith("hip")]:
        yield results.bitcode_for(of_hip)
    others = [found[2] for found in unlinked if not found[1].startswith("hip")]
    others += [arch for triple, arch in packaged_images(binary, stream) if "-amd-" in triple]
    if others:
        yield results.offload_images_for(others)
    if is_code_object(binary.head):
        yield results.NOT_LINKED
    if names & _KPACK:
        yield results.IN_KPACK
    elif not (has_bundles or unlinked or others) and names & {*_REGISTRATIONS, *_CODE}:
        yield results.MOVED_OUT


def _runtime_needs(source: Source) -> list[str]:
    found = next(filter(None, map(_HIP.fullmatch, libraries_needed(source))), None)
    if not found:
        return []
    # Windows looks beside a DLL first.
    return [features.of_runtime(found[1] or found[2], not found[1] or _looks_nearby(source))]


def _looks_nearby(source: Source) -> bool:
    with source.open() as stream:
        return any("ORIGIN" in path for path in elf_dynamic.Image(source, stream).search_path())


def _skip_zeros(stream: IO[bytes], position: int, limit: int) -> int:
    while position < limit and (data := read_at(stream, position, min(8192, limit - position))):
        if rest := data.lstrip(b"\0"):
            return position + len(data) - len(rest)
        position += len(data)
    return limit
