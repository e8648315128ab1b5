"""Every driver call by every fault, on one card among three. The other two are always listed."""

import ast
import json
import re
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

import pytest

from fake_nvidia import change, enter
from probecore import Problem, probe
from probecore._model.problems import Implies, implications
from probecore._status.monitor import Monitor
from support import ROOT, backend, codes, listing, profile, python, wait_for

# The bad card comes first in its class, so the one after it has to stand in for it.
OTHER = {"name": "Fake A", "pci_device_id": 0x2204, "memory_mib": 8, "sm_count": 1}
TWIN = {**OTHER, "name": "Fake B", "pci_device_id": 0x2206}
DRIVER = {"runs_kernels": 1, "work_us": 20_000}
METRICS = 10
PROGRAM = """
    import json, probecore
    found = probecore.probe("cuda", verify={stage!r} == "verify", timeout={timeout})
    if {stage!r} == "judge":
        found = probecore.judge(found, timeout={timeout})
    print(json.dumps(found.to_dict()))
"""

_USUAL = {}  # found once, for every test

NO_ADDRESS = "nvmlDeviceGetHandleByPciBusId_v2:6"
NO_LOOKUP = f"{NO_ADDRESS} nvmlDeviceGetHandleByUUID:6"


class Call(NamedTuple):
    symbol: str
    stage: str = "list"
    needs: str = ""  # the refusals that lead the plugin to this call
    on_slice: bool = False
    of_driver: bool = False  # the call is about no card, so the fault is everyone's


def each(symbols, **fields):
    return [Call(symbol, **fields) for symbol in symbols.split()]


TABLE = [
    *each("cuInit cuDeviceGet cuDeviceGetPCIBusId cuDeviceGetName cuDeviceGetUuid_v2"),
    *each("cuDeviceTotalMem_v2 cuDeviceGetAttribute"),
    Call("cuDeviceGetAttribute/38"),  # one that only the profile needs
    *each("nvmlDeviceGetHandleByPciBusId_v2 nvmlDeviceGetUUID nvmlDeviceGetMigMode"),
    Call("nvmlDeviceGetPciInfo_v3"),
    *each("nvmlDeviceGetHandleByUUID nvmlDeviceIsMigDeviceHandle", needs=NO_ADDRESS),
    Call("nvmlDeviceGetDeviceHandleFromMigDeviceHandle", needs=NO_ADDRESS),
    Call("nvmlDeviceGetHandleByIndex_v2", needs=NO_LOOKUP),
    Call("nvmlDeviceGetCount_v2", needs=NO_LOOKUP, of_driver=True),
    *each("nvmlDeviceGetMaxMigDeviceCount nvmlDeviceGetMigDeviceHandleByIndex", on_slice=True),
    *each("cuDriverGetVersion cuDeviceGetCount", of_driver=True),
    *each("nvmlInit_v2 nvmlSystemGetDriverVersion nvmlShutdown", of_driver=True),
    *each(
        """cuDevicePrimaryCtxRetain cuDevicePrimaryCtxRelease cuCtxPushCurrent cuCtxPopCurrent
        cuEventCreate cuEventDestroy cuEventRecord cuEventSynchronize cuEventElapsedTime
        cuMemAlloc cuMemFree cuMemcpyDtoH cuModuleLoadData cuModuleUnload cuModuleGetFunction
        cuLaunchKernel""",
        stage="verify",
    ),
    Call("cuCtxSynchronize", "verify", needs="cuModuleLoadData:218"),
    # Measuring shares the calls of verifying. The first three stand for those.
    *each(
        """cuInit cuDevicePrimaryCtxRetain cuLaunchKernel
        cuMemGetInfo cuMemAllocHost cuMemFreeHost cuMemsetD32 cuMemcpyHtoD cuMemcpyHtoDAsync
        cuMemcpyDtoHAsync cuStreamSynchronize""",
        stage="judge",
    ),
]
# A fault in these costs only the links, so they have a test of their own.
LINK_CALLS = [
    "nvmlDeviceGetFieldValues",
    "nvmlDeviceGetNvLinkState",
    "nvmlDeviceGetNvLinkRemotePciInfo_v2",
    "nvmlDeviceGetNvLinkRemoteDeviceType",
    "nvmlDeviceGetGpuFabricInfo",
    "nvmlDeviceGetVirtualizationMode",
]
# Those of `status`, each with the state of a card that leads to it. They share one machine.
NARROW, HELD = {"pcie_width": 8}, {"compute_mode": 3, "processes": 1}
STATUS_CALLS = {
    "nvmlDeviceGetHandleByPciBusId_v2": {},
    "nvmlDeviceGetUUID": {},
    "nvmlDeviceGetMigMode": {},
    "nvmlDeviceGetMemoryInfo": {},
    "nvmlDeviceGetUtilizationRates": {},
    "nvmlDeviceGetTemperature": {},
    "nvmlDeviceGetTemperatureV": {"fault": "nvmlDeviceGetTemperature:13"},
    "nvmlDeviceGetPowerUsage": {},
    "nvmlDeviceGetCurrPcieLinkGeneration": {},
    "nvmlDeviceGetCurrPcieLinkWidth": {},
    "nvmlDeviceGetMaxPcieLinkWidth": {},
    "nvmlDeviceGetPerformanceState": NARROW,
    "nvmlDeviceGetC2cModeInfoV": NARROW,
    "nvmlDeviceGetFieldValues": {},
    "nvmlDeviceGetFieldValues/230": {},
    "nvmlDeviceGetTotalEccErrors": {},
    "nvmlDeviceGetRemappedRows": {},
    "nvmlDeviceGetRetiredPagesPendingStatus": {"cc_major": 7},
    "nvmlDeviceGetCurrentClocksEventReasons": {},
    "nvmlDeviceGetCurrentClocksThrottleReasons": {
        "fault": "nvmlDeviceGetCurrentClocksEventReasons:13"
    },
    "nvmlDeviceGetDriverModel_v2": {},
    "nvmlDeviceGetDriverModel": {"fault": "nvmlDeviceGetDriverModel_v2:13"},
    "nvmlDeviceGetNumaNodeId": {},
    "nvmlDeviceGetComputeMode": {},
    "nvmlDeviceGetComputeRunningProcesses_v3": HELD,
    "nvmlDeviceGetMPSComputeRunningProcesses_v3": HELD,
}
# Processes are slow to start on Windows, so it gets one call of each kind.
ON_WINDOWS = ("cuInit", "cuDeviceGetName", "nvmlDeviceGetPciInfo_v3", "cuLaunchKernel")
CALLS = [call for call in TABLE if sys.platform != "win32" or call.symbol in ON_WINDOWS]


