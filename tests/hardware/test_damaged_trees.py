"""A damaged file costs one field or one row, and is named."""

import json
import os
from itertools import product

import pytest

from pci_machines import H100, PORT, Bus, address, reasons, rows, unpack
from support import cli, cli_json

pytestmark = pytest.mark.linux

# The fields that each file gives. Without its class, a function has no row.
FIELDS = {
    "vendor": {"vendor_id", "name", "family", "targets"},
    "device": {"device_id", "name", "family", "targets"},
    "numa_node": {"numa_node"},
    "local_cpulist": {"local_cpus"},
    "max_link_speed": {"pcie"},
    "max_link_width": {"pcie"},
}
DAMAGE = {
    "empty": lambda path: path.write_text(""),
    "cut short": lambda path: path.write_bytes(path.read_bytes()[:-2]),
    "binary": lambda path: path.write_bytes(b"\xff\xfe\x00\n"),
    "huge": lambda path: path.write_text("9" * 10**6 + "\n"),
    "a folder": lambda path: (path.unlink(), path.mkdir()),
    "a pipe": lambda path: (path.unlink(), os.mkfifo(path)),
    "a loop": lambda path: (path.unlink(), path.symlink_to(path.name)),
}


def add_card(bus, number):
    return bus.add(number, H100, "nvidia", link=(5, 16), numa_node=10, local_cpulist="16-31")


def differences(one, other):
    return {name for name in one if one[name] != other[name]} - {"id", "pci_address"}


@pytest.mark.parametrize("name", FIELDS)
def test_a_damaged_file_costs_its_own_fields(bus, name):
    add_card(bus, 1)
    for number, damage in enumerate(DAMAGE.values(), 2):
        damage(add_card(bus, number) / name)
    document = bus.listing()
    whole, *damaged = document["hardware"]
    assert [differences(whole, row) for row in damaged] == [FIELDS[name]] * len(DAMAGE)
    for row in damaged:
        values = [row[field] for field in FIELDS[name]]
        assert set(values) == {None} if name[:3] != "max" else None in row["pcie"].values()
    assert f"{address(2)}/{name}" in document["problems"][0]["message"]


@pytest.mark.parametrize("damage", [*DAMAGE.values(), os.unlink], ids=[*DAMAGE, "absent"])
def test_without_its_class_a_function_costs_one_row(bus, damage):
    add_card(bus, 1)
    damage(add_card(bus, 2) / "class")
    result = cli("list", "--from", bus.path)
    assert address(1) in result.stdout and address(2) not in result.stdout
    assert result.returncode == 0 and f"sys/bus/pci/devices/{address(2)}/class" in result.stderr


def test_a_slot_that_cannot_be_read_does_not_pass_for_a_fast_one(bus):
    slot = bus.add(1, PORT, link=(3, 16))
    (slot / "max_link_speed").write_text("")
    bus.add(2, H100, "nvidia", below=slot, link=(5, 16))
    assert rows(bus.listing())[2]["pcie"] == {"generation": None, "width": 16}


def test_a_link_out_of_the_tree_is_not_followed(bus, tmp_path):
    (tmp_path / "elsewhere").write_text("0x1234\n")
    (folder := add_card(bus, 1)).joinpath("device").unlink()
    (folder / "device").symlink_to(tmp_path / "elsewhere")
    assert rows(bus.listing())[1]["device_id"] is None


def test_a_damaged_cpu_does_not_cost_the_cards(bus):
    add_card(bus, 1)
    bus.write("proc/cpuinfo", "\0\0\0")
    result = cli("list", "--from", bus.path)
    assert result.returncode == 0 and address(1) in result.stdout
    assert "cpuinfo" in result.stdout + result.stderr


def test_a_file_that_the_user_may_not_read_is_named(bus):
    (add_card(bus, 1) / "numa_node").chmod(0)
    result = bus.live("list", "--backend=cpu")
    assert f"/sys/bus/pci/devices/{address(1)}/numa_node: cannot be read" in result.stderr


def test_a_damaged_uevent_does_not_pass_for_a_missing_driver(bus):
    texts = ["DRIVER=nvidia\r\nPCI_CLASS=30200\r\n", "PCI_CLASS=30200\n", "DRIVER=nvi", ""]
    for number, text in enumerate(texts, 1):
        (bus.add(number, H100) / "uevent").write_text(text)
    document = bus.listing()
    assert [row["kernel_driver"] for row in document["hardware"]] == ["nvidia", None, None, None]
    assert reasons(document) == {2: "no_driver"}
    assert f"{address(4)}/uevent" in document["problems"][0]["message"]


def test_a_drivers_name_need_not_be_utf_8(bus):
    bus.add(1, H100, os.fsdecode(b"nv\xff"))
    assert rows(bus.listing())[1]["kernel_driver"].startswith("nv\\")


@pytest.mark.slow
def test_damage_neither_hides_a_lost_card_nor_passes_for_one(tmp_path):
    hosts = [Bus(tmp_path / "fleet" / name) for name in "abcd"]
    for host, number in product(hosts, (1, 2, 3)):
        add_card(host, number)
    whole, _, damaged, short = hosts
    (damaged.devices / address(3) / "class").write_text("")
    (short.devices / address(3)).unlink()
    (short.devices / address(1) / "numa_node").write_text("")
    for other, kind, file in ((damaged, "unseen", "class"), (short, "removed", "numa_node")):
        result = cli("diff", whole.path, other.path, "--json")
        assert [item["kind"] for item in json.loads(result.stdout)["changes"]] == [kind]
        assert f"/{file}: cut short" in result.stderr
    report = cli_json("fleet", *(host.path for host in hosts))
    said = [(item["host"], "sees 2 x" in item["reason"]) for item in report["outliers"]]
    assert sorted(said) == [("c", False), ("d", False), ("d", True)]
    assert report["hardware"][0]["reached_count"] is None


@pytest.mark.slow
@pytest.mark.parametrize("length", [None, 0, 30, "in the flags"])
def test_a_damaged_cpuinfo_is_named(tmp_path, length):
    cpuinfo = unpack("tesla-p100-vm", tmp_path) / "proc/cpuinfo"
    text = cpuinfo.read_text()
    cpuinfo.unlink()
    if length is not None:
        cpuinfo.write_text(text[: text.index(" avx ") if length == "in the flags" else length])
    assert "proc/cpuinfo" in cli("list", "--from", tmp_path).stdout
    assert cli("check", "x86_64_v3", "--from", tmp_path).returncode != 1
