"""wgpu's profiles: of adapters, of created devices, and under `--verify`."""

import json
from pathlib import Path
from types import SimpleNamespace

import pytest

import probe_wgpu
from support import DATA, codes, listing, need, profile, python

H100_VULKAN, H100_GL = json.loads((DATA / "h100" / "wgpu-adapters.json").read_text())
FLAGS = [
    "supports_f16",
    "supports_f64",
    "supports_int64",
    "supports_subgroup_ops",
    "supports_device_timestamps",
]


def recorded(adapter, **info):
    return probe_wgpu.profile_from_adapter(
        SimpleNamespace(**adapter | {"info": adapter["info"] | info})
    )


def verified(api, env):
    document = listing("wgpu", env=env, options=["--verify"])
    routes = [item["id"] for item in document["devices"] if item["api"] == api]
    return codes(document, "wgpu"), profile(document, need(routes, f"wgpu on {api}")[0])


def test_importing_the_plugin_does_not_import_wgpu():
    code = "import sys, probe_wgpu._hooks; print('wgpu' in sys.modules)"
    assert python(code).strip() == "False"


@pytest.mark.parametrize("api", ["Vulkan", "Metal", "D3D12", "OpenGL", "WebGPU", "Null"])
def test_the_backend_is_wgpu_on_every_native_api(api):
    assert recorded(H100_VULKAN, backend_type=api).backend == "wgpu"


def test_an_h100_has_its_real_types_and_no_experimental_feature():
    found = recorded(H100_VULKAN)
    assert all(getattr(found, flag) for flag in FLAGS)
    offered = {f"wgpu:feature:{name}" for name in H100_VULKAN["features"]}
    assert offered - found.features == {"wgpu:feature:cooperative-matrix"}
    assert found.supports_tensor_cores is False
    assert found.details["limits"]["max-compute-workgroups-per-dimension"] == 65535
    assert (found.sources["supports_f16"], found.sources["supports_bf16"]) == ("driver", "derived")


def test_placeholder_subgroup_sizes_are_not_repeated():
    found = recorded(H100_VULKAN, device="Acme GPU", vendor_id=0x1234, device_id=1)
    assert (found.subgroup_size, found.subgroup_sizes) == (None, None)


def test_the_signature_table_fills_what_wgpu_does_not_say():
    found = recorded(H100_VULKAN, device="NVIDIA GeForce RTX 5090", device_id=0)
    assert (found.shared_memory_bank_width_bytes, found.subgroup_size) == (4, 32)
    assert found.sources["ideal_workgroup_tile"] == "table"
    assert found.max_shared_memory_bytes == 49152


def test_opengl_3_takes_no_kernels_despite_its_compute_limits():
    assert recorded(H100_GL).kernel_formats == ()
    assert recorded(H100_GL, description="4.6.0 NVIDIA 580.178.04").kernel_formats == ("wgsl",)


@pytest.mark.slow
def test_a_device_has_only_what_it_was_created_with(lavapipe):
    code = """
        import probe_wgpu, wgpu
        adapters = wgpu.gpu.enumerate_adapters_sync()
        adapter = next(item for item in adapters if item.info["backend_type"] == "Vulkan")
        offered = probe_wgpu.profile_from_adapter(adapter)
        everything = [name.removeprefix("wgpu:feature:") for name in offered.features]
        assert probe_wgpu.profile_from_device(
            adapter.request_device_sync(required_features=everything)) == offered
        limits = {"max-compute-workgroup-size-y": 256, "max-storage-buffer-binding-size": 1 << 20}
        device = adapter.request_device_sync(required_features=["subgroup"], required_limits=limits)
        found = probe_wgpu.profile_from_device(device)
        assert offered.supports_f16 and found.supports_f16 is False
        assert found.features == {"wgpu:feature:subgroup"}
        print(found.max_workgroup_size[1], found.max_storage_buffer_binding_size)
    """
    assert python(code).split() == ["256", "1048576"]


@pytest.mark.slow
@pytest.mark.linux
def test_verifying_measures_the_width_whatever_is_in_the_shader_cache(lavapipe, tmp_path):
    for bits in (128, 256):
        env = {"LP_NATIVE_VECTOR_WIDTH": bits, "MESA_SHADER_CACHE_DIR": tmp_path}
        problems, found = verified("vulkan", env)
        assert (problems, found["subgroup_size"]) == ([], bits // 32)
    assert all(found[flag] for flag in FLAGS)
    assert {found["sources"][name] for name in [*FLAGS, "subgroup_size"]} == {"verified"}


@pytest.mark.parametrize(("version", "formats"), [("4.5", ["wgsl"]), ("3.3", [])])
@pytest.mark.linux
def test_verifying_on_opengl(lavapipe, version, formats):
    glsl = version.replace(".", "") + "0"
    env = {"MESA_GL_VERSION_OVERRIDE": version, "MESA_GLSL_VERSION_OVERRIDE": glsl}
    problems, found = verified("gl", env)
    assert (problems, found["kernel_formats"]) == ([], formats)
    assert found["sources"]["kernel_formats"] == "verified"
    assert (found["supports_subgroup_ops"], found["subgroup_size"]) == (False, None)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("fault", "flag", "feature"),
    [
        ("f16", "supports_f16", "shader-f16"),
        ("subgroup_add", "supports_subgroup_ops", "subgroup"),
        ("timestamps", "supports_device_timestamps", "timestamp-query"),
    ],
)
@pytest.mark.linux
def test_a_feature_that_fails_is_turned_off(fakes, lavapipe, fault, flag, feature):
    env = {
        "VK_DRIVER_FILES": fakes / "spoiled/spoiled.json",
        "SPOILED_ICD_LIBRARY": json.loads(Path(lavapipe).read_text())["ICD"]["library_path"],
        "SPOILED_ICD_FAULT": fault,
    }
    problems, found = verified("vulkan", env)
    assert problems == ["verification_failed"]
    assert [name for name in FLAGS if not found[name]] == [flag]
    assert not [name for name in found["features"] if name.startswith(f"wgpu:feature:{feature}")]
