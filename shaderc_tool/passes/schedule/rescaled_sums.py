"""Takes two passes over sums that are rescaled as their running maximum rises.

    for (i < N) { t = max(m, v); s = s * exp(m - t) + exp(v - t); m = t; }
    →   for (i < N) m = max(m, v);   for (i < N) s += exp(v - m);

Any spelling will do for which algebra shows that a round adds the same to `s * exp(m)`, whether the
maximum rises in it or not.
"""

from __future__ import annotations

from dataclasses import replace
from itertools import starmap
from typing import Any

from shaderc_tool.analysis.effects import effects_in, own_effects
from shaderc_tool.analysis.nests import carried_by, is_storable
from shaderc_tool.analysis.variance import has_outside_effects, variables_set_by
from shaderc_tool.ir import build
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.arithmetic import MIRRORED
from shaderc_tool.ir.constants import zero
from shaderc_tool.ir.types import FLOAT, base_of
from shaderc_tool.ir.walk import fresh_copy, is_same, map_children, substitute, walk
from shaderc_tool.passes import DeclinedError
from shaderc_tool.passes.schedule import groups
from shaderc_tool.passes.schedule.excerpt import without_sums
from shaderc_tool.passes.schedule.exponentials import Algebra
from shaderc_tool.passes.schedule.formulas import is_zero
from shaderc_tool.passes.schedule.shareable import team_loops, unshareable_in

_MOST_NODES = 400  # in a variable's formula
# How a value may compare with the maximum so far: greater, less, equal, or as a NaN does.
_ORDERS: tuple[set[str], ...] = {">", ">="}, {"<", "<="}, {"<=", ">="}, set()

Formulas = dict[n.Symbol, n.Expr]


def without_rescaling(kernel: n.Kernel) -> n.Kernel:
    """For a flattened kernel."""
    for loop in team_loops(kernel):
        if "exp" in own_effects(loop).names and (state := set(unshareable_in(loop, kernel))):
            passes = _two_passes(loop, state, kernel)
            return replace(kernel, body=groups.with_replaced(kernel.body, loop, passes))
    return kernel


def _two_passes(loop: n.For, state: set[n.Symbol], kernel: n.Kernel) -> n.Body:
    is_plain = all(is_storable(v.type) and base_of(v.type) == "float" for v in state)
    if (
        not is_plain
        or carried_by(loop).searches
        or has_outside_effects(effects_in(kernel).of(loop))
    ):
        raise DeclinedError("it does more than compute floats")
    if not own_effects(loop.start).reads.isdisjoint(own_effects(loop).writes):
        raise DeclinedError("it could not run twice")
    update = _update_in(loop.body, state)
    results = _results_of(update, {variable: build.expr(variable) for variable in state})
    top, value = _maximum_in(results, state)
    sums = sorted(state - {top}, key=lambda v: v.name)
    terms = {v: _term_of(v, results[v], top, value, state) for v in sums}

    def with_update(new: n.Body) -> n.For:
        body = groups.with_replaced(loop.body, update[-1], new)
        for node in update[:-1]:
            body = groups.with_replaced(body, node, ())
        return replace(loop, body=body)

    old = build.temporary(f"old_{top.name}", build.expr(top))
    finding = with_update((n.Reduce(build.expr(top), value, "max"),))
    ratio = build.builtin("exp", build.binary("-", old.symbol, top))
    factor = build.select(build.binary("<", old.symbol, top), ratio, 1.0)
    return (
        old,
        *fresh_copy((without_sums(finding, set(carried_by(loop).reductions)),), {}),
        *(build.store(total, factor, "*") for total in sums),
        with_update(tuple(n.Reduce(build.expr(v), _tidied(terms[v]), "+") for v in sums)),
    )


def _term_of(
    total: n.Symbol, result: n.Expr, top: n.Symbol, value: n.Expr, state: set[n.Symbol]
) -> n.Expr:
    """What a round adds to the sum if the maximum stays. It declines unless that is all it does."""
    algebra, old = Algebra(), build.expr(top)
    rising, steady, tied, unordered = (_decided(result, top, value, order) for order in _ORDERS)
    term = substitute(steady, {total: zero(total.type)})
    grown = build.binary("+", total, term)
    whole, added = algebra.scaled(grown, old), algebra.scaled(term, old)
    at_tie = [algebra.scaled(substitute(each, {top: value}), value) for each in (tied, grown)]
    if (
        any(algebra.mentions(added, variable) for variable in state)
        or not algebra.scaled(rising, value) == algebra.scaled(steady, old) == whole
        or at_tie[0] != at_tie[1]
        or whole not in (algebra.scaled(unordered, value), algebra.scaled(unordered, old))
    ):
        raise DeclinedError("a sum is not simply rescaled")
    return term


