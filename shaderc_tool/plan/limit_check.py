"""Checks what a plan demands against the device's limits, for given values of its parameters."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Container, Iterable
from functools import partial
from typing import NamedTuple

from shaderc_tool.devices.limits import Limit
from shaderc_tool.diagnostics.errors import Diagnostic
from shaderc_tool.diagnostics.source import Span
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.constants import Values, evaluate
from shaderc_tool.ir.intrinsics import COUNTERS
from shaderc_tool.ir.printer import show
from shaderc_tool.ir.stages import Counts, counters_in
from shaderc_tool.ir.types import INT, UINT
from shaderc_tool.ir.walk import symbols
from shaderc_tool.plan.parameters import Parameter

EQUAL_SIZES = "equal_sizes"  # the name of the limit, 0, on the difference of two sizes
# The rounds that are checked at each end of a longer repeat, by how many counters matter.
_CHECKED_ROUNDS = {1: 64, 2: 16, 3: 4}


class Demand(NamedTuple):
    """An amount that a plan asks of the device, and the limit that it must stay within."""

    what: str
    amount: n.Expr
    limit_name: str
    limit: Limit
    span: Span | None
    fix: str
    least: int = 0
    counts: Counts = ()  # of the repeats around it

    @property
    def counters(self) -> list[n.Symbol]:
        """Those that decide its amount, or in which rounds it is made."""
        return counters_in(self.amount, *self.counts) if counters_in(self.amount) else []


def _rounds_to_check(demand: Demand, values: Values) -> list[Values]:
    """The values in each, counters included."""
    samples = [values]
    if not (demand.counts and (counters := demand.counters)):
        return samples
    at_each_end = _CHECKED_ROUNDS.get(len(counters), 1)
    for counter, formula in zip(COUNTERS, demand.counts, strict=False):
        outer, samples = samples, []
        for sample in outer:
            count = evaluate(formula, sample, wrap=False)
            rounds = range(1 if count is None else count)
            ends = sorted({*rounds[:at_each_end], *rounds[-at_each_end:]})
            samples += [
                {**sample, counter: at} for at in (ends if counter in counters else ends[:1])
            ]
    return samples


def _violation(demand: Demand, values: Values) -> Diagnostic | None:
    for sample in _rounds_to_check(demand, values):
        amount = evaluate(demand.amount, sample, wrap=False)
        if amount is None:
            used = symbols(demand.amount, *demand.counts)
            if all(sample.get(symbol) is not None for symbol in used if symbol not in COUNTERS):
                text = show(demand.amount)
                fix = "avoid dividing by 0"
                if "<<" in text or ">>" in text:
                    fix = "shift by 0 to 31 bits, and never divide by 0"
                return Diagnostic(f"{demand.what} is undefined: {text}", demand.span, fix)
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


def _deciding(demand: Demand) -> Container[n.Symbol]:
    return symbols(demand.amount, *demand.counts) if demand.counters else symbols(demand.amount)


def largest_value(param: Parameter, demands: Iterable[Demand], values: Values) -> int | None:
    """How far a size may grow while the others keep their values (or are 1, if they have none)."""
    demands = [demand for demand in demands if param.symbol in _deciding(demand)]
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
