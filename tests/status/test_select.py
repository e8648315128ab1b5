"""`select` by what is free and healthy now."""

import json

import pytest

import probecore
from fake_nvidia import change
from support import HANG, SEGFAULT, cli, cli_json

pytestmark = pytest.mark.usefixtures("store")

GB = 10**9
ENUMERATE = """
return [
    make(i, kind="discrete", total_memory_bytes=24 * 10**9, shares_host_memory=False,
         location=Location(uuid=f"{i:08x}-0000-0000-0000-000000000000"))
    for i in range(4)
]
"""
STATUS = f"""
import json, pathlib

@hookimpl
def device_status(device):
    card = json.loads(pathlib.Path(__file__).with_name("now.json").read_text())[device.device_index]
    if card.get("does") == "crash":
        {SEGFAULT}
    if card.get("does") == "hang":
        {HANG}
    codes = card.get("codes", [])
    return probecore.DeviceStatus(
        free_memory_bytes=card.get("free", 23 * 10**9),
        utilization=card.get("load", 0),
        problems=[probecore.Problem(code=code, message=f"it has {{code}}") for code in codes],
    )
"""
FULL, IDLE = {"free": 1_600_000_000, "load": 0.99}, {}


@pytest.fixture
def now(plugins):
    """Four like cards of 24 GB. Say how each is; the rest are full."""
    plugins.enumerating("acme", ENUMERATE, STATUS)

    def set_cards(*cards):
        (plugins.path / "now.json").write_text(json.dumps([*cards, *[FULL] * 4]))

    return set_cards


@pytest.fixture
def select(now):
    inventory = probecore.probe("acme")

    def select(*cards, **job):
        now(*cards)
        return probecore.select(inventory, **job)

    return select


def order(choices):
    return [choice.device.device_index for choice in choices]


def chosen(ranking):
    return [device.device_index for device in ranking.chosen]


def test_a_full_card_is_refused_with_the_numbers(select):
    ranking = select(FULL, IDLE, memory="20GB")
    assert (order(ranking), order(ranking.refused)) == ([1], [0, 2, 3])
    assert ranking[0].reason.endswith("23 GB free of 24 GB; load 0%")
    assert ranking.refused[0].reason == "needs 20 GB, and has 1.6 GB free of 24 GB"
    ranking = select(FULL, IDLE, memory="20GB", count=2)
    assert not ranking
    assert ranking.refused[0].reason == "2 cards wanted, and acme has 1 that has 20 GB free"


def test_among_equals_the_idle_card_comes_first_and_noise_changes_nothing(select):
    busy, unknown, half_full = {"load": 0.9}, {"load": None}, {"free": 12 * GB}
    assert order(select(busy, unknown, half_full, IDLE, count=1)) == [3, 2, 1, 0]
    noisy = [{"load": 0.05 - i / 100, "free": 22 * GB + i * 10**8} for i in range(4)]
    assert order(select(*noisy, memory="1GB")) == [0, 1, 2, 3]
    assert chosen(select(busy, IDLE, busy, IDLE, count=2)) == [1, 3]


def test_split_adds_up_what_is_free(select):
    cards = [{"free": size * GB} for size in (10, 23, 0, 18)]
    ranking = select(*cards, memory="40GB", split=True)
    assert chosen(ranking) == [1, 3] and ranking.best.id == "acme:1"
    ranking = select(*cards, memory="60GB", split=True)
    assert ranking.refused[0].reason == "needs 60 GB, and acme has 51 GB free on 3 cards"


def test_a_card_that_takes_no_work_is_refused(select):
    closed = [{"codes": [code]} for code in ("lost", "compute_prohibited", "in_exclusive_use")]
    ranking = select(*closed, count=1)
    assert order(ranking) == [3]
    assert {choice.verdict.answer for choice in ranking.refused} == {"no"}
    assert "takes no work: it has lost" in [choice.reason for choice in ranking.refused]


def test_a_card_with_a_fault_comes_after_its_healthy_equals(now):
    faulty = [{"codes": [code]} for code in ("ecc_errors", "thermal_slowdown", "narrow_link")]
    now(*faulty, {"load": 0.9})
    result = cli("select", "--backend=acme", "--count=2", "--explain")
    assert result.stdout == "acme:3\nacme:0\n"
    assert "at fault, so after any healthy equal: it has narrow_link" in result.stderr
    assert "probecore: acme:0: it has ecc_errors" in result.stderr
    assert "passed over acme:1: it has thermal_slowdown" in result.stderr
    assert "acme:3: its load is already 90%" in result.stderr


@pytest.mark.slow
def test_unknown_free_memory_is_no_yes(now):
    now({"free": None})
    result = cli("select", "--backend=acme", "--memory=20GB")
    assert (result.returncode, result.stdout) == (3, "")
    assert "acme:0: needs 20 GB, and has an unknown amount free of 24 GB" in result.stderr
    report = cli_json("select", "--backend=acme", "--memory=25GB", status=1)
    assert (report["best"], report["chosen"]) == (None, [])


def test_a_card_whose_driver_crashes_is_not_chosen(select):
    ranking = select({"does": "crash"}, count=1)
    assert order(ranking) == [1, 2, 3]
    (refusal,) = ranking.refused
    assert refusal.verdict.answer == "unknown" and "its driver failed" in refusal.reason


@pytest.mark.slow
@pytest.mark.posix
def test_a_card_whose_driver_hangs_is_not_chosen(now):
    now({"does": "hang"})
    result = cli("select", "--backend=acme", "--count=4", "--timeout=8")
    assert (result.returncode, result.stdout) == (3, "")
    assert "refused acme:0: its driver failed" in result.stderr


