"""Small functions that a pass adds to a kernel, each defined once however often it is called."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import replace

from shaderc_tool.ir import build
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.types import Type


class Helpers:
    def __init__(self) -> None:
        self.functions: dict[object, n.Function] = {}

    def call(
        self,
        name: str,
        result: Type,
        arguments: Mapping[str, n.Expr],
        body: Callable[..., n.Body],
        *,
        like: n.Expr,
    ) -> n.Expr:
        """A call to stand for `like`, at its precision. `body` is given the parameters."""
        qualifiers = (like.precision,) if like.precision else ()
        key = name, qualifiers, *(argument.type for argument in arguments.values())
        if key not in self.functions:
            parameters = tuple(
                n.Symbol(wish, n.Kind.LOCAL, argument.type, qualifiers)
                for wish, argument in arguments.items()
            )
            symbol = n.Symbol(name, n.Kind.FUNCTION, result, qualifiers)
            self.functions[key] = n.Function(symbol, parameters, body(*map(build.expr, parameters)))
        call = build.call(self.functions[key].symbol, *arguments.values(), span=like.span)
        return replace(call, precision=like.precision)

    def added_to(self, kernel: n.Kernel) -> n.Kernel:
        return replace(kernel, functions=(*self.functions.values(), *kernel.functions))
