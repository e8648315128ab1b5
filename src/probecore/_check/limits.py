"""The needs that every kind of kernel has: flags, a workgroup and memory."""

from probecore._check.host_memory import Memory
from probecore._model import details
from probecore._model.profile import DeviceProfile
from probecore._model.requirements import RequiredCapabilities, invocations_of
from probecore._model.verdict import Tally
from probecore._model.words import human_bytes

# Requirement: the name of the missing item, the profile's field, and the fix.
FLAGS = {
    "subgroup_ops": ("subgroup_ops", "supports_subgroup_ops", "Reduce through workgroup memory."),
    "f16": ("f16", "supports_f16", "Build a variant that computes in f32."),
    "bf16": ("bf16", "supports_bf16", "Build a variant that computes in f32."),
    "f64": ("f64", "supports_f64", "Build a variant that computes in f32."),
    "int64": ("int64", "supports_int64", "Use pairs of 32-bit integers."),
    "tensor_ops": ("tensor_ops", "supports_tensor_cores", "Build a variant without matrix units."),
    "async_dispatch": ("async_dispatch", "supports_async_dispatch", "Copy synchronously."),
    "indirect_dispatch": (
        "indirect_dispatch",
        "supports_indirect_dispatch",
        "Read the size back, and dispatch from the host.",
    ),
    "trap": ("trap_propagation", "supports_trap_propagation", "Write a status to a buffer."),
    "distributed_collectives": (
        "distributed_collectives",
        "supports_distributed_collectives",
        "Exchange the data between kernels, on the host.",
    ),
}
_SMALLER_WORKGROUP = "Use a smaller workgroup, and dispatch more of them."
_IN_PIECES = "Work on the data in pieces."
_LOOPS = "that the compiler makes loops of workgroups on a CPU"
_MODEST_SIZE = 128 << 20
_LARGEST_32_BIT_OBJECT = 2**31 - 1


def is_host_code(profile: DeviceProfile) -> bool:
    """There a workgroup is a loop, its memory is any memory, and a binding is a pointer."""
    return profile.backend == "cpu" and profile.max_workgroup_size is None


def check_flags(needs: RequiredCapabilities, profile: DeviceProfile, tally: Tally) -> None:
    for requirement, (name, field, fix) in FLAGS.items():
        if getattr(needs, requirement):
            counts = (
                f"{name} transport_collectives={needs.transport_collectives} "
                f"local_single_rank_collectives={needs.local_single_rank_collectives}"
            )
            more = (counts,) if requirement == "distributed_collectives" else ()
            met = getattr(profile, field)
            if requirement == "tensor_ops":  # the instructions may run without the units
                met = details.runs_matrix_ops(profile)
            tally.add(met, name, fix=fix, details=more)


def check_workgroup(needs: RequiredCapabilities, profile: DeviceProfile, tally: Tally) -> None:
    if is_host_code(profile):
        if invocations_of(needs) > 1:
            tally.not_checked.append(_LOOPS)
    else:
        _check_workgroup_size(needs, profile, tally)
    widths = profile.subgroup_sizes
    for width in needs.subgroup_sizes:
        met = width in widths if widths is not None else width == profile.subgroup_size or None
        tally.add(met, "subgroup_size", width, widths, "Build for a width that the device admits.")


def _check_workgroup_size(
    needs: RequiredCapabilities, profile: DeviceProfile, tally: Tally
) -> None:
    size, limit = needs.max_workgroup_size, profile.max_workgroup_size
    # Any device runs one invocation. A limit of 0 on an axis is a driver's way to say unknown.
    axes = [(i, n, limit[i] if limit else 0) for i, n in enumerate(size) if n > 1]
    excesses = tuple(
        f"workgroup_size axis {axis} (requested {wanted}, max {most})"
        for axis, wanted, most in axes
        if wanted > most > 0
    )
    met = False if excesses else None if any(not most for _, _, most in axes) else True
    tally.add(
        met, "workgroup_size", size, limit, _SMALLER_WORKGROUP if excesses else None, excesses
    )
    if invocations_of(needs) > 1:
        most = profile.max_invocations_per_workgroup or None
        tally.at_most("workgroup_invocations", invocations_of(needs), most, _SMALLER_WORKGROUP)


def check_memory(
    needs: RequiredCapabilities, profile: DeviceProfile, tally: Tally, memory: Memory
) -> None:
    storage, binding = needs.static_storage_bytes, needs.largest_binding_bytes
    largest = profile.max_storage_buffer_binding_size
    if is_host_code(profile):
        storage = max(storage, binding) + needs.shared_memory_bytes
        largest = _largest_object(profile, binding)
    elif shared := needs.shared_memory_bytes:
        fix = "Use smaller tiles."
        if shared <= (opt_in := details.SHARED_MEMORY_OPT_IN.of(profile) or 0):
            fix = f"Make it dynamic shared memory and opt in, which allows {opt_in} bytes."
        tally.at_most("shared_memory_bytes", shared, profile.max_shared_memory_bytes, fix)
    if binding:
        fix = "Split the buffer across bindings."
        tally.at_most("largest_binding_bytes", binding, largest, fix)
    limit, total = memory.binding_limit, memory.total
    if limit is not None and storage > limit:
        fix = (
            f"The buffers take {human_bytes(storage)} of the host's memory, but this container or "
            f"job is limited to {human_bytes(limit)}. Raise that limit, or work on the "
            "data in pieces."
        )
        tally.at_most("static_storage_bytes", storage, limit, fix)
    # With no total, as in a bare profile, a device still holds what fits in one binding.
    elif total is not None or storage > _surely_held(profile):
        tally.at_most("static_storage_bytes", storage, total, _IN_PIECES)
    if memory.may_be_limited and storage > _MODEST_SIZE:
        tally.not_checked.append("a container's memory limit")


def _largest_object(profile: DeviceProfile, wanted: int) -> int | None:
    """Any word holds the size of a small object, and 64 bits that of any."""
    bits = profile.max_native_int_width
    if wanted <= _LARGEST_32_BIT_OBJECT:
        return _LARGEST_32_BIT_OBJECT
    return 2 ** (min(bits, 64) - 1) - 1 if bits else None


def _surely_held(profile: DeviceProfile) -> int:
    """Drivers allow bindings of 4 GiB on cards with less, so only a modest size is sure."""
    if is_host_code(profile):
        return _MODEST_SIZE
    return min(profile.max_storage_buffer_binding_size or 0, _MODEST_SIZE)
