"""Runs a flattened kernel for each cell of a tile, on symbols, and records what it stores.

Loops unroll, calls are followed, and both sides of a branch are computed. What is left is a graph
of values in which cells share all that they have in common. So that any value may be computed
where it is not needed, each load's indices are clamped to its object.
"""

from __future__ import annotations

from collections.abc import Container, Iterable, Mapping
from dataclasses import replace
from functools import reduce
from itertools import product
from typing import NamedTuple

from shaderc_tool.analysis.effects import first_qualified
from shaderc_tool.analysis.loops import reductions_of
from shaderc_tool.analysis.ownership import accesses_in
from shaderc_tool.analysis.variance import ALL_AXES
from shaderc_tool.ir import build
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.constants import evaluate, zero
from shaderc_tool.ir.intrinsics import GID
from shaderc_tool.ir.places import root_of
from shaderc_tool.ir.types import INT, IVEC3, Array, Numeric, Struct, Type, base_of
from shaderc_tool.passes import DeclinedError, jumps
from shaderc_tool.passes.schedule import Cell, Tile, edge_quads
from shaderc_tool.passes.schedule.groups import divides
from shaderc_tool.passes.schedule.linear_indices import column_and_row
from shaderc_tool.passes.schedule.value_graph import ValueGraph, needed_for, parts_of

MOST_ROUNDS = 33
_MOST_SPECULATED = 80  # values, on both sides of a branch
_MOST_REACH = 40  # of a clamped neighbour that is taken from the window
_UNKNOWN_LENGTH = "the length of a loop does not follow from constants and baked-in parameters"
Variables = dict[n.Symbol, n.Expr]


class Store(NamedTuple):
    condition: n.Expr
    target: n.Expr
    value: n.Expr


