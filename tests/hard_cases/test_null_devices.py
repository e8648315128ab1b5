"""Devices that are listed and run nothing: null devices, and those without a compute queue."""

import json
import lzma
from types import SimpleNamespace

import pytest

import probe_wgpu
from probe_vulkan._null_devices import is_null_device
from probe_wgpu._null_adapters import is_null_adapter
from real_mesa import UnpackedMesa, radv
from support import DATA, ROOT, cli, cli_json, listing, profile, reference_data

GIB = 2**30
SHADER = ROOT / "tests/kernels/wgsl/tiles.wgsl"
REAL = {"name": "Radeon RX 6800", "device_id": 0x73A0, "pci_bus": 3, "heaps": f"{16 * GIB}L"}
ANDROID = {"name": "Android Vulkan Null Driver", "type": 0, "heaps": f"{GIB}LV", "driver_name": ""}


@pytest.fixture
def null_radv(store):
    return UnpackedMesa("radeon", RADV_FORCE_FAMILY="navi21", PROBECORE_WGPU_APIS="Vulkan")


def marks(document):
    found = (profile(document, item["id"]) for item in document["devices"])
    return [(item["details"].get("null_device"), item["kernel_formats"]) for item in found]


@pytest.mark.linux
def test_radvs_null_device_is_marked_and_is_not_verified(null_radv):
    document = null_radv.listing("--verify")
    assert marks(document) == [(True, [])] * 2
    assert [item["problems"] for item in document["backends"]] == [[], []]
    assert [item["physical_id"] for item in document["devices"]] == ["physical-0"] * 2


@pytest.mark.slow
@pytest.mark.linux
def test_every_command_knows_a_null_device(null_radv, tmp_path):
    saved = tmp_path / "null.json"
    null_radv.cli("snapshot", "-o", saved)

    def said(*arguments, status=0):
        result = cli(*arguments, "--from", saved)
        assert result.returncode == status
        return " ".join((result.stdout + result.stderr).split())

    listed = said("list")
    assert "(RADV NAVI21) null vulkan:0" in listed and "discrete" not in listed
    assert "vulkan:0, wgpu:0 cannot run kernels: a null device" in listed
    for arguments in (["show", "wgpu:0"], ["doctor"], ["judge"]):
        assert "a null device, runs no kernels" in said(*arguments)
    assert "It needs a device that takes wgsl" in said("check", SHADER, status=1)
    assert "Choose a real device" in said("check", SHADER, "--device=wgpu:0", status=1)
    assert "no device fits" in said("select", status=1)


@pytest.mark.slow
@pytest.mark.linux
def test_a_null_device_has_neither_the_class_nor_the_kind_of_its_model():
    real, null = radv("navi31").listing(), radv("navi31", RADV_FORCE_FAMILY="navi31").listing()
    for ours, theirs in zip(null["devices"][:2], real["devices"][:2], strict=True):
        assert ours["device_id"] == theirs["device_id"]
        assert ours["class_id"] != theirs["class_id"] and ours["kind"] == "other"


@pytest.mark.linux
def test_a_null_device_is_not_measured(null_radv):
    result = null_radv.cli("judge", "--json")
    assert "measuring" not in result.stderr
    assert [item["problems"] for item in json.loads(result.stdout)["backends"]] == [[], []]


@pytest.mark.linux
@pytest.mark.parametrize("null", [ANDROID, {"name": "Null hardware (RADV NAVI21)", "heaps": "0"}])
def test_a_null_device_leaves_the_total_of_memory_alone(vulkan, null):
    text = cli("list", "--backend=vulkan", env=vulkan([null], [REAL])).stdout
    assert "Memory: 16 GiB on devices." in text and "1 GiB" not in text