def test_no_driver_is_asked_unless_an_option_needs_it(select):
    ranking = select(*[{"does": "crash"}] * 4)
    assert (order(ranking), chosen(ranking)) == ([0, 1, 2, 3], [0])


def test_falling_back_on_the_cpu_is_said(now):
    now(*[{"free": 0}] * 4)
    result = cli("select", "--backend=acme", "--backend=cpu", "--memory=20")
    assert result.stdout == "cpu:0\n"
    assert "passed over acme:0: needs 20 B, and has 0 B free of 24 GB" in result.stderr
    assert "a size takes a unit" in result.stderr


@pytest.mark.slow
def test_on_the_nvidia_driver(nvidia):
    env = nvidia(
        {"used_mib": 23_000},
        {"compute_mode": 2},
        {"nvlinks": "4*4"},
        {},
        {"nvlinks": "2*4"},
        memory_mib=24_564,
        used_mib=0,
        utilization=0,
    )

    def ids(*options):
        return cli_json("select", "--backend=cuda", "--timeout=100", *options, env=env)["chosen"]

    assert ids("--memory=40GB", "--split") == ["cuda:2", "cuda:4"]
    assert ids("--memory=20GB") == ["cuda:2"]
    change(env, 0, compute_mode=2)
    assert ids() == ["cuda:2"]


@pytest.mark.slow
def test_inexact_free_memory_is_no_fault_but_is_said_with_a_yes_and_a_no(nvidia):
    env = nvidia({"memory_node": 1, "used_mib": 8192}, {"used_mib": 8192})
    assert cli("status", "--backend=cuda", "--strict", env=env).returncode == 0
    plain, fits, too_large = (
        cli("select", "--backend=cuda", option, env=env)
        for option in ("--count=1", "--memory=1GB", "--memory=10GB")
    )
    assert (plain.stdout, fits.stdout, too_large.returncode) == ("cuda:0\n", "cuda:0\n", 1)
    told = ["more may be free" in " ".join(it.stderr.split()) for it in (plain, fits, too_large)]
    assert told == [False, True, True]
    split = cli("select", "--backend=cuda", "--memory=20GB", "--split", env=env)
    assert split.returncode == 1 and "inexact for cuda:0;" in " ".join(split.stderr.split())


@pytest.mark.slow
def test_status_corrects_a_cached_compute_mode(nvidia, cache):
    env = nvidia({"compute_mode": 2}, {})

    def chosen():
        return cli_json("select", "--backend=cuda", "--timeout=100", env=env)["chosen"]

    assert chosen() == chosen() == ["cuda:1"]
    change(env, 0, compute_mode=0)
    assert chosen() == ["cuda:1"]
    cli_json("status", "--backend=cuda", "--timeout=100", env=env)
    assert chosen() == ["cuda:0"]


@pytest.mark.slow
def test_a_stale_prohibition_does_not_refuse_a_card_that_works(nvidia, cache):
    env = nvidia({"compute_mode": 2})
    options = ["select", "--backend=cuda", "--timeout=100"]
    for _ in range(2):
        cli_json(*options, env=env, status=1)
    change(env, 0, compute_mode=0)
    assert cli_json(*options, "--memory=1GB", env=env)["chosen"] == ["cuda:0"]


@pytest.mark.slow
def test_the_ids_are_those_after_a_card_has_gone(nvidia, cache):
    env = nvidia({}, {"used_mib": 0}, {"used_mib": 24_500}, memory_mib=24_564)
    options = ["select", "--backend=cuda", "--timeout=100", "--memory=10GB"]
    for _ in range(2):
        cli(*options, env=env)
    change(env, 0, lost=1)
    result = cli(*options, env=env)
    assert result.stdout == "cuda:0\n" and "listed the devices again" in result.stderr


def test_no_mask_goes_by_index_in_an_inventory_that_has_lost_a_card(plugins, now):
    selector = "details={'selector': [{'lists': {'ACME_DEVICES': '{index}'}}]}, kind="
    plugins.enumerating("acme", ENUMERATE.replace("kind=", selector), STATUS)
    inventory = probecore.probe("acme")
    now(FULL, IDLE)
    assert probecore.select(inventory, memory="20GB").environment["ACME_DEVICES"] == "1"
    now({"codes": ["lost"]}, IDLE)
    assert "ACME_DEVICES" not in probecore.select(inventory, memory="20GB").environment


def test_like_cards_are_equals_although_ecc_takes_some_memory(nvidia):
    env = nvidia({"memory_mib": 23_028, "used_mib": 0}, {"memory_mib": 24_564, "utilization": 100})
    options = ["--backend=cuda", "--timeout=100", "--count=1"]
    assert cli_json("select", *options, env=env)["chosen"] == ["cuda:0"]


def test_python_is_told_of_a_fault_of_the_chosen_card(select, caplog):
    assert chosen(select({"codes": ["ecc_errors"]}, memory="20GB")) == [0]
    assert "acme:0: it has ecc_errors" in caplog.text


@pytest.mark.slow
@pytest.mark.linux  # it probes every backend
def test_a_layered_route_is_chosen_by_its_cards_other_route(plugins, now):
    plugins.enumerating("layer", ENUMERATE.replace("kind=", "api='acme', kind="))
    now(FULL, IDLE)
    assert cli("select", "--backend=layer", "--memory=20GB").stdout == "layer:1\n"