def test_the_table_has_every_call_that_the_plugin_makes():
    made = set()
    for path in (ROOT / "plugins/probe_cuda/src").rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            # A function is named in a string, as an attribute, or in an import.
            for text in (getattr(node, field, None) for field in ("value", "attr", "name")):
                if isinstance(text, str) and (name := re.match(r"(cu|nvml)[A-Z]\w*", text)):
                    made.add(name.group())
    symbols = [*(call.symbol for call in TABLE), *LINK_CALLS, *STATUS_CALLS]
    made.remove("cuModuleLoadDataEx")  # only `check --verify` calls it; tests/verify has its faults
    made.remove("nvmlSystemGetProcessName")  # a name may be hidden, so its failure is no problem
    made.remove("nvmlReturn")  # a member of a structure
    assert set(map(function_of, made)) == set(map(function_of, symbols))


def function_of(symbol):
    return re.sub(r"(_v\d|/\d+)$", "", symbol)


def machine(nvidia, on_slice=False, bad=None, **settings):
    middle = [TWIN | (bad or {}), *([TWIN | {"mig_parent": 1}] if on_slice else [])]
    return nvidia(OTHER, *middle, TWIN | {"memory_mib": 9}, **DRIVER, **settings)


@pytest.fixture
def usual(nvidia):
    """The devices of the machine with no fault."""
    if not _USUAL:
        _USUAL.update(
            {item["id"]: item for item in listing("cuda", env=machine(nvidia))["devices"]}
        )
    return _USUAL


