"""Checks the arguments of constructors (GLSL 4.60, 5.4)."""

from __future__ import annotations

from shaderc_tool.diagnostics.errors import counted
from shaderc_tool.front import conversions
from shaderc_tool.front.scope import Scope
from shaderc_tool.ir import build
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.types import VOID, Array, Numeric, Struct, Type, is_foreign


def checked(scope: Scope, node: n.Expr) -> n.Expr:
    assert isinstance(node, n.Construct)
    made, given = node.type, [argument.type for argument in node.arguments]
    if isinstance(made, Numeric):
        fix = _objection(made, given)
    elif isinstance(made, Struct | Array):
        due = _part_types(made, len(given))
        if 0 < len(given) == len(due) and all(map(conversions.fits, given, due)):
            pairs = zip(node.arguments, due, strict=True)
            items = [conversions.converted(scope, item, type_) for item, type_ in pairs]
            return build.construct(made, *items, span=node.span)
        fix = f"it takes ({', '.join(map(str, due))})"
        if isinstance(made, Array):
            fix = f"it takes {counted(len(due) or 1, 'value')} of the type {made.element}"
    else:
        fix = "void has no values" if made == VOID else None
    if not fix:
        return node
    message = f"the type {made} cannot be made from ({', '.join(map(str, given))})"
    return scope.error(message, node.span, fix)


def _part_types(made: Struct | Array, count: int) -> list[Type]:
    if isinstance(made, Struct):
        return [member.type for member in made.members.values()]
    return [made.element] * (build.part_count(made) or count)


def _objection(made: Numeric, given: list[Type]) -> str | None:
    """What to do about arguments that make no such value; None if they make one."""
    numbers = [type_ for type_ in given if isinstance(type_, Numeric)]
    if numbers != given:
        return None if any(map(is_foreign, given)) else "give it scalars, vectors or matrices"
    if made.is_matrix and any(number.is_matrix for number in numbers):
        return "a matrix must be the only argument of another" if len(numbers) > 1 else None
    sizes = [number.components for number in numbers]
    if sizes == [1] or sum(sizes[:-1]) < made.components <= sum(sizes):
        return None
    return f"it has {counted(made.components, 'component')}, and these have {sum(sizes)}"
