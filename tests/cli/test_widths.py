"""Every command fits the terminal, and loses nothing in a pipe."""

import shutil

import pytest

import machines
from acme_cards import command
from probecore._cli.layout import table
from probecore._cli.parsing import COMMANDS
from support import DATA, ROOT

CARD = "AMD Radeon RX 7900 XTX Special Edition (RADV NAVI31)"
HOST = "gpu-node-017.rack-4.example.org"
# `doctor` prints Markdown and `targets` tokens, which are for copying and so are never broken.
LINES = [
    "--from nodes/0.json",
    "show --from nodes/0.json",
    "show --all --from measured.json",
    "topology --from nodes/0.json",
    "targets cuda:0 --from nodes",
    "scan matmul.spv tiles.wgsl",
    "scan matmul.spv tiles.wgsl --union",
    "scan no-such-file.spv --set no_such_constant_as_this_one_is_in_any_file",
    "check matmul.spv sm_120 x86_64_v4 --from nodes",
    "check matmul.spv tiles.wgsl sm_120 --from nodes --summary",
    "pick sm_120 matmul.spv cpu --from nodes/0.json",
    "judge --from measured.json",
    "select matmul.spv --explain --from measured.json",
    "diff nodes/0.json nodes/2.json",
    "fleet nodes",
    "status --backend cpu",
]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    path = tmp_path_factory.mktemp("widths")
    (path / "nodes").mkdir()
    for number, backends in enumerate([["cpu", "cuda", "vulkan"]] * 2 + [["cpu", "cuda"]]):
        name, driver = HOST.replace("7", str(number)), f"58{number // 2}.1"
        document = machines.host(name, 2, driver, backends, model=(CARD, 1))
        machines.write(path / "nodes", document, str(number))
    shutil.copy(DATA / "format-1-measured.json", path / "measured.json")
    for name in ("spirv/matmul.spv", "wgsl/tiles.wgsl"):
        shutil.copy(ROOT / "tests/kernels" / name, path)
    return path


def too_wide(text, columns):
    """No word is broken, so one that is longer than a line does not count."""
    return [line for line in text.splitlines() if len(line) > columns and len(line.split()) > 1]


@pytest.mark.parametrize("columns", [60, 80, 200])
@pytest.mark.parametrize("line", LINES)
def test_no_line_is_wider_than_the_terminal(folder, monkeypatch, capsys, line, columns):
    monkeypatch.chdir(folder)
    monkeypatch.setenv("COLUMNS", str(columns))
    status, output, errors = command(capsys, *line.split())
    assert (status != 2 or "no-such" in line) and output + errors
    assert too_wide(output + errors, columns) == []
    assert columns < 200 or ".." not in output


@pytest.mark.parametrize("name", ["", *COMMANDS])
def test_help_fits(monkeypatch, capsys, name):
    monkeypatch.setenv("COLUMNS", "80")
    with pytest.raises(SystemExit):
        command(capsys, *name.split(), "--help")
    assert too_wide(capsys.readouterr().out, 80) == []


def test_a_pipe_gets_whole_rows_and_whole_messages(folder, monkeypatch, capsys):
    monkeypatch.chdir(folder)
    rows = command(capsys, "fleet", "nodes")[1].splitlines()
    assert any(CARD in row and HOST.replace("7", "2") in row for row in rows)
    errors = command(capsys, "select", "sm_120", "--from", "nodes/0.json")[2].splitlines()
    assert max(map(len, errors)) > 80 and all(line.startswith("probecore: ") for line in errors)


def test_no_figure_or_id_is_cut_however_narrow_the_terminal(monkeypatch):
    monkeypatch.setenv("COLUMNS", "40")
    row = [CARD, "integrated", "1,963,300,000", "vulkan:10", "580.178.04"]
    text = table(["NAME", "KIND", "VALUE", "DEVICE", "DRIVER"], [row], ["VALUE"], ["NAME"])
    assert text.splitlines()[1].split()[-4:] == row[1:]


def test_a_cell_without_spaces_is_folded_at_its_joints_or_keeps_its_end(monkeypatch):
    monkeypatch.setenv("COLUMNS", "40")
    rows = [["build/release/x86_64/shaders/attention/softmax.spv", "yes"]]
    folded = table(["FILE", "RUNS"], rows, fold=["FILE"]).splitlines()
    assert folded[1:] == ["build/release/x86_64/shaders/       yes", "  attention/softmax.spv"]
    assert "attention/softmax.spv" in table(["FILE", "RUNS"], rows)
