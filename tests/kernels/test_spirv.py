"""The SPIR-V scanner, against glslang, spirv-cross, spirv-tools and the validation layer."""

import glob
import json
import re
import struct
import sys
from array import array
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import probecore
from probecore import DeviceProfile, InputError, check, scan
from support import cli, need, need_program, run

KERNELS = Path(__file__).with_name("spirv")
MATMUL, QUANTISED = ((KERNELS / f"{name}.spv").read_bytes() for name in ("matmul", "quantised"))
EXTENSIONS = """
    EXT_shader_explicit_arithmetic_types EXT_shader_16bit_storage EXT_scalar_block_layout
    EXT_shader_atomic_int64 EXT_shader_atomic_float EXT_null_initializer EXT_shared_memory_block
    EXT_buffer_reference EXT_shader_subgroup_extended_types_int16 KHR_shader_subgroup_arithmetic
    KHR_shader_subgroup_clustered KHR_memory_scope_semantics NV_cooperative_matrix
"""


@pytest.fixture
def glsl(tmp_path):
    def build(declarations="", body="", target="1.2"):
        path = tmp_path / f"{len(list(tmp_path.glob('*.spv')))}.spv"
        head = "".join(f"#extension GL_{name} : enable\n" for name in EXTENSIONS.split())
        source = f"#version 450\n{head}layout(binding = 0) buffer Out {{ float o[]; }};\n"
        source += f"{declarations}\nvoid main() {{ {body} }}"
        command = [need_program("glslangValidator"), "--stdin", "-S", "comp", "-o", path]
        result = run([*command, "--target-env", f"vulkan{target}"], input=source)
        assert result.returncode == 0, result.stdout
        return path

    return build


@pytest.fixture
def assemble(tmp_path):
    def build(text):
        path = tmp_path / "assembled.spv"
        options = ["--preserve-numeric-ids", "--target-env", "spv1.3", "-o", path, "-"]
        result = run([need_program("spirv-as"), *options], input=text)
        assert result.returncode == 0, result.stderr
        return path.read_bytes()

    return build


def needs(source, **constants):
    (kernel,) = scan(source, constants=constants)
    return kernel.requires


def named(requires, prefix):
    return {each.removeprefix(prefix) for each in requires.features if each.startswith(prefix)}


def module(*instructions, version=0x10000):
    """A compute module of id 1, with more declarations, each given as an opcode and operands."""
    entry = [(15, 5, 1, ord("m")), (16, 1, 17, 1, 1, 1)]
    words = [0x07230203, version, 0, 100, 0]
    for op, *operands in (*entry, *instructions, (54, 2, 1, 0, 3), (56,)):
        words += [(len(operands) + 1) << 16 | op, *operands]
    return struct.pack(f"<{len(words)}I", *words)


def device(requires, **details):
    """One that has all that `requires` asks for, but for what `details` decide."""
    return DeviceProfile(
        backend="vulkan",
        kernel_formats=("spirv",),
        supports_f16=True,
        supports_tensor_cores=True,
        max_workgroup_size=(1024, 1024, 64),
        max_invocations_per_workgroup=1024,
        subgroup_sizes=(32,),
        features=requires.features,
        details=details,
    )


def test_declarations_agree_with_spirv_dis(glsl):
    body = "o[0] = float(subgroupAdd(double(o[1]))) + float(int64_t(o[2]) * h);"
    path = glsl("layout(binding = 1) buffer H { int8_t h; };", body, "1.1")
    text, found = run([need_program("spirv-dis"), path]).stdout, needs(path)
    assert named(found, "spirv:capability:") == set(re.findall(r"OpCapability (\w+)", text))
    assert named(found, "spirv:extension:") == set(re.findall(r'OpExtension "(\w+)', text)) != set()
    assert named(found, "spirv:version:") == set(re.findall(r"Version: (\S+)", text))
    assert (found.f64, found.int64, found.subgroup_ops, found.f16) == (True, True, True, False)


def test_16_bit_storage_is_not_f16(glsl):
    halves = "layout(binding = 1) buffer H { float16_t h; };"
    assert not needs(glsl(halves, "o[0] = float(h);")).f16
    assert needs(glsl(halves, "o[0] = float(h * h);")).f16


