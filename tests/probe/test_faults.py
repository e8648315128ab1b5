"""Whatever a plugin or its driver does, it costs that backend alone. All with real processes."""

import json
import signal
import subprocess
import sys

import pytest

import probecore
from probecore._probe.splitting import seconds_before_parts
from support import (
    C_LIBRARY,
    HANG,
    PROBECORE,
    SEGFAULT,
    SHORT_TIMEOUT,
    allow_ctrl_c,
    backend,
    cli,
    codes,
    device_ids,
    is_running,
    listing,
    profile,
    python,
    run,
    wait_for,
)

WINDOWS = sys.platform == "win32"
FAULTS = {
    "segfault": (SEGFAULT, "crashed", "0xc0000005" if WINDOWS else "SIGSEGV"),
    "abort": ("os.write(2, b'driver panic\\n'); os.abort()", "crashed", "driver panic"),
    "hang": (HANG, "timeout", f"timeout of {SHORT_TIMEOUT} s"),
    "c_exit": (f"{C_LIBRARY}.exit(0)", "crashed", "status 0"),
    "python_exit": ("sys.exit(0)", "error", "SystemExit"),
    "exception": ("raise RuntimeError('no luck')", "error", "RuntimeError: no luck"),
    "surrogates": ("raise RuntimeError('bad \\udcff')", "error", "bad"),
    "late_import": ("import no_such_sdk", "import_error", "no_such_sdk"),
    "none": ("return None", "invalid_result", "NoneType"),
    "text": ("return 'a GPU'", "invalid_result", "str"),
    "dicts": ("return [{'backend': NAME}]", "invalid_result", "dict"),
    "field_type": ("return [make(vendor_id='0x10de')]", "invalid_result", "vendor_id"),
    "negative": ("return [make(total_memory_bytes=-1)]", "invalid_result", "total_memory_bytes"),
    "details": ("return [make(details={'x': object()})]", "invalid_result", "object"),
    "impostor": ("return [make(backend='cuda')]", "invalid_result", "cuda"),
}
LOAD_FAULTS = {
    "import_error": ("import no_such_sdk", "import_error", "no_such_sdk"),
    "syntax_error": ("def (", "import_error", "SyntaxError"),
    "import_crash": ("os.abort()", "crashed", "crashed (Aborted)" if WINDOWS else "SIGABRT"),
    "signature": ("@hookimpl\ndef enumerate_devices(flags): ...", "bad_plugin", "flags"),
    "typo": ("@hookimpl\ndef enumerate_device(): ...", "bad_plugin", "enumerate_device"),
    "no_hooks": ("", "bad_plugin", "enumerate_devices"),
}


@pytest.fixture(autouse=True)
def healthy(plugins):
    plugins.enumerating("healthy", "return [make()]")


def assert_fails_alone(code, cause):
    options = ["--timeout", SHORT_TIMEOUT] if code == "timeout" else []
    document = listing("bad", "healthy", options=options)
    assert device_ids(document) == ["healthy:0"]
    assert backend(document, "bad")["status"] == "failed"
    (problem,) = backend(document, "bad")["problems"]
    assert problem["code"] == code
    assert cause in problem["message"]
    assert problem["fix"]


@pytest.mark.slow
@pytest.mark.parametrize(("body", "code", "cause"), FAULTS.values(), ids=FAULTS)
def test_a_fault_while_listing(plugins, body, code, cause):
    plugins.enumerating("bad", body)
    assert_fails_alone(code, cause)


@pytest.mark.parametrize(("source", "code", "cause"), LOAD_FAULTS.values(), ids=LOAD_FAULTS)
def test_a_fault_while_loading(plugins, source, code, cause):
    plugins.install("bad", source)
    assert_fails_alone(code, cause)