class Trace:
    def __init__(
        self,
        kernel: n.Kernel,
        sizes: Mapping[n.Object, tuple[n.Expr, ...]],
        tile: n.Triple,
        most_steps: int = 400_000,
        margins: n.Triple = (0, 0, 0),
        *,
        walks_down: bool = False,
        in_quads: Container[n.Object] = (),
    ) -> None:
        """The result holds for tiles that keep these margins, in cells, from the grid's edges.

        One that `walks_down` may start at any row, also outside the grid: a loop declares that.
        The objects `in_quads` have rows of whole quads, of which a tile's first cell starts one.
        """
        if first_qualified(kernel, "precise"):
            raise DeclinedError("it has precise arithmetic")
        self.kernel = kernel
        self.graph = ValueGraph()
        self.names: dict[n.Expr, str] = {}  # what the author called each value
        self.origin: list[n.Declare] = []  # declares the coordinates of the tile's first cell
        self.tile = tile
        self.positions: list[n.Expr] = []  # the values of the variables that `origin` declares
        self.is_interior: list[n.Expr] = []  # the tests that a tile keeps the margins
        self._steps_left = most_steps
        self._sides = {o: list(map(self.graph.size, sizes[o])) for o in accesses_in(kernel)}
        self._grids = {f: list(map(self.graph.size, grid)) for f, grid in kernel.recomputed.items()}
        self._functions = {f.symbol: (f, jumps.with_one_exit(f.body, f)) for f in kernel.functions}
        self._results: dict[tuple[object, ...], n.Expr] = {}  # by operation and operands
        self._variables: Variables = {}
        self._partial_starts: Variables = {}
        self._loop_depth = self._values_of_producers = 0
        self._stores: list[Store] = []
        self._always = self._condition = self.graph.value(build.expr(True))
        self._grid = list(map(self.graph.size, build.padded(kernel.grid)))
        self._walks_down, self._in_quads = walks_down, in_quads
        self.coordinates = list(map(self._first_coordinate, range(3), tile, margins))

    def _first_coordinate(self, axis: int, side: int, margin: int) -> n.Expr:
        if axis == 1 and self._walks_down:
            self.graph.add_coordinate(row := self.graph.value(build.expr(build.local("y0", INT))))
            self.positions.append(row)
            return row
        size = self._grid[axis]
        position = build.binary("*", build.component(GID, axis), side)
        if margin:
            position, last = (
                build.plus(position, -margin),
                self.graph.plus(size, -2 * margin - side),
            )
            self.is_interior += build.binary(">=", position, 0), build.binary("<=", position, last)
        elif isinstance(size, n.Literal):
            last = self.graph.number((int(size.value) - 1) // side * side)
        else:
            is_whole = divides(side, build.padded(self.kernel.grid)[axis])
            last = self.graph.plus(size, -side if is_whole else -1)
        if evaluate(last) == 0 and not margin:
            return last
        self.origin.append(declaration := build.temporary(f"{'xyz'[axis]}0", position))
        self.graph.add_coordinate(first := self.graph.value(build.expr(declaration.symbol)), last)
        self.positions.append(first)
        return self.graph.plus(first, margin)

    def stores_by_cell(self) -> list[list[Store]]:
        return list(map(self.stores_of, Tile(self.tile).cells(ALL_AXES)))

    def column(self, object_: n.Object, offset: int) -> n.Expr:
        """The first index of a load that lies so far from the tile's first cell."""
        return self._inside(self.graph.plus(self.coordinates[0], offset), self._sides[object_][0])

    def stores_of(self, cell: Cell) -> list[Store]:
        at = list(map(self.graph.plus, self.coordinates, cell))
        self._condition = self._lies_in(self._grid, at)
        self._variables = {GID: self.graph.value(build.construct(IVEC3, *at))}
        self._stores = []
        self._run(self.kernel.body)
        return [store for store in self._stores if not _is_false(store.condition)]

    def _lies_in(self, grid: Iterable[n.Expr], cell: Iterable[n.Expr]) -> n.Expr:
        inside = self._always
        for size, coordinate in zip(grid, cell, strict=False):
            inside = self._both(inside, build.binary(">=", coordinate, self.graph.number(0)))
            inside = self._both(inside, build.binary("<", coordinate, size))
        return inside

    def _both(self, condition: n.Expr, test: n.Expr) -> n.Expr:
        return self.graph.value(build.binary("&&", condition, self.graph.value(test)))

    # Statements

    def _run(self, body: Iterable[n.Statement]) -> None:
        for node in body:
            match node:
                case n.Declare(symbol, value):
                    self._set(symbol, self._value(value or _blank(symbol.type)))
                case n.Reduce(n.Name(symbol), value, op) if op != "-" and value.type == symbol.type:
                    self._accumulate(symbol, op, self._value(value))
                case n.Assign(target):
                    self._assign(target, self._value(build.new_value(node)))
                case n.Block(inner):
                    self._run(inner)
                case n.If(condition, then, otherwise):
                    self._branch(self._value(condition), then, otherwise)
                case n.For():
                    self._loop(node)
                case n.Loop():
                    raise DeclinedError(_UNKNOWN_LENGTH)
                case _:
                    raise DeclinedError("it has a switch, an atomic or a call with several results")

    def _set(self, variable: n.Symbol, value: n.Expr) -> None:
        self._variables[variable] = value
        self.names.setdefault(value, variable.name)

    def _assign(self, target: n.Expr, value: n.Expr) -> None:
        if isinstance(root_of(target), n.Access):
            self._store(Store(self._condition, self._place(target), value))
        elif isinstance(target, n.Name):
            self._set(target.symbol, value)
        else:
            assert isinstance(target, n.Field | n.Index)
            whole, positions = self._value(target.base), self._positions(target)
            parts = [self.graph.part(whole, at) for at in range(_part_count(whole.type))]
            for number, position in enumerate(positions):
                parts[position] = self.graph.part(value, number) if len(positions) > 1 else value
            self._assign(target.base, self.graph.value(build.construct(whole.type, *parts)))

    def _store(self, store: Store) -> None:
        """It takes the place of one just before it that it overwrites."""
        match self._stores[-1:], store.target:
            case [(store.condition, n.Access() as earlier, _)], n.Access() as cell:
                if (earlier.object, earlier.indices) == (cell.object, cell.indices):
                    self._stores.pop()
        self._stores.append(store)

    def _positions(self, part: n.Field | n.Index) -> list[int]:
        if isinstance(part, n.Field):
            if isinstance(part.base.type, Struct):
                return [list(part.base.type.members).index(part.name)]
            return build.swizzle_positions(part.name) or []
        position = self._value(part.index)
        if isinstance(position, n.Literal) and 0 <= position.value < _part_count(part.base.type):
            return [int(position.value)]
        raise DeclinedError("it assigns by a subscript that is not constant")

    def _place(self, target: n.Expr) -> n.Expr:
        """A cell to store to, or a part of one. Its indices stay as they are."""
        if isinstance(target, n.Access):
            return target.with_children(tuple(map(self._value, target.indices)))
        base, *subscript = target.children
        return target.with_children((self._place(base), *map(self._value, subscript)))

    def _branch(self, test: n.Expr, then: n.Body, otherwise: n.Body = ()) -> None:
        if isinstance(test, n.Literal):
            self._run(then if test.value else otherwise)
            return
        before, outer, after = self._variables, self._condition, []
        known = self._own_values()
        for body, taken in (then, test), (otherwise, build.negation(test)):
            self._variables = dict(before)
            if body:
                self._condition = self._both(outer, taken)
                self._run(body)
            after.append(self._variables)
        self._variables, self._condition = before, outer
        self._require_worth_speculating(test, known)
        for variable in before:
            if (first := after[0][variable]) is not (second := after[1][variable]):
                self._set(variable, self._either(test, first, second))
            else:
                before[variable] = first

    def _own_values(self) -> int:
        """How many there are so far, without those of producers, which ran for all cells anyway."""
        return len(self.graph.order) - self._values_of_producers

    def _require_worth_speculating(self, test: n.Expr, known: int) -> None:
        """A test of the position mostly passes. Any other may be there to save the work."""
        if self._own_values() - known > _MOST_SPECULATED:
            sources = needed_for([test])
            if sources.isdisjoint(self.positions) or any(type(s) is n.Access for s in sources):
                raise DeclinedError("a condition may skip much of its work")

    def _either(self, test: n.Expr, then: n.Expr, otherwise: n.Expr) -> n.Expr:
        """GLSL ES has no `?:` for arrays, so those and structs are chosen part by part."""
        if isinstance(then.type, Numeric) or then is otherwise:
            return self.graph.value(build.select(test, then, otherwise))
        parts = (
            self._either(test, self.graph.part(then, at), self.graph.part(otherwise, at))
            for at in range(_part_count(then.type))
        )
        return self.graph.value(build.construct(then.type, *parts))

    def _loop(self, loop: n.For) -> None:
        """An inner loop accumulates apart, so that cells which cover the same row share its sum."""
        rounds = self._rounds(*map(self._value, (loop.start, loop.end, loop.step)))
        outer_starts, totals = dict(self._partial_starts), []
        for variable, op in reductions_of(loop).items() if self._loop_depth else ():
            is_regroupable = isinstance(variable.type, Numeric) and variable.precision == "highp"
            if is_regroupable and op in ("+", "min", "max"):
                totals.append((variable, op, total := self._variables[variable]))
                start = self._value(zero(variable.type)) if op == "+" else total
                self._variables[variable] = self._partial_starts[variable] = start
        self._loop_depth += 1
        for counter, runs in rounds:
            self._variables[loop.counter] = counter
            self._branch(runs, loop.body)
        self._loop_depth -= 1
        self._partial_starts = outer_starts
        for variable, op, total in totals:
            partial, self._variables[variable] = self._variables[variable], total
            self._accumulate(variable, op, partial)

    def _rounds(self, start: n.Expr, end: n.Expr, step: n.Expr) -> list[tuple[n.Expr, n.Expr]]:
        """The counter in each round, and whether that round runs.

        A loop from `max(x - 2, 0)` to `min(x + 3, W)` has five, of which an edge cuts some off.
        """
        graph = self.graph
        if not isinstance(step, n.Literal) or step.value <= 0:
            raise DeclinedError(_UNKNOWN_LENGTH)
        starts = graph.bounds(start, "max") if step.value == 1 else [start]
        ends = graph.bounds(end, "min")
        lengths = {
            first: int(length.value)
            for first, last in product([start, *starts], [end, *ends])
            if isinstance(length := graph.value(build.binary("-", last, first)), n.Literal)
        }
        if not lengths:
            raise DeclinedError(_UNKNOWN_LENGTH)
        first = min(lengths, key=lengths.__getitem__)
        if len(offsets := range(0, lengths[first], int(step.value))) > MOST_ROUNDS:
            raise DeclinedError(f"it has a loop of more than {MOST_ROUNDS} rounds")
        rounds = []
        for counter in (graph.plus(first, offset) for offset in offsets):
            tests = [build.binary(">=", counter, bound) for bound in starts]
            tests += [build.binary("<", counter, bound) for bound in ends]
            rounds.append((counter, reduce(self._both, tests, self._always)))
        return rounds

    def _accumulate(self, variable: n.Symbol, op: str, value: n.Expr) -> None:
        total = self._variables[variable]
        if total is not self._partial_starts.get(variable):
            result = build.new_value(build.store(variable, value, op))
            value = self.graph.value(result.with_children((total, value)))
        self._set(variable, value)

    # Expressions

    def _value(self, node: n.Expr) -> n.Expr:
        if isinstance(node, n.Name) and node.symbol in self._variables:
            return self._variables[node.symbol]
        self._steps_left -= 1
        if self._steps_left < 0:
            raise DeclinedError("a cell takes too much work")
        if isinstance(node, n.Select):
            return self._select(node)
        operands = tuple([self._value(child) for child in node.children])
        match node, operands:
            case n.Binary("%" | "/" as op), [position, width] if node.type == INT:
                if parts := self._taken_apart(position, width):
                    return parts[op == "/"]
            case n.Access(object_), [position] if position.type == INT and len(object_.size) == 2:
                operands = self._taken_apart(position, self._sides[object_][0]) or operands
                return self._after_stores(self._load(replace(node, indices=operands)))
        key = node, *operands
        if key not in self._results:
            self._results[key] = self._operation(node.with_children(operands) if operands else node)
        result = self._results[key]
        return self._after_stores(result) if isinstance(node, n.Access) else result

    def _taken_apart(self, position: n.Expr, width: n.Expr) -> tuple[n.Expr, n.Expr] | None:
        if position.type != INT or not self.graph.is_size(width):
            return None
        return column_and_row(self.graph, position, width, self._condition)

    def _after_stores(self, load: n.Expr) -> n.Expr:
        """What the load gives, given what this cell has stored so far."""
        if not isinstance(load, n.Access):
            return load  # it is picked from a quad, of an object that is never written
        value: n.Expr = load
        for condition, target, stored in self._stores:
            cell = root_of(target)
            if isinstance(cell, n.Access) and cell.object is load.object:
                if (
                    target is not cell
                    or cell.object.element.is_narrow
                    or self._load(cell) is not load
                ):
                    raise DeclinedError(f"it reads '{load.object.name}' after writing it")
                is_sure = condition is self._condition
                value = stored if is_sure else self._either(condition, stored, value)
        return value

    def _select(self, node: n.Select) -> n.Expr:
        test, known = self._value(node.condition), self._own_values()
        if isinstance(test, n.Literal):
            return self._value(node.then if test.value else node.otherwise)
        outer, arms = self._condition, []
        for arm, taken in (node.then, test), (node.otherwise, build.negation(test)):
            self._condition = self._both(outer, taken)
            arms.append(self._value(arm))
        self._condition = outer
        self._require_worth_speculating(test, known)
        return self._either(test, *arms)

    def _operation(self, node: n.Expr) -> n.Expr:
        match node:
            case n.Access():
                return self._load(node)
            case n.Call(callees=[callee]):
                return self._call(callee, node.arguments)
            case n.Index(base, subscript) if not isinstance(subscript, n.Literal):
                if isinstance(base.type, Array) and not isinstance(base, n.Name):
                    raise DeclinedError("it has an array whose subscripts are not constant")
                return self._element(node, self.graph.as_int(subscript))
            case n.Index(_, n.Literal(position)):
                return self._element(node, self.graph.number(int(position)))
            case n.Binary("/" | "%", _, divisor) if base_of(node.type) != "float":
                if not all(map(self._is_safe_divisor, parts_of(divisor) or [divisor])):
                    raise DeclinedError("it divides by an integer that may be zero")
        return self.graph.value(node)

    def _is_safe_divisor(self, divisor: n.Expr) -> bool:
        if isinstance(divisor, n.Literal):
            return divisor.value > 0
        return self.graph.is_size(divisor)

    def _element(self, node: n.Index, subscript: n.Expr) -> n.Expr:
        inside = self._inside(subscript, self.graph.number(_part_count(node.base.type)))
        return self.graph.value(node.with_children((node.base, inside)))

    def _inside(self, index: n.Expr, size: n.Expr) -> n.Expr:
        key = "inside", index, size
        if key not in self._results:
            last = self.graph.plus(size, -1)
            self._results[key] = self.graph.clamped(index, self.graph.number(0), last)
        return self._results[key]

    def _load(self, cell: n.Access) -> n.Expr:
        sides, indices = self._sides[cell.object], list(cell.indices)
        if len(indices) < len(sides):
            if indices[0].type == INT:
                sides = [self.graph.formula(build.chain("*", sides))]
            else:
                vector = self.graph.value(build.convert(indices[0], Numeric("int", len(sides))))
                indices = [self.graph.part(vector, axis) for axis in range(len(sides))]
        column, *row = map(self._inside, indices, sides)

        def load_at(column: n.Expr) -> n.Expr:
            load = self.graph.value(build.access(cell.object, column, *row, span=cell.span))
            self.names.setdefault(load, cell.object.name)
            return load

        if cell.object in self._in_quads and len(sides) == len(cell.object.size):
            for offset in edge_quads.OFFSETS:
                if self.column(cell.object, offset) is column:
                    x = self.coordinates[0]
                    return edge_quads.clamped_cell(self.graph, x, offset, sides[0], load_at)
        return load_at(column)

    def _call(self, callee: n.Symbol, arguments: tuple[n.Expr, ...]) -> n.Expr:
        key = callee, *arguments
        if key in self._results:
            return self._results[key]
        if callee in self.kernel.recomputed:
            own = self._own_values()
            result = self._at_edge(callee, arguments) or self._result(callee, arguments)
            self._values_of_producers = len(self.graph.order) - own
        else:
            result = self._result(callee, arguments)
        self._results[key] = result
        return result

    def _result(self, callee: n.Symbol, arguments: tuple[n.Expr, ...]) -> n.Expr:
        function, (*body, last) = self._functions[callee]
        assert isinstance(last, n.Jump) and last.value
        outer = self._variables, self._partial_starts, self._loop_depth, self._condition
        # Other callers share the result, so only what holds for all of them is assumed.
        self._condition = self._lies_in(self._grids.get(callee, ()), arguments)
        self._variables = dict(zip(function.parameters, arguments, strict=True))
        self._partial_starts, self._loop_depth = {}, 0
        self._run(body)
        result = self._value(last.value)
        self._variables, self._partial_starts, self._loop_depth, self._condition = outer
        return result

    def _at_edge(self, callee: n.Symbol, arguments: tuple[n.Expr, ...]) -> n.Expr | None:
        """Takes a clamp out of a call, where it would keep cells from sharing the callee's loads.

        f(max(x - 2, 0))   →   x - 2 < 0 ? f(max(x - 1, 0)) : f(x - 2), and so on up to f(x)
        """
        for axis, argument in enumerate(arguments):
            if not (isinstance(argument, n.Call) and argument.name in ("min", "max")):
                continue
            inwards, beyond = (1, "<") if argument.name == "max" else (-1, ">")
            for free, edge in argument.arguments, argument.arguments[::-1]:
                far = self.graph.plus(free, inwards * _MOST_REACH)
                if self.graph.value(argument.with_children((far, edge))) is not far:
                    continue
                nearer = argument.with_children((self.graph.plus(free, inwards), edge))
                results = [
                    self._call(callee, (*arguments[:axis], at, *arguments[axis + 1 :]))
                    for at in (self.graph.value(nearer), free)
                ]
                chosen = self._either(self.graph.value(build.binary(beyond, free, edge)), *results)
                self.names.setdefault(chosen, callee.name)
                return chosen
        return None


def _is_false(condition: n.Expr) -> bool:
    return isinstance(condition, n.Literal) and not condition.value


def _part_count(type_: Type) -> int:
    count = len(type_.members) if isinstance(type_, Struct) else build.part_count(type_)
    if count is None:
        raise DeclinedError("it has an array of unknown length")
    return count


def _blank(type_: Type) -> n.Expr:
    if isinstance(type_, Array):
        return build.construct(type_, *[_blank(type_.element)] * _part_count(type_))
    if isinstance(type_, Struct):
        return build.construct(type_, *(_blank(member.type) for member in type_.members.values()))
    return zero(type_)
