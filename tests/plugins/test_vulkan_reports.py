"""Reports of vulkan.gpuinfo.org, read with `--from`."""

import json

import pytest

import probecore
from reports import MIB, made_up, real_report, saved
from support import cli

RX_6800 = (0x1002, 0x73BF, "AMD Radeon RX 6800")


@pytest.fixture
def read(tmp_path):
    def device(number):
        (found,) = probecore.load(real_report(number, tmp_path))
        return found

    return device


@pytest.mark.parametrize(("number", "mebibytes"), [(38497, 18984), (13068, 48571), (3968, 2048)])
def test_memory(read, number, mebibytes):
    assert read(number).total_memory_bytes // MIB == mebibytes


@pytest.mark.parametrize(
    ("number", "version"), [(36083, "100.6446"), (29338, "24.1~git2403252200.0113a2")]
)
def test_driver_versions(read, number, version):
    assert read(number).driver_version == version


def test_a_6800_and_a_6900_xt_are_two_classes(read):
    smaller, larger = read(26380), read(26942)
    assert (smaller.profile.compute_units, larger.profile.compute_units) == (60, 80)
    assert smaller.driver_version == larger.driver_version
    assert smaller.class_id != larger.class_id


def test_an_m3_and_an_m4_max_are_two_classes(read):
    older, newer = read(36633), read(35924)
    assert (older.device_id, older.driver_version) == (newer.device_id, newer.driver_version)
    assert older.class_id != newer.class_id


def test_a_report_gives_a_whole_profile(tmp_path):
    inventory = probecore.load(real_report(38497, tmp_path))
    assert (inventory.host.os, inventory.host.architecture) == ("windows", "x86_64")
    (card,) = inventory
    assert (card.hardware_sku, card.kind, card.driver_name) == (
        "NVIDIA RTX A4500",
        "discrete",
        "NVIDIA",
    )
    assert card.location.uuid.startswith("f03152") and card.location.luid.startswith("37111f")
    profile = card.profile
    assert (profile.compute_units, profile.subgroup_sizes) == (56, (32,))
    assert (profile.supports_f16, profile.supports_f64, profile.supports_bf16) == (
        True,
        True,
        False,
    )
    assert profile.supports_device_timestamps
    assert "spirv:capability:CooperativeMatrixKHR" in profile.features
    assert (
        profile.details["vulkan_envelope"]["cooperative_matrix"] is None
    )  # reports list no shapes


def test_a_feature_that_an_old_viewer_did_not_ask_for_is_unknown(tmp_path):
    document = made_up(*RX_6800)
    document["extensions"].append({"extensionName": "VK_KHR_shader_float16_int8"})
    (card,) = probecore.load(saved(tmp_path, document))
    assert (card.profile.supports_f16, card.profile.supports_bf16) == (None, False)


@pytest.mark.parametrize(
    ("device", "later", "units"),
    [
        (0x73BF, {"activeComputeUnitCount": 72}, 72),
        # An RX 5700 has 36.
        (
            0x731F,
            {
                "shaderEngineCount": 2,
                "shaderArraysPerEngineCount": 2,
                "computeUnitsPerShaderArray": 10,
            },
            None,
        ),
        (0x1636, {"activeComputeUnitCount": 27}, None),  # Renoir has at most 8
        (0x1638, {"activeComputeUnitCount": 28}, None),
        (0x740F, {"activeComputeUnitCount": 53}, None),  # an MI210 has 104
    ],
)
def test_a_count_of_units_that_may_be_wrong_is_unknown(tmp_path, device, later, units):
    (card,) = probecore.load(saved(tmp_path, made_up(0x1002, device, "GPU", **later)))
    assert card.profile.compute_units == units


@pytest.mark.slow
@pytest.mark.parametrize(
    ("section", "value", "cause"),
    [
        ("properties", [], "properties should be an object"),
        ("properties", {"apiVersion": 1 << 22}, "deviceName"),
        ("extensions", None, "extensions should be a list"),
        ("extensions", ["VK_KHR_maintenance1"], "each of extensions should be an object"),
        ("memory", {"memoryHeaps": [{"size": "large", "flags": 1}]}, "a heap's size"),
        ("features", {"shaderFloat64": "maybe"}, "shaderFloat64 should be true or false"),
        ("extended", {"deviceproperties2": [{"name": []}]}, "should be text"),
        ("environment", {"name": 7}, "environment.name"),
    ],
)
def test_a_damaged_report_is_refused_with_the_cause(tmp_path, section, value, cause):
    result = cli("list", "--from", saved(tmp_path, made_up(*RX_6800) | {section: value}))
    assert result.returncode == 2 and cause in result.stderr
    assert "Traceback" not in result.stderr


def test_a_report_as_windows_saves_it(tmp_path):
    plain = saved(tmp_path, made_up(*RX_6800))
    other = tmp_path / "utf16.json"
    other.write_text(json.dumps(made_up(*RX_6800), indent=1), "utf-16", newline="\r\n")
    assert probecore.load(other) == probecore.load(plain)
