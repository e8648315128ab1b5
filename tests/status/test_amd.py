"""The kernel's files for AMD's cards and others', and what KFD adds."""

import json
import os
import shutil
import sys
import textwrap

import pytest

from pci_machines import ACCELERATOR, BRIDGE, H100, PORT, RADEON, VGA, Bus, address
from real_rocm import MI308X, NAVI_23, AmdMachine, node, properties, single_card, unpack
from support import PluginFolder, need, run, unpack_reference

pytestmark = pytest.mark.linux

GIB = 1 << 30
HOST_FREE = 10 * GIB
ARC, INSTINCT = (VGA, 0x8086, 0x56A0), (ACCELERATOR, 0x1002, 0x74A1)
AMD_SWITCH = (BRIDGE, 0x1002, 0x1478), (BRIDGE, 0x1002, 0x1479)
ARC_SWITCH = (BRIDGE, 0x8086, 0x4FA0), (BRIDGE, 0x8086, 0x4FA4)
HWMON = "hwmon/hwmon3"
PIPE = object()  # whoever opens it waits for ever


def pools(**gib):
    """Each is a total and a use."""
    return {
        f"mem_info_{pool}_{what}": int(size * GIB)
        for pool, sizes in gib.items()
        for what, size in zip(("total", "used"), sizes, strict=True)
    }


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        if text is PIPE:
            os.mkfifo(folder / name)
        else:
            (folder / name).write_bytes(text if isinstance(text, bytes) else f"{text}\n".encode())


WORKING = pools(vram=(24, 20), gtt=(16, 1)) | {
    "gpu_busy_percent": 99,
    "config": bytes.fromhex("02104c74") + bytes(60),
    f"{HWMON}/name": "amdgpu",
    f"{HWMON}/temp1_input": 71000,
    f"{HWMON}/temp1_crit": 100000,
    f"{HWMON}/temp2_label": "junction",
    f"{HWMON}/temp2_input": 95000,
    f"{HWMON}/temp2_crit": 110000,
    f"{HWMON}/power1_average": 310_000_000,
    "ras/umc_err_count": "ue: 0\nce: 12\nde: 0",
    "ras/gfx_err_count": "Query currently inaccessible",
    "ras/gpu_vram_bad_pages": "0x00000001 : 0x00001000 : R",
}
IDLE = WORKING | {"gpu_busy_percent": 0}
STRIX_HALO = pools(vram=(96, 6), gtt=(16, 1))


def apu(gib):
    return {"shares_host_memory": True, "total_memory_bytes": gib and gib * GIB}


def case(files, model=RADEON, width=16, slot=16, switch=AMD_SWITCH, hook=None, **device):
    return files, model, width, slot, switch, hook, {"shares_host_memory": False} | device


CASES = {
    "working": case(WORKING),
    "hot": case(WORKING | {f"{HWMON}/temp2_input": 110000}),
    "no limit stated": case(WORKING | {f"{HWMON}/temp2_crit": 0, f"{HWMON}/temp1_crit": -273150}),
    "ecc": case(WORKING | {"ras/umc_err_count": "ue: 2\nce: 0", "ras/aca_gfx": "ue: 1\nce: 0"}),
    "bad page": case(WORKING | {"ras/gpu_vram_bad_pages": "0x00000002 : 0x00001000 : P"}),
    "narrow at work": case(WORKING | {"pp_dpm_pcie": "0: 2.5GT/s, x1 81Mhz"}, width=4),
    "narrow to save power": case(IDLE | {"pp_dpm_pcie": "0: 2.5GT/s, x1 81Mhz *"}, width=1),
    "narrower than it would choose": case(IDLE | {"pp_dpm_pcie": "0: 2.5GT/s, x16 *"}, width=8),
    "narrow and silent": case(IDLE, width=8),
    "narrow instinct": case(IDLE, INSTINCT, width=8),
    "narrow slot": case(WORKING, width=4, slot=4),
    "narrow arc": case({}, ARC, width=8, switch=ARC_SWITCH),
    "asleep": case(WORKING | {"power/runtime_status": "suspended", "config": PIPE}, width=1),
    "silent": case(WORKING | {"config": b"\xff" * 64}),
    "virtual function": case(WORKING | {"config": b"\xff" * 4 + bytes(60)}),
    "damaged": case(
        WORKING
        | {"mem_info_vram_used": "-1", "gpu_busy_percent": 65535, f"{HWMON}/temp1_input": 511000}
        | {f"{HWMON}/temp2_input": b"\xfe", f"{HWMON}/power1_average": "9" * 5000}
    ),
    "no edge sensor": case({f"{HWMON}/temp2_input": 48000, f"{HWMON}/power1_input": 140_000_000}),
    "slice": case(WORKING, details={"partition": "CPX"}),
    "unmarked slice": case(WORKING | {"current_compute_partition": "CPX"}),
    "both pools": case(STRIX_HALO, **apu(112)),
    "carve-out": case(STRIX_HALO, **apu(96)),
    "the host's pool": case(STRIX_HALO, **apu(16)),
    "a full pool": case(pools(vram=(0.5, 0.5), gtt=(16, 14)), **apu(None)),
    "kernel before plugin": case(WORKING, hook="DeviceStatus(free_memory_bytes=1, power_w=5.0)"),
    "failing plugin": case(WORKING, hook="1 / 0"),
    "answered": case(
        {"config": PIPE}, H100, width=1, switch=(), hook="DeviceStatus(pcie=PcieLink(width=16))"
    ),
    "leaves": case(WORKING),
    "counts energy": case(
        {"hwmon/hwmon1/name": "i915_gt0", "hwmon/hwmon1/energy1_input": 5}
        | {f"{HWMON}/name": "i915", f"{HWMON}/energy1_input": 10**9},
        ARC,
        switch=ARC_SWITCH,
    ),
}


