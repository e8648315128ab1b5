"""Cubins, fatbins, libraries and wheels, against nvcc and cuobjdump."""

import io
import re
import struct
import sysconfig
import zipfile
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from probecore import DeviceProfile, InputError, check, scan
from support import need, need_program, run

KERNELS = Path(__file__).parent / "cuda"
GENCODE = [
    "-gencode=arch=compute_80,code=[sm_80,compute_80]",
    "-gencode=arch=compute_90a,code=sm_90a",
]


def output(*command):
    result = run(command)
    assert result.returncode == 0, result.stderr
    return result.stdout + result.stderr


def cuobjdump(*arguments):
    found = list(Path(sysconfig.get_path("purelib")).glob("nvidia/*/bin/cuobjdump*"))
    return output(need(found, "nvidia-cuda-cuobjdump")[0], *arguments)


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folder, nvcc = tmp_path_factory.mktemp("cuda"), need_program("nvcc")
    source = KERNELS / "kernels.cu"
    output(nvcc, "-c", "-Xcompiler=-fPIC", *GENCODE, source, "-o", folder / "k.o")
    output(nvcc, "-ptx", "-arch=sm_80", source, "-o", folder / "k.ptx")
    output(nvcc, "-fatbin", "--no-compress", *GENCODE, folder / "k.ptx", "-o", folder / "k.fatbin")
    output("cc", "-shared", "-Wl,-soname,libk.so.1", folder / "k.o", "-o", folder / "libk.so")
    output("ar", "rc", folder / "libk.a", folder / "k.o")
    (folder / "hand.ptx").write_bytes((KERNELS / "by_hand.ptx").read_bytes().split(b"\n", 1)[1])
    output(need_program("ptxas"), "-arch=sm_90", folder / "hand.ptx", "-o", folder / "k.cubin")
    return folder


def module(*architectures, size=64, compression=0x8000):
    """A fatbin whose cubins are compressed, so that only its headers matter."""
    entries = b""
    for name in architectures:
        flags = 0x11 | compression | {"a": 0x100000, "f": 0x200000}.get(name[-1], 0)
        kind, number = 1 if name[0] == "p" else 2, int(name.strip("paf"))
        fields = (kind, 0x101, 64, size, 0, 8, number, flags, 9999)
        entries += struct.pack("<HHIQ8xHHI8xQ8xQ", *fields) + bytes(size)
    return struct.pack("<IHHQ", 0xBA55ED50, 1, 16, len(entries)) + entries


def dll(*modules):
    return b"MZ\x90\x00" + bytes(60) + b"".join(modules)


def wheel(members, method=zipfile.ZIP_DEFLATED):
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w", method) as archive:
        for name, data in members.items():
            archive.writestr(name, data)
    return stream.getvalue()


@pytest.mark.slow
@pytest.mark.parametrize("target", ["sm_80", "sm_90", "sm_90a", "sm_100f", "sm_120", "sm_120a"])
def test_cubins_agree_with_ptxas(built, target, tmp_path):
    path = tmp_path / "k.cubin"
    log = output(need_program("ptxas"), "-v", f"-arch={target}", built / "k.ptx", "-o", path)
    reports = re.findall(r"entry function '(\w+)'.*?(Used [^\n]*)", log, re.DOTALL)
    kernels = scan(path)
    assert {kernel.entry_point: kernel.requires.shared_memory_bytes for kernel in kernels} == {
        name: sum(map(int, re.findall(r"(\d+) bytes smem", used))) for name, used in reports
    }
    assert {kernel.requires.targets for kernel in kernels} == {(f"cuda:sm{target[3:]}",)}


def test_a_cubin_gives_required_threads_and_not_bounds(built):
    sizes = {k.entry_point: k.requires.max_workgroup_size for k in scan(built / "k.cubin")}
    assert sizes == {"fixed": (32, 4, 1), "bounded": (0, 0, 0)}


@pytest.mark.parametrize(
    ("abi", "flags", "target"),  # as ptxas 12.8 writes them
    [(7, 0x4B0550, "sm80"), (7, 0x4B0D5A, "sm90a"), (8, 0x600640A, "sm100a")],
)
def test_the_headers_of_cuda_12(built, abi, flags, target):
    data = bytearray((built / "k.cubin").read_bytes())
    data[8], data[48:52] = abi, struct.pack("<I", flags)
    assert scan(bytes(data))[0].requires.targets == (f"cuda:{target}",)


