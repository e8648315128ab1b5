"""The ROCm backend on captured trees, held against what ROCm's own tools said of them."""

import shutil
from collections import Counter

import pytest

import probecore
from probe_rocm._targets import Isa, Loader, judge_targets
from probecore.targets import admits
from real_rocm import (
    MI300X,
    MI308X,
    MI350X,
    NAVI_23,
    NAVI_48,
    RADEON_VII,
    TOPOLOGY,
    W7500,
    add_card,
    expected,
    node,
    properties,
    set_properties,
    single_card,
    unpack,
)
from support import cli, cli_json

pytestmark = pytest.mark.linux


def problems(inventory):
    """Beside the one that every tree has."""
    (backend,) = (item for item in inventory.backends if item.name == "rocm")
    return [item for item in backend.problems if item.code != "runtime_unknown"]


def codes(inventory):
    return [problem.code for problem in problems(inventory)]


def answers(device, *targets):
    return [admits(device, f"rocm:{target}").answer for target in targets]


@pytest.fixture(scope="module")
def partitions(tmp_path_factory):
    return probecore.load(unpack(MI308X, tmp_path_factory.mktemp("mi308x")))


def compare_with_rocminfo(device, agent):
    profile = device.profile
    assert device.details["gfx_target"] == profile.details["gfx_target"] == agent["name"]
    assert (device.details["rocm_uuid"] or "GPU-XX") == agent["uuid"]
    assert (device.vendor_id, device.device_id) == (0x1002, agent["chip_id"])
    assert device.details["compute_units"] == profile.compute_units == agent["compute_units"]
    assert device.subgroup_width == profile.subgroup_size == agent["wavefront"]
    assert device.total_memory_bytes == agent["first_pool_kib"] * 1024
    assert profile.max_shared_memory_bytes == agent["lds_kib"] * 1024
    assert device.kind == "discrete" and profile.mem_bw_gbps is None
    assert answers(device, agent["name"]) == ["yes"] and "no" not in answers(device, *agent["isas"])


def test_partitions_equal_rocminfo_and_hip(partitions):
    oracle = expected(MI308X)
    for device, agent, hip in zip(partitions, oracle["rocminfo"], oracle["hip"], strict=True):
        compare_with_rocminfo(device, agent)
        assert device.device_index == hip["ordinal"]
        assert device.location.pci_address == hip["pci_bus_id"]
        assert device.profile.l2_cache_bytes == hip["l2CacheSize"]
    assert problems(partitions) == []


def test_single_cards_equal_rocminfo(tmp_path):
    inventory = probecore.load(unpack("six-single-nodes", tmp_path))
    for device, oracle in zip(inventory, expected("six-single-nodes").values(), strict=True):
        compare_with_rocminfo(device, oracle["rocminfo"])
        assert "partition" not in device.details
    matrix_units = [device.profile.supports_tensor_cores for device in inventory]
    assert matrix_units == [False, True, False, True, True, True]
    assert len(inventory.physical_devices) == 6  # two of them even have one address


def test_partitions_stay_apart_and_attach_to_their_card(partitions):
    assert len(partitions.physical_devices) == 32 and len(partitions.classes) == 1
    assert {device.details["partition"] for device in partitions} == {"20 units, 48 GiB"}
    cards = {
        str(partitions[name].details["render_minor"]): row.id
        for row in partitions.hardware
        for name in row.devices
    }
    assert cards == expected(MI308X)["upstream_test_render_minor_to_card"]
    assert len(partitions.links) == 8 * 7 // 2
    assert {(link.kind, link.count) for link in partitions.links} == {("xgmi", None)}


@pytest.mark.parametrize(("name", "cards"), [("mi300x-63-partitions", 8), ("mi210-two-hives", 8)])
def test_trees_without_memory_banks(tmp_path, name, cards):
    inventory = probecore.load(unpack(name, tmp_path))
    targets = Counter(device.details["gfx_target"] for device in inventory)
    assert targets == expected(name)["rocm_agent_enumerator"]
    assert len(inventory.hardware) == cards and len(inventory.physical_devices) == len(
        inventory.devices
    )
    assert {device.total_memory_bytes for device in inventory} == {None}
    (problem,) = problems(inventory)
    assert problem.code == "missing_file" and "nodes/2/mem_banks/0/properties" in problem.message


def test_links_are_those_within_each_hive(tmp_path):
    inventory = probecore.load(unpack("mi210-two-hives", tmp_path))
    hives = {
        device.location.pci_address: properties(node(tmp_path, 2 + index))["hive_id"]
        for index, device in enumerate(inventory)
    }
    pairs = {(a, b) for a in hives for b in hives if a < b and hives[a] == hives[b]}
    assert {link.between for link in inventory.links} == pairs and len(pairs) == 12


