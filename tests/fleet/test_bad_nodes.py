"""Faults among healthy nodes, and healthy nodes of many types."""

import copy
import json
from datetime import UTC, datetime, timedelta

import pytest

from clusters import FAULTS, cards, node, reclassify, scale
from machines import host, write
from probecore._fleet.census import take_census
from probecore._fleet.outliers import compare_hosts
from support import cli, cli_json

A100 = ("NVIDIA A100", 0x20B2)


@pytest.fixture
def census(tmp_path_factory):
    def of(*nodes):
        folder = tmp_path_factory.mktemp("fleet")
        taken = take_census([str(write(folder, item)) for item in nodes], None)
        assert not taken.unreadable
        return taken.configurations

    return of


@pytest.fixture
def said(census):
    def among(*nodes):
        found = compare_hosts(census(*nodes)).outliers
        return [(name, code, reason) for hosts, code, reason in found for name in hosts]

    return among


def not_checked(configurations):
    """Less the CPU, whose recorded figure of memory is flagged."""
    gaps = compare_hosts(configurations).not_checked
    return [gap for gap in gaps if not gap.startswith("flagged figures: cpu:0")]


def healthy(count=5, prefix="node", **options):
    return [node(f"{prefix}{number}", **options) for number in range(count)]


def codes(found):
    return sorted({(name, code) for name, code, _ in found})


def sliced(name, gpus=8):
    """CUDA lists one slice, and none of the other cards."""
    document = node(name, 1, measured=None)
    (card,) = cards(document)
    card["location"]["parent_uuid"] = card["location"]["uuid"]
    card |= {"total_memory_bytes": 10 << 30, "details": {"partition": "1g.10gb"}}
    reclassify(document, ["MIG 1g.10gb"])
    hidden = {"devices": [], "problems": [{"code": "no_driver", "message": "lists only others"}]}
    document["hardware"] += [row | hidden for row in node(name, gpus)["hardware"][1:]]
    return document | {"links": None}


def with_host_memory(nodes, factor):
    for item in nodes:
        item["devices"][0]["total_memory_bytes"] = int((128 << 30) * factor)
    return nodes


def mixed_cluster():
    small = with_host_memory(healthy(2, "four", gpus=4), 0.5)
    older = healthy(3, "a100-", model=A100)
    for item in older:
        scale(item["classes"][1], 0.3)
        item["links"] = []
        for card, row in zip(cards(item), item["hardware"], strict=True):
            card["total_memory_bytes"] //= 2
            row |= {"pcie": {"generation": 4, "width": 16}, "numa_node": 0}
    return [
        *healthy(10),
        *healthy(2, "each", measured="each"),
        *healthy(2, "unmeasured", measured=None),
        *healthy(4, "next-driver", driver="590.44"),
        *with_host_memory(healthy(3, "fat"), 4),
        *with_host_memory(healthy(2, "cpu-only", gpus=0), 0.25),
        *with_host_memory([node("login", gpus=0, cpu="Small CPU")], 0.1),
        *(host(f"release{number}") for number in range(2)),
        sliced("mig"),
        *small,
        *older,
    ]


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cluster")
    for item in (*healthy(8), *(build(name) for name, (build, _) in FAULTS.items())):
        write(folder, item)
    return folder


def test_each_fault_is_found_with_its_numbers_and_its_card(cluster):
    found = cli_json("fleet", "--strict", cluster, status=1)["outliers"]
    wanted = {(name, code) for name, (_, own) in FAULTS.items() for code in own}
    assert sorted((item["host"], item["code"]) for item in found) == sorted(wanted)
    reasons = {item["host"]: item["reason"] for item in found}
    for name, words in {
        "slow-card": ["cuda:5 (", "0000:15:00.0", "memory_gbps", "% below the usual"],
        "host-memory": ["62.9 GiB", "50% below the usual 125."],
        "card-class": ["cuda:3 (", "39.6 GiB", "79.2 GiB"],
        "prohibited": ["cuda:2 ("],
        "numa": ["all 8 cards are on NUMA node 0", "usual 4"],
        "stale": ["2024-12-22", "731 days"],
        "unbound": ["0000:13:00.0"],
        "narrow": ["0000:16:00.0", "x8, not the usual x16"],
        "old-slot": ["0000:11:00.0", "Gen3, not the usual Gen5"],
        "unlinked": ["card 0000:14:00.0 (", "no nvlink"],
        "lanes": ["card 0000:17:00.0 (", "16 x nvlink", "have 18"],
    }.items():
        assert all(word in reasons[name] for word in words), reasons[name]


