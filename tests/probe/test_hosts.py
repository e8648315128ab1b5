"""`probe()` inside other people's programs: ones that fork, embed Python, or are packaged."""

import json
import os
import shutil
import socket
import subprocess
import sys
import textwrap
import urllib.request
import zipapp
from contextlib import suppress
from pathlib import Path

import pytest

from machines import RECORDED
from support import ROOT, PluginFolder, is_running, need, python, run, wait_for

REPORT = "print(json.dumps(probecore.probe({}).to_dict()))"


@pytest.fixture(autouse=True)
def healthy(plugins):
    plugins.enumerating("healthy", "return [make()]")


def probed_after(setup, backends="'healthy'", **options):
    code = f"import json, os, sys, probecore\n{textwrap.dedent(setup)}\n{REPORT.format(backends)}"
    return json.loads(python(code, **options))


def only_problem(document):
    ((problem,),) = (backend["problems"] for backend in document["backends"])
    return problem


def ids(document):
    return [device["id"] for device in document["devices"]]


# Forks.


@pytest.mark.slow
@pytest.mark.posix
def test_a_fork_pool_beside_a_probing_thread_blocks_neither():
    code = """
        import multiprocessing, threading, time, probecore
        for round in range(100):
            found = []
            ask = lambda: found.extend(probecore.probe("healthy", refresh=True, timeout=60))
            thread = threading.Thread(target=ask, daemon=True)
            thread.start()
            time.sleep(round % 10 / 4000)
            with multiprocessing.get_context("fork").Pool(8) as pool:
                assert pool.map(abs, [-1, -2]) == [1, 2]
                thread.join(40)  # the pool is still open, and its children hold what they inherited
                assert len(found) == 1, f"round {round} was blocked"
        print("none blocked")
    """
    assert python(code, timeout=900) == "none blocked\n"


@pytest.mark.slow
@pytest.mark.posix
@pytest.mark.parametrize("logs", [False, True])
@pytest.mark.parametrize("delay", [0, 0.001, 0.005, 0.02, 0.05, 0.1])
def test_a_child_forked_during_the_first_probe_can_probe(cache, delay, logs):
    code = f"""
        import os, signal, threading, time, probecore
        if {logs}:
            import logging
            logging.basicConfig(level=logging.DEBUG)
        thread = threading.Thread(target=lambda: probecore.probe("healthy", timeout=60))
        thread.start()
        time.sleep({delay})
        if (child := os.fork()) == 0:
            signal.alarm(60)
            os._exit(len(probecore.probe("healthy", timeout=60).devices))
        thread.join()
        print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
    """
    assert python(code) == "1\n"


@pytest.mark.slow
@pytest.mark.posix
@pytest.mark.parametrize("delay", [0, 0.003, 0.01, 0.03])
@pytest.mark.parametrize(
    "call", ["scan(KERNELS + '/wgsl/tiles.wgsl')", "scan(KERNELS)", "judge(FOUND)", "load(DUMP)"]
)
def test_a_child_forked_during_another_first_call_can_make_it_too(store, call, delay):
    code = f"""
        import os, signal, threading, time, probecore
        KERNELS, DUMP = {str(ROOT / "tests/kernels")!r}, {str(RECORDED)!r}
        FOUND = probecore.probe("healthy", timeout=60)
        probecore.{call.partition("(")[0]}
        thread = threading.Thread(target=lambda: probecore.{call})
        thread.start()
        time.sleep({delay})
        if (child := os.fork()) == 0:
            signal.alarm(60)
            probecore.{call}
            os._exit(7)
        thread.join()
        print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
    """
    assert python(code) == "7\n"


@pytest.mark.linux
def test_greenlets_probe_side_by_side(plugins):
    names = [f"acme{number}" for number in range(4)]
    for name in names:
        plugins.enumerating(name, "return [make()]")
    code = f"""
        from gevent import monkey
        monkey.patch_all()
        import gevent, probecore
        probecore._fork_gate._LONGEST_WAIT = 1000  # so that any wait for one another is a hang
        jobs = [gevent.spawn(probecore.probe, {names}, timeout=60) for _ in range(3)]
        print([len(job.get().devices) for job in jobs])
    """
    assert python(code) == "[4, 4, 4]\n"


