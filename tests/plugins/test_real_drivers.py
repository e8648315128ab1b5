"""RADV and ANV through the live Vulkan and wgpu paths, held against vulkaninfo."""

import json
import sys
from typing import NamedTuple

import psutil
import pytest

from real_mesa import UNPACKED, InstalledMesa, UnpackedMesa, Vulkaninfo, need_unpacked, radv
from support import PROBECORE, ROOT, need_program, profile, run

pytestmark = [pytest.mark.linux, pytest.mark.slow]

GIB = 2**30


class Card(NamedTuple):
    """As its maker describes it. vulkaninfo prints no count of units."""

    model: str
    family: str | None  # None: not asserted
    gib: int | None = None  # None: integrated
    units: int | None = None
    has_matrix_units: bool = False


# The stand-in replays what the kernel said of each of these cards.
AMD = {
    "pitcairn": Card("HD 7800", "GCN", gib=2, units=20),
    "stoney": Card("R3 Graphics", "GCN", units=3),
    "polaris10": Card("RX 580", "GCN", gib=8, units=36),
    "raven": Card("Vega 10", "GCN", units=10),
    "navi10": Card("RX 5700 XT", "RDNA", gib=8, units=40),
    "navi21": Card("RX 6800", "RDNA 2", gib=16, units=60),  # of the chip's 80
    "vangogh": Card("Custom GPU 0405", "RDNA 2", units=8),
    "navi31": Card("RX 7900 XTX", "RDNA 3", gib=24, units=96, has_matrix_units=True),
    "gfx1150": Card("Radeon Graphics", "RDNA 3.5", units=16, has_matrix_units=True),
}
INTEL = {
    "0x5912": Card("HD Graphics 630", None),
    "0x9a49": Card("Xe Graphics", "Xe-LP"),
    "0x4905": Card("Xe MAX", "Xe-LP", gib=4),
    "0x56a0": Card("A770", "Xe-HPG", gib=16, has_matrix_units=True),
    "0x7d55": Card("MTL", "Xe-LPG"),
    "0x64a0": Card("LNL", "Xe2-LPG", has_matrix_units=True),
    "0xe20b": Card("BMG", "Xe2-HPG", gib=12, has_matrix_units=True),
}


@pytest.fixture(scope="module")
def anv(tmp_path_factory):
    """Make a machine with one of Intel's GPUs. `bar_mib` is the part that the CPU can map."""
    need_unpacked()
    kernel = tmp_path_factory.mktemp("i915") / "libfake_i915.so"
    headers = ["-I", UNPACKED / "usr/include/libdrm", "-idirafter", UNPACKED / "usr/include"]
    compiler = [need_program("cc"), "-shared", "-fPIC", "-Wall", *headers]
    result = run([*compiler, ROOT / "tests/fakes/fake_i915.c", "-o", kernel, "-ldl"])
    assert result.returncode == 0, result.stderr

    def machine(chip, bar_mib=0, mesa=UnpackedMesa):
        return mesa(
            "intel",
            kernel,
            FAKE_I915_DEVICE_ID=chip,
            FAKE_I915_VRAM_MIB=(INTEL[chip].gib or 0) * 1024,
            FAKE_I915_BAR_MIB=bar_mib,
        )

    return machine


@pytest.mark.parametrize("chip", AMD)
def test_radv(chip):
    compare(radv(chip), AMD[chip])


@pytest.mark.parametrize("chip", INTEL)
def test_anv(anv, chip):
    compare(anv(chip), INTEL[chip])


@pytest.mark.parametrize("mesa", [UnpackedMesa, InstalledMesa])
def test_anv_without_resizable_bar(anv, mesa):
    machine = anv("0x56a0", bar_mib=256, mesa=mesa)
    assert (256 << 20, True) in Vulkaninfo(machine).heaps()
    compare(machine, INTEL["0x56a0"])


@pytest.mark.parametrize("chip", ["0x5912", "0x9a49"])
def test_the_systems_own_anv(anv, chip):
    compare(anv(chip, mesa=InstalledMesa), INTEL[chip])


def compare(machine, card):
    info, document = Vulkaninfo(machine), machine.listing()
    assert [item["problems"] for item in document["backends"]] == [[], []]
    routes = {(item["backend"], item["api"]): item for item in document["devices"]}
    native, wgpu, opengl = routes["vulkan", None], routes["wgpu", "vulkan"], routes["wgpu", "gl"]
    assert [item["physical_id"] for item in document["devices"]] == ["physical-0"] * 3

    for route in (native, wgpu):
        compare_identity(route, info, card)
        compare_abilities(profile(document, route["id"]), info, card)
    compare_memory(native, info, card)
    compare_what_only_vulkan_shows(native, profile(document, native["id"]), info, card)

    through_wgpu = profile(document, wgpu["id"])
    assert through_wgpu["subgroup_sizes"] in (None, subgroup_sizes(info))
    assert (
        0 < through_wgpu["max_storage_buffer_binding_size"] <= info.number("maxStorageBufferRange")
    )
    assert through_wgpu["supports_tensor_cores"] is False
    assert card.model in opengl["hardware_sku"] and opengl["kind"] in (native["kind"], "other")
    assert opengl["driver_version"] == native["driver_version"]


def compare_identity(route, info, card):
    assert route["hardware_sku"] == info.text("deviceName") and card.model in route["hardware_sku"]
    assert route["vendor_id"] == info.number("vendorID")
    assert route["device_id"] == info.number("deviceID")
    assert route["driver_name"] == info.text("driverName")
    assert route["driver_version"] == info.text("driverVersion").split()[0]
    assert route["kind"] == ("discrete" if card.gib else "integrated")
    assert route["kind"].upper() in info.text("deviceType")
    assert route["shares_host_memory"] is (card.gib is None)


