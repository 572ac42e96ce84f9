"""Goes through the parts of a flattened kernel that hold loops, and past all others."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import Any, TypeVar

from shaderc_tool.analysis.effects import own_effects
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.walk import map_body

S = TypeVar("S", bound=n.Statement)


def with_own_bodies(node: S, change: Callable[[n.Body], n.Body]) -> S:
    """Applies `change` to its body or its arms. A switch is left alone, for its labels."""
    if not isinstance(node, n.Kernel | n.Block | n.If | n.For | n.Loop):
        return node
    names = ("then", "otherwise") if isinstance(node, n.If) else ("body",)
    new: dict[str, Any] = {name: change(getattr(node, name)) for name in names}
    return node if all(new[name] == getattr(node, name) for name in names) else replace(node, **new)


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
