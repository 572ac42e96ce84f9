"""What a device can do beyond its API's first version. A device that is only named has nothing."""

from __future__ import annotations

import json
import re
from typing import Any, NamedTuple

from shaderc_tool.devices.saved import field, refuse_misspelled


class MatrixShape(NamedTuple):
    """A product that a subgroup computes together: (m × k) · (k × n) + c gives the result."""

    m: int
    n: int
    k: int
    a: str  # the components' types, by GLSL's names, such as float16_t
    b: str
    c: str
    result: str


class Capabilities(NamedTuple):
    api_version: tuple[int, int] = (1, 0)
    features: frozenset[str] = frozenset()  # by Vulkan's names, such as shaderFloat16
    # Those of compute shaders, by the ends of GLSL's GL_KHR_shader_subgroup_ names.
    subgroup_operations: frozenset[str] = frozenset()
    subgroup_sizes: tuple[int, ...] = ()  # the least and the greatest, if they are known
    # The dot products of four packed bytes that have an instruction: signed, unsigned and mixed.
    fast_dot_products: frozenset[str] = frozenset()
    matrix_shapes: tuple[MatrixShape, ...] = ()
    filtered_formats: frozenset[str] = frozenset()  # by GLSL's names

    def shared_with(self, other: Capabilities) -> Capabilities:
        """Those that the other has too. The subgroups' sizes stay, as they are not a choice."""
        return Capabilities(
            min(self.api_version, other.api_version),
            self.features & other.features,
            self.subgroup_operations & other.subgroup_operations,
            self.subgroup_sizes,
            self.fast_dot_products & other.fast_dot_products,
            tuple(shape for shape in self.matrix_shapes if shape in other.matrix_shapes),
            self.filtered_formats & other.filtered_formats,
        )

    def to_json(self) -> dict[str, Any]:
        return {
            "api_version": "{}.{}".format(*self.api_version),
            "features": sorted(self.features),
            "subgroup_operations": sorted(self.subgroup_operations),
            "subgroup_sizes": list(self.subgroup_sizes),
            "fast_dot_products": sorted(self.fast_dot_products),
            "matrix_shapes": [shape._asdict() for shape in self.matrix_shapes],
            "filtered_formats": sorted(self.filtered_formats),
        }

    @classmethod
    def from_json(cls, document: dict[str, Any]) -> Capabilities:
        """A ValueError holds the problem, as for the rest of a saved profile."""

        def names(key: str) -> frozenset[str]:
            return frozenset(map(str, field(document, key, list, [])))

        refuse_misspelled(document, cls._fields)
        return cls(
            _version(field(document, "api_version", str, "1.0")),
            names("features"),
            names("subgroup_operations"),
            _sizes(field(document, "subgroup_sizes", list, [])),
            names("fast_dot_products"),
            tuple(map(_shape, field(document, "matrix_shapes", list, []))),
            names("filtered_formats"),
        )


def _version(text: str) -> tuple[int, int]:
    if not (match := re.fullmatch(r"(\d{1,3})\.(\d{1,3})(\.\d+)?", text)):
        raise ValueError(f'"api_version" must be like "1.3", not {json.dumps(text)[:40]}')
    return int(match[1]), int(match[2])


def _sizes(sizes: list[Any]) -> tuple[int, ...]:
    are_powers = all(type(size) is int and size > 0 and size.bit_count() == 1 for size in sizes)
    if sizes and not (are_powers and len(sizes) == 2 and sizes[0] <= sizes[1]):
        raise ValueError('"subgroup_sizes" must be two powers of two, the least and the greatest')
    return tuple(sizes)


def _shape(saved: Any) -> MatrixShape:
    parts: list[Any] = []
    if isinstance(saved, dict):
        parts = [saved.get(name) for name in MatrixShape._fields]
    if list(map(type, parts)) != [int] * 3 + [str] * 4 or min(parts[:3]) < 1:
        raise ValueError('each of "matrix_shapes" has sizes m, n and k, and types a, b, c, result')
    return MatrixShape(*parts)
