"""Free memory by VK_EXT_memory_budget."""

import json
import os
import re
import shutil
import sys

import psutil
import pytest

import probecore
from pci_machines import RADEON, Bus
from probecore._status.monitor import Monitor
from real_mesa import UNPACKED, UnpackedMesa, Vulkaninfo, need_unpacked, radv
from support import ROOT, lavapipe_manifest, need, need_program, run

pytestmark = pytest.mark.linux

MIB, GIB = 1 << 20, 1 << 30
NVIDIA = {"vendor_id": 0x10DE, "driver_id": 4, "driver_name": "NVIDIA"}
INTEL = {"vendor_id": 0x8086, "driver_id": 6, "driver_name": "Intel open-source Mesa driver"}
STATUS = "import json, probecore; print(json.dumps(probecore.status('vulkan').to_dict()))"


def card(heaps, budgets=None, usages="", **more):
    """Sizes are in MiB."""
    sizes = {"heaps": heaps, "budgets": budgets, "usages": usages}
    in_bytes = {
        key: re.sub(r"\d+", lambda size: str(int(size[0]) * MIB), text)
        for key, text in sizes.items()
        if text
    }
    return in_bytes | more


# Each with the MiB that are free.
CASES = {
    "plain": (card("8192L 16000V", "3000 15000", "100 0"), 2900),
    "a window cut out of the card": (card("7936L 16000V 256LV", "1000 15000 200"), 1200),
    "a window onto the card": (card("8192L 16000V 256LV", "1000 15000 200", **NVIDIA), 1000),
    "full": (card("8192L 16000V", "0 15000"), 0),
    "over its budget": (card("8192L", "100", "200"), 0),
    "a budget above the heap": (card("8192L", "9000", "92"), 8100),
    "no extension": (card("8192L"), None),
    "not filled in": (card("8192L", "0"), None),
    "blind to others": (card("8192L", "7782", driver_id=1, driver_name="AMD"), None),
    "not told of others": (card("10000L", "9000", **INTEL), None),
    "told of others": (card("10000L", "4000", **INTEL), 4000),
    "an apu": (card("200V 400LV", "20 40", type=1), 60),
}


@pytest.fixture
def install(fakes, tmp_path, monkeypatch):
    """Make one fake driver the only one. Each device has a UUID and a name of its own."""
    lavapipe_manifest()  # its package brings the loader
    library = shutil.copy(fakes / "listed/liblisted.so", tmp_path / "driver.so")
    driver = {"library_path": str(library), "api_version": "1.2.0"}
    manifest = tmp_path / "driver.json"
    manifest.write_text(json.dumps({"file_format_version": "1.0.1", "ICD": driver}))
    monkeypatch.setenv("VK_DRIVER_FILES", str(manifest))
    monkeypatch.setenv("VK_LOADER_DISABLE_SELECT", "1")
    monkeypatch.setenv("NODEVICE_SELECT", "1")

    def with_devices(*devices):
        lines = []
        for number, device in enumerate(devices, 1):
            keys = {"uuid": f"{number:02x}" * 16, "crash_on_create": 1} | device
            lines += ["[device]", *(f"{key} = {value}" for key, value in keys.items())]
        (tmp_path / "driver.so.conf").write_text("\n".join(lines) + "\n")

    return with_devices


def summary(rows):
    return [
        (row.free_memory_bytes and row.free_memory_bytes / MIB, *(p.code for p in row.problems))
        for row in rows
    ]


def test_budgets(install):
    install(*(device for device, _ in CASES.values()))
    found = dict(zip(CASES, summary(probecore.status("vulkan")), strict=True))
    assert found == {name: (free,) for name, (_, free) in CASES.items()}


def test_an_integrated_gpu_is_bounded_by_the_host(install):
    install(card("900000LV", "800000", type=1, **INTEL))
    (row,) = probecore.status("vulkan")
    assert 0 < row.free_memory_bytes <= psutil.virtual_memory().total


