"""What the `collect_env` of PyTorch or vLLM says of an AMD GPU: only the one in use."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from probe_rocm._pasted.printed import PrintedGpu, isa_in
from probecore import InputError

_MODELS, _RUNTIME, _BUILD = _LABELS = (
    "GPU models and configuration",
    "HIP runtime version",
    "ROCM used to build PyTorch",
)
_NEXT_LABELS = ("Nvidia driver v", "cuDNN version", "HIP runtime v", "MIOpen runtime", "Is XNNPACK")
_VERSION = re.compile(r"([0-9]{1,2})\.([0-9]{1,2})\.([0-9]{1,6})")
_BRANDS = ("AMD ", "Radeon", "Instinct")
_NO_TARGET = "NoGCNArchNameOnOldPyTorch"
_NO_GPU = ("Could not collect", "No CUDA")
_MOST_PIECES = 4
_MOST_REPORTS = 256
_LONGEST = 300


class Environment(NamedTuple):
    gpu: PrintedGpu | None = None
    hip_version: tuple[int, ...] | None = None
    sees_no_gpu: bool = False
    is_cut: bool = False


class _Field(NamedTuple):
    pieces: list[str]  # of its value, one for each line that it is wrapped over
    width: int
    is_closed: bool  # by the label that comes next

    @property
    def value(self) -> str:
        return "".join(self.pieces).strip()


def environment_in(lines: Sequence[str]) -> Environment | None:
    """None unless the text has the report of a build for ROCm."""
    fields: dict[str, list[_Field]] = {label: [] for label in _LABELS}
    widest = 0  # only a line that is narrower than another is known not to be clipped
    for at, line in enumerate(lines):
        if (text := line.lstrip()).startswith(_LABELS):
            label, colon, value = text[:_LONGEST].partition(":")
            found = fields.get(label.rstrip())
            if colon and found is not None and len(found) < _MOST_REPORTS:
                found.append(_field(line, value, lines[at + 1 : at + 1 + _MOST_PIECES]))
        if text.startswith((*_LABELS, "Python version", "Python platform", "GCC version")):
            widest = max(widest, len(line.rstrip()))
    builds = [field for field in fields[_BUILD] + fields[_RUNTIME] if field.value[:1].isdigit()]
    models = list(filter(_is_amds, fields[_MODELS]))
    if not models:
        if not builds or not (fields[_MODELS] or (fields[_BUILD] and fields[_RUNTIME])):
            return None
        sees_none = any(field.value.startswith(_NO_GPU) for field in fields[_MODELS])
        return Environment(sees_no_gpu=sees_none, is_cut=not sees_none)
    gpu, is_cut = _one_of([_gpu(field, widest) for field in models])
    # The GPU's line is the longer, so the version is not clipped unless that is.
    versions = set() if is_cut else set(map(_version, fields[_RUNTIME])) - {None}
    return Environment(gpu, versions.pop() if len(versions) == 1 else None, is_cut=is_cut)


def _field(line: str, value: str, following: Sequence[str]) -> _Field:
    width, indent = len(line.rstrip()), line.removesuffix(line.lstrip())
    for count, each in enumerate(following):
        if each.lstrip().startswith(_NEXT_LABELS):
            rest = [
                piece.removeprefix(indent)[:_LONGEST]
                for piece in following[:count]
                if piece.strip()
            ]
            return _Field([value, *rest], width, True)
    return _Field([value], width, False)


def _is_amds(field: _Field) -> bool:
    value = field.value
    return value.startswith(_BRANDS) or "(gfx" in value or _NO_TARGET in value


def _version(field: _Field) -> tuple[int, ...] | None:
    found = _VERSION.fullmatch(field.value)
    return tuple(map(int, found.groups())) if found and field.is_closed else None


def _gpu(field: _Field, widest: int) -> tuple[PrintedGpu, bool]:
    """And whether its line is cut."""
    name, bracket, target = field.value.partition("(gfx")
    if bracket:
        is_ended = ")" in target
    else:
        name, mark, _ = name.partition(_NO_TARGET[:8])
        is_ended = bool(mark) or (field.is_closed and field.width < widest - 1)
    # A break with no space beside it may have been inside a word, or between two.
    first, *rest = field.pieces
    is_split = len(first.lstrip()) < len(name.rstrip()) and not all(
        piece.endswith(" ") or following.startswith(" ")
        for piece, following in zip(field.pieces, rest, strict=False)
    )
    has_name = bool(bracket or is_ended) and not (is_split or "..." in name or "…" in name)
    gpu = PrintedGpu(
        isa=isa_in("gfx" + "".join(target.split())),
        name=" ".join(name.split()).removesuffix(" (") or None if has_name else None,
    )
    return gpu, not (is_ended and has_name)


def _one_of(found: Sequence[tuple[PrintedGpu, bool]]) -> tuple[PrintedGpu, bool]:
    processors = {gpu.processor for gpu, _ in found if gpu.processor}
    if len(processors) > 1:
        raise InputError(
            "this text has collect_env's output from two machines, or under two settings: "
            f"it names {' and '.join(sorted(processors)[:2])}; keep one of them"
        )
    return min(found, key=lambda each: (each[0].isa is None, each[1]))
