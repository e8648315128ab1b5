"""The text of rocminfo and collect_env as a machine.

The samples are rocminfo's real output, from ROCm 6.3's runtime over the stand-in for KFD. Their
UUIDs are made up.
"""

from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import probe_rocm._hooks as plugin
import probecore
import real_rocm
from probecore.targets import admits
from spoilt_pastes import (
    BY_WIDTH,
    HARMLESS,
    as_pair,
    contradictions,
    each_line,
    elide,
    fold,
    mangled,
    reader,
    sample,
    spoilt,
    stated,
)
from support import cli

MI300X, TWO, DISGUISED, NO_GPU, PARTITIONS = (
    sample(f"rocminfo/{name}.txt.xz")
    for name in ("mi300x", "two-cards", "navi23-as-gfx1030", "no-gpu", "mi308x-partitions")
)
TOKENS = [
    f"rocm:gfx{name}"
    for name in ("906", "906:xnack-", "906:xnack+", "942", "942:sramecc-", "942:xnack-", "1102")
]
# Lists of answers, which are compared apart, and what is made of other facts.
NOT_PLAIN = ("targets", "unknown_targets", "sources", "variant", "caveat", "device_index")


def collect_env(gpu="AMD Instinct MI300X (gfx942:sramecc+:xnack-)", hip="6.3.42134", align=0):
    """vLLM's aligns its colons."""
    fields = {
        "PyTorch version": "2.7.0+rocm6.3",
        "ROCM used to build PyTorch": "6.3.42131-fa1d09cbd",
        "Python version": "3.12.3 (main, Feb  4 2025, 14:48:35) [GCC 13.3.0] (64-bit runtime)",
        "Is CUDA available": "True",
        "GPU models and configuration": gpu,
        "Nvidia driver version": "Could not collect",
        "cuDNN version": "Could not collect",
        "HIP runtime version": hip,
        "MIOpen runtime version": "3.3.0",
    }
    return "".join(f"{label:{align or 1}}: {value}\n" for label, value in fields.items())


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    return reader(plugin, tmp_path_factory.mktemp("rocminfo"))


def answer(reading, token):
    return admits(reading.devices[0][1], token).answer


def agrees(pair, true_pair):
    (device, profile), (true_device, truth) = pair, true_pair
    processor = true_device.details["native_gfx_target"]
    facts = stated(*pair)
    return (
        device.hardware_sku in (true_device.hardware_sku, f"AMD {processor}", "AMD GPU")
        and device.kind in (true_device.kind, "other")
        and not contradictions(facts, stated(*true_pair), (*NOT_PLAIN, "hardware_sku", "kind"))
        and all(admits(profile, t).answer in (admits(truth, t).answer, "unknown") for t in TOKENS)
    )


def assert_not_misled(reading, whole):
    """It is the same, or says less and warns."""
    if reading is None or reading == whole:
        return
    for pair in reading.devices:
        assert any(agrees(pair, truth) for truth in whole.devices), pair
    assert len(reading.devices) <= len(whole.devices)
    assert reading.may_lack_a_device or len(reading.devices) == len(whole.devices)
    assert "damaged_text" in reading.codes or reading.may_lack_a_device


@pytest.mark.slow
@pytest.mark.linux
def test_both_texts_together_agree_with_the_live_probe(tmp_path):
    tree = real_rocm.single_card(real_rocm.MI300X, tmp_path)
    real_rocm.set_properties(real_rocm.node(tree, 1), unique_id=0xAC3E000000000001)
    machine = real_rocm.AmdMachine(tree, real_rocm.build_kernel(tmp_path))
    machine.cli("snapshot", "-o", tmp_path / "live.json", FAKE_KFD_NAME="AMD Instinct MI300X")
    (live,) = probecore.load(tmp_path / "live.json").devices
    (tmp_path / "text").write_text(MI300X + collect_env(hip=live.driver_version))
    (pasted,) = probecore.load(tmp_path / "text").devices
    ours, theirs = (stated(*as_pair(device)) for device in (pasted, live))
    assert contradictions(ours, theirs, ignoring=()) == {}
    unknown = {path.split(".")[3] for path in theirs.keys() - ours.keys()}
    assert unknown == {
        "uuid", "pci_address", "links", "render_minor", "selector", "max_workgroup_count",
    }  # fmt: skip
    assert pasted.class_id == live.class_id


def test_two_cards(read):
    reading = read(TWO)
    assert [
        (device.details["gfx_target"], device.details["compute_units"], profile.subgroup_size)
        for device, profile in reading.devices
    ] == [("gfx1102", 28, 32), ("gfx906", 60, 64)]
    device, profile = reading.devices[0]
    assert (device.device_id, device.total_memory_bytes) == (0x7489, 8573157376)
    assert (profile.max_shared_memory_bytes, profile.max_workgroup_size) == (65536, (1024,) * 3)
    assert (reading.codes, reading.os) == (["from_text"], "linux")
    assert [answer(reading, f"rocm:gfx{name}") for name in (1102, 1100)] == ["yes", "no"]