def install_hanging(plugins, tmp_path):
    """Returns the file in which its worker leaves its pid."""
    path = tmp_path / "pid"
    note = f"print(os.getpid(), file=open({str(path)!r}, 'w'), flush=True)"
    plugins.enumerating("hanging", f"{note}; time.sleep(300)")
    return path


@pytest.mark.posix
def test_a_worker_dies_with_its_caller_although_a_fork_lives_on(plugins, tmp_path):
    pid_file = install_hanging(plugins, tmp_path)
    code = f"""
        import os, pathlib, threading, time, probecore
        threading.Thread(target=lambda: probecore.probe("hanging", timeout=200)).start()
        while not os.path.exists({str(pid_file)!r}):
            time.sleep(0.01)
        if (child := os.fork()) == 0:
            os.closerange(0, 3)
            time.sleep(100)
        print(child, flush=True)
        os._exit(0)
    """
    child = int(python(code))
    try:
        wait_for(lambda: not (pid := pid_file.read_text()) or not is_running(int(pid)))
        assert is_running(child)
    finally:
        os.kill(child, 9)


# Embedded Python.


@pytest.mark.slow
@pytest.mark.posix
def test_under_uwsgi(tmp_path):
    uwsgi = need(shutil.which("uwsgi", path=os.path.dirname(sys.executable)), "uWSGI")
    (tmp_path / "app.py").write_text(
        textwrap.dedent("""
        import json, sys, probecore
        at_import = [device.id for device in probecore.probe(["cpu", "healthy"], timeout=60)]
        def application(environ, respond):
            respond("200 OK", [])
            later = [device.id for device in probecore.probe(["cpu", "healthy"], timeout=60)]
            return [json.dumps([sys.executable, at_import, later]).encode()]
        """)
    )
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"127.0.0.1:{free.getsockname()[1]}"
    options = ["--http-socket", address, "--master", "--die-on-term", "--processes", "2"]
    server = subprocess.Popen([uwsgi, *options, "--wsgi-file", "app.py"], cwd=tmp_path)
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def ask():
        with suppress(OSError):
            return json.load(opener.open(f"http://{address}", timeout=100))

    try:
        executable, at_import, later = wait_for(ask, 100)
    finally:
        server.terminate()
        server.wait()
    assert os.path.basename(executable) == "uwsgi"
    assert at_import == later == ["cpu:0", "healthy:0"]


@pytest.mark.parametrize("executable", ["''", "None", "'/no/python'", "os.__file__"])
def test_the_interpreter_is_found_by_its_prefix(executable):
    assert ids(probed_after(f"sys.executable = {executable}")) == ["healthy:0"]


@pytest.mark.posix
def test_a_host_that_is_not_python_is_never_run(tmp_path):
    (host := tmp_path / "host").write_text(f"#!/bin/sh\ntouch {tmp_path}/ran\n")
    host.chmod(0o755)
    setup = f"sys.executable = {str(host)!r}; sys.prefix = sys.base_prefix = {str(tmp_path)!r}"
    problem = only_problem(probed_after(setup))
    assert problem["code"] == "no_worker"
    assert "Set sys.executable" in problem["fix"] and "isolate=False" in problem["fix"]
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("death", "code", "cause"),
    [
        (
            "sys.stderr.write('no encodings'); sys.stderr.flush(); os._exit(1)",
            "no_worker",
            "no enc",
        ),
        ("os.abort()", "no_worker", "before it loaded healthy"),
        ("time.sleep(300)", "timeout", "did not start"),
    ],
)
def test_a_worker_that_never_starts_blames_no_driver(plugins, death, code, cause):
    (plugins.path / "sitecustomize.py").write_text(
        f"import os, sys, time\nif '-P' in sys.orig_argv: {death}"
    )
    timeout = 2 if code == "timeout" else 60
    problem = only_problem(probed_after("", f"'healthy', timeout={timeout}"))
    assert (problem["code"], cause in problem["message"]) == (code, True)
    assert "driver" not in problem["message"] + problem["fix"]


