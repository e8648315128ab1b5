"""Having each class of device load each kernel that may run on it."""

import os
from collections.abc import Iterable, Sequence

from probecore._check.answers import Surveys
from probecore._check.holders import holders_of
from probecore._check.loader import Loader
from probecore._check.loads import Load, with_load
from probecore._check.reading import was_not_read
from probecore._check.survey import Result
from probecore._check.variants import by_file
from probecore._discovery.plugins import installed
from probecore._model.constants import Constants
from probecore._model.errors import InputError
from probecore._model.inventory import Device
from probecore._model.requirements import Kernel
from probecore._workers.asking import Supervisor

Loads = dict[tuple[Kernel, str], Load]  # by kernel and class id


def with_loads(
    surveys: Surveys, constants: Constants, timeout: float
) -> dict[Kernel, list[Result]]:
    loads = loads_of(surveys, constants, timeout)

    def revised(kernel: Kernel, result: Result) -> Result:
        # A target is no file, so it has nothing to load.
        if result.device is None or result.verdict.missing or not os.path.exists(kernel.file):
            return result
        load = loads.get((kernel, result.device.class_id), Load())
        return result._replace(verdict=with_load(result.verdict, load))

    return {kernel: [revised(kernel, item) for item in surveys[kernel]] for kernel in surveys}


def loads_of(surveys: Surveys, constants: Constants, timeout: float) -> Loads:
    # A driver may read past the end of code that is too damaged for us.
    readable = (kernel for kernel in surveys if kernel.language and not was_not_read(kernel))
    classes = {kernel: _classes(surveys[kernel]) for kernel in readable}
    loads: Loads = {}
    with Supervisor(installed(), {**os.environ, "PROBECORE_LOADING": "1"}) as supervisor:
        drivers = _Drivers(supervisor, constants, timeout)
        for kernels in by_file(kernel for kernel in classes if classes[kernel]):
            try:
                for source, held in holders_of(kernels[0].file, kernels, constants):
                    with source.as_file() as path:
                        for kernel in held:
                            for class_id, devices in classes[kernel].items():
                                loads[kernel, class_id] = drivers.load(devices, kernel, path)
            except (InputError, OSError) as error:
                lost = Load(
                    trouble=f"It could not be read again, or unpacked, to load it: {error}."
                )
                loads = {(k, class_id): lost for k in kernels for class_id in classes[k]} | loads
    return loads


def _classes(results: Iterable[Result]) -> dict[str, list[Device]]:
    """The devices that may take the kernel. A card that no backend has listed has no driver."""
    classes: dict[str, list[Device]] = {}
    for _, device, verdict in results:
        if device and not verdict.missing and device.id.startswith(f"{device.backend}:"):
            classes.setdefault(device.class_id, []).append(device)
    return classes


class _Drivers:
    def __init__(self, supervisor: Supervisor, constants: Constants, timeout: float) -> None:
        self._supervisor = supervisor
        self._constants = constants
        self._timeout = timeout
        self._loaders: dict[str, Loader] = {}
        self._working: set[str] = set()

    def load(self, devices: Sequence[Device], kernel: Kernel, path: str) -> Load:
        """On the first of these like devices that can be made ready, as one may be full or busy."""
        plugin = self._supervisor.installed.backends.get(devices[0].backend)
        if plugin is None:
            return Load()
        failed = []
        for device in sorted(devices, key=lambda item: item.id not in self._working):
            if device.id not in self._loaders:
                self._loaders[device.id] = Loader(self._supervisor, plugin, device, self._timeout)
            load = self._loaders[device.id].load(kernel, path, self._constants.given)
            if load.modules or not load.trouble:
                self._working.add(device.id)
                return load
            failed.append(load)
        return failed[0]
