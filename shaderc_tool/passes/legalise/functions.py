"""Holds functions to stricter rules than GLSL's, on their parameters and their returns."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from shaderc_tool.analysis.effects import own_effects
from shaderc_tool.ir import build
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.intrinsics import FUNCTIONS
from shaderc_tool.ir.types import VOID, Type, converts
from shaderc_tool.ir.walk import map_bodies, rewrite_statements
from shaderc_tool.passes.context import Context
from shaderc_tool.passes.jumps import always_jumps


def convert_out_arguments(kernel: n.Kernel, _: Context) -> n.Kernel:
    """`float x; frexp(y, x);   →   float x; int given; frexp(y, given); x = float(given);`"""
    own = {f.symbol: tuple(each.type for each in f.parameters) for f in kernel.functions}

    def due_types(call: n.Call) -> tuple[Type, ...]:
        given = tuple(argument.type for argument in call.arguments)
        if call.callees:
            return own[call.callees[0]]
        matches = FUNCTIONS[call.name].matches(given) if call.name in FUNCTIONS else []
        return matches[0].parameters if matches else given

    def change(node: Any) -> Any:
        if not isinstance(node, n.Invoke) or "out" not in node.call.modes:
            return node
        before: list[n.Statement] = []
        after, arguments = [], list(node.call.arguments)
        for at, due in enumerate(due_types(node.call)):
            if (target := arguments[at]).type != due and converts(due, target.type):
                before.append(n.Declare(given := build.local("given", due)))
                arguments[at] = build.expr(given)
                after.append(build.store(target, build.convert(arguments[at], target.type)))
        call = replace(node.call, arguments=tuple(arguments))
        return (*before, replace(node, call=call), *after) if before else node

    return rewrite_statements(kernel, change)


def copy_written_parameters(kernel: n.Kernel, _: Context) -> n.Kernel:
    """`int f(int x) { x++; … }   →   int f(int x_given) { int x = x_given; x++; … }`"""
    return replace(kernel, functions=tuple(map(_with_copies, kernel.functions)))


def _with_copies(function: n.Function) -> n.Function:
    given = {
        each: replace(each, name=f"{each.name}_given", span=None)
        for each in function.parameters
        if each.mode == "in" and each in own_effects(function).writes
    }
    if not given:
        return function
    copies = (n.Declare(copy, build.expr(parameter)) for copy, parameter in given.items())
    parameters = tuple(given.get(each, each) for each in function.parameters)
    return replace(function, parameters=parameters, body=(*copies, *function.body))


def end_with_returns(kernel: n.Kernel, _: Context) -> n.Kernel:
    """Also where the end is never reached, as after `while (true)`."""

    def changed(body: n.Body, function: n.Function | None) -> n.Body:
        if not function or function.symbol.type == VOID or always_jumps(body, ["return"]):
            return body
        nothing = build.local("nothing", function.symbol.type)
        return *body, n.Declare(nothing), n.Jump("return", build.expr(nothing))

    return map_bodies(kernel, changed)
