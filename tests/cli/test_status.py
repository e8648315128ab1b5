import json

import msgspec
import psutil
import pytest

import probecore
from acme_cards import GIB, HOSTILE, Cards, card, command, problem
from machines import RECORDED
from pci_machines import H100, IRIS, Bus
from probecore._cli.status_table import status_table
from probecore._status.monitor import Monitor
from support import cli, cli_json, python

BUSY = {"free_memory_bytes": GIB, "utilization": 0.99, "temperature_c": 71, "power_w": 410.2}
LINK = {"pcie": {"generation": 4, "width": 16}}
HOT = problem("thermal_slowdown", "it is too hot", "Cool it.")


@pytest.fixture
def cards(plugins):
    return Cards(plugins, "acme", "bolt")


@pytest.mark.slow
def test_a_line_for_each_card_and_a_row_for_each_route(cards, capsys, monkeypatch):
    cards.set(
        card(0, status=BUSY | LINK),
        card(1, status={"free_memory_bytes": 0, "utilization": 0}),
        card(0, backend="bolt"),
    )
    assert command(capsys, "status", *cards.options, "--strict") == (
        0,
        "NAME     DEVICE          FREE  MEMORY  LOAD  TEMP  POWER  PCIE\n"
        "Acme X1  acme:0 bolt:0  1 GiB  16 GiB   99%  71 C  410 W  4.0 x16\n"
        "Acme X1  acme:1           0 B  16 GiB    0%     ?      ?  ?\n",
        "",
    )
    document = cli_json("status", *cards.options)
    free = {row["id"]: row["free_memory_bytes"] for row in document["devices"]}
    assert free == {"acme:0": GIB, "acme:1": 0, "bolt:0": GIB}
    assert document == probecore.status(cards.backends).to_dict()


def test_ids_narrow_it_and_columns_that_nobody_knows_are_left_out(cards, capsys):
    cards.set(card(0), card(1, status={"problems": [HOT], **BUSY}), card(0, backend="bolt"))
    assert command(capsys, "status", "bolt:0", "bolt:0", *cards.options, "--strict")[:2] == (
        0,
        "NAME     DEVICE         MEMORY\nAcme X1  bolt:0 acme:0  16 GiB\n",
    )


def test_a_narrow_table_never_cuts_a_figure_or_an_id(cards, monkeypatch):
    name = "Acme X1 with a name that goes on (REV 2)"
    cards.set(card(0, status=BUSY | LINK, hardware_sku=name), card(0, backend="bolt"))
    inventory = probecore.probe(cards.backends)
    with Monitor(inventory) as monitor:
        found = monitor.read()
    cells = {"FREE": "1 GiB", "MEMORY": "16 GiB", "POWER": "410 W", "PCIE": "4.0 x16"}
    for columns in range(40, 120):
        monkeypatch.setenv("COLUMNS", str(columns))
        text = status_table(found, inventory)
        assert max(map(len, text.splitlines())) <= columns
        assert "acme:0 +1" in text or "acme:0 bolt:0" in text
        left_out = text.partition("No room for")[2]
        assert [key for key, cell in cells.items() if (cell in text) == (key in left_out)] == []
    assert name in text and "acme:0 bolt:0" in text


def test_each_problem_and_each_fix_is_told_once(cards, capsys):
    hotter = HOT | {"message": "it is far too hot"}
    cards.set(
        card(0, status={"problems": [problem("acme_fan", "a fan stands"), HOT]}),
        card(1, status={"problems": [HOT]}),
        card(2, status={"problems": [hotter]}),
        card(3, dead="card 3 does not answer"),
        card(0, backend="bolt"),
    )
    status, text, _ = command(capsys, "status", *cards.options)
    assert status == 0
    assert text.partition("\n\n")[2].splitlines() == [
        "acme:0, acme:1: it is too hot [thermal_slowdown]",
        "acme:2: it is far too hot [thermal_slowdown]",
        "  Fix: Cool it.",
        "acme: card 3 does not answer [device_error]",
        "  Fix: Reseat it.",
        "acme:0: a fan stands [acme_fan]",
    ]


@pytest.mark.parametrize(
    ("second", "expected"),
    [
        (card(1, status={"problems": [problem("in_exclusive_use")]}), 0),
        (card(1, status={"problems": [problem("narrow_link")]}), 1),
        (card(1, status={"problems": [problem("acme_own_code")]}), 1),
        (card(1, dead="it does not answer"), 1),
    ],
    ids=["in use", "unwell", "a plugin's code", "no row"],
)
def test_strict(cards, capsys, second, expected):
    cards.set(card(0), second)
    assert command(capsys, "status", "--backend=acme", "--strict")[0] == expected


def test_a_named_backend_without_devices_is_not_healthy(cards, capsys):
    cards.set()
    assert command(capsys, "status", "--backend=acme", "--strict")[:2] == (
        1,
        "No devices.\n\nacme: no devices [absent]\n",
    )


