"""The table of CUDA toolkits: the drivers that each needs, and the cards that it compiles for."""

import functools
import os

import msgspec

from probecore._forks import fork_gate
from probecore._storage.reading import read_packaged

Version = tuple[int, int]


class Toolkit(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """One row of `toolkits.toml`, whose head explains the fields."""

    version: Version
    source: str
    least_linux_driver: str
    least_windows_driver: str
    linux_driver: str
    windows_driver: str
    capabilities: tuple[int, ...]
    ptx: Version
    build: str | None = None
    released: bool = True

    @property
    def least_branch(self) -> int:
        return driver_numbers(self.least_linux_driver)[0]

    @property
    def branch(self) -> int:
        """The branch of the first drivers that report this CUDA version."""
        return driver_numbers(self.linux_driver)[0]

    @property
    def compute_capabilities(self) -> list[Version]:
        return [divmod(number, 10) for number in self.capabilities]

    def serves(self, card: Version) -> bool:
        """Whether it can make a cubin for the card's generation that is not too new for it."""
        return any(built[0] == card[0] and built <= card for built in self.compute_capabilities)


@functools.cache
def toolkits() -> tuple[Toolkit, ...]:
    """Oldest first."""
    with fork_gate:
        import tomllib

    path = os.path.join(os.path.dirname(__file__), "toolkits.toml")
    table = tomllib.loads(read_packaged(path).decode())
    return msgspec.convert(table["toolkit"], tuple[Toolkit, ...])


def toolkit(version: Version) -> Toolkit | None:
    return next((row for row in toolkits() if row.version == version), None)


def first_with_ptx(ptx: Version) -> Toolkit | None:
    return next((row for row in toolkits() if row.ptx == ptx), None)


def toolkit_of_driver(driver: str) -> Toolkit | None:
    """The newest that a driver such as `535.104.05` fully supports. None before CUDA 11."""
    numbers = driver_numbers(driver)
    return next((row for row in reversed(toolkits()) if numbers >= (row.branch,)), None)


def build_for(driver_cuda: Version, card: Version | None) -> str | None:
    """The build to advise. Within a major version the oldest asks least of driver and card."""
    suiting = [
        row
        for row in toolkits()
        if row.build and row.version[0] <= driver_cuda[0] and (card is None or row.serves(card))
    ]
    best = max(suiting, key=lambda row: (row.version[0], -row.version[1]), default=None)
    return best.build if best else None


@functools.lru_cache(maxsize=256)
def driver_numbers(driver: str) -> tuple[int, ...]:
    """Empty unless it is spelled as NVIDIA spells its drivers."""
    parts = driver.split(".")
    numeric = all(part.isascii() and part.isdigit() and len(part) < 6 for part in parts)
    return tuple(map(int, parts)) if numeric and len(parts[0]) >= 3 else ()


def dotted(version: tuple[int, ...]) -> str:
    return ".".join(map(str, version))
