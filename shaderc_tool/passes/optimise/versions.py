"""Gives each value of a changing integer a variable of its own, so that analyses can follow it.

    int rest = gid.x; rest /= W; f(rest);   →   int rest = gid.x; int rest2 = rest / W; f(rest2);

It is done for the changes in a block after whose end the variable is no longer in scope.
"""

from __future__ import annotations

from collections.abc import Set
from dataclasses import replace
from typing import Any

from shaderc_tool.ir import build
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.types import INT, UINT
from shaderc_tool.ir.walk import declared_by, substitute


def with_versions(kernel: n.Kernel) -> n.Kernel:
    result: n.Kernel = _in_bodies(kernel, frozenset())
    return result


def _in_bodies(node: Any, ending: Set[n.Symbol]) -> Any:
    """`ending` has the integers whose scope ends with this statement."""
    match node:
        case n.If():
            bodies = {
                name: _versioned(getattr(node, name), ending) for name in ("then", "otherwise")
            }
        case n.Block() | n.Kernel():
            bodies = {"body": _versioned(node.body, ending)}
        case n.For():
            bodies = {"body": _versioned(node.body, frozenset())}  # the next round needs the others
        case _:
            return node
    is_same = all(body == getattr(node, name) for name, body in bodies.items())
    return node if is_same else replace(node, **bodies)


def _versioned(body: n.Body, ending: Set[n.Symbol]) -> n.Body:
    integers = set(ending)
    latest: dict[n.Symbol, n.Expr] = {}
    result = []
    for at, node in enumerate(body, 1):
        match node:
            case n.Assign(n.Name(old)) if old in integers:
                value = substitute(build.new_value(node), latest)
                node = n.Declare(replace(old), value, span=node.span)
                latest[old] = build.expr(node.symbol)
            case _ if latest:
                node = substitute(node, latest)
        if (variable := declared_by(node)) and variable.type in (INT, UINT):
            integers.add(variable)
        result.append(_in_bodies(node, integers if at == len(body) else frozenset()))
    return tuple(result)
