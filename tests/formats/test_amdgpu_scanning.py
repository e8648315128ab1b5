"""AMD's and Intel's code from real compilers, held against LLVM's own tools."""

import random
import re
import struct
import tracemalloc
import zipfile

import pytest

import probecore
from amd_code import (
    bundle_of,
    bus,
    chip,
    code_object,
    compressed,
    hip,
    library,
    tool,
    with_sections,
)
from probecore import InputError, check
from probecore._check.cards import stand_ins
from probecore._formats.amdgpu import processors
from probecore._formats.amdgpu.header import read_header
from support import cli

pytestmark = pytest.mark.linux

TARGETS = ["gfx90a:xnack+", "gfx1100", "gfx12-generic"]
TOKENS = tuple(f"rocm:{name}" for name in TARGETS)
HIP_V4 = "hipv4-amdgcn-amd-amdhsa--"


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folder = tmp_path_factory.mktemp("amd")
    hip(folder / "plain.hipfb", TARGETS, "--cuda-device-only")
    hip(folder / "whole.o", TARGETS, "-fPIC")
    hip(folder / "packed.o", TARGETS, "-fPIC", "--offload-compress", kernel="other")
    hip(folder / "narrow.o", ["gfx1100"], "-fPIC", kernel="narrow")
    code_object(folder / "k.hsaco", "gfx1100")
    return folder


def only(subject):
    (kernel,) = probecore.scan(subject)
    return kernel


def answers(kernel, *names):
    return [check(kernel, chip(name)).answer for name in names]


def listed_by_clang(path):
    ids = tool("clang-offload-bundler-22", "--list", "--type=o", f"--input={path}")
    return {f"rocm:{name}" for name in re.findall(r"amdhsa--(\S+)", ids)}


@pytest.mark.slow
def test_every_processor_has_llvms_name(built, tmp_path):
    """llvm-readelf names the flags of each copy."""
    data, paths = bytearray((built / "k.hsaco").read_bytes()), []
    for data[48] in range(0x20, 0x60):
        paths.append(tmp_path / f"{data[48]}.co")
        paths[-1].write_bytes(data)
    lines = re.findall(r"Flags: .*", tool("llvm-readelf-22", "-h", *paths))
    for path, line in zip(paths, lines, strict=True):
        target = read_header(path.read_bytes()).target
        ours = [target.processor] if target else []
        assert re.findall(r"gfx[\w-]+", line) == ours or ours in (["gfx940"], ["gfx941"])


@pytest.mark.slow
def test_the_table_of_modes_and_limits_is_llvms(tmp_path):
    def compiles(target, **more):
        try:
            return bool(code_object(tmp_path / "k.o", target, link=False, **more))
        except AssertionError:
            return False

    for name in ("gfx803", "gfx900", "gfx908", "gfx950", "gfx1012", "gfx1201"):
        modes = [mode for mode in processors.FEATURES if compiles(f"{name}:{mode}+")]
        assert processors.features_of(name) == modes
        floats = processors.lds_bytes(name) // 4
        assert compiles(name, floats=floats) and not compiles(name, floats=floats + 1)


@pytest.mark.parametrize(
    ("version", "clang", "modes"),
    [
        (2, "clang-15", ":sramecc-:xnack+"),
        (3, "clang-15", ":sramecc+:xnack-"),
        (4, "clang-22", ":xnack+"),
        (5, "clang-22", ":sramecc-"),
        (6, "clang-22", ""),
    ],
)
def test_a_code_object_gives_each_kernel(tmp_path, version, clang, modes):
    option = f"-mcode-object-version={version}"
    path = code_object(tmp_path / "k.co", f"gfx906{modes}", option, clang=clang)
    tiled, plain = probecore.scan(path)
    assert (tiled.entry_point, plain.entry_point, tiled.language) == ("tiled", "plain", "amdgpu")
    needs = tiled.requires
    assert needs.targets == (f"rocm:gfx906{modes}",)
    assert (needs.shared_memory_bytes, needs.max_workgroup_size) == (1200, (16, 4, 2))
    assert needs.subgroup_sizes == (64,) and plain.requires.workgroup_invocations == 0
    assert needs.features == (set() if version in (4, 5) else {f"rocm:code-object:{version}"})
    # An old bundle's id has no modes, though its code does.
    old = bundle_of({"hip-amdgcn-amd-amdhsa-gfx906": path.read_bytes()})
    if version < 4:
        assert only(with_sections(tmp_path / "old.so", {".hip_fatbin": old})).requires.targets == (
            needs.targets
        )


