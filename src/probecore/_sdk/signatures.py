"""Fill what no driver states from a table of architectures. See docs/reference/signatures.md."""

import math
import os
import re
from collections.abc import Sequence
from contextlib import suppress
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any

from probecore._forks import fork_gate
from probecore._hardware import BUILT_IN_SIGNATURES
from probecore._model import details
from probecore._model.descriptor import HOST_KINDS, DeviceDescriptor
from probecore._model.errors import InputError
from probecore._model.profile import DeviceProfile, with_complete_sources
from probecore._sdk.problems import report_problem
from probecore._storage.folders import signature_file

if TYPE_CHECKING:
    from probecore._hardware.signature_rows import Match, Row

_VARIABLE = "PROBECORE_SIGNATURES"
_MATRIX_UNITS = "supports_tensor_cores"
_GFX_TARGET = r"rocm:(gfx[0-9a-f]+)(:|$)"
_CUDA_TARGET = r"cuda:sm([0-9]{1,2})([0-9])"


# The plugins' files of rows. A worker is told them, which saves it a search of the packages.
plugin_files: ContextVar[Sequence[str]] = ContextVar("plugin_files")


def complete_profile(device: DeviceDescriptor, profile: DeviceProfile) -> DeviceProfile:
    """`profile` with its unknown fields filled from the signature table, and a source for each.

    The user's rows come first, then those that plugins bring, then the built-in ones. The core
    does this after `probe_profile`, so call it only if you need the result sooner.
    """
    users = _user_matches(device)
    plugins, built_in = _plugin_matches(device), _built_in_matches(device)
    for _, row in users:
        profile = _fill(profile, row.facts | row.hints)
    for _, row in plugins:
        profile = _fill(profile, _for_route(row, device, profile))
    for _, row in built_in:
        figures = _for_route(row, device, profile)
        figures.pop(_MATRIX_UNITS, None)
        profile = _fill(profile, figures)
    matches = users + plugins + built_in
    profile = _with_matrix_units(device, profile, matches)
    if matches:
        found = {**profile.details, "signature": _describe(matches, profile)}
        if gfx_target := _gfx_target(matches):
            found.setdefault("gfx_target", gfx_target)
        if capability := _compute_capability(matches, profile):
            found.setdefault("compute_capability", capability)
        profile = profile.updated("table", details=found)
    return with_complete_sources(profile)


def architecture_by_ids(
    vendor_id: int, device_id: int
) -> tuple[str | None, tuple[str, ...] | None]:
    """The family and the targets of a PCI product, each from the first row that gives it.

    A file that cannot be used is passed over in silence, since the backends report it.
    """
    with fork_gate:
        from probecore._hardware import architectures, signature_rows

    card = DeviceDescriptor(
        backend="", device_index=0, hardware_sku="", vendor_id=vendor_id, device_id=device_id
    )
    matches: list[Match] = []
    for path in (signature_file(), *_files_of_plugins()):
        with suppress(InputError):
            matches += signature_rows.matching(signature_rows.read(path), card)
    if vendor_id in BUILT_IN_SIGNATURES:
        with suppress(InputError):
            matches += architectures.architecture_of(card)
    return _family(matches), _targets(matches)


def files_of_rows() -> list[str]:
    """In a worker, every file that `complete_profile` may read."""
    return [signature_file(), *plugin_files.get(), *dict.fromkeys(BUILT_IN_SIGNATURES.values())]


def _user_matches(device: DeviceDescriptor) -> "list[Match]":
    path = signature_file()
    if not os.environ.get(_VARIABLE) and not os.path.exists(path):
        return []
    return _matches_in(path, device, f"Correct the file, or point {_VARIABLE} at another.")


def _plugin_matches(device: DeviceDescriptor) -> "list[Match]":
    fix = "Upgrade the plugin that brought this file, or report this to its authors."
    return [match for path in _files_of_plugins() for match in _matches_in(path, device, fix)]


def _files_of_plugins() -> Sequence[str]:
    if (paths := plugin_files.get(None)) is not None:
        return paths
    with fork_gate:
        from probecore._discovery.plugins import installed

    return installed().signature_files


