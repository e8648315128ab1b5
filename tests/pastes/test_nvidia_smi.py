"""nvidia-smi's texts, and the cards in collect_env."""

import re
import uuid
from contextlib import suppress
from pathlib import Path

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pasting import HARMLESS, damaged, live_device, offer, text_of
from probe_cuda._hooks import read_dump
from probecore import InputError
from probecore._hardware.architectures import architecture_of
from probecore.hookspecs import complete_profile
from support import need

NAMES = ("nvidia-smi.txt", "nvidia-smi-q.txt", "nvidia-smi-q.xml", "collect_env.txt")
TABLE, QUERY, XML, COLLECT_ENV = map(text_of, NAMES)
MAY_LACK_CARDS = "may lack some"
PROCESSES = "\n+------------+\n| Processes:   |\n|    0   N/A  N/A   77  C+G  ...x.exe    N/A  |\n"


def old_table(*rows, title="Driver Version: 470.82.01    CUDA Version: 11.4", end=PROCESSES):
    """The layout from before driver 530. A row is the first cell, and the memory."""
    border = "+-------------------------------+----------------------+----------------------+\n"
    head = (
        f"{border}| NVIDIA-SMI 470.82.01    {title:52}|\n{border}"
        "| GPU  Name        Persistence-M| Bus-Id        Disp.A | Volatile Uncorr. ECC |\n"
        "|===============================+======================+======================|\n"
    )
    cards = "".join(
        f"|{index:4}  {name:25}| 00000000:0{index + 1}:00.0 Off |                  N/A |\n"
        f"| 30%   35C    P8    10W / 250W |      9MiB / {memory:5}MiB |      0%      Default |\n"
        f"{border}"
        for index, (name, memory) in enumerate(rows)
    )
    return head + cards + end


MIXED = old_table(("GeForce GTX 108...  Off", 11178), ("Tesla V100-SXM2...  On", 16160))


def cards(text):
    recording, _ = offer(read_dump, text)
    return [device for device, _ in recording.devices]


def facts(device):
    fields = msgspec.json.decode(msgspec.json.encode(device))
    found = {**fields.pop("location"), **fields.pop("details"), **fields}
    return {name: value for name, value in found.items() if value is not None}


@pytest.mark.parametrize("name", NAMES)
def test_a_real_text_gives_what_the_live_probe_gave(name):
    live, live_profile = live_device("cuda:0")
    live = {**live, **live["location"], **live["details"]}
    ((card, profile),) = offer(read_dump, text_of(name))[0].devices
    found = facts(card)
    assert found.pop("compute_capability_source") == "table"
    if name == "nvidia-smi.txt":  # only -q shows how much of it the driver keeps
        assert found.pop("total_memory_bytes") == live["total_memory_bytes"] + (480 << 20)
        live_profile.pop("max_storage_buffer_binding_size")
    assert found == {key: live[key] for key in found}
    assert {"hardware_sku", "compute_capability", "driver_version"} <= found.keys()
    if "-q" in name:
        assert {"uuid", "pci_address", "total_memory_bytes"} <= found.keys()
        assert card.equivalence_key.id == live["class_id"]
    stated = msgspec.json.decode(msgspec.json.encode(complete_profile(card, profile)))
    for field in stated["sources"].keys() & live_profile.keys():
        assert stated[field] == live_profile[field], field
    assert stated["sources"]["supports_bf16"] == stated["sources"]["max_workgroup_size"] == "table"
    assert stated["compute_units"] is None


@pytest.mark.parametrize("change", HARMLESS)
@pytest.mark.parametrize("text", [TABLE, QUERY, XML, COLLECT_ENV, MIXED], ids=[*NAMES, "old"])
def test_the_way_of_pasting_does_not_matter(text, change):
    assert offer(read_dump, HARMLESS[change](text)) == offer(read_dump, text)


