import os
import subprocess
import unicodedata

import pytest

import probecore
from support import PROBECORE, cli, cli_json, device, listing

HOSTILE = "Evil\\x1b[31m\\x07\\r\\n\\x9b\\u202e GPU"


@pytest.fixture(autouse=True)
def acme(plugins):
    plugins.enumerating(
        "acme",
        "return [make(total_memory_bytes=3 << 29, kind='discrete')]",
        "@hookimpl\ndef probe_profile(device):\n"
        "    return DeviceProfile(backend=NAME, supports_f16=True)",
    )
    plugins.enumerating("bare", "return []")
    plugins.enumerating("broken", "raise BackendError('on fire', fix='Use water.')")


def on_a_terminal(*arguments, columns=80, **env):
    import termios

    reader, writer = os.openpty()
    termios.tcsetwinsize(writer, (24, columns))
    environment = {**os.environ, "TERM": "xterm", "NO_COLOR": "", **env}
    subprocess.run([PROBECORE, *arguments], stdout=writer, env=environment, check=True)
    os.close(writer)
    with os.fdopen(reader, "rb", buffering=0) as terminal:
        return terminal.read(1 << 16)


def test_the_table_comes_first_and_then_the_trouble():
    text = cli("list", "--backend", "broken", "--backend", "acme", "--backend", "bare").stdout
    assert text.splitlines()[1] == "Acme NPU  discrete  1.5 GiB  acme:0  1.0"
    assert text.endswith("bare: no devices\nbroken: failed: on fire\n  Fix: Use water.\n")


@pytest.mark.posix
def test_colour_is_for_terminals_that_want_it():
    arguments = ("list", "--backend", "acme")
    assert b"\x1b[" in on_a_terminal(*arguments)
    assert b"\x1b" not in on_a_terminal(*arguments, NO_COLOR="1")
    assert "\x1b" not in cli(*arguments).stdout


@pytest.mark.parametrize("name", ["x" * 300, "显卡" * 60, "many words " * 30])
def test_the_table_fits_80_columns(plugins, name):
    plugins.enumerating("wide", f"return [make(hardware_sku={name!r}, driver_version='9' * 99)]")
    env = {"PYTHONIOENCODING": "utf-8", "COLUMNS": 80}
    result = cli("list", "--backend", "wide", env=env, encoding="utf-8")
    for line in result.stdout.splitlines():
        assert sum(1 + (unicodedata.east_asian_width(char) == "W") for char in line) <= 80


@pytest.mark.parametrize("command", [["list"], ["show", "--all"], ["list", "--json"]])
def test_a_driver_cannot_write_control_characters(plugins, command):
    plugins.enumerating(
        "evil",
        f"""
        text = "{HOSTILE}"
        report_problem(text, text, text)
        return [make(hardware_sku=text, driver_version=text, kind=text, details={{text: [text]}})]
        """,
    )
    result = cli(*command, "--backend", "evil")
    assert "Evil" in result.stdout
    assert all(line.isprintable() for line in result.stdout.split("\n"))


def test_any_name_prints_under_an_ascii_locale(plugins):
    plugins.enumerating("wide", "return [make(hardware_sku='显卡')]")
    assert "wide:0" in cli("list", "--backend", "wide", env={"PYTHONIOENCODING": "ascii"}).stdout


@pytest.mark.parametrize(
    ("backends", "strict_status"), [(["acme"], 0), (["acme", "bare"], 1), (["broken"], 1)]
)
def test_only_strict_makes_list_fail(backends, strict_status):
    selection = [f"--backend={name}" for name in backends]
    assert cli("list", *selection).returncode == 0
    assert cli("list", *selection, "--strict").returncode == strict_status


@pytest.mark.slow
def test_strict_accepts_an_empty_backend_that_was_not_asked_for(plugins, lavapipe):
    plugins.enumerating("broken", "return []")
    assert cli("list", "--strict").returncode == 0


def test_show_gives_values_with_their_sources():
    text = cli("show", "acme:0", "--all", "--backend=acme").stdout
    lines = [line.split() for line in text.splitlines()]
    assert ["supports_f16", "yes", "(driver)"] in lines
    assert ["supports_f64", "unknown"] in lines
    shown = cli_json("show", "acme:0", "--backend=acme")
    assert shown.items() >= device(listing("acme"), "acme:0").items()
    assert shown["profile"]["supports_f16"] is True


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["list", "--backend", "acne"], "known backends: acme, bare"),
        (["show", "acme:7", "--backend", "acme"], "known devices: acme:0"),
        (["list", "--timeout", "0"], "positive"),
        (["list", "--timeout", "nan"], "positive"),
        (["frobnicate"], "list"),
        (["--frobnicate"], "--frobnicate"),
    ],
)
def test_bad_usage_exits_2_and_says_why(arguments, message):
    result = cli(*arguments)
    assert (result.returncode, result.stdout) == (2, "")
    assert message in result.stderr


