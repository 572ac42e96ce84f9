"""Walks and rewrites what a file runs: its kernels, repeats and swaps."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from itertools import groupby, islice
from math import prod

from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.constants import Value, Values, evaluate
from shaderc_tool.ir.intrinsics import COUNTERS
from shaderc_tool.ir.walk import substitute, symbols

Stages = tuple[n.Stage, ...]
Counts = tuple[n.Expr, ...]  # of the repeats around something, from the outermost
_SEARCHED_ROUNDS = 64
FIRST_ROUND: dict[n.Symbol, Value] = dict.fromkeys(COUNTERS, 0)


def with_counts(stages: Iterable[n.Stage], counts: Counts = ()) -> Iterator[tuple[n.Stage, Counts]]:
    """Every stage in order, a `repeat` before its body."""
    for stage in stages:
        yield stage, counts
        if isinstance(stage, n.Repeat):
            yield from with_counts(stage.body, (*counts, stage.rounds))


def repeats_in(stages: Iterable[n.Stage]) -> list[n.Repeat]:
    return [stage for stage, _ in with_counts(stages) if isinstance(stage, n.Repeat)]


def swaps_in(stages: Iterable[n.Stage]) -> list[n.Swap]:
    return [stage for stage, _ in with_counts(stages) if isinstance(stage, n.Swap)]


def map_stages(stages: Iterable[n.Stage], change: Callable[[n.Stage], Iterable[n.Stage]]) -> Stages:
    """`change` gives what runs in each stage's place. It sees a `repeat` after its body."""
    changed: list[n.Stage] = []
    for stage in stages:
        if isinstance(stage, n.Repeat):
            stage = stage._replace(body=map_stages(stage.body, change))
        changed += change(stage)
    return tuple(changed)


def expand_kernels(
    stages: Iterable[n.Stage], change: Callable[[n.Kernel], Iterable[n.Stage]]
) -> Stages:
    """`change` gives what runs in each kernel's place."""
    return map_stages(stages, lambda s: change(s) if isinstance(s, n.Kernel) else [s])


def map_kernels(stages: Iterable[n.Stage], change: Callable[[n.Kernel], n.Kernel]) -> Stages:
    return expand_kernels(stages, lambda kernel: [change(kernel)])


def map_counts(stages: Iterable[n.Stage], change: Callable[[n.Expr], n.Expr]) -> Stages:
    return map_stages(
        stages, lambda s: [s._replace(rounds=change(s.rounds)) if isinstance(s, n.Repeat) else s]
    )


def regrouped(
    stages: Iterable[n.Stage],
    append: Callable[[list[n.Kernel], n.Kernel, bool], None],
    is_repeated: bool = False,
) -> Stages:
    """Rebuilds each run of kernels. `append` adds one to those before it, and may join them.

    It is told whether they are repeated. A run ends at a `repeat`, at a `swap`, and at a kernel
    whose grid comes from the device, so that nothing moves past these.
    """
    result: list[n.Stage] = []
    for is_run, group in groupby(stages, lambda s: isinstance(s, n.Kernel) and not s.device_grid):
        kernels: list[n.Kernel] = []
        for stage in group:
            if isinstance(stage, n.Repeat):
                result.append(stage._replace(body=regrouped(stage.body, append, True)))
            elif isinstance(stage, n.Kernel) and is_run:
                append(kernels, stage, is_repeated)
            else:
                result.append(stage)
        result += kernels
    return tuple(result)


def swap_groups(stages: Iterable[n.Stage]) -> dict[n.Object, tuple[n.Object, ...]]:
    """For each swapped object, all whose memory it may come to have, itself included."""
    groups: dict[n.Object, tuple[n.Object, ...]] = {}
    for first, second, _ in swaps_in(stages):
        members = (*groups.get(first, [first]), *groups.get(second, [second]))
        groups |= dict.fromkeys(members, tuple(dict.fromkeys(members)))
    return groups


def counters_in(*formulas: n.Expr) -> list[n.Symbol]:
    used = symbols(*formulas)
    return [counter for counter in COUNTERS if counter in used]


def at_bound(formula: n.Expr, kernel: n.Kernel) -> n.Expr:
    """A formula over the kernel's grid, for the largest grid that the device may give it."""
    if not kernel.device_grid:
        return formula
    return substitute(formula, {side.symbol: side.bound for side in kernel.device_grid.sides})


def expected_values(kernel: n.Kernel, values: Values) -> dict[n.Symbol, Value]:
    """The first round unless `values` has another, and the bound of a grid from the device."""
    expected = {**FIRST_ROUND, **values}
    for side in kernel.device_grid.sides if kernel.device_grid else ():
        expected[side.symbol] = evaluate(side.bound, expected, wrap=False)
    return expected


def busiest_round(kernel: n.Kernel, counts: Counts, values: Values) -> Values:
    """The counters for its largest grid, among the first and last rounds of each `repeat`."""
    grid = [at_bound(size, kernel) for size in kernel.grid]
    rounds: list[Values] = [{}]
    for counter, formula in zip(COUNTERS, counts if counters_in(*grid) else (), strict=False):
        earlier, rounds = rounds, []
        for outer in earlier:
            count = evaluate(formula, {**values, **outer}, wrap=False) or 1
            rounds += ({**outer, counter: at} for at in (0, count - 1))

    def cells(counters: Values) -> int:
        return prod(evaluate(size, {**values, **counters}, wrap=False) or 0 for size in grid)

    return max(rounds, key=cells)


def values_when_first_run(kernel: n.Kernel, counts: Counts, values: Values) -> Values:
    """As `expected_values`, but past the rounds in which a count or its grid is 0.

    No value is known if it is not seen to run at all.
    """
    for counters in islice(_rounds(counts, values, {}), _SEARCHED_ROUNDS):
        if counters is not None:
            expected = expected_values(kernel, {**values, **counters})
            if all(evaluate(size, expected, wrap=False) != 0 for size in kernel.grid):
                return expected
    return dict.fromkeys(expected_values(kernel, values))


def _rounds(counts: Counts, values: Values, outer: Values) -> Iterator[Values | None]:
    """The counters in each round, and None wherever a `repeat` has no rounds."""
    if len(outer) == len(counts):
        yield outer
        return
    count = evaluate(counts[len(outer)], {**values, **outer}, wrap=False)
    rounds = range(_SEARCHED_ROUNDS if count is None else count)
    if not rounds:
        yield None
    for at in rounds:
        yield from _rounds(counts, values, {**outer, COUNTERS[len(outer)]: at})
