"""Routes attached to the cards of a bus that stands in for this machine's."""

import json
import shutil

import pytest

from pci_machines import ASPEED, H100, IRIS, RADEON, address, reasons, rows
from support import listing

pytestmark = pytest.mark.linux


def live(bus, *options, **more):
    return json.loads(bus.live("list", "--json", *options, **more).stdout)


def routes(document):
    return {number: row["devices"] for number, row in rows(document).items()}


@pytest.mark.slow
def test_each_route_is_attached_to_its_card(bus, nvidia):
    for number in (1, 2, 3):
        bus.add(number, H100, "nvidia")
    bus.add(4, ASPEED, "ast")
    env = nvidia({"pci_bus": 1}, {"pci_bus": 2}, {"pci_bus": 3}) | {"CUDA_VISIBLE_DEVICES": "2,0"}
    document = live(bus, env=env)
    assert routes(document) == {1: ["cuda:1"], 2: [], 3: ["cuda:0"], 4: []}
    assert reasons(document) == {2: "masked"}
    text = " ".join(bus.live("list", env=env).stdout.split())
    assert f"at {address(2)} Why: probably masked by CUDA_VISIBLE_DEVICES Fix: " in text
    assert address(4) not in text


@pytest.mark.parametrize(
    ("card", "driver", "env", "reason"),
    [
        (H100, "nvidia", {"CUDA_VISIBLE_DEVICES": 0}, "no_driver"),
        (H100, "nvidia", {"CUDA_VISIBLE_DEVICES": ""}, "masked"),
        (IRIS, "i915", {"ZE_AFFINITY_MASK": 0, "DRI_PRIME": 1}, "no_driver"),
        (IRIS, "i915", {"DRI_PRIME": "1!"}, "masked"),
    ],
)
def test_a_mask_is_blamed_only_if_it_can_be_the_cause(bus, card, driver, env, reason):
    bus.add(1, card, driver)
    assert reasons(live(bus, before="touch /dev/dri/renderD128", env=env)) == {1: reason}


@pytest.mark.slow
def test_without_the_vulkan_loader_its_variables_hide_nothing(bus, plugins, lavapipe):
    (plugins.path / "probecore_cuda-9.dist-info").mkdir()  # the first on the path counts
    bus.add(1, H100, "nvidia")
    env = {"VK_DRIVER_FILES": lavapipe}
    assert reasons(live(bus, env=env)) == {1: "masked"}
    hide = "L=$(realpath /usr/lib/*/libvulkan.so.1); mount -B /dev/null $L"
    (problem,) = rows(live(bus, before=hide, env=env))[1]["problems"]
    assert problem["code"] == "no_plugin" and "./plugins/probe_cuda" in problem["fix"]


def test_no_library_is_missing_where_it_lists_another_card(bus, nvidia):
    bus.add(1, H100, "nvidia")
    bus.add(2, H100, "nvidia")
    (problem,) = rows(live(bus, env=nvidia({"pci_bus": 1})))[2]["problems"]
    assert problem["message"].endswith("cuda lists only other cards")


def test_a_card_that_its_backend_dropped_gets_that_reason_before_a_mask(bus, plugins):
    plugins.enumerating(
        "acme",
        "report_problem('device_error', 'card 1 is on fire', 'Put it out.')\nreturn [make()]",
        "@hookimpl\ndef doctor_advice():\n"
        "    return probecore.hookspecs.Advice(kernel_drivers=['acme'], masks=['ACME_MASK'])",
    )
    bus.add(1, (0x120000, 0xACE1, 1), "acme")
    document = live(bus, before="touch /dev/dri/renderD128", env={"ACME_MASK": "0,1"})
    (problem,) = rows(document)[1]["problems"]
    assert (problem["code"], problem["fix"]) == ("backend_failed", "Put it out.")


def test_no_card_is_called_unreached_unless_every_backend_was_asked(bus):
    bus.add(1, H100, "nvidia")
    bus.add(2, H100)
    assert reasons(live(bus, "--backend=cpu")) == {2: "no_driver"}


def test_a_route_without_an_address_is_attached_only_if_one_card_fits(bus, plugins):
    plugins.enumerating(
        "acme",
        "return [make(0, vendor_id=0x8086, device_id=0x46A6),"
        " make(1, vendor_id=0x1002, device_id=0x744C)]",
    )
    bus.add(1, IRIS, "i915")
    bus.add(2, RADEON, "amdgpu")
    bus.add(3, RADEON, "amdgpu")
    document = live(bus)
    assert routes(document) == {1: ["acme:0"], 2: [], 3: []}
    (problem,) = [problem for row in document["hardware"] for problem in row["problems"]]
    assert "this or another of its model" in problem["message"]


def test_a_card_that_the_bus_hides_gets_a_row_from_its_route(nvidia):
    document = listing("cuda", env=nvidia({"pci_bus": 0xEE}))
    row = rows(document)[0xEE]
    assert (row["devices"], row["kind"], row["vendor_id"]) == (["cuda:0"], "gpu", 0x10DE)
    assert (row["kernel_driver"], row["pcie"]) == (None, None)


@pytest.mark.slow
@pytest.mark.parametrize("command", ["list", "list --json", "snapshot"])
def test_the_cache_follows_the_bus_the_driver_and_the_mask(bus, cache, command):
    """All in one namespace, since each has a cache of its own."""
    card, entry, node = bus.add(1, RADEON), bus.devices / address(1), "/dev/dri/renderD128"
    steps = [
        (f"mv {entry} {bus.path}", None),
        (f"mv {bus.path / entry.name} {entry}", "no kernel driver"),
        (f"mkdir -p {card}/drm/renderD128; ln -s amdgpu {card}/driver", f"{node} is absent"),
        (f"touch {node}; chmod 0 {node}", f"no permission to open {node}"),
        (f"chmod 666 {node}", "is missing"),
        ("export HIP_VISIBLE_DEVICES=", "masked by HIP_VISIBLE_DEVICES"),
    ]
    ask = f"probecore {command}; probecore {command} >/dev/null; echo ====="
    script = "".join(f"{change}; {ask}\n" for change, _ in steps)
    *answers, _ = bus.live("--version", before=script).stdout.split("=====")
    for (_, reason), answer in zip(steps, answers, strict=True):
        assert reason in " ".join(answer.split()) if reason else address(1) not in answer


def test_without_the_name_database_a_card_keeps_its_ids_and_family(bus):
    bus.add(1, H100)
    hide = "find /usr/share -maxdepth 2 -type f -name 'pci.ids*' | xargs -rn1 mount -B /dev/null"
    row = rows(live(bus, "--backend=cpu", before=hide))[1]
    assert (row["name"], row["device_id"], row["family"]) == (None, 0x2330, "Hopper")


def test_a_hidden_bus_is_unknown_and_no_fault(bus):
    shutil.rmtree(bus.path / "sys/bus/pci")
    document = live(bus, "--backend=cpu")
    assert (document["hardware"], document["links"]) == (None, None)
    assert "problems" not in document
