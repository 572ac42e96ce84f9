"""Drops a long local array that only holds a copy of a row, or a short formula of one.

    float row[K]; for (k < K) row[k] = $a[k, y]$; for (k < K) s += row[k];
    →   for (k < K) s += $a[k, y]$;

Such an array would lie in slow memory, and tie the loops to one invocation.
"""

from __future__ import annotations

from dataclasses import replace
from typing import Any, NamedTuple

from shaderc_tool.analysis.effects import effects_in, effects_of, first_qualified, own_effects
from shaderc_tool.ir import build
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.types import INT, Array, Numeric
from shaderc_tool.ir.walk import declared_by, is_same, rewrite, statements, substitute, walk
from shaderc_tool.passes.context import Context
from shaderc_tool.passes.normalise.loop_walk import with_bodies_changed

_LEAST_LENGTH = 33  # loops over a shorter array are unrolled, which keeps it in registers
_MOST_NODES = 30  # of a formula, which is computed again at each use


class _Content(NamedTuple):
    loop: n.For  # that filled the array
    formula: n.Expr  # of the element at that loop's counter


def forward_copied_rows(kernel: n.Kernel, _: Context) -> n.Kernel:
    """For a kernel whose calls are inlined."""

    def changed(body: n.Body) -> n.Body:
        for at in reversed(range(len(body))):
            match body[at]:
                case n.Declare(array, None) if _is_long_row(array):
                    if rest := _without_array(body[at + 1 :], array, kernel):
                        body = body[:at] + rest
        return body

    return kernel if first_qualified(kernel, "precise") else with_bodies_changed(kernel, changed)


def _is_long_row(array: n.Symbol) -> bool:
    match array.type:
        case Array(Numeric(), int() as length):
            return length >= _LEAST_LENGTH and array.precision == "highp"
    return False


def _without_array(body: n.Body, array: n.Symbol, kernel: n.Kernel) -> n.Body | None:
    content: _Content | None = None
    output: list[n.Statement] = []
    for at, node in enumerate(body):
        if array in own_effects(node).writes:
            if not isinstance(node, n.For) or not (filled := _filled(node, array, content)):
                return None
            node, content = filled
            # The formula must give the same at every later use, and at this loop's end.
            changing = {*own_effects(*body[at:]).writes, *map(declared_by, statements(*node.body))}
            changing |= {p for p in effects_of(kernel).writes if isinstance(p, n.Object)}
            if (
                not effects_in(kernel)
                .of(content.formula, *node.children[:3])
                .reads.isdisjoint(changing)
            ):
                return None
        elif array in own_effects(node).reads:
            node = _forwarded(node, array, content)
        output.append(node)
    return None if array in own_effects(*output).touches else tuple(output)


def _filled(loop: n.For, array: n.Symbol, old: _Content | None) -> tuple[n.For, _Content] | None:
    """The loop without the array, if each round sets its own element and uses no other."""
    own = build.index(array, loop.counter)
    elements = [x for x in walk(loop) if isinstance(x, n.Index) and _is_element(x, array)]
    if own_effects(*loop.body).jumps or not all(is_same(own, x) for x in elements):
        return None
    if old and not all(map(is_same, _head(loop), _head(old.loop))):
        return None
    values: dict[n.Symbol, n.Expr] = {}
    content, body = old, []
    for node in loop.body:
        if isinstance(node, n.Assign) and is_same(node.target, own):
            formula = substitute(_forwarded(build.new_value(node), array, content), values)
            if formula.precision != "highp" or own_effects(formula).size > _MOST_NODES:
                return None
            content = _Content(loop, formula)
        elif array in own_effects(node).writes:
            return None
        else:
            body.append(node := _forwarded(node, array, content))
            if isinstance(node, n.Declare) and node.value and node.value.precision == "highp":
                is_fixed = node.symbol not in own_effects(loop).writes
                is_short = own_effects(value := substitute(node.value, values)).size <= _MOST_NODES
                if is_fixed and is_short and node.symbol.precision == "highp":
                    values[node.symbol] = value
        # Uses in this very round must see what the formula saw.
        if content and not own_effects(content.formula).reads.isdisjoint(own_effects(loop).writes):
            return None
    return (replace(loop, body=tuple(body)), content) if content else None


def _head(loop: n.For) -> tuple[n.Expr, ...]:
    return loop.start, loop.end, loop.step


def _is_element(node: n.Node, array: n.Symbol) -> bool:
    return isinstance(node, n.Index) and isinstance(node.base, n.Name) and node.base.symbol is array


def _forwarded(root: Any, array: n.Symbol, content: _Content | None) -> Any:
    def forwarded(node: Any) -> Any:
        if content and _is_element(node, array):
            position = build.convert(node.index, INT)
            return substitute(content.formula, {content.loop.counter: position})
        return node

    return rewrite(root, forwarded)
