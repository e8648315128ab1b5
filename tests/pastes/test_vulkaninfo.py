"""vulkaninfo's text as a machine. The samples are real output, of the release in their names."""

import re
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import probe_vulkan._hooks as plugin
import probecore
from real_mesa import radv
from spoilt_pastes import (
    BY_WIDTH,
    DATA,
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
from support import ROOT, cli, need_program, run

H100 = sample("h100/texts/vulkaninfo.txt")
H100_SUMMARY = sample("h100/texts/vulkaninfo-summary.txt")
TWO = sample("vulkaninfo/two-devices.txt.xz")
TWO_SUMMARY = sample("vulkaninfo/two-devices-summary.txt.xz")
OLD = sample("vulkaninfo/lavapipe-1.2.131.txt.xz")
SHADERS = sorted(ROOT.glob("plugins/probe_vulkan/src/probe_vulkan/kernels/*.spv"))
# Sets of answers, which are compared apart, and what is made of other facts.
NOT_PLAIN = ("features", "unknown_features", "arith", "unknown_arith", "sources", "variant")


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    return reader(plugin, tmp_path_factory.mktemp("vulkaninfo"))


def assert_agrees(pair, true_pair):
    (device, profile), (true_device, truth) = pair, true_pair
    assert true_device.hardware_sku.startswith(device.hardware_sku.removesuffix("...")) or (
        device.hardware_sku == "Vulkan device..."
    )
    assert device.hardware_sku == true_device.hardware_sku or device.hardware_sku.endswith("...")
    assert device.kind in (true_device.kind, "other")
    ignoring = (*NOT_PLAIN, "hardware_sku", "kind", "device_index")
    assert contradictions(stated(*pair), stated(*true_pair), ignoring) == {}
    assert profile.features - truth.features - truth.unknown_features == set()
    assert truth.features - profile.features - profile.unknown_features == set()


def assert_not_misled(reading, whole):
    """It is the same, or says less and warns."""
    if reading is None:
        return
    for device, profile in reading.devices:
        candidates = [pair for pair in whole.devices if pair[0].vendor_id == device.vendor_id]
        truth = (candidates or whole.devices[device.device_index :])[0]
        assert_agrees((device, profile), truth)
        assert device.device_index == truth[0].device_index or reading.may_lack_a_device
    if len(reading.devices) < len(whole.devices):
        assert reading.may_lack_a_device
    elif [device for device, _ in reading.devices] != [device for device, _ in whole.devices]:
        assert "damaged_text" in reading.codes


def assert_agrees_with_probe(text, probed):
    def only(path):
        (device,) = [each for each in probecore.load(path).devices if each.backend == "vulkan"]
        return device

    ours, theirs = only(text), only(probed)
    assert_agrees(as_pair(ours), as_pair(theirs))
    return ours, theirs


@pytest.mark.parametrize("name", ["vulkaninfo.txt", "vulkaninfo-summary.txt"])
def test_an_h100s_text_agrees_with_its_live_probe(name):
    folder = DATA / "h100/texts"
    pasted, live = assert_agrees_with_probe(folder / name, folder / "live.json")
    assert (pasted.class_id, pasted.driver_version) == (live.class_id, "580.178.04")
    assert pasted.location.uuid == live.location.uuid
    assert pasted.details["raw_driver_version"] == live.details["raw_driver_version"]
    answers = {}
    for path in SHADERS:
        (kernel,) = probecore.scan(path)
        answers[path.stem] = probecore.check(kernel, pasted).answer
        assert answers[path.stem] in (probecore.check(kernel, live).answer, "unknown")
    if "summary" in name:
        assert answers["verify_f64"] == "unknown"
    else:
        assert (pasted.total_memory_bytes, pasted.location) == (85520809984, live.location)
        # This vulkaninfo is older than cooperative matrices.
        undecided = {name for name, answer in answers.items() if answer != "yes"}
        assert undecided == {"matrix_f16", "matrix_fp8", "matrix_int8"}


@pytest.mark.slow
@pytest.mark.linux
def test_radvs_text_agrees_with_its_live_probe(tmp_path):
    machine = radv("navi31")
    (tmp_path / "text").write_text(machine.run(machine.vulkaninfo, "--show-formats").stdout)
    machine.cli("snapshot", "-o", tmp_path / "live.json")
    pasted, live = assert_agrees_with_probe(tmp_path / "text", tmp_path / "live.json")
    assert (pasted.total_memory_bytes, pasted.location) == (live.total_memory_bytes, live.location)
    assert len(pasted.profile.features) > 0.98 * len(live.profile.features)


@pytest.mark.linux
def test_lavapipes_text_agrees_with_its_live_probe(lavapipe, tmp_path):
    (tmp_path / "text").write_text(run([need_program("vulkaninfo"), "--show-formats"]).stdout)
    cli("snapshot", "--backend=vulkan", "-o", tmp_path / "live.json")
    pasted, live = assert_agrees_with_probe(tmp_path / "text", tmp_path / "live.json")
    assert pasted.profile.max_workgroup_size == live.profile.max_workgroup_size


@pytest.mark.parametrize("release", ["1.1.82", "1.2.131", "1.2.162", "1.2.162-summary"])
def test_older_layouts_say_the_same_of_one_driver(read, release):
    (truth,) = read(sample("vulkaninfo/lavapipe-1.3.239.txt.xz")).devices
    reading = read(sample(f"vulkaninfo/lavapipe-{release}.txt.xz"))
    ((device, profile),) = reading.devices
    assert_agrees((device, profile), truth)
    assert (device.kind, reading.codes) == ("software", ["from_text"])
    if "summary" not in release:
        assert (device.total_memory_bytes, profile.max_workgroup_size) == (2 << 30, (1024,) * 3)
        assert profile.supports_f64 and profile.max_shared_memory_bytes == 32768


def test_show_all_gives_matrix_shapes_and_formats(read):
    text = sample("vulkaninfo/radv-1.4.341-all.txt.xz")
    ((_, profile),) = read(text).devices
    shapes = profile.details["vulkan_envelope"]["cooperative_matrix"]
    assert len(shapes) == text.count("\tVkCooperativeMatrixPropertiesKHR:")
    assert {(shape["m"], shape["scope"]) for shape in shapes} == {(16, 3)}
    assert "vulkan:storage_image:Rgba32f" in profile.features

    ((_, profile),) = read(text[: text.rindex("\tVkCooperativeMatrixPropertiesKHR:")]).devices
    assert profile.details["vulkan_envelope"]["cooperative_matrix"] is None
    ((_, profile),) = read(text[: text.index("Common Format Group[3]")]).devices
    assert "vulkan:storage_image:Rgba32f" in profile.unknown_features


def test_operations_that_an_old_release_cannot_name_are_not_denied(read):
    ((_, profile),) = read(H100).devices
    assert profile.details["vulkan_envelope"]["ops"] is None
    assert profile.has_subgroup_shuffle


@pytest.mark.parametrize("change", HARMLESS)
@pytest.mark.parametrize("text", [OLD, TWO_SUMMARY], ids=["whole", "summary"])
def test_how_it_is_pasted_changes_nothing(read, text, change):
    assert read(HARMLESS[change](text)) == read(text)


def test_a_summary_beside_the_whole_adds_no_device(read):
    assert read(TWO_SUMMARY + TWO) == read(TWO + TWO_SUMMARY) == read(TWO)
    assert [device.device_index for device, _ in read(TWO).devices] == [0, 1]


def test_a_summary_completes_the_list_of_a_cut_whole(read):
    reading = read(TWO[: TWO.index("\nGPU1:")] + TWO_SUMMARY)
    assert [profile.supports_f64 for _, profile in reading.devices] == [True, None]
    assert "damaged_text" not in reading.codes


def test_two_machines_are_refused(read):
    for other in (TWO_SUMMARY, H100_SUMMARY.replace("3591e5a5", "00000001")):
        with pytest.raises(probecore.InputError, match=r"two machines.*keep one"):
            read(H100_SUMMARY + other)


@pytest.mark.parametrize("change", BY_WIDTH)
def test_no_width_misleads(read, change):
    for text, widths in ((TWO_SUMMARY, range(20, 68, 2)), (OLD, range(38, 68, 6))):
        whole = read(text)
        for width in widths:
            assert_not_misled(read(BY_WIDTH[change](text, width)), whole)


@pytest.mark.parametrize("at_spaces", [False, True])
@pytest.mark.parametrize("width", [60, 80])
def test_wrapped_lines_are_rejoined(read, width, at_spaces):
    for text in (H100, TWO_SUMMARY):
        assert read(fold(text, width, at_spaces)) == read(text)


def test_no_end_misleads(read):
    whole, start = read(TWO_SUMMARY), TWO_SUMMARY.index("GPU0:")
    for end in (*range(start, len(TWO_SUMMARY), 7), TWO_SUMMARY.index("GPU1:")):
        assert_not_misled(read(TWO_SUMMARY[:end]), whole)
    whole = read(OLD)
    for key in ("maxComputeSharedMemorySize", "SUBGROUP_FEATURE_VOTE", "VK_KHR_spirv", "\tsize "):
        start = OLD.index(key)
        for end in range(OLD.index("\n", start) - 4, OLD.index("\n", start) + 2):
            reading = read(OLD[:end])
            assert_not_misled(reading, whole)
            assert "damaged_text" in reading.codes


@pytest.mark.parametrize("mark", ["...", "```\nand further down\n```"])
def test_what_follows_a_gap_is_not_given_to_the_wrong_device(read, mark):
    lines, whole = TWO.split("\n"), read(TWO)
    features = [at for at, line in enumerate(lines) if line == "VkPhysicalDeviceFeatures:"]
    reading = read(elide(TWO, features[0], features[1], mark))
    assert_not_misled(reading, whole)
    assert [profile.supports_f64 for _, profile in reading.devices] == [None]

    reading = read(elide(TWO, features[0] - 300, features[0], mark))
    assert_not_misled(reading, whole)
    assert [profile.supports_f64 for _, profile in reading.devices] == [True, True]
    assert reading.codes[0] == "damaged_text" and not reading.may_lack_a_device


def test_a_lost_beginning_keeps_ordinals_and_casts_doubt(read):
    reading = read(TWO[TWO.index("VkPhysicalDeviceFeatures:") :])
    assert [device.device_index for device, _ in reading.devices] == [1]
    assert reading.may_lack_a_device
    reading = read(H100[H100.index("Device Extensions: count") :])
    assert (reading.devices, reading.codes) == ([], ["damaged_text"])


def test_an_extension_that_is_cut_out_is_not_denied(read):
    ((_, profile),) = read(re.sub(r".*VK_KHR_shader_clock .*\n", "", H100)).devices
    assert "spirv:extension:SPV_KHR_shader_clock" in profile.unknown_features


def test_a_driver_that_describes_itself_over_several_lines(read):
    text = H100_SUMMARY.replace("178.04\n", "178.04\nDate: 12/02/2025\nDriver Branch:\n\n")
    assert read(text) == read(H100_SUMMARY)


def test_a_summary_does_not_show_that_moltenvk_is_all_of_vulkan(read):
    text = H100_SUMMARY.replace("NVIDIA_PROPRIETARY", "MOLTENVK")
    reading = read(text.replace("VK_KHR_xcb_surface", "VK_MVK_macos_surface"))
    assert "vulkan:feature:tessellationIsolines" in reading.devices[0][1].unknown_features
    assert (reading.os, read(text).os) == ("macos", None)


@pytest.mark.parametrize(
    "text",
    [
        each_line(lambda line: f"node1: {line}")(H100),
        "node1: ERROR at ./vulkaninfo/vulkaninfo.h:674:vkCreateInstance failed with ERROR_X",
        'I ran vulkaninfo.\nGPU0:\n\n[tool]\napiVersion = "v1"\ndeviceName = x\n',
        "My program gets ERROR_INCOMPATIBLE_DRIVER from VkPhysicalDeviceProperties:\n---",
        *(sample(f"h100/texts/{name}.txt") for name in ("nvidia-smi-q", "lscpu", "collect_env")),
    ],
    ids=range(7),
)
def test_other_texts_are_not_claimed(read, text):
    assert read(text) is None


@pytest.mark.linux
def test_a_failed_run_is_a_failed_backend(tmp_path):
    failure = run([need_program("vulkaninfo")], {"VK_DRIVER_FILES": tmp_path / "none.json"})
    (tmp_path / "text").write_text(failure.stdout + failure.stderr)
    (backend,) = probecore.load(tmp_path / "text").backends
    assert backend.status == "failed"
    assert "ERROR_INCOMPATIBLE_DRIVER" in backend.problems[0].message


def test_check_answers_from_a_report(tmp_path):
    shader = next(path for path in SHADERS if path.stem == "verify_f64")
    (tmp_path / "whole.md").write_text(HARMLESS["in a report"](H100))
    assert cli("check", shader, "--from", tmp_path / "whole.md").returncode == 0


def test_the_number_of_devices_is_bounded(read):
    with pytest.raises(probecore.InputError, match="more than 256 devices"):
        read("GPU0:\napiVersion = 1.3.0\n" * 257)


@settings(derandomize=True, deadline=None, max_examples=40)
@given(st.data())
def test_fuzzed_damage_never_misleads(read, data):
    text = data.draw(st.sampled_from([OLD, H100_SUMMARY]))
    assert_not_misled(read(data.draw(spoilt(text))), read(text))


@settings(derandomize=True, deadline=None, max_examples=40)
@given(st.sampled_from([OLD, TWO_SUMMARY]).flatmap(mangled))
def test_fuzzed_junk_gives_devices_or_a_reason(read, text):
    with suppress(probecore.InputError):  # junk may make it two machines
        reading = read(text)
        assert reading is None or reading.devices or reading.may_lack_a_device
