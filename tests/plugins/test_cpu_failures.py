"""A read that fails is a problem. It is never taken for a thing that is not there."""

import errno
import os

import pytest

from support import backend, cli_json, codes, device, listing, python

pytestmark = pytest.mark.linux

CPU = "/sys/devices/system/cpu"


@pytest.fixture
def failing(fakes):
    def environment(pattern="", number=errno.EIO):
        library = fakes / "libfailing_reads.so"
        return {"LD_PRELOAD": library, "FAILING_PATH": pattern, "FAILING_ERRNO": number}

    return environment


@pytest.fixture(scope="module")
def healthy():
    document = listing("cpu")
    assert codes(document, "cpu") == []
    return device(document, "cpu:0")


@pytest.mark.parametrize(
    ("pattern", "unknown"),
    [
        ("/proc/self/cgroup", ["usable_cpus", "memory_limit_bytes"]),
        ("/proc/self/mountinfo", ["usable_cpus", "memory_limit_bytes"]),
        ("/sys/fs/cgroup/*cpu.*", ["usable_cpus", "usable_cores", "usable_cpu_list"]),
        ("/sys/fs/cgroup/*memory.*", ["memory_limit_bytes"]),
        (f"{CPU}/online", []),
        (f"{CPU}/*/topology/*", ["core_kinds"]),
        (f"{CPU}/*/cache/index0/level", ["caches"]),
        (f"{CPU}/*/cpufreq/*", ["core_kinds"]),
        ("/sys/devices/cpu_atom/cpus", ["core_kinds"]),
        ("/sys/devices/system/node", ["numa_nodes", "numa"]),
        ("/proc/meminfo", []),
        ("sched_getaffinity", []),
    ],
)
def test_a_failed_read_is_named_and_makes_no_wrong_value(failing, healthy, pattern, unknown):
    document = listing("cpu", env=failing(pattern))
    (problem,) = backend(document, "cpu")["problems"]
    assert problem["code"] == "read_error" and os.strerror(errno.EIO) in problem["message"]
    assert pattern.partition("*")[0].removeprefix("sched_get") in problem["message"]
    details = device(document, "cpu:0")["details"]
    assert [details[key] for key in unknown] == [None] * len(unknown)
    assert [
        key for key, value in details.items() if value not in (None, healthy["details"][key])
    ] == []


@pytest.mark.parametrize(
    ("number", "code"),
    [
        (errno.EMFILE, "read_error"),
        (errno.ENOMEM, "read_error"),
        (errno.EACCES, "no_access"),
        (errno.EPERM, "no_access"),
        (errno.ENOENT, "missing_file"),
    ],
)
def test_the_code_fits_the_cause(failing, number, code):
    document = listing("cpu", env=failing("/proc/cpuinfo", number))
    assert (backend(document, "cpu")["status"], codes(document, "cpu")) == ("ok", [code])


def test_a_file_that_many_systems_lack_is_no_problem(failing, healthy):
    document = listing("cpu", env=failing(f"{CPU}/*/cache/*/size", errno.ENOENT))
    assert codes(document, "cpu") == []
    assert device(document, "cpu:0")["class_id"] == healthy["class_id"]


@pytest.mark.slow
def test_judge_measures_where_no_cache_has_a_size(failing, store):
    env = failing(f"{CPU}/*/cache/*/size", errno.ENOENT)
    (measured,) = cli_json("judge", "--backend=cpu", env=env)["classes"]
    assert measured["measurements"]["memory_gbps"]["value"] > 0


@pytest.mark.parametrize("pattern", ["/proc/cpuinfo", "/proc/self/mountinfo", "sched_getaffinity"])
def test_an_answer_with_a_failed_read_does_not_outlive_the_fault(cache, failing, pattern):
    probe = """
        import time
        now = time.time
        time.time = lambda: now() + {later}
        import probecore
        print([problem.code for problem in probecore.probe("cpu").backends[0].problems])
    """
    assert python(probe.format(later=0), failing(pattern)) == "['read_error']\n"
    assert python(probe.format(later=60), failing()) == "[]\n"


@pytest.mark.parametrize("pattern", ["/proc/cpuinfo", "sched_getaffinity"])
def test_a_software_device_does_not_change_class_in_silence(cache, failing, plugins, pattern):
    declares = """
    @hookimpl
    def cache_dependencies():
        return probecore.hookspecs.Dependencies()
    """
    plugins.enumerating("acme", "return [make(kind='software')]", declares)
    document = listing("acme", env=failing(pattern))
    (problem,) = backend(document, "acme")["problems"]
    assert (problem["code"], problem["may_pass"]) == ("read_error", True)
    assert device(document, "acme:0")["variant"] == "on an unknown CPU"


def test_a_file_of_a_dump_that_cannot_be_read_is_named(failing, tmp_path):
    (tmp_path / "proc").mkdir()
    (tmp_path / "sys").mkdir()  # so that its files are taken for copies, and not for pastes
    (tmp_path / "proc/cpuinfo").write_text("processor : 0\nvendor_id : Acme\nflags : lm\n")
    (tmp_path / "proc/meminfo").write_text("MemTotal: 1 kB\n")
    document = cli_json("list", "--from", tmp_path, env=failing(f"{tmp_path}/*/meminfo"))
    assert codes(document, "cpu") == ["read_error"]
