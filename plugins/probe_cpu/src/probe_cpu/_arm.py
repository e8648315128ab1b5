"""Names for the implementer and part numbers of an ARM core's main ID register."""

from probe_cpu._facts import ArmCore

# Spelled as archspec spells them.
VENDORS = {
    0x41: "ARM", 0x42: "Broadcom", 0x43: "Cavium", 0x46: "Fujitsu", 0x48: "HiSilicon",
    0x4E: "Nvidia", 0x50: "APM", 0x51: "Qualcomm", 0x53: "Samsung", 0x56: "Marvell",
    0x61: "Apple", 0x69: "Intel", 0x6D: "Microsoft", 0x70: "Phytium", 0xC0: "Ampere",
}  # fmt: skip

_CORTEX = {
    0xC05: "A5", 0xC07: "A7", 0xC08: "A8", 0xC09: "A9", 0xC0E: "A17", 0xC0F: "A15",
    0xD01: "A32", 0xD02: "A34", 0xD03: "A53", 0xD04: "A35", 0xD05: "A55", 0xD06: "A65",
    0xD07: "A57", 0xD08: "A72", 0xD09: "A73", 0xD0A: "A75", 0xD0B: "A76", 0xD0D: "A77",
    0xD0E: "A76AE", 0xD41: "A78", 0xD42: "A78AE", 0xD43: "A65AE", 0xD44: "X1", 0xD46: "A510",
    0xD47: "A710", 0xD48: "X2", 0xD4B: "A78C", 0xD4C: "X1C", 0xD4D: "A715", 0xD4E: "X3",
    0xD80: "A520", 0xD81: "A720", 0xD82: "X4", 0xD85: "X925", 0xD87: "A725", 0xD88: "A520AE",
    0xD89: "A720AE", 0xD8F: "A320",
}  # fmt: skip
_NEOVERSE = {
    0xD0C: "N1", 0xD40: "V1", 0xD49: "N2", 0xD4A: "E1", 0xD4F: "V2", 0xD83: "V3AE", 0xD84: "V3",
    0xD8E: "N3",
}  # fmt: skip
# These make the device's name, which is part of its class: a new row goes in `_LATER_PARTS`.
_PARTS = {
    0x41: {
        **{part: f"Cortex-{name}" for part, name in _CORTEX.items()},
        **{part: f"Neoverse-{name}" for part, name in _NEOVERSE.items()},
        0xB76: "ARM1176", 0xD8A: "C1-Nano", 0xD8B: "C1-Pro", 0xD8C: "C1-Ultra",
        0xD90: "C1-Premium",
    },
    0x42: {0x00F: "Brahma-B15", 0x100: "Brahma-B53", 0x516: "ThunderX2"},
    0x43: {0x0A0: "ThunderX", 0x0A1: "ThunderX 88XX", 0x0AF: "ThunderX2", 0x0B8: "ThunderX3"},
    0x46: {0x001: "A64FX"},
    0x48: {0xD01: "Kunpeng-920"},
    0x4E: {0x000: "Denver", 0x003: "Denver 2", 0x004: "Carmel", 0x010: "Olympus"},
    0x50: {0x000: "X-Gene"},
    0x51: {
        0x001: "Oryon", 0x802: "Kryo 3xx Gold", 0x803: "Kryo 3xx Silver", 0x804: "Kryo 4xx Gold",
        0x805: "Kryo 4xx Silver", 0xC00: "Falkor", 0xC01: "Saphira",
    },
    0x61: {
        0x022: "M1 Icestorm", 0x023: "M1 Firestorm", 0x024: "M1 Pro Icestorm",
        0x025: "M1 Pro Firestorm", 0x028: "M1 Max Icestorm", 0x029: "M1 Max Firestorm",
        0x032: "M2 Blizzard", 0x033: "M2 Avalanche",
    },
    0xC0: {0xAC3: "Ampere-1", 0xAC4: "Ampere-1a"},
}  # fmt: skip
_LATER_PARTS = {
    0x48: {0xD40: "Cortex-A76"},
    0x51: {
        0x02D: "Scorpion", 0x04D: "Krait", 0x06F: "Krait", 0x201: "Kryo Silver",
        0x205: "Kryo Gold", 0x211: "Kryo Silver", 0x800: "Kryo 2xx Gold", 0x801: "Kryo 2xx Silver",
    },
    0x53: {0x002: "Exynos M3", 0x003: "Exynos M4", 0x004: "Exynos M5"},
}  # fmt: skip


def core_model(implementer: int, part: int) -> str:
    name = _LATER_PARTS.get(implementer, {}).get(part)
    return f"{VENDORS[implementer]} {name}" if name else core_name(implementer, part)


def core_name(implementer: int, part: int) -> str:
    name = _PARTS.get(implementer, {}).get(part)
    if name is None:
        return f"ARM implementer {implementer:#04x} part {part:#05x}"
    return f"{'Arm' if implementer == 0x41 else VENDORS[implementer]} {name}"


def core_named(name: str) -> ArmCore | None:
    """From a name as lscpu gives it, without the maker."""
    cores = (
        ArmCore(implementer, part)
        for implementer, parts in _PARTS.items()
        for part, known in parts.items()
        if known == name
    )
    return next(cores, None)
