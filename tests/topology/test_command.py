"""What `probecore topology` says, and does not say, of made-up machines."""

import json

import pytest

from machines import host, write
from reports import made_up, saved
from support import DATA, cli, cli_json
from topologies import (
    LINKING_PLUGIN,
    NETWORK,
    Function,
    by_pair,
    drawing,
    marks,
    places,
    prose,
    widest,
    write_machine,
)

A, B, C, D = (f"0000:{bus}:00.0" for bus in range(11, 15))
LONG_NAME = "Acme Instinctive Tensor Core Accelerator X9000 SXM7 288GB HBM4e (Liquid Cooled)"


def saved_rows(folder, cards, adapters=(), links=None):
    document = host("node", backends=("cpu",))
    rows = {"hardware": cards, "network_adapters": adapters, "links": links}
    return write(folder, document | rows)


def server(count):
    """Each card has a network adapter beside it, two switches down."""
    cards, adapters = [], []
    for index in range(count):
        node, bus = index * 2 // count, 16 + index * 8
        way = [f"pci0000:{node:02x}", "0000:00:01.0", f"0000:{index // 2 + 1:02x}:00.0"]
        way += [f"0000:{bus:02x}:00.0", f"0000:{bus + 1:02x}:00.0", f"0000:{bus + 2:02x}:00.0"]
        for rows, kind, step in ((cards, "gpu", 3), (adapters, "network", 4)):
            address = f"0000:{bus + step:02x}:00.0"
            row = {"id": address, "pci_address": address, "kind": kind, "name": LONG_NAME}
            rows.append(row | {"numa_node": node, "upstream": way, "pcie": {"generation": 5}})
    return cards, adapters


@pytest.fixture
def linked(plugins, tmp_path):
    """Make a tree from each card's links, as a plugin states them. None gives it no route."""
    plugins.install("acme", LINKING_PLUGIN)

    def tree(cards):
        folder = write_machine(tmp_path / "tree", [Function(address) for address in cards])
        stated = {address: {"links": ends} for address, ends in cards.items() if ends is not None}
        (folder / "links.json").write_text(json.dumps(stated))
        return folder

    return tree


def test_this_machine():
    document, listed = cli_json("topology", "--backend=cpu"), cli_json("list", "--backend=cpu")
    names = "format host problems backends numa hardware network_adapters links pairs"
    assert list(document) == names.split()
    assert document["hardware"] == listed["hardware"]
    assert document["numa"] == (listed["devices"][0]["details"].get("numa") or None)


@pytest.mark.parametrize(("count", "columns"), [(8, 80), (16, 80), (30, 80), (8, 50)])
def test_large_servers_fit_and_lose_nothing(tmp_path, count, columns):
    cards, adapters = server(count)
    text = drawing(saved_rows(tmp_path, cards, adapters), env={"COLUMNS": columns})
    assert widest(text) <= columns
    assert len(marks(text)) == count * (count - 1) // 2
    assert prose(text.replace("│", "")).count(LONG_NAME) == 2 * count
    drawn = places(text)
    assert [drawn[row["id"]] for row in cards] == [drawn[row["id"]] for row in adapters]


def test_an_ascii_stream_gets_ascii_lines(tmp_path):
    cards, adapters = server(4)
    cards[0]["name"] = "Radeon™"
    path = saved_rows(tmp_path, cards, adapters)
    text = drawing(path, env={"PYTHONIOENCODING": "ascii"})
    assert text == drawing(path).translate(str.maketrans("├└│─", "|`|-")).replace("™", "\\u2122")


def test_text_from_files_stays_text(tmp_path):
    odd = "\x1b[2J\nNUMA node 9"
    problem = {"code": "no_driver", "message": odd}
    cards = [
        {"id": f"{odd}{n}", "name": odd, "upstream": [odd, odd, odd], "problems": [problem]}
        for n in range(2)
    ]
    links = [{"between": [card["id"] for card in cards], "kind": odd}]
    text = drawing(saved_rows(tmp_path, cards, [{"id": "x", "kind": odd}], links))
    assert "\x1b" not in text and "\nNUMA node 9" not in text
    assert text.count("\\x1b[2J\\nNUMA") == 8


