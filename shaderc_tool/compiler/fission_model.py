"""Decides which loops leave their kernel, since its grid does not suit them.

A loop leaves if many cells would repeat it, or if it gains from the rounds of a loop around it as
further cells: to be a product, or to fill the device. `passes/schedule/excerpt.py` takes it out.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from itertools import chain, combinations
from math import prod

from shaderc_tool.analysis.effects import own_effects, variables_of
from shaderc_tool.analysis.loops import round_count
from shaderc_tool.analysis.nests import carried_by, is_long, nest_of, typical_values
from shaderc_tool.analysis.numbering import Numbering
from shaderc_tool.analysis.ownership import accesses_in
from shaderc_tool.compiler.cost_model import power_below
from shaderc_tool.compiler.reuse import Reuse
from shaderc_tool.compiler.scheduler import Scheduler
from shaderc_tool.compiler.workload import Workload
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.constants import Values, evaluate
from shaderc_tool.ir.types import Array, words_of
from shaderc_tool.ir.walk import statements
from shaderc_tool.passes import DeclinedError
from shaderc_tool.passes.context import Context
from shaderc_tool.passes.schedule.contraction import contractions_of
from shaderc_tool.passes.schedule.element_loops import with_elements_outermost
from shaderc_tool.passes.schedule.excerpt import Excerpt, results_of, with_loop_as_axes
from shaderc_tool.passes.schedule.inner_sums import with_inner_sums
from shaderc_tool.passes.schedule.tile import gather_loads

_LEAST_ROUNDS = 16
_LEAST_REPEATS = 16  # fewer cells than these share a loop in a tile
_LEAST_LOADS, _LOADS_PER_INVOCATION = 1 << 22, 512  # that outweigh a dispatch
_LEAST_SPREAD_LOADS = 1 << 19  # the same, where a few groups would make them all
_LEAST_SHARE = 1 / 8  # of the kernel's loads
_MOST_WORDS = 1 << 26  # in the temps of one loop
_LEAST_GROWTH, _LONG_INNER_LOOP = 8, 64  # of the grid, and in rounds, for a loop to be spread
_FEW_CELLS, _AMPLE_SCANS = 8, 32  # for each core
_LONG_SCAN, _LEAST_PART = 8192, 512  # rounds
_MOST_LOOPS = 8  # in a kernel, so that compiling stays quick


class FissionModel:
    def __init__(
        self, scheduler_of: Callable[[n.Kernel], Scheduler], notes: list[tuple[str, str]]
    ) -> None:
        self.scheduler_of = scheduler_of
        self.notes = notes  # a kernel's name, and what was done to it

    def trial(self, excerpt: Excerpt) -> Scheduler:
        """For its producer, whose temps the file does not have."""
        producer = excerpt.producer("trial", excerpt.new_temps())
        return self.scheduler_of(self.scheduler_of(excerpt.kernel).workload.optimised(producer))

    def with_loop_as_axes(self, kernel: n.Kernel) -> n.Kernel:
        workload = self.scheduler_of(kernel).workload
        if not any(map(_has_inner_loop, _long_loops(workload.flattened))):
            return kernel
        for prepared, loops in (
            (lambda flattened: flattened, "its outer loop"),
            (with_elements_outermost, "its loops over an array"),
        ):
            with suppress(DeclinedError):
                spread = with_loop_as_axes(prepared(workload.flattened), workload.context)
                if self._is_product(spread := workload.optimised(spread)):
                    self.notes.append((kernel.name, f"the rounds of {loops} became cells"))
                    return spread
        return kernel

    def _is_product(self, kernel: n.Kernel) -> bool:
        """Or whether it may become one, once a loop that its cells repeat has left."""
        workload = self.scheduler_of(kernel).workload
        with suppress(DeclinedError):
            return bool(contractions_of(workload.as_product))
        return any(
            self._is_repeated(each, workload)
            for each in _excerpts(workload.flattened, workload.context)
        )

    def next_to_leave(self, kernel: n.Kernel) -> tuple[Excerpt, str] | None:
        """With the reason. Products leave first, since what remains may then be staged as it is."""
        scheduler = self.scheduler_of(kernel)
        workload = scheduler.workload
        is_large = _is_worth_a_dispatch(_loads_of(workload, workload.flattened), workload)
        if not (is_large or _has_few_cells(workload)) or scheduler.cooperation.blocks:
            return None
        excerpts = list(_excerpts(workload.flattened, workload.context))
        inner = [excerpt for excerpt in excerpts if excerpt.has_counters]
        products = chain(inner, _inner_sums(workload, of_nests=True), _over_short_arrays(workload))
        for excerpt in products if is_large else ():
            if _is_staged(self.trial(excerpt)) and self._fits(excerpt, workload):
                return excerpt, "is a product over the rounds of the loop around it"
        for excerpt in excerpts:
            if self._is_repeated(excerpt, workload) and (
                not excerpt.has_counters or self._fits(excerpt, workload)
            ):
                return excerpt, "is the same for many cells"
        for excerpt in chain(inner, _inner_sums(workload, of_nests=False)):
            if self._needs_more_cells(excerpt, workload) and self._fits(excerpt, workload):
                return excerpt, "gets a cell for each round of the loop around it"
        return None

    def _fits(self, excerpt: Excerpt, workload: Workload) -> bool:
        """Its temps may outgrow all of the kernel's objects."""
        if not _is_bounded(excerpt, workload):
            reason = "bake in its sizes"
        elif _words_of(excerpt, workload.context.values) > _MOST_WORDS:
            reason = f"its results would take more than {_MOST_WORDS >> 18} MiB"
        else:
            return True
        self.notes.append(
            (workload.kernel.name, f"an inner loop gets no kernel of its own: {reason}")
        )
        return False

    def _needs_more_cells(self, excerpt: Excerpt, workload: Workload) -> bool:
        """Teams and splits take only the outer loop's rounds."""
        if not (_has_few_cells(workload) and excerpt.has_counters):
            return False
        own = self.trial(excerpt).workload
        loads = _loads_of(own, own.flattened)
        is_long_and_wide = (
            own.cells >= _LEAST_GROWTH * workload.cells and loads >= _LONG_INNER_LOOP * own.cells
        )
        return is_long_and_wide and loads >= _LEAST_SPREAD_LOADS

    def _is_repeated(self, excerpt: Excerpt, workload: Workload) -> bool:
        values = typical_values(workload.flattened, workload.context.values)
        rounds = (evaluate(nest_of(loop).counts[0], values) or 1 for loop in excerpt.outer_loops)
        distinct = prod(evaluate(side, values) or 1 for side in excerpt.grid)
        if workload.cells * prod(rounds) < _LEAST_REPEATS * distinct:
            return False
        # A sum whose loads the other sums need too is nearly free.
        rest = workload.optimised(excerpt.rest(excerpt.new_temps()))
        loads, left = (
            _loads_of(each, gather_loads(each.flattened, each.context._replace(notes=[])))
            for each in (workload, self.scheduler_of(rest).workload)
        )
        saved = loads - left
        return _is_worth_a_dispatch(saved, workload) and saved >= _LEAST_SHARE * loads