def compare_abilities(found, info, card):
    assert found["kernel_formats"] and found["details"].get("runs_kernels", True)
    assert found["max_shared_memory_bytes"] == info.number("maxComputeSharedMemorySize")
    assert found["max_invocations_per_workgroup"] == info.number("maxComputeWorkGroupInvocations")
    assert found["max_workgroup_size"] == info.axes("maxComputeWorkGroupSize")
    assert found["supports_f16"] is info.flag("shaderFloat16")
    assert found["supports_f64"] is info.flag("shaderFloat64")
    assert found["supports_int64"] is info.flag("shaderInt64")
    if card.family:
        assert found["details"]["signature"]["family"] == card.family


def compare_memory(route, info, card):
    heaps = [(heap["size_bytes"], heap["device_local"]) for heap in route["details"]["heaps"]]
    assert heaps == info.heaps() != []
    total = route["total_memory_bytes"]
    if card.gib:
        assert total == sum(size for size, local in heaps if local)
        assert total == pytest.approx(card.gib * GIB, rel=0.01)
    elif (allowance := sum(size for size, _ in heaps)) <= psutil.virtual_memory().total:
        assert total == allowance


def compare_what_only_vulkan_shows(route, found, info, card):
    address = [info.number(f"pci{part}") for part in ("Domain", "Bus", "Device", "Function")]
    assert route["location"]["pci_address"] == "{:04x}:{:02x}:{:02x}.{:x}".format(*address)
    assert route["location"]["uuid"] == info.text("deviceUUID")
    assert route["subgroup_width"] == found["subgroup_size"] == info.number("subgroupSize")
    assert found["subgroup_sizes"] == subgroup_sizes(info)
    assert found["max_storage_buffer_binding_size"] == info.number("maxStorageBufferRange")
    assert found["details"]["max_workgroup_count"] == info.axes("maxComputeWorkGroupCount")
    assert found["details"]["max_push_constant_bytes"] == info.number("maxPushConstantsSize")
    assert found["compute_units"] == card.units

    takes_matrices = info.flag("cooperativeMatrix")
    assert ("spirv:capability:CooperativeMatrixKHR" in found["features"]) is takes_matrices
    assert bool(found["details"]["vulkan_envelope"]["cooperative_matrix"]) is takes_matrices
    # ANV also offers them where it must emulate them.
    assert found["supports_tensor_cores"] is (takes_matrices and card.has_matrix_units)


def subgroup_sizes(info):
    least, most = info.number("minSubgroupSize"), info.number("maxSubgroupSize")
    return [size for size in (4, 8, 16, 32, 64, 128) if least <= size <= most]


def test_a_gpu_that_computes_nothing_fails_verification():
    document = radv("navi21").listing("--verify")
    for device_id in ("vulkan:0", "wgpu:0"):
        assert profile(document, device_id)["kernel_formats"] == []


# All in one process, since each mount namespace has cache entries of its own.
LIST_AROUND_A_CHANGE = """
import json, os, subprocess, sys

def listed(**changes):
    command = [sys.argv[1], "list", "--json", "-v", "--timeout=100", "--backend", sys.argv[2]]
    result = subprocess.run(command, env=os.environ | changes, capture_output=True, text=True)
    return json.loads(result.stdout), "answered from the cache" in result.stderr

listed()
print(json.dumps([listed(), *(listed(**change) for change in json.loads(sys.argv[3]))]))
"""


def assert_each_change_is_seen(machine, backend, *changes):
    arguments = [PROBECORE, backend, json.dumps(changes)]
    printed = machine.run(sys.executable, "-c", LIST_AROUND_A_CHANGE, *arguments).stdout
    (usual, was_cached), *changed = json.loads(printed)
    assert was_cached and usual["devices"]
    unseen = [change for change, (found, _) in zip(changes, changed, strict=True) if found == usual]
    assert unseen == []


@pytest.mark.parametrize("backend", ["vulkan", "wgpu"])
def test_the_cache_notices_which_amd_card_is_imitated(cache, backend):
    changes = [{"AMDGPU_GPU_ID": "navi10"}, {"RADV_FORCE_FAMILY": "navi10"}, {"LD_PRELOAD": ""}]
    assert_each_change_is_seen(radv("navi21"), backend, *changes)


def test_the_cache_notices_radvs_options(cache, tmp_path):
    changes = [{"RADV_PERFTEST": "emulate_rt"}, {"RADV_DEBUG": "llvm"}]
    assert_each_change_is_seen(radv("navi10"), "vulkan", *changes)

    option = '<option name="radv_enable_unified_heap_on_apu" value="true"/>'
    (tmp_path / "options").mkdir()
    (tmp_path / "options/all.conf").write_text(
        f'<driconf><device><application name="all">{option}</application></device></driconf>'
    )
    assert_each_change_is_seen(
        radv("vangogh"),
        "vulkan",
        {"radv_enable_unified_heap_on_apu": "true"},
        {"DRIRC_CONFIGDIR": str(tmp_path / "options")},
    )


def test_the_cache_notices_anvs_options(cache, anv):
    assert_each_change_is_seen(
        anv("0x9a49"),
        "vulkan",
        {"INTEL_FORCE_PROBE": "!9a49"},
        {"ANV_QUEUE_OVERRIDE": "gc=0,g=1"},
        {"force_vk_vendor": "4098"},
    )