def test_partitions_name_their_card(read):
    devices = [device for device, _ in read(PARTITIONS).devices]
    assert (len(devices), len({device.location.parent_uuid for device in devices})) == (32, 8)
    assert {device.details["partition"] for device in devices} == {"20 units, 48 GiB"}


def test_only_cpus_is_no_gpu(read):
    assert read(NO_GPU)[:2] == ([], [])
    assert read(NO_GPU.replace("*** Done ***", "")).may_lack_a_device


def test_an_override_shows_against_the_chips_id(read):
    reading = read(DISGUISED)
    details = reading.devices[0][0].details
    assert (details["gfx_target"], details["native_gfx_target"]) == ("gfx1030", "gfx1032")
    assert "overridden" in reading.codes


def test_an_old_release_that_prints_no_modes_is_not_called_cut(read):
    reading = read(MI300X.replace(":sramecc+:xnack-", " " * 10))
    assert reading.codes == ["from_text"]
    assert [answer(reading, f"rocm:gfx942{mode}") for mode in ("", ":xnack+")] == ["yes", "unknown"]


def test_what_newer_releases_add(read):
    name = "      Name:                    amdgcn-amd-amdhsa--gfx9-4-generic:sramecc+:xnack-\n"
    npu = "*******\nAgent 3\n*******\n  Name:  aie2\n  Uuid:  AIE-XX\n  Device Type:  DSP\n"
    text = MI300X.replace("*** Done", f"    ISA 2\n{name}{npu}*** Done")
    text = text.replace("Memory Properties:       \n", "Memory Properties:       APU\n")
    reading = read(text)
    assert ([device.kind for device, _ in reading.devices], reading.codes) == (
        ["integrated"],
        ["from_text"],
    )
    token = "rocm:gfx9-4-generic"
    assert (answer(reading, token), answer(read(MI300X), token)) == ("yes", "unknown")


@pytest.mark.parametrize("words", [("gfx",), ("Name",), ("Agent", "Name", "Chip ID")])
def test_what_grep_leaves_names_the_gpus_and_casts_doubt(read, words):
    text = "\n".join(line for line in TWO.split("\n") if any(word in line for word in words))
    reading = read(text)
    assert [device.details["gfx_target"] for device, _ in reading.devices] == ["gfx1102", "gfx906"]
    assert reading.may_lack_a_device
    assert read(f"{text}\n{TWO[TWO.index('Agent 1') :]}") == read(TWO)


@pytest.mark.parametrize("change", HARMLESS)
@pytest.mark.parametrize("text", [TWO, collect_env()], ids=["rocminfo", "collect_env"])
def test_how_it_is_pasted_changes_nothing(read, text, change):
    assert read(HARMLESS[change](text)).devices == read(text).devices
    if text is TWO:
        assert read(HARMLESS[change](text)).codes == ["from_text"]


@pytest.mark.slow
@pytest.mark.parametrize("change", BY_WIDTH)
def test_no_width_misleads(read, change):
    for text in (TWO, collect_env(), collect_env(align=29)):
        whole = read(text)
        for width in range(25, 70, 2 if text is TWO else 1):
            assert_not_misled(read(BY_WIDTH[change](text, width)), whole)


@pytest.mark.parametrize("at_spaces", [False, True])
@pytest.mark.parametrize("width", [40, 50, 60])
def test_wrapped_lines_are_rejoined(read, width, at_spaces):
    assert read(fold(MI300X, width, at_spaces)) == read(MI300X)


@pytest.mark.slow
def test_no_end_or_beginning_misleads(read):
    whole = read(TWO)
    for key in ("gfx1102", "29833", " 28 ", "8372224", "gfx906:sram"):
        for end in range(TWO.index(key), TWO.index(key) + len(key) + 10):
            assert_not_misled(read(TWO[:end]), whole)
    lines = TWO.split("\n")
    for at in range(0, len(lines), 11):
        assert_not_misled(read("\n".join(lines[at:])), whole)
        assert_not_misled(read(elide(TWO, at, at + 90)), whole)


def test_a_gap_inside_one_agent_loses_no_device(read):
    reading = read(elide(TWO, 40, 70))
    assert (reading.devices, reading.may_lack_a_device) == (read(TWO).devices, False)