def test_a_frozen_program_is_told_what_to_call():
    problem = only_problem(probed_after("sys.frozen = True"))
    assert problem["code"] == "no_worker"
    assert "freeze_support" in problem["message"] and "isolate=False" in problem["fix"]


def test_freeze_support_does_nothing_in_an_ordinary_program():
    setup = "sys.argv.append('--probecore-worker'); probecore.freeze_support()"
    assert ids(probed_after(setup)) == ["healthy:0"]


# Search paths.


def test_a_path_separator_in_a_folders_name(tmp_path):
    (folder := tmp_path / f"my{os.pathsep}packages").mkdir()
    PluginFolder(folder).enumerating("acme", "return [make(hardware_sku=probecore.__file__)]")
    shutil.copytree(ROOT / "src/probecore", folder / "probecore")
    code = f"""
        import sys
        sys.path.insert(0, {str(folder)!r})
        import probecore
        print(probecore.probe("acme", timeout=60)["acme:0"].hardware_sku)
    """
    assert Path(python(code).strip()) == folder / "probecore/__init__.py"


def test_two_thousand_folders_on_the_path(tmp_path, cache):
    folders = [tmp_path / f"{'dependency' * 8}{number}" for number in range(2000)]
    for folder in folders:
        folder.mkdir()
    PluginFolder(folders[-1]).enumerating(
        "acme",
        "return [make(details={'pid': os.getpid()})]",
        "@hookimpl\ndef cache_dependencies(): return probecore.hookspecs.Dependencies()",
    )
    setup = f"import glob; sys.path += sorted(glob.glob({str(tmp_path / 'dependency*')!r}))"
    first, second = (probed_after(setup, "'acme', timeout=100", timeout=200) for _ in range(2))
    assert ids(first) == ["acme:0"]
    assert second == first  # the same worker's pid, so it came from the cache


@pytest.mark.parametrize("with_core", [True, False])
def test_a_zipapp(tmp_path, cache, with_core):
    (app := tmp_path / "app").mkdir()
    if with_core:
        ignore = shutil.ignore_patterns("__pycache__")
        shutil.copytree(ROOT / "src/probecore", app / "probecore", ignore=ignore)
    folder = PluginFolder(app)
    folder.enumerating("acme", "return [make(0), make(1, vendor_id=0x10DE, device_id=0x2330)]")
    (app / "acme_rows").mkdir()
    (app / "acme_rows/__init__.py").touch()
    (app / "acme_rows/signatures.toml").write_text(
        '[[signature]]\nid = "anvil"\nvendor_id = 0x1234\ndevice_ids = [1]\n'
    )
    folder.add_entry_point("acme_rows", "probecore.signatures", "acme", "acme_rows")
    (app / "__main__.py").write_text(
        textwrap.dedent("""
        import json, sys, probecore
        found = probecore.probe("acme", timeout=60)
        rows = [device.profile.details["signature"]["family"] or "own" for device in found]
        kernels = len(probecore.scan(sys.argv[1]))
        best = probecore.pick(["cu126"], probecore.load(sys.argv[2])).best
        answers = [found.backends[0].problems, rows, kernels, best]
        print(json.dumps([".pyz" in probecore.__file__, *answers]))
        """)
    )
    zipapp.create_archive(app, tmp_path / "app.pyz")
    shutil.rmtree(app)
    files = [ROOT / "tests/kernels/spirv/matmul.spv", ROOT / "tests/data/h100/texts/live.json"]
    result = run([sys.executable, tmp_path / "app.pyz", *files])
    assert result.returncode == 0, result.stderr
    assert json.loads(result.stdout) == [with_core, [], ["own", "Hopper"], 1, "cu126"]


def test_the_callers_search_path_is_left_alone(tmp_path, cache):
    (desk := tmp_path / "desk").mkdir()
    (desk / "vulkan.py").touch()
    code = """
        import sys, probecore
        path, seen = list(sys.path), []
        sys.addaudithook(lambda event, _: event == "import" and seen.append(sys.path == path))
        probecore.probe("healthy")
        print(set(seen))
    """
    assert python(code, cwd=desk) == "{True}\n"


