"""The tile and the work group of a kernel that has not been tuned."""

from __future__ import annotations

from collections.abc import Sequence, Set
from itertools import product
from math import prod
from typing import NamedTuple

from shaderc_tool.compiler.reuse import Reuse, per_tile
from shaderc_tool.devices.profile import Profile
from shaderc_tool.devices.workgroups import ceil_div
from shaderc_tool.ir.nodes import Triple
from shaderc_tool.passes.schedule import Tile
from shaderc_tool.passes.schedule.packing import Packing

_SIDES = (1, 2, 4, 8, 16)
_LEAST_GAIN = 1.2  # a prediction is rough, so a smaller one leaves the kernel as it is
_CELL_PENALTY = 0.1
_FEW_WORDS, _SLIGHT_PENALTY = 6, 1.7
_COALESCED_WIDTH, _TEXTURE_WIDTH = 32, 8
_CROSSED_WIDTHS = 16, 8
_ATOMIC_STORE_COST = 200  # of a narrow cell, in multiply-adds; on llvmpipe, about ten loads


class Machine(NamedTuple):
    """A class of device. Costs are in multiply-adds."""

    cells: int  # the most in a tile
    registers: int  # the most to hold across a loop
    invocations: int  # that keep it busy
    access_cost: float
    word_cost: float  # from the cache
    byte_cost: float  # from memory
    invocation_cost: float = 1
    unroll: int = 1
    group: int = 128
    untiled_group: int = 128
    splits_interior: bool = True
    bin_group: int = 256  # the largest that counts in shared memory
    bin_cells: int = 16_384  # that such a group takes, where the bins are few
    cache_bytes: int | None = None  # that the next kernel can count on
    cores: int = 4  # that each run whole groups
    cooperates: bool = True  # whether barriers are cheap enough for invocations to share work
    stages: bool = False  # whether shared memory is known to be faster than the cache
    is_measured: bool = True


_MEASURED = {
    "nvidia": Machine(
        64,
        64,
        65_536,
        access_cost=2,
        word_cost=2,
        byte_cost=10,
        invocation_cost=120,
        unroll=8,
        untiled_group=256,
        bin_group=1024,
        bin_cells=65_536,
        cache_bytes=24 << 20,
        cores=132,
        stages=True,
    ),
    # Both sides of a branch cost time on a CPU's vector lanes.
    "software": Machine(
        32,
        72,
        256,
        10,
        10,
        byte_cost=0.5,
        group=64,
        untiled_group=64,
        splits_interior=False,
        cooperates=False,
    ),
}
# Phones and the rest cannot be measured here, so they get small tiles.
_CAUTIOUS = Machine(4, 24, 4096, access_cost=2, word_cost=2, byte_cost=8, is_measured=False)


def power_below(number: float) -> int:
    return 1 << max(int(number), 1).bit_length() - 1


def power_above(number: int) -> int:
    return 1 << max(number - 1, 0).bit_length()


def machine_of(profile: Profile) -> Machine:
    is_phone = profile.identity.family == "Tegra"
    return _CAUTIOUS if is_phone else _MEASURED.get(profile.vendor, _CAUTIOUS)


def atomics_cost(packing: Packing | None, tile: Tile) -> float:
    """What one invocation pays for storing narrow cells that share words with others'."""
    return packing.atomic_stores(tile) * prod(tile.size) * _ATOMIC_STORE_COST if packing else 0


