"""What a plan needs of a Vulkan device, as the rows of a header's tables."""

from __future__ import annotations

from collections.abc import Callable, Iterable

from shaderc_tool.artifacts import c_text
from shaderc_tool.artifacts.c_text import Initialiser, Row
from shaderc_tool.devices.capabilities import MatrixShape
from shaderc_tool.ir.constants import evaluate
from shaderc_tool.plan.plan import Plan
from shaderc_tool.plan.resource import Resource
from shaderc_tool.targets.vulkan.features import (
    COMPONENT_TYPES,
    STRUCT_OF_FEATURE,
    SUBGROUP_OPERATIONS,
)
from shaderc_tool.targets.vulkan.formats import FORMAT_FEATURES, vulkan_format
from shaderc_tool.targets.vulkan.requirements import (
    format_features,
    requirements,
)

# It takes a type, a name and rows, adds that array, and gives a pointer to it.
AddTable = Callable[[str, str, Iterable[Initialiser]], str]


def requirements_row(plan: Plan, add_table: AddTable) -> Row:
    found = requirements(plan)
    major, minor = found.version
    operations = (1 << SUBGROUP_OPERATIONS.index(each) for each in found.subgroup_operations)
    shared = (d.amount for d in plan.demands if d.limit_name == "max_shared_memory_bytes")
    return {
        "api_version": c_text.bits(major << 22 | minor << 12),
        "features": add_table("gpushade_feature", "features", map(_feature, found.features)),
        "extensions": add_table("char *const", "extensions", map(c_text.string, found.extensions)),
        "matrices": add_table("gpushade_matrix_shape", "matrices", map(_matrix, found.matrices)),
        "feature_count": len(found.features),
        "extension_count": len(found.extensions),
        "matrix_count": len(found.matrices),
        "subgroup_operations": c_text.bits(sum(operations)),
        "shared_bytes": max((evaluate(amount) or 0 for amount in shared), default=0),
    }


def format_fields(resource: Resource) -> Row:
    """Of an object's row."""
    if resource.storage == "buffer":
        return {"vk_format": 0, "vk_format_features": 0}
    names = {*format_features(resource)}
    if resource.wrap:  # it may be an image where it is written
        names.update(format_features(resource.as_bound(is_filtered=True)))
    return {
        "vk_format": vulkan_format(resource.element).number,
        "vk_format_features": c_text.bits(sum(FORMAT_FEATURES[name] for name in names)),
    }


def _feature(name: str) -> Row:
    struct = STRUCT_OF_FEATURE[name]
    return {
        "name": c_text.string(name),
        "structure_type": struct.structure_type,
        "place": struct.members[name],
    }


def _matrix(shape: MatrixShape) -> Row:
    codes = {name: code for code, name in COMPONENT_TYPES.items()}
    m, n, k, *types = shape
    return dict(zip(shape._fields, (m, n, k, *(codes[name] for name in types)), strict=True))
