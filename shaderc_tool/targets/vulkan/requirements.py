"""What shaders need of a Vulkan device. It is read from their SPIR-V, so that both agree."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import Any, NamedTuple

from shaderc_tool.devices.capabilities import MatrixShape
from shaderc_tool.plan.resource import Access, Resource
from shaderc_tool.plan.shader import Shader
from shaderc_tool.targets.glsl import glslang
from shaderc_tool.targets.glsl.spirv import Op, instructions
from shaderc_tool.targets.vulkan.features import (
    CAPABILITIES,
    GLSL_EXTENSIONS,
    STRUCT_OF_FEATURE,
    Need,
)
from shaderc_tool.targets.vulkan.formats import VulkanFormat, vulkan_format

_SPIRV_1_0 = (0x10000).to_bytes(4, "little")
_SIZE_CONTROL = Need("subgroupSizeControl"), Need("computeFullSubgroups")


class Requirements(NamedTuple):
    """All is sorted."""

    version: tuple[int, int]
    features: tuple[str, ...]
    extensions: tuple[str, ...]  # of the device, with those that bring the features
    subgroup_operations: tuple[str, ...]
    subgroup_sizes: tuple[int, ...]  # that the pipelines of some shaders ask for
    formats: dict[VulkanFormat, tuple[str, ...]]  # with the features of each, in optimal tiling
    matrices: tuple[MatrixShape, ...]
    other_capabilities: tuple[int, ...]  # of SPIR-V, from an author's extension that we do not know

    @property
    def api(self) -> str:
        return "Vulkan {}.{}".format(*self.version)


def requirements(shaders: Iterable[Shader]) -> Requirements:
    """Of a plan, or of any shaders."""
    shaders = list(shaders)
    modules = [_read(glslang.spirv(shader)) for shader in shaders]
    capabilities = {capability for module in modules for capability in module.capabilities}
    needs = [CAPABILITIES[each] for each in capabilities if each in CAPABILITIES]
    needs += [need for shader in shaders for need in _unstated_needs(shader)]
    features = {need.feature for need in needs if need.feature}
    if "vulkanMemoryModel" in features:
        # The model alone forbids the scope of GLSL's atomics, in the device's other shaders too.
        features.add("vulkanMemoryModelDeviceScope")
    structs = [STRUCT_OF_FEATURE[feature] for feature in features]
    extensions = {each.extension for each in needs} | {each.extension for each in structs}
    # Vulkan 1.0 can name its extensions' features only with an extension of the instance.
    needs_1_1 = any(each.structure_type for each in structs) or any(m.is_newer for m in modules)
    formats: dict[VulkanFormat, set[str]] = {}
    for resource in (binding.resource for shader in shaders for binding in shader.bindings):
        if resource.storage == "texture":
            format_ = vulkan_format(resource.element)
            formats.setdefault(format_, set()).update(format_features(resource))
    return Requirements(
        version=(1, 1) if needs_1_1 else (1, 0),
        features=tuple(sorted(features)),
        extensions=tuple(sorted(filter(None, extensions))),
        subgroup_operations=tuple(sorted(filter(None, {n.subgroup_operation for n in needs}))),
        subgroup_sizes=tuple(sorted(filter(None, {shader.subgroup_size for shader in shaders}))),
        formats={format_: tuple(sorted(formats[format_])) for format_ in sorted(formats)},
        matrices=tuple(sorted({shape for module in modules for shape in module.matrices})),
        other_capabilities=tuple(sorted(capabilities - CAPABILITIES.keys())),
    )


def stated_requirements(shaders: Iterable[Shader]) -> dict[str, Any]:
    """As the manifest's `requires`."""
    found = requirements(shaders)
    return {
        "api": found.api,
        "features": list(found.features),
        "extensions": list(found.extensions),
        "subgroup_operations": list(found.subgroup_operations),
        "subgroup_sizes": list(found.subgroup_sizes),
        "formats": {format_.name: list(features) for format_, features in found.formats.items()},
        "cooperative_matrices": [shape._asdict() for shape in found.matrices],
        "other_capabilities": list(found.other_capabilities),
    }


def _unstated_needs(shader: Shader) -> Iterator[Need]:
    if shader.subgroup_size:
        yield from _SIZE_CONTROL
    for name in glslang.extensions_in(shader.source):
        yield from (need for start, need in GLSL_EXTENSIONS.items() if name.startswith(start))


def format_features(bound: Resource) -> list[str]:
    if bound.access is Access.IMAGE:
        return ["storage_image"]
    return ["sampled_image", "sampled_image_filter_linear"] if bound.wrap else ["sampled_image"]


def _glsl_name(base: str, bits: int) -> str:
    return base if bits == 32 else f"{base}{bits}_t"


class _Module(NamedTuple):
    is_newer: bool  # than SPIR-V 1.0
    capabilities: list[int]
    matrices: list[MatrixShape]


@lru_cache(maxsize=256)
def _read(binary: bytes) -> _Module:
    capabilities, shapes = [], []
    scalars: dict[int, str] = {}
    constants: dict[int, int] = {}
    matrices: dict[int, tuple[int, int, str]] = {}  # the rows, columns and components of each type
    types: dict[int, int] = {}  # of the values that are matrices
    for op, operands in instructions(binary):
        if op == Op.CAPABILITY:
            capabilities.append(operands[0])
        elif op == Op.FLOAT:
            scalars[operands[0]] = _glsl_name("float", operands[1])
        elif op == Op.INT:
            scalars[operands[0]] = _glsl_name("int" if operands[2] else "uint", operands[1])
        elif op in (Op.CONSTANT, Op.SPEC_CONSTANT):
            constants[operands[1]] = operands[2]
        elif op == Op.COOPERATIVE_MATRIX:
            rows, columns = (constants[operand] for operand in operands[3:5])
            matrices[operands[0]] = rows, columns, scalars[operands[1]]
        elif op == Op.FUNCTION and not matrices:  # all types come before the first
            break
        elif len(operands) > 1 and operands[0] in matrices:
            types[operands[1]] = operands[0]
        if op == Op.COOPERATIVE_MULTIPLY_ADD:
            result, left, right, sums = (matrices[types[value]] for value in operands[1:5])
            (m, k, a), (_, n, b) = left, right
            shapes.append(MatrixShape(m, n, k, a, b, sums[2], result[2]))
    return _Module(binary[4:8] != _SPIRV_1_0, capabilities, shapes)