def test_a_processor_newer_than_our_table_is_named_by_the_metadata(built):
    data = bytearray((built / "k.hsaco").read_bytes().replace(b"--gfx1100", b"--gfx1310"))
    data[48] = 0x7E
    assert probecore.scan(bytes(data))[0].requires.targets == ("rocm:gfx1310",)


@pytest.mark.parametrize("version", ["2", "3"])
def test_clangs_compressed_bundles_equal_the_plain_one(built, tmp_path, version):
    options = "--cuda-device-only", "--offload-compress"
    path = hip(tmp_path / "k.hipfb", TARGETS, *options, COMPRESSED_BUNDLE_FORMAT_VERSION=version)
    assert path.read_bytes()[:5] == b"CCOB" + bytes([int(version)])
    kernel = only(path)
    assert kernel.requires == only(built / "plain.hipfb").requires
    assert set(kernel.requires.targets) == listed_by_clang(path) == set(TOKENS)
    assert (kernel.entry_point, kernel.requires.shared_memory_bytes) == ("scale", 1024)
    assert answers(kernel, "gfx1100", "gfx1201", "gfx90a", "gfx1103") == [
        *("yes", "yes", "unknown", "no")
    ]


@pytest.mark.parametrize("method", ["zlib", "zstd"])
@pytest.mark.parametrize("version", [1, 2, 3])
def test_every_compression_is_read_to_its_end(built, tmp_path, version, method):
    first = compressed((built / "plain.hipfb").read_bytes(), version, method)
    (tmp_path / "first").write_bytes(first)
    assert set(only(first).requires.targets) == listed_by_clang(tmp_path / "first")
    second = bundle_of({f"{HIP_V4}gfx1100": (built / "k.hsaco").read_bytes()})
    (shortfall,) = check(only(first + bytes(5) + second), chip("gfx1201")).unknown
    assert f"the bundle at byte {len(first) + 5} is only for gfx1100" in shortfall.fix


def test_every_kind_of_library_gives_one_result(built, tmp_path):
    objects = built / "whole.o", built / "packed.o"
    tool("llvm-ar-22", "rc", tmp_path / "libk.a", *objects)
    windows = hip(tmp_path / "k.obj", TARGETS, "--target=x86_64-pc-windows-msvc")
    tool("llvm-ar-22", "rc", tmp_path / "static.lib", windows)
    link = "/dll", "/noentry", "/nodefaultlib", "/force:unresolved", f"/out:{tmp_path}/k.dll"
    tool("lld-link-22", *link, windows)
    library(tmp_path / "libk.so", *objects)
    for path in (
        *objects,
        *(tmp_path / name for name in ("libk.a", "libk.so", "static.lib", "k.dll")),
    ):
        kernel = only(path)
        assert kernel.requires.targets == TOKENS, path
        assert answers(kernel, "gfx1100", "gfx1103") == ["yes", "no"], path


def test_a_bundle_that_lacks_the_card_is_named(built, tmp_path):
    tool("llvm-ar-22", "rc", tmp_path / "libk.a", built / "whole.o", built / "narrow.o")
    kernel = only(tmp_path / "libk.a")
    assert answers(kernel, "gfx1100", "gfx1201", "gfx1103") == ["yes", "unknown", "no"]
    assert "(in narrow.o) is only for gfx1100" in check(kernel, chip("gfx1201")).unknown[0].fix
    assert check(kernel, chip("gfx1103")).unknown == ()


