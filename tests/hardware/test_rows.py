"""What a row says of a function of the bus."""

import json

import pytest

import probecore
from machines import RECORDED
from pci_machines import (
    ACCELERATOR,
    ASPEED,
    BRIDGE,
    CONNECTX,
    H100,
    PORT,
    RADEON,
    ROOT_COMPLEX,
    address,
    reasons,
    rows,
)
from support import cli, cli_json, reference_data

pytestmark = pytest.mark.linux

VIRTUAL = "processor\t: 0\nflags\t\t: fpu sse2 hypervisor avx\n"


def test_accelerators_are_told_from_others_of_their_classes(bus):
    kinds = {
        (ACCELERATOR, 0x8086, 0x7D1D): "npu",
        (0x118000, 0x1022, 0x1502): "npu",
        (0xFF0000, 0x1AE0, 0x0027): "npu",
        (0x088000, 0x1D0F, 0x7164): "npu",
        (ACCELERATOR, 0x1DA3, 0x1020): "npu",
        (ACCELERATOR, 0x1002, 0x74A1): "gpu",  # an MI300X
        (ACCELERATOR, 0xACE1, 0x0001): "other",
        (0x030000, 0x1D0F, 0x1111): "display",
        (0x118000, 0x8086, 0x461D): None,  # a thermal sensor
        (0x088000, 0x8086, 0x09A2): None,
        (0x040300, 0x10DE, 0x22BA): None,  # a card's sound
        (0x068000, 0x10DE, 0x22A3): None,  # an NVSwitch
        CONNECTX: None,
    }
    for number, model in enumerate(kinds, 1):
        bus.add(number, model, "some_driver")
    found = rows(bus.listing())
    assert {model: found.get(n, {}).get("kind") for n, model in enumerate(kinds, 1)} == kinds


@pytest.mark.slow
def test_a_card_without_its_driver_has_the_reason_and_the_fix(bus):
    bus.add(1, H100)
    bus.add(2, H100, "vfio-pci")
    bus.add(3, H100, "nvidia")
    bus.add(4, (0xFF0000, 0x1AE0, 0x0063), "vfio-pci")  # which is a TPU's own driver
    bus.add(5, ASPEED)
    bus.add(6, CONNECTX)
    assert reasons(bus.listing()) == {1: "no_driver", 2: "no_driver"}
    text = " ".join(cli("list", "--from", bus.path).stdout.split())
    assert "[10de:2330] (Hopper, cuda:sm90) at 0000:01:00.0 Why: no kernel driver" in text
    assert "Fix: Install NVIDIA's driver" in text and "kept for a virtual machine" in text
    doctor = cli_json("doctor", "--from", bus.path)["unreached"]
    assert [card["pci_address"] for card in doctor] == [address(1), address(2)]


@pytest.mark.parametrize(
    ("card", "slot", "limit"),
    [((5, 16), (4, 16), (4, 16)), ((3, 16), (5, 8), (3, 8)), ((4, 8), None, (4, 8))],
)
def test_the_link_is_the_most_that_card_and_slot_allow(bus, card, slot, limit):
    bus.add(2, H100, "nvidia", below=bus.add(1, PORT, link=slot), link=card, current=(1, 4))
    row = rows(bus.listing())[2]
    assert row["pcie"] == {"generation": limit[0], "width": limit[1]}
    assert row["upstream"] == [ROOT_COMPLEX, address(1)]


@pytest.mark.parametrize(("vendor", "product"), [(0x1002, 0x1478), (0x1022, 0x14C7)])
def test_a_switch_inside_a_card_does_not_hide_its_slot(bus, vendor, product):
    slot = bus.add(1, PORT, link=(3, 4))
    upstream = bus.add(2, (BRIDGE, vendor, product), below=slot, link=(4, 16))
    downstream = bus.add(3, (BRIDGE, vendor, product + 1), below=upstream, link=(4, 16))
    bus.add(4, RADEON, "amdgpu", below=downstream, link=(4, 16))
    assert rows(bus.listing())[4]["pcie"] == {"generation": 3, "width": 4}


def test_a_function_with_no_link_of_its_own_has_none(bus):
    bus.add(1, RADEON, "amdgpu", max_link_speed="Unknown", max_link_width=255)
    document = bus.listing()
    assert rows(document)[1]["pcie"] is None and "problems" not in document


