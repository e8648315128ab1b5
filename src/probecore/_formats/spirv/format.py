"""SPIR-V as a `Format`, with the `vulkan:` tokens. Its tables are imported when they are needed."""

from collections.abc import Sequence
from typing import Any

import msgspec

from probecore._containers import macho
from probecore._containers.members import kind_of
from probecore._containers.source import Source
from probecore._forks import fork_gate
from probecore._formats.features import has_feature
from probecore._formats.interface import TARGET_FIX, Format
from probecore._formats.spirv.header import LARGEST_MODULE, MAGIC
from probecore._formats.spirv.limit_rules import with_guarantees
from probecore._model import details
from probecore._model.constants import ConstantValues
from probecore._model.errors import InputError
from probecore._model.profile import DeviceProfile
from probecore._model.requirements import Kernel, RequiredCapabilities, languages_of, target_groups
from probecore._model.verdict import Tally, add_best

_SHADER, _OPENCL_KERNEL = "spirv:capability:Shader", "spirv:capability:Kernel"


class SpirvFormat(Format):
    name = "spirv"
    namespaces = ("spirv", "vulkan")
    containers = ("folder", "zip")  # a library is searched as a whole
    not_checked = ("validity",)

    def __init__(self, vocabulary: int | None = None) -> None:
        """Without a vocabulary, tokens are written in the newest, and read by their form."""
        self._vocabulary = vocabulary

    def recognise(self, source: Source) -> bool:
        return source.head.startswith(MAGIC) or _is_binary(source)

    def scan(self, source: Source, constants: ConstantValues) -> Sequence[Kernel]:
        if _is_binary(source):
            with fork_gate:
                from probecore._formats.spirv.embedded import scan_library

            return scan_library(source, constants)
        if source.size > LARGEST_MODULE:
            raise InputError(f"larger than SPIR-V's limit of {LARGEST_MODULE >> 20} MiB")
        with fork_gate:
            from probecore._formats.spirv.scanner import scan_spirv

        return scan_spirv(source.read_bytes(), constants)

    def targets(self, profile: DeviceProfile) -> Sequence[str]:
        with fork_gate:
            from probecore._formats.spirv.envelope import tokens_of

        return tokens_of(profile, self._vocabulary)

    def owns_target(self, target: str) -> bool:
        return target.startswith("vulkan:")

    def parse_target(self, target: str) -> Any:
        with fork_gate:
            from probecore._formats.spirv.targets import parse_token

        return parse_token(target, self._vocabulary)

    def check_targets(self, targets: Sequence[str], profile: DeviceProfile, tally: Tally) -> None:
        with fork_gate:
            from probecore._formats.spirv.envelope import VulkanEnvelope, tally_target

        envelope, formats = VulkanEnvelope.of(profile), profile.kernel_formats
        outcomes = [Tally() for _ in targets]
        for target, outcome in zip(targets, outcomes, strict=True):
            if envelope:
                tally_target(envelope, self.parse_target(target), outcome)
            else:
                met = None if formats is None or self.name in formats else False
                outcome.add(
                    met, "target", target, (details.TARGETS.of(profile) or [])[:1], TARGET_FIX
                )
        add_best(tally, outcomes)

    def check_feature(self, feature: str, profile: DeviceProfile, tally: Tally) -> None:
        with fork_gate:
            from probecore._formats.spirv.rules import tally_feature

        tally_feature(feature, profile, tally)

    def profile_for(self, needs: RequiredCapabilities, profile: DeviceProfile) -> DeviceProfile:
        """A device that takes only OpenCL's kind of SPIR-V takes nothing made for Vulkan."""
        if self.name in languages_of(needs) or not needs.language:
            profile = with_guarantees(needs, profile)
        targets = (name for group in target_groups(needs) for name in group)
        for_vulkan = _SHADER in needs.features or any(map(self.owns_target, targets))
        opencl_only = (
            has_feature(profile, _OPENCL_KERNEL) and has_feature(profile, _SHADER) is False
        )
        if not (for_vulkan and opencl_only and profile.kernel_formats):
            return profile
        formats = tuple(
            "spirv (OpenCL's)" if item == self.name else item for item in profile.kernel_formats
        )
        return msgspec.structs.replace(profile, kernel_formats=formats)


def _is_binary(source: Source) -> bool:
    return kind_of(source) in ("elf", "pe", "ar") or bool(macho.machines_of(source.head))
