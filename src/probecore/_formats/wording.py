"""The stable names of needs, and their amounts, as people say them."""

import re

from probecore._model.words import bytes_apart, spell

_ABILITIES = {
    "f16": "16-bit floats (f16)",
    "bf16": "bfloat16 (bf16)",
    "f64": "64-bit floats (f64)",
    "int64": "64-bit integers (int64)",
    "subgroup_ops": "subgroup operations",
    "tensor_ops": "matrix instructions",
    "async_dispatch": "asynchronous dispatch",
    "indirect_dispatch": "indirect dispatch",
    "device": "a device to run on",
    "target": "a matching target",
    "successful_load": "loading by the driver",
    "trap": "traps that reach the host",
    "trap_propagation": "traps that reach the host",
    "distributed_collectives": "collectives between devices",
}
_MEMORIES = {
    "static_storage_bytes": "memory for buffers",
    "largest_binding_bytes": "memory in one buffer",
    "shared_memory_bytes": "workgroup memory",
    "shared_beside_matrices": "workgroup memory beside matrices",
    "push_constant_bytes": "push constants",
    "uniform_buffer_bytes": "memory in one uniform buffer",
    "constant_bytes": "constant memory",
    "local_bytes_per_thread": "local memory per thread",
    "parameter_bytes": "parameters",
    "old_ptx_parameter_bytes": "parameters",
}
_COUNTS = {
    "workgroup_invocations": "threads in a workgroup",
    "transport_collectives": "collectives between devices",
    "local_single_rank_collectives": "collectives on one device",
}
_UNITS = {"kib": "KiB", "mib": "MiB", "gib": "GiB"}  # with which a plugin may end a limit's name
# A need whose value is not an amount of something, with a place for that value.
_PHRASES = {
    "workgroup_size": "a workgroup of {}",
    "subgroup_size": "subgroups of {} threads",
    "subgroup_sizes": "subgroups of {} threads",
    "full_subgroups": "whole subgroups in a workgroup that is {} wide",
    "cooperative_matrix": "the cooperative matrix shape {}",
    "cooperative_matrix_nv": "NV's cooperative matrix shape {}",
    "cooperative_vector": "the cooperative vector shape {}",
    "matrix_type": "the matrix type {}",
    "cuda:address_size": "addresses of {} bits",
    "cuda:undefined": "a definition of {}",
}
# What the device does with its amount, if that is not a limit.
_VERBS = {
    "static_storage_bytes": "has",
    "subgroup_size": "has subgroups of",
    "full_subgroups": "has subgroups of",
    "cuda:address_size": "uses",
}
# What comes before the last part of a feature's name.
_NAMESPACES = {
    "spirv:capability": "the SPIR-V capability",
    "spirv:extension": "the SPIR-V extension",
    "vulkan:extension": "the Vulkan extension",
    "vulkan:feature": "the Vulkan feature",
    "vulkan:property": "the Vulkan property",
    "wgpu:feature": "the wgpu feature",
    "cpu:isa": "the instruction set",
    "subgroup_ops": "the subgroup operations",
    "arith": "arithmetic in",
    "rocm:undefined": "a definition of",
}
_FIXES_WITH_A_CAUSE = re.compile(
    r"target|bundle|module\b.*|full_subgroups|successful_load|(cuda|rocm|wgsl):(?!limit:).*"
)


def label_of(name: str) -> str:
    """For a table. A feature keeps its name, which is its API's own."""
    if name in _ABILITIES or ":" not in name:
        return _ABILITIES.get(name) or _noun(name)
    return name


def need_in_words(name: str, value: object = True, amount: str | None = None) -> str:
    """What follows "It needs". `amount` is how to write the value."""
    if value is True:
        return " or ".join(map(_ability, name.split("|")))
    amount = amount or amounts_in_words(name, value)[0]
    if name in _PHRASES:
        return _PHRASES[name].format(amount)
    if name.startswith("spirv:version"):
        return f"SPIR-V {amount}"
    if not isinstance(value, (int, float)):
        return amount if name.startswith(("cuda:", "rocm:")) else f"{label_of(name)} {amount}"
    last = name.rpartition(":")[2]
    if last.startswith(("max", "min", "workgroup_size")):
        return f"{last.replace('_', ' ')} of {amount}"
    noun, _, unit = last.rpartition("_")
    if noun and unit in _UNITS:
        return f"{amount} {_UNITS[unit]} of {_noun(noun)}"
    return f"{amount} of {_noun(last)}" if _is_in_bytes(name) else f"{amount} {_noun(last)}"


def amounts_in_words(name: str, *values: object) -> list[str]:
    """Values of one need, written alike."""
    numbers = [value for value in values if isinstance(value, (int, float))]
    if _is_in_bytes(name) and len(numbers) == len(values):
        return bytes_apart(*map(int, numbers))
    separator = " x " if name.endswith("workgroup_size") else " or "
    return [f"{value:,}" if type(value) is int else spell(value, separator) for value in values]


def offer_in_words(name: str, amount: str, is_a_limit: bool) -> str:
    return f"the device {_VERBS.get(name, 'allows' if is_a_limit else 'has')} {amount}"


def construct_in(name: str) -> str | None:
    """For a shortfall that is no need, but something in the source that a compiler refuses."""
    namespace, _, construct = name.partition(":")
    return f"its WGSL ({re.sub('[_:]', ' ', construct)})" if namespace == "wgsl" else None


def fix_gives_the_cause(name: str, fix: str) -> bool:
    """Some of our formats know the cause better than a need and a limit can put it."""
    return bool(_FIXES_WITH_A_CAUSE.fullmatch(name)) and (". " in fix or ": " in fix)


def _ability(name: str) -> str:
    namespace, _, last = name.rpartition(":")
    if namespace in _NAMESPACES:
        return f"{_NAMESPACES[namespace]} {last}"
    return _ABILITIES.get(name, name)


def _noun(name: str) -> str:
    return (_MEMORIES | _COUNTS).get(name) or name.removesuffix("_bytes").replace("_", " ")


def _is_in_bytes(name: str) -> bool:
    return name.rpartition(":")[2] in _MEMORIES or name.endswith("_bytes")