@pytest.mark.linux
def test_a_null_device_is_not_the_card_that_it_imitates(vulkan):
    null = {"name": "Null hardware (RADV NAVI21)", "device_id": REAL["device_id"]}
    other_driver = {"driver_id": 2, "driver_name": "AMD open-source driver"}
    env = vulkan([null], [REAL | other_driver])
    found = {item["hardware_sku"]: item for item in listing("vulkan", env=env)["devices"]}
    assert {item["physical_id"] for item in found.values()} == {"physical-0", "physical-1"}
    ranking = cli_json("select", "--backend=vulkan", env=env)["ranking"]
    assert [item["device"] for item in ranking] == [found[REAL["name"]]["id"]]


@pytest.mark.linux
@pytest.mark.parametrize(("pci_bus", "is_null"), [(0, True), (3, None)])
def test_mesa_22_0_shows_a_null_device_only_by_its_address(vulkan, pci_bus, is_null):
    env = vulkan([{"name": "AMD RADV NAVI10", "device_id": 0x7310, "pci_bus": pci_bus}])
    assert marks(listing("vulkan", env=env)) == [(is_null, [] if is_null else ["spirv"])]


@pytest.mark.linux
def test_a_device_without_a_compute_queue(vulkan):
    env = vulkan([REAL | {"queue_flags": 0b101}])
    assert marks(listing("vulkan", env=env)) == [(False, [])]
    text = cli("list", "--backend=vulkan", env=env).stdout
    assert "no compute  16 GiB  vulkan:0" in text and "vulkan:0 cannot run kernels." in text
    assert cli_json("select", "--backend=vulkan", env=env, status=1)["best"] is None


@pytest.mark.parametrize(
    ("name", "is_null"),
    [
        ("AMD RADV OVERRIDDEN (ACO)", True),
        ("Null hardware (RADV NAVI10)", True),
        ("Android Vulkan Null Driver", True),
        ("Vulkan Mock Device", True),
        ("(null) (RADV RENOIR)", None),
        ("AMD RADV NAVI10", None),
    ],
)
def test_a_saved_profile_and_an_adapter_are_known_by_name(tmp_path, name, is_null):
    properties = {"VkPhysicalDeviceProperties": {"deviceName": name, "vendorID": 0x1002}}
    document = {
        "profiles": {"VP_EXAMPLE": {"api-version": "1.3.0", "capabilities": ["device"]}},
        "capabilities": {"device": {"properties": properties}},
    }
    (tmp_path / "profile.json").write_text(json.dumps(document))
    saved = listing(options=["--from", tmp_path / "profile.json"])
    assert marks(saved) == [(is_null, [] if is_null else ["spirv"])]
    assert adapter_profile(device=name).details.get("null_device") is is_null


def adapter_profile(**info):
    adapter = json.loads((DATA / "h100" / "wgpu-adapters.json").read_text())[0]
    adapter["info"] |= info
    return probe_wgpu.profile_from_adapter(SimpleNamespace(**adapter))


def test_wgpus_own_null_backend():
    found = adapter_profile(backend_type="Null", device="noop wgpu backend", adapter_type="CPU")
    assert (found.details["null_device"], found.kernel_formats) == (True, ())


def test_wgpu_knows_mesa_22_0s_null_device_by_the_variable(monkeypatch):
    monkeypatch.setenv("RADV_FORCE_FAMILY", "navi10")
    assert adapter_profile(device="AMD RADV NAVI10").kernel_formats == ()
    assert adapter_profile(device="AMD Radeon Pro W5700X").kernel_formats == ("wgsl",)


def test_no_real_device_of_the_population_is_taken_for_a_null_one():
    with lzma.open(reference_data("gpuinfo-population.json.xz")) as file:
        population = json.load(file)
    names = {row[population["columns"].index("name")] for row in population["rows"]}
    null = {"AMD RADV OVERRIDDEN", "Null hardware (RADV NAVI10)", "Android Vulkan Null Driver"}
    assert {name for name in names if is_null_device({"deviceName": name})} == null
    assert {name for name in names if is_null_adapter({"device": name})} == null
