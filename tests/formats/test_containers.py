"""Containers know no vendor, and offer each member to every format. The real tools build them."""

import io
import json
import os
import shutil
import struct
import sys
import zipfile

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import probecore
from machines import RECORDED, host, write
from support import ROOT, cli, cli_json, need_program, run

KERNELS = ROOT / "tests/kernels"
SPIRV = (KERNELS / "spirv/matmul.spv").read_bytes()
WGSL = b"@compute @workgroup_size(1) fn main() {}"


def tool(*command):
    result = run([need_program(command[0]), *command[1:]])
    assert result.returncode == 0, result.stderr


def fatbin(architecture):
    entry = struct.pack("<HHIQ8xHHI8xQ8xQ", 2, 0x101, 64, 64, 0, 8, architecture, 0x8011, 9999)
    return struct.pack("<IHHQ", 0xBA55ED50, 1, 16, len(entry) + 64) + entry + bytes(64)


def ptx(architecture, name="k"):
    return f".version 8.0\n.target sm_{architecture}a\n.entry {name}() {{ ret; }}".encode()


def compiled(name, *options, **sections):
    """An object file or library with these data sections."""
    lines = []
    for section, data in sections.items():
        lines += [f'.section .{section}, "a"', ".byte " + ",".join(map(str, data))]
    with open("code.s", "w") as source:
        source.write("\n".join([*lines, ".text", ".byte 0", ""]))
    tool(
        "cc", *(options or ["-shared", "-nostdlib", "-Wl,-soname,libk.so.1"]), "code.s", "-o", name
    )
    with open(name, "rb") as file:
        return file.read()


def zipped(name, members):
    with zipfile.ZipFile(name, "w", zipfile.ZIP_DEFLATED) as archive:
        for member, data in members.items():
            archive.writestr(member, data)
    return name


def found(source):
    return [(k.member, k.entry_point, k.language) for k in probecore.scan(source)]


def status(*arguments):
    return cli("check", *arguments).returncode


def test_a_library_gives_the_code_of_every_vendor(npu_with_scanner):
    data = compiled("libk.so", nv_fatbin=fatbin(90), acme=b"ACME")
    assert found("libk.so") == found(data) == [(None, "libk.so.1", "cuda"), (None, "go", "acme")]
    wheel = zipped("k.whl", {"k/libk.so": data, "k/__init__.py": "fn x("})
    assert found(wheel) == [("k/libk.so", "k/libk.so", "cuda"), ("k/libk.so", "go", "acme")]


@pytest.mark.parametrize("form", ["elf32", "big-endian elf", "pe", "ar"])
def test_each_kind_of_binary_is_opened(npu_with_scanner, desk, form):
    if form == "ar":
        compiled("an_object_with_a_long_name.o", "-c", acme=b"ACME")
        (desk / "odd").write_bytes(b"x")
        tool("ar", "rcs", "built", "odd", "an_object_with_a_long_name.o")
    elif form == "pe":
        compiled("k.o", "-c", acme=b"ACME")
        tool("objcopy", "-O", "pe-x86-64", "k.o", "k.obj")
        tool("ld", "-m", "i386pep", "--shared", "-e", "0", "k.obj", "-o", "built")
    else:
        (desk / "code").write_bytes(b"ACME")
        target = "elf32-little" if form == "elf32" else "elf64-big"
        tool("objcopy", "-I", "binary", "-O", target, "code", "built")
    assert found("built") == [(None, "go", "acme")]


