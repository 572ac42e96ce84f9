"""Unrolls innermost loops: short ones wholly, and long ones several rounds at a time."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from math import prod
from typing import Any

from shaderc_tool.analysis.clipped_loops import longest_reach
from shaderc_tool.analysis.effects import effects_in, effects_of, is_speculable, own_effects
from shaderc_tool.analysis.loops import counter_values, round_count
from shaderc_tool.analysis.ranges import Ranges, ranges_in
from shaderc_tool.diagnostics.errors import counted
from shaderc_tool.ir import build
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.constants import evaluate, to_expr, zero
from shaderc_tool.ir.places import place_of
from shaderc_tool.ir.types import INT, Numeric
from shaderc_tool.ir.walk import fresh_copy, map_children, scoped, walk
from shaderc_tool.passes import jumps
from shaderc_tool.passes.context import Context

# Drivers compile slowly beyond these.
_MAX_ROUNDS, _MAX_NODES = 9, 1200
_MAX_ACCESSES = 64  # with more in one stretch, the loaded values no longer fit the registers
# An array stays in registers only if all its subscripts are constant, which is worth more.
_MAX_ROUNDS_OVER_ARRAY, _MAX_NODES_OVER_ARRAY = 32, 16_000
_MAX_STEP = 2**20  # so that a block of rounds cannot overflow

AnyLoop = n.For | n.Loop


def unroll_short_loops(kernel: n.Kernel, context: Context) -> n.Kernel:
    """`for (int i = 0; i < 2; ++i) f(i);   →   f(0); f(1);`"""
    cells = prod(context.schedule.tile.size)

    def unrolled(loop: AnyLoop) -> n.Body | None:
        if not (found := counter_values(loop, _MAX_ROUNDS_OVER_ARRAY)):
            return None
        (counter, values), size = found, own_effects(*loop.body).size or 1
        if _indexes_local_array(loop, counter):
            most = _MAX_NODES_OVER_ARRAY // cells // size
        elif effects_in(kernel).of(*loop.body).loops:
            return None  # one in a helper counts as an inner loop, unless registers are at stake
        else:
            most = min(_MAX_ROUNDS, min(_MAX_NODES, context.most_tiled_nodes // cells) // size)
            accesses = sum(isinstance(node, n.Access) for node in walk(*loop.body))
            most = min(most, _MAX_ACCESSES // (accesses or 1))
        return written_out(loop, counter, values) if len(values) <= most else None

    kernel, count = _with_innermost_loops(kernel, unrolled)
    if count:
        context.notes.append(f"unrolled {counted(count, 'loop')}")
    return kernel


def written_out(loop: AnyLoop, counter: n.Symbol, values: list[int]) -> n.Body:
    """Its rounds, one after another."""
    body = jumps.without(loop.body, "continue")
    rounds: list[n.Statement] = []
    for value in values:
        literal = replace(to_expr(value, counter.type), precision=counter.precision)
        rounds += scoped(fresh_copy(body, {counter: literal}))
    return scoped(jumps.without(tuple(rounds), "break"))


def unroll_long_loops(kernel: n.Kernel, context: Context) -> n.Kernel:
    """As many rounds at a time as the schedule allows, so that their loads fly together."""
    cells, factor = prod(context.schedule.tile.size), context.schedule.unroll

    def unrolled(loop: AnyLoop) -> n.Body | None:
        effects = effects_in(kernel).of(*loop.body)
        loads = any(isinstance(p, n.Object) or p.kind is n.Kind.SHARED for p in effects.reads)
        if not isinstance(loop, n.For) or not loads or effects.loops or effects.is_opaque:
            return None
        step = evaluate(loop.step) or 0
        if not 0 < step < _MAX_STEP or jumps.may_jump(loop.body, "break", "return"):
            return None
        most = min(factor, context.most_tiled_nodes // cells // effects.size)
        if (rounds := round_count(loop, {})) is not None:
            most = min(most, rounds)
        if most < 2:
            return None
        # A clipped window may never fill a block. A flattened kernel's loads later leave `?:`.
        if rounds is None and step == 1 and context.is_flattened and _only_sets_variables(loop):
            reach = longest_reach(loop, kernel)
            if reach and reach <= most:
                return _as_choices(loop, reach)
        power_of_two = 2 ** (most.bit_length() - 1)
        return _in_blocks(loop, step, power_of_two, ranges_in(kernel))

    kernel, count = _with_innermost_loops(kernel, unrolled)
    if count:
        context.notes.append(f"unrolled {counted(count, 'long loop')} up to {factor} times")
    return kernel


def _with_innermost_loops(
    kernel: n.Kernel, replacement: Callable[[AnyLoop], n.Body | None]
) -> tuple[n.Kernel, int]:
    """Also gives how many were replaced. A loop is innermost once those inside it are gone."""
    count = 0

    def change(node: Any) -> Any:
        nonlocal count
        if isinstance(node, n.Expr) or not own_effects(node).loops:
            return node
        node = map_children(node, change)
        is_innermost = isinstance(node, AnyLoop) and not own_effects(*node.body).loops
        if is_innermost and (body := replacement(node)) is not None:
            count += 1
            return body
        return node

    return (change(kernel) if effects_of(kernel).loops else kernel), count


def _indexes_local_array(loop: AnyLoop, counter: n.Symbol) -> bool:
    """By the counter, or by a variable that is computed from it."""
    derived: set[object] = {counter}
    for statement in loop.body:
        if isinstance(statement, n.Declare) and derived & own_effects(statement).reads:
            derived.add(statement.symbol)
    return any(
        isinstance(node, n.Index)
        and isinstance(array := place_of(node), n.Symbol)
        and array.kind in (n.Kind.LOCAL, n.Kind.GLOBAL)
        and not array.constant
        and not derived.isdisjoint(own_effects(node.index).reads)
        for node in walk(*loop.body)
    )


def _only_sets_variables(loop: n.For) -> bool:
    def sets_variable(node: n.Statement) -> bool:
        match node:
            case n.Declare(symbol, n.Expr()) | n.Assign(n.Name(symbol)):
                return symbol.kind is n.Kind.LOCAL and isinstance(symbol.type, Numeric)
        return False

    return all(map(sets_variable, loop.body))


def _as_choices(loop: n.For, rounds: int) -> n.Body:
    """Each round that a short loop may have, as `sum = runs ? sum + $a[i]$ : sum;`."""
    first = build.local("first", INT)
    body: list[n.Statement] = [n.Declare(first, loop.start)]
    earlier: list[n.Expr] = []  # the test of the round before, since a spare counter may wrap
    for offset in range(rounds):
        counter = build.plus(build.expr(first), offset)
        test = build.chain("&&", [*earlier, build.binary("<", counter, loop.end)])
        earlier = [runs := build.saved("runs", test, body)]
        for node in fresh_copy(loop.body, {loop.counter: counter}):
            match node:
                case n.Assign(target):
                    value = build.select(runs, build.new_value(node), target)
                    node = n.Assign(target, value, span=node.span)
                case n.Declare(symbol, n.Expr() as value) if not is_speculable(value):
                    node = replace(node, value=build.select(runs, value, zero(symbol.type)))
            body.append(node)
    return scoped(tuple(body))


def _in_blocks(loop: n.For, step: int, factor: int, ranges: Ranges) -> n.Body:
    """A loop over blocks of `factor` rounds, and the original one for what is left."""
    first, blocks, block = (build.local(name, INT) for name in ("first", "blocks", "block"))
    length = build.plus(build.binary("-", loop.end, first), step - 1)
    if ranges.of(loop.start)[0] < 0:
        length = build.builtin("max", length, 0)  # if it overflows, all is left to the second loop
    has_rounds = build.binary(">", loop.end, first)
    count = build.select(has_rounds, build.binary("/", length, step * factor), 0)

    def after(done: n.Symbol) -> n.Expr:
        return build.binary("+", first, build.binary("*", done, step * factor))

    base, one_round = replace(loop.counter), jumps.without(loop.body, "continue")
    body: n.Body = (n.Declare(base, after(block)),)
    for position in range(factor):
        value = build.plus(build.expr(base), step * position)
        body += scoped(fresh_copy(one_round, {loop.counter: value}))
    main = n.For(block, build.expr(0), build.expr(blocks), build.expr(1), body, span=loop.span)
    result: n.Body = n.Declare(first, loop.start), n.Declare(blocks, count), main
    rounds = round_count(loop, {})
    if rounds is None or rounds % factor or (rounds + 1) * step > 2**31:
        result += (replace(loop, start=after(blocks)),)
    return scoped(result)
