"""Follow docs/guides/plugin.md: write its files, run its commands, and end with the example."""

import inspect
import os
import re
import shutil
import sys

import pytest

from manual import DOCS, blocks, hold_against, read, section, transcribe, transcripts
from probecore import hookspecs
from support import ROOT, backend, listing, run

GUIDE, REFERENCE = DOCS / "guides/plugin.md", DOCS / "reference/plugins.md"
PAGE = read(GUIDE)
STEPS = re.findall(r"^## \d\. .*?(?=^## )", PAGE, re.DOTALL | re.MULTILINE)
EXAMPLE = ROOT / "examples/probe_anvil"
FILE_BLOCK = re.compile(
    r"^(Write|Append to) `(.+?)`:\n\n```\w+\n(.*?)```", re.DOTALL | re.MULTILINE
)


def write_files(step, project):
    for verb, name, code in FILE_BLOCK.findall(step):
        path = project / name
        path.parent.mkdir(parents=True, exist_ok=True)
        gap = "\n\n" if path.suffix == ".py" else "\n"
        path.write_text(code if verb == "Write" else path.read_text() + gap + code)


def files_in(folder):
    paths = [path for path in folder.rglob("*") if path.suffix in (".toml", ".py", ".anvil")]
    return {path.relative_to(folder): path.read_text() for path in paths}


def install(project, site):
    """As the page's editable install, but into a scratch folder, and with the core at hand."""
    for old in site.glob("probe_anvil*"):
        old.unlink() if old.is_symlink() else shutil.rmtree(old)
    command = [sys.executable, "-m", "pip", "install", "-q", "--no-deps", "--target", site, project]
    result = run(command, {"XDG_CONFIG_HOME": None, "XDG_CACHE_HOME": None})
    assert result.returncode == 0, result.stderr
    shutil.rmtree(site / "probe_anvil")
    (site / "probe_anvil").symlink_to(project / "src/probe_anvil")


def follow(step, project, site):
    """Write the step's files and run its `sh` blocks, and give what those printed."""
    write_files(step, project)
    printed = ""
    for command in "".join(blocks(step, "sh")).splitlines():
        if command.startswith("pip install"):
            install(project, site)
        else:
            result = run(["sh", "-c", command], cwd=project)
            assert result.returncode == 0, result.stdout + result.stderr
            printed += result.stdout
    return printed


@pytest.mark.slow
@pytest.mark.posix
def test_each_step_prints_what_the_page_shows(tmp_path, plugins, cache, store, monkeypatch):
    monkeypatch.setenv("PATH", os.path.dirname(sys.executable), prepend=os.pathsep)
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")
    project, examples, printed = tmp_path / "project", transcripts(GUIDE), []
    *shown, testing = STEPS
    for step, example in zip(shown, examples, strict=True):
        follow(step, project, plugins.path)
        printed.append(transcribe(example, cwd=project))
    hold_against(GUIDE, examples, printed)
    assert "17 passed, 3 skipped" in follow(testing, project, plugins.path)
    for cards, status in {"none": "unavailable", "": "empty", "broken": "failed"}.items():
        assert backend(listing("anvil", env={"ANVIL_CARDS": cards}), "anvil")["status"] == status


def test_the_last_stage_is_the_example(tmp_path):
    for step in STEPS:
        write_files(step, tmp_path)
    assert files_in(tmp_path) == files_in(EXAMPLE)
    assert len(FILE_BLOCK.findall(PAGE)) == len(re.findall("```(python|toml|anvil)", PAGE))


def test_the_reference_has_every_hook_and_helper_with_its_arguments():
    tables = section(REFERENCE, "Hooks") + section(REFERENCE, "Values and helpers")
    rows = [row for row in tables.splitlines() if row.startswith("| `")]
    listed = dict(re.findall(r"`(\w+)(\(.*?\))?`", "".join(row.split("|")[1] for row in rows)))
    assert set(listed) == set(hookspecs.__all__)
    for name, arguments in listed.items():
        if arguments:
            expected = list(inspect.signature(getattr(hookspecs, name)).parameters)
            assert re.findall(r"(\w+)(?:=\w+)?", arguments) == expected


def test_the_reference_has_every_member_of_a_format():
    listed = re.findall(r"^\| `(\w+)", section(REFERENCE, "Format"), re.MULTILINE)
    assert listed == [name for name in vars(hookspecs.Format) if not name.startswith("_")]