class Trial:
    def __init__(self, nvidia, tmp_path, call, action):
        self.call, self.action = call, action
        self.folder = Path(tempfile.mkdtemp(dir=tmp_path))
        self.log = self.folder / "faults"
        fault = f"{call.symbol}:{action}"
        if call.of_driver:
            own = {"fault": call.needs}
            self.env = machine(nvidia, bad=own, fault=fault, fault_log=self.log)
        else:
            own = {"fault": f"{fault} {call.needs}", "fault_log": self.log}
            self.env = machine(nvidia, call.on_slice, own)
        # Hundreds of interpreters start here, so they share what they compile.
        self.env["PYTHONDONTWRITEBYTECODE"] = None
        self.env["PYTHONPYCACHEPREFIX"] = tmp_path.parent / "bytecode"

    def check(self, usual, timeout):
        code = PROGRAM.format(stage=self.call.stage, timeout=timeout)
        env = self.env | {"PROBECORE_DATA_DIR": self.folder / f"figures-{timeout}"}
        document = json.loads(python(code, env, timeout=600))
        assert self.call.symbol in self.log.read_text().split(), "the fault never struck"
        self._check_problems(document)
        self._check_devices(document, usual)

    def _check_problems(self, document):
        problems = [Problem(**item) for item in backend(document, "cuda")["problems"]]
        assert any(Implies.MAY_PASS in implications(item) for item in problems), problems
        expected = {"hang": {"timeout"}, "segv": {"crashed"}}.get(self.action)
        if sys.platform == "win32" and expected == {"crashed"}:
            expected.add("driver_error")  # ctypes catches a crash in NVML
        assert expected is None or expected & set(codes(document, "cuda")), problems
        named = {found for item in problems for found in re.findall(r"device (\d)", item.message)}
        assert named == {"1"} or (self.call.of_driver and not named), problems

    def _check_devices(self, document, usual):
        devices = {item["id"]: item for item in document["devices"]}
        symbol = self.call.symbol
        if symbol == "cuDeviceGetCount":  # no card can be reached without it
            assert (devices, backend(document, "cuda")["status"]) == ({}, "failed")
            return
        is_lost = symbol == "cuInit" or (
            self.call.stage == "list" and symbol.startswith("cuDevice")
        )
        assert list(devices) == (["cuda:0", "cuda:2"] if is_lost else list(usual))
        for name in ("cuda:0", "cuda:2"):
            same = ["hardware_sku", "total_memory_bytes"]
            # Only NVML, or a kernel module, has the driver's version, which is part of the class.
            if symbol not in ("nvmlInit_v2", "nvmlSystemGetDriverVersion"):
                same.append("class_id")
            assert [devices[name][key] for key in same] == [usual[name][key] for key in same]
            assert profile(document, name)["l2_cache_bytes"] == 4 << 20
            if self.call.stage == "verify":
                assert profile(document, name)["sources"]["supports_f16"] == "verified"
                assert profile(document, name)["supports_f16"]
        if self.call.stage == "judge":
            assert [len(group["measurements"]) for group in document["classes"]] == [METRICS] * 2


@pytest.mark.slow
@pytest.mark.parametrize("action", ["999", "segv"], ids=["error", "crash"])
@pytest.mark.parametrize("call", CALLS, ids=lambda call: f"{call.stage}-{call.symbol}")
def test_an_error_or_a_crash(nvidia, usual, tmp_path, call, action):
    Trial(nvidia, tmp_path, call, action).check(usual, timeout=100)


def patiently(check, on_windows=20):
    """A hang costs its whole timeout, but on a busy machine healthy cards need a long one."""
    for timeout in (on_windows,) if sys.platform == "win32" else (5, 15):
        with suppress(AssertionError, OSError):
            return check(timeout)
    return check(60)


@pytest.mark.slow
@pytest.mark.parametrize("stage", ["list", "verify", "judge"])
def test_a_hang(nvidia, usual, tmp_path, stage):
    """Each waits out its timeout, so they run side by side."""

    trials = [Trial(nvidia, tmp_path, call, "hang") for call in CALLS if call.stage == stage]
    outcomes = {}
    with ThreadPoolExecutor(9) as pool:
        for trial in trials:
            job = outcomes[trial.call.symbol] = pool.submit(patiently, partial(trial.check, usual))
            # Started all at once, they would starve each other's healthy cards of their time.
            wait_for(lambda job=job, log=trial.log: log.exists() or job.done(), seconds=600)
    assert {name: job.exception() for name, job in outcomes.items() if job.exception()} == {}


