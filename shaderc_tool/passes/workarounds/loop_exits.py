"""Rewrites the ways out of a loop that drivers get wrong."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from shaderc_tool.analysis import jumps
from shaderc_tool.analysis.effects import Analysis, is_speculable
from shaderc_tool.ir import build
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.types import VOID
from shaderc_tool.ir.walk import rewrite_statements, walk


def _is_at_risk(node: n.Node) -> bool:
    if not isinstance(node, n.Loop):
        return False
    leaves_late = node.tests_last or jumps.escapes(n.Block(node.body), ["break", "return"])
    return not is_speculable(node if leaves_late else node.condition)


def split_compound_steps(kernel: n.Kernel) -> n.Kernel:
    """NVIDIA's compiler may run the rest of a step such as `++i, sum += 2` after a `break`."""

    def change(node: Any) -> Any:
        match node:
            case n.Loop(step=n.Binary(",") as step) if jumps.escapes(
                n.Block(node.body), ["break", "return"]
            ):
                body = (n.Block(jumps.without(node.body, ["continue"])), n.Evaluate(step))
                return replace(node, step=None, body=body)
        return node

    return rewrite_statements(kernel, change)


def leave_loops_at_the_top(kernel: n.Kernel) -> n.Kernel:
    """Older llvmpipe runs eight invocations in step, and a load gives 0 in those that have left.

    If the load comes before the exit, and its value is used after it, that 0 replaces the value.
    Loops that leave only at the top, on a test that loads nothing, are safe.
    """
    analysis = Analysis(kernel.functions)

    def rewritten(body: n.Body, function: n.Symbol | None) -> n.Body:
        if not any(map(_is_at_risk, walk(*body))):
            return body
        if function is None or function.type == VOID:
            return jumps.plain_loops(jumps.without_returns(body), analysis, is_speculable)
        result = replace(function, name="result", kind=n.Kind.LOCAL, span=None)
        flat = jumps.plain_loops(jumps.without_returns(body, result), analysis, is_speculable)
        return n.Declare(result), *flat, n.Jump("return", build.expr(result))

    functions = tuple(replace(f, body=rewritten(f.body, f.symbol)) for f in kernel.functions)
    return replace(kernel, functions=functions, body=rewritten(kernel.body, None))
