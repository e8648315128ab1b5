"""`/proc/cpuinfo`, which every architecture lays out in its own way. Pure."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

from probe_cpu import _arm, _x86
from probe_cpu._cpuid import Cpuid
from probe_cpu._emulation import are_unrelated
from probe_cpu._facts import ArmCore, Isa, Model, X86Id
from probe_cpu._text import parse_count

Fields = dict[str, str]

_TERMINAL_NOISE = re.compile(r"\x1b\[[0-9;]*[mK]|\x00")
_NAME_KEYS = ("model name", "cpu model", "cpu", "processor name", "uarch", "family")
_RISCV_DESIGNS = {"sifive,u74-mc": "u74mc", "spacemit,x60": "x60", "Spacemit(R) X60": "x60"}
_FAMILIES = {
    "amd64": "x86_64",
    "arm64": "aarch64",
    r"i[3-6]86": "x86",
    r"armv\d.*": "arm",
}


@dataclass(frozen=True)
class Cpuinfo:
    """Keys are in lower case. `common` holds the first value of each key in the whole file."""

    processors: dict[int, Fields]
    common: Fields

    @cached_property
    def has_part_for_each(self) -> bool:
        """Old ARM kernels give one part number, after the last processor."""
        return all("cpu part" in fields for fields in self.processors.values())

    def values(self, key: str) -> list[str]:
        """The distinct values of a key, in order."""
        found = (fields.get(key) for fields in (*self.processors.values(), self.common))
        return list(dict.fromkeys(filter(None, found)))


def without_noise(text: str) -> str:
    return _TERMINAL_NOISE.sub("", text)


def parse_cpuinfo(text: str) -> Cpuinfo:
    info = Cpuinfo({}, {})
    current: Fields = {}
    for line in without_noise(text).splitlines():
        key, colon, value = line.partition(":")
        if not colon:
            continue
        key, value = key.strip().lower(), value.strip()
        if key in ("processor", "cpu number"):
            number = parse_count(value)
            if number is not None:
                current = info.processors.setdefault(number, {})
                continue
            key = "processor name"  # old ARM kernels
        elif key.startswith("processor ") and (number := parse_count(key[10:])) is not None:
            info.processors.setdefault(number, {})  # IBM Z has a line for each
        current.setdefault(key, value)
        info.common.setdefault(key, value)
    return info


def architecture_family(machine: str) -> str:
    """archspec's name for what `uname -m` says."""
    machine = machine.lower()
    return next((name for form, name in _FAMILIES.items() if re.fullmatch(form, machine)), machine)


def identify(info: Cpuinfo, machine: str | None, cpuid: Cpuid | None) -> Model:
    """`machine` is what `uname -m` says, if that is known."""
    listed = _infer_architecture(info)
    architecture = architecture_family(machine) if machine else listed
    if are_unrelated(listed, architecture):
        return Model(architecture=architecture)  # an emulator shows its host's file
    cores = arm_cores(info.processors.values()) or arm_cores([info.common])
    generation, x86_id = _power_generation(info), _x86_id(info.common)
    return Model(
        name=" + ".join(_arm.core_name(*core) for core in cores) or _name(info),
        architecture=architecture,
        is_byte_order_assumed=not machine and (generation or 0) >= 8,
        vendor=_arm.VENDORS.get(cores[0][0]) if cores else info.common.get("vendor_id"),
        signature=x86_id and _x86.signature(x86_id.family, x86_id.model),
        x86_id=x86_id,
        arm_cores=tuple(cores),
        arm_parts=tuple(f"{part:#05x}" for _, part in cores),
        power_generation=generation,
        design=_RISCV_DESIGNS.get(info.common.get("uarch") or info.common.get("model name", "")),
        isa=_isa(info, listed or "", cpuid),
        is_kernels_list=cpuid is None,
    )


