"""A default build by the real PyInstaller, run with no Python on any path."""

import json
import sys

import pytest

from support import ROOT, PluginFolder, device_ids, listing, run

PROGRAM = """
import json, os, sys
import probecore

print("the program ran", file=open(os.environ["RUNS"], "a"))
found = probecore.probe(sys.argv[2:], timeout=100, isolate=sys.argv[1] != "in-process")
if sys.argv[1] == "judge":
    found = probecore.judge(found, timeout=100)
kernels = probecore.scan(os.environ["KERNEL"])
print(json.dumps({**found.to_dict(), "kernels": len(kernels)}))
"""
BACKENDS = ["cpu", "cuda", "rocm", "vulkan", "wgpu"]

pytestmark = pytest.mark.linux


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    folder = tmp_path_factory.mktemp("frozen")
    (site := folder / "site").mkdir()
    PluginFolder(site).enumerating("crashing", "ctypes.string_at(0)")
    (folder / "app.py").write_text(PROGRAM)
    command = [sys.executable, "-m", "PyInstaller", "app.py"]
    result = run(command, {"PYTHONPATH": site}, cwd=folder, timeout=1200)
    assert result.returncode == 0, result.stderr
    return folder / "dist/app/app"


@pytest.fixture
def frozen(program, tmp_path):
    def answer(*arguments, env=None):
        runs = tmp_path / "runs"
        runs.unlink(missing_ok=True)
        own = {"RUNS": runs, "KERNEL": ROOT / "tests/kernels/spirv/matmul.spv", "PATH": ""}
        result = run([program, *arguments], {**own, **(env or {})}, timeout=300)
        assert result.returncode == 0, result.stderr
        assert runs.read_text() == "the program ran\n"  # and not again in each worker
        return json.loads(result.stdout)

    return answer


@pytest.mark.slow
def test_a_frozen_program(frozen, lavapipe, nvidia, store):
    """One test, so that one build serves however the tests are shared out."""
    env = nvidia({})
    expected = listing(*BACKENDS, env=env, options=["--timeout", 100])
    assert {"cpu:0", "cuda:0", "vulkan:0", "wgpu:0"} <= set(device_ids(expected))

    document = frozen("probe", "crashing", *BACKENDS, env=env)
    crashing = document["backends"].pop(1)
    assert "SIGSEGV" in crashing["problems"][0]["message"]
    assert document == {**expected, "kernels": 1}

    assert device_ids(frozen("in-process", "cpu", "vulkan")) == ["cpu:0", "vulkan:0"]

    judged = frozen("judge", "cpu", "vulkan")
    assert all(group["measurements"]["memory_gbps"]["value"] > 0 for group in judged["classes"])
