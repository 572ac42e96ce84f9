"""Lets invocations write different fields of one cell, by storing each component by itself.

    $a[i].xy = v$;   →   $a[i][0] = v.x$; $a[i][1] = v.y$;

Otherwise a field is written by loading the cell and storing it whole, which undoes others' writes.
"""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import replace
from typing import Any

from shaderc_tool.analysis.effects import own_effects
from shaderc_tool.ir import build
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.places import place_of, without_operator
from shaderc_tool.ir.walk import map_children, rewrite, rewrite_statements
from shaderc_tool.passes.context import Context


def store_fields_apart(kernel: n.Kernel, context: Context) -> n.Kernel:
    """Accesses the contested buffers as if they were arrays of scalars.

    So too three-component cells with atomics, which are no vectors in memory.
    """
    packed = {
        place
        for place in own_effects(kernel).atomics
        if isinstance(place, n.Object) and place.element.components == 3
    }
    views = {
        object_: replace(
            object_,
            element=object_.element._replace(components=1),
            size=(build.chain("*", (*context.sizes[object_], object_.element.components)),),
            view_of=object_,
        )
        for object_ in {*context.contested, *packed} - context.textures
    }

    def change(node: Any) -> Any:
        match node:
            case n.Index(n.Access(object_) as cell, position) if object_ in views:
                number = build.linear_index(cell, context.sizes[object_])
                first = build.binary("*", number, object_.element.components)
                scalar = build.binary("+", first, position)
                return build.access(views[object_], scalar, span=cell.span)
        return node

    return rewrite(by_components(kernel, views), change) if views else kernel


def stored_by_components(assignment: n.Assign) -> n.Body:
    before: list[n.Statement] = []
    plain = without_operator(assignment, before)
    value = build.saved("value", build.convert(plain.value, plain.target.type), before)
    return *before, *(build.store(*pair) for pair in build.component_pairs(plain.target, value))


def by_components(kernel: n.Kernel, objects: Collection[n.Object]) -> n.Kernel:
    """Afterwards each access to these objects has the form `$a[i]$[component]`."""

    def split_store(node: Any) -> Any:
        if not isinstance(node, n.Assign) or place_of(node.target) not in objects:
            return node
        return stored_by_components(node)

    def split_load(node: Any) -> Any:
        if not (isinstance(node, n.Expr) and place_of(node) in objects):
            return map_children(node, split_load)
        parts = [
            build.index(map_children(cell, split_load), split_load(position))
            for cell, position in build.components(node)
        ]
        return build.construct(node.type, *parts) if len(parts) > 1 else parts[0]

    return map_children(rewrite_statements(kernel, split_store), split_load) if objects else kernel
