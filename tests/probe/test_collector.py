import os

import pytest

import probecore
from support import backend, cli, codes, device_ids, listing, python

MINIMAL_PLUGIN = """
from probecore import DeviceDescriptor, DeviceProfile, hookimpl

@hookimpl
def enumerate_devices():
    return [DeviceDescriptor(backend="acme", device_index=0, hardware_sku="Acme NPU",
                             vendor_id=0x1234, device_id=1, driver_version="1.0")]

@hookimpl
def probe_profile(device):          # once per class, with the class's first device
    return DeviceProfile(backend="acme", supports_f16=True, max_workgroup_size=(64, 1, 1))
"""


@pytest.mark.parametrize("isolate", [True, False])
def test_the_minimal_plugin_is_whole(plugins, isolate):
    plugins.install("acme", MINIMAL_PLUGIN, preamble=False)
    inventory = probecore.probe(["acme"], isolate=isolate)
    npu = inventory["acme:0"]
    assert (npu.hardware_sku, npu.vendor_id, npu.total_memory_bytes) == ("Acme NPU", 0x1234, None)
    assert npu.class_id == npu.equivalence_key.id == inventory.classes[0].id
    assert npu.profile.max_workgroup_size == (64, 1, 1)
    assert npu.profile.supports_f64 is None
    assert npu.profile.sources == {"supports_f16": "driver", "max_workgroup_size": "driver"}
    assert inventory.to_dict() == listing("acme")
    assert hash(inventory) == hash(probecore.probe("acme"))


def test_each_class_is_profiled_once_with_its_first_device(plugins, tmp_path):
    log = tmp_path / "log"
    plugins.enumerating(
        "acme",
        "return [make(i, device_id=1 + i % 2) for i in reversed(range(12))]",
        f"""
        @hookimpl
        def probe_profile(device):
            print(device.device_index, file=open({str(log)!r}, "a"), flush=True)
            return DeviceProfile(backend=NAME, compute_units=device.device_id)
        """,
    )
    inventory = probecore.probe("acme")
    assert log.read_text().split() == ["0", "1"]
    assert [device.id for device in inventory] == [f"acme:{index}" for index in range(12)]
    assert [len(group.devices) for group in inventory.classes] == [6, 6]
    assert inventory["acme:11"].profile.compute_units == 2


def test_no_hardware_is_not_uninstalled_is_not_broken(plugins):
    plugins.enumerating("bare", "return []")
    plugins.enumerating("absent", "raise BackendUnavailable('no SDK', fix='Get the SDK.')")
    plugins.enumerating("broken", "raise BackendError('it is on fire', code='fire', fix='Water.')")
    assert listing("bare", "absent", "broken")["backends"] == [
        {
            "name": "absent",
            "status": "unavailable",
            "problems": [{"code": "not_installed", "message": "no SDK", "fix": "Get the SDK."}],
        },
        {"name": "bare", "status": "empty", "problems": []},
        {
            "name": "broken",
            "status": "failed",
            "problems": [{"code": "fire", "message": "it is on fire", "fix": "Water."}],
        },
    ]


def test_one_bad_device_costs_one_entry(plugins):
    plugins.enumerating(
        "acme",
        """
        report_problem("lost", "device 1 fell off the bus")
        return [make(0), make(2, vendor_id="NVIDIA"), make(3)]
        """,
    )
    document = listing("acme")
    assert device_ids(document) == ["acme:0", "acme:3"]
    assert backend(document, "acme")["status"] == "ok"
    assert codes(document, "acme") == ["lost", "invalid_result"]


@pytest.mark.parametrize("isolate", [True, False])
def test_only_isolate_false_runs_in_the_caller(plugins, isolate):
    plugins.enumerating("acme", "return [make(details={'pid': os.getpid()})]")
    pid = probecore.probe("acme", isolate=isolate)["acme:0"].details["pid"]
    assert (pid != os.getpid()) == isolate


