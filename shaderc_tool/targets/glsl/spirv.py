"""Reads from a SPIR-V module what it asks of a device: its group, shared memory and resources.

The numbers of opcodes, decorations and storage classes are those of the SPIR-V specification.
"""

from __future__ import annotations

import operator
from array import array
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from enum import IntEnum
from typing import Any, NamedTuple

from shaderc_tool.ir.arithmetic import BINARY
from shaderc_tool.ir.types import Array, Member, Numeric, Struct, Type
from shaderc_tool.plan.demands import Interface, Needs
from shaderc_tool.plan.packing import rounded_up
from shaderc_tool.plan.parameters import Block
from shaderc_tool.plan.resource import Access


class Op(IntEnum):
    NAME = 5
    EXECUTION_MODE = 16
    CAPABILITY = 17
    BOOL = 20
    INT = 21
    FLOAT = 22
    VECTOR = 23
    MATRIX = 24
    IMAGE = 25
    SAMPLER = 26
    SAMPLED_IMAGE = 27
    ARRAY = 28
    RUNTIME_ARRAY = 29
    STRUCT = 30
    POINTER = 32
    TRUE = 41
    FALSE = 42
    CONSTANT = 43
    COMPOSITE = 44
    SPEC_TRUE = 48
    SPEC_FALSE = 49
    SPEC_CONSTANT = 50
    SPEC_COMPOSITE = 51
    SPEC_OPERATION = 52
    FUNCTION = 54
    VARIABLE = 59
    ACCESS_CHAIN = 65
    DECORATE = 71
    MEMBER_DECORATE = 72
    VECTOR_SHUFFLE = 79
    COMPOSITE_EXTRACT = 81
    EXECUTION_MODE_ID = 331
    COOPERATIVE_MATRIX = 4456
    COOPERATIVE_MULTIPLY_ADD = 4459
    ACCELERATION_STRUCTURE = 5341


class Decoration(IntEnum):
    SPEC_ID = 1
    BLOCK = 2
    BUFFER_BLOCK = 3
    ROW_MAJOR = 4
    ARRAY_STRIDE = 6
    MATRIX_STRIDE = 7
    BUILT_IN = 11
    BINDING = 33
    DESCRIPTOR_SET = 34
    OFFSET = 35


class Storage(IntEnum):
    UNIFORM_CONSTANT = 0
    UNIFORM = 2
    WORKGROUP = 4
    PUSH_CONSTANT = 9
    STORAGE_BUFFER = 12


HEADER_WORDS = 5
_LOCAL_SIZE, _LOCAL_SIZE_ID = 17, 38  # execution modes
_WORKGROUP_SIZE = 25  # a built-in, which overrides them
_IS_STORAGE_IMAGE = 2  # as an image type's operand "Sampled"
_POINTER_BYTES = 8
# The blocks in which glslang gathers an OpenGL shader's plain uniforms and atomic counters.
_PLAIN_UNIFORMS, _ATOMIC_COUNTERS = "gl_DefaultUniformBlock", "gl_AtomicCounterBlock"

# For each instruction that may use a variable, the operands that may be one.
_POINTER_OPERANDS = {
    12: slice(4, None),  # ExtInst, as modf
    57: slice(3, None),  # FunctionCall
    **dict.fromkeys((62, 228), slice(0, 1)),  # Store, AtomicStore
    **dict.fromkeys((60, 61, 65, 66, 68), slice(2, 3)),  # loads, access chains, ArrayLength
    **dict.fromkeys((227, *range(229, 243), 5614, 5615, 6035), slice(2, 3)),  # atomics
}

# What a specialisation constant may compute. Values are unsigned, and the second table's are not.
_OPERATIONS: dict[int, Callable[..., Any]] = {
    113: int, 126: operator.neg, 128: operator.add, 130: operator.sub, 132: operator.mul,
    134: operator.floordiv, 137: operator.mod, 164: operator.eq, 165: operator.ne,
    166: operator.or_, 167: operator.and_, 168: operator.not_,
    169: lambda condition, then, otherwise: then if condition else otherwise,
    170: operator.eq, 171: operator.ne, 172: operator.gt, 174: operator.ge, 176: operator.lt,
    178: operator.le, 194: BINARY[">>"], 196: BINARY["<<"], 197: operator.or_,
    198: operator.xor, 199: operator.and_, 200: operator.invert,
}  # fmt: skip
_SIGNED_OPERATIONS: dict[int, Callable[..., Any]] = {
    114: int, 135: BINARY["/"], 138: BINARY["%"], 139: operator.mod, 173: operator.gt,
    175: operator.ge, 177: operator.lt, 179: operator.le, 195: BINARY[">>"],
}  # fmt: skip