@pytest.mark.parametrize("target", ["1.0", "1.2"])
@pytest.mark.parametrize(
    "members",
    [
        "vec3 v[5]; float tail;",
        "mat3 m[2]; layout(row_major) mat2x4 tail;",
        "S s[3][2]; dvec3 tail;",
        "uvec2 head; float tail[];",
    ],
)
def test_sizes_agree_with_spirv_cross(glsl, members, target):
    path = glsl(
        f"""layout(local_size_x = 4, local_size_y = 3, local_size_z = 2) in;
        struct S {{ float a; vec3 b; }};
        layout(binding = 1) buffer B {{ float first; {members} }};
        layout(binding = 2) uniform U {{ float u[7]; mat2 um; }};""",
        "first = u[1];",
        target,
    )
    reflected, found = run([need_program("spirv-cross"), path, "--reflect"]), needs(path)
    reflected = json.loads(reflected.stdout)
    sizes = [buffer["block_size"] for buffer in reflected["ssbos"]]
    assert (found.static_storage_bytes, found.largest_binding_bytes) == (sum(sizes), max(sizes))
    assert list(found.max_workgroup_size) == reflected["entryPoints"][0]["workgroup_size"]
    uniform = reflected["ubos"][0]["block_size"]
    assert named(found, "vulkan:") == {f"uniform_buffer_bytes:{uniform}"}


def test_views_of_a_binding_count_once_and_an_array_of_buffers_counts_each(glsl):
    declarations = """
        layout(binding = 1) buffer A { float a[10]; };
        layout(binding = 1) buffer B { vec4 b[10]; };
        layout(binding = 2) buffer C { float c[25]; } many[3];"""
    found = needs(glsl(declarations, "a[0] = b[0].x + many[1].c[0];"))
    assert (found.static_storage_bytes, found.largest_binding_bytes) == (460, 160)


def test_a_struct_that_points_to_itself_has_a_size(glsl):
    declarations = """layout(buffer_reference) buffer Node;
        layout(buffer_reference) buffer Node { Node next; float value; };
        layout(push_constant) uniform P { float scale; Node head; };"""
    found = needs(glsl(declarations, "o[0] = head.next.value;"))
    assert "vulkan:push_constant_bytes:16" in found.features and not found.unresolved


@pytest.mark.parametrize(
    ("declarations", "use", "size"),
    [
        ("shared bool s[10];", "s[0]", 40),
        ("shared vec3 s[10];", "s[0].x", 160),
        ("shared mat3 s;", "s[0].x", 48),
        ("shared float16_t s[3][5];", "s[0][0]", 30),
        ("struct S { vec3 a; float b; float c; }; shared S s[2];", "s[0].b", 64),
        ("shared float a; shared vec4 b; shared float idle[99];", "a + b.x", 32),
        ("shared A { float a[8]; }; shared B { vec3 b[4]; };", "a[0] + b[0].x", 60),
    ],
)
def test_workgroup_memory_counts_padding(glsl, declarations, use, size):
    assert needs(glsl(declarations, f"o[0] = float({use});")).shared_memory_bytes == size


def test_each_entry_point_has_what_it_reaches(assemble):
    kernels = scan(assemble((KERNELS / "two_entries.spvasm").read_text()))
    assert [
        (each.entry_point, each.requires.max_workgroup_size, each.requires.shared_memory_bytes)
        for each in kernels
    ] == [("small", (2, 3, 4), 4), ("large", (64, 1, 1), 404), ("vertex", (0, 0, 0), 0)]


@pytest.mark.parametrize("target", ["1.0", "1.3"])
def test_a_name_sets_every_constant_of_its_id(glsl, target):
    declarations = """layout(local_size_x_id = 7, local_size_y = 2) in;
        layout(constant_id = 7) const uint BLOCK = 32;
        shared float s[BLOCK + gl_WorkGroupSize.x];"""
    path = glsl(declarations, "o[0] = s[0];", target)
    assert needs(path).max_workgroup_size == (1, 2, 1)
    found = needs(path, BLOCK=64)
    assert found == needs(path, **{"7": "0x40"})
    assert (found.max_workgroup_size, found.shared_memory_bytes) == ((64, 2, 1), 512)
    assert ("vulkan:feature:maintenance4" in found.features) == (target == "1.3")
    assert "--set" in needs(path, BLOCK=0).unresolved[0]


def test_the_built_in_wins_over_the_execution_mode():
    size = [(71, 12, 11, 25), (21, 9, 32, 0), (23, 10, 9, 3), (43, 9, 11, 5)]
    assert needs(module(*size, (44, 10, 12, 11, 11, 11))).max_workgroup_size == (5, 5, 5)


