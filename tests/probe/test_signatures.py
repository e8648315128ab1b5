import itertools
import re
from pathlib import Path

import pytest

import probecore
from probecore import DeviceDescriptor, DeviceProfile
from probecore._hardware import BUILT_IN_SIGNATURES
from probecore._hardware.architectures import built_in_rows
from probecore._sdk.signatures import complete_profile
from support import ROOT, backend, listing, profile

NVIDIA, AMD, INTEL, APPLE, MESA = 0x10DE, 0x1002, 0x8086, 0x106B, 0x10005
H100 = {"vendor_id": NVIDIA, "device_id": 0x2330}
HINTS = ["ideal_unroll_depth", "ideal_vector_pack_bits", "ideal_workgroup_tile"]
ARCHITECTURAL = {
    "subgroup_size",
    "regs_per_thread_max",
    "l1_cache_bytes",
    "shared_memory_bank_count",
    "shared_memory_bank_width_bytes",
    "has_dual_issue_fp32_int32",
    "supports_tensor_cores",
}
ROW = '[[signature]]\nid = "mine"\nnames = ["GPU"]\n'

pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture(autouse=True)
def user_file(tmp_path, monkeypatch):
    path = tmp_path / "mine.toml"
    path.touch()
    monkeypatch.setenv("PROBECORE_SIGNATURES", str(path))
    return path


def complete(name="GPU", stated=None, **fields):
    device = DeviceDescriptor(backend="acme", device_index=0, hardware_sku=name, **fields)
    return complete_profile(device, DeviceProfile(backend="acme", **(stated or {})))


def row_id(name="GPU", **fields):
    return complete(name, **fields).details.get("signature", {}).get("id")


