"""Figures that were taken on a busy card, or by an older method, do not stay."""

import shutil

import pytest

import probecore
from acme_node import COMMON, LISTING, MEASURING, STATUS, flags, problems, speeds
from support import cli, cli_json

BUSY = {"load": 0.9, "speed": 0.5}
NEWER = {"speed": 2, "methods": {"f32_gflops": 2}}


def release_a_plugin(plugins, measuring=MEASURING, name="2"):
    plugins.enumerating("acme", LISTING, f"{COMMON}{measuring}{STATUS}# release {name}")


def snapshot_of(path):
    cli("snapshot", "--backend=acme", "-o", path)
    return path


@pytest.mark.slow
@pytest.mark.parametrize("each", [False, True])
def test_a_busy_figure_is_replaced_by_the_next_run(node, each):
    node.holds(BUSY)
    busy = node.judge(each=each)
    assert (speeds(busy.classes), flags(busy.classes[0])) == ([500], ("busy",))
    node.holds({})
    again = probecore.judge(busy, each=each)  # also when the inventory brings it along
    for owner in (*again.classes, *again.devices[: int(each)]):
        assert (speeds([owner]), flags(owner)) == ([1000], ())
    node.events()
    assert speeds(node.judge(each=each).classes) == [1000] and node.measured() == []


@pytest.mark.slow
def test_a_busy_figure_stays_flagged_while_the_card_cannot_be_measured(node):
    node.holds(BUSY)
    node.judge()
    node.holds({"codes": ["lost"]})
    inventory = node.judge()
    assert flags(inventory.classes[0]) == ("busy",) and problems(inventory)[0][0] == "lost"


@pytest.mark.slow
def test_a_busy_figure_that_the_plugin_has_dropped_is_not_due_for_ever(node, plugins):
    node.holds(BUSY)
    node.judge()
    node.holds({})
    release_a_plugin(plugins, MEASURING.replace(', ("launch_us", 1)', ","))
    assert set(node.judge().classes[0].measurements) == {"f32_gflops"}
    node.events()
    node.judge()
    assert node.measured() == []


@pytest.mark.slow
def test_an_import_passes_on_no_busy_figure_and_mends_ours(node, store, tmp_path):
    node.holds({})
    node.judge(each=True)
    idle = snapshot_of(tmp_path / "idle.json")
    node.holds(BUSY)
    node.judge(each=True, refresh=True)
    busy = snapshot_of(tmp_path / "busy.json")

    cli("judge", "--import", idle, "--from", idle)
    node.events()
    inventory = node.judge(each=True)
    assert speeds([*inventory.classes, *inventory]) == [1000, 1000] and node.measured() == []

    shutil.rmtree(store)
    cli("judge", "--import", busy, "--from", busy)
    assert not list(store.rglob("*.json"))


@pytest.mark.slow
def test_select_says_that_a_figure_was_busy(node, caplog):
    node.holds(BUSY)
    node.judge()
    result = cli("select", "--backend=acme", "--flops=1e9")
    assert result.stdout == "acme:0\n" and "measured while busy" in result.stderr
    ranking = probecore.select(probecore.probe("acme"), flops=1e9)
    assert "flagged busy in launch_us, f32_gflops" in ranking[0].reason
    assert "measured while busy" in caplog.text


@pytest.mark.slow
def test_select_takes_the_class_figure_over_a_cards_busy_one(node):
    node.holds({}, {}, BUSY)
    ranking = probecore.select(node.judge(each=True), flops=1e12)
    assert len({choice.seconds for choice in ranking}) == 1
    assert not any("busy" in choice.reason for choice in ranking)


@pytest.mark.parametrize("stored_by", ["an earlier plugin", "an import"])
def test_only_the_metric_whose_method_has_changed_is_measured_again(
    node, plugins, store, tmp_path, stored_by
):
    node.holds({})
    node.judge()
    if stored_by == "an import":
        older = snapshot_of(tmp_path / "older.json")
        shutil.rmtree(store)
        cli("judge", "--import", older, "--from", older)
    node.holds(NEWER)
    release_a_plugin(plugins)
    figures = cli_json("judge", "--backend=acme")["classes"][0]["measurements"]
    assert {name: (item["value"], item["method"]) for name, item in figures.items()} == {
        "f32_gflops": (2000, 2),
        "launch_us": (1000, 1),
    }


def test_neither_an_older_plugin_nor_an_import_brings_an_older_method_back(node, plugins, tmp_path):
    node.holds({})
    node.judge()
    older = snapshot_of(tmp_path / "older.json")
    node.holds(NEWER)
    node.judge(refresh=True)
    node.holds({})
    release_a_plugin(plugins, name="0")
    cli("judge", "--import", older, "--from", older)
    assert speeds(node.judge().classes) == [2000]


def test_a_card_is_slow_only_beside_cards_of_its_own_method(node):
    node.holds({}, NEWER, NEWER, NEWER | {"speed": 1.1})
    report = cli_json("judge", "--backend=acme", "--each")
    figures = [card["measurements"]["f32_gflops"] for card in report["devices"]]
    assert [item["below_peers"] for item in figures] == [None, 0, 0, 0.45]
    assert report["classes"][0]["measurements"]["f32_gflops"]["value"] == 2000


@pytest.mark.parametrize("method", [0, "2", 1.5])
def test_a_bad_method_costs_only_its_metric(node, method):
    node.holds({"methods": {"f32_gflops": method}})
    inventory = node.judge()
    assert set(inventory.classes[0].measurements) == {"launch_us"}
    ((code, message),) = problems(inventory)
    assert code == "invalid_result" and "a whole number" in message


def test_a_figure_of_an_older_method_goes_when_the_newer_gives_a_wrong_result(node, plugins):
    node.holds({})
    node.judge()
    node.holds(NEWER | {"wrong": True})
    release_a_plugin(plugins)
    inventory = node.judge()
    assert set(inventory.classes[0].measurements) == {"launch_us"}
    assert [code for code, _ in problems(inventory)] == ["wrong_result"]


@pytest.mark.slow
def test_busy_cards_do_not_overrule_the_idle_figure_of_their_class(node):
    node.holds({}, {})
    node.judge()
    node.holds(BUSY, BUSY)
    inventory = node.judge(each=True)
    assert speeds([*inventory.classes, *inventory]) == [1000, 500, 500]


def test_an_import_adds_the_metrics_that_an_earlier_one_lacked(node, plugins, store, tmp_path):
    node.holds({})
    bare = snapshot_of(tmp_path / "bare.json")
    node.judge()
    older = snapshot_of(tmp_path / "older.json")
    release_a_plugin(plugins, MEASURING.replace('("launch_us", 1)', '("int8_gflops", 4e9)'))
    node.judge()
    newer = snapshot_of(tmp_path / "newer.json")
    shutil.rmtree(store)
    cli("judge", "--import", older, "--from", bare)
    (group,) = cli_json("judge", "--import", newer, "--from", bare)["classes"]
    assert group["measurements"]["int8_gflops"]["value"] == 4000
