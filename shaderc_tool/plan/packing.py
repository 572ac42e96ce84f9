"""The size and alignment of a value in device memory, by GLSL's std430 and std140 rules."""

from __future__ import annotations

from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.constants import evaluate
from shaderc_tool.ir.intrinsics import GROUP_SIZE
from shaderc_tool.ir.types import Array, Numeric, Struct, Type

# The rules differ in the least alignment of an array's elements and of a matrix's columns.
STD430, STD140 = 4, 16


def rounded_up(size: int, alignment: int) -> int:
    return size + -size % alignment


def measure(type_: Type, least: int, workgroup: n.Triple | None = None) -> tuple[int, int]:
    """The size and the alignment, in bytes."""
    if isinstance(type_, Array):
        size, alignment = measure(type_.element, least, workgroup)
        length, alignment = type_.length, max(alignment, least)
        count = evaluate(length, {GROUP_SIZE: workgroup}) if isinstance(length, n.Expr) else length
        return rounded_up(size, alignment) * (count or 0), alignment
    if isinstance(type_, Struct):
        end, widest = 0, least
        for size, alignment in (measure(m.type, least, workgroup) for m in type_.members.values()):
            end, widest = rounded_up(end, alignment) + size, max(widest, alignment)
        return rounded_up(end, widest), widest
    if not isinstance(type_, Numeric):
        return 4, 4
    if type_.is_matrix:
        return measure(Array(Numeric(type_.base, type_.rows), type_.columns), least)
    component = 8 if type_.base == "double" else 4
    aligned_rows = 4 if type_.rows == 3 else type_.rows
    return component * type_.rows, component * aligned_rows


def padded_size(type_: Type, workgroup: n.Triple | None = None) -> int:
    return rounded_up(*measure(type_, STD430, workgroup))
