"""A wheel fits by its kernels, not by the driver. https://github.com/astral-sh/uv/issues/14742"""

import zipfile

import pytest

from support import cli, cli_json, listing, need_program, run

PASCAL = {"name": "NVIDIA GeForce GTX 1080 Ti", "cc_major": 6, "cc_minor": 1}
GB10 = {"name": "NVIDIA GB10", "cc_major": 12, "cc_minor": 1}
DRIVER = {"cuda_version": 12080, "driver_version": "572.60"}


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    (folder / "fill.cu").write_text("__global__ void fill(int *out) { *out = 1; }")
    targets = ["-gencode=arch=compute_75,code=sm_75"]
    targets += ["-gencode=arch=compute_120,code=[sm_120,compute_120]"]
    options = ["-shared", "-Xcompiler=-fPIC", "-cudart=none", "-o", "libfill.so"]
    result = run([need_program("nvcc"), *targets, *options, "fill.cu"], cwd=folder)
    assert result.returncode == 0, result.stderr
    path = folder / "fill-1.0-py3-none-linux_x86_64.whl"
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.write(folder / "libfill.so", "fill/libfill.so")
    return path


@pytest.mark.slow
def test_a_gpu_below_every_target_refuses_the_wheel(nvidia, wheel):
    result = cli("check", wheel, "--backend=cuda", env=nvidia(PASCAL, **DRIVER))
    assert result.returncode == 1
    text = " ".join(result.stdout.split())
    assert "6.1 is below every target (the lowest is 7.5)" in text


def test_a_cuda_13_wheel_is_refused_by_driver_535(nvidia, wheel):
    t4 = {"name": "Tesla T4", "cc_major": 7, "cc_minor": 5}
    env = nvidia(t4, cuda_version=12020, driver_version="535.104.05")
    result = cli("check", wheel, "--backend=cuda", env=env)
    text = " ".join(result.stdout.split())
    assert result.returncode == 1
    assert "needs driver 580; this is 535.104.05. Install the cu126 build" in text
    assert "cuda-compat-13-0" in text


def test_a_build_that_covers_the_old_gpu_is_accepted(nvidia, tmp_path):
    # nvcc 13 no longer compiles for Pascal.
    path = tmp_path / "old.ptx"
    path.write_text(".version 6.0\n.target sm_60\n.address_size 64\n.visible .entry k() { ret; }\n")
    assert cli("check", path, "--backend=cuda", env=nvidia(PASCAL, **DRIVER)).returncode == 0


def test_a_later_minor_version_runs_the_wheel(nvidia, wheel):
    """https://github.com/pytorch/pytorch/issues/164596"""
    results = cli_json("check", wheel, "--backend=cuda", env=nvidia(PASCAL, GB10))["results"]
    assert {(r["device"], r["answer"]) for r in results} == {("cuda:0", "no"), ("cuda:1", "yes")}


def test_two_gpus_have_one_driver_version_each(nvidia):
    """https://github.com/astral-sh/uv/issues/14647"""
    devices = listing("cuda", env=nvidia(PASCAL, PASCAL, **DRIVER))["devices"]
    assert [gpu["driver_version"] for gpu in devices] == ["572.60", "572.60"]
