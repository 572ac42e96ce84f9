"""Checks what a plan demands against the device's limits, for given values of its parameters."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Iterable, Iterator
from functools import partial
from typing import NamedTuple

from shaderc_tool.devices.limits import Limit
from shaderc_tool.diagnostics.errors import Diagnostic
from shaderc_tool.diagnostics.source import Span
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.constants import Values, evaluate
from shaderc_tool.ir.intrinsics import ITERATION
from shaderc_tool.ir.printer import show
from shaderc_tool.ir.types import INT, UINT
from shaderc_tool.ir.walk import symbols
from shaderc_tool.plan.parameters import Parameter

EQUAL_SIZES = "equal_sizes"  # the name of the limit, 0, on the difference of two sizes
_MOST_ROUNDS_CHECKED = 64  # at each end of a longer repeat


class Demand(NamedTuple):
    """An amount that a plan asks of the device, and the limit that it must stay within."""

    what: str
    amount: n.Expr
    limit_name: str
    limit: Limit
    span: Span | None
    fix: str
    least: int = 0
    rounds: n.Expr | None = None  # the count of the enclosing `repeat`


def _amounts(demand: Demand, values: Values) -> Iterator[int | None]:
    if demand.rounds is None or ITERATION not in symbols(demand.amount):
        yield evaluate(demand.amount, values, wrap=False)
        return
    rounds = range(evaluate(demand.rounds, values, wrap=False) or 1)
    for iteration in sorted({*rounds[:_MOST_ROUNDS_CHECKED], *rounds[-_MOST_ROUNDS_CHECKED:]}):
        yield evaluate(demand.amount, {**values, ITERATION: iteration}, wrap=False)


def _violation(demand: Demand, values: Values) -> Diagnostic | None:
    for amount in _amounts(demand, values):
        if amount is None:
            used = symbols(demand.amount, *filter(None, [demand.rounds]))
            if all(values.get(symbol) is not None for symbol in used if symbol is not ITERATION):
                message = f"{demand.what} is undefined: {show(demand.amount)}"
                return Diagnostic(message, demand.span, "avoid dividing by 0")
        elif amount and demand.limit_name == EQUAL_SIZES:
            return Diagnostic(f"{demand.what} is {amount}, and must be 0", demand.span, demand.fix)
        elif amount < demand.least:
            message = f"{demand.what} is {amount}, and must be at least {demand.least}"
            return Diagnostic(message, demand.span, "check the parameters that it is made of")
        elif amount > demand.limit.value:
            message = (
                f"{demand.what} is {amount}, over the limit of {demand.limit.value}:"
                f" {demand.limit_name} from {demand.limit.source}"
            )
            return Diagnostic(message, demand.span, demand.fix)
    return None


def violations(demands: Iterable[Demand], values: Values) -> list[Diagnostic]:
    """At most one for each declaration, since any others tend to follow from its first."""
    found: dict[object, Diagnostic] = {}
    for demand in demands:
        if demand.span not in found and (diagnostic := _violation(demand, values)):
            found[demand.span] = diagnostic
    return list(found.values())


def largest_value(param: Parameter, demands: Iterable[Demand], values: Values) -> int | None:
    """How far a size may grow while the others keep their values (or are 1, if they have none)."""
    demands = [demand for demand in demands if param.symbol in symbols(demand.amount)]
    if not demands or param.symbol.type not in (INT, UINT):
        return None
    values = {symbol: 1 if value is None else value for symbol, value in values.items()}
    candidates = range(values[param.symbol], 2**31)

    def breaks(demand: Demand, value: int) -> bool:
        return _violation(demand, {**values, param.symbol: value}) is not None

    # A tight limit, taken first, spares the search for most others.
    for demand in sorted(demands, key=lambda demand: demand.limit.value):
        if candidates and breaks(demand, candidates[-1]):
            candidates = candidates[: bisect_left(candidates, True, 1, key=partial(breaks, demand))]
    return candidates.stop - 1
