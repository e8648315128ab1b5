"""A package against a host's system, machine, C library and CPU."""

import json
import re
import shutil
import sys

import pytest
from packaging.tags import platform_tags

from machines import RECORDED
from package_builds import libraries, library, said, snapshot, tool, verdicts, wheel
from probecore._containers.linkage import linkage_of
from probecore._containers.source import source_of_bytes, source_of_file
from support import cli, cli_json, need_program, run

ARM = {"compiler": ("clang-22", "--target=aarch64-linux-gnu", "-fuse-ld=lld", "-nostdlib")}
NEW_GLIBC = {"source": "unsigned arc4random(void); int roll(void) { return arc4random(); }"}

TAGS = {
    "any": "yes yes yes yes",
    "linux_x86_64": "yes yes no no",
    "manylinux1_x86_64": "yes no no no",
    "manylinux2014_x86_64.manylinux_2_17_x86_64": "yes no no no",
    "manylinux_2_28_x86_64": "yes no no no",
    "manylinux_2_9_x86_64": "yes no no no",
    "manylinux_2_39_x86_64": "no no no no",
    "manylinux_2_39_x86_64.manylinux_2_28_x86_64": "yes no no no",
    "manylinux_2_28_aarch64": "no no no no",
    "manylinux_2_17_i686": "unknown no no no",
    "musllinux_1_2_x86_64": "no yes no no",
    "win_amd64": "no no yes no",
    "win32": "no no unknown no",
    "win_arm64": "no no no no",
    "macosx_14_0_arm64": "no no no yes",
    "macosx_10_9_universal2": "no no no yes",
    "macosx_10_9_x86_64": "no no no unknown",
    "android_21_x86_64": "no no no no",
}


