"""Gives the inner loop of a nest a sum of its own, without the factors that it does not change.

    for (i < N) for (j < N) s += $x[i]$ * $p[j, i]$ * $x[j]$;
    →   for (i < N) { t = 0.0; for (j < N) t += $p[j, i]$ * $x[j]$; s += $x[i]$ * t; }

That sum can then leave the kernel, and may be a product where the whole is none.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from shaderc_tool.analysis.effects import own_effects
from shaderc_tool.analysis.loops import round_count
from shaderc_tool.analysis.nests import carried_by
from shaderc_tool.analysis.variance import variables_set_by
from shaderc_tool.ir import build
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.types import FLOAT
from shaderc_tool.ir.walk import substitute
from shaderc_tool.passes import DeclinedError
from shaderc_tool.passes.schedule import groups


class InnerSums(NamedTuple):
    kernel: n.Kernel
    loop: n.For  # as it now is
    sums: list[n.Symbol]


def with_inner_sums(kernel: n.Kernel, loop: n.For) -> InnerSums:
    """It declines unless the loop only accumulates."""
    reductions, searches, others = carried_by(loop)
    if searches or others or not reductions or any(v.precision != "highp" for v in reductions):
        raise DeclinedError("it does more than accumulate")
    inner = {v: build.local(f"{v.name}_inner", v.type) for v in reductions}
    summing, steady = _without_steady_factors(loop)
    summing = substitute(summing, {variable: build.expr(own) for variable, own in inner.items()})
    code = (
        *(n.Declare(inner[v], groups.neutral(op, v.type)) for v, op in reductions.items()),
        summing,
        *(
            n.Reduce(build.expr(v), build.chain("*", [*steady, inner[v]]), op)
            for v, op in reductions.items()
        ),
    )
    body = groups.with_replaced(kernel.body, loop, code)
    return InnerSums(replace(kernel, body=body), summing, list(inner.values()))


def _without_steady_factors(loop: n.For) -> tuple[n.For, list[n.Expr]]:
    """They are then computed even if the loop has no rounds, so it must be known to have some."""
    match loop.body:
        case [*before, n.Reduce(n.Name() as total, value, "+") as addition]:
            is_plain = all(isinstance(node, n.Declare) for node in before)
            if is_plain and value.type == total.type == FLOAT and round_count(loop, {}):
                changing, factors = set(variables_set_by(loop)), list(factors_of(value))
                steady = [each for each in factors if own_effects(each).reads.isdisjoint(changing)]
                if others := [each for each in factors if each not in steady]:
                    term = replace(addition, value=build.chain("*", others))
                    return replace(loop, body=(*before, term)), steady
    return loop, []


def factors_of(value: n.Expr) -> Iterator[n.Expr]:
    if isinstance(value, n.Binary) and value.op == "*" and value.precision == "highp":
        for side in value.children:
            yield from factors_of(side)
    else:
        yield value
