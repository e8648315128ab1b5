"""The CPU's row, and memory that a device shares with the host."""

import json
import os
import sys
import textwrap
import time
from pathlib import Path

import psutil
import pytest

import probecore
from probecore._host.cpu_times import CpuTime, Quota
from probecore._status.load import LoadMeter, Sample, utilization
from probecore._status.monitor import Monitor
from support import need, run

MIB, GIB = 1 << 20, 1 << 30
MEMINFO = f"MemTotal: {64 * MIB} kB\nMemAvailable: {48 * MIB} kB\n"
V1_NO_LIMIT = 9223372036854771712


def python_with(mounts, code):
    """What `code` prints as JSON, where each path in `mounts` is replaced by its value."""
    prefix = ["unshare", "--map-root-user", "--mount"]
    need(run([*prefix, "true"]).returncode == 0, "permission to create namespaces")
    script = "".join(f"mount --bind {ours} {place}; " for place, ours in mounts.items())
    command = [sys.executable, "-c", textwrap.dedent(code)]
    result = run([*prefix, "sh", "-ec", script + 'exec "$@"', "sh", *command])
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


def in_cgroups(folder, membership, files, code, top="/"):
    """`files` lie below a mount that shows the group `top`."""
    controllers = membership.split(":")[1]
    kind = f"cgroup cgroup rw,{controllers}" if controllers else "cgroup2 cgroup2 rw"
    texts = {f"the groups/{name}": text for name, text in files.items()} | {
        "proc/meminfo": MEMINFO,
        "proc/self/cgroup": membership,
        "proc/self/mountinfo": rf"40 36 0:36 {top} {folder}/the\040groups rw - {kind}",
    }
    for name, text in texts.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(f"{text}\n")
    return python_with({"/proc": folder / "proc"}, code)


def v2(group, limit, used, high=None, **stats):
    lines = "\n".join(f"{name} {gib * GIB}" for name, gib in stats.items())
    sizes = {"max": limit, "high": high, "current": used}
    files = {name: "max" if gib is None else gib * GIB for name, gib in sizes.items()}
    return {f"{group}memory.{name}": text for name, text in (files | {"stat": lines}).items()}


def v1(group, limit, used, **stats):
    return {
        f"{group}memory.limit_in_bytes": limit * GIB if limit else V1_NO_LIMIT,
        f"{group}memory.usage_in_bytes": used * GIB,
        f"{group}memory.stat": "\n".join(f"{name} {gib * GIB}" for name, gib in stats.items()),
    }


CACHE = {"active_file": 3, "inactive_file": 2, "slab_reclaimable": 1}
# The membership, the group at the mount point, the files, and the total and free GiB.
CGROUPS = {
    "no limit": ("0::/a", "/", v2("a/", None, 9), (64, 48)),
    "cache is free": ("0::/", "/", v2("", 8, 8, file=5, **CACHE), (8, 6)),
    "tmpfs is not": ("0::/", "/", v2("", 8, 7, file=6, shmem=6, inactive_anon=6), (8, 1)),
    "a full parent": ("0::/a/b", "/", v2("a/", 16, 15) | v2("a/b/", 8, 1), (8, 1)),
    "a parent's limit": ("0::/a/b", "/", v2("a/", 16, 4) | v2("a/b/", None, 1), (16, 12)),
    "high": ("0::/", "/", v2("", 16, 1, high=4), (4, 3)),
    "past high": ("0::/", "/", v2("", 16, 5, high=4), (4, 0)),
    "a full host": ("0::/", "/", v2("", 128, 1), (64, 48)),
    "a hidden use": ("0::/", "/", {"memory.max": 8 * GIB}, (8, None)),
    "a path of the host's": ("0::/system.slice/docker-1.scope", "/", v2("", 8, 1), (8, 7)),
    "v1 with no limit": ("4:memory:/a", "/", v1("a/", None, 9), (64, 48)),
    "v1 in docker": (
        "4:memory:/docker/1/job",
        "/docker/1",
        v1("", 8, 7, active_file=0, total_active_file=2) | v1("job/", 6, 1),
        (6, 3),
    ),
    "v1 below a hidden parent": (
        "4:memory:/pod/1",
        "/pod/1",
        v1("", None, 1, hierarchical_memory_limit=4),
        (4, 3),
    ),
    "v1 without hierarchy": (
        "4:memory:/a",
        "/",
        v1("", 2, 2) | {"memory.use_hierarchy": 0} | v1("a/", 8, 1),
        (8, 7),
    ),
}
ROOM = "import json; from probecore._host import memory; print(json.dumps(memory.room()))"


