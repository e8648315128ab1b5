"""The built-in rows against every device of vulkan.gpuinfo.org."""

import collections
import functools
import json
import lzma
import re
from typing import NamedTuple

import pytest

from probecore import DeviceDescriptor, DeviceProfile
from probecore.hookspecs import complete_profile
from support import reference_data

NVIDIA, APPLE, QUALCOMM = 0x10DE, 0x106B, 0x5143
CPU_TYPE = 4

# The chips that Mesa's drivers put in a device's name, from their own reading of the hardware.
CHIPS = {
    "Kepler": r"\bGK\d{3}\b",
    "Maxwell": r"\bGM\d{3}\b",
    "Pascal": r"\bGP\d{3}\b",
    "Turing": r"\bTU\d{3}\b",
    "Ampere": r"\bGA\d{3}\b",
    "Ada Lovelace": r"\bAD\d{3}\b",
    "GCN": "RADV.*(TAHITI|PITCAIRN|VERDE|OLAND|HAINAN|BONAIRE|HAWAII|KAVERI|KABINI|MULLINS|STONEY"
    "|TONGA|ICELAND|CARRIZO|FIJI|POLARIS|VEGA|RAVEN|RENOIR)",
    "RDNA": "RADV.*(NAVI1|GFX101)",
    "RDNA 2": "RADV.*(NAVI2|GFX103|VANGOGH|REMBRANDT|RAPHAEL|CICHLID|FLOUNDER|CAVEFISH|GOBY|CARP)",
    "RDNA 3": "RADV.*(NAVI3|GFX110|PHOENIX)",
    "RDNA 3.5": "RADV GFX115",
    "RDNA 4": "RADV GFX120",
    "Gen7": r"\((IVB|BYT)|Ivybridge|Bay Trail",
    "Gen7.5": r"\(HSW|Haswell",
    "Gen8": r"\((BDW|CHV|BSW)|Broadwell|Braswell|Cherrytrail",
    "Gen9": r"\((SKL|KBL|CFL|WHL|CML|AML|APL|GLK)|(Sky|Kaby ?|Coffee|Gemini)[Ll]ake|Broxton",
    "Gen11": r"\((ICL|JSL|EHL)|Ice Lake",
    "Xe-LP": r"\((TGL|RKL|ADL|RPL)",
    "Xe-HPG": r"\(DG2",
    "Xe-LPG": r"\((MTL|ARL)",
    "Xe2-LPG": r"\(LNL",
    "Xe2-HPG": r"\(BMG",
}


class Report(NamedTuple):
    vendor: int
    device: int
    name: str
    count: int
    mobile: bool
    subgroup_size: int | None
    offers_matrices: bool


@pytest.fixture(scope="module")
def reports():
    """Software devices have no architecture, and are left out."""
    with lzma.open(reference_data("gpuinfo-population.json.xz")) as file:
        data = json.load(file)
    width = data["limit_names"].index("subgroupSize")
    matrices = 1 << data["extension_names"].index("VK_NV_cooperative_matrix")
    return [
        Report(
            row["vendor"],
            row["device"],
            row["name"],
            row["reports"],
            row["os"] in ("android", "ios"),
            data["limit_sets"][row["limits"]][width],
            bool(int(data["extension_sets"][row["extensions"]], 16) & matrices),
        )
        for row in (dict(zip(data["columns"], row, strict=True)) for row in data["rows"])
        if row["type"] != CPU_TYPE
    ]


@functools.cache
def completed(name, vendor=None, device=None):
    descriptor = DeviceDescriptor(
        backend="acme", device_index=0, hardware_sku=name or "?", vendor_id=vendor, device_id=device
    )
    stated = DeviceProfile(
        backend="acme", supports_subgroup_ops=True, details={"runs_matrix_ops": True}
    )
    return complete_profile(descriptor, stated)


def family(*identity):
    return completed(*identity).details.get("signature", {}).get("family")


