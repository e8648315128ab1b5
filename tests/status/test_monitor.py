"""`probecore.status`, with a stranger's plugins."""

import json
import os

import pytest

import probecore
from probecore._status.monitor import Monitor
from support import HANG, SEGFAULT, is_running

GIB = 1 << 30
CARDS = """
cards = [number for number in range({count}) if not os.path.exists(f"{{HERE}}/gone-{{number}}")]
return [
    make(index, kind="discrete", total_memory_bytes=8 << 30, api={api!r},
         details={{"card": number}},
         location=Location(uuid=f"00000000-0000-0000-0000-00000000000{{number + 1}}"))
    for index, number in enumerate(cards)
]
"""
HOOK = """
from probecore import DeviceStatus, Problem
from probecore.hookspecs import Dependencies
HERE = {folder!r}

@hookimpl
def cache_dependencies():
    return Dependencies(variables=["ACME_MASK"])

@hookimpl
def device_status(device):
    card = device.details["card"]
    with open(f"{{HERE}}/asked-{{NAME}}", "a") as log:
        print(os.getpid(), file=log)
    {body}
"""
HEALTHY = "return DeviceStatus(free_memory_bytes=(card + 1) << 30, utilization=0.5)"


@pytest.fixture
def install(plugins, tmp_path):
    def install(name, *lines, count=1, api=None):
        hook = HOOK.format(folder=str(tmp_path), body="\n    ".join(lines))
        plugins.enumerating(name, CARDS.format(count=count, api=api), hook)

    return install


def askers(folder, name):
    log = folder / f"asked-{name}"
    return [int(line) for line in log.read_text().split()] if log.exists() else []


def codes(row):
    return [problem.code for problem in row.problems]


def test_a_strangers_rows_come_from_a_worker_and_have_the_designed_fields(install, tmp_path):
    install("acme", HEALTHY, count=2)
    found = probecore.status("acme")
    assert [row.free_memory_bytes for row in found] == [GIB, 2 * GIB]
    assert json.loads(json.dumps(found.to_dict()))["devices"][1] == {
        "id": "acme:1",
        "physical_id": "physical-1",
        "total_memory_bytes": 8 * GIB,
        "free_memory_bytes": 2 * GIB,
        "utilization": 0.5,
        "temperature_c": None,
        "power_w": None,
        "pcie": None,
        "problems": [],
    }
    (worker,) = set(askers(tmp_path, "acme"))
    assert worker != os.getpid() and not is_running(worker)
    assert "acme:1" in found and "acme:2" not in found
    with pytest.raises(probecore.InputError, match="acme:0, acme:1"):
        found["acme:2"]


def test_it_is_never_cached_and_a_monitor_keeps_its_worker(install, tmp_path, cache):
    install("acme", "return DeviceStatus(free_memory_bytes=os.path.getsize(f'{HERE}/free'))")
    with Monitor(probecore.probe("acme")) as monitor:
        for size in (5, 3):
            (tmp_path / "free").write_bytes(bytes(size))
            assert monitor.read()["acme:0"].free_memory_bytes == size
    assert len(set(askers(tmp_path, "acme"))) == 1
    (tmp_path / "free").write_bytes(bytes(7))
    assert probecore.status("acme")["acme:0"].free_memory_bytes == 7
    assert not any("free_memory" in path.read_text() for path in cache.rglob("*.json"))


def test_the_routes_of_a_card_share_its_figures_and_only_one_is_asked(install, tmp_path):
    install("native", HEALTHY)
    install("layered", "return DeviceStatus(free_memory_bytes=1)", api="native")
    found = probecore.status(["native", "layered"])
    assert {row.id: row.free_memory_bytes for row in found} == {"layered:0": GIB, "native:0": GIB}
    assert not askers(tmp_path, "layered")


def test_the_next_route_gives_what_the_first_cannot(install):
    install("native", "return DeviceStatus(temperature_c=60)")
    install("layered", "return DeviceStatus(free_memory_bytes=1, temperature_c=9)", api="native")
    found = probecore.status(["native", "layered"])
    assert [(row.free_memory_bytes, row.temperature_c) for row in found] == [(1, 60)] * 2


def test_without_the_hook_all_is_unknown_and_nothing_is_wrong(plugins):
    plugins.enumerating("acme", "return [make(kind='npu', total_memory_bytes=64)]")
    (row,) = probecore.status("acme")
    assert (row.total_memory_bytes, row.free_memory_bytes, row.problems) == (64, None, ())


