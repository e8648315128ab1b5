"""Measuring the user's kernels."""

import json
import re
import subprocess
import sys
import threading
import time

import numpy as np
import pytest

import probecore
from machines import RECORDED, host, write
from probecore import DispatchTable, InputError
from support import ROOT, UNDER_WINE, python, run

INVENTORY = probecore.load(RECORDED)


def double(device, values):
    return [2 * value for value in values]


def measure(table, candidates, sizes=(4,), **options):
    defaults = {
        "inputs": lambda size: [float(value) for value in range(size)],
        "reference": lambda values: double(None, values),
    }
    dtype = options.pop("dtype", "f32")
    return table.measure("double", dtype, sizes, candidates=candidates, **defaults | options)


@pytest.fixture
def table(tmp_path):
    return DispatchTable(INVENTORY, folder=tmp_path / "table")


@pytest.fixture
def spy():
    """A candidate that notes each time that it is set up."""

    def candidate(device, values):
        candidate.calls.append((device.id, len(values)))
        return lambda: double(device, values)

    candidate.calls = []
    return candidate


@pytest.mark.slow
def test_each_size_gets_its_winner_and_set_up_is_not_timed(table):
    def slow_at(size):
        def candidate(device, values):
            if len(values) == size:
                time.sleep(0.05)
            return double(device, values)

        return candidate

    def slow_to_set_up(device, values):
        time.sleep(0.3)
        return lambda: slow_at(4)(device, values)

    assert table.lookup("double", "f32", 4) is None
    results = measure(table, {"cpu": slow_at(64), "cuda/tiled": slow_to_set_up}, [4, 64])
    assert [(result.size, result.error) for result in results] == [(4, 0), (4, 0), (64, 0), (64, 0)]
    assert table.lookup("double", "f32", 5) == results[0]
    assert table.lookup("double", "f32", 50) == results[3]
    assert results[3].device is INVENTORY["cuda:0"]


@pytest.mark.slow
def test_each_class_is_measured_once_and_a_new_driver_redoes_only_its_own(tmp_path, spy):
    def calls(sizes=(4,), driver="1.0", **options):
        spy.calls.clear()
        inventory = probecore.load(write(tmp_path, host("node", gpus=8, driver=driver)))
        table = DispatchTable(inventory, folder=tmp_path / "table")
        assert len(measure(table, {"cpu": spy, "cuda": spy}, sizes, **options)) == 2 * len(sizes)
        return spy.calls

    both = [("cpu:0", 4), ("cuda:0", 4)]
    assert calls() == both
    assert calls(inputs=lambda size: pytest.fail("made inputs for nothing")) == []
    assert calls([4, 8]) == [("cpu:0", 8), ("cuda:0", 8)]
    assert calls(driver="2.0") == [("cuda:0", 4)]
    assert calls(driver="1.0") == []
    assert calls(refresh=True) == both
    assert calls(version="2") == both


def test_a_route_that_runs_no_kernels_is_skipped(table, spy):
    assert INVENTORY["wgpu:1"].profile.details["runs_kernels"] is False
    measure(table, {"wgpu": spy})
    assert spy.calls == [("wgpu:0", 4)]


def test_failures_are_recorded_and_never_chosen(table):
    broken = {
        "cpu/nan": lambda device, values: [float("nan")] * 4,
        "cpu/short": lambda device, values: [0.0],
        "cpu/raises": lambda device, values: 1 / 0,
        "cpu/off": lambda device, values: [2.002 * value for value in values],
    }
    results = measure(table, broken)
    words = ["NaN", "shape", "ZeroDivisionError", "0.001 exceeds the tolerance 0.0001"]
    assert all(word in result.failure for word, result in zip(words, results, strict=True))
    assert table.lookup("double", "f32", 4) is None
    measure(table, broken, tolerance=0.01)
    assert table.lookup("double", "f32", 4).variant == "cpu/off"
    measure(table, broken, dtype="f16")
    assert table.lookup("double", "f16", 4).variant == "cpu/off"


def test_functions_that_change_their_inputs_spoil_nothing(table):
    def in_place(device, values):
        assert values[1] == 1
        values *= 2
        return values

    results = measure(
        table,
        {"cpu": in_place, "cuda": in_place},
        inputs=np.arange,
        reference=lambda values: in_place(None, values),
    )
    assert [(result.failure, result.error) for result in results] == [(None, 0)] * 2


