import json
import os
import runpy
import socket

import jsonschema
import pytest

import probecore
from machines import RECORDED, host, write
from support import PROBECORE, ROOT, cli, cli_json, listing, need_program, run

SCHEMA = json.loads((ROOT / "docs/format-1.schema.json").read_text())


def contains(whole, part):
    if isinstance(part, dict):
        return all(key in whole and contains(whole[key], value) for key, value in part.items())
    if isinstance(part, list):
        return len(whole) == len(part) and all(map(contains, whole, part))
    return whole == part


def test_a_format_1_file_opens_whole():
    """tests/data/format-1.json was written by the first release. Never regenerate it."""
    inventory = probecore.load(RECORDED)
    assert contains(inventory.to_dict(), json.loads(RECORDED.read_text()))
    assert inventory["cuda:0"].profile.compute_units == 132
    assert inventory.physical_devices[1].devices == ("cuda:0", "vulkan:0", "wgpu:0", "wgpu:1")
    assert all(device.class_id == device.equivalence_key.id for device in inventory)


def test_a_format_1_file_with_measurements_opens_whole():
    """As above: never regenerate it."""
    path = RECORDED.with_name("format-1-measured.json")
    jsonschema.validate(json.loads(path.read_text()), SCHEMA)
    inventory = probecore.load(path)
    assert contains(inventory.to_dict(), json.loads(path.read_text()))
    assert inventory.classes[1].measurements["memory_gbps"].value > 2900


@pytest.mark.slow
def test_a_snapshot_is_the_listing_with_a_date(lavapipe, tmp_path):
    path = tmp_path / "here.json"
    assert cli("snapshot", "-o", path).stdout == f"{path}\n"
    saved = json.loads(path.read_text())
    jsonschema.validate(saved, SCHEMA)
    assert saved.pop("created_at").endswith("Z")
    assert saved == listing()
    assert cli("list", "--from", path).stdout == cli("list").stdout
    assert cli("diff", path).stdout == "No changes.\n"
    assert os.listdir(tmp_path) == ["here.json"]


def test_the_published_schema_is_the_models():
    generated = runpy.run_path(str(ROOT / "tools/generate_schema.py"))["schema"]()

    def fields(schema):
        return {name: list(item["properties"]) for name, item in schema["$defs"].items()}

    assert fields(generated) == fields(SCHEMA)
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate({**host("a"), "devices": [{"id": 1}]}, SCHEMA)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-32"])
def test_a_resaved_snapshot_reads_the_same(tmp_path, encoding):
    text = json.dumps(json.loads(RECORDED.read_text()), indent="\t", sort_keys=True)
    (tmp_path / "node7.json").write_bytes(text.replace("\n", "\r\n").encode(encoding))
    assert probecore.load(tmp_path / "node7.json") == probecore.load(RECORDED)
    assert cli_json("fleet", tmp_path) == cli_json("fleet", RECORDED)


def test_unknown_fields_backends_and_words_load(tmp_path):
    document = json.loads(json.dumps(host("a", gpus=1)).replace('"cuda', '"quantum'))
    for item in (document, document["devices"][1], document["classes"][1]["profile"]):
        item["from_the_future"] = {"x": [1]}
    document["devices"][1]["kind"] = document["backends"][1]["status"] = "entangled"
    path = write(tmp_path, document)
    jsonschema.validate(document, SCHEMA)
    assert probecore.load(path)["quantum:0"].kind == "entangled"
    assert "quantum:0" in cli("list", "--from", path).stdout


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"format": 2, "devices": "elsewhere"}, "format 2, from a newer probecore"),
        ({"format": "1"}, "$.format"),
        ({"devices": [{"id": "cpu:0"}]}, "$.devices[0]"),
        ({"classes": []}, "not listed"),
    ],
)
@pytest.mark.parametrize("command", [["list", "--from"], ["fleet"]])
def test_a_bad_snapshot_is_refused_with_its_cause(tmp_path, change, cause, command):
    path = write(tmp_path, {**host("a"), **change})
    result = cli(*command, path)
    assert (result.returncode, result.stdout) == (2, "")
    assert str(path) in result.stderr and cause in result.stderr