def test_a_generic_bundle_or_an_empty_one_leaves_no_gap(built, tmp_path):
    generic = hip(tmp_path / "generic.o", ["gfx11-generic"], "-fPIC")
    empty = hip(tmp_path / "empty.o", ["gfx906"], "-fPIC", "-DX", kernel=None)
    kernel = only(library(tmp_path / "libk.so", built / "narrow.o", generic, empty))
    assert answers(kernel, "gfx1100", "gfx1103", "gfx906") == ["yes", "unknown", "no"]


def test_the_hip_that_a_library_links_is_a_need(built, tmp_path):
    runtime = library(tmp_path / "hip.so", "-xc", "/dev/null", "-Wl,-soname,libamdhip64.so.7")
    inputs = built / "narrow.o", "-Wl,--no-as-needed", runtime
    old = chip("gfx1100", "6.3.42134", targets=["rocm:gfx1100"])
    (shortfall,) = check(only(library(tmp_path / "a.so", *inputs)), old).missing
    assert "Built for ROCm 7" in shortfall.fix and "6.3.42134" in shortfall.fix
    bundling = library(tmp_path / "b.so", *inputs, "-Wl,-rpath,$ORIGIN/lib")
    assert check(only(bundling), old).answer == "unknown"


def test_code_that_cannot_be_read_is_named(built, tmp_path):
    plain, registered = (built / "plain.hipfb").read_bytes(), {".hipFatBinSegment": bytes(24)}
    portable = bundle_of({"hip-spirv64-amd-amdhsa--amdgcnspirv": b"\x03\x02\x23\x07" * 8})
    (tmp_path / "blas_gfx1100.kpack").write_bytes(b"KPAK" + struct.pack("<IQ", 1, 16))
    sections = {
        ".kpack files": {**registered, ".rocm_kpack_ref": b"../.kpack/blas_@GFXARCH@.kpack"},
        ".hip_fatbin is empty": {**registered, ".hip_fatbin": bytes(8192)},
        "amdgcnspirv": {".hip_fatbin": portable},
        "no kind of offload bundle": {".hip_fatbin": plain + b"\0NEW FORMAT"},
        "(version 9, method 1)": {".hip_fatbin": b"CCOB\x09\0\x01\0" + bytes(64)},
        "offload images": {"__CLANG_OFFLOAD_BUNDLE__sycl-amdgcn-amd-amdhsa": b"x"},
    }
    files = {
        words: with_sections(tmp_path / f"{number}.so", content)
        for number, (words, content) in enumerate(sections.items())
    }
    rdc = ["gfx1100"], "-fgpu-rdc"
    files |= {
        "(-fgpu-rdc) for gfx1100": hip(tmp_path / "old.o", *rdc, "--no-offload-new-driver"),
        "unlinked HIP) for gfx1100": hip(tmp_path / "new.o", *rdc, "--offload-new-driver"),
        "relocatable": code_object(tmp_path / "k.o", "gfx1100", link=False),
        "kpack archive": tmp_path / "blas_gfx1100.kpack",
        "bitcode": bundle_of({"hip-amdgcn-amd-amdhsa--gfx1100": b"BC\xc0\xde" * 32}),
    }
    for words, subject in files.items():
        verdict = check(probecore.scan(subject)[0], chip("gfx1100"))
        assert verdict.answer == "unknown" and words in repr(verdict.unknown), words


