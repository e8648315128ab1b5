"""Measuring every card, and not one of each class."""

import json
import shutil

import msgspec
import pytest

import probecore
from acme_node import COMMON, LISTING, MEASURING, flags, problems, speeds
from fake_nvidia import change, enter
from probecore import InputError, Location, Measurement
from probecore._judge.store import adopt, with_stored
from support import cli, cli_json

GIB = 1 << 30


@pytest.mark.slow
def test_one_slow_card_of_eight_is_found_from_judge_to_fleet(node, store, tmp_path):
    node.holds({"speed": 0.6}, {"speed": 0.85}, *[{}] * 6)
    assert speeds(node.judge().classes) == [600]
    node.events()

    result = cli("judge", "--backend=acme", "--each", env={"PYTHONIOENCODING": "ascii"})
    assert node.measured() == list(range(8))
    assert result.stderr.splitlines() == [f"measuring acme:{n}" for n in range(8)]
    marked = [line.split() for line in result.stdout.splitlines() if line.endswith("slower")]
    assert [(row[2], row[3], row[-2]) for row in marked] == [("acme:0", "600", "40%")]
    launches = next(line for line in result.stdout.splitlines() if line.startswith("launch"))
    assert [len(row[4]) for row in (marked[0], launches.split())] == [12, 12]  # of 20
    assert "acme:0 (0000:01:00.0) is slower than its peers: 40% in f32_gflops." in result.stdout

    report = cli_json("judge", "--backend=acme", "--each")
    assert [card["slow"] for card in report["devices"]] == [True] + [False] * 7
    shares = [card["measurements"]["f32_gflops"]["below_peers"] for card in report["devices"]]
    assert shares == [0.4, 0.15, *[0] * 6]
    assert speeds(node.judge().classes) == [1000]
    assert node.measured() == []

    snapshot = tmp_path / "node.json"
    cli("snapshot", "--backend=acme", "-o", snapshot)
    assert speeds(probecore.load(snapshot)) == [600, 850, *[1000] * 6]
    fleet = cli("fleet", snapshot, "--strict", "--json")
    (outlier,) = json.loads(fleet.stdout)["outliers"]
    assert (fleet.returncode, outlier["code"]) == (1, "slow")
    assert "acme:0" in outlier["reason"] and "40% below" in outlier["reason"]

    assert speeds(node.judge(refresh=True).classes) == [850]  # not on the card known to be slow
    assert node.measured() == [1]

    shutil.rmtree(store)
    assert cli_json("judge", "--from", snapshot, "--each")["devices"] == report["devices"]
    assert not store.exists()
    cli("judge", "--import", snapshot, "--from", snapshot)
    assert speeds(probecore.judge(probecore.probe("acme"), devices=[])) == [600, 850, *[1000] * 6]


def test_a_named_card_is_the_one_that_is_measured(node):
    node.holds({}, {}, {"speed": 0.5})
    assert speeds(node.judge().classes) == [1000]
    node.events()
    report = cli_json("judge", "--backend=acme", "--device=acme:2", "--refresh")
    assert [card["id"] for card in report["devices"]] == ["acme:2"]
    assert node.measured() == [2]
    judged = node.judge(devices="acme:2")
    assert (speeds(judged), speeds(judged.classes)) == ([None, None, 500], [1000])
    assert node.measured() == []
    assert "measurements" not in judged.to_dict()["devices"][0]
    with pytest.raises(InputError, match="acme:3"):
        probecore.judge(judged, devices=["acme:0", "acme:3"])
    for wrong in (0, [None], [judged["acme:0"]]):
        with pytest.raises(InputError, match="devices must be ids"):
            probecore.judge(judged, devices=wrong)


def test_one_named_card_does_not_stand_for_its_class(node):
    node.holds({}, {"speed": 0.5})
    assert speeds(node.judge(devices="acme:1").classes) == [None]
    assert speeds(node.judge().classes) == [1000]


def test_measuring_a_class_again_renews_the_card_that_it_is_measured_on(node):
    node.holds({}, {})
    before = node.judge(each=True)
    node.holds(*[{"speed": 0.5}] * 2)
    assert speeds(probecore.judge(before, refresh=True)) == [500, 1000]
    assert speeds(with_stored(probecore.probe("acme"))) == [500, 1000]


def test_two_launch_figures_convict_no_card(node):
    node.holds({}, {"speed": 0.2})
    figures = cli_json("judge", "--backend=acme", "--each")["devices"][1]["measurements"]
    assert (figures["f32_gflops"]["slow"], figures["launch_us"]["slow"]) == (True, False)


