"""The cycle of judging, with a plugin whose clock is made up so that figures are exact."""

import json
import random
import shutil
import signal
import subprocess
import time

import pytest

import probecore
from probecore._workers.child.timing import measure
from probecore.hookspecs import Budget, Workload
from support import DATA, PROBECORE, SHORT_TIMEOUT, allow_ctrl_c, cli, cli_json, need, run, wait_for

HOOKS = """
@hookimpl
def probe_profile(device):
    return DeviceProfile(backend=NAME, mem_bw_gbps=200)

@hookimpl
def measure_device(device, profile, budget):
    import itertools
    from probecore.hookspecs import Workload
    jitter = itertools.cycle([1, 1.5, 2] if "NOISY" in os.environ else [1])
    for metric, work in (("memory_gbps", 1e8), ("f32_gflops", 1e9), ("launch_us", 1)):
        def run(units):
            print(device.device_id, metric, file=open(os.environ["LOG"], "a"), flush=True)
            if metric == "f32_gflops":
                exec(os.environ.get("FAULT", ""))
            return units * 1e-3 * next(jitter)
        right = lambda units: os.environ.get("WRONG") != f"{metric} {units > 1}"
        yield Workload(metric=metric, run=run, check=right, work=work, timing_quality="host_only")
"""
LISTING = """
return [make(0), make(1), make(2, device_id=2, driver_version=os.environ.get("DRIVER", "1.0"))]
"""
FIGURES = {"memory_gbps": 100, "f32_gflops": 1000, "launch_us": 1000}


@pytest.fixture(autouse=True)
def measured(plugins, store, tmp_path, monkeypatch):
    """A function that says what has been run since it was last called."""
    plugins.enumerating("acme", LISTING, HOOKS)
    for name in ("cpu", "cuda", "rocm", "vulkan", "wgpu"):  # keep the look at other routes short
        (plugins.path / f"probe_{name}.py").write_text("raise ImportError")
    log = tmp_path / "log"
    monkeypatch.setenv("LOG", str(log))

    def since_last_call():
        lines = log.read_text().splitlines() if log.exists() else []
        log.write_text("")
        return list(dict.fromkeys(lines))

    return since_last_call


def judge(*options, **env):
    return cli_json("judge", "--backend=acme", *options, env=env)


def values(report, index=0):
    return {name: item["value"] for name, item in report["classes"][index]["measurements"].items()}


def codes(report):
    return {problem["code"] for problem in report["backends"][0]["problems"]}


@pytest.mark.slow
def test_each_class_is_measured_once(measured):
    first = judge()
    assert [group["devices"] for group in first["classes"]] == [["acme:0", "acme:1"], ["acme:2"]]
    assert values(first) == values(first, 1) == FIGURES
    assert first["classes"][0]["measurements"]["memory_gbps"] == {
        "value": 100,
        "spread": 0,
        "timing_quality": "host_only",
        "flags": [],
        "method": 1,
        "peak": 200,
    }
    assert measured() == [f"{model} {metric}" for model in (1, 2) for metric in FIGURES]
    assert (judge(), measured()) == (first, [])
    judge(DRIVER="2.0")
    assert measured() == [f"2 {metric}" for metric in FIGURES]
    judge("--refresh")
    assert len(measured()) == 6


def test_from_python():
    steps = []
    inventory = probecore.judge(
        probecore.probe("acme"), progress=lambda _, doing: steps.append(doing)
    )
    assert inventory.classes[0].measurements["f32_gflops"].value == 1000
    assert "measuring f32_gflops" in steps and hash(inventory)


@pytest.mark.parametrize("at_full_size", [False, True])
def test_a_wrong_result_is_a_problem_and_no_figure(at_full_size):
    report = judge(WRONG=f"f32_gflops {at_full_size}")
    assert (set(values(report)), codes(report)) == ({"memory_gbps", "launch_us"}, {"wrong_result"})
    assert judge() == report


