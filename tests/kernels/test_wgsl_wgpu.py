"""Verdicts, layouts and constant expressions, against real wgpu on lavapipe."""

import importlib.util
import json
import random
import sys
from pathlib import Path

import msgspec
import pytest

import probecore
import support

FOLDER = Path(__file__).parent / "wgsl"
STORAGE = "@group(0) @binding(0) var<storage, read_write>"
UNIFORM = "@group(0) @binding(0) var<uniform>"
WIDE = f"struct S {{ wide: array<atomic<u64>, 2>, narrow: atomic<u32> }} {STORAGE} s: S;"
ALL_OPS = "shader-int64-atomic-all-ops"
FLAGS = {
    "shader-f16": "supports_f16",
    "shader-f64": "supports_f64",
    "shader-int64": "supports_int64",
    "subgroup": "supports_subgroup_ops",
}


@pytest.fixture(scope="module")
def lavapipe():
    support.need(importlib.util.find_spec("wgpu"), "wgpu")
    if sys.platform == "win32":  # Wine has no other driver
        return {}
    manifest = support.lavapipe_manifest()
    return {"VK_DRIVER_FILES": manifest, "VK_ICD_FILENAMES": manifest}


def ask_wgpu(jobs, env):
    result = support.run([sys.executable, FOLDER / "oracle.py"], env, input=json.dumps(jobs))
    assert result.returncode == 0, result.stderr
    return [json.loads(line) for line in result.stdout.splitlines()]


def job(declarations="", body="", *, size="1", parameters="", **more):
    code = f"{declarations}\n@compute @workgroup_size({size}) fn main({parameters}) {{ {body} }}"
    return {"code": code, "entry_point": "main", **more}


def needs(job):
    kernels = probecore.scan(job["code"].encode(), job.get("constants"))
    return next(item.requires for item in kernels if item.entry_point == job["entry_point"])


def buffers(space, count):
    declarations = "".join(f"@group(0) @binding({i}) var<{space}> b{i}: u32;" for i in range(count))
    return job(declarations, "".join(f"let a{i} = b{i};" for i in range(count)))


def handles(kind, count):
    declarations = "".join(f"@group(0) @binding({i}) var h{i}: {kind};" for i in range(count))
    use = (
        "textureSampleLevel(t, h{}, vec2f(), 0)" if kind == "sampler" else "textureDimensions(h{})"
    )
    body = "".join(f"_ = {use.format(i)};" for i in range(count))
    return job(f"{declarations} @group(1) @binding(0) var t: texture_2d<f32>;", body)


def drawing(entry_point, between=0, target=0, body="", **more):
    code = f"""{STORAGE} s: u32;
        struct V {{ @builtin(position) p: vec4f, @location({between}) v: f32 }}
        @vertex fn vertex() -> V {{ {body} return V(); }}
        @fragment fn fragment(v: V) -> @location({target}) vec4f {{ return vec4f(v.v); }}"""
    return {"code": code, "entry_point": entry_point, "targets": target + 1, **more}


