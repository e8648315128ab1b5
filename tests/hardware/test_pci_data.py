"""The tables of makers, against the system's pci.ids and on made-up buses."""

import re

import pytest

from pci_machines import BRIDGE, PORT, VGA, pci_ids_of, reasons, rows
from probecore._hardware.pci_data import KERNEL_DRIVER_FIXES, NPUS, OTHER_ACCELERATORS
from probecore._hardware.vendor_data import VENDOR_NAMES
from support import cli

pytestmark = pytest.mark.linux

ACCELERATORS = [
    (vendor, device, name)
    for table in (NPUS, OTHER_ACCELERATORS)
    for vendor, products in table.items()
    for device, name in products.items()
]


def test_an_accelerators_name_agrees_with_the_systems_pci_ids():
    """The database has other words for NPUs in CPUs, and calls Groq's chip a TSP."""
    theirs = {vendor: pci_ids_of(vendor) for vendor in {*NPUS, *OTHER_ACCELERATORS}}
    pairs = [
        (name, theirs[vendor][device])
        for vendor, device, name in ACCELERATORS
        if device in theirs[vendor]
    ]
    assert len(pairs) >= 20

    def agree(ours, name):
        words = "NPU|VPU|IPU|Neural" if ours.endswith("NPU") else ours.replace(" ", " ?")
        return re.search(f"{words}|TSP", name, re.IGNORECASE)

    assert [pair for pair in pairs if not agree(*pair)] == []


@pytest.mark.slow
def test_every_accelerator_is_listed_with_its_maker(bus):
    for number, (vendor, device, _) in enumerate(ACCELERATORS):
        bus.add(number, (0x0B4000, vendor, device))
    found = rows(bus.listing()).values()
    assert [(row["vendor_id"], row["device_id"]) for row in found] == [
        item[:2] for item in ACCELERATORS
    ]
    fixes = {(row["vendor_id"], row["kind"]): row["problems"][0]["fix"] for row in found}
    for key in (key for key in KERNEL_DRIVER_FIXES if key[1] == "npu"):
        assert fixes[key] == KERNEL_DRIVER_FIXES[key]
    text = " ".join(cli("list", "--from", bus.path).stdout.split())
    assert "Google TPU v6e [1ae0:006f]" in text
    assert {vendor for vendor, *_ in ACCELERATORS} - set(VENDOR_NAMES) == {0x1AC1}  # "Coral" says


def test_accelerators_are_found_in_the_classes_that_they_report(bus):
    models = [
        (0x0000FF, 0x1AC1, 0x089A),  # a Coral, unless the kernel has mended its class
        (0x0880FF, 0x1AC1, 0x089A),
        (0x0B4000, 0x1E60, 0x2864),
        (0x118000, 0x1022, 0x17F0),
        (0x120000, 0x17CB, 0xA100),
        (0x120000, 0x19E5, 0xD802),
    ]
    for number, model in enumerate(models):
        bus.add(number, model)
    assert [row["kind"] for row in rows(bus.listing()).values()] == ["npu"] * len(models)


def test_an_unread_product_id_is_not_taken_for_the_product_zero(bus):
    (bus.add(1, (0x120000, 0x1ED2, 0x0000)) / "device").unlink()
    assert rows(bus.listing())[1]["kind"] == "other"


def test_a_console_raises_no_alarm_but_its_makers_gpu_does(bus):
    consoles = [(0x19E5, 0x1711), (0x1002, 0x515E), (0x1AE0, 0xA002), (0x1AB8, 0x4005)]
    for number, model in enumerate([(0x1002, 0x73BF), *consoles]):
        bus.add(number, (VGA, *model))
    document = bus.listing()
    assert [row["kind"] for row in rows(document).values()] == ["gpu", *["display"] * 4]
    assert reasons(document) == {0: "no_driver"}


@pytest.mark.parametrize(("screen", "is_virtual"), [((0x1AF4, 0x1050), 1), ((0x1D0F, 0x1111), 0)])
def test_only_a_hypervisors_screen_shows_a_virtual_machine(bus, screen, is_virtual):
    bus.add(1, (VGA, *screen))
    assert (rows(bus.listing())[1]["upstream"] is None) == is_virtual


@pytest.mark.parametrize(
    ("upper", "lower", "card"),
    [
        ((0x8086, 0x4FA1), (0x8086, 0x4FA4), (0x8086, 0x56A5)),
        ((0x8086, 0xE2FF), (0x8086, 0xE2F0), (0x8086, 0xE20C)),
        ((0x1022, 0x1470), (0x1022, 0x1471), (0x1002, 0x687F)),
        ((0x1022, 0x1500), (0x1002, 0x1501), (0x1002, 0x74A1)),
    ],
)
def test_the_link_of_a_card_with_a_switch_inside_is_that_to_its_slot(bus, upper, lower, card):
    above = bus.add(2, (BRIDGE, *upper), below=bus.add(1, PORT, link=(3, 16)), link=(4, 8))
    above = bus.add(3, (BRIDGE, *lower), below=above, link=(1, 1))
    bus.add(4, (VGA, *card), "some_driver", below=above, link=(1, 1))
    assert rows(bus.listing())[4]["pcie"] == {"generation": 3, "width": 8}
