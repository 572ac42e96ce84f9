"""Makes `barrier()` order the group's accesses to objects too; in GLSL it orders only `shared`.

    barrier();   →   groupMemoryBarrier(); barrier();

That has a cost, so it is done only where an object that the kernel writes is touched on both sides.
"""

from __future__ import annotations

from functools import reduce
from typing import Any, NamedTuple

from shaderc_tool.analysis.effects import effects_of
from shaderc_tool.ir import build
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.walk import children, rewrite_statements

Objects = frozenset[n.Object]


class _Touches(NamedTuple):
    """The objects that some code touches, and where they stand among its barriers."""

    anywhere: Objects = frozenset()
    before: Objects = frozenset()
    after: Objects = frozenset()
    across: Objects = frozenset()
    has_barrier: bool = False

    def then(self, later: _Touches) -> _Touches:
        crossing = (self.before & later.anywhere) | (self.anywhere & later.after)
        return _Touches(
            self.anywhere | later.anywhere,
            (self.anywhere if later.has_barrier else self.before) | later.before,
            (later.anywhere if self.has_barrier else later.after) | self.after,
            self.across | later.across | crossing,
            self.has_barrier or later.has_barrier,
        )


def shared_across_barriers(kernel: n.Kernel) -> Objects:
    """The objects that are written, and touched both before and after some barrier."""
    if not kernel.whole_groups:
        return frozenset()
    functions: dict[n.Symbol, _Touches] = {}

    def touches(node: n.Node) -> _Touches:
        parts = [touches(child) for child in children(node)]
        match node:
            case n.Access(object_):
                parts.append(_Touches(frozenset([object_])))
            case n.Call("barrier", callees=()):
                parts.append(_Touches(has_barrier=True))
            case n.Call(callees=called):
                parts += [functions[callee] for callee in called]
        once = reduce(_Touches.then, parts, _Touches())
        return once.then(once) if isinstance(node, n.Loop) else once

    for function in kernel.functions:
        functions[function.symbol] = touches(function)
    return touches(n.Block(kernel.body)).across & effects_of(kernel).writes


def fence_objects(kernel: n.Kernel) -> n.Kernel:
    fence = n.Evaluate(build.builtin("groupMemoryBarrier"))

    def fenced(node: Any) -> Any:
        match node:
            case n.Evaluate(n.Call("barrier", callees=())):
                return fence, node
        return node

    return rewrite_statements(kernel, fenced) if shared_across_barriers(kernel) else kernel
