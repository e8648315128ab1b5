"""The recipes of docs/guides/cluster.md, run as they are."""

import datetime
import os
import re
import sys

import pytest
import yaml

from acme_cards import HOSTILE, Cards, card, command, problem
from machines import RECORDED
from support import ROOT, cli, need_program, run

pytestmark = pytest.mark.linux

RECIPES = ROOT / "examples/clusters"
HOT = {"problems": [problem("thermal_slowdown")]}
# It prints a node as Slurm does, and keeps the reason in a file beside itself.
SCONTROL = """#!/bin/sh
cd "$(dirname "$0")"
case "$*" in
"show node node7")
    echo "NodeName=node7 Arch=x86_64 CoresPerSocket=1"
    [ ! -s reason ] || echo "   Reason=$(cat reason) [root@2026-01-01T00:00:00]" ;;
"update NodeName=node7 State=DRAIN Reason="*) printf %s "${4#Reason=}" >reason; echo "$3" >>log ;;
"update NodeName=node7 State=UNDRAIN") : >reason; echo "$3" >>log ;;
*) exit 1 ;;
esac
"""


@pytest.fixture
def cards(plugins, tmp_path, monkeypatch):
    """On PATH, `probecore` asks only these, so that this machine's own cards play no part."""
    cards = Cards(plugins)
    real = os.path.join(os.path.dirname(sys.executable), "probecore")
    scripts = {"scontrol": SCONTROL, "probecore": f'#!/bin/sh\nexec {real} "$@" --backend=acme\n'}
    for name, text in scripts.items():
        (tmp_path / name).write_text(text)
        (tmp_path / name).chmod(0o755)
    for name in ("reason", "log"):
        (tmp_path / name).touch()
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    return cards


@pytest.fixture
def check(tmp_path):
    """Run the health check, and give the node's reason."""

    def run_it(status=0, **env):
        env |= {"SLURMD_NODENAME": "node7", "KNOWN_CARDS": tmp_path / "state/cards"}
        result = run([RECIPES / "slurm-health-check"], env, cwd=tmp_path)
        assert result.returncode == status, result.stderr
        return (tmp_path / "reason").read_text()

    return run_it


def test_slurm_drains_and_undrains(cards, check, tmp_path):
    cards.set(card(0, status={"problems": [problem("in_exclusive_use")]}), card(1))
    assert check() == ""
    cards.set(card(0, status=HOT), card(1, dead="it does not answer"))
    reason = "probecore: acme:0 thermal_slowdown,device_error,0000:d2:00.0 missing"
    assert check() == check() == reason
    cards.set(card(0))  # nothing but the script remembers the other
    assert check() == "probecore: 0000:d2:00.0 missing"
    cards.set(card(0), card(1))
    assert check() == ""
    assert (tmp_path / "log").read_text().split() == [*["State=DRAIN"] * 2, "State=UNDRAIN"]


@pytest.mark.parametrize("status", [{}, HOT], ids=["healthy", "hot"])
def test_slurm_leaves_an_admins_drain_alone(cards, check, tmp_path, status):
    cards.set(card(0, status=status))
    (tmp_path / "reason").write_text("new cables, and then probecore: ok?")
    assert check() == "new cables, and then probecore: ok?"


def test_slurm_gets_plain_words_whatever_a_driver_says(cards, check, tmp_path):
    cards.set(card(0, hardware_sku=HOSTILE, status={"problems": [problem(HOSTILE * 9)]}))
    assert re.fullmatch(r"probecore: acme:0 Evil[\w .:-]{100,200}", check(), re.ASCII)
    assert not (tmp_path / "x").exists()


def test_slurm_drains_a_node_that_hangs_but_not_one_that_cannot_be_checked(cards, check):
    cards.set(card(0, seconds=300))
    assert check(status=1, PROBECORE_FROM=RECORDED) == ""
    assert check(STATUS_SECONDS=1) == "probecore: no answer in 1 s"


def test_the_exports_are_replaced_whole_or_not_at_all(cards, tmp_path):
    folder = tmp_path / "exports"
    folder.mkdir()
    env = {"TEXTFILE_DIR": folder, "FEATURES_DIR": folder}
    cards.set(card(0, status={"power_w": 300}))
    assert run([RECIPES / "export-node"], env).returncode == 0
    files = {path.name: path.read_text() for path in folder.iterdir()}
    assert {path.stat().st_mode & 0o777 for path in folder.iterdir()} == {0o644}
    assert "probecore_device_power_watts{" in files["probecore.prom"]
    directive, _, labels = files["probecore"].partition("\n")
    expiry = datetime.datetime.fromisoformat(directive.removeprefix("# +expiry-time="))
    assert expiry > datetime.datetime.now(datetime.UTC) and "/gpu.product" in labels
    assert run([RECIPES / "export-node"], env | {"PROBECORE_FROM": "absent"}).returncode == 1
    assert {path.name: path.read_text() for path in folder.iterdir()} == files


def test_the_pod_finds_a_node_of_large_amperes(nvidia):
    env = nvidia({"cc_major": 8, "cc_minor": 6, "memory_mib": 48000, "pci_device_id": 0x2235})
    lines = cli("list", "--format=labels", "--backend=cuda", env=env).stdout.splitlines()
    labels = dict(line.split("=") for line in lines if line[0] != "#")
    pod = yaml.safe_load((RECIPES / "pod.yaml").read_text())["spec"]
    assert pod["nodeSelector"].items() <= labels.items()
    (required,) = pod["affinity"]["nodeAffinity"].values()
    (rule,) = required["nodeSelectorTerms"][0]["matchExpressions"]
    assert rule["operator"] == "Gt" and int(labels[rule["key"]]) > int(rule["values"][0])


def test_the_alerts_fire_on_real_metrics(cards, capsys, tmp_path):
    """For ten minutes all is well. Then one card is hot, and the other dead."""
    series = []
    for devices, pattern in (
        ([card(0), card(1)], "{}+0x10"),
        ([card(0, status=HOT), card(1, dead="it does not answer")], "_x11 {}+0x20"),
    ):
        cards.set(*devices)
        text = command(capsys, "status", "--format=prometheus", "--backend=acme")[1]
        for name, labels, value in re.findall(r"^(\w+)(?:\{(.*)\})? (\S+)$", text, re.MULTILINE):
            series.append((f'{name}{{instance="n7",{labels}}}', pattern.format(value)))
    series.append(('node_textfile_mtime_seconds{instance="n7",file="/x/probecore.prom"}', "0+0x30"))
    faults = ["CardGone", "DeviceFault", "HostFault", "StatusIsStale"]
    query = 'count by (alertname) (ALERTS{alertstate="firing"})'
    firing = [{"labels": f'{{alertname="{name}"}}', "value": 1} for name in faults]
    test = {
        "interval": "1m",
        "input_series": [{"series": name, "values": values} for name, values in series],
        "promql_expr_test": [
            {"expr": query, "eval_time": "9m", "exp_samples": []},
            {"expr": query, "eval_time": "30m", "exp_samples": firing},
        ],
    }
    rules = str(RECIPES / "alerts.yml")
    (tmp_path / "test.yml").write_text(yaml.safe_dump({"rule_files": [rules], "tests": [test]}))
    promtool = need_program("promtool")
    for arguments in (["check", "rules", rules], ["test", "rules", tmp_path / "test.yml"]):
        result = run([promtool, *arguments])
        assert result.returncode == 0, result.stdout + result.stderr