ENABLES = "f16 subgroups clip_distances primitive_index wgpu_ray_query subgroup_size_control"
REQUIRES = "packed_4x8_integer_dot_product pointer_composite_access subgroup_id"
REQUIRES += " readonly_and_readwrite_storage_textures unrestricted_pointer_parameters"
LANE = "@builtin(subgroup_invocation_id) lane: u32"
# Each is tried on a device with the feature, and on one without.
FEATURE_USES = [
    ("shader-f16", "enable f16;", ""),
    ("shader-f64", "alias Unused = vec2<f64>;", ""),
    ("shader-int64", "fn unused() { let a = 1lu; }", ""),
    ("subgroup", "fn unused() { let a = subgroupAdd(1u); }", ""),
    ("subgroup", f"@compute @workgroup_size(1) fn other({LANE}) {{}}", ""),
    ("subgroup", f"struct Unused {{ {LANE} }}", ""),
    ("subgroup", f"struct I {{ {LANE} }} @compute @workgroup_size(1) fn other(i: I) {{}}", ""),
    ("subgroup-barrier", "", "subgroupBarrier();"),
    ("immediates", "var<immediate> unused: u32;", ""),
    ("shader-float32-atomic", f"{STORAGE} unused: array<atomic<f32>>;", ""),
    ("memory-decoration-coherent", f"@coherent {STORAGE} unused: u32;", ""),
    (ALL_OPS, WIDE, "atomicMax(&s.wide[0], 1lu); atomicAdd(&s.narrow, 1u);"),
    (ALL_OPS, WIDE, "_ = atomicMax(&s.wide[0], 1lu);"),
    (ALL_OPS, WIDE, "let p = &s.wide; atomicAdd(&(*p)[1], 1lu);"),
    (ALL_OPS, "var<workgroup> w: atomic<i64>;", "atomicMin(&w, 1li);"),
]
VERDICTS = [
    *(job(f"enable {name};") for name in ENABLES.split()),
    *(job(f"requires {name};") for name in REQUIRES.split()),
    *(job(*code, without=off) for name, *code in FEATURE_USES for off in ([], [name])),
    *(job(size=size) for size in ("1024", "1025", "32, 32", "32, 32, 2")),
    *(job(size=size, parameters=LANE) for size in ("64", "8, 8")),
    *(buffers("storage", count) for count in (32, 33)),
    *(buffers("uniform", count) for count in (15, 16)),
    *(handles("texture_2d<f32>", count) for count in (37, 38)),
    *(handles("texture_storage_2d<r32float, write>", count) for count in (36, 37)),
    *(handles("sampler", count) for count in (32, 33)),
    *(drawing(stage, between=n) for stage in ("vertex", "fragment") for n in (30, 31)),
    *(drawing("fragment", target=n) for n in (7, 8)),
    *(drawing("vertex", body="s = 1;", without=off) for off in ([], ["vertex-writable-storage"])),
    *(
        job(f"override n = 8; {declared}", "w[0] = 1;", size=size, constants={"n": n})
        for declared, size in (
            ("var<workgroup> w: array<u32, n / 4>;", "1"),
            ("override m = 8 / (n - 2); var<workgroup> w: array<u32, m>;", "1"),
            ("var<workgroup> w: array<u32, 1>;", "n - 3"),
        )
        for n in (2, 4)
    ),
    *(job(f"@group({n}) @binding(0) var<uniform> unused: u32;") for n in (7, 8)),
    *(job(f"@group(0) @binding({n}) var<uniform> u: u32;", "let a = u;") for n in (1023, 1024)),
    *(job(f"fn f(p: ptr<{space}, u32>) {{}}") for space in ("private", "workgroup", "storage")),
    *(job(f"{UNIFORM} u: array<{name}, 4>;") for name in ("f32", "vec2f", "vec3f")),
    *(
        job(f"struct A {{ x: f32 }} struct B {{ {members} }} {UNIFORM} u: B;")
        for members in ("a: A, b: f32", "b: f32, a: A", "a: A, @align(16) b: f32")
    ),
    *(job(body=f"{keyword} a = bitcast<u32>(1i);") for keyword in ("const", "let")),
    *(job(f"@compute @workgroup_size({n}) fn other() {{}}") for n in (16384, 16385)),
    *(job(f"const_assert {test};") for test in ("(1) == 1", "((1) == 1)")),
    job("const half = 1h;"),
    job("var<push_constant> p: u32;"),
    job("override unused: u32;"),
    job("override n: u32;", "let a = n;"),
    job("override n: u32;", "let a = n;", constants={"n": 1}),
    job("override n: u32; override m: u32 = n;", "let a = m;", constants={"m": 1}),
    job("@inline fn f() {}"),
    job(body="let a = subgroupElect();"),
    job(body="@diagnostic(off, derivative_uniformity) if true {}"),
    job(parameters="@builtin(global_invocation_index) i: u32"),
    {"code": (FOLDER / "tiles.wgsl").read_text(encoding="utf-8"), "entry_point": "multiply"},
]


@pytest.mark.slow
def test_verdicts_agree_with_wgpu(lavapipe, monkeypatch):
    for name, value in lavapipe.items():
        monkeypatch.setenv(name, value)
    devices = probecore.probe(backends=["wgpu"]).devices
    device = next(item for item in devices if item.api == "vulkan")
    refusals, wrong = ask_wgpu(VERDICTS, lavapipe), []
    for case, refusal in zip(VERDICTS, refusals, strict=True):
        off = case.get("without", [])
        profile = msgspec.structs.replace(
            device.profile,
            features=device.profile.features - {f"wgpu:feature:{name}" for name in off},
            **{FLAGS[name]: False for name in off if name in FLAGS},
        )
        verdict = probecore.check(needs(case), profile)
        if bool(verdict) != (refusal is None) or not all(item.fix for item in verdict.missing):
            wrong.append((case, verdict, refusal))
    assert not wrong
    assert 20 < refusals.count(None) < len(refusals) - 20


