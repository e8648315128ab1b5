"""Which paths stand for machines, and what to call those."""

import os
from collections.abc import Container, Iterable

from probecore._model.errors import InputError
from probecore._storage.reading import AnyPath, errors_about

_ROOTS = ("proc", "sys")
_IN_THE_KERNELS = {"bus", "class", "cpuinfo", "devices", "driver", "fs", "kernel", "module", "self"}


def host_paths(paths: Iterable[AnyPath]) -> list[str]:
    """One path for each machine: a folder stands for what is in it, unless it is a dump."""
    found: list[str] = []
    for path in [os.fspath(path) for path in paths]:
        with errors_about(path):
            inside = _walk(path, set()) if path != "-" and os.path.isdir(path) else [path]
            if not inside:
                raise InputError("the folder holds no snapshot, and no proc/ or sys/")
        found += inside
    return list(dict.fromkeys(found))


def _walk(folder: str, visited: set[str]) -> list[str]:
    if (real := os.path.realpath(folder)) in visited:
        return []
    visited.add(real)
    with os.scandir(folder) as listing:
        # Hidden files include the unfinished ones of hosts that are still writing.
        entries = [
            (item.path, item.is_dir())
            for item in listing
            if not item.name.startswith(".")
            and (item.is_file() or item.is_dir() or item.is_symlink())
        ]
    roots = [path for path, is_dir in entries if is_dir and os.path.basename(path) in _ROOTS]
    if roots and not _is_a_fleets(folder, roots):
        return [folder]
    return [
        path
        for entry, is_folder in sorted(entries)
        for path in (_walk(entry, visited) if is_folder else [entry])
    ]


def _is_a_fleets(folder: str, roots: list[str]) -> bool:
    """A fleet may sort its snapshots into folders of any name, even sys."""
    if any(_IN_THE_KERNELS.intersection(os.listdir(root)) for root in roots):
        return False
    names = (name for place in (folder, *roots) for name in os.listdir(place))
    return any(name.endswith((".json", ".json.gz", ".json.xz")) for name in names)


def host_label(name: str | None, path: str, taken: Container[str]) -> str:
    """The host's name, or its file's if it has none. A repeated one gets its path."""
    label = name or os.path.basename(path.rstrip("/" + os.sep)).removesuffix(".json")
    return f"{label} ({path})" if label in taken else label
