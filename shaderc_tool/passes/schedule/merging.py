"""Merges the partial results of a team's lanes, and leaves the whole in every lane.

    s_of_lane[lane] = s; barrier(); s = s_of_lane[0] + s_of_lane[1] + …;

Lanes that share a subgroup first merge by `shuffles.py`, which saves one barrier or both.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence

from shaderc_tool.ir import build
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.types import Numeric
from shaderc_tool.passes.schedule import groups
from shaderc_tool.passes.schedule.block_layout import quotient_and_rest
from shaderc_tool.passes.schedule.groups import Output, only_if
from shaderc_tool.passes.schedule.relay import Crew
from shaderc_tool.passes.schedule.shuffles import FILLS_SUBGROUPS, Cluster, Merge, Results

_MOST_IN_ONE_STEP = 8  # lanes whose results each lane can afford to read itself

Slot = Callable[[build.Operand], n.Expr]  # where in a shared array a lane of this team has a place


class Merger:
    def __init__(self, crew: Crew, slot: Slot, cluster: Cluster | None) -> None:
        self.crew = crew
        self.slot = slot
        is_enough = cluster and crew.lanes <= cluster.lanes**2 * _MOST_IN_ONE_STEP
        self.cluster = cluster if is_enough else None
        self.has_shuffled = False
        self.arrays: list[n.Symbol] = []

    def combined(
        self, variables: Sequence[n.Symbol], merge: Merge, tests: Sequence[n.Expr]
    ) -> Output:
        """All of the group must run this. `tests` tell whether the team's result is wanted."""
        size = self.crew.lanes * self.crew.teams
        arrays = {v: groups.shared_array(f"{v.name}_of_lane", v.type, size) for v in variables}
        self.arrays += arrays.values()
        board = _Board(arrays, self.slot, merge)
        in_memory = self._in_memory(board, tests)
        are_vectors = all(isinstance(v.type, Numeric) and not v.type.is_matrix for v in variables)
        if not (self.cluster and are_vectors):
            return in_memory
        self.has_shuffled = True
        in_subgroups = self._in_subgroups(board, self.cluster, tests)
        return [n.If(build.expr(FILLS_SUBGROUPS), tuple(in_subgroups), tuple(in_memory))]

    def _in_memory(self, board: _Board, tests: Sequence[n.Expr]) -> Output:
        lane, lanes = self.crew.lane, self.crew.lanes
        output = [*only_if(tests, board.published(lane)), groups.barrier()]
        left = lanes  # that hold a partial result
        if left > _MOST_IN_ONE_STEP:
            left = 1 << (lanes.bit_length() - 1) // 2  # about the square root
            others = (build.plus(lane, offset) for offset in range(left, lanes, left))
            gathered = [*board.merged_with(others), *board.published(lane)]
            output += *only_if((*tests, build.binary("<", lane, left)), gathered), groups.barrier()
        return [*output, *only_if(tests, board.total_of(range(left)))]

    def _in_subgroups(self, board: _Board, cluster: Cluster, tests: Sequence[n.Expr]) -> Output:
        """A team whose result is not wanted keeps its values, but shuffles with its neighbours."""

        def merge(other: Results) -> n.Body:
            return tuple(only_if(tests, board.merge(other)))

        lane, variables = self.crew.lane, list(board.arrays)
        output = cluster.merged(variables, merge)
        parts = self.crew.lanes // cluster.lanes
        if parts > 1:
            part, place = quotient_and_rest(lane, cluster.lanes)
            output += only_if([build.binary("==", place, 0)], board.published(part))
            output.append(groups.barrier())
            if parts <= _MOST_IN_ONE_STEP:
                return [*output, *only_if(tests, board.total_of(range(parts)))]
            cluster = cluster._replace(lanes=min(parts, cluster.lanes))
            _, first = quotient_and_rest(lane, cluster.lanes)
            places = (build.plus(first, at) for at in range(0, parts, cluster.lanes))
            output += only_if(tests, board.total_of(places))
            output += cluster.merged(variables, merge)
        return [*output, *cluster.spread(variables)]


class _Board:
    """The shared arrays in which lanes show their results to each other."""

    def __init__(self, arrays: dict[n.Symbol, n.Symbol], slot: Slot, merge: Merge) -> None:
        self.arrays = arrays
        self.slot = slot
        self.merge = merge

    def _at(self, place: build.Operand) -> Results:
        return {v: build.index(array, self.slot(place)) for v, array in self.arrays.items()}

    def published(self, place: build.Operand) -> Output:
        return [build.store(element, variable) for variable, element in self._at(place).items()]

    def merged_with(self, places: Iterable[build.Operand]) -> Output:
        return [statement for place in places for statement in self.merge(self._at(place))]

    def total_of(self, places: Iterable[build.Operand]) -> Output:
        first, *others = places
        taken = [build.store(variable, value) for variable, value in self._at(first).items()]
        return [*taken, *self.merged_with(others)]
