"""`--verify` on lavapipe: sound, spoiled by a wrapper, and under the validation layer."""

import glob
import json
import re
import sys
from pathlib import Path

import pytest

from support import ROOT, backend, codes, listing, need, need_program, profile, python, run

KERNELS = ROOT / "plugins/probe_vulkan/src/probe_vulkan/kernels"
STRICT_ALLOCATOR = {"MALLOC_PERTURB_": 165, "GLIBC_TUNABLES": "glibc.malloc.tcache_count=0"}
FLAGS = [
    "supports_f16",
    "supports_f64",
    "supports_int64",
    "supports_subgroup_ops",
    "supports_device_timestamps",
]


def verified(env):
    document = listing("vulkan", env=STRICT_ALLOCATOR | env, options=["--verify"])
    return document, profile(document, "vulkan:0")


@pytest.fixture
def spoiled(fakes, lavapipe):
    return lambda fault: verified(
        {
            "VK_DRIVER_FILES": fakes / "spoiled/spoiled.json",
            "SPOILED_ICD_LIBRARY": json.loads(Path(lavapipe).read_text())["ICD"]["library_path"],
            "SPOILED_ICD_FAULT": fault,
        }
    )


@pytest.fixture
def validation(lavapipe):
    need(glob.glob("/usr/share/vulkan/explicit_layer.d/*validation*"), "the validation layer")
    return STRICT_ALLOCATOR | {
        "VK_INSTANCE_LAYERS": "VK_LAYER_KHRONOS_validation",
        "VK_LAYER_ENABLES": "VK_VALIDATION_FEATURE_ENABLE_SYNCHRONIZATION_VALIDATION_EXT",
    }


@pytest.mark.parametrize("bits", [pytest.param(128, marks=pytest.mark.linux), 256])
def test_a_sound_driver_passes_and_its_width_is_measured(lavapipe, bits):
    document, found = verified({"LP_NATIVE_VECTOR_WIDTH": bits})
    assert codes(document, "vulkan") == []
    assert found["subgroup_size"] == bits // 32
    assert all(found[flag] for flag in FLAGS)
    assert {found["sources"][name] for name in [*FLAGS, "subgroup_size"]} == {"verified"}
    assert {"shaderFloat16", "shaderInt64"} <= set(found["details"]["enabled"]["features"])


@pytest.mark.parametrize("fault", ["f16", "refuse_f16"])
@pytest.mark.linux
def test_broken_f16_is_turned_off_everywhere(spoiled, fault):
    document, found = spoiled(fault)
    assert codes(document, "vulkan") == ["verification_failed"]
    assert [flag for flag in FLAGS if not found[flag]] == ["supports_f16"]
    assert not {"spirv:capability:Float16", "vulkan:feature:shaderFloat16"} & set(found["features"])
    arith = found["details"]["vulkan_envelope"]["arith"]
    assert "f16" not in arith and "f64" in arith
    enabled = found["details"]["enabled"]["features"]
    assert ("shaderFloat16" in enabled) == (fault == "f16")


@pytest.mark.slow
@pytest.mark.linux
def test_one_broken_class_of_subgroup_operations_costs_only_that_class(spoiled):
    (_, sound), (document, found) = spoiled("none"), spoiled("subgroup_add")
    assert "subgroup arithmetic" in backend(document, "vulkan")["problems"][0]["message"]
    assert "spirv:capability:GroupNonUniformArithmetic" in sound["features"]
    assert "spirv:capability:GroupNonUniformArithmetic" not in found["features"]
    before, after = (item["details"]["vulkan_envelope"]["ops"] for item in (sound, found))
    assert before - after == 0x4
    assert found["supports_subgroup_ops"]


@pytest.mark.linux
def test_without_basic_subgroup_operations_none_are_left(spoiled):
    document, found = spoiled("refuse_subgroups")
    assert codes(document, "vulkan") == ["verification_failed"]
    assert (found["supports_subgroup_ops"], found["has_subgroup_shuffle"]) == (False, False)
    assert found["details"]["vulkan_envelope"]["ops"] == 0
    assert not [name for name in found["features"] if "GroupNonUniform" in name]


@pytest.mark.linux
def test_a_dead_clock_lowers_the_timing_quality(spoiled):
    document, found = spoiled("timestamps")
    assert codes(document, "vulkan") == ["verification_failed"]
    assert [flag for flag in FLAGS if not found[flag]] == ["supports_device_timestamps"]
    assert found["timing_quality"] == "host_enqueue_wait"


@pytest.mark.linux
def test_a_device_that_runs_nothing_takes_no_kernels(spoiled):
    document, found = spoiled("dispatch")
    assert (codes(document, "vulkan"), found["kernel_formats"]) == (["verification_failed"], [])


@pytest.mark.linux
def test_a_full_device_keeps_its_unverified_profile(spoiled):
    document, found = spoiled("memory")
    assert "OutOfDeviceMemory" in backend(document, "vulkan")["problems"][0]["message"]
    assert found["supports_f16"] and found["kernel_formats"] == ["spirv"]
    assert "verified" not in found["sources"].values()


@pytest.mark.linux
def test_verifying_is_clean_under_the_validation_layer(validation):
    code = """
        import probecore
        inventory = probecore.probe("vulkan", verify=True, isolate=False)
        assert inventory.backends[0].problems == ()
        print(inventory["vulkan:0"].profile.sources["supports_f16"])
        print("libVkLayer_khronos_validation" in open("/proc/self/maps").read())
    """
    assert python(code, validation).split() == ["verified", "True"]


@pytest.mark.linux
def test_the_validation_layer_objects_to_a_feature_that_was_not_enabled(validation):
    code = f"""
        from probe_vulkan._compute import Device
        from probe_vulkan._listing import shared_instance
        instance = shared_instance()
        with Device(instance, instance.physical_devices[0]) as device:
            spirv = open({str(KERNELS / "verify_f16.spv")!r}, "rb").read()
            device.pipeline(spirv, buffers=2, constants=[1], push_bytes=4)
    """
    assert "VUID-" in python(code, validation)


@pytest.mark.slow
def test_the_shipped_kernels_match_their_source(tmp_path):
    need_program("glslangValidator")
    need_program("spirv-val")
    result = run([sys.executable, ROOT / "tools/build_vulkan_kernels.py", tmp_path])
    assert result.returncode == 0, result.stdout + result.stderr

    def operations(folder):
        """Versions of glslang differ in their numbering and declarations, not in these."""
        pattern = r"Op(?:Capability \w+|Group\w+|[IF](?:Add|Mul)|Shift\w+|Constant %\w+ \S+)"
        return {
            path.name: set(re.findall(pattern, run(["spirv-dis", path]).stdout))
            for path in folder.glob("*.spv")
        }

    assert operations(tmp_path) == operations(KERNELS) != {}