def test_only_strict_exits_1_and_bad_input_comes_first(cluster, tmp_path):
    result = cli("fleet", cluster)
    assert result.returncode == 0 and "    narrow_slot: card 0000:16:00.0" in result.stdout
    assert "Not checked: " in result.stdout and max(map(len, result.stdout.splitlines())) <= 80
    assert cli("fleet", "--strict", *cluster.glob("node*")).returncode == 0
    assert cli("fleet", "--strict", cluster, tmp_path / "absent.json").returncode == 2


def test_a_mixed_cluster_has_no_false_alarm_and_hides_no_fault(said):
    mixed = mixed_cluster()
    assert said(*mixed) == []
    found = said(*mixed, *(build(name) for name, (build, _) in FAULTS.items()))
    assert codes(found) == sorted((name, code) for name in FAULTS for code in FAULTS[name][1])


def test_faults_are_found_where_every_host_has_other_addresses(said):
    nodes = [node(f"node{number}", domain=number) for number in range(8)]
    nodes += [FAULTS[name][0](name, domain=n) for n, name in enumerate(FAULTS, start=8)]
    assert codes(said(*nodes)) == sorted((name, c) for name in FAULTS for c in FAULTS[name][1])


@pytest.mark.parametrize(
    "name",
    ["slow-card", "card-memory", "card-class", "prohibited", "narrow", "unlinked", "lanes"],
)
def test_one_snapshot_shows_what_sets_a_card_apart_from_those_beside_it(said, name):
    build, (wanted,) = FAULTS[name]
    ((_, code, reason),) = said(build(name))
    assert code == wanted and "usual" not in reason


@pytest.mark.parametrize("name", sorted(FAULTS))
def test_a_single_other_host_is_not_the_usual(said, name):
    build, wanted = FAULTS[name]
    found = said(node("good"), build(name))
    assert codes(found) == [(name, code) for code in sorted(wanted)]
    assert not any(word in reason for *_, reason in found for word in ("usual", "most,", "hosts"))


def test_a_pair_in_a_larger_fleet_sets_no_norm(said):
    pair = node("a", 8, cpu="Other"), node("b", 4, cpu="Other", driver="570.1")
    assert said(*healthy(), *with_host_memory(pair[1:], 0.5), pair[0]) == []


def test_a_driver_is_named_after_the_hosts_own_card(said):
    odd = node("odd", driver="570.1", model=("Its own name", 0x2330))
    ((_, _, reason),) = said(*healthy(), odd)
    assert "for Its own name: 570.1" in reason


@pytest.mark.parametrize(("factor", "is_low"), [(0.955, False), (0.945, True)])
def test_memory_is_low_past_five_percent(said, factor, is_low):
    (odd,) = with_host_memory([node("odd")], factor)
    for card in cards(odd):
        card["total_memory_bytes"] = int(card["total_memory_bytes"] * factor)
    found = codes(said(*with_host_memory(healthy(), 1), odd))
    assert found == [("odd", "low_card_memory"), ("odd", "low_host_memory")] * is_low


def test_a_node_is_held_against_those_with_the_memory_that_it_should_have(said):
    nodes = [healthy(6), healthy(3, "fat"), healthy(4, "thin"), [node("odd")]]
    sized = [
        item for n, size in enumerate([1, 4, 0.5, 3.5]) for item in with_host_memory(nodes[n], size)
    ]
    ((name, _, reason),) = said(*sized)
    assert name == "odd" and "448 GiB" in reason and "usual 512 GiB" in reason