@pytest.mark.slow
def test_a_card_that_fails_loses_its_figures_and_is_odd_until_it_works(node, tmp_path):
    def odd_ones():
        cli("snapshot", "--backend=acme", "-o", snapshot)
        found = cli_json("fleet", snapshot)["outliers"]
        return [(item["code"], item["reason"].split()[0]) for item in found]

    snapshot = tmp_path / "node.json"
    node.holds({}, {}, {})
    node.judge(devices="acme:2")
    node.holds({"fault": "1/0"}, {"wrong": True}, {"fault": "1/0"})
    node.judge()
    node.judge(devices="acme:2", refresh=True)
    assert odd_ones() == [("judge_failed", f"acme:{n}") for n in range(3)]
    assert speeds(probecore.load(snapshot)) == [None] * 3
    assert cli("diff", snapshot, "--backend=acme").returncode == 0
    node.holds({}, {}, {})
    node.judge(each=True, refresh=True)
    assert odd_ones() == []


def test_a_snapshot_asks_the_driver_and_not_the_cache(nvidia, cache, monkeypatch):
    env = enter(nvidia({}), monkeypatch)
    for _ in range(2):
        cli("list", "--backend=cuda")
    change(env, 0, compute_mode=2)
    (card,) = cli_json("snapshot", "--backend=cuda")["devices"]
    assert card["details"]["compute_mode"] == "prohibited"


def test_figures_follow_the_card_and_not_its_number(node, monkeypatch):
    node.holds({}, {"speed": 0.5, "uuid": None})
    assert speeds(node.judge(each=True).classes) == [1000]  # the class needs no run of its own
    node.holds({"pci": "0000:77:00.0"}, {"uuid": None})
    monkeypatch.setenv("MASK", "[1, 0]")
    assert (speeds(node.judge(each=True)), node.measured()) == ([500, 1000], [])
    node.holds({"driver": "2.0", "speed": 2}, {"uuid": None})
    assert (speeds(node.judge(each=True)), node.measured()) == ([500, 2000], [0])


def test_the_worker_finds_the_card_under_another_mask(node, monkeypatch):
    node.holds({}, {"speed": 0.5})
    inventory = probecore.probe("acme")
    monkeypatch.setenv("MASK", "[1]")
    judged = probecore.judge(inventory, each=True)
    assert (speeds(judged), node.measured()) == ([None, 500], [1])
    assert problems(judged) == [("absent", "acme:0: this machine has no such card to measure")]


def elsewhere(inventory, host, **fields):
    devices = tuple(msgspec.structs.replace(device, **fields) for device in inventory)
    named = msgspec.structs.replace(inventory.host, name=host)
    return msgspec.structs.replace(inventory, host=named, devices=devices)


def test_only_a_uuid_of_the_card_itself_counts_on_another_host(node):
    node.holds({})
    inventory = probecore.probe("acme")
    uuid, address = inventory["acme:0"].location.uuid, "0000:03:00.0"
    from_the_address = Location(uuid="00000000-0300-0000-0000-000000000000", pci_address=address)
    cases = [
        ({}, 1, 1),
        ({"backend": "vulkan", "driver_name": "NVIDIA"}, 1, 1),
        ({"backend": "vulkan", "driver_name": "radv", "location": from_the_address}, 1, None),
        ({"location": Location(pci_address=address)}, 1, None),
        ({"location": Location(uuid="00000000-0000-0000-0000-000000000000")}, 1, None),
        ({"kind": "software", "location": Location(uuid=uuid)}, 1, None),
        ({"kind": "integrated", "location": Location()}, 1, None),
        ({"location": Location()}, None, None),
    ]
    for fields, at_home, abroad in cases:
        figures = {"f32_gflops": Measurement(value=1)}
        adopt(elsewhere(inventory, "node1", **fields, measurements=figures))
        hosts = [with_stored(elsewhere(inventory, name, **fields)) for name in ("node1", "node2")]
        assert [speeds(host)[0] for host in hosts] == [at_home, abroad], fields
        shutil.rmtree(node.folder / "data", ignore_errors=True)


@pytest.mark.slow
def test_another_hosts_cards_are_not_measured_here(node):
    node.holds({"uuid": None})
    judged = probecore.judge(elsewhere(probecore.probe("acme"), "far-away"), each=True)
    assert ([code for code, _ in problems(judged)], node.measured()) == (["absent"], [])


def test_cards_without_a_place_are_measured_but_not_stored(node, store):
    nowhere = {"uuid": None, "pci": None}
    node.holds(nowhere, nowhere | {"speed": 0.5})
    judged = node.judge(each=True)
    assert speeds(judged) == [1000, 500]
    assert [message for _, message in problems(judged)] == [
        f"acme:{n}: not stored: it has no UUID or PCI address of its own" for n in (0, 1)
    ]
    assert [path.stem for path in store.rglob("*.json")] == [judged.classes[0].id]


