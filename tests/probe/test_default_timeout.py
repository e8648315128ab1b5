"""PROBECORE_TIMEOUT reaches the calls whose arguments a user cannot change."""

import pytest

from support import cli, codes, device_ids, listing, python

PROBE = "import probecore; print(probecore.probe('acme').backends[0].problems[0].message)"


@pytest.mark.slow
def test_it_is_the_default_of_functions_and_commands(plugins):
    plugins.enumerating("acme", "time.sleep(300)")
    env = {"PROBECORE_TIMEOUT": "0.5"}
    assert python(PROBE, env).endswith("within the timeout of 0.5 s\n")
    (problem,) = listing("acme", env=env)["backends"][0]["problems"]
    assert problem["message"].endswith("0.5 s") and "PROBECORE_TIMEOUT" in problem["fix"]


def test_an_argument_wins(plugins):
    plugins.enumerating("acme", "return [make()]")
    document = listing("acme", env={"PROBECORE_TIMEOUT": "0.001"}, options=["--timeout=100"])
    assert device_ids(document) == ["acme:0"]


@pytest.mark.slow
def test_raising_it_is_not_answered_by_a_stored_timeout(plugins, cache):
    hook = "@hookimpl\ndef cache_dependencies(): return probecore.hookspecs.Dependencies()"
    plugins.enumerating("acme", "time.sleep(float(os.environ['NAP'])); return [make()]", hook)
    assert codes(listing("acme", env={"PROBECORE_TIMEOUT": 4, "NAP": 300}), "acme") == ["timeout"]
    assert device_ids(listing("acme", env={"PROBECORE_TIMEOUT": 100, "NAP": 0})) == ["acme:0"]


@pytest.mark.parametrize("text", ["30s", "0", "-1", "nan", "inf"])
def test_a_value_that_is_no_time_is_named_and_ignored(text):
    result = cli("list", "--help", env={"PROBECORE_TIMEOUT": text})
    assert result.returncode == 0 and "(default: 15)" in " ".join(result.stdout.split())
    assert f"PROBECORE_TIMEOUT is ignored: {text!r}" in result.stderr