@pytest.mark.parametrize("error", [999, 15], ids=["error", "lost"])
def test_an_error_in_status_costs_that_cards_figure(nvidia, monkeypatch, error):
    env = enter(nvidia(*STATUS_CALLS.values(), {}), monkeypatch)
    inventory = probe("cuda", timeout=100)
    for card, (symbol, state) in enumerate(STATUS_CALLS.items()):
        change(env, card, fault=f"{symbol}:{error} {state.get('fault', '')}")
    with Monitor(inventory, 100) as monitor:
        *rows, healthy = monitor.read()
    assert (healthy.free_memory_bytes, healthy.problems) == (16 << 30, ())
    for symbol, row in zip(STATUS_CALLS, rows, strict=True):
        found = {problem.code: problem.message for problem in row.problems}
        if error == 15:  # the question about MIG may go unanswered, since the next one tells
            assert list(found) == ([] if symbol == "nvmlDeviceGetMigMode" else ["lost"]), symbol
            continue
        # nvidia-ml-py gives this plain name to the second version, and another to the first.
        name = f"{symbol}_v1" if symbol == "nvmlDeviceGetDriverModel" else function_of(symbol)
        assert f"{name} returned 999" in found["driver_error"], symbol
        assert "lost" not in found, symbol
        figures = [row.free_memory_bytes, row.utilization, row.temperature_c, row.power_w]
        assert figures.count(None) <= 1 or symbol == "nvmlDeviceGetUUID", symbol


@pytest.mark.slow
def test_a_crash_or_a_hang_in_status_costs_that_cards_row(nvidia, monkeypatch):
    faults = [{"fault": f"nvmlDeviceGetPowerUsage:{action}"} for action in ("segv", "hang")]
    enter(nvidia(*faults, {}), monkeypatch)
    inventory = probe("cuda", timeout=100)

    def check(timeout):
        with Monitor(inventory, timeout) as monitor:
            rows = list(monitor.read())
        crash = "driver_error" if sys.platform == "win32" else "crashed"  # ctypes catches it there
        assert [[item.code for item in row.problems] for row in rows] == [[crash], ["timeout"], []]
        assert rows[2].free_memory_bytes == 16 << 30

    patiently(check, on_windows=10)


def linked_machine(nvidia, fault):
    """The middle card takes the faulty call. Only one without links is asked if it is virtual."""
    middle = {"fault": fault} | ({} if "Virtualization" in fault else {"nvlinks": "0 switch"})
    return nvidia(OTHER | {"nvlinks": "1"}, TWIN | middle, TWIN | {"memory_mib": 9}, **DRIVER)


@pytest.mark.parametrize("symbol", [*LINK_CALLS, "nvmlDeviceGetFieldValues/165"])
def test_an_error_about_links_costs_that_cards_links(nvidia, usual, symbol):
    document = listing("cuda", env=linked_machine(nvidia, f"{symbol}:999"))
    assert ["links" in gpu["details"] for gpu in document["devices"]] == [True, False, True]
    assert class_ids(document["devices"]) == class_ids(usual.values())
    (problem,) = backend(document, "cuda")["problems"]
    assert problem["message"].startswith("NVLink of CUDA device 1 ")
    assert implications(Problem(**problem)) == Implies.MAY_PASS


@pytest.mark.parametrize("symbol", LINK_CALLS)
def test_a_crash_about_links_costs_only_links(nvidia, usual, symbol):
    document = listing("cuda", env=linked_machine(nvidia, f"{symbol}:segv"))
    assert "links" not in document["devices"][1]["details"]
    assert class_ids(document["devices"]) == class_ids(usual.values())
    (problem,) = backend(document, "cuda")["problems"]
    assert "NVLink" in problem["message"]


@pytest.mark.slow
def test_a_hang_about_the_links_of_every_card_costs_only_links(nvidia, usual):
    env = nvidia(*[OTHER] * 8, fault="nvmlDeviceGetFieldValues:hang")

    def check(timeout):
        document = listing("cuda", env=env, options=["--timeout", timeout])
        assert class_ids(document["devices"]) == [usual["cuda:0"]["class_id"]] * 8
        assert not any("links" in gpu["details"] for gpu in document["devices"])
        assert codes(document, "cuda") == ["timeout"]

    patiently(check, on_windows=40)


def class_ids(devices):
    return [gpu["class_id"] for gpu in devices]
