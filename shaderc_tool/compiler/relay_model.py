"""Predicts whether teams should load and store for loops whose rounds must run in order."""

from __future__ import annotations

from collections.abc import Collection, Iterator

from shaderc_tool.analysis.effects import own_effects
from shaderc_tool.compiler.cost_model import SECTOR, power_above, power_below
from shaderc_tool.compiler.team_model import TeamModel
from shaderc_tool.compiler.workload import Workload
from shaderc_tool.devices.workgroups import ceil_div
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.types import words_of
from shaderc_tool.ir.walk import walk
from shaderc_tool.passes import DeclinedError
from shaderc_tool.passes.schedule import KernelSchedule, Sharing, Tile
from shaderc_tool.passes.schedule.recurrence import Recurrence, recurrences_in, with_exits_as_guards
from shaderc_tool.passes.schedule.relay import passed_variables, slots_for
from shaderc_tool.passes.schedule.shareable import team_loops

_LEAST_ROUNDS = 32
_WARP = 32  # the runners of a group are at most one
_LEAST_LANES = 8  # whose scalars fill a transfer
_GROUP, _MOST_TURNS = 512, 16
_CORE_WORDS = 8192  # that the groups of a core stage together
_GROUPS_AT_ONCE = 4
_CACHED_BYTES = 1 << 16  # of a stream that a core's own cache holds
_MOST_NODES_PER_WORD = 120  # with more, a core's few runners take longer than scattered loads


def relay_proposals(workload: Workload) -> Iterator[KernelSchedule]:
    """Declines if the loops cannot be relayed."""
    kernel, machine = with_exits_as_guards(workload.flattened), workload.machine
    by_loop = recurrences_in(kernel, workload.context.sizes)
    model, recurrences = TeamModel(workload, kernel, team_loops(kernel)), by_loop.values()
    stream = model.stream(list(by_loop))
    words = _staged_words(recurrences)
    if not stream or stream.rounds < _LEAST_ROUNDS:
        return
    has_columns = model.has_columns(stream)
    nodes = sum(own_effects(*each.nest.body).size for each in recurrences)
    is_scattered = not (has_columns or stream.is_reused) and stream.along_rounds <= SECTOR
    is_few = workload.cells <= _WARP * _GROUPS_AT_ONCE * machine.cores
    if stream.bytes <= _CACHED_BYTES and not any(each.stores for each in recurrences):
        return
    if not (is_few or (is_scattered and nodes <= _MOST_NODES_PER_WORD * words)):
        return

    # The runners of a core's groups take turns on one of its schedulers, so groups should be few.
    teams = min(power_above(ceil_div(workload.cells, machine.cores)), _WARP)
    if has_columns:
        teams = max(teams, _LEAST_LANES)
    elif len(model.loops) > 1:
        teams = min(teams, _GROUP // _WARP)  # the other loops gain from wide teams
    per_core = min(ceil_div(workload.cells, teams * machine.cores), _GROUPS_AT_ONCE)
    lanes = min(_GROUP // teams, power_below(stream.rounds / 2))
    if per_core == _GROUPS_AT_ONCE and not any(each.stores for each in recurrences):
        lanes = _LEAST_LANES
    room = _CORE_WORDS / (min(per_core, 2) * teams * lanes * words)
    turns = max(power_below(min(room, _MOST_TURNS, stream.rounds / lanes / _GROUPS_AT_ONCE)), 2)
    if has_columns:
        yield KernelSchedule(Tile(), (teams, lanes, 1), machine.unroll, Sharing.COLUMNS, turns)
    else:
        yield KernelSchedule(Tile(), (lanes, teams, 1), machine.unroll, Sharing.ROWS, turns)


def _staged_words(recurrences: Collection[Recurrence]) -> int:
    """For each round. It declines if a runner would still wait for memory."""
    for each in recurrences:
        passed_variables(each)
        inner = (node for node in walk(*each.nest.body) if isinstance(node, n.For | n.Loop))
        if any(isinstance(node, n.Access) for node in walk(*inner)):
            raise DeclinedError("a loop inside it has loads or stores of its own")
        if not slots_for(each):
            raise DeclinedError("its loads and stores depend on earlier rounds")
    slots = (slot for each in recurrences for slot in set(slots_for(each).values()))
    return sum(words_of(slot.type) for slot in slots)
