"""The example plugin, installed apart, on pocl and on a fake driver with GPUs."""

import glob
import os
import re
import shutil
import sys
from pathlib import Path

import pytest

from probecore.testing import PluginContract
from support import (
    ROOT,
    backend,
    codes,
    device,
    device_ids,
    listing,
    need,
    need_program,
    profile,
    run,
)

pytestmark = pytest.mark.linux  # pocl, and the loader's folder of vendors


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    install = [sys.executable, "-m", "pip", "install", "-q", "--no-deps", "--target", folder]
    # Without the suite's empty XDG folders, pip finds its own settings and cache.
    own_settings = {"XDG_CONFIG_HOME": None, "XDG_CACHE_HOME": None}
    result = run([*install, ROOT / "examples/probe_opencl"], own_settings)
    assert result.returncode == 0, result.stderr
    return folder


@pytest.fixture(autouse=True)
def _installed(site, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(site), prepend=os.pathsep)
    monkeypatch.syspath_prepend(site)


@pytest.fixture
def pocl(monkeypatch):
    (manifest, *_) = need(glob.glob("/etc/OpenCL/vendors/pocl*.icd"), "pocl-opencl-icd")
    monkeypatch.setenv("OCL_ICD_VENDORS", manifest)
    return manifest


@pytest.fixture(scope="module")
def fake_vendors(tmp_path_factory):
    folder = tmp_path_factory.mktemp("vendors")
    source = Path(__file__).with_name("fake_opencl.c")
    result = run([need_program("cc"), "-shared", "-fPIC", source, "-o", folder / "fake.so"])
    assert result.returncode == 0, result.stderr
    (folder / "fake.icd").write_text(f"{folder / 'fake.so'}\n")
    return folder


@pytest.fixture
def gpus(fake_vendors, monkeypatch):
    monkeypatch.setenv("OCL_ICD_VENDORS", str(fake_vendors))
    monkeypatch.setenv("FAKE_CL_COUNT", "2")
    monkeypatch.setenv("FAKE_CL_EXTENSIONS", "cl_khr_device_uuid cl_khr_pci_bus_info")


@pytest.mark.slow
@pytest.mark.usefixtures("pocl")
class TestOnPocl(PluginContract):
    backend = "opencl"
    requires_devices = True


@pytest.mark.usefixtures("gpus")
class TestOnFakeGpus(PluginContract):
    backend = "opencl"
    requires_devices = True


@pytest.mark.slow
def test_it_agrees_with_clinfo(pocl):
    output = run([need_program("clinfo"), "--raw"]).stdout
    told = dict(re.findall(r"^\[POCL/[0*]\] +CL_(\w+) +(.*?) *$", output, re.MULTILINE))
    document = listing("opencl")
    found, limits = device(document, "opencl:0"), profile(document, "opencl:0")
    assert device_ids(document) == ["opencl:0"] and not codes(document, "opencl")
    assert found["hardware_sku"] == told["DEVICE_NAME"]
    assert found["driver_name"] == told["PLATFORM_NAME"]
    assert found["driver_version"] == told["DRIVER_VERSION"]
    assert found["total_memory_bytes"] == int(told["DEVICE_GLOBAL_MEM_SIZE"])
    for field, name in {
        "compute_units": "MAX_COMPUTE_UNITS",
        "max_invocations_per_workgroup": "MAX_WORK_GROUP_SIZE",
        "max_shared_memory_bytes": "LOCAL_MEM_SIZE",
        "max_storage_buffer_binding_size": "MAX_MEM_ALLOC_SIZE",
    }.items():
        assert limits[field] == int(told[f"DEVICE_{name}"]), field
    sizes = told["DEVICE_MAX_WORK_ITEM_SIZES"].split()
    assert limits["max_workgroup_size"] == list(map(int, sizes))
    extensions = told["DEVICE_EXTENSIONS"].split()
    assert set(limits["features"]) == {f"opencl:extension:{name}" for name in extensions}
    assert limits["supports_f16"] == (told["DEVICE_NATIVE_VECTOR_WIDTH_HALF"] != "0")
    assert limits["supports_f64"] == (told["DEVICE_NATIVE_VECTOR_WIDTH_DOUBLE"] != "0")


def test_pocls_device_is_the_cpu(pocl):
    document = listing("cpu", "opencl")
    found = device(document, "opencl:0")
    assert (found["kind"], found["vendor_id"]) == ("cpu", None)
    assert found["physical_id"] == device(document, "cpu:0")["physical_id"] is not None


@pytest.mark.slow
@pytest.mark.parametrize(
    ("extension", "cards"),
    [
        ("cl_khr_pci_bus_info", {"opencl:0": "cuda:1", "opencl:1": "cuda:0"}),
        ("cl_khr_device_uuid", {"opencl:0": "cuda:1", "opencl:1": None}),
        ("", {"opencl:0": None, "opencl:1": None}),
    ],
)
def test_gpus_join_their_cuda_routes_by_what_is_offered(gpus, nvidia, extension, cards):
    env = nvidia({"pci_bus": 0x3C}, {"pci_bus": 0x3B}, memory_mib=80 << 10)
    uuid = device(listing("cuda", env=env), "cuda:1")["location"]["uuid"]
    env |= {"FAKE_CL_EXTENSIONS": extension, "FAKE_CL_UUID": uuid.replace("-", "")}
    document = listing("cuda", "opencl", env=env)
    for route, card in cards.items():
        expected = card and device(document, card)["physical_id"]
        assert device(document, route)["physical_id"] == expected
        assert device(document, route)["kind"] == "discrete"


def test_a_lost_device_costs_one_entry(gpus):
    document = listing("opencl", env={"FAKE_CL_LOST": 0})
    assert (device_ids(document), codes(document, "opencl")) == (["opencl:1"], ["device_error"])


def test_a_platform_without_devices_is_empty(gpus):
    result = backend(listing("opencl", env={"FAKE_CL_COUNT": 0}), "opencl")
    assert (result["status"], result["problems"]) == ("empty", [])


def test_a_loader_that_does_not_load_is_unavailable(tmp_path):
    import pyopencl

    # A copy of the binding, without the loader that its wheel carries.
    package = Path(pyopencl.__file__).parent
    need(list(package.glob(".libs/libOpenCL*")), "pyopencl's Linux wheel")
    shutil.copytree(package, tmp_path / "pyopencl", ignore=shutil.ignore_patterns(".libs"))
    path = os.pathsep.join([str(tmp_path), os.environ["PYTHONPATH"]])
    result = backend(listing("opencl", env={"PYTHONPATH": path}), "opencl")
    assert result["status"] == "unavailable"
    assert "no OpenCL loader" in result["problems"][0]["message"]


def test_the_cache_sees_a_driver_come_and_go(pocl, cache, tmp_path):
    vendors = tmp_path / "vendors"
    vendors.mkdir()
    env = {"OCL_ICD_VENDORS": vendors}
    before = backend(listing("opencl", env=env), "opencl")
    assert before["status"] == "unavailable" and "pocl" in before["problems"][0]["fix"]
    copy = shutil.copy(pocl, vendors)
    assert device_ids(listing("opencl", env=env)) == ["opencl:0"]
    os.remove(copy)
    assert backend(listing("opencl", env=env), "opencl")["status"] == "unavailable"
