"""The CPUs near the chosen devices, and how many threads a child should run on them."""

import re
from collections.abc import Mapping, Sequence

from probecore._model import details
from probecore._model.inventory import Device, Inventory
from probecore._model.words import some_of, spell_cpus
from probecore._select.masks import Settings

LOCAL_CPUS = "PROBECORE_LOCAL_CPUS"
THREADS = "OMP_NUM_THREADS"
_THREAD_LIMIT = "OMP_THREAD_LIMIT"
# These libraries follow `THREADS`, unless their own variable is set.
_OWN_THREADS = ("MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS")
_MOST_CPUS = 1 << 16  # a damaged range must not exhaust memory


def cpu_settings(
    chosen: Sequence[Device], inventory: Inventory, cpu: Device, inherited: Mapping[str, str]
) -> Settings:
    """`inherited` holds the variables that the child would get anyway."""
    usable = _parse(details.USABLE_CPU_LIST.of(cpu))
    near = [_cpus_near(device, inventory, cpu) for device in chosen]
    local = usable & set().union(*near) if all(near) else usable
    warnings = []
    if usable and not local:
        ids = some_of(device.id for device in chosen)
        warnings.append(f"this process may use no CPU near {ids}, so {LOCAL_CPUS} has far ones")
        local = usable
    variables = _thread_variables(_cores_among(local, usable, cpu), inherited)
    if not variables:
        warnings.append(f"the count of usable cores is unknown, so {THREADS} is not given")
    return Settings(variables | ({LOCAL_CPUS: spell_cpus(local)} if local else {}), warnings)


def _cpus_near(device: Device, inventory: Inventory, cpu: Device) -> set[int]:
    """Empty if unknown."""
    card = next((row for row in inventory.hardware or () if device.id in row.devices), None)
    if card and card.local_cpus:
        return _parse(card.local_cpus)
    number = card.numa_node if card and card.numa_node is not None else device.location.numa_node
    nodes = details.NUMA.of(cpu) or ()
    return _parse(next((node.cpus for node in nodes if node.node == number), None))


def _cores_among(local: set[int], usable: set[int], cpu: Device) -> int | None:
    cores = details.USABLE_CORES.of(cpu) or details.USABLE_CPUS.of(cpu)
    if not cores or cores < 0:
        return None
    if local == usable:
        return cores
    # No inventory says which CPUs share a core, so `local` gets its share of the cores. A quota
    # lowers the first share, and an affinity for one thread of each core the second.
    physical, logical = details.PHYSICAL_CORES.of(cpu), details.LOGICAL_CPUS.of(cpu)
    of_usable = len(local) * cores // len(usable)
    of_machine = len(local) * physical // logical if physical and logical else 0
    return min(cores, len(local), max(of_usable, of_machine, 1))


def _thread_variables(cores: int | None, inherited: Mapping[str, str]) -> dict[str, str]:
    """A count that the user has set is never raised."""
    if cores is None:
        return {}
    threads = min(_count(inherited.get(name)) or cores for name in (THREADS, _THREAD_LIMIT))
    too_high = [name for name in _OWN_THREADS if (_count(inherited.get(name)) or 0) > cores]
    return {THREADS: str(min(threads, cores))} | dict.fromkeys(too_high, str(cores))


def _count(text: str | None) -> int | None:
    """OpenMP also takes a list, whose first number is for the outermost level."""
    found = re.fullmatch(r"\s*([0-9]{1,9})\s*(,.*)?", text or "")
    return int(found[1]) if found else None


def _parse(text: str | None) -> set[int]:
    """A set from `0-3,8`. It is empty if the text is damaged."""
    cpus: list[int] = []
    for span in (text or "").split(","):
        found = re.fullmatch(r"([0-9]{1,5})(?:-([0-9]{1,5}))?", span)
        if not found or len(cpus) > _MOST_CPUS:
            return set()
        cpus += range(int(found[1]), int(found[2] or found[1]) + 1)
    return set(cpus)