@pytest.mark.parametrize("fault", ["sys.exit(0)", "1 / 0"])
def test_in_process_exceptions_are_contained_too(plugins, fault):
    plugins.enumerating("acme", fault)
    assert probecore.probe("acme", isolate=False).backends[0].status == "failed"


def test_unknown_names_list_the_known_ones(plugins):
    plugins.enumerating("acme", "return [make()]")
    with pytest.raises(probecore.InputError, match=r"no backend 'acne'.*acme"):
        probecore.probe("acne")
    with pytest.raises(KeyError, match=r"no device 'acme:1'.*acme:0"):
        probecore.probe("acme")["acme:1"]


def test_two_plugins_with_one_name_are_both_named(plugins):
    for distribution in ("first", "second"):
        plugins.install("acme", "", distribution=distribution)
    (problem,) = backend(listing("acme"), "acme")["problems"]
    assert "first" in problem["message"] and "second" in problem["message"]


def test_a_bad_backend_name_is_reported(plugins):
    plugins.enumerating("Acme-NPU", "return [make()]")
    assert codes(listing("Acme-NPU"), "Acme-NPU") == ["bad_plugin"]


def test_broken_metadata_of_another_package_hides_nothing(plugins):
    plugins.enumerating("acme", "return [make()]")
    (plugins.path / "junk-1.dist-info").mkdir()
    (plugins.path / "junk-1.dist-info/entry_points.txt").write_bytes(b"[probecore]\n\xff no equals")
    assert device_ids(listing("acme")) == ["acme:0"]


@pytest.mark.slow
@pytest.mark.linux
def test_software_devices_are_classed_by_the_cpus_under_them(plugins):
    if len(os.sched_getaffinity(0)) < 2:
        pytest.skip("needs two CPUs")
    plugins.enumerating("acme", "return [make(0, kind='software'), make(1, kind='discrete')]")
    one_cpu = {min(os.sched_getaffinity(0))}
    free = listing("acme")["devices"]
    pinned = listing("acme", preexec_fn=lambda: os.sched_setaffinity(0, one_cpu))["devices"]
    assert free[0]["class_id"] != pinned[0]["class_id"]
    assert free[1]["class_id"] == pinned[1]["class_id"]


def test_importing_probecore_imports_nothing():
    code = "import sys; was = set(sys.modules); import probecore; print(*set(sys.modules) - was)"
    assert python(code).split() == ["probecore"]


def test_an_unknown_hook_is_a_warning(plugins):
    plugins.enumerating("acme", "return [make()]", "@hookimpl\ndef hook_of_the_future(x): ...")
    document = listing("acme", options=["--strict"])
    assert (device_ids(document), codes(document, "acme")) == (["acme:0"], ["unknown_hook"])
    (problem,) = backend(document, "acme")["problems"]
    assert "hook_of_the_future" in problem["message"] and "Upgrade probecore" in problem["fix"]


def test_an_unknown_hook_that_is_marked_optional_is_not_even_that(plugins):
    plugins.enumerating("acme", "return [make()]", "@hookimpl(optionalhook=True)\ndef later(): ...")
    assert codes(listing("acme"), "acme") == []


@pytest.mark.slow
@pytest.mark.parametrize("hook", ["scan_kernel", "read_dump"])
def test_a_plugin_may_only_read_files(plugins, cache, hook):
    plugins.install("acme", f"@hookimpl\ndef {hook}(dump): return None")
    env = {"PYTHONDONTWRITEBYTECODE": 1}
    assert backend(listing("acme", env=env), "acme") == {
        "name": "acme",
        "status": "empty",
        "problems": [],
    }
    assert "acme: answered from the cache" in cli("list", "--backend=acme", "-v", env=env).stderr


def test_an_npu_is_not_joined_to_the_gpu_of_its_chip(plugins):
    chip = "hardware_sku='Acme M1', device_id=None"
    plugins.enumerating("graphics", f"return [make({chip}, kind='integrated')]")
    plugins.enumerating("neural", f"return [make({chip}, kind='npu')]")
    cards = probecore.probe(["graphics", "neural"]).physical_devices
    assert [card.kind for card in cards] == ["integrated", "npu"]
