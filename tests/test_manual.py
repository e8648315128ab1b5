"""The manual's examples print what it shows, its links lead somewhere, and it covers every name."""

import re
import shutil
import zipfile
from pathlib import Path

import msgspec
import pytest

import clusters
import machines
import probecore
from manual import (
    DOCS,
    blocks,
    hold_against,
    outputs,
    programs,
    read,
    section,
    transcribe,
    transcripts,
)
from package_builds import libraries, wheel
from pci_machines import Bus, pci_ids_of
from pick_machines import P100
from probecore._cli.parsing import COMMANDS
from support import ROOT, UNDER_WINE, cli, cli_json, listing, run

PAGES = sorted([*ROOT.glob("*.md"), *DOCS.rglob("*.md"), *ROOT.glob("examples/**/*.md")])
# The tutorial builds a package, and has a test of its own.
SELF_CONTAINED = [page for page in PAGES if page.name != "plugin.md"]
REFERENCE = DOCS / "reference"


def name_of(page):
    return page.relative_to(ROOT).as_posix()


@pytest.fixture
def desk(tmp_path, store, monkeypatch):
    """A working directory with the examples, as the root of a clone has them."""
    folder = tmp_path / "desk"
    for name in ("machines", "reports", "shaders"):
        shutil.copytree(ROOT / "examples" / name, folder / "examples" / name)
    monkeypatch.chdir(folder)
    return folder


# A console block that needs more than the examples names one of these in a comment above it.
# Each prepares the working directory, and gives the variables for the block.


def three_cards(fixture):
    busy = {"used_mib": 23000, "utilization": 99, "temperature": 88, "clock_reasons": 0x20}
    return fixture("nvidia")(busy, {}, {}, memory_mib=24576)


def a_half_updated_driver(fixture):
    return fixture("nvidia")({}, fault="cuInit:803")


def a_gtx_1080(fixture):
    """A saved machine stands in, since a package's verdict names the host."""
    card = {"name": "NVIDIA GeForce GTX 1080", "cc_major": 6, "cc_minor": 1}
    driver = fixture("nvidia")(card, driver_version="535.104.05", cuda_version=12020)
    document = listing("cuda", env=driver)
    document["host"]["name"] = "desktop"
    members = libraries("fastops", libfastops={"gpus": (80, 90), "links": ["libcudart.so.13"]})
    with zipfile.ZipFile(wheel(Path.cwd(), "fastops", members)) as archive:
        archive.extractall("myenv/lib/python3.11/site-packages")
    Path("myenv/pyvenv.cfg").touch()
    return {"PROBECORE_FROM": machines.write(".", document | {"hardware": None})}


def a_card_without_a_driver(fixture):
    assert "Tesla P100" in pci_ids_of(P100[1])[P100[2]]  # the card's name comes from there
    bus = Bus(Path.cwd() / "server")
    bus.add(6, P100)
    return {"PROBECORE_FROM": bus.path}


def sixteen_nodes(fixture):
    faults = {14: "lost", 15: "narrow", 16: "slow-card"}
    Path("fleet").mkdir()
    for number in range(1, 17):
        build = clusters.FAULTS[faults[number]][0] if number in faults else clusters.node
        document = build(f"node{number}", measured="each")
        clusters.scale(document["classes"][0], 1)  # without the recorded figures' flags
        machines.write("fleet", document)
    return {}


def on_lavapipe(fixture):
    fixture("lavapipe")
    shutil.copy(ROOT / "tests/kernels/wgsl/refused/swizzle_assignment.wgsl", "swizzle.wgsl")
    return {"PROBECORE_WGPU_APIS": "Vulkan"}


MACHINES = {
    None: lambda fixture: {},
    "three cards": three_cards,
    "a half-updated driver": a_half_updated_driver,
    "a GTX 1080": a_gtx_1080,
    "a card without a driver": a_card_without_a_driver,
    "sixteen nodes": sixteen_nodes,
    "lavapipe": on_lavapipe,
}