def ranked_tiles(
    reuse: Reuse, grid: Sequence[int], machine: Machine, packing: Packing | None, floor: float = 0
) -> list[tuple[float, Tile]]:
    """The tiles that suit the machine, best first, each with its predicted time."""

    # An invocation that moves only a few words has too little in flight to keep memory busy.
    is_slight = sum(reuse.words.values()) <= _FEW_WORDS
    invocation_cost = machine.invocation_cost * (_SLIGHT_PENALTY if is_slight else 1)

    def time(tile: Tile) -> float:
        work = per_tile(reuse.operations, tile) + per_tile(reuse.words, tile) * machine.word_cost
        work += per_tile(reuse.accesses, tile) * machine.access_cost + atomics_cost(packing, tile)
        work -= reuse.operations[0]  # drivers fold or hoist what is the same for every cell
        return max(
            floor,
            (work + invocation_cost)
            * max(prod(map(ceil_div, grid, tile.size)), machine.invocations),
        )

    sides = [[side for side in _SIDES if side <= size] for size in grid]
    # Four scalars side by side are one wide access; wider elements coalesce only if strided.
    is_scalar = all(
        reuse.words[axes] == count for axes, count in reuse.accesses.items() if axes & 1
    )
    tiles = [
        Tile((x, y, z), strided=x > 1 and not (is_scalar and x >= 4 and grid[0] % x == 0))
        for x, y, z in product(*sides)
        if x * y * z <= machine.cells
    ]
    if packing:
        tiles += [Tile(t.size) for t in tiles if t.strided and t.size[0] == packing.cells]
    timed = [
        (time(tile), tile)
        for tile in tiles
        if not tile.axes
        or (
            per_tile(reuse.registers, tile) <= machine.registers and not tile.axes & reuse.loop_axes
        )
    ]
    # Of near equals, the one with fewer cells, and then the one that leaves x alone.
    return sorted(
        timed, key=lambda t: t[0] * prod(t[1].size) ** _CELL_PENALTY * t[1].size[0] ** 0.005
    )


def tile_for(
    reuse: Reuse, grid: Sequence[int], traffic: int, machine: Machine, packing: Packing | None
) -> Tile:
    """No tile makes a kernel faster than memory can move its `traffic`, in bytes."""
    ranked = ranked_tiles(reuse, grid, machine, packing, traffic * machine.byte_cost)
    (best, tile), plain = ranked[0], next(time for time, tile in ranked if not tile.axes)
    return tile if plain >= _LEAST_GAIN * best else Tile()


def unroll_for(words: float, machine: Machine) -> int:
    """As many rounds, each loading so many words, as leave room in the registers for them."""
    return power_below(min(machine.unroll, round(machine.registers / max(words, 1))))


def group_for(
    grid: Sequence[int], profile: Profile, tile: Tile, has_textures: bool, contiguous: Set[int]
) -> Triple:
    """The group that wastes few invocations on the grid's edges, and whose accesses coalesce.

    `contiguous` are the axes along which much of the kernel's memory lies side by side.
    """
    machine = machine_of(profile)
    total = min(
        machine.group if tile.axes else machine.untiled_group, profile.limit("max_invocations")
    )
    # A buffer's neighbours lie along a row, and a texture's in a square of one layer.
    width, depth_penalty = (_TEXTURE_WIDTH, 1.08) if has_textures else (_COALESCED_WIDTH, 1.01)
    widths = {min(contiguous, default=0): width}
    if len(contiguous) > 1:
        # Neither gets whole lines, but the cache joins the parts that the group touches.
        widths = dict(zip(sorted(contiguous), _CROSSED_WIDTHS, strict=False))
    powers = [1 << shift for shift in range(total.bit_length())]
    xs, ys, zs = ([side for side in powers if side <= most] for most in profile.max_group_size)
    count_limits = [profile.limit(f"max_group_count_{axis}") for axis in "xyz"]

    def cost(group: Triple) -> tuple[bool, float, int, int]:
        counts = list(map(ceil_div, grid, group))
        too_many = prod(grid[1:]) > 1 and any(map(int.__gt__, counts, count_limits))
        narrowness = prod(max(1.0, min(w, grid[axis]) / group[axis]) for axis, w in widths.items())
        waste = prod(counts) * narrowness**0.25 * depth_penalty ** (group[2] > 1)
        return too_many, waste, sum(abs(group[axis] - w) for axis, w in widths.items()), prod(group)

    return min(((x, y, z) for x, y, z in product(xs, ys, zs) if x * y * z <= total), key=cost)
