"""Makes one outer loop of the loops that go through a local array, element by element.

    float acc[D]; for (j < N) for (d < D) acc[d] += f(j, d); for (d < D) $o[d] = acc[d]$;
    →   for (d < D) { float acc; for (j < N) acc += f(j, d); $o[d] = acc$; }

The rest of the kernel is then repeated for each element, so this pays only if that loop becomes an
axis of the grid, and what is repeated leaves the kernel.
"""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from shaderc_tool.analysis.effects import own_effects
from shaderc_tool.analysis.indices import indices_in
from shaderc_tool.analysis.nests import carried_by
from shaderc_tool.analysis.variance import has_outside_effects
from shaderc_tool.ir import build
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.constants import evaluate
from shaderc_tool.ir.types import INT, Array
from shaderc_tool.ir.walk import declared_by, map_body, map_children, statements, substitute, walk
from shaderc_tool.passes import DeclinedError
from shaderc_tool.passes.schedule import groups


def with_elements_outermost(kernel: n.Kernel) -> n.Kernel:
    """For a flattened kernel. Whether its rounds may then run apart is for the caller to ask."""
    loops = [node for node in statements(*kernel.body) if isinstance(node, n.For)]
    storing = [loop for loop in loops if has_outside_effects(own_effects(loop))]
    if not storing or not (count := _count_of(storing[-1], kernel)):
        raise DeclinedError("no loop stores the elements of an array")
    form = indices_in(kernel).numbering.form
    alike = [loop for loop in loops if _count_of(loop, kernel) and form(loop.end) == form(count)]
    chosen, arrays = _closure(storing, alike)
    counter = build.local("element", INT)
    scalars = {a: replace(a, type=build.part_type(a.type)) for a in arrays}

    def changed(node: Any) -> Any:
        match node:
            case n.For() if node in chosen:
                body = map_body(node.body, changed)
                return substitute(n.Block(body), {node.counter: build.expr(counter)})
            case n.Index(n.Name(array)) if array in scalars:
                return build.expr(scalars[array], node.span)
            case n.Declare(array, None) if array in scalars:
                return n.Declare(scalars[array], groups.blank(scalars[array]))
        return map_children(node, changed)

    rest = kernel.body
    for loop in chosen:
        rest = groups.with_replaced(rest, loop, ())
    body = map_body(kernel.body, changed)
    mentioned = own_effects(*rest).touches | set(map(declared_by, statements(*body)))
    if has_outside_effects(own_effects(*rest)) or not mentioned.isdisjoint(arrays):
        raise DeclinedError("it stores, or uses such an array, outside those loops")
    return replace(kernel, body=(groups.counted_loop(counter, 0, count, 1, body),))


def _count_of(loop: n.For, kernel: n.Kernel) -> n.Expr | None:
    """For a loop that counts from 0 up to a formula in the parameters."""
    indices = indices_in(kernel)
    (end,) = indices.numbering.form(loop.end)
    form = indices.form(end)
    if evaluate(loop.start) != 0 or evaluate(loop.step) != 1 or form.strides or form.irregular:
        return None
    return indices.expression(end)


def _closure(storing: list[n.For], alike: list[n.For]) -> tuple[list[n.For], set[n.Symbol]]:
    """The loops that store, with all that set the arrays which those use; and these arrays."""
    chosen, arrays = list(storing), set[n.Symbol]()
    for loop in chosen:
        inner = (node for node in statements(*loop.body) if node in chosen)
        if loop not in alike or any(inner):
            raise DeclinedError("its loops go through different elements")
        own = _arrays_of(loop)
        reductions, searches, others = carried_by(loop)
        if reductions or searches or not others <= own:
            raise DeclinedError("one element depends on another")
        arrays |= own
        users = (other for other in alike if not own.isdisjoint(own_effects(other).touches))
        chosen += [other for other in users if other not in chosen and _arrays_of(other) & own]
    if any(own_effects(loop).touches & arrays != _arrays_of(loop) for loop in chosen):
        raise DeclinedError("one element depends on another")
    return chosen, arrays


def _arrays_of(loop: n.For) -> set[n.Symbol]:
    """The local arrays of which each round touches only its own element."""
    mentions: dict[n.Symbol, int] = {}
    for node in walk(*loop.body):
        match node:
            case n.Index(n.Name(array), n.Name(loop.counter)):
                mentions[array] = mentions.get(array, 0) - 1
            case n.Name(array) if isinstance(array.type, Array):
                mentions[array] = mentions.get(array, 0) + 1
    return {
        array
        for array, others in mentions.items()
        if not others and array.kind is n.Kind.LOCAL and not array.constant
    }
