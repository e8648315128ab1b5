"""What nvcc's options make of a library or a kernel, and what that needs."""

import re
from concurrent.futures import ThreadPoolExecutor

import pytest

from probecore import DeviceProfile, check, scan
from support import need_program, run

pytestmark = pytest.mark.linux

HEAD = ".version 8.1\n.target sm_90\n.address_size 64\n"
SOURCES = {
    "k.cu": 'extern "C" __global__ void NAME(int *p) { *p = 1; }',
    "k.ptx": HEAD + ".visible .entry k() { ret; }",
    "calls.ptx": HEAD + ".extern .func f();\n.visible .entry k() { call f, (); ret; }",
    "host.c": "int cudaFree(void *); int f(void) { return cudaFree(0); }",
    "limits.cu": """
        __constant__ float table[1000];
        struct Big { char x[8000]; };
        extern "C" __global__ void __cluster_dims__(4, 2, 1) cluster(float *p) { *p = *table; }
        extern "C" __global__ void __block_size__((96, 1, 1)) block(float *p) { *p = 1; }
        extern "C" __global__ void local(int *p) { volatile int a[500]; a[*p] = 1; *p = a[p[1]]; }
        extern "C" __global__ void big(Big b, char *p) { *p = b.x[*p]; }""",
    "loose.c": r"""
        const char *entry = "cuModuleLoadData";
        const char *ptx = ".version 8.0\n.target sm_80\n.visible .entry k() { ret; }";
        __asm__(".section .rodata\n.incbin \"k.cubin\"");""",
}
OBJECT = "nvcc -c -Xcompiler=-fPIC k.cu"
LINK = "nvcc -shared -Xcompiler=-fPIC"
BUILDS = [
    [
        f"{OBJECT} -DNAME=common -gencode=arch=compute_80,code=[sm_80,sm_90] -o common.o",
        f"{OBJECT} -DNAME=repack -arch=sm_80 -o repack.o",
        f"{OBJECT} -DNAME=apart -rdc=true -arch=sm_80 -o rdc.o",
        f"{OBJECT} -DNAME=bare -rdc=true -gencode=arch=compute_80,code=sm_80 -o cubin.o",
        "nvcc -fatbin -rdc=true -gencode=arch=compute_90,code=lto_90 k.cu -o lto.fatbin",
        "nvcc -cubin -arch=sm_90 limits.cu -Xptxas=-v",
        "ptxas -arch=sm_90 k.ptx -o k.cubin",
        "ptxas -c -arch=sm_90 k.ptx -o relocatable.cubin",
        "ptxas -c -arch=sm_90 calls.ptx -o calls.cubin",
        "cc -c -fPIC host.c",
    ],
    [
        f"{LINK} -arch=sm_80 rdc.o -o rdc.so",
        f"{LINK} -arch=sm_80 rdc.o cubin.o -o rdc-and-cubin.so",
        "nvcc -shared --no-device-link -Xlinker=-s host.o -o static.so",
        "cc -shared -fPIC loose.c -o loose.so",
        "cc -shared -Wl,-soname,libcudart.so.12 host.o -o libcudart.so",
        "cc -shared -Wl,-z,muldefs common.o common.o common.o repack.o -o modules.so",
    ],
    ["cc -shared -Wl,--no-as-needed host.o libcudart.so -o shared.so"],
]


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folder = tmp_path_factory.mktemp("linked")
    for name, text in SOURCES.items():
        (folder / name).write_text(text + "\n")

    def build(command):
        program, *arguments = command.split()
        result = run([need_program(program), *arguments], cwd=folder)
        assert result.returncode == 0, result.stderr
        return result.stderr

    with ThreadPoolExecutor(2) as pool:
        logs = [log for stage in BUILDS for log in pool.map(build, stage)]
    (folder / "log").write_text("".join(logs))
    return folder


def verdict(kernel, capability=(9, 0), cuda="13.0", **more):
    details = {"compute_capability": capability, "cuda_version": cuda, **more}
    limits = {"max_workgroup_size": (1024, 1024, 64), "max_invocations_per_workgroup": 1024}
    profile = DeviceProfile(backend="cuda", kernel_formats=("cuda",), details=details, **limits)
    return check(kernel, profile)


@pytest.mark.slow
@pytest.mark.parametrize(("file", "cuda"), [("static", 13), ("shared", 12), ("libcudart", 12)])
def test_a_library_without_device_code_needs_its_runtime(built, file, cuda):
    [library] = scan(built / f"{file}.so")
    assert (library.requires.targets, library.requires.features) == ((), {f"cuda:runtime:{cuda}"})
    answers = [verdict(library, cuda=f"{major}.0").answer for major in (cuda - 1, cuda)]
    assert answers == ["no", "yes"]


