"""wgpu's workloads on llvmpipe, through Vulkan and OpenGL."""

import json
import sys
from pathlib import Path

import pytest

from support import cli, need, python

pytestmark = pytest.mark.slow

METRICS = {"memory_gbps", "f32_gflops", "launch_us", "upload_gbps", "download_gbps"}

# 7 MiB buffers: runs of these lengths start anywhere, and wrap around the end.
EXERCISE = """
    import json
    from probe_wgpu._hooks import enumerate_devices, measure_device
    from probecore.hookspecs import Budget

    budget = Budget(host_bytes=16 << 20, device_bytes=16 << 20, cache_bytes=32 << 20)
    found = {}
    for device in [each for each in enumerate_devices() if "llvmpipe" in each.hardware_sku]:
        for workload in measure_device(device, budget):
            found.setdefault(device.api, {})[workload.metric] = {
                "unrun": workload.check(1),
                "runs": [(workload.run(n), workload.check(n))[1] for n in (1, 3, 5, 17)],
                "miscounted": (workload.run(2), workload.check(3))[1],
                "quality": workload.timing_quality,
                "flags": workload.flags,
            }
    print(json.dumps(found))
"""


@pytest.fixture
def spoiled(fakes, lavapipe):
    library = json.loads(Path(lavapipe).read_text())["ICD"]["library_path"]
    return lambda fault: {
        "VK_DRIVER_FILES": fakes / "spoiled" / "spoiled.json",
        "SPOILED_ICD_LIBRARY": library,
        "SPOILED_ICD_FAULT": fault,
        "PROBECORE_WGPU_APIS": "Vulkan",
    }


def judged(env, folder):
    result = cli("judge", "--backend", "wgpu", "--json", env={**env, "PROBECORE_DATA_DIR": folder})
    classes = need(json.loads(result.stdout)["classes"], "a wgpu adapter")
    return classes[0].get("measurements", {}), result.stdout + result.stderr


@pytest.mark.parametrize(("api", "more"), [("Vulkan", {"f64_gflops"}), ("GL", set())])
def test_every_metric_has_a_figure(lavapipe, tmp_path, api, more):
    figures, output = judged({"PROBECORE_WGPU_APIS": api}, tmp_path)
    assert figures.keys() == METRICS | more
    assert all(figure["value"] > 0 for figure in figures.values())
    if sys.platform == "linux" or api == "Vulkan":  # under Wine, OpenGL's clock misses the work
        assert figures["memory_gbps"]["timing_quality"] == "device_timestamps"
    assert "wrong_result" not in output


def test_checks_pass_only_for_the_work_that_was_done(lavapipe):
    found = json.loads(python(EXERCISE))
    assert "vulkan" in found
    for results in found.values():
        assert not any(result["unrun"] for result in results.values())
        assert all(all(result["runs"]) for result in results.values())
        for metric in ("memory_gbps", "f32_gflops", "launch_us"):
            assert not results[metric]["miscounted"]
        assert results["memory_gbps"]["flags"] == ["cached"]


@pytest.mark.linux
def test_kernels_that_do_not_run_give_no_figure(spoiled, tmp_path):
    figures, output = judged(spoiled("dispatch"), tmp_path)
    assert figures.keys() <= {"upload_gbps", "download_gbps"}
    assert "wrong_result" in output


@pytest.mark.linux
def test_the_host_times_a_device_whose_clock_is_broken(spoiled):
    results = json.loads(python(EXERCISE, spoiled("timestamps")))["vulkan"]
    assert {result["quality"] for result in results.values()} == {"host_enqueue_wait"}
    assert all(all(result["runs"]) for result in results.values())


@pytest.mark.linux
def test_transfers_that_stop_just_short_fail_their_checks(spoiled):
    results = json.loads(python(EXERCISE, spoiled("short_copy")))["vulkan"]
    failing = {metric for metric, result in results.items() if not any(result["runs"])}
    assert failing == {"upload_gbps", "download_gbps"}
