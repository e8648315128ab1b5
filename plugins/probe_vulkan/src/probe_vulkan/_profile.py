"""From facts to a profile."""

from typing import Any

from probe_vulkan._envelope import envelope, subgroup_operations, subgroup_sizes, usable_in_compute
from probe_vulkan._facts import Facts, any_of
from probe_vulkan._limits import shader_limits
from probe_vulkan._null_devices import runs_kernels, unusable_details
from probe_vulkan._spirv import feature_answers
from probe_vulkan._units import compute_units
from probecore import DeviceProfile, TimingQuality

_SUBGROUP_BASIC_BIT, _SUBGROUP_SHUFFLE_BIT = 0x1, 0x10


def profile(facts: Facts) -> DeviceProfile:
    limits = facts.properties
    answers = feature_answers(facts)
    details = _details(facts)
    operations = subgroup_operations(facts)
    stated = DeviceProfile(
        backend="vulkan",
        supports_subgroup_ops=_has(operations, _SUBGROUP_BASIC_BIT),
        has_subgroup_shuffle=_has(operations, _SUBGROUP_SHUFFLE_BIT),
        supports_f16=facts.feature("shaderFloat16"),
        supports_bf16=facts.feature("shaderBFloat16Type"),
        supports_f64=facts.feature("shaderFloat64"),
        supports_int64=facts.feature("shaderInt64"),
        supports_tensor_cores=any_of(
            usable_in_compute(facts, name) for name in ("cooperativeMatrix", "cooperativeMatrixNV")
        ),
        max_workgroup_size=_axes(limits.get("maxComputeWorkGroupSize")),
        max_invocations_per_workgroup=limits.get("maxComputeWorkGroupInvocations") or None,
        max_shared_memory_bytes=limits.get("maxComputeSharedMemorySize") or None,
        max_storage_buffer_binding_size=limits.get("maxStorageBufferRange") or None,
        subgroup_size=details["vulkan_envelope"]["default_subgroup"],
        compute_units=compute_units(facts),
        regs_per_thread_max=limits.get("maxVgprAllocation") or None,
        supports_device_timestamps=_has_timestamps(facts),
        supports_hardware_counters=facts.feature("performanceCounterQueryPools"),
        features=frozenset(name for name, answer in answers.items() if answer),
        unknown_features=frozenset(name for name, answer in answers.items() if answer is None),
        details=details,
    )
    return stated.updated("derived", **_derived(facts, stated))


def _derived(facts: Facts, stated: DeviceProfile) -> dict[str, Any]:
    timing = {
        True: TimingQuality.DEVICE_TIMESTAMPS.value,
        False: TimingQuality.HOST_ENQUEUE_WAIT.value,
        None: None,
    }
    may_abort = facts.has_extension("VK_KHR_shader_abort") is not False
    return {
        "kernel_formats": ("spirv",) if runs_kernels(facts) else (),
        # Every Vulkan device has these, or lacks them.
        "supports_indirect_dispatch": True,
        "supports_async_dispatch": True,
        "supports_specialization_constants": True,
        "has_mul_high": True,
        "has_shared_memory": True,
        "supports_distributed_collectives": False,
        "supports_trap_propagation": None if may_abort else False,
        "max_native_int_width": {True: 64, False: 32, None: None}[stated.supports_int64],
        "subgroup_sizes": subgroup_sizes(facts),
        "timing_quality": timing[stated.supports_device_timestamps],
    }


def _details(facts: Facts) -> dict[str, Any]:
    limits = facts.properties
    details = {
        "vulkan_envelope": envelope(facts),
        "supports_float8": facts.feature("shaderFloat8"),
        "max_workgroup_count": _axes(limits.get("maxComputeWorkGroupCount")),
        "max_push_constant_bytes": limits.get("maxPushConstantsSize") or None,
        "max_uniform_buffer_bytes": limits.get("maxUniformBufferRange") or None,
        "max_descriptor_sets": limits.get("maxBoundDescriptorSets") or None,
        "max_storage_buffers": limits.get("maxPerStageDescriptorStorageBuffers") or None,
        "max_uniform_buffers": limits.get("maxPerStageDescriptorUniformBuffers") or None,
        "limits": shader_limits(facts),
        **unusable_details(facts),
    }
    if "VK_NV_cooperative_matrix2" in facts.extensions:
        details["flexible_matrix_dimensions"] = facts.feature("cooperativeMatrixFlexibleDimensions")
        details["flexible_matrix_shapes"] = facts.flexible_shapes
    return details


def _has(mask: int | None, bit: int) -> bool | None:
    return None if mask is None else bool(mask & bit)


def _axes(values: list[int] | None) -> tuple[int, int, int] | None:
    return (values[0], values[1], values[2]) if values and all(values) else None


def _has_timestamps(facts: Facts) -> bool | None:
    bits = [family.timestamp_bits for family in facts.queue_families if family.compute]
    if not bits:
        return True if facts.properties.get("timestampComputeAndGraphics") else None
    if any(bits) and facts.properties.get("timestampPeriod") == 0:
        return None  # ticks of no length
    return any(bits)
