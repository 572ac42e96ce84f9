"""Feeds a sliding window from rows of its inputs, which the group stages in shared memory.

    a = $s[x - 1, y]$; b = $s[x, y]$; c = $s[x + 1, y]$;
    →   line[i] = $s[x - 1, y]$; … barrier; a = line[i]; b = line[i + 1]; c = line[i + 2];

Each cell of a row is then loaded and clamped once, and several rows are in flight together. The
window's values are computed in phases, each of which has some of the rows at hand.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import accumulate
from math import prod
from typing import NamedTuple

from shaderc_tool.analysis.effects import effects_of, without_unreached
from shaderc_tool.devices.workgroups import ceil_div
from shaderc_tool.diagnostics.errors import counted
from shaderc_tool.ir import build
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.intrinsics import GID
from shaderc_tool.passes import DeclinedError
from shaderc_tool.passes.context import Context
from shaderc_tool.passes.schedule import groups
from shaderc_tool.passes.schedule.graph_writer import GraphWriter, needed_by, operands_of
from shaderc_tool.passes.schedule.groups import Output, only_if
from shaderc_tool.passes.schedule.trace import Store, Trace
from shaderc_tool.passes.schedule.value_graph import needed_for

_MOST_REACH = 20  # to each side of a tile
_LEAST_LOADS = 2  # of a row, for each of the tile's columns


class Line(NamedTuple):
    """A row of an object, and the window's loads from it, by their distance from the tile."""

    object: n.Object
    row: tuple[n.Expr, ...]  # its other indices
    loads: dict[int, n.Access]


def lines_of(trace: Trace, values: Iterable[n.Expr]) -> list[Line]:
    """Those that are worth staging, in the order in which the window comes to them."""
    width, effects = trace.tile[0], effects_of(trace.kernel)
    if any(isinstance(place, n.Object) for place in effects.reads & effects.writes):
        return []  # invocations past the grid would read cells that others write
    distances = range(-_MOST_REACH, width + _MOST_REACH)
    columns: dict[n.Object, dict[n.Expr, int]] = {}
    rows: dict[tuple[n.Object, tuple[n.Expr, ...]], dict[int, n.Access]] = defaultdict(dict)
    loads = (value for value in values if isinstance(value, n.Access))
    for load in sorted(loads, key=trace.graph.order.__getitem__):
        object_, (column, *row) = load.object, load.indices
        if len(load.indices) < len(object_.size):
            continue
        if object_ not in columns:
            columns[object_] = {trace.column(object_, each): each for each in distances}
        sources = needed_for(row)
        is_one_row = trace.coordinates[0] not in sources and n.Access not in map(type, sources)
        if is_one_row and column in columns[object_] and len(columns[object_]) == len(distances):
            rows[object_, tuple(row)][columns[object_][column]] = load
    return [Line(*key, loads) for key, loads in rows.items() if len(loads) >= _LEAST_LOADS * width]


def stage_lines(kernel: n.Kernel, context: Context) -> n.Kernel:
    """For a flattened kernel. Afterwards `gid` counts tiles."""
    tile, group, _, _, rounds = context.schedule
    assert group
    if prod(group) != group[0] or rounds < 1:
        raise DeclinedError("a group that stages lines is one row, and stages at least one")
    trace = Trace(kernel, context.sizes, tile.size)
    by_cell = trace.stores_by_cell()
    stores = [store for stores in by_cell for store in stores]
    needed = needed_by(stores)
    if not (lines := lines_of(trace, needed)):
        raise DeclinedError("it loads no row at several columns")
    phases = [lines[first : first + rounds] for first in range(0, len(lines), rounds)]
    grid = tuple(map(build.ceil_div, kernel.grid, tile.size))
    writer = GraphWriter(trace, stores)
    stager = _Stager(phases, writer, group[0], context)
    # Invocations past the grid still help to stage. They repeat the last tile, and store nothing.
    origin, tests = list(trace.origin), []
    if not groups.divides(group[0], grid[0]):
        own, last = build.component(GID, 0), build.plus(grid[0], -1)
        cell = [build.builtin("min", own, last), build.component(GID, 1), build.component(GID, 2)]
        origin, tests = (
            [groups.at_cell(each, cell) for each in origin],
            [build.binary("<=", own, last)],
        )
    for phase, (values, ready) in enumerate(_by_phase(trace, phases, needed, by_cell)):
        stager.begin(phase)
        writer.compute(values)
        writer.write(ready, tests)
    loads = sum(isinstance(value, n.Access) for value in needed)
    context.notes.append(f"tiled {tile} as a sliding window, with {loads} loads")
    context.notes.append(f"staged {counted(len(lines), 'line')} in shared memory")
    return without_unreached(
        replace(
            kernel,
            grid=grid,
            workgroup=group,
            globals=(*kernel.globals, *map(n.Declare, stager.arrays.values())),
            body=(*origin, *writer.output),
            fixes_group=True,
            whole_groups=True,
        )
    )


