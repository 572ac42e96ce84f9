"""The classes of device, and the tile of a kernel that has not been tuned."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import product, takewhile
from math import inf, prod
from typing import NamedTuple

from shaderc_tool.analysis.pressure import pressure_of
from shaderc_tool.compiler.reuse import Reuse, per_tile
from shaderc_tool.devices.profile import Profile
from shaderc_tool.devices.workgroups import ceil_div
from shaderc_tool.ir import nodes as n
from shaderc_tool.passes.schedule import Tile
from shaderc_tool.passes.schedule.packing import Packing

SECTOR = 32  # bytes; neighbours that lie further apart do not share a transfer
_LEAST_GAIN = 1.2  # a prediction is rough, so a smaller one leaves the kernel as it is
_CELL_PENALTY = 0.1
_FEW_WORDS, _SLIGHT_PENALTY = 6, 1.7
_FEW_ROUNDS = 32
_SHORT_AXIS = 3
_ATOMIC_STORE_COST = 200  # of a narrow cell, in multiply-adds; on llvmpipe, about ten loads


class RegisterFile(NamedTuple):
    """In the words that we can count, which leave out some of a compiler's own."""

    most: int  # with more, an invocation spills to memory
    crowding: int  # with more, fewer invocations run at once
    per_load: float

    def needed_by(self, kernel: n.Kernel) -> float:
        words, loads = pressure_of(kernel)
        return words + loads * self.per_load


class Machine(NamedTuple):
    """A class of device. Costs are in multiply-adds."""

    cells: int  # the most in a tile
    registers: int  # the most to hold across a loop
    invocations: int  # that keep it busy
    access_cost: float
    word_cost: float  # from the cache
    byte_cost: float  # from memory
    invocation_cost: float = 1
    dispatch_share: float = 1  # of the time between dependent dispatches under GL
    register_file: RegisterFile | None = None  # where it is small enough to check schedules by
    sides: tuple[int, ...] = (1, 2, 4, 8, 16)  # of a tile
    unroll: int = 1
    largest_group: int = 1024  # that leaves an invocation all its registers
    group: int = 128
    untiled_group: int = 128
    splits_interior: bool = True
    most_tiled_nodes: int = 6000  # in an unrolled loop, over all the cells of a tile
    most_loaded_words: float = inf  # in a short loop, which a driver unrolls and loads ahead for
    bin_group: int = 256  # the largest that counts in shared memory
    bin_cells: int = 16_384  # that such a group takes, where the bins are few
    cache_bytes: int | None = None  # that the next kernel can count on
    cores: int = 4  # that each run whole groups
    cooperates: bool = True  # whether barriers are cheap enough for invocations to share work
    stages: bool = False  # whether shared memory is known to be faster than the cache
    is_measured: bool = True
    is_cpu: bool = False
    lanes: int = 1  # of a vector that only a group's neighbours along x can fill
    # Whether it unrolls a group's short row, and then computes indices along x once for all rows.
    unrolls_rows: bool = False
    mask_cost: float = 0  # of a guard that differs between a tile's cells, and so is no branch
    # What straight-line code pays where a tile's columns, rows and layers each need a guard.
    ragged_penalties: tuple[float, float, float] = 1, 1, 1
    scalar_tile_penalty: float = 1  # and where its scalars are not accessed four at a time
    snakes_products: bool = False  # whether every other column of a tile's sums had best go upwards
    hints_unrolling: bool = False  # whether the driver must be asked to unroll a window's walk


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
        bin_cells=131_072,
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
        most_tiled_nodes=1000,  # longer code outgrows the cache of decoded instructions
        cooperates=False,
        is_cpu=True,
        lanes=8,
    ),
}
# Where a vendor's driver for one API differs from its others.
_BY_API = {
    ("nvidia", "vulkan"): _MEASURED["nvidia"]._replace(
        dispatch_share=2.4 / 4.5,  # measured in µs, on an H100
        snakes_products=True,
        hints_unrolling=True,
    )
}
# From the counts of Mesa's compilers, and no timing. A Mali core makes about one access in the
# time of 16 to 32 multiply-adds. It has 64 registers, and runs half the invocations above 32.
# Its shared memory is the cache that buffers pass through, so staging would gain nothing.
_MALI = Machine(
    16,
    32,
    4096,
    access_cost=16,
    word_cost=2,
    byte_cost=8,
    register_file=RegisterFile(most=49, crowding=26, per_load=0.25),
    sides=(1, 2, 3, 4, 8),
    largest_group=256,
    is_measured=False,
)
# It spills only past 128 words, but runs ever fewer invocations from 24 on, and half at 48.
_ADRENO = _MALI._replace(
    register_file=RegisterFile(most=96, crowding=48, per_load=1), most_loaded_words=128
)
# Other desktop GPUs have more registers. What is not listed is taken to be as tight as a Mali.
_DESKTOP = _MALI._replace(
    register_file=RegisterFile(most=192, crowding=64, per_load=1), largest_group=1024
)
_UNMEASURED = {"qualcomm": _ADRENO, "amd": _DESKTOP, "intel": _DESKTOP, "apple": _DESKTOP}


