"""Reading a module's words into declarations, and a graph of what each function refers to."""

import struct
import sys
from array import array
from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple, NoReturn

from probecore._formats.spirv.forms import FORMS, fewest_words
from probecore._formats.spirv.grammar import Decoration, Op
from probecore._model.errors import InputError

MOST_REQUIREMENTS = 512  # capabilities, extensions, and cooperative shapes: of each
MOST_ENTRY_POINTS = 4096
MOST_GRAPH_STEPS = 2_000_000

HEADER_WORDS = 5

_MAGIC, _FUNCTION_START = 0x07230203, 5 << 16 | Op.FUNCTION
_LITERALS = (Op.CONSTANT, Op.COMPOSITE)
_BETWEEN_FUNCTIONS = (Op.LINE, Op.NO_LINE, Op.EXT_INST)
_LATER_DECORATIONS = (Decoration.FAST_MATH, Decoration.PER_PRIMITIVE, Decoration.PER_VERTEX)


class Truncated(InputError):
    """The words ran out inside a module."""


class Instruction(NamedTuple):
    op: int
    operands: Sequence[int]
    word: int

    def error(self, cause: str) -> InputError:
        return _error(self.word, cause)

    def text(self, start: int) -> str:
        words = self.operands[start:]
        text, terminator, _ = struct.pack(f"<{len(words)}I", *words).partition(b"\0")
        if not terminator:
            raise self.error("a string has no end")
        return text.decode(errors="replace")


# A named tuple's own constructor is written in Python, and takes three times as long.
_instruction = partial(tuple.__new__, Instruction)