def random_structs(chance):
    types = ["f16", "u32", "f64", "vec2h", "vec3h", "vec3f", "vec2u", "vec3<f64>"]
    types += ["mat2x2f", "mat2x3f", "mat3x2h", "mat4x3h", "mat3x4<f32>"]
    text = "enable f16;"
    for level in range(3):
        members = []
        for index in range(chance.randint(1, 4)):
            name = chance.choice(types)
            name = chance.choice([name, name, f"array<{name}, {chance.randint(1, 3)}>"])
            padding = f"@size({4100 << 4 * level})"
            # wgpu, unlike the specification, forgets the @align inside a nested struct.
            align = "@align(64)" * (level == 2)
            members.append(f"{chance.choice(['', '', align, padding])} m{index}: {name}")
        text += f"struct S{level} {{ {', '.join(members)} }}"
        types += [f"S{level}"] * 5
    return f"{text} {STORAGE} s: S2;"


def test_sizes_are_the_least_binding_that_wgpu_takes(lavapipe):
    chance = random.Random(4)
    cases = [job(random_structs(chance), "let p = &s; let a = s.m0;") for _ in range(40)]
    sizes = [needs(case).largest_binding_bytes for case in cases]
    exact = [{**case, "bind": size} for case, size in zip(cases, sizes, strict=True)]
    short = [{**case, "bind": case["bind"] - 1} for case in exact]
    answers = ask_wgpu(exact + short, lavapipe)
    assert answers[: len(cases)] == [None] * len(cases)
    assert [text for text in answers[len(cases) :] if "min_binding_size" not in str(text)] == []


EXPRESSIONS = """
    -7 / 2 + 10; -7 % 4 + 10; 7 % -4; (-64 >> 3u) + 20; (1 << 40u) >> 37u; 0xffffffffu + 9u;
    2 + 3 * 4 - 6 / 2; (~5u) & 0xf; 6 ^ 3; u32(7.9); i32(-7.9) + 10; u32(0x1.8p3); u32(1e2 / 8);
    u32(true) + 1; u32(16777217f) - 16777200; u32(2049h) - 2000; u32(round(2.5) + round(3.5));
    u32(ceil(log2(100.0))); u32(pow(2.0, 5.0)); u32(sqrt(50f)); max(3, 9u); clamp(99, 1, 12);
    abs(-5); select(3, 4, 1 < 2 && !false); countOneBits(0xf0fu); firstLeadingBit(1000u);
    countLeadingZeros(255u); countTrailingZeros(96u); reverseBits(0x30000000u);
    firstTrailingBit(40u); dot(vec3(1, 2, 3), vec3(4, 5, 6)); (vec4(vec2(1, 2), 3, 4) * 2).wzy[1];
    vec3u(5).b; array(3, 5, 8)[2]; array<u32, 2>(3, 5)[1]; Pair(2, vec2(6, 7)).b.y; Pair().a + 1;
    u32(length(vec2(3f, 4f))); u32(mat2x2f(1, 2, 3, 4)[1].x); u32(any(vec2(1, 5) > vec2(4)));
    dot4U8Packed(0x0102u, 0x0304u); u32(cross(vec3f(1, 2, 3), vec3f(4, 5, 6)).y); u32(7.5 % 2.0)
"""


def test_constant_expressions_agree_with_wgpu(lavapipe):
    head = "enable f16; struct Pair { a: u32, b: vec2u }"
    checks = []
    for expression in EXPRESSIONS.split(";"):
        ours = needs(job(head, size=expression)).max_workgroup_size[0]
        checks.append(job(f"{head} const_assert {ours} == ({expression});"))
    answers = ask_wgpu([*checks, job("const_assert 1 == 2;")], lavapipe)
    assert answers[:-1] == [None] * len(checks)
    assert answers[-1]


def test_a_profile_names_the_library_that_is_loaded(lavapipe):
    code = "from wgpu.backends.wgpu_native import __version__ as version; print(version)"
    found = support.profile(support.listing("wgpu", env=lavapipe), "wgpu:0")
    assert found["details"]["wgpu_native_version"] == support.python(code).strip()