def test_a_member_is_exactly_its_bytes_and_has_its_name(plugins, desk):
    plugins.with_format(
        "echo",
        """
        class Acme(Format):
            def recognise(self, source):
                return source.head.startswith(b"ECHO")

            def scan(self, source, constants):
                with source.open() as stream:
                    stream.seek(-2, 2)
                    name = f"{source.container} {source.name} {source.size} {stream.read()}"
                return [Kernel(entry_point=name, language="echo", requires=RequiredCapabilities())]
        """,
    )
    compiled("k.o", "-c", echo=b"ECHO12", after=b"xx")
    (desk / "a_rather_long_member_name.bin").write_bytes(b"ECHO345")
    tool("ar", "rcs", "k.a", "a_rather_long_member_name.bin", "k.o")
    bsd = b"!<arch>\n" + b"#1/8".ljust(48) + b"14".ljust(10) + b"`\n" + b"bsd.o\0\0\0ECHO67"
    assert [name for _, name, _ in found("k.a") + found(bsd)] == [
        "ar a_rather_long_member_name.bin 7 b'45'",
        "elf .echo 6 b'12'",
        "ar bsd.o 6 b'67'",
    ]


def test_archives_and_folders_give_our_formats_too(npu_with_scanner, desk):
    members = {
        "a/k.spv": SPIRV,
        "a/k.wgsl": WGSL,
        "b/k.acme": b"ACME",
        "b/k.json": b'{"workgroup_size": [1, 1, 1]}',
        "b/k.ptx": ptx(90),
        "c/config.json": b'{"tuning": {"workgroup_size": 8}}',
        "c/lib.rs": b"fn main() {}",
        "c/data.bin": bytes(range(256)),
    }
    expected = ["spirv", "wgsl", "acme", None, "cuda"]
    kernels = probecore.scan(zipped("k.zip", members))
    assert [(k.member, k.language) for k in kernels] == list(zip(members, expected, strict=False))
    shutil.unpack_archive("k.zip", "tree")
    if os.name == "posix":
        os.symlink("k.spv", "tree/a/same.spv")
        os.symlink("..", "tree/a/loop")
        os.mkfifo("tree/a/pipe")
    files = [(k.file.replace(os.sep, "/"), k.language) for k in probecore.scan("tree")]
    assert files == [(f"tree/{name}", kind) for name, kind in zip(members, expected, strict=False)]


def test_a_hook_gets_a_member_as_a_real_file_inside_a_folder_of_ours(plugins, desk):
    plugins.install(
        "acme",
        """
        @hookimpl
        def scan_kernel(dump):
            if dump.path.suffix == ".acme" and dump.path.read_bytes() == b"ACME":
                needs = RequiredCapabilities()
                return [Kernel(entry_point=str(dump.path), language="acme", requires=needs)]
        """,
    )
    (kernel,) = probecore.scan(zipped("k.zip", {"../../up/k.acme": b"ACME"}))
    assert "probecore-" in os.path.dirname(kernel.entry_point) and not os.path.exists(
        kernel.entry_point
    )


def test_a_file_that_only_starts_as_a_library_is_still_a_plugins(plugins, desk):
    body = "return [Kernel(entry_point='go', language='acme', requires=RequiredCapabilities())]"
    plugins.install("acme", f"@hookimpl\ndef scan_kernel(dump): {body}")
    for data in (b"\x7fELF, but no more", b"PK\x03\x04 and no directory"):
        assert found(data) == [(None, "go", "acme")]


@pytest.fixture
def machines(npu_with_scanner, desk):
    """Snapshots of a host with the NPU, one with an H100, and one with both."""
    npu = json.loads(cli("snapshot", "--backend=acme").stdout)
    gpu = host("gpu", gpus=1, backends=("cpu", "cuda", "vulkan"))
    both = {**gpu, **{key: npu[key] + gpu[key] for key in ("backends", "devices", "classes")}}
    both["devices"] = [{**device, "physical_id": None} for device in both["devices"]]
    return {
        name: f"--from={write(desk, document, name)}"
        for name, document in {"npu": npu, "gpu": gpu, "both": both}.items()
    }


