"""`probecore topology` on trees built from hwloc's and RCCL's descriptions of real servers."""

import json
import re
import tarfile
from itertools import combinations
from xml.etree import ElementTree

import pytest

from support import cli_json, reference_data
from topologies import (
    LINKING_PLUGIN,
    Function,
    by_pair,
    drawing,
    marks,
    places,
    widest,
    write_machine,
)

pytestmark = [pytest.mark.linux, pytest.mark.slow]

MARKS = {"same_switch": "sw", "same_root_complex": "root", "same_node": "node"}
MARKS |= {"across_nodes": "far", None: "?"}


def described(name):
    with tarfile.open(reference_data("vendors/topology") / "xml.tar.xz") as archive:
        (member,) = (item for item in archive if item.name.endswith(f"{name}.xml"))
        return ElementTree.parse(archive.extractfile(member)).getroot()


def hwloc_functions(root):
    def walk(element, way, node):
        for child in element.findall("object"):
            if child.get("bridge_type") == "0-1":
                domain, bus = re.match(r"(\w+):\[(\w+)", child.get("bridge_pci")).groups()
                yield from walk(child, (f"pci{domain}:{bus}",), node)
            elif child.get("type") == "PCIDev":
                ids = re.match(r"(\w+) \[(\w+):(\w+)", child.get("pci_type")).groups()
                numbers = f"0x{ids[0]}00", f"0x{ids[1]}", f"0x{ids[2]}"
                yield Function(child.get("pci_busid"), way, node, *numbers)
            else:
                yield from walk(child, (*way, *filter(None, [child.get("pci_busid")])), node)

    for package in root.iterfind(".//object[@type='Package']"):
        node = package.find(".//object[@type='NUMANode']").get("os_index")
        yield from walk(package, (), int(node))


def rccl_functions(root):
    """RCCL leaves out the root complexes, and the port above each switch or card."""

    def walk(element, way, node):
        address = element.get("busid")
        if element.get("class") != "0x060400":
            ids = element.get("vendor", "0x1002"), element.get("device", "0x740c")
            yield Function(address, way, node, element.get("class"), *ids)
        for number, child in enumerate(element.findall("pci")):
            yield from walk(child, (*way, address, f"{address[:-4]}{number + 16:02x}.7"), node)

    for cpu in root.findall("cpu"):
        for top in cpu.findall("pci"):
            bus = top.get("busid")[:-5]
            yield from walk(top, (f"pci{bus}", f"{bus}:1f.6"), int(cpu.get("numaid")))


def relations(root, cards, id_name):
    """By pair of cards, what the innermost element that holds both makes of them."""
    found = dict.fromkeys(map(frozenset, combinations(cards, 2)), "across_nodes")
    for element in root.iter():  # the outer come first
        if element.tag == "cpu" or element.get("type") == "Package":
            relation = "same_node"
        elif element.get("bridge_type") == "0-1":
            relation = "same_root_complex"
        elif element.get("class") == "0x060400" or element.get("bridge_type") == "1-1":
            relation = "same_switch"
        else:
            continue
        inside = {item.get(id_name) for item in element.iter()} & set(cards)
        found |= dict.fromkeys(map(frozenset, combinations(inside, 2)), relation)
    return found


def cards_among(functions):
    return [item.address for item in functions if item.pci_class.startswith(("0x03", "0x12"))]


@pytest.mark.parametrize(
    ("name", "count"),
    [
        ("hwloc/nvidiaDGX2", 16),
        ("hwloc/power8gpudistances", 4),
        ("rccl/topo_3p_pcie", 3),
        ("rccl/topo_4p_940", 4),
        ("rccl/topo_8p_90a", 8),
        ("rccl/topo_8p_940", 8),
        ("rccl/topo_16p1h", 16),
    ],
)
def test_cards_share_what_the_description_says(tmp_path, name, count):
    root, is_hwloc = described(name), name.startswith("hwloc")
    functions = list(hwloc_functions(root) if is_hwloc else rccl_functions(root))
    cards = cards_among(functions)
    assert len(cards) == count
    expected = relations(root, cards, "pci_busid" if is_hwloc else "busid")

    tree = write_machine(tmp_path, functions)
    assert by_pair(cli_json("topology", "--from", tree)["pairs"], "bus") == expected
    text = drawing(tree)
    assert marks(text) == {pair: f"{MARKS[bus]}*" for pair, bus in expected.items()}
    assert widest(text) <= 80
    drawn = places(text)
    for item in functions:
        if item.address in cards or item.pci_class.startswith("0x02"):
            assert drawn[item.address][0] == f"NUMA node {item.node}"
    for (one, other), bus in expected.items():
        shared = set(drawn[one]) & set(drawn[other])
        assert any(title.startswith("switch") for title in shared) == (bus == "same_switch")


@pytest.mark.parametrize(
    "name", ["rccl/topo_8p_940vm", "azhpc-images/ndv5-topo", "aws-ofi-nccl/p4d-24xl-topo"]
)
def test_a_guest_knows_its_nodes_and_no_more(tmp_path, name):
    functions = list(rccl_functions(described(name)))
    node_of = {item.address: item.node for item in functions}
    expected = {
        frozenset((one, other)): None if node_of[one] == node_of[other] else "across_nodes"
        for one, other in combinations(cards_among(functions), 2)
    }
    tree = write_machine(tmp_path, functions, virtual=True)
    assert by_pair(cli_json("topology", "--from", tree)["pairs"], "bus") == expected
    text = drawing(tree)
    assert marks(text) == {pair: f"{MARKS[bus]}*" for pair, bus in expected.items()}
    assert "as in a virtual machine" in text and "─ switch" not in text


@pytest.mark.parametrize("name", ["topo_8p_940", "topo_16p1h"])
def test_a_plugins_links_are_those_of_the_description(plugins, tmp_path, name):
    root = described(f"rccl/{name}")
    cards = {item.get("busid"): item.findall("gpu/xgmi") for item in root.iterfind(".//pci[gpu]")}
    stated, expected = {address: {"links": []} for address in cards}, {}
    for address, ends in cards.items():
        for end in ends:
            peer, count = end.get("target"), int(end.get("count"))
            stated[address]["links"].append({"kind": "xgmi", "count": count, "pci_address": peer})
            expected[frozenset((address, peer))] = count
    tree = write_machine(tmp_path / "tree", list(rccl_functions(root)))
    (tree / "links.json").write_text(json.dumps(stated))
    plugins.install("acme", LINKING_PLUGIN)

    document, text = cli_json("topology", "--from", tree), drawing(tree)
    assert by_pair(document["links"], "count") == expected
    assert by_pair(document["pairs"], "linked") == {
        frozenset(pair): frozenset(pair) in expected for pair in combinations(cards, 2)
    }
    linked = {pair: mark for pair, mark in marks(text).items() if mark not in MARKS.values()}
    assert linked == {pair: f"XG{count}" for pair, count in expected.items()}
    assert widest(text) <= 80
