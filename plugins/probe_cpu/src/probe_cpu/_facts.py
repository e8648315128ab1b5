"""What an operating system says about the CPU, as plain data. `None` means that it does not say."""

from dataclasses import dataclass, field
from typing import NamedTuple, TypedDict

Cpus = frozenset[int]


class Cache(NamedTuple):
    name: str
    size: int | None
    cpus: Cpus


class ArmCore(NamedTuple):
    implementer: int
    part: int


class X86Id(NamedTuple):
    family: int
    model: int
    stepping: int | None = None


class CacheSize(TypedDict):
    bytes: int | None
    instances: int | None


class CoreKind(TypedDict):
    kind: str | None
    model: str | None
    physical_cores: int | None
    logical_cpus: int | None
    cpus: str | None
    max_frequency_mhz: int | None


class Node(TypedDict):
    node: int
    cpus: str | None
    memory_bytes: int | None


@dataclass(frozen=True, kw_only=True)
class Isa:
    """Instruction set extensions, by their Linux names."""

    usable: frozenset[str]
    after_opt_in: frozenset[str] = frozenset()
    disabled: frozenset[str] | None = None
    # A source that cannot show every flag names those that it cannot, if they are few.
    unknown: frozenset[str] = frozenset()
    # Otherwise it is partial, and only the flags that it denies are known to be missing.
    is_partial: bool = False
    denied: frozenset[str] = frozenset()

    def may_have(self, flag: str) -> bool:
        if flag in self.usable or flag in self.after_opt_in:
            return True
        return flag not in self.denied if self.is_partial else flag in self.unknown


@dataclass(frozen=True, kw_only=True)
class Model:
    name: str | None = None
    architecture: str | None = None
    is_byte_order_assumed: bool = False
    vendor: str | None = None
    # These two are in the class id. A reader that leaves them out must go on doing so.
    signature: str | None = None  # hypervisors give many x86 generations one name
    arm_parts: tuple[str, ...] = ()
    # These two name the design.
    x86_id: X86Id | None = None
    arm_cores: tuple[ArmCore, ...] = ()
    power_generation: int | None = None
    # archspec's name, where the system names the design instead of its features.
    design: str | None = None
    isa: Isa | None = None
    # The flags are those that a Linux kernel lists, and an old one does not know them all.
    is_kernels_list: bool = False
    # Another architecture, whose code the system translates.
    emulates: str | None = None


@dataclass(frozen=True, kw_only=True)
class Topology:
    packages: int | None = None
    physical_cores: int | None = None
    logical_cpus: int | None = None
    numa_nodes: int | None = None
    numa: list[Node] | None = None
    cores: list[Cpus] | None = None
    core_kinds: list[CoreKind] | None = None
    caches: dict[str, list[CacheSize]] | None = None


@dataclass(frozen=True, kw_only=True)
class Limits:
    allowed_cpus: Cpus | None = None
    cpu_quota: float | None = None
    memory_bytes: int | None = None


@dataclass(frozen=True, kw_only=True)
class Facts:
    model: Model
    topology: Topology = field(default_factory=Topology)
    limits: Limits = field(default_factory=Limits)
    total_memory_bytes: int | None = None
