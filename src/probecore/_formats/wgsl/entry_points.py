"""What each entry point needs, going by the declarations that it reaches."""

import collections
import contextlib
import math
from collections.abc import Iterator

from probecore._formats.alignment import round_up
from probecore._formats.wgsl import vocabulary
from probecore._formats.wgsl.bindings import descriptor_counts, stage_features
from probecore._formats.wgsl.evaluate import Evaluator, Spoilt
from probecore._formats.wgsl.layout import Type
from probecore._formats.wgsl.module_needs import (
    STAGES,
    SUBGROUP_POSITIONS,
    builtins,
    module_features,
)
from probecore._formats.wgsl.parser import parse
from probecore._formats.wgsl.rules import FEATURE, FLAGS, LIMIT
from probecore._formats.wgsl.sizes import Sizes
from probecore._formats.wgsl.tokens import Fault, position
from probecore._formats.wgsl.tree import Declaration
from probecore._formats.wgsl.values import Unknown
from probecore._model.constants import ConstantValues
from probecore._model.errors import InputError
from probecore._model.requirements import Kernel, RequiredCapabilities

_LONGEST_AXIS = 16384  # naga's own bound, whatever the device
_ALWAYS_READ_WRITE = ("r32float", "r32sint", "r32uint")


def scan_wgsl(text: str, constants: ConstantValues) -> list[Kernel]:
    text = text.removeprefix("\ufeff")
    try:
        return _scan(text, constants)
    except Fault as fault:
        raise InputError(f"{position(text, fault.offset)}: {fault}") from None
    except RecursionError:  # the caller's own stack was already deep
        raise InputError("line 1:1: nested too deeply for Python's stack") from None


def _scan(text: str, constants: ConstantValues) -> list[Kernel]:
    module = parse(text)
    evaluator = Evaluator(module, constants)
    entries = [
        _EntryPoint(item, evaluator)
        for item in module.declarations
        if item.kind == "fn" and any(stage in item.attributes for stage in STAGES)
    ]
    if not entries:
        cause = "there is no entry point: no function is @compute, @vertex or @fragment"
        raise Fault(len(text.rstrip()), cause)
    shared = module_features(module, evaluator).union(*(entry.for_module for entry in entries))
    shared = _strictest(shared)
    evaluator.spend(len(shared) * len(entries), 0)
    return [entry.kernel(shared) for entry in entries]


def _strictest(features: set[str]) -> set[str]:
    """Of several demands on one limit, keep the largest."""
    most: dict[str, int] = {}
    for feature in features:
        name, _, amount = feature.partition(">=")
        most[name] = max(most.get(name, 0), int(amount or 0))
    return {f"{name}>={amount}" if amount else name for name, amount in most.items()}


