"""Finds the arrays and structs that may hold parts which were never written."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator

from shaderc_tool.ir import build
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.places import root_of
from shaderc_tool.ir.types import Array, Numeric, Struct, Type
from shaderc_tool.ir.walk import statements, walk
from shaderc_tool.passes.instrument.shared_cells import SharedCells, variable_of


def is_aggregate(type_: Type) -> bool:
    """Whether it is an array or a struct, and free of extensions' types."""
    if isinstance(type_, Array):
        parts = [type_.element]
    elif isinstance(type_, Struct):
        parts = [member.type for member in type_.members.values()]
    else:
        return False
    return all(isinstance(part, Numeric) or is_aggregate(part) for part in parts)


def starts_unset(type_: Type) -> bool:
    """All else starts at zero."""
    if isinstance(type_, Struct):
        return any(starts_unset(member.type) for member in type_.members.values())
    return isinstance(type_, Array)


def origin_of(value: n.Expr) -> n.Symbol | None:
    """The variable, or the function's result, of which the value is all or a part."""
    root = root_of(value)
    return root.callees[0] if isinstance(root, n.Call) and root.callees else variable_of(value)


def partly_unset(kernel: n.Kernel, shared: SharedCells) -> list[n.Symbol]:
    """Variables, parameters and functions, for their results. None of them is `shared`."""
    bare = [s.symbol for s in statements(kernel) if isinstance(s, n.Declare) and not s.value]
    bare += (p for function in kernel.functions for p in function.parameters if p.mode == "out")
    pending = [
        variable
        for variable in bare
        if is_aggregate(variable.type) and (variable in shared or starts_unset(variable.type))
    ]
    if not pending:
        return []
    copies_of: dict[n.Symbol | None, list[n.Symbol | None]] = defaultdict(list)
    for source, copy in _copies(kernel):
        if is_aggregate(source.type):
            copies_of[origin_of(source)].append(copy)
    found = dict.fromkeys(pending)
    while pending:
        for copy in copies_of[pending.pop()]:
            if copy and copy not in found:
                found[copy] = None
                pending.append(copy)
    return [variable for variable in found if variable.kind is not n.Kind.SHARED]


def _copies(kernel: n.Kernel) -> Iterator[tuple[n.Expr, n.Symbol | None]]:
    """Each value that is handed on as it is, and what receives it."""
    parameters = {function.symbol: function.parameters for function in kernel.functions}
    for node in walk(kernel):
        match node:
            case n.Declare(copy, n.Expr() as value) | n.Invoke(value, n.Symbol() as copy):
                yield value, copy
            case n.Assign(target, value):
                yield value, variable_of(target)
            case n.Function(function, _, body):
                jumps = (each for each in statements(*body) if isinstance(each, n.Jump))
                yield from ((jump.value, function) for jump in jumps if jump.value)
            case n.Call(_, arguments, _, [callee]) if callee in parameters:
                for parameter, argument in zip(parameters[callee], arguments, strict=True):
                    yield argument, parameter
                    if parameter.mode != "in":
                        yield build.expr(parameter), variable_of(argument)
