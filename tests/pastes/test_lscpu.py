"""lscpu, a pasted /proc/cpuinfo, and the host in collect_env."""

import json
import re
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cpu_machines import flags_of, x86_cpuinfo
from pasting import HARMLESS, clipped, damaged, folded, live_device, offer, text_of, wrapped
from probe_cpu._hooks import read_dump
from probe_cpu._unlisted import RISCV_NAMED
from probe_cpu._x86_flags import IN_CPUID
from probecore import InputError
from probecore._formats.cpu import flag_names
from probecore.hookspecs import Dump
from probecore.targets import admits
from support import ROOT, need_program, reference_data, run, unpack_reference

LSCPU, COLLECT_ENV = text_of("lscpu.txt"), text_of("collect_env.txt")
# A list may well end before flush_l1d, which is for kernels alone.
INSTRUCTIONS = {*flag_names(), *RISCV_NAMED} - {"flush_l1d"}
SHARED = ROOT.parent / "shared" / "data"
TREES = sorted(path.name for path in SHARED.glob("cpu/*.tar.xz")) or ["absent"]
CPUINFOS = sorted(path.name for path in SHARED.glob("cpuinfo/linux-*")) or ["absent"]


def read(text):
    recording, messages = offer(read_dump, text)
    return *recording.devices[0], messages


def stated(cpu):
    details = json.loads(json.dumps(cpu.details))
    caches = {f"cache {name}": sizes for name, sizes in (details.pop("caches") or {}).items()}
    nodes = [(node["node"], node["cpus"] or None) for node in details.pop("numa") or ()] or None
    found = {**details, **caches, "numa": nodes, "name": cpu.hardware_sku}
    return {name: value for name, value in found.items() if value is not None}


def flags(cpu, *kinds):
    return {flag for kind in kinds for flag in cpu.details[kind] or ()}


@pytest.mark.parametrize("text", [LSCPU, COLLECT_ENV], ids=["lscpu", "collect_env"])
def test_a_real_text_gives_what_the_live_probe_gave(text):
    live, _ = live_device("cpu:0")
    cpu, _, messages = read(text)
    found, right = stated(cpu), stated(type("Live", (), live))
    # Only CPUID shows the flags that Linux has no name for.
    assert found.pop("isa_unknown") and not messages
    assert found == {key: right[key] for key in found}
    assert {"isa", "targets", "physical_cores", "numa", "cache L1d", "cache L3"} <= found.keys()


@pytest.mark.slow
@pytest.mark.linux
@pytest.mark.parametrize("name", TREES)
def test_the_real_lscpu_on_a_captured_tree_gives_what_the_tree_gives(name, tmp_path):
    root = unpack_reference(f"cpu/{name}", tmp_path)
    ((tree, _),) = read_dump(Dump(root)).devices
    right = stated(tree)
    cpus = root / "sys/devices/system/cpu"
    if not (cpus / "possible").exists():
        pytest.skip("lscpu needs a file that this tree lacks")
    text = run([need_program("lscpu"), "--sysroot", root], {"LC_ALL": "C"}).stdout
    # It takes the first line from the running kernel.
    machine = right["architecture"].replace("arm", "armv7l")
    found = stated(read(f"Architecture: {machine}\n" + text.partition("\n")[2])[0])
    assert "logical_cpus" in found
    unknown = {*found.pop("isa_unknown", ()), *found.pop("unknown_targets", ())}
    for key in {"isa", "targets"} & found.keys() & right.keys():
        known = set(found.pop(key))
        assert known <= set(right[key]) <= known | unknown
    if not machine.startswith("x86"):  # lscpu has names of its own there, or none
        found.pop("name")
    shared = found.keys() & right.keys()
    assert {key: found[key] for key in shared} == {key: right[key] for key in shared}


@pytest.mark.linux
@pytest.mark.parametrize("columns", [60, 80, 133, 200])
def test_the_real_lscpu_wraps_its_own_lines_in_a_terminal(columns):
    command = f"stty cols {columns}; {need_program('lscpu')}"
    terminal = run([need_program("script"), "-qc", command, "/dev/null"], {"LC_ALL": "C"}).stdout
    whole, cpu = read(run(["lscpu"], {"LC_ALL": "C"}).stdout)[0], read(terminal)[0]
    assert max(map(len, terminal.splitlines())) <= columns
    assert flags(cpu, "isa") <= flags(whole, "isa") <= flags(cpu, "isa", "isa_unknown")
    assert cpu.details["targets"] == whole.details["targets"]