class Module:
    def __init__(self, data: bytes, *, is_embedded: bool = False) -> None:
        """An embedded module ends with its last function, whatever follows that in `data`."""
        self._words = _words_of(data)
        self.version = _version_of(self._words[1])
        self.declarations: list[Instruction] = []  # outside functions, in order; not literals
        self.functions: dict[int, list[Instruction]] = {}  # of each, those that may need something
        self.type_ids: dict[int, int] = {}
        self._references: dict[int, set[int]] = {}
        self._steps = 0
        self._literals: dict[int, int] = {}
        self._by_op: dict[int, list[Instruction]] = defaultdict(list)
        self.size = 4 * self._read(is_embedded)
        self.operations = [each for notable in self.functions.values() for each in notable]
        self._decorations: dict[tuple[int, int | None], dict[int, int]] = defaultdict(dict)
        self._read_decorations()
        self._check_whole()
        self._keep_global_references()

    def declared(self, *ops: int) -> list[Instruction]:
        return [instruction for op in ops for instruction in self._by_op.get(op, ())]

    def literal(self, value_id: int) -> Instruction | None:
        """The OpConstant or OpConstantComposite with this id."""
        if (at := self._literals.get(value_id)) is None:
            return None
        count, op = divmod(self._words[at], 1 << 16)
        return Instruction(op, self._words[at + 1 : at + count], at)

    def decorated(self, decoration: int) -> list[tuple[int, int | None, int]]:
        """Each target that has it, with the member if it is on one, and its first parameter."""
        marked = self._decorations.items()
        return [(*key, marks[decoration]) for key, marks in marked if decoration in marks]

    def decorations(self, target: int, member: int | None = None) -> dict[int, int]:
        """Each decoration with its first parameter, or 0."""
        return self._decorations.get((target, member), {})

    def reached_from(self, entry_point: Instruction) -> set[int]:
        """The functions and global variables that an entry point statically uses."""
        pending = [entry_point.operands[1]]
        reached = set(pending)
        while pending:
            references = self._references.get(pending.pop(), set())
            self.spend(len(references), entry_point)
            pending += references - reached
            reached |= references
        return reached

    def spend(self, steps: int, entry_point: Instruction) -> None:
        """Many entry points can each ask for much work."""
        self._steps += steps
        if self._steps > MOST_GRAPH_STEPS:
            raise entry_point.error(
                f"the entry points reach more than the limit of {MOST_GRAPH_STEPS} references"
            )

    def _read(self, is_embedded: bool) -> int:
        """Returns the word at which the module ends."""
        words, at = self._words, HEADER_WORDS
        while (at := self._read_declarations(at)) < len(words):
            at = self._read_function(at)
            if is_embedded and not _another_function_follows(words, at):
                break
        return at

    def _read_declarations(self, at: int) -> int:
        """Up to the next function. Most are constants that nothing here will ask for."""
        words, total, type_ids = self._words, len(self._words), self.type_ids
        while at < total:
            op, count, typed, _, _ = FORMS[words[at]] or _refuse(words, at)
            if at + count > total:
                raise _cut_short(at, "an instruction")
            if op == Op.FUNCTION:
                break
            if typed:
                type_ids[words[at + 2]] = words[at + 1]
            if op in _LITERALS:
                self._literals[words[at + 2]] = at
            else:
                instruction = _instruction((op, words[at + 1 : at + count], at))
                self.declarations.append(instruction)
                self._by_op[op].append(instruction)
            at += count
        return at

    def _read_function(self, at: int) -> int:
        """The loop that sees most instructions, so it calls as little as it can."""
        words, total, type_ids = self._words, len(self._words), self.type_ids
        references = self._references[words[at + 2]] = set()
        notable = self.functions[words[at + 2]] = []
        while at < total:
            op, count, typed, places, is_notable = FORMS[words[at]] or _refuse(words, at)
            if at + count > total:
                raise _cut_short(at, "an instruction")
            if typed:
                type_ids[words[at + 2]] = words[at + 1]
            for place in places:
                references.add(words[at + place])
            if is_notable:
                if op == Op.FUNCTION_END:
                    return at + count
                notable.append(_instruction((op, words[at + 1 : at + count], at)))
            at += count
        raise _cut_short(at, "a function")

    def _read_decorations(self) -> None:
        for instruction in self.declared(Op.DECORATE, Op.MEMBER_DECORATE):
            target, *rest = instruction.operands
            member = rest.pop(0) if instruction.op == Op.MEMBER_DECORATE else None
            if rest[0] <= Decoration.OFFSET or rest[0] in _LATER_DECORATIONS:
                self._decorations[target, member][rest[0]] = rest[1] if len(rest) > 1 else 0
        for _, (group, *targets), _ in self.declared(Op.GROUP_DECORATE):
            for target in targets:
                self._decorations[target, None] |= self.decorations(group)
        for _, (group, *pairs), _ in self.declared(Op.GROUP_MEMBER_DECORATE):
            for pair in zip(pairs[::2], pairs[1::2], strict=False):
                self._decorations[pair] |= self.decorations(group)

    def _check_whole(self) -> None:
        entry_points = self.declared(Op.ENTRY_POINT)
        if not entry_points:
            raise _error(len(self._words), "no entry point: the module is a library, or truncated")
        for op, most, what in (
            (Op.ENTRY_POINT, MOST_ENTRY_POINTS, "entry points"),
            (Op.CAPABILITY, MOST_REQUIREMENTS, "capabilities"),
            (Op.EXTENSION, MOST_REQUIREMENTS, "extensions"),
        ):
            if excess := self.declared(op)[most:]:
                raise excess[0].error(f"more than the limit of {most} {what}")
        calls = [
            (each, each.operands[2]) for each in self.operations if each.op == Op.FUNCTION_CALL
        ]
        for caller, function in [(each, each.operands[1]) for each in entry_points] + calls:
            if function not in self.functions:
                cause = f"function %{function} is missing: the module may be truncated"
                raise Truncated(f"{cause} (at byte {4 * caller.word})")

    def _keep_global_references(self) -> None:
        for _, operands, _ in self.declared(Op.VARIABLE, Op.UNTYPED_VARIABLE):
            self._references[operands[1]] = set(operands[3:])  # an initialiser may be a variable
        nodes = set(self._references)
        for references in self._references.values():
            references &= nodes


def _another_function_follows(words: "array[int]", at: int) -> bool:
    while at < len(words) and words[at] & 0xFFFF in _BETWEEN_FUNCTIONS and words[at] >> 16:
        at += words[at] >> 16
    return at < len(words) and words[at] == _FUNCTION_START


def _refuse(words: "array[int]", at: int) -> NoReturn:
    count, op = divmod(words[at], 1 << 16)
    raise _error(at, f"opcode {op} has {count} words, and needs at least {fewest_words(op)}")


def _cut_short(word: int, inside: str) -> Truncated:
    return Truncated(f"the module is truncated: it ends inside {inside} (at byte {4 * word})")


def _words_of(data: bytes) -> "array[int]":
    if len(data) % 4 or len(data) < 4 * HEADER_WORDS:
        raise _error(len(data) // 4, "the file ends inside a word or the header: it is truncated")
    words = array("I", data)
    if int.from_bytes(data[:4], sys.byteorder) != _MAGIC:
        words.byteswap()
    if words[0] != _MAGIC:
        raise _error(0, "not SPIR-V's magic number")
    return words


def _version_of(word: int) -> str:
    if word & 0xFFFF00FF != 0x00010000:
        raise _error(1, f"{word:#010x} is not a version of SPIR-V 1")
    return f"1.{word >> 8 & 0xFF}"


def _error(word: int, cause: str) -> InputError:
    return InputError(f"{cause} (at byte {4 * word})")