@pytest.mark.parametrize(("a", "b"), [(-7, 2), (13, 5), (6, 6)])
def test_constant_expressions_agree_with_the_compiler(glsl, a, b):
    expressions = [f"A {op} B" for op in ("+", "-", "*", "/", "&", "|", "^", "<<", ">>")]
    expressions += [f"int(uint(A) {op} uint(B)) & 63" for op in ("/", "%", ">>")]
    expressions += ["-A", "~A", "(A + 20) % B", "ivec3(A, B, 3).zx.y", "(ivec2(A, B) * 3).y"]
    tests = [f"{t}(A) {op} {t}(B)" for t in ("int", "uint") for op in ("<", "<=", ">", ">=", "==")]
    tests += ["A != B", "!(A < B)", "A < B && B > 2", "A < B || B > 5", "(A < B) != (B > 2)"]
    expressions += [f"{test} ? {10 + index} : 0" for index, test in enumerate(tests)]
    arrays = "".join(f"shared int s{i}[100 + ({each})];" for i, each in enumerate(expressions))
    body = "".join(f"s{i}[0] = 1;" for i in range(len(expressions)))
    folded = needs(glsl(f"const int A = {a}; const int B = {b}; {arrays}", body))
    constants = "layout(constant_id = 0) const int A = 1; layout(constant_id = 1) const int B = 1;"
    found = needs(glsl(constants + arrays, body), A=a, B=b)
    assert (found.shared_memory_bytes, found.unresolved) == (folded.shared_memory_bytes, ())


def test_a_division_by_zero_is_unresolved(glsl):
    path = glsl("layout(constant_id = 0) const int A = 0; shared int s[8 / (A + 1)];", "s[0] = 1;")
    assert "workgroup variable" in needs(path, A=-1).unresolved[0]


@pytest.mark.parametrize(
    "constants", [{"M": 1.5}, {"M": 1 << 31}, {"0": -1}, {"M": "nan"}, {"Q": 1}]
)
def test_a_value_that_fits_no_constant_is_refused(constants):
    with pytest.raises(InputError, match="constant"):
        needs(MATMUL, **constants)


@pytest.mark.parametrize(
    ("declarations", "body", "feature"),
    [
        ("shared float s;", "atomicAdd(s, 1.0);", "shaderSharedFloat32AtomicAdd"),
        ("", "atomicAdd(o[0], 1.0);", "shaderBufferFloat32AtomicAdd"),
        ("", "atomicExchange(o[0], 1.0);", "shaderBufferFloat32Atomics"),
        ("shared int64_t s;", "atomicMax(s, 1l);", "shaderSharedInt64Atomics"),
        ("shared int s;", "atomicMax(s, subgroupAdd(1));", None),
        ("", "o[0] = float(subgroupAdd(int16_t(o[1])));", "shaderSubgroupExtendedTypes"),
        ("shared int s = {};", "s++;", "shaderZeroInitializeWorkgroupMemory"),
        ("layout(binding = 1, scalar) buffer B { vec3 v[]; };", "v[0].x++;", "scalarBlockLayout"),
        ("layout(binding = 1, scalar) buffer B { float f; vec3 v; };", "v.x++;", None),
    ],
)
def test_features_follow_from_use(glsl, declarations, body, feature):
    assert named(needs(glsl(declarations, body)), "vulkan:feature:") == {feature} - {None}


def test_shapes_carry_signs_saturation_and_lone_types():
    assert {each for each in named(needs(QUANTISED), "vulkan:") if "feature" not in each} == {
        "cooperative_matrix:16x8x32:i8,u8,i32,i32:subgroup:saturating",
        "matrix_type:accumulator:16x4:f32:subgroup",
        "cooperative_vector:i8,i8,i8,i32,i32:transpose",
        "cooperative_vector:i8,i8,i8,any,i32",
        "full_subgroups:32",
    }


SHAPE = {
    "m": 16,
    "n": 8,
    "k": 32,
    "a": 0,
    "b": 0,
    "c": 1,
    "result": 1,
    "saturating": False,
    "scope": 3,
}


@pytest.mark.parametrize(
    ("shapes", "flexible", "answer"),
    [
        ([SHAPE], False, "yes"),
        ([SHAPE | {"n": 32, "k": 8}], False, "no"),
        ([SHAPE | {"result": 0}, SHAPE | {"scope": 2}, SHAPE | {"saturating": True}], False, "no"),
        ([], True, "unknown"),
        (None, False, "unknown"),
    ],
)
def test_a_product_needs_a_listed_shape(shapes, flexible, answer):
    found, envelope = needs(MATMUL, M=16, K=32), {"cooperative_matrix": shapes}
    profile = device(found, vulkan_envelope=envelope, flexible_matrix_dimensions=flexible)
    assert found.tensor_ops and check(found, profile).answer == answer