@pytest.mark.slow
@pytest.mark.parametrize("in_a_wheel", [False, True])
def test_one_language_of_a_library_is_enough(machines, in_a_wheel):
    name = "libk.so"
    data = compiled(name, nv_fatbin=fatbin(120), acme=b"ACME")
    name = zipped("k.whl", {"k/libk.so": data}) if in_a_wheel else name
    assert [status(name, machines[key]) for key in ("npu", "gpu", "both")] == [0, 3, 0]
    assert [status(name, "--all", machines[key]) for key in ("npu", "gpu", "both")] == [0, 1, 1]
    assert status(name, machines["npu"], "--set=SRAM=999") == 1
    assert cli("select", name, machines["both"]).stdout == "acme:0\n"
    refused, _ = cli_json("check", name, machines["both"])["results"]
    assert refused["answer"] == "no" and "does not decide" in refused["notes"][0]


@pytest.mark.slow
def test_code_that_cannot_be_read_is_named_and_is_no_refusal(machines):
    compiled("libk.so", nv_fatbin=fatbin(90), acme=b"ACME bug")
    assert [status("libk.so", machines[key]) for key in ("npu", "gpu")] == [3, 0]
    assert "KeyError" in cli("check", "libk.so", machines["npu"]).stdout


@pytest.mark.parametrize(
    ("members", "expected"),
    [
        # A wheel's libraries decide, whatever else lies in it.
        ({"k.so": b"MZ\x90\0" + fatbin(90), "k.ptx": ptx(100), "k.wgsl": b"#import x::y"}, 0),
        ({"k.so": b"MZ\x90\0" + fatbin(120), "k.ptx": ptx(90), "k.wgsl": WGSL}, 1),
        ({"a.so": b"MZ\x90\0" + fatbin(90), "b.so": b"MZ\x90\0" + fatbin(120)}, 1),
        ({"k.so": b"MZ\x90\0" + fatbin(90), "k.json": b'{"workgroup_size": [4096, 1, 1]}'}, 0),
        # Without one, a kernel's builds for different chips are alternatives. All else must run.
        ({"a.ptx": ptx(90), "b.ptx": ptx(100)}, 0),
        ({"a.ptx": ptx(100), "b.ptx": ptx(120)}, 1),
        ({"a.ptx": ptx(90, "blur"), "b.ptx": ptx(100, "sharpen")}, 1),
        ({"a.wgsl": WGSL, "b.wgsl": WGSL.replace(b"(1)", b"(4096)")}, 1),
        ({"a.wgsl": WGSL, "b.spv": SPIRV[:-4]}, 3),
    ],
)
def test_what_decides_for_an_archive(desk, members, expected):
    assert status(zipped("k.zip", members), "--from", RECORDED) == expected


@pytest.mark.parametrize(("backend", "expected"), [("cuda", 0), ("wgpu", 3), ("cpu", 1)])
@pytest.mark.parametrize("options", [[], ["--all"]])
def test_a_wheel_with_a_stray_shader(desk, backend, options, expected):
    wheel = zipped("k.whl", {"k.so": b"MZ\x90\0" + fatbin(90), "tests/k.wgsl": WGSL})
    assert status(wheel, "--from", RECORDED, "--backend", backend, *options) == expected
    assert cli("select", wheel, "--from", RECORDED, "--backend", backend).returncode == expected


GENERATIONS = """
class Acme(Format):
    def recognise(self, source):
        return source.head.startswith(b"#")

    def scan(self, source, constants):
        name, target = source.read_text()[1:].split()
        needs = RequiredCapabilities(language="acme", targets=[f"acme:{target}"])
        return [Kernel(entry_point=name, language="acme", requires=needs)]
"""


@pytest.mark.slow
@pytest.mark.parametrize("in_a_wheel", [False, True])
@pytest.mark.parametrize(("second", "expected"), [(b"#blur gen2", 0), (b"#sharpen gen2", 1)])
def test_a_strangers_library_needs_one_build_of_each_kernel(
    npu, plugins, in_a_wheel, second, expected
):
    plugins.with_format("acme", GENERATIONS)
    name = "libk.so.1"
    data = compiled(name, one=b"#blur gen1", two=second)
    if in_a_wheel:  # the library decides, as one of ours does
        name = zipped("k.whl", {"k/libk.so.1": data, "tests/new.acme": b"#try gen9"})
    for command in (["check"], ["check", "--all"], ["select"]):
        assert cli(*command, name, "--backend=acme").returncode == expected