@pytest.mark.parametrize("text", [TABLE, QUERY, XML, COLLECT_ENV, MIXED], ids=[*NAMES, "old"])
def test_damage_loses_facts_and_invents_none(text):
    whole = {card.device_index: facts(card) for card in cards(text)}
    for damage, spoiled in damaged(text, range(30, 110, 3), cuts=50):
        recording, messages = offer(read_dump, spoiled)
        if recording is None:
            continue
        if len(recording.devices) < len(whole):
            assert any(MAY_LACK_CARDS in message for message in messages), damage
        for card, _ in recording.devices:
            found, right = facts(card), whole[card.device_index]
            name = found.pop("hardware_sku").removesuffix("...").strip()
            assert right["hardware_sku"].startswith(name) or name == "NVIDIA GPU", damage
            for key, value in found.items():
                is_vaguer = value in ("other", f"CUDA {right.get('cuda_version')}")
                is_the_cards = key == "total_memory_bytes" and value == 81559 << 20
                assert value == right[key] or is_vaguer or is_the_cards, (damage, key)
            if not {"compute_capability", "driver_version"} <= found.keys():
                assert any("does not tell" in message for message in messages), damage


def test_an_old_table_with_cut_names():
    first, second = cards(MIXED)
    assert (first.hardware_sku, first.compute_capability) == ("GeForce GTX 108...", (6, 1))
    assert (second.compute_capability, second.total_memory_bytes) == ((7, 0), 16160 << 20)
    assert (second.location.pci_address, second.details["cuda_version"]) == ("0000:02:00.0", "11.4")
    (note,) = offer(read_dump, MIXED)[1]
    assert "from our table" in note and "another order" in note


@pytest.mark.parametrize(
    ("title", "driver", "cuda"),
    [
        ("Driver Version: 390.116", "390.116", None),
        ("Driver Version: 540.4.0    CUDA Version: 12.6", "540.4.0", "12.6"),
        ("KMD Version: 610.43.02     CUDA UMD Version: 13.3", "610.43.02", "13.3"),
    ],
)
def test_titles_of_other_years(title, driver, cuda):
    (card,) = cards(old_table(("Tesla T4  Off", 15360), title=title))
    assert (card.driver_version, card.details["cuda_version"]) == (driver, cuda)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (COLLECT_ENV.replace("available: True", "available: False"), "could not use CUDA"),
        (TABLE.replace("N/A   36C    P0 ", "ERR!  ERR!  ERR!"), "may be faulty"),
    ],
    ids=["collect_env", "sensors"],
)
def test_a_sign_of_trouble_beside_a_card_is_passed_on(text, cause):
    recording, messages = offer(read_dump, text)
    assert len(recording.devices) == 1 and cause in messages[0]


def test_names_that_tell_more():
    recording, _ = offer(read_dump, TABLE.replace("H100 80GB HBM3", "GH200 480GB   "))
    assert (recording.architecture, offer(read_dump, TABLE)[0].architecture) == ("aarch64", None)
    assert cards(old_table(("GRID RTX6000...  On", 24576)))[0].compute_capability == (7, 5)


def test_a_windows_table():
    recording, _ = offer(read_dump, old_table(("Quadro P2000  WDDM", 5120)))
    assert (recording.os, len(recording.devices)) == ("windows", 1)


def test_a_card_in_mig_mode_has_no_memory_of_its_own():
    for text in (TABLE.replace("Disabled", " Enabled"), XML.replace(">Disabled<", ">Enabled<")):
        recording, (note,) = offer(read_dump, text)
        assert recording.devices[0][0].total_memory_bytes is None and "MIG" in note


@pytest.mark.parametrize(
    "text",
    [
        old_table(("Tesla T4  Off", 15360), end=""),
        old_table(("Tesla T4  Off", 15360), end=f"...\n{PROCESSES}"),
        QUERY.replace(": 1\nGPU", ": 2\nGPU"),
        COLLECT_ENV.replace("Nvidia driver", "...\nNvidia driver"),
        "GPU 0: Tesla T4 (UUID: GPU-3591e5a5-bb6b-fe01-26a7-1d780459136a)\n",
    ],
    ids=["no end", "dots", "one of two", "dots in collect_env", "-L"],
)
def test_a_list_that_may_go_on_says_so(text):
    recording, messages = offer(read_dump, text)
    assert len(recording.devices) == 1 and MAY_LACK_CARDS in messages[0]