@pytest.mark.parametrize(
    ("file", "name"), [("k.o", None), ("libk.a", None), ("libk.so", "libk.so.1")]
)
def test_host_files_agree_with_cuobjdump(built, file, name):
    cubins = re.findall(r"sm_(\w+)\.cubin", cuobjdump("--list-elf", built / file))
    ptx = re.findall(r"\.version (\S+)\s+\.target sm_(\w+)", cuobjdump("--dump-ptx", built / file))
    [library] = scan(built / file)
    assert library.entry_point == name
    assert library.requires.targets == (
        *(f"cuda:sm{target}" for target in sorted(cubins)),
        *(f"compute_{target}-ptx{version}" for version, target in ptx),
    )


def test_an_uncompressed_fatbin_gives_each_kernel(built):
    found = {kernel.entry_point: kernel.requires for kernel in scan(built / "k.fatbin")}
    assert set(found) == {"plain", "tiled", "calling", "sized_at_launch"}
    assert found["tiled"].shared_memory_bytes == 4224
    assert found["tiled"].targets == scan(built / "k.o")[0].requires.targets


@pytest.mark.parametrize("mode", ["speed", "size"])  # LZ4 and zstd
def test_a_compressed_fatbin_gives_the_same_kernels(built, tmp_path, mode):
    path = tmp_path / "k.fatbin"
    options = ["-fatbin", "-Xfatbin=-compress-all", f"--compress-mode={mode}", *GENCODE]
    output(need_program("nvcc"), *options, built / "k.ptx", "-o", path)
    assert b".nv.shared.tiled" not in path.read_bytes()
    found, plain = (
        {k.entry_point: k.requires for k in scan(file)} for file in (path, built / "k.fatbin")
    )
    assert found == plain


def test_a_fatbin_that_cannot_be_inflated_gives_its_targets():
    [kernel] = scan(module("80", "90"))
    assert (kernel.entry_point, kernel.requires.targets) == (None, ("cuda:sm80", "cuda:sm90"))
    assert "limits of single kernels" in kernel.requires.not_checked


def test_an_empty_module_is_no_target(built, tmp_path):
    (tmp_path / "e.ptx").write_text(".version 8.0\n.target sm_75\n.address_size 64\n")
    output(need_program("nvcc"), "-fatbin", "-arch=sm_75", tmp_path / "e.ptx", "-o", tmp_path / "e")
    [library] = scan(dll((tmp_path / "e").read_bytes(), module("90")))
    assert library.requires.targets == ("cuda:sm90",)


@pytest.mark.parametrize("method", [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED])
def test_a_wheel_gives_each_library_with_cuda_code(built, method):
    members = {
        "p/__init__.py": "",
        "p/libk.so": (built / "libk.so").read_bytes(),
        "p/host.dll": dll(),
        "p/k.dll": dll(module("75", "86", size=1 << 20)),
    }
    assert {k.entry_point: k.requires.targets for k in scan(wheel(members, method))} == {
        "p/libk.so": scan(built / "libk.so")[0].requires.targets,
        "p/k.dll": ("cuda:sm75", "cuda:sm86"),
    }


@pytest.mark.parametrize(
    ("modules", "capability", "answer"),
    [
        ({"80 90": 9, "100a": 1}, (9, 0), "yes"),
        ({"80 90": 1, "100a": 3, "120": 3}, (9, 0), "yes"),
        ({"80": 5, "90a": 6}, (8, 6), "yes"),
        ({"75 80 90": 70, "90a": 500}, (7, 5), "yes"),
        ({"75 120": 3}, (12, 1), "yes"),
        ({"75 120 p120": 3}, (6, 1), "no"),
        ({"80 90": 9, "100a": 1}, (10, 0), "unknown"),
        ({"80": 5, "80 90": 1}, (9, 0), "unknown"),
        ({"75 80 90": 5, "61 75 80 90": 1}, (6, 1), "unknown"),
        ({"75 80 90": 5, "75 p75": 1}, (12, 0), "unknown"),
        ({"90a": 5, "75": 1}, (7, 5), "unknown"),
    ],
)
def test_the_bulk_of_a_library_decides(modules, capability, answer):
    [library] = scan(dll(*(module(*names.split()) * count for names, count in modules.items())))
    details = {"compute_capability": capability, "max_ptx_version": (9, 0)}
    profile = DeviceProfile(backend="cuda", kernel_formats=("cuda",), details=details)
    assert check(library, profile).answer == answer


def on(capability, kernel, cuda="13.0"):
    details = {"compute_capability": capability, "cuda_version": cuda}
    return check(kernel, DeviceProfile(backend="cuda", kernel_formats=("cuda",), details=details))


