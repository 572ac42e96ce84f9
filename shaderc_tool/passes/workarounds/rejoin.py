"""Puts barriers around each branch and loop that has one inside.

PoCL copies the code on both sides of such a branch. It then sends all invocations the way that the
first took, or runs one of them twice, with no error. This leaves it nothing but the test to copy.
"""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from shaderc_tool.analysis import jumps
from shaderc_tool.analysis.effects import Analysis
from shaderc_tool.analysis.uniformity import Uniformity
from shaderc_tool.ir import build
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.types import VOID
from shaderc_tool.ir.walk import rewrite_statements

_BARRIER = n.Evaluate(build.builtin("barrier"))


def rejoin(kernel: n.Kernel) -> n.Kernel:
    analysis = Analysis(kernel.functions)
    functions = tuple(
        _with_one_exit(function) if "barrier" in analysis.of(function).builtins else function
        for function in kernel.functions
    )
    plain = replace(kernel, functions=functions, body=jumps.without_returns(kernel.body))
    uniformity = Uniformity(plain)
    # A barrier that never runs may stand in a branch that only some take, but a new one may not.
    # Either form may show that there is no such branch: flags blur what returns keep apart.
    if uniformity.may_divide_a_barrier(plain) and Uniformity(kernel).may_divide_a_barrier(kernel):
        return kernel

    def fenced(node: Any) -> Any:
        match node:
            case n.If(_, then, otherwise) if uniformity.has_barrier(node):
                return _between(replace(node, then=_between(*then), otherwise=_between(*otherwise)))
            case n.Loop() if uniformity.has_barrier(node):
                return _between(replace(node, body=_between(*node.body)))
        return node

    # The entry's test for surplus groups is such a branch too.
    return rewrite_statements(replace(plain, body=_between(*plain.body)), fenced)


def _between(*body: n.Statement) -> n.Body:
    return _BARRIER, *body, _BARRIER


def _with_one_exit(function: n.Function) -> n.Function:
    if function.symbol.type == VOID:
        return replace(function, body=jumps.without_returns(function.body))
    result = build.local("result", function.symbol.type)
    body = jumps.without_returns(function.body, result)
    return replace(function, body=(n.Declare(result), *body, n.Jump("return", build.expr(result))))
