"""Measuring what is not stored yet, and looking up the winner."""

import math
import os
import warnings
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import msgspec

from probecore._dispatch import store
from probecore._dispatch.choosing import CRITERIA, backend_of, choose, results_by_size, routes
from probecore._dispatch.dtypes import dtype_name, tolerance_of
from probecore._dispatch.sizes import LARGEST_RATIO, Size, SizeIndex, as_size
from probecore._forks import fork_gate
from probecore._model.errors import InputError
from probecore._model.inventory import Inventory, require_inventory
from probecore._model.ranking import DispatchResult
from probecore._probe.api import probe
from probecore._storage.folders import data_folder

# The winner at each measured size, and the index of those sizes.
_Winners = tuple[dict[Size, DispatchResult | None], SizeIndex]


class DispatchTable:
    """Times your kernels once for each class of device, and tells you which to call.

    `inventory` is this machine's by default. Results are kept in `folder`, by default in the
    user's data folder. A lookup takes a measured size that is, in every dimension, `within` this
    factor of the size asked for.
    """

    def __init__(
        self,
        inventory: Inventory | None = None,
        *,
        folder: str | os.PathLike[str] | None = None,
        within: float = 4,
    ) -> None:
        require_inventory(inventory)
        if not (isinstance(within, (int, float)) and 1 <= within <= LARGEST_RATIO):
            raise InputError(f"within is a factor from 1 to {LARGEST_RATIO}, not {within!r}")
        self._inventory = probe() if inventory is None else inventory
        folder = os.path.join(data_folder(), "dispatch") if folder is None else folder
        self._folder = os.path.abspath(os.path.expanduser(folder))
        self._within = within
        self._tables: dict[tuple[str, str], store.StoredTable | None] = {}
        self._winners: dict[tuple[str, object, str], _Winners] = {}

    def measure(
        self,
        operation: str,
        dtype: object,
        sizes: Iterable[int | tuple[int, ...]],
        *,
        inputs: Callable[[Any], object],
        reference: Callable[..., object],
        candidates: Mapping[str, Callable[..., object]],
        version: str = "",
        tolerance: float | None = None,
        refresh: bool = False,
    ) -> tuple[DispatchResult, ...]:
        """Check and time what is not stored yet, and return every result at these sizes.

        `inputs(size)` gives the arguments, and `reference(*arguments)` the right output.
        `candidates` maps `backend` or `backend/name` to `function(device, *arguments)`, the
        preferred first. A function returns its output or, after set-up that is not to be timed,
        a function without arguments that does. A new `version`, or `refresh`, measures again.
        """
        _require_functions(inputs, reference, candidates)
        settings = _settings(operation, dtype, tuple(candidates), version, tolerance)
        wanted = _distinct_sizes(sizes)
        self._warn_of_unknown_backends(settings.variants)
        table = store.read(self._folder, operation, settings.dtype)
        if table is None or msgspec.structs.replace(table, results=()) != settings:
            table = store.update(self._folder, settings)
        self._remember(table)
        for size, as_given in wanted.items():
            stored = set() if refresh else {entry.key for entry in table.results}
            trial = None
            for variant, device in routes(self._inventory, settings.variants):
                if (device.class_id, variant, version, size) in stored:
                    continue
                with fork_gate:
                    from probecore._dispatch.trial import Trial

                trial = trial or Trial(inputs(as_given), reference)
                outcome = trial.run(candidates[variant], device)
                entry = store.Entry(
                    class_id=device.class_id, variant=variant, version=version, size=size, **outcome
                )
                self._remember(table := store.update(self._folder, settings, entry))
        results = results_by_size(table, self._inventory)
        return tuple(result for size in wanted for result in results.get(size, ()))

    def lookup(
        self, operation: str, dtype: object, size: int | tuple[int, ...], criterion: str = "fastest"
    ) -> DispatchResult | None:
        """The `fastest`, most `accurate` or best `balanced` result at the nearest measured size.

        None if no size is near enough, or if everything failed there. It never measures.
        """
        try:
            winners, index = self._winners[operation, dtype, criterion]
        except (KeyError, TypeError):
            winners, index = self._find_winners(operation, dtype, criterion)
        extents = as_size(size, least=0)
        if extents in winners:
            return winners[extents]
        nearest = None if 0 in extents else index.nearest(extents)  # no empty array is measured
        return winners[nearest] if nearest else None

    def _find_winners(self, operation: str, dtype: object, criterion: str) -> _Winners:
        if criterion not in CRITERIA:
            raise InputError(f"the criterion is one of {', '.join(CRITERIA)}, not {criterion!r}")
        cache = self._winners  # `measure` in another thread may drop it meanwhile
        subject = _operation_name(operation), dtype_name(dtype)
        if subject not in self._tables:
            self._tables.setdefault(subject, store.read(self._folder, *subject))
        winners = {}
        if table := self._tables[subject]:
            for size, results in results_by_size(table, self._inventory).items():
                winners[size] = choose(results, criterion, table.tolerance)
        index = SizeIndex(winners, self._within)
        cache[operation, dtype, criterion] = winners, index
        return winners, index

    def _remember(self, table: store.StoredTable) -> None:
        self._tables[table.operation, table.dtype] = table
        self._winners = {}

    def _warn_of_unknown_backends(self, variants: Iterable[str]) -> None:
        known = [backend.name for backend in self._inventory.backends]
        for variant in variants:
            if backend_of(variant) not in known:
                warnings.warn(
                    f"the candidate {variant!r} is skipped: its name must start with a backend "
                    f"of the inventory ({', '.join(known)})",
                    stacklevel=3,
                )


def _operation_name(operation: object) -> str:
    if not (isinstance(operation, str) and operation and operation.isprintable()):
        raise InputError(f"expected the name of an operation, not {operation!r}")
    return operation


def _settings(
    operation: str, dtype: object, variants: tuple[str, ...], version: str, tolerance: float | None
) -> store.StoredTable:
    name = dtype_name(dtype)
    if not isinstance(version, str):
        raise InputError(f"version is a string, not {version!r}")
    tolerance = tolerance_of(name) if tolerance is None else tolerance
    if not (hasattr(tolerance, "__float__") and 0 <= tolerance < math.inf):
        raise InputError(f"tolerance is a finite number from 0 up, not {tolerance!r}")
    return store.StoredTable(
        format=store.FORMAT,
        operation=_operation_name(operation),
        dtype=name,
        version=version,
        tolerance=float(tolerance),
        variants=variants,
        results=(),
    )


def _distinct_sizes(sizes: Iterable[Any]) -> dict[Size, Any]:
    if not isinstance(sizes, Iterable):
        raise InputError(f"expected a list of sizes, not {sizes!r}")
    return {as_size(size): size for size in sizes}


def _require_functions(inputs: object, reference: object, candidates: object) -> None:
    if not (isinstance(candidates, Mapping) and candidates):
        raise InputError("candidates must map at least one name, such as 'cpu', to a function")
    for variant in candidates:
        if not (isinstance(variant, str) and store.VARIANT.match(variant)):
            raise InputError(f"a candidate is named 'backend' or 'backend/name', not {variant!r}")
    for name, function in (("inputs", inputs), ("reference", reference), *candidates.items()):
        if not callable(function):
            raise InputError(f"{name} must be a function, not {type(function).__name__}")