def test_a_fault_costs_one_row(install):
    install(
        "acme",
        "if card == 0: raise RuntimeError('no answer')",
        f"if card == 1: exec({SEGFAULT!r})",
        "if card == 2: return DeviceStatus(utilization=99)",
        "if card == 3: return {'free': 1}",
        "if card == 4: report_problem('too_dusty', 'the fan is blocked')",
        HEALTHY,
        count=6,
    )
    found = probecore.status("acme", timeout=60)
    assert list(map(codes, found)) == [
        ["error"],
        ["crashed"],
        ["invalid_result"],
        ["invalid_result"],
        ["too_dusty"],
        [],
    ]
    assert [row.free_memory_bytes for row in found] == [None] * 4 + [5 * GIB, 6 * GIB]


@pytest.mark.slow
@pytest.mark.posix  # elsewhere a start may take longer than a test should wait
def test_a_card_that_hangs_leaves_time_for_the_others(install):
    install("acme", f"if card == 0: {HANG}", HEALTHY, count=2)
    with Monitor(probecore.probe("acme"), timeout=5) as monitor:
        hung, healthy = monitor.read()
    assert codes(hung) == ["timeout"] and hung.free_memory_bytes is None
    assert (healthy.free_memory_bytes, healthy.problems) == (2 * GIB, ())


def test_a_vanished_card_is_dropped_from_the_cache_under_every_mask(
    install, tmp_path, cache, monkeypatch
):
    lost = "DeviceStatus(problems=[Problem(code='lost', message='it is gone')])"
    install(
        "acme", f"if os.path.exists(f'{{HERE}}/gone-{{card}}'): return {lost}", HEALTHY, count=2
    )
    for mask in "ababab":
        monkeypatch.setenv("ACME_MASK", mask)
        probecore.probe("acme")
    (tmp_path / "gone-1").touch()
    assert len(probecore.probe("acme").devices) == 2
    assert list(map(codes, probecore.status("acme"))) == [[], ["lost"]]
    for mask in "ab":
        monkeypatch.setenv("ACME_MASK", mask)
        assert len(probecore.probe("acme").devices) == 1


def test_a_card_that_the_driver_no_longer_lists_is_still_a_problem(plugins):
    plugins.enumerating(
        "acme",
        """
        report_problem("masked", "ACME_MASK hides a card")
        report_problem("device_error", "card 1 does not answer")
        return [make()]
        """,
    )
    (problem,) = probecore.status("acme").problems
    assert (problem.code, problem.message) == ("device_error", "acme: card 1 does not answer")


def test_it_goes_round_the_driver_that_the_probe_went_round(plugins):
    plugins.install(
        "acme",
        f"""
        from probecore import DeviceStatus, Problem
        SIZES = {{"bad": 0, "one": 1, "two": 2}}

        def drivers():
            names = os.environ.get("ACME_DRIVERS", "bad one two").split()
            if "bad" in names:
                {SEGFAULT}
            return names

        @hookimpl
        def split_probe():
            return [Part(name=name, environment={{"ACME_DRIVERS": name}}) for name in SIZES]

        @hookimpl
        def enumerate_devices():
            return [make(kind="npu", hardware_sku=name) for name in drivers()]

        @hookimpl
        def device_status(device):
            if device.hardware_sku not in drivers():
                return DeviceStatus(problems=[Problem(code="lost", message="it is gone")])
            return DeviceStatus(free_memory_bytes=SIZES[device.hardware_sku])
        """,
    )
    found = probecore.status("acme", timeout=60)
    assert [(row.free_memory_bytes, row.problems) for row in found] == [(1, ()), (2, ())]
    assert codes(found) == ["crashed"]


def test_a_saved_machine_has_no_status(tmp_path, monkeypatch):
    path, here = tmp_path / "here.json", probecore.probe("cpu")
    path.write_text(json.dumps(here.to_dict()))  # as `list --json` does: this host, and no date
    assert probecore.load(path) == here
    with pytest.raises(probecore.InputError, match="saved machine"):
        Monitor(probecore.load(path))
    monkeypatch.setenv("PROBECORE_FROM", str(path))
    with pytest.raises(probecore.InputError, match="saved machine"):
        probecore.status()