def _matches_in(path: str, device: DeviceDescriptor, fix: str) -> "list[Match]":
    with fork_gate:
        from probecore._hardware import signature_rows  # slow to import, and CPUs rarely need it

    try:
        return signature_rows.matching(signature_rows.read(path), device)
    except InputError as error:
        report_problem("bad_signatures", f"{path}: {error}", f"{fix} None of its rows is used.")
        return []


def _built_in_matches(device: DeviceDescriptor) -> "list[Match]":
    """A CPU gets none: it may share its name with the GPU on its chip."""
    if device.kind in HOST_KINDS:
        return []
    with fork_gate:
        from probecore._hardware.architectures import architecture_of

    return architecture_of(device)


def _with_matrix_units(
    device: DeviceDescriptor, profile: DeviceProfile, matches: "list[Match]"
) -> DeviceProfile:
    """Where matrix instructions run, say whether units run them. No driver tells the two apart."""
    if not details.runs_matrix_ops(profile):
        return profile
    stated = (row.facts[_MATRIX_UNITS] for _, row in matches if _MATRIX_UNITS in row.facts)
    source, has_units = "table", next(stated, None)
    if has_units is None and device.kind == "software":
        source, has_units = "derived", False
    if has_units in (None, profile.supports_tensor_cores):
        return profile
    runs = {**profile.details, details.RUNS_MATRIX_OPS.name: True}
    return profile.updated(source, supports_tensor_cores=has_units, details=runs)


def _for_route(row: "Row", device: DeviceDescriptor, profile: DeviceProfile) -> dict[str, Any]:
    """An architecture's figures, less those that this route cannot use or contradicts."""
    figures = row.facts | row.hints
    if width := figures.pop("subgroup_size", None):
        stated = {device.subgroup_width, profile.subgroup_size, *(profile.subgroup_sizes or ())}
        if profile.supports_subgroup_ops and stated <= {width, None}:
            figures |= {"subgroup_size": width, "subgroup_sizes": (width,)}
    if (tile := figures.get("ideal_workgroup_tile")) and not tile_fits(tile, profile):
        del figures["ideal_workgroup_tile"]
    return figures


def tile_fits(tile: tuple[int, int, int], profile: DeviceProfile) -> bool:
    axes = zip(tile, profile.max_workgroup_size or tile, strict=True)
    invocations = profile.max_invocations_per_workgroup
    return all(size <= limit for size, limit in axes) and (
        invocations is None or math.prod(tile) <= invocations
    )


def _fill(profile: DeviceProfile, figures: dict[str, Any]) -> DeviceProfile:
    unknown = {name: value for name, value in figures.items() if getattr(profile, name) is None}
    return profile.updated("table", **unknown)


def _family(matches: "list[Match]") -> str | None:
    return next((row.family for _, row in matches if row.family), None)


def _targets(matches: "list[Match]") -> tuple[str, ...] | None:
    return next((row.targets for _, row in matches if row.targets), None)


def _gfx_target(matches: "list[Match]") -> str | None:
    """AMD's name for the chip, which no graphics API states."""
    found = (re.match(_GFX_TARGET, target) for target in _targets(matches) or ())
    return next((match[1] for match in found if match), None)


def _compute_capability(matches: "list[Match]", profile: DeviceProfile) -> tuple[int, int] | None:
    """For a CUDA device of which only the name or the product id was recorded."""
    if "cuda" not in (profile.kernel_formats or ()):
        return None
    found = (re.fullmatch(_CUDA_TARGET, target) for target in _targets(matches) or ())
    return next(((int(match[1]), int(match[2])) for match in found if match), None)


def _describe(matches: "list[Match]", profile: DeviceProfile) -> dict[str, Any]:
    way, first = matches[0]
    rows = [row for _, row in matches]
    hints = {name for row in rows for name in row.hints if profile.sources.get(name) == "table"}
    return {
        "id": first.id,
        "family": _family(matches),
        "matched_by": way,
        "rows": [row.id for row in rows],
        "hints": sorted(hints),
    }
