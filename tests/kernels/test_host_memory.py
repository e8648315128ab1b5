"""Programs on the CPU, and the memory limit of a container."""

import copy
import json

import pytest

import probecore
from machines import RECORDED, host, write
from probecore import Buffer, Program, RequiredCapabilities
from probecore._check.survey import survey
from support import cli_json

GIB = 1 << 30


def program(size, **more):
    """In buffers that any device can bind."""
    count = min(size, 1 << 27) // 4
    buffers = [Buffer(dtype="f32", count=count)] * (size // 4 // count)
    return probecore.scan(Program(workgroup_size=(64, 1, 1), buffers=buffers, **more))[0]


def container(folder, limit, integrated=True):
    document = copy.deepcopy(host("box", gpus=1, backends=["cpu", "vulkan"]))
    cpu, gpu = document["devices"]
    cpu["details"]["memory_limit_bytes"] = limit
    cpu["total_memory_bytes"] = gpu["total_memory_bytes"] = 64 * GIB
    gpu["shares_host_memory"] = integrated
    return write(folder, document)


def test_a_small_program_runs_on_the_cpu_of_an_old_snapshot():
    cpu = probecore.load(RECORDED)["cpu:0"]
    for device in (cpu, cpu.profile):
        verdict = probecore.check(program(4096), device)
        assert verdict.answer == "yes" and "workgroups" in verdict.not_checked[0]


def test_select_prefers_the_cpu_to_a_software_driver(lavapipe):
    inventory = probecore.probe(["cpu", "vulkan"])
    ranking = probecore.select(inventory, requires=program(4096))
    kinds = [choice.device.kind for choice in ranking]
    assert kinds.index("cpu") < kinds.index("software")


@pytest.mark.parametrize("field", ["largest_binding_bytes", "shared_memory_bytes"])
def test_only_its_memory_bounds_a_buffer_on_the_cpu(tmp_path, field):
    cpu = probecore.load(container(tmp_path, None))["cpu:0"]
    needs = (RequiredCapabilities(**{field: size * GIB}) for size in (20, 65))
    assert [probecore.check(item, cpu).answer for item in needs] == ["yes", "no"]


@pytest.mark.parametrize(
    ("limit", "integrated", "size", "answers"),
    [
        (4 * GIB, True, 20, ["no", "no"]),
        (4 * GIB, False, 20, ["no", "yes"]),
        (4 * GIB, True, 3, ["yes", "yes"]),
        (None, True, 20, ["yes", "yes"]),
        (99 * GIB, True, 70, ["no", "no"]),
    ],
)
def test_a_limit_binds_all_that_share_the_hosts_memory(tmp_path, limit, integrated, size, answers):
    inventory, kernel = probecore.load(container(tmp_path, limit, integrated)), program(size * GIB)
    assert [item.verdict.answer for item in survey(kernel, [("box", inventory)])] == answers
    assert len(probecore.select(inventory, requires=kernel).refused) == answers.count("no")


def test_the_limit_holds_when_the_cpu_is_left_out(tmp_path):
    buffers = [{"dtype": "f32", "count": 1 << 25}] * 160
    path = tmp_path / "big.json"
    path.write_text(json.dumps({"workgroup_size": [1, 1, 1], "buffers": buffers}))
    source = container(tmp_path, 4 * GIB)
    (result,) = cli_json("check", path, "--backend=vulkan", "--from", source, status=1)["results"]
    assert "limited to 4 GiB" in result["fixes"]["static_storage_bytes"]


def test_a_device_alone_says_that_the_limit_is_not_known(tmp_path):
    gpu = probecore.load(container(tmp_path, 4 * GIB))["vulkan:0"]
    assert "a container's memory limit" in probecore.check(program(20 * GIB), gpu).not_checked


def test_a_refusal_names_each_cause_once():
    needs = RequiredCapabilities(targets=["power9le", "neoverse_n1", "a64fx"])
    inventory = probecore.probe("cpu")
    (refused,) = probecore.select(inventory, requires=needs).refused
    assert refused.reason.startswith("it is for power9le, neoverse_n1, a64fx, but the device is ")
    assert ";" not in refused.reason