def _long_loops(kernel: n.Kernel) -> list[n.For]:
    """The outer ones first."""
    loops = [node for node in statements(*kernel.body) if isinstance(node, n.For)]
    return [loop for loop in loops if is_long(loop, _LEAST_ROUNDS)][:_MOST_LOOPS]


def _excerpts(kernel: n.Kernel, context: Context) -> Iterator[Excerpt]:
    for loop in _long_loops(kernel):
        for results in results_of(loop, kernel):
            with suppress(DeclinedError):
                yield Excerpt(kernel, loop, results, context)


def _over_short_arrays(workload: Workload) -> Iterator[Excerpt]:
    """Of inner loops whose outer one fills a short array, and so is unrolled once flattened."""
    if any(isinstance(variable.type, Array) for variable in variables_of(workload.kernel)):
        excerpts = _excerpts(workload.with_arrays, workload.context)
        yield from (excerpt for excerpt in excerpts if excerpt.has_counters)


def _inner_sums(workload: Workload, *, of_nests: bool) -> Iterator[Excerpt]:
    """Of inner loops that add to their outer loop's sums: in its nest, or else outside that."""
    for outer, inner in combinations(_long_loops(workload.flattened), 2):
        nest = nest_of(outer).loops
        if inner is nest[-1] if of_nests else inner in statements(outer) and inner not in nest:
            with suppress(DeclinedError):
                yield Excerpt(*with_inner_sums(workload.flattened, inner), workload.context)


def _is_bounded(excerpt: Excerpt, workload: Workload) -> bool:
    """Whether, for any uniforms, its temps are at most a known multiple of an object."""
    return fits_an_object([side for side in excerpt.grid if evaluate(side) is None], workload)


def fits_an_object(sides: Iterable[n.Expr], workload: Workload) -> bool:
    """Whether one of the kernel's objects has them all."""
    form = Numbering().form
    wanted = Counter(form(_unclamped(side)) for side in sides)
    sizes = (workload.context.sizes[each] for each in accesses_in(workload.flattened))
    return any(wanted <= Counter(map(form, size)) for size in sizes)


def _unclamped(count: n.Expr) -> n.Expr:
    match count:
        case n.Call("max", [inner, n.Literal(0)]):
            return inner
    return count


def _words_of(excerpt: Excerpt, values: Values) -> int:
    words = sum(words_of(variable.type) for variable in excerpt.results)
    return words * prod(evaluate(side, values) or 1 for side in excerpt.grid)


def _has_inner_loop(loop: n.For) -> bool:
    """One that is not simply further rounds of the same sums."""
    return own_effects(*nest_of(loop).body).loops or (
        own_effects(*loop.body).loops and bool(carried_by(loop).others)
    )


def scan_parts(loop: n.For, workload: Workload) -> int:
    """A second pass over the input pays where a core would have few cells to run in step."""
    machine, rounds = workload.machine, round_count(loop, workload.context.values) or 0
    if not (machine.stages and _has_few_cells(workload)) or rounds < _LONG_SCAN:
        return 1
    return power_below(min(_AMPLE_SCANS * machine.cores / workload.cells, rounds / _LEAST_PART))


def _is_staged(scheduler: Scheduler) -> bool:
    return scheduler.cooperation.blocks is not None


def _loads_of(workload: Workload, kernel: n.Kernel) -> float:
    """Those of all cells, in a flattened form of its kernel."""
    reuse = Reuse(kernel, typical_values(kernel, workload.context.values))
    return workload.cells * sum(reuse.accesses.values())


def _is_worth_a_dispatch(loads: float, workload: Workload) -> bool:
    return loads >= max(_LEAST_LOADS, _LOADS_PER_INVOCATION * workload.machine.invocations)


def _has_few_cells(workload: Workload) -> bool:
    """For a device with teams, so few that one for each leaves it idle."""
    return workload.machine.cooperates and workload.cells <= _FEW_CELLS * workload.machine.cores
