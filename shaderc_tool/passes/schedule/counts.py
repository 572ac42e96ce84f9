"""Makes atomics of the additions to an object that a kernel only counts in.

    for (i < N) $counts[f(i)] += 1u$;   →   for (i < N) atomicAdd($counts[f(i)]$, 1u);

The rounds may then run in any invocations, and the sums are the same.
"""

from __future__ import annotations

from collections import Counter

from shaderc_tool.analysis.ownership import accesses_in
from shaderc_tool.ir import build
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.elements import ELEMENTS
from shaderc_tool.ir.walk import rewrite_statements, statements
from shaderc_tool.passes.context import Context


def with_atomic_counts(kernel: n.Kernel, context: Context) -> n.Kernel:
    """For a flattened kernel."""
    additions = {node: cell for node in statements(*kernel.body) if (cell := _counted_cell(node))}
    uses = Counter(cell.object for cell in additions.values())
    counted = {o for o, count in uses.items() if count == len(accesses_in(kernel)[o])}
    counted -= context.textures

    def changed(node: n.Statement) -> n.Statement:
        if isinstance(node, n.Assign) and node in additions and additions[node].object in counted:
            return n.Invoke(build.builtin("atomicAdd", node.target, node.value), span=node.span)
        return node

    return rewrite_statements(kernel, changed)


def _counted_cell(node: n.Statement) -> n.Access | None:
    match node:
        case n.Assign(n.Access(object_) as cell, value, "+") if value.type == cell.type:
            return cell if object_.element in (ELEMENTS["int"], ELEMENTS["uint"]) else None
    return None
