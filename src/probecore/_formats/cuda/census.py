"""Counting a library's modules by the targets that each was built for."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import IO

from probecore._formats.cuda.fatbin import ZSTD, Entry, Module
from probecore._formats.cuda.images import has_functions
from probecore._formats.cuda.relinking import relinked_codes
from probecore._formats.cuda.targets import Code
from probecore._model.errors import InputError

MOST_TARGETS = 128
MOST_TARGET_LISTS = 1024

_RELOCATABLE = "__nv_rel"  # Windows cuts `__nv_relfatbin` to eight letters

Targets = frozenset[Code]


@dataclass
class Group:
    """The modules that have one list of targets."""

    first: Module
    count: int = 0
    size: int = 0

    def __post_init__(self) -> None:
        self.last = self.first


class Census:
    """`linked` says that the binary is past its device link, as an object file is not."""

    def __init__(self, stream: IO[bytes], modules: Iterable[Module], *, linked: bool) -> None:
        self.groups: dict[Targets, Group] = {}
        self.codes: set[Code] = set()
        self.in_zstd: set[Code] = set()
        self.not_in_zstd: set[Code] = set()
        self.smallest_cubins: dict[tuple[int, Code], Entry] = {}  # by ABI and target
        self.needs_linking = False
        objects: dict[Targets, Group] = {}
        for module in modules:
            if has_functions(stream, module):
                relocatable = module.section.startswith(_RELOCATABLE)
                self.needs_linking |= relocatable and not linked
                self._count(module, objects if relocatable and linked else self.groups)
        if objects:
            self._add_relinked(objects)

    def _count(self, module: Module, groups: dict[Targets, Group]) -> None:
        targets = frozenset(entry.code for entry in module.entries)
        if targets not in groups:
            groups[targets] = Group(module)
            self.codes |= targets
            if len(self.codes) > MOST_TARGETS or len(groups) > MOST_TARGET_LISTS:
                raise InputError(
                    f"past the limit of {MOST_TARGETS} targets, "
                    f"or of {MOST_TARGET_LISTS} different lists of them (at byte {module.offset})"
                )
        group = groups[targets]
        group.last, group.count = module, group.count + 1
        group.size += max(entry.size for entry in module.entries)
        for entry in module.entries:
            (self.in_zstd if entry.compression == ZSTD else self.not_in_zstd).add(entry.code)
            if entry.abi:
                known = self.smallest_cubins.setdefault((entry.abi, entry.code), entry)
                if entry.inflated < known.inflated:
                    self.smallest_cubins[entry.abi, entry.code] = entry

    def _add_relinked(self, objects: dict[Targets, Group]) -> None:
        """The objects of a device link are no modules: the linker made one of them all.

        Where that one lacks the card, the driver links them again, if every one has code for it.
        """
        relinked = relinked_codes(objects.keys())
        chips = {code.capability for targets in objects for code in targets}
        candidates = [
            targets
            for targets in self.groups
            if all(code.is_cubin and code.capability in chips for code in targets)
        ]
        if candidates:  # the linker's module comes after those that it did not touch
            last = max(candidates, key=lambda targets: self.groups[targets].last.offset)
            self._add(last | relinked, self._take_one(last))
        elif relinked:
            size = sum(group.size for group in objects.values())
            self._add(relinked, Group(next(iter(objects.values())).last, 1, size))
        else:
            for targets, group in objects.items():
                self._add(targets, group)

    def _take_one(self, targets: Targets) -> Group:
        group = self.groups.pop(targets)
        share = group.size // group.count
        if group.count > 1:
            self.groups[targets] = Group(group.first, group.count - 1, group.size - share)
        return Group(group.last, 1, share)

    def _add(self, targets: Targets, more: Group) -> None:
        group = self.groups.setdefault(targets, Group(more.first))
        group.count, group.size = group.count + more.count, group.size + more.size