def test_a_module_whose_ptx_is_too_new_is_named(built):
    """https://github.com/vllm-project/vllm/issues/38619"""
    [library] = scan(built / "modules.so")
    assert verdict(library).answer == "yes"
    doubted = verdict(library, max_ptx_version=(8, 8))
    assert doubted.answer == "unknown"
    assert re.match(r"Its module repack at byte \d+ cannot load.* PTX 9\.", doubted.unknown[0].fix)


def test_the_driver_may_link_relocatable_ptx_again(built):
    [library] = scan(built / "rdc.so")
    verdicts = [verdict(library, card) for card in [(7, 5), (8, 6), (9, 0)]]
    assert [item.answer for item in verdicts] == ["no", "yes", "yes"]
    assert "first start is slow" in verdicts[2].notes[0]
    assert "the device link" in verdict(scan(built / "rdc.o")[0]).not_checked


def test_a_relocatable_cubin_that_lacks_nothing_loads(built):
    [kernel] = scan(built / "relocatable.cubin")
    assert verdict(kernel, (9, 0)).answer == "yes"


def test_relocatable_ptx_counts_only_if_every_object_has_it(built):
    [library] = scan(built / "rdc-and-cubin.so")
    assert library.requires.targets == ("cuda:sm80",)


@pytest.mark.parametrize(
    ("file", "answer", "words"),
    [
        ("lto.fatbin", "unknown", "LTO IR (lto_90)"),
        ("calls.cubin", "no", "It calls f, which it does not define"),
        ("calls.ptx", "no", "It calls f, which it does not define"),
    ],
)
def test_code_that_must_be_linked_is_no_yes(built, file, answer, words):
    found = verdict(scan(built / file)[0])
    assert found.answer == answer and words in str(found)


def test_an_lto_module_beside_cubins_is_named(built):
    fatbins = (built / "lto.fatbin").read_bytes()
    [library] = scan(b"MZ\x90\0" + bytes(60) + (built / "common.o").read_bytes() + fatbins)
    [item] = verdict(library).unknown
    assert "lto_90" in library.requires.targets and "LTO IR" in item.fix


def test_code_outside_any_fatbin(built):
    [library] = scan(built / "loose.so")
    assert library.requires.targets == ("cuda:sm90", "compute_80-ptx8.0")
    assert verdict(library, (7, 5)).answer == verdict(library, cuda="12.9").answer == "no"


def test_a_kernels_limits_agree_with_ptxas(built):
    log = (built / "log").read_text()
    registers = int(re.search(r"function 'block'.*?Used (\d+) registers", log, re.DOTALL)[1])
    stack = re.search(r"properties for local\s+(\d+) bytes stack", log)[1]
    found = {kernel.entry_point: kernel for kernel in scan(built / "limits.cubin")}
    expected = {
        "block": f"registers_per_block>={(registers + 7) // 8 * 8 * 128}",
        "cluster": "blocks_per_cluster>=8",
        "local": f"local_bytes_per_thread>={stack}",
        "big": "parameter_bytes>=8008",
    }
    for name, limit in expected.items():
        limits = {f"cuda:limit:{limit}", "cuda:limit:constant_bytes>=4000"}
        assert {item for item in found[name].requires.features if ":limit:" in item} == limits
        assert verdict(found[name]).answer == "yes"
    assert verdict(found["block"], limits={"registers_per_block": 512}).answer == "no"


@pytest.mark.parametrize(
    ("text", "answer"),
    [
        (".const .b8 t[65536]; .entry k() { ret; }", "yes"),
        (".const .b8 t[65536]; .const .u32 u = 1; .entry k() { ret; }", "no"),
        (".const .u32 t[] = {1, 2}; .entry k() { ret; }", "yes"),
        (".entry k() .reqnctapercluster 2, 4 { ret; }", "yes"),
        (".entry k() .reqnctapercluster 16 { ret; }", "unknown"),
        (".entry k() .reqnctapercluster 4, 4, 2 { ret; }", "no"),
        (".extern .func f(); .entry k() { ret; }", "yes"),
        (".extern .func free(); .entry k() { call free, (); }", "yes"),
    ],
)
def test_the_limits_of_ptx(text, answer):
    assert verdict(scan((HEAD + text).encode())[0]).answer == answer
