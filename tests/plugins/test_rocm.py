"""The ROCm backend on live machines: the real HIP over a stand-in kernel, and no HIP at all."""

import errno
import json
import os
import shutil
import sys
import textwrap
from uuid import UUID

import pytest

from real_mesa import Vulkaninfo, radv
from real_rocm import (
    HIP,
    MI300X,
    MI308X,
    MI350X,
    NAVI_23,
    NAVI_48,
    RADEON_VII,
    W7500,
    AmdMachine,
    add_card,
    build_kernel,
    expected,
    node,
    properties,
    set_properties,
    single_card,
    unpack,
)
from support import PROBECORE, backend, codes, device_ids, need, need_program, profile, run

pytestmark = pytest.mark.linux

OVERRIDE = "HSA_OVERRIDE_GFX_VERSION"


@pytest.fixture(scope="module")
def kernel(tmp_path_factory):
    return build_kernel(tmp_path_factory.mktemp("kfd"))


@pytest.fixture(scope="module")
def partitions(tmp_path_factory):
    return unpack(MI308X, tmp_path_factory.mktemp("mi308x"))


@pytest.fixture
def card(tmp_path, kernel):
    return lambda number: AmdMachine(single_card(number, tmp_path), kernel)


@pytest.fixture
def three_cards(tmp_path):
    """A Navi 48 at 83:00.0, an MI300X at 26:00.0, and a W7500 with no UUID at 66:00.0."""
    tree = single_card(NAVI_48, tmp_path)
    for number, source in enumerate((MI300X, W7500), start=2):
        add_card(tree, tmp_path / f"six/{source}/nodes/1", number)
    return tree


def addresses(document):
    return [device["location"]["pci_address"] for device in document["devices"]]


def texts(document):
    return " ".join(f"{p['message']} {p['fix']}" for p in backend(document, "rocm")["problems"])


def compare(document, device, agent, hip):
    found = profile(document, device["id"])
    assert device["details"]["gfx_target"] == found["details"]["gfx_target"] == agent["name"]
    assert found["details"]["targets"][0] == f"rocm:{hip['gcnArchName']}"
    assert found["compute_units"] == agent["compute_units"]
    assert device["location"]["pci_address"] == hip["pci_bus_id"]
    uuid = device["location"]["uuid"] or device["location"]["parent_uuid"]
    assert (UUID(uuid).bytes.decode() if uuid else "XX") == hip["uuid"]
    assert device["total_memory_bytes"] == hip["total_memory"]
    assert device["details"]["clock_mhz"] * 1000 == hip["clockRate_khz"]
    assert found["subgroup_size"] == hip["warpSize"]
    assert found["max_shared_memory_bytes"] == hip["sharedMemPerBlock"]
    assert found["max_invocations_per_workgroup"] == hip["maxThreadsPerBlock"]
    assert found["max_workgroup_size"] == [1024] * 3
    assert device["driver_version"].startswith("6.3.") and device["kind"] == "discrete"


@pytest.mark.slow
def test_partitions_equal_the_runtimes_own_tools(partitions, kernel):
    document, oracle = AmdMachine(partitions, kernel).listing(), expected(MI308X)
    for facts in zip(document["devices"], oracle["rocminfo"], oracle["hip"], strict=True):
        compare(document, *facts)
    assert len({device["physical_id"] for device in document["devices"]}) == 32
    assert [len(row["devices"]) for row in document["hardware"]] == [4] * 8
    assert len(document["links"]) == 28 and codes(document, "rocm") == []


@pytest.mark.parametrize("number", [RADEON_VII, W7500, NAVI_23, MI300X, NAVI_48])
def test_single_cards_equal_the_runtimes_own_tools(card, number):
    document = card(number).listing(FAKE_KFD_NAME="[red]Radeon")
    (device,), oracle = document["devices"], expected("six-single-nodes")[f"node {number}"]
    compare(document, device, oracle["rocminfo"], oracle["hip"])
    assert device["hardware_sku"] == "[red]Radeon" and codes(document, "rocm") == []


