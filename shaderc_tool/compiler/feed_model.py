"""Predicts whether a kernel with long loops or atomics should compute the `temp` that it loads.

That saves a dispatch and the `temp`'s traffic. It costs the producer's work for each further time
that a cell is loaded, and all of that work where the consumer has too few invocations.
Costs are in multiply-adds.
"""

from __future__ import annotations

import re
from collections.abc import Collection
from math import prod

from shaderc_tool.analysis.effects import effects_of, first_qualified, objects_written_by
from shaderc_tool.analysis.indices import indices_in
from shaderc_tool.analysis.loops import round_count
from shaderc_tool.analysis.nests import typical_values
from shaderc_tool.analysis.ownership import accesses_in
from shaderc_tool.analysis.variance import variance_in
from shaderc_tool.compiler.block_model import BlockModel
from shaderc_tool.compiler.cost_model import SECTOR
from shaderc_tool.compiler.scheduler import Scheduler
from shaderc_tool.compiler.workload import Workload
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.constants import Values, evaluate
from shaderc_tool.ir.types import base_of
from shaderc_tool.ir.walk import statements, walk
from shaderc_tool.passes import DeclinedError
from shaderc_tool.passes.schedule import KernelSchedule, Sharing
from shaderc_tool.passes.schedule.trace import MOST_ROUNDS

_GPU_DISPATCH, _CPU_DISPATCH = 1e8, 1e5  # the first is 4 µs of an H100
_H100_INVOCATIONS = 65_536
_CORE_LANES = 128  # multiply-adds in one of the block model's cycles
_CPU_LANES = 8  # of the vectors that a producer fills, and that a loop's rounds may not
_SLOW_COST = 8
_SLOW_FUNCTIONS = re.compile(
    r"mod|pow|(exp|log)2?|.*sqrt|length|distance|normalize|a?(sin|cos|tan)h?"
)
# An input of so few bytes, or so many times smaller than the `temp`, stays in the cache.
_SMALL_BYTES, _SMALL_SHARE = 32_768, 8


def has_long_loops(workload: Workload) -> bool:
    kernel = workload.flattened
    values = typical_values(kernel, workload.context.values)
    counts = (_rounds(x, values) for x in statements(kernel) if isinstance(x, n.For | n.Loop))
    return any(count is None or count > MOST_ROUNDS for count in counts)


def _rounds(loop: n.For | n.Loop, values: Values) -> int | None:
    return round_count(loop, values) if isinstance(loop, n.For) else None


