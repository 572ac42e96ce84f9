"""Accesses textures as APIs do: four components at a time, and within the format's range.

$t[p] = v$;  $t[p]$   →   $t[p] = ivec4(clamp(v, -128, 127), 0, 0)$;  $t[p]$.xy
"""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from shaderc_tool.analysis.effects import effects_of, own_effects
from shaderc_tool.ir import build
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.constants import to_expr
from shaderc_tool.ir.elements import Element
from shaderc_tool.ir.places import place_of
from shaderc_tool.ir.types import Numeric
from shaderc_tool.ir.walk import map_children, rewrite_statements
from shaderc_tool.passes.context import Context


def access_whole_texels(kernel: n.Kernel, context: Context) -> n.Kernel:
    views = {
        o: replace(o, element=o.element._replace(components=4), view_of=o)
        for o in own_effects(kernel).touches
        if isinstance(o, n.Object) and o in context.textures
    }

    def texel(cell: n.Access) -> n.Access:
        return build.access(views[cell.object], *map(change, cell.indices), span=cell.span)

    def narrowed(whole: n.Expr, object_: n.Object) -> n.Expr:
        count = object_.element.components
        return whole if count == 4 else build.field(whole, "xyzw"[:count])

    def change(node: Any) -> Any:
        match node:
            case n.Statement() if own_effects(node).touches.isdisjoint(views):
                return node
            case n.Assign(n.Access(object_) as cell, value) if object_ in views:
                return replace(node, target=texel(cell), value=_as_texel(change(value), object_))
            case n.Access(object_) if object_ in views:
                return narrowed(texel(node), object_)
            case n.Sample(object_, at):
                view = views[object_]
                whole = replace(node, object=view, at=change(at), type=view.element.type)
                return narrowed(whole, object_)
        return map_children(node, change)

    changed: n.Kernel = change(kernel) if views else kernel
    return changed


def saturated(value: n.Expr, element: Element) -> n.Expr:
    """Within the range of a narrow integer element."""
    low, high = (to_expr(end, Numeric(element.type.base)) for end in element.channel.range)
    return build.builtin("clamp", value, low, high)


def _as_texel(value: n.Expr, object_: n.Object) -> n.Expr:
    element, base = object_.element, object_.element.type.base
    if element.is_narrow and element.type.is_integer:
        value = saturated(value, element)
    if element.components == 2:
        return build.construct(Numeric(base, 4), value, 0, 0)
    return build.convert(value, Numeric(base, 4))


def fence_twin_images(kernel: n.Kernel, context: Context) -> n.Kernel:
    """GLSL ES reads and writes most formats through two variables, which only a fence orders."""
    effects = effects_of(kernel)
    updated = effects.reads & effects.writes
    twins = [o for o in context.textures if o in updated and not o.element.is_one_word]

    def fenced(node: Any) -> Any:
        if isinstance(node, n.Assign) and place_of(node.target) in twins:
            return node, n.Invoke(build.builtin("memoryBarrierImage"))
        return node

    return rewrite_statements(kernel, fenced) if twins else kernel
