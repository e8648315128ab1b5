"""What other tools print on this machine gives the facts of its live probe, where it gives one."""

import os
import shutil

import pytest

import probecore
from spoilt_pastes import as_pair, contradictions, stated
from support import run

pytestmark = pytest.mark.gpu

TOOLS = {
    "nvidia-smi": (["nvidia-smi"], ["cuda:0"]),
    "nvidia-smi -q": (["nvidia-smi", "-q"], ["cuda:0"]),
    "nvidia-smi -q -x": (["nvidia-smi", "-q", "-x"], ["cuda:0"]),
    "lscpu": (["lscpu"], ["cpu:0"]),
    "vulkaninfo": (["vulkaninfo"], ["vulkan:0"]),
    "vulkaninfo --summary": (["vulkaninfo", "--summary"], ["vulkan:0"]),
    "collect_env": (
        [os.environ.get("TORCH_PYTHON", "no torch"), "-m", "torch.utils.collect_env"],
        ["cpu:0", "cuda:0"],
    ),
}
# These say where facts came from or which are unknown, or are sets of which a text shows a part.
NOT_FACTS = (
    *("sources", "signature", "compute_capability_source", "variant"),
    *("isa_unknown", "unknown_features", "features", "vulkan_envelope"),
)
# nvidia-smi rounds these to a MiB, and its table includes what the driver keeps.
MEMORY = ("total_memory_bytes", "max_storage_buffer_binding_size")


@pytest.fixture(scope="module")
def live():
    return probecore.probe()


@pytest.mark.parametrize("tool", TOOLS)
def test_a_tools_text_agrees_with_the_live_probe(tool, live, tmp_path):
    command, devices = TOOLS[tool]
    if not shutil.which(command[0]):
        pytest.skip(f"needs {tool}")
    (tmp_path / "text").write_text(run(command).stdout)
    pasted = probecore.load(tmp_path / "text")
    ignoring = (*NOT_FACTS, *MEMORY) if tool.startswith("nvidia-smi") else NOT_FACTS
    if tool.startswith("nvidia-smi"):
        excess = pasted["cuda:0"].total_memory_bytes - live["cuda:0"].total_memory_bytes
        assert -(2 << 20) < excess < (1 << 30 if tool == "nvidia-smi" else 2 << 20)
    for name in devices:
        facts, truth = (stated(*as_pair(machine[name])) for machine in (pasted, live))
        assert len(facts) > 20 and contradictions(facts, truth, ignoring) == {}
        assert (pasted[name].profile.features or set()) <= live[name].profile.features
