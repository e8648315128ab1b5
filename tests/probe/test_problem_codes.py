"""What a problem implies for the status, the cache and diff, whoever chose its code."""

import re

import pytest

import probecore
from probecore._model.problems import CODES
from support import PROBECORE, ROOT, backend, cli, cli_json, listing, need_program, run

CACHED = """
@hookimpl
def cache_dependencies():
    return probecore.hookspecs.Dependencies(variables=["ACME_FAULT"])
"""


@pytest.mark.slow
@pytest.mark.parametrize(
    ("report", "status", "lasts", "change"),
    [
        ("'device_error', 'gone'", "failed", False, "unseen"),
        ("'acme_asleep', 'gone'", "failed", False, "unseen"),
        ("'acme_burnt', 'gone', may_pass=False", "failed", False, "unseen"),
        ("'acme_scanning', 'x', may_hide_devices=False", "empty", False, "removed"),
        ("'acme_old', 'x', may_pass=False, may_hide_devices=False", "empty", True, "removed"),
        ("'masked', 'x'", "empty", True, "unseen"),
        ("'masked', 'x', may_pass=True", "empty", False, "unseen"),
    ],
)
def test_the_only_device_goes_with_a_problem(
    plugins, cache, tmp_path, report, status, lasts, change
):
    body = (
        f"if 'ACME_FAULT' not in os.environ: return [make()]\nreport_problem({report})\nreturn []"
    )
    plugins.enumerating("acme", body, CACHED)
    fault = {"ACME_FAULT": 1, "PYTHONDONTWRITEBYTECODE": 1, "NO_FAKE_STAT": 1}
    cli("snapshot", "--backend=acme", "-o", tmp_path / "before.json")
    cli("snapshot", "--backend=acme", "-o", tmp_path / "after.json", env=fault)
    assert backend(listing("acme", env=fault), "acme")["status"] == status

    changes = cli_json("diff", tmp_path / "before.json", tmp_path / "after.json", status=1)
    assert [item["kind"] for item in changes["changes"] if item["subject"] == "acme:0"] == [change]

    for offset in ("+0", "+2m"):
        later = [need_program("faketime"), "-f", offset, PROBECORE, "list", "--backend=acme", "-v"]
        log = run(later, fault).stderr
    assert ("acme: answered from the cache" in log) == lasts


@pytest.mark.slow
@pytest.mark.parametrize(
    ("report", "in_doubt"),
    [
        ("'device_error', 'gone'", True),
        ("'acme_asleep', 'gone', may_hide_devices=True", True),
        ("'device_error', 'x', may_hide_devices=False", False),
        ("'acme_old', 'x'", False),
        ("'masked', 'x'", False),
    ],
)
def test_a_hidden_card_leaves_in_doubt_what_it_could_change(plugins, report, in_doubt):
    profile = "return DeviceProfile(backend=NAME, details={'targets': ['acme:gen1']})"
    plugins.enumerating(
        "acme",
        f"report_problem({report}); return [make()]",
        f"@hookimpl\ndef probe_profile(): {profile}",
    )
    for command, (usual, doubtful) in {
        "check acme:gen1": (0, 0),
        "check acme:gen1 --all": (0, 3),
        "check acme:gen2": (1, 3),
        "check acme:gen2 --all": (1, 1),
        "check acme:gen2 --device acme:0": (1, 1),
        "check acme:gen1 --device acme:1": (2, 3),
        "check acme:gen1 --device acme:0 --device acme:1 --all": (2, 3),
        "select acme:gen2": (1, 3),
    }.items():
        result = cli(*command.split(), "--backend=acme")
        assert result.returncode == (doubtful if in_doubt else usual), command
        assert ("may hide" in result.stdout + result.stderr) == (result.returncode == 3), command


def test_what_the_plugin_said_is_saved_and_nothing_else(plugins, tmp_path):
    plugins.enumerating(
        "acme", "report_problem('a', 'x'); report_problem('b', 'x', may_pass=False); return []"
    )
    inventory = probecore.probe("acme")
    assert inventory.to_dict()["backends"][0]["problems"] == [
        {"code": "a", "message": "x", "fix": None},
        {"code": "b", "message": "x", "fix": None, "may_pass": False},
    ]
    assert inventory.backends[0].problems[0].may_pass is None
    assert probecore.load(probecore.save(inventory, tmp_path)).backends == inventory.backends


def test_every_code_of_ours_is_in_the_table_and_the_manual():
    sources = [*ROOT.glob("src/**/*.py"), *ROOT.glob("plugins/**/*.py")]
    pattern = r'(?:code=|report_problem\(\s*|PermissionError\) else )"([a-z_]+)"'
    used = {code for path in sources for code in re.findall(pattern, path.read_text("utf-8"))}
    assert used == set(CODES)
    pages = (ROOT / "docs/reference" / name for name in ("problems.md", "status.md"))
    manual = "".join(page.read_text("utf-8") for page in pages)
    assert [code for code in used - {"bad_input", "incomplete"} if f"`{code}`" not in manual] == []
