"""Measuring on lavapipe: sound, spoiled by a wrapper, and under the validation layer."""

import glob
import json
import os
import re
import sys
from pathlib import Path

import pytest

import probecore
from probe_vulkan._measure_matrix import PRODUCTS
from probe_vulkan._registry import registry
from support import ROOT, backend, cli_json, codes, need, python, run

STRICT_ALLOCATOR = {"MALLOC_PERTURB_": 165, "GLIBC_TUNABLES": "glibc.malloc.tcache_count=0"}
TRANSFERS = {"upload_gbps", "download_gbps"}
FMA = {"f32_gflops", "f64_gflops"}
MATRICES = {"matrix_gflops", "matrix_int8_gflops"}  # the types that a new lavapipe lists
KERNELS = ROOT / "plugins/probe_vulkan/src/probe_vulkan/kernels"
METRICS = {"memory_gbps", "launch_us", *FMA, *TRANSFERS}
# Calls the hook with a small budget. 31 units take the copy round its buffer more than twice.
EXERCISE = """
    import json, sys, msgspec, probecore
    from probecore.hookspecs import Budget
    from probe_vulkan._hooks import measure_device
    device = probecore.probe("vulkan", isolate=False)["vulkan:0"]
    profile = device.profile.updated("driver", **{changes})
    budget = Budget(host_bytes=32 << 20, device_bytes=32 << 20, cache_bytes=32 << 20)
    found = dict()
    as_hardware = msgspec.structs.replace(device, kind="discrete")
    for workload in measure_device(as_hardware if {hardware} else device, profile, budget):
        right = [workload.run(units) > 0 and workload.check(units) for units in (1, 31, 2)]
        found[workload.metric] = dict(
            right=right, passes_for_more=workload.check(3), flags=workload.flags,
            quality=workload.timing_quality,
        )
    validated = sys.platform == "linux" and "khronos_validation" in open("/proc/self/maps").read()
    print(json.dumps([found, validated]))
"""


def exercised(env, hardware=False, **changes):
    """Anything that the validation layer prints spoils the JSON."""
    code = EXERCISE.format(changes=changes, hardware=hardware)
    return json.loads(python(code, STRICT_ALLOCATOR | env))


def passing(found):
    return {metric for metric, outcome in found.items() if all(outcome["right"])}


@pytest.fixture
def judge(tmp_path):
    def figures(env):
        env = STRICT_ALLOCATOR | env | {"PROBECORE_DATA_DIR": tmp_path}
        result = run(
            [sys.executable, "-m", "probecore", "judge", "--backend=vulkan", "--json"], env
        )
        document = json.loads(result.stdout)
        return document, document["classes"][0]["measurements"]

    return figures


@pytest.fixture
def spoiled(fakes, lavapipe):
    return lambda fault, driver=lavapipe: {
        "VK_DRIVER_FILES": fakes / "spoiled/spoiled.json",
        "SPOILED_ICD_LIBRARY": json.loads(Path(driver).read_text())["ICD"]["library_path"],
        "SPOILED_ICD_FAULT": fault,
    }


@pytest.fixture
def matrix_driver():
    return next(Path(new_mesa()).glob("share/vulkan/icd.d/lvp_icd*.json"))


def new_mesa():
    """Debian's lavapipe and glslang are from before cooperative matrices."""
    what = "TEST_MESA_PREFIX, a folder with conda-forge's mesa-lavapipe and glslang"
    return need(os.environ.get("TEST_MESA_PREFIX"), what)


@pytest.mark.slow
def test_every_metric_gets_a_figure(lavapipe, tmp_path):
    env = STRICT_ALLOCATOR | {"PROBECORE_DATA_DIR": tmp_path}
    document = cli_json("judge", "--backend=vulkan", env=env)
    figures = document["classes"][0]["measurements"]
    assert codes(document, "vulkan") == []
    assert set(figures) - MATRICES == METRICS
    for metric, figure in figures.items():
        assert figure["value"] > 0
        expected = "host_enqueue_wait" if metric == "launch_us" else "device_timestamps"
        assert figure["timing_quality"] == expected


@pytest.mark.slow
@pytest.mark.linux
def test_wrong_arithmetic_is_a_problem_and_no_figure(judge, spoiled):
    document, figures = judge(spoiled("fma"))
    assert codes(document, "vulkan") == ["wrong_result"] * 2
    assert set(figures) - MATRICES == METRICS - FMA


@pytest.mark.slow
@pytest.mark.linux
def test_a_refused_kernel_costs_only_its_own_figure(judge, spoiled):
    document, figures = judge(spoiled("refuse_f64"))
    (problem,) = backend(document, "vulkan")["problems"]
    assert "the f64 workload cannot be set up" in problem["message"]
    assert set(figures) - MATRICES == METRICS - {"f64_gflops"}


@pytest.mark.parametrize(
    ("fault", "unharmed"), [("short_dispatch", TRANSFERS), ("short_copy", METRICS - TRANSFERS)]
)
@pytest.mark.linux
def test_checks_notice_work_that_stops_just_short(spoiled, fault, unharmed):
    found, _ = exercised(spoiled(fault))
    assert set(found) >= METRICS
    assert passing(found) & METRICS == unharmed


@pytest.mark.parametrize("hardware", [False, True])
@pytest.mark.linux
def test_measuring_is_clean_under_the_validation_layer(lavapipe, hardware):
    need(glob.glob("/usr/share/vulkan/explicit_layer.d/*validation*"), "the validation layer")
    found, validated = exercised(
        {
            "VK_INSTANCE_LAYERS": "VK_LAYER_KHRONOS_validation",
            "VK_LAYER_ENABLES": "VK_VALIDATION_FEATURE_ENABLE_SYNCHRONIZATION_VALIDATION_EXT",
        },
        hardware,
        compute_units=1,
    )
    assert validated and passing(found) >= METRICS
    assert not any(outcome["passes_for_more"] for outcome in found.values())
    assert found["memory_gbps"]["flags"] == ["cached"]


