"""Faults that the table of calls does not show: under masks, on many cards, and in loading."""

import ctypes
import shutil
import sys

import pytest

from fake_nvidia import CUDA, NVML, list_cuda
from support import backend, cli_json, codes, device_ids, listing


def problems(document):
    return backend(document, "cuda")["problems"]


def buses(document):
    return {gpu["id"]: gpu["location"]["pci_address"][5:7] for gpu in document["devices"]}


@pytest.mark.parametrize(
    ("call", "name"),
    [
        ("cuDeviceGet", "CUDA device 1: "),
        ("cuDeviceGetName", "CUDA device 1 (0000:02:00.0): "),
        ("cuDeviceTotalMem_v2", "CUDA device 1 (0000:02:00.0, Fake B): "),
    ],
)
def test_a_card_is_named_by_all_that_it_told_before_it_crashed(nvidia, call, name):
    env = nvidia({}, {"name": "Fake B", "fault": f"{call}:segv"})
    (problem,) = problems(list_cuda(env))
    assert problem["message"].startswith(name)


def test_two_bad_cards_cost_two_entries(nvidia):
    env = nvidia({"fault": "cuDeviceGetName:segv"}, {}, {"fault": "cuDeviceGet:abort"}, {})
    document = list_cuda(env)
    assert buses(document) == {"cuda:1": "02", "cuda:3": "04"}
    assert codes(document, "cuda") == ["crashed"] * 2


@pytest.mark.parametrize(
    ("mask", "named", "left"),
    [
        ("3,1,0", "CUDA device 1 ('1' in", {"cuda:0": "04", "cuda:2": "01"}),
        ("GPU-fa4e0001,2", "CUDA device 0 ('GPU-fa4e0001' in", {"cuda:1": "03"}),
        ("0,1,-1,2", "CUDA device 1 ('1' in", {"cuda:0": "01"}),
        ("0,1,9,2", "CUDA device 1 ('1' in", {"cuda:0": "01"}),
    ],
)
def test_a_card_that_crashes_the_start_is_left_out_of_the_users_mask(nvidia, mask, named, left):
    env = nvidia({}, {"fault": "cuInit:segv"}, {}, {}) | {"CUDA_VISIBLE_DEVICES": mask}
    document = list_cuda(env)
    (problem,) = problems(document)
    assert buses(document) == left and problem["message"].startswith(named)


@pytest.mark.slow
@pytest.mark.parametrize("mask", [None, "0,1,2"])
@pytest.mark.parametrize("status", [3, 100, 101, 804])
def test_a_card_may_fail_the_start_with_an_error_that_has_other_causes(nvidia, status, mask):
    env = nvidia({}, {"fault": f"cuInit:{status}"}, {}) | {"CUDA_VISIBLE_DEVICES": mask}
    document = list_cuda(env)
    (problem,) = problems(document)
    assert buses(document) == {"cuda:0": "01", "cuda:2": "03"}
    assert problem["message"].startswith("CUDA device 1") and f"({status})" in problem["message"]


def test_a_start_that_fails_without_any_one_card_blames_none(nvidia):
    document = list_cuda(nvidia({}, {}, fault="cuInit:999"))
    assert backend(document, "cuda")["status"] == "failed"
    assert codes(document, "cuda") == ["driver_error", "device_error"]
    assert not any("CUDA device" in problem["message"] for problem in problems(document))


@pytest.mark.windows
def test_the_registry_says_how_many_cards_to_suspect(nvidia):
    import winreg

    if not hasattr(ctypes.cdll.ntdll, "wine_get_version"):
        pytest.skip("writes to the machine's registry, so it runs under Wine only")
    service = r"SYSTEM\CurrentControlSet\Services\nvlddmkm"
    with winreg.CreateKey(winreg.HKEY_LOCAL_MACHINE, rf"{service}\Enum") as key:
        winreg.SetValueEx(key, "Count", 0, winreg.REG_DWORD, 5)
    try:
        env = nvidia(*[{}] * 4, {"fault": "cuInit:999"})
        assert len(list_cuda(env)["devices"]) == 4
    finally:
        for name in (rf"{service}\Enum", service):
            winreg.DeleteKey(winreg.HKEY_LOCAL_MACHINE, name)


