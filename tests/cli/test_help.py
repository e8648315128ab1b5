"""The examples in `--help` work, and so does completion."""

import re
import shlex
import shutil
import sys
import time
from types import SimpleNamespace

import pytest

import machines
from acme_cards import command
from probecore._cli import status_command, status_watch
from probecore._cli.help_texts import examples_of
from probecore._cli.parsing import COMMANDS
from probecore._probe.api import take_inventory
from support import DATA, ROOT, need_program, run

EXAMPLES = [
    (name, line)
    for name in ("", *COMMANDS)
    for line in re.findall(r"(probecore[^)\n]*)", examples_of(name))
]


def printed(capsys, *arguments):
    with pytest.raises(SystemExit) as ending:
        command(capsys, *arguments)
    assert ending.value.code == 0
    return capsys.readouterr().out


@pytest.mark.parametrize("name", ["", *COMMANDS])
def test_every_help_ends_with_examples_of_its_command(capsys, name):
    examples = printed(capsys, *name.split(), "--help").partition("\nexamples:\n")[2]
    assert examples.count(f"probecore {name}") >= 2


@pytest.fixture
def desk(tmp_path, monkeypatch, store):
    """The files that examples name. A measured snapshot stands in for this machine."""
    monkeypatch.chdir(tmp_path)
    for folder in ("nodes", "shaders"):
        (tmp_path / folder).mkdir()
    for folder in (".", "shaders"):
        shutil.copy(ROOT / "tests/kernels/spirv/matmul.spv", folder)
    for folder, name in [(".", "before"), (".", "node1"), (".", "node2"), ("nodes", "node1")]:
        machines.write(folder, machines.host(name, gpus=2, backends=["cpu", "cuda", "vulkan"]))
    monkeypatch.setenv("PROBECORE_FROM", str(DATA / "format-1-measured.json"))


@pytest.fixture
def live_cpu(monkeypatch):
    """A saved machine has no status. One backend is enough, and Ctrl-C ends a watch."""

    def interrupt(_):
        raise KeyboardInterrupt

    def only_cpu(_, *options, **more):
        return take_inventory("cpu", *options, **more)

    monkeypatch.delenv("PROBECORE_FROM")
    monkeypatch.setattr(status_command, "take_inventory", only_cpu)
    clock = SimpleNamespace(monotonic=lambda: 0, strftime=time.strftime, sleep=interrupt)
    monkeypatch.setattr(status_watch, "time", clock)


@pytest.mark.parametrize(("name", "line"), EXAMPLES, ids=[line for _, line in EXAMPLES])
def test_an_example_gives_an_answer(desk, request, capsys, name, line):
    arguments = shlex.split(line)[1:]
    if name == "status":
        request.getfixturevalue("live_cpu")
    if "--completion" in arguments:
        assert "probecore" in printed(capsys, *arguments)
    else:
        status, output, errors = command(capsys, *arguments)
        assert status in ((130,) if "--watch" in arguments else (0, 1, 3)), errors
        assert output or "no device fits" in errors


@pytest.mark.posix
def test_bash_completes_without_running_anything(tmp_path, capsys):
    (tmp_path / "node1.json").touch()
    offers = {
        "s": "show status scan select snapshot",
        "--js": "--json",
        "--from no": "node1.json",
        "select --mem": "--memory",
        "show --backend cu": "cuda",
        "list --format l": "labels",
        "check --all no": "node1.json",
    }
    script = printed(capsys, "--completion", "bash") + "PATH=\n"
    for words in offers:
        script += f"COMP_WORDS=(probecore {words}); COMP_CWORD={len(words.split())}\n"
        script += '_shtab_probecore; echo "${COMPREPLY[*]}"\n'
    result = run([need_program("bash")], input=script, cwd=tmp_path)
    assert (result.stdout.splitlines(), result.stderr) == (list(offers.values()), "")


@pytest.mark.posix
def test_zsh_completes_at_a_real_prompt(tmp_path, capsys):
    (tmp_path / "script").write_text(printed(capsys, "--completion", "zsh"))
    (tmp_path / "node1.json").touch()
    session = r"""
        zmodload zsh/zpty
        zpty shell zsh -f
        zpty -w shell 'autoload compinit; compinit -uD; eval "$(<script)"; bindkey -e'
        zpty -w shell 'probecore() { print -r -- "$*" >typed; exit }'
        zpty -w shell $'probecore sel\t--mem\t1GB --from no\t'
        while zpty -r shell; do :; done
    """
    run([need_program("zsh"), "-fc", session], {"TERM": "xterm"}, cwd=tmp_path)
    assert (tmp_path / "typed").read_text() == "select --memory 1GB --from node1.json\n"


@pytest.mark.parametrize("shell", ["fish", "tcsh", "powershell"])
def test_other_shells_get_a_script(capsys, shell):
    assert "ignore-identity" in printed(capsys, "--completion", shell)


def test_without_the_library_it_says_what_to_install(monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "shtab", None)
    status, output, errors = command(capsys, "--completion", "bash")
    assert (status, output) == (2, "") and "pip install shtab" in errors