@pytest.mark.parametrize("change", HARMLESS)
@pytest.mark.parametrize("name", ["lscpu.txt", "collect_env.txt", "cpuinfo.txt"])
def test_the_way_of_pasting_does_not_matter(name, change):
    assert offer(read_dump, HARMLESS[change](text_of(name))) == offer(read_dump, text_of(name))


def require_no_false_answer(text, spoiled_texts):
    whole, _, _ = read(text)
    has = flags(whole, "isa", "isa_after_opt_in")
    for damage, spoiled in spoiled_texts:
        recording, messages = offer(read_dump, spoiled)
        if recording is None:
            continue
        ((cpu, profile),) = recording.devices
        assert cpu.details["architecture"] in (None, whole.details["architecture"]), damage
        found = flags(cpu, "isa", "isa_after_opt_in")
        assert found & (INSTRUCTIONS | IN_CPUID) <= has, damage
        if cpu.details["isa"] is not None:
            assert has & INSTRUCTIONS <= found | flags(cpu, "isa_unknown"), damage
        lost = set(whole.details["targets"] or ()) - set(cpu.details["targets"] or ())
        assert not lost or messages, damage
        assert all(admits(profile, target).answer == "unknown" for target in lost), damage


@pytest.mark.slow
def test_damage_to_lscpu_gives_no_false_answer():
    require_no_false_answer(LSCPU, damaged(LSCPU, [*range(50, 130, 3), *range(130, 1000, 17)]))


@pytest.mark.parametrize("name", CPUINFOS)
def test_damage_to_a_cpuinfo_gives_no_false_answer(name):
    text = (reference_data("cpuinfo") / name).read_text()
    widths = range(60, max(map(len, text.splitlines())), 23)
    require_no_false_answer(text, ((width, clipped(text, width)) for width in widths))
    for damage in (folded, wrapped):
        for width in (72, 80, 100):
            assert (
                read(damage(text, width))[0].details["targets"] == read(text)[0].details["targets"]
            )


def test_a_flag_in_bold_counts_and_dots_end_the_list():
    for old, new in ((" avx2 ", " **avx2** "), (" avx2 ", " _avx2_ "), ("sse sse2", "ssesse2")):
        assert read(LSCPU.replace(old, new)) == read(LSCPU)
    without_lm = read(text_of("cpuinfo.txt").replace(" lm ", " "))[1]
    assert admits(without_lm, "x86_64").answer == "unknown"
    require_no_false_answer(LSCPU, [("dots", LSCPU.replace(" avx2 ", " [...] "))])


def test_a_plain_virtual_cpu_is_still_known_to_lack_avx():
    text = (
        "Architecture: x86_64\nCPU(s): 2\nVendor ID: GenuineIntel\nCPU family: 15\nModel: 6\n"
        "Model name: Common KVM processor\nFlags: fpu vme de sse sse2 nx lm pni cx16 x2apic "
        "hypervisor lahf_lm cpuid_fault pti\nany ideas what is wrong here\n"
    )
    cpu, profile, messages = read(text)
    assert (admits(profile, "x86_64_v2").answer, messages) == ("no", [])
    assert "avx2" not in flags(cpu, "isa", "isa_unknown") and "ideas" not in flags(cpu, "isa")


def test_another_language_or_a_lone_line_still_gives_the_flags():
    line = next(line for line in LSCPU.splitlines() if line.startswith("Flags"))
    for text in (
        line,
        "\u67b6\u6784\uff1a x86_64\n" + line.replace("Flags:", "\u6807\u8bb0\uff1a"),
    ):
        cpu, profile, _ = read(text)
        assert flags(cpu, "isa") == flags(read(LSCPU)[0], "isa")
        answers = [admits(profile, name).answer for name in ("x86_64_v4", "icelake")]
        assert answers == ["yes", "unknown"]  # the vendor is not shown


def arm_lscpu(name, more=""):
    return f"Architecture: aarch64\nModel name: {name}\nFlags: fp asimd crc32 cpuid {more}\n"


