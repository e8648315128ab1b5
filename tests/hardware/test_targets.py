"""The targets that the signature table gives a chip, against sources that know the chip."""

import functools
import json
import lzma
import re
import tarfile
from pathlib import Path

import pytest

from pci_machines import pci_ids_of
from probecore import DeviceDescriptor, DeviceProfile
from probecore._hardware.architectures import built_in_rows
from probecore._sdk.signatures import architecture_by_ids
from probecore.hookspecs import complete_profile
from real_mesa import UnpackedMesa
from support import ROOT, cli_json, need, profile, reference_data

NVIDIA, AMD = 0x10DE, 0x1002

# By the chip that starts a product's name in pci.ids.
CUDA_CHIPS = {
    "sm20": "GF1[01]0",
    "sm21": "GF1[01][4-9]",
    "sm30": "GK10[467]",
    "sm35": "GK1[18]0|GK208",
    "sm37": "GK210",
    "sm50": "GM10[78]",
    "sm52": "GM20[046]",
    "sm60": "GP100",
    "sm61": "GP10[2-8]",
    "sm70": "GV100",
    "sm75": "TU1",
    "sm80": "GA100",
    "sm86": "GA10[2-7]",
    "sm89": "AD10",
    "sm90": "GH100",
    "sm100": "GB10[02]",
    "sm103": "GB110",
    "sm110": "GB10B",
    "sm120": "GB20[2-7]",
    "sm121": "GB20B",
}
# By the chip's names in pci.ids and in RADV.
GFX_CHIPS = {
    "gfx600": "Tahiti|Malta",
    "gfx601": "Pitcairn|Curacao|Cape|Verde|Venus",
    "gfx602": "Oland|Hainan|Mars|Opal|Sun|Jet",
    "gfx700": "Kaveri",
    "gfx701": "Hawaii|Vesuvius",
    "gfx703": "Kabini|Mullins|Temash",
    "gfx704": "Bonaire|Saturn|Tobago",
    "gfx801": "Carrizo|Wani",
    "gfx802": "Tonga|Iceland|Topaz|Amethyst",
    "gfx803": "Fiji|Polaris|VegaM|Ellesmere|Baffin|Lexa",
    "gfx900": "Vega ?10",
    "gfx902": "Raven|Picasso",
    "gfx904": "Vega ?12",
    "gfx906": "Vega ?20",
    "gfx908": "Arcturus|MI100",
    "gfx90a": "Aldebaran|MI200",
    "gfx90c": "Renoir|Cezanne|Lucienne|Barcelo",
    "gfx1010": "Navi ?10",
    "gfx1011": "Navi ?12",
    "gfx1012": "Navi ?14",
    "gfx1013": "Cyan Skillfish",
    "gfx1030": "Navi ?21|Sienna",
    "gfx1031": "Navi ?22|Navy",
    "gfx1032": "Navi ?23|Dimgrey",
    "gfx1033": "VanGogh|Sephiroth",
    "gfx1034": "Navi ?24|Beige",
    "gfx1035": "Rembrandt|Yellow",
    "gfx1036": "Raphael|Mendocino|Granite Ridge",
    "gfx1100": "Navi ?31",
    "gfx1101": "Navi ?32",
    "gfx1102": "Navi ?33",
    "gfx1103": "Phoenix|HawkPoint",
    "gfx1151": "Strix Halo",
    "gfx1200": "Navi ?44",
    "gfx1201": "Navi ?48",
}
NO_GPU = re.compile("Audio|USB|Port|Bridge|Controller|Coprocessor|Reserved", re.IGNORECASE)


def target_of(vendor, device):
    targets = architecture_by_ids(vendor, device)[1]
    return targets and " ".join(targets)


def by_chip(chips, name):
    return next((key for key, names in chips.items() if re.match(names, name, re.I)), None)


def gfx_target(name, vendor=None, device=None, **stated):
    route = DeviceDescriptor(
        backend="acme", device_index=0, hardware_sku=name, vendor_id=vendor, device_id=device
    )
    completed = complete_profile(route, DeviceProfile(backend="acme", details=stated))
    return completed.details.get("gfx_target")


@pytest.fixture(scope="module")
def radeons():
    """Each id and name of AMD's on vulkan.gpuinfo.org."""
    with lzma.open(reference_data("gpuinfo-population.json.xz")) as file:
        data = json.load(file)
    rows = (dict(zip(data["columns"], row, strict=True)) for row in data["rows"])
    return {(row["device"], row["name"]) for row in rows if row["vendor"] == AMD and row["name"]}


@pytest.mark.parametrize(
    ("ids", "expected"),
    [
        ((NVIDIA, 0x3182), ("Blackwell", ("cuda:sm103",))),
        ((NVIDIA, 0x2E12), ("Blackwell", ("cuda:sm121",))),
        ((NVIDIA, 0x3200), ("Blackwell", None)),
        ((NVIDIA, 0x97BA03D7), ("Ampere", None)),  # an Orin, which is no A100
        ((AMD, 0x98E4), ("GCN", None)),
        ((0xACE1, 0x15F8), (None, None)),
    ],
)
def test_a_product_has_a_family_and_a_target_where_its_id_decides(ids, expected):
    assert architecture_by_ids(*ids) == expected


def test_the_manuals_examples_are_true():
    manual = (ROOT / "docs/reference/signatures.md").read_text()
    examples = re.findall(r"^\| `(\w{4}):(\w{4})` \|.*\| (.*) \| `(.*)` \|$", manual, re.MULTILINE)
    assert examples
    for vendor, device, family, target in examples:
        targets = None if target == "null" else (target,)
        assert architecture_by_ids(int(vendor, 16), int(device, 16)) == (family, targets)