def test_what_a_virtual_machine_hides_is_unknown(bus):
    bus.write("proc/cpuinfo", VIRTUAL)
    slot = bus.add(1, PORT, link=(1, 1))
    placed = {"below": slot, "link": (5, 16), "local_cpulist": "0-15"}
    bus.add(2, H100, "nvidia", numa_node=-1, **placed)
    bus.add(3, H100, "nvidia", numa_node=1, current=(1, 16), **placed)
    hidden, pinned = rows(bus.listing()).values()
    assert (hidden["numa_node"], hidden["local_cpus"], hidden["upstream"]) == (None, None, None)
    assert (pinned["numa_node"], pinned["local_cpus"]) == (1, "0-15")
    assert hidden["pcie"] == {"generation": 5, "width": 16}
    assert pinned["pcie"] == {"generation": None, "width": 16}


@pytest.mark.parametrize("sign", ["an emulated chipset", "no bridge on Arm"])
def test_a_virtual_machine_is_known_without_the_flag(bus, sign):
    if sign == "an emulated chipset":
        bus.add(0, (0x060000, 0x8086, 0x1237))
    else:
        bus.write("proc/cpuinfo", "processor\t: 0\nFeatures\t: fp asimd\n\n")
    bus.add(1, H100, "nvidia", link=(3, 16), current=(3, 8))
    row = rows(bus.listing())[1]
    assert (row["upstream"], row["pcie"]) == (None, {"generation": 3, "width": None})


def test_a_guest_cannot_see_past_the_switch_inside_a_card(bus):
    bus.write("proc/cpuinfo", VIRTUAL)
    bus.add(1, RADEON, "amdgpu", link=(4, 16))
    assert rows(bus.listing())[1]["pcie"] is None


def test_a_cards_virtual_functions_are_no_cards(bus):
    card = bus.add(1, H100, "nvidia")
    (bus.add(2, H100) / "physfn").symlink_to(card)
    assert list(rows(bus.listing())) == [1]


@pytest.mark.parametrize(("nodes", "local"), [(1, "0-7"), (2, None)])
def test_without_a_node_every_cpu_is_local_only_if_there_is_one_node(bus, nodes, local):
    for node in range(nodes):
        bus.write(f"sys/devices/system/node/node{node}/cpulist", "0-7\n")
    bus.add(1, H100, "nvidia", numa_node=-1, local_cpulist="0-7")
    assert rows(bus.listing())[1]["local_cpus"] == local


def test_an_old_kernels_mask_gives_the_local_cpus(bus):
    bus.add(1, H100, "nvidia", numa_node=0, local_cpus="00000003,8000000f")
    assert rows(bus.listing())[1]["local_cpus"] == "0-3,31-33"


def test_parts_of_a_chip_are_found_by_their_drivers(bus):
    for node, name, driver in [
        ("drm/renderD128", "fde60000.gpu", "panfrost"),
        ("drm/renderD129", "vgem", "vgem"),
        ("accel/accel0", "fdab0000.npu", "rocket"),
    ]:
        (part := bus.path / "sys/devices/platform" / name).mkdir(parents=True)
        (part / "driver").symlink_to(f"../../../bus/platform/drivers/{driver}")
        (folder := bus.path / "sys/class" / node).mkdir(parents=True)
        (folder / "device").symlink_to(part)
    found = [(row["id"], row["kind"], row["pci_address"]) for row in bus.listing()["hardware"]]
    assert found == [("fde60000.gpu", "gpu", None), ("fdab0000.npu", "npu", None)]


def test_a_bus_without_cards_is_empty_and_an_unread_one_is_null(bus):
    bus.add(1, PORT)
    document = bus.listing()
    assert (document["hardware"], document["links"]) == ([], [])
    for source in (RECORDED, reference_data("vulkan") / "gpuinfo-amd-rx580-windows.json"):
        document = cli_json("list", "--from", source)
        assert (document["hardware"], document["links"]) == (None, None)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"hardware": [{"id": "a"}, {"id": "a"}]}, "two rows of hardware have one id"),
        ({"hardware": [{"id": "a", "devices": ["acme:7"]}]}, "'acme:7', which is not listed"),
        ({"links": [{"between": ["a", "b"], "kind": "nvlink"}]}, "'a', which is not listed"),
    ],
)
def test_a_snapshot_whose_rows_do_not_add_up_is_refused(tmp_path, change, cause):
    path = tmp_path / "edited.json"
    path.write_text(json.dumps(json.loads(RECORDED.read_text()) | change))
    with pytest.raises(probecore.InputError, match=cause):
        probecore.load(path)
