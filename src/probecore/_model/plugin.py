"""Values that plugins hand to the core through the optional hooks."""

import os
from collections.abc import Sequence

import msgspec

from probecore._model.base import Value, freeze
from probecore._model.descriptor import DeviceDescriptor
from probecore._model.profile import DeviceProfile


class Part(Value, frozen=True, kw_only=True):
    """A share of a backend that can be probed alone, such as one of its drivers.

    The part's worker starts with `environment` added to the caller's. `name` and `fix` are shown
    if the part fails. To try two parts together, the core joins their values with `os.pathsep`.

    With `leaves_out`, the environment gives the whole backend without the thing that is named, such
    as a layer. If that lists what the whole could not, the thing is blamed. Of several that do, the
    first counts.
    """

    name: str
    environment: dict[str, str]
    fix: str | None = None
    leaves_out: bool = False

    def __post_init__(self) -> None:
        self._coerce(freeze, "environment")


class Dependencies(Value, frozen=True, kw_only=True):
    """What a backend's answer depends on. Join two with `|`.

    `files` may be absent, and may be folders. A name in `files` or `variables` may end in `*`, and
    so may a folder along a path. On Windows, a name that starts with `HKEY_` is a registry key.
    `libraries` are names that the dynamic linker searches for. `affinity` is the set of CPUs that
    the process may run on.

    The core adds the boot, the host, the Python environment, and every library that gets loaded.
    """

    files: Sequence[str] = ()
    variables: Sequence[str] = ()
    libraries: Sequence[str] = ()
    affinity: bool = False

    def __post_init__(self) -> None:
        _freeze_names(self, "files", "variables", "libraries")

    def __or__(self, other: "Dependencies") -> "Dependencies":
        return Dependencies(
            files=[*self.files, *other.files],
            variables=[*self.variables, *other.variables],
            libraries=[*self.libraries, *other.libraries],
            affinity=self.affinity or other.affinity,
        )


class Recording(Value, frozen=True, kw_only=True):
    """What `read_dump` found: another machine's devices, each with its profile.

    `os` is `linux`, `windows`, `macos` or `android`. `libc` reads as `glibc 2.36`, or `musl`.
    """

    devices: Sequence[tuple[DeviceDescriptor, DeviceProfile]]
    os: str | None = None
    architecture: str | None = None
    libc: str | None = None

    def __post_init__(self) -> None:
        self._coerce(tuple, "devices")


class Advice(Value, frozen=True, kw_only=True):
    """What `probecore doctor` should know of a backend.

    The report shows the values of `variables` and `masks`, so give exact names, and none that may
    hold a secret. `masks` are the variables that can hide a card.

    The backend's cards are those with one of `vendor_ids` or `kernel_drivers` or, with `any_gpu`,
    all graphics cards. If no backend reaches one, doctor looks at `masks` and at the permissions
    of `device_files`. If those explain nothing, it gives `fix`.
    """

    variables: Sequence[str] = ()
    masks: Sequence[str] = ()
    vendor_ids: Sequence[int] = ()
    kernel_drivers: Sequence[str] = ()
    any_gpu: bool = False
    device_files: Sequence[str] = ()
    fix: str | None = None

    def __post_init__(self) -> None:
        _freeze_names(self, "variables", "masks", "kernel_drivers", "device_files")
        self._coerce(tuple, "vendor_ids")


def _freeze_names(value: Value, *fields: str) -> None:
    """Make each field a tuple of texts. One text is one name, and a `Path` is its text."""
    for field in fields:
        names = getattr(value, field)
        names = [names] if isinstance(names, str | os.PathLike) else names
        msgspec.structs.force_setattr(value, field, tuple(map(os.fspath, names)))
