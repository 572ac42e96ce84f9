"""Brings a kernel to one body with no jumps, which is the form that tiling takes.

    float at(int i) { return $a[i]$; }  …  s = at(k);   →   float at = $a[k]$; s = at;

Functions that only compute one number, vector or matrix from others stay. The rest are inlined, and
the globals that they shared become locals.
"""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import replace
from typing import Any

from shaderc_tool.analysis.effects import (
    Effects,
    effects_in,
    effects_of,
    own_effects,
    without_unreached,
)
from shaderc_tool.ir import build
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.intrinsics import FUNCTIONS
from shaderc_tool.ir.types import UNKNOWN, VOID, Array, Struct
from shaderc_tool.ir.walk import fresh_copy, map_body, map_children, statements, substitute
from shaderc_tool.passes import DeclinedError, jumps
from shaderc_tool.passes.context import Context
from shaderc_tool.passes.records.copies import decline_huge_records

_MAX_NODES, _MAX_FUNCTIONS = 20_000, 200
Output = list[n.Statement]


def inline_calls(kernel: n.Kernel, _: Context) -> n.Kernel:
    return _inlined(kernel, kept=())


def inline_helpers(kernel: n.Kernel, _: Context) -> n.Kernel:
    """Leaves the functions that recompute a `temp`, since a window shares their results."""
    return _inlined(kernel, kept=kernel.recomputed)


def _inlined(kernel: n.Kernel, kept: Collection[n.Symbol]) -> n.Kernel:
    if kernel.fixes_group:
        raise DeclinedError("it fixes its work group")
    decline_huge_records(kernel)
    if len(kernel.functions) > _MAX_FUNCTIONS or own_effects(kernel).size > _MAX_NODES:
        raise DeclinedError("it is too large")
    for name in sorted(filter(str.isidentifier, effects_of(kernel).names)):
        if name not in FUNCTIONS or "barrier" in name.lower():
            raise DeclinedError(f"it calls {name}()")
    body = _Inliner(kernel, kept).body(jumps.without_returns(kernel.body))
    private = [d for d in kernel.globals if not d.symbol.constant]
    locals_ = {d.symbol: replace(d.symbol, kind=n.Kind.LOCAL) for d in private}
    if private:
        body = (*(replace(d, symbol=locals_[d.symbol]) for d in private), *body)
        names = {old: build.expr(new) for old, new in locals_.items()}
        body = substitute(n.Block(body), names).body
    return kernel if body == kernel.body else without_unreached(replace(kernel, body=body))


def remove_jumps(kernel: n.Kernel, _: Context) -> n.Kernel:
    """For a kernel whose calls are inlined."""
    if not effects_of(kernel).loops:
        return kernel
    if any(isinstance(s, n.Switch) and own_effects(s).loops for s in statements(*kernel.body)):
        raise DeclinedError("it has a loop inside a switch")
    body = jumps.without_jumps_in_loops(kernel.body, lambda _: True)
    return kernel if body == kernel.body else replace(kernel, body=body)


def _needs_inlining(function: n.Function, effects: Effects) -> bool:
    if effects.loops or any(parameter.mode != "in" for parameter in function.parameters):
        return True
    if any(isinstance(v.type, Array | Struct) for v in (function.symbol, *function.parameters)):
        return True
    return any(
        isinstance(place, n.Object) or not (place.constant or place.kind is n.Kind.PARAM)
        for place in effects.touches
    )


def _can_stand_in(argument: n.Expr, parameter: n.Symbol, function: n.Function) -> bool:
    """Whether the body may use the argument itself, with no copy."""
    is_alike = (argument.type, argument.precision) == (parameter.type, parameter.precision)
    if not is_alike or "precise" in parameter.qualifiers:
        return False
    if parameter.mode != "in":
        return True  # it is a local that the call meets in no other way
    variable = argument.base if isinstance(argument, n.Field) else argument
    is_local = isinstance(variable, n.Name) and variable.symbol.kind is n.Kind.LOCAL
    return is_local and parameter not in own_effects(function).writes