def test_a_driver_cannot_write_control_characters(cards, capsys):
    status = {"problems": [problem(HOSTILE, HOSTILE, HOSTILE)]}
    cards.set(card(0, hardware_sku=HOSTILE, status=status))
    text = command(capsys, "status", "--backend=acme")[1]
    assert text.count("Evil") == 4
    assert all(line.isprintable() for line in text.split("\n"))


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["acme:7"], "no device 'acme:7'; known devices: acme:0"),
        (["--watch", "acme:7"], "no device 'acme:7'"),
        (["--timeout=0"], "the timeout must be"),
        (["--json", "--format=prometheus"], "not both"),
        (["--watch", "--format=prometheus"], "cannot go with --watch"),
        *(
            ([f"--watch={word}"], "--watch takes seconds")
            for word in ("0", "-1", "nan", "1e99", "soon", "")
        ),
    ],
)
def test_bad_arguments(cards, capsys, arguments, words):
    cards.set(card(0))
    status, text, errors = command(capsys, "status", "--backend=acme", *arguments)
    assert (status, text) == (2, "") and words in errors


def test_a_saved_machine_has_no_status():
    result = cli("status", env={"PROBECORE_FROM": RECORDED})
    assert result.returncode == 2 and "a saved machine has no status" in result.stderr


def test_the_plain_path_imports_nothing_slow(cache):
    code = """
        import sys
        from probecore._cli import main
        main(["status", "--backend=cpu"])
        print(*sys.modules)
    """
    python(code)
    modules = set(python(code).split())
    assert "probecore._cli.status_table" in modules
    assert modules.isdisjoint(["rich", "pluggy", "probecore._probe.collector"])


def test_a_dead_card_fails_a_strict_list(cards, capsys):
    cards.set(card(0), card(1, dead="it does not answer"))
    status, text, _ = command(capsys, "list", "--backend=acme", "--strict", "--json")
    assert (status, json.loads(text)["backends"][0]["status"]) == (1, "ok")


@pytest.mark.parametrize(
    ("fields", "code", "expected"),
    [
        ({"kernel_driver": "nvidia"}, "no_driver", 1),
        ({"kernel_driver": None}, "no_driver", 1),
        ({"kernel_driver": "nvidia"}, "masked", 0),
        ({"kernel_driver": "vfio-pci"}, "no_driver", 0),
        ({"kernel_driver": None, "vendor_id": IRIS[1]}, "no_driver", 0),
    ],
    ids=["passed over", "dropped by its driver", "masked", "kept for a guest", "never set up"],
)
def test_a_strict_list_misses_a_card_whose_like_works(tmp_path, capsys, fields, code, expected):
    working = {"id": "a", "kind": "gpu", "vendor_id": H100[1], "device_id": H100[2]}
    rows = [
        working | {"kernel_driver": "nvidia", "devices": ["cuda:0"]},
        working | {"id": "b", "problems": [problem(code)], **fields},
    ]
    path = tmp_path / "node.json"
    path.write_bytes(msgspec.json.encode(json.loads(RECORDED.read_text()) | {"hardware": rows}))
    assert command(capsys, "list", "--strict", "--from", path)[0] == expected


@pytest.mark.linux
def test_a_card_without_a_driver_is_a_fault_unless_a_guest_has_it(tmp_path):
    bus = Bus(tmp_path / "bus")
    bus.add(1, H100, "vfio-pci")
    bus.add(2, H100, None)
    result = bus.live("status", "--json", env={"VK_DRIVER_FILES": "none"})
    messages = [item["message"] for item in json.loads(result.stdout)["problems"]]
    assert [text.split()[0] for text in messages if text.startswith("0000:")] == ["0000:02:00.0"]


@pytest.mark.slow
@pytest.mark.linux
def test_a_card_that_only_the_bus_still_shows(tmp_path, nvidia):
    bus = Bus(tmp_path / "bus")
    for number in (1, 2):
        bus.add(number, H100, "nvidia")
    env = nvidia({"pci_bus": 1}, {"pci_bus": 2, "removed": 1}) | {
        "PROBECORE_CACHE_DIR": tmp_path / "cache",
        "PROBECORE_NO_CACHE": None,
    }
    checks = 'probecore list --strict || echo "list: $?"'
    text = bus.live("status", "--format=prometheus", before=checks, env=env).stdout
    assert "list: 1\n" in text
    assert 'probecore_host_problems{code="no_driver",fault="true"} 1\n' in text


@pytest.mark.linux
@pytest.mark.parametrize("words", [["status"], ["list", "--format=labels"]], ids=" ".join)
def test_a_worker_that_started_early_and_was_not_needed_is_ended(words, cache, capsys):
    before = set(psutil.Process().children())
    for _ in range(3):  # until the cache answers, the probe takes that worker
        assert command(capsys, *words, "--backend=cpu")[0] == 0
    assert set(psutil.Process().children()) <= before


def test_a_named_card_answers_for_itself_alone(cards, plugins, capsys):
    cards.set(card(0))
    plugins.enumerating("broken", "raise RuntimeError")
    options = ["--strict", "--backend=acme", "--backend=broken"]
    assert command(capsys, "status", *options)[0] == 1
    assert command(capsys, "status", "acme:0", *options)[0] == 0
