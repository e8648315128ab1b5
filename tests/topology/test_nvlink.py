"""From the fake NVIDIA driver to `inventory.links`, a snapshot and the matrix."""

import json
from itertools import combinations

import pytest

from pci_machines import H100, Bus
from support import ROOT, cli, cli_json, python
from topologies import by_pair, drawing, marks, prose, widest

FIRST_BUS = 0xE1  # where a real machine is unlikely to have a card
HOPPER = {"cc_major": 9, "cc_minor": 0}
CUDA = ("--backend", "cuda", "--timeout", 100)


def address(index):
    return f"0000:{FIRST_BUS + index:02x}:00.0"


def pair(one, other):
    return frozenset((address(one), address(other)))


def machine(nvidia, *ends, **settings):
    cards = ({"nvlinks": text, "pci_bus": FIRST_BUS + n} for n, text in enumerate(ends))
    return nvidia(*cards, **settings)


def snapshot(env, folder):
    """Without the cards of the machine that runs the test."""
    path = folder / "snapshot.json"
    assert cli("snapshot", "-o", path, *CUDA, env=env).returncode == 0
    document = json.loads(path.read_text("utf-8"))
    document["hardware"] = [row for row in document["hardware"] if row["devices"]]
    path.write_text(json.dumps(document))
    return path


@pytest.mark.slow
def test_a_cube_mesh_reaches_python_and_survives_a_snapshot(nvidia, tmp_path):
    mesh = [[card ^ step for step in (3, 4, 1, 3, 2, 4)] for card in range(8)]
    env = machine(nvidia, *(" ".join(map(str, ends)) for ends in mesh))
    expected = {pair(card, end): ends.count(end) for card, ends in enumerate(mesh) for end in ends}
    live = cli_json("topology", *CUDA, env=env)
    assert by_pair(live["links"], "count") == expected

    path = snapshot(env, tmp_path)
    assert cli_json("topology", "--from", path)["links"] == live["links"]
    code = f"""
        import probecore
        links = probecore.probe(backends=["cuda"], timeout=100).links
        print(len(links), links == probecore.load({str(path)!r}).links)
    """
    assert python(code, env).split() == ["16", "True"]
    text = drawing(path)
    unlinked = dict.fromkeys((pair(*cards) for cards in combinations(range(8), 2)), "?")
    assert marks(text) == unlinked | {key: f"NV{count}" for key, count in expected.items()}


@pytest.mark.slow
def test_eight_cards_on_a_switch(nvidia, tmp_path):
    path = snapshot(machine(nvidia, *["switch*18"] * 8, **HOPPER), tmp_path)
    assert cli_json("topology", "--from", path)["links"] == [
        {"between": [address(one), address(other)], "kind": "nvlink", "count": 18, "switched": True}
        for one, other in combinations(range(8), 2)
    ]
    text = drawing(path)
    assert list(marks(text).values()) == ["NV18s"] * 28
    assert "NV#s  # nvlink links through a switch" in text and widest(text) <= 80


@pytest.mark.slow
def test_sixteen_cards_on_a_switch_take_one_line(nvidia, tmp_path):
    text = drawing(snapshot(machine(nvidia, *["switch*6"] * 16), tmp_path))
    assert "Every pair of the 16 cards: NV6s\n" in text and widest(text) <= 80


@pytest.mark.slow
def test_the_manuals_bridged_pairs(nvidia, tmp_path):
    text = drawing(snapshot(machine(nvidia, "1*12", "0*12", "3*12", "2*12"), tmp_path))
    matrix_and_legend = "\n\n".join(text.split("\n\n")[1:3])
    page = (ROOT / "docs/reference/inventory.md").read_text("utf-8")
    assert f"```text\n{matrix_and_legend}\n```" in page


@pytest.mark.slow
def test_hidden_ends_leave_a_pair_unknown(nvidia, tmp_path):
    path = snapshot(machine(nvidia, "1*2 hidden-gpu", "0*2", "hidden-gpu"), tmp_path)
    linked = by_pair(cli_json("topology", "--from", path)["pairs"], "linked")
    assert linked == {pair(0, 1): True, pair(1, 2): False, pair(0, 2): None}
    assert marks(drawing(path)) == {pair(0, 1): "NV2", pair(1, 2): "?", pair(0, 2): "?*"}


@pytest.mark.slow
def test_a_failing_call_is_shown_and_its_links_are_not_called_none(nvidia, tmp_path):
    path = snapshot(machine(nvidia, "1", "0", fault="nvmlDeviceGetNvLinkState:999"), tmp_path)
    assert cli_json("topology", "--from", path)["links"] is None
    text = drawing(path)
    assert marks(text) == {pair(0, 1): "?*"}
    assert "nvmlDeviceGetNvLinkState returned 999" in prose(text)


@pytest.mark.slow
@pytest.mark.linux
def test_a_link_to_a_masked_card_is_drawn(nvidia, tmp_path):
    bus = Bus(tmp_path / "machine")
    for index in range(2):
        bus.add(FIRST_BUS + index, H100, "nvidia")
    env = machine(nvidia, "1*4", "0*4") | {"CUDA_VISIBLE_DEVICES": "0", "PYTHONIOENCODING": "ascii"}
    text = bus.live("topology", "--timeout=100", env=env).stdout
    assert marks(text) == {pair(0, 1): "NV4"}
    assert "No route to B: probably masked by CUDA_VISIBLE_DEVICES." in prose(text)
