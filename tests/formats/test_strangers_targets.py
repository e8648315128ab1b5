"""Targets in any namespace get a verdict."""

import pytest

import probecore
from machines import RECORDED
from probecore import DeviceProfile, RequiredCapabilities, check, targets
from support import cli, cli_json

GENERATIONS = """
from probecore.targets import TokenError

class Acme(Format):
    def targets(self, profile):
        return ["acme:gen2"] if profile.backend == "acme" else []

    def parse_target(self, target):
        if not target.removeprefix("acme:gen").isdigit():
            raise TokenError("expected gen and a number")
        return int(target.removeprefix("acme:gen"))

    def check_targets(self, targets, profile, tally):
        tally.at_most("generation", min(map(self.parse_target, targets)), 2, "Buy a newer one.")
"""


@pytest.mark.parametrize(
    ("choices", "answer"),
    [
        (["acme:gen1"], "yes"),
        (["acme:gen3", "acme:gen1"], "yes"),
        (["gfx90a:xnack-"], "yes"),
        (["acme:gen3"], "no"),
        (["gfx90a:sramecc+:xnack-"], "no"),
        (["other:x", "cuda:sm90"], "no"),
    ],
)
def test_without_a_format_a_device_admits_what_it_lists(npu, choices, answer):
    inventory, needs = probecore.probe(["acme", "cpu"]), RequiredCapabilities(targets=choices)
    assert check(needs, inventory["acme:0"]).answer == answer
    assert targets.admits(inventory["acme:0"], choices[-1]).answer == answer
    chosen = [choice.device.id for choice in probecore.select(inventory, requires=needs)]
    assert chosen == (["acme:0"] if answer == "yes" else [])


@pytest.mark.parametrize("formats", [None, ["acme"]])
def test_a_device_that_lists_no_targets_cannot_tell(formats):
    profile = DeviceProfile(backend="acme", kernel_formats=formats)
    assert targets.admits(profile, "acme:gen1").answer == "unknown"


@pytest.mark.slow
def test_what_targets_prints_can_be_checked_and_selected(npu):
    options = ["--backend=acme", "--backend=cpu"]
    cli("snapshot", *options, "-o", "npu.json")
    for token in cli_json("targets", "acme:0", *options)["targets"][0]["tokens"]:
        assert cli("check", token, "--all", *options).returncode == 0
        assert cli("check", token, "--from=npu.json", env={"PYTHONPATH": None}).returncode == 0
        assert cli("select", token, *options).stdout == "acme:0\n"
    assert cli("check", "acme:gen3", *options).returncode == 1
    assert cli("check", "acme:gen1", "--from", RECORDED).returncode == 3
    assert cli("check", "x86_64", "--all", "--from", RECORDED).returncode == 0
    assert cli("check", "acne:gen1", *options).returncode == 2
    assert "No such file" in cli("check", "gfx90b", *options).stderr


def test_a_format_brings_tokens_and_their_rules(npu, plugins):
    plugins.with_format("acme", GENERATIONS)
    device = probecore.probe("acme")["acme:0"]
    assert targets.tokens_for(device)[-1] == "acme:gen2" and targets.parse("acme:gen7") == 7
    assert targets.admits(device, "acme:gen0")
    result = cli("check", "acme:gen3", "--backend=acme")
    assert result.returncode == 1 and "Fix: Buy a newer one." in result.stdout
    assert "bad token 'acme:x': expected gen" in cli("check", "acme:x").stderr
    with pytest.raises(targets.TokenError, match="cuda, vulkan, acme"):
        targets.parse("other:x")


@pytest.mark.parametrize("formats", [None, ["amdgpu"]])
def test_another_apis_compute_capability_is_not_cudas(formats):
    profile = DeviceProfile(
        backend="hip", kernel_formats=formats, details={"compute_capability": [9, 0]}
    )
    assert targets.tokens_for(profile) == []
    assert not targets.admits(profile, "cuda:sm90")
