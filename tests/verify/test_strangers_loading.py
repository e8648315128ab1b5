"""The hook `load_kernel`, as a stranger's plugin has it."""

import pytest

import probecore
from loading import LOADED, cause, verify, was_left_alone
from probecore._check.survey import survey
from probecore._check.verifying import with_loads
from probecore._model.constants import Constants
from support import need_program, run

# A file is "acme", and then the names of its kernels. Each name says what the driver does.
FORMAT = """
class Acme(Format):
    not_checked = ("validity of the code", "launch sizes")

    def recognise(self, source):
        return source.head.startswith(b"acme ")

    def scan(self, source, constants):
        return [
            Kernel(entry_point=name, language="acme", requires=RequiredCapabilities(
                language="acme", targets=("acme:gen1",) * ("target" in name), f16="half" in name
            ))
            for name in source.read_text().split()[1:]
        ]
"""
HOOKS = """
@hookimpl
def probe_profile(device):
    return DeviceProfile(backend=NAME, kernel_formats=("acme",))

@hookimpl
def load_kernel(kernel, source, tally):
    name = kernel.entry_point
    if name == "foreign": return None
    if name == "wrong_type": return True
    if name == "early": raise InputError("too soon")
    if name.startswith("no_device"): os.abort()
    if "open" in name: tally.not_checked.append("the second stage")

    def load():
        if not source.head.startswith(b"acme "): raise InputError("not mine")
        if name == "refused": raise InputError("E1: \\x1b[2J\\n bad")
        if name == "false": return False
        if name == "killed": os.kill(os.getpid(), 9)
        if name == "starved": os.write(2, b"memory allocation of 9 bytes failed"); os.abort()
        if name == "silent": os.abort()

    print("noise from before", flush=True)
    return {"the code": load}
"""


@pytest.fixture
def acme(plugins):
    plugins.enumerating("acme", "return [make()]", HOOKS)
    plugins.with_format("acme", FORMAT)


def rows_for(tmp_path, names):
    (tmp_path / "k.acme").write_text(f"acme {names}")
    rows = verify("acme", tmp_path / "k.acme")
    return {name: rows["k.acme", name] for name in names.split()}


def test_a_load_settles_only_what_it_shows(acme, tmp_path):
    rows = rows_for(tmp_path, "plain target open_target half foreign refused")
    answers = " ".join(row["answer"] for row in rows.values())
    assert answers == "yes yes unknown unknown yes no", rows
    assert (rows["plain"]["notes"], rows["plain"]["not_checked"]) == ([LOADED], ["launch sizes"])
    assert rows["open_target"]["not_checked"] == ["launch sizes", "the second stage"]
    assert (
        was_left_alone(rows["foreign"]) and "validity of the code" in rows["foreign"]["not_checked"]
    )
    assert "refused it: E1: \\x1b[2J bad." in cause(rows["refused"])


@pytest.mark.slow
@pytest.mark.posix
def test_only_a_refusal_or_an_abort_is_a_no(acme, tmp_path):
    words = {
        "wrong_type": "gave bool, not a dict",
        "early": "too soon",
        "false": "returned False",
        "killed": "SIGKILL",
        "starved": "memory allocation of 9 bytes",
        "silent": "crashed with SIGABRT. ",
        "no_device1": "while getting ready to load it",
        "no_device2": "SIGABRT",
        "no_device3": "SIGABRT",
        "plain": "not tried, after no answer about 3 kernels in a row",
    }
    for name, row in rows_for(tmp_path, " ".join(words)).items():
        assert row["answer"] == ("no" if name == "silent" else "unknown"), row
        assert words[name] in cause(row), row


@pytest.mark.slow
@pytest.mark.linux
def test_code_in_a_section_is_handed_over_alone_and_a_pipe_not_at_all(acme, tmp_path):
    (tmp_path / "k.s").write_text('.section .acme,"a"\n.ascii "acme plain"\n')
    assert run([need_program("cc"), "-shared", "k.s", "-o", "lib.so"], cwd=tmp_path).returncode == 0
    rows = verify("acme", tmp_path / "lib.so", "/dev/stdin", input="acme refused")
    assert rows["lib.so", "plain"]["notes"] == [LOADED], rows
    assert rows["stdin"]["answer"] == "yes" and was_left_alone(rows["stdin"])


@pytest.mark.posix
def test_a_member_of_an_installed_package_is_found(acme, tmp_path):
    (tmp_path / "demo").mkdir()
    (tmp_path / "demo/k.acme").write_text("acme plain")
    needs = probecore.RequiredCapabilities(language="acme")
    kernel = probecore.Kernel(
        file=str(tmp_path),
        member="demo/k.acme",
        entry_point="plain",
        language="acme",
        requires=needs,
    )
    surveys = {kernel: survey(kernel, [("here", probecore.probe("acme"))])}
    (result,) = with_loads(surveys, Constants({}), 60)[kernel]
    assert result.verdict.notes == (LOADED,)
