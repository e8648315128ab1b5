"""`check --verify` on the fake NVIDIA driver, which judges code by the words in it."""

import random
import re
import zipfile

import pytest

from loading import LOADED, cause, nvcc, ptx, verify, was_left_alone
from probe_cuda._fatbins import fatbins_in
from probecore._containers.source import source_of_bytes, source_of_file
from support import need_program, run

pytestmark = pytest.mark.slow


@pytest.fixture
def machine(nvidia, tmp_path):
    def environment(*gpus, **settings):
        return nvidia(*gpus or [{}], runs_kernels=1, load_log=tmp_path / "log", **settings)

    return environment


def calls(folder):
    """The card and the process of each load."""
    return [tuple(line.split()) for line in (folder / "log").read_text().splitlines()]


def write(folder, **texts):
    for name, text in texts.items():
        (folder / f"{name}.ptx").write_text(text)
    return [folder / f"{name}.ptx" for name in texts]


def test_each_fault_costs_one_kernel(machine, tmp_path):
    files = write(
        tmp_path,
        many=ptx("a", "b", "fake_absent", "c"),
        refused=ptx("fake_refuse", "beside"),
        too_new=ptx("fake_abort", target="sm_90"),
        aborts=ptx("fake_abort"),
        full=ptx("fake_full"),
        last=ptx("z"),
    )
    rows = verify("cuda", *files, "cuda:sm80", env=machine() | {"CUDA_MODULE_LOADING": "LAZY"})
    for name in [("many.ptx", "a"), ("many.ptx", "c"), "last.ptx"]:
        assert rows[name]["answer"] == "yes" and LOADED in rows[name]["notes"], rows[name]
    for name, answer, words in [
        (("many.ptx", "fake_absent"), "no", "CUDA_ERROR_NOT_FOUND"),
        (("refused.ptx", "beside"), "no", "INVALID_PTX (218); ptxas application ptx input, line 4"),
        ("aborts.ptx", "no", "fake jit: assertion failed"),
        ("full.ptx", "unknown", "CUDA_ERROR_OUT_OF_MEMORY"),
    ]:
        assert rows[name]["answer"] == answer and words in cause(rows[name]), rows[name]
    assert (rows["too_new.ptx"]["answer"], cause(rows["too_new.ptx"])) == ("no", "")
    assert rows["cuda:sm80"]["answer"] == "yes" and not was_left_alone(rows["cuda:sm80"])
    # One load for each file that may run, and a new worker only after a fault.
    assert (len(calls(tmp_path)), len(set(calls(tmp_path)))) == (5, 3)


@pytest.mark.linux
def test_a_hang_is_unknown(machine, tmp_path):
    files = write(tmp_path, hangs=ptx("fake_hang"), good=ptx("k"))
    rows = verify("cuda", *files, "--timeout", 4, env=machine())
    assert [rows[file.name]["answer"] for file in files] == ["unknown", "yes"], rows
    assert "gave no answer within the timeout of 4 s" in cause(rows["hangs.ptx"])


@pytest.mark.linux
def test_each_class_that_was_asked_loads_it_once(machine, tmp_path):
    small, big = {"cc_major": 7, "cc_minor": 5}, {"cc_major": 9, "cc_minor": 0}
    env = machine(small, big, big, small, {}) | {"CUDA_VISIBLE_DEVICES": "3,2,1,4"}
    devices = ["--device=cuda:0", "--device=cuda:1", "--device=cuda:2"]
    rows = verify("cuda", *write(tmp_path, k=ptx("k")), *devices, env=env)
    assert all(LOADED in row["notes"] for row in rows.values()), rows
    assert [card for card, _ in calls(tmp_path)] == ["3", "2"]


@pytest.mark.linux
@pytest.mark.parametrize("fault", ["2", "abort"])
def test_a_card_without_a_context_gives_unknown_and_its_twin_stands_in(machine, tmp_path, fault):
    broken = {"fault": f"cuDevicePrimaryCtxRetain:{fault}"}
    env = machine(broken, {}, broken | {"cc_major": 9, "cc_minor": 0})
    rows = verify("cuda", *write(tmp_path, k=ptx("k")), env=env)
    assert LOADED in rows["k.ptx", "cuda:1"]["notes"], rows
    alone = rows["k.ptx", "cuda:2"]
    assert alone["answer"] == "unknown" and re.search("OUT_OF_MEMORY|SIGABRT", cause(alone)), alone


