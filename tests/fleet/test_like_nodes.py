"""`diff --ignore-identity`."""

import copy

import pytest

from clusters import FAULTS, cards, node
from machines import host, write
from probecore import load
from probecore._fleet.diff import diff, without_identity
from probecore._fleet.hardware_diff import diff_hardware
from support import cli

BACKENDS = ("cpu", "cuda", "vulkan", "wgpu")


@pytest.fixture
def changes(tmp_path):
    def between(one, other, ignore_identity=True):
        pair = load(write(tmp_path, one, "a")), load(write(tmp_path, other, "b"))
        found = diff(*pair, ignore_identity)
        return found + list(without_identity(diff_hardware(*pair, ignore_identity)))

    return between


def test_two_healthy_nodes_are_equal(tmp_path):
    paths = []
    for number, name in enumerate("ab"):
        document = node(name, backends=BACKENDS, measured="each", domain=number)
        cpu = document["devices"][0]
        cpu["details"]["numa"] = [{"node": 0, "memory_bytes": cpu["total_memory_bytes"]}]
        for card in cards(document):
            own = {"serial_number": name, "rocm_uuid": name, "board": [{"guid": name}]}
            card["details"] = card["details"] | own
        paths.append(write(tmp_path, document))
    assert cli("diff", *paths).returncode == 1
    result = cli("diff", "--ignore-identity", *paths)
    assert (result.returncode, result.stdout) == (0, "No changes.\n")
    document["hardware"][6]["pcie"]["width"] = 8
    narrow = write(tmp_path, document)
    result = cli("diff", "--ignore-identity", paths[0], narrow)
    assert (result.returncode, result.stdout) == (1, "card 0000:16:00.0: pcie width 16 to 8\n")


@pytest.mark.parametrize(
    ("name", "subject", "field"),
    [
        ("lost", "cuda:3", None),
        ("unbound", "card 0000:13:00.0", "problems"),
        ("slow-node", "cuda:0", "measurements.f32_gflops"),
        ("slow-card", "cuda:5", "measurements.memory_gbps"),
        ("host-memory", "cpu:0", "total_memory_bytes"),
        ("card-class", "cuda:3", "total_memory_bytes"),
        ("prohibited", "cuda:2", "details.compute_mode"),
        ("numa", "card 0000:17:00.0", "numa_node"),
        ("stale", "host", "created_at"),
        ("old-slot", "card 0000:11:00.0", "pcie.generation"),
        ("lanes", "cards 0000:10:00.0 and 0000:17:00.0", "link"),
        ("driver", "cuda:0", "driver_version"),
    ],
)
def test_each_fault_still_shows(changes, name, subject, field):
    found = changes(node("good"), FAULTS[name][0](name))
    assert (subject, field) in [(item.subject, item.field) for item in found]
    assert not any("uuid" in item.text for item in found)


def test_the_reference_may_be_old_and_addresses_may_meet_by_chance(changes):
    assert changes(FAULTS["stale"][0]("reference"), node("new")) == []
    assert changes(node("a", [0, 1]), node("b", [1, 2])) == []


def test_a_plain_diff_overlooks_figures_and_what_an_older_snapshot_lacks(changes):
    newer = node("a", measured="each")
    for card in cards(newer):
        card["details"] = card["details"] | {"selector": [{"lists": {"MASK": "GPU-{uuid}"}}]}
    assert changes(node("a"), newer, ignore_identity=False) == []


def test_what_an_older_release_never_wrote_is_no_change(changes):
    old, new = (
        host("old", backends=BACKENDS),
        copy.deepcopy(node("new", 8, None, backends=BACKENDS)),
    )
    new["backends"].append({"name": "later", "status": "unavailable"})
    new["classes"][2]["profile"]["features"].append("vulkan:later")
    for card in cards(new):
        card["details"] = card["details"] | {"later": {"limit": 1}}
    assert changes(old, new) == changes(new, old) == []
    cards(new)[2]["details"]["compute_mode"] = "prohibited"
    assert [item.field for item in changes(old, new)] == ["details.compute_mode"]
    assert "details.later.limit" in [it.field for it in changes(node("a", backends=BACKENDS), new)]
