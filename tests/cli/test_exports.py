import json
import re

import pytest

import probecore
import real_rocm
from acme_cards import GIB, HOSTILE, Cards, card, command, problem, slice_of, uuid
from fake_nvidia import enter
from machines import RECORDED, host, write
from pci_machines import ASPEED, H100, RADEON, unpack
from support import cli, need_program, run

NAMESPACE = "probecore.feature.node.kubernetes.io/"
# Kubernetes' rule for a label's name and for its value.
WORD = re.compile(r"(?=.{1,63}$)([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9]")
FIGURES = {"free_memory_bytes": GIB, "utilization": 0.5, "temperature_c": 60, "power_w": 300}


@pytest.fixture
def cards(plugins):
    return Cards(plugins, "acme", "bolt")


@pytest.fixture
def mixed(cards):
    """A card with two routes, one in slices, one with a hostile name, and two that are no cards."""
    trouble = [problem(HOSTILE), problem("in_exclusive_use")]
    cards.set(
        card(0, status=FIGURES | {"pcie": {"generation": 4, "width": 16}}),
        card(0, backend="bolt"),
        *(slice_of(2, index, status=FIGURES) for index in (1, 2)),
        card(1, backend="bolt", status=FIGURES),
        card(3, hardware_sku=HOSTILE, device_id=2, status={"problems": trouble}),
        card(4, kind="software", location={}, hardware_sku="Acme Soft"),
        card(5, details={"profile": {"null_device": True}}, device_id=3, status=FIGURES),
        card(6, dead="one does not answer"),
        card(7, dead="nor does another"),
    )
    return ["status", "--format=prometheus", "--backend=cpu", *cards.options]


def samples(text, name):
    found = re.findall(rf"^probecore_{name}(?:\{{(.*)\}})? (\S+)$", text, re.MULTILINE)
    pairs = r'(\w+)=("(?:[^"\\]|\\.)*")'
    return [
        {key: json.loads(item) for key, item in re.findall(pairs, labels)} | {"": float(value)}
        for labels, value in found
    ]


def by_id(text, name):
    return {item["id"]: item[""] for item in samples(text, name) if item["id"] != "cpu:0"}


def test_metrics_hold_each_byte_and_each_watt_once(mixed):
    result = cli(*mixed, env={"PYTHONIOENCODING": "ascii"}, encoding="utf-8")
    text = result.stdout
    assert result.returncode == 0 and all(line.isprintable() for line in text.split("\n"))
    sizes = {"acme:0": 16 * GIB, "acme:1": 4 * GIB, "acme:2": 4 * GIB, "acme:3": 16 * GIB}
    assert by_id(text, "device_memory_total_bytes") == sizes
    assert by_id(text, "device_memory_free_bytes") == {f"acme:{n}": GIB for n in range(3)}
    assert by_id(text, "device_power_watts") == {"acme:0": 300, "bolt:1": 300}
    assert by_id(text, "device_pcie_lanes") == {"acme:0": 16}
    devices = {item["id"]: item for item in samples(text, "device_info")}
    assert devices.keys() == {"cpu:0", "bolt:1", *sizes}
    assert devices["acme:0"] == {
        "id": "acme:0",
        "name": "Acme X1",
        "kind": "discrete",
        "": 1,
        "uuid": uuid(1),
        "pci_address": "0000:d1:00.0",
    }
    assert devices["acme:1"]["kind"] == "slice"
    assert devices["acme:3"]["name"].startswith('Evil "\\n\\\\x1b[2J\\r\\n} 1')
    assert "显卡" in devices["acme:3"]["name"]
    assert [item["fault"] for item in samples(text, "device_problems")] == ["true", "false"]
    assert samples(text, "host_problems") == [{"code": "device_error", "fault": "true", "": 2}]
    assert samples(text, "faults") == [{"": 3}]


@pytest.mark.linux
def test_promtool_accepts_them(mixed, capsys):
    status, text, _ = command(capsys, *mixed, "--strict")
    assert status == 1 and text.count("# TYPE") == 11
    result = run([need_program("promtool"), "check", "metrics"], input=text, encoding="utf-8")
    assert (result.returncode, result.stdout, result.stderr) == (0, "", "")


