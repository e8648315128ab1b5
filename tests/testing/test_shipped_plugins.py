"""The shipped plugins meet the contract that strangers are held to."""

import pytest

from probecore.testing import PluginContract
from support import ROOT, UNDER_WINE

pytestmark = pytest.mark.slow


class TestCpu(PluginContract):
    backend = "cpu"
    requires_devices = True


@pytest.mark.usefixtures("lavapipe")
class TestVulkan(PluginContract):
    backend = "vulkan"
    requires_devices = True


@pytest.mark.usefixtures("lavapipe")
class TestWgpu(PluginContract):
    backend = "wgpu"
    requires_devices = True
    kernels = (ROOT / "tests/kernels/wgsl/tiles.wgsl",)

    @pytest.fixture(autouse=True)
    def _real_adapters(self, monkeypatch):
        if UNDER_WINE:  # its Direct3D adapter is made up, and runs nothing
            monkeypatch.setenv("PROBECORE_WGPU_APIS", "Vulkan")


class TestCudaOnAFakeDriver(PluginContract):
    backend = "cuda"
    runs_kernels = False
    requires_devices = True

    @pytest.fixture(autouse=True)
    def _driver(self, nvidia, monkeypatch):
        for name, value in nvidia().items():
            monkeypatch.setenv(name, str(value))
        monkeypatch.setenv("FAKE_NV_CONFIG", str(ROOT / "tests/fakes/h100.conf"))
        monkeypatch.setenv("FAKE_NV_COUNT", "2")
        monkeypatch.delenv("CUDA_VISIBLE_DEVICES")


class TestCudaAsInstalled(PluginContract):
    """Without a driver, its checks of devices skip."""

    backend = "cuda"


class TestRocmAsInstalled(PluginContract):
    """tests/plugins/test_rocm.py runs the kit on recorded machines too."""

    backend = "rocm"
    runs_kernels = False
