"""Takes a sum of products of bytes four rounds at a time, for a device with an instruction for it.

    for (k < K) s += $a[k]$ * $b[k]$;
        →   for (q < K / 4) s += dot(ivec4($a[4 * q]$, …), ivec4($b[4 * q]$, …));

Integer sums wrap, so their order does not matter. `legalise/packed_dots.py` uses the instruction.
"""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from typing import Any

from shaderc_tool.analysis.bytes import Bytes, is_byte_object, product_kind
from shaderc_tool.analysis.effects import effects_in, own_effects
from shaderc_tool.analysis.quads import QUAD
from shaderc_tool.ir import build
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.constants import evaluate
from shaderc_tool.ir.types import INT, UINT, Numeric
from shaderc_tool.ir.walk import map_children, substitute
from shaderc_tool.passes.context import Context
from shaderc_tool.passes.schedule.groups import counted_loop, divides


def group_byte_products(kernel: n.Kernel, context: Context) -> n.Kernel:
    fast_kinds = context.profile.capabilities.fast_dot_products

    def change(node: Any, *, is_nested: bool = False) -> Any:
        if isinstance(node, n.Expr) or not any(map(is_byte_object, own_effects(node).reads)):
            return node
        if isinstance(node, n.For) and (term := _only_product(node, kernel)):
            is_whole = divides(QUAD, node.end)
            # A loop for the rest would break up a nest, which the schedules take as one.
            is_worthwhile = is_whole or not (is_nested or (evaluate(node.end) or QUAD) < QUAD)
            kind = product_kind(*map(Bytes(term).of, term.value.children))
            if kind in fast_kinds and is_worthwhile:
                return _in_quads(node, term, is_whole=is_whole)
        is_nested = is_nested or isinstance(node, n.For | n.Loop)
        return map_children(node, partial(change, is_nested=is_nested))

    changed: n.Kernel = change(kernel)
    if changed is not kernel:
        context.notes.append("sums its products of bytes four at a time")
    return changed


def _only_product(loop: n.For, kernel: n.Kernel) -> n.Reduce | None:
    """The `s += a * b` that is all the loop does, with the values in place of its variables."""
    if (evaluate(loop.start), evaluate(loop.step)) != (0, 1) or not loop.body:
        return None
    values: dict[n.Symbol, n.Expr] = {}
    for statement in loop.body[:-1]:
        if not (isinstance(statement, n.Declare) and statement.value):
            return None
        values[statement.symbol] = substitute(statement.value, values)
    term = substitute(loop.body[-1], values)
    match term:
        case n.Reduce(target, n.Binary("*") as product, "+" | "-") if product.type in (INT, UINT):
            effects = effects_in(kernel).of(product)
            is_apart = effects.is_pure and effects.reads.isdisjoint(own_effects(term).writes)
            is_outer = isinstance(target, n.Name) and own_effects(loop).writes.isdisjoint(values)
            return term if is_apart and is_outer else None
    return None


def _in_quads(loop: n.For, term: n.Reduce, *, is_whole: bool) -> n.Body:
    quad = build.local(f"{loop.counter.name}_quad", INT)
    rounds = [build.plus(build.binary("*", QUAD, quad), place) for place in range(QUAD)]

    def vector(factor: n.Expr) -> n.Expr:
        assert isinstance(factor.type, Numeric)
        parts = (substitute(factor, {loop.counter: value}) for value in rounds)
        return build.construct(factor.type._replace(rows=QUAD), *parts)

    dot = build.builtin("dot", *map(vector, term.value.children), span=term.value.span)
    count = build.binary("/", loop.end, QUAD)
    grouped = counted_loop(quad, 0, count, 1, [replace(term, value=dot)])
    if is_whole:
        return (grouped,)
    return grouped, replace(loop, start=build.binary("*", count, QUAD))
