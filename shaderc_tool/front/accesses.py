"""The rules for `$…$`: which indices an object takes, and what may be written."""

from __future__ import annotations

from shaderc_tool.diagnostics.errors import counted
from shaderc_tool.diagnostics.source import Span
from shaderc_tool.front.scope import Scope
from shaderc_tool.ir import build
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.places import root_of
from shaderc_tool.ir.types import INT, UINT, UNKNOWN, Numeric, is_foreign


def example(object_: n.Object) -> str:
    indices = ", ".join(f"gid.{axis}" for axis in "xyz"[: len(object_.size)])
    return f"${object_.name}[{indices}]$"


def in_place_of_c_subscripts(node: n.Expr) -> str | None:
    """The fix for `$a[y][x]$`, which is a component of the cell at the linear index y."""
    match node:
        case n.Index(n.Access(object_, (linear,))) if len(object_.size) > 1 and linear.type == INT:
            return f"give all indices in one [ ], with x first, as in {example(object_)}"
    return None


def access(scope: Scope, object_: n.Object, indices: list[n.Expr], span: Span) -> n.Expr:
    rank = len(object_.size)
    given = len(indices)
    for index in indices:
        type_ = index.type
        is_integer = isinstance(type_, Numeric) and type_.is_integer
        if type_ != UNKNOWN and not (is_integer and (given == 1 or type_ in (INT, UINT))):
            message = f"an index must be an int or a uint, not a {type_}"
            # int(…) would keep only the first of a vector's coordinates.
            due = Numeric("int", build.part_count(type_) or 1) if given == 1 else INT
            return scope.error(message, index.span, f"convert it with {due}(…)")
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
    """Refuses what cannot be written in this mode: out, inout or atomic."""
    if scope.is_plain_shader:  # glslang has checked it, and knows more kinds of memory
        return
    _check_fields(scope, target)
    match root := root_of(target):
        case n.Access(object_) if object_.is_external:
            message = f"cannot write to '{object_.name}', as an external texture is read-only"
            scope.error(message, root.span, "write to an `out` or a `temp` object")
        case n.Access(object_) if object_.role == "in":
            message = f"cannot write to '{object_.name}', which is declared `in`"
            scope.error(message, root.span, "declare it `inout`, or write to an `out` object")
        case n.Access(object_) if mode == "atomic" and object_.element.record:
            if target.type not in (INT, UINT, UNKNOWN):
                message = f"atomics need an int or uint field, but this is a {target.type}"
                scope.error(message, root.span, "make the member an `int` or a `uint`")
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
        case n.Name(symbol) if "const" in symbol.qualifiers or symbol in scope.run_time_constants:
            scope.error(
                f"cannot write to the constant '{symbol.name}'", root.span, "remove `const`"
            )
        case n.Name(symbol) if mode == "atomic" and _is_private(symbol, target):
            message = (
                f"atomics work on objects and shared variables, and '{symbol.name}' is neither"
            )
            fix = "make it a global `shared` variable, or use plain arithmetic"
            scope.error(message, root.span, fix)
        case n.Name() | n.Access():
            pass
        case _ if root.type != UNKNOWN:
            scope.error("this cannot be written to", root.span, "assign to a variable or a cell")


def _is_private(symbol: n.Symbol, target: n.Expr) -> bool:
    return symbol.kind is not n.Kind.SHARED and not is_foreign(target.type)


def _check_fields(scope: Scope, target: n.Expr) -> None:
    while isinstance(target, n.Index | n.Field):
        match target:
            case n.Field(_, build.LENGTH):
                scope.error("an array's length cannot be written to", target.span)
            case n.Field(base, name) if isinstance(base.type, Numeric) and len(set(name)) < len(
                name
            ):
                message = f"cannot write to '.{name}', which names a component twice"
                scope.error(message, target.span, "name each component once")
        target = target.base
