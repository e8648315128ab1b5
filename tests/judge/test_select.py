import json
import re

import pytest

import probecore
from machines import host, with_failed_cuda, write
from probecore import RequiredCapabilities
from support import cli, cli_json

pytestmark = pytest.mark.usefixtures("store")

CPU = {"launch_us": 1, "f32_gflops": 1000, "f64_gflops": 500, "memory_gbps": 100}
GPU = {
    "launch_us": 10,
    "f32_gflops": 60_000,
    "f64_gflops": 100,
    "memory_gbps": 3000,
    "upload_gbps": 50,
    "download_gbps": 50,
}


@pytest.fixture
def machine(tmp_path):
    def snapshot(kinds=(), **figures):
        document = host("node", gpus=1, backends=("cpu", "cuda", "vulkan"))
        for group in document["classes"]:
            measured = figures.get(group["key"]["backend"], {})
            group["measurements"] = {name: {"value": value} for name, value in measured.items()}
        for device in document["devices"]:
            if device["backend"] in kinds:
                device |= {"kind": kinds[device["backend"]], "physical_id": device["id"]}
        return write(tmp_path, document)

    return snapshot


def order(path, **job):
    return [choice.device.backend for choice in probecore.select(probecore.load(path), **job)]


@pytest.mark.parametrize(
    ("job", "best"),
    [
        ({}, "cuda"),
        ({"flops": 1e3}, "cpu"),
        ({"flops": 1e12}, "cuda"),
        ({"flops": 1e12, "dtype": "f64"}, "cpu"),
        ({"flops": 1e12, "dtype": "matrix"}, "cuda"),
        ({"bytes_moved": 1e9}, "cuda"),
        ({"bytes_moved": 1e9, "bytes_transferred": 1e9}, "cpu"),
        ({"flops": 1e9, "launches": 1000}, "cpu"),
    ],
)
def test_the_job_decides(machine, job, best):
    assert order(machine(cpu=CPU, cuda=GPU, vulkan=GPU), **job)[0] == best


def test_the_prediction_is_a_roofline_plus_launches_and_transfers(machine):
    job = {"flops": 6e10, "bytes_moved": 6e9, "bytes_transferred": 5e7}
    best = probecore.select(probecore.load(machine(cpu=CPU, cuda=GPU)), **job)[0]
    assert best.seconds == pytest.approx(10e-6 + 2e-3 + 1e-3)
    assert "memory 2 ms" in best.reason


@pytest.mark.parametrize(("gain", "best"), [(1.02, "cuda"), (1.1, "vulkan")])
def test_a_near_tie_does_not_flip(machine, gain, best):
    faster = {**GPU, "f32_gflops": 60_000 * gain}
    assert order(machine(cpu=CPU, cuda=GPU, vulkan=faster), flops=1e12)[0] == best


@pytest.mark.parametrize("figures", [{}, {"cpu": CPU}])
def test_without_figures_it_ranks_by_kind_and_says_so(machine, store, figures):
    path = machine(**figures)
    assert order(path) == ["cuda", "vulkan", "cpu"]
    result = cli("select", "--from", path)
    assert result.stdout == "cuda:0\n" and "by kind and profile" in result.stderr
    assert not store.exists()


def test_software_never_beats_hardware_unless_allowed(machine):
    slow = {**CPU, "f32_gflops": 10}
    path = machine({"vulkan": "software", "cuda": "integrated"}, cpu=CPU, cuda=slow, vulkan=GPU)
    assert order(path, flops=1e12) == ["cpu", "cuda", "vulkan"]
    assert order(path, flops=1e12, allow_software=True)[0] == "vulkan"


def test_only_devices_that_pass_are_ranked(machine):
    ranking = probecore.select(
        probecore.load(machine()), requires=RequiredCapabilities(language="spirv")
    )
    assert ranking.best.id == "vulkan:0" and len(ranking) == 1
    assert {item.device.id: item.reason for item in ranking.refused} == {
        "cuda:0": "it is spirv code, but the device takes only cuda",
        "cpu:0": "it is spirv code, which the device does not take",
    }


