"""The counts and sizes in lscpu's text. It prints sums, which hide cores that differ."""

import re
from collections.abc import Mapping, Sequence

from probe_cpu._facts import CacheSize, Cpus, Node, Topology
from probe_cpu._pasted.entries import Entry
from probe_cpu._text import format_cpu_list, parse_count, parse_cpu_list

_NODE = re.compile(r"NUMA node([0-9]{1,3}) CPU\(s\)")
# A size with a decimal point is rounded, and one without instances may be a sum or not.
_CACHE = re.compile(r"([0-9]{1,6}) ([KM])iB \(([1-9][0-9]{0,4}) instances?\)")
_CORES_PER = ("Core(s) per socket", "Core(s) per cluster")


def topology_of(block: Sequence[Entry], values: Mapping[str, str]) -> Topology:
    online = parse_cpu_list(values.get("On-line CPU(s) list"))
    count = parse_count(values.get("CPU(s)"))
    has_offline_cpus = "Off-line CPU(s) list" in values
    if not online or not (has_offline_cpus or len(online) == count):
        return Topology()
    # With CPUs offline, and on ARM's clusters, lscpu's cores and sockets are not the real ones.
    cores = None if has_offline_cpus else _core_count(block, len(online))
    is_x86 = "CPU family" in values
    packages = parse_count(values.get("Socket(s)")) if is_x86 and cores else None
    nodes = _nodes(values, online)
    return Topology(
        packages=packages,
        physical_cores=cores,
        logical_cpus=len(online),
        numa_nodes=len(nodes) if nodes else None,
        numa=nodes,
        caches=_caches(values, cores, packages) if is_x86 else None,
    )


def _core_count(block: Sequence[Entry], cpus: int) -> int | None:
    threads = {parse_count(entry.value) for entry in block if entry.key == "Thread(s) per core"}
    if threads == {1}:
        return cpus
    per_socket = [parse_count(entry.value) for entry in block if entry.key in _CORES_PER]
    sockets = [parse_count(entry.value) for entry in block if entry.key == "Socket(s)"]
    if not (len(threads) == len(per_socket) == len(sockets) == 1):
        return None
    cores, most_threads = (per_socket[0] or 0) * (sockets[0] or 0), threads.pop() or 0
    return cores if 0 < cores < cpus <= cores * most_threads else None


def _nodes(values: Mapping[str, str], online: Cpus) -> list[Node] | None:
    found = ((_NODE.fullmatch(key), value) for key, value in values.items())
    lists = {int(key[1]): parse_cpu_list(value) or frozenset() for key, value in found if key}
    is_whole = parse_count(values.get("NUMA node(s)")) == len(lists)
    if not is_whole or not online <= frozenset().union(*lists.values()):
        return None
    return [
        {"node": node, "cpus": format_cpu_list(cpus & online), "memory_bytes": None}
        for node, cpus in sorted(lists.items())
    ]


def _caches(
    values: Mapping[str, str], cores: int | None, packages: int | None
) -> dict[str, list[CacheSize]] | None:
    sums = {}
    for name in ("L1d", "L1i", "L2", "L3"):
        if found := _CACHE.fullmatch(values.get(f"{name} cache") or values.get(name, "")):
            sums[name] = int(found[1]) << (10 if found[2] == "K" else 20), int(found[3])
    # Efficiency cores share an L2, and have an L1 of another size. A chip's L3s may differ too.
    are_cores_alike = "L2" in sums and sums["L2"][1] == cores
    caches: dict[str, list[CacheSize]] = {
        name: [{"bytes": size // instances, "instances": instances}]
        for name, (size, instances) in sums.items()
        if (instances == packages if name == "L3" else are_cores_alike)
        and size % (instances << 10) == 0
    }
    return caches or None