def test_a_row_of_chips_lies_within_its_architecture_and_is_named_for_its_target():
    rows = {row.id: row for row in built_in_rows()}
    chips = [row for row in rows.values() if row.targets and "/" in row.id]
    assert chips
    for row in chips:
        architecture, _, chip = row.id.partition("/")
        assert [target.partition(":")[2] for target in row.targets] == [chip]
        assert not rows[architecture].targets, row.id
        assert all(map(rows[architecture].has_id, sum(row.id_ranges, ()))), row.id


@pytest.mark.linux
@pytest.mark.parametrize(
    ("vendor", "namespace", "chips", "least"),
    [(NVIDIA, "cuda", CUDA_CHIPS, 700), (AMD, "rocm", GFX_CHIPS, 200)],
)
def test_targets_agree_with_the_chips_in_the_systems_pci_ids(vendor, namespace, chips, least):
    pairs = {
        (device, name): (target_of(vendor, device), f"{namespace}:{target}")
        for device, name in pci_ids_of(vendor).items()
        if (target := by_chip(chips, name)) and not NO_GPU.search(name)
    }
    assert {key: pair for key, pair in pairs.items() if pair[0] not in (None, pair[1])} == {}
    assert sum(ours == theirs for ours, theirs in pairs.values()) >= max(least, 0.97 * len(pairs))


def test_targets_agree_with_the_kernels_of_recorded_machines():
    found = {}
    for path in reference_data("vendors/kfd").glob("*.tar.xz"):
        with tarfile.open(path) as archive:
            for member in archive:
                if member.isfile() and re.search(r"nodes/\d+/properties$", member.name):
                    lines = archive.extractfile(member).read().decode().splitlines()
                    node = dict(line.split() for line in lines if line.strip())
                    if version := int(node.get("gfx_target_version", 0)):
                        name = f"gfx{version // 10000}{version // 100 % 100}{version % 100:x}"
                        found[int(node["device_id"])] = f"rocm:{name}"
    assert len(found) >= 8
    assert {device: target_of(AMD, device) for device in found} == found


def test_targets_agree_with_the_chip_that_radv_names(radeons):
    named = {
        (device, name): chip[2].lower() if chip[2] else by_chip(GFX_CHIPS, chip[1])
        for device, name in radeons
        if (chip := re.search(r"RADV(?:/\w+)? ((GFX\d+)|\w+)", name))
    }
    named = {key: target for key, target in named.items() if target}
    assert len(set(named.values())) >= 25
    assert {(device, name): gfx_target("?", AMD, device) for device, name in named} == named


def contradictions(products):
    """Those whose name alone gives another target than their id, and how many agree."""
    by_name, by_id = functools.cache(gfx_target), functools.cache(target_of)
    pairs = {
        (device, name): (by_name(name), (by_id(AMD, device) or "").removeprefix("rocm:"))
        for device, name in products
    }
    pairs = {key: pair for key, pair in pairs.items() if all(pair)}
    wrong = {key: pair for key, pair in pairs.items() if pair[0] != pair[1]}
    return wrong, len(pairs) - len(wrong)


def test_a_drivers_name_never_gives_another_target_than_the_id(radeons):
    wrong, agreeing = contradictions(radeons)
    assert wrong == {} and agreeing > 400


@pytest.mark.linux
def test_nor_does_a_name_in_libdrms_list():
    path = Path("/usr/share/libdrm/amdgpu.ids")
    need(path.exists(), "libdrm's amdgpu.ids")
    rows = re.findall(r"^(\w{4}),\s+\w+,\s+(.+)$", path.read_text(), re.MULTILINE)
    wrong, agreeing = contradictions((int(device, 16), name) for device, name in rows)
    assert wrong == {} and agreeing > 50


def test_a_backends_own_gfx_target_is_kept():
    assert gfx_target("?", AMD, 0x73DF) == "gfx1031"
    assert gfx_target("?", AMD, 0x73DF, gfx_target="gfx1030") == "gfx1030"
    assert gfx_target("NVIDIA H100", NVIDIA, 0x2330) is None
    assert gfx_target("AMD Radeon Graphics", AMD) is None


def test_a_users_row_decides_the_target(tmp_path, monkeypatch):
    row = '[[signature]]\nid = "mine"\nvendor_id = 0x1002\ndevice_ids = [0x7408]\n'
    (tmp_path / "mine.toml").write_text(f'{row}targets = ["rocm:gfx999:xnack-"]\n')
    monkeypatch.setenv("PROBECORE_SIGNATURES", str(tmp_path / "mine.toml"))
    assert architecture_by_ids(AMD, 0x7408) == ("CDNA 2", ("rocm:gfx999:xnack-",))
    assert gfx_target("?", AMD, 0x7408) == "gfx999"


@pytest.mark.parametrize(
    ("dump", "expected"),
    [
        ("gpuinfo-amd-rx7800xt-radv", "gfx1101"),
        ("gpuinfo-amd-rx580-windows", "gfx803"),
        ("vulkaninfo-amd-renoir-radv", "gfx90c"),
        ("gpuinfo-nvidia-rtx2070-linux", None),
    ],
)
def test_a_vulkan_dump_gets_its_gfx_target(dump, expected):
    document = cli_json("list", "--from", reference_data("vulkan") / f"{dump}.json")
    assert profile(document, "vulkan:0")["details"].get("gfx_target") == expected


@pytest.mark.linux
def test_both_routes_through_a_real_radv_get_the_gfx_target(store):
    mesa = UnpackedMesa("radeon", RADV_FORCE_FAMILY="navi21", PROBECORE_WGPU_APIS="Vulkan")
    document = mesa.listing()
    found = {route: profile(document, route)["details"] for route in ("vulkan:0", "wgpu:0")}
    assert [details["gfx_target"] for details in found.values()] == ["gfx1030"] * 2
