"""What `--from` makes of a file around the machine: prose, archives, pipes and near misses."""

import gzip
import io
import json
import lzma
import os
import tarfile
import zipfile
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import probecore
from pasting import TEXTS, each_line, text_of
from probecore._saved import archives, embedded
from probecore._sdk.near_misses import near_miss
from support import ROOT, cli, cli_json, reference_data, unpack_reference

SNAPSHOT = json.dumps(json.loads(text_of("live.json")), indent=2) + "\n"
LIVE = probecore.load(TEXTS / "live.json")
LSCPU, TABLE = text_of("lscpu.txt"), text_of("nvidia-smi.txt")
REPORT = f"""\
### What happened
It says "no kernel image is available". CPU: fast.

<details><summary>My environment</summary>

```text
{text_of("collect_env.txt")}```
</details>

> me@box:~$ nvidia-smi
{each_line(lambda line: f"> {line}")(TABLE)}
and the settings are
{{"batch": 8}}
"""


def tar_of(*members, compression=""):
    """A member is a name and its bytes, or a name and the target of its link."""
    stream = io.BytesIO()
    with tarfile.open(fileobj=stream, mode=f"w:{compression}") as archive:
        for name, content in members:
            member = tarfile.TarInfo(name)
            if isinstance(content, str):
                member.type, member.linkname, content = tarfile.SYMTYPE, content, b""
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    return stream.getvalue()


def zip_of(*members):
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members:
            archive.writestr(name, content)
    return stream.getvalue()


def from_host(name, text):
    return each_line(lambda line: f"{name}: {line}")(text)


def read_all(folder, files):
    """Each machine, or each error, by the name under `folder` that it is given."""
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    errors = []
    found = {item.source: item for item in probecore.load_all(folder, errors.append)}
    found |= {str(error).partition(": ")[0]: str(error) for error in errors}
    return {name[len(str(folder)) + 1 :].replace(os.sep, "/"): item for name, item in found.items()}


@pytest.mark.slow
def test_a_bug_report_is_one_machine_and_can_be_answered(tmp_path):
    document = cli_json("list", "--from", "-", input=REPORT)
    assert document["host"] == {
        "name": None,
        "os": "linux",
        "architecture": "x86_64",
        "libc": "glibc 2.39",
    }
    assert [item["id"] for item in document["devices"]] == ["cpu:0", "cuda:0"]
    (tmp_path / "issue.md").write_text(REPORT.replace("\n", "\r\n"), "utf-16", newline="")
    assert cli_json("list", "--from", tmp_path / "issue.md") == document
    for name, status in [("torch==2.9.1+cu128", 0), ("sm_120", 1), ("gfx1100", 3)]:
        result = cli("check", name, "--from", "-", input=REPORT)
        assert result.returncode == status, result.stdout
        assert "from our table" in " ".join(result.stderr.split())


def test_a_clipped_list_of_cards_gives_unknown_and_a_warning():
    for command in ("check", "pick"):
        result = cli(command, "sm_120", "--from", "-", input=TABLE.partition("\n\n")[0])
        assert result.returncode == 3
        assert "standard input: nothing in the text shows where" in result.stderr


def test_a_snapshot_is_found_however_it_was_passed_on(tmp_path):
    data = SNAPSHOT.encode()
    files = {
        "fence.md": f"Here:\n```json\n{SNAPSHOT}```\n{TABLE}",
        "prompt.txt": f"$ probecore snapshot\nwarning: something\n{SNAPSHOT}$ ",
        "quoted.eml": each_line(lambda line: f"> {line}")(SNAPSHOT),
        "sorted.txt": "# by jq -S\n" + json.dumps(json.loads(SNAPSHOT), sort_keys=True, indent=1),
        "a.json.gz": gzip.compress(data),
        "b.json.xz": lzma.compress(data),
        "windows.gz": gzip.compress(SNAPSHOT.encode("utf-16")),
        "two.json": SNAPSHOT * 2,
        "pdsh.txt": from_host("n1", SNAPSHOT) + "a stray line\n" + from_host("n2", SNAPSHOT),
        "c.tar": tar_of(("x/n1.json", data), ("x/n2.json.gz", gzip.compress(data))),
        "d.tar.xz": tar_of(("n1.json", data), compression="xz"),
        "e.zip": zip_of(("n1.json", data)),
        "sys/n1.json": SNAPSHOT,
    }
    found = read_all(tmp_path, files)
    parts = {
        "two.json": ["#1", "#2"],
        "pdsh.txt": ["/n1", "/n2"],
        "c.tar": ["/x/n1.json", "/x/n2.json.gz"],
        "d.tar.xz": ["/n1.json"],
        "e.zip": ["/n1.json"],
    }
    assert found == {name + part: LIVE for name in files for part in parts.get(name, [""])}
    with pytest.raises(probecore.InputError, match="holds 2 machines"):
        probecore.load(tmp_path / "two.json")


