"""Images, stages, float controls, layouts, guaranteed limits and default constants of SPIR-V."""

import functools
import glob
import itertools
import json
import re
import sys
from pathlib import Path

import msgspec
import pytest

import probecore
from machines import RECORDED
from probecore import DeviceProfile, RequiredCapabilities, check, scan
from reports import real_report
from support import need, need_program, reference_data, run

KERNELS = Path(__file__).with_name("spirv")
EXTENSIONS = """
    EXT_shader_explicit_arithmetic_types EXT_scalar_block_layout EXT_buffer_reference
    EXT_samplerless_texture_functions KHR_shader_subgroup_arithmetic KHR_shader_subgroup_quad
    EXT_spirv_intrinsics EXT_shader_realtime_clock ARB_shader_clock
"""
OUT = "layout(binding = 0) buffer Out { float o[]; };"
N = "layout(constant_id = 0) const uint N = 8;"
FLOAT_MODES = {"DenormPreserve": 4459, "DenormFlushToZero": 4460, "RoundingModeRTE": 4462}
FLOAT_MODES |= {"SignedZeroInfNanPreserve": 4461, "RoundingModeRTZ": 4463}


@pytest.fixture(scope="module")
def glsl(tmp_path_factory):
    folder, numbers = tmp_path_factory.mktemp("modules"), itertools.count()

    def build(declarations="", body="", stage="comp", target="1.2"):
        path = folder / f"{next(numbers)}.spv"
        names = EXTENSIONS.split() + ["EXT_mesh_shader"] * (stage in ("mesh", "task"))
        head = "".join(f"#extension GL_{name} : enable\n" for name in names)
        out = OUT if stage == "comp" else ""
        source = f"#version 460\n{head}{out}{declarations}\nvoid main() {{ {body} }}"
        command = [need_program("glslangValidator"), "--stdin", "-S", stage, "-o", path]
        result = run([*command, "--target-env", f"vulkan{target}"], input=source)
        assert result.returncode == 0, result.stdout
        return path

    return build


def needs(source, **constants):
    (kernel,) = scan(source, constants=constants)
    return kernel.requires


def of_vulkan(requires):
    found = {name.removeprefix("vulkan:") for name in requires.features if "vulkan:" in name}
    return {name for name in found if "_bytes:" not in name}


@functools.cache
def recorded(name):
    (device,) = probecore.load(reference_data("vulkan") / f"gpuinfo-{name}.json")
    return device


@pytest.fixture(scope="module")
def reported(tmp_path_factory):
    folder = tmp_path_factory.mktemp("reports")
    return functools.cache(lambda number: probecore.load(real_report(number, folder)).devices[0])


def asking(feature, device):
    return check(RequiredCapabilities(features={feature}), device).answer


def float_modes(*modes):
    """Each is a name and a width. A mode's capability has its number plus five."""
    return "".join(
        f'spirv_execution_mode(extensions = ["SPV_KHR_float_controls"], '
        f"capabilities = [{FLOAT_MODES[name] + 5}], {FLOAT_MODES[name]}, {width});"
        for name, width in modes
    )


