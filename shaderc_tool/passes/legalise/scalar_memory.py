"""Touches some memory a part at a time, in a language that holds it in other types than values.

    shared uvec2 s;  atomicAdd(s.x, 1u);  v = s;   →   atomicAdd(s[0], 1u);  v = uvec2(s[0], s[1]);

In WGSL an atomic is a type of its own, which no vector holds. And a store to a component may write
its whole vector, so undoing what other invocations wrote to the rest.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

from shaderc_tool.analysis.effects import own_effects
from shaderc_tool.ir import build
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.constants import length_of
from shaderc_tool.ir.places import Place, place_of, subscripts, with_subscripts, without_operator
from shaderc_tool.ir.types import Array, Numeric, Struct, Type, is_vector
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
    def has_parts(type_: Type) -> bool:
        return not (isinstance(type_, Numeric) and type_.is_scalar)

    return _access_by_parts(kernel, held_as_scalars(kernel), has_parts)


def copy_parameters_by_parts(kernel: n.Kernel, _: Context) -> n.Kernel:
    """An array in a block has a padded type, which glslang and SPIRV-Cross take for a local's."""
    return _copy_by_parts(kernel, n.Kind.PARAM)


def copy_shared_by_parts(kernel: n.Kernel, _: Context) -> n.Kernel:
    """SPIRV-Cross cannot copy nested arrays, or those in structs, to or from shared memory."""
    return _copy_by_parts(kernel, n.Kind.SHARED)


def _copy_by_parts(kernel: n.Kernel, kind: n.Kind) -> n.Kernel:
    def is_aggregate(type_: Type) -> bool:
        return isinstance(type_, Array | Struct)

    symbols = (place for place in own_effects(kernel).touches if isinstance(place, n.Symbol))
    places: set[Place] = {each for each in symbols if each.kind is kind and is_aggregate(each.type)}
    return _access_by_parts(kernel, places, is_aggregate)


def _access_by_parts(
    kernel: n.Kernel, places: set[Place], has_parts: Callable[[Type], bool]
) -> n.Kernel:
    """Afterwards nothing of a type that `has_parts` is loaded from these places or stored there."""

    def parts(whole: n.Expr) -> list[n.Expr]:
        if not has_parts(whole.type):
            return []
        if isinstance(whole.type, Struct):
            return [build.field(whole, name) for name in whole.type.members]
        count = length_of(whole.type, kernel.workgroup) or 0
        return [build.index(whole, position) for position in range(count)]

    def is_split_vector(type_: Type) -> bool:
        return is_vector(type_) and has_parts(type_)

    def components(part: n.Expr) -> list[n.Expr]:
        """Those that a swizzle or a vector's subscript picks; none for any other part."""
        if isinstance(part, n.Field | n.Index) and is_split_vector(part.base.type):
            return [build.index(vector, at, part.span) for vector, at in build.components(part)]
        return []

    def loaded(part: n.Expr) -> n.Expr:
        values = components(part) or list(map(loaded, parts(part)))
        if not has_parts(part.type):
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
