"""A target or a flag is refused only if the source could have shown it."""

import json
import platform
import sys

import pytest
from archspec.cpu import TARGETS

import probecore
from probe_cpu import _linux, _windows, _x86
from probe_cpu._cpuid import Cpuid, decode
from probe_cpu._describe import describe
from probe_cpu._facts import Facts
from probe_cpu._profile import build_profile
from probe_cpu._root import CpuinfoRoot
from probe_cpu._x86_flags import IN_CPUID
from probecore.targets import admits
from support import cli, need_program, reference_data, run

ARMV8 = "fp asimd evtstrm aes pmull sha1 sha2 crc32"
OLD_CARMEL = f"{ARMV8} atomics fphp asimdhp"
CARMEL = f"{OLD_CARMEL} cpuid asimdrdm dcpop"
ORYON = (
    f"{CARMEL} jscvt fcma lrcpc sha3 asimddp sha512 asimdfhm dit uscat ilrcpc flagm ssbs sb paca "
    "pacg dcpodp flagm2 frint i8mm bf16 rng bti ecv afp rpres"
)
BASELINES = [f"armv{version}a" for version in ("8.1", "8.2", "8.3", "8.4", "8.5", "8.6", "9.0")]
ALL_STATE = 0x600E7


def arm(implementer, part, flags):
    return (
        f"processor : 0\nFeatures : {flags}\nCPU implementer : {implementer}\nCPU part : {part}\n"
    )


def intel(flags, name="Acme", family=6):
    head = f"processor : 0\nvendor_id : GenuineIntel\ncpu family : {family}\nmodel : 1\n"
    return f"{head}model name : {name}\nflags : lm {' '.join(flags)}\n"


def linux(cpuinfo, **process):
    return _linux.read_root(CpuinfoRoot(cpuinfo), _linux.Process(**process)).model


def profile_of(model):
    return build_profile(describe(Facts(model=model)))


def answers(model, *targets):
    return " ".join(admits(profile_of(model), target).answer for target in targets)


def flag_answer(model, flag):
    profile, feature = profile_of(model), f"cpu:isa:{flag}"
    is_unknown = not {feature, "cpu:isa:"}.isdisjoint(profile.unknown_features)
    return "yes" if feature in profile.features else "unknown" if is_unknown else "no"


@pytest.mark.parametrize(
    ("cpuinfo", "expected"),
    [
        (arm("0x51", "0x001", ORYON), "yes yes yes yes yes yes no"),
        (arm("0x51", "0x001", ORYON.replace(" bti", "")), "yes yes yes yes unknown unknown no"),
        (arm("0x6d", "0xd49", f"{ORYON} sve sve2"), "yes yes yes yes yes yes yes"),
        (arm("0x6d", "0xd49", ORYON.replace(" bti", "")), "yes yes yes yes unknown unknown no"),
        (arm("0x4e", "0x004", CARMEL), "yes yes no no no no no"),
        (arm("0x4e", "0x004", OLD_CARMEL), " ".join(["unknown"] * 6 + ["no"])),
        (arm("0x41", "0xd03", ARMV8), " ".join(["no"] * 7)),
    ],
    ids=["Oryon", "no BTI", "Cobalt", "Cobalt, no BTI", "Carmel", "Carmel on 4.9", "Cortex-A53"],
)
def test_an_arm_core_that_archspec_lacks_has_the_baselines_of_its_flags(cpuinfo, expected):
    model = linux(cpuinfo)
    assert answers(model, *BASELINES) == expected
    assert describe(Facts(model=model)).variant == "aarch64"


def test_the_flags_of_recorded_arm_cores_give_the_baselines_that_archspec_gives_them():
    folder = reference_data("cpuinfo")
    recorded = json.loads((folder / "expected.json").read_text())
    cores = {name: row for name, row in recorded.items() if row["family"] == "aarch64"}
    assert len(cores) > 10
    for name, row in cores.items():
        stranger = linux(
            arm("0x99", "0x001", " ".join(linux((folder / name).read_text()).isa.usable))
        )
        for baseline in {each.name for each in TARGETS[row["microarchitecture"]].ancestors}:
            assert answers(stranger, baseline) != "no", (name, baseline)


def test_an_unknown_target_exits_as_unknown_also_from_a_snapshot(tmp_path):
    (tmp_path / "cpuinfo").write_text(arm("0x4e", "0x004", OLD_CARMEL))
    snapshot = probecore.save(probecore.load(tmp_path / "cpuinfo"), tmp_path / "saved.json")
    assert cli("check", "armv8.2a", "--from", snapshot).returncode == 3
    assert cli("check", "haswell", "--from", snapshot).returncode == 1


def registers_of(vendor, bits):
    """Stands for the instruction. `bits` has the registers of each leaf and subleaf."""
    ebx, edx, ecx = (int.from_bytes(vendor[n : n + 4].encode(), "little") for n in (0, 4, 8))
    leaves = {(0, 0): (7, ebx, ecx, edx), (0x80000000, 0): (0x80000008, 0, 0, 0), **bits}
    return lambda leaf, subleaf: leaves.get((leaf, subleaf), (0, 0, 0, 0))


