"""Other machines, from whatever `--from` takes."""

import os
from collections.abc import Callable, Iterable, Iterator

import msgspec

from probecore._discovery.plugins import choose_backends
from probecore._model.errors import InputError
from probecore._model.inventory import (
    Document,
    Inventory,
    from_document,
    only_backends,
)
from probecore._model.origin import remember_source
from probecore._saved.paths import host_paths
from probecore._saved.reading import read_each
from probecore._saved.sharing import Pool
from probecore._storage.reading import AnyPath


def load(path: AnyPath) -> Inventory:
    """One other machine, from anything that `--from` takes. Raises `InputError`."""
    paths = host_paths([path])
    found = load_all(paths) if len(paths) == 1 else []
    if len(found) != 1:
        held = f"{len(found)} machines" if found else f"{len(paths)} files"
        raise InputError(
            f"{os.fspath(path)}: holds {held}, but one machine is wanted. "
            "Name one, or join the texts of one machine in one file"
        )
    return found[0]


def load_all(
    paths: AnyPath | Iterable[AnyPath], on_error: Callable[[InputError], object] | None = None
) -> list[Inventory]:
    """Many machines, from files and folders of them.

    A file that cannot be read raises `InputError`, or is passed to `on_error` and skipped.
    """
    inventories = []
    for _, result in read_inventories([paths] if isinstance(paths, (str, os.PathLike)) else paths):
        if isinstance(result, Inventory):
            inventories.append(result)
        elif on_error:
            on_error(result)
        else:
            raise result
    return inventories


def with_backends(wanted: str | Iterable[str] | None, *inventories: Inventory) -> list[Inventory]:
    """Each inventory with only the `wanted` backends. A name that none of them has is an error."""
    if wanted is None:
        return list(inventories)
    known = sorted({backend.name for inventory in inventories for backend in inventory.backends})
    names = choose_backends(wanted, known)
    return [only_backends(inventory, names) for inventory in inventories]


def read_inventories(paths: Iterable[AnyPath]) -> Iterator[tuple[str, Inventory | InputError]]:
    pool = Pool()

    def build(document: Document) -> Inventory:
        host = msgspec.structs.replace(document.host)  # documents without one share the default
        return from_document(msgspec.structs.replace(pool.shared(document), host=host))

    for name, result in read_each(host_paths(paths), Document, build):
        if isinstance(result, Inventory):
            remember_source(result.host, name)
        yield name, result
