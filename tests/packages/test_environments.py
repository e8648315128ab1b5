"""Environments that a real installer has filled."""

import json
import os
import shutil
import sys
import sysconfig
from pathlib import Path

import pytest

from package_builds import libraries, library, said, snapshot, tool, verdicts, wheel
from support import cli, cli_json, need, run

pytestmark = pytest.mark.linux

TAG = "py3-none-linux_x86_64"
TRAP = b"import os; open(os.path.dirname(__file__) + '/ran', 'w')"
BESIDE = {"options": ["-Wl,-rpath,$ORIGIN/../blas"]}
LARGE = {"size": 99_999}
H100 = {"name": "NVIDIA H100", "cc_major": 9, "cc_minor": 0}


@pytest.fixture(scope="module")
def venv(tmp_path_factory):
    folder = tmp_path_factory.mktemp("environment")
    packages = {
        "blas": libraries("blas", libblas9={"gpus": [90]}, libunused={"gpus": [80]}),
        "my_app": libraries("my_app", libapp={"links": ["libblas9.so"], **BESIDE}),
        "cuda13": libraries("cuda13", libk={"gpus": [90], "links": ["libcudart.so.13"]}),
        "runtime": {"runtime/libcudart.so.13": library("libcudart.so.13")},
        "broken": libraries("broken", libk={"links": ["libgone.so.4"]}),
        "plug_in": libraries("plug_in", libk=LARGE, libextra={"links": ["libgone.so.4"]}),
        "optional": libraries("optional", libk=LARGE, libextra={"links": ["libnvinfer.so.10"]}),
        # As in numba, the part that lacks a library is the largest, but not most of it.
        "pools": libraries(
            "pools", liba={}, libb={}, libd={"links": ["libtbb.so.99"], "size": 999}
        ),
        "system": libraries("system", libk={"links": ["libz.so.1"]}),
        "driver": libraries("driver", libk={"links": ["libcuda.so.1"]}),
        "slimmed": libraries("slimmed", libk={}),
        "pure": {},
    }
    wheels = [
        wheel(folder, name, {**members, f"{name}/__init__.py": TRAP}, TAG)
        for name, members in packages.items()
    ]
    uv = Path(sysconfig.get_path("scripts"), "uv")
    tool(sys.executable, "-m", "venv", "--without-pip", folder / "venv")
    tool(str(uv), "pip", "install", "--offline", "--no-cache", "-p", folder / "venv", *wheels)
    next(folder.glob("venv/lib/*/site-packages/slimmed/libk.so")).unlink()
    return folder / "venv"


@pytest.fixture
def site(venv):
    return next(venv.glob("lib/*/site-packages"))


@pytest.mark.slow
def test_each_package_gets_a_verdict_and_none_is_run(venv, site, nvidia):
    found = verdicts(venv, "--backend=cuda", env=nvidia(H100, cuda_version=13000), status=1)
    assert {name: record["answer"] for name, record in found.items()} == {
        **dict.fromkeys(["my_app", "cuda13", "runtime", "system", "pure"], "yes"),
        **dict.fromkeys(["optional", "pools", "driver"], "yes"),
        **dict.fromkeys(["blas", "broken"], "no"),
        **dict.fromkeys(["plug_in", "slimmed"], "unknown"),
    }
    assert "libgone.so.4, which neither a package nor the system has" in said(found["broken"])
    assert "libnvinfer.so.10" in said(found["optional"])
    assert "slimmed/libk.so" in said(found["slimmed"])
    assert not list(site.glob("*/ran"))


def test_the_real_loader_agrees(site):
    def loads(path):
        return (
            run([sys.executable, "-c", f"import ctypes; ctypes.CDLL('{site / path}')"]).returncode
            == 0
        )

    paths = ["my_app/libapp.so", "system/libk.so", "broken/libk.so", "plug_in/libextra.so"]
    assert list(map(loads, paths)) == [True, True, False, False]