def power_below(number: float) -> int:
    return 1 << max(int(number), 1).bit_length() - 1


def power_above(number: int) -> int:
    return 1 << max(number - 1, 0).bit_length()


def machine_of(profile: Profile) -> Machine:
    if profile.identity.family == "PoCL":
        # It makes good code of single cells. With no long loop, only whole vectors beat that.
        return _MEASURED["software"]._replace(
            lanes=1,
            unrolls_rows=True,
            mask_cost=160,
            ragged_penalties=(1.7, 1.55, 1.55),
            scalar_tile_penalty=1.7,
        )
    if profile.identity.family == "Tegra":
        return _DESKTOP
    usual = (_MEASURED | _UNMEASURED).get(profile.vendor, _MALI)
    return _BY_API.get((profile.vendor, profile.api), usual)


def atomics_cost(packing: Packing | None, tile: Tile) -> float:
    """What one invocation pays for storing narrow cells that share words with others'."""
    return packing.atomic_stores(tile) * prod(tile.size) * _ATOMIC_STORE_COST if packing else 0


def ragged_penalty(grid: Sequence[int], tile: Tile, machine: Machine) -> float:
    """The factor by which guards slow a tile's straight-line code."""
    sides = zip(grid, tile.size, machine.ragged_penalties, strict=False)
    return prod(penalty for size, side, penalty in sides if size % side)


def is_brief(reuse: Reuse) -> bool:
    """Whether a cell has no long loop, beside which guards and starting a group cost nothing."""
    return reuse.most_rounds <= _FEW_ROUNDS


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
        masks = {axes: count for axes, count in reuse.guards.items() if axes & tile.axes}
        work += per_tile(masks, tile) * machine.mask_cost
        if is_brief(reuse):
            is_narrow = tile.axes and reuse.is_scalar and (tile.strided or tile.size[0] == 1)
            penalty = machine.scalar_tile_penalty if is_narrow else 1
            work *= max(penalty, ragged_penalty(grid, tile, machine))
        return max(
            floor,
            (work + invocation_cost)
            * max(prod(map(ceil_div, grid, tile.size)), machine.invocations),
        )

    # A tile may span a short axis, such as three colours.
    sides = [
        {min(side, size) for side in machine.sides if side <= size or size <= _SHORT_AXIS}
        for size in grid
    ]
    # Four scalars side by side are one wide access; wider elements coalesce only if strided.
    tiles = [
        Tile((x, y, z), strided=x > 1 and not (reuse.is_scalar and x >= 4 and grid[0] % x == 0))
        for x, y, z in product(*map(sorted, sides))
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


def worthwhile_tiles(
    reuse: Reuse, grid: Sequence[int], traffic: int, machine: Machine, packing: Packing | None
) -> list[tuple[float, Tile]]:
    """The best first, with their times. None is faster than memory can move `traffic` bytes."""
    ranked = ranked_tiles(reuse, grid, machine, packing, traffic * machine.byte_cost)
    plain = next(time for time, tile in ranked if not tile.axes)
    return list(takewhile(lambda each: plain >= _LEAST_GAIN * each[0], ranked))


def unroll_for(words: float, machine: Machine) -> int:
    """As many rounds, each loading so many words, as leave room in the registers for them."""
    return power_below(min(machine.unroll, round(machine.registers / max(words, 1))))
