"""Finds loads that are contiguous along other axes of the grid than the stores are.

    kernel k[C, R, P] { $o[gid.zyx] = $a[gid]$; }   →   stores along P; loads along C, then R

The grid is taken apart as the kernel does, so its own axes do not matter.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from math import prod
from typing import NamedTuple

from shaderc_tool.analysis.effects import effects_of, own_effects
from shaderc_tool.analysis.nests import is_storable
from shaderc_tool.analysis.strides import probed_stride
from shaderc_tool.ir import build
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.constants import evaluate
from shaderc_tool.ir.types import INT
from shaderc_tool.ir.walk import declared_by, is_same, statements, substitute, walk
from shaderc_tool.passes.context import Context
from shaderc_tool.passes.digits import Digit, Digits

_MOST_NODES = 200  # in the formula of a variable
_LEAST_STRIDE = 8  # below it, neighbours share lines of the cache anyway
_SHORT, _NARROW = 64, 32  # cells: a side that wastes part of a square, and one that fills none

Strides = dict[Digit, int]
Known = dict[n.Symbol, n.Expr]
Guards = tuple[n.Expr, ...]


class Formula(NamedTuple):
    """An access in terms of the digits and the parameters alone."""

    access: n.Access
    guards: Guards  # under which a cell makes it


class Side(NamedTuple):
    """Digits along which an access is contiguous, the fastest first."""

    digits: list[Digit]
    length: int  # at the expected sizes
    runs_on: bool  # whether memory continues along the other side, as from channels to pixels


class Crossing(NamedTuple):
    grid: Digits
    stored: Side
    loaded: Side
    loads: dict[n.Access, Formula]  # those in `grid.kernel` that run along that side


class _Speller:
    """Follows code without loops, and knows the variables that hold a formula at each point."""

    def __init__(self, kernel: n.Kernel) -> None:
        self.unknown = effects_of(kernel).writes | set(map(declared_by, statements(*kernel.body)))
        self.known: Known = {}

    def accesses_in(self, node: n.Node, guards: Guards) -> Iterator[tuple[n.Access, Formula]]:
        if isinstance(node, n.Access):
            if self._is_formula(*(spelled_out := substitute(node, self.known)).indices):
                yield node, Formula(spelled_out, guards)
        elif isinstance(node, n.If | n.Select):
            yield from self.accesses_in(node.children[0], guards)
            if self._is_formula(test := substitute(node.condition, self.known)):
                yield from self._in_branches(node, test, guards)
            else:
                self._forget_writes(node)
        elif isinstance(node, n.Binary) and node.op in ("&&", "||"):
            yield from self.accesses_in(node.left, guards)
        elif isinstance(node, n.Expr | n.Block | n.Declare | n.Assign):
            for child in node.children:
                yield from self.accesses_in(child, guards)
        match node:
            case n.Declare(symbol, n.Expr() as value):
                self._define(symbol, substitute(value, self.known))
            case n.Assign(n.Name(symbol)) if symbol.type == INT:
                self._define(symbol, substitute(build.new_value(node), self.known))
            case n.Statement() if not isinstance(node, n.If | n.Block):
                self._forget_writes(node)

    def _in_branches(
        self, node: n.If | n.Select, test: n.Expr, guards: Guards
    ) -> Iterator[tuple[n.Access, Formula]]:
        """After `if (c) t += 1;`, the formula of `t` is `c ? t + 1 : t`."""
        before, outcomes = self.known, []
        for branch, holds in (node.then, test), (node.otherwise, build.negation(test)):
            self.known = dict(before)
            for part in branch if isinstance(branch, tuple) else [branch]:
                yield from self.accesses_in(part, (*guards, holds))
            outcomes.append(self.known)
        (then, otherwise), self.known = outcomes, {}
        for symbol, value in then.items():
            if other := otherwise.get(symbol):
                self._define(symbol, value if value is other else build.select(test, value, other))

    def _define(self, symbol: n.Symbol, value: n.Expr) -> None:
        self.known.pop(symbol, None)
        if own_effects(value).size <= _MOST_NODES and not build.may_round(value, symbol):
            self.known[symbol] = value

    def _forget_writes(self, node: n.Node) -> None:
        written = own_effects(node).writes
        self.known = {name: value for name, value in self.known.items() if name not in written}

    def _is_formula(self, *nodes: n.Expr) -> bool:
        reads = own_effects(*nodes).reads
        return not any(isinstance(place, n.Object) or place in self.unknown for place in reads)


def _formulas(kernel: n.Kernel) -> dict[n.Access, Formula]:
    found = list(_Speller(kernel).accesses_in(n.Block(kernel.body), ()))
    formulas, places = dict(found), Counter(walk(*kernel.body))
    # A node that stands in several places may have other guards, or other indices, in each.
    alike = Counter(
        access
        for access, formula in found
        if not formula.guards
        and all(map(is_same, formula.access.indices, formulas[access].access.indices))
    )
    return {
        access: formula
        for access, formula in formulas.items()
        if places[access] in (1, alike[access])
    }


def _unit_of(strides: Strides) -> Digit | None:
    return next((digit for digit, stride in strides.items() if stride == 1), None)


def crossing_of(kernel: n.Kernel, context: Context) -> Crossing | None:
    """For a flattened kernel."""
    effects = effects_of(kernel)
    is_one_row = len(kernel.grid) < 2 and effects.names.isdisjoint("/%")
    if is_one_row or effects.loops or effects.atomics or effects.touches & context.textures:
        return None
    grid = Digits(kernel)
    extents = {digit: evaluate(digit.extent, context.values) or 1 for digit in grid.all}
    middle = {**context.values, **{digit.symbol: size // 2 for digit, size in extents.items()}}
    formulas = _formulas(grid.kernel)

    def strides_of(access: n.Access) -> Strides:
        position = build.linear_index(formulas[access].access, access.object.size)
        return {digit: probed_stride(position, digit.symbol, middle) for digit in grid.all}

    stores = [strides_of(access) for access in formulas if access.object in effects.writes]
    units = set(map(_unit_of, stores))
    if len(units) != 1 or not (along_stores := units.pop()):
        return None
    crossed = {
        access: own
        for access in formulas
        if is_storable(access.type)
        and (unit := _unit_of(own := strides_of(access)))
        and own[along_stores] >= max(min(_LEAST_STRIDE, extents[unit]), 2)
    }
    if not crossed:
        return None
    first = next(iter(crossed.values()))
    loads = {a: formulas[a] for a, own in crossed.items() if _unit_of(own) == _unit_of(first)}
    stored, loaded = _sides((stores[0], first), extents)
    return Crossing(grid, stored, loaded, loads)


def _sides(accesses: tuple[Strides, Strides], extents: dict[Digit, int]) -> list[Side]:
    """A side that is too short takes the digits that continue it. The shorter has first choice."""
    runs = [[unit] for unit in map(_unit_of, accesses) if unit]

    def length(side: int) -> int:
        return prod(extents[digit] for digit in runs[side])

    order = sorted((0, 1), key=length)
    for side in order:
        makes_up_for_other = side == order[1] and length(1 - side) < _NARROW
        while length(side) < _SHORT or makes_up_for_other:
            free = (digit for digit in extents if digit not in runs[0] + runs[1])
            if not (following := [d for d in free if accesses[side][d] == length(side)]):
                break
            runs[side].append(following[0])
    return [
        Side(runs[side], length(side), accesses[side][runs[1 - side][0]] == length(side))
        for side in (0, 1)
    ]