def test_a_noisy_run_is_flagged():
    text = cli("judge", "--backend=acme", env={"NOISY": 1}).stdout
    assert text.count("noisy") == 7


@pytest.mark.slow
@pytest.mark.parametrize(
    ("fault", "code"), [("os.abort()", "crashed"), ("time.sleep(99)", "timeout"), ("1/0", "error")]
)
def test_a_fault_keeps_what_was_finished_and_the_next_run_does_the_rest(measured, fault, code):
    report = judge(f"--timeout={SHORT_TIMEOUT if code == 'timeout' else 100}", FAULT=fault)
    assert "memory_gbps" in values(report) and codes(report) == {code}
    measured()
    report = judge()
    assert (values(report), codes(report)) == (FIGURES, set())
    assert not any("memory" in line for line in measured())


@pytest.mark.slow
@pytest.mark.parametrize(
    "number", [pytest.param(signal.SIGINT, marks=pytest.mark.posix), signal.SIGTERM]
)
def test_an_interrupted_run_keeps_what_it_finished(measured, store, monkeypatch, number):
    with monkeypatch.context() as patch:
        patch.setenv("FAULT", "time.sleep(99)")
        run = subprocess.Popen([PROBECORE, "judge", "--backend=acme"], preexec_fn=allow_ctrl_c)
    wait_for(lambda: list(store.glob("measurements/*.json")))
    run.send_signal(number)
    run.wait()
    measured()
    assert values(judge()) == FIGURES
    assert "1 memory_gbps" not in measured()


@pytest.mark.slow
def test_concurrent_runs_take_turns_and_lose_nothing(tmp_path, store):
    judge()
    alone = (tmp_path / "log").read_text()
    shutil.rmtree(store)
    command = [PROBECORE, "judge", "--backend=acme", "--json"]
    runs = [subprocess.Popen(command, stdout=subprocess.PIPE) for _ in range(4)]
    assert [values(json.loads(run.communicate()[0]), 1) for run in runs] == [FIGURES] * 4
    assert (tmp_path / "log").read_text() == alone * 2


@pytest.mark.slow
def test_measurements_travel_in_snapshots(measured, store, tmp_path):
    expected = judge()["classes"]
    assert "measurements" not in cli("list", "--json", "--backend=acme").stdout
    cli("snapshot", "--backend=acme", "-o", tmp_path / "node.json")
    shutil.rmtree(store)
    measured()
    assert judge("--from", tmp_path / "node.json")["classes"] == expected
    assert cli_json("select", "--from", tmp_path / "node.json")["measured"]
    assert not store.exists()
    assert judge("--import", tmp_path / "node.json")["classes"] == expected
    assert (judge()["classes"], measured()) == (expected, [])


def test_another_machines_class_is_not_measured_here(tmp_path, monkeypatch):
    monkeypatch.setenv("DRIVER", "9.0")
    elsewhere = probecore.probe("acme")
    monkeypatch.delenv("DRIVER")
    inventory = probecore.judge(elsewhere)
    assert [bool(group.measurements) for group in inventory.classes] == [True, False]
    assert [problem.code for problem in inventory.backends[0].problems] == ["absent"]


@pytest.mark.parametrize("content", ["{", '{"format": 2}'])
def test_a_damaged_or_newer_file_is_named_and_kept(store, content):
    path = store / "measurements" / f"{judge()['classes'][0]['id']}.json"
    path.write_text(content)
    report = judge("--refresh")
    assert str(path) in report["backends"][0]["problems"][0]["message"]
    assert values(report, 1) == FIGURES and path.read_text() == content


def test_figures_are_shown_even_if_they_cannot_be_stored(store):
    store.write_text("a file")
    report = judge()
    assert (values(report), codes(report)) == (FIGURES, {"bad_store"})


