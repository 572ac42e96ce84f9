"""Checks `switch` and `return` (GLSL 4.60, 6.2 and 6.4)."""

from __future__ import annotations

from shaderc_tool.front import constancy, conversions
from shaderc_tool.front.scope import Scope
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.constants import evaluate
from shaderc_tool.ir.types import INT, UINT, VOID, Numeric, Type, is_foreign


def checked_switch(scope: Scope, node: n.Switch) -> n.Switch:
    selector = node.selector.type
    if selector not in (INT, UINT) and not is_foreign(selector):
        message = f"a switch needs an int or a uint, not a {selector}"
        scope.error(message, node.selector.span, "convert it with int(…), or use `if`")
    seen: set[object] = set()
    body: list[n.Statement] = []
    for statement in node.body:
        if isinstance(statement, n.Case):
            statement = _label(scope, statement, selector, seen)
        elif not seen and _does_something(statement):
            message = "this statement never runs, as it comes before the first label"
            scope.error(message, statement.span or node.span, "move it before the switch")
        body.append(statement)
    return n.Switch(node.selector, tuple(body), span=node.span)


def _does_something(statement: n.Statement) -> bool:
    if isinstance(statement, n.Declare):
        return statement.value is not None and statement.symbol.constant is None
    return not isinstance(statement, n.Block) or any(map(_does_something, statement.body))


def _label(scope: Scope, label: n.Case, selector: Type, seen: set[object]) -> n.Case:
    """Adds the label's value to those seen, and gives it the type of the selector."""
    value, key = label.value, "default"
    if value:
        if _is_valid_label(scope, value) and selector in (INT, UINT) and value.type in (INT, UINT):
            assert isinstance(selector, Numeric)
            # glslang mixes int and uint here, also in GLSL ES.
            value = value if value.type == selector else conversions.explicit(value, selector)
        number = evaluate(value)
        key = f"case {number}" if number is not None else f"unknown {len(seen)}"
    if key in seen:
        scope.error(f"this switch already has `{key}`", label.span, "remove one of the two")
    seen.add(key)
    return n.Case(value, span=label.span)


def _is_valid_label(scope: Scope, value: n.Expr) -> bool:
    if constancy.refuse_params(scope, value, "a case label", "use `if`"):
        return False
    if value.type not in (INT, UINT) and not is_foreign(value.type):
        message = f"a case label must be an int or a uint, not a {value.type}"
        scope.error(message, value.span, "convert it with int(…)")
        return False
    if not constancy.may_be_constant(scope, value):
        scope.error("a case label must be a constant", value.span, "use `if`")
        return False
    return True


def checked_return(scope: Scope, node: n.Jump, function: n.Symbol | None) -> n.Jump:
    """`function` is None in a kernel."""
    value = node.value
    if function is None:
        if value:
            scope.error("a kernel returns no value", node.span, "store it in an `out` object")
        return node
    name, due = function.name, function.type
    if value is None:
        if due != VOID and not is_foreign(due):
            scope.error(f"'{name}' must return a value of the type {due}", node.span, "add one")
    elif due == VOID:
        scope.error(f"'{name}' is void, so it returns no value", node.span, "write `return;`")
    elif conversions.fits(value.type, due):
        return n.Jump("return", conversions.converted(scope, value, due), span=node.span)
    else:
        message = f"'{name}' returns the type {due}, but this value has the type {value.type}"
        scope.error(message, node.span, conversions.how_to_convert(value, due))
    return node


def checked_function(scope: Scope, node: n.Function) -> n.Function:
    name, due = node.symbol.name, node.symbol.type
    if due != VOID and not is_foreign(due) and not _has_return(node):
        message = f"'{name}' must return a value of the type {due}, but has no `return`"
        scope.error(message, node.span, "add one, or make the function void")
    return node


def _has_return(node: n.Node) -> bool:
    if isinstance(node, n.Jump):
        return node.keyword == "return"
    return not isinstance(node, n.Expr) and any(map(_has_return, reversed(node.children)))
