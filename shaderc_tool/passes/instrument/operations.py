"""Finds operations whose result GLSL leaves undefined, as `analysis/domains.py` lists them.

    float r = sqrt(f(x));  …  $o[i] = r$;
        →   operand = f(x); float r = sqrt(operand);  …  if (operand < 0.0) count(); $o[i] = r$;

An undefined result does no harm until it is used, and good code computes some that it then leaves
out, as `mix(low, pow(c, g), greaterThan(c, limit))` does. So each test travels with the result, as
a `Doubt`, through arithmetic and through locals that never change. Any other use settles it.
"""

from __future__ import annotations

from dataclasses import replace
from typing import Any, NamedTuple

from shaderc_tool.analysis.domains import (
    NAN_OPERAND,
    Breach,
    breaches,
    operation_of,
    scalars_of,
    unchanging_values,
)
from shaderc_tool.analysis.effects import own_effects
from shaderc_tool.front.effectful import Evaluate
from shaderc_tool.ir import build
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.arithmetic import COMPONENTWISE
from shaderc_tool.ir.constants import evaluate, zero
from shaderc_tool.ir.places import targets, without_operator
from shaderc_tool.ir.types import BOOL, Numeric, base_of, is_vector
from shaderc_tool.ir.walk import map_bodies, map_body, map_children
from shaderc_tool.passes.instrument import Wording
from shaderc_tool.passes.instrument.tallies import Tallies, after, only_if, setting
from shaderc_tool.passes.legalise.helpers import needs_constant

# A value with more is settled at once, so that the tests grow no faster than the kernel.
_MOST_DOUBTS = 32

Effects = list[n.Expr]


class Doubt(NamedTuple):
    """That a value stems from an undefined result."""

    condition: n.Expr
    tally: n.Expr  # counts the fault
    component: int | None  # the one that it affects, or None for all


def check_operations(kernel: n.Kernel, tallies: Tallies) -> n.Kernel:
    return map_bodies(kernel, lambda body, _: _Checker(kernel, tallies).checked(body))


class _Checker:
    """For one function."""

    def __init__(self, kernel: n.Kernel, tallies: Tallies) -> None:
        self.tallies = tallies
        self.constants = unchanging_values(kernel)
        self.written = own_effects(kernel).writes
        self.scratch: list[n.Declare] = []
        self.doubts_of: dict[n.Symbol, list[Doubt]] = {}

    def checked(self, body: n.Body) -> n.Body:
        body = map_body(body, self._statement)
        return *self.scratch, *body

    def _statement(self, node: n.Statement) -> n.Body:
        if needs_constant(node):
            return (node,)
        if isinstance(node, n.Assign) and node.op and self._breaches(build.new_value(node)):
            saved: list[n.Statement] = []
            plain = without_operator(node, saved)
            return map_body((*saved, plain), self._statement)
        before: Effects = []
        if isinstance(node, n.Declare) and node.value and node.symbol not in self.written:
            value, self.doubts_of[node.symbol] = self._value(node.value, before)
            return *map(Evaluate, before), replace(node, value=value)

        def part(child: Any) -> Any:
            if isinstance(child, n.Statement):
                return self._statement(child)
            # A loop's condition is evaluated in each round.
            return self._apart(child) if isinstance(node, n.Loop) else self._used(child, before)

        changed = map_children(node, part)
        return *map(Evaluate, before), changed

    def _used(self, node: n.Expr, before: Effects) -> n.Expr:
        value, doubts = self._value(node, before)
        _settle(doubts, before)
        return value

    def _apart(self, node: n.Expr) -> n.Expr:
        """With its tests inside it, so that they run only when it does."""
        effects: Effects = []
        value = self._used(node, effects)
        return after(effects, value)

    def _value(self, node: n.Expr, before: Effects) -> tuple[n.Expr, list[Doubt]]:
        match node:
            case n.Name(symbol):
                return node, self.doubts_of.get(symbol, [])
            case n.Select(first) | n.Binary("&&" | "||", first):
                first = self._used(first, before)
                return node.with_children((first, *map(self._apart, node.children[1:]))), []
            case n.Call("mix", [_, _, selector], callees=()) if base_of(selector.type) == "bool":
                return self._mixed(node, before)
            case n.Access() | n.Call(callees=[_, *_]):
                return map_children(node, lambda child: self._used(child, before)), []
        doubts: list[Doubt] = []

        def operand(child: n.Expr) -> n.Expr:
            value, own = self._value(child, before)
            doubts.extend(_passed_on(own, child, node))
            return value

        changed = map_children(node, operand)
        if self._breaches(changed):
            outputs = [target for target, _ in targets(changed)]
            saved = (c if c in outputs else self._saved(c, before) for c in changed.children)
            changed = changed.with_children(tuple(saved))
            doubts += self._doubts(changed, before)
            changed = _without_zero_divisor(changed)
        doubts = list(dict.fromkeys(doubts))
        if len(doubts) > _MOST_DOUBTS:
            _settle(doubts, before)
            return changed, []
        return changed, doubts

    def _mixed(self, mix: n.Call, before: Effects) -> tuple[n.Expr, list[Doubt]]:
        """Each component is doubtful only where it is the one that is chosen."""
        (first, if_false), (second, if_true) = (self._value(a, before) for a in mix.arguments[:2])
        selector = self._used(mix.arguments[2], before)
        if if_false or if_true:
            selector = self._saved(selector, before)
        doubts: list[Doubt] = []
        for at, chooses in enumerate(scalars_of(selector)):
            for side, is_chosen in (if_false, build.negation(chooses)), (if_true, chooses):
                doubts += (
                    Doubt(build.binary("&&", is_chosen, doubt.condition), doubt.tally, at)
                    for doubt in side
                    if doubt.component in (None, at)
                )
        return mix.with_children((first, second, selector)), doubts

    def _breaches(self, node: n.Expr) -> list[Breach]:
        found = breaches(node, self.constants)
        return [each for each in found if evaluate(each.condition, self.constants) is not False]

    def _saved(self, value: n.Expr, before: Effects) -> n.Expr:
        """A constant stays, since `pow` has another meaning with one."""
        if evaluate(value, self.constants) is not None:
            return value
        variable = build.local("operand", value.type, value.precision)
        self.scratch.append(n.Declare(variable))
        before.append(setting(variable, value))
        return build.expr(variable)

    def _doubts(self, node: n.Expr, before: Effects) -> list[Doubt]:
        # One result counts once, however many components and uses it has.
        self.scratch.append(n.Declare(is_new := build.local("is_new", BOOL), build.expr(False)))
        before.append(setting(is_new, True))
        name, doubts = str(operation_of(node)), []
        for breach in self._breaches(node):
            fault = "nan_operand" if breach.rule is NAN_OPERAND else "undefined"
            wording = _wording(name, breach)
            count = self.tallies.count(fault, name, node.span, wording, breach.operands)
            doubts.append(
                Doubt(
                    build.binary("&&", is_new, breach.condition),
                    after([setting(is_new, False)], count),
                    None if breach.rule.takes_whole_operand else breach.component,
                )
            )
        return doubts


