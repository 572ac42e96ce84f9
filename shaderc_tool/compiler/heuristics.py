"""The tile and the work group of a kernel that has not been tuned."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import product
from math import prod
from typing import NamedTuple

from shaderc_tool.compiler.reuse import Reuse, per_tile
from shaderc_tool.devices.profile import Profile
from shaderc_tool.devices.workgroups import ceil_div
from shaderc_tool.passes.cells import Tile
from shaderc_tool.syntax.nodes import Triple

_SIDES = (1, 2, 4, 8)
_LEAST_GAIN = 1.2  # a prediction is rough, so a smaller one leaves the kernel as it is
_COALESCED_WIDTH = 32


class Machine(NamedTuple):
    """A class of device. Costs are in multiply-adds."""

    cells: int
    registers: int
    invocations: int  # that keep it busy
    access_cost: float
    word_cost: float  # for a word that differs along x, and so between a group's neighbours
    uniform_word_cost: float
    group: int = 128
    splits_interior: bool = True


_MEASURED = {
    "nvidia": Machine(64, 72, 65_536, access_cost=2, word_cost=3, uniform_word_cost=1),
    # Both sides of a branch cost time on a CPU's vector lanes.
    "software": Machine(16, 72, 512, 10, 10, 10, splits_interior=False),
}
# Phones and the rest cannot be measured here, so they get small tiles.
_CAUTIOUS = Machine(4, 24, 4096, access_cost=2, word_cost=3, uniform_word_cost=1)


def machine_of(profile: Profile) -> Machine:
    return (
        _CAUTIOUS
        if profile.identity.family == "Tegra"
        else _MEASURED.get(profile.vendor, _CAUTIOUS)
    )


def predicted_time(reuse: Reuse, tile: Tile, grid: Sequence[int], machine: Machine) -> float:
    words = {
        axes: count * (machine.word_cost if axes & 1 else machine.uniform_word_cost)
        for axes, count in reuse.words.items()
    }
    work = per_tile(reuse.operations, tile) + per_tile(words, tile)
    work += per_tile(reuse.accesses, tile) * machine.access_cost
    invocations = prod(map(ceil_div, grid, tile.size))
    return (work + 1) * max(invocations, machine.invocations)


def ranked_tiles(reuse: Reuse, grid: Sequence[int], machine: Machine) -> list[tuple[float, Tile]]:
    """The tiles that suit the machine, best first, each with its predicted gain."""
    sides = [[side for side in _SIDES if side <= size] for size in grid]
    tiles = [
        Tile((x, y, z), strided=x > 1) for x, y, z in product(*sides) if x * y * z <= machine.cells
    ]
    plain = predicted_time(reuse, Tile(), grid, machine)
    gains = [
        (plain / predicted_time(reuse, tile, grid, machine), tile)
        for tile in tiles
        if per_tile(reuse.registers, tile) <= machine.registers and not tile.axes & reuse.loop_axes
    ]
    # Of near equals, the one with fewer cells, and then the one that leaves x alone.
    return sorted(gains, key=lambda g: -g[0] / prod(g[1].size) ** 0.03 / g[1].size[0] ** 0.005)


def tile_for(reuse: Reuse, grid: Sequence[int], machine: Machine) -> tuple[float, Tile]:
    gain, tile = next(iter(ranked_tiles(reuse, grid, machine)), (1.0, Tile()))
    return (gain, tile) if gain >= _LEAST_GAIN else (1.0, Tile())


def group_for(grid: Sequence[int], profile: Profile) -> Triple:
    """The group that wastes few invocations on the grid's edges, and is wide along x."""
    total = min(machine_of(profile).group, profile.limit("max_invocations"))
    powers = [1 << shift for shift in range(total.bit_length())]
    xs, ys, zs = ([side for side in powers if side <= most] for most in profile.max_group_size)
    count_limits = [profile.limit(f"max_group_count_{axis}") for axis in "xyz"]

    def cost(group: Triple) -> tuple[bool, float, int, int]:
        counts = list(map(ceil_div, grid, group))
        too_many = prod(grid[1:]) > 1 and any(map(int.__gt__, counts, count_limits))
        narrowness = max(1.0, min(_COALESCED_WIDTH, grid[0]) / group[0])
        waste = prod(counts) * narrowness**0.25 * 1.01 ** (group[2] > 1)
        return too_many, waste, abs(group[0] - _COALESCED_WIDTH), prod(group)

    return min(((x, y, z) for x, y, z in product(xs, ys, zs) if x * y * z <= total), key=cost)