class _Inliner:
    def __init__(self, kernel: n.Kernel, kept: Collection[n.Symbol]) -> None:
        self.effects = effects_in(kernel)
        self.wanted: dict[n.Symbol, n.Function] = {}
        for function in kernel.functions:
            effects = self.effects.of_function[function.symbol]
            calls_wanted = not self.wanted.keys().isdisjoint(own_effects(function).callees)
            if function.symbol not in kept and (calls_wanted or _needs_inlining(function, effects)):
                self.wanted[function.symbol] = function
        self.budget = _MAX_NODES - own_effects(*kernel.body).size
        self._calling: dict[n.Expr, bool] = {}

    def body(self, body: n.Body) -> n.Body:
        return map_body(body, self._statement)

    def _statement(self, node: Any) -> Any:
        if isinstance(node, n.Expr) or self.wanted.keys().isdisjoint(own_effects(node).callees):
            return node
        before: Output = []
        match node:
            case n.Invoke(call, result) if not self.wanted.keys().isdisjoint(call.callees):
                self._call(call, result, before)
                return tuple(before)
            case n.Loop(start, condition, body, step, tests_last) if self._calls(condition):
                # The test becomes statements, which only the body has room for.
                test = n.If(build.negation(condition), (n.Jump("break"),))
                body = (*jumps.without(body, "continue"), test) if tests_last else (test, *body)
                node = n.Loop(start, build.expr(True), body, step, span=node.span)

        def inlined(part: n.Node) -> Any:
            return self._value(part, before) if isinstance(part, n.Expr) else self._statement(part)

        node = map_children(node, inlined)
        return *before, node

    def _calls(self, node: n.Expr) -> bool:
        if node not in self._calling:
            calls = isinstance(node, n.Call) and not self.wanted.keys().isdisjoint(node.callees)
            for child in node.children:
                calls = calls or self._calls(child)
            self._calling[node] = calls
        return self._calling[node]

    def _value(self, node: n.Expr, before: Output) -> n.Expr:
        """Expressions are pure, so a call may run before the rest of its statement."""
        if not self._calls(node):
            return node
        if node.type == UNKNOWN:
            raise DeclinedError("the type of a call is not known")
        match node:
            case n.Select(condition, then, otherwise) if any(map(self._calls, (then, otherwise))):
                result = build.local("result", node.type, node.precision)
                arms = (build.store(result, then),), (build.store(result, otherwise),)
                before += self.body((n.Declare(result), n.If(condition, *arms)))
            case n.Binary("&&" | "||" as op, left, right) if self._calls(right):
                result = build.local("result", node.type)
                undecided = build.expr(result) if op == "&&" else build.unary("!", result)
                rest = n.If(undecided, (build.store(result, right),))
                before += self.body((n.Declare(result, left), rest))
            case n.Call(callees=callees) if not self.wanted.keys().isdisjoint(callees):
                result = replace(callees[0], kind=n.Kind.LOCAL, span=None)
                self._call(node, result, before)
            case _:
                return map_children(node, lambda child: self._value(child, before))
        return build.expr(result)

    def _call(self, call: n.Call, result: n.Symbol | None, output: Output) -> None:
        """Declares `result`."""
        if len(call.callees) > 1:
            raise DeclinedError("it is not known which overload a call means")
        function = self.wanted[call.callees[0]]
        self.budget -= own_effects(function).size
        if self.budget < 0:
            raise DeclinedError("it is too large")
        values: dict[n.Symbol, n.Expr] = {}
        copies_back: Output = []
        for parameter, argument in zip(function.parameters, call.arguments, strict=True):
            if _can_stand_in(argument, parameter, function):
                values[parameter] = argument
                continue
            dropped = "const", "in", parameter.mode
            qualifiers = tuple(word for word in parameter.qualifiers if word not in dropped)
            copy = replace(parameter, qualifiers=qualifiers)
            values[parameter] = build.expr(copy)
            start = None if parameter.mode == "out" else self._value(argument, output)
            output.append(n.Declare(copy, start))
            if parameter.mode != "in":
                final = build.convert(values[parameter], argument.type)
                copies_back.append(build.store(argument, final))
        body = _declaring_result(fresh_copy(function.body, values), result)
        output += (*self.body(body), *copies_back)


def _declaring_result(body: n.Body, result: n.Symbol | None) -> n.Body:
    """A function's body, which puts what it returned into a new variable."""
    if result is None or result.type == VOID:
        return jumps.without_returns(body)
    match body[-1:]:
        case [n.Jump("return", value)] if not jumps.may_jump(body[:-1], "return"):
            return *body[:-1], n.Declare(result, value)
    return n.Declare(result), *jumps.without_returns(body, result)
