"""The host, as torch's collect_env describes it. On Linux its CPU follows as lscpu's text."""

import itertools
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from probe_cpu._cpuinfo import architecture_family
from probe_cpu._pasted.entries import Entry
from probe_cpu._pasted.readings import require_one

_GPUS_KEY = "GPU models and configuration"
_NO_GPU = ("No CUDA", "Could not collect")
_OWN_KEYS = {"Is debug build", "CUDA used to build PyTorch", _GPUS_KEY}
_SYSTEMS = {"Windows": "windows", "mac": "macos", "Mac OS": "macos", "Darwin": "macos"}
_MACHINE = re.compile(r"\((x86_64|aarch64|arm64|ppc64le|s390x|riscv64|AMD64|ARM64)\)")
# A version counts only with both digits after the dot, since its line may have been cut.
_GLIBC = re.compile(r"glibc-(2\.[0-9]{2})")
_WINDOWS_NAME = re.compile(r"Name=(.+)")


class Environment(NamedTuple):
    os: str | None = None
    architecture: str | None = None
    libc: str | None = None
    cpu_name: str | None = None


def read_environment(entries: Sequence[Entry]) -> Environment | None:
    own = [number for number, entry in enumerate(entries) if entry.key in _OWN_KEYS]
    if len({entries[number].key for number in own}) < 2:
        return None
    _require_one_machine(entries)
    # An issue's template may have lines such as "OS:" above, and vLLM prints its own first.
    fences = [number for number, entry in enumerate(entries) if not entry.key]
    start = max((number for number in fences if number < own[0]), default=0)
    end = min((number for number in fences if number > own[0]), default=len(entries))
    block = entries[start:end]
    found = {entry.key: entry for entry in reversed(block)}
    system = next(_systems(block), "")
    platform = found["Python platform"].value if "Python platform" in found else ""
    python = found["Python version"].value if "Python version" in found else ""
    machine = _MACHINE.search(system) or _MACHINE.search(python)
    libc = _GLIBC.match(found["Libc version"].value) if "Libc version" in found else None
    name = next(
        (ours for word, ours in _SYSTEMS.items() if word in f"{system} {platform[:7]}"), None
    )
    is_linux = libc or platform.startswith("Linux") or (name is None and _MACHINE.search(system))
    return Environment(
        os="linux" if is_linux else name,
        architecture=architecture_family(machine[1]) if machine else None,
        libc=f"glibc {libc[1]}" if libc else None,
        cpu_name=_cpu_name(name, found) if not is_linux else None,
    )


def _require_one_machine(entries: Sequence[Entry]) -> None:
    """A report may hold the output from a machine that works beside that from one that fails."""
    require_one("its system", (system.strip() for system in _systems(entries)))
    libraries = (_GLIBC.match(entry.value) for entry in entries if entry.key == "Libc version")
    require_one("its C library", (found[0] for found in libraries if found))
    cards = (entry.value.strip() for entry in entries if entry.key == _GPUS_KEY)
    require_one("its GPU", (name for name in cards if name not in _NO_GPU))


def _systems(entries: Sequence[Entry]) -> Iterator[str]:
    """The values of collect_env's own lines "OS"."""
    pairs = itertools.pairwise(entries)
    return (one.value for one, other in pairs if (one.key, other.key) == ("OS", "GCC version"))


def _cpu_name(system: str | None, found: dict[str, Entry]) -> str | None:
    below = found["CPU"].more if "CPU" in found else []
    if system == "macos":
        return below[0].strip() if below else None
    if "Name" in found and "Manufacturer" in found:
        return found["Name"].value.strip()
    names = filter(None, (_WINDOWS_NAME.fullmatch(line.strip()) for line in below))
    return next((name[1] for name in names), None)
