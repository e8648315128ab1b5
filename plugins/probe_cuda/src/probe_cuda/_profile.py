"""From a GPU's attributes to its profile."""

import re

from probecore import DeviceDescriptor, DeviceProfile, TimingQuality

# From the PTX release history. CUDA 12.6 brought no new version, so 12.x is not simply 8.x.
_PTX_OF_CUDA_12 = (0, 1, 2, 3, 4, 5, 5, 6, 7, 8)

# Results of f32 multiply-add per SM and clock, from the programming guide's throughput table.
_F32_LANES_BY_MAJOR = {5: 128, 6: 128, 7: 64, 8: 128, 9: 128, 10: 128, 11: 128, 12: 128}
_F32_LANES_EXCEPTIONS = {(6, 0): 64, (8, 0): 64}

# The cards that NVIDIA's forward-compatibility package is for. "RTX A4000" and "GB10" are not.
_DATA_CENTER = re.compile(r"Tesla|Server Edition|^(NVIDIA|GRID) ([AHLB]|GH|GB(?!10\b))[0-9]")

_SINCE_CAPABILITY = {
    "supports_f16": (5, 3),
    "supports_tensor_cores": (7, 0),
    "supports_bf16": (8, 0),
}
# All its chips run matrix instructions, but only some have tensor cores. The table knows which.
_TURING = (7, 5)
# The limits that the programming guide gives alike for every card from compute capability 3.0 on.
_KEPLER = (3, 0)
_SINCE_KEPLER = {
    "max_block_x": 1024,
    "max_block_y": 1024,
    "max_block_z": 64,
    "max_grid_x": 2**31 - 1,
    "max_grid_y": 65_535,
    "max_grid_z": 65_535,
    "max_threads_per_block": 1024,
    "shared_memory_per_block": 48 << 10,
    "constant_memory": 64 << 10,
    "registers_per_block": 64 << 10,
}
_TRUE_OF_EVERY_GPU = {
    "supports_subgroup_ops": True,
    "has_subgroup_shuffle": True,
    "supports_f64": True,
    "supports_int64": True,
    "max_native_int_width": 64,
    "has_mul_high": True,
    "has_shared_memory": True,
    "supports_trap_propagation": True,
    "supports_device_timestamps": True,
    "timing_quality": TimingQuality.DEVICE_TIMESTAMPS,
    "kernel_formats": ("cuda",),
    # These take NVRTC, NCCL and CUPTI, which the driver alone does not offer.
    "supports_specialization_constants": False,
    "supports_distributed_collectives": False,
    "supports_hardware_counters": False,
}


def profile_of(device: DeviceDescriptor, attributes: dict[str, int]) -> DeviceProfile:
    sizes = {name: value for name, value in attributes.items() if value > 0}
    capability, width = device.compute_capability, device.subgroup_width
    peak_f32 = _peak_f32_gflops(capability, sizes)
    ratio = sizes.get("f32_to_f64_ratio")
    stated = DeviceProfile(
        backend="cuda",
        max_workgroup_size=_axes(sizes, "max_block"),
        max_invocations_per_workgroup=sizes.get("max_threads_per_block"),
        max_shared_memory_bytes=sizes.get("shared_memory_per_block"),
        subgroup_size=width,
        subgroup_sizes=(width,) if width else None,
        compute_units=sizes.get("multiprocessors"),
        l2_cache_bytes=sizes.get("l2_bytes"),
        details={
            "compute_capability": capability,
            "integrated": device.shares_host_memory,
            "cuda_version": device.details["cuda_version"],
            "data_center": bool(_DATA_CENTER.search(device.hardware_sku)),
            "max_ptx_version": _max_ptx_version(device.details["cuda_version"]),
            "max_shared_memory_optin_bytes": sizes.get("shared_memory_per_block_optin"),
            "max_workgroup_count": _axes(sizes, "max_grid"),
            "shared_memory_per_sm_bytes": sizes.get("shared_memory_per_multiprocessor"),
            "registers_per_sm": sizes.get("registers_per_multiprocessor"),
            "registers_per_block": sizes.get("registers_per_block"),
            "threads_per_sm": sizes.get("threads_per_multiprocessor"),
            "limits": {
                "registers_per_block": sizes.get("registers_per_block"),
                "constant_bytes": sizes.get("constant_memory"),
            },
            "clock_khz": sizes.get("clock_khz"),
            "memory_clock_khz": sizes.get("memory_clock_khz"),
            "memory_bus_bits": sizes.get("memory_bus_bits"),
            "peak_f32_gflops": peak_f32,
            "peak_f64_gflops": round(peak_f32 / ratio) if peak_f32 and ratio else None,
        },
    )
    profile = stated.updated(
        "derived",
        **_TRUE_OF_EVERY_GPU,
        **{flag: capability and capability >= since for flag, since in _SINCE_CAPABILITY.items()},
        supports_indirect_dispatch=_flag(attributes, "cooperative_launch"),
        supports_async_dispatch=_flag(attributes, "async_engines"),
        max_storage_buffer_binding_size=device.total_memory_bytes,
        # On an integrated part the two attributes do not describe the memory that it shares.
        mem_bw_gbps=None if device.shares_host_memory else _bandwidth_gbps(sizes),
        features=frozenset(),
    )
    if capability != _TURING:
        return profile
    details = {**profile.details, "runs_matrix_ops": True}
    return profile.updated("derived", supports_tensor_cores=None, details=details)


def profile_from_table(device: DeviceDescriptor) -> DeviceProfile:
    """For a device whose driver was not asked, and whose compute capability is from its model."""
    is_covered = (device.compute_capability or (0, 0)) >= _KEPLER
    profile = profile_of(device, _SINCE_KEPLER if is_covered else {})
    limits = ("max_workgroup_size", "max_invocations_per_workgroup", "max_shared_memory_bytes")
    by_model = (*limits, "subgroup_size", "subgroup_sizes", *_SINCE_CAPABILITY)
    return profile.updated("table", **{name: getattr(profile, name) for name in by_model})


def _axes(sizes: dict[str, int], prefix: str) -> tuple[int, int, int] | None:
    x, y, z = (sizes.get(f"{prefix}_{axis}") for axis in "xyz")
    return (x, y, z) if x and y and z else None


def _flag(attributes: dict[str, int], name: str) -> bool | None:
    return attributes[name] > 0 if name in attributes else None


def _bandwidth_gbps(sizes: dict[str, int]) -> int | None:
    transfers_per_second = 2 * 1000 * sizes.get("memory_clock_khz", 0)
    return round(transfers_per_second * sizes.get("memory_bus_bits", 0) / 8 / 1e9) or None


def _peak_f32_gflops(capability: tuple[int, int] | None, sizes: dict[str, int]) -> int | None:
    if capability is None:
        return None
    lanes = _F32_LANES_EXCEPTIONS.get(capability) or _F32_LANES_BY_MAJOR.get(capability[0], 0)
    per_clock = 2 * lanes * sizes.get("multiprocessors", 0)
    return round(per_clock * sizes.get("clock_khz", 0) / 1e6) or None


def _max_ptx_version(cuda_version: str | None) -> tuple[int, int] | None:
    major, minor = map(int, (cuda_version or "0.0").split("."))
    if major == 12 and minor < len(_PTX_OF_CUDA_12):
        return 8, _PTX_OF_CUDA_12[minor]
    return (9, minor) if major == 13 else None
