"""Lets invocations write different fields of one cell, by storing each component by itself.

    $a[i].xy = v$;   →   $a[i][0] = v.x$; $a[i][1] = v.y$;

Otherwise a field is written by loading the cell and storing it whole, which undoes others' writes.
"""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import replace
from typing import Any

from shaderc_tool.analysis.effects import place_of, root_of
from shaderc_tool.analysis.ownership import touched_by_one
from shaderc_tool.ir import build
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.types import INT, Numeric
from shaderc_tool.ir.walk import map_children, rewrite, walk
from shaderc_tool.passes.legalise.updates import Update, operand_of, pinned, rewrite_updates, saved


def contested_fields(kernel: n.Kernel, *, counts_reads: bool) -> dict[n.Object, n.Access]:
    """Each object with a write to a field of a cell that may be another invocation's too."""
    partial: dict[n.Object, n.Access] = {}
    for node in walk(*kernel.functions, *kernel.body):
        if isinstance(node, n.Assign | n.Increment):
            cell = root_of(node.target)
            if isinstance(cell, n.Access) and node.type != cell.type:
                partial.setdefault(cell.object, cell)
    own = touched_by_one(kernel, counts_reads=counts_reads) if partial else ()
    return {object_: cell for object_, cell in partial.items() if object_ not in own}


def by_components(kernel: n.Kernel, objects: Collection[n.Object]) -> n.Kernel:
    """Afterwards each access to these objects has the form `$a[i]$[component]`."""

    def split_store(update: Update) -> n.Body | None:
        if place_of(update.target) not in objects:
            return None
        before: list[n.Statement] = []
        target, value = pinned(update.target, before), operand_of(update)
        if update.op:
            value = build.binary(update.op, target, value, update.span)
        value = saved("value", build.convert(value, target.type), before)
        return *before, *(build.store(*pair) for pair in build.component_pairs(target, value))

    def split_load(node: Any) -> Any:
        if not (isinstance(node, n.Expr) and place_of(node) in objects):
            return map_children(node, split_load)
        if isinstance(node, n.Field) and node.name == build.LENGTH:
            return build.expr(build.part_count(node.base.type) or 1)
        parts = [
            build.index(map_children(cell, split_load), split_load(position))
            for cell, position in build.components(node)
        ]
        return build.construct(node.type, *parts) if len(parts) > 1 else parts[0]

    return map_children(rewrite_updates(kernel, split_store), split_load) if objects else kernel


def through_scalar_views(kernel: n.Kernel, sizes: dict[n.Object, tuple[n.Expr, ...]]) -> n.Kernel:
    """Accesses these buffers as if they were arrays of scalars."""
    views = {
        object_: replace(
            object_,
            element=object_.element._replace(components=1),
            size=(build.chain("*", (*size, object_.element.components)),),
            view_of=object_,
        )
        for object_, size in sizes.items()
    }

    def change(node: Any) -> Any:
        match node:
            case n.Index(n.Access(object_) as cell, position) if object_ in views:
                first = build.binary(
                    "*", linear_index(cell, sizes[object_]), object_.element.components
                )
                return build.access(
                    views[object_], build.binary("+", first, position), span=cell.span
                )
        return node

    return rewrite(by_components(kernel, sizes), change) if sizes else kernel


def linear_index(cell: n.Access, size: tuple[n.Expr, ...]) -> n.Expr:
    indices = list(cell.indices)
    if len(indices) == 1 and indices[0].type != INT and len(size) > 1:
        vector = build.convert(indices[0], Numeric("int", len(size)))
        indices = [build.component(vector, axis) for axis in range(len(size))]
    index = indices[-1]
    for inner, side in reversed(list(zip(indices[:-1], size, strict=False))):
        index = build.binary("+", inner, build.binary("*", side, index))
    return index