@pytest.mark.slow
@pytest.mark.parametrize("has_hip", [True, False])
def test_masks_equal_the_recorded_orders(partitions, kernel, has_hip):
    machine = AmdMachine(partitions, kernel if has_hip else None)
    for case in expected(MI308X)["hip_masks"]:
        document = machine.listing(**case["env"])
        assert addresses(document) == case["devices"], case
        assert device_ids(document) == [f"rocm:{n}" for n in range(len(case["devices"]))]
        assert ("masked" in codes(document, "rocm")) == (not case["devices"])
        assert backend(document, "rocm")["status"] in ("ok", "empty")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("variable", "mask", "buses"),
    [
        ("ROCR", " 2, 0x1 ,00", "66 26 83"),
        ("ROCR", "1,1,0", "26"),
        ("ROCR", "gpu-4DA1,-1,0", "26"),
        ("ROCR", "2,GPU-XX,0", "66"),
        ("HIP", "1,1,0", "26 83"),
        ("HIP", "2, 1", "66"),
        ("HIP", "GPU-4da1,GPU-XX,01", "26 66"),
        ("HIP", "", ""),
        ("CUDA", "-1", ""),
    ],
)
def test_odd_masks_are_read_as_the_runtime_reads_them(three_cards, kernel, variable, mask, buses):
    for machine in (AmdMachine(three_cards, kernel), AmdMachine(three_cards)):
        document = machine.listing(**{f"{variable}_VISIBLE_DEVICES": mask})
        assert addresses(document) == [f"0000:{bus}:00.0" for bus in buses.split()]
        assert {*codes(document, "rocm")} <= {"masked", "not_installed"}


def token_of(code_object):
    """`gfx942.xnack_on.v4` is `rocm:gfx942:xnack+`."""
    parts = [part for part in code_object.split(".") if not part.startswith("v")]
    return ":".join(["rocm", *parts]).replace("_on", "+").replace("_off", "-")


@pytest.mark.slow
def test_targets_equal_what_the_loader_takes(tmp_path, kernel):
    cases = expected("cases", "amd-code-objects")
    cases = [case for case in cases if "conda" in case["runtime"] and case["loads"] is not None]
    for index, case in enumerate(cases):
        machine = AmdMachine(single_card(case["node"], tmp_path / str(index)), kernel)
        details = profile(machine.listing(**case["env"]), "rocm:0")["details"]
        # Across families, code that loads is not known to run.
        loaded = details["unknown_targets" if OVERRIDE in case["env"] else "targets"]
        for name in expected("objects", "amd-code-objects"):
            assert (token_of(name) in loaded) == (name in case["loads"]), (case, name)
            assert token_of(name) not in details["unknown_targets"] or name in case["loads"]
    assert len(cases) == 7


def test_a_newer_hip_admits_generic_targets(card, tmp_path):
    (tmp_path / "version.c").write_text(
        "int hipRuntimeGetVersion(int *v) { *v = 70100003; return 0; }"
    )
    real = ["-Wl,--no-as-needed", HIP / "lib/libamdhip64.so.6", f"-Wl,-rpath,{HIP}/lib"]
    compiler = [need_program("cc"), "-shared", "-fPIC", tmp_path / "version.c", *real]
    assert run([*compiler, "-o", tmp_path / "libamdhip64.so.7"]).returncode == 0
    document = card(W7500).listing(LD_LIBRARY_PATH=tmp_path)
    assert document["devices"][0]["driver_version"] == "7.1.3"
    targets = profile(document, "rocm:0")["details"]["targets"]
    assert targets == ["rocm:gfx1102", "rocm:gfx11-generic"]


@pytest.mark.slow
@pytest.mark.parametrize("has_hip", [True, False])
def test_the_override(tmp_path, kernel, has_hip):
    machine = AmdMachine(single_card(NAVI_23, tmp_path), kernel if has_hip else None)
    plain, posing = machine.listing(), machine.listing(**{OVERRIDE: "10.3.0"})
    details = posing["devices"][0]["details"]
    assert (details["gfx_target"], details["native_gfx_target"]) == ("gfx1030", "gfx1032")
    assert profile(posing, "rocm:0")["details"]["targets"] == ["rocm:gfx1030"]
    assert "overridden" in codes(posing, "rocm") and "overridden" not in codes(plain, "rocm")
    assert posing["classes"][0]["id"] != plain["classes"][0]["id"]
    assert (
        "gfx1032" in machine.cli("check", "rocm:gfx1032", status=1, **{OVERRIDE: "10.3.0"}).stdout
    )
    malformed = machine.listing(**{OVERRIDE: "gfx1030"})
    assert backend(malformed, "rocm")["status"] == "failed" and "10.3.0" in texts(malformed)