@pytest.mark.posix
def test_a_failed_write_keeps_the_old_file(tmp_path):
    (tmp_path / "old.json").write_text("old")
    script = f"ulimit -f 1; {PROBECORE} snapshot --from {RECORDED} -o {tmp_path}/old.json"
    result = run(["sh", "-c", script], {"PYTHONDONTWRITEBYTECODE": 1})
    assert result.returncode == 2 and "old.json" in result.stderr
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_a_host_name_cannot_lead_out_of_the_folder(tmp_path):
    inventory = probecore.load(write(tmp_path, host("../../evil"), "source"))
    assert os.path.dirname(probecore.save(inventory, f"{tmp_path}/out/")) == f"{tmp_path}/out"
    assert probecore.load_all(tmp_path / "out") == [inventory]


def test_one_machine_is_wanted_from_a_folder_of_two(tmp_path):
    for name in "ab":
        write(tmp_path, host(name))
    assert "2 files" in cli("list", "--from", tmp_path).stderr
    (tmp_path / "bad.json").write_text("{")
    errors = []
    assert [item.host.name for item in probecore.load_all(tmp_path, errors.append)] == ["a", "b"]
    with pytest.raises(probecore.InputError, match=r"bad\.json") as raised:
        probecore.load_all([tmp_path])
    assert [str(error) for error in errors] == [str(raised.value)]


@pytest.mark.slow
def test_ranks_under_mpirun_write_one_file_for_their_host(tmp_path, cache):
    mpirun = [need_program("mpirun"), "--allow-run-as-root", "--oversubscribe", "--bind-to", "none"]
    loopback = ["--mca", "oob_tcp_if_include", "lo", "--mca", "btl", "self"]
    command = [PROBECORE, "snapshot", "--backend=cpu", "-o", f"{tmp_path}/fleet/"]
    result = run([*mpirun, *loopback, "-n", 4, *command], stdin=open(os.devnull))  # noqa: SIM115
    assert result.returncode == 0, result.stderr
    assert os.listdir(tmp_path / "fleet") == [f"{socket.gethostname()}.json"]
    assert cli_json("fleet", tmp_path / "fleet")["hosts"] == 1


@pytest.mark.posix
def test_saving_keeps_a_files_mode_and_a_logs_lines(tmp_path):
    (path := tmp_path / "log").write_text("earlier\n")
    path.chmod(0o600)
    run(["sh", "-c", f"{PROBECORE} snapshot --from {RECORDED} -o /dev/stdout >> {path}"])
    assert json.loads(path.read_text().removeprefix("earlier\n"))["format"] == 1
    probecore.save(probecore.load(RECORDED), path)
    assert path.stat().st_mode & 0o777 == 0o600


@pytest.mark.linux
def test_pipes(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    write(tmp_path, host("a"))
    assert cli_json("fleet", tmp_path)["hosts"] == 1
    piped = run(["bash", "-c", f"{PROBECORE} list --from <(cat /proc/cpuinfo)"])
    assert "cpu:0" in piped.stdout, piped.stderr


@pytest.mark.linux
@pytest.mark.parametrize(("redirection", "status"), [(">/dev/full", 2), (">&-", 0)])
def test_output_that_cannot_be_written_is_not_our_bug(redirection, status):
    result = run(["sh", "-c", f"{PROBECORE} list --from {RECORDED} {redirection}"])
    assert result.returncode == status and "Traceback" not in result.stderr


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: ("\ufeff" + text).encode("utf-16"),  # converted from UTF-8 with its mark
        lambda text: text.encode("utf-32-be"),
        lambda text: text.replace("\n", "\r").encode(),
        lambda text: text.replace("{", '{"note": "caf\u00e9",', 1).encode("cp1252"),
    ],
)
def test_odd_ways_of_saving_that_the_first_release_read(tmp_path, saved):
    (tmp_path / "odd.json").write_bytes(saved(RECORDED.read_text()))
    assert probecore.load(tmp_path / "odd.json") == probecore.load(RECORDED)
    assert cli_json("fleet", tmp_path)["hosts"] == 1


def test_a_software_driver_is_not_held_against_itself_under_another_api(tmp_path):
    document = json.loads((ROOT / "examples/machines/h100.json").read_text())
    fast, slow = (group for group in document["classes"] if group["key"]["backend"] == "wgpu")
    figure = fast["measurements"]["f32_gflops"] | {"flags": []}
    for group, value in ((fast, 100.0), (slow, 10.0)):
        group["key"]["vendor_id"] = 0x10005
        group["measurements"] = {"f32_gflops": figure | {"value": value}}
    for item in document["devices"]:
        if item["backend"] == "wgpu":
            item["kind"] = "software"
    (tmp_path / "node.json").write_text(json.dumps(document))
    assert cli_json("fleet", tmp_path)["outliers"] == []
