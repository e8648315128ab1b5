"""The recipes of docs/guides/runtime.md, and the example of a runtime's start-up."""

import ast
import os
import re
import shutil
import sys

import pytest

from fake_nvidia import NAMES_IN_CUDA
from recipes import follow
from support import ROOT, run

pytestmark = pytest.mark.linux

EXAMPLE = ROOT / "examples/start_runtime.py"
NAMING = [sys.executable, "-c", NAMES_IN_CUDA]


def card(name, free_mib):
    return {"name": name, "memory_mib": 24576, "used_mib": 24576 - free_mib}


@pytest.mark.slow
def test_wgpu_opens_the_chosen_adapter(lavapipe, tmp_path):
    present = {"WGPUPY_WGPU_ADAPTER_NAME": "via OpenGL", "WGPU_BACKEND_TYPE": "OpenGL"}
    result = follow("wgpu-py", tmp_path, present)
    assert re.fullmatch(r"llvmpipe .* via Vulkan\n", result.stdout), result.stderr


def test_llama_cpp_lists_the_chosen_vulkan_device(lavapipe, tmp_path):
    """By itself it leaves a software device out, and fails on a mask that is out of range."""
    if not shutil.which("llama-cli"):  # too large for CI
        pytest.skip("needs a Vulkan build of llama.cpp")
    result = follow("llama.cpp with Vulkan", tmp_path, {"GGML_VK_VISIBLE_DEVICES": 5})
    assert re.findall(r"Vulkan(\d+): (\w+)", result.stdout) == [("0", "llvmpipe")], result.stderr


@pytest.mark.parametrize("title", ["torch", "cupy", "llama.cpp with CUDA"])
def test_a_cuda_recipe_hands_its_program_the_card_with_room(title, nvidia, tmp_path):
    """A program that lists CUDA's devices stands in. tests/gpu runs the real ones."""
    machine = nvidia(card("hidden", 24000), card("free", 20000), card("full", 299))
    programs = {"python": NAMING, "llama-cli": NAMING}
    result = follow(title, tmp_path, machine | {"CUDA_VISIBLE_DEVICES": "2,1"}, programs=programs)
    assert result.stdout == "free\n", result.stderr


def test_a_recipe_starts_nothing_when_no_card_has_room(nvidia, tmp_path):
    result = follow("cupy", tmp_path, nvidia(card("full", 299)), programs={"python": NAMING})
    assert (result.returncode, result.stdout) == (1, "")


@pytest.mark.slow
def test_the_example_keeps_to_the_cpus_that_it_may_use(lavapipe, tmp_path):
    cpu = max(os.sched_getaffinity(0))
    pinned = {"python": ["taskset", "-c", cpu, sys.executable]}
    result = follow("A runtime's start-up", tmp_path, programs=pinned)
    assert result.stdout.splitlines()[-2] == f"threads: 1, CPUs: {cpu}", result.stderr
    assert re.search(r"\nstarting on \w+ with 1 threads\n", result.stdout)


@pytest.mark.slow
def test_the_example_spreads_a_model_over_the_cards_with_room(nvidia, lavapipe, cache):
    machine = nvidia(card("A", 24000), card("full", 299), card("B", 23000))
    result = run([sys.executable, EXAMPLE, "40GB", *NAMING], machine)
    *devices, _, first, second = result.stdout.splitlines()
    assert sorted(devices) == ["device: cuda:0 (A)", "device: cuda:2 (B)"], result.stderr
    assert (result.returncode, {first, second}) == (0, {"A", "B"})

    result = run([sys.executable, EXAMPLE, "900TB", *NAMING], machine)
    assert (result.returncode, result.stdout) == (1, "")
    assert result.stderr.startswith("900TB fits nowhere:") and "49.6 GB free" in result.stderr


def test_the_example_needs_nothing_but_probecore():
    nodes = ast.walk(ast.parse(EXAMPLE.read_text()))
    imports = [node for node in nodes if isinstance(node, ast.Import | ast.ImportFrom)]
    names = {getattr(node, "module", alias.name) for node in imports for alias in node.names}
    assert names - sys.stdlib_module_names == {"probecore"}
