"""From what KFD and HIP say of a GPU to its descriptor and its profile."""

from typing import NamedTuple
from uuid import UUID

from probe_rocm import _processors
from probe_rocm._cards import Card, Peers
from probe_rocm._hip import HipDevice
from probe_rocm._kfd import Node
from probe_rocm._targets import Isa, Loader, judge_targets
from probecore import DeviceDescriptor, DeviceProfile, Location

_AMD = 0x1002
_TRUE_OF_EVERY_GPU = {
    "supports_subgroup_ops": True,
    "has_subgroup_shuffle": True,
    "supports_f64": True,
    "supports_int64": True,
    "has_mul_high": True,
    "has_shared_memory": True,
}


class Gpu(NamedTuple):
    """What the kernel's files say of one node."""

    node: Node
    card: Card
    peers: Peers | None
    memory_bytes: int | None
    l2_cache_bytes: int | None


class View(NamedTuple):
    """How a program gets it. `silicon` is the real processor, which `isa` may disguise."""

    ordinal: int
    isa: Isa | None
    silicon: str | None
    loader: Loader = Loader()
    hip: HipDevice | None = None
    is_apu: bool = False  # by the word of a runtime that we did not ask ourselves


def isa_without_hip(node: Node, processor: str | None, trusts_sramecc: bool = True) -> Isa | None:
    """The xnack mode is each process's own, and no file shows it."""
    if processor is None:
        return None
    modes: dict[str, str | None] = dict.fromkeys(_processors.features_of(processor))
    is_stated = trusts_sramecc and node.has_sramecc is not None
    if "sramecc" in modes and is_stated and _processors.is_known(processor):
        modes["sramecc"] = "+" if node.has_sramecc else "-"
    return Isa(processor, modes)


def describe(gpu: Gpu, view: View) -> tuple[DeviceDescriptor, DeviceProfile]:
    device = _descriptor(gpu, view)
    return device, _profile(gpu, view, device)


def _descriptor(gpu: Gpu, view: View) -> DeviceDescriptor:
    node, card, hip = gpu.node, gpu.card, view.hip
    memory = (hip and hip.memory_bytes) or gpu.memory_bytes
    integrated = _is_integrated(node, view)
    partition = _partition(gpu, memory) if card.is_partitioned else None
    name = _printable((hip and hip.name) or card.name or "") or f"AMD {view.silicon or 'GPU'}"
    is_disguised = view.isa and view.isa.processor != view.silicon
    disguise = f"on {view.silicon or '?'}" if is_disguised else None
    return DeviceDescriptor(
        backend="rocm",
        device_index=view.ordinal,
        hardware_sku=f"{name} (partition)" if partition else name,
        vendor_id=node.stated("vendor_id") or _AMD,
        device_id=node.stated("device_id"),
        subgroup_width=(hip and hip.wave_size) or node.stated("wave_front_size"),
        driver_version=".".join(map(str, view.loader.version or ())) or None,
        driver_name="ROCm",
        total_memory_bytes=memory,
        location=_location(gpu),
        kind="other" if integrated is None else "integrated" if integrated else "discrete",
        shares_host_memory=integrated,
        variant="; ".join(filter(None, [view.isa and str(view.isa), disguise, partition])),
        details={
            "gfx_target": view.isa and view.isa.processor,
            "native_gfx_target": view.silicon,
            # HIP counts pairs of them on RDNA.
            "compute_units": node.compute_units,
            "clock_mhz": node.stated("max_engine_clk_fcompute"),
            "rocm_uuid": node.rocm_uuid,
            "render_minor": node.stated("drm_render_minor"),
            **({"partition": partition} if partition else {}),
            **({} if gpu.peers is None else {"links": gpu.peers}),
        },
    )


def _printable(text: str) -> str:
    return "".join(filter(str.isprintable, text)).strip()


def _is_integrated(node: Node, view: View) -> bool | None:
    if node.stated("cpu_cores_count") or view.is_apu or (view.hip and view.hip.is_integrated):
        return True
    known = _processors.is_integrated(view.silicon, node.stated("device_id"))
    return False if known is None and view.hip else known


def _partition(gpu: Gpu, memory: int | None) -> str:
    units = gpu.node.compute_units
    sizes = [gpu.card.mode, units and f"{units} units", memory and f"{round(memory / 2**30)} GiB"]
    return ", ".join(size for size in sizes if size) or "of unknown size"


def _location(gpu: Gpu) -> Location:
    """A partition's id may be its card's, and must not join it to anything."""
    node, card = gpu.node, gpu.card
    # HIP's UUID is the sixteen characters of the id.
    uuid = node.rocm_uuid and str(UUID(bytes=node.rocm_uuid.removeprefix("GPU-").encode()))
    is_shared = sum(other.rocm_uuid == node.rocm_uuid for other in card.nodes) > 1
    return Location(
        # Other APIs know the card by address. With only a UUID, it would pass for another card.
        uuid=None if card.is_partitioned or card.address is None else uuid,
        parent_uuid=uuid if is_shared else None,
        pci_address=card.address_of(node),
        numa_node=card.numa_node,
    )


def _profile(gpu: Gpu, view: View, device: DeviceDescriptor) -> DeviceProfile:
    hip, isa, width = view.hip, view.isa, device.subgroup_width
    targets, unknown = judge_targets(isa, view.silicon, view.loader) if isa else (None, None)
    local_kib = gpu.node.stated("lds_size_in_kb")
    stated = DeviceProfile(
        backend="rocm",
        max_workgroup_size=hip and hip.largest_block,
        max_invocations_per_workgroup=hip and hip.most_threads,
        max_shared_memory_bytes=hip.shared_memory_bytes if hip else local_kib and local_kib * 1024,
        subgroup_size=width,
        # RDNA has waves of 64 too, but HIP does not promise them.
        subgroup_sizes=(64,) if width == 64 else None,
        compute_units=gpu.node.compute_units,
        l2_cache_bytes=gpu.l2_cache_bytes,
        details={
            "gfx_target": isa and isa.processor,
            "targets": targets,
            "unknown_targets": unknown,
            "max_workgroup_count": hip and hip.largest_grid,
            **({"caveat": view.loader.caveat} if view.loader.caveat else {}),
        },
    )
    # Under an override, code is built for one processor and runs on another.
    answers = {_processors.has_matrix_units(name) for name in (isa and isa.processor, view.silicon)}
    matrix_units = answers.pop() if len(answers) == 1 else None
    is_recent = _processors.family_of(view.silicon) is not None or matrix_units
    return stated.updated(
        "derived",
        **_TRUE_OF_EVERY_GPU,
        supports_f16=is_recent or None,
        supports_bf16=matrix_units or None,
        supports_tensor_cores=matrix_units,
        # With a format and no targets, the core would refuse every token.
        kernel_formats=("amdgpu",) if isa else None,
    )
