"""CUDA in a fork, behind a stub, at odds with its kernel module, and hanging."""

import ctypes.util
import json
import shutil

import pytest

from support import backend, codes, device_ids, listing, profile, python

IN_A_FORK = """
    import ctypes, json, os, probecore
    {before}
    if os.fork() == 0:
        print(json.dumps({child}), flush=True)
        os._exit(0)
    os.wait()
"""
START_CUDA = "ctypes.CDLL('libcuda.so.1').cuInit(0)"


@pytest.mark.linux
@pytest.mark.parametrize(
    ("before", "status"), [("assert probecore.probe('cuda').devices", 0), (START_CUDA, 3)]
)
def test_listing_unlike_starting_cuda_leaves_a_fork_able_to_use_it(nvidia, before, status):
    """https://github.com/pytorch/pytorch/issues/190708"""
    assert int(python(IN_A_FORK.format(before=before, child=START_CUDA), nvidia({}))) == status


@pytest.mark.linux
def test_a_spoiled_fork_is_told_that_the_gpu_is_there_but_unusable(nvidia):
    child = "probecore.probe('cuda', isolate=False).to_dict()"
    document = json.loads(python(IN_A_FORK.format(before=START_CUDA, child=child), nvidia({})))
    (problem,) = backend(document, "cuda")["problems"]
    assert problem["code"] == "unusable_in_process"
    assert "a GPU is present" in problem["message"] and "spawn" in problem["fix"]


@pytest.mark.linux
@pytest.mark.parametrize("link", ["libcuda.so.1", "libcuda.so"])
def test_a_stub_library_is_named_through_its_link(fakes, tmp_path, link):
    """https://github.com/numba/numba/issues/9732"""
    if link == "libcuda.so" and ctypes.util.find_library("cuda"):
        pytest.skip("an NVIDIA driver is installed")
    stub = (fakes / "stubs/libcuda.so").resolve()
    (tmp_path / link).symlink_to(stub)
    result = backend(listing("cuda", env={"LD_LIBRARY_PATH": tmp_path}), "cuda")
    (problem,) = result["problems"]
    assert (result["status"], problem["code"]) == ("failed", "stub_library")
    assert str(stub) in problem["message"] and "LD_LIBRARY_PATH" in problem["fix"]


@pytest.mark.linux
def test_the_driver_wins_over_a_stub_earlier_on_the_path(nvidia, fakes):
    env = nvidia({}) | {"LD_LIBRARY_PATH": f"{fakes}/stubs:{fakes}/nvidia"}
    assert device_ids(listing("cuda", env=env)) == ["cuda:0"]


SYSFS = "/sys/module", {"nvidia/version": "535.154.05\n"}
PROC = (
    "/proc/driver",
    {"nvidia/version": "NVRM version: NVIDIA UNIX Kernel Module  535.154.05  Thu"},
)


@pytest.mark.linux
@pytest.mark.parametrize(
    ("fault", "module", "status"),
    [
        ("nvmlInit_v2:18 cuInit:803", SYSFS, "failed"),
        ("cuInit:804", PROC, "failed"),
        ("nvmlInit_v2:18", PROC, "ok"),  # CUDA itself works
    ],
)
def test_a_version_mismatch_names_both_versions(
    nvidia, fakes, tmp_path, listing_with_files, fault, module, status
):
    """https://github.com/abysssol/ollama-flake/issues/4"""
    for name in ("libcuda.so", "libnvidia-ml.so"):
        shutil.copy(fakes / f"nvidia/{name}.1", tmp_path / f"{name}.545.29.06")
        (tmp_path / f"{name}.1").symlink_to(f"{name}.545.29.06")
    env = nvidia({}, fault=fault) | {"LD_LIBRARY_PATH": tmp_path}
    result = backend(listing_with_files("cuda", env, *module), "cuda")
    (problem,) = result["problems"]
    assert (result["status"], problem["code"]) == (status, "driver_mismatch")
    assert "545.29.06" in problem["message"] and "535.154.05" in problem["message"]


