"""Gives the inner loop of a nest a sum of its own, without the factors that it does not change.

    for (i < N) for (j < N) s += $x[i]$ * $p[j, i]$ * $x[j]$;
    →   for (i < N) { t = 0.0; for (j < N) t += $p[j, i]$ * $x[j]$; s += $x[i]$ * t; }

That sum may then be a product, where the whole is none.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from shaderc_tool.analysis.effects import own_effects
from shaderc_tool.analysis.loops import round_count
from shaderc_tool.analysis.variance import variables_set_by
from shaderc_tool.ir import build
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.constants import zero
from shaderc_tool.ir.types import FLOAT
from shaderc_tool.passes.schedule import groups


def with_inner_sum(kernel: n.Kernel, loop: n.For) -> tuple[n.Kernel, n.For] | None:
    """Also gives the loop as it then is. None unless it only adds to one `float`."""
    match loop.body:
        case [*before, n.Reduce(n.Name(total), value, "+") as addition]:
            is_plain = all(isinstance(node, n.Declare) for node in before)
            is_exact = value.type == total.type == FLOAT and total.precision == "highp"
            if not (is_plain and is_exact and round_count(loop, {})):
                return None
        case _:
            return None
    changing, factors = set(variables_set_by(loop)), list(_factors_of(value))
    steady = [factor for factor in factors if own_effects(factor).reads.isdisjoint(changing)]
    if len(steady) == len(factors) or total in own_effects(*before).reads:
        return None
    inner = build.local(f"{total.name}_inner", FLOAT)
    term = build.chain("*", (factor for factor in factors if factor not in steady))
    summing = replace(loop, body=(*before, n.Reduce(build.expr(inner), term, "+")))
    whole = replace(addition, value=build.chain("*", [*steady, inner]))
    body = groups.with_replaced(kernel.body, loop, (n.Declare(inner, zero(FLOAT)), summing, whole))
    return replace(kernel, body=body), summing


def _factors_of(value: n.Expr) -> Iterator[n.Expr]:
    if isinstance(value, n.Binary) and value.op == "*" and value.precision == "highp":
        for side in value.children:
            yield from _factors_of(side)
    else:
        yield value
