"""Reads from SPIR-V the descriptors that a pipeline's layout must have."""

from __future__ import annotations

from collections.abc import Sequence
from enum import IntEnum
from typing import NamedTuple

from shaderc_tool.targets.glsl.spirv import Decoration, Op, Storage, instructions

_BUFFER_DIMENSION = 5
_NOT_SAMPLED = 2


class DescriptorType(IntEnum):
    SAMPLER = 0
    COMBINED_IMAGE_SAMPLER = 1
    SAMPLED_IMAGE = 2
    STORAGE_IMAGE = 3
    UNIFORM_TEXEL_BUFFER = 4
    STORAGE_TEXEL_BUFFER = 5
    UNIFORM_BUFFER = 6
    STORAGE_BUFFER = 7
    ACCELERATION_STRUCTURE = 1000150000


class Descriptor(NamedTuple):
    binding: int
    type: DescriptorType
    elements: int


def _image_type(dimension: int, sampled: int) -> DescriptorType:
    if dimension == _BUFFER_DIMENSION:
        if sampled == _NOT_SAMPLED:
            return DescriptorType.STORAGE_TEXEL_BUFFER
        return DescriptorType.UNIFORM_TEXEL_BUFFER
    return DescriptorType.STORAGE_IMAGE if sampled == _NOT_SAMPLED else DescriptorType.SAMPLED_IMAGE


def descriptor_sets(binary: bytes) -> list[list[Descriptor]]:
    """One pass is enough, since SPIR-V has decorations first and defines a type before its use."""
    decorations: dict[tuple[int, int], Sequence[int]] = {}
    constants: dict[int, int] = {}
    types: dict[int, tuple[DescriptorType, int]] = {}  # with the number of elements
    sets: dict[int, dict[int, Descriptor]] = {}
    for opcode, operands in instructions(binary):
        match opcode, *operands:
            case Op.DECORATE, target, decoration, *values:
                decorations[target, decoration] = values
            case Op.CONSTANT | Op.SPEC_CONSTANT, _, result, value, *_:
                constants[result] = value
            case Op.IMAGE, result, _, dimension, _, _, _, sampled, *_:
                types[result] = _image_type(dimension, sampled), 1
            case Op.SAMPLER, result:
                types[result] = DescriptorType.SAMPLER, 1
            case Op.SAMPLED_IMAGE, result, image:
                is_buffer = types[image][0] is DescriptorType.UNIFORM_TEXEL_BUFFER
                combined = DescriptorType.COMBINED_IMAGE_SAMPLER, 1
                types[result] = types[image] if is_buffer else combined
            case Op.ACCELERATION_STRUCTURE, result:
                types[result] = DescriptorType.ACCELERATION_STRUCTURE, 1
            case Op.STRUCT, result, *_ if (result, Decoration.BUFFER_BLOCK) in decorations:
                types[result] = DescriptorType.STORAGE_BUFFER, 1
            case Op.STRUCT, result, *_:
                types[result] = DescriptorType.UNIFORM_BUFFER, 1
            case Op.ARRAY, result, element, length if element in types:
                types[result] = types[element][0], types[element][1] * constants.get(length, 1)
            case Op.RUNTIME_ARRAY, result, element if element in types:
                types[result] = types[element]
            case Op.POINTER, result, storage, pointee if pointee in types:
                types[result] = types[pointee]
                if storage == Storage.STORAGE_BUFFER:
                    types[result] = DescriptorType.STORAGE_BUFFER, types[pointee][1]
            case Op.VARIABLE, pointer, result, *_ if (result, Decoration.BINDING) in decorations:
                (binding,) = decorations[result, Decoration.BINDING]
                (number,) = decorations.get((result, Decoration.DESCRIPTOR_SET), [0])
                # Variables that share a binding are views of one descriptor.
                sets.setdefault(number, {})[binding] = Descriptor(binding, *types[pointer])
    return [list(sets.get(number, {}).values()) for number in range(max(sets, default=-1) + 1)]
