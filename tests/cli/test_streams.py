"""Standard streams that are closed or full, and what `-o` may lead to."""

import json
import os
import shlex
import subprocess
import sys

import pytest

from support import PROBECORE, cli, need, run

MEASURED = """
    from probecore.hookspecs import Workload

    @hookimpl
    def measure_device(device, profile, budget):
        for metric in ("memory_gbps", "f32_gflops"):
            yield Workload(
                metric=metric, run=lambda units: units / 1e3, check=bool, timing_quality="host_only"
            )
"""


@pytest.fixture(autouse=True)
def acme(plugins, store):
    plugins.enumerating("acme", "return [make()]", MEASURED)


def shell(line, cwd=None):
    return run(["bash", "-c", f"{shlex.quote(PROBECORE)} {line}"], cwd=cwd)


@pytest.mark.slow
@pytest.mark.linux
@pytest.mark.parametrize("redirect", ["2>&-", "2>/dev/full", "2</dev/null", "<&- 2>&-"])
def test_a_useless_standard_error_changes_neither_output_nor_status(redirect):
    assert shell(f"select --backend acme {redirect}").stdout == "acme:0\n"
    judged = shell(f"judge --backend acme --json -v {redirect}")
    assert (judged.returncode, len(json.loads(judged.stdout)["classes"])) == (0, 1)
    for mistake in ("scan nope", "list --nope"):
        result = shell(f"{mistake} {redirect}")
        assert (result.returncode, result.stdout) == (2, "")


def test_a_standard_error_whose_reader_has_gone():
    reader, writer = os.pipe()
    os.close(reader)
    command = [PROBECORE, "select", "--backend", "acme"]
    result = subprocess.run(command, stdout=subprocess.PIPE, stderr=writer, text=True)
    os.close(writer)
    assert (result.returncode, result.stdout) == (0, "acme:0\n")


@pytest.mark.linux
@pytest.mark.parametrize(
    "target",
    ["/dev/stderr 2>>log", "/dev/fd/1 >>log", "/proc/self/fd/7 7>>log", "link 2>>log"],
)
def test_a_stream_is_added_to_and_not_replaced(tmp_path, target):
    (tmp_path / "log").write_text("earlier\n")
    (tmp_path / "link").symlink_to("/dev/stderr")
    assert shell(f"snapshot --backend acme -o {target}", tmp_path).returncode == 0
    first, rest = (tmp_path / "log").read_text().split("\n", 1)
    assert (first, json.loads(rest)["devices"][0]["id"]) == ("earlier", "acme:0")


@pytest.mark.slow
@pytest.mark.parametrize("command", [["snapshot", "-o"], ["judge", "--plot"]])
def test_a_read_only_file_is_kept(tmp_path, command):
    (path := tmp_path / "kept.svg").write_text("kept")
    path.chmod(0o444)
    result = cli(*command, path, "--backend", "acme")
    assert (result.returncode, path.read_text()) == (2, "kept")
    assert "kept.svg: the file is read-only" in result.stderr


@pytest.mark.posix
def test_a_replaced_file_keeps_its_mode_and_owner(tmp_path):
    (path := tmp_path / "shared.json").touch()
    path.chmod(0o666)
    owner = 4321 if os.geteuid() == 0 else os.geteuid()
    os.chown(path, owner, -1)
    assert cli("snapshot", "--backend=acme", "-o", path, umask=0o077).returncode == 0
    assert (path.stat().st_mode & 0o777, path.stat().st_uid) == (0o666, owner)


@pytest.mark.linux
def test_a_mounted_file_is_written_in_place(tmp_path):
    need(run(["unshare", "-rm", "true"]).returncode == 0, "mount namespaces")
    for name in ("outside", "inside"):
        (tmp_path / name).write_text("old" * 10_000)
    script = 'mount --bind outside inside && "$0" snapshot --backend acme -o inside'
    result = run(["unshare", "-rm", "sh", "-c", script, PROBECORE], cwd=tmp_path)
    assert result.returncode == 0, result.stderr
    assert json.loads((tmp_path / "outside").read_text())["devices"][0]["id"] == "acme:0"
    assert not list(tmp_path.glob(".*"))


@pytest.mark.slow
def test_a_plot_that_needs_a_missing_program_says_so(tmp_path):
    env = {"PATH": os.path.dirname(sys.executable)}
    result = cli("judge", "--backend", "acme", "--plot", tmp_path / "roof.pgf", env=env)
    assert (result.returncode, "cannot write .pgf" in result.stderr) == (2, True)


@pytest.mark.parametrize("arguments", [["list", "\x1b[2J"], ["\x1b[2J"], ["list", "--\x1b[2J"]])
def test_a_refused_argument_stays_text(arguments):
    result = cli(*arguments)
    assert (result.returncode, "\x1b" in result.stderr) == (2, False)
    assert "x1b[2J" in result.stderr


def test_the_command_runs_under_a_profiler(tmp_path):
    profiler = [sys.executable, "-m", "cProfile", "-o", tmp_path / "profile"]
    result = run([*profiler, "-m", "probecore", "--version"])
    assert result.stdout.startswith("probecore "), result.stderr
