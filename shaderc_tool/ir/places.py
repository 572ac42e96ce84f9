"""What an assignment or a call writes to: a variable or a cell, or a part of one."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

from shaderc_tool.ir import build
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.intrinsics import calls_extension, may_write_arguments
from shaderc_tool.ir.types import UNKNOWN, Numeric
from shaderc_tool.ir.walk import symbols, walk

Place = n.Symbol | n.Object


def root_of(target: n.Expr) -> n.Expr:
    """The variable or the cell that `a[i].x` is part of."""
    while isinstance(target, n.Index | n.Field):
        target = target.base
    return target


def place_of(target: n.Expr) -> Place | None:
    root = root_of(target)
    if isinstance(root, n.Name):
        return root.symbol
    return root.object if isinstance(root, n.Access) else None


def targets(node: n.Node) -> Iterator[tuple[n.Expr, str]]:
    """What this node itself writes, each with its mode: out, inout or atomic."""
    if isinstance(node, n.Assign):
        yield node.target, "inout" if node.op else "out"
    elif isinstance(node, n.Call):
        for argument, mode in zip(node.arguments, node.modes, strict=True):
            if mode != "in":
                yield argument, mode
            elif _may_write(node, argument) and _is_variable(place_of(argument)):
                yield argument, "inout"  # an extension's function may write any that it is given


def _may_write(call: n.Call, argument: n.Expr) -> bool:
    if call.name.startswith("coop") and isinstance(argument.type, Numeric):
        return False  # an offset or a stride of a cooperative matrix
    return calls_extension(call) and may_write_arguments(call.name)


def _is_variable(place: Place | None) -> bool:
    if not isinstance(place, n.Symbol) or "const" in place.qualifiers:
        return False
    return place.kind in (n.Kind.LOCAL, n.Kind.GLOBAL, n.Kind.SHARED)


def subscripts(target: n.Expr) -> list[n.Expr]:
    """The expressions that are evaluated to find what a target denotes."""
    if isinstance(target, n.Index):
        return [*subscripts(target.base), target.index]
    if isinstance(target, n.Field):
        return subscripts(target.base)
    return list(target.indices) if isinstance(target, n.Access) else []


def with_subscripts(target: n.Expr, new: Sequence[n.Expr]) -> n.Expr:
    if isinstance(target, n.Index):
        return target.with_children((with_subscripts(target.base, new[:-1]), new[-1]))
    if isinstance(target, n.Field):
        return target.with_children((with_subscripts(target.base, new),))
    return target.with_children(tuple(new)) if isinstance(target, n.Access) else target


def _loads_or_calls(node: n.Node) -> bool:
    if isinstance(node, n.Call):
        return bool(node.callees) or calls_extension(node)
    return isinstance(node, n.Access)


def reusable(target: n.Expr, before: list[n.Statement]) -> n.Expr:
    """The target, fit to be used twice: cheap to find, and not moved by a store to it."""
    place = place_of(target)

    def reusable_subscript(subscript: n.Expr) -> n.Expr:
        must_save = any(map(_loads_or_calls, walk(subscript))) or place in symbols(subscript)
        if must_save and subscript.type != UNKNOWN:
            return build.saved("at", subscript, before)
        return subscript

    return with_subscripts(target, list(map(reusable_subscript, subscripts(target))))


def without_operator(assignment: n.Assign, before: list[n.Statement]) -> n.Assign:
    """`a[f()] += v   →   int at = f(); a[at] = a[at] + v`, of which it gives the last."""
    update = replace(assignment, target=reusable(assignment.target, before))
    return build.store(update.target, build.new_value(update), span=assignment.span)
