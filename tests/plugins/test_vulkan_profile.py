"""Live Vulkan profiles on lavapipe."""

import importlib.metadata
import importlib.resources
import json
import shutil
import sys

import pytest

from support import ROOT, device, listing, need, need_program, profile, python, run

GIB = 2**30
READ_EVERYTHING = """
from probe_vulkan._hooks import enumerate_devices, probe_profile
print(probe_profile(enumerate_devices()[0]).max_shared_memory_bytes)
"""


def test_live_equals_the_replay_of_vulkaninfo(lavapipe, tmp_path):
    path = tmp_path / "lavapipe.json"
    run([need_program("vulkaninfo"), "--json", "-o", path], cwd=tmp_path)
    live, replayed = listing("vulkan"), listing(options=["--from", path])
    ours, theirs = profile(live, "vulkan:0"), profile(replayed, "vulkan:0")
    assert "spirv:capability:Float64" in ours["features"] and not ours["unknown_features"]
    # vulkaninfo may be older than the driver, and it records no shapes.
    for name in ("cooperative_matrix", "cooperative_vector"):
        if theirs["details"]["vulkan_envelope"][name] is None:
            ours["details"]["vulkan_envelope"][name] = None
    ours["features"] = [name for name in ours["features"] if name not in theirs["unknown_features"]]
    assert ours == theirs | {"unknown_features": []}
    here, there = device(live, "vulkan:0"), device(replayed, "vulkan:0")
    for name in ("hardware_sku", "vendor_id", "device_id", "driver_version", "kind", "location"):
        assert here[name] == there[name]
    del here["details"]["selector"]  # it depends on this machine's loader and layers
    assert here["details"] | {"heaps": None} == there["details"]


@pytest.mark.linux  # Wine does not pass the variable on to Linux
def test_a_narrower_vector_unit_is_another_class(lavapipe):
    narrow, wide = (listing("vulkan", env={"LP_NATIVE_VECTOR_WIDTH": bits}) for bits in (128, 256))
    assert profile(narrow, "vulkan:0")["subgroup_sizes"] == [4]
    assert [device(each, "vulkan:0")["subgroup_width"] for each in (narrow, wide)] == [4, 8]
    assert narrow["classes"][0]["id"] != wide["classes"][0]["id"]


def test_no_freed_memory_is_read(lavapipe, tmp_path):
    poison = {"MALLOC_PERTURB_": 165, "GLIBC_TUNABLES": "glibc.malloc.tcache_count=0"}
    poisoned = listing("vulkan", env=poison | {"PROBECORE_CACHE_DIR": tmp_path})
    assert poisoned["devices"] and poisoned == listing("vulkan")


def test_the_table_and_the_kernels_are_read_from_a_zip(lavapipe, tmp_path):
    archive = shutil.make_archive(tmp_path / "plugin", "zip", ROOT / "plugins/probe_vulkan/src")
    code = """
        import probe_vulkan
        from probe_vulkan._hooks import enumerate_devices, probe_profile, verify_device
        (device,) = enumerate_devices()
        print(probe_vulkan.__file__)
        print(verify_device(device, probe_profile(device)).sources)
    """
    origin, sources = python(code, {"PYTHONPATH": archive}).splitlines()
    assert origin.startswith(archive) and "'supports_f16': 'verified'" in sources


@pytest.mark.linux
def test_the_validation_layer_has_no_complaint(lavapipe):
    layer = "VK_LAYER_KHRONOS_validation"
    need(layer in run([need_program("vulkaninfo"), "--summary"]).stdout, "the validation layer")
    # The mistake that follows proves that the layer is there, and that we would hear it.
    mistake = """
print("MISTAKE", flush=True)
from probe_vulkan._instance import api, call
from probe_vulkan._listing import shared_instance
empty = api().ffi.new("VkPhysicalDeviceFeatures2 *")
call("vkGetPhysicalDeviceFeatures2", shared_instance().physical_devices[0], empty)
"""
    result = run(
        [sys.executable, "-u", "-c", READ_EVERYTHING + mistake], {"VK_INSTANCE_LAYERS": layer}
    )
    ours, _, provoked = result.stdout.partition("MISTAKE")
    assert ours.strip().isdigit(), result.stdout + result.stderr
    assert provoked.count("Validation Error") == 1
    assert "VUID-VkPhysicalDeviceFeatures2-sType" in provoked


@pytest.mark.slow
def test_the_committed_table_is_what_the_generator_writes(tmp_path):
    committed = importlib.resources.files("probe_vulkan").joinpath("registry.json").read_text()
    installed = [each.version for each in importlib.metadata.distributions(name="vulkan-object")]
    need(json.loads(committed)["about"]["from"] in installed, "the table's vulkan-object")
    result = run([sys.executable, ROOT / "tools/generate_vulkan_tables.py", tmp_path / "new.json"])
    assert result.returncode == 0, result.stderr
    assert (tmp_path / "new.json").read_text() == committed
