"""Types, with their sizes in memory: as decorated, and otherwise by Vulkan's std430 rules."""

from functools import reduce
from operator import or_

from msgspec import Struct
from msgspec.structs import replace

from probecore._formats.alignment import round_up
from probecore._formats.spirv.grammar import Decoration, Op
from probecore._formats.spirv.module import Instruction

LARGEST_TYPE = 1 << 60
_AGGREGATES = (Op.TYPE_ARRAY, Op.TYPE_MATRIX, Op.TYPE_STRUCT)
# FPEncoding
_ENCODINGS = {0: "bf16", 4214: "f8e4m3fn", 4215: "f8e5m2"}


class Trait:
    """Bits that a type passes on to those that hold it."""

    PACKED = 1  # laid out more tightly than std430 allows
    NOT_STD140 = 2
    RELAXED = 4  # a vector is aligned only as its components are
    RUNTIME_SIZED = 8


class Type(Struct, frozen=True, gc=False):
    id: int = 0
    op: int = 0
    size: int | None = None  # None: opaque, or of a length that is not known
    alignment: int = 1
    padding: int = 0  # the unused end of `size`
    component: str = ""  # such as "f16": of scalars, vectors and cooperative matrices
    width: int = 0  # of that component, in bits
    length: int | None = 1
    rows: int = 1
    innermost: int = 0  # under any arrays, the id of the element; of a pointer, the pointee
    storage: int | None = None
    traits: int = 0
    constants: int = 0  # a bit for each specialisation constant that its size rests on
    element: int = 0  # of an array, one level down
    locations: int = 1  # that it takes as a stage's input or output


UNKNOWN = Type()


def number(instruction: Instruction) -> Type:
    result, width, *rest = instruction.operands
    if not 1 < width <= 4096:
        raise instruction.error(f"a number cannot have {width} bits")
    if instruction.op == Op.TYPE_INT:
        name = f"{'i' if rest[0] else 'u'}{width}"
    else:
        name = _ENCODINGS.get(rest[0], f"encoding{rest[0]}") if rest else f"f{width}"
    size = round_up(width, 8) // 8
    return Type(result, instruction.op, size, size, component=name, width=width)


def vector(result: int, scalar: Type, length: int | None) -> Type:
    size = scalar.size * length if scalar.size and length else None
    alignment = scalar.alignment * (2 if length == 2 else 4)
    return replace(
        scalar,
        id=result,
        op=Op.TYPE_VECTOR,
        size=size,
        alignment=alignment,
        length=length,
        locations=2 if (size or 0) > 16 else 1,
    )


def array(result: int, element: Type, length: int | None, stride: int | None) -> Type:
    """A runtime array has length 0."""
    nested = element.op == Op.TYPE_ARRAY
    count = length
    if nested:
        count = None if length is None or element.length is None else length * element.length
    traits = element.traits | (Trait.RUNTIME_SIZED if length == 0 else 0)
    traits |= Trait.PACKED if (stride or 0) % element.alignment else 0
    traits |= Trait.NOT_STD140 if (stride or 0) % 16 else 0
    made = Type(
        result,
        Op.TYPE_ARRAY,
        alignment=element.alignment,
        length=count,
        innermost=element.innermost if nested else element.id,
        traits=traits,
        constants=element.constants,
        element=element.id,
        locations=min(element.locations * (length or 1), LARGEST_TYPE),
    )
    if element.size is None or length is None:
        return made
    stride = stride or round_up(element.size, element.alignment)
    padding = max(stride - element.size + element.padding, 0) if length else 0
    return replace(made, size=stride * length, padding=padding)


def matrix(result: int, column: Type, columns: int) -> Type:
    made = array(result, column, columns, None)
    return replace(made, op=Op.TYPE_MATRIX, width=column.width, rows=column.length or 1)


def structure(result: int, members: list[tuple[Type, dict[int, int]]]) -> Type:
    size, used, alignment, traits, explicit = 0, 0, 1, 0, False
    constants = reduce(or_, (member.constants for member, _ in members), 0)
    padded_end = 0  # of the member before, if std140 pads it
    for declared, decorations in members:
        member = _as_decorated(declared, decorations)
        if member.size is None:
            return Type(result, Op.TYPE_STRUCT, constants=constants)
        explicit = Decoration.OFFSET in decorations
        offset = decorations.get(Decoration.OFFSET, round_up(size, member.alignment))
        size = max(size, offset + member.size)
        used = max(used, offset + member.size - member.padding)
        alignment = max(alignment, member.alignment)
        traits |= member.traits | _placing(member, offset)
        if decorations.get(Decoration.MATRIX_STRIDE, 0) % 16 or 0 < padded_end - offset < 16:
            traits |= Trait.NOT_STD140
        padded_end = round_up(offset + member.size, 16) if member.op in _AGGREGATES else 0
    size = size if explicit else round_up(size, alignment)
    made = Type(result, Op.TYPE_STRUCT, size, alignment, size - used)
    locations = min(sum(member.locations for member, _ in members), LARGEST_TYPE)
    return replace(made, traits=traits, constants=constants, locations=locations)


def _as_decorated(member: Type, decorations: dict[int, int]) -> Type:
    """A matrix takes its stride and its order from the struct that holds it."""
    if member.op != Op.TYPE_MATRIX or Decoration.MATRIX_STRIDE not in decorations:
        return member
    lines, length = member.length, member.rows
    if Decoration.ROW_MAJOR in decorations:
        lines, length = member.rows, member.length or 1
    size = max(member.width // 8, 1)
    line = vector(0, Type(size=size, alignment=size), length)
    return array(member.id, line, lines, decorations[Decoration.MATRIX_STRIDE])


def _placing(member: Type, offset: int) -> int:
    if member.op != Op.TYPE_VECTOR:
        traits = Trait.NOT_STD140 if member.op in _AGGREGATES and offset % 16 else 0
        return traits | (Trait.PACKED if offset % member.alignment else 0)
    # Vulkan 1.1 lets a vector lie anywhere, unless it improperly straddles 16 bytes.
    if offset % 16 and offset % 16 + (member.size or 0) > 16:
        return Trait.PACKED
    return Trait.RELAXED if offset % member.alignment else 0
