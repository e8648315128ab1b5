import json
import subprocess

import pytest

from machines import RECORDED
from support import ROOT, cli, cli_json, need_program, reference_data

GPUS = """
@hookimpl
def probe_profile(device):
    if device.device_id == 3:
        return DeviceProfile(backend=NAME)
    return DeviceProfile(backend=NAME, supports_f16=device.device_id == 1, kernel_formats=("acme",),
                         max_workgroup_size=(256, 256, 64), max_invocations_per_workgroup=256)

@hookimpl
def scan_kernel(dump):
    if dump.read_text().startswith("ACME"):
        if "broken" in dump.read_text():
            raise InputError("line 1: broken")
        requires = RequiredCapabilities(language="acme", f16=True)
        return [Kernel(entry_point="go", language="acme", requires=requires)]
"""


@pytest.fixture(autouse=True)
def acme(plugins, tmp_path, monkeypatch):
    plugins.enumerating("acme", "return [make(i, device_id=i + 1) for i in range(3)]", GPUS)
    monkeypatch.chdir(tmp_path)
    half = {"workgroup_size": [64, 1, 1], "buffers": [{"dtype": "f16"}]}
    (tmp_path / "half.json").write_text(json.dumps(half))
    (tmp_path / "wide.json").write_text(json.dumps({"workgroup_size": [512, 1, 1]}))
    (tmp_path / "own.txt").write_text("ACME")
    (tmp_path / "empty").mkdir()


def check(*arguments):
    return cli("check", "--backend=acme", *arguments)


@pytest.mark.parametrize(
    ("arguments", "status"),
    [
        (["half.json"], 0),
        (["half.json", "--all"], 1),
        (["half.json", "--device=acme:1"], 1),
        (["half.json", "--device=acme:2"], 3),
        (["half.json", "--all", "--device=acme:0", "--device=acme:2"], 3),
        (["half.json", "wide.json"], 3),
        (["half.json", "wide.json", "--device=acme:0"], 1),
        (["cuda:sm90"], 1),
    ],
)
def test_exit_status(arguments, status):
    assert check(*arguments).returncode == status


def test_a_failed_backend_may_hide_the_device(plugins):
    plugins.enumerating("broken", "1 / 0")
    result = check("cuda:sm90", "--backend=broken")
    assert result.returncode == 3 and "broken failed" in result.stdout


def test_json():
    (result,) = cli_json("check", "half.json", "--backend=acme", "--device=acme:1", status=1)[
        "results"
    ]
    assert (result["file"], result["entry_point"], result["answer"]) == ("half.json", "main", "no")
    assert result["missing"] == [{"name": "f16", "required": True, "available": False}]
    assert result["unknown"] == [] and result["fixes"]["f16"]


def test_one_device_gets_both_numbers_and_a_fix():
    text = check("wide.json", "--device=acme:0").stdout
    assert "a workgroup of 512 x 1 x 1, but the device allows 256 x 256 x 64." in text
    assert "It needs 512 threads in a workgroup, but the device allows 256." in text
    assert text.count("Fix: ") == 1


def test_many_kernels_make_a_matrix():
    rows = [line.split() for line in check("half.json", "wide.json").stdout.splitlines()]
    assert [row[-2:] for row in rows[1:4]] == [["yes", "no"], ["no", "no"], ["unknown", "unknown"]]


@pytest.mark.slow
def test_a_plugin_scans_its_own_format(tmp_path):
    results = cli_json("check", "own.txt", "--backend=acme")["results"]
    assert [(item["entry_point"], item["answer"]) for item in results] == [
        ("go", "yes"),
        ("go", "no"),
    ]
    (tmp_path / "own.txt").write_text("ACME broken")
    assert "own.txt: line 1: broken" in cli("scan", "own.txt").stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["gone.spv"], "gone.spv: No such file"),
        (["empty"], "no file in this directory"),
        (["vulkan:sg48.ops-none.arith-none.cm-none"], "power of two"),
        (["vulkan:sg32.ops-none.arith-none.cm-none", "--vocabulary=7"], "5 fields"),
        (["anvil:gen2"], "namespaces"),
        (["half.json", "--device=acme:9"], "known devices: acme:0"),
        (["half.json", "--set=TILE"], "NAME=VALUE"),
        (["half.json", "--set=TILE=big"], "number"),
        (["half.json", "--set=TILE=4"], "no constant is named 'TILE'"),
    ],
)
def test_bad_input(arguments, message):
    result = check(*arguments)
    assert (result.returncode, result.stdout) == (2, "")
    assert message in result.stderr


