"""The core's side of the verify_device and read_dump hooks."""

import json

import pytest

import probecore
from support import cli, cli_json, device_ids

PROFILE = """
@hookimpl
def probe_profile(device): return DeviceProfile(backend=NAME, supports_f16=True)
"""
READER = """
@hookimpl
def read_dump(dump):
    from probecore.hookspecs import Recording
    if not isinstance(dump.json, dict) or "acme" not in dump.json:
        return None
    if dump.json["acme"] == "crash":
        os.abort()
    if not dump.json["acme"]:
        raise InputError("the name is empty")
    device = make(hardware_sku=dump.json["acme"], kind="software")
    return Recording(devices=[(device, DeviceProfile(backend=NAME, supports_f16=True))], os="macos")
"""


@pytest.mark.parametrize(
    ("body", "f16", "source", "problems"),
    [
        ("return profile.updated('verified', supports_f16=False)", False, "verified", []),
        ("os.abort()", True, "driver", ["crashed"]),
        ("return 7", True, "driver", ["invalid_result"]),
    ],
)
def test_verify_replaces_the_profile_only_if_it_succeeds(plugins, body, f16, source, problems):
    hook = f"{PROFILE}\n@hookimpl\ndef verify_device(device, profile): {body}"
    plugins.enumerating("acme", "return [make()]", hook)
    assert probecore.probe("acme").backends[0].problems == ()
    inventory = probecore.probe("acme", verify=True)
    found = inventory["acme:0"].profile
    assert (found.supports_f16, found.sources["supports_f16"]) == (f16, source)
    assert [problem.code for problem in inventory.backends[0].problems] == problems


@pytest.fixture
def dump(plugins, tmp_path):
    plugins.enumerating("acme", "raise SystemExit('a dump needs no driver')", READER)
    return tmp_path / "dump.json"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"])
def test_a_dump_reads_the_same_however_it_was_saved(dump, plugins, encoding):
    plugins.install("bomb", "os.abort()")
    text = json.dumps({"acme": "Ñ"}, indent=1, ensure_ascii=False).replace("\n", "\r\n")
    dump.write_bytes(text.encode(encoding))
    inventory = probecore.load(dump)
    assert (inventory["acme:0"].hardware_sku, inventory["acme:0"].variant) == ("Ñ", "")
    assert inventory["acme:0"].profile.sources == {"supports_f16": "driver"}
    assert inventory.host == probecore.Host(os="macos")
    assert [backend.name for backend in inventory.backends] == ["acme"]


@pytest.mark.slow
def test_from_on_the_command_line(dump):
    dump.write_text('{"acme": "Far away"}')
    assert device_ids(cli_json("list", "--from", dump)) == ["acme:0"]
    assert "Far away" in cli("show", "acme:0", "--from", dump).stdout
    assert "known backends: acme" in cli("list", "--from", dump, "--backend", "cpu").stderr
    assert cli("list", "--from", dump, "--verify").returncode == 2


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (None, "No such file"),
        (b"", "empty"),
        (b'{"acme":\n', "line 2"),
        (b"\x80\0\x81", "It is not text"),
        (b"[" * 100_000, "nested"),
        (b"[1, 2]", "no installed plugin reads it"),
        (b'{"acme": ""}', "the name is empty"),
        (b'{"acme": "crash"}', "the acme worker crashed"),
    ],
    ids=lambda value: repr(value)[:20],
)
def test_an_unreadable_file_is_named_with_its_cause(dump, content, cause):
    if content is not None:
        dump.write_bytes(content)
    result = cli("list", "--from", dump)
    assert (result.returncode, result.stdout) == (2, "")
    assert str(dump) in result.stderr and cause in result.stderr


def test_dumps_that_kill_the_reader_do_not_cost_those_after_them(dump):
    paths = [dump.with_name(f"{number}.json") for number in range(5)]
    for path in paths:
        path.write_text(json.dumps({"acme": "Good" if path == paths[-1] else "crash"}))
    errors = []
    (inventory,) = probecore.load_all(paths, on_error=errors.append)
    assert (inventory["acme:0"].hardware_sku, len(errors)) == ("Good", 4)


def test_a_reader_that_breaks_on_text_is_named(plugins, tmp_path):
    plugins.install("acme", "@hookimpl\ndef read_dump(dump): raise KeyError('oops')")
    (tmp_path / "report.txt").write_text("Acme report")
    with pytest.raises(probecore.InputError, match=r"no installed plugin.*acme failed.*KeyError"):
        probecore.load(tmp_path / "report.txt")
