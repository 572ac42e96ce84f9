"""What an invocation loads of one side's matrix, for each batch of rounds.

A share is the fewest cells and rounds whose entries fill strips of eight halves. Its strips run
along the lines or across them, whichever takes fewer loads. Halves that lie side by side in memory
are loaded together, and their bits are only moved. So the share of a plain matrix is one load.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from itertools import product
from math import gcd
from typing import Any, NamedTuple

from shaderc_tool.analysis.effects import own_effects
from shaderc_tool.analysis.nests import Nest
from shaderc_tool.analysis.numbering import Polynomial, base_and_offset
from shaderc_tool.analysis.ranges import ranges_in
from shaderc_tool.ir import build
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.types import FLOAT, INT
from shaderc_tool.ir.walk import map_children
from shaderc_tool.passes.context import Context
from shaderc_tool.passes.schedule import groups
from shaderc_tool.passes.schedule.block_layout import multiple
from shaderc_tool.passes.schedule.matrices import halves
from shaderc_tool.passes.schedule.matrices.addresses import (
    Addresses,
    common_factor,
    with_wrapping_hidden,
)
from shaderc_tool.passes.schedule.matrices.factors import Factored, Part
from shaderc_tool.passes.schedule.matrices.halves import PAIR, STRIP

_MOVE_COST = 0.25  # of joining two halves, against a load


class Half(NamedTuple):
    """One in memory. Those with the same base lie at known distances from each other."""

    object: n.Object
    base: Polynomial
    offset: int


class Slot(NamedTuple):
    """An entry for one cell and round. Its loads have become variables."""

    test: n.Symbol | None
    value: n.Expr
    part: Part
    line: int  # among those of the share's cells
    turn: int  # among the share's rounds


class Strip(NamedTuple):
    """Where it lies from the share's first one: in rows of shared memory, and in strips."""

    row: int
    column: int
    slots: list[Slot]


