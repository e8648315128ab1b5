"""The tokens that a device admits, and those that cannot be judged.

A token is `rocm:` and an LLVM target id. The loader wants an equal processor. A mode that the code
leaves out matches either, and one that it states must be the device's.
"""

from collections.abc import Iterator
from itertools import product
from typing import NamedTuple

from probe_rocm import _processors

_FIRST_HIP_WITH_GENERICS = (6, 4)
_PORTABLE = "rocm:amdgcnspirv"  # it needs a HIP that can compile it, which we do not ask
_KEPT_APART_BY_DEBIAN = ("gfx9-4-generic", "gfx11-generic")


class Isa(NamedTuple):
    """What the loader takes a device for. `modes` has `+`, `-` or, if unknown, None by feature."""

    processor: str
    modes: dict[str, str | None]

    @classmethod
    def parse(cls, target_id: str) -> "Isa":
        processor, *modes = target_id.split(":")
        return cls(processor, {mode[:-1]: mode[-1:] for mode in sorted(modes)})

    def __str__(self) -> str:
        known = (feature + sign for feature, sign in self.modes.items() if sign)
        return ":".join([self.processor, *known])


class Loader(NamedTuple):
    version: tuple[int, ...] | None = None  # of HIP
    is_debians: bool = False  # it is patched to load a relative's code
    is_broken: bool = False
    caveat: str | None = None  # why it was not asked
    lists_generics: bool = False  # ROCr names the generic target among the device's own


def judge_targets(isa: Isa, silicon: str | None, loader: Loader) -> tuple[list[str], list[str]]:
    """The admitted tokens, best first, and the unknown ones. `silicon` is the real processor."""
    admitted: list[str] = []
    unknown: list[str] = []
    for processor, runs in _processors_loaded(isa.processor, silicon, loader).items():
        for modes, match in _mode_choices(isa):
            token = ":".join(["rocm", processor, *modes])
            (admitted if runs and match and not loader.is_broken else unknown).append(token)
    return admitted, [*unknown, _PORTABLE]


def runs_code_for(processor: str, silicon: str | None) -> bool:
    """An override makes the loader take any processor's code, whether or not it works."""
    family = _processors.family_of(processor)
    is_uniform = family in _processors.UNIFORM_FAMILIES
    return processor == silicon or (is_uniform and family == _processors.family_of(silicon))


def _processors_loaded(processor: str, silicon: str | None, loader: Loader) -> dict[str, bool]:
    """Those whose code may be loaded, and whether it is certain to load and run."""
    loaded = {processor: runs_code_for(processor, silicon)}
    family = _processors.family_of(processor)
    if loader.version is None or loader.version >= _FIRST_HIP_WITH_GENERICS:
        if family:
            is_seen = bool(loader.version) or loader.lists_generics
            loaded[family] = is_seen and family == _processors.family_of(silicon)
        elif not _processors.is_known(processor):
            loaded |= dict.fromkeys(_processors.possible_families(processor), False)
    if loader.is_debians and family and family not in _KEPT_APART_BY_DEBIAN:
        loaded |= dict.fromkeys(_processors.other_steppings(processor, family), False)
    return loaded


def _mode_choices(isa: Isa) -> Iterator[tuple[list[str], bool]]:
    """Each set of modes that may match, the fullest first, and whether it is certain to."""
    choices = [
        [*((feature + sign, bool(known)) for sign in known or "+-"), ("", True)]
        for feature, known in isa.modes.items()
    ]
    for chosen in product(*choices):
        yield [mode for mode, _ in chosen if mode], all(certain for _, certain in chosen)