def is_renamed(report):
    """Emulators' users rename their GPUs, mostly to a faster Adreno, to get past games' checks."""
    if report.vendor == QUALCOMM and (model := re.search(r"\) ([6-8])\d\d", report.name)):
        return report.device >> 24 in (6, 7) and int(model[1]) > report.device >> 24
    return (report.vendor, report.name) in {
        (0x1002, "NVIDIA GeForce GTX 765M"),
        (0x1002, "Adreno (TM) 640"),
        (0x13B5, "AMD RADV POLARIS10 (LLVM 8.0.0)"),
        (APPLE, "Adreno (TM) 740"),
    }


def share(reports, holds):
    return sum(r.count for r in reports if holds(r)) / sum(r.count for r in reports)


@pytest.mark.slow
@pytest.mark.parametrize(("mobile", "least"), [(False, 0.97), (True, 0.90)])
def test_nearly_every_report_has_an_architecture(reports, mobile, least):
    chosen = [report for report in reports if report.mobile == mobile]
    assert share(chosen, lambda r: family(r.name, r.vendor, r.device)) >= least
    assert share(chosen, lambda r: family(r.name)) >= 0.95


def test_ids_and_names_agree_with_the_chip_that_mesa_names(reports):
    found = collections.defaultdict(set)
    for name, vendor, device in {
        (r.name, r.vendor, r.device) for r in reports if not is_renamed(r)
    }:
        for expected, chips in CHIPS.items():
            if re.search(chips, name):
                found[expected] |= {family("?", vendor, device), family(name) or expected}
    assert found == {expected: {expected} for expected in CHIPS}


def test_a_name_alone_never_contradicts_the_id(reports):
    contradictions = []
    for report in reports:
        by_id, by_name = completed("?", report.vendor, report.device), completed(report.name)
        if "signature" not in by_id.details or is_renamed(report):
            continue
        pairs = [(getattr(by_name, field), getattr(by_id, field)) for field in by_name.sources]
        pairs.append((family(report.name), family("?", report.vendor, report.device)))
        if any(named not in (None, true) for named, true in pairs):
            contradictions.append(report)
    assert contradictions == []


def test_a_renamed_device_keeps_the_architecture_of_its_id(reports):
    renamed = [report for report in reports if is_renamed(report)]
    assert any(family(r.name) != family("?", r.vendor, r.device) for r in renamed)
    for report in renamed:
        ids = report.vendor, report.device
        assert family(report.name, *ids) == family("?", *ids)


def test_an_iphones_row_is_the_newest_family_that_moltenvk_reports(reports):
    """Old versions of MoltenVK report the newest family that they know, or another kind of id."""
    newest = collections.defaultdict(int)
    for report in reports:
        if report.name.startswith("Apple A"):
            number = report.device & 0xFFFF
            number = number - 1000 if 1000 < number < 1020 else number
            newest[report.name] = max(newest[report.name], number if number < 20 else 0)
    assert len(newest) > 10
    assert {name: family(name) for name in newest} == {
        name: f"Apple{number}" for name, number in newest.items()
    }


def test_a_rows_subgroup_size_is_the_one_that_drivers_state(reports):
    """Drivers state 0 or 1 where they offer no subgroups."""
    pairs = {
        (r.name, size, r.subgroup_size)
        for r in reports
        if (r.subgroup_size or 0) > 1
        and not is_renamed(r)
        and (size := completed(r.name, r.vendor, r.device).subgroup_size)
    }
    assert len(pairs) > 500
    assert [pair for pair in pairs if pair[1] != pair[2]] == []


def test_turing_has_tensor_cores_where_nvidias_driver_offers_matrices(reports):
    offered, flags = collections.defaultdict(bool), {}
    for report in reports:
        if family("?", report.vendor, report.device) == "Turing":
            offered[report.device] |= report.offers_matrices
            flags[report.device] = completed("?", NVIDIA, report.device).supports_tensor_cores
    assert set(flags.values()) == {True, False}
    # A GTX 1650 made of a TU106 is offered them, although its tensor cores are turned off.
    assert [device for device in flags if flags[device] != offered[device]] == [0x1F0A]