class Share:
    """Its formulas are in `place` and `step`, which count shares along the side and the rounds."""

    def __init__(
        self, factored: Factored, axis: int, nest: Nest, z: n.Expr, context: Context, across: bool
    ) -> None:
        self.axis = axis
        self.is_across = across  # whether a strip holds one entry of eight lines
        self.context = context
        self.contraction = factored.contraction
        self.lines, self.depth = factored.lines[axis], factored.depth
        self.cells = STRIP // gcd(STRIP, len(self.lines)) if across else 1
        self.rounds = 1 if across else STRIP // gcd(STRIP, self.depth)
        self.has_whole_rounds = groups.divides(self.rounds, nest.rounds)  # all in the loop, or none
        self.place, self.step = build.local("place", INT), build.local("step", INT)
        naturals = self.place, self.step, *sorted(self.contraction.kernel.sizes, key=_name_of)
        self.addresses = Addresses(naturals, self.step)
        self.strays: set[n.Object] = set()  # those whose loads may leave them, even for true cells
        self.halves: dict[n.Symbol, Half] = {}
        self.other_loads: dict[n.Symbol, n.Expr] = {}  # that change with the rounds
        self.tests: dict[n.Symbol, n.Expr] = {}
        self._names: dict[object, n.Symbol] = {}
        self.strips = self._strips(dict(self._slots(nest, z)))

    def _slots(self, nest: Nest, z: n.Expr) -> Iterator[tuple[tuple[int, int], Slot]]:
        """By their lines, and their places along those."""
        parts = [p for line in self.lines for e in line.entries for p in (e.value, *e.guards)]
        ranges = ranges_in(self.contraction.kernel)
        formulas = {part: with_wrapping_hidden(part, ranges) for part in parts}
        self._find_strays(*formulas.values())
        for cell, turn in product(range(self.cells), range(self.rounds)):
            along = multiple(build.expr(self.place), self.cells, cell)
            counters = nest.counters_at(multiple(build.expr(self.step), self.rounds, turn))
            for number, line in enumerate(self.lines, cell * len(self.lines)):
                for at, (guards, value) in enumerate(line.entries, turn * self.depth):
                    value, *tests = (
                        self._without_loads(groups.at_cell(formula, [along, along, z], counters))
                        for formula in (formulas[part] for part in (value, *guards))
                    )
                    test = self._test(tests) if tests else None
                    yield (number, at), Slot(test, value, line.part, number, turn)

    def _test(self, tests: list[n.Expr]) -> n.Symbol:
        test = build.chain("&&", tests)
        symbol = self._symbol(self.addresses.form(test), "holds", test)
        self.tests[symbol] = test
        return symbol

    def _find_strays(self, *roots: n.Expr) -> None:
        for root in roots:
            if isinstance(root, n.Access):
                size = halves.size_of(root.object, self.context)
                indices = build.scalar_indices(root, len(size))
                if len(indices) < len(size):
                    size = (build.chain("*", size),)
                if not all(map(self.contraction.bounds.is_within, indices, size)):
                    self.strays.add(root.object)
            self._find_strays(*root.children)

    def _strips(self, slots: dict[tuple[int, int], Slot]) -> list[Strip]:
        strips: dict[tuple[int, int], list[Slot]] = defaultdict(list)
        for (line, at), slot in sorted(slots.items(), key=lambda item: item[0]):
            row, column = (at, line) if self.is_across else (line, at)
            strips[row, column // STRIP].append(slot)
        return [Strip(row, column, own) for (row, column), own in strips.items()]

    def _without_loads(self, node: Any) -> Any:
        """All loads are made whatever the guards say, and so are held within their objects."""
        match node:
            case n.Field(n.Access() as cell, name) if node.type == FLOAT and self._is_wide(cell):
                return self._half(cell, (build.swizzle_positions(name) or [0])[0])
            case n.Access() if self._is_wide(node):
                parts = [self._half(node, at) for at in range(node.object.element.components)]
                return build.construct(node.type, *parts) if parts[1:] else parts[0]
            case n.Access(object_):
                load = self._plain_load(node)
                if not self.addresses.changes(load):
                    return self.addresses.named(object_.name, load)
                symbol = self._symbol(self.addresses.form(load), object_.name, node)
                self.other_loads[symbol] = load
                return build.expr(symbol)
            case n.Binary() if node.type == INT and not _has_load(node):
                return self.addresses.simplified(node)
        return map_children(node, self._without_loads)

    def _is_wide(self, cell: n.Access) -> bool:
        is_halves = halves.is_buffer_of_halves(cell.object, self.context)
        return is_halves and self.addresses.changes(cell)

    def _symbol(self, key: object, wish: str, like: n.Expr) -> n.Symbol:
        if key not in self._names:
            self._names[key] = build.local(wish, like.type)
        return self._names[key]

    def _plain_load(self, cell: n.Access) -> n.Expr:
        held = halves.within_object(self._with_plain_indices(cell), self.context)
        simplified: n.Expr = self.addresses.simplified(held)
        return simplified

    def _with_plain_indices(self, cell: n.Access) -> n.Access:
        """A load that gives an index cannot wait for the next batch."""

        def change(node: Any) -> Any:
            if isinstance(node, n.Access):
                return self.addresses.named(node.object.name, self._plain_load(node))
            return map_children(node, change)

        return map_children(cell, change)

    def _half(self, cell: n.Access, component: int) -> n.Expr:
        first = halves.first_half_of(self._with_plain_indices(cell), self.context)
        base, offset = base_and_offset(self.addresses.polynomial(first))
        half = Half(cell.object, base, offset + component)
        symbol = self._symbol(half, cell.object.name, build.expr(0.0))
        self.halves[symbol] = half
        return build.expr(symbol)

    # Loads

    def widths(self) -> dict[n.Object, int]:
        """For each buffer of halves, the most that a load can take."""
        widths: dict[n.Object, int] = {}
        for object_, base, _ in self.halves.values():
            widest = widths.get(object_) or halves.widest_load(object_, self.context)
            widths[object_] = max(gcd(widest, common_factor(base)), PAIR)
        return widths

    def stretches(self, widths: dict[n.Object, int]) -> Iterator[tuple[Half, list[Half]]]:
        """Halves that are loaded together, after where their loads start."""
        by_base: dict[tuple[n.Object, Polynomial], list[Half]] = defaultdict(list)
        for half in sorted(self.halves.values(), key=lambda half: half.offset):
            by_base[half.object, half.base].append(half)
        for (object_, base), own in by_base.items():
            stretches: dict[int, list[Half]] = defaultdict(list)
            start = own[0].offset
            for half in own:
                if is_aligned(base):
                    start = half.offset - half.offset % widths[object_]
                elif stretches[start] and half.offset > stretches[start][-1].offset + PAIR:
                    start = half.offset
                stretches[start].append(half)
            yield from ((Half(object_, base, at), each) for at, each in stretches.items())

    @property
    def loads(self) -> int:
        stretches = self.stretches(self.widths())
        return len(self.other_loads) + sum(load_count(*stretch) for stretch in stretches)

    @property
    def fetched_words(self) -> int:
        """The registers that hold its loads."""
        stretches = self.stretches(self.widths())
        return len(self.other_loads) + sum(
            len({half.offset // PAIR for half in own})
            if is_aligned(start.base)
            else load_count(start, own)
            for start, own in stretches
        )

    @property
    def operations(self) -> float:
        """Roughly those that it takes to pack the strips."""
        slots = [slot for strip in self.strips for slot in strip.slots]
        computed = (slot for slot in slots if not self.half_in(slot))
        arithmetic = sum(own_effects(slot.value).size / 2 + 2 for slot in computed)
        guarded = sum(bool(slot.test) for slot in slots) / PAIR
        return (
            arithmetic
            + 3 * len(self.tests)
            + guarded
            + self._moves
            + 4 * len(self.addresses.changing)
        )

    @property
    def _moves(self) -> int:
        """The words whose two halves are not neighbours in memory."""
        pairs = (map(self.half_in, pair) for strip in self.strips for pair in pairs_of(strip))
        return sum(
            bool(low and high and high != low._replace(offset=low.offset + 1))
            for low, high in pairs
        )

    @property
    def cost(self) -> float:
        return (self.loads + _MOVE_COST * self._moves) / len(self.strips)

    def half_in(self, slot: Slot) -> Half | None:
        """The one that it is a mere copy of."""
        if slot.part is Part.WHOLE and isinstance(slot.value, n.Name):
            return self.halves.get(slot.value.symbol)
        return None


def _name_of(symbol: n.Symbol) -> str:
    return symbol.name


def _has_load(node: n.Expr) -> bool:
    return any(isinstance(place, n.Object) for place in own_effects(node).reads)


def is_aligned(base: Polynomial) -> bool:
    return common_factor(base) % PAIR == 0


def load_count(start: Half, own: list[Half]) -> int:
    """A stretch that may start in the middle of a word takes its words one by one."""
    return 1 if is_aligned(start.base) else (own[-1].offset - start.offset + 1) // PAIR + 1


def pairs_of(strip: Strip) -> Iterator[tuple[Slot, Slot]]:
    return zip(strip.slots[::PAIR], strip.slots[1::PAIR], strict=True)


def cheaper_share(factored: Factored, axis: int, nest: Nest, z: n.Expr, context: Context) -> Share:
    shares = (Share(factored, axis, nest, z, context, across) for across in (False, True))
    return min(shares, key=lambda share: share.cost)
