"""A GPU as a tool has printed it, and its descriptor and profile."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from msgspec.structs import replace

from probe_rocm import _processors
from probe_rocm._cards import Card
from probe_rocm._describe import Gpu, View, describe
from probe_rocm._kfd import Node
from probe_rocm._pasted.agents import PROCESSOR
from probe_rocm._targets import Isa, Loader
from probecore import DeviceDescriptor, DeviceProfile
from probecore.hookspecs import complete_profile

_MODE = re.compile(r":(sramecc|xnack)([+-])")
_AMD = 0x1002
_UNSEEN_HIP = "The text does not show whether a HIP that knows this card is installed."


class PrintedGpu(NamedTuple):
    """What the text does not say is None."""

    agent: int | None = None  # rocminfo's number for it
    isa: Isa | None = None
    native: str | None = None  # the processor, if `isa` is known to be a disguise
    name: str | None = None
    device_id: int | None = None
    unique_id: int | None = None
    location_id: int | None = None
    compute_units: int | None = None
    clock_mhz: int | None = None
    wave_size: int | None = None
    memory_bytes: int | None = None
    shared_memory_kib: int | None = None
    l2_cache_bytes: int | None = None
    most_threads: int | None = None
    largest_block: tuple[int, int, int] | None = None
    is_apu: bool = False
    takes_generic_code: bool = False

    @property
    def processor(self) -> str | None:
        return self.isa and self.isa.processor

    def processor_by_table(self) -> str | None:
        """That of its id or its model's name, which no override changes."""
        card = DeviceDescriptor(
            backend="rocm",
            device_index=0,
            hardware_sku=self.name or "",
            vendor_id=_AMD,
            device_id=self.device_id,
        )
        found = complete_profile(card, DeviceProfile(backend="rocm")).details.get("gfx_target")
        return found if isinstance(found, str) else None


def isa_in(target_id: str) -> Isa | None:
    """A mode that the text lacks may have been cut off, so it is unknown."""
    if not (processor := PROCESSOR.match(target_id)):
        return None
    modes: dict[str, str | None] = dict.fromkeys(_processors.features_of(processor[0]))
    return Isa(processor[0], dict(sorted((modes | dict(_MODE.findall(target_id))).items())))


def views_of(gpus: Sequence[PrintedGpu], hip_version: tuple[int, ...] | None) -> list[View]:
    models = {(gpu.device_id, gpu.name): gpu for gpu in gpus}
    silicon = {model: gpu.processor_by_table() for model, gpu in models.items()}
    caveat = None if hip_version else _UNSEEN_HIP
    return [
        View(
            ordinal,
            gpu.isa,
            silicon[gpu.device_id, gpu.name] or gpu.native or gpu.processor,
            Loader(hip_version, caveat=caveat, lists_generics=gpu.takes_generic_code),
            is_apu=gpu.is_apu,
        )
        for ordinal, gpu in enumerate(gpus)
    ]


def described(
    gpus: Sequence[PrintedGpu], views: Sequence[View]
) -> list[tuple[DeviceDescriptor, DeviceProfile]]:
    nodes = [_node(ordinal, gpu) for ordinal, gpu in enumerate(gpus)]
    by_id: dict[object, list[Node]] = {}
    for node in nodes:
        by_id.setdefault(node.rocm_uuid or node, []).append(node)
    devices = []
    for gpu, node, view in zip(gpus, nodes, views, strict=True):
        members = by_id[node.rocm_uuid or node]
        # A partition shares its card's id, or has its own number for a PCI function.
        is_partition = len(members) > 1 or any(_is_sibling(gpu, other) for other in gpus)
        # rocminfo leaves out the PCI domain, and machines with these cards often have several.
        card = Card(members, None, is_partition, None, gpu.name, None, None)
        device, profile = describe(
            Gpu(node, card, None, gpu.memory_bytes, gpu.l2_cache_bytes), view
        )
        profile = replace(
            profile,
            max_workgroup_size=gpu.largest_block,
            max_invocations_per_workgroup=gpu.most_threads,
        )
        devices.append((device, profile))
    return devices


def _is_sibling(gpu: PrintedGpu, other: PrintedGpu) -> bool:
    ours, theirs = gpu.location_id, other.location_id
    return bool(ours and theirs and ours != theirs and ours >> 3 == theirs >> 3)


def _node(ordinal: int, gpu: PrintedGpu) -> Node:
    """Under KFD's names, from which the runtime took these figures."""
    properties = {
        "device_id": gpu.device_id,
        "unique_id": gpu.unique_id,
        "simd_count": gpu.compute_units,
        "simd_per_cu": 1,  # only the quotient is used
        "max_engine_clk_fcompute": gpu.clock_mhz,
        "wave_front_size": gpu.wave_size,
        "lds_size_in_kb": gpu.shared_memory_kib,
    }
    return Node(ordinal, "", {name: value for name, value in properties.items() if value})