@pytest.mark.parametrize(
    ("name", "vendor", "expected"),
    [
        ("NVIDIA GeForce RTX 5090", NVIDIA, "nvidia-blackwell-120"),
        ("nvidia geforce rtx 5090/PCIe/SSE2", 0, "nvidia-blackwell-120"),
        ("NVIDIA RTX PRO 5000 Blackwell", NVIDIA, "nvidia-blackwell-120"),
        ("NVIDIA RTX 5000 Ada Generation", NVIDIA, "nvidia-ada"),
        ("Quadro RTX 5000", NVIDIA, "nvidia-turing"),
        ("NVIDIA RTX A5000", NVIDIA, "nvidia-ampere-86"),
        ("NVIDIA A100-SXM4-80GB", NVIDIA, "nvidia-ampere-80"),
        ("NVIDIA GeForce RTX 2050", NVIDIA, "nvidia-ampere-86"),
        ("NVIDIA GeForce RTX 50900", NVIDIA, None),
        ("NVIDIA GeForce GTX 650 Ti", NVIDIA, "nvidia-kepler-30"),
        ("GeForce GTX TITAN", NVIDIA, "nvidia-kepler"),
        ("GeForce GTX TITAN X", NVIDIA, "nvidia-maxwell"),
        ("GeForce GT 640M", NVIDIA, "nvidia-kepler-30"),
        ("GeForce GT 640M LE", NVIDIA, None),
        ("GeForce GT 730", NVIDIA, None),
        ("GeForce GT 730 (NVK GK208B)", NVIDIA, "nvidia-kepler-35"),
        ("GeForce GTX 860M", NVIDIA, None),
        ("GeForce 940M", NVIDIA, None),
        ("Quadro K2200", NVIDIA, "nvidia-maxwell"),
        ("NV117", 0, "nvidia-maxwell"),
        ("zink Vulkan 1.3(NVIDIA GeForce GTX 970 (NVIDIA_PROPRIETARY))", MESA, "nvidia-maxwell"),
        ("ANGLE (Qualcomm, Adreno (TM) 660, OpenGL ES 3.2)", 0, "adreno-6xx"),
        ("Adreno (TM) 702", 0, "adreno-6xx"),
        ("Mali-G720-Immortalis MC12", 0, "mali-5th-gen"),
        ("Apple A10 GPU", 0, "apple-family-3"),
        ("NVIDIA A10", 0, "nvidia-ampere-86"),
        ("AMD Radeon R7 200 Series", AMD, None),
        ("AMD Radeon R9 200 Series", AMD, "amd-gcn-any"),
        ("AMD Radeon HD 7720", AMD, None),
        ("Intel(R) Iris(R) Plus Graphics 655", INTEL, "intel-gen9"),
        ("Intel(R) Iris(R) Plus Graphics", INTEL, "intel-gen11"),
        ("Intel(R) Arc(TM) B390 GPU", INTEL, "intel-xe3"),
        ("Intel(R) UHD Graphics", INTEL, None),
        ("NVIDIA GeForce RTX 5090", AMD, None),
        ("AMD RADV BONAIRE (ACO)", AMD, "amd-gcn-early"),
        ("Radeon (TM) RX 580 Series", AMD, "amd-gcn"),
        ("AMD Radeon RX 5700 XT", AMD, "amd-rdna1"),
        ("AMD Radeon RX 7800 XT (RADV NAVI32)", AMD, "amd-rdna3"),
        ("AMD Radeon(TM) Graphics", AMD, None),
        ("Intel(R) Arc(tm) A770 Graphics (DG2)", INTEL, "intel-xe-hpg"),
        ("Intel(R) Arc(TM) B580 Graphics", INTEL, "intel-xe2-hpg"),
        ("Intel(R) Iris(R) Xe Graphics", INTEL, "intel-xe-lp"),
        ("Intel(R) UHD Graphics 630", INTEL, "intel-gen9"),
        ("Apple M1 Max (G13C C0)", MESA, "apple-m1"),
        ("Apple M3 Pro", APPLE, "apple-m"),
    ],
)
def test_names_match_by_whole_words(name, vendor, expected):
    assert row_id(name, vendor_id=vendor) == expected


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({**H100, "compute_capability": (8, 9)}, "nvidia-ada"),
        (H100, "nvidia-hopper"),
        ({"vendor_id": NVIDIA, "compute_capability": (5, 2)}, "nvidia-maxwell"),
        ({"vendor_id": NVIDIA, "compute_capability": (10, 7)}, "nvidia-rubin"),
        ({"vendor_id": NVIDIA, "compute_capability": (99, 0)}, None),
        ({"vendor_id": NVIDIA, "device_id": 0x0640}, None),
        ({"vendor_id": NVIDIA, "device_id": 0x13C0}, "nvidia-maxwell"),
        ({"vendor_id": AMD, "device_id": 0x13C0}, "amd-rdna2"),
        ({"vendor_id": AMD, "device_id": 0x740C, "compute_capability": (9, 0)}, "amd-cdna2"),
        ({**H100, "kind": "software"}, None),
        ({"kind": "cpu"}, None),
    ],
)
def test_a_name_never_overrides_ids_or_kind(fields, expected):
    assert row_id("RTX 5090", **fields) == expected


def test_qualcomms_id_under_direct3d_is_matched_by_name():
    ids = {"vendor_id": 0x4D4F4351, "device_id": 0x31313131}
    assert row_id("Microsoft Direct3D12 (Qualcomm(R) Adreno(TM) X1-85 GPU)", **ids) == "adreno-7xx"
    assert row_id("Mali-G78", **ids) is None


def test_only_unknown_fields_are_filled():
    result = complete(stated={"regs_per_thread_max": 63, "ideal_unroll_depth": 2}, **H100)
    assert (result.regs_per_thread_max, result.sources["regs_per_thread_max"]) == (63, "driver")
    assert (result.l1_cache_bytes, result.sources["l1_cache_bytes"]) == (256 * 1024, "table")
    assert list(result.details["signature"]["hints"]) == HINTS[1:]
    assert result.details["signature"]["family"] == "Hopper"


def test_completing_twice_changes_nothing():
    device = DeviceDescriptor(backend="acme", device_index=0, hardware_sku="GPU", **H100)
    once = complete_profile(device, DeviceProfile(backend="acme", details={"kept": 1}))
    assert once.details["kept"] == 1
    assert complete_profile(device, once) == once


