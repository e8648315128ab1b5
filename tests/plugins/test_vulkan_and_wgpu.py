"""Both plugins on lavapipe, alone and beside drivers that misbehave."""

import json
import lzma
import re
from collections import Counter

import pytest

from probe_wgpu._describe import describe
from support import backend, codes, device, listing, need_program, profile, reference_data, run


@pytest.fixture
def vulkaninfo(lavapipe):
    text = run([need_program("vulkaninfo")]).stdout
    return lambda name: re.search(rf"^\s*{name}\s*= (.*)$", text, re.MULTILINE).group(1).strip()


def on_vulkan(document, name):
    return [d for d in document["devices"] if d["backend"] == name and d["api"] in (None, "vulkan")]


@pytest.mark.parametrize("name", ["vulkan", "wgpu"])
def test_lavapipe_matches_vulkaninfo(vulkaninfo, name):
    document = listing(name)
    (found,) = on_vulkan(document, name)
    assert found["hardware_sku"] == vulkaninfo("deviceName")
    assert found["vendor_id"] == int(vulkaninfo("vendorID"), 16)
    assert found["device_id"] == int(vulkaninfo("deviceID"), 16)
    assert vulkaninfo("driverInfo").startswith(f"Mesa {found['driver_version']}")
    assert (found["kind"], found["shares_host_memory"]) == ("software", True)
    limits = profile(document, found["id"])
    assert limits["max_shared_memory_bytes"] == int(vulkaninfo("maxComputeSharedMemorySize"))
    assert limits["max_storage_buffer_binding_size"] == int(vulkaninfo("maxStorageBufferRange"))
    assert limits["supports_f64"] == (vulkaninfo("shaderFloat64") == "true")


def test_vulkan_alone_knows_width_memory_and_uuid(vulkaninfo):
    found = device(listing("vulkan"), "vulkan:0")
    assert found["subgroup_width"] == int(vulkaninfo("subgroupSize"))
    assert found["total_memory_bytes"] == int(vulkaninfo("size").split()[0])
    assert found["location"]["uuid"] == vulkaninfo("deviceUUID")


@pytest.mark.slow
@pytest.mark.linux
@pytest.mark.parametrize(
    ("action", "stage", "code"),
    [
        ("segv", "load", "crashed"),
        ("segv", "create", "crashed"),
        ("abort", "enumerate", "crashed"),
        ("exit", "create", "crashed"),
        ("hang", "create", "timeout"),
        ("error", "enumerate", "error"),
        ("error", "create", None),
        ("print", "create", None),
    ],
)
def test_a_bad_driver_is_named_and_the_good_one_kept(fakes, lavapipe, action, stage, code):
    bad = str(fakes / "icd" / f"{action}.json")
    innocent = str(fakes / "icd" / "print.json")
    env = {"VK_DRIVER_FILES": f"{bad}:{lavapipe}:{innocent}", "FAKE_ICD_STAGE": stage}
    options = ["--timeout", 12 if action == "hang" else 60]
    document = listing("vulkan", "wgpu", env=env, options=options)
    for name in ("vulkan", "wgpu"):
        assert [d["driver_name"] for d in on_vulkan(document, name)] == ["llvmpipe"]
        problems = backend(document, name)["problems"]
        if action == "error" and not problems:
            continue  # newer loaders skip such a driver by themselves
        assert [(p["code"], bad in p["message"]) for p in problems] == (
            [(code, True)] if code else []
        )


@pytest.mark.slow
@pytest.mark.linux
def test_drivers_without_hardware_are_empty(fakes, lavapipe):
    env = {"VK_DRIVER_FILES": f"{fakes}/icd/print.json:{fakes}/icd/error.json"}
    document = listing("vulkan", "wgpu", env=env)
    assert backend(document, "vulkan") == {"name": "vulkan", "status": "empty", "problems": []}
    assert codes(document, "wgpu") == []


@pytest.mark.linux
def test_no_driver_is_empty_with_a_hint(lavapipe, tmp_path):
    document = listing("vulkan", env={"VK_DRIVER_FILES": tmp_path / "absent.json"})
    assert backend(document, "vulkan")["status"] == "empty"
    assert codes(document, "vulkan") == ["no_driver"]


@pytest.mark.linux
def test_no_loader_is_unavailable(tmp_path):
    (tmp_path / "libvulkan.so.1").write_text("not a library")
    result = backend(listing("vulkan", env={"LD_LIBRARY_PATH": tmp_path}), "vulkan")
    assert result["status"] == "unavailable"


@pytest.mark.slow
@pytest.mark.linux
@pytest.mark.parametrize("text", ["{", json.dumps({"ICD": {"library_path": "./gone.so"}})])
def test_a_manifest_that_the_loader_skips_is_named(lavapipe, tmp_path, text):
    (tmp_path / "bad.json").write_text(text)
    document = listing("vulkan", "wgpu", env={"VK_DRIVER_FILES": f"{tmp_path}:{lavapipe}"})
    assert "bad_manifest" in codes(document, "vulkan")
    for name in ("vulkan", "wgpu"):
        assert all("bad.json" in p["message"] for p in backend(document, name)["problems"])
        assert len(on_vulkan(document, name)) == 1


@pytest.mark.parametrize(
    ("backend_type", "description", "api", "version"),
    [
        ("Vulkan", "580.178.04", "vulkan", "580.178.04"),
        ("OpenGL", "3.3.0 NVIDIA 580.178.04", "gl", "580.178.04"),
        ("OpenGL", "4.5 (Core Profile) Mesa 22.3.6", "gl", "22.3.6"),
        ("OpenGL", "4.6.0 something new", "gl", None),
        ("Metal", "", "metal", None),
        ("D3D12", "", "dx12", None),
    ],
)
def test_wgpu_apis_and_driver_versions(backend_type, description, api, version):
    found = describe({"device": "X", "backend_type": backend_type, "description": description}, 0)
    assert (found.api, found.driver_version, found.device_id or None) == (api, version, None)


def kind_on_opengl(name, vendor_id=0x8086):
    info = {"backend_type": "OpenGL", "adapter_type": "IntegratedGPU", "vendor_id": vendor_id}
    found = describe({"device": name, **info}, 0)
    return found.kind, found.shares_host_memory


@pytest.mark.parametrize(
    ("name", "vendor_id", "expected"),
    [
        ("Mesa Intel(R) Arc(tm) A750 Graphics (DG2)", 0x8086, ("discrete", False)),
        ("D3D12 (Intel(R) Arc(TM) B580 Graphics)", 0, ("discrete", False)),
        ("Intel(R) Arc(TM) 140V GPU (16GB)", 0x8086, ("integrated", True)),
        ("Intel(R) Arc(TM) C990 Graphics", 0x8086, ("other", None)),
        ("Mali-G52", 0x13B5, ("integrated", True)),
    ],
)
def test_opengl_does_not_take_every_gpu_of_intels_for_integrated(name, vendor_id, expected):
    assert kind_on_opengl(name, vendor_id) == expected


def test_intels_names_never_contradict_the_type_that_vulkan_states():
    with lzma.open(reference_data("gpuinfo-population.json.xz")) as file:
        population = json.load(file)
    rows = (dict(zip(population["columns"], row, strict=True)) for row in population["rows"])
    intel = {(row["type"], row["name"]) for row in rows if row["vendor"] == 0x8086}
    found = Counter((stated, kind_on_opengl(name)[0]) for stated, name in intel)
    assert {kind for stated, kind in found if stated == 2} == {"discrete"}
    assert found[1, "discrete"] == 0 and found[1, "integrated"] > 20 * found[1, "other"]
