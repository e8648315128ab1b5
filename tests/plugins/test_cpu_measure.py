"""The CPU's workloads."""

import json
import os
import subprocess
import sys

import pytest

import probecore
from probe_cpu._hooks import enumerate_devices, measure_device
from probecore._judge.budget import budget_for
from probecore.hookspecs import Budget
from support import cli, need_program, python, run

SMALL = Budget(host_bytes=16 << 20, device_bytes=16 << 20, cache_bytes=32 << 20)

# Under the names that numpy's wheels and the system's BLAS give it.
IDLE_SGEMM = "".join(
    f"void {name}(void) {{}}\n"
    for name in ("scipy_cblas_sgemm64_", "scipy_cblas_sgemm", "cblas_sgemm64_", "cblas_sgemm")
)

OBSERVE = """
    import json, os, threading
    if {cpus}:
        os.sched_setaffinity(0, {cpus})
    from probe_cpu._hooks import enumerate_devices, measure_device
    from probecore.hookspecs import Budget
    from threadpoolctl import threadpool_info

    (cpu,) = enumerate_devices()
    seen = dict(usable=cpu.details["usable_cpus"])
    budget = Budget(host_bytes=1 << 24, device_bytes=1 << 24, cache_bytes=1)
    for workload in measure_device(cpu, budget):
        seen[workload.metric] = dict(
            threads=threading.active_count() - 1,
            blas=[pool["num_threads"] for pool in threadpool_info()],
        )
    print(json.dumps(seen))
"""


def judged(folder, **env):
    result = cli("judge", "--backend", "cpu", "--json", env={**env, "PROBECORE_DATA_DIR": folder})
    return json.loads(result.stdout)["classes"][0]["measurements"], result.stdout + result.stderr


def observe(cpus=None, **env):
    return json.loads(python(OBSERVE.format(cpus=cpus), env))


def test_importing_the_plugin_does_not_import_numpy():
    assert python("import sys, probe_cpu._hooks; print('numpy' in sys.modules)").strip() == "False"


def test_every_metric_has_a_figure(tmp_path):
    figures, output = judged(tmp_path)
    assert figures.keys() == {"memory_gbps", "f32_gflops", "f64_gflops", "launch_us"}
    assert all(each["value"] > 0 for each in figures.values())
    assert {each["timing_quality"] for each in figures.values()} == {"host_only"}
    assert "wrong_result" not in output


@pytest.mark.parametrize(
    ("caches", "mib"),
    [
        ({"L1d": [(32 << 10, 4)], "L3": [(8 << 20, 2)]}, 16),
        ({"L1d": [(32 << 10, 4)], "L3": [(None, 1)]}, 64),
        ({"L2": [(4 << 20, None)]}, 64),
        ({"L2": [(None, None)], "L3": [(96 << 20, 2)]}, 192),
        (None, 64),
    ],
)
def test_a_cache_of_unknown_size_or_number_is_taken_to_be_large(caches, mib, plugins):
    sizes = caches and {
        name: [{"bytes": size, "instances": count} for size, count in level]
        for name, level in caches.items()
    }
    plugins.enumerating("acme", f"return [make(kind='cpu', details={{'caches': {sizes}}})]")
    machine = probecore.probe("acme")
    assert budget_for(machine["acme:0"], machine).cache_bytes == mib << 20


def test_checks_pass_only_after_a_run_that_did_the_work():
    for workload in measure_device(enumerate_devices()[0], SMALL):
        assert not workload.check(1), workload.metric
        for units in (1, 2):
            workload.run(units)
            assert workload.check(units), workload.metric
        workload.run(0)
        assert not workload.check(1), workload.metric
        assert ("cached" in workload.flags) == (workload.metric == "memory_gbps")


@pytest.mark.linux
def test_a_blas_that_computes_nothing_gives_no_figure(tmp_path):
    library = tmp_path / "idle.so"
    command = [need_program("cc"), "-shared", "-fPIC", "-xc", "-", "-o", library]
    assert run(command, input=IDLE_SGEMM).returncode == 0
    figures, output = judged(tmp_path / "data", LD_PRELOAD=library)
    assert "f32_gflops" not in figures
    assert "f64_gflops" in figures
    assert "wrong_result" in output


@pytest.mark.linux
@pytest.mark.parametrize(("allowed", "asked"), [(1, 8), (2, 1)])
def test_threads_follow_the_usable_cpus_and_not_the_environment(allowed, asked):
    cpus = sorted(os.sched_getaffinity(0))[:allowed]
    seen = observe(cpus, OMP_NUM_THREADS=asked, OPENBLAS_NUM_THREADS=asked)
    assert seen["usable"] <= allowed
    assert seen["memory_gbps"]["threads"] == seen["usable"]
    assert seen["f32_gflops"]["blas"] == seen["f64_gflops"]["blas"] == [seen["usable"]]
    assert seen["f32_gflops"]["threads"] == 0


@pytest.mark.slow
@pytest.mark.linux
def test_another_process_on_its_cpu_flags_it_busy(tmp_path):
    pin = f"import os; os.sched_setaffinity(0, [{min(os.sched_getaffinity(0))}])"
    judge = "import probecore; (cpu,) = probecore.judge(probecore.probe('cpu')).classes"
    spin = f"{pin}; print(flush=True)\nwhile True: pass"
    with subprocess.Popen([sys.executable, "-c", spin], stdout=subprocess.PIPE) as other:
        try:
            other.stdout.readline()
            code = f"{pin}; {judge}; print(*('busy' in f.flags for f in cpu.measurements.values()))"
            printed = python(code, {"PROBECORE_DATA_DIR": tmp_path})
        finally:
            other.kill()
    assert printed.split() == ["True"] * 4
