"""A route that cannot be timed is ranked by what its card measured through another."""

import pytest

import probecore
from support import cli

ROUTES = """
return [
    make(index, kind="discrete", device_id=index + 1, location=Location(pci_address=address))
    for index, address in enumerate({addresses})
]
"""
UNTIMED = """
@hookimpl
def probe_profile(device):
    return DeviceProfile(backend=NAME, details={"targets": ["blind:any"]})
"""
# Card N is N + 1 times as fast as card 0.
TIMED = """
@hookimpl
def probe_profile(device):
    return DeviceProfile(backend=NAME, timing_quality="host_only", details={"targets": ["seen:a"]})

@hookimpl
def measure_device(device):
    for metric, work in (("memory_gbps", 1e8), ("f32_gflops", 1e9), ("launch_us", 1)):
        yield probecore.hookspecs.Workload(
            metric=metric,
            run=lambda units: units * 1e-3 / device.device_id,
            check=lambda units: True,
            work=work,
            timing_quality="host_only",
        )
"""
CARDS = ["0000:01:00.0", "0000:02:00.0", "0000:03:00.0"]


@pytest.fixture
def machine(plugins, store):
    """`blind` reaches three cards, and `seen` measures the first two."""
    plugins.enumerating("blind", ROUTES.format(addresses=CARDS), UNTIMED)
    plugins.enumerating("seen", ROUTES.format(addresses=CARDS[:2]), TIMED)
    return probecore.probe(["blind", "seen"])


def test_it_comes_right_after_the_route_that_was_measured(machine):
    assert probecore.select(machine).best.id == "seen:0"
    ranking = probecore.select(probecore.judge(machine))
    order = ["seen:1", "blind:1", "seen:0", "blind:0", "blind:2"]
    assert [choice.device.id for choice in ranking] == order
    assert ranking[1].seconds == ranking[0].seconds
    assert ranking[1].reason.endswith("by what the same card measured through seen:1")
    assert ranking[-1].seconds is None and not ranking.measured


@pytest.mark.slow
def test_the_other_route_need_not_run_the_kernel(machine):
    backends = ["--backend=blind", "--backend=seen"]
    assert cli("select", "blind:any", *backends).stdout == "blind:0\n"
    cli("judge", *backends)
    result = cli("select", "blind:any", "--explain", *backends)
    assert result.stdout == "blind:1\n" and "measured through seen:1" in result.stderr
