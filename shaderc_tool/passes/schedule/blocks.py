"""Makes a group compute a block of cells, from operands that it stages in shared memory.

    fetch(0);
    for (each block of rounds) { barrier; stage what was fetched; barrier; fetch(next); compute; }
    for (each cell of the tile) the rest of the kernel;

The loads of the next rounds fly while these are computed. An invocation's cells lie a group's width
apart, so that its neighbours store neighbouring cells. It reads four scalars as one vector.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain, product
from math import prod
from typing import Any, NamedTuple

from shaderc_tool.analysis.effects import can_read_ahead, own_effects
from shaderc_tool.analysis.nests import carried_by
from shaderc_tool.analysis.numbering import Numbering
from shaderc_tool.analysis.variance import variance_in
from shaderc_tool.ir import build
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.constants import evaluate, to_expr, zero
from shaderc_tool.ir.places import place_of
from shaderc_tool.ir.types import FLOAT, INT, UINT, Numeric, base_of
from shaderc_tool.ir.walk import map_children, rewrite, scoped, substitute, symbols
from shaderc_tool.passes import DeclinedError
from shaderc_tool.passes.context import Context
from shaderc_tool.passes.schedule import Cell, groups
from shaderc_tool.passes.schedule.contraction import Contraction, Operand
from shaderc_tool.passes.schedule.groups import Output, only_if
from shaderc_tool.passes.schedule.masks import label, project
from shaderc_tool.passes.schedule.shareable import check_round_counts

_VECTOR = 4


def stage_operands(kernel: n.Kernel, context: Context) -> n.Kernel:
    shape, group, unroll, _, rounds = context.schedule
    assert group
    axes = [axis for axis in range(3) if group[axis] > 1]
    is_flat = all(shape.size[axis] == 1 for axis in range(3) if axis not in axes)
    are_powers_of_two = prod((*shape.size, *group, rounds, unroll)).bit_count() == 1
    if len(axes) != 2 or not is_flat or not are_powers_of_two:
        raise DeclinedError("a staged block has two axes, and all its sizes are powers of two")
    contraction = Contraction(kernel, (axes[0], axes[1]))
    check_round_counts(kernel, [contraction.nest], context.values)
    block = _Block(contraction, context)
    body = block.body()
    sides = [side * lanes for side, lanes in zip(shape.size, group, strict=True)]
    size = "×".join(str(sides[axis]) for axis in axes)
    context.notes.append(
        f"staged its operands in shared memory, for {size} cells and {rounds} rounds"
    )
    counts = list(map(build.ceil_div, build.padded(kernel.grid), sides))
    return groups.run_by_groups(kernel, counts, group, [each.array for each in block.staged], body)


class _Staged(NamedTuple):
    """An operand's place in shared memory: a row of slots for each round."""

    operand: Operand
    array: n.Symbol
    width: int  # the values in a slot
    slots: int
    pitch: int  # from one row to the next
    loads: dict[n.Symbol, n.Expr]  # those that are made a block ahead
    formula: n.Expr  # of the operand, from those loads


def _loads_and_formula(
    value: n.Expr, counters: list[n.Symbol]
) -> tuple[dict[n.Symbol, n.Expr], n.Expr]:
    """Arithmetic on a load would wait for it, so that is put off until the value is staged."""
    numbering = Numbering()
    loads: dict[object, n.Declare] = {}

    def without_loads(node: Any, tests: tuple[n.Expr, ...]) -> Any:
        if own_effects(node).reads.isdisjoint(counters):
            return node
        match node:
            # Padding goes along with its load, which saves testing the guard again.
            case n.Access(object_) | n.Select(
                _, n.Access(object_), n.Literal() | n.Construct([n.Literal()])
            ):
                load: n.Expr = node
                if tests and isinstance(node, n.Access) and can_read_ahead(node):
                    load = replace(node, only_if=build.chain("&&", tests))
                elif tests:
                    load = build.select(build.chain("&&", tests), node, zero(node.type))
                ahead = loads.setdefault(numbering.form(load), build.temporary(object_.name, load))
                return build.expr(ahead.symbol)
            case n.Select(test, then, otherwise):
                then = without_loads(then, (*tests, test))
                otherwise = without_loads(otherwise, (*tests, build.negation(test)))
                return node.with_children((test, then, otherwise))
            case n.Binary("&&" | "||"):
                return node
        return map_children(node, lambda child: without_loads(child, tests))

    formula = without_loads(value, ())
    return {load.symbol: load.value for load in loads.values() if load.value}, formula