def _by_phase(
    trace: Trace, phases: list[list[Line]], needed: set[n.Expr], by_cell: list[list[Store]]
) -> Iterator[tuple[list[n.Expr], list[Store]]]:
    """What each phase's lines make it possible to compute, and to store."""
    phase_of: dict[n.Expr, int] = {
        load: at
        for at, lines in enumerate(phases)
        for line in lines
        for load in line.loads.values()
    }
    for value in sorted(needed, key=trace.graph.order.__getitem__):
        known = [phase_of[operand] for operand in value.children if operand in phase_of]
        if known and value not in phase_of:
            phase_of[value] = max(known)
    # Cells keep their order, and each one's stores stay together, after all of its loads.
    own = (
        max((phase_of.get(value, 0) for store in stores for value in operands_of(store)), default=0)
        for stores in by_cell
    )
    cells = list(zip(accumulate(own, max), by_cell, strict=True))
    for phase in range(len(phases)):
        ready = [store for at, stores in cells if at == phase for store in stores]
        yield [value for value, at in phase_of.items() if at == phase], ready


class _Stager:
    def __init__(
        self, phases: list[list[Line]], writer: GraphWriter, lanes: int, context: Context
    ) -> None:
        self.phases = phases
        self.writer = writer
        self.lanes = lanes
        self.sizes = context.sizes
        self.width = width = writer.trace.tile[0]
        self.reach: dict[n.Object, range] = {}  # the distances of the loads from each object
        for line in (line for lines in phases for line in lines):
            distances = [*line.loads, *self.reach.get(line.object, ())]
            first = min(distances)
            self.reach[line.object] = range(first, max(*distances, first + width - 1) + 1)
        self.arrays = {
            object_: groups.shared_array(
                f"{object_.name}_lines",
                object_.element.type,
                self._pitch(object_)
                * max(len(self._lines(at, object_)) for at in range(len(phases))),
            )
            for object_ in self.reach
        }
        self.lane = build.saved("lane", groups.local_id(0), writer.output)
        tile = build.binary("-", build.component(GID, 0), self.lane)
        self.first = build.saved("first_x", build.binary("*", tile, width), writer.output)
        self._waiting: Output = []  # the statements that stage what has been fetched

    def _lines(self, phase: int, object_: n.Object) -> list[Line]:
        return [line for line in self.phases[phase] if line.object is object_]

    def _overhang(self, object_: n.Object) -> int:
        """The cells of a line beyond those of the group's tiles."""
        return len(self.reach[object_]) - self.width

    def _pitch(self, object_: n.Object) -> int:
        return (self.lanes + ceil_div(self._overhang(object_), self.width)) * self.width

    def begin(self, phase: int) -> None:
        output = self.writer.output
        if phase:
            output.append(groups.barrier())
        else:
            self._fetch(0)
        output += self._waiting
        self._waiting = []
        if phase + 1 < len(self.phases):
            self._fetch(phase + 1)
        output.append(groups.barrier())
        own = build.binary("*", self.lane, self.width)
        for object_, array in self.arrays.items():
            for row, line in enumerate(self._lines(phase, object_)):
                start = row * self._pitch(object_) - self.reach[object_].start
                for distance, load in line.loads.items():
                    self.writer.provide(load, build.index(array, build.plus(own, start + distance)))

    def _fetch(self, phase: int) -> None:
        for object_ in self.arrays:
            lines, overhang = self._lines(phase, object_), self._overhang(object_)
            self.writer.compute(index for line in lines for index in line.row)
            rows = [[self.writer.written[index] for index in line.row] for line in lines]
            for at, row in enumerate(rows):
                for turn in range(self.width):
                    place = build.plus(self.lane, turn * self.lanes)
                    self._load(object_, build.expr(at), row, place, [])
            for start in range(0, overhang * len(rows), self.lanes):
                self._fetch_ends(object_, rows, build.plus(self.lane, start))

    def _fetch_ends(self, object_: n.Object, rows: list[list[n.Expr]], number: n.Expr) -> None:
        """The overhanging cells of all lines are numbered through, so that one load has many."""
        overhang, output = self._overhang(object_), self.writer.output
        at = build.saved("line", build.binary("/", number, overhang), output)
        place = build.plus(build.binary("%", number, overhang), self.lanes * self.width)
        chosen = rows[-1]
        for line, row in reversed(list(enumerate(rows[:-1]))):
            is_it = build.binary("==", at, line)
            pairs = zip(row, chosen, strict=True)
            chosen = [
                own if own is other else build.select(is_it, own, other) for own, other in pairs
            ]
        self._load(object_, at, chosen, place, [build.binary("<", at, len(rows))])

    def _load(
        self, object_: n.Object, line: n.Expr, row: list[n.Expr], place: n.Expr, tests: list[n.Expr]
    ) -> None:
        column = build.plus(build.binary("+", self.first, place), self.reach[object_].start)
        inside = build.builtin("clamp", column, 0, build.plus(self.sizes[object_][0], -1))
        load = build.access(object_, inside, *row)
        value = build.saved(f"next_{object_.name}", load, self.writer.output)
        at = build.binary("+", build.binary("*", line, self._pitch(object_)), place)
        self._waiting += only_if(tests, [build.store(build.index(self.arrays[object_], at), value)])
