"""Gives integer arithmetic that is repeated a name, so that the shader reads as a person's would.

    f(i / 8 * n); g(i / 8 * n + 1);   →   int offset = i / 8 * n; f(offset); g(offset + 1);

Drivers merge such values themselves, so this changes no speed.
"""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import replace

from shaderc_tool.analysis.effects import is_speculable, own_effects
from shaderc_tool.ir import build
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.types import INT, UINT
from shaderc_tool.ir.walk import map_bodies, map_children
from shaderc_tool.passes.context import Context

_LEAST_OPERATIONS = 2  # less reads better in place than by name
_INTEGER_FUNCTIONS = ("min", "max", "clamp", "abs")


class _Value:
    """Some arithmetic, from its first use to the end of that block."""

    def __init__(self, first_user: n.Statement) -> None:
        self.first_user = first_user
        self.uses = 1
        self.name: n.Expr | None = None


def name_repeated_indices(kernel: n.Kernel, _: Context) -> n.Kernel:
    written = own_effects(kernel).writes

    def named(body: n.Body, _: n.Function | None) -> n.Body:
        finder = _Finder(written)
        finder.body(body, {})
        return _Namer(finder).body(body) if finder.users else body

    return map_bodies(kernel, named)


class _Finder:
    def __init__(self, written: set[n.Symbol | n.Object]) -> None:
        self.written = written
        self.found: dict[n.Statement, list[tuple[n.Expr, _Value]]] = {}  # in each one's own head
        self.users: set[n.Statement] = set()  # of a value that is repeated
        self._numbers: dict[Hashable, int] = {}
        self._keys: dict[n.Expr, tuple[int, int] | None] = {}

    def body(self, body: n.Body, outer: dict[int, _Value]) -> None:
        known = dict(outer)
        for node in body:
            if isinstance(node, n.Case):
                known = dict(outer)  # a jump to here passes the declarations before it
            elif node in self.found:
                self.found[node] = []  # it stands in several places, and so stays as it is
            elif isinstance(node, n.Loop):
                self.body(node.body, known)
            elif not (isinstance(node, n.Declare) and node.symbol.constant):
                self.found[node] = []
                for part in (getattr(node, name) for name in node.parts):
                    if isinstance(part, tuple):
                        self.body(part, known)
                    elif part:
                        self._visit(part, node, known)

    def _visit(self, node: n.Expr, user: n.Statement, known: dict[int, _Value]) -> None:
        if node.type in (INT, UINT) and (key := self._key(node)):
            number, operations = key
            if operations < _LEAST_OPERATIONS:
                return
            if value := known.get(number):
                value.uses += 1
                self.found[user].append((node, value))
                self.users.update((user, value.first_user))
                return
            if is_speculable(node):
                known[number] = _Value(user)
                self.found[user].append((node, known[number]))
        for child in node.children:
            self._visit(child, user, known)

    def _key(self, node: n.Expr) -> tuple[int, int] | None:
        """A number that equal expressions share, and their operations. None if it may change."""
        if node not in self._keys:
            self._keys[node] = self._new_key(node)
        return self._keys[node]

    def _new_key(self, node: n.Expr) -> tuple[int, int] | None:
        operations = 0
        label: object
        if isinstance(node, n.Name) and node.symbol not in self.written:
            label = node.symbol
        elif isinstance(node, n.Literal):
            label = node.value
        elif isinstance(node, n.Field | n.Construct):
            label = getattr(node, "name", "")
        elif isinstance(node, n.Binary):
            label, operations = node.op, 1
        elif isinstance(node, n.Call) and node.name in _INTEGER_FUNCTIONS and not node.callees:
            label, operations = node.name, 1
        else:
            return None
        numbers = []
        for child in node.children:
            if not (key := self._key(child)):
                return None
            numbers.append(key[0])
            operations += key[1]
        whole = label, node.type, node.precision, *numbers
        return self._numbers.setdefault(whole, len(self._numbers)), operations


class _Namer:
    def __init__(self, finder: _Finder) -> None:
        self.finder = finder
        self.written = finder.written

    def body(self, body: n.Body) -> n.Body:
        output: list[n.Statement] = []
        for node in body:
            if node in self.finder.users:
                node = self._head(node, output)
            bodies = {
                name: changed
                for name in node.parts
                if isinstance(part := getattr(node, name), tuple)
                and (changed := self.body(part)) != part
            }
            output.append(replace(node, **bodies) if bodies else node)  # type: ignore[arg-type]
        return tuple(output)

    def _head(self, statement: n.Statement, before: list[n.Statement]) -> n.Statement:
        values = {node: value for node, value in self.finder.found[statement] if value.uses > 1}

        def named(node: n.Node) -> n.Node:
            if not isinstance(node, n.Expr):
                return node
            value = values.get(node)
            if value and value.name:
                return value.name
            changed = map_children(node, named)
            if value and value.first_user is statement:
                if self._is_its_value(statement, node):
                    value.name = build.expr(statement.symbol)  # type: ignore[attr-defined]
                    return changed
                changed = value.name = build.saved("offset", changed, before)
            return changed

        return map_children(statement, named)

    def _is_its_value(self, statement: n.Statement, node: n.Expr) -> bool:
        """Whether the statement gives it a name already."""
        if not isinstance(statement, n.Declare) or statement.value is not node:
            return False
        return statement.symbol not in self.written and statement.symbol.precision == node.precision
