"""Functions over objects. GLSL cannot pass one, so each choice of objects gets its own copy.

float edge(object m, ivec2 p) { return $m[p]$; }  …  edge($a$, p)
→   float edge_a(ivec2 p) { return $a[p]$; }  …  edge_a(p)
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from shaderc_tool.diagnostics.errors import TooLargeError
from shaderc_tool.diagnostics.source import Span
from shaderc_tool.front import functions
from shaderc_tool.front.call_sites import tree_called_at
from shaderc_tool.front.functions import FunctionTree
from shaderc_tool.front.parse import Tree, Word, first_span
from shaderc_tool.front.scope import Scope, sizes_by_name
from shaderc_tool.front.statements import Statements
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.signatures import Signature
from shaderc_tool.ir.types import Struct

MAX_COPIES = 1024  # of one function
_MAX_DEPTH = 64  # of copies that are being made, each for a call in the one before


def takes_objects(scope: Scope, tree: FunctionTree) -> bool:
    is_users_type = isinstance(scope.names.get("object"), Struct)
    return not is_users_type and any(map(_is_object, tree.parameters.children))


def _is_object(parameter: Tree) -> bool:
    return bool(parameter.children[1] == Tree("name", ["object"]))


class ObjectFunction:
    """Its body is checked for each copy, as the objects decide its types."""

    def __init__(
        self, statements: Statements, tree: FunctionTree, defined: dict[n.Symbol, n.Function]
    ) -> None:
        self.scope, self.defined = statements.scope, defined
        listed = tree.parameters.children
        self.positions = tuple(at for at, each in enumerate(listed) if _is_object(each))
        self.object_names = [self._name_of(listed[at]) for at in self.positions]
        others = Tree("parameters", [each for each in listed if not _is_object(each)])
        self.tree = tree._replace(parameters=others)
        self.head = functions.head_of(statements, self.tree)
        self.signature = self.head.signature  # without the objects
        self._copies: dict[tuple[n.Object, ...], Signature] = {}

    def declare(self) -> None:
        tree = self.tree
        functions.overloads_of(self.scope, tree.name)
        overloads = self.scope.object_functions.setdefault(tree.name, [])
        own = self.positions, self.signature.parameters
        if any((each.positions, each.signature.parameters) == own for each in overloads):
            message = f"'{tree.name}' is already defined with these parameters"
            self.scope.error(message, tree.name.span)
        overloads.append(self)
        names = [*self.object_names, *(each.name for each in self.head.parameters if each.span)]
        if repeated := next((name for name in self.object_names if names.count(name) > 1), None):
            self.scope.error(
                f"'{repeated}' is already declared", tree.name.span, "rename one of the two"
            )
        if not tree.body:
            message = "a function over objects takes no prototype"
            self.scope.error(message, tree.name.span, "define it before its first use")
        # Like any function, it sees what is above it, and not what is above its calls.
        self.scope = self.scope.as_it_stands()

    def _name_of(self, parameter: Tree) -> str:
        match parameter.children:
            case [Tree(_, []), _, Tree(_, [Word() as name, Tree(_, []), None, None])]:
                return name
        message = "an object parameter has a name, and no qualifier, length or default"
        self.scope.error(message, first_span(parameter), "write `object m`")
        return "m"

    def copy_for(self, objects: Sequence[n.Object], caller: Scope, call: Span) -> Signature:
        key = tuple(objects)
        if key not in self._copies:
            if len(self._copies) >= MAX_COPIES or caller.copy_depth >= _MAX_DEPTH:
                raise TooLargeError(
                    f"'{self.tree.name}' needs more than the limit of {MAX_COPIES:,} copies, or"
                    f" of {_MAX_DEPTH} calls within one another",
                    call,
                    "pass it fewer different objects",
                )
            self._add_copy(key, self._scope_with(objects, caller.copy_depth + 1), call)
        return self._copies[key]

    def _scope_with(self, objects: Sequence[n.Object], depth: int) -> Scope:
        scope = self.scope.as_it_stands()
        for name, object_ in zip(self.object_names, objects, strict=True):
            scope.top_level.update({name: object_, **sizes_by_name(name, object_)})
        scope.copy_depth = depth
        return scope

    def _add_copy(self, objects: tuple[n.Object, ...], scope: Scope, call: Span) -> None:
        name = "_".join([self.tree.name, *(each.name for each in objects)])
        symbol = replace(self.head.symbol, name=name)
        head = functions.Head(symbol, tuple(replace(each) for each in self.head.parameters))
        self._copies[objects] = head.signature  # already, so that recursion ends, and is reported
        if self.tree.body:
            tree = self.tree._replace(body=tree_called_at(self.tree.body, call))
            self.defined[symbol] = functions.definition(Statements(scope), head, tree)
