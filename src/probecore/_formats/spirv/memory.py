"""The memory that an entry point's variables take."""

from typing import NamedTuple

from probecore._formats.alignment import round_up
from probecore._formats.spirv.definitions import Definitions
from probecore._formats.spirv.grammar import Decoration, Op, Storage
from probecore._formats.spirv.module import Module
from probecore._formats.spirv.types import Trait, Type

_KINDS = {
    Storage.WORKGROUP: "workgroup variable",
    Storage.BUFFER: "storage buffer",
    Storage.UNIFORM: "uniform buffer",
    Storage.PUSH_CONSTANT: "push-constant block",
    Storage.TASK_PAYLOAD: "task payload",
}
_DESCRIPTORS = (Storage.BUFFER, Storage.UNIFORM, Storage.UNIFORM_CONSTANT)
SCALAR_LAYOUT = "vulkan:feature:scalarBlockLayout"
RELAXED_LAYOUT = "vulkan:extension:VK_KHR_relaxed_block_layout"


class Variable(NamedTuple):
    word: int
    storage: int
    type: Type  # of one descriptor, in an array of them
    copies: int | None  # 0 for a runtime array
    is_block: bool
    binding: tuple[int, int]
    is_initialised: bool
    constants: int
    marks: dict[int, int]  # its decorations


def read_variables(module: Module, definitions: Definitions) -> dict[int, Variable]:
    variables = {}
    for op, (_, result, storage, *rest), word in module.declared(Op.VARIABLE, Op.UNTYPED_VARIABLE):
        if op == Op.UNTYPED_VARIABLE and not rest:
            continue
        pointee = definitions.type_of(result).innermost if op == Op.VARIABLE else rest.pop(0)
        held = definitions.type(pointee)
        copies: int | None = 1
        if held.op == Op.TYPE_ARRAY and storage in _DESCRIPTORS:
            held, copies = definitions.type(held.innermost), held.length
        marks, place = module.decorations(held.id), module.decorations(result)
        variables[result] = Variable(
            word,
            Storage.BUFFER if Decoration.BUFFER_BLOCK in marks else storage,
            held,
            copies,
            Decoration.BLOCK in marks,
            (place.get(Decoration.DESCRIPTOR_SET, 0), place.get(Decoration.BINDING, -result)),
            bool(rest),
            definitions.type(pointee).constants,
            place,
        )
    return variables


def has_loose_uniforms(module: Module, definitions: Definitions) -> bool:
    """OpenGL allows plain values outside blocks. Vulkan allows only opaque ones, such as images."""
    return any(
        storage == Storage.UNIFORM_CONSTANT
        and definitions.type(definitions.type_of(result).innermost).size
        for _, (_, result, storage, *_), _ in module.declared(Op.VARIABLE)
    )


class Footprint:
    """Variables of unknown size are left out, so each figure is then a lower bound."""

    def __init__(self, variables: list[Variable]) -> None:
        self.features: set[str] = set()
        self.unknown: set[str] = set()
        self.largest_binding = self.payload = 0
        self._bindings: dict[tuple[int, int], int] = {}
        self._blocks = self._laid_out = 0
        for variable in sorted(variables, key=lambda each: each.word):
            size = variable.type.size
            if variable.storage not in _KINDS:
                continue
            if size is None or variable.copies is None:
                self.unknown.add(f"the size of a {_KINDS[variable.storage]}")
            elif variable.storage == Storage.WORKGROUP:
                self._add_shared(variable, size)
            elif variable.storage == Storage.TASK_PAYLOAD:
                self.payload += size
            else:
                self._add_buffer(variable, size)

    @property
    def shared(self) -> int:
        return self._blocks + self._laid_out

    @property
    def storage(self) -> int:
        return sum(self._bindings.values())

    def _add_shared(self, variable: Variable, size: int) -> None:
        if variable.is_block:  # blocks alias one another
            self._blocks = max(self._blocks, size - variable.type.padding)
            if variable.type.traits & Trait.PACKED:
                self.features.add("vulkan:feature:workgroupMemoryExplicitLayoutScalarBlockLayout")
        else:
            self._laid_out = round_up(self._laid_out, variable.type.alignment) + size

    def _add_buffer(self, variable: Variable, size: int) -> None:
        traits, is_uniform = variable.type.traits, variable.storage == Storage.UNIFORM
        if traits & Trait.PACKED:
            self.features.add(SCALAR_LAYOUT)
        elif traits & Trait.NOT_STD140 and is_uniform:
            self.features.add(f"vulkan:feature:uniformBufferStandardLayout|{SCALAR_LAYOUT}")
        elif traits & Trait.RELAXED:
            self.features.add(RELAXED_LAYOUT)
        if traits & Trait.RUNTIME_SIZED and is_uniform:
            self.features.add("vulkan:feature:shaderUniformBufferUnsizedArray")
        if variable.storage == Storage.BUFFER:
            self.largest_binding = max(self.largest_binding, size)
            # Several views of one binding are one buffer.
            total = size * (variable.copies or 1)
            self._bindings[variable.binding] = max(self._bindings.get(variable.binding, 0), total)
        elif is_uniform:
            self.features.add(f"vulkan:uniform_buffer_bytes:{size}")
        else:
            self.features.add(f"vulkan:push_constant_bytes:{size - variable.type.padding}")
