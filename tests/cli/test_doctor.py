import getpass
import json
import re
import socket
from importlib.metadata import version

import pytest
from markdown_it import MarkdownIt

from machines import RECORDED
from pci_machines import Bus
from support import cli, cli_json

UUID = "18dc089d-013e-752f-f2e4-e36385a502a3"


@pytest.mark.slow
def test_the_report_on_this_machine(lavapipe):
    text = cli("doctor", env={"LP_NUM_THREADS": 2, "CUDA_API_TOKEN": "hunter2"}).stdout
    assert len(text.splitlines()) < 60
    for expected in ("probecore-vulkan 0.", "vulkan 1.", "llvmpipe", "LP_NUM_THREADS=2", " s; "):
        assert expected in text
    assert "hunter2" not in text and "CUDA_API_TOKEN" not in text


@pytest.mark.slow
@pytest.mark.parametrize("options", [[], ["--json"]])
def test_nothing_private_is_in_it(plugins, tmp_path, options):
    home = tmp_path / "dwelling"
    secrets = [socket.gethostname(), getpass.getuser(), "zelda", str(home), UUID, "/home/link"]
    said = " ".join(secrets)
    plugins.enumerating(
        "acme",
        f"report_problem('odd', {said!r}, {said!r})\n"
        f"return [make(hardware_sku={said!r}, location=Location(uuid={UUID!r}))]",
    )
    env = {
        "HOME": home,
        "USERPROFILE": home,
        "USER": "zelda",
        "CUDA_VISIBLE_DEVICES": f"GPU-{UUID[:8]},MIG-{UUID}",
    }
    text = cli(
        "doctor", "--backend=acme", *options, env={**env, "LD_LIBRARY_PATH": home / "lib"}
    ).stdout
    assert re.search(r"~[/\\]+lib", text) and "[uuid],[uuid]" in text
    words = set(text.replace("`", " ").replace('"', " ").replace(",", " ").split())
    assert words.isdisjoint(secrets) and UUID[:8] not in text and "dwelling" not in text


@pytest.mark.slow
def test_a_drivers_text_stays_in_its_code_span(plugins):
    evil = "x` <img src=x> [a](http://x.invalid) @all | **b**\n```\n# Title\r\n\x1b[2J\\"
    plugins.enumerating(
        "acme",
        f"report_problem({evil!r}, {evil!r}, {evil!r})\n"
        f"return [make(hardware_sku={evil!r}, kind={evil!r}, driver_version={evil!r})]",
    )
    text = cli("doctor", "--backend=acme", env={"VK_LAYER_PATH": evil}).stdout
    blocks = MarkdownIt("commonmark").enable("table").parse(text)
    spans = [span for block in blocks for span in block.children or ()]
    assert {span.type for span in spans} == {"text", "code_inline"}
    assert not any("img" in span.content for span in spans if span.type == "text")
    assert not any(block.type in ("fence", "html_block") or block.tag == "h1" for block in blocks)


@pytest.mark.slow
def test_it_stays_short_when_every_backend_is_broken(plugins):
    for name in ("cpu", "cuda", "rocm", "vulkan", "wgpu"):
        (plugins.path / f"probe_{name}.py").write_text("import os; os.abort()")
    plugins.enumerating(
        "acme",
        "for i in range(99): report_problem('lost', f'card {i}')\n"
        "return [make(i, device_id=i + 1) for i in range(99)]",
    )
    result = cli("doctor")
    assert (result.returncode, len(result.stdout.splitlines())) == (0, 59)
    assert result.stdout.count("worker crashed") == 5 and result.stdout.count("Fix: ") == 5


def test_a_saved_machine_brings_nothing_of_this_one():
    report = cli_json("doctor", "--from", RECORDED, env={"CUDA_VISIBLE_DEVICES": 3})
    assert (report["variables"], report["python"]) == ([], None)
    assert "H100" in json.dumps(report) and "node7" not in json.dumps(report)


@pytest.fixture
def unreached(tmp_path, plugins):
    """The doctor's reasons, on a machine whose PCI bus and /dev are made up."""
    bus = Bus(tmp_path / "machine")

    def reasons(*cards, nodes="", env=None):
        for number, (kind, vendor, driver) in enumerate(cards, start=1):
            bus.add(number, (kind, vendor, 0x2330), driver)
        reasons.report = json.loads(bus.live("doctor", "--json", before=nodes, env=env).stdout)
        return [(gpu["pci_address"][5:7], gpu["reason"]) for gpu in reasons.report["unreached"]]

    return reasons


@pytest.mark.slow
@pytest.mark.linux
def test_a_null_device_does_not_reach_the_card_that_it_imitates(unreached, plugins):
    plugins.enumerating(
        "acme",
        "return [make(kind='discrete', vendor_id=0x1002, device_id=0x2330)]",
        "@hookimpl\ndef probe_profile(device):\n"
        "    return DeviceProfile(backend=NAME, details={'null_device': True})",
    )
    card, env = (0x030000, 0x1002, "amdgpu"), {"RADV_FORCE_FAMILY": "navi21"}
    assert unreached(card, nodes="touch /dev/dri/renderD128", env=env) == [("01", "masked")]
    assert "RADV_FORCE_FAMILY" in unreached.report["unreached"][0]["explanation"]