@pytest.mark.linux
def test_a_card_that_crashes_while_it_is_listed_is_left_out(machine, tmp_path):
    env = machine({"fault": "cuDeviceGetName:segv"}, {})
    rows = verify("cuda", *write(tmp_path, k=ptx("k")), env=env)
    assert LOADED in rows["k.ptx", "cuda:1"]["notes"], rows
    assert [card for card, _ in calls(tmp_path)] == ["1"]


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    """Libraries of real fatbins, and one that nvcc links from relocatable code."""
    folder = tmp_path_factory.mktemp("built")
    modules = {"good": "80", "fake_refuse": "80", "fake_abort": "80", "hopper": "90a"}
    for name, number in modules.items():
        (folder / "k.ptx").write_text(ptx(name, target=f"sm_{number}"))
        target = f"-gencode=arch=compute_{number},code=compute_{number}"
        nvcc(folder, "-fatbin", "--no-compress", target, "k.ptx", "-o", name)
    for library, names in {
        "libgood.so": ["good"] * 8,
        "libmixed.so": ["good", "fake_abort", "fake_refuse", "good"],
        "libbad.so": ["fake_refuse"] * 2,
        "libfast.so": ["good", "good", "hopper"],
    }.items():
        lines = ['.section .nv_fatbin,"a"', *(f'.balign 8\n.incbin "{name}"' for name in names)]
        (folder / "k.s").write_text("\n".join(lines) + "\n")
        result = run([need_program("cc"), "-shared", "k.s", "-o", library], cwd=folder)
        assert result.returncode == 0, result.stderr
    (folder / "k.cu").write_text("__global__ void k(int *p) { *p = 1; }")
    nvcc(folder, "-dc", "-arch=sm_80", "-Xcompiler=-fPIC", "k.cu", "-o", "unlinked.o")
    nvcc(folder, "-shared", "-arch=sm_80", "unlinked.o", "-o", "liblinked.so")
    assert run([need_program("ar"), "rc", "unlinked.a", "unlinked.o"], cwd=folder).returncode == 0
    return folder


@pytest.mark.linux
def test_a_library_is_judged_by_its_modules(machine, built, tmp_path):
    with zipfile.ZipFile(tmp_path / "demo.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        for name in ("libgood.so", "libmixed.so", "libbad.so"):
            archive.write(built / name, f"demo/{name}")
        archive.write(built / "fake_refuse", "demo/loose.fatbin")
    files = [built / name for name in ("libfast.so", "liblinked.so", "good")]
    rows = verify("cuda", tmp_path / "demo.zip", *files, env=machine())
    assert {name: row["answer"] for name, row in rows.items() if isinstance(name, str)} == {
        **dict.fromkeys(["libgood.so", "liblinked.so", "good"], "yes"),
        **dict.fromkeys(["libbad.so", "loose.fatbin"], "no"),
        "libmixed.so": "unknown",
        "libfast.so": "yes",
    }, rows
    assert "The driver loaded all 8 modules." in rows["libgood.so"]["notes"]
    assert LOADED in rows["liblinked.so"]["notes"] and LOADED in rows["good"]["notes"]

    aborting = (built / "libmixed.so").read_bytes().index((built / "fake_abort").read_bytes())
    assert f"refused 2 of 4 modules (the module at byte {aborting}, " in cause(rows["libmixed.so"])
    assert "The driver loaded 2 of 4 modules." in rows["libmixed.so"]["notes"]
    hopper = (built / "libfast.so").read_bytes().index((built / "hopper").read_bytes())
    assert f"1 of 3 modules, from the module at byte {hopper}" in str(rows["libfast.so"]["notes"])


@pytest.mark.linux
def test_what_was_not_tried_in_time_is_said(machine, built):
    env = machine({"cc_major": 8}, load_ms=600)
    row = verify("cuda", built / "libgood.so", "--timeout", 4, env=env)["libgood.so"]
    (loaded,) = re.findall(r"loaded (\d) of 8 modules", " ".join(row["notes"]))
    left = f"loading {8 - int(loaded)} of 8 modules, for lack of time (raise --timeout)"
    assert row["answer"] == "yes" and left in row["not_checked"], row


@pytest.mark.linux
def test_a_library_that_must_be_linked_anew_is_not_refused(machine, built):
    """Its only PTX is relocatable, and the module that nvcc linked is for an older GPU."""
    row = verify("cuda", built / "liblinked.so", env=machine({"cc_major": 9}))["liblinked.so"]
    assert was_left_alone(row) and "linking its relocatable code at run time" in row["not_checked"]


@pytest.mark.linux
def test_relocatable_code_is_not_handed_over(built):
    found = {
        name: len(fatbins_in(source_of_file(str(built / name))))
        for name in ("unlinked.o", "unlinked.a", "liblinked.so")
    }
    assert found == {"unlinked.o": 0, "unlinked.a": 0, "liblinked.so": 1}


@pytest.mark.linux
def test_only_whole_fatbins_come_out_of_a_damaged_library(built):
    chance = random.Random(1)
    for name in ("liblinked.so", "unlinked.a"):
        whole = (built / name).read_bytes()
        for _ in range(200):
            data = bytearray(whole[: chance.choice([len(whole), chance.randrange(1, len(whole))])])
            for _ in range(50):
                data[chance.randrange(len(data))] = chance.randrange(256)
            for fatbin in fatbins_in(source_of_bytes(bytes(data))):
                assert fatbin.offset + fatbin.size <= len(data)
