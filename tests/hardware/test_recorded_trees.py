"""Other people's machines, with lspci as the oracle."""

import json
import re
import shutil

import pytest

import probecore
from pci_machines import unpack
from support import cli, cli_json, need_program, reference_data, run

pytestmark = pytest.mark.linux

KINDS = {
    "tesla-p100-vm": ["display", "gpu"],
    "fake-accelerator-vm": ["display", "other"],
    "iris-xe-laptop": ["gpu"],
    "radeon-turks-desktop": ["gpu"],
    "matrox-bmc-server": ["display"],
    "nec-8-vector-engines": ["other"] * 8,
    "32-bit-pci-domain": ["display"],
}


def number_in(text):
    return int(re.search(r"\[(\w{4})\]$", text)[1], 16)


def lspci(tree):
    command = [need_program("lspci"), "-O", f"sysfs.path={tree}/sys/bus/pci", "-Dnnvmmk"]
    records = run(command).stdout.strip().split("\n\n")
    functions = [dict(line.split(":\t", 1) for line in text.splitlines()) for text in records]
    return {function["Slot"]: function for function in functions}


@pytest.mark.slow
@pytest.mark.parametrize("name", KINDS)
def test_a_tree_equals_lspci(name, tmp_path):
    recorded = json.loads((reference_data("vendors/pci") / "expected.json").read_text())[name]
    tree = unpack(name, tmp_path)
    document, functions = cli_json("list", "--from", tree), lspci(tree)
    assert len(functions) == recorded["functions"] and "problems" not in document
    assert [row["kind"] for row in document["hardware"]] == KINDS[name]
    for row, card in zip(document["hardware"], recorded["display_or_accelerator"], strict=True):
        assert row["id"] == row["pci_address"] == card["Slot"]
        assert row["vendor_id"] == number_in(card["Vendor"])
        assert row["device_id"] == number_in(card["Device"])
        assert row["name"] in functions[row["id"]]["Device"]
        assert row["kernel_driver"] == card.get("Driver", row["kernel_driver"])
        assert str(row["numa_node"]) == card.get("NUMANode", "None")
        assert row["problems"] == []
    adapters = [slot for slot, item in functions.items() if number_in(item["Class"]) >> 8 == 2]
    assert [row["id"] for row in document["network_adapters"]] == adapters


def test_cards_whose_ids_were_not_recorded_are_listed_without_them(tmp_path):
    recorded = json.loads((reference_data("vendors/pci") / "expected.json").read_text())
    document = cli_json("list", "--from", unpack("power9-6-gpus", tmp_path))
    assert [row["id"] for row in document["hardware"]] == recorded["power9-6-gpus"]["slots"]
    for row in document["hardware"]:
        assert (row["vendor_id"], row["device_id"], row["name"], row["family"]) == (None,) * 4
    assert "0004:05:00.0/vendor" in document["problems"][0]["message"]


@pytest.mark.slow
def test_a_folder_with_only_sys_is_a_machine(tmp_path):
    shutil.rmtree(unpack("tesla-p100-vm", tmp_path) / "proc")
    card = cli_json("list", "--from", tmp_path)["hardware"][1]
    assert card["name"] == "Tesla P100 PCIe 16GB"
    assert (card["family"], card["targets"]) == ("Pascal", ["cuda:sm60"])
    assert "Tesla P100 PCIe 16GB" in cli("list", "--from", tmp_path).stdout


@pytest.mark.parametrize(("unlinked", "codes"), [("0000:06:00.0", ["no_driver"]), ("*", [])])
def test_a_copy_that_lost_every_driver_blames_no_card(unlinked, codes, tmp_path):
    for link in unpack("tesla-p100-vm", tmp_path).glob(f"sys/devices/**/{unlinked}/"):
        (link / "driver").unlink(missing_ok=True)
    card = cli_json("list", "--from", tmp_path)["hardware"][1]
    assert [problem["code"] for problem in card["problems"]] == codes


@pytest.mark.slow
def test_a_card_that_no_backend_was_asked_about_earns_no_no(tmp_path):
    tree = unpack("tesla-p100-vm", tmp_path)
    for command, status in (("check cuda:sm60", 3), ("select cuda:sm60", 3), ("targets", 0)):
        result = cli(*command.split(), "--from", tree)
        assert result.returncode == status and "Tesla P100" in result.stdout + result.stderr
    assert cli_json("doctor", "--from", tree)["untried"][0]["id"] == "0000:06:00.0"
    assert cli("check", "cuda:sm60", "--backend=cpu", "--from", tree).returncode == 1
    (tree / "sys/bus/pci/devices/0000:06:00.0/driver").unlink()
    assert cli("check", "cuda:sm60", "--from", tree).returncode == 1


def test_a_tree_that_says_nothing_of_the_cpu_earns_no_no(bus):
    assert cli("check", "x86_64_v3", "--from", bus.path).returncode == 3


@pytest.mark.slow
@pytest.mark.parametrize("command", ["list", "doctor"])
def test_a_management_chip_raises_no_alarm(command, tmp_path):
    tree = unpack("matrox-bmc-server", tmp_path)
    (tree / "sys/bus/pci/devices/0000:07:03.0/driver").unlink()
    result = cli(command, "--from", tree)
    assert "Xeon" in result.stdout and "07:03.0" not in result.stdout + result.stderr


@pytest.mark.slow
def test_a_snapshot_keeps_the_rows(tmp_path):
    tree, saved = unpack("nec-8-vector-engines", tmp_path / "tree"), tmp_path / "saved.json"
    saved.write_text(cli("snapshot", "--from", tree).stdout)
    inventory = probecore.load(saved)
    assert len(inventory.hardware) == 8 and inventory.hardware == probecore.load(tree).hardware
    assert inventory.network_adapters == probecore.load(tree).network_adapters
    assert json.loads(saved.read_text())["physical_devices"][0]["devices"] == ["cpu:0"]
