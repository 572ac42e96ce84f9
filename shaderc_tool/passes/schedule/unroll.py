"""Unrolls innermost loops: small ones wholly, and long ones several rounds at a time."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from shaderc_tool.analysis import jumps
from shaderc_tool.analysis.effects import Analysis, Effects, place_of
from shaderc_tool.ir import build
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.constants import evaluate, to_expr
from shaderc_tool.ir.types import INT, UINT
from shaderc_tool.ir.walk import fresh_copy, rewrite_statements, size, symbols, walk

# Drivers compile slowly beyond these.
_MAX_ROUNDS, _MAX_NODES, _MAX_TILED_NODES = 9, 1200, 6000
# An array stays in registers only if all its subscripts are constant, which is worth more.
_MAX_ROUNDS_OVER_ARRAY, _MAX_NODES_OVER_ARRAY = 32, 16_000

Unroller = Callable[[n.Loop, n.Symbol, n.Expr, Effects], n.Statement | None]


def _each_counted_loop(kernel: n.Kernel, unroller: Unroller) -> tuple[n.Kernel, int]:
    """Offers each innermost loop whose body leaves its counter alone, without its `continue`s."""
    analysis, count = Analysis(kernel.functions), 0

    def change(node: Any) -> Any:
        nonlocal count
        match node:
            case n.Loop([n.Declare(counter, n.Expr() as first)]) if counter.type in (INT, UINT):
                effects = analysis.of(*node.body)
                # Loops in helpers count as inner ones, unless an array's registers are at stake.
                is_outer = effects.loops and (
                    any(isinstance(inner, n.Loop) for inner in walk(*node.body))
                    or not _indexes_local_array(node, counter)
                )
                if is_outer or counter in effects.writes or counter.qualifiers:
                    return node
                loop = replace(node, body=jumps.without(node.body, ["continue"]))
                if unrolled := unroller(loop, counter, build.convert(first, counter.type), effects):
                    count += 1
                    return unrolled
        return node

    changed = rewrite_statements(kernel, change)
    return changed, count


def _following(loop: n.Loop, counter: n.Symbol) -> n.Expr | None:
    """The counter's next value."""
    match loop.step:
        case n.Increment(op, n.Name(symbol)) if symbol is counter:
            return build.binary(op, counter, to_expr(1, counter.type))
        case n.Assign(op, n.Name(symbol), value) if (
            symbol is counter and value.type == counter.type
        ):
            return build.binary(op, counter, value) if op else value
    return None


def counter_values(loop: n.Loop, most: int) -> list[int] | None:
    """One for each round, if the loop's head alone shows that there are no more than `most`."""
    match loop.start:
        case [n.Declare(counter, n.Expr() as first)] if following := _following(loop, counter):
            values: list[int] = []
            value = evaluate(build.convert(first, counter.type))
            while value is not None and len(values) <= most:
                if not (goes_on := evaluate(loop.condition, {counter: value})):
                    return None if goes_on is None else values
                values.append(value)
                value = evaluate(following, {counter: value})
    return None


def _indexes_local_array(loop: n.Loop, counter: n.Symbol) -> bool:
    """By the counter, or by a variable that is computed from it."""
    derived = {counter}
    for node in loop.body:
        if isinstance(node, n.Declare) and not derived.isdisjoint(symbols(node)):
            derived.add(node.symbol)
    return any(
        isinstance(node, n.Index)
        and isinstance(array := place_of(node), n.Symbol)
        and array.kind in (n.Kind.LOCAL, n.Kind.GLOBAL)
        and not array.constant
        and not derived.isdisjoint(symbols(node.index))
        for node in walk(*loop.body)
    )


def unroll_wholly(kernel: n.Kernel, cells: int) -> tuple[n.Kernel, int]:
    """For a tile of so many cells. Also gives the number of loops that were unrolled."""

    def unroller(loop: n.Loop, counter: n.Symbol, *_: object) -> n.Statement | None:
        most = min(
            _MAX_ROUNDS, min(_MAX_NODES, _MAX_TILED_NODES // cells) // (size(*loop.body) or 1)
        )
        if _indexes_local_array(loop, counter):
            most = min(_MAX_ROUNDS_OVER_ARRAY, _MAX_NODES_OVER_ARRAY // cells // size(*loop.body))
        if (values := counter_values(loop, most)) is None:
            return None
        rounds = (fresh_copy(loop.body, {counter: to_expr(v, counter.type)}) for v in values)
        return n.Block(jumps.without(tuple(map(n.Block, rounds)), ["break"]))

    return _each_counted_loop(kernel, unroller)


def unroll_partly(kernel: n.Kernel, cells: int, factor: int) -> tuple[n.Kernel, int]:
    """Up to `factor` rounds at a time, so that their loads are in flight together."""
    analysis = Analysis(kernel.functions)

    def unroller(
        loop: n.Loop, counter: n.Symbol, first: n.Expr, effects: Effects
    ) -> n.Statement | None:
        match loop.condition, _following(loop, counter):
            case n.Binary("<" | "<=" as op, n.Name(symbol), last), n.Binary(
                "+", n.Name(same), step
            ):
                stride, bound = evaluate(step), analysis.of(last)
            case _:
                return None
        is_plain = symbol is same is counter and counter.type == last.type == INT
        is_fixed = bound.is_pure and bound.reads.isdisjoint({counter, *effects.writes})
        loads = any(isinstance(p, n.Object) or p.kind is n.Kind.SHARED for p in effects.reads)
        if not (is_plain and is_fixed and loads and 0 < (stride or 0) < 2**20) or effects.is_opaque:
            return None
        end = build.binary("+", last, 1) if op == "<=" else last
        length = evaluate(build.binary("-", end, first))
        most = min(
            factor, _MAX_TILED_NODES // cells // size(*loop.body), (length or 2**31) // stride
        )
        if most < 2 or jumps.escapes(n.Block(loop.body), ["break", "return"]):
            return None
        return _in_blocks(loop, counter, first, end, stride, 1 << most.bit_length() - 1, length)

    return _each_counted_loop(kernel, unroller)


def _in_blocks(
    loop: n.Loop,
    counter: n.Symbol,
    first: n.Expr,
    end: n.Expr,
    stride: int,
    factor: int,
    length: int | None,
) -> n.Statement:
    start, blocks, block = (build.local(name, INT) for name in ("first", "blocks", "block"))
    base = replace(counter)
    reach = build.binary(
        "/", build.binary("+", build.binary("-", end, start), stride - 1), stride * factor
    )

    def after(count: n.Symbol) -> n.Expr:
        return build.binary("+", start, build.binary("*", count, stride * factor))

    rounds = (
        fresh_copy(loop.body, {counter: build.binary("+", base, stride * i)}) for i in range(factor)
    )
    main = n.Loop(
        (n.Declare(block, build.expr(0)),),
        build.binary("<", block, blocks),
        n.Increment("+", build.expr(block), False, type=INT),
        (n.Declare(base, after(block)), *map(n.Block, rounds)),
        span=loop.span,
    )
    is_whole = length is not None and -(-length // stride) % factor == 0
    return n.Block(
        (
            n.Declare(start, first),
            n.Declare(blocks, build.select(build.binary(">", end, start), reach, 0)),
            main,
            *(() if is_whole else (replace(loop, start=(n.Declare(counter, after(blocks)),)),)),
        )
    )
