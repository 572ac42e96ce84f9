"""Gives integer arithmetic that is repeated a name, so that the shader reads as a person's would.

    f(i / 8 * n); g(i / 8 * n + 1);   →   int offset = i / 8 * n; f(offset); g(offset + 1);

Drivers merge such values themselves, so this changes no speed.
"""

from __future__ import annotations

from collections.abc import Hashable, Set
from dataclasses import replace
from typing import Any, NamedTuple

from shaderc_tool.analysis.effects import may_fault, own_effects
from shaderc_tool.ir import build
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.places import Place
from shaderc_tool.ir.types import INT, UINT
from shaderc_tool.ir.walk import map_bodies, map_children
from shaderc_tool.passes.context import Context

_LEAST_OPERATIONS = 2  # less reads better in place than by name
_INTEGER_FUNCTIONS = ("min", "max", "clamp", "abs")


def name_repeated_indices(kernel: n.Kernel, _: Context) -> n.Kernel:
    formulas = _Formulas(own_effects(kernel).writes)

    def named(body: n.Body, _: n.Function | None) -> n.Body:
        # A dry run finds which values come again.
        dry_run = _Sweep(formulas, to_name=set())
        dry_run.body(body, {})
        return _Sweep(formulas, dry_run.repeated).body(body, {}) if dry_run.repeated else body

    return map_bodies(kernel, named)


class _Formula(NamedTuple):
    number: int  # which equal expressions share
    operations: int
    is_speculable: bool


class _Formulas:
    """Tells which expressions are the same arithmetic on variables that never change."""

    def __init__(self, written: Set[Place]) -> None:
        self.written = written
        self._numbers: dict[Hashable, int] = {}
        self._known: dict[n.Expr, _Formula | None] = {}

    def of(self, node: n.Expr) -> _Formula | None:
        if node not in self._known:
            self._known[node] = self._new(node)
        return self._known[node]

    def _new(self, node: n.Expr) -> _Formula | None:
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
        numbers, is_harmless = [], not may_fault(node)
        for child in node.children:
            if not (part := self.of(child)):
                return None
            numbers.append(part.number)
            operations += part.operations
            is_harmless = is_harmless and part.is_speculable
        whole = label, node.type, node.precision, *numbers
        number = self._numbers.setdefault(whole, len(self._numbers))
        return _Formula(number, operations, is_harmless)


class _Value(NamedTuple):
    """A formula, from its first use to the end of that block."""

    serial: int  # in order of first use, and so the same in each sweep
    name: n.Expr | None


Scope = dict[int, _Value]  # by the formula's number


class _Site(NamedTuple):
    """Where an expression stands."""

    statement: n.Statement
    scope: Scope
    before: list[n.Statement]  # takes the declarations that go in front of the statement
    is_sure: bool  # whether it is evaluated each time that the statement runs


class _Sweep:
    """Names the values with these serial numbers, and notes which values are repeated."""

    def __init__(self, formulas: _Formulas, to_name: Set[int]) -> None:
        self.formulas = formulas
        self.to_name = to_name
        self.repeated: set[int] = set()
        self.count = 0

    def body(self, body: n.Body, outer: Scope) -> n.Body:
        scope = dict(outer)
        output: list[n.Statement] = []
        for node in body:
            if isinstance(node, n.Case):
                scope = dict(outer)  # a jump to here passes the declarations before it
            elif not (isinstance(node, n.Declare) and node.symbol.constant):
                node = self._statement(node, scope, output)
            output.append(node)
        return tuple(output)

    def _statement(self, node: n.Statement, scope: Scope, before: list[n.Statement]) -> n.Statement:
        changes: dict[str, Any] = {}
        # The head of a `Loop` has no room for declarations.
        for name in ("body",) if isinstance(node, n.Loop) else node.parts:
            if part := getattr(node, name):
                if isinstance(part, tuple):
                    changed: object = self.body(part, scope)
                else:
                    changed = self._expr(part, _Site(node, scope, before, is_sure=name != "step"))
                if changed != part:
                    changes[name] = changed
        return replace(node, **changes) if changes else node

    def _expr(self, node: n.Expr, site: _Site) -> n.Expr:
        formula = self.formulas.of(node) if node.type in (INT, UINT) else None
        if formula and formula.operations < _LEAST_OPERATIONS:
            return node
        if formula and (value := site.scope.get(formula.number)):
            self.repeated.add(value.serial)
            return value.name or node
        inside = site._replace(is_sure=False) if _may_skip_an_operand(node) else site
        changed = map_children(node, lambda child: self._expr(child, inside))
        if formula and (site.is_sure or formula.is_speculable):
            self.count += 1
            name = None
            if self.count in self.to_name and not (name := self._own_name(node, site.statement)):
                changed = name = build.saved("offset", changed, site.before)
            site.scope[formula.number] = _Value(self.count, name)
        return changed

    def _own_name(self, node: n.Expr, statement: n.Statement) -> n.Expr | None:
        """The variable that holds the value already, if the statement declares one."""
        if not isinstance(statement, n.Declare) or statement.value is not node:
            return None
        variable = statement.symbol
        if variable in self.formulas.written or variable.precision != node.precision:
            return None
        return build.expr(variable)


def _may_skip_an_operand(node: n.Expr) -> bool:
    if isinstance(node, n.Binary):
        return node.op in ("&&", "||")
    return isinstance(node, n.Select) or (isinstance(node, n.Access) and node.only_if is not None)
