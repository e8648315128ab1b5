"""Every key of `details` that the core reads, with its type. The rest is the backend's own.

A value of another type counts as absent, and the conformance kit reports it.
"""

from collections.abc import Iterator
from typing import Any, Generic, TypeVar

import msgspec

from probecore._model.base import Count, FrozenDict, Value, freeze
from probecore._model.descriptor import DeviceDescriptor
from probecore._model.profile import DeviceProfile

T = TypeVar("T")
Holder = TypeVar("Holder", DeviceDescriptor, DeviceProfile)
Shape = dict[str, Any]


class Key(Generic[Holder, T]):
    """One key in the `details` of descriptors, or in those of profiles."""

    def __init__(self, holder: type[Holder], name: str, kind: type[T]) -> None:
        self.holder: type[Holder] = holder
        self.name = name
        self.kind = kind

    def of(self, holder: Holder) -> T | None:
        try:
            return self.strictly_of(holder)
        except msgspec.ValidationError:
            return None

    def set_in(self, holder: Holder, value: T) -> Holder:
        """A copy of `holder` that has this value."""
        more = FrozenDict({**holder.details, self.name: freeze(value)})
        return msgspec.structs.replace(holder, details=more)

    def may_hold(self, holder: Holder) -> bool:
        """False only if the flag is absent or False. None means unknown, so it may hold."""
        return holder.details.get(self.name, False) is not False

    def strictly_of(self, holder: Holder) -> T | None:
        value = holder.details.get(self.name)
        return None if value is None else msgspec.convert(value, self.kind)


class CacheSize(msgspec.Struct):
    bytes: int | None = None
    instances: int | None = None


class NumaNode(Value, frozen=True, kw_only=True):
    """`cpus` is empty if the node has only memory."""

    node: Count
    cpus: str | None = None
    memory_bytes: Count | None = None


class Peer(msgspec.Struct):
    """Where some of a card's direct links lead: to the card at `pci_address`, or into a `switch`.

    Cards that name one switch reach each other through it. With neither, the far end is hidden.
    """

    kind: str
    count: Count | None = None
    pci_address: str | None = None
    switch: str | None = None


class Selector(msgspec.Struct):
    """One way to give a child process a device. Devices are given together `by` a way they share.

    `lists` holds the device's item in each variable that takes several, joined by commas. `sets`
    holds whole values, and without `lists` gives one device only. In both, `{uuid}` and `{index}`
    stand for the device's own. `renumbers` names masks that count the devices which those leave.
    `hides` gives the child no device of the backend. `caveat` says which programs pay no heed.
    """

    by: str = ""
    lists: dict[str, str] = {}
    sets: dict[str, str] = {}
    renumbers: list[str] = []
    hides: dict[str, str] = {}
    caveat: str | None = None


_NAME_OR_FLAG: Any = str | int | bool
_NUMBER: Any = int | float

# The device is a slice of a card, of this size.
PARTITION = Key(DeviceDescriptor, "partition", _NAME_OR_FLAG)
# The driver sits on another API, so its UUID is made up and other routes are preferred.
TRANSLATION_LAYER = Key(DeviceDescriptor, "translation_layer", _NAME_OR_FLAG)
# The driver is known to list one card twice.
MAY_REPEAT = Key(DeviceDescriptor, "may_repeat", bool)
# What tells a cut-down chip from a whole one: its count of units, or else any text.
COMPUTE_UNITS = Key(DeviceDescriptor, "compute_units", int)
UNIT_LAYOUT = Key(DeviceDescriptor, "unit_layout", str)
# The device id names no product, so the class goes by the name.
NO_PRODUCT_ID = Key(DeviceDescriptor, "no_product_id", bool)
# Who may compute on the card. If it is `prohibited`, nobody may.
COMPUTE_MODE = Key(DeviceDescriptor, "compute_mode", str)
# The direct links of the card under the device. Empty if it has none, and absent if unknown.
LINKS = Key(DeviceDescriptor, "links", list[Peer])
# The ways to give a child process this device, best first.
SELECTOR = Key(DeviceDescriptor, "selector", list[Selector])
# How much of a CPU this process may use, and how much there is. They give a child's threads.
USABLE_CPU_LIST = Key(DeviceDescriptor, "usable_cpu_list", str)
USABLE_CPUS = Key(DeviceDescriptor, "usable_cpus", int)
USABLE_CORES = Key(DeviceDescriptor, "usable_cores", int)
LOGICAL_CPUS = Key(DeviceDescriptor, "logical_cpus", int)
PHYSICAL_CORES = Key(DeviceDescriptor, "physical_cores", int)
# A CPU's NUMA nodes, which `topology` draws.
NUMA = Key(DeviceDescriptor, "numa", list[NumaNode])
# The CPUs' worth of time that the process may use, which its load is a share of.
CPU_QUOTA = Key(DeviceDescriptor, "cpu_quota", float)
# A CPU's caches by level, which measuring must get past.
CACHES = Key(DeviceDescriptor, "caches", dict[str, list[CacheSize]])

