"""Counts barriers, and marks who touches each cell of a `shared` variable between two of them.

    s[i] = s[j]; barrier();
        →   share(write, i); s[i] = (share(read, j), s[j]); barrier(); passBarrier();

A cell is an array's innermost element. Invocations may write different fields of one, so writing a
field counts as a read.
"""

from __future__ import annotations

from typing import Any

from shaderc_tool.front.effectful import Evaluate, comma
from shaderc_tool.ir import build
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.places import place_of, root_of, subscripts, targets, with_subscripts
from shaderc_tool.ir.types import INT, IVEC3, dimensions
from shaderc_tool.ir.walk import map_children
from shaderc_tool.passes.instrument import Site
from shaderc_tool.passes.instrument.checks import TOUCHES, Checks, followed_between_barriers


def mark_shared_memory(kernel: n.Kernel, checks: Checks) -> n.Kernel:
    followed = followed_between_barriers(kernel)

    def is_followed(part: n.Expr) -> bool:
        return isinstance(root_of(part), n.Name) and place_of(part) in followed

    def marks(part: n.Expr, touch: str) -> list[n.Call]:
        """One, unless it is a whole array, or in one of more than three dimensions."""
        variable = place_of(part)
        assert isinstance(variable, n.Symbol)
        cell_type, lengths = dimensions(variable.type)
        at = subscripts(part)[: len(lengths)]
        if len(at) < len(lengths) or len(at) > 3:
            return []
        kind = TOUCHES.index(touch if part.type == cell_type else "read")
        size = [build.convert(build.expr(length or 0), INT) for length in lengths]
        cell = build.construct(IVEC3, *at, *[0] * (3 - len(at)))
        cells = build.construct(IVEC3, *size, *[1] * (3 - len(size)))
        span = root_of(part).span or kernel.span
        site = checks.number_of(Site(variable.name, span, kernel.name, max(len(at), 1)))
        return [checks.call("share", followed.index(variable), kind, cell, cells, site)]

    def with_marked_subscripts(part: n.Expr) -> n.Expr:
        return with_subscripts(part, list(map(change, subscripts(part))))

    def change(node: Any) -> Any:
        match node:
            case n.Invoke(n.Call("barrier", callees=())):
                return node, n.Invoke(checks.call("passBarrier"))
            case n.Assign() | n.Invoke():
                return marked_write(node)
            case n.Expr() if is_followed(node):
                marked = with_marked_subscripts(node)
                for mark in marks(node, "read"):
                    marked = comma(mark, marked, node.span)
                return marked
        return map_children(node, change)

    def marked_write(statement: n.Assign | n.Invoke) -> n.Body:
        is_call = isinstance(statement, n.Invoke)
        writer = statement.call if isinstance(statement, n.Invoke) else statement
        written = [target for target, _ in targets(writer) if is_followed(target)]

        def operand(node: n.Expr) -> Any:
            if node in written:
                return with_marked_subscripts(node)
            return map_children(node, operand) if node is writer else change(node)

        before = [
            mark for part in written for mark in marks(part, "atomic" if is_call else "write")
        ]
        return *map(Evaluate, before), map_children(statement, operand)

    return map_children(kernel, change) if followed else kernel