def test_nothing_fits(machine, tmp_path):
    result = cli("select", "cuda:sm120", "--from", machine())
    assert (result.returncode, result.stdout) == (1, "")
    assert "refused cuda:0: it is for cuda:sm120, but the device is cuda:sm90" in result.stderr
    assert (
        cli("select", "cuda:sm90", "--from", write(tmp_path, with_failed_cuda("b"))).returncode == 3
    )


def test_json_and_kernels(machine, tmp_path):
    (tmp_path / "trap.json").write_text(
        json.dumps({"workgroup_size": [1] * 3, "body": [{"op": "trap"}]})
    )
    report = cli_json("select", tmp_path / "trap.json", "--flops=1e9", "--from", machine(cuda=GPU))
    assert (report["best"], report["measured"], len(report["refused"])) == ("cuda:0", True, 2)


@pytest.mark.parametrize(
    "option", ["--flops=-1", "--flops=nan", "--bytes-moved=inf", "--launches=-2"]
)
def test_a_senseless_job_is_refused(machine, option):
    assert cli("select", option, "--from", machine()).returncode == 2


def test_an_unmeasured_cpu_does_not_undo_the_gpus_figures(machine):
    path = machine(cuda={**GPU, "f32_gflops": 100}, vulkan=GPU)
    assert order(path, flops=1e12) == ["vulkan", "cuda", "cpu"]


def test_it_takes_what_scan_returns(machine):
    kernels = probecore.scan(b'{"workgroup_size": [1, 1, 1], "body": [{"op": "trap"}]}')
    assert order(machine(), requires=kernels) == ["cuda"]


@pytest.mark.slow
def test_any_measured_type_is_a_dtype(plugins):
    plugins.enumerating("big", "return [make(kind='discrete', vendor_id=7)]")
    plugins.enumerating(
        "acme",
        "return [make(i, device_id=i + 1, kind='npu') for i in range(2)]",
        """
        @hookimpl
        def measure_device(device):
            yield probecore.hookspecs.Workload(
                metric="int4_gflops", run=lambda units: units / 1000, check=bool,
                work=device.device_id * 1e9, timing_quality="host_only",
            )
        """,
    )
    options = ["--backend=acme", "--backend=big"]
    assert "probecore judge" in cli("select", "--dtype=int4", *options).stderr
    cli("judge", *options)
    report = cli_json("select", "--dtype=int4", "--flops=2e12", *options)
    assert [(item["device"], item["seconds"]) for item in report["ranking"]] == [
        ("acme:1", 1),
        ("acme:0", 2),
        ("big:0", None),
    ]
    assert "a floor" in report["ranking"][0]["reason"]
    assert cli("select", "--dtype=int4", *options).stdout == "acme:1\n"
    many = cli_json("select", "--dtype=int4", "--flops=1", "--launches=1000", *options)
    assert not many["measured"] and "no figure for launch_us" in many["ranking"][0]["reason"]
    assert "matrix_int8, int4, not" in cli("select", "--dtype=int5", *options).stderr


def test_a_launch_that_was_not_measured_is_not_free(machine):
    path = machine(cpu=CPU, cuda={"f32_gflops": 60_000})
    ranking = probecore.select(probecore.load(path), flops=1e3)
    seconds = {choice.device.backend: choice.seconds for choice in ranking}
    assert seconds["cuda"] is None and not ranking.measured


MATRICES = {
    "matrix_gflops": 800_000,
    "matrix_tf32_gflops": 400_000,
    "matrix_f64_gflops": 60_000,
    "matrix_fp8_gflops": 1_600_000,
    "matrix_int8_gflops": 1_800_000,
}


def choices(path, dtype):
    ranking = probecore.select(probecore.load(path), flops=1e12, launches=0, dtype=dtype)
    return {choice.device.backend: choice for choice in ranking}