def bus_of(name):
    return 4 * list(CASES).index(name) + 4


def lay_out(folder):
    bus, devices, hooks = Bus(folder), [], []
    for name, (files, model, width, slot, switch, hook, fields) in CASES.items():
        number = bus_of(name)
        above = bus.add(number - 3, PORT, link=(4, slot))
        if switch:
            above = bus.add(number - 2, switch[0], below=above, link=(4, 16), current=(3, width))
            above = bus.add(number - 1, switch[1], below=above, link=(4, 16))
        own_link = (4, 16) if switch else (3, width)
        write(bus.add(number, model, below=above, link=(4, 16), current=own_link), files)
        devices.append((address(number), fields))
        hooks.append(hook or "None")
    vega = unpack_reference("vendors/amdgpu/vega10-card0.tar.xz", folder / "vega")
    (bus.devices / address(0xF0)).symlink_to(vega / "sys/class/drm/card0/device")
    devices += [(address(0xF0), {}), (address(0xF1), {})]
    body = f"""
        devices = enumerate({devices!r})
        return [make(i, location=Location(pci_address=at), **more) for i, (at, more) in devices]
    """
    hook = f"""
        from probecore import DeviceStatus, PcieLink
        @hookimpl
        def device_status(device):
            return eval({[*hooks, "None", "None"]!r}[device.device_index])
    """
    PluginFolder(folder).enumerating("acme", body, hook)
    return bus


def read_twice(bus, flags):
    """Between the two, one card leaves the bus and another uses 50 joules."""
    prefix = ["unshare", "--map-root-user", "--mount"]
    need(run([*prefix, "true"]).returncode == 0, "permission to create namespaces")
    meminfo = f"MemTotal: {32 << 20} kB\nMemAvailable: {HOST_FREE >> 10} kB"
    write(bus.path, {"meminfo": meminfo, "cpuinfo": f"flags\t: fpu {flags} sse"})
    code = f"""
        import json, os, time, probecore
        from probecore._status.monitor import Monitor
        with Monitor(probecore.probe("acme")) as monitor:
            start, first = time.monotonic(), monitor.read()
            os.unlink("{bus.devices / address(bus_of("leaves"))}")
            counter = "{bus.devices / address(bus_of("counts energy")) / HWMON}/energy1_input"
            with open(counter, "w") as file:
                print(1_050_000_000, file=file)
            time.sleep(0.1)
            rows = [each.to_dict()["devices"] for each in (first, monitor.read())]
            print(json.dumps([*rows, time.monotonic() - start]))
    """
    script = f"""
        mount --bind {bus.path}/sys /sys
        for name in meminfo cpuinfo; do mount --bind {bus.path}/$name /proc/$name; done
        exec "$@"
    """
    command = [*prefix, "sh", "-ec", script, "sh", sys.executable, "-c", textwrap.dedent(code)]
    result = run(command, {"PYTHONPATH": bus.path})
    assert result.returncode == 0, result.stderr
    *readings, seconds = json.loads(result.stdout)
    names = [*CASES, "recorded", "never shown"]
    return *(dict(zip(names, rows, strict=True)) for rows in readings), seconds


@pytest.fixture(scope="module")
def readings(tmp_path_factory):
    return read_twice(lay_out(tmp_path_factory.mktemp("bus")), "")


@pytest.fixture
def rows(readings):
    return readings[0]


def codes(row):
    return [problem["code"] for problem in row["problems"]]


def figures(row):
    sizes = (row[f"{name}_memory_bytes"] for name in ("total", "free"))
    gib = [size and size / GIB for size in sizes]
    return *gib, row["utilization"], row["temperature_c"], row["power_w"]


def test_figures(rows):
    expected = {
        "working": (24, 4, 0.99, 71, 310),
        "asleep": (24, 4, 0, None, None),
        "silent": (None,) * 5,
        "damaged": (None,) * 5,
        "no edge sensor": (None, None, None, 48, 140),
        "slice": (None, None, None, 71, None),
        "unmarked slice": (None, None, None, 71, None),
        "kernel before plugin": (24, 4, 0.99, 71, 5),
        "failing plugin": (24, 4, 0.99, 71, 310),
        "never shown": (None,) * 5,
    }
    assert {name: figures(rows[name]) for name in expected} == expected