def test_a_node_that_lost_a_socket_is_no_type_of_its_own(said):
    (odd,) = with_host_memory([node("odd")], 0.5)
    odd["devices"][0]["details"]["physical_cores"] = 8
    assert codes(said(*healthy(), odd)) == [("odd", "low_host_memory"), ("odd", "missing_cores")]


def with_cores(nodes, cores):
    for item in nodes:
        item["devices"][0]["details"]["physical_cores"] = cores
    return nodes


def test_lost_cores_are_found_but_a_smaller_node_is_no_fault(said):
    whole = with_cores(healthy(8, gpus=2), 96)
    halves = with_cores(with_host_memory(healthy(2, "half", gpus=2), 0.5), 48)
    small = with_cores(healthy(2, "small", gpus=1), 48)
    found = said(*whole, *halves, *small)
    wanted = ("low_host_memory", "missing_cores")
    assert codes(found) == [(name, code) for name in ("half0", "half1") for code in wanted]
    assert ("half0", "missing_cores", "the host has 48 cores, not the usual 96") in found


@pytest.mark.parametrize(
    ("metric", "value", "flags", "is_slow"),
    [
        ("f32_gflops", 81, [], False),
        ("f32_gflops", 79, [], True),
        ("f32_gflops", 300, [], False),
        *(("f32_gflops", 30, [flag], False) for flag in ("noisy", "busy", "cached", "merged")),
        ("own_us", 119, [], False),
        ("own_us", 121, [], True),
        ("own_us", 30, [], False),
        ("launch_us", 180, [], False),
        ("launch_us", 300, [], True),
        ("upload_gbps", 70, [], False),
        ("upload_gbps", 51, [], True),
    ],
)
def test_a_steady_figure_is_slow_past_its_margin(said, metric, value, flags, is_slow):
    nodes = healthy(4, gpus=1)
    for number, item in enumerate(nodes):
        item["classes"][1]["measurements"] = {metric: {"value": 100, "spread": number / 100}}
    nodes[0]["classes"][1]["measurements"][metric] |= {"value": value, "flags": flags}
    assert codes(said(*nodes)) == [("node0", "slow")] * is_slow


def test_a_cards_own_figures_come_before_its_classs(said):
    mended, slow = node("mended", measured="each"), node("slow", measured="each")
    scale(mended["classes"][1], 0.3)
    for card in cards(slow):
        scale(card, 0.3)
    # Its eight cards do not outvote three hosts.
    found = said(*healthy(2), mended, slow)
    assert codes(found) == [("slow", "slow")] and len(found) == 1
    assert "cuda:6, cuda:7 are slow. The slowest, cuda:" in found[0][2]


def sharing(nodes, factor):
    scale(nodes[0]["classes"][1], factor)
    for item in nodes:
        item["classes"][1]["measurements"] = nodes[0]["classes"][1]["measurements"]
    return nodes


def test_copies_of_one_measurement_count_once(said, census):
    assert said(*sharing(healthy(6, "copy"), 1.5), *healthy(3)) == []
    found = said(*sharing(healthy(6, "copy"), 0.5), *healthy(3))
    assert codes(found) == [(f"copy{number}", "slow_shared_figure") for number in range(6)]
    ((name, _, reason),) = said(*sharing(healthy(), 1), FAULTS["slow-node"][0]("slow"))
    assert name == "slow" and "that 5 hosts share" in reason
    gaps = not_checked(census(*sharing(healthy(), 1)))
    assert "speed on 5 hosts with figures that another has too" in gaps


def test_a_driver_may_be_slower_but_a_new_class_hides_nothing(said):
    others = healthy(3, "other", driver="570.1")
    for item in others:
        scale(item["classes"][1], 0.7)
    assert said(*healthy(), *others) == []
    assert ("other0", "slow") in codes(said(*healthy(), others[0]))


def test_a_cpu_is_held_only_against_those_with_as_many_usable(said):
    bound, slow = node("bound"), node("slow")
    for item in (bound, slow):
        scale(item["classes"][0], 0.1)
    bound["devices"][0]["class_id"] = bound["classes"][0]["id"] = "with one usable"
    assert codes(said(*healthy(), bound, slow)) == [("slow", "slow")]


