"""Brings roundabout searches to the one spelling, in which a variable holds the best so far.

if ($a[i]$ > $a[at]$) at = i;   →   if ($a[i]$ > best) { best = $a[i]$; at = i; }
if (f(i)) last = g(i);          →   if (f(i)) if (i > found_in) { found_in = i; last = g(i); }
"""

from __future__ import annotations

from dataclasses import replace

from shaderc_tool.analysis.effects import effects_of, own_effects
from shaderc_tool.analysis.nests import carried_by, has_rising_step, is_long, is_storable
from shaderc_tool.analysis.variance import variables_set_by
from shaderc_tool.ir import build
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.constants import evaluate, zero
from shaderc_tool.ir.types import INT
from shaderc_tool.ir.walk import is_same, replaced, statements, substitute
from shaderc_tool.passes.context import Context
from shaderc_tool.passes.normalise.loop_walk import with_outermost_loops_changed
from shaderc_tool.passes.schedule.groups import with_replaced

_LEAST_ROUNDS = 33  # a shorter loop is seldom shared


def respell_searches(kernel: n.Kernel, _: Context) -> n.Kernel:
    """For a kernel whose calls are inlined, and whose accumulations are marked."""

    def changed(loop: n.For) -> n.Body:
        is_plain = has_rising_step(loop) and not own_effects(*loop.body).jumps
        if not (is_plain and is_long(loop, _LEAST_ROUNDS) and carried_by(loop).others):
            return (loop,)
        return _with_best_held(loop, kernel) or _with_round_noted(loop) or (loop,)

    return with_outermost_loops_changed(kernel, changed)


def _with_best_held(loop: n.For, kernel: n.Kernel) -> n.Body | None:
    """For a search that keeps only an index, and loads the best from there in each round."""
    changing = {*variables_set_by(loop), *effects_of(kernel).writes}
    for node in loop.body:
        match node:
            case n.If(
                n.Binary("<" | "<=" | ">" | ">=") as test,
                [n.Assign(n.Name(at), index, "") as update],
                (),
            ):
                others = own_effects(*with_replaced(loop.body, node, ())).touches
                for old, new in test.children, test.children[::-1]:
                    is_same_cell = is_same(substitute(old, {at: index}), new)
                    if (
                        own_effects(old).reads & changing == {at}
                        and is_same_cell
                        and at not in others
                    ):
                        has_rounds = build.binary("<", loop.start, loop.end)
                        first = build.select(has_rounds, old, zero(old.type))
                        best = build.temporary("best", first)
                        held = replaced(test, {old: build.expr(best.symbol)})
                        search = n.If(held, (build.store(best.symbol, new), update), span=node.span)
                        return best, replace(loop, body=with_replaced(loop.body, node, (search,)))
    return None


def _with_round_noted(loop: n.For) -> n.Body | None:
    """For a loop that leaves in its variables what the last round to set them did."""
    others, before, body = carried_by(loop).others, list[n.Statement](), loop.body
    start = evaluate(loop.start)
    if start is None or start < 0 or not others.isdisjoint(own_effects(loop).reads):
        return None
    if own_effects(*loop.body).loops:
        return None
    for node in statements(*loop.body):
        settings = [s for s in getattr(node, "then", ()) if _sets_one_of(s, others)]
        rest = own_effects(*with_replaced(loop.body, node, ())).writes
        if isinstance(node, n.If) and settings and rest.isdisjoint(own_effects(*settings).writes):
            kept = tuple(each for each in node.then if each not in settings)
            is_last = list(node.then[len(kept) :]) == settings
            is_apart = own_effects(*kept, *node.otherwise).writes.isdisjoint(others)
            if is_last and is_apart:
                found_in = build.local("found_in", INT)
                before.append(n.Declare(found_in, build.expr(-1)))
                is_later = build.binary(">", loop.counter, found_in)
                search = n.If(is_later, (build.store(found_in, loop.counter), *settings))
                body = with_replaced(body, node, (replace(node, then=(*kept, search)),))
    return (*before, replace(loop, body=body)) if before else None


def _sets_one_of(node: n.Statement, variables: frozenset[n.Symbol]) -> bool:
    match node:
        case n.Assign(n.Name(variable), _, ""):
            return variable in variables and is_storable(variable.type)
    return False
