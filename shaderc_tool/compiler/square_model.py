"""Predicts whether loads that cross the stores should pass through shared memory."""

from __future__ import annotations

from collections.abc import Iterator

from shaderc_tool.compiler.workload import Workload
from shaderc_tool.ir.types import words_of
from shaderc_tool.passes import DeclinedError
from shaderc_tool.passes.schedule import KernelSchedule, Sharing
from shaderc_tool.passes.schedule.crossing import crossing_of

_LEAST_CELLS, _LEAST_SIDE = 2**18, 24
_LEAST_STRIP = 3, 256  # its sides, where memory runs on from the short one along the long one
_FEW_CHANNELS = 4
_MOST_WORDS = 2  # wider cells fill the cache's lines without help
# Where rows do not start on a line of the cache, a larger square has fewer lines that it shares.
_SMALL_GROUP, _LARGE_GROUP, _LEAST_LARGE_SIDE = (32, 8, 1), (64, 8, 1), 128


def square_proposals(workload: Workload) -> Iterator[KernelSchedule]:
    if not workload.machine.stages or workload.cells < _LEAST_CELLS:
        return
    try:
        crossing = crossing_of(workload.flattened, workload.context)
    except DeclinedError:
        return
    # Narrow cells are better off in a tile that stores whole words.
    if crossing and not workload.packing:
        short, long = sorted((crossing.stored, crossing.loaded), key=lambda side: side.length)
        is_strip = (
            short.runs_on and short.length >= _LEAST_STRIP[0] and long.length >= _LEAST_STRIP[1]
        )
        # Lanes that store a few channels load from as few rows, which the cache serves well.
        is_strip &= short is crossing.loaded or short.length > _FEW_CHANNELS
        words = sum(words_of(load.type) for load in crossing.loads)
        if (short.length >= _LEAST_SIDE or is_strip) and words <= _MOST_WORDS:
            is_plain = len(short.digits) == len(long.digits) == words == 1
            is_large = is_plain and short.length >= _LEAST_LARGE_SIDE
            group = _LARGE_GROUP if is_large else _SMALL_GROUP
            yield KernelSchedule(workgroup=group, sharing=Sharing.SQUARES)