def test_an_interrupted_run_keeps_what_it_finished(table, tmp_path, spy):
    def interrupted(device, values):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        measure(table, {"cpu": spy, "cuda": interrupted})
    measure(DispatchTable(INVENTORY, folder=tmp_path / "table"), {"cpu": spy, "cuda": spy})
    assert spy.calls == [("cpu:0", 4), ("cuda:0", 4)]


def test_concurrent_runs_lose_nothing(tmp_path):
    code = f"""if True:
        import sys, probecore
        table = probecore.DispatchTable(probecore.load({str(RECORDED)!r}), folder={str(tmp_path)!r})
        print(flush=True)
        sizes = range(int(input()), 91, 3)
        table.measure("op", "f32", sizes, inputs=float, reference=abs, candidates={{"cpu": abs}})
    """  # `abs` fails at once as a candidate, so the runs do little but write
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    runs = [subprocess.Popen([sys.executable, "-c", code], **pipes) for _ in range(3)]
    for process in runs:
        process.stdout.readline()
    for first, process in enumerate(runs, 1):
        print(first, file=process.stdin, flush=True)
    for process in runs:
        process.communicate(timeout=120)
        assert process.returncode == 0
    (file,) = tmp_path.iterdir()
    sizes = [result["size"][0] for result in json.loads(file.read_text())["results"]]
    assert sorted(sizes) == list(range(1, 91))


def test_it_needs_no_numpy_and_lives_in_the_data_folder(tmp_path):
    code = f"""
        import sys, probecore
        table = probecore.DispatchTable(probecore.load({str(RECORDED)!r}))
        (result,) = table.measure("../a b", float, [(1, 2)], inputs=tuple,
            reference=lambda m, n: [[m, n]], candidates={{"cpu": lambda _, m, n: [[m, n + 1]]}})
        print(result.error, "numpy" in sys.modules)
    """
    assert python(code, {"PROBECORE_DATA_DIR": tmp_path}) == "0.5 False\n"
    assert len(list(tmp_path.glob("dispatch/___a_b-float64-*.json"))) == 1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"sizes": 4}, "a list of sizes"),
        ({"sizes": [0]}, "positive integer"),
        ({"dtype": "float8"}, "no default tolerance"),
        ({"tolerance": float("nan")}, "tolerance is a finite number"),
        ({"version": 2}, "version is a string"),
        ({"candidates": {}}, "at least one"),
        ({"candidates": {"cuda:0": double}}, "'backend/name', not 'cuda:0'"),
        ({"candidates": {"cpu": 3}}, "cpu must be a function"),
        ({"reference": lambda values: [float("nan")]}, "the reference's result cannot be used"),
        ({"inputs": lambda size: threading.Lock()}, "the inputs cannot be copied"),
    ],
)
def test_bad_arguments_are_refused(table, options, message):
    with pytest.raises(InputError, match=message):
        measure(table, **{"candidates": {"cpu": double}, **options})


def test_a_candidate_of_no_backend_is_pointed_out(table):
    with pytest.warns(UserWarning, match="'numpy' is skipped.*cpu, cuda"):
        assert measure(table, {"numpy": double}) == ()


def test_a_folder_that_cannot_be_made_is_named(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(InputError, match=re.escape(str(tmp_path / "file"))):
        measure(DispatchTable(INVENTORY, folder=tmp_path / "file"), {"cpu": double})


@pytest.mark.slow
def test_the_example_runs_on_numpy_and_wgpu(tmp_path, lavapipe):
    env = {"PROBECORE_DATA_DIR": tmp_path}
    if UNDER_WINE:  # its Direct3D adapter is made up, and runs nothing
        env["PROBECORE_WGPU_APIS"] = "Vulkan"
    result = run([sys.executable, ROOT / "examples/dispatch.py"], env)
    assert result.returncode == 0, result.stderr
    *rows, last = result.stdout.splitlines()
    assert {row.split()[1] for row in rows} == {"cpu/numpy", "wgpu"}
    assert all(float(re.search(r"ms  error (\S+)", row)[1]) < 1e-4 for row in rows)
    chosen = [row.split()[0] for row in rows if "chosen" in row]
    assert chosen == list(dict.fromkeys(row.split()[0] for row in rows))
    assert float(last.split()[-1]) < 1e-4