def test_intels_code_is_named(built, tmp_path):
    zebin = bytearray((built / "k.hsaco").read_bytes())
    zebin[18] = 205
    loader = library(tmp_path / "ze.so", "-xc", "/dev/null", "-Wl,-soname,libze_loader.so.1")
    with_sections(tmp_path / "data.so", {".rodata": b"text" + zebin})
    sycl = {"__CLANG_OFFLOAD_BUNDLE__sycl-spir64_gen": b"\x28\xb5\x2f\xfd"}
    (card,) = stand_ins(bus((0x8086, 0x56A0)), "xpu")
    for subject, words in [
        (bytes(zebin), "zebin"),
        (library(tmp_path / "a.so", tmp_path / "data.s", "-Wl,--no-as-needed", loader), "zebin"),
        (with_sections(tmp_path / "b.so", sycl), "SYCL spir64_gen"),
    ]:
        verdict = check(only(subject), card)
        assert verdict.answer == "unknown" and words in verdict.unknown[0].required


def test_one_set_of_loose_files_is_enough(built, tmp_path):
    other = code_object(tmp_path / "other.co", "gfx942").read_bytes()
    with zipfile.ZipFile(tmp_path / "blas.zip", "w") as archive:
        archive.write(built / "k.hsaco", "library/Kernels.so-000-gfx1100.hsaco")
        for name in ("SS", "F8"):
            packed = compressed(bundle_of({f"{HIP_V4}gfx942": other}), 3, "zstd")
            archive.writestr(f"library/TensileLibrary_{name}_gfx942.co", packed)
    assert len(probecore.scan(tmp_path / "blas.zip")) == 3
    for device_id, status in {0x744C: 0, 0x74A1: 0, 0x15BF: 1}.items():
        probecore.save(bus((0x1002, device_id)), tmp_path / "machine.json")
        result = cli("check", tmp_path / "blas.zip", "--from", tmp_path / "machine.json")
        assert result.returncode == status, result.stdout + result.stderr
    assert "no code for gfx1103" in " ".join(result.stdout.split())


def test_a_large_bundle_is_not_inflated(built):
    code = (built / "k.hsaco").read_bytes()
    plain = bundle_of({f"{HIP_V4}gfx1100": code, f"{HIP_V4}gfx1101": code + bytes(70 << 20)})
    packed = compressed(plain, 3, "zstd")
    tracemalloc.start()
    kernel = only(packed)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert kernel.requires.targets == ("rocm:gfx1100", "rocm:gfx1101") and peak < 8 << 20
    with pytest.raises(InputError, match="past the limit of 256"):
        probecore.scan(plain[:24] + struct.pack("<Q", 1 << 40) + plain[32:8192])


def test_damage_gives_a_clear_error_or_no_wrong_yes(built):
    chance, plain = random.Random(0), (built / "plain.hipfb").read_bytes()
    samples = [plain, compressed(plain, 1, "zstd"), compressed(plain, 2, "zlib")]
    samples += [(built / name).read_bytes() for name in ("k.hsaco", "packed.o")]
    for data in samples:
        for _ in range(25):
            with pytest.raises(InputError):
                probecore.scan(data[: chance.randrange(len(data) - 1)])
        for _ in range(150):
            damaged = bytearray(data)
            damaged[chance.randrange(chance.choice([200, len(data)]))] = chance.randrange(256)
            try:
                kernels = probecore.scan(bytes(damaged))
            except InputError:
                continue
            assert not any(check(kernel, chip("gfx803")) for kernel in kernels)


def test_a_wheel_that_lacks_the_card_is_refused_by_name(built, tmp_path):
    with zipfile.ZipFile(wheel := tmp_path / "demo-1.0-py3-none-any.whl", "w") as archive:
        archive.write(library(tmp_path / "k.so", built / "narrow.o"), "demo/libdemo_hip.so")
    probecore.save(bus((0x1002, 0x15BF)), tmp_path / "780m.json")
    result = cli("check", wheel, "--from", tmp_path / "780m.json")
    assert result.returncode == 1
    assert "no code for gfx1103, only for gfx1100." in " ".join(result.stdout.split())
