"""Holds functions to stricter rules than GLSL's: fixed parameters, and a `return` on every path."""

from __future__ import annotations

from dataclasses import replace

from shaderc_tool.analysis.effects import own_effects
from shaderc_tool.ir import build
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.types import VOID
from shaderc_tool.ir.walk import map_bodies
from shaderc_tool.passes.context import Context
from shaderc_tool.passes.jumps import always_jumps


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