# False for a route that has no compute.
RUNS_KERNELS = Key(DeviceProfile, "runs_kernels", bool)
# The driver imitates a device, and no hardware is behind it. It runs no kernels either.
NULL_DEVICE = Key(DeviceProfile, "null_device", bool)
# Matrix instructions run, even if no matrix units are behind them.
RUNS_MATRIX_OPS = Key(DeviceProfile, "runs_matrix_ops", bool)
# The targets that the device admits, best first.
TARGETS = Key(DeviceProfile, "targets", list[str])
# Those that it does not list, because its source cannot show all that they need.
UNKNOWN_TARGETS = Key(DeviceProfile, "unknown_targets", list[str])
# What every yes for the device leaves open, as a sentence.
CAVEAT = Key(DeviceProfile, "caveat", str)
# What features of the form `NAMESPACE:limit:NAME>=N` are held against.
LIMITS = Key(DeviceProfile, "limits", dict[str, int | float | None])
# The workgroup memory of a kernel that asks for more than the default.
SHARED_MEMORY_OPT_IN = Key(DeviceProfile, "max_shared_memory_optin_bytes", int)

# Not the backend's to set: a check copies it from the descriptor, for the sake of its messages.
DRIVER_VERSION = Key(DeviceProfile, "driver_version", str)

# Read by the AMD format. Any route to an AMD card has it, where the signature table knows it.
GFX_TARGET = Key(DeviceProfile, "gfx_target", str)

# Read by the CUDA format, and only on a device that takes it.
COMPUTE_CAPABILITY = Key(DeviceProfile, "compute_capability", tuple[int, int])
MAX_PTX_VERSION = Key(DeviceProfile, "max_ptx_version", tuple[int, int])

# Read by the SPIR-V format.
VULKAN_ENVELOPE = Key(DeviceProfile, "vulkan_envelope", dict[str, Any])
FLEXIBLE_MATRIX_DIMENSIONS = Key(DeviceProfile, "flexible_matrix_dimensions", bool)
FLEXIBLE_MATRIX_SHAPES = Key(DeviceProfile, "flexible_matrix_shapes", list[Shape])
MAX_PUSH_CONSTANT_BYTES = Key(DeviceProfile, "max_push_constant_bytes", int)
MAX_UNIFORM_BUFFER_BYTES = Key(DeviceProfile, "max_uniform_buffer_bytes", int)
MAX_DESCRIPTOR_SETS = Key(DeviceProfile, "max_descriptor_sets", int)
MAX_STORAGE_BUFFERS = Key(DeviceProfile, "max_storage_buffers", int)
MAX_UNIFORM_BUFFERS = Key(DeviceProfile, "max_uniform_buffers", int)

KEYS: list[Key[Any, Any]] = [item for item in list(globals().values()) if isinstance(item, Key)]
_PEAK = "peak_"


def peak(metric: str) -> Key[DeviceProfile, float]:
    """The theoretical best of a metric."""
    return Key(DeviceProfile, _PEAK + metric, _NUMBER)


def limit(profile: DeviceProfile, name: str) -> float | None:
    """One of `LIMITS`. A neighbour of the wrong type does not spoil it."""
    limits = profile.details.get(LIMITS.name)
    value = limits.get(name) if isinstance(limits, dict) else None
    return value if isinstance(value, (int, float)) and not isinstance(value, bool) else None


def runs_kernels(profile: DeviceProfile) -> bool:
    return RUNS_KERNELS.of(profile) is not False and not is_null_device(profile)


def is_null_device(profile: DeviceProfile) -> bool:
    return NULL_DEVICE.of(profile) is True


def why_unusable(profile: DeviceProfile) -> str | None:
    """A few words to put beside a device that runs no kernels."""
    if runs_kernels(profile):
        return None
    return "a null device, runs no kernels" if is_null_device(profile) else "runs no kernels"


def runs_matrix_ops(profile: DeviceProfile) -> bool | None:
    return RUNS_MATRIX_OPS.of(profile) or profile.supports_tensor_cores


def type_faults(holder: DeviceDescriptor | DeviceProfile) -> Iterator[str]:
    """What is wrong with the types of these keys in one descriptor or profile."""
    peaks = [peak(name.removeprefix(_PEAK)) for name in holder.details if name.startswith(_PEAK)]
    keys: list[Key[Any, Any]] = [*KEYS, *peaks]
    for key in keys:
        try:
            if isinstance(holder, key.holder):
                key.strictly_of(holder)
        except msgspec.ValidationError as error:
            yield f"details[{key.name!r}] is ignored: {error}"
