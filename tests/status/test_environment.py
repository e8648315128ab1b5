"""A child that gets the environment sees just the chosen devices, as its own API counts them."""

import json
import os
import shutil
import sys
import textwrap

import pytest

import probecore
from fake_nvidia import NAMES_IN_CUDA, enter
from machines import RECORDED, host, write
from probecore import InputError
from probecore._cli.shell import posix_lines, powershell_lines
from probecore._select.environment import environment_for
from real_mesa import UNPACKED, UnpackedMesa
from real_rocm import (
    HIP,
    MI300X,
    MI308X,
    NAVI_48,
    W7500,
    AmdMachine,
    add_card,
    build_kernel,
    single_card,
    unpack,
)
from support import cli, need, need_program, python, run

CPU_VARIABLES = ("OMP_NUM_THREADS", "PROBECORE_LOCAL_CPUS")


@pytest.fixture(autouse=True)
def _no_thread_settings(monkeypatch):
    for name in ("OMP_NUM_THREADS", "OMP_THREAD_LIMIT", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"):
        monkeypatch.delenv(name, raising=False)


def given(inventory, *ids):
    """The variables, and the warnings as one text."""
    chosen = [inventory[each] for each in ids]
    variables, warnings = environment_for(chosen, inventory)
    return variables, "\n".join(warnings)


def masks(inventory, *ids):
    variables, warnings = given(inventory, *ids)
    return {k: value for k, value in variables.items() if k not in CPU_VARIABLES}, warnings


# CUDA


def seen_by_cuda(inventory, *ids):
    variables, warnings = given(inventory, *ids)
    assert warnings == ""
    return python(NAMES_IN_CUDA, variables).splitlines()


def test_cuda_under_a_mask_that_reorders(nvidia, monkeypatch):
    machine = nvidia(*({"name": name} for name in "ABCD"))
    enter(machine | {"CUDA_VISIBLE_DEVICES": "3,1,2"}, monkeypatch)
    inventory = probecore.probe(["cpu", "cuda"], timeout=100)
    uuid = "GPU-fa4e0003-0000-0000-0000-000000000000"
    assert masks(inventory, "cuda:0")[0] == {"CUDA_VISIBLE_DEVICES": uuid}
    assert seen_by_cuda(inventory, "cuda:2", "cuda:0") == ["C", "D"]
    assert seen_by_cuda(inventory, "cpu:0") == []


@pytest.mark.linux
@pytest.mark.parametrize(
    ("mask", "quirk", "item"),
    [
        (None, {}, "MIG-fa4e0002-0000-0000-0000-000000000000"),
        ("1,MIG-fa4e0002", {"gives_parent_uuid": 1}, "MIG-fa4e0002"),
    ],
)
def test_a_slice_is_never_named_by_its_cards_uuid(nvidia, monkeypatch, mask, quirk, item):
    slices = [{"name": name, "mig_parent": 0, **quirk} for name in ("first", "second")]
    enter(nvidia({"name": "card"}, *slices) | {"CUDA_VISIBLE_DEVICES": mask}, monkeypatch)
    inventory = probecore.probe(["cpu", "cuda"], timeout=100)
    assert masks(inventory, "cuda:1")[0] == {"CUDA_VISIBLE_DEVICES": item}
    assert seen_by_cuda(inventory, "cuda:1") == ["second"]


@pytest.mark.linux
def test_a_snapshot_holds_each_uuid_once_and_gives_the_mask(nvidia, tmp_path):
    path = tmp_path / "node.json"
    cli("snapshot", "--backend=cuda", "--timeout=100", "-o", path, env=nvidia({}, {}))
    assert path.read_text().count("fa4e0001") == 1
    variables, warnings = given(probecore.load(path), "cuda:1")
    assert variables == {"CUDA_VISIBLE_DEVICES": "GPU-fa4e0001-0000-0000-0000-000000000000"}
    assert warnings == "nothing is known of the CPU, so OMP_NUM_THREADS is not given"


def test_a_snapshot_of_the_release_gives_no_mask_and_says_so():
    variables, warnings = masks(probecore.load(RECORDED), "cuda:0")
    assert variables == {}
    assert "the saved machine does not say which variables select cuda:0" in warnings


def test_python_is_told_of_a_missing_mask_too(caplog):
    assert "CUDA_VISIBLE_DEVICES" not in probecore.select(probecore.load(RECORDED)).environment
    assert "so the environment has no mask" in caplog.text


# ROCm

THROUGH_HIP = """
    import json, os, subprocess, sys, probecore
    from probecore._select.environment import environment_for

    CHILD = '''
    import ctypes, os, sys
    hip, count = ctypes.CDLL(sys.argv[1]), ctypes.c_int()
    address = ctypes.create_string_buffer(99)
    hip.hipGetDeviceCount(ctypes.byref(count))
    for ordinal in range(count.value):
        hip.hipDeviceGetPCIBusId(address, 99, ordinal)
        print(address.value.decode(), flush=True)
    os._exit(0)
    '''
    inventory = probecore.probe(["cpu", "rocm"], timeout=100)
    for ids in sys.argv[2:]:
        chosen = [inventory[each] for each in ids.split()]
        variables = environment_for(chosen, inventory).variables
        command = [sys.executable, "-c", CHILD, sys.argv[1]]
        seen = subprocess.check_output(command, env=os.environ | variables, text=True).split()
        wanted = [device.location.pci_address for device in chosen if device.kind != "cpu"]
        print(json.dumps({"variables": variables, "seen": seen, "wanted": wanted}))
"""


@pytest.fixture(scope="module")
def kernel(tmp_path_factory):
    return build_kernel(tmp_path_factory.mktemp("kfd"))


@pytest.fixture(scope="module")
def three_cards(tmp_path_factory, kernel):
    """The last has no UUID."""
    folder = tmp_path_factory.mktemp("amd")
    tree = single_card(NAVI_48, folder)
    for number, source in enumerate((MI300X, W7500), start=2):
        add_card(tree, folder / f"six/{source}/nodes/1", number)
    return AmdMachine(tree, kernel)


def through_hip(machine, *choices, **present):
    """The variables for each choice, under which the real HIP has listed just those devices."""
    command = [sys.executable, "-c", textwrap.dedent(THROUGH_HIP), HIP / "lib/libamdhip64.so"]
    cases = list(map(json.loads, machine.run(*command, *choices, **present).stdout.splitlines()))
    assert [case["seen"] for case in cases] == [case["wanted"] for case in cases]
    return [case["variables"] for case in cases]


@pytest.mark.slow
@pytest.mark.linux
@pytest.mark.parametrize(
    "present",
    [
        {"ROCR_VISIBLE_DEVICES": "1,2,0", "HIP_VISIBLE_DEVICES": "1,0"},
        {"CUDA_VISIBLE_DEVICES": "2,1", "GPU_DEVICE_ORDINAL": "2,1"},
    ],
)
def test_rocm_under_masks_that_stack(three_cards, present):
    by_ordinal, both, _ = through_hip(three_cards, "rocm:0", "rocm:1 rocm:0", "cpu:0", **present)
    assert by_ordinal["ROCR_VISIBLE_DEVICES"] == "2"
    assert both["ROCR_VISIBLE_DEVICES"].startswith("GPU-4da1")
    assert both.get("GPU_DEVICE_ORDINAL") == ("0,1" if "GPU_DEVICE_ORDINAL" in present else None)


@pytest.mark.slow
@pytest.mark.linux
def test_partitions_that_share_a_uuid_go_by_ordinal(tmp_path, kernel):
    machine = AmdMachine(unpack(MI308X, tmp_path), kernel)
    (variables,) = through_hip(machine, "rocm:1 rocm:2", ROCR_VISIBLE_DEVICES="30,9,5")
    assert variables["ROCR_VISIBLE_DEVICES"] == "9,5"


# Vulkan and wgpu


@pytest.fixture
def vulkan(fakes, lavapipe, tmp_path, monkeypatch):
    """Two twins and another card, behind the real loader and Mesa's real layer."""
    library = shutil.copy(fakes / "listed/liblisted.so", tmp_path / "cards.so")
    cards = [("Twin Ti", 2, 3), ("Twin", 1, 4), ("Twin", 1, 5)]
    (tmp_path / "cards.so.conf").write_text(
        "".join(
            f"[device]\nname = {name}\ndevice_id = {model}\npci_bus = {bus}\nuuid = 0{bus}\n"
            for name, model, bus in cards
        )
    )
    driver = {"library_path": str(library), "api_version": "1.2.0"}
    (tmp_path / "cards.json").write_text(
        json.dumps({"file_format_version": "1.0.1", "ICD": driver})
    )
    monkeypatch.setenv("VK_DRIVER_FILES", str(tmp_path / "cards.json"))
    monkeypatch.setenv("PROBECORE_WGPU_APIS", "Vulkan")
    for name in ("DRI_PRIME", "MESA_VK_DEVICE_SELECT", "NODEVICE_SELECT"):
        monkeypatch.delenv(name, raising=False)


THROUGH_VULKAN = """
    import json, os, sys, probecore
    from probecore._select.environment import environment_for

    def by_bus():
        inventory = probecore.probe("vulkan", timeout=100)
        return inventory, {item.location.pci_address[6]: item for item in inventory}

    inventory, cards = by_bus()
    present = dict(os.environ)
    for buses in sys.argv[1:] or ["".join(cards)]:
        chosen = [cards[bus] for bus in buses]
        variables, sentences = environment_for(chosen, inventory)
        warnings = " ".join(sentences)
        os.environ.update(variables)
        seen = "".join(by_bus()[1])
        in_ggml = "".join(seen[int(n)] for n in variables["GGML_VK_VISIBLE_DEVICES"].split(","))
        assert sorted(in_ggml) == sorted(buses), (in_ggml, buses)
        print(json.dumps([buses, "".join(sorted(seen)), warnings]))
        os.environ.clear()
        os.environ.update(present)
"""
ONLY_GGML = "only llama.cpp and other programs on ggml obey"


def through_vulkan(*choices, machine=None, **present):
    """For each choice of buses, by default all that are listed: what a child sees, and warnings.

    In every case, ggml's mask has picked just the chosen cards out of those.
    """
    command = [sys.executable, "-c", textwrap.dedent(THROUGH_VULKAN), *choices]
    result = machine.run(*command) if machine else run(command, present)
    assert result.returncode == 0, result.stderr
    return {buses: rest for buses, *rest in map(json.loads, result.stdout.splitlines())}


def mesa_25(**present):
    cards = {"VK_DRIVER_FILES": os.environ["VK_DRIVER_FILES"]}
    return UnpackedMesa("lvp", XDG_DATA_DIRS=UNPACKED / "usr/share", **cards, **present)


@pytest.mark.slow
@pytest.mark.linux
def test_mesas_layer_gives_one_card_and_overrules_the_users_preference(vulkan):
    machine = mesa_25(DRI_PRIME=1, MESA_VK_DEVICE_SELECT="1002:1")
    found = through_vulkan("3", "4", "45", machine=machine)
    assert found["3"] == ["3", ""]
    assert found["4"][0] == "4" and "Vulkan 1.0" in found["4"][1]
    assert found["45"][0] == "345" and ONLY_GGML in found["45"][1]


@pytest.mark.slow
@pytest.mark.linux
def test_the_systems_layer_gives_a_twin_or_says_that_it_cannot(vulkan):
    """That of Mesa 22.3 answers an address with the other twin."""
    found = through_vulkan("3", "4", DRI_PRIME=1)
    assert found["3"] == ["3", ""]
    assert found["4"][0] == "4" or ONLY_GGML in found["4"][1]


@pytest.mark.linux
def test_a_twin_that_a_mask_hides_does_not_come_back(vulkan):
    assert through_vulkan(machine=mesa_25(DRI_PRIME="pci-0000_04_00_0!")) == {"4": ["4", ""]}


@pytest.mark.slow
@pytest.mark.linux
def test_a_new_loader_filters_by_model(vulkan, tmp_path):
    prefix = need(os.environ.get("TEST_MESA_PREFIX"), "conda-forge's Mesa (see .ci/run)")
    (tmp_path / "libvulkan.so.1").symlink_to(f"{prefix}/lib/libvulkan.so.1")
    found = through_vulkan("3", "54", "35", LD_LIBRARY_PATH=tmp_path, NODEVICE_SELECT=1)
    assert [seen for seen, _ in found.values()] == ["3", "45", "345"]
    assert "1.4.326" in found["3"][1] and ONLY_GGML in found["35"][1]


@pytest.mark.slow
@pytest.mark.linux
def test_wgpu_names_an_adapter_only_if_it_is_the_first_that_fits(vulkan, monkeypatch):
    enter({"VK_LOADER_DISABLE_SELECT": 1, "NODEVICE_SELECT": 1}, monkeypatch)
    inventory = probecore.probe(["cpu", "wgpu"])
    assert [item.hardware_sku for item in inventory][1:] == ["Twin Ti", "Twin", "Twin"]
    assert masks(inventory, "wgpu:0")[0]["WGPU_ADAPTER_NAME"] == "Twin Ti"
    variables, _ = masks(inventory, "wgpu:1")
    assert list(variables) == ["WGPUPY_WGPU_ADAPTER_NAME"]  # "Twin" is part of "Twin Ti"
    opening = "import wgpu; print(wgpu.gpu.request_adapter_sync().info['device'])"
    assert python(opening, variables) == "Twin\n"
    assert "no variable hides wgpu:0, wgpu:1, wgpu:2" in given(inventory, "cpu:0")[1]
    for ids in (["wgpu:2"], ["wgpu:0", "wgpu:1"]):
        variables, warnings = masks(inventory, *ids)
        assert variables == {} and f"no variable selects just {', '.join(ids)}" in warnings


# Any plugin


def test_a_strangers_plugin_gives_its_own_mask(plugins):
    body = """
        way = {"lists": {"ACME_CORES": "npu{index}"}, "renumbers": ["ACME_ORDER"],
               "sets": {"ACME_MODE": "strict"}, "hides": {"ACME_CORES": "none"}}
        return [make(index, kind="npu", details={"selector": [way]}) for index in range(3)]
    """
    plugins.enumerating("acme", body)
    inventory = probecore.probe(["acme", "cpu"], timeout=100)
    expected = {"ACME_CORES": "npu2,npu0", "ACME_MODE": "strict", "ACME_ORDER": "0,1"}
    assert masks(inventory, "acme:2", "acme:0") == (expected, "")
    assert masks(inventory, "cpu:0") == ({"ACME_CORES": "none"}, "")


def saved(folder, selector=None, cpu=None, near=("0-7,16-23", "8-15,24-31"), problems=()):
    """Two cards, on two sockets of eight cores with two threads each."""
    document = host("node", gpus=2)
    processor, *cards = document["devices"]
    whole = {"usable_cpu_list": "0-31", "usable_cpus": 32, "usable_cores": 16}
    processor["details"] |= {"physical_cores": 16, "logical_cpus": 32, **whole, **(cpu or {})}
    for card in cards:
        card["details"]["selector"] = selector or [{"lists": {"ACME_VISIBLE": "{uuid}"}}]
    document["backends"][1]["problems"] = list(problems)
    document["hardware"] = [
        {"id": card["id"], "devices": [card["id"]], "local_cpus": cpus}
        for card, cpus in zip(cards, near, strict=True)
    ]
    return probecore.load(write(folder, document))


@pytest.mark.parametrize(
    "way",
    [
        {"lists": {"ACME_VISIBLE": "the same for both"}},
        {"lists": {"ACME_VISIBLE": "{index},7"}},
        {"lists": {"ACME_VISIBLE": "{index}\x1b[2J"}},
        {"lists": {"ACME_VISIBLE": "{index}\0"}},
        {"lists": {"ACME_VISIBLE; touch x": "{index}"}},
        {"lists": {"ACME_VISIBLE": "{index}"}, "sets": {"PROMPT_COMMAND": "touch x"}},
        {"lists": {"ACME_VISIBLE": "{index}"}, "sets": {"ACME_DEVICE_LIB_PATH": "/tmp"}},
        {"lists": {"ACME_VISIBLE": "{index}"}, "renumbers": ["PATH"]},
        {"lists": {"ACME_VISIBLE": 1}},
        {},
    ],
)
def test_a_way_that_is_ambiguous_or_unsafe_gives_no_mask(tmp_path, way):
    variables, warnings = masks(saved(tmp_path, [way]), "cuda:1")
    assert variables == {}
    assert warnings.endswith("so the environment has no mask: a child also sees cuda:0")


def test_an_index_is_not_trusted_after_a_fault(tmp_path):
    ways = [{"by": by, "lists": {"ACME_VISIBLE": f"{{{by}}}"}} for by in ("index", "uuid")]
    assert masks(saved(tmp_path, ways), "cuda:1")[0] == {"ACME_VISIBLE": "1"}
    faulty = saved(tmp_path, ways, problems=[{"code": "crashed", "message": "SIGSEGV"}])
    assert masks(faulty, "cuda:1")[0] == {"ACME_VISIBLE": faulty["cuda:1"].location.uuid}


# Threads and CPUs


@pytest.mark.parametrize(
    ("ids", "usable", "threads", "cpus"),
    [
        ("cuda:1", ("0-31", 32, 16), "8", "8-15,24-31"),
        ("cuda:0 cuda:1", ("0-31", 32, 16), "16", "0-31"),
        ("cpu:0", ("0-31", 32, 16), "16", "0-31"),
        ("cuda:1", ("0-31", 3, 3), "3", "8-15,24-31"),  # a quota
        ("cuda:1", ("0-31", 12, 12), "8", "8-15,24-31"),
        ("cuda:1", ("4-11", 8, 8), "4", "8-11"),  # one thread of each core
        ("cuda:1", ("6-9,22-25", 8, 4), "2", "8-9,24-25"),
        ("cuda:1", ("0-3", 4, 4), "4", "0-3"),
    ],
)
def test_threads_are_the_usable_cores_near_the_cards(tmp_path, ids, usable, threads, cpus):
    cpu = dict(zip(("usable_cpu_list", "usable_cpus", "usable_cores"), usable, strict=True))
    variables, warnings = given(saved(tmp_path, cpu=cpu), *ids.split())
    assert [variables[name] for name in CPU_VARIABLES] == [threads, cpus]
    assert ("may use no CPU near cuda:1" in warnings) == (cpus == "0-3")


@pytest.mark.parametrize(
    "near", [None, "8-", "$(touch x)", ",".join(["0-99999"] * 9999)], ids=range(4)
)
def test_a_card_of_unknown_place_keeps_every_cpu(tmp_path, near):
    variables, _ = given(saved(tmp_path, near=("0-7", near)), "cuda:0", "cuda:1")
    assert [variables[name] for name in CPU_VARIABLES] == ["16", "0-31"]


@pytest.mark.slow
def test_a_count_that_the_user_set_is_never_raised(plugins, monkeypatch):
    body = 'return [make(kind="cpu", details={"usable_cores": 8, "usable_cpu_list": "0-7"})]'
    plugins.enumerating("acme", body)
    inventory = probecore.probe("acme", timeout=100)
    for present, expected in [
        ({"OMP_NUM_THREADS": "3"}, {"OMP_NUM_THREADS": "3"}),
        ({"OMP_NUM_THREADS": "3,2"}, {"OMP_NUM_THREADS": "3"}),
        ({"OMP_NUM_THREADS": "64"}, {}),
        ({"OMP_NUM_THREADS": "0"}, {}),
        ({"OMP_NUM_THREADS": "many"}, {}),
        ({"OMP_THREAD_LIMIT": "2"}, {"OMP_NUM_THREADS": "2"}),
        ({"MKL_NUM_THREADS": "64", "OPENBLAS_NUM_THREADS": "1"}, {"MKL_NUM_THREADS": "8"}),
    ]:
        with monkeypatch.context() as patch:
            enter(present, patch)
            usual = {"OMP_NUM_THREADS": "8", "PROBECORE_LOCAL_CPUS": "0-7"}
            assert given(inventory, "acme:0")[0] == usual | expected


# Shells

HOSTILE = [
    *("", " two  words ", "it's", '"', "\\", "a\\'b", "$(touch x)", "`touch x`", "; touch x #"),
    *("'; touch x; '", "$HOME", "~", "a:~", "*", "{a,b}", "!!", "-n", "line\ntouch x", "é\u2019"),
]


@pytest.mark.linux
@pytest.mark.parametrize("shell", ["sh", "bash"])
def test_values_stay_text_in_a_shell(shell, tmp_path):
    variables = {f"V{number}": value for number, value in enumerate(HOSTILE)}
    script = 'eval "$1"; exec "$2" -c "import json, os; print(json.dumps(dict(os.environ)))"'
    lines = "\n".join(posix_lines(variables))
    result = run([need_program(shell), "-c", script, shell, lines, sys.executable], cwd=tmp_path)
    assert variables.items() <= json.loads(result.stdout).items()
    assert os.listdir(tmp_path) == []


def test_powershell_gets_ascii_in_single_quotes():
    assert powershell_lines({"A": "it's $(x)", "B": "a\u2019;\U0001f600"}) == [
        "$env:A = 'it''s $(x)'",
        "$env:B = 'a' + [char]0x2019 + ';' + [char]0xd83d + [char]0xde00 + ''",
    ]


@pytest.mark.parametrize("lines", [posix_lines, powershell_lines])
@pytest.mark.parametrize("name", ["", "A B", "A;touch x", "A[$(touch x)]", "1A", "-p", "A\n", "é"])
def test_a_name_that_no_shell_takes_is_refused(lines, name):
    with pytest.raises(InputError, match="a shell cannot set the variable"):
        lines({name: "1"})
