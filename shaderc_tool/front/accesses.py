"""The rules for `$…$`: which indices an object takes, and what may be written."""

from __future__ import annotations

from shaderc_tool.analysis.effects import root_of
from shaderc_tool.diagnostics.errors import counted
from shaderc_tool.diagnostics.source import Span
from shaderc_tool.front.scope import Scope
from shaderc_tool.ir import build
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.types import INT, UINT, UNKNOWN, Numeric


def example(object_: n.Object) -> str:
    return f"${object_.name}[{', '.join('xyz'[: len(object_.size)])}]$"


def access(scope: Scope, object_: n.Object, indices: list[n.Expr], span: Span) -> n.Expr:
    rank = len(object_.size)
    given = len(indices)
    for index in indices:
        type_ = index.type
        is_integer = isinstance(type_, Numeric) and type_.is_integer
        if type_ != UNKNOWN and not (is_integer and (given == 1 or type_ in (INT, UINT))):
            message = f"an index must be an int or a uint, not a {type_}"
            return scope.error(message, index.span, "convert it with int(…)")
    if given == 1 and isinstance(indices[0].type, Numeric):
        given = indices[0].type.rows
    if given not in (1, rank):
        return scope.error(
            f"'{object_.name}' has {counted(rank, 'size')}, but is given"
            f" {counted(given, 'index', 'indices')}",
            span,
            f"write {example(object_)}" + ", or one linear index" * (rank > 1),
        )
    # A lone index of unknown type may be a vector, which int(…) would silently cut short.
    if len(indices) > 1 or indices[0].type != UNKNOWN or rank == 1:
        type_ = Numeric("int", given // len(indices))
        indices = [build.convert(index, type_) for index in indices]
    return build.access(object_, *indices, span=span)


def check_target(scope: Scope, target: n.Expr, mode: str) -> None:
    match root := root_of(target):
        case n.Access(object_) if object_.role == "in":
            message = f"cannot write to '{object_.name}', which is declared `in`"
            scope.error(message, root.span, "declare it `inout`, or write to an `out` object")
        case n.Access(object_) if mode == "atomic":
            element = object_.element
            is_word = element.type.is_integer or scope.has_extensions
            if element.is_narrow or not is_word or object_.storage == "texture":
                held = f"{element} {object_.storage or 'buffer'}"
                message = f"atomics need an int or uint buffer, but '{object_.name}' is a {held}"
                scope.error(message, root.span, "declare it as `buffer int` or `buffer uint`")
        case n.Name(symbol) if symbol.kind in (n.Kind.PARAM, n.Kind.BUILTIN):
            message = f"cannot write to '{symbol.name}', which is read-only"
            scope.error(message, root.span, "copy it into a local variable")
        case n.Name(symbol) if "const" in symbol.qualifiers:
            scope.error(
                f"cannot write to the constant '{symbol.name}'", root.span, "remove `const`"
            )
        case n.Name() | n.Access():
            pass
        case _ if root.type != UNKNOWN:
            scope.error("this cannot be written to", root.span, "assign to a variable or a cell")


def check_stored_value(scope: Scope, target: n.Expr, value: n.Expr, span: Span) -> None:
    cell, due, given = root_of(target), target.type, value.type
    if not (isinstance(due, Numeric) and isinstance(given, Numeric)):
        return
    if isinstance(cell, n.Access) and due != given._replace(base=due.base):
        message = f"cannot store a {given} in '{cell.object.name}', where a {due} is due"
        scope.error(message, span, f"convert it with {due}(…)")
