"""What `show` and `list` tell a person."""

import json

import pytest

import machines
from acme_cards import GIB, command

HYBRID = {
    "core_kinds": [
        {"kind": "performance", "physical_cores": 6, "max_frequency_mhz": 5200},
        {"kind": "efficiency", "physical_cores": 8, "max_frequency_mhz": 3900},
    ],
    "physical_cores": 14,
    "logical_cpus": 20,
    "usable_cpus": 4,
    "memory_limit_bytes": 4 * GIB,
}


@pytest.fixture
def saved(tmp_path):
    """Make the option for a machine with one device, of which only so much is known."""

    def option(backend, profile=None, **fields):
        document = machines.host("node", gpus=1, backends=[backend])
        (device,), (group,) = document["devices"], document["classes"]
        kept = ("backend", "device_index", "hardware_sku", "id", "class_id", "physical_id", "kind")
        document["devices"] = [{name: device[name] for name in kept} | fields]
        group["profile"] = {"backend": backend, **(profile or {})}
        return f"--from={machines.write(tmp_path, document)}"

    return option


def isa(flags):
    return {"features": [f"cpu:isa:{flag}" for flag in flags.split()]}


def test_a_cpu_leads_with_its_cores_and_its_limits(saved, capsys):
    machine = saved("cpu", isa("sse2 avx avx2"), details=HYBRID, total_memory_bytes=32 * GIB)
    assert command(capsys, "show", "cpu:0", machine)[1].splitlines()[1:] == [
        "  6 P + 8 E cores, 20 threads, AVX2, 4 usable",
        "  memory     32 GiB, limited to 4 GiB",
        "  design     up to 5.2 GHz",
    ]
    limits = "The process is limited to 4 GiB of the host's memory and 4 of the 20 CPUs."
    assert limits in command(capsys, machine)[1]


def test_a_limit_that_does_not_bind_is_left_out(saved, capsys):
    machine = saved("cpu", details=HYBRID | {"usable_cpus": 20}, total_memory_bytes=2 * GIB)
    text = command(capsys, "show", machine)[1] + command(capsys, "list", machine)[1]
    assert "limited" not in text and "usable" not in text


@pytest.mark.parametrize(
    ("flags", "headline"),
    [
        ("avx2 avx512f amx_tile", "AVX-512, AMX"),
        ("avx2 sme", "AVX2"),  # AMD's encryption of memory
        ("asimd sve sme smef32f32", "SVE, SME"),
    ],
)
def test_the_best_instructions_are_named(saved, capsys, flags, headline):
    assert command(capsys, "show", saved("cpu", isa(flags)))[1].splitlines()[1] == f"  {headline}"


def test_a_card_of_which_little_is_known_gets_few_lines(saved, capsys):
    facts = {"compute_capability": [8, 9], "total_memory_bytes": 24 * GIB, "driver_version": "550"}
    assert command(capsys, "show", saved("cuda", **facts))[1].splitlines() == [
        "cuda:0: NVIDIA H100 80GB HBM3",
        "  discrete GPU, compute capability 8.9",
        "  memory     24 GiB",
        "  driver     550",
    ]


@pytest.mark.parametrize("junk", [None, -1, "x", [None], {"L2": [{}]}, [{"physical_cores": "6"}]])
def test_details_of_any_type_are_shown(saved, capsys, junk):
    names = [*HYBRID, "caches", "packages", "architecture", "isa", "signature", "api_version"]
    details = dict.fromkeys(names, junk)
    for backend in ("cpu", "cuda"):
        machine = saved(backend, {"details": details}, details=details)
        assert command(capsys, "show", "--all", machine)[0] == command(capsys, machine)[0] == 0


def test_without_an_id_like_devices_share_a_summary(tmp_path, capsys):
    machine = f"--from={machines.write(tmp_path, machines.host('node', gpus=3))}"
    cpu, cards = command(capsys, "show", machine)[1].split("\n\n")
    assert cpu.startswith("cpu:0: ") and cards.startswith("cuda:0, cuda:1, cuda:2: NVIDIA")
    assert "unknown" not in cpu + cards and "workgroup" not in cpu and "0000:" not in cards
    assert "0000:11:00.0" in command(capsys, "show", "cuda:1", machine)[1]
    every = json.loads(command(capsys, "show", "--json", machine)[1])["devices"]
    one = json.loads(command(capsys, "show", "cuda:1", "--json", machine)[1])
    assert len(every) == 4 and {"format": 1, **every[2]} == one


def test_all_has_the_rest_and_the_instructions_once(capsys):
    text = command(capsys, "show", "cpu:0", "--all", "--from", machines.RECORDED)[1]
    assert "max_workgroup_size" in text and text.count("avx512bw") == 1


@pytest.mark.parametrize("options", [[], ["--json"], ["--backend", "cuda"], ["--format=labels"]])
def test_without_a_command_it_lists(capsys, options):
    options = [*options, "--from", machines.RECORDED]
    listed = command(capsys, "list", *options)
    assert listed[0] == 0 and command(capsys, *options) == listed


def test_options_may_come_first_and_a_folder_may_have_a_commands_name(
    tmp_path, monkeypatch, capsys
):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "fleet").mkdir()
    machines.write("fleet", machines.host("node"))
    assert command(capsys, "--from", "fleet")[1].startswith("NAME")
    assert command(capsys, "--from", "fleet", "show", "cuda:1")[1].startswith("cuda:1: ")
