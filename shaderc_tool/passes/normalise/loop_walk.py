"""Goes through the parts of a flattened kernel that hold loops, and past all others."""

from __future__ import annotations

from collections.abc import Callable

from shaderc_tool.analysis.effects import own_effects
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.walk import S, map_body, with_own_bodies


def with_bodies_changed(node: S, change: Callable[[n.Body], n.Body]) -> S:
    """Applies `change` to each body that holds a loop, the outer ones first."""

    def changed(body: n.Body) -> n.Body:
        if not any(own_effects(each).loops for each in body):
            return body
        return tuple(with_own_bodies(each, changed) for each in change(body))

    return with_own_bodies(node, changed)


def with_outermost_loops_changed(node: S, change: Callable[[n.For], n.Body]) -> S:
    """Applies `change` to each counted loop that is inside the node, and in no other there."""

    def changed(each: n.Statement) -> n.Statement | n.Body:
        if isinstance(each, n.For):
            return change(each)
        return with_outermost_loops_changed(each, change) if own_effects(each).loops else each

    return with_own_bodies(node, lambda body: map_body(body, changed))