@pytest.mark.parametrize(
    ("ids", "stated", "expected"),
    [
        (H100, {"supports_subgroup_ops": True}, (32, (32,))),
        (H100, {"supports_subgroup_ops": False}, (None, None)),
        (H100, {}, (None, None)),
        (H100, {"supports_subgroup_ops": True, "subgroup_size": 16}, (16, None)),
        (H100, {"supports_subgroup_ops": True, "subgroup_sizes": (4, 32)}, (None, (4, 32))),
        ({"vendor_id": AMD, "device_id": 0x744C}, {"supports_subgroup_ops": True}, (None, None)),
    ],
)
def test_a_subgroup_size_needs_the_operations_and_one_width(ids, stated, expected):
    result = complete(stated=stated, **ids)
    assert (result.subgroup_size, result.subgroup_sizes) == expected


@pytest.mark.parametrize(
    "limit", [{"max_invocations_per_workgroup": 128}, {"max_workgroup_size": (256, 8, 1)}]
)
def test_a_tile_that_cannot_be_launched_is_not_hinted(limit):
    assert complete(stated=limit, **H100).ideal_workgroup_tile is None


def test_built_in_rows_are_sourced_and_hold_no_per_model_figure():
    for row in built_in_rows():
        assert row.source and row in built_in_rows(row.vendor_id), row.id
        assert set(row.facts) <= ARCHITECTURAL, row.id


def test_every_built_in_file_and_row_can_be_reached():
    files = {Path(path) for path in BUILT_IN_SIGNATURES.values()}
    assert files == set(next(iter(files)).parent.iterdir())
    ids = [row.id for row in built_in_rows()]
    assert len(ids) == len(set(ids))
    assert {name.partition("/")[0] for name in ids} <= set(ids)


@pytest.mark.parametrize("of_chips", [False, True])
def test_built_in_rows_do_not_overlap(of_chips):
    rows = [row for row in built_in_rows() if ("/" in row.id) == of_chips]
    spans = sorted((row.vendor_id, *span) for row in rows for span in row.id_ranges)
    for (vendor, _, end), (next_vendor, start, _) in itertools.pairwise(spans):
        assert (vendor, end) < (next_vendor, start)
    versions = [version for row in rows for version in row.compute_capabilities]
    assert len(versions) == len(set(versions))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_the_manuals_row_comes_before_the_built_in_one(user_file, encoding):
    example = re.search(
        r"```toml\n(.*?)```", (ROOT / "docs/reference/signatures.md").read_text(), re.S
    )[1]
    user_file.write_text(example, encoding, newline="\r\n")
    result = complete(vendor_id=NVIDIA, device_id=0x2684, compute_capability=(8, 9))
    assert (result.compute_units, result.ideal_workgroup_tile) == (128, (32, 8, 1))
    assert result.l1_cache_bytes == 128 * 1024
    assert list(result.details["signature"]["rows"]) == ["rtx-4090", "nvidia-ada"]
    laptop = complete("RTX 4090 Laptop GPU", vendor_id=NVIDIA, device_id=0x2717)
    assert laptop.compute_units is None


def test_a_users_row_by_id_comes_before_one_by_name(user_file):
    by_id = '[[signature]]\nid = "exact"\nvendor_id = 1\ndevice_ids = [[2, 4]]\n'
    user_file.write_text(f"{ROW}facts.compute_units = 1\n{by_id}facts.compute_units = 2\n")
    assert complete(vendor_id=1, device_id=4).compute_units == 2
    assert complete(vendor_id=1, device_id=5).compute_units == 1


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("id = ", "not valid TOML"),
        ('[signature]\nid = "a"', "double brackets"),
        ("[[signatures]]", "unknown key `signatures`"),
        ("signature = [1]", "row 1: Expected `object`"),
        ('[[signature]]\nid = "a"', "matches nothing"),
        (ROW + ROW, "row 2 ('mine'): an earlier row has the same id"),
        (ROW + "vendor = 1", "unknown field `vendor`"),
        (ROW + "device_ids = [1]", "needs `vendor_id`"),
        (ROW + "vendor_id = 1\ndevice_ids = [[3, 2]]", "runs backwards"),
        (ROW + "vendor_id = 1\ndevice_ids = [-1]", "must lie between"),
        (ROW + 'targets = ["sm_86"]', "'sm_86', which is not NAMESPACE:NAME"),
        (ROW + "facts.l1_cache = 1", "`facts.l1_cache` is not a profile field"),
        (ROW + 'facts.compute_units = "8"', "got `str` - at `$.facts.compute_units`"),
        (ROW + "facts.compute_units = 0", "cannot be 0"),
        (ROW + "facts.subgroup_sizes = [32, 48]", "power of two, not 48"),
        (ROW + "facts.subgroup_sizes = []", "is empty"),
        (ROW + 'facts.timing_quality = "good"', "must be one of"),
        (ROW + "facts.ideal_unroll_depth = 4", "belongs in `hints`"),
        (ROW + "hints.ideal_workgroup_tile = [8, 0, 1]", "cannot be 0"),
        (None, "no such file"),
    ],
)
def test_a_bad_file_is_reported_and_the_built_in_rows_still_apply(user_file, text, cause):
    user_file.unlink() if text is None else user_file.write_text(text)
    with pytest.warns(RuntimeWarning, match=f"mine.toml: .*{re.escape(cause)}"):
        assert row_id(**H100) == "nvidia-hopper"