def test_cpuid_is_read_within_its_limits():
    bits = {(1, 0): (0x00A00F11, 0, 1 << 28, 0), (0xD, 1): (1, 0, 0, 0)}
    bits |= {(0x80000001, 0): (0, 0, 0, 1 << 26), (0x80000008, 0): (0, 0x201, 0, 0)}
    cpuid = decode(registers_of("AuthenticAMD", bits), lambda: pytest.fail("xgetbv would fault"))
    assert cpuid == ("AuthenticAMD", None, 25, 1, {"avx", "pdpe1gb", "clzero", "wbnoinvd"}, 0, 1)


def test_cpuid_can_show_every_flag_that_a_target_needs():
    targets = [target for target in TARGETS.values() if target.family.name == "x86_64"]
    assert {flag for target in targets for flag in target.features} - IN_CPUID == {"sse3"}


@pytest.mark.slow
def test_a_recorded_x86_is_the_same_by_cpuid_and_is_refused_none_of_its_flags():
    folder = reference_data("cpuinfo")
    recorded = json.loads((folder / "expected.json").read_text())
    cpus = {name: row for name, row in recorded.items() if row["family"] == "x86_64"}
    assert len(cpus) > 10
    for name, row in cpus.items():
        listed = linux((folder / name).read_text())
        flags = listed.isa.usable | listed.isa.after_opt_in
        asked = _x86.from_cpuid(Cpuid(listed.vendor, None, 6, 1, flags & IN_CPUID, ALL_STATE))
        assert describe(Facts(model=asked)).variant.split(",")[0] == row["microarchitecture"]
        assert [flag for flag in flags if flag_answer(asked, flag) == "no"] == [], name


def test_flags_that_linux_does_not_list_are_unknown_unless_cpuid_denies_them():
    flags = frozenset({*TARGETS["alderlake"].features, "lm"})
    dumped = linux(intel(flags))
    assert answers(dumped, "alderlake", "arrowlake", "icelake") == "yes unknown no"
    assert flag_answer(dumped, "avx_vnni_int8") == "unknown"
    live = linux(intel(flags), cpuid=Cpuid("GenuineIntel", "Acme", 6, 1, flags, ALL_STATE))
    assert (answers(live, "arrowlake"), flag_answer(live, "avx_vnni_int8")) == ("no", "no")


@pytest.mark.parametrize(
    ("cpuinfo", "name"),
    [({}, "Acme"), ({"name": "unknown", "family": 175}, None), ({"name": "Renamed"}, "Renamed")],
    ids=["plain", "sandbox", "another name"],
)
def test_a_flag_must_be_in_cpuinfo_and_in_cpuid(cpuinfo, name):
    cpuid = Cpuid("GenuineIntel", "Acme", 6, 1, frozenset(["lm", "aes", "rdseed"]), 0)
    model = linux(intel(["aes", "rdrand", "3dnowprefetch", "nopl"], **cpuinfo), cpuid=cpuid)
    assert (model.name, model.isa.usable) == (name, {"lm", "aes", "3dnowprefetch", "nopl"})


@pytest.mark.parametrize("host", [intel(["avx"]), arm("0x51", "0x001", ORYON)], ids=["x86", "ARM"])
def test_an_emulated_arm_has_the_flags_that_its_process_is_given(host):
    model = linux(host, machine="aarch64", hwcaps=frozenset(CARMEL.split()))
    assert answers(model, "armv8.2a", "armv8.3a") == "yes no"


@pytest.mark.slow
@pytest.mark.linux
@pytest.mark.skipif(platform.machine() != "x86_64", reason="runs this Python as an x86 program")
@pytest.mark.parametrize(
    ("emulated", "design", "has_avx2"),
    [
        ("Nehalem", "nehalem", False),
        ("Haswell", "haswell", True),
        ("Haswell,-xsave", "haswell", False),
        ("Opteron_G3", "k10", False),
        ("kvm64,vendor=GenuineIntel", "x86_64", False),
    ],
)
def test_under_qemu_the_emulated_cpu_is_described(emulated, design, has_avx2):
    code = (
        "import probecore; (cpu,) = probecore.probe('cpu', isolate=False); "
        "print(cpu.details['microarchitecture'], 'avx2' in cpu.details['isa'])"
    )
    result = run([need_program("qemu-x86_64"), "-cpu", emulated, sys.executable, "-c", code])
    assert result.stdout.split() == [design, str(has_avx2)], result.stderr


SNAPDRAGON = {
    "ProcessorNameString": "Snapdragon(R) X  Elite",
    "CP 4000": 0x511F0011,
    "CP 4020": 0x0001_0000_0011_0011,
    "CP 4021": 0x21,
    "CP 4030": 0x1221_1111_1021_2120,
    "CP 4031": 0x0010_1111_0021_1002,
    "CP 403A": 1 << 32,
}


def test_windows_on_arm_is_read_from_the_id_registers():
    model = _windows.arm_model(SNAPDRAGON, [], emulated=False)
    assert (model.name, model.vendor) == ("Snapdragon(R) X Elite", "Qualcomm")
    assert answers(model, *BASELINES, "x86_64") == "yes yes yes yes yes yes no no"
    flags = ("i8mm", "asimdhp", "sve2", "paca")
    assert [flag_answer(model, flag) for flag in flags] == ["yes", "yes", "no", "unknown"]


@pytest.mark.parametrize(("features", "answer"), [([], "unknown"), ([46, 47], "yes")])
def test_sve_needs_the_word_of_windows_too(features, answer):
    registry = SNAPDRAGON | {"CP 4020": SNAPDRAGON["CP 4020"] | 1 << 32}
    assert answers(_windows.arm_model(registry, features, emulated=False), "armv9.0a") == answer
