"""Counts barriers, and marks who touches each cell of a `shared` variable between two of them.

s[i] = s[j]; barrier();
    →   share(i, write); s[i] = (share(j, read), s[j]); barrier(); passBarrier();
"""

from __future__ import annotations

from typing import Any

from shaderc_tool.front.effectful import Evaluate
from shaderc_tool.ir import build
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.places import root_of, subscripts, targets, with_subscripts
from shaderc_tool.ir.types import IVEC3
from shaderc_tool.ir.walk import map_children
from shaderc_tool.passes.instrument import Site
from shaderc_tool.passes.instrument.checks import TOUCHES, Checks
from shaderc_tool.passes.instrument.shared_cells import SharedCells, variable_of
from shaderc_tool.passes.instrument.tallies import after


def mark_shared_memory(kernel: n.Kernel, checks: Checks, cells: SharedCells) -> n.Kernel:
    def marks(part: n.Expr, touch: str) -> list[n.Call]:
        root, at = root_of(part), subscripts(part)[:3]
        assert isinstance(root, n.Name)
        site = checks.number_of(
            Site(root.symbol.name, root.span or kernel.span, kernel.name, len(at))
        )
        shown = build.construct(IVEC3, *at, *[0] * (3 - len(at)))
        return list(cells.calls("share", part, TOUCHES.index(touch), shown, site))

    def with_marked_subscripts(part: n.Expr) -> n.Expr:
        return with_subscripts(part, list(map(change, subscripts(part))))

    def change(node: Any) -> Any:
        match node:
            case n.Invoke(n.Call("barrier", callees=())):
                return node, n.Invoke(checks.call("passBarrier"))
            case n.Assign() | n.Invoke():
                return marked_write(node)
            case n.Field(_, build.LENGTH):
                return node
            case n.Expr() if variable_of(node) in cells:
                return after(marks(node, "read"), with_marked_subscripts(node))
        return map_children(node, change)

    def marked_write(statement: n.Assign | n.Invoke) -> n.Body:
        writer = statement.call if isinstance(statement, n.Invoke) else statement
        written = [target for target, _ in targets(writer) if variable_of(target) in cells]

        def operand(node: n.Expr) -> Any:
            if node in written:
                return with_marked_subscripts(node)
            return map_children(node, operand) if node is writer else change(node)

        before: list[n.Call] = []
        for part in written:
            before += marks(part, "atomic" if isinstance(writer, n.Call) else "write")
            if overwrites(writer):
                before += cells.calls("set", part)
        return *map(Evaluate, before), map_children(statement, operand)

    return map_children(kernel, change)


def overwrites(node: n.Node) -> bool:
    """Whether it is the one atomic that needs no earlier value."""
    return isinstance(node, n.Call) and node.name == "atomicExchange" and not node.callees