def test_a_link_of_two_hops_is_not_direct_and_a_lost_one_is_unknown(tmp_path):
    unpack("mi210-two-hives", tmp_path)
    set_properties(node(tmp_path, 2) / "io_links/1", weight=30)
    (node(tmp_path, 3) / "io_links/2/properties").write_text("type 11\nversion_ma")
    inventory = probecore.load(tmp_path)
    assert len(inventory["rocm:0"].details["links"]) == 2
    assert "links" not in inventory["rocm:1"].details
    assert any("nodes/3/io_links/2/properties" in item.message for item in problems(inventory))


def test_an_old_kernel_leaves_the_target_and_the_domain_unknown(tmp_path):
    inventory = probecore.load(unpack("vega10-old-kernel", tmp_path))
    first, second = inventory
    oracle = expected("vega10-old-kernel")["upstream_test"]
    assert first.total_memory_bytes == oracle["node1_size_in_bytes"]
    assert second.profile.compute_units == oracle["node2_simd_count"] // 4
    assert first.details["gfx_target"] is None and first.location.pci_address is None
    assert first.details["links"] == [] and first.physical_id != second.physical_id
    assert answers(first, "gfx900", "gfx1100") == ["unknown"] * 2
    assert codes(inventory) == ["old_kernel"]


def test_cards_with_no_uuid_are_not_merged(tmp_path):
    tree = single_card(W7500, tmp_path)
    add_card(tree, node(tree, 1), 2, location_id=0x6700)
    add_card(tree, node(tree, 1), 10, location_id=0x6701)  # another function, and no partition
    inventory = probecore.load(tree)
    addresses = [device.location.pci_address for device in inventory]
    assert addresses == ["0000:66:00.0", "0000:67:00.0", "0000:67:00.1"]
    assert {device.location.uuid for device in inventory} == {None}
    assert len(inventory.physical_devices) == len(inventory.hardware) == 3


def test_partitions_with_ids_of_their_own_or_alone_are_still_partitions(tmp_path):
    unpack(MI308X, tmp_path)
    for number in range(2, 34):
        set_properties(node(tmp_path, number), unique_id=number)
    for number in (6, 8, 9):
        shutil.rmtree(node(tmp_path, number))
    inventory = probecore.load(tmp_path)
    assert all(device.details["partition"] for device in inventory)
    assert sorted(len(row.devices) for row in inventory.hardware) == [1, *[4] * 7]


def test_the_bus_gives_the_mode_the_name_and_the_numa_node(tmp_path):
    tree = single_card(MI300X, tmp_path)
    card = tree / "sys/bus/pci/devices/0000:26:00.0"
    card.mkdir(parents=True)
    for name, text in {"product_name": "[b]MI300X\x1b", "numa_node": 1}.items():
        (card / name).write_text(f"{text}\n")
    for mode, partition in {"SPX": None, "DPX": "DPX, 304 units, 192 GiB"}.items():
        (card / "current_compute_partition").write_text(f"{mode}\n")
        device = probecore.load(tree)["rocm:0"]
        assert device.details.get("partition") == partition
    assert (device.hardware_sku, device.location.numa_node) == ("[b]MI300X (partition)", 1)


@pytest.mark.slow
def test_what_only_a_runtime_can_tell_is_unknown(tmp_path):
    tree = single_card(MI300X, tmp_path)
    device = probecore.load(tree)["rocm:0"]
    assert answers(device, "gfx942", "gfx942:sramecc+") == ["yes"] * 2
    assert answers(device, "gfx90a", "gfx942:sramecc-", "gfx9-generic") == ["no"] * 3
    doubtful = ["gfx942:xnack+", "gfx942:xnack-", "gfx942:sramecc+:xnack-", "gfx9-4-generic"]
    assert answers(device, *doubtful) == ["unknown"] * 4
    for target, status in {"gfx942": 0, "gfx1100": 1, "gfx942:xnack-": 3}.items():
        assert cli("check", f"rocm:{target}", "--from", tree).returncode == status
    assert "only the kernel driver's files" in cli("list", "--from", tree).stdout


@pytest.mark.parametrize(
    ("version", "name", "kind", "generic"),
    [
        (110003, "gfx1103", "integrated", "gfx11-generic"),
        (90012, "gfx90c", "integrated", "gfx9-generic"),
        (130100, "gfx1310", "other", "gfx13-generic"),
    ],
)
def test_other_processors(tmp_path, version, name, kind, generic):
    tree = single_card(W7500, tmp_path)
    set_properties(node(tree, 1), gfx_target_version=version)
    device = probecore.load(tree)["rocm:0"]
    assert (device.details["gfx_target"], device.kind) == (name, kind)
    assert answers(device, name, generic, "gfx1102") == ["yes", "unknown", "no"]


def test_this_machines_variables_do_not_reach_a_tree(tmp_path):
    tree = single_card(NAVI_23, tmp_path)
    env = {"ROCR_VISIBLE_DEVICES": "", "HSA_OVERRIDE_GFX_VERSION": "10.3.0"}
    (device,) = cli_json("list", "--from", tree, env=env)["devices"]
    assert device["details"]["gfx_target"] == "gfx1032"


