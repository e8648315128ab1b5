"""The flags that a CPU may have although its Linux is too old to list them. Pure."""

from probe_cpu._arm_flags import IN_HWCAPS, baseline_flags
from probe_cpu._design import is_virtual, known_design
from probe_cpu._facts import ArmCore, Model

Flags = frozenset[str]

# x86 flags that work whether or not the kernel knows them, and that old kernels do not list.
# Left out are those that the firmware or the kernel may switch off, such as aes and pku.
_LATE_ON_X86 = """
    ssse3 sse4_1 clflushopt clwb sha_ni avx512_vnni avx512_vbmi2 avx512_bitalg avx512_vpopcntdq gfni
    vaes vpclmulqdq rdpid avx512_bf16 avx512_vp2intersect cldemote movdiri movdir64b fsrm avx_vnni
    avx512_fp16 serialize
"""

# These cannot be used unless the kernel knows them, so its silence is a no.
_NEED_THE_KERNEL = frozenset({"cpuid", "sve", "sme", "paca", "pacg", "mte", "fpmr", "poe"})
_ARMV8_0_CORES = {
    *(ArmCore(0x41, part) for part in (0xD01, 0xD03, 0xD04, 0xD07, 0xD08, 0xD09)),
    *(ArmCore(0x51, part) for part in (0x201, 0x205, 0x211, 0x800, 0x801)),
    *(ArmCore(0x53, part) for part in (0x001, 0x002)),
}
# Cortex-A55, A75 to A78 and X1, also under other makers' numbers, and the most that they have.
_ARMV8_2_CORES = {
    *(ArmCore(0x41, part) for part in (0xD05, 0xD0A, 0xD0B, 0xD0D, 0xD41, 0xD44)),
    *(ArmCore(0x51, part) for part in range(0x802, 0x806)),
    ArmCore(0x48, 0xD40),
}
_ARMV8_2_FLAGS = frozenset({"fphp", "asimdhp", "asimdrdm", "lrcpc", "dcpop", "asimddp", "ssbs"})
_LATE_ON_32_BIT_ARM = frozenset({"fphp", "asimdhp", "asimddp", "asimdfhm", "asimdbf16", "i8mm"})

# Every kernel lists RISC-V's single letters, but of these only the ones that it has heard of.
_RISCV_NAMED = """
    zaamo zabha zacas zalrsc zawrs zba zbb zbc zbkb zbkc zbkx zbs zca zcb zcd zcmop zfa zfbfmin zfh
    zfhmin zicntr zicond zicsr zifencei zihintntl zihintpause zihpm zimop zknd zkne zknh zksed zksh
    zkt ztso zvbb zvbc zvfbfmin zvfbfwma zvfh zvfhmin zvkb zvkg zvkned zvknha zvknhb zvksed zvksh
    zvkt
"""
RISCV_NAMED = frozenset(_RISCV_NAMED.split())
_PARTS_OF_RISCV_V = frozenset({"zve32f", "zve32x", "zve64d", "zve64f", "zve64x"})


def maybe_unlisted(model: Model, listed: Flags) -> Flags:
    match model.architecture:
        case "x86_64":
            return _x86(model) - listed
        case "aarch64":
            return _aarch64(model, listed) - listed
        case "arm":
            return _arm(model, listed)
        case "riscv32" | "riscv64":
            return (RISCV_NAMED | _PARTS_OF_RISCV_V if "v" in listed else RISCV_NAMED) - listed
    return frozenset()


def flags_of_simple_cores(model: Model) -> Flags | None:
    """The last flags that an ARM core has, if it is of an early kind that archspec lacks."""
    if model.arm_cores and _ARMV8_0_CORES.issuperset(model.arm_cores):
        return frozenset({"crc32"})
    is_simple = model.arm_cores and (_ARMV8_0_CORES | _ARMV8_2_CORES).issuperset(model.arm_cores)
    return frozenset({"asimddp"}) if is_simple else None


def _x86(model: Model) -> Flags:
    design = known_design(model)
    if design is None or is_virtual(model):  # what a hypervisor hides is not to be used
        return frozenset()
    return frozenset(_LATE_ON_X86.split()).intersection(design.features)


def _aarch64(model: Model, listed: Flags) -> Flags:
    if "atomics" not in listed:  # every kernel that runs on ARMv8.1 knows these
        return frozenset()
    newest = max(IN_HWCAPS.index(flag) for flag in listed if flag in IN_HWCAPS)
    # A kernel may be built without BTI.
    too_new = frozenset([*IN_HWCAPS[newest + 1 :], "bti"]) - _NEED_THE_KERNEL
    if design := known_design(model):
        return too_new.intersection(design.features | baseline_flags(design))
    return too_new if _ARMV8_2_CORES.isdisjoint(model.arm_cores) else too_new & _ARMV8_2_FLAGS


def _arm(model: Model, listed: Flags) -> Flags:
    may_be_later = "crc32" in listed and _ARMV8_0_CORES.isdisjoint(model.arm_cores)
    is_old_kernel = listed.isdisjoint(_LATE_ON_32_BIT_ARM)
    return _LATE_ON_32_BIT_ARM if may_be_later and is_old_kernel else frozenset()
