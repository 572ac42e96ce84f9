"""Finds along which axes of `gid` each variable of a flattened kernel may differ."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable

from shaderc_tool.analysis.effects import Analysis, Effects
from shaderc_tool.ir import build
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.intrinsics import GID
from shaderc_tool.ir.walk import children, walk

Axes = int  # a bit for each of x, y and z
ALL_AXES = 0b111


def has_outside_effects(effects: Effects) -> bool:
    return effects.is_opaque or any(isinstance(place, n.Object) for place in effects.writes)


class Variance:
    def __init__(self, kernel: n.Kernel) -> None:
        self.analysis = Analysis(kernel.functions)
        self.written = self.analysis.of(*kernel.body).writes
        self.axes: dict[n.Symbol, Axes] = defaultdict(int)
        # The conditions around each variable's declaration; those of its own loop included.
        self.depth: dict[n.Symbol, int] = {}
        self._flows: dict[n.Symbol, set[n.Symbol]] = defaultdict(set)
        self._scan(kernel.body, ())
        pending = list(self.axes)
        while pending:
            for target in self._flows[source := pending.pop()]:
                if self.axes[source] & ~self.axes[target]:
                    self.axes[target] |= self.axes[source]
                    pending.append(target)

    def _sources(self, roots: Iterable[n.Node]) -> tuple[Axes, set[n.Symbol]]:
        """The axes that the nodes depend on outright, and the variables that they mention."""
        axes, variables, pending = 0, set(), list(roots)
        while pending:
            match node := pending.pop():
                case n.Field(n.Name(symbol), name) if symbol is GID:
                    axes |= sum({1 << p for p in build.swizzle_positions(name) or ()})
                case n.Name(symbol):
                    axes |= ALL_AXES * (symbol is GID)
                    variables.add(symbol)
                case _:
                    # A cell may read back what it alone has written.
                    axes |= ALL_AXES * (isinstance(node, n.Access) and node.object in self.written)
                    pending += children(node)
        return axes, variables

    def of(self, *roots: n.Node) -> Axes:
        axes, variables = self._sources(roots)
        for variable in variables:
            axes |= self.axes[variable]
        return axes

    def targets(self, statement: n.Node) -> list[n.Symbol]:
        """The variables that it declares or assigns."""
        declared = [node.symbol for node in walk(statement) if isinstance(node, n.Declare)]
        writes = self.analysis.of(statement).writes
        return declared + [place for place in writes if isinstance(place, n.Symbol)]

    def _scan(self, body: n.Body, conditions: tuple[n.Expr, ...]) -> None:
        for node in body:
            match node:
                case n.Block(inner):
                    self._scan(inner, conditions)
                case n.If(condition, then, otherwise):
                    self._scan(then + otherwise, (*conditions, condition))
                case n.Loop(start, condition, step, inner):
                    self._scan(start, conditions)
                    # A cell that has left the loop has no more use for its counter.
                    self.depth |= {
                        d.symbol: len(conditions) + 1 for d in start if isinstance(d, n.Declare)
                    }
                    self._scan(
                        (*inner, n.Evaluate(step)) if step else inner, (*conditions, condition)
                    )
                case _:
                    self._statement(node, conditions)

    def _statement(self, node: n.Statement, conditions: tuple[n.Expr, ...]) -> None:
        """It is copied as a whole, so all that it assigns varies alike."""
        targets = self.targets(node)
        depth = min((self.depth.setdefault(t, len(conditions)) for t in targets), default=0)
        # A condition matters only if the variable outlives it.
        axes, sources = self._sources([node, *conditions[depth:]])
        axes |= ALL_AXES * has_outside_effects(self.analysis.of(node))
        for target in targets:
            self.axes[target] |= axes
            for source in (*sources, *targets):
                self._flows[source].add(target)