def test_targets_agree_with_debians_newer_loader():
    cases = [case for case in expected("cases", "amd-code-objects") if "Debian" in case["runtime"]]
    names = [name for name in expected("objects", "amd-code-objects") if "." not in name]
    for case in cases:
        isa = Isa.parse(case["isas"][0])
        admitted, unknown = judge_targets(isa, isa.processor, Loader((6, 4, 3), is_debians=True))
        assert {f"rocm:{name}" for name in case["isas"]} <= {*admitted}
        for name in names:
            if f"rocm:{name}" not in unknown:
                assert (f"rocm:{name}" in admitted) == (name in case["loads"]), (case, name)
    assert len(cases) == 8


@pytest.mark.parametrize("keep", [0, 5, 20, 330, 420, 470, 650])
def test_a_file_that_is_cut_short_gives_no_wrong_value(tmp_path, keep):
    tree = single_card(NAVI_48, tmp_path)
    add_card(tree, node(tree, 1), 2, location_id=0x8400, unique_id=7)
    whole = probecore.load(tree)
    file = node(tree, 1) / "properties"
    file.write_bytes(file.read_bytes()[:keep])
    damaged = probecore.load(tree)
    assert any("nodes/1/properties" in item.message for item in problems(damaged))
    assert damaged["rocm:1"].location == whole["rocm:1"].location
    assert ("rocm:0" in damaged) == (keep > 20)
    if keep > 20:
        ours, right = damaged["rocm:0"], whole["rocm:0"]
        assert all(value in (None, right.details[name]) for name, value in ours.details.items())
        assert ours.location.pci_address in (None, right.location.pci_address)
        assert ours.device_id in (None, right.device_id)
        assert answers(ours, "gfx1201") != ["no"]


@pytest.mark.parametrize("damage", ["absent", "folder", "cut", "binary", "huge"])
def test_a_damaged_memory_bank_costs_the_size_alone(tmp_path, damage):
    tree = single_card(RADEON_VII, tmp_path)
    file = node(tree, 1) / "mem_banks/0/properties"
    file.unlink()
    contents = {
        "cut": b"heap_type 1\nsize_in_bytes 171",
        "binary": bytes(range(256)),
        "huge": b"heap_type 1\nsize_in_bytes 18446744073709551615\nflags 0\n",
    }
    if damage == "folder":
        file.mkdir()
    elif damage in contents:
        file.write_bytes(contents[damage])
    inventory = probecore.load(tree)
    (device,), (problem,) = inventory, problems(inventory)
    assert device.total_memory_bytes is None and device.profile.compute_units == 60
    assert "nodes/1/mem_banks/0/properties" in problem.message


def test_files_that_were_saved_on_windows(tmp_path):
    tree = single_card(MI350X, tmp_path)
    before = probecore.load(tree)
    for file in tree.rglob("properties"):
        file.write_text(file.read_text().rstrip(), "utf-8-sig", newline="\r\n")
    after = probecore.load(tree)
    assert after.devices == before.devices and problems(after) == []


def test_a_tree_without_the_class_link_is_read_and_one_without_kfd_is_not(tmp_path):
    tree = single_card(W7500, tmp_path)
    (tree / "sys/devices/virtual").mkdir(parents=True)
    (tree / TOPOLOGY).parent.parent.rename(tree / "sys/devices/virtual/kfd")
    assert [device.id for device in probecore.load(tree)] == ["rocm:0"]
    shutil.rmtree(tree / "sys/devices/virtual/kfd")
    (tree / "sys/bus/pci/devices").mkdir(parents=True)
    assert "rocm" not in [backend.name for backend in probecore.load(tree).backends]


def test_a_node_without_its_address_joins_no_other_cards_row(tmp_path):
    file = node(unpack("mi210-two-hives", tmp_path), 3) / "properties"
    file.write_bytes(file.read_bytes()[:300])
    rows = probecore.load(tmp_path).hardware
    assert [row.devices for row in rows if len(row.devices) != 1] == [] and len(rows) == 7


def test_a_lost_node_is_named_and_keeps_its_ordinal(tmp_path):
    shutil.rmtree(node(unpack("mi210-two-hives", tmp_path), 3))
    inventory = probecore.load(tmp_path)
    assert "rocm:1" not in inventory and "rocm:7" in inventory
    assert any("nodes/3/properties" in item.message for item in problems(inventory))
    assert cli("check", "rocm:gfx942", "--from", tmp_path).returncode == 3


def test_a_trees_yes_says_that_no_runtime_was_asked(tmp_path):
    (device,) = probecore.load(single_card(W7500, tmp_path))
    assert "do not show whether a HIP" in admits(device, "rocm:gfx1102").notes[0]
    assert answers(device, "amdgcnspirv") == ["unknown"]
