"""Keeps in a variable the cell of an object that a loop updates in every round.

    $o[i] = 0.0$; for (k < K) $o[i] += f(k)$;
    →   float o = 0.0; for (k < K) o += f(k); $o[i] = o$;

A narrow cell stays as it is, since each store to it rounds.
"""

from __future__ import annotations

from typing import Any, TypeGuard

from shaderc_tool.analysis.effects import effects_in, first_qualified, own_effects
from shaderc_tool.analysis.loops import round_count
from shaderc_tool.ir import build
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.constants import evaluate, zero
from shaderc_tool.ir.walk import declared_by, is_same, rewrite, statements, walk
from shaderc_tool.passes.context import Context
from shaderc_tool.passes.normalise.loop_walk import with_bodies_changed


def hold_cells_in_variables(kernel: n.Kernel, _: Context) -> n.Kernel:
    """For a kernel whose calls are inlined, and so has no barrier."""

    def changed(body: n.Body) -> n.Body:
        written = own_effects(*(node for node in body if own_effects(node).loops)).writes
        objects = [place for place in written if isinstance(place, n.Object)]
        for object_ in sorted(objects, key=lambda each: each.name):
            if not object_.element.is_narrow and object_.precision == "highp":
                body = _with_cell_held(body, object_, kernel)
        return body

    return with_bodies_changed(kernel, changed)


def _with_cell_held(body: n.Body, object_: n.Object, kernel: n.Kernel) -> n.Body:
    users = [at for at, node in enumerate(body) if object_ in own_effects(node).touches]
    before, run, after = body[: users[0]], body[users[0] : users[-1] + 1], body[users[-1] + 1 :]
    cell, *others = (x for x in walk(*run) if isinstance(x, n.Access) and x.object is object_)
    effects = effects_in(kernel).of(*run)
    changing = effects.writes | set(map(declared_by, statements(*run)))
    if (
        effects.jumps
        or object_ in effects.atomics
        or not effects_in(kernel).of(*cell.indices).reads.isdisjoint(changing)
        or not all(is_same(cell, other) for other in others)
    ):
        return body
    variable = build.local(f"{object_.name.rstrip('_')}_cell", cell.type)

    def held(node: Any) -> Any:
        is_cell = isinstance(node, n.Access) and node.object is object_
        return build.expr(variable, node.span) if is_cell else node

    new = rewrite(n.Block(run), held).body
    match new[0]:
        case n.Assign(n.Name(symbol), value, "") if symbol is variable:
            if variable not in own_effects(value).reads:
                first = n.Declare(variable, value)
                return *before, first, *new[1:], build.store(cell, variable), *after
    is_sum = _is_only_added_to(variable, new) and not first_qualified(kernel, "precise")
    if is_sum and _surely_writes(new, variable, kernel):
        first = n.Declare(variable, zero(cell.type))
        return *before, first, *new, build.store(cell, variable, "+"), *after
    return body


def _is_only_added_to(variable: n.Symbol, body: n.Body) -> bool:
    additions = [
        node
        for node in statements(*body)
        if isinstance(node, n.Assign)
        and node.op in ("+", "-")
        and is_same(node.target, build.expr(variable))
    ]
    mentions = sum(isinstance(node, n.Name) and node.symbol is variable for node in walk(*body))
    return len(additions) == mentions


def _surely_writes(body: n.Body, variable: n.Symbol, kernel: n.Kernel) -> bool:
    """The store after the loop always runs, so the cell must be one that is written anyway."""
    for node in body:
        if own_effects(node).jumps:
            break
        if isinstance(node, n.Assign) and variable in own_effects(node).writes:
            return True
        if _has_rounds(node, kernel) and _surely_writes(node.body, variable, kernel):
            return True
    return False


def _has_rounds(loop: n.Statement, kernel: n.Kernel) -> TypeGuard[n.For]:
    """No object is empty, so a size is at least 1."""
    if not isinstance(loop, n.For):
        return False
    is_size = isinstance(loop.end, n.Name) and loop.end.symbol in kernel.sizes
    return bool(round_count(loop, {})) or (is_size and evaluate(loop.start) == 0)
