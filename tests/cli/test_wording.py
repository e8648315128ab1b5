"""Refusals, sizes and times as people read them."""

import json

import pytest

import machines
from acme_cards import GIB, command
from probecore import DeviceProfile, RequiredCapabilities, check
from probecore._check.reasons import reasons_of
from probecore._model.words import human_duration

SMALL = {
    "max_shared_memory_bytes": 48 << 10,
    "max_storage_buffer_binding_size": 2 * GIB,
    "subgroup_sizes": [32, 64],
    "supports_f64": False,
    "features": ["spirv:version:1.3"],
    "details": {"limits": {"tiles": 8}},
}


@pytest.mark.parametrize(
    ("needs", "sentence"),
    [
        ({"f64": True}, "64-bit floats (f64), which the device lacks"),
        ({"bf16": True}, "bfloat16 (bf16), which the device is not known to have"),
        (
            {"shared_memory_bytes": 64 << 10},
            "64 KiB of workgroup memory, but the device allows 48 KiB",
        ),
        (
            {"shared_memory_bytes": (48 << 10) + 4},
            "49,156 bytes of workgroup memory, but the device allows 49,152 bytes",
        ),
        (
            {"largest_binding_bytes": 3 * GIB},
            "3 GiB of memory in one buffer, but the device allows 2 GiB",
        ),
        (
            {"workgroup_invocations": 2048},
            "2,048 threads in a workgroup, and the device's limit is not known",
        ),
        (
            {"subgroup_sizes": [16]},
            "subgroups of 16 threads, but the device has subgroups of 32 or 64",
        ),
        ({"features": ["spirv:version:1.6"]}, "SPIR-V 1.6, but the device has 1.3"),
        (
            {"features": ["spirv:capability:Int8"]},
            "the SPIR-V capability Int8, which the device lacks",
        ),
        ({"features": ["acme:limit:tiles>=9"]}, "9 tiles, but the device allows 8"),
    ],
)
def test_a_reason_has_the_need_and_what_the_device_has(needs, sentence):
    verdict = check(RequiredCapabilities(**needs), DeviceProfile(backend="acme", **SMALL))
    (reason,) = reasons_of(verdict)
    assert reason.startswith(f"It needs {sentence}.")


@pytest.mark.parametrize(
    "arguments", [["check"], ["check", "--summary"], ["pick"], ["select", "--explain"]], ids=str
)
def test_every_command_refuses_with_numbers(tmp_path, capsys, arguments):
    program = tmp_path / "large.json"
    buffers = [{"dtype": "f32", "count": 10 * GIB}] * 3
    program.write_text(json.dumps({"workgroup_size": [1, 1, 1], "buffers": buffers}))
    machine = "--from", machines.RECORDED, "--backend=cuda"
    status, *streams = command(capsys, *arguments, program, *machine)
    text = " ".join("".join(streams).split())
    assert status == 1 and "120 GiB of memory for buffers" in text and "79.2 GiB" in text
    assert "static_storage_bytes" not in text


@pytest.mark.parametrize("name", ["check", "pick", "select"])
def test_a_cpu_is_told_which_instructions_it_lacks(tmp_path, capsys, name):
    document = machines.host("old", backends=["cpu"])
    (group,) = document["classes"]
    features = sorted({*group["profile"]["features"]} - {"cpu:isa:avx2", "cpu:isa:fma"})
    older = {"features": features, "details": {"targets": ["ivybridge", "x86_64"]}}
    group["profile"] = group["profile"] | older
    _, *streams = command(capsys, name, "x86_64_v3", "--from", machines.write(tmp_path, document))
    assert "is ivybridge (missing instructions: avx2, fma)" in " ".join("".join(streams).split())


@pytest.mark.parametrize(
    ("after", "words"),
    [(40 * GIB, "80 GiB to 40 GiB"), (80 * GIB - 1, "85,899,345,920 bytes to 85,899,345,919")],
)
def test_diff_gives_sizes_in_units_that_show_the_change(tmp_path, capsys, after, words):
    paths = []
    for size in (80 * GIB, after):
        document = machines.host("node", gpus=1, backends=["cuda"])
        document["devices"][0]["total_memory_bytes"] = size
        paths.append(machines.write(tmp_path, document, str(size)))
    assert f"cuda:0: memory {words}" in command(capsys, "diff", *paths)[1]


@pytest.mark.parametrize(
    "content", [b"\x03\x02\x23\x07\x00", b"\x7fELF\x02\x01", b"\x00\x01" * 40, b"!<arch>\n"]
)
def test_an_error_leads_with_its_cause(tmp_path, capsys, content):
    (tmp_path / "k.bin").write_bytes(content)
    status, _, errors = command(capsys, "scan", tmp_path / "k.bin")
    assert status == 2 and errors.partition("k.bin: ")[2].startswith(("the ", "it ", "no "))


@pytest.mark.parametrize(
    ("seconds", "words"),
    [
        (4.3e-7, "0.43 us"),
        (0.0009997, "1 ms"),
        (0.25, "250 ms"),
        (100, "100 s"),
        (1240, "20.7 min"),
        (15300, "4.25 h"),
        (8.64e9, "100,000 days"),
    ],
)
def test_a_time_has_no_exponent(seconds, words):
    assert human_duration(seconds) == words
