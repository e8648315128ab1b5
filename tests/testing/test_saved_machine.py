"""The fixture for applications, and the manual's examples of testing."""

import json
import os
import re
import shutil
import sys

import pytest

import machines
import probecore
from manual import DOCS, blocks, section
from probecore.testing import PluginContract, saved_machine  # noqa: F401
from support import DATA, ROOT, device_ids, listing, run

FIXTURE = section(DOCS / "reference/python.md", "Testing on a saved machine")
KIT = section(DOCS / "reference/plugins.md", "The test kit")
USER_RECORD = json.loads((DATA / "measurements-format-1.json").read_text())


@pytest.fixture
def node(request, tmp_path, monkeypatch):
    """Give a function that switches to a host with three GPUs, named by a relative path."""
    machines.write(tmp_path, machines.host("node7", gpus=3))
    monkeypatch.chdir(tmp_path)
    return lambda: request.getfixturevalue("saved_machine")("node7.json")


def test_the_application_and_its_subprocesses_see_it(node, monkeypatch):
    inventory = node()
    monkeypatch.chdir(os.pardir)
    assert inventory.host.name == "node7"
    assert probecore.probe() == inventory
    assert device_ids(listing()) == ["cpu:0", "cuda:0", "cuda:1", "cuda:2"]


def test_the_users_measurements_stay_out(node, store):
    document = machines.host("node7", gpus=3)
    for group in document["classes"]:
        group.pop("measurements", None)
    machines.write(".", document)
    group = document["classes"][-1]
    (store / "measurements").mkdir(parents=True)
    record = json.dumps({**USER_RECORD, "key": group["key"]})
    (store / "measurements" / f"{group['id']}.json").write_text(record)

    def is_measured():
        return any(group.measurements for group in probecore.judge().classes)

    node()
    assert not is_measured()
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PROBECORE_DATA_DIR", str(store))
        assert is_measured()


def test_a_bad_file_is_named_at_once(request):
    with pytest.raises(probecore.InputError, match=r"absent\.json"):
        request.getfixturevalue("saved_machine")("absent.json")
    assert "PROBECORE_FROM" not in os.environ


@pytest.mark.slow
def test_the_pages_examples_pass_and_the_machine_goes_with_its_test(tmp_path, plugins):
    plugins.enumerating("acme", "return [make()]")
    (tmp_path / "tests").mkdir()
    shutil.copy(machines.RECORDED, tmp_path / "tests/h100.json")
    application, plugin = blocks(FIXTURE + KIT, "py")
    application += "def test_afterwards():\n    assert 'acme:0' in probecore.probe('acme')\n"
    (tmp_path / "tests/test_application.py").write_text(application)
    (tmp_path / "tests/test_plugin.py").write_text(plugin)
    result = run([sys.executable, "-m", "pytest", "-q"], cwd=tmp_path)
    assert "12 passed, 10 skipped" in result.stdout, result.stdout


def test_the_page_lists_every_check():
    checks = {name for name in vars(PluginContract) if name.startswith("test_")}
    assert set(re.findall(r"^\| `(test_\w+)`", KIT, re.MULTILINE)) == checks


def test_without_pytest_the_import_says_what_to_install():
    result = run(
        [sys.executable, "-S", "-c", "import probecore.testing"], {"PYTHONPATH": ROOT / "src"}
    )
    assert "probecore.testing needs pytest" in result.stderr.splitlines()[-1]