@pytest.fixture(scope="module")
def wheelhouse(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheelhouse")
    for number, tag in enumerate(TAGS):
        wheel(folder, f"p{number}", {"p.py": b"raise SystemExit(9)"}, f"py3-none-{tag}")
    return folder


def test_platform_tags(wheelhouse, tmp_path):
    hosts = {
        "debian": {},
        "alpine": {"libc": "musl"},
        "pc": {"os": "windows", "libc": None},
        "mac": {"os": "macos", "architecture": "aarch64", "libc": None},
    }
    sources = [snapshot(tmp_path, name, **facts) for name, facts in hosts.items()]
    found = verdicts(wheelhouse, *sources, status=1)
    answers = (" ".join(found[f"p{n}", name]["answer"] for name in hosts) for n in range(len(TAGS)))
    assert dict(zip(TAGS, answers, strict=True)) == TAGS
    assert "needs glibc 2.39; this has glibc 2.36" in said(found["p6", "debian"])
    assert "is for aarch64; this is x86_64" in said(found["p8", "debian"])


def test_this_machine_takes_the_tags_that_pip_takes(wheelhouse):
    found, ours = verdicts(wheelhouse, "--backend=cpu"), {"any", *platform_tags()}
    taken = [tag for number, tag in enumerate(TAGS) if found[f"p{number}"]["answer"] == "yes"]
    assert taken == [tag for tag in TAGS if ours.intersection(tag.split("."))]


@pytest.mark.linux
def test_the_host_has_the_c_library_that_getconf_names():
    host = cli_json("list", "--backend=cpu")["host"]
    assert host["libc"] == tool("getconf", "GNU_LIBC_VERSION").strip()


def test_what_an_old_snapshot_lacks_is_named_and_the_verdict_stands(tmp_path):
    path = wheel(tmp_path, "new", {}, "py3-none-manylinux_2_39_x86_64", "new (1).whl")
    record = verdicts(path, "--from", RECORDED, status=0)["new"]
    assert (record["version"], record["reasons"]) == ("1.0", ["It holds no GPU code."])
    assert any("glibc" in phrase for phrase in record["not_checked"])
    text = " ".join(cli("check", path, "--from", RECORDED).stdout.split())
    assert "Not checked:" in text and "version of glibc" in text
    assert verdicts(path, snapshot(tmp_path, "debian"), status=1)["new"]["answer"] == "no"


def test_one_host_is_enough_unless_each_is_demanded(tmp_path):
    path = wheel(tmp_path, "demo", {})
    sources = [snapshot(tmp_path, "new"), snapshot(tmp_path, "old", libc="glibc 2.12")]
    assert cli("check", path, *sources).returncode == 0
    (counts,) = cli_json("check", path, *sources, "--each-host", "--summary", status=1)["coverage"]
    assert (counts["yes"], counts["no"], counts["unknown"]) == (1, 1, 0)


@pytest.mark.linux
def test_binaries_decide_where_the_tag_says_too_little(tmp_path):
    (folder := tmp_path / "wheels").mkdir()
    here, arm = library("libk.so"), library("libk.so", size=99_999, **ARM)
    windows = library("k.dll", compiler=("x86_64-w64-mingw32-gcc",))
    packages = {
        "plain": {"p/libk.so": here},
        "glibc": libraries("p", libk=NEW_GLIBC, libbig={"size": 99_999}),
        "arm": {"p/libk.so": arm},
        "both": {"p/aarch64/libk.so": arm, "p/x86_64/libk.so": here, "p/win64/k.dll": windows},
        "stray": {"p/libk.so": arm, **libraries("p", libbig={"size": 999_999})},
        "arms": {f"p/lib{name}.so": arm for name in "abc"},
        "windows": {"p/k.dll": windows},
    }
    for name, members in packages.items():
        wheel(folder, name, members, "py3-none-linux_x86_64")
    wheel(folder, "portable", {"p/k.dll": windows}, "py3-none-any")
    found = verdicts(folder, snapshot(tmp_path, "centos", libc="glibc 2.28"), status=1)
    assert {name: record["answer"] for name, record in found.items()} == {
        **dict.fromkeys(["plain", "both", "portable"], "yes"),
        **dict.fromkeys(["glibc", "arm", "arms", "windows"], "no"),
        "stray": "unknown",
    }
    assert "libk.so: It needs glibc 2.36; this has glibc 2.28" in said(found["glibc"])
    assert "built for aarch64; this is x86_64" in said(found["arm"])


@pytest.mark.linux
def test_an_elf_library_may_be_for_android(tmp_path):
    (folder := tmp_path / "wheels").mkdir()
    wheel(folder, "arm", {"p/libk.so": library("libk.so", **ARM)}, "py3-none-any")
    phone = snapshot(tmp_path, "phone", os="android", architecture="aarch64", libc=None)
    (record,) = verdicts(folder, phone).values()
    assert record["answer"] == "yes"
    assert "which system this ELF file is for" in record["not_checked"]


@pytest.mark.slow
@pytest.mark.linux
def test_a_declared_isa_level_is_refused_where_the_real_loader_refuses_it(tmp_path):
    (tmp_path / "k.c").write_text("int main(void) { return 0; }")
    for level in (2, 3):
        tool("cc", f"-Wl,-z,x86-64-v{level}", "k.c", "-o", f"v{level}", cwd=tmp_path)
    flags = "fpu cx8 cmov mmx fxsr sse sse2 syscall lm pni ssse3 cx16 sse4_1 sse4_2 popcnt lahf_lm"
    cpuinfo = tmp_path / "cpuinfo"
    cpuinfo.write_text(f"processor\t: 0\nvendor_id\t: GenuineIntel\nflags\t\t: {flags}\n")
    for name, answer in {"v2": "yes", "v3": "no"}.items():
        real = run([need_program("qemu-x86_64"), "-cpu", "Nehalem", tmp_path / name])
        assert ("ISA level is lower" in real.stderr) == (answer == "no")
        record = verdicts(tmp_path / name, "--from", cpuinfo)[name]
        assert record["answer"] == answer
    assert "x86_64_v3" in said(record) and "avx2" in said(record)
    record = verdicts(tmp_path / "v3", snapshot(tmp_path, "h", "ada"), "--backend=cuda")["v3"]
    assert record["answer"] == "yes" and "x86_64_v3" in json.dumps(record["not_checked"])


@pytest.mark.linux
@pytest.mark.parametrize("program", ["readelf", "git", sys.executable])
def test_linkage_equals_readelf(program):
    path = shutil.which(program)
    linkage, text = linkage_of(source_of_file(path)), tool("readelf", "-dVW", path)
    assert linkage.needed == tuple(re.findall(r"Shared library: \[(.*)\]", text))
    assert set(linkage.versions) == set(re.findall(r"Name: (\S+)  Flags: none", text))
    assert linkage.needed and not linkage.is_library


@pytest.mark.linux
@pytest.mark.parametrize(
    ("target", "system", "machine"),
    [
        ("i686-linux-gnu", "linux", "i686"),
        ("powerpc64-linux-gnu", "linux", "ppc64"),
        ("powerpc64le-linux-gnu", "linux", "ppc64le"),
        ("riscv64-linux-gnu", "linux", "riscv64"),
        ("arm64-apple-macos14", "macos", "aarch64"),
        ("aarch64-windows-msvc", "windows", "aarch64"),
    ],
)
def test_the_machines_of_other_binaries(tmp_path, target, system, machine):
    (tmp_path / "k.c").write_text("int k;")
    options = ["-shared", "-nostdlib", "-fuse-ld=lld", *["-Wl,-noentry"] * (system == "windows")]
    tool("clang-22", f"--target={target}", *options, "k.c", "-o", "k", cwd=tmp_path)
    linkage = linkage_of(source_of_bytes((tmp_path / "k").read_bytes()))
    assert (linkage.system, linkage.machines, linkage.is_library) == (system, (machine,), True)