@pytest.mark.linux
@pytest.mark.parametrize("case", CGROUPS)
def test_memory_within_cgroups(case, tmp_path):
    membership, top, files, sizes = CGROUPS[case]
    expected = [gib and gib * GIB for gib in sizes]
    assert in_cgroups(tmp_path, membership, files, ROOM, top) == expected


@pytest.fixture
def real_cgroup():
    """A group below our own, which therefore stays within our limits."""
    rows = (line.split(":", 2) for line in Path("/proc/self/cgroup").read_text().splitlines())
    own = next((group for _, names, group in rows if names == "memory"), None)
    folder = Path(f"/sys/fs/cgroup/memory{own}/probecore-test-{os.getpid()}")
    try:
        folder.mkdir()
    except OSError:
        pytest.skip("needs the right to make a cgroup of version 1")
    yield folder
    folder.rmdir()


@pytest.mark.slow
@pytest.mark.linux
def test_the_kernel_grants_what_is_called_free(real_cgroup, tmp_path):
    (real_cgroup / "memory.limit_in_bytes").write_text(str(256 * MIB))
    code = f"""
        import os, probecore
        held = b"x" * {64 * MIB}
        with open({str(tmp_path / "cached")!r}, "wb+", buffering=0) as file:
            for _ in range(100):
                file.write(bytes({MIB}))
            os.fsync(file.fileno())
            for _ in range(3):  # which makes it active
                file.seek(0)
                while file.read({MIB}):
                    pass
        row = probecore.status("cpu")["cpu:0"]
        more = b"x" * (row.free_memory_bytes - {24 * MIB})
        print(row.total_memory_bytes, row.free_memory_bytes)
    """
    enter = f'echo $$ > {real_cgroup}/cgroup.procs; exec "$@"'
    result = run(["sh", "-ec", enter, "sh", sys.executable, "-c", textwrap.dedent(code)])
    assert result.returncode == 0, result.stderr
    total, free = map(int, result.stdout.split())
    assert total == 256 * MIB and free < 192 * MIB
    if run(["stat", "-fc%T", tmp_path]).stdout.strip() != "tmpfs":
        assert free > 128 * MIB


@pytest.mark.linux
def test_a_limit_on_address_space():
    result = run(
        ["sh", "-ec", f'ulimit -v {MIB // 2}; exec "$@"', "sh", sys.executable, "-c", ROOM]
    )
    assert 0 < json.loads(result.stdout)[1] < GIB // 2


def test_the_cpu_and_software_devices(plugins):
    body = f"return [make(0, kind='software', total_memory_bytes={MIB}), make(1, kind='software')]"
    plugins.enumerating("soft", body)
    rows = probecore.status(["cpu", "soft"])
    cpu, small, unsized = rows["cpu:0"], rows["soft:0"], rows["soft:1"]
    assert 0 < cpu.free_memory_bytes <= cpu.total_memory_bytes <= psutil.virtual_memory().total
    assert (small.total_memory_bytes, small.free_memory_bytes) == (MIB, MIB)
    assert MIB < unsized.free_memory_bytes <= unsized.total_memory_bytes
    assert all(0 <= row.utilization <= 1 for row in rows)


def test_only_shared_memory_is_bounded_by_the_hosts(plugins):
    huge = 1 << 44
    body = f"""
        sharing = enumerate([True, False, None])
        return [make(i, total_memory_bytes={huge}, shares_host_memory=s) for i, s in sharing]
    """
    hook = f"""
        @hookimpl
        def device_status(device):
            return probecore.DeviceStatus(free_memory_bytes={2 * huge})
    """
    plugins.enumerating("acme", body, hook)
    shared, *own = (row.free_memory_bytes for row in probecore.status("acme"))
    assert 0 < shared <= psutil.virtual_memory().total and own == [huge, huge]


def sample(at, idle, quota=None):
    cpus = {cpu: CpuTime(seconds, at) for cpu, seconds in enumerate(idle)}
    return Sample(at, cpus, {"group": quota} if quota else {}, {}, {}, 0)