def test_lone_types_vectors_and_whole_subgroups_are_checked():
    def missing(found, matrices, vectors=()):
        envelope = {"cooperative_matrix": matrices, "cooperative_vector": vectors}
        return {each.name for each in check(found, device(found, vulkan_envelope=envelope)).missing}

    matrices = [SHAPE | {"a": 3, "b": 7, "c": 5, "result": 5, "saturating": True}, SHAPE | {"n": 4}]
    vector = {
        "input": 3,
        "input_interpretation": 3,
        "matrix_interpretation": 3,
        "bias_interpretation": 5,
    }
    vector |= {"result": 5, "transpose": True}
    assert missing(needs(QUANTISED), matrices, [vector]) == set()
    lacking = missing(needs(QUANTISED), matrices[:1], [vector | {"transpose": False}])
    assert lacking == {"matrix_type", "cooperative_vector"}
    assert missing(needs(MATMUL, M=16, K=32, **{"0": 48}), [SHAPE]) == {"full_subgroups"}


def test_an_unlisted_nv_shape_is_unknown(glsl):
    body = "fcoopmatNV<16, gl_ScopeSubgroup, 8, 8> m; m = coopMatMulAddNV(m, m, m);"
    found = needs(glsl("", body))
    verdict = check(found, device(found, vulkan_envelope={"cooperative_matrix": []}))
    assert [each.required for each in verdict.unknown] == ["8x8x8:f16,f16,f16,f16:subgroup"]
    assert not verdict.missing


@pytest.mark.parametrize(
    ("capability", "name", "answer"),
    [(6, "Kernel", "no"), (4433, "StorageBuffer16BitAccess", "no"), (99999, "99999", "unknown")],
)
def test_capabilities_that_a_device_does_not_list(capability, name, answer):
    found = needs(module((17, capability)))
    assert named(found, "spirv:capability:") == {name}
    assert check(found, device(needs(module()))).answer == answer


def test_a_newer_version_names_the_newest_accepted():
    (item,) = check(needs(module(version=0x10600)), device(needs(module()))).missing
    assert (item.required, item.available) == ("1.6", "1.0")


@pytest.mark.slow
def test_verdicts_agree_with_the_validation_layer(glsl, lavapipe):
    need(glob.glob("/usr/share/vulkan/explicit_layer.d/*validation*"), "the validation layer")
    gpu = probecore.probe("vulkan")["vulkan:0"]
    words, most = gpu.profile.max_shared_memory_bytes // 4, gpu.profile.max_workgroup_size[0]
    cases = [
        *[(f"shared {kind} s[{words + more}];", "o[0] = float(s[uint(o[1])]);")
          for kind in ("float", "bool") for more in (0, 1)],
        *[(f"layout(local_size_x = {most}, local_size_y = {y}) in;", "") for y in (1, 2)],
        *[(f"layout(push_constant) uniform P {{ float p[{n}]; }};", "o[0] = p[uint(o[1])];")
          for n in (32, 1024)],
        ("", "o[0] = float(double(o[1]) * double(float16_t(o[2]) * 2.0hf));"),
        ("", "o[0] = float(subgroupAdd(int16_t(o[1])));"),
        ("", "o[0] = subgroupClusteredAdd(o[1], 2);"),
        ("shared float s;", "o[0] = atomicAdd(s, 1.0);"),
        ("shared double s;", "o[0] = float(atomicAdd(s, 1.0lf));"),
        ("shared int64_t s;", "o[0] = float(atomicAdd(s, 1l));"),
        ("shared float s = {};", "o[0] = s;"),
        ("shared B { float s; };", "o[0] = s;"),
        ("layout(binding = 1, scalar) buffer B { vec3 v[]; };", "v[1].x++;"),
    ]  # fmt: skip
    paths = [glsl(*case) for case in cases] + [glsl("layout(local_size_x = 8) in;", "", "1.3")]
    layer = {"VK_INSTANCE_LAYERS": "VK_LAYER_KHRONOS_validation"}
    result = run([sys.executable, KERNELS / "create_pipelines.py", *paths], layer)
    assert result.returncode == 0, result.stdout + result.stderr
    reports = result.stdout.split("--- done")[:-1]
    expected = ["no" if "Validation Error" in report else "yes" for report in reports]
    assert [check(needs(path), gpu).answer for path in paths] == expected, result.stdout
    assert expected[:8] == ["yes", "no"] * 4


def test_both_byte_orders_read_alike():
    words = array("I", QUANTISED)
    words.byteswap()
    assert scan(words.tobytes()) == scan(QUANTISED)


def test_every_truncation_is_refused(assemble):
    data = assemble((KERNELS / "two_entries.spvasm").read_text())
    for length in range(4, len(data)):
        with pytest.raises(InputError, match=r"truncated.*\(at byte \d+\)$"):
            scan(data[:length])