def _update_in(body: n.Body, state: set[n.Symbol]) -> list[n.Statement]:
    """The statements of one body that depend on the state. They may run where the last stands."""
    update: list[n.Statement] = []
    tainted = set(state)
    for node in body:
        if not tainted.isdisjoint(own_effects(node).touches):
            update.append(node)
            tainted.update(variables_set_by(node))
        elif own_effects(node).writes & own_effects(*update).reads:
            raise DeclinedError("what the update reads changes in the middle of it")
    if len(set(update)) < len(update):
        raise DeclinedError("a statement stands twice in it")
    match update:
        case [n.Block(inner) | n.For(body=inner) | n.If(_, inner, ()) as holder]:
            heads = (part for part in holder.children if isinstance(part, n.Expr))
            if state.isdisjoint(own_effects(*heads).reads):
                return _update_in(inner, state)
    return update


def _results_of(body: n.Body | list[n.Statement], known: Formulas) -> Formulas:
    """What the variables hold afterwards. It declines if any other outer one changes."""
    known = dict(known)
    for node in body:
        match node:
            case n.Declare(symbol, n.Expr() as value) if not build.may_round(value, symbol):
                known[symbol] = substitute(value, known)
            case n.Assign(n.Name(symbol)) if symbol in known and symbol.precision == "highp":
                known[symbol] = substitute(build.new_value(node), known)
            case n.Block(inner):
                known = _results_of(inner, known)
            case n.If(test, then, otherwise):
                test = substitute(test, known)
                first, second = (_results_of(arm, known) for arm in (then, otherwise))
                known = {v: build.select(test, first[v], second[v]) for v in known}
            case _:
                raise DeclinedError("no formula gives what a round leaves")
        if any(own_effects(formula).size > _MOST_NODES for formula in known.values()):
            raise DeclinedError("no short formula gives what a round leaves")
    return known


def _maximum_in(results: Formulas, state: set[n.Symbol]) -> tuple[n.Symbol, n.Expr]:
    """The variable that is a running maximum, and the value that it meets in a round."""
    for top in sorted(state, key=lambda v: v.name):
        for value in walk(results[top]):
            assert isinstance(value, n.Expr)
            if value.type == top.type == FLOAT and state.isdisjoint(own_effects(value).reads):
                rising, steady, tied, _ = (_decided(results[top], top, value, o) for o in _ORDERS)
                ends = (rising, value), (steady, build.expr(top))
                if all(starmap(is_same, ends)) and is_same(substitute(tied, {top: value}), value):
                    return top, value
    raise DeclinedError("it has no running maximum")


def _decided(root: n.Expr, top: n.Symbol, value: n.Expr, order: set[str]) -> n.Expr:
    """The formula, given the comparisons that hold between the value and the maximum so far."""
    old = build.expr(top)

    def are_in_order(first: n.Expr, second: n.Expr) -> bool:
        return is_same(first, value) and is_same(second, old)

    def change(node: Any) -> Any:
        match node := map_children(node, change):
            case n.Call("max", [first, second], callees=()):
                if are_in_order(first, second) or are_in_order(second, first):
                    return value if ">" in order else old
            case n.Select(n.Binary(op, first, second), then, otherwise) if op in MIRRORED:
                if are_in_order(first, second):
                    return then if op in order else otherwise
                if are_in_order(second, first):
                    return then if MIRRORED[op] in order else otherwise
        return node

    result: n.Expr = change(root)
    return result


def _tidied(node: Any) -> Any:
    """Without the parts that a sum of 0 leaves."""
    match node := map_children(node, _tidied):
        case n.Binary("*", left, right) if is_zero(left) or is_zero(right):
            return zero(node.type)
        case n.Binary("+", left, right) if is_zero(left) or is_zero(right):
            return build.convert(right if is_zero(left) else left, node.type)
    return node