@pytest.mark.parametrize("fault", ["segfault", "c_exit", "exception", "text"])
def test_a_fault_while_profiling_costs_one_profile(plugins, fault):
    body, code, _ = FAULTS[fault]
    plugins.enumerating(
        "bad",
        "return [make(i, device_id=i + 1) for i in range(3)]",
        f"""
        @hookimpl
        def probe_profile(device):
            if device.device_index == 1:
                {body}
            return DeviceProfile(backend=NAME, supports_f16=True)
        """,
    )
    document = listing("bad")
    assert [profile(document, f"bad:{i}")["supports_f16"] for i in range(3)] == [True, None, True]
    assert profile(document, "bad:1")["sources"] == {}
    assert (backend(document, "bad")["status"], codes(document, "bad")) == ("ok", [code])


@pytest.mark.slow
def test_a_hang_while_profiling_keeps_the_devices(plugins):
    plugins.enumerating("bad", "return [make()]", f"@hookimpl\ndef probe_profile(device): {HANG}")
    document = listing("bad", options=["--timeout", SHORT_TIMEOUT])
    assert (device_ids(document), codes(document, "bad")) == (["bad:0"], ["timeout"])


def test_noise_reaches_neither_the_answer_nor_the_caller(plugins):
    plugins.enumerating(
        "noisy",
        f"""
        print('{{"event": "done"}}')
        os.write(1, b"\\xff" * 300_000)
        os.write(2, b"\\xfe" * 300_000)
        {C_LIBRARY}.puts(b"buffered by C")
        return [make()]
        """,
    )
    result = cli("list", "--backend", "noisy", "--json")
    assert device_ids(json.loads(result.stdout)) == ["noisy:0"]
    assert result.stderr == ""


def test_noise_from_interpreter_start_up_is_skipped(plugins):
    (plugins.path / "sitecustomize.py").write_text(
        "import os, sys\nif '-P' in sys.orig_argv: os.write(1, b'no newline')"
    )
    assert device_ids(listing("healthy")) == ["healthy:0"]


def test_a_crash_at_exit_is_no_failure(plugins):
    plugins.enumerating("acme", "import atexit; atexit.register(os.abort); return [make()]")
    assert backend(listing("acme"), "acme") == {"name": "acme", "status": "ok", "problems": []}


def test_backends_run_side_by_side(plugins, tmp_path):
    for me, other in (("left", "right"), ("right", "left")):
        plugins.enumerating(
            me,
            f"""
            open({str(tmp_path / me)!r}, "w").close()
            while not os.path.exists({str(tmp_path / other)!r}): time.sleep(0.01)
            return [make()]
            """,
        )
    assert device_ids(listing("left", "right")) == ["left:0", "right:0"]


def install_parent_of_a_child(plugins, tmp_path, then):
    """A plugin that starts a process, and a function that waits for both pids."""
    path = tmp_path / "pids"
    plugins.enumerating(
        "bad",
        f"""
        if hasattr(os, "fork"):  # its child keeps the pipes open
            if not (child := os.fork()): time.sleep(300)
        else:
            child = subprocess.Popen([sys.executable, "-c", "import time; time.sleep(300)"]).pid
        print(os.getpid(), child, file=open({str(path)!r}, "w"), flush=True)
        {then}
        """,
    )
    return lambda: [
        int(pid) for pid in wait_for(lambda: path.exists() and path.read_text().split())
    ]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("then", "problems"), [("return []", []), ("os.abort()", ["crashed"]), (HANG, ["timeout"])]
)
def test_no_process_outlives_the_call(plugins, tmp_path, then, problems):
    pids = install_parent_of_a_child(plugins, tmp_path, then)
    (result,) = probecore.probe("bad", timeout=SHORT_TIMEOUT if then == HANG else 100).backends
    assert [problem.code for problem in result.problems] == problems
    assert not is_running(pids()[0])
    wait_for(lambda: not is_running(pids()[1]))


def test_no_process_outlives_a_killed_caller(plugins, tmp_path):
    pids = install_parent_of_a_child(plugins, tmp_path, HANG)
    code = "import probecore; probecore.probe('bad', timeout=200)"
    with subprocess.Popen([sys.executable, "-c", code]) as caller:
        workers = pids()
        caller.kill()
    wait_for(lambda: not any(map(is_running, workers)))