@pytest.mark.slow
def test_the_override_of_one_node(three_cards, kernel):
    setting = {f"{OVERRIDE}_3": "11.0.0"}
    for machine, targets in {
        AmdMachine(three_cards, kernel): ["gfx1201", "gfx942", "gfx1100"],
        AmdMachine(three_cards): [None] * 3,
    }.items():
        document = machine.listing(**setting)
        assert [device["details"]["gfx_target"] for device in document["devices"]] == targets
        assert "overridden" in codes(document, "rocm")


def test_an_override_that_the_runtime_does_not_know(card):
    document = card(NAVI_23).listing(**{OVERRIDE: "10.9.0"})
    assert document["devices"] == [] and f"{OVERRIDE} names gfx1090" in texts(document)


def test_hip_tells_an_apu(card):
    (device,) = card(MI300X).listing(FAKE_KFD_APU=1)["devices"]
    assert (device["kind"], device["shares_host_memory"]) == ("integrated", True)


def test_a_runtime_that_is_older_than_the_card(card):
    document = card(MI350X).listing()
    assert document["devices"] == [] and backend(document, "rocm")["status"] == "failed"
    assert codes(document, "rocm")[0] == "driver_too_old"
    assert "Install a ROCm release that supports gfx950" in texts(document)


@pytest.mark.slow
def test_a_card_that_is_too_new_shifts_the_ordinals_of_the_rest(tmp_path, kernel):
    tree = single_card(MI350X, tmp_path)
    add_card(tree, tmp_path / f"six/{MI300X}/nodes/1", 2)
    machine = AmdMachine(tree, kernel)
    document = machine.listing()
    assert (device_ids(document), addresses(document)) == (["rocm:0"], ["0000:26:00.0"])
    assert "does not know gfx950" in texts(document)
    assert codes(machine.listing(ROCR_VISIBLE_DEVICES=1), "rocm") == []


@pytest.mark.slow
@pytest.mark.parametrize(
    ("setting", "signal"),
    [
        ({"ROC_GLOBAL_CU_MASK": "0xzz"}, "SIGABRT"),  # an exception that HIP does not catch
        ({"HSA_DISABLE_IMAGE": None}, "SIGSEGV"),
    ],
)
def test_a_real_crash_is_survived(card, setting, signal):
    document = (machine := card(W7500)).listing(**setting)
    machine.cli("check", "rocm:gfx1102", status=3, **setting)
    assert addresses(document) == ["0000:66:00.0"] and codes(document, "rocm") == ["crashed"]
    assert signal in texts(document) and "kernel's files alone" in texts(document)
    assert document["devices"][0]["driver_version"] is None


def test_a_gpu_that_hip_drops_for_another_reason(card):
    machine = card(W7500)
    shutil.rmtree(node(machine.tree, 1) / "caches")
    document = machine.listing()
    assert backend(document, "rocm")["status"] == "failed"
    assert "leaves out gfx1102 at 66:00.0 (error 100)" in texts(document)


@pytest.mark.slow
def test_a_hang_is_survived(card):
    document = card(W7500).listing(timeout=12, FAKE_KFD_HANG=1)
    assert device_ids(document) == ["rocm:0"] and codes(document, "rocm") == ["timeout"]


def test_a_library_that_does_not_load(card, tmp_path):
    (tmp_path / "libamdhip64.so.6").write_text("cut short")
    document = card(W7500).listing(LD_LIBRARY_PATH=tmp_path)
    assert device_ids(document) == ["rocm:0"] and codes(document, "rocm") == ["driver_error"]
    assert str(tmp_path) in texts(document)


