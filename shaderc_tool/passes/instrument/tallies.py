"""Counts a site's faults in variables, and reports them once, as the invocation ends.

A report takes an atomic and seven stores. Drivers inline every call and unroll loops, so they
would be slow to compile one into each operation.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from shaderc_tool.diagnostics.source import Span
from shaderc_tool.front.effectful import assignment, comma
from shaderc_tool.ir import build
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.constants import zero
from shaderc_tool.ir.types import FLOAT, INT, Numeric, base_of
from shaderc_tool.passes.instrument import FAULTS, MOST_VALUES, Site, Wording
from shaderc_tool.passes.instrument.checks import Checks

_VALUES = Numeric("int", MOST_VALUES)


class Tallies:
    def __init__(self, kernel: n.Kernel, checks: Checks) -> None:
        self._kernel = kernel
        self._checks = checks
        self._variables: dict[tuple[int, str], tuple[n.Symbol, n.Symbol]] = {}

    def count(
        self, fault: str, name: str, span: Span | None, wording: Wording, values: Sequence[n.Expr]
    ) -> n.Expr:
        """An expression whose effect is to count one fault, and to keep its values."""
        wording = wording._replace(bases=tuple(map(_shown_as, values)))
        site = Site(name, span or self._kernel.span, self._kernel.name, wording=wording)
        new = n.Symbol("times", n.Kind.GLOBAL, INT), n.Symbol("values", n.Kind.GLOBAL, _VALUES)
        times, kept = self._variables.setdefault((self._checks.number_of(site), fault), new)
        bits = build.construct(_VALUES, *map(_bits, values), *[0] * (MOST_VALUES - len(values)))
        return after([setting(times, build.binary("+", times, 1))], setting(kept, bits))

    def globals(self) -> list[n.Declare]:
        return [n.Declare(v, zero(v.type)) for pair in self._variables.values() for v in pair]

    def reports(self) -> list[n.Call]:
        return [
            self._checks.call("report", site, FAULTS.index(fault), times, kept)
            for (site, fault), (times, kept) in self._variables.items()
        ]


def _shown_as(value: n.Expr) -> str:
    base = base_of(value.type)
    return base if base in ("int", "uint") else "float"


def _bits(value: n.Expr) -> n.Expr:
    if _shown_as(value) == "float":
        return build.builtin("floatBitsToInt", build.convert(value, FLOAT))
    return value


def setting(variable: n.Symbol, value: build.Operand) -> n.Expr:
    return assignment(build.expr(variable), build.expr(value), "", None)


def only_if(condition: n.Expr, effect: n.Expr) -> n.Expr:
    return build.binary("&&", condition, effect)


def after(effects: Iterable[n.Expr], value: n.Expr) -> n.Expr:
    for effect in reversed(list(effects)):
        value = comma(effect, value, value.span)
    return value