def test_a_probe_uses_the_users_rows_and_survives_bad_ones(plugins, user_file):
    hook = "@hookimpl\ndef probe_profile(device):\n    return DeviceProfile(backend=NAME)"
    plugins.enumerating("acme", 'return [make(hardware_sku="Acme GPU")]', hook)
    user_file.write_text(ROW + "facts.compute_units = 7")
    assert profile(listing("acme"), "acme:0")["compute_units"] == 7

    user_file.write_text(ROW + "facts.compute_units = -7")
    document = listing("acme")
    assert profile(document, "acme:0")["compute_units"] is None
    [problem] = backend(document, "acme")["problems"]
    assert problem["code"] == "bad_signatures" and str(user_file) in problem["message"]


ROWS = """
[[signature]]
id = "acme-1"
family = "Anvil"
vendor_id = 0x1234
device_ids = [1]
facts = {l1_cache_bytes = 4096, compute_units = 8}
"""


@pytest.fixture
def rows_of_a_plugin(plugins):
    plugins.add_entry_point("acme_rows", "probecore.signatures", "acme", "acme_rows")
    (plugins.path / "acme_rows").mkdir()
    (plugins.path / "acme_rows/__init__.py").write_text("import os; os.abort()")
    path = plugins.path / "acme_rows/signatures.toml"
    path.write_text(ROWS)
    plugins.enumerating(
        "other",
        "return [make()]",
        "@hookimpl\ndef cache_dependencies(): return probecore.hookspecs.Dependencies()",
    )
    return path


def test_a_plugins_rows_serve_every_backend_without_importing_it(rows_of_a_plugin, cache):
    device = probecore.probe("other")["other:0"]
    assert (device.profile.l1_cache_bytes, device.profile.sources["l1_cache_bytes"]) == (
        4096,
        "table",
    )
    assert device.profile.details["signature"]["family"] == "Anvil"
    assert complete_profile(device, probecore.DeviceProfile(backend="other")) == device.profile
    rows_of_a_plugin.write_text(ROWS.replace("4096", "8192"))
    assert probecore.probe("other")["other:0"].profile.l1_cache_bytes == 8192


def test_the_users_rows_come_before_a_plugins(rows_of_a_plugin, tmp_path, monkeypatch):
    (tmp_path / "mine.toml").write_text(ROWS.replace("4096, compute_units = 8", "512"))
    monkeypatch.setenv("PROBECORE_SIGNATURES", str(tmp_path / "mine.toml"))
    profile = probecore.probe("other")["other:0"].profile
    assert (profile.l1_cache_bytes, profile.compute_units) == (512, 8)


@pytest.mark.parametrize("spoil", [lambda path: path.write_text("["), lambda path: path.unlink()])
def test_a_plugins_bad_rows_are_named(rows_of_a_plugin, spoil):
    spoil(rows_of_a_plugin)
    (backend,) = probecore.probe("other").backends
    (problem,) = backend.problems
    assert (backend.status, problem.code) == ("ok", "bad_signatures")
    assert str(rows_of_a_plugin) in problem.message