def test_slots_that_every_like_node_has_are_no_fault(said):
    nodes = healthy()
    for item in nodes:
        item["hardware"][7]["pcie"]["width"] = 8
    nodes[0]["hardware"][2]["pcie"]["width"] = 8
    ((name, _, reason),) = said(*nodes)
    assert name == "node0" and "0000:12:00.0" in reason


def test_a_bridge_may_join_other_pairs_but_not_be_missing(said):
    nodes = healthy(gpus=4)
    for item, pairs in zip(nodes, [["01", "23"]] * 3 + [["02", "13"], ["01"]], strict=True):
        ends = [[item["hardware"][int(end)]["id"] for end in pair] for pair in pairs]
        item["links"] = [{"between": pair, "kind": "nvlink", "count": 12} for pair in ends]
    ((name, _, reason),) = said(*nodes, node("unknown", 4) | {"links": None})
    assert name == "node4" and "0000:12:00.0" in reason and "no nvlink to card 0000:13" in reason
    ((_, code, reason),) = said(*healthy(), node("bare") | {"links": []})
    assert code == "missing_link" and "28 pairs" in reason


def test_older_snapshots_show_numa_nodes_in_their_devices(said):
    nodes = [host(f"node{number}") for number in range(4)]
    for item in nodes:
        for index, card in enumerate(cards(item)):
            card["location"]["numa_node"] = 0 if item is nodes[0] else index // 4
    assert codes(said(*nodes)) == [("node0", "numa_imbalance")]


def test_several_nodes_may_lose_a_card_and_a_sliced_one_too(said):
    found = said(*healthy(6), *healthy(3, "short", gpus=7), sliced("mig", gpus=7))
    assert codes(found) == [(n, "missing_card") for n in ("mig", "short0", "short1", "short2")]


def test_a_fault_that_two_routes_show_is_said_once(said):
    odd = node("odd", backends=("cpu", "cuda", "vulkan"))
    for device in odd["devices"]:
        if device["physical_id"] == "physical-3":
            device["total_memory_bytes"] //= 2
    assert [code for _, code, _ in said(odd)] == ["low_card_memory"]


def test_snapshots_gathered_over_a_year_are_not_stale(said):
    dates = [f"2026-{month:02}-01T00:00:00Z" for month in range(1, 13)] + [None, "last week"]
    assert said(*(node(f"n{n}", 1) | {"created_at": date} for n, date in enumerate(dates))) == []


def test_what_could_not_be_compared_is_said(census):
    assert not_checked(census(*healthy(2, measured="each"))) == []
    assert sorted(not_checked(census(node("a"), host("release"), sliced("mig")))) == [
        "each card's own speed on 1 host without `judge --each`",
        "links on 1 host whose drivers do not tell them",
        "slots and links on 1 host with no hardware rows",
        "speed on 2 hosts with no steady figures",
        "the cards beside the slices on 1 host",
    ]


def test_cards_and_figures_that_were_not_compared_are_named(census):
    nodes = healthy(6, gpus=3, measured="each")
    for card in (cards(nodes[0])[0], *cards(nodes[1])[1:]):
        del card["measurements"]
    scale(cards(nodes[2])[1], 0.3, ["memory_gbps"], ["noisy"])
    single = healthy(3, "single", gpus=1)
    single[0]["classes"][1]["measurements"] = {}
    scale(single[1]["classes"][1], 0.3, ["memory_gbps"], ["noisy"])
    for group in single[2]["classes"]:
        scale(group, 1, flags=["busy"])
    unsteady, unmeasured, flagged = not_checked(census(*nodes, *single))[:3]
    assert unsteady == "speed on 1 host with no steady figures"
    assert unmeasured == "unmeasured cards: cuda:1 (node1), cuda:2 (node1), cuda:0 (node0, single0)"
    assert "cuda:1 memory_gbps (node2)" in flagged and "cuda:0 memory_gbps (single1)" in flagged