def test_one_bad_file_does_not_hide_the_rest():
    result = cli("scan", ROOT / "README.md", "half.json", "--json")
    assert result.returncode == 2 and "README.md: " in result.stderr
    assert json.loads(result.stdout)["kernels"][0]["requires"]["f16"] is True


@pytest.mark.slow
@pytest.mark.parametrize("vocabulary", [1, 7])
def test_devices_admit_the_targets_that_they_print(lavapipe, nvidia, vocabulary):
    options = ["--backend=cpu", "--backend=cuda", "--backend=vulkan"]
    env = nvidia({"cc_major": 8, "cc_minor": 9})
    cpu, cuda, vulkan = cli_json("targets", f"--vocabulary={vocabulary}", *options, env=env)[
        "targets"
    ]
    assert cuda["tokens"] == ["cuda:sm89"]
    assert vulkan["vocabulary"] == vocabulary and vulkan["tokens"][0].startswith("vulkan:sgdyn.")
    tokens = [*cpu["tokens"], *cuda["tokens"], *vulkan["tokens"], "cuda:sm80"]
    assert cli("check", "--all", *tokens, *options, env=env).returncode == 0
    for foreign in ("power9le", "cuda:sm75", "vulkan:sg128.ops-none.arith-none.cm-none"):
        assert cli("check", foreign, *options, env=env).returncode == 1


def test_a_live_device_and_its_dump_have_the_same_tokens(lavapipe):
    subprocess.run([need_program("vulkaninfo"), "--json", "-o", "dump.json"], capture_output=True)
    (live,) = cli_json("targets", "--backend=vulkan", "--vocabulary=1")["targets"]
    (saved,) = cli_json("targets", "--from=dump.json", "--vocabulary=1")["targets"]
    if not saved["unknown"]:  # dumps hold no matrix shapes, which newer lavapipes have
        assert saved["tokens"] == live["tokens"]
    assert saved["host"] == "dump"


def test_several_saved_machines():
    folder = reference_data("vulkan")
    names = ["gpuinfo-amd-rx580-windows", "gpuinfo-nvidia-rtx5080-windows"]
    sources = [f"--from={folder / name}.json" for name in names]
    results = cli_json("check", "half.json", *sources, "--all", status=1)["results"]
    assert [(item["host"], item["answer"]) for item in results] == [
        (names[0], "no"),
        (names[1], "yes"),
    ]
    assert max(map(len, cli("check", "half.json", "wide.json", *sources).stdout.splitlines())) <= 80


def test_a_named_device_of_a_failed_backend_is_unknown(plugins):
    plugins.enumerating("broken", "1 / 0")
    assert check("half.json", "--backend=broken", "--device=broken:0").returncode == 3


def test_a_route_without_compute_does_not_count_against_all():
    assert cli("check", "half.json", "--all", "--backend=wgpu", "--from", RECORDED).returncode == 0


def test_two_routes_of_one_name_are_told_apart_on_several_hosts():
    cli("snapshot", "--backend=acme", "-o", "one.json")
    text = cli("check", "half.json", "--from=one.json", "--from", RECORDED).stdout
    rows = [line.split() for line in text.splitlines() if line.startswith("acme:")]
    assert [(row[0], row[-1]) for row in rows] == [
        ("acme:0", "yes"),
        ("acme:1", "no"),
        ("acme:2", "unknown"),
    ]


@pytest.mark.parametrize(
    "words", ["a --json b", "a --json -- b", "--json -- a b", "--json a b", "--json -- a -b"]
)
def test_files_may_stand_on_either_side_of_options(tmp_path, words):
    for name in ("a", "b", "-b"):
        (tmp_path / name).write_text("@compute @workgroup_size(1) fn main() {}")
    assert len(json.loads(cli("scan", *words.split(), cwd=tmp_path).stdout)["kernels"]) == 2