@pytest.mark.parametrize(
    ("odd", "capability", "answer"),
    [
        (["75 80"], (9, 0), "unknown"),
        (["80"], (9, 0), "unknown"),
        (["75 90"], (8, 6), "unknown"),
        (["75 80", "90a"], (9, 0), "unknown"),
        (["80", "90a"], (9, 0), "yes"),  # each has its own
        (["80 90"], (7, 5), "yes"),  # it needs a newer card
        (["100a"], (9, 0), "yes"),
    ],
)
def test_a_module_that_lacks_the_card_is_shown(odd, capability, answer):
    common = module("75", "80", "90") * 6
    [library] = scan(dll(common, *(module(*names.split()) for names in odd)))
    verdict = on(capability, library)
    assert verdict.answer == answer
    said = verdict.notes[0] if verdict else verdict.unknown[0].fix
    assert f"module at byte {64 + len(common)}" in said


def test_nvidias_libraries_choose_among_their_modules():
    data = dll(module("75", "80", "90") * 10, module("75") * 2)
    found = {k.member: on((9, 0), k) for k in scan(wheel({"cudnn64_9.dll": data, "a.dll": data}))}
    assert (found["cudnn64_9.dll"].answer, found["a.dll"].answer) == ("yes", "unknown")
    assert "Passed over 2 of 12 modules" in found["cudnn64_9.dll"].notes[0]
    few = dll(module("80", "90") * 30, module("75", "80", "90"))
    libraries = scan(wheel({"cudnn64_9.dll": few, "a.dll": few}))
    assert [on((7, 5), library).answer for library in libraries] == ["yes", "unknown"]


def test_zstd_needs_the_driver_of_cuda_12_4():
    [library] = scan(dll(module("80", "90")))
    assert [on((9, 0), library, cuda).answer for cuda in ("12.3", "12.4")] == ["no", "yes"]
    assert "needs driver 550" in on((9, 0), library, "12.3").missing[0].fix
    [mixed] = scan(dll(module("80", "90", compression=0x2000), module("90")))
    assert [on(card, mixed, "12.3").answer for card in [(8, 0), (9, 0)]] == ["yes", "unknown"]


def test_a_cubin_needs_a_driver_of_its_toolkits_major_version(built):
    kernel = scan(built / "k.cubin")[0]
    [item] = on((9, 0), kernel, "12.9").missing
    assert item.fix.startswith("Built for CUDA 13, which needs driver 580")
    data = bytearray((built / "k.cubin").read_bytes())
    data[8], data[20], data[48:52] = 7, 129, struct.pack("<I", 0x5A055A)  # as ptxas 12.9 writes
    verdicts = [on((9, 0), scan(bytes(data))[0], cuda) for cuda in ("11.8", "12.0", "12.9")]
    assert [verdict.answer for verdict in verdicts] == ["no", "yes", "yes"]
    assert set(verdicts[1].not_checked) - set(verdicts[2].not_checked) == {
        "features newer than the driver's CUDA 12.0"
    }


@pytest.mark.parametrize("shift", range(-12, 4))
def test_a_fatbin_is_found_across_reads_and_after_a_false_start(shift):
    data = dll(module("80")[:8]).ljust(4096 + shift, b"\xff") + module("90")
    assert scan(data)[0].requires.targets == ("cuda:sm90",)


@pytest.mark.parametrize("file", ["k.cubin", "k.fatbin", "libk.so"])
def test_a_truncated_file_is_refused(built, file):
    data = (built / file).read_bytes()
    for size in (4, 20, 70, len(data) // 2):
        with pytest.raises(InputError, match="truncated"):
            scan(data[:size])


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (dll, "no kernel code"),
        (lambda: wheel({"a.py": ""}), "no kernel code"),
        (lambda: wheel({"a.py": ""})[:-9], "damaged or truncated"),
        (lambda: wheel({"a.dll": dll(module("80"))[:-9]}), "a.dll: the fatbin is truncated"),
        (lambda: wheel({"a.dll": dll()}, zipfile.ZIP_BZIP2), "unpack it first"),
        (lambda: wheel({"a.dll": dll(bytes(65 << 20))}), "100 times"),
        (lambda: dll(module(*map(str, range(10, 200)))), "128 targets"),
    ],
)
def test_bad_input_names_its_cause(make, message):
    with pytest.raises(InputError, match=message):
        scan(make())


def test_a_truncated_member_is_named():
    whole = dll(module("80"))
    with pytest.raises(InputError, match=r"a\.dll: the fatbin is truncated.*at byte 64"):
        scan(wheel({"a.dll": whole[:-9], "b.dll": whole}))


@pytest.mark.parametrize("file", ["k.cubin", "k.fatbin", "libk.so", "wheel"])
@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.lists(st.tuples(st.integers(-1500, 200), st.integers(0, 255)), max_size=8))
def test_damage_gives_kernels_or_an_input_error(built, file, changes):
    sample = wheel({"a.dll": dll(module("80"))}) if file == "wheel" else (built / file).read_bytes()
    data = bytearray(sample)
    for position, value in changes:
        data[position % len(data)] = value
    try:
        assert scan(data)
    except InputError:
        assert changes
