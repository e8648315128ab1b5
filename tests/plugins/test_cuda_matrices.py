"""Which matrix types each architecture is measured in. The fake refuses PTX as a driver would."""

import pytest

from support import cli_json

pytestmark = pytest.mark.usefixtures("store")

AMPERE = {"", "_int8", "_tf32", "_f64"}
ALL = AMPERE | {"_fp8"}


def judged(nvidia, *capabilities, **driver):
    cards = (
        {"cc_major": major, "cc_minor": minor, "pci_device_id": 16 * major + minor}
        for major, minor in capabilities
    )
    small = (card | {"memory_mib": 8, "sm_count": 1} for card in cards)
    env = nvidia(*small, runs_kernels=1, work_us=40_000, **driver)
    return cli_json("judge", "--backend=cuda", "--timeout=100", env=env)


def matrices(group):
    return {
        metric.removeprefix("matrix").removesuffix("_gflops"): figure
        for metric, figure in group["measurements"].items()
        if metric.startswith("matrix")
    }


@pytest.mark.slow
def test_each_architecture_is_measured_in_the_types_that_it_has(nvidia):
    expected = {
        (6, 1): set(),
        (7, 0): {""},
        (7, 5): {"", "_int8"},
        (8, 0): AMPERE,
        (8, 9): ALL,
        (9, 0): ALL,
        (10, 0): ALL,
        (12, 0): ALL,
    }
    report = judged(nvidia, *expected)
    assert report["backends"][0]["problems"] == []
    found = dict(zip(expected, map(matrices, report["classes"]), strict=True))
    assert {capability: set(figures) for capability, figures in found.items()} == expected
    floors = {
        (capability, name)
        for capability, figures in found.items()
        for name, figure in figures.items()
        if "floor" in figure["flags"]
    }
    assert floors == {((10, 0), name) for name in ALL - {"_f64"}}
    # Any launch takes 40 ms, so a sample is one round: 3 blocks x 511 products of 64 x 256 x 32.
    assert found[9, 0]["_fp8"]["value"] == pytest.approx(3 * 511 * 2 * 64 * 256 * 32 / 4e7, 1e-3)


def test_a_driver_that_is_too_old_for_a_type_costs_only_that_type(nvidia):
    report = judged(nvidia, (8, 9), ptx_version=83)
    (group,), (problem,) = report["classes"], report["backends"][0]["problems"]
    assert set(matrices(group)) == AMPERE and "launch_us" in group["measurements"]
    assert "matrix_fp8_gflops is not measured: the driver is too old" in problem["message"]