def test_a_format_1_file_of_measurements_opens(store, measured):
    """tests/data/measurements-format-1.json is from the first release. Never regenerate it."""
    (store / "measurements").mkdir(parents=True)
    class_id = probecore.probe("acme")["acme:0"].class_id
    shutil.copy(DATA / "measurements-format-1.json", store / f"measurements/{class_id}.json")
    assert values(judge()) == FIGURES and not any(line[0] == "1" for line in measured())


def test_a_plugin_without_the_hook_is_not_measured(plugins):
    plugins.enumerating("acme", LISTING)
    printed = cli("judge", "--backend=acme").stdout
    assert "not measured" in printed and "the acme backend does not measure" in printed


@pytest.mark.slow
def test_the_table_and_the_plot(tmp_path):
    utf8 = {"env": {"PYTHONIOENCODING": "utf-8"}, "encoding": "utf-8"}
    result = cli("judge", "--backend=acme", "--plot", tmp_path / "roof.svg", **utf8)
    assert "measuring acme:0" in result.stderr
    (row,) = (line for line in result.stdout.splitlines() if line.startswith("memory"))
    assert row.split() == ["memory,", "GB/s", "acme:0", "100", "\u2588" * 20, "0.0%", "50%"]
    assert "Acme NPU" in (tmp_path / "roof.svg").read_text("utf-8")
    assert cli("judge", "--plot", tmp_path / "roof.doc").returncode == 2


@pytest.mark.parametrize("free", [1 << 26, 1 << 30, 80 << 30])
def test_a_copy_takes_a_quarter_of_free_memory_at_most(free):
    budget = Budget(host_bytes=1 << 30, device_bytes=20 << 30, cache_bytes=50 << 20)
    size = budget.buffer_bytes(free)
    assert 2 * size <= free / 4
    assert budget.flags_for(size) == (("cached",) if size < 100 << 20 else ())


def test_one_slow_run_does_not_stop_the_work_from_growing():
    delays = iter([0.0, 0.5])

    def run(units):  # a device that reaches its speed only with many units at once
        return next(delays, 0) + 1e-4 + units * 1e-6

    workload = Workload(
        metric="x_gflops", run=run, check=bool, work=1e3, timing_quality="host_only"
    )
    assert measure(workload).value == pytest.approx(1, rel=0.02)


@pytest.mark.parametrize(
    "reading",
    [lambda seconds: 0, lambda seconds: 1e-6, lambda seconds: 3e-3, lambda seconds: seconds / 1e4],
    ids=["zero", "stuck low", "stuck high", "far too slow"],
)
def test_work_does_not_grow_on_the_word_of_a_bad_timer(reading):
    def run(units):
        assert units <= 2000, "a watchdog would reset the device"
        time.sleep(units * 1e-3)
        return reading(units * 1e-3)

    with pytest.raises(probecore.BackendError, match="the timer for x_gflops") as caught:
        measure(Workload(metric="x_gflops", run=run, check=bool, timing_quality="host_only"))
    assert caught.value.code == "bad_timer"


def test_a_stuck_timer_is_noticed_although_the_work_is_quick():
    workload = Workload(
        metric="x_gflops", run=lambda units: 1e-4, check=bool, timing_quality="host_only"
    )
    with pytest.raises(probecore.BackendError, match="does not move"):
        measure(workload)


@pytest.mark.parametrize("tick", [0.001, 0.004])
def test_a_coarse_timer_gets_longer_samples(tick):
    for seed in range(100):
        chance = random.Random(seed)
        each = chance.uniform(1e-5, 1e-4)

        def run(units, chance=chance, each=each):
            return (chance.uniform(0, tick) + units * each) // tick * tick

        figure = measure(
            Workload(metric="x_us", run=run, check=bool, timing_quality="device_timestamps")
        )
        assert figure.flags or figure.value == pytest.approx(each * 1e6, rel=tick / 0.02)


@pytest.mark.slow
def test_a_good_timer_may_leave_out_much_of_what_the_host_does():
    def run(units):
        time.sleep(units * 1e-3)
        return units * 1e-5

    workload = Workload(metric="x_us", run=run, check=bool, timing_quality="device_timestamps")
    assert measure(workload).value == pytest.approx(10)


