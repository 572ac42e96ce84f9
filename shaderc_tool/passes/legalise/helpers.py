"""Small functions that a pass adds to a kernel, each defined once however often it is called."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import replace

from shaderc_tool.ir import build
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.types import Numeric, Type


class Helpers:
    def __init__(self) -> None:
        self.functions: dict[object, n.Function] = {}

    def call(
        self,
        name: str,
        arguments: Mapping[str, n.Expr],
        body: Callable[..., n.Body | n.Expr],
        *,
        like: n.Expr,
    ) -> n.Expr:
        """A call with the type and the precision of `like`.

        `body` is given the parameters, and gives the function's statements or only its result.
        """
        key = name, like.type, like.precision, *(argument.type for argument in arguments.values())
        if key not in self.functions:
            parameters = [build.local(p, a.type, like.precision) for p, a in arguments.items()]
            made = body(*map(build.expr, parameters))
            statements = made if isinstance(made, tuple) else (n.Jump("return", made),)
            symbol = replace(build.local(name, like.type, like.precision), kind=n.Kind.FUNCTION)
            self.functions[key] = n.Function(symbol, tuple(parameters), statements)
        return build.call(self.functions[key].symbol, *arguments.values(), span=like.span)

    def added_to(self, kernel: n.Kernel) -> n.Kernel:
        if not self.functions:
            return kernel
        return replace(kernel, functions=(*self.functions.values(), *kernel.functions))


def named_for(name: str, type_: Type) -> str:
    """`tanh` for a scalar, and `tanh_vec4` or `equal_Pair` for other types."""
    is_scalar = isinstance(type_, Numeric) and type_.is_scalar
    return name if is_scalar else f"{name}_{type_}"


def with_extensions(kernel: n.Kernel, *names: str) -> n.Kernel:
    return replace(kernel, extensions=tuple(dict.fromkeys((*kernel.extensions, *names))))


def needs_constant(statement: n.Statement) -> bool:
    """Whether its value must stay a constant expression, which the call of a helper is not."""
    if isinstance(statement, n.Declare):
        return "const" in statement.symbol.qualifiers or statement.symbol.kind is n.Kind.GLOBAL
    return isinstance(statement, n.Case)
