"""Verdicts on real code objects, against what ROCr's loader did and does with them."""

import sys

import pytest

import probecore
from amd_code import chip, code_object
from probe_rocm._targets import Isa, Loader, judge_targets
from real_rocm import HIP, MI300X, RADEON_VII, AmdMachine, build_kernel, expected, single_card
from support import ROOT

pytestmark = pytest.mark.linux


def build(folder, name):
    """`gfx942.xnack_on.v4` is `gfx942:xnack+` in version 4."""
    parts = name.replace("_on", "+").replace("_off", "-").split(".")
    version = parts.pop()[1:] if parts[-1].startswith("v") else "6"
    clang = "clang-15" if version < "4" else "clang-22"
    option = f"-mcode-object-version={version}"
    return code_object(folder / f"{name}.co", ":".join(parts), option, clang=clang)


@pytest.fixture(scope="module")
def objects(tmp_path_factory):
    folder = tmp_path_factory.mktemp("objects")
    older = ["gfx906.sramecc_on.xnack_off.v3", "gfx906.v3", "gfx906.sramecc_off.xnack_off.v2"]
    names = [*expected("objects", "amd-code-objects"), *older, "gfx906"]
    return {name: build(folder, name) for name in names}


def answers_for(objects, names, device):
    return {
        name: probecore.check(probecore.scan(objects[name])[0], device).answer for name in names
    }


@pytest.mark.slow
def test_verdicts_equal_the_recorded_loaders(objects):
    names = expected("objects", "amd-code-objects")
    cases = [case for case in expected("cases", "amd-code-objects") if case["isas"]]
    for case in cases:
        isa, version = Isa.parse(case["isas"][0]), case["runtime"].split()[1]
        loader = Loader(tuple(map(int, version.split("."))))
        listed, unknown = judge_targets(isa, isa.processor, loader)
        device = chip(isa.processor, version, targets=listed, unknown_targets=unknown)
        patched_in = {"gfx1030"} if isa.processor == "gfx1032" else set()  # by Debian
        loads = set(case["loads"]) - patched_in
        right = {name: "yes" if name in loads else "no" for name in names}
        assert answers_for(objects, names, device) == right, case
        if version == "6.4.3":  # the table alone may be in doubt about a mode, but never wrong
            for name, answer in answers_for(objects, names, chip(isa.processor)).items():
                assert answer == right[name] or (answer == "unknown" and "_o" in name)
    assert len(cases) == 15


def test_verdicts_equal_the_live_loaders(objects, tmp_path):
    kernel = build_kernel(tmp_path)
    ask = sys.executable, ROOT / "tests/fakes/ask_rocr.py", HIP / "lib/libhsa-runtime64.so.1"
    cases = [(MI300X, {}), (MI300X, {"HSA_XNACK": "1"}), (RADEON_VII, {})]
    for number, (card, env) in enumerate(cases):
        machine = AmdMachine(single_card(card, tmp_path / str(number)), kernel)
        loads = machine.run(*ask, *objects.values(), **env).stdout.split()
        (snapshot := tmp_path / "machine.json").write_text(
            machine.cli("list", "--json", **env).stdout
        )
        right = {name: "yes" if name in loads else "no" for name in objects}
        assert loads and answers_for(objects, objects, probecore.load(snapshot)["rocm:0"]) == right
