"""Puts barriers around each branch and loop that has one inside.

PoCL copies the code on both sides of such a branch. It then sends all invocations the way that the
first took, or runs one of them twice, with no error. This leaves it nothing but the test to copy.
"""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from shaderc_tool.analysis.effects import effects_in
from shaderc_tool.analysis.uniformity import uniformity_in
from shaderc_tool.ir import build
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.walk import map_bodies, rewrite_statements
from shaderc_tool.passes import jumps
from shaderc_tool.passes.context import Context


def rejoin(kernel: n.Kernel, _: Context) -> n.Kernel:
    if not kernel.whole_groups:
        return kernel

    def with_one_exit(body: n.Body, function: n.Function | None) -> n.Body:
        has_barrier = function is None or "barrier" in effects_in(kernel).of(function).names
        return jumps.with_one_exit(body, function) if has_barrier else body

    plain = map_bodies(kernel, with_one_exit)
    # The author's barrier may stand in a branch that only some take, if it never runs. Ours would
    # run. The analysis errs towards such branches, so it is enough that one of the forms has none.
    if all(uniformity_in(form).may_divide_a_barrier() for form in (plain, kernel)):
        return kernel
    has_barrier = uniformity_in(plain).has_barrier

    def fenced(node: Any) -> Any:
        match node:
            case n.If(_, then, otherwise) if has_barrier(node):
                return _between(replace(node, then=_between(*then), otherwise=_between(*otherwise)))
            case n.For() | n.Loop() if has_barrier(node):
                return _between(replace(node, body=_between(*node.body)))
        return node

    # The entry's test for surplus groups is such a branch too.
    return rewrite_statements(replace(plain, body=_between(*plain.body)), fenced)


def _between(*body: n.Statement) -> n.Body:
    barrier = n.Invoke(build.builtin("barrier"))
    return barrier, *body, barrier
