"""Predicts what a tile saves, from which loads and operations its cells would share."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping
from math import prod

from shaderc_tool.analysis.variance import ALL_AXES, Axes, Variance
from shaderc_tool.ir import build
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.constants import Values, evaluate
from shaderc_tool.ir.types import Array, Numeric, Struct, Type, base_of
from shaderc_tool.ir.walk import children, walk
from shaderc_tool.passes.schedule.cells import Tile

_UNKNOWN_ROUNDS = 8
_BRANCH_COST = 4  # like the `?:` on a vec4 that could stand in its place


def _registers(type_: Type) -> int:
    if isinstance(type_, Array):
        return (build.part_count(type_) or 64) * _registers(type_.element)
    if isinstance(type_, Struct):
        return sum(_registers(member.type) for member in type_.members.values())
    return type_.components if isinstance(type_, Numeric) else 4


def _rounds(loop: n.Loop, values: Values) -> float:
    match loop.start, loop.condition:
        case [n.Declare(_, n.Expr() as first), *_], n.Binary("<" | "<=" as op, n.Name(), last):
            step = loop.step.value if isinstance(loop.step, n.Assign) else build.expr(1)
            start, end, stride = (evaluate(part, values) for part in (first, last, step))
            if isinstance(start, int) and isinstance(end, int) and stride:
                return float(max(1, (end + (op == "<=") - start) / stride))
    return _UNKNOWN_ROUNDS


class Reuse:
    """One cell's work in a flattened kernel, by the axes that each part of it varies on."""

    def __init__(self, kernel: n.Kernel, values: Values) -> None:
        self.variance = Variance(kernel)
        self.values = values
        self.accesses: dict[Axes, float] = defaultdict(float)
        self.words: dict[Axes, float] = defaultdict(float)
        self.operations: dict[Axes, float] = defaultdict(float)
        self.registers: dict[Axes, float] = defaultdict(float)  # held across a loop
        self.most_rounds = 1.0  # of any statement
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
            self.registers[self.variance.axes[symbol]] += _registers(symbol.type)

    def _visit(self, node: n.Node, weight: float) -> Axes:
        if isinstance(node, n.Loop):
            weight *= _rounds(node, self.values)
            self.most_rounds = max(self.most_rounds, weight)
            self.loop_axes |= self.variance.of(node.condition)
            self._carried |= self._declared & self.variance.analysis.of(node).touches
        elif isinstance(node, n.Declare):
            self._declared.add(node.symbol)
        if isinstance(node, n.Name) or (
            isinstance(node, n.Field) and isinstance(node.base, n.Name)
        ):
            return self.variance.of(node)
        axes = 0
        for child in children(node):
            axes |= self._visit(child, weight)
        if isinstance(node, n.Access):
            axes |= ALL_AXES * (node.object in self.variance.written)
            self.accesses[axes] += weight
            self.words[axes] += weight * _registers(node.type)
        elif isinstance(node, n.Call | n.Binary | n.Select):
            self.operations[axes] += weight * self._cost(node)
        elif isinstance(node, n.If):
            self.operations[axes] += weight * _BRANCH_COST
        return axes

    def _cost(self, node: n.Call | n.Binary | n.Select) -> float:
        if isinstance(node, n.Call):
            width = max((_registers(argument.type) for argument in node.arguments), default=1)
            return sum(map(self._function_costs.__getitem__, node.callees)) or width
        # Additions mostly fuse with multiplications, and index arithmetic with addressing.
        is_cheap = base_of(node.type) != "float" or getattr(node, "op", "") in ("+", "-")
        return _registers(node.type) * (0.25 if is_cheap else 1)


def words_per_round(kernel: n.Kernel) -> int:
    """The most that one loop's own body loads or stores."""
    return max(
        (
            sum(_registers(node.type) for node in walk(loop) if isinstance(node, n.Access))
            for loop in walk(kernel)
            if isinstance(loop, n.Loop)
        ),
        default=0,
    )


def per_tile(amounts: Mapping[Axes, float], tile: Tile) -> float:
    return sum(
        amount * prod(side for axis, side in enumerate(tile.size) if axes >> axis & 1)
        for axes, amount in amounts.items()
    )
