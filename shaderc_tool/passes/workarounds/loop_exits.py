"""Rewrites the ways out of a loop that drivers get wrong."""

from __future__ import annotations

from typing import Any

from shaderc_tool.analysis.effects import effects_of, is_speculable
from shaderc_tool.ir import build
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.walk import map_bodies, rewrite_statements, statements
from shaderc_tool.passes import jumps
from shaderc_tool.passes.context import Context


def split_compound_steps(kernel: n.Kernel, _: Context) -> n.Kernel:
    """NVIDIA's compiler may run the rest of a step such as `++i, sum += 2` after a `break`."""

    def change(node: Any) -> Any:
        is_compound = isinstance(node, n.Loop) and len(node.step) > 1
        if is_compound and jumps.may_jump(node.body, "break", "return"):
            return jumps.with_step_in_body(node)
        return node

    return rewrite_statements(kernel, change) if effects_of(kernel).loops else kernel


def leave_loops_at_the_top(kernel: n.Kernel, _: Context) -> n.Kernel:
    """Older llvmpipe runs eight invocations in step, and a load gives 0 in those that have left.

    If the load comes before the exit, and its value is used after it, that 0 replaces the value.
    Loops that leave only at the top, on a test that loads nothing, are safe.
    """

    def rewritten(body: n.Body, function: n.Function | None) -> n.Body:
        if not any(map(_is_at_risk, statements(*body))):
            return body
        return jumps.without_jumps_in_loops(jumps.with_one_exit(body, function), is_speculable)

    return map_bodies(kernel, rewritten)


def _is_at_risk(node: n.Statement) -> bool:
    if not isinstance(node, n.For | n.Loop):
        return False
    loop = build.as_loop(node)
    leaves_late = loop.tests_last or jumps.may_jump(loop.body, "break", "return")
    return not is_speculable(loop if leaves_late else loop.condition)
