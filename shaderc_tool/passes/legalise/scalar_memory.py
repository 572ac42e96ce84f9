"""Touches some memory one scalar at a time, in a language that holds it as arrays of scalars.

    shared uvec2 s;  atomicAdd(s.x, 1u);  v = s;   →   atomicAdd(s[0], 1u);  v = uvec2(s[0], s[1]);

In WGSL an atomic is a type of its own, which no vector holds. And a store to a component may write
its whole vector, so undoing what other invocations wrote to the rest.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from shaderc_tool.analysis.effects import own_effects
from shaderc_tool.ir import build
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.constants import length_of
from shaderc_tool.ir.places import Place, place_of, subscripts, with_subscripts, without_operator
from shaderc_tool.ir.types import Numeric, Struct, is_vector
from shaderc_tool.ir.walk import map_children, statements
from shaderc_tool.passes.context import Context


def held_as_scalars(kernel: n.Kernel) -> set[Place]:
    """What has atomics, and the shared variables in which a vector is written in parts."""
    places = set(own_effects(kernel).atomics)
    for node in statements(kernel):
        match node:
            case n.Assign(n.Field(base) | n.Index(base)) if is_vector(base.type):
                if isinstance(place := place_of(base), n.Symbol) and place.kind is n.Kind.SHARED:
                    places.add(place)
    return places


def access_by_scalars(kernel: n.Kernel, _: Context) -> n.Kernel:
    places = held_as_scalars(kernel)

    def parts(whole: n.Expr) -> list[n.Expr]:
        if isinstance(whole.type, Struct):
            return [build.field(whole, name) for name in whole.type.members]
        count = length_of(whole.type, kernel.workgroup) or 0
        return [build.index(whole, position) for position in range(count)]

    def components(part: n.Expr) -> list[n.Expr]:
        """Those that a swizzle or a vector's subscript picks; none for any other part."""
        if isinstance(part, n.Field | n.Index) and is_vector(part.base.type):
            return [build.index(vector, at, part.span) for vector, at in build.components(part)]
        return []

    def loaded(part: n.Expr) -> n.Expr:
        values = components(part) or list(map(loaded, parts(part)))
        if isinstance(part.type, Numeric) and part.type.is_scalar:
            return values[0] if values else part
        return build.construct(part.type, *values, span=part.span)

    def stores(part: n.Expr, value: n.Expr) -> Iterator[n.Statement]:
        if not (values := parts(value)):
            yield build.store(loaded(part), value, span=part.span)
        for pair in zip(components(part) or parts(part), values, strict=False):
            yield from stores(*pair)

    def located(part: n.Expr) -> n.Expr:
        return with_subscripts(part, list(map(change, subscripts(part))))

    def change(node: Any) -> Any:
        match node:
            case n.Statement() if own_effects(node).touches.isdisjoint(places):
                return node
            case n.Assign(target) if place_of(target) in places:
                before: list[n.Statement] = []
                plain = without_operator(node, before)
                value = build.saved("value", plain.value, before) if parts(target) else plain.value
                return *map(change, before), *stores(located(plain.target), change(value))
            case n.Expr() if place_of(node) in places:
                return loaded(located(node))
        return map_children(node, change)

    changed: n.Kernel = change(kernel)
    return changed