@pytest.mark.slow
def test_an_nvml_that_hangs_on_every_card_costs_no_card(nvidia):
    env = nvidia(*[{"attr_139": 0x220410DE}] * 8, fault="nvmlDeviceGetPciInfo_v3:hang")
    document = listing(
        "cuda", env=env, options=["--timeout", 40 if sys.platform == "win32" else 20]
    )
    assert [gpu["device_id"] for gpu in document["devices"]] == [0x2204] * 8
    (problem,) = problems(document)
    assert problem["code"] == "timeout" and problem["message"].startswith("NVML")


def test_a_lost_card_does_not_spoil_nvmls_answer_for_the_next(nvidia):
    """NVML's lookup by UUID fails if any card is lost."""
    calls = ("nvmlDeviceGetHandleByUUID", "nvmlDeviceGetHandleByPciBusId_v2")
    lost = {"fault": " ".join(f"{call}:15" for call in (*calls, "nvmlDeviceGetHandleByIndex_v2"))}
    document = list_cuda(nvidia(lost, {"pci_device_id": 0x2204}))
    assert [gpu["device_id"] for gpu in document["devices"]] == [None, 0x2204]
    (problem,) = problems(document)
    assert "CUDA device 0" in problem["message"] and "class id" in problem["fix"]


def test_what_is_not_supported_is_no_problem(nvidia):
    fault = "cuDeviceGetUuid_v2:801 cuDeviceTotalMem_v2:801 cuDeviceGetAttribute/139:1"
    fault += " nvmlDeviceGetMigMode:3 nvmlDeviceGetMaxMigDeviceCount:13"
    document = list_cuda(nvidia({"fault": fault}))
    assert (device_ids(document), codes(document, "cuda")) == (["cuda:0"], [])


@pytest.mark.parametrize("call", ["cuDeviceGetAttribute", "cuDeviceGetAttribute/75"])
def test_a_card_that_calls_an_old_attribute_unknown_has_failed(nvidia, call):
    document = list_cuda(nvidia({}, {"fault": f"{call}:1"}))
    assert (device_ids(document), codes(document, "cuda")) == (["cuda:0"], ["device_error"])


@pytest.mark.parametrize(("library", "status"), [(CUDA, "failed"), (NVML, "ok")])
def test_a_damaged_library_is_not_an_absent_one(nvidia, fakes, tmp_path, library, status):
    folder = shutil.copytree(fakes / "nvidia", tmp_path / "driver")
    (folder / library).write_bytes(b"damaged")
    result = backend(list_cuda(nvidia({}, folder=folder)), "cuda")
    (problem,) = result["problems"]
    assert (result["status"], problem["code"]) == (status, "driver_error")
    assert "does not load" in problem["message"]


def test_a_lack_of_memory_turns_no_feature_off(nvidia):
    env = nvidia({}, runs_kernels=1, fault="cuMemAlloc:2")
    document = list_cuda(env, "--verify")
    (group,) = document["classes"]
    assert group["profile"]["supports_f16"] and codes(document, "cuda") == ["error"]


@pytest.mark.slow
def test_a_class_is_measured_by_the_next_card_if_its_first_fails(nvidia, store):
    card = {"memory_mib": 8, "sm_count": 1}
    bad = card | {"work_us": 20_000, "fault": "cuMemcpyDtoHAsync:999"}
    env = nvidia(bad, card | {"work_us": 40_000}, runs_kernels=1)
    (group,) = cli_json("judge", "--backend=cuda", "--timeout=100", env=env)["classes"]
    values = {name: figure["value"] for name, figure in group["measurements"].items()}
    mebibyte_in_40_ms = 2**20 / 0.04 / 1e9
    assert values["download_gbps"] == pytest.approx(mebibyte_in_40_ms, 0.01)