CPUINFO = text_of("cpuinfo.txt")
TWO_MACHINES = {
    "Xeon.* and Other": LSCPU + LSCPU.replace("Intel(R) Xeon(R)", "Other"),
    "has and lacks avx": LSCPU + LSCPU.replace(" avx ", " "),
    "A72 and .*V1": arm_lscpu("Cortex-A72") + arm_lscpu("Neoverse-V1", "sve"),
    "Xeon.* and Older": CPUINFO + CPUINFO.replace("Intel(R) Xeon(R)", "Older"),
    "143 and 44": CPUINFO + "processor : 7\nmodel : 44\n",
    "has and lacks 3d": f"{LSCPU}Mine has\nflags : fpu vme lm pni lahf_lm fsgsbase md_clear\n",
    "2.39 and glibc-2.17": COLLECT_ENV + COLLECT_ENV.replace("glibc-2.39", "glibc-2.17"),
    "H100.* and Radeon": COLLECT_ENV + re.sub("GPU 0: .*", "Radeon (gfx1010)", COLLECT_ENV),
    "windows and linux": (
        f"Is debug build: False\nCUDA used to build PyTorch: None\nOS: Microsoft Windows 11\n"
        f"GCC version: none\n{LSCPU}"
    ),
}


@pytest.mark.parametrize("conflict", TWO_MACHINES)
def test_two_machines_are_refused(conflict):
    with pytest.raises(InputError, match=f"two machines.*{conflict}"):
        read(TWO_MACHINES[conflict])


def test_the_same_machine_through_three_tools_is_one():
    assert read(CPUINFO + LSCPU + clipped(COLLECT_ENV, 300)) == read(LSCPU)


def test_a_cpuinfo_that_stops_inside_a_processor_gives_no_counts():
    cores = "processor : {}\nFeatures : fp asimd crc32\nCPU implementer : 0x41\nCPU part : 0xd03\n"
    whole = "".join(f"{cores.format(number)}CPU revision : 4\n\n" for number in range(3))
    assert read(whole)[0].details["logical_cpus"] == 3
    cpu, _, messages = read(whole.rpartition("CPU revision")[0])
    assert cpu.details["logical_cpus"] is None and "cut short" in messages[-1]


def test_a_whole_list_that_a_hypervisor_has_thinned_is_not_called_cut():
    listed = flags_of("zen5", less="flush_l1d", more="lm xsave hypervisor")
    assert read(x86_cpuinfo("AuthenticAMD", 26, 2, listed))[2] == []


@pytest.mark.parametrize(
    ("system", "python", "cpu", "expected"),
    [
        ("Ubuntu 18.04.5 LTS (x86_64)", "", "", ("linux", "x86_64", "x86_64 CPU")),
        ("macOS 14.5 (arm64)", "", "CPU:\nApple M2\n", ("macos", "aarch64", "Apple M2")),
        (
            "Microsoft Windows 11 Pro",
            "[MSC v.1943 64 bit (AMD64)]",
            "CPU:\nName: Acme 9000\nManufacturer: GenuineIntel\nArchitecture: 9\n",
            ("windows", "x86_64", "Acme 9000"),
        ),
        ("Microsoft Windows 10", "", "CPU:\nFamily=1\nName=Acme\n", ("windows", None, "Acme")),
    ],
    ids=["old", "macos", "windows", "wmic"],
)
def test_collect_env_without_lscpu(system, python, cpu, expected):
    text = (
        f"OS: my laptop\nIs debug build: False\nCUDA used to build PyTorch: None\n\nOS: {system}\n"
        f"GCC version: Could not collect\nPython version: 3.11 {python}\n\n{cpu}\nVersions:\n"
    )
    recording, (message,) = offer(read_dump, text)
    ((device, profile),) = recording.devices
    assert (recording.os, recording.architecture, device.hardware_sku) == expected
    assert admits(profile, "x86_64_v3").answer == "unknown" and "instruction sets" in message


def test_collect_env_gives_the_c_library():
    assert offer(read_dump, COLLECT_ENV)[0].libc == "glibc 2.39"
    assert offer(read_dump, COLLECT_ENV.replace("glibc-2.39", "glibc-2.3"))[0].libc is None


@pytest.mark.parametrize("name", ["nvidia-smi-q.txt", "vulkaninfo.txt"])
def test_other_text_says_nothing_of_the_cpu(name):
    text = f"CPU: an old one\nArchitecture: x86_64\nFlags: -O2\n{text_of(name)}"
    assert offer(read_dump, text) == (None, [])


LINES = st.sampled_from((COLLECT_ENV[:4000] + text_of("cpuinfo.txt")[:1500]).splitlines())


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.lists(st.tuples(LINES, st.integers(0, 99), st.text("\n :09-af\u0663", max_size=4))))
def test_any_mixture_of_lines_is_read_or_refused(pieces):
    text = "\n".join(line[:place] + noise + line[place:] for line, place, noise in pieces)
    with suppress(InputError):
        recording, _ = offer(read_dump, text)
        assert recording is None or len(recording.devices) == 1
