"""A package's GPU code: which of its libraries must fit, and which are alternatives."""

import pytest

from package_builds import fatbin, libraries, said, snapshot, verdicts, wheel
from probecore._formats.libraries import family_of
from support import ROOT, cli

pytestmark = pytest.mark.linux

OLD = {"gpus": [60, 70, 80], "links": ["libcudart.so.12"]}
NEW = {"gpus": [80, 90, 120], "links": ["libcudart.so.13"]}
HOSTS = {
    "pascal": ("pascal", "535.104.05"),
    "old-ada": ("ada", "535.104.05"),
    "ada": ("ada", "580.178.04"),
    "blackwell": ("blackwell", "580.178.04"),
    "none": (None,),
}
PACKAGES = {
    "cuda13": ({"libk": NEW}, "no no yes yes no"),
    "either": ({"libk_cuda126": OLD, "libk_cuda130": NEW}, "yes yes yes yes no"),
    "both": ({"libblur": OLD, "libsharpen": NEW}, "no no yes no no"),
    "or_cpu": ({"libk_cuda130": NEW, "libk_cpu": {}}, "no no yes yes yes"),
    # As torch has them: one links the other, so they are no alternatives.
    "and_cpu": (
        {"libk_cuda": {**NEW, "links": ["libk_cpu.so"]}, "libk_cpu": {"links": NEW["links"]}},
        "no no yes yes no",
    ),
    "unnamed": ({"ops": OLD, "ops_cuda": NEW}, "no no yes no no"),
    "linked": ({"ext": {"links": ["libtkernels.so"]}, "libtkernels": NEW}, "no no yes yes no"),
    "runtime": ({"libk": {"links": NEW["links"]}}, "no no yes yes yes"),
    "optional": ({"libk": {**OLD, "size": 9999}, "libnccl": {"gpus": [90]}}, "yes yes yes no no"),
}


@pytest.fixture(scope="module")
def desk(tmp_path_factory):
    folder = tmp_path_factory.mktemp("packages")
    wheels = {
        name: wheel(folder, name, libraries(name, **kinds)) for name, (kinds, _) in PACKAGES.items()
    }
    return wheels, {name: snapshot(folder, name, *facts) for name, facts in HOSTS.items()}


@pytest.fixture(scope="module")
def found(desk):
    wheels, hosts = desk
    return verdicts(*wheels.values(), *hosts.values())


@pytest.mark.parametrize("name", PACKAGES)
def test_one_verdict_a_package_and_host(found, name):
    assert " ".join(found[name, host]["answer"] for host in HOSTS) == PACKAGES[name][1]


def test_the_answer_says_what_to_do(found):
    text = said(found["cuda13", "old-ada"])
    assert "Built for CUDA 13, which needs driver 580; this is 535.104.05." in text
    assert "Install the cu126 build, or update the driver." in text


def test_the_alternative_that_fits_is_named(found):
    assert found["either", "pascal"]["reasons"] == ["Runs on cuda:0: libk_cuda126.so."]
    assert found["either", "blackwell"]["reasons"] == ["Runs on cuda:0: libk_cuda130.so."]
    assert "no GPU, so it has only libk_cpu.so" in said(found["or_cpu", "none"])
    assert "libnccl.so" in said(found["optional", "pascal"])


@pytest.mark.slow
def test_the_package_decides_the_status_and_the_rows_stay(desk):
    wheels, hosts = desk
    result = cli("check", wheels["either"], hosts["pascal"], "--json")
    assert result.returncode == 0
    assert result.stdout.count('"member": "either/libk_cuda1') == 2
    assert cli("select", wheels["either"], hosts["pascal"]).stdout == "cuda:0\n"
    assert cli("select", wheels["both"], hosts["pascal"]).returncode == 1


def test_a_folder_of_libraries_is_one_package(desk, tmp_path):
    (tmp_path / "ops").mkdir()
    for path, data in libraries("ops", **PACKAGES["either"][0]).items():
        (tmp_path / path).write_bytes(data)
    assert verdicts(tmp_path / "ops", desk[1]["pascal"], status=0)["ops"]["version"] is None


@pytest.mark.parametrize(
    ("one", "other", "are_alternatives"),
    [
        ("b/libbitsandbytes_cuda118.so", "b/libbitsandbytes_rocm715.so", True),
        ("b/libbitsandbytes_cuda126.dll", "b/libbitsandbytes_xpu2025.dll", True),
        ("lib/cuda_v12/libggml-cuda.so", "lib/cuda_v13/libggml-cuda.so", True),
        ("libggml-cpu-haswell.so", "libggml-cpu-sse42.so", True),
        ("k/sm90/ops.abi3.so", "k/sm100/ops.abi3.so", True),
        ("faiss/_swigfaiss.abi3.so", "faiss/_swigfaiss_avx512_spr.abi3.so", True),
        ("lib/libk.so.1", "lib/glibc-hwcaps/x86-64-v3/libk.so.1", True),
        ("libtorch_cuda.so", "libtorch_cuda_linalg.so", False),
        ("libk1.so", "libk2.so", False),
        ("a/libk.so", "b/libk.so", False),
    ],
)
def test_alternatives_are_told_by_name(one, other, are_alternatives):
    assert (family_of(one) == family_of(other)) == are_alternatives


def test_an_optional_static_library_does_not_decide(desk, tmp_path):
    path = wheel(tmp_path, "compiler", {"c/libcupti_static.a": b"MZ\x90\0" + fatbin(90)})
    assert verdicts(path, desk[1]["none"], status=0)["compiler"]["answer"] == "yes"


def test_our_own_plugins_are_not_refused_for_the_kernels_that_they_measure_with(tmp_path):
    (folder := tmp_path / "wheels").mkdir()
    kernel = {"p/half.ptx": (ROOT / "tests/kernels/cuda/by_hand.ptx").read_bytes()}
    for name in ("probecore_cuda", "other"):
        wheel(folder, name, kernel, "py3-none-any")
    found = verdicts(folder, "--backend=cpu", status=1)
    assert (found["probecore_cuda"]["answer"], found["other"]["answer"]) == ("yes", "no")