def test_several_outputs_add_up():
    table = old_table(("NVIDIA GeForce ...  Off", 24576), ("NVIDIA GeForce ...  Off", 8192))
    assert [card.compute_capability for card in cards(table)] == [None, None]
    names = "\nGPU 0: NVIDIA GeForce RTX 3090\nGPU 1: NVIDIA GeForce GTX 1070\n"
    report = COLLECT_ENV.replace("GPU 0: NVIDIA H100 80GB HBM3", names)
    found = cards(table + report.replace("580.178.04", "470.82.01"))
    assert [(card.compute_capability, card.total_memory_bytes >> 30) for card in found] == [
        ((8, 6), 24),
        ((6, 1), 8),
    ]
    assert cards(TABLE + COLLECT_ENV + XML + QUERY) == cards(QUERY)


def test_two_machines_are_refused_and_two_drivers_are_unknown():
    with pytest.raises(InputError, match=r"two machines.*H100.*GTX"):
        cards(TABLE + MIXED)
    with pytest.raises(InputError, match=r"two machines.*lacks Tesla T4"):
        cards(f"{TABLE}It works on my GPU 1: Tesla T4 (UUID: GPU-{uuid.UUID(int=1)})")
    recording, messages = offer(read_dump, TABLE + COLLECT_ENV.replace("580.178.04", "535.54.03"))
    assert recording.devices[0][0].driver_version is None
    assert "535.54.03" in messages[0]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("Failed to initialize NVML: Driver/library version mismatch\n", "version mismatch"),
        (TABLE.replace("13.0 ", "N/A  "), "could not get CUDA's version"),
        (f"{TABLE}Failed to initialize NVML: Unknown Error\n", "at another time"),
    ],
    ids=["mismatch", "no library", "later"],
)
def test_a_failure_is_passed_on(text, cause):
    recording, (message,) = offer(read_dump, text)
    assert not recording.devices and cause in message


@pytest.mark.parametrize(
    "text",
    [
        "I ran nvidia-smi, and GPU 0: it hangs. Driver Version: 535.54.03\n",
        "| GPU | Name | On |\n|---|---|---|\n| 0 | T4 | On |\n",
        re.sub("GPU 0: .*|580.178.04", "No CUDA", COLLECT_ENV),
        text_of("vulkaninfo.txt"),
    ],
    ids=["prose", "markdown", "no cuda", "vulkaninfo"],
)
def test_other_text_says_nothing_of_cuda(text):
    assert offer(read_dump, text) == (None, [])


@pytest.mark.slow
@pytest.mark.linux
def test_a_name_whole_or_cut_gives_the_capability_of_its_product_id_or_none():
    def targets(name, product=None):
        card = msgspec.structs.replace(sample, hardware_sku=name, device_id=product)
        return next((row.targets for _, row in architecture_of(card) if row.targets), None)

    sample = msgspec.structs.replace(cards(TABLE)[0], compute_capability=None)
    path = need(next(Path("/usr/share").glob("[mh][iw]*/pci.ids"), None), "pci.ids")
    section = re.search(r"^10de .*?\n(.*?)^\w", path.read_text(errors="replace"), re.M | re.S)[1]
    known = 0
    for product, name in re.findall(
        r"^\t([0-9a-f]{4})  [GTA][MPVUADHB]1\w+ \[([^]/]+)]", section, re.M
    ):
        name, right = f"NVIDIA {name}", targets("", int(product, 16))
        if right:
            known += targets(name) == right
            assert targets(name) in (None, right), name
            if targets(name):  # the widths of the old table, with and without the maker
                assert {targets(f"{name[:size]}...") for size in (15, 22)} <= {None, right}, name
    assert known > 300


LINES = st.sampled_from((TABLE + MIXED + QUERY[:4500] + XML[:3000] + COLLECT_ENV).splitlines())


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.lists(st.tuples(LINES, st.integers(0, 100), st.text(max_size=4)), max_size=40))
def test_any_mixture_of_lines_is_read_or_refused(pieces):
    text = "\n".join(line[:place] + noise + line[place:] for line, place, noise in pieces)
    with suppress(InputError):
        recording, messages = offer(read_dump, text)
        assert recording is None or messages
        numbers = [card.device_index for card, _ in recording.devices] if recording else []
        assert numbers == sorted(set(numbers))
