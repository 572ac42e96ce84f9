"""Computes coordinates a component at a time, so that each depends only on its own axes.

    ivec2 p = gid.xy + 1; s += $a[k, p.y]$;
    →   int p_x = gid.x + 1; int p_y = gid.y + 1; s += $a[k, p_y]$;

Only then can a schedule see which cells share a load. It is done for kernels with loops.
"""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from shaderc_tool.analysis.effects import effects_of, own_effects
from shaderc_tool.ir import build
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.intrinsics import GID
from shaderc_tool.ir.types import Numeric, Type
from shaderc_tool.ir.walk import map_body, map_children
from shaderc_tool.passes.context import Context

BY_COMPONENT = ("min", "max", "clamp", "abs")  # functions that treat each by itself


def split_coordinates(kernel: n.Kernel, _: Context) -> n.Kernel:
    """For a kernel whose calls are inlined."""
    if not (effects := effects_of(kernel)).loops:
        return kernel
    vectors: dict[n.Symbol, n.Expr] = {}  # each as a list of its components' variables
    varying = {GID}  # and the variables that are computed from it

    def is_coordinates(value: n.Expr) -> bool:
        if not _is_integer_vector(value.type):
            return False
        own = own_effects(value)
        has_load = any(isinstance(place, n.Object) for place in own.reads)
        is_formula = own.is_pure and not has_load and own.reads.isdisjoint(effects.writes)
        return is_formula and not own.reads.isdisjoint(varying)

    def declared_apart(vector: n.Symbol, value: n.Expr) -> n.Body:
        parts = [_component(value, at) for at in _positions(value)]
        names = [
            build.local(f"{vector.name}_{'xyzw'[at]}", part.type) for at, part in enumerate(parts)
        ]
        vectors[vector] = build.construct(vector.type, *names)
        varying.update(names)
        return tuple(map(n.Declare, names, parts))

    def change(node: Any) -> Any:
        match node := map_children(node, change):
            case n.Declare(symbol, n.Expr() as value) if symbol not in effects.writes:
                if symbol.precision == "highp" and is_coordinates(value):
                    return declared_apart(symbol, value)
                if not own_effects(value).reads.isdisjoint(varying):
                    varying.add(symbol)
            case n.Name(symbol):
                return vectors.get(symbol, node)
            case n.Field(base) | n.Index(base) if is_coordinates(base):
                return picked_first(node)
        return node

    body = map_body(kernel.body, change)
    return kernel if body == kernel.body else replace(kernel, body=body)


def picked_first(node: n.Expr) -> n.Expr:
    """`(ivec2(a, b) + v).y   →   b + v.y`, for one component of a pure vector of integers."""
    match node:
        case n.Field(n.Name()):
            return node
        case n.Field(vector, name) if len(positions := build.swizzle_positions(name) or []) == 1:
            result = _component(vector, positions[0])
        case n.Index(vector, n.Literal(at)) if at in _positions(vector):
            result = _component(vector, int(at))
        case _:
            return node
    return result if result.precision == node.precision else node


def _is_integer_vector(type_: Type) -> bool:
    return isinstance(type_, Numeric) and type_.is_integer and not type_.is_scalar


def _positions(vector: n.Expr) -> range:
    return range(build.part_count(vector.type) or 1)


def _component(vector: n.Expr, at: int) -> n.Expr:
    """A scalar stands for all components. The result may be of a lower precision."""
    if isinstance(vector.type, Numeric) and vector.type.is_scalar:
        return vector
    result = _from_operands(vector, at)
    is_computed = isinstance(vector, n.Binary | n.Unary | n.Call)
    if not result or (is_computed and result.precision not in (vector.precision, None)):
        return build.component(vector, at)
    return result


def _from_operands(vector: n.Expr, at: int) -> n.Expr | None:
    operands = vector.children
    if not all(isinstance(each.type, Numeric) and each.type.is_integer for each in operands):
        return None
    match vector:
        case n.Field(base, name) if positions := build.swizzle_positions(name):
            return _component(base, positions[at])
        case n.Construct():
            listed = [(each, i) for each in operands for i in _positions(each)]
            part = _component(*listed[at % len(listed)])
            return build.convert(part, build.part_type(vector.type))
        case n.Binary(op, left, right):
            return build.binary(op, _component(left, at), _component(right, at), vector.span)
        case n.Unary(op, operand):
            return build.unary(op, _component(operand, at))
        case n.Call(name, callees=()) if name in BY_COMPONENT:
            parts = (_component(each, at) for each in operands)
            return build.builtin(name, *parts, span=vector.span)
    return None
