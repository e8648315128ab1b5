"""`--summary`, `--each-host` and `--union`, on machines whose answers can be counted by hand."""

import copy
import json
import re
from collections import Counter

import msgspec
import pytest

import probecore
from machines import host, write
from probecore import Kernel, RequiredCapabilities
from probecore._check.coverage import Outcome, coverage_of
from probecore._check.outcomes import summarise
from probecore._check.survey import survey_all
from probecore._check.union import needs_of_all
from probecore._cli.module_needs import print_module_needs
from probecore._cli.summary import percent, remarks_on
from probecore._cli.verdicts import is_too_large, print_verdicts
from support import ROOT, cli, cli_json, reference_data

MACHINES = {
    "full": {},
    "twin": {},
    "no-f16": {"supports_f16": False},
    "neither": {"supports_f16": False, "supports_f64": False},
    "silent": {"supports_f64": None},
}
PROGRAMS = {
    "half.json": {"workgroup_size": [64, 1, 1], "buffers": [{"dtype": "f16", "count": 8}]},
    "double.json": {"workgroup_size": [256, 1, 1], "buffers": [{"dtype": "f64", "count": 8}]},
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("coverage")
    (folder / "hosts").mkdir()
    for name, fields in MACHINES.items():
        document = copy.deepcopy(host(name, gpus=2, driver=str(fields), backends=["vulkan"]))
        document["classes"][0]["profile"] |= fields
        write(folder / "hosts", document)
    for name, program in PROGRAMS.items():
        (folder / name).write_text(json.dumps(program))
    return folder


@pytest.fixture(scope="module")
def hosts(folder):
    return [(item.host.name, item) for item in probecore.load_all(folder / "hosts")]


def check(folder, *arguments):
    return cli("check", *arguments, "--from=hosts", cwd=folder)


def kernel(offset=None, **needs):
    requires = RequiredCapabilities(language="spirv", **needs)
    return Kernel(file="k", entry_point="main", language="spirv", requires=requires, offset=offset)


def test_counts_are_of_machines(folder):
    text = check(folder, *PROGRAMS, "--summary", "--json").stdout
    document = json.loads(text)
    assert text == json.dumps(document, indent=2) + "\n" and len(document["results"]) == 20
    fields = ("file", "entry_point", "yes", "no", "unknown", "causes")
    assert [[row[name] for name in fields] for row in document["coverage"]] == [
        ["half.json", "main", 3, 2, 0, {"f16": 2}],
        ["double.json", "main", 3, 1, 1, {"f64": 1}],
    ]
    fields = ("yes", "no", "unknown", "causes", "alone", "doubts")
    total = [document["total"][name] for name in fields]
    assert total == [2, 2, 1, {"f16": 2, "f64": 1}, {"f16": 1}, {"f64": 1}]


def test_the_summary_is_totals_only_and_many_hosts_always_end_with_one(folder):
    summary, full = (check(folder, *PROGRAMS, *more).stdout for more in (["--summary"], []))
    for text in (summary, full):
        assert text.endswith("All 2 run on 2 of 5 machines (40%): 2 no, 1 unknown.\n")
        assert re.search(r"\(f16\) +2 +40% +1\n", text)
    assert re.search(r"half.json \(main\) +60% +3 +2 +0 +16-bit floats", summary)
    assert "neither" in full and "neither" not in summary


def test_each_host_needs_one_device_of_every_machine(folder):
    assert check(folder, "half.json").returncode == 0
    assert check(folder, "half.json", "--each-host").returncode == 1
    two = ["--from=hosts/full.json", "--from=hosts/silent.json"]
    assert cli("check", *PROGRAMS, "--each-host", *two, cwd=folder).returncode == 3
    (folder / "ballot.json").write_text(
        '{"workgroup_size": [1, 1, 1], "body": [{"op": "subgroup_ballot"}]}'
    )
    mixed = ["ballot.json", "--from", write(folder, host("mixed"))]  # its CPU says no
    statuses = [cli("check", *mixed, o, cwd=folder).returncode for o in ("--each-host", "--all")]
    assert statuses == [0, 1]


def test_a_flag_and_its_capability_are_one_cause():
    coverage = coverage_of({"a": Outcome("no", frozenset({"f16", "spirv:capability:Float16"}))})
    assert coverage.alone == {"f16": 1} and coverage.repeats == {"spirv:capability:Float16"}


def test_a_share_is_not_rounded_to_all_or_none():
    shares = [percent(count, 1000) for count in (0, 1, 940, 999, 1000)]
    assert shares == ["0%", "<1%", "94%", "99%", "100%"]


def test_checking_together_equals_checking_one_by_one():
    files = sorted(reference_data("vulkan").glob("*-*.json"))
    machines = list(zip(map(str, files), probecore.load_all(files), strict=True))
    kernels = [
        k for path in (ROOT / "tests/kernels/spirv").glob("*.spv") for k in probecore.scan(path)
    ]
    sizes = (64, 512, 1024)
    kernels += [
        kernel(f16=half, max_workgroup_size=(n, 1, 1)) for n in sizes for half in (False, True)
    ]
    surveys = survey_all(kernels, machines)
    for item, results in surveys.items():
        alone = [probecore.check(item, device) for _, machine in machines for device in machine]
        assert [result.verdict for result in results] == alone
        (share,) = summarise([{item: results}], every_device=False).shares
        counts = Counter(verdict.answer for verdict in alone)
        assert share.coverage[:3] == (counts["yes"], counts["no"], counts["unknown"])


def test_what_is_not_checked_is_said_once_even_in_a_matrix(hosts, capsys):
    kernels = [kernel(not_checked=["the weather"], shared_memory_bytes=n) for n in (4, 8)]
    rows = list(survey_all(kernels, hosts).items())
    print_verdicts(rows, several_hosts=True)
    assert " ".join(capsys.readouterr().out.split()).count("the weather") == 1
    assert not is_too_large(rows)
    many = [(msgspec.structs.replace(kernels[0], file=str(n)), rows[0][1]) for n in range(6000)]
    assert is_too_large(many)


def test_the_summary_names_default_constants_once(hosts):
    kernels = [kernel(default_constants=["N=1"], f16=half) for half in (False, True)]
    verdicts = [item.verdict for results in survey_all(kernels, hosts).values() for item in results]
    text = " ".join(remarks_on(verdicts, kernels))
    assert text.count("N=1") == 1 and "--set" in text and "other values" not in text


def test_embedded_modules_are_totals(hosts, capsys):
    modules = [kernel(offset=n, f16=n < 387, f64=n < 10) for n in range(2199)]
    surveys = survey_all(modules, hosts)
    print_verdicts(list(surveys.items()), several_hosts=True)
    text = capsys.readouterr().out
    assert "1,812 of 2,199 modules run; 387 no" in text
    assert "no for 387: it needs 16-bit floats (f16), which the device lacks." in text
    assert "2,199 of 2,199 modules" in text and len(text.splitlines()) < 30
    (share,) = summarise([surveys], every_device=False).shares
    assert (share.entry_point, *share.coverage[:3]) == (None, 2, 0, 3)
    print_module_needs(modules)
    assert re.search(r"\(f16\) +387\n", capsys.readouterr().out)


def test_union(folder):
    text = cli("scan", "--union", *PROGRAMS, cwd=folder).stdout
    rows = [" ".join(line.split()) for line in text.splitlines()]
    assert "16-bit floats (f16) half.json" in rows and "80 B of memory for buffers all" in rows
    assert "256 threads in a workgroup double.json" in rows
    document = cli_json("scan", "--union", *PROGRAMS, cwd=folder)
    union = document["union"]
    assert (union["f16"], union["f64"], union["max_workgroup_size"]) == (True, True, [256, 1, 1])
    assert {"name": "f64", "value": True, "files": ["double.json"], "kernels": [1]} in document[
        "needs"
    ]


def test_union_keeps_the_largest_of_a_limit():
    kernels = [kernel(features=[f"acme:limit:tiles>={n}"]) for n in (9, 10)]
    assert needs_of_all(kernels)[-1] == ("acme:limit:tiles", 10, kernels[1:])
