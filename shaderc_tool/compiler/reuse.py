"""Predicts what a tile saves, from which loads and operations its cells would share."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping
from math import prod

from shaderc_tool.analysis.effects import own_effects, touches_objects
from shaderc_tool.analysis.loops import round_count
from shaderc_tool.analysis.round_guesses import guessed_count
from shaderc_tool.analysis.variance import ALL_AXES, Axes, variance_in
from shaderc_tool.ir import build
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.constants import Values
from shaderc_tool.ir.types import base_of, words_of
from shaderc_tool.ir.walk import declared_by, statements, walk
from shaderc_tool.passes.schedule import Tile

_UNKNOWN_ROUNDS = 8
_BRANCH_COST = 4  # like the `?:` on a vec4 that could stand in its place


def _rounds(loop: n.For | n.Loop, kernel: n.Kernel, values: Values) -> int:
    if isinstance(loop, n.Loop):
        return _UNKNOWN_ROUNDS
    if (count := round_count(loop, values)) is None:
        return max(guessed_count(loop.counter, kernel, values) or 0, _UNKNOWN_ROUNDS)
    return max(count, 1)


class Reuse:
    """One cell's work in a flattened kernel, by the axes that each part of it varies on."""

    def __init__(self, kernel: n.Kernel, values: Values) -> None:
        self.variance = variance_in(kernel)
        self.kernel, self.values = kernel, values
        self.accesses: dict[Axes, float] = defaultdict(float)
        self.words: dict[Axes, float] = defaultdict(float)
        self.operations: dict[Axes, float] = defaultdict(float)
        self.guards: dict[Axes, float] = defaultdict(float)  # branches around accesses
        self.registers: dict[Axes, float] = defaultdict(float)  # held across a loop
        self.most_rounds = 1.0  # of any statement
        self.all_rounds = 0.0  # of all loops together
        self.loop_axes: Axes = 0  # along which cells loop for different lengths
        self._carried: set[n.Symbol] = set()
        self._declared: set[n.Symbol] = set()
        self._function_costs: dict[n.Symbol, float] = {}
        for function in kernel.functions:
            for statement in function.body:
                self._visit(statement, 1)
            self._function_costs[function.symbol] = sum(self.operations.values())
            self.operations.clear()
        for statement in kernel.body:
            self._visit(statement, 1)
        for symbol in self._carried:
            self.registers[self.variance.axes[symbol]] += words_of(symbol.type)

    @property
    def is_scalar(self) -> bool:
        """Whether each access that moves along x is of one word."""
        return all(self.words[axes] == count for axes, count in self.accesses.items() if axes & 1)

    def held_by(self, tile: Tile) -> float:
        """The words that it holds across its loops, and those that it loads in a round."""
        return per_tile(self.registers, tile) + per_tile(self.words, tile) / self.most_rounds

    def _visit(self, node: n.Node, weight: float) -> Axes:
        if isinstance(node, n.For | n.Loop):
            weight *= _rounds(node, self.kernel, self.values)
            self.most_rounds = max(self.most_rounds, weight)
            self.all_rounds += weight
            self.loop_axes |= self.variance.of(build.as_loop(node).condition)
            self._carried |= self._declared & own_effects(node).touches
        elif variable := declared_by(node):
            self._declared.add(variable)
        if isinstance(node, n.Name) or (
            isinstance(node, n.Field) and isinstance(node.base, n.Name)
        ):
            return self.variance.of(node)
        axes = 0
        for child in node.children:
            axes |= self._visit(child, weight)
        if isinstance(node, n.Load):
            if node.object in self.variance.written:
                axes = ALL_AXES
            self.accesses[axes] += weight
            self.words[axes] += weight * words_of(node.type)
        elif isinstance(node, n.Call | n.Binary | n.Select):
            self.operations[axes] += weight * self._cost(node)
        elif isinstance(node, n.Assign) and node.op:
            self.operations[axes] += weight * self._cost(build.new_value(node))
        elif isinstance(node, n.If):
            self.operations[axes] += weight * _BRANCH_COST
            if any(map(touches_objects, node.then + node.otherwise)):
                self.guards[self.variance.of(node.condition)] += weight
        return axes

    def _cost(self, node: n.Expr) -> float:
        if isinstance(node, n.Call):
            width = max((words_of(argument.type) for argument in node.arguments), default=1)
            return sum(map(self._function_costs.__getitem__, node.callees)) or width
        # Additions mostly fuse with multiplications, and index arithmetic with addressing.
        is_cheap = base_of(node.type) != "float" or getattr(node, "op", "") in ("+", "-")
        return words_of(node.type) * (0.25 if is_cheap else 1)


def words_per_round(kernel: n.Kernel) -> int:
    """The most that one loop's own body loads or stores."""
    return max(
        (
            sum(words_of(node.type) for node in walk(loop) if isinstance(node, n.Load))
            for loop in statements(kernel)
            if isinstance(loop, n.For | n.Loop)
        ),
        default=0,
    )


def per_tile(amounts: Mapping[Axes, float], tile: Tile) -> float:
    return sum(
        amount * prod(side for axis, side in enumerate(tile.size) if axes >> axis & 1)
        for axes, amount in amounts.items()
    )
