"""Gives each access one index: a position in a buffer, or a texture's coordinates.

$a[x, y]$   →   $a[a_index(x, y)]$ for a buffer, and $a[ivec2(x, y)]$ for a texture
"""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from shaderc_tool.analysis.effects import touches_objects
from shaderc_tool.ir import build
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.constants import zero
from shaderc_tool.ir.types import INT, Numeric
from shaderc_tool.ir.walk import rewrite
from shaderc_tool.passes.context import Context
from shaderc_tool.passes.legalise.helpers import Helpers


def compute_addresses(kernel: n.Kernel, context: Context) -> n.Kernel:
    helpers = Helpers()

    def change(node: Any) -> Any:
        if not isinstance(node, n.Access):
            return node
        size = context.sizes.get(node.object, node.object.size)
        locate = _coordinates if node.object.declared in context.textures else _position
        address = locate(node, size, helpers)
        if node.only_if and isinstance(address.type, Numeric):
            address = build.select(node.only_if, address, zero(address.type))
        if node.children == (address,):
            return node
        return build.access(node.object, address, span=node.span)

    return helpers.added_to(rewrite(kernel, change, only_in=touches_objects))


def _is_linear(access: n.Access, size: tuple[n.Expr, ...]) -> bool:
    return len(access.indices) == 1 and (len(size) == 1 or access.indices[0].type == INT)


def _position(access: n.Access, size: tuple[n.Expr, ...], helpers: Helpers) -> n.Expr:
    if _is_linear(access, size):
        return access.indices[0]
    if len(access.indices) > 1:
        name, arguments = "index", dict(zip("xyz", access.indices, strict=False))
    else:
        name, arguments = "flat", {"p": replace(access.indices[0], type=Numeric("int", len(size)))}
    return helpers.call(
        f"{access.object.name}_{name}",
        arguments,
        lambda *indices: build.linear_index(build.access(access.object, *indices), size),
        like=n.Literal(0, type=INT, span=access.span),
    )


def _coordinates(access: n.Access, size: tuple[n.Expr, ...], helpers: Helpers) -> n.Expr:
    """A texture of one size is a row."""
    point, indices = Numeric("int", max(len(size), 2)), access.indices
    if len(size) == 1:
        return build.construct(point, indices[0], 0)
    if not _is_linear(access, size):
        return indices[0] if len(indices) == 1 else build.construct(point, *indices)

    def body(position: n.Expr) -> n.Body:
        statements: list[n.Statement] = []
        coordinates = []
        for side, name in zip(size[:-1], ("row", "layer"), strict=False):
            outer = build.saved(name, build.binary("/", position, side), statements)
            coordinates.append(build.binary("-", position, build.binary("*", outer, side)))
            position = outer
        return *statements, n.Jump("return", build.construct(point, *coordinates, position))

    like = n.Literal(0, type=point, span=access.span)
    return helpers.call(f"{access.object.name}_cell", {"i": indices[0]}, body, like=like)