@pytest.mark.slow
def test_without_hip_the_output_says_what_follows(tmp_path):
    machine = AmdMachine(single_card(MI300X, tmp_path))
    printed = " ".join(machine.cli("list").stdout.split())
    assert "rocm:0" in printed and "HIP 6 or later is not installed, so only programs" in printed
    assert "unknown" in machine.cli("check", "rocm:gfx942:xnack-", status=3).stdout
    assert "HIP is not installed" in machine.cli("check", "rocm:gfx942").stdout
    assert "HIP is not installed" in machine.cli("select").stderr


@pytest.mark.slow
def test_a_fault_of_rocm_casts_no_doubt_on_other_code(card):
    machine = card(W7500)
    (machine.tree / "dev/kfd").chmod(0)
    for command in ("check", "select"):
        machine.cli(command, "cuda:sm80", status=1)
        machine.cli(command, "rocm:gfx1102", status=3)


@pytest.mark.parametrize("name", ["kfd", "dri/renderD128"])
def test_missing_permission_gets_its_fix(card, name):
    machine = card(W7500)
    (machine.tree / "dev" / name).chmod(0)
    document = machine.listing()
    assert backend(document, "rocm")["status"] == "failed"
    assert codes(document, "rocm") == ["no_access"]
    assert f"no permission to open /dev/{name}" in texts(document) and "group" in texts(document)


@pytest.mark.parametrize(
    ("group", "fix"),
    [(1, "sudo usermod -aG {name} $USER"), (54321, "--group-add 54321"), (65534, "keep-groups")],
)
def test_the_fix_names_the_group(tmp_path, group, fix):
    import grp

    from probe_rocm._access import permission_fix

    need(os.geteuid() == 0, "root, to give a file away")
    (file := tmp_path / "kfd").touch()
    os.chown(file, 0, group)
    file.chmod(0o660)
    assert fix.format(name=grp.getgrgid(1).gr_name) in permission_fix(str(file))


@pytest.mark.parametrize("has_hip", [True, False])
def test_a_container_gets_the_devices_that_it_is_given(three_cards, kernel, has_hip):
    machine = AmdMachine(three_cards, kernel if has_hip else None)
    (three_cards / "dev/dri/renderD128").unlink()
    assert addresses(machine.listing(ROCR_VISIBLE_DEVICES=0)) == ["0000:26:00.0"]
    (three_cards / "dev/kfd").unlink()
    document = machine.listing()
    assert codes(document, "rocm") == ["masked"] and "--device /dev/kfd" in texts(document)


def test_a_gpu_that_a_jobs_cgroup_denies_is_no_fault(three_cards, fakes):
    machine = AmdMachine(three_cards)
    machine.env |= {"LD_PRELOAD": fakes / "libfailing_reads.so", "FAILING_ERRNO": errno.EPERM}
    document = machine.listing(FAILING_PATH="/sys/*/nodes/[13]/*")
    assert (device_ids(document), addresses(document)) == (["rocm:0"], ["0000:26:00.0"])
    assert codes(document, "rocm") == ["not_installed"]
    assert codes(machine.listing(FAILING_PATH="/sys/*/nodes/[123]/*"), "rocm") == ["masked"]


@pytest.mark.slow
def test_it_says_that_it_does_not_measure_or_verify(card, store):
    machine = card(W7500)
    assert "does not verify" in machine.cli("list", "--verify").stdout
    assert "the rocm backend does not measure" in machine.cli("judge").stdout


@pytest.mark.slow
def test_doctor_shows_the_settings(card):
    report = card(NAVI_23).cli("doctor", **{OVERRIDE: "10.3.0", "HSA_XNACK": 0}).stdout
    assert f"`{OVERRIDE}=10.3.0`" in report and "`HSA_XNACK=0`" in report


# All in one process, since each mount namespace has cache entries of its own.
LIST_AROUND_CHANGES = """
    import json, os, subprocess, sys

    def is_cached(**changes):
        command = [sys.argv[1], "list", "-v", "--timeout=100", "--backend=rocm"]
        result = subprocess.run(command, env=os.environ | changes, capture_output=True, text=True)
        return "answered from the cache" in result.stderr

    is_cached()
    found = {"nothing": is_cached()}
    for name in sys.argv[2].split():
        found[name] = is_cached(**{name: "1"})
    for command in sys.argv[3:]:
        subprocess.run(command, shell=True, check=True)
        found[command] = is_cached()
    print(json.dumps([change for change, was_cached in found.items() if was_cached]))
"""