def test_texts_are_unpacked_and_split_by_host(tmp_path):
    files = {
        "plain": LSCPU + TABLE,
        "text.gz": gzip.compress((LSCPU + TABLE).encode()),
        "pdsh": from_host("n1", LSCPU + TABLE) + from_host("n2", LSCPU),
    }
    found = read_all(tmp_path, files)
    assert found["plain"] == found["text.gz"] == found["pdsh/n1"]
    assert [device.id for device in found["pdsh/n2"]] == ["cpu:0"]


def test_a_host_that_fails_is_not_left_out(tmp_path):
    mismatch = "Failed to initialize NVML: Driver/library version mismatch\n"
    text = from_host("n1", TABLE) + f"n2: {mismatch}pdsh@head: n3: ssh exited\n{mismatch}"
    found = read_all(tmp_path, {"pdsh": text})
    assert [found[f"pdsh/n{n}"].backends[0].status for n in (1, 2)] == ["ok", "failed"]
    assert "gave no output (ssh exited)" in found["pdsh/n3"]


def test_a_log_with_marks_before_its_lines_is_read(tmp_path):
    marks = {"plain": "", "ci": "2026-01-02T03:04:05.1234567Z ", "compose": "app-1  | ", "#": "# "}
    text = text_of("collect_env.txt") + TABLE
    lines = text.splitlines(keepends=True)
    files = {name: "".join(mark + line for line in lines) for name, mark in marks.items()}
    found = read_all(tmp_path, files)
    assert found == dict.fromkeys(marks, found["plain"])


def test_healthy_hosts_are_not_odd_for_being_pasted(tmp_path):
    (tmp_path / "pdsh").write_text(from_host("n1", TABLE) + from_host("n2", TABLE))
    assert cli_json("fleet", tmp_path / "pdsh", "--strict")["outliers"] == []


@pytest.mark.slow
@pytest.mark.posix  # the trees hold links
def test_an_archive_of_a_tree_is_the_tree(tmp_path):
    name = "cpu/x86-vm-nvidia-gpu.tar.xz"
    tree = probecore.load(unpack_reference(name, tmp_path))
    assert tree["cpu:0"].details["caches"] and probecore.load(reference_data(name)) == tree


def test_a_profile_after_the_loaders_warnings_is_read(tmp_path):
    profile = min(reference_data("vulkan").glob("gpuinfo-*.json"), key=os.path.getsize)
    noise = b"WARNING: [Loader Message] Code 0 : terminator_CreateInstance\n"
    found = read_all(tmp_path, {"log": noise + profile.read_bytes(), "clean": profile.read_bytes()})
    assert found["log"] == found["clean"] and found["log"].devices


@pytest.mark.posix
def test_an_archive_reaches_nothing_outside_itself(tmp_path):
    (outside := tmp_path / "outside").mkdir()
    (outside / "other.json").write_text(SNAPSHOT)
    files = {
        "up.tar": tar_of(("../escaped", b"x")),
        "links.tar": tar_of(("a", str(outside)), ("b", "."), ("c", "b/.."), ("n", LSCPU.encode())),
        "through.tar": tar_of(("a", str(outside)), ("a/written", LSCPU.encode())),
    }
    found = read_all(tmp_path / "in", files)
    assert found.keys() == {"up.tar", "links.tar/n", "through.tar/a/written"}
    assert "outside the archive" in found["up.tar"]
    assert os.listdir(outside) == ["other.json"]