@pytest.mark.posix
@pytest.mark.parametrize(
    ("page", "machine"),
    [
        pytest.param(
            page,
            machine,
            id=f"{name_of(page)} on {machine or 'the examples'}",
            marks=[pytest.mark.linux] if machine else [],
        )
        for page in SELF_CONTAINED
        for machine in dict.fromkeys(example.machine for example in transcripts(page))
    ],
)
def test_commands_print_what_is_shown(page, machine, desk, request, monkeypatch):
    if "after `cd examples`" in read(page):
        monkeypatch.chdir("examples")
    env = MACHINES[machine](request.getfixturevalue)
    examples = [example for example in transcripts(page) if example.machine == machine]
    hold_against(page, examples, [transcribe(example, env) for example in examples])


@pytest.mark.parametrize("page", [p for p in SELF_CONTAINED if programs(p)], ids=name_of)
def test_python_prints_what_is_shown(page, desk, cache, request):
    if page.name == "wgpu.md":
        if UNDER_WINE:
            pytest.skip("wgpu picks Wine's made-up Direct3D adapter, which opens no device")
        request.getfixturevalue("lavapipe")
    examples = programs(page)
    hold_against(page, examples, outputs(examples))


@pytest.mark.linux
def test_the_recipe_for_capturing_a_cpu(desk):
    run(["bash", "-c", *blocks(section(REFERENCE / "saved-machines.md", "The CPU"), "sh")])
    (captured,) = cli_json("list", "--from=node7")["devices"]
    live = cli_json("show", "cpu:0", "--backend=cpu")
    assert captured["class_id"] == live["class_id"]
    for key in ("numa", "usable_cores", "usable_cpu_list"):
        assert captured["details"][key] == live["details"][key]


@pytest.mark.linux
def test_the_recipe_for_capturing_the_bus(desk):
    live = cli_json("list", "--backend=cpu")
    if not (live["network_adapters"] or live["hardware"]):  # no package could install one
        pytest.skip("needs a card or a network adapter on the PCI bus")
    run(["bash", "-c", *blocks(section(REFERENCE / "saved-machines.md", "The PCI bus"), "sh")])
    captured = cli_json("list", "--from=node7")
    for name in ("hardware", "network_adapters"):
        assert captured[name] == [row for row in live[name] if row["pci_address"]]


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_links(page):
    prose = re.sub(r"```.*?```", "", read(page), flags=re.DOTALL)
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            titles = re.findall(r"^#+ (.*)", read(target), re.MULTILINE)
            anchors = [re.sub(r"[^\w -]", "", t).lower().replace(" ", "-") for t in titles]
            assert anchor in anchors, f"{path}#{anchor}"


def test_the_readme_leads_to_every_page():
    readme = read(ROOT / "README.md")
    assert [name for name in map(name_of, DOCS.rglob("*.md")) if f"({name})" not in readme] == []


@pytest.mark.parametrize(
    ("page", "names"),
    [
        ("python.md", probecore.__all__),
        ("commands.md", COMMANDS),
        ("checking.md", probecore.RequiredCapabilities.__struct_fields__),
        ("checking.md", probecore.targets.__all__),
        ("inventory.md", [field.name for field in msgspec.structs.fields(probecore.DeviceProfile)]),
        ("inventory.md", probecore.DeviceDescriptor.__struct_fields__),
        ("inventory.md", probecore.Hardware.__struct_fields__),
        ("plugins.md", probecore.hookspecs.__all__),
    ],
)
def test_every_name_is_covered(page, names):
    text = read(REFERENCE / page)
    assert [name for name in names if not re.search(rf"[`.]{name}\b", text)] == []


@pytest.mark.parametrize("command", COMMANDS)
def test_the_manual_has_every_option_and_no_other(command):
    manual = "".join(map(read, PAGES))
    options = set(re.findall(r"--[a-z-]+", cli(command, "--help").stdout))
    assert [option for option in options if option not in manual] == []
    uses = re.findall(rf"\bprobecore {command} ([^`|&)#\n]*)", manual)
    assert set(re.findall(r"--[a-z-]+", " ".join(uses))) <= options
