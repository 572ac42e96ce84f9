"""Brings roundabout accumulations to the spellings that `reductions.py` recognises.

float t = s; t += x; s = t;   →   s += x;              as an inlined helper leaves it
s = fma(a, b, s);             →   s = s + a * b;
if (v > m) m = v;             →   m = max(m, v);
n = c ? n + 1 : n;            →   if (c) n = n + 1;
if (c && v > m) …             →   if (c) if (v > m) …
"""

from __future__ import annotations

from dataclasses import replace
from typing import TypeGuard

from shaderc_tool.analysis.effects import effects_of, first_qualified, is_speculable, own_effects
from shaderc_tool.ir import build
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.places import place_of
from shaderc_tool.ir.types import base_of
from shaderc_tool.ir.walk import (
    declared_by,
    is_same,
    statements,
    substitute,
    with_own_bodies,
)
from shaderc_tool.passes.context import Context
from shaderc_tool.passes.normalise.loop_walk import with_outermost_loops_changed


def respell_accumulations(kernel: n.Kernel, _: Context) -> n.Kernel:
    """For a kernel whose calls are inlined."""
    if not effects_of(kernel).loops or first_qualified(kernel, "precise"):
        return kernel
    numbers = {node.symbol for node in statements(*kernel.body) if _starts_as_a_number(node)}

    def in_loop(node: n.Statement) -> n.Statement:
        return with_own_bodies(_respelled(node, numbers), respelled)

    def respelled(body: n.Body) -> n.Body:
        return tuple(map(in_loop, _without_copies(body)))

    return with_outermost_loops_changed(kernel, lambda loop: (in_loop(loop),))


def _starts_as_a_number(node: n.Statement) -> TypeGuard[n.Declare]:
    """A search that starts from a NaN keeps it, which a device's `max` may not."""
    if not isinstance(node, n.Declare):
        return False
    if base_of(node.symbol.type) in ("int", "uint"):
        return True
    reads = own_effects(node).reads
    return bool(node.value) and all(isinstance(p, n.Symbol) and p.constant for p in reads)


def _without_copies(body: n.Body) -> n.Body:
    """Where a variable's last use is `total = copy`, computes in `total` from the start."""
    at = len(body)
    while (at := at - 1) > 0:
        match body[at]:
            case n.Assign(n.Name(total), n.Name(copy), "") if _are_alike(total, copy):
                is_used_later = copy in own_effects(*body[at + 1 :]).touches
                if not is_used_later and (before := _renamed(body[:at], copy, total)) is not None:
                    body, at = before + body[at + 1 :], len(before)
    return body


def _are_alike(first: n.Symbol, second: n.Symbol) -> bool:
    are_locals = first.kind is second.kind is n.Kind.LOCAL and not second.constant
    return are_locals and (first.type, first.precision) == (second.type, second.precision)


def _renamed(body: n.Body, copy: n.Symbol, total: n.Symbol) -> n.Body | None:
    """If the body declares the copy, and sets it at a point after which the total is unused."""
    if copy not in map(declared_by, body):
        return None
    for at, node in enumerate(body):
        match node:
            case n.Declare(symbol, n.Expr() as value) | n.Assign(n.Name(symbol), value, "") if (
                symbol is copy
            ):
                rest = n.Block(body[at + 1 :])
                is_needed = total in own_effects(rest).touches or own_effects(rest).jumps
                if is_needed or total in map(declared_by, rest.body):
                    continue
                name = build.expr(total)
                first = () if is_same(value, name) else (build.store(name, value, span=node.span),)
                return body[:at] + first + substitute(rest, {copy: name}).body
    return None


def _respelled(node: n.Statement, numbers: set[n.Symbol]) -> n.Statement:
    match node:
        case n.If(n.Binary("&&", first, second), then, ()) if _is_guarded_search(node):
            if _compares_with_best(first, then):
                first, second = second, first
            return n.If(first, (replace(node, condition=second),), span=node.span)
        case n.If(condition, [n.Assign(n.Name() as total, value, "") as update], ()):
            is_exact = total.symbol in numbers and not build.may_round(value, total.symbol)
            if is_exact and (extremum := _extremum(condition, value, total)):
                return replace(update, value=extremum)
        case n.Assign(n.Name() as total, n.Select(condition, then, otherwise), ""):
            if is_same(otherwise, total):
                update = replace(node, value=then)
                return _respelled(n.If(condition, (update,), span=node.span), numbers)
            if is_same(then, total):
                if extremum := _extremum(condition, then, otherwise):
                    return replace(node, value=extremum)
                update = replace(node, value=otherwise)
                return n.If(build.negation(condition), (update,), span=node.span)
        case n.Assign(target, n.Call("fma") as value, ""):
            if place_of(target) in own_effects(value).reads:
                return replace(node, value=_without_fma(value))
    return node


def _is_guarded_search(node: n.If) -> bool:
    """Whether one half of its `&&` is a mere guard, which may be asked first."""
    first, second = node.condition.children
    if not own_effects(node.condition).is_pure:
        return False
    if not all(type(each) is n.Assign and isinstance(each.target, n.Name) for each in node.then):
        return False
    if _compares_with_best(first, node.then):
        return is_speculable(second) and not _compares_with_best(second, node.then)
    return _compares_with_best(second, node.then)


def _compares_with_best(test: n.Node, update: n.Body) -> bool:
    return not own_effects(test).reads.isdisjoint(own_effects(*update).writes)


def _without_fma(value: n.Expr) -> n.Expr:
    """Where nothing is `precise`, GLSL lets it round as the product and the sum would."""
    match value:
        case n.Call("fma", [a, b, addend], callees=()):
            product = replace(build.binary("*", a, b, value.span), precision=value.precision)
            return build.binary("+", _without_fma(addend), product, value.span)
    return value


def _extremum(condition: n.Expr, then: n.Expr, otherwise: n.Expr) -> n.Expr | None:
    """GLSL defines `max(x, y)` as `x < y ? y : x`, and `min` likewise."""
    if not isinstance(condition, n.Binary) or condition.op not in ("<", "<=", ">", ">="):
        return None
    smaller, larger = condition.children if "<" in condition.op else condition.children[::-1]
    if is_same(larger, then) and is_same(smaller, otherwise):
        return build.builtin("max", otherwise, then, span=condition.span)
    if is_same(smaller, then) and is_same(larger, otherwise):
        return build.builtin("min", otherwise, then, span=condition.span)
    return None
