"""The CPU's copy: its machine code, its check, its clock and its memory."""

import ctypes
import json
import platform
import sys
import time
import tracemalloc
from contextlib import closing

import numpy as np
import pytest

from probe_cpu._copy import ThreadedCopy
from probe_cpu._copy_routines import BLOCK, PAGE, routines
from probe_cpu._hooks import enumerate_devices
from probe_cpu._measure import copy_bytes, workloads
from probecore.hookspecs import Budget
from support import need_program, run

MIB = 1 << 20
MEMCPY = {"memcpy": ctypes.memmove}
x86_64 = pytest.mark.skipif(platform.machine() not in ("x86_64", "AMD64"), reason="needs x86-64")

COPY_ONCE = """
import json
from probe_cpu._hooks import enumerate_devices, measure_device
from probecore.hookspecs import Budget

budget = Budget(host_bytes=1 << 22, device_bytes=1 << 22, cache_bytes=1)
workloads = measure_device(enumerate_devices()[0], budget)
copy = next(each for each in workloads if each.metric == "memory_gbps")
print(json.dumps([copy.run(2) > 0, copy.check(2), copy.flags]))
workloads.close()
"""
# PR_SET_MDWE with PR_MDWE_REFUSE_EXEC_GAIN, which is systemd's MemoryDenyWriteExecute.
HARDEN = """
import ctypes, sys
if ctypes.CDLL(None).prctl(65, *map(ctypes.c_ulong, (1, 0, 0, 0))):
    sys.exit(77)
"""


@pytest.fixture(scope="module")
def details():
    return enumerate_devices()[0].details


def budget(memory, cache):
    return Budget(host_bytes=memory, device_bytes=memory, cache_bytes=cache)


def the_copy(offered):
    return next(each for each in offered if each.metric == "memory_gbps")


@x86_64
@pytest.mark.parametrize("vector", ["sse2", "avx", "avx512f"])
@pytest.mark.parametrize("size", [BLOCK, 3 * BLOCK])
def test_each_routine_copies_its_bytes_and_no_others(details, vector, size):
    if vector not in details["isa"]:
        pytest.skip(f"needs {vector}")
    memory = np.empty(2 * size + 4 * BLOCK, np.uint8)
    source = -memory.ctypes.data % PAGE + BLOCK
    target = source + size + BLOCK
    with routines("x86_64", [vector]) as offered:
        assert offered.keys() == {"memcpy", "rep_movsb", "store", "stream", "stream_4pages"}
        for name, routine in offered.items():
            memory[:] = np.random.default_rng(0).integers(0, 256, len(memory))
            expected = memory.copy()
            expected[target : target + size] = memory[source : source + size]
            routine(memory.ctypes.data + target, memory.ctypes.data + source, size)
            assert np.array_equal(memory, expected), name


@pytest.mark.slow
@x86_64
@pytest.mark.linux
@pytest.mark.parametrize("emulated", ["Nehalem", "Haswell", "Haswell,-xsave"])
def test_an_older_cpu_gets_only_instructions_that_it_has(emulated):
    command = [need_program("qemu-x86_64"), "-cpu", emulated, sys.executable, "-c", COPY_ONCE]
    result = run(command, {"OPENBLAS_CORETYPE": None})  # it would suit the host
    assert result.returncode == 0, result.stderr
    assert json.loads(result.stdout) == [True, True, []]


@pytest.mark.linux
def test_without_executable_memory_the_figure_is_a_floor():
    result = run([sys.executable, "-c", HARDEN + COPY_ONCE])
    if result.returncode == 77:
        pytest.skip("needs Linux 6.3")
    assert result.returncode == 0, result.stderr
    assert json.loads(result.stdout) == [True, True, ["floor"]]


@pytest.mark.parametrize(
    "other", [{"architecture": "aarch64", "isa": ["asimd"]}, {"architecture": "x86"}, {"isa": None}]
)
def test_without_machine_code_for_the_cpu_the_figure_is_a_floor(details, other):
    with closing(workloads({**details, **other}, budget(4 * MIB, cache=1))) as offered:
        copy = the_copy(offered)
        assert copy.run(1) > 0
        assert copy.check(1)
        assert (copy.flags, copy.method) == (("floor",), 2)


@pytest.mark.parametrize(
    "spoiled",
    [
        lambda target, source, size: None,
        lambda target, source, size: ctypes.memmove(target + 1, source + 1, size - 1),
        lambda target, source, size: ctypes.memmove(target, source, size - 1),
        lambda target, source, size: ctypes.memmove(target, source + 8, size - 8),
    ],
    ids=["idle", "no head", "no tail", "shifted"],
)
def test_a_wrong_copy_fails_the_check_wherever_the_ring_stands(spoiled):
    with closing(ThreadedCopy(MIB, 1, {"spoiled": spoiled})) as copy:
        for _ in range(200):
            copy.run(1)
            assert not copy.check(1)


def test_one_lost_window_still_fails_the_check_many_laps_later():
    calls = iter(range(1000))

    def forgetful(*arguments):
        return next(calls) == 50 or ctypes.memmove(*arguments)

    with closing(ThreadedCopy(MIB, 1, {"forgetful": forgetful})) as copy:
        copy.run(50)
        assert copy.check(50)
        copy.run(500)
        assert not copy.check(500)


def slow(*arguments):
    time.sleep(0.02)
    ctypes.memmove(*arguments)


@pytest.mark.slow
def test_the_fastest_routine_is_kept():
    with closing(ThreadedCopy(MIB, 1, {"slow": slow, **MEMCPY})) as copy:
        assert copy.fastest == "memcpy"


def test_threads_that_start_and_stop_apart_are_never_credited_with_more_than_they_did():
    with closing(ThreadedCopy(8 * MIB, 16, {"slow": slow})) as copy:
        assert copy.run(3) > 3 * 0.02 * 0.75  # a sleep may end a tick early on Windows


@pytest.mark.parametrize(("cpus", "mib"), [(1, 8), (2, 8), (16, 16), (256, 8), (256, 160)])
def test_any_number_of_threads_copies_within_the_budget(cpus, mib):
    memory = mib * MIB
    tracemalloc.start()
    try:
        size = copy_bytes(cpus, budget(memory, cache=32 * MIB))
        with closing(ThreadedCopy(2 * size, cpus, MEMCPY)) as copy:
            assert copy.run(2) > 0
            assert copy.check(2)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert memory / 2 < peak <= memory


@pytest.mark.parametrize(
    ("cpus", "cache", "mib"),
    [(1, 8, 128), (2, 32, 128), (8, 32, 512), (16, 300, 1200), (64, 256, 2048), (256, 768, 3072)],
)
def test_with_memory_to_spare_the_copy_is_beyond_the_cache(cpus, cache, mib):
    ample = budget(1 << 40, cache * MIB)
    assert 2 * copy_bytes(cpus, ample) // MIB in (mib, mib + 2)
    assert not ample.flags_for(copy_bytes(cpus, ample))
