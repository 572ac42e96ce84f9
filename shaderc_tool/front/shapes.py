"""Refuses operands of the wrong number or shape, which the passes could not work on.

The other type errors are left to glslang, as is all that involves an extension's types.
"""

from __future__ import annotations

from shaderc_tool.front.scope import Scope
from shaderc_tool.ir import build
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.intrinsics import FUNCTIONS, MATRIX_FUNCTIONS, argument_counts
from shaderc_tool.ir.types import UNKNOWN, VOID, Array, Numeric, Opaque, Struct, Type, converts
from shaderc_tool.ir.walk import children


def checked(scope: Scope, node: n.Expr) -> n.Expr:
    types = [child.type for child in children(node) if isinstance(child, n.Expr)]
    if any(isinstance(type_, Opaque) and type_ != VOID for type_ in types):
        return node
    listed, numbers = ", ".join(map(str, types)), [t for t in types if isinstance(t, Numeric)]
    match node:
        case n.Field(base, name) if node.type == UNKNOWN or base.type == VOID:
            message = f"the type {listed} has no field '{name}'"
        case n.Index() if node.type == UNKNOWN:
            message = f"the type {types[0]} takes no index"
        case n.Binary(op) | n.Unary(op) if node.type == UNKNOWN or not _applies(op, types):
            message = f"'{op}' does not take ({listed})"
        case n.Construct() if not _makes(node.type, types, numbers):
            message = f"the type {node.type} cannot be made from ({listed})"
        case n.Call(name, callees=()) if name in FUNCTIONS and not (
            (numbers == types and _takes(name, numbers))
            or (scope.has_extensions and FUNCTIONS[name].has_effects and types)
        ):
            message = f"'{name}' does not take ({listed})"
        case _:
            return node
    return scope.error(message, node.span)


def _applies(op: str, types: list[Type]) -> bool:
    if op in ("==", "!=", ","):
        return op == "," or fits(*types) or fits(*reversed(types))
    wants_scalars = op in (*build.COMPARISONS, *build.LOGICAL, "!")
    return all(isinstance(t, Numeric) and (t.is_scalar or not wants_scalars) for t in types)


def _makes(made: Type, types: list[Type], numbers: list[Numeric]) -> bool:
    if isinstance(made, Opaque):
        return made != VOID
    if isinstance(made, Numeric):
        sizes = [number.components for number in numbers]
        fills = sizes == [1] or (made.is_matrix and len(numbers) == 1 and numbers[0].is_matrix)
        return numbers == types and (fills or sum(sizes[:-1]) < made.components <= sum(sizes))
    if isinstance(made, Struct):
        due = [member.type for member in made.members.values()]
    else:
        due = [made.element] * (build.part_count(made) or len(types))
    return 0 < len(types) == len(due) and all(map(fits, types, due))


def fits(given: Type, due: Type) -> bool:
    if isinstance(given, Array) and isinstance(due, Array):
        lengths = {build.part_count(given), build.part_count(due)} - {None}
        return len(lengths) < 2 and fits(given.element, due.element)
    return isinstance(due, Opaque) or isinstance(given, Opaque) or converts(given, due)


def _takes(name: str, numbers: list[Numeric]) -> bool:
    return len(numbers) in argument_counts(name) and all(
        number.is_matrix == (name in MATRIX_FUNCTIONS) for number in numbers
    )