@pytest.mark.slow
@pytest.mark.linux
def test_each_unreached_gpu_has_its_likely_reason(unreached, nvidia):
    found = unreached(
        (0x030200, 0x10DE, "nvidia"),  # the fake driver's first GPU
        (0x030200, 0x10DE, "nvidia"),
        (0x030200, 0x10DE, None),
        (0x030000, 0x1002, "amdgpu"),
        (0x030000, 0x1002, "amdgpu"),
        (0x030000, 0x8086, "i915"),
        (0x030000, 0x1A03, "ast"),
        (0x020000, 0x8086, None),
        nodes="touch /dev/dri/renderD131 /dev/dri/renderD133; chmod 0 /dev/dri/renderD131",
        env={**nvidia({}, {}), "CUDA_VISIBLE_DEVICES": 0},
    )
    assert sorted(found) == [
        ("02", "masked"),
        ("03", "no_driver"),
        ("04", "no_permission"),
        ("05", "masked"),
        ("06", "no_driver"),
    ]


@pytest.mark.linux
def test_with_only_the_cpu_plugin_the_reason_is_no_plugin(unreached, plugins):
    for name in ("cuda", "rocm", "vulkan", "wgpu"):  # the first on the path is the one that counts
        (plugins.path / f"probecore_{name}-9.dist-info").mkdir()
    assert unreached((0x030200, 0x10DE, "nvidia")) == [("01", "no_plugin")]


@pytest.mark.slow
@pytest.mark.linux
def test_a_route_without_an_address_reaches_one_card_of_its_model(unreached, plugins):
    plugins.enumerating("acme", "return [make(vendor_id=0x1002, device_id=0x2330)]")
    assert unreached((0x030000, 0x1002, None), (0x030000, 0x1002, "amdgpu")) == [
        ("01", "no_driver")
    ]


NPU = (0x120000, 0xACE1, "acme_npu")
ADVICE = """
@hookimpl
def doctor_advice():
    return probecore.hookspecs.Advice(
        vendor_ids=[0xACE1], masks=["ACME_VISIBLE"], variables=["ACME_LOG"],
        device_files=["/dev/acme"], fix="Install libacme.",
    )
"""


@pytest.mark.slow
@pytest.mark.linux
@pytest.mark.parametrize("mask", ["HIP_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES"])
def test_a_mask_is_blamed_only_for_its_own_cards(unreached, mask):
    cards = (0x030000, 0x1002, "amdgpu"), (0x030000, 0x8086, "i915")
    nodes = "touch /dev/dri/renderD128 /dev/dri/renderD129"
    found = unreached(*cards, nodes=nodes, env={mask: ""})
    assert found == [("01", "masked"), ("02", "no_driver")]


@pytest.mark.slow
@pytest.mark.linux
@pytest.mark.parametrize(
    ("body", "more", "nodes", "env", "reason"),
    [
        (None, "", "", {"DRI_PRIME": 1}, "no_plugin"),
        ("return []", "", "", {"DRI_PRIME": 1, "CUDA_VISIBLE_DEVICES": ""}, "no_driver"),
        ("report_problem('masked', 'ACME_VISIBLE hides it'); return []", "", "", {}, "masked"),
        ("1 / 0", "", "", {}, "backend_failed"),
        ("return []", ADVICE, "touch /dev/acme", {"ACME_VISIBLE": ""}, "masked"),
        ("return []", ADVICE, "touch /dev/acme; chmod 0 /dev/acme", {}, "no_permission"),
        ("return []", ADVICE, "touch /dev/acme", {"DRI_PRIME": 1}, "no_driver"),
    ],
)
def test_a_strangers_card_gets_its_own_reason(
    unreached, plugins, nvidia, body, more, nodes, env, reason
):
    if body:
        plugins.enumerating("acme", body, more)
    nodes = f"touch /dev/dri/renderD128; {nodes}"
    assert unreached(NPU, nodes=nodes, env={**nvidia({"pci_bus": 9}), **env}) == [("01", reason)]


@pytest.mark.slow
@pytest.mark.linux
def test_a_coprocessor_counts_only_if_a_plugin_is_for_it(unreached, plugins):
    plugins.enumerating("acme", "return []", ADVICE)
    cards = (0x0B4000, 0xACE1, None), (0x048000, 0xACE1, None), (0x0B4000, 0x8086, None)
    assert unreached(*cards, (0x020000, 0xACE1, None)) == [("01", "no_driver"), ("02", "no_driver")]


@pytest.mark.slow
@pytest.mark.linux
def test_a_plugin_that_only_scans_is_for_no_card(unreached, plugins):
    plugins.install("acme", "@hookimpl\ndef scan_kernel(): pass")
    assert unreached(NPU, nodes="touch /dev/dri/renderD128") == [("01", "no_plugin")]


@pytest.mark.slow
@pytest.mark.linux
def test_a_plugins_variables_and_advice_are_shown(unreached, plugins):
    plugins.enumerating("acme", "return []", ADVICE)
    env = {"ACME_LOG": "debug", "ACME_KEY": "hunter2"}
    unreached(NPU, nodes="touch /dev/acme /dev/dri/renderD128", env=env)
    assert unreached.report["unreached"][0]["fix"] == "Install libacme."
    text = cli("doctor", "--backend=acme", env=env).stdout
    assert "ACME_LOG=debug" in text and "hunter2" not in text


@pytest.mark.slow
def test_requirements_are_read_with_their_markers(plugins):
    plugins.enumerating("acme", "return []")
    lines = [
        "ProbeCore>=0.1",
        'pyobjc; sys_platform == "plan9"',
        'pluggy (>=1); python_version >= "3"',
        "acme-extras[fast]~=2.0",
        'sphinx; extra == "docs"',
    ]
    with open(plugins.path / "probe_acme-1.0.dist-info/METADATA", "a") as metadata:
        metadata.writelines(f"Requires-Dist: {line}\n" for line in lines)
    (backend,) = cli_json("doctor", "--backend=acme")["backends"]
    assert backend["libraries"] == [f"pluggy {version('pluggy')}", "acme-extras missing"]