def test_a_recorded_card(rows):
    row = rows["recorded"]
    assert row["total_memory_bytes"] - row["free_memory_bytes"] == 1490378752
    assert (row["total_memory_bytes"], row["utilization"]) == (8573157376, 0.04)


def test_problems_and_no_false_alarms(rows):
    narrow = ["narrow at work", "narrower than it would choose", "narrow instinct", "narrow arc"]
    assert {name: codes(row) for name, row in rows.items() if row["problems"]} == {
        "hot": ["thermal_slowdown"],
        "ecc": ["ecc_errors"],
        "bad page": ["remap_pending"],
        "silent": ["lost"],
        "damaged": ["bad_input"],
        "failing plugin": ["error"],
    } | {name: ["narrow_link"] for name in narrow}
    assert "1 in gfx, 2 in umc" in rows["ecc"]["problems"][0]["message"]
    assert "junction sensor reads 110 C" in rows["hot"]["problems"][0]["message"]
    assert "4 of the 16 lanes" in rows["narrow at work"]["problems"][0]["message"]


def test_the_link_is_the_slots_and_not_the_one_inside_the_card(rows):
    assert rows["narrow to save power"]["pcie"] == {"generation": 3, "width": 1}
    assert rows["narrow arc"]["pcie"] == {"generation": 3, "width": 8}
    assert rows["answered"]["pcie"]["width"] == 16 and rows["asleep"]["pcie"] is None


def test_a_guest_cannot_see_the_slot(tmp_path):
    rows, _, _ = read_twice(lay_out(tmp_path), "hypervisor")
    assert not any("narrow_link" in codes(row) for row in rows.values())
    assert rows["working"]["pcie"] is None and figures(rows["working"]) == (24, 4, 0.99, 71, 310)


def test_only_the_hosts_part_of_an_apus_memory_is_bounded(rows):
    names = ("both pools", "carve-out", "the host's pool", "a full pool")
    sizes = [(112, 90 + 10), (96, 90), (16, 10), (16.5, 2)]
    assert [figures(rows[name])[:2] for name in names] == sizes


def test_what_takes_two_readings(readings):
    first, second, seconds = readings
    assert codes(second["leaves"]) == ["lost"] and codes(second["never shown"]) == []
    assert first["counts energy"]["power_w"] is None
    assert 50 / seconds - 0.1 <= second["counts energy"]["power_w"] <= 50 / 0.1


def rocm_rows(machine, before="", **variables):
    """`before` runs between the probe and the status."""
    code = f"""
        import json, os, probecore
        from probecore._status.monitor import Monitor
        inventory = probecore.probe("rocm")
        {before}
        with Monitor(inventory) as monitor:
            print(json.dumps(monitor.read().to_dict()["devices"]))
    """
    return json.loads(machine.run(sys.executable, "-c", textwrap.dedent(code), **variables).stdout)


def pci_folder(tree, number):
    facts = properties(node(tree, number))
    return tree / f"sys/bus/pci/devices/{facts['domain']:04x}:{facts['location_id'] >> 8:02x}:00.0"


@pytest.mark.slow
def test_a_card_by_rocm_and_its_loss(tmp_path):
    tree = single_card(NAVI_23, tmp_path)
    write(pci_folder(tree, 1), WORKING | pools(vram=(8, 3)))
    machine = AmdMachine(tree)
    (row,) = rocm_rows(machine)
    assert figures(row) == (8, 5, 0.99, 71, 310) and not row["problems"]
    (row,) = rocm_rows(machine, f"os.rename('{node(tree, 1)}', '{tmp_path / 'gone'}')")
    assert codes(row) == ["lost"] and row["free_memory_bytes"] is None


@pytest.mark.slow
def test_partitions_under_a_mask(tmp_path):
    tree = unpack(MI308X, tmp_path)
    first = next(number for number in range(9) if properties(node(tree, number))["simd_count"])
    write(pci_folder(tree, first), WORKING | pools(vram=(192, 12)))
    one, other = (int((node(tree, first + step) / "gpu_id").read_text()) for step in (0, 1))
    held = {f"7/vram_{one}": 3 * GIB, f"8/vram_{one}": 8 * GIB, f"8/vram_{other}": GIB}
    write(processes := tree / "sys/class/kfd/kfd/proc", held)
    machine = AmdMachine(tree)
    rows = [figures(row) for row in rocm_rows(machine, ROCR_VISIBLE_DEVICES="2,1,0")]
    assert [(total - free, *rest) for total, free, *rest in rows] == [
        (gib, None, 71, None) for gib in (0, 1, 11)
    ]
    shutil.rmtree(processes)
    (row,) = rocm_rows(machine, HIP_VISIBLE_DEVICES="1")
    assert row["free_memory_bytes"] is None and row["total_memory_bytes"] < 50 * GIB