class UnknownSizeError(Exception):
    """A size has no value that we can compute, as when a specialisation constant divides by 0."""


class Instruction(NamedTuple):
    op: int
    operands: Sequence[int]


def instructions(binary: bytes) -> Iterator[Instruction]:
    words, at = array("I", binary), HEADER_WORDS
    while at < len(words):
        length, op = divmod(words[at], 1 << 16)
        yield Instruction(op, words[at + 1 : at + length])
        at += length


def without_repeated_decorations(binary: bytes) -> bytes:
    """glslang 12 may mark a value `RelaxedPrecision` twice, which SPIR-V forbids."""
    words = array("I", binary[: 4 * HEADER_WORDS])
    seen = set()
    for op, operands in instructions(binary):
        if op in (Op.DECORATE, Op.MEMBER_DECORATE):
            if (decoration := (op, *operands)) in seen:
                continue
            seen.add(decoration)
        words.append((len(operands) + 1) << 16 | op)
        words.extend(operands)
    return words.tobytes()


class Module:
    def __init__(self, binary: bytes) -> None:
        self.given: Mapping[int, float] = {}  # specialisation constants' values, by constant_id
        self._values: dict[int, Any] = {}
        self._names: dict[int, str] = {}
        self._types: dict[int, Instruction] = {}  # their operands follow the id
        self._constants: dict[int, Instruction] = {}  # theirs are the type, the id and the rest
        self._variables: dict[int, Sequence[int]] = {}  # the pointer's storage class and pointee
        self._decorations: dict[object, dict[int, int]] = defaultdict(dict)  # by id or member
        self._modes: dict[int, Sequence[int]] = {}
        self._used: set[int] = set()
        self._first_indices: dict[int, set[int]] = defaultdict(set)  # of each variable's accesses
        for op, operands in instructions(binary):
            self._read(op, operands)

    def _read(self, op: int, operands: Sequence[int]) -> None:
        if op == Op.NAME:
            text = array("I", operands[1:]).tobytes().partition(b"\0")[0]
            self._names[operands[0]] = text.decode(errors="replace")
        elif op in (Op.EXECUTION_MODE, Op.EXECUTION_MODE_ID):
            self._modes[operands[1]] = operands[2:]
        elif op == Op.DECORATE:
            self._decorations[operands[0]][operands[1]] = operands[-1]
        elif op == Op.MEMBER_DECORATE:
            self._decorations[operands[0], operands[1]][operands[2]] = operands[-1]
        elif Op.BOOL <= op <= Op.POINTER:
            self._types[operands[0]] = Instruction(op, operands[1:])
        elif Op.TRUE <= op <= Op.SPEC_OPERATION:
            self._constants[operands[1]] = Instruction(op, operands)
        elif op == Op.VARIABLE:
            self._variables[operands[1]] = self._type(operands[0]).operands
        elif op in _POINTER_OPERANDS:
            self._used.update(operands[_POINTER_OPERANDS[op]])
            if op == Op.ACCESS_CHAIN:
                self._first_indices[operands[2]].update(operands[3:4])

    def _type(self, type_: int) -> Instruction:
        """An extension's type has no operands."""
        return self._types.get(type_, Instruction(0, ()))

    def specialisation_constants(self) -> dict[str, int]:
        """Each one's constant_id, under its name and under that id as text."""
        found = {}
        for constant in self._constants:
            if (number := self._decorations[constant].get(Decoration.SPEC_ID)) is not None:
                found[str(number)] = found[self._names.get(constant, str(number))] = number
        return found

    def can_hold(self, number: int, value: float) -> bool:
        """Whether the value is one of the type that the constants with this constant_id have."""
        for constant, (_, (type_, *_)) in self._constants.items():
            if self._decorations[constant].get(Decoration.SPEC_ID) == number:
                match self._type(type_):
                    case Op.BOOL, _ if value not in (0, 1):
                        return False
                    case Op.INT, [bits, is_signed]:
                        least = -(2 ** (bits - 1)) if is_signed else 0
                        if value % 1 or not least <= value < least + 2**bits:
                            return False
        return True

    def specialise(self, given: Mapping[int, float]) -> None:
        self.given, self._values = given, {}

    def least_size(self) -> int:
        """Of the group's sides and the arrays' lengths."""
        lengths = [operands[1] for op, operands in self._types.values() if op == Op.ARRAY]
        return min(*self._group(), *map(self._signed, lengths))

    def needs(self, *, shares_bindings: bool) -> Needs:
        """Only what the code uses counts. In Vulkan, several variables may share one binding."""
        used = {id_: pointer for id_, pointer in self._variables.items() if id_ in self._used}
        bound: dict[object, tuple[Access, int]] = {}
        blocks: list[Block] = []
        uniform_blocks: dict[object, int] = {}
        uniforms: list[Type] = []
        shared: list[int] = []
        for variable, (storage, type_) in used.items():
            if storage == Storage.WORKGROUP:
                shared.append(type_)
            elif storage in tuple(Storage):
                element, count = self._descriptors(type_)
                decorations = self._decorations[variable]
                binding = decorations.get(Decoration.BINDING)
                place: object = variable
                if shares_bindings:
                    place = decorations.get(Decoration.DESCRIPTOR_SET), binding
                if self._names.get(element) == _PLAIN_UNIFORMS:
                    members = self._type(element).operands
                    indices = map(self._value, self._first_indices[variable])
                    uniforms += [self._as_glsl(members[index]) for index in indices]
                elif access := self._access(storage, element):
                    bound[access, place] = access, count
                elif storage == Storage.PUSH_CONSTANT:
                    blocks.append(Block(None, self._extent(element, {}), ()))
                elif storage == Storage.UNIFORM and not self._holds_atomic_counters(element):
                    blocks.append(Block(binding or 0, self._extent(element, {}), ()))
                    uniform_blocks[place] = count
        objects: Counter[Access] = Counter()
        for access, count in bound.values():
            objects[access] += count
        interface = Interface(objects, uniforms, blocks)
        return Needs(
            self._group(), self._shared_bytes(shared), interface, sum(uniform_blocks.values())
        )

    def _group(self) -> tuple[int, int, int]:
        sizes = self._modes.get(_LOCAL_SIZE, (1, 1, 1))
        if _LOCAL_SIZE_ID in self._modes:
            sizes = [self._value(size) for size in self._modes[_LOCAL_SIZE_ID]]
        for constant in self._constants:
            if self._decorations[constant].get(Decoration.BUILT_IN) == _WORKGROUP_SIZE:
                sizes = self._value(constant)
        x, y, z = sizes
        return x, y, z

    def _descriptors(self, type_: int) -> tuple[int, int]:
        """An array's element and length. One whose length is up to the host counts as one."""
        op, operands = self._type(type_)
        if op not in (Op.ARRAY, Op.RUNTIME_ARRAY):
            return type_, 1
        element, count = self._descriptors(operands[0])
        return element, count * self._value(operands[1]) if op == Op.ARRAY else count

    def _holds_atomic_counters(self, type_: int) -> bool:
        return self._names.get(type_, "").startswith(_ATOMIC_COUNTERS)

    def _access(self, storage: int, type_: int) -> Access | None:
        op, operands = self._type(type_)
        if self._holds_atomic_counters(type_):
            return None
        if storage == Storage.STORAGE_BUFFER or Decoration.BUFFER_BLOCK in self._decorations[type_]:
            return Access.BUFFER
        if op == Op.IMAGE and operands[5] == _IS_STORAGE_IMAGE:
            return Access.IMAGE
        return Access.SAMPLER if op in (Op.IMAGE, Op.SAMPLED_IMAGE) else None

    def _shared_bytes(self, types: list[int]) -> int:
        """Shared blocks all lie at the start of the memory, where plain variables follow on."""
        blocks = [type_ for type_ in types if Decoration.BLOCK in self._decorations[type_]]
        if blocks:
            return max(self._extent(block, {}) for block in blocks)
        return sum(rounded_up(*self._measure(type_)) for type_ in types)

    def _measure(self, type_: int) -> tuple[int, int]:
        """The size and the alignment under std430, for a type that has no layout of its own."""
        match self._type(type_):
            case Op.BOOL, _:
                return 4, 4
            case Op.INT | Op.FLOAT, [bits, *_]:
                return bits // 8, bits // 8
            case Op.POINTER, _:
                return _POINTER_BYTES, _POINTER_BYTES
            case Op.VECTOR, [component, count]:
                size, _ = self._measure(component)
                return size * count, size * (4 if count == 3 else count)
            case Op.MATRIX | Op.ARRAY as op, [element, count]:
                size, alignment = self._measure(element)
                length = self._value(count) if op == Op.ARRAY else count
                return rounded_up(size, alignment) * length, alignment
            case Op.STRUCT, members:
                end, widest = 0, 1
                for size, alignment in map(self._measure, members):
                    end, widest = rounded_up(end, alignment) + size, max(widest, alignment)
                return rounded_up(end, widest), widest
        raise UnknownSizeError

    def _extent(self, type_: int, member: Mapping[int, int]) -> int:
        """The bytes that a type takes in a block. `member` has the decorations around it."""
        match self._type(type_):
            case Op.STRUCT, members:
                layouts = [self._decorations[type_, index] for index in range(len(members))]
                return max(
                    layout.get(Decoration.OFFSET, 0) + self._extent(each, layout)
                    for each, layout in zip(members, layouts, strict=True)
                )
            case Op.ARRAY, [_, length]:
                stride = self._decorations[type_].get(Decoration.ARRAY_STRIDE, 0)
                return int(stride * self._value(length))
            case Op.RUNTIME_ARRAY, _:
                return 0
            case Op.MATRIX, [column, columns]:
                rows = self._type(column).operands[1]
                lines = rows if Decoration.ROW_MAJOR in member else columns
                return member.get(Decoration.MATRIX_STRIDE, 0) * lines
        return self._measure(type_)[0]

    def _as_glsl(self, type_: int) -> Type:
        """With the same number of 32-bit components."""
        match self._type(type_):
            case Op.ARRAY, [element, length]:
                return Array(self._as_glsl(element), self._value(length))
            case Op.STRUCT, members:
                return Struct("", {str(i): Member(self._as_glsl(m)) for i, m in enumerate(members)})
            case Op.VECTOR | Op.MATRIX as op, [part, count]:
                inner = self._as_glsl(part)
                assert isinstance(inner, Numeric)
                if op == Op.VECTOR:
                    return inner._replace(rows=count)
                return inner._replace(columns=count)
        return Numeric("double" if self._measure(type_)[0] == 8 else "float")

    def _value(self, constant: int) -> Any:
        """An unsigned integer, or a list of them."""
        if constant not in self._values:
            try:
                self._values[constant] = self._computed(constant)
            except (ArithmeticError, LookupError, TypeError):
                raise UnknownSizeError from None
        return self._values[constant]

    def _computed(self, constant: int) -> Any:
        op, (_, _, *operands) = self._constants[constant]
        if (number := self._decorations[constant].get(Decoration.SPEC_ID, -1)) in self.given:
            return int(self.given[number]) % (1 << self._bits(constant))
        match op, operands:
            case Op.TRUE | Op.SPEC_TRUE, _:
                return 1
            case Op.COMPOSITE | Op.SPEC_COMPOSITE, parts:
                return [self._value(part) for part in parts]
            case Op.SPEC_OPERATION, [Op.COMPOSITE_EXTRACT, whole, index]:
                return self._value(whole)[index]
            case Op.SPEC_OPERATION, [Op.VECTOR_SHUFFLE, first, second, *indices]:
                return [(self._value(first) + self._value(second))[index] for index in indices]
            case Op.SPEC_OPERATION, [operation, *arguments]:
                if operation in _SIGNED_OPERATIONS:
                    result = _SIGNED_OPERATIONS[operation](*map(self._signed, arguments))
                else:
                    result = _OPERATIONS[operation](*map(self._value, arguments))
                return int(result) % (1 << self._bits(constant))
        return sum(word << 32 * position for position, word in enumerate(operands))

    def _bits(self, constant: int) -> int:
        op, operands = self._type(self._constants[constant].operands[0])
        return operands[0] if op == Op.INT else 32

    def _signed(self, constant: int) -> int:
        half = 1 << self._bits(constant) - 1
        return int((self._value(constant) + half) % (2 * half) - half)