@pytest.mark.posix
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_no_process_outlives_an_interrupted_caller(plugins, tmp_path, number):
    pids = install_parent_of_a_child(plugins, tmp_path, HANG)
    caller = subprocess.Popen(
        [PROBECORE, "list", "--backend", "bad", "--timeout", "200"],
        stderr=subprocess.PIPE,
        preexec_fn=allow_ctrl_c,
    )
    workers = pids()
    caller.send_signal(number)
    assert caller.communicate(timeout=30)[1] == b""
    assert caller.returncode == (130 if number == signal.SIGINT else -number)
    wait_for(lambda: not any(map(is_running, workers)))


@pytest.mark.parametrize("command", [[PROBECORE], [sys.executable, "-m", "probecore"]])
def test_files_in_the_working_directory_are_never_imported(tmp_path, lavapipe, command):
    for module in ("json", "vulkan", "msgspec", "argparse", "probe_vulkan", "queue"):
        (tmp_path / f"{module}.py").write_text("open('imported', 'w'); raise SystemExit(9)")
    result = run([*command, "list", "--json", "--backend", "vulkan"], cwd=tmp_path)
    assert device_ids(json.loads(result.stdout)) == ["vulkan:0"]
    assert not (tmp_path / "imported").exists()


def test_a_script_named_like_a_module_is_not_imported_by_its_workers(tmp_path, lavapipe):
    script = tmp_path / "vulkan.py"
    script.write_text("import probecore; print(probecore.probe('vulkan').backends[0].status)")
    assert run([sys.executable, script]).stdout == "ok\n"


def test_a_plugin_that_probes_starts_no_chain_of_workers(plugins):
    plugins.enumerating(
        "acme", "return [make(hardware_sku=probecore.probe(NAME).backends[0].problems[0].code)]"
    )
    assert probecore.probe("acme")["acme:0"].hardware_sku == "no_worker"


@pytest.mark.slow
def test_a_slow_backend_with_parts_keeps_its_whole_deadline(plugins):
    plugins.enumerating(
        "slow",
        f"time.sleep(300 if 'PART' in os.environ else {SHORT_TIMEOUT}); return [make(0), make(1)]",
        "@hookimpl\ndef split_probe(): return [Part(name='a', environment={'PART': '1'})]",
    )
    document = listing("slow", options=["--timeout", 2 * SHORT_TIMEOUT])
    assert (device_ids(document), codes(document, "slow")) == (["slow:0", "slow:1"], [])


@pytest.mark.slow
def test_a_slow_start_is_not_taken_for_a_hanging_driver(plugins, tmp_path):
    """It loads at a quarter of the deadline and lists after a third. Parts would begin at half."""
    started, timeout = tmp_path / "started", 4 * SHORT_TIMEOUT
    source = f"""
        def wait_until(share):
            time.sleep(max(float(os.environ["BEGAN"]) + share * {timeout} - time.time(), 0))

        print(os.environ.get("PART", "whole"), file=open({str(started)!r}, "a"), flush=True)
        wait_until(0.25)

        @hookimpl
        def split_probe(): return [Part(name="a", environment={{"PART": "a"}})]

        @hookimpl
        def enumerate_devices(): wait_until(0.39); return [make()]
    """
    plugins.install("slow", source)
    code = f"""
        import os, time, probecore
        os.environ["BEGAN"] = str(time.time())
        print(len(probecore.probe("slow", timeout={timeout}).devices))
    """
    assert python(code) == "1\n"
    assert started.read_text() == "whole\n"


@pytest.mark.parametrize("start_up", [0.1, 2, 4, 5.5, 6.3, 7.4])
def test_parts_begin_while_they_can_still_load(start_up):
    begin = start_up + max(seconds_before_parts(start_up, left=15 - start_up), 0)
    assert begin >= 5 and begin + start_up < 15