@pytest.mark.slow
def test_verdicts_agree_with_the_validation_layer(glsl, lavapipe):
    need(glob.glob("/usr/share/vulkan/explicit_layer.d/*validation*"), "the validation layer")
    gpu = probecore.probe("vulkan")["vulkan:0"]
    limits = gpu.profile.details["limits"]
    sampled, stored = "maxPerStageDescriptorSampledImages", "maxPerStageDescriptorStorageImages"
    limits = {**limits, sampled: min(limits[sampled], limits["maxPerStageResources"] - 1)}
    arrays = [
        ("", "texture2D", "textureSize(a[0], 0).x", sampled),
        ("", "samplerBuffer", "textureSize(a[0])", sampled),
        ("", "sampler2D", "textureSize(a[0], 0).x", "maxPerStageDescriptorSamplers"),
        (", r32f", "image2D", "imageSize(a[0]).x", stored),
        (", r32f", "imageBuffer", "imageSize(a[0])", stored),
    ]
    sampler = "layout(binding = 1) uniform sampler2D s;"
    pairs = [
        *[(f"layout(binding = 1{form}) uniform {kind} a[{limits[name] + more}];", f"o[0] = {use};")
          for form, kind, use, name in arrays for more in (0, 1)],
        *[(sampler, f"o[0] = textureGatherOffset(s, vec2(0), ivec2(0, {offset})).x;")
          for offset in (limits["maxTexelGatherOffset"], limits["minTexelGatherOffset"] - 1)],
        *[(f"layout(location = {at}) out vec4 v;", "v = vec4(1);", "vert")
          for at in (20, limits["maxVertexOutputComponents"] // 4)],
        *[("", f"gl_Position = vec4({value});", "vert") for value in ("1", "subgroupAdd(1)")],
    ]  # fmt: skip
    modes = [(float_modes((name, width)), "") for name in FLOAT_MODES for width in (16, 32, 64)]
    paths = [glsl(*case) for case in pairs + modes]
    for path in paths[: len(pairs)]:
        run([need_program("spirv-cross"), path, "--reflect", "--output", path.with_suffix(".json")])
    layer = {"VK_INSTANCE_LAYERS": "VK_LAYER_KHRONOS_validation"}
    result = run([sys.executable, KERNELS / "create_pipelines.py", *paths], layer)
    assert result.returncode == 0, result.stdout + result.stderr
    reports = result.stdout.split("--- done")[:-1]
    expected = ["no" if "Validation Error" in report else "yes" for report in reports]
    assert [check(needs(path), gpu).answer for path in paths] == expected, result.stdout
    assert expected[: len(pairs)] == ["yes", "no"] * (len(pairs) // 2)
    assert set(expected[len(pairs) :]) == {"yes", "no"}


@pytest.mark.parametrize("layout", ["std140", "std430", "scalar"])
@pytest.mark.parametrize(
    "members",
    ["float a[4];", "vec4 a[4];", "mat2 a;", "S a;", "S a; float b;", "vec3 a[2]; mat4 b;"],
)
def test_uniform_layouts_agree_with_spirv_val(glsl, layout, members):
    block = f"layout(binding = 1, {layout}) uniform U {{ vec4 first; {members} }};"
    path = glsl(f"struct S {{ float x; }}; {block}", "o[0] = first.x;")
    ladder = {
        "": set(),
        "--uniform-buffer-standard-layout": {
            "feature:uniformBufferStandardLayout|vulkan:feature:scalarBlockLayout"
        },
        "--scalar-block-layout": {"feature:scalarBlockLayout"},
    }
    command = [need_program("spirv-val"), "--target-env", "vulkan1.2", path]
    least = next(flag for flag in ladder if run([*command, *flag.split()]).returncode == 0)
    assert of_vulkan(needs(path)) == ladder[least]


MESH = "layout(triangles, max_vertices = 256, max_primitives = 256) out;"
PAYLOAD = "taskPayloadSharedEXT float p[5000];"


@pytest.mark.parametrize(
    ("declarations", "body", "stage", "expected"),
    [
        ("", "o[0] = clockRealtime2x32EXT().x;", "comp", "feature:shaderDeviceClock"),
        ("", "o[0] = clock2x32ARB().x;", "comp", "feature:shaderSubgroupClock"),
        ("layout(binding = 1, rg16f) uniform image2D i; layout(binding = 2, rgba8) uniform image2D"
         " j; layout(binding = 3, r8) uniform imageBuffer k, unused;",
         "o[0] = imageSize(i).x + imageSize(j).x + imageSize(k);", "comp",
         "storage_image:Rg16f storage_texel_buffer:R8"),
        ("layout(binding = 1) uniform texture2D t[128];", "o[0] = textureSize(t[0], 0).x;", "comp",
         "limit:maxPerStageDescriptorSampledImages>=128 limit:maxPerStageResources>=129"),
        ("layout(buffer_reference, scalar) buffer R { vec3 v[]; };"
         "layout(push_constant) uniform P { R r; };", "r.v[1].x++;", "comp",
         "feature:scalarBlockLayout"),
        (float_modes(("RoundingModeRTE", 16), ("RoundingModeRTZ", 32)), "", "comp",
         "property:shaderRoundingModeRTEFloat16 property:shaderRoundingModeRTZFloat32 "
         "property:roundingModeIndependence:32"),
        (float_modes(("DenormPreserve", 16), ("DenormFlushToZero", 64)), "", "comp",
         "property:shaderDenormPreserveFloat16 property:shaderDenormFlushToZeroFloat64 "
         "property:denormBehaviorIndependence:all"),
        (OUT, "o[0] = subgroupQuadSwapVertical(1.0);", "vert", "stage:subgroup:vertex "
         "property:quadOperationsInAllStages feature:vertexPipelineStoresAndAtomics"),
        ("layout(binding = 0) readonly buffer B { float b; }; layout(location = 15) in mat2 m;",
         "gl_Position = vec4(b + m[0].x);", "vert", "limit:maxVertexInputAttributes>=17"),
        (f"{OUT} layout(location = 4) out vec4 c;", "c = vec4(o[0]++);", "frag",
         "feature:fragmentStoresAndAtomics limit:maxFragmentOutputAttachments>=5"),
        ("layout(points, invocations = 33) in; layout(points, max_vertices = 200) out;"
         "layout(location = 16) in vec4 i[]; layout(location = 0) out mat4 m;", "m[0] = i[0];",
         "geom", "limit:maxGeometryShaderInvocations>=33 limit:maxGeometryInputComponents>=68 "
         "limit:maxGeometryTotalOutputComponents>=3200"),
        (f"{MESH} layout(local_size_x = 64, local_size_y = 2) in; shared float s[8000];"
         "layout(location = 0) out vec4 v[][9];", "v[0][0] = vec4(s[0]);", "mesh",
         "feature:meshShader limit:maxMeshSharedMemorySize>=32000"
         " limit:maxMeshPayloadAndSharedMemorySize>=32000 limit:maxMeshOutputMemorySize>=36864"),
        (f"layout(local_size_x = 43, local_size_y = 3) in; {PAYLOAD}",
         "p[0] = 1; EmitMeshTasksEXT(1, 1, 1);", "task",
         "feature:taskShader limit:maxTaskPayloadSize>=20000 "
         "limit:maxTaskWorkGroupInvocations>=129"),
    ],
    ids=lambda value: value[:30],
)  # fmt: skip
def test_what_a_module_states(glsl, declarations, body, stage, expected):
    found = needs(glsl(declarations, body, stage))
    assert of_vulkan(found) == set(expected.split()) and not found.unresolved
    # Each is a name that profiles know.
    verdict = check(found, recorded("amd-rx7800xt-radv"))
    assert not verdict.unknown
    assert all(re.search("limit:|Independence:all", each.name) for each in verdict.missing)


def test_storage_formats_are_those_in_the_file_and_include_the_required_ones():
    wanted = {"VK_FORMAT_FEATURE_STORAGE_IMAGE_BIT", "VK_FORMAT_FEATURE_STORAGE_TEXEL_BUFFER_BIT"}
    for source in ("powervr-ge8300-android", "arm-mali-pixel6-android", "amd-rx7800xt-radv"):
        device, path = recorded(source), reference_data("vulkan") / f"gpuinfo-{source}.json"
        blocks = json.loads(path.read_text())["capabilities"].values()
        formats = {name: uses for each in blocks for name, uses in each.get("formats", {}).items()}
        uses = formats["VK_FORMAT_R8_SNORM"]["VkFormatProperties"]
        stated = [bit in str(uses) for bit in sorted(wanted)]
        kinds = ("storage_image", "storage_texel_buffer")
        assert [asking(f"vulkan:{kind}:R8Snorm", device) == "yes" for kind in kinds] == stated
        for kind, name in itertools.product(kinds, ("Rgba8Snorm", "Rg32f", "Rgba16ui", "R32i")):
            assert asking(f"vulkan:{kind}:{name}", device) == "yes", path


@pytest.mark.parametrize(
    ("source", "feature", "answer"),
    [
        ("nvidia-rtx5080-windows", "limit:maxMeshWorkGroupSize[1]>=128", "yes"),  # NV's says 1
        ("nvidia-rtx5080-windows", "limit:maxMeshWorkGroupSize[0]>=129", "no"),
        (38497, "limit:maxMeshWorkGroupSize[1]>=128", "yes"),
        (38497, "limit:maxMeshWorkGroupSize[0]>=129", "no"),
        (38497, "limit:minTexelGatherOffset<=-32", "yes"),
        (38497, "limit:minTexelGatherOffset<=-33", "no"),
        (38497, "storage_image:R11fG11fB10f", "yes"),
        ("powervr-ge8300-android", "storage_image:R64ui", "no"),
        ("apple-m1-kosmickrisp", "stage:subgroup:fragment", "yes"),
        ("apple-m1-kosmickrisp", "stage:subgroup:vertex", "no"),  # beside the word ALL
        ("arm-mali-pixel6-android", "stage:subgroup:vertex", "unknown"),
        (36633, "stage:subgroup:vertex", "no"),
        ("amd-rx7800xt-radv", "property:denormBehaviorIndependence:32", "yes"),
        ("amd-rx7800xt-radv", "property:denormBehaviorIndependence:all", "no"),
        (26380, "property:denormBehaviorIndependence:32", "yes"),
        (36633, "property:denormBehaviorIndependence:32", "no"),
    ],
)
def test_files_state_limits_stages_and_formats(reported, source, feature, answer):
    device = reported(source) if isinstance(source, int) else recorded(source)
    assert asking(f"vulkan:{feature}", device) == answer


@pytest.mark.parametrize(
    ("feature", "answer"),
    [
        ("feature:shaderDeviceClock", "unknown"),
        ("property:shaderRoundingModeRTEFloat16", "unknown"),
        ("storage_image:Rg16f", "unknown"),
        ("stage:subgroup:fragment", "unknown"),
        ("limit:maxPerStageDescriptorSamplers>=17", "unknown"),
        ("limit:maxPerStageDescriptorSamplers>=16", "yes"),
        ("feature:uniformBufferStandardLayout", "yes"),
        ("feature:tileShading", "no"),
    ],
)
def test_an_old_snapshot_is_no_ground_for_a_no(feature, answer):
    assert asking(f"vulkan:{feature}", probecore.load(RECORDED)["vulkan:0"]) == answer


@pytest.mark.parametrize(
    ("need", "most", "most_since_1_4"),
    [
        (lambda n: {"max_workgroup_size": (n, 1, 1)}, 128, 256),
        (lambda n: {"max_workgroup_size": (1, 1, n)}, 64, 64),
        (lambda n: {"max_workgroup_size": (8, n, 1)}, 16, 32),
        (lambda n: {"shared_memory_bytes": n}, 16384, 16384),
        (lambda n: {"largest_binding_bytes": n, "static_storage_bytes": n}, 1 << 27, 1 << 27),
        (lambda n: {"features": {f"vulkan:push_constant_bytes:{n}"}}, 128, 256),
        (lambda n: {"features": {f"vulkan:uniform_buffer_bytes:{n}"}}, 16384, 65536),
        (lambda n: {"features": {f"vulkan:descriptor_sets:{n}"}}, 4, 7),
    ],
)
def test_an_omitted_limit_is_at_least_what_vulkan_guarantees(need, most, most_since_1_4):
    def answers(amount, **fields):
        profile = DeviceProfile(**{"backend": "vulkan", "kernel_formats": ["spirv"], **fields})
        requires = [RequiredCapabilities(language="spirv", **need(amount + n)) for n in (0, 1)]
        return [check(each, profile).answer for each in requires]

    assert answers(most) == ["yes", "unknown"]
    assert answers(most_since_1_4, features={"vulkan:api:1.4"}) == ["yes", "unknown"]
    assert answers(most, backend="opencl") == ["unknown", "unknown"]


def test_a_real_profile_without_workgroup_limits_runs_a_small_shader(glsl):
    device = recorded("nvidia-gtx650ti-windows")
    small, large = (glsl(f"layout(local_size_x = {x}) in;", target="1.0") for x in (64, 512))
    assert [check(needs(path), device).answer for path in (small, large)] == ["yes", "unknown"]
    assert device.profile.max_workgroup_size is None
    lower = msgspec.structs.replace(device.profile, max_workgroup_size=(32, 32, 32))
    assert check(needs(small), lower).answer == "no"


def test_workgroup_matrices_take_their_share_of_workgroup_memory():
    def answer(wanted, **limits):
        profile = DeviceProfile(
            backend="vulkan", max_shared_memory_bytes=1000, details={"limits": limits}
        )
        return asking(f"vulkan:shared_beside_matrices:{wanted}", profile)

    reserved = {"cooperativeMatrixWorkgroupScopeReservedSharedMemory": 100}
    assert [answer(500), answer(501)] == ["yes", "unknown"]
    assert [answer(900, **reserved), answer(901, **reserved)] == ["yes", "no"]


def test_only_the_defaults_that_sizes_rest_on_are_named(glsl):
    names = ("TILE", "IDLE", "SCALE", "LOCAL", "NARROW", "WIDE")
    declared = "".join(
        f"layout(constant_id = {i}) const uint {x} = 4;" for i, x in enumerate(names)
    )
    path = glsl(
        f"""{declared} layout(constant_id = 8) const bool BIG = true;
        layout(local_size_x_id = 9) in;
        shared float tile[TILE * 2], idle[IDLE], either[BIG ? WIDE : NARROW];""",
        "float a[LOCAL]; a[0] = tile[0] + either[0]; o[0] = a[0] * SCALE;",
    )
    assert needs(path).default_constants == ("TILE=4", "LOCAL=4", "WIDE=4", "BIG=true", "9=1")
    found = needs(path, TILE=2, LOCAL=1, BIG=False, **{"9": 64})
    assert found.default_constants == ("NARROW=4",)
    verdict = check(found, probecore.load(RECORDED)["vulkan:0"])
    assert verdict and "NARROW=4" in verdict.notes[0] and "--set" in verdict.notes[0]
    assert verdict.not_checked == (
        "validity", "dispatch size", "sizes of runtime arrays", "other values of NARROW"
    )  # fmt: skip


def test_a_matrix_shape_rests_on_its_constants():
    assert [
        x.partition("=")[0]
        for x in needs(KERNELS / "matmul.spv", K=32).default_constants
        if x[0] in "MK"
    ] == ["M"]


@pytest.mark.parametrize(
    ("declarations", "body"),
    [
        ("", "float a[{}]; a[0] = 1; o[0] = a[uint(o[1])];"),
        ("float a[{}];", "o[0] = a[0];"),
        ("shared float a[{}];", "o[0] = a[0];"),
        ("layout(binding = 1) buffer B {{ float a[{}]; }};", "o[0] = a[0];"),
        ("layout(binding = 1) uniform sampler2D a[{}];", "o[0] = textureSize(a[0], 0).x;"),
    ],
)
def test_a_length_of_zero_is_unknown_in_any_storage_class(glsl, declarations, body):
    path = glsl(N + declarations.format("N / 4"), body.format("N / 4"))
    device = probecore.load(RECORDED)["vulkan:0"]
    assert [check(needs(path, N=n), device).answer for n in (4, 2)] == ["yes", "unknown"]
    assert "comes out as 0 with N=2" in needs(path, N=2).unresolved[-1]


@pytest.mark.parametrize(
    ("length", "value", "fault"),
    [
        ("N - 4", 2, "comes out as -2"),
        ("int(N) - 4", 2, "comes out as -2"),
        ("(N - 4) / 2", 2, "wraps around"),
        ("N * 65536 + 1", 65536, "wraps around"),
        ("(N << 16) + 1", 65536, "wraps around"),
        ("64 / N", 0, "is undefined"),
        ("(1 << N) + 1", 32, "is undefined"),
        ("N - 4 + 3", 2, None),
        ("(N + 15) & ~15u", 2, None),
        ("N > 4 ? N - 4 : 1", 2, None),
    ],
)
def test_a_length_that_is_no_size_is_named(glsl, length, value, fault):
    found = needs(glsl(N, f"float a[{length}]; o[0] = a[0];"), N=value)
    message = f"an array's length {fault} with N={value}: give other values with --set"
    assert found.unresolved == ((message,) if fault else ())