# No plugin.

WITHOUT_METADATA = """
    import logging, probecore._probe.uncached, probecore._discovery.entry_points
    logging.basicConfig(stream=open("log", "w"))
    is_bare = lambda entry: os.path.isdir(entry) and "-info" not in str(os.listdir(entry))
    sys.path[:] = filter(is_bare, sys.path)
"""


def test_an_inventory_without_plugins_says_so(tmp_path):
    document = probed_after(WITHOUT_METADATA, "", cwd=tmp_path)
    assert (document["devices"], document["backends"]) == ([], [])
    ((code, message, fix),) = (problem.values() for problem in document["problems"])
    assert (code, "pip install" in fix) == ("no_plugin", True)
    assert message in (tmp_path / "log").read_text()


def test_a_plugin_whose_metadata_is_damaged_is_named_every_time(plugins, cache):
    assert "problems" not in probed_after("")
    plugins.enumerating("acme", "return [make()]")
    (plugins.path / "probe_acme-1.0.dist-info/entry_points.txt").write_text("[probecore]\nacme\n")
    for _ in range(2):
        document = probed_after("")
        assert ids(document) == ["healthy:0"]
        assert "probe_acme-1.0.dist-info" in document["problems"][0]["message"]


# Threads, signals and streams.


def test_a_thread_can_probe_after_the_main_thread_has_ended():
    code = """
        import threading, probecore
        def late():
            threading.main_thread().join()
            print(probecore.probe("healthy").backends[0].status)
        threading.Thread(target=late).start()
    """
    # Some releases of Python 3.12 start no thread at that point, and Windows needs some.
    may_fail = sys.version_info[:2] == (3, 12) and sys.platform == "win32"
    assert python(code) in (["ok\n", "failed\n"] if may_fail else ["ok\n"])


@pytest.mark.posix
def test_a_dead_worker_does_not_kill_a_caller_that_takes_sigpipe(tmp_path):
    (tmp_path / "python").symlink_to(shutil.which("true"))
    code = f"""
        import signal, sys, probecore
        signal.signal(signal.SIGPIPE, signal.SIG_DFL)
        sys.executable = {str(tmp_path / "python")!r}
        print({{probecore.probe("healthy").backends[0].problems[0].code for _ in range(30)}})
    """
    assert python(code) == "{'no_worker'}\n"


@pytest.mark.posix
@pytest.mark.parametrize(
    ("death", "cause"),
    [("ctypes.string_at(0)", "crashed (Segmentation fault)"), ("os._exit(3)", "ended before")],
)
def test_a_host_that_ignores_its_children_gets_no_invented_status(plugins, death, cause):
    plugins.enumerating("bad", f"assert subprocess.run('false').returncode; {death}")
    setup = "import signal; signal.signal(signal.SIGCHLD, signal.SIG_IGN)"
    message = only_problem(probed_after(setup, "'bad'"))["message"]
    assert cause in message and "status" not in message


@pytest.mark.slow
@pytest.mark.posix
def test_an_answer_that_came_in_time_counts_although_the_caller_was_stopped(plugins):
    body = """
        import signal
        os.kill(caller := os.getppid(), signal.SIGSTOP)
        subprocess.Popen(["sh", "-c", f"sleep 6; kill -CONT {caller}"])
        return [make()]
    """
    plugins.enumerating("acme", body)
    document = probed_after("", "'acme', timeout=5")
    assert document["backends"] == [{"name": "acme", "status": "ok", "problems": []}]


@pytest.mark.parametrize("closed", [(0,), (0, 1), (0, 1, 2)])
def test_a_caller_may_have_closed_its_standard_streams(tmp_path, closed):
    python(
        f"""
        import os, pathlib, probecore
        for descriptor in {closed}:
            os.close(descriptor)
        status = probecore.probe("healthy").backends[0].status
        pathlib.Path({str(tmp_path / "status")!r}).write_text(status)
        """
    )
    assert (tmp_path / "status").read_text() == "ok"
