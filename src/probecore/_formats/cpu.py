"""A CPU has no token. Its targets are archspec's names, which its plugin lists."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

from probecore._forks import fork_gate
from probecore._formats.features import has_feature
from probecore._model import details
from probecore._model.profile import DeviceProfile

UNKNOWN_TARGET_FIX = "The system does not show all that it needs. Try it, or use a listed target."

_ISA = "cpu:isa:"
# archspec gives ARM's versions no features. A snapshot is checked without the CPU's plugin, so
# what that asks of them is repeated here.
_ARM_VERSIONS = {
    "armv8.1a": "asimdrdm atomics crc32",
    "armv8.2a": "dcpop",
    "armv8.3a": "fcma jscvt lrcpc",
    "armv8.4a": "asimddp flagm ilrcpc uscat",
    "armv8.5a": "bti dcpodp flagm2 frint sb",
    "armv8.6a": "bf16 i8mm",
    "armv9.0a": "sve sve2",
    "armv9.2a": "wfxt",
}
# Flags that none of archspec's targets has.
_MORE_FLAGS = "amx_complex amx_fp16 avx10 avx512_4fmaps avx512_4vnniw rtm sve2p1 sme2p1 svef32mm"
# What compilers and manuals call them, without punctuation.
_OTHER_NAMES = {
    "amd64": "x86_64",
    "x64": "x86_64",
    "x8664v1": "x86_64",
    "arm64": "aarch64",
    "armv8a": "aarch64",
    "armv9a": "armv9.0a",
    "aesni": "aes",
    "avx512": "avx512f",
    "bmi": "bmi1",
    "dotprod": "asimddp",
    "fma3": "fma",
    "lse": "atomics",
    "lzcnt": "abm",
    "neon": "asimd",
    "pclmul": "pclmulqdq",
    "rdrnd": "rdrand",
    "znver1": "zen",
    **{f"znver{number}": f"zen{number}" for number in range(2, 6)},
}
# The vector instructions as people know them, the widest first. Those for matrices come on top.
_VECTORS = {
    "avx512f": "AVX-512",
    "avx2": "AVX2",
    "avx": "AVX",
    "sse4_2": "SSE4.2",
    "sse4_1": "SSE4.1",
    "sse2": "SSE2",
    "sve2": "SVE2",
    "sve": "SVE",
    "asimd": "NEON",
    "neon": "NEON",
    "vsx": "VSX",
    "altivec": "AltiVec",
    "vx": "VX",
}
# Not by `sme`, which on AMD's processors is the encryption of memory.
_MATRICES = {"amx_tile": "AMX", "sme2": "SME2", "smef32f32": "SME"}


def best_instructions(profile: DeviceProfile) -> list[str]:
    """The best known vector instructions, and the best for matrices."""
    found = (
        [name for flag, name in names.items() if has_feature(profile, _ISA + flag)]
        for names in (_VECTORS, _MATRICES)
    )
    return [names[0] for names in found if names]


def is_cpu_name(word: str) -> bool:
    return bool(re.fullmatch(r"[a-z][a-z0-9_.]*", word)) and word in _known_targets()


def target_names() -> list[str]:
    return list(_known_targets())


def flag_names() -> list[str]:
    """Linux's names of the instruction sets that code is built for."""
    flags = {flag for target in _known_targets().values() for flag in target.features}
    flags.discard("ls64")  # the CPU's plugin cannot see it, which would pass for a no
    return sorted(flags.union(_MORE_FLAGS.split(), *map(str.split, _ARM_VERSIONS.values())))


def target_spelled(word: str) -> str | None:
    """archspec's name for a word such as `X86-64-v3`."""
    return _spelled(word, target_names())


def feature_spelled(word: str, profiles: Iterable[DeviceProfile]) -> str | None:
    """The feature for a flag such as `SSE4.2`. One that any of the profiles has is known too."""
    features = (name for profile in profiles for name in profile.features or ())
    listed = [name.removeprefix(_ISA) for name in features if name.startswith(_ISA)]
    flag = _spelled(word, [*flag_names(), *listed])
    return flag and _ISA + flag


def _spelled(word: str, names: Iterable[str]) -> str | None:
    if not re.fullmatch(r"[A-Za-z0-9]+([-_.][A-Za-z0-9]+)*", word):
        return None
    wanted = _bare(_OTHER_NAMES.get(_bare(word), word))
    return next((name for name in names if _bare(name) == wanted), None)


def _bare(name: str) -> str:
    return re.sub(r"[-_.]", "", name.lower())


def why_refused(name: str, profile: DeviceProfile) -> tuple[str, ...]:
    """Why a CPU does not list a target. Nothing for another device, or another kind of target."""
    listed = details.TARGETS.of(profile)
    if not listed or not _states_flags(profile) or not all(map(is_cpu_name, (name, listed[0]))):
        return ()
    target, own = _known_targets()[name], _known_targets()[listed[0]]
    if target.family != own.family:
        return (f"{name} is code for {target.family}, and this CPU is {own.family}",)
    if missing := _flags_that_are(False, name, profile):
        return (f"missing instructions: {', '.join(missing)}",)
    if target.features and target.vendor not in ("generic", own.vendor):
        return (f"no instruction is known to be missing, but it is for {target.vendor} CPUs",)
    return ()


def why_in_doubt(name: str, profile: DeviceProfile) -> tuple[str, ...]:
    """Why a CPU has a target among its unknown ones."""
    listed = details.TARGETS.of(profile) or []
    if not _states_flags(profile) or not is_cpu_name(name):
        return ()
    if _known_targets()[name].family.name not in listed:  # the system translates its code
        return ()
    unseen = _flags_that_are(None, name, profile)
    return (f"instructions that the system does not show: {', '.join(unseen)}",) if unseen else ()


def _states_flags(profile: DeviceProfile) -> bool:
    return any(feature.startswith(_ISA) for feature in profile.features or ())


def _flags_that_are(state: bool | None, name: str, profile: DeviceProfile) -> list[str]:
    target = _known_targets()[name]
    versions = (_ARM_VERSIONS.get(each.name, "") for each in (target, *target.ancestors))
    needs = target.features or " ".join(versions).split()
    return sorted(flag for flag in needs if has_feature(profile, _ISA + flag) is state)


def _known_targets() -> Mapping[str, Any]:
    with fork_gate:
        from archspec.cpu import TARGETS  # slow to import

    targets: Mapping[str, Any] = TARGETS
    return targets
