"""A class never holds two parts, and an id changes only where it did."""

import copy
import json
import lzma
import re
from collections import defaultdict

import msgspec
import pytest

import probecore
from probecore import DeviceDescriptor, EquivalenceKey
from probecore._hardware.parts import told_apart
from reports import LOCAL, made_up, saved
from support import cli, cli_json, listing, profile, reference_data

AMD, NVIDIA, APPLE, ARM, QUALCOMM, INTEL = 0x1002, 0x10DE, 0x106B, 0x13B5, 0x5143, 0x8086
MOLTENVK = {"driverID": 14, "driverName": "MoltenVK"}


def amd(device, name, units=None):
    return made_up(AMD, device, name, **({"activeComputeUnitCount": units} if units else {}))


def polaris(per_array):
    layout = {"shaderEngineCount": 4, "shaderArraysPerEngineCount": 1}
    return made_up(
        AMD, 0x67DF, "AMD RADV POLARIS10", computeUnitsPerShaderArray=per_array, **layout
    )


def apple(device, name, largest_buffer=2**32 - 1):
    return made_up(
        APPLE, device, name, limits={"maxStorageBufferRange": largest_buffer}, **MOLTENVK
    )


def named(vendor, device, *names):
    return [made_up(vendor, device, name) for name in names]


TWO_PARTS = {
    "units": [amd(0x7550, "AMD Radeon Graphics", units) for units in (56, 64)],
    "names where no units are given": named(AMD, 0x67DF, "Radeon RX 570", "Radeon RX 580"),
    "layouts where only they are given": [polaris(8), polaris(9)],
    "memory": [
        made_up(AMD, 0x731F, name, heaps=[(size, LOCAL)], activeComputeUnitCount=36)
        for name, size in (("RX 5600 XT", 6128), ("RX 5700", 8176))
    ],
    "a count that is the whole chip's": [amd(0x15BF, f"Radeon {n}", 12) for n in ("740M", "780M")],
    "chips": [amd(0x15D8, f"AMD Radeon Graphics (RADV {c})", 3) for c in ("RAVEN", "RAVEN2")],
    "an id that was thought unshared": [amd(0x73A5, "RX 6950 XT", units) for units in (80, 72)],
    "no id and a vague name": [amd(0, "AMD RADV NAVI10", units) for units in (36, 40)],
    "compilers": [amd(0x731F, f"AMD RADV NAVI10 ({c})", 40) for c in ("ACO", "LLVM 10.0.0")],
    "Apple": [apple(0xF0303F1, name) for name in ("Apple M3", "Apple M3 Max")],
    "limits": [apple(0xF0303EE, "Apple A13 GPU", size) for size in (805306368, 1009713152)],
    "vGPU": named(NVIDIA, 0x1EB8, "Tesla T4", "GRID T4-2B", "GRID T4-16Q", "GRID RTX T4-8"),
    "newer vGPU": named(NVIDIA, 0x2236, "NVIDIA A10", "NVIDIA A10-4Q", "NVIDIA A10-24Q"),
    "Quadro": named(NVIDIA, 0x1E30, "Quadro RTX 6000", "Quadro RTX 8000"),
    "Jetson Nano": [made_up(NVIDIA, 0x92BA03D7, "Tegra X1", shaderSMCount=n) for n in (1, 2)],
    "Mali by name": named(ARM, 0xA8670000, "Mali-G610 MC4", "Mali-G610 MC6"),
    "Mali by cores": [made_up(ARM, 0xC8700000, "Mali-G720", shaderCoreCount=n) for n in (10, 12)],
    "Adreno": named(QUALCOMM, 0x07030002, "Adreno (TM) 725", "Adreno (TM) 730"),
    "a disguised Adreno": named(QUALCOMM, 0x06050002, "Adreno (TM) 650", "Adreno (TM) 740"),
    "Braswell": named(INTEL, 0x22B1, "Intel(R) HD Graphics 400", "Intel(R) HD Graphics 405"),
}
ONE_PART = {
    "Max-Q": named(NVIDIA, 0x1F91, "GeForce GTX 1650", "GeForce GTX 1650 with Max-Q Design"),
    "AMD's labels": [amd(0x15BF, name, 12) for name in ("AMD Radeon 780M", "AMD Radeon Graphics")],
    "trade marks": named(AMD, 0x67DF, "Radeon RX 480 Graphics", "Radeon (TM) RX 480 Graphics"),
    "two systems on a Mac": [apple(device, "Apple M1") for device in (0xE0503EF, 0xF0303EF)],
}


def class_ids(folder, documents):
    paths = [saved(folder, document) for document in documents]
    return {group["id"] for group in cli_json("fleet", *paths)["classes"]}


@pytest.mark.slow
@pytest.mark.parametrize("case", TWO_PARTS)
def test_parts_that_share_an_id_are_apart_across_a_fleet(tmp_path, case):
    assert len(class_ids(tmp_path, TWO_PARTS[case])) == len(TWO_PARTS[case])


