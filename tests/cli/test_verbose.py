"""`-v` and the logger say why the cache missed, and what happened in a worker."""

import logging

import pytest

import probecore
from support import PROBECORE, SEGFAULT, cli, run


@pytest.fixture
def driver(plugins, cache, tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")
    path = tmp_path / "driver"
    path.touch()
    declared = f"probecore.hookspecs.Dependencies(files=[{str(path)!r}], variables=['ACME_*'])"
    plugins.enumerating(
        "acme", "return [make()]", f"@hookimpl\ndef cache_dependencies(): return {declared}"
    )
    return path


def log(*arguments, **env):
    return run([PROBECORE, *arguments, "--backend=acme"], env).stderr


@pytest.mark.slow
def test_each_miss_has_its_reason(driver):
    assert "acme: cache miss: nothing is stored" in log("list", "-v")
    assert log("-v", "list") == "probecore: acme: answered from the cache\n"
    driver.write_text("2.0")
    assert f"acme: cache miss: {driver} has changed" in log("list", "--verbose")
    missed = log("list", "-v", ACME_TOKEN="hunter2")
    assert "ACME_TOKEN" in missed and "hunter2" not in missed
    assert "PROBECORE_NO_CACHE is set" in log("list", "-v", PROBECORE_NO_CACHE=1)


def test_it_changes_nothing_on_standard_output(driver):
    quiet = cli("list", "--backend=acme")
    assert (quiet.stderr, quiet.stdout) == ("", cli("list", "--backend=acme", "-v").stdout)


@pytest.mark.parametrize(
    ("fault", "words"), [("1 / 0", "ZeroDivisionError"), (SEGFAULT, "most recent call first")]
)
def test_a_workers_traceback_is_shown(plugins, fault, words):
    plugins.enumerating("acme", "deep_inside()", f"def deep_inside():\n    {fault}")
    text = log("list", "-v")
    assert words in text and "in deep_inside" in text and "in enumerate_devices" in text


def test_what_a_plugin_prints_is_shown_as_text(plugins):
    plugins.enumerating("acme", "print('hello \\x1b[2J'); return []")
    assert "acme worker: hello \\x1b[2J" in log("list", "-v")


@pytest.mark.parametrize("isolate", [True, False])
def test_a_program_can_listen(plugins, caplog, isolate):
    plugins.enumerating("acme", "1 / 0")
    with caplog.at_level(logging.DEBUG, "probecore"):
        probecore.probe("acme", isolate=isolate)
    assert "Traceback" in caplog.text