@pytest.mark.linux
def test_the_kernel_module_says_how_many_cards_to_suspect(nvidia, listing_with_files):
    files = {f"nvidia/gpus/0000:0{bus}:00.0/information": "" for bus in range(1, 7)}
    env = nvidia(*[{}] * 5, {"fault": "cuInit:segv"})
    assert len(listing_with_files("cuda", env, "/proc/driver", files)["devices"]) == 5


def test_a_forward_compatibility_package_brings_its_own_cuda_version(nvidia):
    """It replaces libcuda, and leaves NVML and the kernel module as they were."""
    document = listing("cuda", env=nvidia({}, driver_version="535.183.01", cuda_version=12080))
    (gpu,) = document["devices"]
    assert (gpu["driver_version"], gpu["details"]["cuda_version"]) == ("535.183.01", "12.8")
    assert profile(document, "cuda:0")["details"]["max_ptx_version"] == [8, 7]


def test_a_card_without_forward_compatibility_is_not_told_to_reboot(nvidia):
    (problem,) = backend(listing("cuda", env=nvidia({}, fault="cuInit:804")), "cuda")["problems"]
    assert "cuda-compat" in problem["fix"] and "Reboot" not in problem["fix"]


def test_a_virtual_gpu_without_a_licence_says_so(nvidia):
    env = nvidia({"name": "GRID T4-1Q"}, runs_kernels=1, fault="cuDevicePrimaryCtxRetain:102")
    (problem,) = backend(listing("cuda", env=env, options=["--verify"]), "cuda")["problems"]
    assert "no licence" in problem["fix"]


def test_what_a_jetsons_nvml_lacks_is_no_problem(nvidia):
    """https://github.com/NVIDIA/nvbandwidth/issues/55"""
    lacks = "nvmlDeviceGetHandleByUUID:6 nvmlDeviceGetPciInfo_v3:3 nvmlDeviceGetMigMode:3"
    orin = {"name": "Orin", "cc_minor": 7, "integrated": 1, "pci_bus": 0, "fault": lacks}
    document = listing("cuda", env=nvidia(orin, driver_version="540.4.0"))
    (gpu,) = document["devices"]
    assert (gpu["driver_version"], gpu["kind"], gpu["variant"]) == ("540.4.0", "integrated", "")
    assert gpu["location"]["pci_address"] is None and codes(document, "cuda") == []


def test_nonsense_from_nvml_is_not_passed_on(nvidia):
    lost = {"pci_device_id": 0xFFFF, "pci_vendor_id": 0xFFFF, "attr_139": 0x233010DE}
    (gpu,) = listing("cuda", env=nvidia(lost, driver_version="N/A"))["devices"]
    assert gpu["device_id"] == 0x2330 and gpu["driver_version"] != "N/A"


@pytest.mark.slow
@pytest.mark.linux  # for the fake Vulkan driver
@pytest.mark.parametrize(("fault", "code"), [("", "masked"), ("cuInit:hang", "timeout")])
def test_a_hidden_or_hung_cuda_does_not_hide_an_amd_card(nvidia, vulkan, fault, code):
    """https://github.com/ollama/ollama/issues/12895"""
    env = nvidia({}, fault=fault) | vulkan([{}]) | {"CUDA_VISIBLE_DEVICES": -1}
    document = listing("cuda", "vulkan", env=env, options=["--timeout", 5 if fault else 60])
    assert (device_ids(document), set(codes(document, "cuda"))) == (["vulkan:0"], {code})


@pytest.mark.slow
@pytest.mark.posix  # Windows does not append atomically
def test_a_crowd_of_probes_does_not_start_at_once(plugins, tmp_path):
    """https://github.com/ollama/ollama/issues/13308"""
    log, names = tmp_path / "log", [f"crowd{index}" for index in range(12)]
    body = f"""
        with open({str(log)!r}, "ab", buffering=0) as log:
            log.write(b"+")
            time.sleep(1)
            log.write(b"-")
        return [make()]
    """
    for name in names:
        plugins.enumerating(name, body)
    assert len(listing(*names, options=["--timeout", 60])["devices"]) == 12
    events = log.read_text()
    assert 1 < max(2 * events[:end].count("+") - end for end in range(len(events))) <= 8