@pytest.mark.parametrize("case", ONE_PART)
def test_two_labels_for_one_part_are_one_class(tmp_path, case):
    assert len(class_ids(tmp_path, ONE_PART[case])) == 1


@pytest.mark.parametrize(
    "document",
    [
        amd(0x73A5, "AMD Radeon RX 6950 XT", 80),
        made_up(NVIDIA, 0x20B0, "NVIDIA A100-SXM4-40GB", shaderSMCount=108),
        made_up(NVIDIA, 0x232C, "NVIDIA H20-3e"),
        made_up(NVIDIA, 0x1C07, "NVIDIA P106-100"),
        made_up(NVIDIA, 0x249C, "NVIDIA GeForce RTX 3080 Laptop GPU"),
        made_up(INTEL, 0x56A0, "Intel(R) Arc(TM) A770 Graphics"),
        made_up(QUALCOMM, 0x06050002, "Adreno (TM) 650"),
    ],
    ids=lambda document: document["properties"]["deviceName"],
)
def test_other_ids_stay_as_released(tmp_path, document):
    (card,) = probecore.load(saved(tmp_path, document))
    ids = {"vendor_id": card.vendor_id, "device_id": card.device_id}
    released = EquivalenceKey(backend="vulkan", driver_version=card.driver_version, **ids)
    assert card.class_id == released.id


def test_no_class_of_the_population_holds_two_models_of_amd_or_apple():
    packed = reference_data(".") / "gpuinfo-population.json.xz"
    population = json.loads(lzma.decompress(packed.read_bytes()))
    models = defaultdict(set)
    for values in population["rows"]:
        row = dict(zip(population["columns"], values, strict=True))
        model = re.search(
            r"\bRX ?[5679]\d{3}( ?XTX?| GRE|M|S)?|Apple [AM]\d+\w?( Pro| Max| Ultra)?", row["name"]
        )
        if model:
            ids = {"vendor_id": row["vendor"], "device_id": row["device"]}
            (device,) = told_apart(
                [DeviceDescriptor(backend="any", device_index=0, hardware_sku=row["name"], **ids)]
            )
            models[device.equivalence_key].add(model[0].replace(" ", ""))
    assert len(models) > 100
    assert [names for names in models.values() if len(names) > 1] == []


@pytest.mark.linux
def test_a_6900_xt_beside_a_6800_has_its_own_profile(vulkan):
    cards = [
        {"device_id": 0x73BF, "name": name, "compute_units": units, "pci_bus": bus}
        for bus, name, units in ((1, "RX 6800", 60), (2, "RX 6900 XT", 80), (3, "RX 6800", 60))
    ]
    document = listing("vulkan", "wgpu", env=vulkan(cards) | {"PROBECORE_WGPU_APIS": "Vulkan"})
    assert [profile(document, f"vulkan:{n}")["compute_units"] for n in range(3)] == [60, 80, 60]
    assert sorted(len(group["devices"]) for group in document["classes"]) == [1, 1, 2, 2]


@pytest.mark.linux
def test_units_split_an_id_that_no_table_has(vulkan):
    card = {"vendor_id": 0x1ED5, "device_id": 7}
    document = listing("vulkan", env=vulkan([card | {"compute_units": n} for n in (8, 16)]))
    assert [profile(document, f"vulkan:{n}")["compute_units"] for n in range(2)] == [8, 16]


@pytest.mark.linux
def test_a_gpu_in_a_processor_that_gives_no_units_goes_by_that_processor(vulkan):
    apu = {"device_id": 0x1638, "name": "AMD Radeon Graphics", "type": 1}
    variants = [
        listing("vulkan", env=vulkan([card]))["devices"][0]["variant"]
        for card in (apu, apu | {"compute_units": 7})
    ]
    with open("/proc/cpuinfo") as cpuinfo:
        model = re.search(r"(?:model name|CPU part)\s*: (.*)", cpuinfo.read())[1]
    assert model.strip() in variants[0]
    assert variants[1] == "radv; 7 units"


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ({"name": "NVIDIA A10-4Q"}, {"name": "NVIDIA A10-12Q"}),
        (
            {"pci_device_id": 0x249C, "memory_mib": 8192},
            {"pci_device_id": 0x249C, "memory_mib": 16384},
        ),
        (
            {"pci_device_id": 0x1E04, "memory_mib": 11000},
            {"pci_device_id": 0x1E04, "memory_mib": 22000},
        ),
    ],
)
def test_cuda_cards_that_share_an_id_are_apart_across_hosts(nvidia, one, other):
    first, second = (listing("cuda", env=nvidia(gpu))["devices"][0] for gpu in (one, other))
    assert first["class_id"] != second["class_id"]


def test_cuda_cards_of_one_host_get_their_own_limits(nvidia):
    t4 = {
        "pci_device_id": 0x1EB8,
        "cc_major": 7,
        "cc_minor": 5,
        "sm_count": 40,
        "memory_mib": 15360,
    }
    cards = [t4, t4 | {"memory_mib": 16384}, t4 | {"sm_count": 20}, t4]
    document = listing("cuda", env=nvidia(*cards))
    found = [profile(document, f"cuda:{n}") for n in range(4)]
    assert [(p["compute_units"], p["max_storage_buffer_binding_size"] >> 20) for p in found] == [
        (card["sm_count"], card["memory_mib"]) for card in cards
    ]
    assert len(document["classes"]) == 3


