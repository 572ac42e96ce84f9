"""Finds the function over objects that a call means, and calls its copy for those objects."""

from __future__ import annotations

from collections.abc import Sequence

from shaderc_tool.front import calls
from shaderc_tool.front.parse import Word
from shaderc_tool.front.scope import OverObjects, Scope
from shaderc_tool.ir import build
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.signatures import best_matches
from shaderc_tool.ir.types import UNKNOWN


def resolved(scope: Scope, name: Word, arguments: Sequence[n.Object | n.Expr]) -> n.Expr:
    positions = tuple(at for at, each in enumerate(arguments) if isinstance(each, n.Object))
    objects = [each for each in arguments if isinstance(each, n.Object)]
    values = [each for each in arguments if isinstance(each, n.Expr)]
    overloads = scope.object_functions[name]
    fitting = {each.signature: each for each in overloads if each.positions == positions}
    matches = best_matches(fitting, [value.type for value in values])
    if len(matches) == 1:
        copy = fitting[matches[0]].copy_for(objects, scope, name.span)
        assert copy.function
        call = build.builtin(copy.function.name, *values, span=name.span)
        return calls.resolved(scope, call, [copy])
    if scope.errors and any(value.type == UNKNOWN for value in values):
        return n.Literal(1, type=UNKNOWN, span=name.span)
    given = ", ".join("object" if isinstance(a, n.Object) else str(a.type) for a in arguments)
    fix = f"it takes {' or '.join(map(_listed, overloads))}; write an object as `$src$`"
    return scope.error(f"'{name}' does not take ({given})", name.span, fix)


def _listed(function: OverObjects) -> str:
    parameters = list(map(str, function.signature.parameters))
    for position in function.positions:
        parameters.insert(position, "object")
    return f"({', '.join(parameters)})"