def test_slices_without_a_route_to_their_card_share_its_power(cards, capsys):
    cards.set(*(slice_of(1 + index // 2, index, status=FIGURES) for index in range(4)))
    text = command(capsys, "status", "--format=prometheus", "--backend=acme")[1]
    assert by_id(text, "device_power_watts") == {"acme:0": 300, "acme:2": 300}
    assert samples(text, "faults") == [{"": 0}]


@pytest.fixture
def labels(capsys):
    """Read as Node Feature Discovery reads a file, and held to its rules."""

    def read(*options):
        status, text, _ = command(capsys, "list", "--format=labels", *options)
        assert status == 0 and len(text.encode()) < 64_000 and "# +" not in text
        lines = [line for line in text.removesuffix("\n").split("\n") if line[0] != "#"]
        assert all(line.startswith(NAMESPACE) for line in lines)
        found = dict(line.removeprefix(NAMESPACE).split("=", 1) for line in lines)
        assert len(found) == len(lines)
        assert [word for word in (*found, *found.values()) if not WORD.fullmatch(word)] == []
        return found

    return read


@pytest.fixture
def saved(cards, labels, tmp_path):
    """The labels of these cards alone, whatever else is on this machine's bus."""

    def read(*devices):
        cards.set(*devices)
        document = probecore.probe(cards.backends).to_dict() | {"hardware": None, "links": None}
        return labels("--from", write(tmp_path, document, "node"))

    return read


def under(prefix, found):
    return {name.removeprefix(prefix): found[name] for name in found if name.startswith(prefix)}


def test_a_card_with_four_routes_is_one_card(labels):
    found = labels("--from", RECORDED)
    assert found.items() >= {
        "gpu.count": "1", "gpu.product": "NVIDIA-H100-80GB-HBM3", "gpu.family": "Hopper",
        "gpu.memory-min-mib": "81079", "gpu.memory-max-mib": "81079", "gpu.vendor": "NVIDIA",
        "gpu.driver.cuda": "580.178.04", "gpu.driver-major.cuda": "580",
        "gpu.backend.vulkan": "all", "cpu.level": "4", "cpu.target.x86_64_v3": "true",
    }.items()  # fmt: skip
    assert under("gpu.target.", found) == {"cuda.sm90": "all"}
    assert "gpu.unreached-count" not in found  # this snapshot did not read the bus


def test_targets_are_those_that_run_and_mig_slices_are_not_cards(nvidia, labels, monkeypatch):
    a10 = {"name": "NVIDIA A10", "cc_major": 8, "cc_minor": 6, "pci_device_id": 0x2236}
    a100 = {"name": "NVIDIA A100", "cc_major": 8, "cc_minor": 0, "pci_device_id": 0x20B0}
    piece = a100 | {"name": "NVIDIA A100 MIG 1g.5gb", "mig_parent": 1, "memory_mib": 4864}
    env = nvidia(a10 | {"memory_mib": 23000}, a100, piece, piece)
    path = env["FAKE_NV_CONFIG"].with_suffix(".json")
    path.write_text(cli("list", "--json", "--backend=cuda", env=env).stdout)
    found = under("gpu.", labels("--from", path))
    assert under("target.", found) == {"cuda.sm80": "all", "cuda.sm86": "some"}
    assert (found["count"], found["slice-count"], found["slice.1g.5gb"]) == ("2", "2", "2")
    assert (found["memory-min-mib"], found["memory-max-mib"]) == ("4864", "23000")
    assert (found["family"], found["product.NVIDIA-A10"]) == ("Ampere", "1")
    assert "product" not in found and not any("MIG" in name for name in found)


def test_a_mixed_node_has_no_label_that_holds_for_only_some(saved):
    def takes(*targets):
        return {"profile": {"targets": ["acme:any", *targets]}}

    other = {"hardware_sku": "Bolt 9", "vendor_id": 0x8086, "driver_version": "1.1"}
    found = saved(
        card(0, details=takes("acme:x1:ecc+")),
        card(1, details=takes("acme:x1:ecc-"), device_id=2, total_memory_bytes=None),
        card(2, details=takes(), kind="integrated", shares_host_memory=True, **other),
        card(0, backend="bolt"),
        card(3, kind="software", location={}, hardware_sku="Acme Soft", device_id=3),
        card(4, details={"profile": {"null_device": True}}, device_id=4),
        card(5, details={"profile": {"runs_kernels": False}}, device_id=5, kind="other"),
        card(6, kind="npu", device_id=6),
    )
    assert under("gpu.", found) == {
        "count": "3",
        "slice-count": "0",
        "host-memory-count": "1",
        "memory-max-mib": "16384",
        "vendor.1234": "2",
        "vendor.Intel": "1",
        "product.Acme-X1": "2",
        "product.Bolt-9": "1",
        "driver-major.acme": "1",
        "driver.bolt": "1.0",
        "driver-major.bolt": "1",
        "backend.acme": "all",
        "backend.bolt": "some",
        "target.acme.any": "all",
        "target.acme.x1.ecc-on": "some",
        "target.acme.x1.ecc-off": "some",
    }
    assert (found["npu.count"], found["accelerator.count"]) == ("1", "0")


def test_a_known_gpu_is_one_even_if_its_source_gives_no_kind(saved):
    found = saved(card(0, kind="other", vendor_id=RADEON[1], device_id=RADEON[2]))
    assert (found["gpu.count"], found["gpu.family"]) == ("1", "RDNA-3")


def test_a_route_that_fits_several_cards_is_not_another(cards, saved, capsys):
    twins = card(0, status=FIGURES), card(1, status=FIGURES)
    found = saved(*twins, card(0, backend="bolt", location={}, status=FIGURES))
    assert (found["gpu.count"], found["gpu.product"]) == ("2", "Acme-X1")
    text = command(capsys, "status", "--format=prometheus", *cards.options)[1]
    assert by_id(text, "device_power_watts") == {"acme:0": 300, "acme:1": 300}
    table = command(capsys, "status", *cards.options)[1]
    assert "bolt:0" in table.partition("cannot be matched to one card")[2]


def test_a_sliced_card_offers_its_slices_and_not_itself(saved):
    found = under("gpu.", saved(card(0, backend="bolt"), slice_of(1, 0), slice_of(1, 1)))
    assert (found["count"], found["product"], found["slice.1-4"]) == ("1", "Acme-X1", "2")
    assert found["memory-max-mib"] == "4096"


def test_slices_that_name_no_card_leave_the_count_unknown(saved):
    pieces = (card(n, location={"uuid": uuid(n)}, details={"partition": True}) for n in (0, 1))
    found = saved(*pieces)
    assert found["gpu.slice-count"] == "2" and "gpu.count" not in found


def test_any_name_makes_a_label_of_its_own(saved):
    names = [HOSTILE, "A B", "A/B", "A-B", "A+B", "显卡", "卡", "---", "x" * 99, "x" * 100, "@a.b"]
    devices = [
        card(n, hardware_sku=name, device_id=n + 1, driver_version=HOSTILE)
        for n, name in enumerate(names)
    ]
    found = saved(*devices)
    assert list(under("gpu.product.", found).values()) == ["1"] * len(names)
    assert found["gpu.driver.acme"].startswith("Evil-n-2J")


def test_too_many_labels_cost_only_the_last(tmp_path, labels, capsys):
    document = json.loads(json.dumps(host("node", gpus=1)))
    document["classes"][0]["profile"]["details"]["targets"] = [f"cpu{n}" for n in range(5000)]
    path = write(tmp_path, document)
    assert labels("--from", path)["gpu.count"] == "1"
    assert "more labels do not fit" in command(capsys, "list", "--format=labels", "--from", path)[1]


@pytest.mark.parametrize(("model", "is_alike"), [(H100, True), (RADEON, False)])
def test_cards_without_a_driver_are_counted_apart(tmp_path, labels, model, is_alike):
    def row(name, model, **fields):
        return {"id": name, "kind": "gpu", "vendor_id": model[1], "device_id": model[2], **fields}

    rows = [
        row("a", H100, devices=["cuda:0"]),
        row("b", model, problems=[problem("no_driver")], family="Hopper" if is_alike else None),
        row("c", ASPEED, kind="display"),
    ]
    found = under("gpu.", labels("--from", write(tmp_path, host("n", 1) | {"hardware": rows})))
    assert (found["count"], found["unreached-count"]) == ("1", "1")
    assert under("unreached.", found) == {"NVIDIA" if is_alike else "AMD": "1"}
    assert {name in found for name in ("product", "vendor", "memory-min-mib")} == {is_alike}
    assert found["target.cuda.sm90"] == ("all" if is_alike else "some")


def test_what_was_not_read_is_not_called_none(tmp_path, labels):
    assert under("gpu.", labels("--from", RECORDED, "--backend=cpu")) == {}
    empty = host("node", gpus=0) | {"hardware": []}
    found = labels("--from", write(tmp_path, empty))
    assert under("gpu.", found) == {"count": "0", "unreached-count": "0"}


def test_a_cpu_level_that_may_be_higher_is_left_out(tmp_path, labels):
    document = json.loads(json.dumps(host("node", gpus=0)))
    facts = {"targets": ["x86_64_v2", "x86_64"], "unknown_targets": ["x86_64_v3"]}
    document["classes"][0]["profile"]["details"] = facts
    found = labels("--from", write(tmp_path, document))
    assert found == {"cpu.target.x86_64": "true", "cpu.target.x86_64_v2": "true"}


@pytest.mark.slow
@pytest.mark.linux
def test_recorded_machines(tmp_path, labels, capsys):
    found = labels("--from", real_rocm.unpack(real_rocm.MI308X, tmp_path / "amd"))
    assert (found["gpu.count"], found["gpu.slice-count"]) == ("8", "32")
    assert found["gpu.target.rocm.gfx942"] == "all"
    # Its card has a kernel driver, and a captured tree does not say whether a backend reaches it.
    tree = unpack("tesla-p100-vm", tmp_path / "nvidia")
    assert under("gpu.", labels("--from", tree)) == {}
    assert "gpu.count is not known" in command(capsys, "list", "--format=labels", "--from", tree)[1]


def test_the_cache_keeps_the_formats_apart(cache, capsys):
    outputs = [
        command(capsys, "list", "--backend=cpu", *options)[1]
        for options in ([], ["--format=labels"], [], ["--format=labels"])
    ]
    assert outputs[:2] == outputs[2:]
    assert outputs[0].startswith("NAME") and NAMESPACE in outputs[1]
    assert command(capsys, "list", "--format=labels", "--json")[0] == 2


def test_a_card_that_takes_no_work_or_cannot_be_counted_is_not_offered(nvidia, labels, monkeypatch):
    enter(nvidia({}, {"compute_mode": 2}), monkeypatch)
    assert labels("--backend=cuda")["gpu.count"] == "1"
    enter(nvidia({}, fault="cuInit:803"), monkeypatch)
    assert "gpu.count" not in labels("--backend=cuda")