@pytest.mark.slow
def test_the_cache_notices_every_change(card, cache, tmp_path):
    machine = card(MI300X)
    machine.env["HIP_PATH"] = tmp_path / "later"
    variables = f"""ROCR_VISIBLE_DEVICES HIP_VISIBLE_DEVICES CUDA_VISIBLE_DEVICES {OVERRIDE}
        {OVERRIDE}_1 HSA_XNACK ROCM_PATH"""
    gpu = "/sys/class/kfd/kfd/topology/nodes/1"
    changes = [
        f"sed -i 's/^unique_id .*/unique_id 5/' {gpu}/properties",
        "touch /dev/dri/renderD200",
        f"mkdir -p $HIP_PATH/lib && ln -s {HIP}/lib/libamdhip64.so.6 $HIP_PATH/lib",
        f"rm -r {gpu}",
    ]
    program = [sys.executable, "-c", textwrap.dedent(LIST_AROUND_CHANGES), PROBECORE]
    assert json.loads(machine.run(*program, variables, *changes).stdout) == ["nothing"]


@pytest.mark.slow
def test_the_conformance_kit(three_cards, kernel, partitions, tmp_path):
    (tmp_path / "test_contract.py").write_text(
        "from probecore.testing import PluginContract\n"
        "class TestRocm(PluginContract):\n"
        "    backend, requires_devices, runs_kernels, timeout = 'rocm', True, False, 100\n"
        f"    dumps = [{str(partitions)!r}]\n"
    )
    pytest_there = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", tmp_path]
    for machine in (AmdMachine(three_cards, kernel), AmdMachine(partitions)):
        assert " passed" in machine.run(*pytest_there, "--rootdir", tmp_path).stdout


def beside_radv(tree):
    """The RX 7900 XTX that RADV's stand-in replays is KFD's node 1 too."""
    mesa = radv("navi31")
    info = Vulkaninfo(mesa)
    bus, slot, function = (info.number(f"pci{part}") for part in ("Bus", "Device", "Function"))
    set_properties(
        node(tree, 1),
        gfx_target_version=110000,
        device_id=info.number("deviceID"),
        domain=info.number("pciDomain"),
        location_id=bus << 8 | slot << 3 | function,
    )
    set_properties(node(tree, 1) / "mem_banks/0", size_in_bytes=24 << 30)
    mesa.prefix = [*AmdMachine(tree).prefix, *mesa.prefix]
    return mesa


@pytest.mark.slow
@pytest.mark.parametrize("recorded", [NAVI_48, W7500], ids=["with a UUID", "without"])
def test_a_cards_routes_are_one_physical_device(tmp_path, recorded):
    machine = beside_radv(single_card(recorded, tmp_path))
    document = machine.listing("--backend=rocm")
    routes = ["rocm:0", "vulkan:0", "wgpu:0", "wgpu:1"]
    assert {d["id"]: d["physical_id"] for d in document["devices"]} == dict.fromkeys(
        routes, "physical-0"
    )
    assert [row["devices"] for row in document["hardware"]] == [routes]
    assert "Memory: 24 GiB on devices." in machine.cli("list", "--backend=rocm").stdout


@pytest.mark.slow
def test_partitions_are_not_counted_beside_their_whole_card(tmp_path):
    tree = single_card(NAVI_48, tmp_path)
    machine = beside_radv(tree)
    set_properties(node(tree, 1) / "mem_banks/0", size_in_bytes=12 << 30)
    location = properties(node(tree, 1))["location_id"]
    add_card(tree, node(tree, 1), 2, location_id=location + 1)
    set_properties(node(tree, 2), drm_render_minor=128)  # Mesa's stand-in hides every other
    document = machine.listing("--backend=rocm")
    assert len({device["physical_id"] for device in document["devices"]}) == 3
    assert len(document["hardware"]) == 1
    assert "Memory: 24 GiB on devices." in machine.cli("list", "--backend=rocm").stdout
