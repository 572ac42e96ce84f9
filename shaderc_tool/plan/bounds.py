"""Checks a plan's amounts against the device's limits, for given values of its parameters."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Iterable, Iterator
from functools import partial

from shaderc_tool.diagnostics.errors import Diagnostic
from shaderc_tool.ir.constants import Values, evaluate
from shaderc_tool.ir.intrinsics import ITERATION
from shaderc_tool.ir.types import INT, UINT
from shaderc_tool.ir.walk import symbols
from shaderc_tool.plan.plan import Bound, Parameter, Plan
from shaderc_tool.targets.printer import show

_MOST_ROUNDS_CHECKED = 64  # at each end of a longer repeat


def _amounts(bound: Bound, values: Values) -> Iterator[int | None]:
    if bound.rounds is None or ITERATION not in symbols(bound.amount):
        yield evaluate(bound.amount, values, wrap=False)
        return
    rounds = range(evaluate(bound.rounds, values, wrap=False) or 1)
    for iteration in sorted({*rounds[:_MOST_ROUNDS_CHECKED], *rounds[-_MOST_ROUNDS_CHECKED:]}):
        yield evaluate(bound.amount, {**values, ITERATION: iteration}, wrap=False)


def _violation(bound: Bound, values: Values) -> Diagnostic | None:
    for amount in _amounts(bound, values):
        if amount is None:
            used = symbols(bound.amount, *filter(None, [bound.rounds]))
            if all(values.get(symbol) is not None for symbol in used if symbol is not ITERATION):
                message = f"{bound.what} is undefined: {show(bound.amount)}"
                return Diagnostic(message, bound.span, "avoid dividing by 0")
        elif amount < bound.least:
            message = f"{bound.what} is {amount}, and must be at least {bound.least}"
            return Diagnostic(message, bound.span, "check the parameters that it is made of")
        elif amount > bound.limit.value:
            message = (
                f"{bound.what} is {amount}, over the limit of {bound.limit.value}:"
                f" {bound.limit_name} from {bound.limit.source}"
            )
            return Diagnostic(message, bound.span, bound.fix)
    return None


def violations(bounds: Iterable[Bound], values: Values) -> list[Diagnostic]:
    """The first of each declaration's, since the others tend to follow from it."""
    found: dict[object, Diagnostic] = {}
    for bound in bounds:
        if bound.span not in found and (diagnostic := _violation(bound, values)):
            found[bound.span] = diagnostic
    return list(found.values())


def largest_value(param: Parameter, plan: Plan) -> int | None:
    """How far a size may grow while the others keep their values (or are 1, if they have none)."""
    bounds = [bound for bound in plan.bounds if param.symbol in symbols(bound.amount)]
    if not bounds or param.symbol.type not in (INT, UINT):
        return None
    values = {symbol: 1 if value is None else value for symbol, value in plan.values.items()}
    candidates = range(values[param.symbol], 2**31)

    def breaks(bound: Bound, value: int) -> bool:
        return _violation(bound, {**values, param.symbol: value}) is not None

    # A tight limit, taken first, spares the search for most others.
    for bound in sorted(bounds, key=lambda bound: bound.limit.value):
        if candidates and breaks(bound, candidates[-1]):
            candidates = candidates[: bisect_left(candidates, True, 1, key=partial(breaks, bound))]
    return candidates.stop - 1