@pytest.mark.parametrize("align", [0, 29])
def test_collect_env(read, align):
    reading = read(collect_env(align=align))
    ((device, _),) = reading.devices
    assert (device.hardware_sku, device.driver_version) == ("AMD Instinct MI300X", "6.3.42134")
    tokens = ("gfx942:xnack-", "gfx942:xnack+", "gfx90a")
    assert [answer(reading, f"rocm:{token}") for token in tokens] == ["yes", "no", "no"]
    assert reading.codes == ["from_text"] and reading.may_lack_a_device


@pytest.mark.parametrize("mark", ["NoGCNArchNameOnOldPyTorch", ""])
def test_an_old_pytorch_gives_a_name_for_our_table(read, mark):
    reading = read(collect_env(f"AMD Radeon PRO W7900{mark}"))
    assert reading.devices[0][0].hardware_sku == "AMD Radeon PRO W7900"
    assert [answer(reading, f"rocm:gfx{name}") for name in (1100, 1030)] == ["yes", "no"]
    assert any("our table" in problem.message for problem in reading.problems)
    assert answer(read(collect_env(f"AMD Radeon Graphics{mark}")), "rocm:gfx1100") == "unknown"


def test_an_override_for_pytorch_alone_is_one_machine(read):
    reading = read(TWO + collect_env("AMD Radeon Pro W7500 (gfx1100)"))
    assert [device.details["gfx_target"] for device, _ in reading.devices] == ["gfx1100", "gfx906"]
    assert "overridden" in reading.codes


@pytest.mark.parametrize(
    "text",
    [
        TWO + MI300X,
        (TWO + MI300X).replace("Done", ""),
        TWO + collect_env(),
        collect_env() + collect_env("Radeon (gfx1100)"),
    ],
    ids=range(4),
)
def test_two_machines_are_refused(read, text):
    with pytest.raises(probecore.InputError, match=r"two machines.*keep one"):
        read(text)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("\x1b[31mROCk module is NOT loaded, possibly no GPU devices\x1b[0m\n", "not loaded"),
        ("Unable to open /dev/kfd read-write: Permission denied\n", "no permission"),
        ("Unable to open /dev/kfd read-write: No such file or directory\n", "could not open"),
        ("Call returned HSA_STATUS_ERROR_OUT_OF_RESOURCES: The runtime\n", "OUT_OF_RESOURCES"),
        (f"Warning: Agent creation failed.\n{NO_GPU}", "newer than"),
        (collect_env("Could not collect"), "finds no GPU"),
    ],
    ids=range(6),
)
def test_a_failure_is_told_with_its_cause(read, text, cause):
    reading = read(text)
    assert (reading.devices, reading.codes) == ([], ["device_error"])
    assert cause in reading.problems[0].message


@pytest.mark.parametrize(
    "text",
    [
        each_line(lambda line: f"node1: {line}")(TWO + collect_env() + "ROCk module is NOT loaded"),
        "My card is a gfx1100.\nAgent 1\nHIP runtime version: 6.2.1\nName: me\n",
        "  Board name:  AMD Radeon RX 6800\n  Name:  gfx1030\n  Vendor:  AMD\n",
        *(sample(f"h100/texts/{name}.txt") for name in ("nvidia-smi-q", "lscpu", "collect_env")),
    ],
    ids=range(6),
)
def test_other_texts_are_not_claimed(read, text):
    assert read(text) is None


def test_a_card_is_joined_to_its_vulkan_route(tmp_path):
    vulkaninfo = sample("vulkaninfo/two-devices-summary.txt.xz").replace("0x744c", "0x7489")
    (tmp_path / "issue.md").write_text(f"```\n{TWO}```\nand\n```\n{vulkaninfo}```\n")
    cards = {each.id: each.physical_id for each in probecore.load(tmp_path / "issue.md").devices}
    assert cards["rocm:0"] == cards["vulkan:0"] != cards["rocm:1"]


def test_check_does_not_say_no_for_a_card_that_is_cut_off(tmp_path):
    (tmp_path / "cut.md").write_text(TWO[: TWO.index("Agent 3")])
    assert cli("check", "gfx906", "--from", tmp_path / "cut.md").returncode == 3


def test_the_number_of_agents_is_bounded(read):
    with pytest.raises(probecore.InputError, match="more than"):
        read("Agent 1\n*******\n" * 3000)


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.data())
def test_fuzzed_damage_never_misleads(read, data):
    text = data.draw(st.sampled_from([TWO, MI300X, collect_env()]))
    assert_not_misled(read(data.draw(spoilt(text))), read(text))


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.sampled_from([TWO, collect_env()]).flatmap(mangled))
def test_fuzzed_junk_gives_devices_or_a_reason(read, text):
    with suppress(probecore.InputError):  # junk may make it two machines
        reading = read(text)
        assert reading is None or reading.devices or reading.may_lack_a_device