class FeedModel:
    def __init__(self, producer: Workload, consumer: Scheduler, may_split: bool) -> None:
        self.producer, self.consumer, self.machine = producer, consumer, producer.machine
        self.temps = objects_written_by(producer.kernel)
        self.may_split = may_split
        self.schedule = _shared_schedule(consumer)

    def require_gain(self, is_stored: bool) -> None:
        """`is_stored` if the consumer must still write the `temp`."""
        producer, machine = self.producer, self.machine
        if any(first_qualified(w.kernel, "precise") for w in (producer, self.consumer.workload)):
            raise DeclinedError("`precise` keeps their operations apart")
        if machine.is_cpu and effects_of(producer.flattened).loops:
            raise DeclinedError("a loop within its loops would be slow on a CPU")
        if machine.is_cpu and (is_stored or sum(producer.reuse.accesses.values()) > 2):
            self._require_walk_in_order()
        self._require_streams()
        if self._repeated_work() > self._saving(is_stored):
            times = self._cells_computed() / producer.cells
            cause = f"computing each cell {times:.3g} times" if times > 1 else "its work there"
            raise DeclinedError(f"{cause} would cost more than the traffic that it saves")

    def require_same_schedule(self, joined: Scheduler, is_stored: bool) -> None:
        before, after = self.consumer.cooperation, joined.cooperation
        schedule = _shared_schedule(joined)
        if (before.teams and not after.teams) or schedule.sharing is not self.schedule.sharing:
            raise DeclinedError("its invocations could no longer share their work in the same way")
        if before.blocks and after.blocks:
            split = before.blocks.split() if self.may_split else None
            parts = split.parts if split else 1
            cycles = _cycles(after.blocks, parts) - _cycles(before.blocks, parts)
            staging = cycles * self.machine.cores * _CORE_LANES
            if staging + self._repeated_work() > self._saving(is_stored):
                raise DeclinedError("staging its inputs would cost more than it saves")

    def _bytes_of(self, object_: n.Object) -> int:
        context = self.producer.context
        sides = (evaluate(side, context.values) or 1 for side in context.sizes[object_])
        return prod(sides) * object_.element.bytes

    def _require_streams(self) -> None:
        """The consumer's schedule suits the `temp`, so large inputs must lie in the same order."""
        kernel, context = self.producer.flattened, self.producer.context
        indices, small = indices_in(kernel), sum(map(self._bytes_of, self.temps)) / _SMALL_SHARE
        for object_, accesses in accesses_in(kernel).items():
            if object_ in self.temps or self._bytes_of(object_) <= max(small, _SMALL_BYTES):
                continue
            for access in accesses:
                form = indices.address(access, context.sizes[object_])
                formula = indices.expression(form.strides.get(0, frozenset()))
                stride = evaluate(formula, context.values) if formula else None
                is_regular = stride is not None and form.irregular.isdisjoint({0, None})
                if not is_regular or abs(stride or 0) * object_.element.bytes > SECTOR:
                    raise DeclinedError(f"'{object_.name}' is not read in the order of its cells")

    def _require_walk_in_order(self) -> None:
        """Across the rows, each further access would miss a CPU's cache in every round."""
        workload = self.consumer.workload
        indices = indices_in(workload.flattened)
        for load, _ in _load_counts(workload.flattened, self.temps, workload):
            strides = indices.address(load, workload.context.sizes[load.object]).strides
            steps = (indices.expression(strides[loop]) for loop in indices.loops if loop in strides)
            if not any(step and evaluate(step) in (1, -1) for step in steps):
                raise DeclinedError(f"no loop goes along the rows of '{load.object.name}'")

    def _saving(self, is_stored: bool) -> float:
        machine = self.machine
        dispatch = _GPU_DISPATCH * machine.dispatch_share * machine.invocations / _H100_INVOCATIONS
        traffic = sum(map(self._bytes_of, self.temps)) * machine.byte_cost
        traffic += self.producer.cells * len(self.temps) * (machine.access_cost + machine.word_cost)
        return (_CPU_DISPATCH if machine.is_cpu else dispatch) + traffic * (1 if is_stored else 2)

    def _repeated_work(self) -> float:
        """What the producer's work costs in the consumer, beyond its cost in the producer."""
        producer, machine, reuse = self.producer, self.machine, self.producer.reuse
        slow = sum(map(_is_slow, walk(producer.flattened))) * reuse.most_rounds
        arithmetic = sum(reuse.operations.values()) + slow * _SLOW_COST
        # Its accesses include its stores, in place of which the consumer saves a load.
        loads = max(sum(reuse.accesses.values()) - 2, 0) * machine.access_cost
        loads += max(sum(reuse.words.values()) - 2, 0) * machine.word_cost
        there = arithmetic * (_CPU_LANES if machine.is_cpu else 1) + loads
        idleness = max(min(machine.invocations, producer.cells) / self._invocations(), 1)
        return self._cells_computed() * there * idleness - producer.cells * (arithmetic + loads)

    def _invocations(self) -> int:
        """That share the consumer's work."""
        cells, cooperation = self.consumer.workload.cells, self.consumer.cooperation
        if self.schedule.sharing is Sharing.BLOCKS:
            return self.machine.invocations  # the block model accounts for idle cores
        if self.schedule.workgroup and self.schedule.sharing in (Sharing.ROWS, Sharing.COLUMNS):
            cells *= self.schedule.workgroup[0 if self.schedule.sharing is Sharing.ROWS else 1]
        if self.may_split and (teams := cooperation.teams):
            cells *= min((teams.split_of(loop).parts for loop in teams.loops), default=1)
        return cells

    def _cells_computed(self) -> float:
        """A staged block loads an operand once for all the cells that share it."""
        workload, schedule = self.consumer.workload, self.schedule
        kernel, block = workload.flattened, [1, 1, 1]
        if schedule.workgroup and schedule.sharing is Sharing.BLOCKS:
            kernel = workload.as_product
            block = [a * b for a, b in zip(schedule.tile.size, schedule.workgroup, strict=True)]
        total = 0.0
        for load, count in _load_counts(kernel, self.temps, workload):
            axes = variance_in(kernel).of(load)
            total += count / prod(side for axis, side in enumerate(block) if not axes >> axis & 1)
        return total * workload.cells


def _shared_schedule(scheduler: Scheduler) -> KernelSchedule:
    return next(scheduler.cooperation.proposals(), KernelSchedule())


def _cycles(blocks: BlockModel, parts: int) -> float:
    return min(blocks.time(schedule, parts) for schedule in blocks.ranked())


def _is_slow(node: n.Node) -> bool:
    if isinstance(node, n.Binary):  # dividing a float by a constant is a multiplication
        return node.op in ("/", "%") and (base_of(node.type) != "float" or not evaluate(node.right))
    return isinstance(node, n.Call) and bool(_SLOW_FUNCTIONS.fullmatch(node.name))


def _load_counts(
    kernel: n.Kernel, objects: Collection[n.Object], workload: Workload
) -> Collection[tuple[n.Access, int]]:
    """Each distinct load of the objects, and how often one cell of the grid runs it."""
    values, form = (
        typical_values(kernel, workload.context.values),
        indices_in(kernel).numbering.form,
    )
    counts: dict[object, tuple[n.Access, int]] = {}

    def visit(node: n.Node, loops: tuple[n.For | n.Loop, ...]) -> None:
        if isinstance(node, n.Access) and node.object in objects:
            rounds = [_rounds(loop, values) for loop in loops]
            if None in rounds:
                raise DeclinedError(f"it is not known how often '{node.object.name}' is loaded")
            key = node.object, loops, *map(form, node.indices)
            counts[key] = node, prod(count or 1 for count in rounds)
        for child in node.children:
            visit(child, (*loops, node) if isinstance(node, n.For | n.Loop) else loops)

    visit(n.Block(kernel.body), ())
    return counts.values()
