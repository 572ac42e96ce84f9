"""Changes to SPIR-V that stand for what a host would do."""

from __future__ import annotations

import struct
from array import array
from collections.abc import Iterable, Mapping, Sequence
from itertools import count

from shaderc_tool.diagnostics.errors import UsageError
from shaderc_tool.targets.glsl.spirv import HEADER_WORDS, Decoration, Instruction, Op, instructions

# For `struct`, by width. A narrow integer fills its word, with its sign if it has one.
_FLOAT_FORMATS = {16: "=e2x", 32: "=f", 64: "=d"}
_INTEGER_FORMATS = {8: "=I", 16: "=I", 32: "=I", 64: "=Q"}


def _assembled(original: bytes, edited: Iterable[Instruction]) -> bytes:
    words = array("I", original)[:HEADER_WORDS]
    for op, operands in edited:
        words.extend([(len(operands) + 1) << 16 | op, *operands])
    return words.tobytes()


def _literal(type_: Instruction, value: float) -> Sequence[int]:
    _, bits, *_ = type_.operands
    if type_.op == Op.FLOAT:
        try:
            return array("I", struct.pack(_FLOAT_FORMATS[bits], value))
        except OverflowError:
            raise UsageError(f"{value} does not fit a float of {bits} bits") from None
    wrapped = int(value) % (1 << max(bits, 32))
    return array("I", struct.pack(_INTEGER_FORMATS[bits], wrapped))


def specialised(binary: bytes, given: Mapping[int, float]) -> bytes:
    """With these values, by constant_id, as the specialisation constants' defaults."""
    values: dict[int, float] = {}
    types: dict[int, Instruction] = {}
    edited = []
    for each in instructions(binary):
        match each.op, *each.operands:
            case Op.DECORATE, constant, Decoration.SPEC_ID, number if number in given:
                values[constant] = given[number]
            case Op.INT | Op.FLOAT, type_, *_:
                types[type_] = each
            case Op.SPEC_TRUE | Op.SPEC_FALSE, _, constant if constant in values:
                each = each._replace(op=Op.SPEC_TRUE if values[constant] else Op.SPEC_FALSE)
            case Op.SPEC_CONSTANT, type_, constant, *_ if constant in values:
                literal = _literal(types[type_], values[constant])
                each = each._replace(operands=[type_, constant, *literal])
        edited.append(each)
    return _assembled(binary, edited)


def with_distinct_bindings(binary: bytes) -> bytes:
    """OpenGL numbers buffers, images and samplers each from 0, and Vulkan all together."""
    numbers = count()
    edited = []
    for each in instructions(binary):
        match each.op, *each.operands:
            case Op.DECORATE, variable, Decoration.BINDING, _:
                each = each._replace(operands=[variable, Decoration.BINDING, next(numbers)])
        edited.append(each)
    return _assembled(binary, edited)