def test_another_machine_may_have_the_library(site, tmp_path):
    found = verdicts(site, snapshot(tmp_path, "node", "hopper"))
    assert found["broken"]["answer"] == "yes"
    assert "libraries that it links from elsewhere" in found["broken"]["not_checked"]


@pytest.mark.slow
def test_installed_follows_links_into_other_packages(site, tmp_path):
    def check(card, status):
        source = snapshot(tmp_path, card, card)
        return verdicts("--installed", "My-App", source, env={"PYTHONPATH": site}, status=status)

    assert list(check("hopper", 0)) == ["my_app"]
    assert "libblas9.so (of blas) on cuda:0" in said(check("ada", 1)["my_app"])


def test_a_name_that_is_not_installed(site):
    result = cli("check", "--installed", "my_ap", env={"PYTHONPATH": site})
    assert result.returncode == 2 and "Did you mean my_app" in result.stderr
    result = cli("check")
    assert result.returncode == 2 and "--installed" in result.stderr


@pytest.mark.slow
def test_doctor_has_a_line_for_each_gpu_package(site, nvidia):
    env = {**nvidia(H100, cuda_version=12020, driver_version="535.104.05"), "PYTHONPATH": site}
    lines = cli("doctor", "--backend=cuda", env=env).stdout.splitlines()
    (line,) = (line for line in lines if line.startswith("- `cuda13 1.0`: no"))
    assert "needs driver 580; this is 535.104.05. Install the cu126 build" in line
    assert any(line.startswith("- `slimmed 1.0`: unknown") for line in lines)
    assert len(lines) < 60 and not any("`pure" in line for line in lines)
    report = cli_json("doctor", "--backend=cuda", env=env)
    assert {"name": "my_app", "answer": "yes"}.items() <= next(
        item for item in report["packages"] if item["name"] == "my_app"
    ).items()


def test_a_damaged_library_or_record_costs_only_its_package(site, tmp_path):
    copy = Path(shutil.copytree(site, tmp_path / "deep/down/site"))
    os.truncate(copy / "system/libk.so", 3000)
    (copy / "pure-1.0.dist-info/RECORD").write_bytes(b"x" * 200_000)
    (copy / "my_app-1.0.dist-info/RECORD").unlink()
    result = cli("check", tmp_path / "deep", snapshot(tmp_path, "node", "ada"), "--json")
    answers = {item["name"]: item["answer"] for item in json.loads(result.stdout)["packages"]}
    assert (answers["system"], answers["my_app"], answers["optional"]) == ("unknown", "no", "yes")
    assert result.returncode == 2
    assert "libk.so: the ELF file is truncated" in result.stderr and "pure-1.0" in result.stderr


@pytest.mark.slow
def test_a_real_conda_environment():
    prefix = Path(need(os.environ.get("TEST_MESA_PREFIX"), "the conda environment of .ci/run"))
    found = verdicts(prefix, "--backend=cpu")
    assert len(found) == len(list(prefix.glob("conda-meta/*.json")))
    assert found["glslang"]["answer"] == found["spirv-tools"]["answer"] == "yes"


def test_the_drivers_library_must_be_there_too(site):
    loads = (
        run([sys.executable, "-c", "import ctypes; ctypes.CDLL('libcuda.so.1')"]).returncode == 0
    )
    found = verdicts("--installed=driver", "--backend=cpu", env={"PYTHONPATH": site})
    assert found["driver"]["answer"] == ("yes" if loads else "no")


def test_what_lies_beside_the_packages_is_checked_too(tmp_path):
    folder = tmp_path / "app"
    shutil.unpack_archive(wheel(tmp_path, "tiny", {"tiny.py": b""}, TAG), folder, "zip")
    (folder / "native").mkdir()
    (folder / "native/libk.so").write_bytes(library("libk.so", gpus=[90]))
    wheel(folder, "other", {}, "py3-none-win_amd64")
    found = verdicts(folder, snapshot(tmp_path, "node", "ada"), status=1)
    answers = {name: record["answer"] for name, record in found.items()}
    assert answers == {"tiny": "yes", "app": "no", "other": "no"}