def test_a_section_that_was_not_read_may_hold_a_kernel_that_is_needed(npu_with_scanner):
    compiled("libk.so", one=b"ACME", two=b"ACME bug")
    assert status("libk.so", "--backend=acme") == 3


@pytest.mark.slow
@pytest.mark.parametrize("in_a_wheel", [False, True])
@pytest.mark.parametrize("scanner", ["hook", "format"])
def test_a_scanner_that_cannot_look_leaves_its_own_devices_in_doubt(
    plugins, desk, scanner, in_a_wheel
):
    profile = "@hookimpl\ndef probe_profile(): "
    profile += "return DeviceProfile(backend=NAME, kernel_formats=[NAME])\n"
    hook = "@hookimpl\ndef scan_kernel(): raise BackendUnavailable('no libacme', fix='Get it.')"
    plugins.enumerating("acme", "return [make()]", profile + (hook if scanner == "hook" else ""))
    if scanner == "format":
        plugins.with_format("acme", "import libacme")
    name = "libk.so"
    data = compiled(name, nv_fatbin=fatbin(90), acme=b"ACME")
    name = zipped("k.whl", {"k/libk.so": data}) if in_a_wheel else name
    result = cli("check", name, "--backend=acme")
    assert result.returncode == 3 and "libacme" in result.stdout
    assert status(name, "--from", RECORDED) == 0
    (desk / "notes.txt").write_text("Nothing here.")
    folder = cli("scan", ".")
    assert folder.returncode == 0 and folder.stderr.count("libacme") == 1
    with pytest.raises(
        probecore.InputError, match=r"no libacme\. Get it|No module named 'libacme'"
    ):
        probecore.scan("notes.txt")


def test_one_bad_file_in_a_folder_does_not_hide_the_rest(desk):
    (desk / "good.wgsl").write_bytes(WGSL)
    (desk / "bad.spv").write_bytes(SPIRV[:-4])
    result = cli("scan", ".")
    assert result.returncode == 2 and "bad.spv: " in result.stderr and "good.wgsl" in result.stdout


def test_a_program_without_kernels_names_no_vendor(desk):
    error = cli("scan", sys.executable).stderr
    assert "no kernel code" in error and "CUDA" not in error


@pytest.fixture
def samples(npu_with_format, desk):
    library = compiled("libk.so", acme=b"ACME", nv_fatbin=fatbin(90))
    compiled("k.o", "-c", acme=b"ACME")
    tool("ar", "rcs", "k.a", "k.o")
    tool("objcopy", "-O", "pe-x86-64", "k.o", "k.obj")
    tool("ld", "-m", "i386pep", "--shared", "-e", "0", "k.obj", "-o", "k.dll")
    files = [(desk / name).read_bytes() for name in ("k.o", "k.a", "k.dll")]
    return [library, *files, zipped(io.BytesIO(), {"k.o": files[0], "k.spv": SPIRV}).getvalue()]


@pytest.mark.slow
@settings(
    max_examples=600, deadline=None, derandomize=True, suppress_health_check=list(HealthCheck)
)
@given(st.data())
def test_damage_gives_kernels_or_an_input_error(samples, data):
    damaged = bytearray(data.draw(st.sampled_from(samples)))
    for _ in range(data.draw(st.integers(1, 6))):
        # Headers and tables lie at the two ends.
        at = data.draw(st.integers(-600, 450)) % len(damaged)
        damaged[at] = data.draw(st.sampled_from([0, 1, 0x30, 0x7F, 0xFF]))
    try:
        outcome = repr(probecore.scan(bytes(damaged)))
    except probecore.InputError as error:
        outcome = str(error)
    assert outcome != "[]" and "format acme failed" not in outcome