def test_a_classs_figure_names_no_address(said):
    ((_, _, reason),) = said(*healthy(3), FAULTS["slow-node"][0]("slow"))
    assert reason.startswith("the class of cuda:0") and "0000:" not in reason


@pytest.mark.parametrize(("gpus", "is_slow"), [(2, False), (3, True)])
def test_two_launch_figures_convict_no_card(said, gpus, is_slow):
    only = node("only", gpus, measured="each")
    scale(cards(only)[1], 0.2, ["launch_us"])
    assert codes(said(only)) == [("only", "slow")] * is_slow


@pytest.mark.parametrize("name", ["lanes", "narrow", "old-slot", "card-memory"])
def test_what_a_host_shows_by_itself_is_a_fault_on_many_too(said, name):
    build, (code,) = FAULTS[name]
    found = said(*healthy(), *(build(f"odd{n}") for n in range(3)))
    assert codes(found) == [(f"odd{n}", code) for n in range(3)]


def test_hosts_that_are_taken_as_another_type_are_named(census):
    odd = with_host_memory([FAULTS["numa"][0](f"odd{n}") | {"links": []} for n in range(3)], 0.5)
    for row in (row for item in odd for row in item["hardware"]):
        row["pcie"]["width"] = 8
    kinds = ("fewer links", "less host memory", "more cards on one NUMA node", "poorer PCIe slots")
    for nodes, having in [
        (odd, kinds),
        (with_cores(healthy(3, "odd"), 4), ["fewer cores"]),
        (healthy(3, "odd", gpus=6), ["fewer cards"]),
    ]:
        outliers, gaps = compare_hosts(census(*healthy(), *nodes))
        notes = [f"taken as another type of node, with {it}: odd0, odd1, odd2" for it in having]
        assert (outliers, gaps[2:]) == ([], notes)


@pytest.mark.parametrize(("gpus", "short", "whole"), [(8, 2, 2), (8, 5, 3), (8, 2, 1), (4, 2, 1)])
def test_a_lost_card_is_missing_though_most_have_lost_one(said, gpus, short, whole):
    found = said(*healthy(whole, gpus=gpus), *healthy(short, "short", gpus=gpus - 1))
    assert codes(found) == [(f"short{n}", "missing_card") for n in range(short)]


def test_neither_their_number_nor_a_wrong_clock_hides_stale_snapshots(census):
    def compared(*ages):
        dates = [(datetime.now(UTC) - timedelta(days=age)).isoformat() for age in ages]
        nodes = (node(f"n{n}", 0) | {"created_at": date} for n, date in enumerate(dates))
        outliers, gaps = compare_hosts(census(*nodes))
        return [name for item in outliers for name in item.hosts], gaps[1:]

    assert compared(*[730] * 5, 0, 1, 2) == (["n0", "n1", "n2", "n3", "n4"], [])
    ahead = "the age of snapshots that are dated in the future: n5, n6, n7"
    assert compared(730, 0, 1, 2, 3, *[-2900] * 3) == (["n0"], [ahead])


@pytest.mark.slow
def test_any_value_in_a_snapshot_is_compared_or_refused(tmp_path):
    def places(value):
        for key in value if isinstance(value, dict) else range(min(len(value), 2)):
            yield value, key
            if isinstance(value[key], (dict, list)) and key not in ("profile", "caches"):
                yield from places(value[key])

    odd = copy.deepcopy(node("odd", 2, measured="each"))
    for group in odd["classes"]:
        group["profile"] = {}
    paths = [str(write(tmp_path, odd, "good")), str(tmp_path / "odd.json")]
    for holder, key in list(places(odd)):
        kept = holder[key]
        for holder[key] in (None, 0, 10**400, [[]]):
            (tmp_path / "odd.json").write_text(json.dumps(odd))
            census = take_census(paths, None)
            assert census.hosts + len(census.unreadable) == 2
            assert all(item.reason for item in compare_hosts(census.configurations).outliers)
        holder[key] = kept