HUGE = [(21, 9, 32, 0), (43, 9, 10, 0xFFFFFFFF), (28, 11, 9, 10), (28, 12, 11, 10)]


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (module(version=0x20000), "not a version.*at byte 4"),
        (module() + bytes(4), "has 0 words"),
        (module((21, 9)), "needs at least 4"),
        (module((21, 9, 0, 0)), "0 bits"),
        (module((10, 0x41414141)), "string has no end"),
        (module((10, 0x417C41)), "not the name of an extension"),
        (module(*HUGE), "limit of 2\\^60"),
        (module(*[(17, 1)] * 513), "limit of 512 capabilities"),
        (module(*[(15, 5, 1, 0)] * 4096), "limit of 4096 entry points"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_absurd_modules_are_refused(data, cause):
    with pytest.raises(InputError, match=cause):
        scan(data)


def test_deep_types_need_no_recursion():
    nested = [(30, index + 1, index) for index in range(9, 20_000)]
    assert needs(module((21, 9, 32, 0), *nested)).workgroup_invocations == 1


def test_the_command_names_the_file_and_the_position(tmp_path):
    (tmp_path / "cut.spv").write_bytes(MATMUL[:-4])
    result = cli("scan", tmp_path / "cut.spv")
    assert result.returncode == 2 and "cut.spv: the module is truncated" in result.stderr
    assert result.stderr.endswith(f"(at byte {len(MATMUL) - 4})\n")


@settings(derandomize=True, max_examples=300, deadline=None, database=None)
@given(st.sampled_from([MATMUL, QUANTISED]), st.data())
def test_a_damaged_module_is_checked_or_refused(original, data):
    words = array("I", original)
    values = st.integers(0, 80) | st.integers(0, 0xFFFFFFFF)
    for place, value in data.draw(st.lists(st.tuples(st.integers(1, len(words) - 1), values))):
        words[place] = value
    try:
        kernels, refusal = scan(words.tobytes()), None
    except InputError as error:
        kernels, refusal = [], str(error)
    assert refusal is None or "(at byte " in refusal
    assert not any(check(kernel, DeviceProfile(backend="vulkan")) for kernel in kernels)


@pytest.mark.parametrize(
    ("step", "component", "answer"), [(4, 0, "unknown"), (16, 0, "no"), (4, 3, "no")]
)
def test_flexible_dimensions_allow_only_multiples_of_their_granularity(step, component, answer):
    granularity = {"m": step, "n": step, "k": step, "a": component, "b": component, "c": 1}
    profile = probecore.DeviceProfile(
        backend="vulkan",
        details={
            "vulkan_envelope": {"cooperative_matrix": []},
            "flexible_matrix_dimensions": True,
            "flexible_matrix_shapes": [{**granularity, "result": 1, "scope": 3}],
        },
    )
    features = {"vulkan:cooperative_matrix:8x8x8:f16,f16,f32,f32:subgroup"}
    assert (
        probecore.check(probecore.RequiredCapabilities(features=features), profile).answer == answer
    )


@pytest.mark.parametrize(("limit", "answer"), [(10, "yes"), (5, "no"), (None, "unknown")])
@pytest.mark.parametrize(
    ("layout", "kind", "count"),
    [("set = 9", "descriptor_sets", 10), ("set = 1", "storage_buffers", 6)],
)
def test_descriptor_counts_above_the_guaranteed_ones(glsl, layout, kind, count, limit, answer):
    copies = 5 if kind == "storage_buffers" else 1
    declaration = f"layout({layout}, binding = 1) buffer B {{ float v[]; }} b[{copies}];"
    found = needs(glsl(declaration, "o[0] = b[0].v[0];"))
    assert named(found, "vulkan:") == {f"{kind}:{count}"}
    assert check(found, device(found, **{f"max_{kind}": limit})).answer == answer


def test_opengls_loose_uniforms_are_refused(tmp_path, glsl):
    source = tmp_path / "gl.comp"
    source.write_text(
        "#version 450\nlayout(local_size_x = 1) in; layout(location = 0) uniform float scale;\n"
        "layout(binding = 0) buffer O { float o; }; void main() { o = scale; }"
    )
    run([need_program("glslangValidator"), "-G", source, "-o", tmp_path / "gl.spv"])
    assert "spirv:loose_uniforms" in needs(tmp_path / "gl.spv").features
    image = "layout(binding = 1, r32f) uniform image2D i[2];"
    assert (
        "spirv:loose_uniforms"
        not in needs(glsl(image, "o[0] = imageLoad(i[0], ivec2(0)).x;")).features
    )
