"""Turns a kernel round, so that it starts where the one before it ended.

If both go through an object that is larger than the cache, its end is what the cache still holds.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping

from shaderc_tool.analysis.effects import effects_of
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.constants import Values, evaluate
from shaderc_tool.plan.resource import Resource


def kernels_to_run_backwards(
    kernels: Iterable[n.Kernel],
    resources: Mapping[n.Object, Resource],
    values: Values,
    cache_bytes: int,
) -> Iterator[str]:
    large = {
        o
        for o, each in resources.items()
        if (evaluate(each.bytes, values, wrap=False) or 0) > cache_bytes
    }
    ends_in_cache: set[n.Object] = set()
    for kernel in kernels:
        effects = effects_of(kernel)
        # With atomics or barriers of its own, its author may count on the usual order.
        if ends_in_cache & effects.reads and not (kernel.fixes_group or effects.atomics):
            yield kernel.name
            ends_in_cache = set()
        elif touched := large & effects.touches:
            ends_in_cache = touched