@pytest.mark.slow
@pytest.mark.linux
@pytest.mark.parametrize("fault", ["timestamps", "hasty_clock"])
def test_the_host_times_a_device_whose_clock_is_broken(judge, spoiled, fault):
    document, figures = judge(spoiled(fault))
    assert codes(document, "vulkan") == [] and set(figures) >= METRICS
    assert {figure["timing_quality"] for figure in figures.values()} == {"host_enqueue_wait"}


def test_a_lesser_device_is_timed_by_the_host_and_has_no_f64(lavapipe):
    lesser = {"supports_device_timestamps": False, "supports_f64": False}
    found, _ = exercised({}, max_invocations_per_workgroup=128, **lesser)
    assert passing(found) - MATRICES == METRICS - {"f64_gflops"}
    assert {outcome["quality"] for outcome in found.values()} == {"host_enqueue_wait"}


@pytest.mark.slow
@pytest.mark.parametrize("hardware", [False, True])
@pytest.mark.linux
def test_matrix_products_are_right(matrix_driver, hardware):
    changes = {"compute_units": 1, "supports_tensor_cores": hardware}
    found, _ = exercised({"VK_DRIVER_FILES": matrix_driver}, hardware, **changes)
    assert passing(found) == METRICS | MATRICES
    assert not any(found[metric]["passes_for_more"] for metric in MATRICES)


@pytest.mark.slow
@pytest.mark.linux
def test_refused_features_cost_only_the_matrix_figure_that_needs_them(
    judge, spoiled, matrix_driver
):
    document, figures = judge(spoiled("refuse_f16", matrix_driver))
    (problem,) = backend(document, "vulkan")["problems"]
    assert "the f16 matrix workload cannot be set up" in problem["message"]
    assert set(figures) == METRICS | {"matrix_int8_gflops"}


@pytest.mark.linux
def test_the_operands_for_fp8_keep_its_short_sums_exact(matrix_driver):
    """No driver here multiplies fp8, so its operands go through the kernel for f16."""
    code = """
        import json, probecore
        from probecore.hookspecs import Budget
        from probe_vulkan._compute import Device
        from probe_vulkan._listing import shared_instance
        from probe_vulkan._measure_bench import Bench
        from probe_vulkan._measure_matrix import PRODUCTS, multiply
        f16, _, fp8 = PRODUCTS
        profile = probecore.probe("vulkan", isolate=False)["vulkan:0"].profile
        budget = Budget(host_bytes=32 << 20, device_bytes=32 << 20, cache_bytes=32 << 20)
        instance = shared_instance()
        with Device(instance, instance.physical_devices[0], f16.features) as device:
            bench = Bench(device, profile, budget, software=True)
            workload = multiply(f16._replace(exact=fp8.exact), bench)
            workload.run(5)
            print(json.dumps([workload.check(5), workload.check(4), workload.most_units]))
    """
    assert json.loads(python(code, {"VK_DRIVER_FILES": matrix_driver})) == [True, False, 1 << 13]


@pytest.mark.parametrize("value", [-3, -2, -1, 1, 2, 3])
def test_fp8_operands_are_e4m3(value):
    (bits,) = next(product for product in PRODUCTS if product.name == "fp8").encode(value)
    sign, exponent, fraction = bits >> 7, bits >> 3 & 15, bits & 7
    assert (-1) ** sign * 2.0 ** (exponent - 7) * (1 + fraction / 8) == value


@pytest.mark.parametrize("product", PRODUCTS, ids=lambda product: product.name)
def test_each_matrix_kernel_gets_the_features_that_it_needs(lavapipe, product):
    code = f"""
        import json
        from probe_vulkan._compute_features import request
        from probe_vulkan._registry import registry
        offered = [name for layout in registry().features.values() for name in layout.extensions]
        enabled = request({product.features}, (1, 1), offered)
        print(json.dumps([sorted(enabled.features), enabled.extensions]))
    """
    features, extensions = json.loads(python(code))
    assert features == sorted(product.features)
    enabled = [("feature", name) for name in features] + [("extension", e) for e in extensions]
    (kernel,) = probecore.scan(KERNELS / f"matrix_{product.name}.spv")
    stated = kernel.requires.features
    needs = [need for need in stated if re.match("spirv:.*(8|16|ooperative|odel)", need)]
    assert len(needs) >= 5
    for name in needs:
        assert any(way in enabled for way in registry().conditions[name]), name


@pytest.mark.slow
@pytest.mark.linux
def test_the_shipped_matrix_kernels_match_their_source(tmp_path):
    tools = {"PATH": f"{new_mesa()}/bin:{os.environ['PATH']}"}
    result = run([sys.executable, ROOT / "tools/build_vulkan_kernels.py", tmp_path], tools)
    assert result.returncode == 0 and not result.stderr, result.stdout + result.stderr

    def operations(path):
        text = run(["spirv-dis", path], tools).stdout
        return re.findall(r"Op(?:CooperativeMatrix\w+|[IF](?:Add|Mul)|LoopMerge)|SpecId \d+", text)

    for name in (f"matrix_{product.name}.spv" for product in PRODUCTS):
        shipped = operations(KERNELS / name)
        assert operations(tmp_path / name) == shipped and "OpCooperativeMatrixMulAddKHR" in shipped