class _EntryPoint:
    def __init__(self, function: Declaration, evaluator: Evaluator) -> None:
        self._function, self._evaluator = function, evaluator
        self._unresolved: set[str] = set()
        self._features: set[str] = set()
        self._sizes: dict[str, list[int]] = collections.defaultdict(list)  # by address space
        self._slots: dict[tuple[int, int], str] = {}
        self._reached = self._reach()
        self._held: list[tuple[str, Type]] = []  # each variable's address space and type
        self._counts = Sizes(evaluator)
        self._workgroup = self._workgroup_size()
        for item in self._reached:
            for length in item.array_lengths:
                with self._or_unresolved():
                    self._counts.of(length, "an array's length")
            if item.name in evaluator.unset:
                self._unresolved.add(evaluator.unset[item.name])
            elif item.kind == "override":
                self._check_override(item)
            elif item.kind == "var" and item.space != "private":
                with self._or_unresolved():
                    self._add_variable(item)
        self._add_limits()
        with self._or_unresolved():
            self._features.update(stage_features(function, self._reached, evaluator))
        self._unresolved.update(self._counts.doubts)
        self._features.update(self._size_refusals())
        self.for_module = set(self._stage_features())

    def kernel(self, shared: set[str]) -> Kernel:
        features = _strictest(shared | self._features)
        flags = {flag for name, (flag, _) in FLAGS.items() if FEATURE + name in features}
        storage = self._sizes["storage"]
        known_axes = [size for size in self._workgroup if size]
        requires = RequiredCapabilities(
            language="wgsl",
            f16="f16" in flags,
            f64="f64" in flags,
            int64="int64" in flags,
            subgroup_ops="subgroup_ops" in flags,
            max_workgroup_size=self._workgroup,
            workgroup_invocations=math.prod(known_axes) if known_axes else 0,
            shared_memory_bytes=sum(round_up(size, 16) for size in self._sizes["workgroup"]),
            static_storage_bytes=sum(storage),
            largest_binding_bytes=max(storage, default=0),
            features=frozenset(features),
            unresolved=tuple(sorted(self._unresolved)),
            not_checked=tuple(self._not_checked()),
            default_constants=self._counts.defaults(),
        )
        return Kernel(entry_point=self._function.name, language="wgsl", requires=requires)

    def _not_checked(self) -> Iterator[str]:
        is_compute = "compute" in self._function.attributes
        yield "dispatch size" if is_compute else "the rest of the pipeline"
        if any(held.runtime_sized for _, held in self._held):
            yield "sizes of runtime arrays"
        if any(held.kind == "binding_array" for _, held in self._held):
            yield "lengths of binding arrays"
        if any((x.element or x).kind.startswith("texture") for _, x in self._held):
            yield "the textures that are bound"

    def _check_override(self, item: Declaration) -> None:
        try:
            self._evaluator.result(item.name)  # raises if the value given does not suit it
        except Spoilt as spoilt:
            self._unresolved.add(str(spoilt))
        except Unknown:
            pass  # beyond us, and no size has needed it

    @contextlib.contextmanager
    def _or_unresolved(self) -> Iterator[None]:
        try:
            yield
        except Unknown as unknown:
            self._unresolved.add(str(unknown))

    def _reach(self) -> list[Declaration]:
        named = self._evaluator.named
        reached, seen = [self._function], {self._function.name}
        for item in reached:
            self._evaluator.spend(1 + len(item.uses), self._function.offset)
            for name in item.uses:
                # Constants lead only to more constants and types.
                if name not in seen and name in named and named[name].kind != "const":
                    seen.add(name)
                    reached.append(named[name])
        return reached

    def _workgroup_size(self) -> tuple[int, int, int]:
        """An axis that is not known is 0."""
        attributes = self._function.attributes
        axes = attributes.get("workgroup_size", ())
        if not axes and "compute" not in attributes:
            return (0, 0, 0)
        if not 1 <= len(axes) <= 3:
            raise Fault(self._function.offset, "@compute needs a @workgroup_size of 1 to 3 values")
        size = [0] * len(axes) + [1, 1]
        for axis, node in enumerate(axes):
            with self._or_unresolved():
                size[axis] = self._counts.of(node, "a workgroup's size")
            if size[axis] >> 32:
                raise Fault(node.offset, f"{size[axis]} does not fit in u32")
        return size[0], size[1], size[2]

    def _add_variable(self, item: Declaration) -> None:
        if item.space in ("storage", "uniform", "handle"):
            self._add_binding(item)
        held = self._evaluator.result(item.name)
        if isinstance(held, Type):
            self._sizes[item.space].append(held.size)
            self._held.append((item.space, held))
            one = held.element or held
            if one.kind.startswith("texture_storage") and len(one.words) == 2:
                self._add_storage_texture(*one.words)

    def _add_binding(self, item: Declaration) -> None:
        group = self._evaluator.attribute(item.attributes, "group")
        binding = self._evaluator.attribute(item.attributes, "binding")
        if group is None or binding is None:
            raise Fault(item.offset, f"{item.name!r} needs both @group and @binding")
        if (other := self._slots.setdefault((group, binding), item.name)) != item.name:
            cause = f"{self._function.name} uses {other!r} and {item.name!r}, which share a binding"
            raise Fault(item.offset, cause)
        self._features.add(f"{LIMIT}max-bindings-per-bind-group>={binding + 1}")

    def _add_storage_texture(self, texel: str, access: str) -> None:
        if (texel, access) == ("bgra8unorm", "write"):
            self._features.add(FEATURE + "bgra8unorm-storage")
        elif texel not in vocabulary.CORE_FORMATS or (
            access == "read_write" and texel not in _ALWAYS_READ_WRITE
        ):
            self._features.add(f"wgpu:storage_texture:{texel}:{access}")

    def _add_limits(self) -> None:
        sizes = self._sizes
        demands = {
            **descriptor_counts(self._held),
            "max-uniform-buffer-binding-size": max(sizes["uniform"], default=0),
            "max-immediate-size": sum(sizes["immediate"] + sizes["push_constant"]),
        }
        self._features.update(f"{LIMIT}{name}>={n}" for name, n in demands.items() if n)

    def _size_refusals(self) -> Iterator[str]:
        name = self._function.name
        if max(self._workgroup) > _LONGEST_AXIS:
            yield f"wgsl:workgroup_size:{name}"
        positions = builtins(self._function, self._evaluator) & SUBGROUP_POSITIONS
        if positions and max(self._workgroup[1:]) > 1:
            yield f"wgsl:subgroup_position:{name}"

    def _stage_features(self) -> Iterator[str]:
        """What this entry point makes wgpu demand of the whole module."""
        function, named = self._function, self._evaluator.named
        # A size that overrides decide is looked at only when its own pipeline is made.
        if not self._evaluator.names_an_override(function.attribute_uses):
            yield from self._size_refusals()
        if "vertex" in function.attributes:
            names = {name for item in self._reached for name in item.uses if name not in named}
            if names & vocabulary.SUBGROUP_FUNCTIONS:
                yield FEATURE + "subgroup-vertex"
