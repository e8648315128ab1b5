"""A process that runs out of something gets the cause, and never a "no"."""

import json
import subprocess

import pytest

import probecore
from support import PROBECORE, ROOT, backend, cli, codes, device_ids, listing, python

NAMES = ["a", "b", "c", "d"]
KERNEL = ROOT / "tests/kernels/wgsl/tiles.wgsl"


@pytest.fixture(autouse=True)
def healthy(plugins):
    for name in NAMES:
        plugins.enumerating(name, "return [make()]")


def limited(limit, *arguments):
    words = [PROBECORE, *map(str, arguments)]
    command = ["bash", "-c", f'ulimit {limit}; exec "$@"', "-", *words]
    return subprocess.run(command, capture_output=True, text=True, timeout=300)


@pytest.mark.linux
@pytest.mark.parametrize("limit", ["-v 400000", "-s 1048576 -v 2000000", "-n 20"])
def test_tight_limits_lose_no_backend(limit, cache):
    selection = [word for name in NAMES for word in ("--backend", name)]
    result = limited(limit, "list", "--json", "--timeout", 100, *selection)
    assert device_ids(json.loads(result.stdout)) == [f"{name}:0" for name in NAMES]


@pytest.mark.posix
def test_a_process_that_can_start_no_thread_loses_no_backend(cache):
    code = f"""
        import threading, probecore
        threading.stack_size(1 << 46)
        print(len(probecore.probe({NAMES}).devices))
    """
    assert python(code) == "4\n"


@pytest.mark.posix
@pytest.mark.parametrize("spare", [0, 1, 4])
def test_a_process_with_no_descriptors_is_told_so_and_recovers(cache, spare):
    code = f"""
        import json, os, resource
        from probecore import probe
        resource.setrlimit(resource.RLIMIT_NOFILE, (64, 64))
        taken = []
        try:
            while True:
                taken.append(os.open(os.devnull, os.O_RDONLY))
        except OSError:
            for _ in range({spare}):
                os.close(taken.pop())
        starved = probe("a")
        problems = [*starved.problems, *(p for b in starved.backends for p in b.problems)]
        for descriptor in taken:
            os.close(descriptor)
        print(json.dumps([[problem.fix for problem in problems], len(probe("a").devices)]))
    """
    (fix,), devices = json.loads(python(code))
    assert "ulimit -n" in fix
    assert devices == 1


@pytest.mark.linux
@pytest.mark.parametrize(
    "command", [["list", "--strict"], ["check", KERNEL], ["select"], ["diff", "SNAPSHOT"]]
)
def test_no_command_says_no_for_want_of_descriptors(command, tmp_path):
    snapshot = probecore.save(probecore.probe("a"), tmp_path / "before.json")
    arguments = [snapshot if word == "SNAPSHOT" else word for word in command]
    result = limited("-n 8", *arguments, "--backend", "a")
    assert result.returncode in (2, 3), result.stdout + result.stderr
    assert "Traceback" not in result.stderr
    assert "ulimit -n" in " ".join((result.stdout + result.stderr).split())


@pytest.mark.slow
@pytest.mark.linux
def test_a_scan_that_runs_out_of_memory_says_so(tmp_path):
    functions = "".join(f"fn f{i}() -> u32 {{ return {i}u + 1u; }}\n" for i in range(250_000))
    (tmp_path / "large.wgsl").write_text(f"{functions}@compute @workgroup_size(1) fn main() {{}}")
    result = limited("-v 120000", "scan", tmp_path / "large.wgsl")
    assert (result.returncode, result.stdout) == (2, "")
    assert result.stderr.startswith("probecore: ran out of memory")


@pytest.mark.parametrize(
    ("body", "lack"),
    [
        ("bytearray(1 << 62)", "memory"),
        ("raise OSError(24, 'Too many open files')", "file descriptors"),
        ("raise BackendError('no context') from MemoryError()", "memory"),
    ],
)
def test_a_plugin_that_runs_out_is_not_blamed(plugins, body, lack):
    plugins.enumerating("acme", body)
    (problem,) = backend(listing("acme"), "acme")["problems"]
    assert (problem["code"], f"ran out of {lack}" in problem["message"]) == ("exhausted", True)
    assert "authors" not in problem["fix"]
    assert cli("list", "--strict", "--backend", "acme").returncode == 3


@pytest.mark.linux
def test_a_crash_under_a_limit_on_memory_names_the_limit(plugins):
    plugins.enumerating("acme", "os.abort()")
    document = json.loads(limited("-v 1048576", "list", "--json", "--backend", "acme").stdout)
    assert codes(document, "acme") == ["crashed"]
    assert "ulimit -v, which allows it 1 GiB" in document["backends"][0]["problems"][0]["message"]


@pytest.mark.slow
@pytest.mark.linux
def test_a_driver_that_is_refused_address_space_is_not_blamed(nvidia, monkeypatch):
    """As the real one is under any limit of a few GB."""
    for name, value in nvidia({}, fault="cuInit:2").items():
        monkeypatch.setenv(name, str(value)) if value else monkeypatch.delenv(name, raising=False)
    document = json.loads(limited("-v 8000000", "list", "--json", "--backend", "cuda").stdout)
    (problem,) = backend(document, "cuda")["problems"]
    assert (problem["code"], "ulimit -v" in problem["fix"]) == ("exhausted", True)
    assert codes(listing("cuda"), "cuda") == ["driver_error"]


@pytest.mark.linux
def test_a_driver_that_does_not_fit_the_address_space_is_not_blamed(lavapipe):
    result = limited("-v 120000", "list", "--strict", "--backend", "vulkan", "--timeout", 60)
    assert (result.returncode, "ulimit -v" in " ".join(result.stdout.split())) == (3, True)
    assert "Update" not in result.stdout


@pytest.mark.linux
def test_an_answer_under_a_limit_is_not_given_to_processes_without_it(plugins, cache):
    body = """
        import resource
        return [make()] if resource.getrlimit(resource.RLIMIT_AS)[0] < 0 else []
    """
    more = "@hookimpl\ndef cache_dependencies(): return probecore.hookspecs.Dependencies()"
    plugins.enumerating("acme", body, more)
    assert "No devices" in limited("-v 1048576", "list", "--backend", "acme").stdout
    assert device_ids(listing("acme")) == ["acme:0"]


@pytest.mark.linux
@pytest.mark.parametrize(
    ("name", "start", "cause"),
    [
        ("big.wgsl", b"// a comment\n" * 100, "limit of 16 MiB"),
        ("big", b"@compute @workgroup_size(1) fn main() {}\n", "limit of 16 MiB"),
        ("big.spv", b"\x03\x02\x23\x07", "limit of 64 MiB"),
        ("big.txt", b"Dear maintainer, " * 100, "it is none of"),
    ],
)
def test_an_oversized_file_is_refused_unread(tmp_path, name, start, cause):
    with open(tmp_path / name, "wb") as file:
        file.write(start)
        file.truncate(250 << 20)
    result = limited("-v 200000", "scan", tmp_path / name)  # too little to read it
    assert (result.returncode, cause in result.stderr) == (2, True), result.stderr