def test_version():
    assert cli("--version").stdout == f"probecore {probecore.__version__}\n"


@pytest.mark.posix
def test_standard_error_fits_its_own_terminal_while_the_output_is_captured():
    import termios

    reader, writer = os.openpty()
    termios.tcsetwinsize(writer, (24, 44))
    subprocess.run([PROBECORE, "frobnicate"], stdout=subprocess.PIPE, stderr=writer)
    os.close(writer)
    with os.fdopen(reader, "rb", buffering=0) as terminal:
        text = terminal.read(1 << 16).decode()
    assert max(map(len, text.splitlines())) <= 44
    assert text.split() == cli("frobnicate").stderr.split()


def test_a_mask_that_hides_some_cards_is_named_and_not_cached_past_its_time(plugins, cache):
    plugins.enumerating(
        "masked",
        "return [make()]",
        "@hookimpl\ndef cache_dependencies(): return probecore.hookspecs.Dependencies()\n"
        "@hookimpl\ndef doctor_advice(): return probecore.hookspecs.Advice(masks=['ACME_MASK'])",
    )
    assert "ACME_MASK" not in cli("--backend=masked").stdout
    text = cli("--backend=masked", env={"ACME_MASK": "1"}).stdout
    assert "ACME_MASK=1 is set, so masked may not list every card." in text


def test_a_closed_pipe_is_quiet():
    reader, writer = os.pipe()
    os.close(reader)
    command = [PROBECORE, "list", "--backend", "acme"]
    assert subprocess.run(command, stdout=writer, stderr=subprocess.PIPE).stderr == b""
    os.close(writer)


LONG_NAME = "AMD Ryzen Threadripper PRO 7995WX 96-Cores, in a very large workstation"


@pytest.mark.slow
def test_a_wide_terminal_gets_the_whole_name(plugins, cache):
    plugins.enumerating(
        "wide",
        f"return [make(hardware_sku={LONG_NAME!r})]",
        "@hookimpl\ndef cache_dependencies(): return probecore.hookspecs.Dependencies()",
    )
    for _ in range(2):  # the second time from the cache
        assert LONG_NAME in cli("list", "--backend=wide", env={"COLUMNS": 200}).stdout
        assert LONG_NAME not in cli("--backend=wide", env={"COLUMNS": 80}).stdout
        assert LONG_NAME in cli("--backend=wide", env={"COLUMNS": None}).stdout  # a pipe
        if os.name == "posix":
            assert LONG_NAME.encode() in on_a_terminal("list", "--backend=wide", columns=150)
        narrow = cli("list", "--backend=wide", env={"COLUMNS": 50}).stdout
        assert max(map(len, narrow.splitlines())) == 50
        assert "\x1b" not in cli("list", "--backend=wide", env={"COLUMNS": 150}).stdout


@pytest.mark.parametrize(
    ("name", "routes", "expected"),
    [
        ("AMD Radeon RX 7900 XTX (RADV NAVI31)", 1, ["AMD Radeon RX 7900 XTX", "  (RADV NAVI31)"]),
        (
            "AMD Radeon RX 6900 XT (RADV NAVI21 (LLVM 14.0.6))",
            3,
            ["AMD Radeon RX 6900 XT", "  (RADV NAVI21", "  (LLVM 14.0.6))"],
        ),
        (
            LONG_NAME,
            2,
            ["AMD Ryzen Threadripper PRO", "  7995WX 96-Cores, in a very", "  large workstation"],
        ),
    ],
)
def test_a_long_name_goes_on_below_itself(plugins, name, routes, expected):
    card = f"hardware_sku={name!r}, kind='integrated', total_memory_bytes=125 << 30"
    plugins.enumerating(
        "amdgpu",
        f"return [make(index, {card}, api=f'api{{index}}', driver_version='25.2.0-devel-7')"
        f" for index in range({routes})]",
    )
    text = cli("list", "--backend=amdgpu", env={"COLUMNS": 80}).stdout
    header, *rows = text.split("\n\n")[0].splitlines()
    assert [row[: header.index("KIND")].rstrip() for row in rows] == expected
    assert [row.split()[-1] for row in rows[:routes]] == [f"api{index}" for index in range(routes)]
    assert max(map(len, rows)) == 80


def test_a_route_that_runs_no_kernels_is_marked_and_comes_last(plugins):
    plugins.enumerating(
        "acme",
        "return [make(index, kind='discrete', api=api, variant=api)"
        " for index, api in enumerate(['old', 'new'])]",
        "@hookimpl\ndef probe_profile(device):\n"
        "    return DeviceProfile(backend=NAME, details={'runs_kernels': device.api == 'new'})",
    )
    assert cli("list", "--backend=acme").stdout.splitlines()[1:] == [
        "Acme NPU  discrete         ?  acme:1  1.0 new",
        "          no compute          acme:0  1.0 old",
        "",
        "acme:0 cannot run kernels.",
    ]
