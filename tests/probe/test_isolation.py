"""One bad card, or one bad layer, costs one entry."""

import pytest

import probecore
from support import SHORT_TIMEOUT, backend, cli_json, codes, device_ids, listing, profile

FAULTS = {"crashed": "os.abort()", "timeout": "time.sleep(300)"}
CARDS = """
from probecore.hookspecs import Workload, isolated

def touch(index, stage):
    if f"{stage}{index}" in os.environ["BAD"].split() and "WITHOUT" not in os.environ:
        exec(os.environ["FAULT"])
    return True

def works(index, stage):
    return isolated(f"card {index}", lambda: touch(index, stage), fix=f"Reset card {index}.")

@hookimpl
def enumerate_devices():
    touch("", "start")
    return [make(index) for index in range(3) if works(index, "list")]

@hookimpl
def probe_profile(device):
    works(device.device_index, "profile")
    return DeviceProfile(backend=NAME, supports_f16=True)

@hookimpl
def measure_device():
    run = lambda units: units / 1000
    yield Workload(metric="f32_gflops", run=run, check=bool, work=1e9, timing_quality="host_only")
"""
LAYERS = """
@hookimpl
def split_probe():
    innocent = [Part(name=f"layer {n}", environment={}, leaves_out=True) for n in range(INNOCENT)]
    guilty = Part(name="overlay", environment={"WITHOUT": "1"}, fix="Remove it.", leaves_out=True)
    return [Part(name="driver", environment={}), *innocent, guilty]
"""


def probed(code, bad):
    options = ["--timeout", 2 * SHORT_TIMEOUT if code == "timeout" else 100]
    return listing("acme", env={"BAD": bad, "FAULT": FAULTS[code]}, options=options)


@pytest.mark.slow
@pytest.mark.parametrize("code", FAULTS)
@pytest.mark.parametrize(
    ("bad", "left"), [("list1", "02"), ("profile0", "12"), ("list0 profile1", "2")]
)
def test_a_bad_card_is_named_and_the_others_are_whole(plugins, code, bad, left):
    plugins.install("acme", CARDS)
    document = probed(code, bad)
    assert device_ids(document) == [f"acme:{index}" for index in left]
    assert all(profile(document, name)["supports_f16"] for name in device_ids(document))
    assert [
        (item["code"], item["message"][:7], item["fix"])
        for item in backend(document, "acme")["problems"]
    ] == [(code, f"card {n}:", f"Reset card {n}.") for n in "012" if n not in left]


def test_with_no_card_left_the_backend_has_failed(plugins):
    plugins.install("acme", CARDS)
    document = probed("crashed", "list0 list1 list2")
    assert backend(document, "acme")["status"] == "failed"
    assert codes(document, "acme") == ["crashed"] * 3


@pytest.mark.slow
def test_a_card_that_is_only_slow_is_kept(plugins):
    plugins.install("acme", CARDS)
    env = {"BAD": "list1", "FAULT": f"time.sleep({SHORT_TIMEOUT})"}
    document = listing("acme", env=env, options=["--timeout", 4 * SHORT_TIMEOUT])
    assert (len(document["devices"]), codes(document, "acme")) == (3, [])


@pytest.mark.slow
def test_a_profile_that_hangs_costs_no_other_class(plugins):
    hook = """
        @hookimpl
        def probe_profile(device):
            device.device_index or time.sleep(300)
            return DeviceProfile(backend=NAME, supports_f16=True)
    """
    plugins.enumerating("acme", "return [make(i, device_id=i + 1) for i in range(2)]", hook)
    document = listing("acme", options=["--timeout", 1.5 * SHORT_TIMEOUT])
    assert [profile(document, f"acme:{i}")["supports_f16"] for i in range(2)] == [None, True]
    assert codes(document, "acme") == ["timeout"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("code", "bad", "innocent"),
    [("crashed", "start", 2), ("crashed", "list0 list1 list2", 2), ("timeout", "start", 8)],
)
def test_what_a_part_leaves_out_is_blamed_alone(plugins, code, bad, innocent):
    plugins.install("acme", f"INNOCENT = {innocent}{CARDS}{LAYERS}")
    options = ["--timeout", 4 * SHORT_TIMEOUT if code == "timeout" else 100]
    document = listing("acme", env={"BAD": bad, "FAULT": FAULTS[code]}, options=options)
    assert len(document["devices"]) == 3
    (problem,) = backend(document, "acme")["problems"]
    assert (problem["code"], problem["fix"]) == (code, "Remove it.")
    assert problem["message"].startswith("overlay: while listing devices")


@pytest.mark.slow
@pytest.mark.parametrize("bad", ["list0", "profile0", "start"])
def test_the_healthy_cards_are_measured(plugins, store, bad):
    plugins.install("acme", f"INNOCENT = 1{CARDS}{LAYERS}")
    report = cli_json("judge", "--backend=acme", env={"BAD": bad, "FAULT": FAULTS["crashed"]})
    assert report["classes"][0]["measurements"]["f32_gflops"]["value"] == 1000


def test_a_step_just_runs_where_there_is_no_worker(plugins, monkeypatch):
    plugins.install("acme", CARDS)
    monkeypatch.setenv("BAD", "")
    assert len(probecore.probe("acme", isolate=False).devices) == 3
    assert probecore.hookspecs.isolated("card", lambda: 7) == 7


def test_a_fault_that_passes_by_itself_blames_no_part(plugins, tmp_path):
    marker = str(tmp_path / "tried")
    plugins.enumerating(
        "acme",
        f"""
        if not os.path.exists({marker!r}):
            open({marker!r}, "w").close()
            os.abort()
        return [make()]
        """,
        """
        @hookimpl
        def split_probe():
            return [Part(name="an overlay", environment={"NO_OVERLAY": "1"}, leaves_out=True)]
        """,
    )
    document = listing("acme", options=["--timeout", 60])
    (problem,) = document["backends"][0]["problems"]
    assert device_ids(document) == ["acme:0"]
    assert "a second try succeeded" in problem["message"] and "overlay" not in problem["message"]
