"""`check --verify` with real wgpu, on lavapipe."""

import zipfile

import pytest

from loading import LOADED, REFUSED_SHADERS, cause, verify, was_left_alone
from probe_wgpu._overrides import values_for
from support import ROOT

OUTPUT = "@group(0) @binding(0) var<storage, read_write> o: array<u32>;\n"
MAIN = "@compute @workgroup_size(1) fn main() { o[0] = 1; }"
OVERRIDES = f"""{OUTPUT}
override unset: u32;
override named: u32;
@id(7) override numbered: u32;
@compute @workgroup_size(named) fn given() {{ o[0] = numbered; }}
@compute @workgroup_size(1) fn open() {{ o[0] = unset; }}
@compute @workgroup_size(1) fn divides() {{ o[0] = 1u / (named - 4u); }}
"""


@pytest.mark.slow
def test_wgpu_has_the_last_word(lavapipe, tmp_path):
    (tmp_path / "overrides.wgsl").write_text(OVERRIDES)
    (tmp_path / "saved_on_windows.wgsl").write_text(OUTPUT + MAIN, "utf-16", newline="\r\n")
    with zipfile.ZipFile(tmp_path / "shaders.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.write(REFUSED_SHADERS / "swizzle_assignment.wgsl", "a/bad.wgsl")
        archive.writestr("a/good.wgsl", OUTPUT + MAIN)
    files = [REFUSED_SHADERS, tmp_path, ROOT / "tests/kernels/wgsl/tiles.wgsl"]
    options = ["--set", "named=4", "--set", "numbered=2", "--timeout", 60]
    rows = verify("wgpu", *files, *options, env={"PROBECORE_WGPU_APIS": "Vulkan"})

    for name, words in {
        "f16_in_immediate.wgsl": "at line 2:1; Type is not valid for use as a immediate",
        "pointer_to_member_argument.wgsl": "unreachable code: Expression [1] is not cached!",
        "return_only_inside_loop.wgsl": "does not match the declared return type",
        "swizzle_assignment.wgsl": "does not support assignments to swizzles",
        "bad.wgsl": "invalid left-hand side of assignment",
        ("overrides.wgsl", "divides"): "by zero",
    }.items():
        assert rows[name]["answer"] == "no" and words in cause(rows[name]), rows[name]
    for name in ("good.wgsl", "saved_on_windows.wgsl", ("overrides.wgsl", "given")):
        assert rows[name]["answer"] == "yes" and LOADED in rows[name]["notes"], rows[name]
        assert not any(
            "validity" in text or "pipeline" in text for text in rows[name]["not_checked"]
        )
    assert rows["overrides.wgsl", "open"]["answer"] == "unknown"
    assert "the pipeline, which needs --set" in rows["overrides.wgsl", "open"]["not_checked"]
    assert rows["tiles.wgsl", "paint"]["answer"] == "yes"
    unchecked = rows["tiles.wgsl", "paint"]["not_checked"]
    assert [text for text in unchecked if "pipeline" in text] == ["the rest of the pipeline"]


@pytest.mark.slow
@pytest.mark.linux
def test_a_driver_that_crashes_beside_a_good_one_costs_nothing(lavapipe, fakes, tmp_path):
    (tmp_path / "good.wgsl").write_text(OUTPUT + MAIN)
    drivers = f"{fakes / 'icd/segv.json'}:{lavapipe}"
    env = {"VK_DRIVER_FILES": drivers, "PROBECORE_WGPU_APIS": "Vulkan"}
    row = verify("wgpu", tmp_path, "--timeout", 60, env=env)["good.wgsl"]
    assert row["answer"] == "yes" and LOADED in row["notes"], row


@pytest.mark.slow
def test_without_the_hook_the_verdict_stands_and_says_so(lavapipe, tmp_path):
    (tmp_path / "program.json").write_text('{"workgroup_size": [1, 1, 1], "body": []}')
    rows = verify("vulkan", ROOT / "tests/kernels/spirv/quantised.spv", tmp_path / "program.json")
    assert rows["program.json"]["answer"] == "yes"
    assert all(row["answer"] == "no" or was_left_alone(row) for row in rows.values()), rows


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("override a: u32; override c = 2;", {"a": 1}),
        ("@id(9) override b: u32; @id(0x10) override a = 1;", {"9": 3, "16": 1}),
        ("fn f() {} @ id ( 4u , )\noverride /* b */ a = 1;", {"4": 1}),
        ("// override a;\n/* /* */ override a; */ var x: u32;", {}),
        ("// @id(4) /*\noverride a: u32; // override b", {"a": 1}),
        ("const n = 4; @id(n) override a: u32;", None),
    ],
)
def test_overrides_are_named_as_wgpu_wants_them(text, values):
    assert values_for(text, {"a": 1, "9": 3, "other": 5}) == values
