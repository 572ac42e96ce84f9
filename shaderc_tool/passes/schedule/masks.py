"""Which cells of a tile are running."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import reduce
from operator import or_
from typing import NamedTuple

from shaderc_tool.analysis.variance import Axes
from shaderc_tool.ir import build
from shaderc_tool.ir import nodes as n
from shaderc_tool.passes.schedule import Cell, Tile

ALWAYS = build.expr(True)


def project(cell: Cell, axes: Axes) -> Cell:
    """The first cell that agrees with this one along these axes."""
    return tuple(place if axes >> axis & 1 else 0 for axis, place in enumerate(cell))


def label(name: str, cell: Cell, axes: Axes) -> str:
    return name + "".join(f"_{'xyz'[axis]}{cell[axis]}" for axis in range(3) if axes >> axis & 1)


class Factor(NamedTuple):
    """A condition, by the cells of its axes."""

    axes: Axes
    values: Mapping[Cell, n.Expr]
    holds_somewhere: bool = False

    def at(self, cell: Cell) -> n.Expr:
        return self.values[project(cell, self.axes)]


class Mask(NamedTuple):
    """A cell runs where all factors hold. They share no axis, so each can be reduced alone."""

    factors: tuple[Factor, ...] = ()
    depth: int = 0  # how many conditions surround the last one that varied

    def guard(self, cell: Cell, axes: Axes) -> list[n.Expr]:
        """The tests for "some cell runs that agrees with `cell` along these axes"."""
        tests = []
        for factor in self.factors:
            if (shared := factor.axes & axes) or not factor.holds_somewhere:
                due = project(cell, shared)
                options = [v for at, v in factor.values.items() if project(at, shared) == due]
                if ALWAYS not in options:
                    tests.append(build.chain("||", options))
        return tests

    def all_run(self) -> n.Expr:
        return build.chain("&&", [v for factor in self.factors for v in factor.values.values()])

    def with_some_running(self) -> Mask:
        return self._replace(factors=tuple(f._replace(holds_somewhere=True) for f in self.factors))

    def narrowed(
        self, tile: Tile, axes: Axes, depth: int, test: Callable[[Cell, Axes, list[n.Expr]], n.Expr]
    ) -> Mask:
        """With one more condition. `test` gets a cell's earlier tests, and gives the joint one."""
        merged = [factor for factor in self.factors if factor.axes & axes]
        axes = reduce(or_, (factor.axes for factor in merged), axes)
        values = {
            cell: test(cell, axes, [f.at(cell) for f in merged if f.at(cell) is not ALWAYS])
            for cell in tile.cells(axes)
        }
        kept = [factor for factor in self.factors if not factor.axes & axes]
        return Mask((*kept, Factor(axes, values)), depth)