@pytest.mark.slow
def test_each_card_goes_through_its_first_route_that_can_measure(node, plugins):
    plugins.enumerating("aardvark", LISTING, COMMON)
    plugins.enumerating("bolt", LISTING, COMMON + MEASURING)
    plugins.enumerating("zephyr", LISTING, COMMON + MEASURING + "PLACED = False")
    node.holds({"free": 8 * GIB}, {"free": 4 * GIB})
    judged = node.judge(["aardvark", "acme", "bolt", "zephyr"], each=True)
    assert (node.events(), problems(judged)) == ([("acme", 0, 2 * GIB), ("acme", 1, GIB)], [])
    printed = cli(
        "judge", "--each", "--from", probecore.save(judged, node.folder / "n.json")
    ).stdout
    assert "bolt:0, bolt:1 (Acme NPU): measured through acme" in printed

    # A route with no status has another's. One with no place may be any card of its model.
    probecore.judge(judged, devices=["bolt:0", "zephyr:0"])
    assert node.events() == [("bolt", 0, 2 * GIB), ("zephyr", 0, GIB)]
    cli("judge", "--each", "--backend=acme", "--backend=bolt")
    assert [event[:2] for event in node.events()] == [("bolt", 1)]


def test_a_card_that_takes_no_work_or_is_full_says_why(node):
    node.holds({"codes": ["compute_prohibited"]}, {"free": 299 << 20}, {})
    judged = node.judge(each=True)
    assert (speeds(judged), node.measured()) == ([None, None, 1000], [2])
    assert problems(judged) == [
        ("compute_prohibited", "acme:0: not measured: compute_prohibited"),
        ("not_measured", "acme:1: not measured: only 299 MiB of 16 GiB is free"),
    ]


def test_a_card_that_is_full_by_an_inexact_figure_says_so(node):
    node.holds({"free": 299 << 20, "codes": ["inexact_memory"]})
    ((code, message),) = problems(node.judge())
    assert code == "not_measured" and message.endswith("is free (inexact_memory)")


def test_a_class_is_measured_on_a_card_that_is_idle_and_healthy(node):
    node.holds({"free": 0}, {"load": 0.9}, {"codes": ["thermal_slowdown"]}, {}, {})
    judged = node.judge()
    assert (node.measured(), flags(judged.classes[0]), problems(judged)) == ([3], (), [])


def test_another_card_stands_in_for_a_class_but_never_for_a_card(node):
    node.holds({"fault": "os.abort()"}, {"speed": 2})
    judged = node.judge()
    assert (speeds(judged.classes), [code for code, _ in problems(judged)]) == ([2000], ["crashed"])
    assert problems(node.judge()) == []
    assert speeds(node.judge(each=True)) == [None, 2000]


@pytest.mark.slow
def test_a_busy_card_is_flagged_and_not_called_slow(node):
    node.holds({}, {"load": 0.9, "speed": 0.3})
    report = cli_json("judge", "--backend=acme", "--each")
    figure = report["devices"][1]["measurements"]["f32_gflops"]
    assert (figure["flags"], figure["below_peers"], figure["slow"]) == (["busy"], None, False)


def test_our_own_work_does_not_make_a_card_busy(node, plugins):
    """Its driver still shows the last run at first, and then the route that was measured before."""
    plugins.enumerating("bolt", LISTING, COMMON + MEASURING)
    node.holds({"lags": True})
    assert [flags(group) for group in node.judge(["acme", "bolt"]).classes] == [(), ()]


@pytest.mark.slow
@pytest.mark.parametrize(("fault", "code"), [("1/0", "error"), ("time.sleep(999)", "timeout")])
def test_a_status_that_fails_costs_no_figure(node, fault, code):
    node.holds(*[{"status_fault": fault}] * 2)
    judged = node.judge(each=True, timeout=100)
    assert speeds(judged) == [1000, 1000]
    assert [found for found, _ in problems(judged)] == [code] * 2
    assert "measured without knowing whether it was in use" in problems(judged)[0][1]
    if code == "timeout":
        assert len(node.events("status")) <= 2
    assert problems(node.judge(each=True)) == []


def test_a_damaged_file_costs_only_its_card(node, store):
    node.holds({}, {})
    node.judge(each=True)
    path = next((store / "measurements/cards").iterdir())
    path.write_text("{")
    judged = node.judge(each=True)
    ((code, message),) = problems(judged)
    assert (code, str(path) in message, path.read_text()) == ("bad_store", True, "{")
    assert speeds(judged).count(1000) == 1


@pytest.mark.slow
def test_cuda_files_no_figure_under_another_cards_name(nvidia, store, monkeypatch):
    card = {"memory_mib": 8, "sm_count": 1, "work_us": 20_000}
    bad = card | {"fault": "cuMemcpyDtoHAsync:999"}
    env = enter(nvidia(bad, card, card, runs_kernels=1), monkeypatch)
    change(env, 1, utilization=90)
    change(env, 2, compute_mode=2)
    judged = probecore.judge(probecore.probe("cuda", timeout=100), each=True, timeout=100)
    failing, busy, prohibited = (device.measurements for device in judged)
    assert "memory_gbps" in failing and "download_gbps" not in failing
    assert "busy" in busy["download_gbps"].flags and not prohibited
    assert "compute_prohibited" in dict(problems(judged))