def test_a_card_that_goes_does_not_pass_its_index_on(install, tmp_path):
    install(card("8192L", "1", gone_with=tmp_path / "gone"), card("8192L", "2"))
    inventory = probecore.probe("vulkan")
    with Monitor(inventory) as watching, Monitor(inventory) as later:
        assert summary(watching.read()) == [(1,), (2,)]
        (tmp_path / "gone").touch()
        assert summary(watching.read()) == summary(later.read()) == [(None, "lost"), (2,)]


def test_a_card_with_a_new_identity_or_an_error_is_not_lost(install):
    install(card("8192L", "1", pci_bus=0xE1), card("8192L", "2"))
    inventory = probecore.probe("vulkan")
    install(card("8192L", "1", pci_bus=0xE1, uuid="ab" * 16), card("8192L", "2"))
    with Monitor(inventory) as monitor:
        assert summary(monitor.read()) == [(None,), (2,)]
    install(card("8192L", "1", pci_bus=0xE1), card("8192L", "2", fault="extensions:-1"))
    with Monitor(inventory) as monitor:
        assert summary(monitor.read()) == [(1,), (None, "error")]


@pytest.mark.slow
def test_a_driver_that_crashes_costs_no_other_its_status(install, fakes, monkeypatch):
    install(card("8192L", "1"))
    others = [str(fakes / f"icd/{name}.json") for name in ("segv", "error")]
    monkeypatch.setenv("VK_DRIVER_FILES", ":".join([*others, os.environ["VK_DRIVER_FILES"]]))
    monkeypatch.setenv("FAKE_ICD_RESULT", "-9")  # as one does that has no hardware
    assert summary(probecore.status("vulkan")) == [(1,)]


@pytest.mark.slow
def test_amdgpus_figures_come_before_the_budget(install, tmp_path):
    prefix = ["unshare", "--map-root-user", "--mount"]
    need(run([*prefix, "true"]).returncode == 0, "permission to create namespaces")
    install(card("8192L", "8000", pci_bus=3))
    files = {"mem_info_vram_total": 8 * GIB, "mem_info_vram_used": 7 * GIB, "gpu_busy_percent": 50}
    Bus(tmp_path).add(3, RADEON, **files)
    script = f'mount --bind {tmp_path}/sys/bus /sys/bus; exec "$@"'
    result = run([*prefix, "sh", "-ec", script, "sh", sys.executable, "-c", STATUS])
    (row,) = json.loads(result.stdout)["devices"]
    assert (row["free_memory_bytes"], row["utilization"]) == (GIB, 0.5)


def free_on(machine):
    (row,) = json.loads(machine.run(sys.executable, "-c", STATUS).stdout)["devices"]
    assert not row["problems"]
    return row["free_memory_bytes"]


def local_budget(machine):
    """As vulkaninfo prints it."""
    info = Vulkaninfo(machine)
    budgets = map(int, re.findall(r"^\s*budget\s*= (\d+)", info.printed, re.MULTILINE))
    return sum(size for size, (_, is_local) in zip(budgets, info.heaps(), strict=True) if is_local)


@pytest.mark.slow
def test_the_real_radv():
    machine = radv("navi21")
    assert free_on(machine) == pytest.approx(local_budget(machine), rel=0.001)


@pytest.mark.slow
def test_the_real_anv_counts_only_if_its_kernel_tells_of_others(tmp_path):
    need_unpacked()
    kernel = tmp_path / "libfake_i915.so"
    headers = ["-I", UNPACKED / "usr/include/libdrm", "-idirafter", UNPACKED / "usr/include"]
    source = ROOT / "tests/fakes/fake_i915.c"
    assert (
        run([need_program("cc"), "-shared", "-fPIC", *headers, source, "-o", kernel]).stderr == ""
    )
    arc = {"FAKE_I915_DEVICE_ID": "0x56a0", "FAKE_I915_VRAM_MIB": 16384}
    for window in (0, 256):
        assert free_on(UnpackedMesa("intel", kernel, **arc, FAKE_I915_BAR_MIB=window)) is None
    used = UnpackedMesa("intel", kernel, **arc, FAKE_I915_USED_MIB=12288)
    assert free_on(used) == local_budget(used) < 4 * GIB
