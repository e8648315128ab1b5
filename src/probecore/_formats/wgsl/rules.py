"""Holding a WGSL kernel's features against a wgpu device."""

from probecore._formats.features import has_feature
from probecore._formats.wgsl.guarantees import LEAST, is_wgpu
from probecore._model import details
from probecore._model.profile import DeviceProfile
from probecore._model.verdict import Tally

FEATURE, LIMIT = "wgpu:feature:", "wgpu:limit:"
# wgpu's features that are also flags: the requirement's field, and the profile's.
FLAGS = {
    "shader-f16": ("f16", "supports_f16"),
    "shader-f64": ("f64", "supports_f64"),
    "shader-int64": ("int64", "supports_int64"),
    "subgroup": ("subgroup_ops", "supports_subgroup_ops"),
}

_FEATURE_FIXES = {
    "immediates": "Pass the values in a uniform buffer.",
    "shader-float32-atomic": "Loop on atomicCompareExchangeWeak, with the bits in an atomic<u32>.",
    "shader-int64-atomic-all-ops": "Use 32-bit atomics, or only atomicMin and atomicMax on a "
    "storage buffer with the result unused.",
    "shader-int64-atomic-min-max": "Use 32-bit atomics.",
    "subgroup-barrier": "Use workgroupBarrier().",
    "vertex-writable-storage": "Make the vertex stage's storage buffers and textures read-only.",
    "external-texture": "Copy the frame to a texture_2d<f32>.",
}
_LIMIT_FIXES = {
    "max-bind-groups": "Use lower @group numbers, on unused variables too.",
    "max-bindings-per-bind-group": "Use lower @binding numbers.",
    "max-immediate-size": "Move some of the values to a uniform buffer.",
    "max-storage-buffers-per-shader-stage": "Merge storage buffers, or split the kernel.",
    "max-uniform-buffers-per-shader-stage": "Merge uniform buffers into one struct.",
    "max-uniform-buffer-binding-size": "Make it a storage buffer.",
    "max-sampled-textures-per-shader-stage": "Merge textures into an array texture.",
    "max-storage-textures-per-shader-stage": "Merge storage textures into an array texture.",
    "max-samplers-per-shader-stage": "Share samplers between textures.",
    "max-vertex-attributes": "Use fewer inputs, at lower @location numbers.",
    "max-inter-stage-shader-variables": "Pass fewer values, at lower @location numbers.",
    "max-color-attachments": "Write fewer outputs, at lower @location numbers.",
}
# The releases of wgpu-native that are known to refuse all of these. Others may accept some.
_REFUSING_RELEASES = ("29.0.",)
_NATIVE_VERSION = details.Key(DeviceProfile, "wgpu_native_version", str)
_INVALID_EVERYWHERE = "wgsl:missing_enable:f16"
# What those refuse on every device. The more specific key gives the fix.
_REFUSALS = {
    "enable:subgroups": "wgpu refuses `enable subgroups;`. Delete it: subgroup functions work "
    "without it, on a device created with the feature `subgroup`.",
    "enable": "wgpu does not know `enable {};`. Delete it, and the code that needs it.",
    "requires": "wgpu refuses `requires {};`. Delete it, and any code that needs it.",
    "missing_enable": "Add `enable {};` at the top of the file.",
    "address_space": "wgpu now spells this `var<immediate>`.",
    "attribute": "wgpu does not know @{}. Delete it, or check its spelling.",
    "builtin": "wgpu lacks @builtin({}). Compute it from the three-dimensional id.",
    "constant_call": "wgpu cannot evaluate {}() in a constant expression. Write the value out, "
    "or compute it in a `let`.",
    "function": "wgpu lacks {}(). Test `id == subgroupMin(id)`, with the subgroup_invocation_id.",
    "parentheses": "wgpu misreads `const_assert (a) == b;`. Put the whole test in parentheses.",
    "pointer_parameter": "wgpu refuses a ptr<{}, ...> parameter. Name the variable in the "
    "function itself.",
    "statement_attribute": "wgpu refuses @{} on a statement or a block. Put it before the `fn`.",
    "subgroup_position": "wgpu allows subgroup_id and subgroup_invocation_id only in a "
    "one-dimensional workgroup. Flatten the @workgroup_size of {}.",
    "uniform_layout": "In the uniform buffer {}, array elements and nested structs must lie at "
    "multiples of 16 bytes. Use vec4 elements or @align(16), or make it a storage buffer.",
    "workgroup_size": "wgpu refuses an axis above 16384. Shrink the @workgroup_size of {}.",
}
_ANY_FIX = "Choose a device that has it, or remove the code that needs it, used or not."


def tally_feature(feature: str, profile: DeviceProfile, tally: Tally) -> None:
    namespace, _, rest = feature.partition(":")
    kind, _, subject = rest.partition(":")
    limit, _, amount = subject.partition(">=")
    if namespace == "wgsl" and kind in _REFUSALS:
        _tally_refusal(
            feature, _REFUSALS.get(rest, _REFUSALS[kind]).format(subject), profile, tally
        )
    elif feature.startswith(LIMIT) and amount.isdecimal():
        _tally_limit(limit, int(amount), profile, tally)
    elif kind == "storage_texture":
        # With this feature the adapter's own table of formats decides, and wgpu does not show it.
        possible = has_feature(profile, FEATURE + "texture-adapter-specific-format-features")
        fix = "Use a format that WebGPU guarantees; for read_write, r32float, r32sint or r32uint."
        tally.add(False if possible is False else None, feature, fix=fix)
    else:
        _tally_device_feature(feature, profile, tally)


def _tally_refusal(feature: str, fix: str, profile: DeviceProfile, tally: Tally) -> None:
    version = _NATIVE_VERSION.of(profile)
    # Snapshots from before profiles had the version were all taken with 29.0.
    is_refusing = version.startswith(_REFUSING_RELEASES) if version else is_wgpu(profile)
    if is_refusing or feature == _INVALID_EVERYWHERE:
        tally.add(False, feature, fix=fix)
    else:
        other = f"wgpu-native {version}" if version else "not wgpu"
        doubt = f"This is {other}, which may take it: try --verify. As of wgpu-native 29.0: {fix}"
        tally.add(None, feature, fix=doubt)


def _tally_limit(name: str, wanted: int, profile: DeviceProfile, tally: Tally) -> None:
    most = details.limit(profile, name)
    if most is not None or not is_wgpu(profile) or wanted > LEAST.get(name, 0):
        tally.at_most(LIMIT + name, wanted, most, _LIMIT_FIXES.get(name))


def _tally_device_feature(feature: str, profile: DeviceProfile, tally: Tally) -> None:
    name = feature.partition("|")[0].removeprefix(FEATURE)
    met = has_feature(profile, feature)
    if name in FLAGS:
        flag, field = FLAGS[name]
        if met is None:
            met = getattr(profile, field)
        if any(item.name == flag for item in (tally.unknown if met is None else tally.missing)):
            return  # the flag has said it
    tally.add(met, feature, fix=_FEATURE_FIXES.get(name, _ANY_FIX))
