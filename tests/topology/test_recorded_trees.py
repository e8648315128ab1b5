"""`probecore topology` on recorded machines, against lspci."""

import json
from itertools import combinations

import pytest

from pci_machines import unpack
from support import cli, cli_json, need_program, reference_data, run
from topologies import by_pair, drawing, marks, places, prose, widest

pytestmark = [pytest.mark.linux, pytest.mark.slow]

BARE = ["iris-xe-laptop", "matrox-bmc-server", "nec-8-vector-engines", "radeon-turks-desktop"]
VIRTUAL = ["32-bit-pci-domain", "fake-accelerator-vm", "tesla-p100-vm"]
WITHOUT_IDS = "power9-6-gpus"  # which lspci refuses


def lspci(tree):
    """By address, the bridges above each display, network or accelerator function."""
    result = run([need_program("lspci"), "-O", f"sysfs.path={tree}/sys/bus/pci", "-DPPn"])
    assert result.returncode == 0, result.stderr
    found = {}
    for path, pci_class, *_ in map(str.split, result.stdout.splitlines()):
        domain, _, steps = path.partition(":")
        *bridges, address = (f"{domain}:{step}" for step in steps.split("/"))
        if pci_class.startswith(("02", "03", "12", "0b40")):
            found[address] = bridges
    return found


def test_every_recorded_tree_is_tested():
    archives = reference_data("vendors/pci").glob("*.tar.xz")
    assert {path.name.split(".")[0] for path in archives} == {*BARE, *VIRTUAL, WITHOUT_IDS}


@pytest.mark.parametrize("name", BARE)
def test_bare_metal_equals_lspci(name, tmp_path):
    tree = unpack(name, tmp_path)
    expected, document, text = lspci(tree), cli_json("topology", "--from", tree), drawing(tree)
    rows = document["hardware"] + document["network_adapters"]
    # One recording lacks the entry of a bridge, so lspci cannot see it.
    listed = {path.name for path in (tree / "sys/bus/pci/devices").iterdir()}
    ways = {row["id"]: [step for step in row["upstream"] if step in listed] for row in rows}
    assert ways == expected

    drawn = places(text)
    assert {row["id"] for row in document["hardware"]} <= drawn.keys()
    folded = sum(int(part.split()[-1]) for part in text.split(" more")[:-1])
    assert len(drawn) + folded == len(expected)
    for one, other in combinations(drawn, 2):
        # lspci's first bridge is a port of the root complex, and its second a switch.
        in_one_switch = len(expected[one]) > 1 and expected[one][:2] == expected[other][:2]
        shared = set(drawn[one]) & set(drawn[other])
        assert any(title.startswith("switch") for title in shared) == in_one_switch
    assert widest(text) <= 80


@pytest.mark.parametrize("name", VIRTUAL)
def test_a_virtual_machines_bus_is_unknown(name, tmp_path):
    tree = unpack(name, tmp_path)
    unknown = ["NUMA node unknown", "place on the bus unknown"]
    assert places(drawing(tree)) == dict.fromkeys(lspci(tree), unknown)
    document = cli_json("topology", "--from", tree)
    assert {(row["upstream"], row["numa_node"]) for row in document["hardware"]} == {(None, None)}


def test_eight_cards_on_two_switches(tmp_path):
    tree = unpack("nec-8-vector-engines", tmp_path)
    bridges, document, text = lspci(tree), cli_json("topology", "--from", tree), drawing(tree)
    cards = [row["id"] for row in document["hardware"]]
    near = {frozenset((a, b)): bridges[a][1] == bridges[b][1] for a, b in combinations(cards, 2)}
    assert len(near) == 28
    assert by_pair(document["pairs"], "bus") == {
        pair: "same_switch" if is_near else "same_node" for pair, is_near in near.items()
    }
    assert marks(text) == {pair: "sw*" if is_near else "node*" for pair, is_near in near.items()}
    assert document["links"] is None
    assert {pair["linked"] for pair in document["pairs"]} == {None}


def test_a_tree_does_not_say_that_no_backend_reaches_a_card(tmp_path):
    text = prose(drawing(unpack("tesla-p100-vm", tmp_path)))
    assert "Whether a backend reaches A is unknown." in text
    assert "No route" not in text


def test_the_only_node_holds_the_cards_that_name_none(tmp_path):
    text = drawing(unpack("iris-xe-laptop", tmp_path))
    assert places(text)["0000:00:02.0"] == ["NUMA node 0", "root complex pci0000:00"]


def test_nodes_of_memory_alone_and_absent_files(tmp_path):
    tree = unpack(WITHOUT_IDS, tmp_path)
    text = drawing(tree)
    assert places(text).keys() == {path.name for path in (tree / "sys/bus/pci/devices").iterdir()}
    assert text.count(": no CPUs; 15 GiB") == 6
    assert set(marks(text).values()) == {"?*"}
    result = cli("topology", "--from", tree, "--json")
    (problem,) = json.loads(result.stdout)["problems"]
    assert "0004:05:00.0/vendor" in problem["message"] and problem["message"] in result.stderr
