"""Memory layouts: of parameters in Vulkan's blocks, and of `shared` variables."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.constants import evaluate
from shaderc_tool.ir.intrinsics import GROUP_SIZE, ITERATION
from shaderc_tool.ir.types import Array, Numeric, Struct, Type, dimensions
from shaderc_tool.plan.parameters import Block, BlockMember, Parameter

PUSH_CONSTANT_BYTES = 128  # the least that Vulkan guarantees
_STD430, _STD140 = 4, 16  # the least alignment of an array's elements and a matrix's columns


def _rounded_up(size: int, alignment: int) -> int:
    return size + -size % alignment


def _measure(type_: Type, least: int, workgroup: n.Triple | None = None) -> tuple[int, int]:
    """The size and the alignment, in bytes."""
    if isinstance(type_, Array):
        size, alignment = _measure(type_.element, least, workgroup)
        length, alignment = type_.length, max(alignment, least)
        count = evaluate(length, {GROUP_SIZE: workgroup}) if isinstance(length, n.Expr) else length
        return _rounded_up(size, alignment) * (count or 0), alignment
    if isinstance(type_, Struct):
        end, widest = 0, least
        for size, alignment in (_measure(m.type, least, workgroup) for m in type_.members.values()):
            end, widest = _rounded_up(end, alignment) + size, max(widest, alignment)
        return _rounded_up(end, widest), widest
    if not isinstance(type_, Numeric):
        return 4, 4
    if type_.is_matrix:
        return _measure(Array(Numeric(type_.base, type_.rows), type_.columns), least)
    component = 8 if type_.base == "double" else 4
    return component * type_.rows, component * (type_.rows + (type_.rows == 3))


def padded_size(type_: Type, workgroup: n.Triple) -> int:
    return _rounded_up(*_measure(type_, _STD430, workgroup))


def packed_size(types: Iterable[Type]) -> int:
    """Of values that follow each other, each aligned as in a struct of OpenCL C."""
    end = 0
    for size, alignment in (_measure(type_, _STD430) for type_ in types):
        end = _rounded_up(end, alignment) + _rounded_up(size, alignment)
    return end


def _block(params: Sequence[Parameter], binding: int | None) -> Block:
    least = _STD430 if binding is None else _STD140
    members, end = [], 0
    for param in params:
        size, alignment = _measure(param.symbol.type, least)
        element, lengths = dimensions(param.symbol.type)
        array_stride = _measure(Array(element, 1), least)[0] if lengths else None
        matrix_stride = alignment if isinstance(element, Numeric) and element.is_matrix else None
        members.append(BlockMember(param, _rounded_up(end, alignment), array_stride, matrix_stride))
        end = members[-1].offset + size
    return Block(binding, end, tuple(members))


def parameter_blocks(params: Sequence[Parameter]) -> tuple[Block, ...]:
    """One layout for all of a file's shaders. `iteration` is pushed even where the rest is not."""
    uniforms = [param for param in params if not param.inlined]
    blocks = [_block(uniforms, None)]
    if blocks[0].bytes > PUSH_CONSTANT_BYTES:
        blocks = [
            _block([param for param in uniforms if param.symbol is not ITERATION], 0),
            _block([param for param in uniforms if param.symbol is ITERATION], None),
        ]
    return tuple(block for block in blocks if block.members)