def test_the_memory_that_a_screen_takes_splits_no_class(nvidia):
    document = listing("cuda", env=nvidia({"memory_mib": 24564}, {"memory_mib": 24210}))
    assert [group["key"]["variant"] for group in document["classes"]] == [""]


def as_first_released(document, folder):
    """A measured snapshot as 0.1 wrote it, with all its devices in one class."""
    group = document["classes"][0]
    group["key"]["variant"] = ""
    group["id"] = msgspec.convert(group["key"], EquivalenceKey).id
    for device in document["devices"]:
        del device["details"]["compute_units"]
        device |= {"variant": "", "class_id": group["id"]}
    group["devices"] = [device["id"] for device in document["devices"]]
    metrics = ("f32_gflops", "memory_gbps", "launch_us")
    group["measurements"] = {metric: {"value": 16170.0} for metric in metrics}
    return saved(folder, document | {"classes": [group]})


@pytest.fixture
def older(tmp_path):
    document = cli_json("list", "--from", saved(tmp_path, amd(0x73BF, "AMD Radeon RX 6800", 60)))
    second = {"id": "vulkan:1", "device_index": 1, "hardware_sku": "AMD Radeon RX 6900 XT"}
    document["devices"].append(
        copy.deepcopy(document["devices"][0]) | second | {"physical_id": "physical-2"}
    )
    return as_first_released(document, tmp_path)


def test_an_older_snapshot_keeps_its_ids_and_figures(older):
    (stored,) = json.loads(older.read_text())["classes"]
    inventory = probecore.load(older)
    assert {(card.class_id, card.equivalence_key.id) for card in inventory} == {(stored["id"],) * 2}
    assert inventory.classes[0].measurements["f32_gflops"].value == 16170


def test_figures_of_a_merged_class_are_passed_off_as_neithers(older, store, tmp_path):
    (judged,) = cli_json("judge", "--from", older, "--import", older)["classes"]
    assert judged["measurements"]["f32_gflops"]["flags"] == ["merged"]
    assert "several models" in " ".join(cli("judge", "--from", older).stdout.split())
    ranking = cli_json("select", "--from", older)
    assert [choice["seconds"] for choice in ranking["ranking"]] == [None, None]
    assert not ranking["measured"]

    today = saved(tmp_path, amd(0x73BF, "AMD Radeon RX 6800", 60))
    assert cli_json("judge", "--from", today)["classes"][0]["measurements"] == {}


def test_a_new_macos_is_no_new_gpu(tmp_path):
    paths = [saved(tmp_path, document) for document in ONE_PART["two systems on a Mac"]]
    assert [change["kind"] for change in cli_json("diff", *paths, status=1)["changes"]] == [
        "changed"
    ]


@pytest.mark.parametrize(
    ("cards", "merged"),
    [
        ([{"pci_device_id": 0x249C}], True),
        ([{"memory_mib": 15360}, {"memory_mib": 16384}], True),
        ([{"name": "GRID T4-1Q"}], True),
        ([{}, {}], False),
    ],
)
def test_which_older_cuda_figures_are_used(nvidia, store, tmp_path, cards, merged):
    older = as_first_released(listing("cuda", env=nvidia(*cards)), tmp_path)
    assert cli_json("select", "--from", older)["measured"] is not merged
    cli_json("judge", "--from", older, "--import", older)
    # A whole card has kept the id that a vGPU had, so it would be given what is stored.
    assert any(store.glob("measurements/*.json")) is not merged


def test_a_dispatch_table_routes_nothing_by_a_merged_class(older, store, tmp_path):
    def routed(path):
        table = probecore.DispatchTable(probecore.load(path))
        candidates = {"vulkan": lambda device, x: x}
        table.measure("copy", "f32", [2], inputs=float, reference=abs, candidates=candidates)
        return table.lookup("copy", "f32", 2)

    assert routed(older) is None
    assert routed(saved(tmp_path, amd(0x73BF, "RX 6800", 60))).variant == "vulkan"


def test_a_plugin_gets_its_own_descriptor_back(plugins):
    plugins.install(
        "acme",
        """
        from probecore import DeviceDescriptor, DeviceProfile, hookimpl

        @hookimpl
        def enumerate_devices():
            ids = {"vendor_id": 0x1002, "device_id": 0x74A1, "variant": "spx"}
            return [DeviceDescriptor(backend="acme", device_index=0, hardware_sku="MI300X", **ids)]

        @hookimpl
        def probe_profile(device):
            return DeviceProfile(backend="acme", compute_units={"spx": 304}[device.variant])
        """,
    )
    (card,) = probecore.probe("acme")
    assert (card.variant, card.profile.compute_units) == ("spx; MI300X", 304)