def _settle(doubts: list[Doubt], before: Effects) -> None:
    before += (only_if(doubt.condition, doubt.tally) for doubt in doubts)


def _passed_on(doubts: list[Doubt], operand: n.Expr, result: n.Expr) -> list[Doubt]:
    """An operand's doubts, for the components of the result that they reach."""
    sources = _sources(operand, result) if doubts else None
    if sources is None:
        return [doubt._replace(component=None) for doubt in doubts]
    passed = []
    for doubt in doubts:
        if doubt.component is None:
            passed.append(doubt)
        else:
            reached = (at for at, source in enumerate(sources) if source == doubt.component)
            passed += (doubt._replace(component=at) for at in reached)
    return passed


def _sources(operand: n.Expr, result: n.Expr) -> list[int] | None:
    """For each component of the result, that of the operand which decides it. None if all may."""
    if not is_vector(operand.type):
        return None
    match result:
        case n.Field(_, letters):
            return build.swizzle_positions(letters)
        case n.Construct([_], type=Numeric(_, rows, 1)):
            return list(range(rows))
        case n.Call(name) if name not in COMPONENTWISE:
            return None
        case n.Call() | n.Binary() | n.Unary() if is_vector(result.type):
            types = (child.type for child in result.children)
            if not any(isinstance(each, Numeric) and each.is_matrix for each in types):
                return list(range(build.part_count(result.type) or 0))
    return None


def _without_zero_divisor(node: n.Expr) -> n.Expr:
    """A compiler may take a division to prove that its divisor is not 0, and drop the test."""
    if not (isinstance(node, n.Binary) and node.op in ("/", "%")):
        return node
    divisor, nothing = node.right, zero(node.right.type)
    if is_vector(divisor.type):
        is_zero: n.Expr = build.builtin("equal", divisor, nothing)
    else:
        is_zero = build.binary("==", divisor, nothing)
    safe = build.binary("+", divisor, build.convert(is_zero, divisor.type))
    return node.with_children((node.left, safe))


def _wording(name: str, breach: Breach) -> Wording:
    fields = [f"{{{at}}}" for at in range(len(breach.operands))]
    if name.isidentifier():
        operation = f"{name}({', '.join(fields) or '…'})"
    else:
        operation = f" {name} ".join(fields)
    return Wording(f"{operation} is undefined: {breach.rule.problem}", breach.rule.fix)