@pytest.mark.parametrize(
    ("idle", "quota", "own", "expected"),
    [
        ([1, 1, 1, 0], None, 0, 0.25),
        ([1, 1, 1, 0], None, 1, 0),
        ([0, 0], None, 0, 1),
        ([0.5] * 64, Quota(2, 0), 0, 0),  # others on a large host leave the quota alone
        ([0.5] * 64, Quota(2, 1.5), 0, 0.75),
        ([0.5] * 64, Quota(2, 1.5), 1, 0.25),
        ([0] * 63 + [0.5], Quota(2, None), 0, 0.75),
        ([1, 0], Quota(8, 0), 0, 0.5),
    ],
)
def test_load_is_a_share_of_what_may_be_used(idle, quota, own, expected):
    before = sample(0, [0] * len(idle), quota and quota._replace(used=0))
    assert utilization(before, sample(1, idle, quota), own, None) == expected


def test_counters_that_stand_still_tell_nothing():
    before = sample(1, [0.5])
    assert utilization(before, before._replace(at=2), 0, None) is None


def test_a_window_that_is_too_short_gives_nothing():
    meter = LoadMeter()
    assert meter.read(None) is not None
    start = time.perf_counter()
    readings = [meter.read(None) for _ in range(5)]
    windows = (time.perf_counter() - start) // 0.05 + 1
    assert len(readings) - readings.count(None) <= windows


@pytest.mark.linux
@pytest.mark.parametrize(
    ("membership", "files"),
    [
        ("0::/a", {"cpu.max": "150000 100000", "a/cpu.max": "max 100000"}),
        ("2:cpu,cpuacct:/a", {"cpu.cfs_quota_us": 150000, "a/cpu.cfs_quota_us": -1}),
    ],
)
def test_quotas(membership, files, tmp_path):
    more = {"cpu.cfs_period_us": 100000, "cpuacct.usage": 7 * 10**9}
    if membership.startswith("0"):
        more = {"cpu.stat": "usage_usec 7000000"}
    code = "import json, probecore._host.cpu_times as c; print(json.dumps([*c.quotas().values()]))"
    assert in_cgroups(tmp_path, membership, files | more, code) == [[1.5, 7]]


@pytest.mark.slow
@pytest.mark.linux
def test_load_counts_our_cpus_and_not_our_workers(plugins, tmp_path):
    """The made-up counters call our one CPU busy throughout, and all the others idle."""
    burn = "end = time.process_time() + 0.3\nwhile time.process_time() < end: pass"
    plugins.enumerating(
        "acme", "return [make()]", f"@hookimpl\ndef device_status(device):\n    exec({burn!r})"
    )
    (stat := tmp_path / "stat").touch()
    code = f"""
        import json, os, subprocess, sys, time, probecore
        from probecore._status.monitor import Monitor
        os.sched_setaffinity(0, [ours := max(os.sched_getaffinity(0))])
        def count(n):
            times = lambda cpu: f"{{n}} 0 0 0" if cpu == ours else f"0 0 0 {{n}}"
            lines = (f"cpu{{cpu}} {{times(cpu)}} 0 0 0 0 0 0" for cpu in range(ours + 9))
            open({str(stat)!r}, "w").write("\\n".join(lines))
        count(0)
        inventory, start = probecore.probe(["cpu", "acme"]), time.perf_counter()
        with Monitor(inventory) as monitor:
            count(100)
            first, seconds = monitor.read()["cpu:0"], time.perf_counter() - start
            program = "import time\\n" + {burn!r} + "\\nprint(flush=True); input()"
            child = subprocess.Popen([sys.executable, "-c", program], stdin=-1, stdout=-1)
            child.stdout.readline()
            count(200)
            second = monitor.read([inventory["cpu:0"]])["cpu:0"]
            child.communicate(b"\\n")
        print(json.dumps([first.utilization, seconds, second.utilization]))
    """
    with_a_worker, seconds, with_a_stranger = python_with({"/proc/stat": stat}, code)
    assert with_a_worker <= 1 - 0.28 / seconds + 0.01
    assert with_a_stranger >= 0.6


def test_a_monitor_can_be_read_again():
    with Monitor(probecore.probe("cpu")) as monitor:
        monitor.read()
        time.sleep(0.11)
        assert 0 <= monitor.read()["cpu:0"].utilization <= 1
