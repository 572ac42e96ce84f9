"""Resolves the declarations and definitions of functions."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

from shaderc_tool.front import control_flow, variables
from shaderc_tool.front.parse import Tree, Word
from shaderc_tool.front.scope import Scope
from shaderc_tool.front.statements import Statements, words
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.signatures import Signature
from shaderc_tool.ir.types import VOID, Array


class FunctionTree(NamedTuple):
    """The children of the grammar's `function` or `prototype`."""

    qualifiers: Tree
    result: Tree
    name: Word
    parameters: Tree
    body: Tree | None = None


class Head(NamedTuple):
    """All of a function but its body."""

    symbol: n.Symbol
    parameters: tuple[n.Symbol, ...]

    @property
    def signature(self) -> Signature:
        types = tuple(parameter.type for parameter in self.parameters)
        modes = tuple(variables.direction(parameter.qualifiers) for parameter in self.parameters)
        return Signature(self.symbol.type, types, modes, self.symbol)


def head_of(statements: Statements, tree: FunctionTree) -> Head:
    scope, name, qualifiers = statements.scope, tree.name, words(tree.qualifiers)
    result = statements.expressions.type(tree.result)
    variables.check_declaration(scope, "result", name, qualifiers, result)
    parameters = tuple(_parameter(statements, *each.children) for each in tree.parameters.children)
    if [parameter.type for parameter in parameters] == [VOID] and not parameters[0].span:
        parameters = ()
    elif any(parameter.type == VOID and not parameter.span for parameter in parameters):
        scope.error(f"'{name}' has void among its parameters", name.span, "remove it")
    precision = scope.qualified(qualifiers, result)
    return Head(n.Symbol(str(name), n.Kind.FUNCTION, result, precision, name.span), parameters)


def _parameter(
    statements: Statements, qualifiers: Tree, specifier: Tree, declarator: Tree | None
) -> n.Symbol:
    scope, type_ = statements.scope, statements.expressions.type(specifier)
    symbol = n.Symbol("unused", n.Kind.LOCAL, type_, scope.qualified(words(qualifiers), type_))
    if declarator is None:
        return symbol
    name = declarator.children[0]
    type_, default = statements.declarator(declarator, type_)
    if default or (isinstance(type_, Array) and type_.length is None):
        scope.error(f"'{name}' needs a fixed type, and takes no default", name.span)
    else:
        variables.check_declaration(scope, "parameter", name, words(qualifiers), type_)
    return replace(symbol, name=str(name), type=type_, span=name.span)


def overloads_of(scope: Scope, name: Word) -> list[Signature]:
    """Declares the name as a function's, if it is not one yet."""
    overloads = scope.names.get(name)
    if not isinstance(overloads, list):
        overloads = []
        scope.declare(name, overloads, name.span)
    return overloads


def add(statements: Statements, tree: FunctionTree, defined: dict[n.Symbol, n.Function]) -> None:
    scope, name = statements.scope, tree.name
    head = head_of(statements, tree)
    own, overloads = head.signature, overloads_of(scope, name)
    earlier = next((each for each in overloads if each.parameters == own.parameters), None)
    if not (earlier and earlier.function):
        overloads.append(own)
    elif earlier.result != own.result or (tree.body and earlier.function in defined):
        scope.error(f"'{name}' is already defined with these parameters", name.span)
    elif earlier.modes != own.modes:
        message = f"'{name}' was declared with the parameters {earlier}"
        scope.error(message, name.span, "give both the same `out` and `inout`")
    if tree.body:
        symbol = earlier.function if earlier and earlier.function else head.symbol
        defined[symbol] = definition(statements, head._replace(symbol=symbol), tree)


def definition(statements: Statements, head: Head, tree: FunctionTree) -> n.Function:
    assert tree.body
    scope = statements.scope
    with scope.nested():
        for parameter in head.parameters:
            if parameter.span:
                scope.declare(parameter.name, parameter, parameter.span)
        body = statements.body(tree.body, head.symbol)
    function = n.Function(head.symbol, head.parameters, body, span=tree.name.span)
    return control_flow.checked_function(scope, function)