@pytest.mark.slow
def test_sources_without_hardware(tmp_path):
    dump = saved(tmp_path, made_up(0x10DE, 0x2684, "NVIDIA GeForce RTX 4090"))
    for source in (DATA / "releases/0.1.0/snapshot.json", dump):
        document = cli_json("topology", "--from", source)
        for name in ("numa", "hardware", "network_adapters", "links", "pairs"):
            assert document[name] is None
        text = prose(drawing(source))
        assert "The cards and their connections are unknown" in text and "no GPU" not in text


def test_a_hidden_bus_and_routes_without_a_card_are_admitted(tmp_path):
    text = prose(drawing(write(tmp_path, host("node", gpus=2) | {"hardware": []})))
    assert "The PCI bus was not read" in text and "no GPU" not in text
    assert "are not drawn: cuda:0, cuda:1." in text


@pytest.mark.linux
def test_a_card_without_a_kernel_driver_has_its_reason(tmp_path):
    text = prose(drawing(write_machine(tmp_path, [Function(A), Function(B, driver=None)])))
    assert "Whether a backend reaches A is unknown." in text
    assert "No route to B: no kernel driver is bound to it." in text


@pytest.mark.slow
@pytest.mark.linux
def test_a_damaged_file_is_named_and_costs_one_fact(tmp_path):
    tree = write_machine(tmp_path, [Function(A), Function(B, node=1)])
    (tree / f"sys/bus/pci/devices/{B}/numa_node").write_text("\0")
    assert f"{B}/numa_node: cut short or damaged" in cli("topology", "--from", tree).stderr
    nodes = {address: titles[0] for address, titles in places(drawing(tree)).items()}
    assert nodes == {A: "NUMA node 0", B: "NUMA node unknown"}


@pytest.mark.linux
def test_a_lost_row_is_not_called_no_gpu(tmp_path):
    tree = write_machine(tmp_path, [Function(A), Function(B, pci_class=NETWORK)])
    (tree / f"sys/bus/pci/devices/{A}/class").write_text("0x0")
    assert "no GPU or accelerator in what could be read" in drawing(tree)


@pytest.mark.slow
@pytest.mark.linux
def test_a_strangers_kinds_of_link(linked):
    tree = linked(
        {
            A: [{"kind": "c2c", "count": 3, "pci_address": B}, {"kind": "ccix", "switch": "x"}],
            B: [{"kind": "c2c", "count": 3, "pci_address": A}],
            C: [{"kind": "ccix", "count": 2, "switch": "x"}],
            D: [{"kind": "ccix", "count": 2, "switch": "y"}],
        }
    )
    assert cli_json("topology", "--from", tree)["links"] == [
        {"between": [A, B], "kind": "c2c", "count": 3, "switched": False},
        {"between": [A, C], "kind": "ccix", "count": None, "switched": True},
    ]
    text = drawing(tree)
    assert sorted(marks(text).values()) == ["CC's", "CC3", *["root"] * 4]
    assert "CC# # c2c links from card to card" in prose(text)
    assert "CC's an unknown number of ccix links through a switch" in prose(text)


@pytest.mark.slow
@pytest.mark.linux
@pytest.mark.parametrize(
    ("ours", "theirs", "is_linked"),
    [
        ([], None, False),
        (None, None, None),
        ([{"pci_address": B}], None, True),  # as when a mask hides the far card
        ([{"switch": "x"}], None, None),
        ([{"switch": "x"}], [{}], None),
        ([{"pci_address": C}], [{"pci_address": D}], None),  # a guest may get the host's addresses
    ],
)
def test_when_a_link_is_ruled_out(linked, ours, theirs, is_linked):
    ends = [peers and [peer | {"kind": "ring"} for peer in peers] for peers in (ours, theirs)]
    document = cli_json("topology", "--from", linked(dict(zip((A, B), ends, strict=True))))
    assert by_pair(document["pairs"], "linked") == {frozenset((A, B)): is_linked}
    assert (document["links"] is None) == (is_linked is None)


@pytest.mark.slow
@pytest.mark.linux
def test_a_backend_that_is_left_out_leaves_things_unknown(linked):
    tree = linked({A: [], B: []})
    text = drawing(tree, "--backend=cpu")
    assert marks(text) == {frozenset((A, B)): "root*"}
    assert "Whether a backend reaches A, B is unknown." in text
    assert "--backend leaves out all but cpu." in text
    text = drawing(tree, "--backend=acme")
    assert marks(text) == {frozenset((A, B)): "root"}
    assert "NUMA node 0: CPUs unknown; memory unknown" in text and "acme:1" in text