@pytest.mark.slow
def test_a_file_that_cannot_be_used_is_told_why(tmp_path):
    packed = tar_of(("a.json", SNAPSHOT.encode()), ("b.json", SNAPSHOT.encode()))
    nested = LSCPU.encode()
    for _ in range(6):
        nested = gzip.compress(nested)
    cases = {
        "screenshot": (b"\x89PNG\r\n\x1a\n\0\0", "looks like a picture"),
        "shader": ((ROOT / "tests/kernels/spirv/matmul.spv").read_bytes(), "check FILE --from"),
        "ptx": ((ROOT / "tests/kernels/cuda/by_hand.ptx").read_bytes(), "looks like a kernel"),
        "wheel": (zip_of(("a-1.dist-info/WHEEL", b"")), "looks like a package"),
        "docx": (zip_of(("[Content_Types].xml", b"")), "formatted document"),
        "body": (json.dumps({"body": TABLE}), "JSON around a text"),
        "config": ('It has\n{"format": "gguf"\n', "no installed plugin reads it"),
        "zstd": (b"\x28\xb5\x2f\xfd\0", "Unpack it first"),
        "page": ("<!DOCTYPE html><html>", "a web page"),
        "rocm-smi": ("=== ROCm System Management Interface ===\n", "Ask for that of rocminfo"),
        "nvcc": ("Cuda compilation tools, release 12.4\n", "not the driver's"),
        "listing": (cli("list", "--from", TEXTS / "live.json").stdout, "probecore snapshot"),
        "status": ('{"format": 1, "devices": []}', "`probecore snapshot` writes"),
        "warnings": ("WARNING: [Loader Message] Code 0\n", "VP_VULKANINFO"),
        "prose": ("It does not work.\n", "lscpu or torch's collect_env"),
        "cut": (f"Here:\n{SNAPSHOT[:5000]}", "the snapshot in it is cut or wrapped"),
        "cut.json": (SNAPSHOT[:5000], "not valid JSON"),
        "cut.gz": (gzip.compress(SNAPSHOT.encode())[:999], "damaged or truncated"),
        "cut.xz": (lzma.compress(SNAPSHOT.encode())[:-40] + bytes(40), "damaged or truncated"),
        "cut.tar": (packed[: len(packed) // 3], "damaged or truncated"),
        "cut.zip": (zip_of(("a", b"x"))[:-9], "damaged or truncated"),
        "nested.gz": (nested, "more than 4 deep"),
        "empty.gz": (gzip.compress(b""), "the file is empty"),
        "long": ("no machine\n" * 1_600_000, "limit of 16 MiB"),
        "bomb.gz": (gzip.compress(bytes(1 << 20)) * 300, "limit of 256 MiB"),
    }
    found = read_all(tmp_path, {name: content for name, (content, _) in cases.items()})
    assert {
        name: found[name] for name, (_, cause) in cases.items() if cause not in found[name]
    } == {}


def test_a_text_whose_plugin_is_absent_names_the_plugin():
    assert "Install the plugin probe_cuda" in near_miss(TABLE.encode(), TABLE, ["cpu"])


def test_too_many_members_are_refused_before_any_is_written(tmp_path):
    allowance = archives.Allowance()
    allowance.members = 2
    with pytest.raises(probecore.InputError, match="100,000 files"):
        archives.unpack(tar_of(("a", b""), ("b", b""), ("c", b"")), tmp_path / "out", allowance)
    assert os.listdir(tmp_path / "out") == []


def test_a_plugin_still_gets_its_own_archives_as_they_are(plugins, tmp_path):
    plugins.install(
        "acme",
        """
        @hookimpl
        def read_dump(dump):
            if dump.read_bytes().startswith(b"\\x1f\\x8b"):
                device = make(), DeviceProfile(backend=NAME)
                return probecore.hookspecs.Recording(devices=[device])
        """,
    )
    (tmp_path / "dump.gz").write_bytes(gzip.compress(LSCPU.encode()))
    assert [device.id for device in probecore.load(tmp_path / "dump.gz")] == ["acme:0"]


SMALL = [tar_of(("a/b", b"x"), ("c", "a")), zip_of(("a/b", b"x")), lzma.compress(b"x")]


@settings(derandomize=True, max_examples=150, deadline=None)
@given(st.sampled_from(SMALL), st.dictionaries(st.integers(0, 1600), st.integers(0, 255)))
def test_a_spoiled_archive_is_unpacked_or_refused(tmp_path_factory, data, changes):
    spoiled, folder = bytearray(data), tmp_path_factory.mktemp("archive")
    for place, value in changes.items():
        spoiled[place % len(data)] = value
    with suppress(probecore.InputError):
        archives.unpack(bytes(spoiled), folder / "out", archives.Allowance())
    assert os.listdir(folder) in ([], ["out"])


@settings(derandomize=True, max_examples=150, deadline=None)
@given(st.lists(st.sampled_from(['{"format": ', "1", "}", "{", '"', "\n", "[", "n1: ", '{"a":'])))
def test_only_whole_json_is_taken_from_a_text(pieces):
    text = "".join(pieces)
    for item in (*embedded.snapshots_in(text), embedded.largest_json_in(text)):
        assert not isinstance(item, bytes) or isinstance(json.loads(item), dict)