@pytest.mark.slow
def test_half_a_measurement_does_not_travel_as_a_whole_one(store, tmp_path):
    judge(FAULT="os.abort()")
    cli("snapshot", "--backend=acme", "-o", tmp_path / "node.json")
    shutil.rmtree(store)
    assert values(judge("--import", tmp_path / "node.json")) == FIGURES


@pytest.mark.slow
@pytest.mark.parametrize("stored_by", ["an earlier plugin", "an import"])
def test_a_metric_that_the_plugin_gains_is_measured_alone(
    plugins, measured, store, tmp_path, stored_by
):
    judge()
    if stored_by == "an import":
        cli("snapshot", "--backend=acme", "-o", tmp_path / "node.json")
        shutil.rmtree(store)
        judge("--import", tmp_path / "node.json", "--from", tmp_path / "node.json")
    measured()
    plugins.enumerating("acme", LISTING, HOOKS.replace('("launch_us", 1)', '("int8_gflops", 4e9)'))
    assert values(judge()) == {**FIGURES, "int8_gflops": 4000}
    assert measured() == ["1 int8_gflops", "2 int8_gflops"]
    assert "measuring" not in cli("judge", "--backend=acme").stderr


@pytest.mark.slow
def test_a_newer_plugin_that_crashes_costs_no_stored_figure(plugins):
    before = judge()["classes"]
    plugins.enumerating("acme", LISTING, HOOKS.replace("import itertools", "os.abort()"))
    report = judge()
    assert (report["classes"], codes(report)) == (before, {"crashed"})


def test_a_badly_named_metric_costs_only_itself(plugins):
    plugins.enumerating(
        "acme", LISTING, HOOKS.replace('in (("memory', 'in (("int8_tops", 1), ("memory')
    )
    report = judge()
    assert (values(report), codes(report)) == (FIGURES, {"invalid_result"})
    assert "'int8_tops'" in report["backends"][0]["problems"][0]["message"]


@pytest.mark.slow
@pytest.mark.linux
def test_a_read_only_store_with_every_figure_is_no_problem(plugins, store):
    before = judge()["classes"]
    plugins.enumerating("acme", LISTING, HOOKS + "# a later release")
    prefix = ["unshare", "--map-root-user", "--mount"]
    need(run([*prefix, "true"]).returncode == 0, "permission to create namespaces")
    script = f"mount --bind -o ro {store} {store}; {PROBECORE} judge --backend=acme --json"
    report = json.loads(run([*prefix, "sh", "-ec", script]).stdout)
    assert (report["classes"], codes(report)) == (before, set())


def readings_of(speeds, idle_seconds=0):
    """The figure of a device whose speed is `speeds(n)` in its nth run, and the runs made."""
    runs = []

    def run(units):
        runs.append(units)
        return units * 0.006 / speeds(len(runs)) + len(runs) * 2e-7  # no fine timer repeats itself

    workload = Workload(
        metric="x_gflops", run=run, check=bool, work=6e6, timing_quality="host_only"
    )
    return measure(workload, idle_seconds), len(runs)


def test_sampling_stops_once_the_figure_is_steady():
    steady, few = readings_of(lambda run: 1)
    wavering, more = readings_of(lambda run: 1 + run % 3 / 50)
    noisy, most = readings_of(lambda run: 1 + run % 3 / 5)
    assert (more - few, most - more) == (pytest.approx(4, abs=1), 9)
    assert (steady.flags, wavering.flags, noisy.flags) == ((), (), ("noisy",))


def test_a_device_that_was_idle_gets_time_to_raise_its_clocks():
    def waking(run):
        return 0.9 if run <= 7 else 1

    assert readings_of(waking, idle_seconds=10)[0].value == pytest.approx(1, rel=1e-3)
    assert readings_of(lambda run: 1, idle_seconds=10)[1] > readings_of(lambda run: 1)[1]