class _Share(NamedTuple):
    """A slot that an invocation fills."""

    at: n.Expr  # in the shared array
    cells: list[list[n.Expr]]  # the coordinates for each of its values
    counters: dict[n.Symbol, n.Expr]


def _multiple(value: n.Expr, factor: int, plus: build.Operand = 0) -> n.Expr:
    return build.binary("+", build.binary("*", value, factor), plus)


def _quotient_and_rest(value: n.Expr, power_of_two: int) -> tuple[n.Expr, n.Expr]:
    shift = power_of_two.bit_length() - 1
    return build.binary(">>", value, shift), build.binary("&", value, power_of_two - 1)


class _Block:
    def __init__(self, contraction: Contraction, context: Context) -> None:
        self.contraction = contraction
        self.kernel = kernel = contraction.kernel
        self.context = context
        self.shape, group, self.unroll, _, self.rounds = context.schedule
        assert group
        self.group = group
        self.grid = build.padded(kernel.grid)
        self.loop = loop = contraction.loop
        self.output: Output = []
        self.lanes = {
            axis: self._named(f"lane_{'xyz'[axis]}", groups.local_id(axis))
            for axis in contraction.axes
        }
        self.origin = list(map(self._first_cell, range(3)))
        first, second = contraction.axes
        member = _multiple(self.lanes[second], group[first], self.lanes[first])
        self.member = self._named("member", member)
        self.count = self._named("rounds", groups.at_cell(contraction.nest.rounds, self.origin))
        self.staged = list(map(self._place, contraction.operands))
        self.fetched: dict[tuple[n.Symbol, int, int], n.Symbol] = {}  # by load, turn and place
        self.sums: dict[tuple[n.Symbol, Cell], n.Symbol] = {}
        self.axes = dict.fromkeys(carried_by(loop).reductions, 0)  # along which each sum differs
        for term in contraction.terms:
            variable = place_of(term.target)
            assert isinstance(variable, n.Symbol)
            used = (1 << o.axis for o in contraction.operands if o.symbol in symbols(term.value))
            varying = sum(set(used)) | variance_in(kernel).of(term.value)
            self.axes[variable] |= varying & self.shape.axes

    def _named(self, name: str, value: n.Expr) -> n.Expr:
        return build.saved(name, value, self.output)

    def _first_cell(self, axis: int) -> n.Expr:
        side = self.shape.size[axis] * self.group[axis]
        return self._named(f"first_{'xyz'[axis]}", build.binary("*", groups.group_id(axis), side))

    def _place(self, operand: Operand) -> _Staged:
        type_, side = operand.symbol.type, self.shape.size[operand.axis]
        assert isinstance(type_, Numeric)
        width = min(side, _VECTOR) if type_.is_scalar else 1
        slots = self.group[operand.axis] * side // width
        slot_type = type_._replace(rows=type_.rows * width)
        # Invocations that write one slot of successive rounds must not meet in one bank.
        pitch = slots + 1 if operand.lies_along_rounds else slots
        array = groups.shared_array(f"{operand.symbol.name}_block", slot_type, self.rounds * pitch)
        value = operand.value
        if operand.may_be_skipped:
            value = rewrite(value, self._within_object)
        loads, formula = _loads_and_formula(value, self.contraction.nest.counters)
        return _Staged(operand, array, width, slots, pitch, loads, formula)

    def body(self) -> Output:
        for variable, op in carried_by(self.loop).reductions.items():
            for cell in self.shape.cells(self.axes[variable]):
                name = label(variable.name, cell, self.axes[variable])
                self.sums[variable, cell] = total = build.local(name, variable.type)
                self.output.append(n.Declare(total, groups.neutral(op, variable.type)))
        fetch = only_if([build.binary(">", self.count, 0)], self._fetch(build.expr(0)))
        self.output += *map(n.Declare, self.fetched.values()), *fetch
        first = build.local("first_round", INT)
        whole = self._named("in_whole_blocks", build.binary("&", self.count, -self.rounds))
        now = build.expr(first)
        steps = (
            *self._stage(now),
            *scoped(self._fetch(build.plus(now, self.rounds))),
            *self._compute(now, build.expr(self.rounds), min(self.unroll, self.rounds)),
        )
        self.output.append(groups.counted_loop(first, 0, whole, self.rounds, steps))
        if not groups.divides(self.rounds, self.contraction.nest.rounds):
            rest = build.binary("-", self.count, whole)
            last_steps = *self._stage(whole), *self._compute(whole, rest, 1)
            self.output += only_if([build.binary(">", rest, 0)], last_steps)
        endings = tuple(chain(*map(self._ending, self.shape.cells(self.shape.axes))))
        if self.contraction.may_invent_nan:
            endings = (n.If(self._has_nan(), self._as_written(), endings),)
        return [*self.output, *endings]

    def _shares(self, staged: _Staged, first: n.Expr, output: Output) -> Iterator[_Share]:
        """Those of the block that starts at round `first`.

        A slot past the last round or cell repeats that one, so that its loads stay in range.
        """
        members, axis = prod(self.group), staged.operand.axis
        lanes, along_rounds = self.group[axis], staged.operand.lies_along_rounds
        inner = self.rounds if along_rounds else staged.slots
        for start in range(0, self.rounds * staged.slots, members):
            slow, fast = build.expr(0), self.member
            if inner < members:
                slow, fast = _quotient_and_rest(self.member, inner)
            slow, fast = build.plus(slow, start // inner), build.plus(fast, start % inner)
            step, slot = (fast, slow) if along_rounds else (slow, fast)
            last_round = build.plus(self.count, -1)
            position = build.builtin("min", build.binary("+", first, step), last_round)
            counters = self._counters(build.saved("position", position, output))
            counters = {c: build.saved(c.name, value, output) for c, value in counters.items()}
            column, lane = _quotient_and_rest(slot, lanes)
            offset = _multiple(column, lanes * staged.width, lane)
            corner = build.saved("xyz"[axis], build.binary("+", self.origin[axis], offset), output)
            cells = [list(self.origin) for _ in range(staged.width)]
            for place, cell in enumerate(cells):
                cell[axis] = self._within_grid(build.plus(corner, lanes * place), axis)
            yield _Share(_multiple(step, staged.pitch, slot), cells, counters)

    def _has_share(self, staged: _Staged) -> list[n.Expr]:
        total = self.rounds * staged.slots
        return [build.binary("<", self.member, total)] if total < prod(self.group) else []

    def _fetch(self, first: n.Expr) -> n.Body:
        output: Output = []
        for staged in self.staged:
            own: Output = []
            for turn, (_, cells, counters) in enumerate(self._shares(staged, first, own)):
                for (place, cell), (name, load) in product(enumerate(cells), staged.loads.items()):
                    wish = build.local(f"next_{name.name}", name.type)
                    variable = self.fetched.setdefault((name, turn, place), wish)
                    own.append(build.store(variable, groups.at_cell(load, cell, counters)))
            output += only_if(self._has_share(staged), own)
        return tuple(output)

    def _stage(self, first: n.Expr) -> n.Body:
        output: Output = []
        for staged in self.staged:
            own: Output = []
            for turn, (at, cells, counters) in enumerate(self._shares(staged, first, own)):
                parts = []
                for place, cell in enumerate(cells):
                    loaded = {
                        name: build.expr(self.fetched[name, turn, place]) for name in staged.loads
                    }
                    parts.append(groups.at_cell(staged.formula, cell, counters | loaded))
                slot = build.index(staged.array, at)
                value = build.construct(slot.type, *parts) if len(parts) > 1 else parts[0]
                own.append(build.store(slot, value))
            output += only_if(self._has_share(staged), own)
        return groups.barrier(), *scoped(tuple(output)), groups.barrier()

    def _counters(self, position: n.Expr) -> dict[n.Symbol, n.Expr]:
        values = self.contraction.nest.counters_at(position)
        return {counter: groups.at_cell(value, self.origin) for counter, value in values.items()}

    def _is_ragged(self, axis: int) -> bool:
        return not groups.divides(self.shape.size[axis] * self.group[axis], self.grid[axis])

    def _within_grid(self, coordinate: n.Expr, axis: int) -> n.Expr:
        last = build.plus(self.grid[axis], -1)
        return build.builtin("min", coordinate, last) if self._is_ragged(axis) else coordinate

    def _within_object(self, node: Any) -> Any:
        if not isinstance(node, n.Access):
            return node
        size = self.context.sizes[node.object]
        last = build.plus(build.chain("*", size), -1)
        position = build.builtin("clamp", build.linear_index(node, size), 0, last)
        return replace(node, indices=(position,))

    def _compute(self, first: n.Expr, count: n.Expr, unroll: int) -> n.Body:
        counter, is_whole = build.local("step", INT), evaluate(count) == unroll
        start = build.expr(0 if is_whole else counter)
        rounds = (self._round(first, build.plus(start, more)) for more in range(unroll))
        body = tuple(chain(*(map(scoped, rounds) if unroll > 1 else rounds)))
        return body if is_whole else (groups.counted_loop(counter, 0, count, unroll, body),)

    def _round(self, first: n.Expr, step: n.Expr) -> n.Body:
        output: Output = []
        values: dict[n.Symbol, tuple[int, list[n.Expr]]] = {}
        for (symbol, _, axis, *_), array, width, _, pitch, *_ in self.staged:
            own = []
            for column in range(self.shape.size[axis] // width):
                at = _multiple(step, pitch, build.plus(self.lanes[axis], column * self.group[axis]))
                slot = build.saved(symbol.name, build.index(array, at), output)
                own += [build.component(slot, i) for i in range(width)] if width > 1 else [slot]
            values[symbol] = axis, own
        counters = self._counters(build.binary("+", first, step))
        for target, op, value, _ in self.contraction.terms:
            variable = place_of(target)
            assert isinstance(variable, n.Symbol)
            for cell in self.shape.cells(self.axes[variable]):
                operands = {symbol: own[cell[axis]] for symbol, (axis, own) in values.items()}
                total = substitute(target, {variable: build.expr(self.sums[variable, cell])})
                term = groups.at_cell(value, self._coordinates(cell), counters | operands)
                output.append(build.store(total, term, op, span=value.span))
        return tuple(output)

    def _coordinates(self, cell: Sequence[build.Operand]) -> list[n.Expr]:
        coordinates = list(self.origin)
        for axis, lane in self.lanes.items():
            offset = build.binary("*", cell[axis], self.group[axis])
            coordinates[axis] = build.chain("+", [self.origin[axis], lane, offset])
        return coordinates

    def _if_inside(self, body: n.Body, cell: Sequence[build.Operand]) -> n.Body:
        coordinates = self._coordinates(cell)
        ragged = filter(self._is_ragged, self.lanes)
        tests = [build.binary("<", coordinates[axis], self.grid[axis]) for axis in ragged]
        return only_if(tests, scoped(groups.copy_at_cell(body, coordinates)))

    def _ending(self, cell: Cell) -> n.Body:
        """The kernel's body, with the cell's sums in place of the loop."""
        results = tuple(
            build.store(variable, self.sums[variable, project(cell, self.axes[variable])], op)
            for variable, op in carried_by(self.loop).reductions.items()
        )
        return self._if_inside(groups.with_replaced(self.kernel.body, self.loop, results), cell)

    def _has_nan(self) -> n.Expr:
        """By its bits, since a driver may take `isnan` to be false."""
        floats = [build.expr(s) for s in self.sums.values() if base_of(s.type) == "float"]
        parts = [
            build.index(v, at) if v.type != FLOAT else v
            for v in floats
            for _, at in build.components(v)
        ]
        bits = build.builtin("floatBitsToUint", build.chain("+", parts))
        magnitude = build.binary("&", bits, to_expr(0x7FFFFFFF, UINT))
        return build.binary(">", magnitude, to_expr(0x7F800000, UINT))

    def _as_written(self) -> n.Body:
        counters = {axis: build.local(f"cell_{'xyz'[axis]}", INT) for axis in self.lanes}
        body = self._if_inside(self.kernel.body, [counters.get(axis, 0) for axis in range(3)])
        for axis, counter in counters.items():
            body = (groups.counted_loop(counter, 0, self.shape.size[axis], 1, body),)
        return body
