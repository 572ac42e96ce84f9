"""Turns an update of a cell into a load and a store, where a cell is no l-value.

$a[i].x += v$;   →   vec4 cell = $a[i]$; cell.x += v; $a[i] = cell$;
"""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import replace
from typing import Any

from shaderc_tool.analysis.effects import own_effects
from shaderc_tool.ir import build
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.places import reusable, root_of
from shaderc_tool.ir.walk import rewrite, rewrite_statements
from shaderc_tool.passes.context import Context


def store_whole_cells(kernel: n.Kernel, context: Context) -> n.Kernel:
    """For textures, and for buffers of narrow elements or of three components."""
    written = (place for place in own_effects(kernel).writes if isinstance(place, n.Object))
    objects = [o for o in written if o.declared in context.textures or o.element.is_packed]
    return with_whole_cells(kernel, objects)


def with_whole_cells(kernel: n.Kernel, objects: Collection[n.Object]) -> n.Kernel:
    """Afterwards these objects are only read, or assigned a whole cell."""

    def change(node: Any) -> Any:
        root = root_of(node.target) if isinstance(node, n.Assign) else None
        if not (isinstance(root, n.Access) and root.object in objects):
            return node
        if root is node.target and not node.op:
            return node
        before: list[n.Statement] = []
        target = reusable(node.target, before)
        access = root_of(target)
        # Writing a part loads the rest, which is no read of the user's and so has no position.
        cell = build.saved("cell", access if node.op else replace(access, span=None), before)
        part = rewrite(target, lambda each: cell if each is access else each)
        return *before, replace(node, target=part), build.store(access, cell, span=node.span)

    return rewrite_statements(kernel, change) if objects else kernel
