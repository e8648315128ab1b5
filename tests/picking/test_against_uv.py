"""uv's choice of a torch index, with no network. See docs/reference/packages.md."""

import os
import re
import shutil
import sys

import pytest

import probecore
from pick_machines import ADA, BLACKWELL, HOPPER, PASCAL, TURING, VOLTA, machine
from support import need, run

pytestmark = pytest.mark.linux
CUDA = ["cu132", "cu130", "cu129", "cu128", "cu126", "cu124", "cu121", "cu118"]
ROCM = [
    "rocm7.2",
    "rocm7.1",
    "rocm7.0",
    "rocm6.4",
    "rocm6.3",
    "rocm6.2.4",
    "rocm6.2",
    "rocm6.1",
    "rocm6.0",
]
CHIPS = "900 906 908 90a 942 950 1030 1100 1101 1102 1150 1151 1200 1201"


@pytest.fixture
def uv_tries(tmp_path):
    """The indexes that uv would try. It asks them at once, so its log has no order."""
    uv = need(shutil.which("uv", path=os.path.dirname(sys.executable)), "uv")
    (tmp_path / "req.in").write_text("torch\n")

    def indexes(**env):
        command = [uv, "pip", "compile", "--offline", "--no-config", "--no-cache", "-v"]
        command += ["--python", sys.executable, "--torch-backend", "auto", tmp_path / "req.in"]
        log = run(command, env).stderr
        found = set(re.findall(r"/whl/([\w.]+)/torch/", log))
        assert found, log
        return found

    return indexes


def ours(names, inventory):
    found = probecore.pick(names, inventory)
    return [item.name for item in found.candidates if item.answer == "yes"]


@pytest.mark.parametrize(
    "driver",
    ["450.51.05", "450.80.02", "470.82.01", "525.60.13", "535.104.05", "570.133.20", "580.65.06"],
)
def test_nvidia(uv_tries, driver):
    theirs = sorted(uv_tries(UV_CUDA_DRIVER_VERSION=driver) & {*CUDA}, reverse=True)
    for card in (TURING, ADA, HOPPER):
        assert ours(CUDA, machine(card, driver=driver)) == theirs
    # uv does not look at the card.
    for card in (PASCAL, VOLTA):
        assert ours(CUDA, machine(card, driver=driver)) == [n for n in theirs if n < "cu130"]
    assert ours(CUDA, machine(BLACKWELL, driver=driver)) == [n for n in theirs if n >= "cu128"]


@pytest.mark.parametrize("chip", [f"gfx{number}" for number in CHIPS.split()])
def test_amd(uv_tries, chip):
    theirs = {name for name in uv_tries(UV_AMD_GPU_ARCHITECTURE=chip) if name in ROCM}
    found = set(ours(ROCM, machine(chip)))
    left_out_by_uv = {"rocm7.0", "rocm7.1"} if chip in ("gfx1150", "gfx1151") else set()
    assert found == theirs | left_out_by_uv
