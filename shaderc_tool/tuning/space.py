"""The schedules of one kernel that are worth trying, and which of them are neighbours."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from itertools import product
from math import prod

from shaderc_tool.compiler import cost_model
from shaderc_tool.compiler.reuse import per_tile
from shaderc_tool.compiler.scheduler import Scheduler
from shaderc_tool.devices.workgroups import STRATEGIES, ceil_div, workgroups
from shaderc_tool.ir.nodes import Triple
from shaderc_tool.passes import DeclinedError
from shaderc_tool.passes.schedule import KernelSchedule, Sharing, Tile

_MOST_CELLS, _LONGEST_SIDE = 64, 16
_MOST_MATRICES = 16  # that a subgroup holds
_GROUP_TOTALS = range(32, 513)
_SHARING_GROUP_TOTALS = range(32, 1025)
_BATCHES = range(2, 33)  # the rounds that a block may stage at a time
_MOST_REGISTERS = 160
_PREDICTED_TILES = 5
UNROLLS = (1, 2, 4, 8)

Move = Callable[[KernelSchedule], list[KernelSchedule]]  # gives the candidates around one


def _steps(triple: Triple) -> Iterator[Triple]:
    """One side doubled, one halved, or both."""
    for grown, shrunk in product((None, 0, 1, 2), repeat=2):
        x, y, z = (side << (axis == grown) >> (axis == shrunk) for axis, side in enumerate(triple))
        if grown != shrunk and min(x, y, z):
            yield x, y, z


class Space:
    def __init__(self, scheduler: Scheduler) -> None:
        self.scheduler = scheduler
        self.workload = workload = scheduler.workload
        self.profile = workload.profile
        try:
            ranked = cost_model.ranked_tiles(
                workload.reuse, workload.grid, workload.machine, workload.packing
            )
            self.predicted, self.most_cells = [tile for _, tile in ranked], _MOST_CELLS
        except DeclinedError:
            self.predicted, self.most_cells = [], 1

    def _tiles_along(self, tile: Tile) -> list[int]:
        return list(map(ceil_div, self.workload.grid, tile.size))

    def allows_tile(self, tile: Tile) -> bool:
        within = all(
            side <= min(size, _LONGEST_SIDE)
            for side, size in zip(tile.size, self.workload.grid, strict=True)
        )
        # A tile that spills many registers takes the driver seconds to compile, and never wins.
        if tile.axes and within and self.most_cells > 1:
            within = per_tile(self.workload.reuse.registers, tile) <= _MOST_REGISTERS
        return (
            within and prod(tile.size) <= self.most_cells and (tile.size[0] > 1 or not tile.strided)
        )

    def allows_group(self, group: Triple, tile: Tile) -> bool:
        if fixed := self.workload.kernel.workgroup:
            return group == fixed
        sizes = self._tiles_along(tile)
        sides = zip(group, sizes, self.profile.max_group_size, strict=True)
        return (
            all(side < 2 * size and side <= most for side, size, most in sides)
            and prod(group) <= self.profile.limit("max_invocations")
            and (prod(group) in _GROUP_TOTALS or prod(group) >= prod(sizes))
        )

    def with_tile(self, schedule: KernelSchedule, tile: Tile) -> KernelSchedule:
        group = schedule.workgroup
        if not (group and self.allows_group(group, tile)):
            group = self.workload.group_for(tile)
        return schedule._replace(tile=tile, workgroup=group)

    def first_moves(self, schedule: KernelSchedule) -> list[Move]:
        if schedule.sharing is Sharing.NONE:
            return [self.other_windows, self.first_tiles, self.other_unrolls, self.first_groups]
        return [self.other_rounds, self.other_windows, self.other_sharings]

    def moves(self, schedule: KernelSchedule) -> list[Move]:
        if schedule.sharing is Sharing.NONE:
            return [self.nearby_tiles, self.other_unrolls, self.nearby_groups]
        return [self.nearby_sharings]

    def other_windows(self, _: KernelSchedule) -> list[KernelSchedule]:
        return self.scheduler.windows.proposals()[:_PREDICTED_TILES]

    def other_sharings(self, _: KernelSchedule) -> list[KernelSchedule]:
        """The model's runners-up, and its best for invocations that work alone."""
        cooperation = self.scheduler.cooperation
        model = cooperation.matrices or cooperation.blocks
        blocks = model.ranked()[:_PREDICTED_TILES] if model else []
        return [*blocks, *cooperation.proposals(), self.scheduler.alone().schedule]

    def other_rounds(self, schedule: KernelSchedule) -> list[KernelSchedule]:
        tile, _, unroll, sharing, rounds = schedule
        counts = [count for count in (rounds // 2, rounds * 2) if count]
        match sharing:
            case Sharing.BINS:
                return [schedule._replace(rounds=count) for count in counts]
            case Sharing.ROWS | Sharing.COLUMNS if rounds > 1:
                return [schedule._replace(rounds=count) for count in counts if count in _BATCHES]
            case Sharing.BLOCKS:
                batches = [(count, min(unroll, count)) for count in counts if count in _BATCHES]
                batches += (rounds, rounds // 2), (rounds, rounds)
                return [schedule._replace(rounds=count, unroll=each) for count, each in batches]
            case Sharing.MATRICES:
                # Shared memory holds one batch or two.
                batches = list(product((rounds, *counts), (1, 2)))
                return [schedule._replace(rounds=count, unroll=each) for count, each in batches]
            case Sharing.LINES:
                # How evenly the strips fill the device turns on small changes.
                width, height, depth = tile.size
                tiles = (Tile((width, ceil_div(height * n, 4), depth)) for n in (3, 6))
                found = [schedule._replace(rounds=count) for count in (rounds + 1, *counts)]
                return found + [schedule._replace(tile=each) for each in tiles]
        return []

    def nearby_sharings(self, schedule: KernelSchedule) -> list[KernelSchedule]:
        """The passes decline those that make no sense."""
        tile, group, _, sharing, _ = schedule
        assert group
        groups = (g for g in _steps(group) if prod(g) in _SHARING_GROUP_TOTALS)
        found = [schedule._replace(workgroup=step) for step in groups]
        if sharing is Sharing.SQUARES:
            return found
        found += self.other_rounds(schedule)
        if sharing in (Sharing.ROWS, Sharing.COLUMNS):
            return found + self.other_unrolls(schedule)
        tiles = (tile._replace(size=step) for step in _steps(tile.size))
        # A block's axes are those of the product, and not the kernel's own.
        if sharing is Sharing.BLOCKS:
            tiles = (each for each in tiles if prod(each.size) <= _MOST_CELLS)
        elif sharing is Sharing.MATRICES:
            tiles = (each for each in tiles if prod(each.size) <= _MOST_MATRICES)
        elif sharing is Sharing.LINES:
            tiles = (each for each in tiles if each.size[0] <= 2 and each.size[2] == 1)
        else:
            tiles = (each for each in tiles if self.allows_tile(each))
        return found + [schedule._replace(tile=each) for each in tiles]

    def first_tiles(self, schedule: KernelSchedule) -> list[KernelSchedule]:
        """Those that the model likes, and small ones, whose shared neighbours it does not see."""
        small = [Tile(size) for size in ((1, 1, 1), (1, 2, 1), (1, 4, 1), (1, 1, 2), (4, 1, 1))]
        tiles = [*self.predicted[:_PREDICTED_TILES], *small, Tile((2, 1, 1), strided=True)]
        return [self.with_tile(schedule, tile) for tile in tiles if self.allows_tile(tile)]

    def first_groups(self, schedule: KernelSchedule) -> list[KernelSchedule]:
        """The strategies that pick a single group, and a few shapes that they do not."""
        tile = schedule.tile
        picks = (workgroups(self._tiles_along(tile), name, self.profile) for name in STRATEGIES)
        groups = [found[0] for found in picks if len(found) == 1]
        groups += [(64, 1, 1), (256, 1, 1), (32, 8, 1), (16, 16, 1), (32, 1, 4), (8, 8, 1)]
        return [
            schedule._replace(workgroup=group) for group in groups if self.allows_group(group, tile)
        ]

    def nearby_tiles(self, schedule: KernelSchedule) -> list[KernelSchedule]:
        size, strided = schedule.tile
        # From a single column, both kinds of wider tile are a step away.
        kinds = (False, True) if size[0] == 1 else (strided,)
        tiles = [Tile(step, kind and step[0] > 1) for step in _steps(size) for kind in kinds]
        tiles.append(Tile(size, not strided))
        return [self.with_tile(schedule, tile) for tile in tiles if self.allows_tile(tile)]

    def nearby_groups(self, schedule: KernelSchedule) -> list[KernelSchedule]:
        tile, group = schedule.tile, schedule.workgroup
        steps = _steps(group or (1, 1, 1))
        return [
            schedule._replace(workgroup=step) for step in steps if self.allows_group(step, tile)
        ]

    def other_unrolls(self, schedule: KernelSchedule) -> list[KernelSchedule]:
        return [schedule._replace(unroll=unroll) for unroll in UNROLLS]
