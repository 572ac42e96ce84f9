"""Finds along which axes of `gid` each variable of a flattened kernel may differ."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from shaderc_tool.analysis import once
from shaderc_tool.analysis.effects import Effects, effects_of, own_effects
from shaderc_tool.ir import build
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.intrinsics import GID
from shaderc_tool.ir.walk import declared_by

Axes = int  # a bit for each of x, y and z
ALL_AXES = 0b111


def has_outside_effects(effects: Effects) -> bool:
    return any(isinstance(place, n.Object) for place in effects.writes) or effects.is_opaque


@once
def variables_set_by(statement: n.Statement) -> list[n.Symbol]:
    """Those that it declares or assigns."""
    assigned = [place for place in own_effects(statement).writes if isinstance(place, n.Symbol)]
    return _declared_in(statement) + assigned


@once
def _declared_in(statement: n.Statement) -> list[n.Symbol]:
    found = [symbol] if (symbol := declared_by(statement)) else []
    for child in statement.children:
        if isinstance(child, n.Statement):
            found += _declared_in(child)
    return found


@once
def variance_in(kernel: n.Kernel) -> Variance:
    return Variance(kernel)


class _Sources(NamedTuple):
    """What some code depends on."""

    axes: Axes  # outright, and not through a variable
    variables: set[n.Symbol]


class Variance:
    def __init__(self, kernel: n.Kernel) -> None:
        self.written = effects_of(kernel).writes
        self.axes: dict[n.Symbol, Axes] = defaultdict(int)
        # How many conditions surround each variable's declaration, its own loop's included.
        self.depth: dict[n.Symbol, int] = {}
        self._flows: dict[n.Symbol, set[n.Symbol]] = defaultdict(set)
        self._scan(kernel.body, ())
        pending = list(self.axes)
        while pending:
            for target in self._flows[source := pending.pop()]:
                if self.axes[source] & ~self.axes[target]:
                    self.axes[target] |= self.axes[source]
                    pending.append(target)

    def _sources(self, roots: Iterable[n.Node]) -> _Sources:
        axes, variables, pending = 0, set(), list(roots)
        while pending:
            node = pending.pop()
            if isinstance(node, n.Name):
                variables.add(node.symbol)
                if node.symbol is GID:
                    axes = ALL_AXES
            elif isinstance(node, n.Field) and node.name == build.LENGTH:
                continue
            elif isinstance(node, n.Field) and getattr(node.base, "symbol", None) is GID:
                for position in build.swizzle_positions(node.name) or ():
                    axes |= 1 << position
            else:
                if isinstance(node, n.Access) and node.object in self.written:
                    axes = ALL_AXES  # a cell may read back what it alone has written
                pending += node.children
        return _Sources(axes, variables)

    def of(self, *roots: n.Node) -> Axes:
        axes, variables = self._sources(roots)
        for variable in variables:
            axes |= self.axes[variable]
        return axes

    def _scan(self, body: n.Body, conditions: tuple[_Sources, ...]) -> None:
        for node in body:
            if isinstance(node, n.Block):
                self._scan(node.body, conditions)
            elif isinstance(node, n.If):
                inner = *conditions, self._sources([node.condition])
                self._scan(node.then + node.otherwise, inner)
            elif isinstance(node, n.For | n.Loop):
                loop = build.as_loop(node)
                self._scan(loop.start, conditions)
                # A cell that has left the loop has no more use for its counter.
                for counter in filter(None, map(declared_by, loop.start)):
                    self.depth[counter] = len(conditions) + 1
                inner = *conditions, self._sources([loop.condition])
                self._scan(loop.body + loop.step, inner)
            else:
                self._statement(node, conditions)

    def _statement(self, node: n.Statement, conditions: tuple[_Sources, ...]) -> None:
        """It is copied as a whole, so all that it assigns varies alike."""
        targets = variables_set_by(node)
        depth = min((self.depth.setdefault(t, len(conditions)) for t in targets), default=0)
        axes, sources = self._sources([node])
        # A condition matters only if the variable outlives it.
        for condition in conditions[depth:]:
            axes |= condition.axes
            sources |= condition.variables
        if has_outside_effects(own_effects(node)):
            axes = ALL_AXES
        for target in targets:
            self.axes[target] |= axes
            for source in (*sources, *targets):
                self._flows[source].add(target)