def arm_cores(processors: Iterable[Fields]) -> list[ArmCore]:
    """The distinct ones."""
    pairs = dict.fromkeys(
        (fields.get("cpu implementer", ""), fields.get("cpu part", "")) for fields in processors
    )
    return [
        ArmCore(int(pair[0], 16), int(pair[1], 16))
        for pair in pairs
        if all(re.fullmatch(r"0x[0-9a-fA-F]{1,4}", number) for number in pair)
    ]


def _infer_architecture(info: Cpuinfo) -> str | None:
    common = info.common
    if common.get("vendor_id") == "IBM/S390":
        return "s390x"
    if "cpu implementer" in common or "cpu architecture" in common:
        return _arm_architecture(common)
    if "flags" in common and "vendor_id" in common:
        return "x86_64" if "lm" in common["flags"].split() else "x86"
    if match := re.match(r"rv(32|64)", common.get("isa", "")):
        return f"riscv{match[1]}"
    if _power_generation(info) or re.match("PPC970|Cell Broadband|A2 ", common.get("cpu", "")):
        # The file does not give the byte order. These systems were sold for little-endian Linux.
        is_little = "POWER8NVL" in common["cpu"] or common.get("platform") == "PowerNV"
        return "ppc64le" if is_little and (_power_generation(info) or 0) >= 8 else "ppc64"
    if common.get("arch") == "IA-64":
        return "ia64"
    if "loongarch64" in common.get("isa", ""):
        return "loongarch64"
    return "sparc64" if common.get("type", "").startswith("sun4") else None


def _arm_architecture(common: Fields) -> str | None:
    features = set(common.get("features", "").split())
    version = common.get("cpu architecture", "")
    if features & {"fp", "asimd"}:
        return "aarch64"
    if features & {"half", "thumb", "vfp"} or version[:1] in ("5", "6", "7"):
        return "arm"
    return "aarch64" if version else None


def _name(info: Cpuinfo) -> str | None:
    if info.common.get("vendor_id") == "IBM/S390":
        lines = f"machine = {info.common.get('machine')} {info.common.get('processor 0')}"
        match = re.search(r"machine = (\d+)", lines)
        return f"IBM Z {match[1]}" if match else "IBM Z"
    for key in _NAME_KEYS:
        if names := [name for name in info.values(key) if name != "unknown" and not name.isdigit()]:
            return " + ".join(dict.fromkeys(" ".join(name.split()) for name in names))
    return None


def _x86_id(common: Fields) -> X86Id | None:
    family, model = parse_count(common.get("cpu family")), parse_count(common.get("model"))
    if family is None or model is None:
        return None
    return X86Id(family, model, parse_count(common.get("stepping")))


def _power_generation(info: Cpuinfo) -> int | None:
    match = re.match(r"POWER(\d{1,2})", info.common.get("cpu", ""), re.IGNORECASE)
    return int(match[1]) if match else None


def _isa(info: Cpuinfo, architecture: str, cpuid: Cpuid | None) -> Isa | None:
    if architecture.startswith("ppc"):
        # POWER lists its extensions in the auxiliary vector, of which this file shows one bit.
        has_altivec = "altivec" in info.common.get("cpu", "")
        return Isa(usable=frozenset(["altivec"] if has_altivec else []), is_partial=True)
    if architecture.startswith("riscv"):
        return Isa(usable=frozenset.intersection(*map(_riscv_extensions, info.values("isa"))))
    lists = info.values("flags") or info.values("features")
    if not lists:
        return None
    # A thread can move to any core, so it may use only what all of them have.
    flags = frozenset.intersection(*(frozenset(text.replace(",", " ").split()) for text in lists))
    return _x86.linux_isa(flags, cpuid) if "x86" in architecture else Isa(usable=flags)


def _riscv_extensions(text: str) -> frozenset[str]:
    # Old kernels copy the firmware's string, in which each name may have a version such as 2p1.
    base, *named = re.sub(r"[0-9]+p[0-9]+", "", text[4:]).split("_")
    letters, z, first_named = base.partition("z")
    return frozenset(filter(None, [*letters.replace("g", "imafd"), z + first_named, *named]))