@pytest.mark.parametrize(
    ("dtype", "rate", "on_the_cpu"),
    [
        ("matrix", 800_000 * 0.85, 1000),
        ("matrix_tf32", 400_000 * 0.85, 1000),
        ("matrix_f64", 60_000 * 0.85, 500),
        ("matrix_fp8", 1_600_000 * 0.85, 1000),
        ("matrix_int8", 1_800_000 * 0.55, 1000),
        ("tf32", 400_000 * 0.85, 1000),
        ("fp8", 1_600_000 * 0.85, 1000),
        ("int8", 1_800_000 * 0.55, 1000),
    ],
)
def test_each_matrix_type_goes_by_its_own_figure_or_a_wider_types(machine, dtype, rate, on_the_cpu):
    found = choices(machine(cpu=CPU, cuda=GPU | MATRICES), dtype)
    assert found["cuda"].seconds == pytest.approx(1e3 / rate)
    assert "floor" not in found["cuda"].reason and "a matmul is taken" in found["cuda"].reason
    assert found["cpu"].seconds == pytest.approx(1e3 / on_the_cpu)
    assert "is taken to run as f" in found["cpu"].reason


@pytest.mark.parametrize(
    ("dtype", "shared", "extra"),
    [
        ("tf32", {"f32_gflops": 35_000}, {"matrix_tf32_gflops": 35_000}),
        ("matrix_f64", {"f64_gflops": 550}, {"matrix_f64_gflops": 550}),
        ("int8", {"matrix_gflops": 100_000}, {"matrix_int8_gflops": 100_000}),
        ("matrix", {"f32_gflops": 35_000}, {"matrix_gflops": 100}),
    ],
)
def test_one_more_figure_never_makes_a_device_slower(machine, dtype, shared, extra):
    found = choices(machine(cuda=shared | extra, vulkan=shared), dtype)
    assert found["cuda"].seconds <= found["vulkan"].seconds
    assert "floor" not in found["cuda"].reason


def test_fp8_goes_by_f16_on_a_card_without_it(machine):
    choice = choices(machine(cuda=GPU | {"matrix_gflops": 800_000}), "fp8")["cuda"]
    assert choice.seconds == pytest.approx(1e3 / 800_000 / 0.85)
    assert "matrix_fp8 is taken to run as matrix does" in choice.reason


@pytest.mark.parametrize(
    ("dtype", "units", "words"),
    [
        ("matrix", {"supports_bf16": True}, "its bf16 units are not measured"),
        ("matrix", {"supports_tensor_cores": True}, "its matrix units are not measured"),
        ("matrix", {"supports_tensor_cores": None}, "it may have units"),
        ("matrix", {}, None),
        ("tf32", {"supports_bf16": True}, None),
        ("int8", {}, "it may have units"),
        ("f32", {"supports_bf16": True}, None),
    ],
)
def test_units_that_are_not_measured_make_the_prediction_a_floor(tmp_path, dtype, units, words):
    document = host("node", backends=["cpu"])
    (group,) = document["classes"]
    none = dict.fromkeys(["supports_tensor_cores", "supports_bf16", "supports_f16"], False)
    group["profile"] = group["profile"] | none | units
    group["measurements"] = {name: {"value": value} for name, value in CPU.items()}
    reason = choices(write(tmp_path, document), dtype)["cpu"].reason
    assert (words in reason and "a floor" in reason) if words else "floor" not in reason


def test_a_plugins_int8_competes_with_a_matrix_units(machine):
    found = choices(machine(cpu={"int8_gflops": 4000}, cuda=MATRICES, vulkan=GPU), "int8")
    assert {name: choice.seconds for name, choice in found.items()} == {
        "cuda": pytest.approx(1e3 / 1_800_000 / 0.55),
        "cpu": 0.25,
        "vulkan": None,
    }


def test_bf16_is_told_its_name(machine):
    result = cli("select", "--dtype=bf16", "--from", machine())
    assert result.returncode == 2 and "are `matrix`" in result.stderr


@pytest.mark.parametrize("columns", [72, 80, 200])
def test_bars_shrink_to_fit_and_keep_their_proportions(machine, monkeypatch, columns):
    monkeypatch.setenv("COLUMNS", str(columns))
    path = machine(cuda={"matrix_int8_gflops": 2e6}, vulkan={"matrix_int8_gflops": 1.6e6})
    output = cli("judge", "--from", path).stdout
    first, second = map(len, re.findall("[\u2588#]+", output))
    assert second == round(0.8 * first) and ".." not in output
