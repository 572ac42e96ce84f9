"""Chooses which producers to compute inside the kernels that read their `temp` at other cells.

A stencil becomes a window. A reduction, a product or a histogram keeps its own kind of schedule.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace

from shaderc_tool import pipeline
from shaderc_tool.analysis.effects import effects_of, filtered_objects, objects_written_by
from shaderc_tool.compiler.cost_model import machine_of
from shaderc_tool.compiler.feed_model import FeedModel, has_long_loops
from shaderc_tool.compiler.scheduler import Scheduler
from shaderc_tool.compiler.twins import Twins
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.stages import Stages, regrouped, swap_groups
from shaderc_tool.passes import DeclinedError, jumps
from shaderc_tool.passes.context import Context
from shaderc_tool.passes.optimise.feed import in_order_of_loads, with_producer_inlined
from shaderc_tool.passes.optimise.privatise import is_written_first
from shaderc_tool.passes.optimise.recompute import with_producer_recomputed

# A prediction is rough, and more so for a class of device that was never measured.
_LEAST_GAIN, _LEAST_UNMEASURED_GAIN = 1.15, 1.6
_MOST_REPEATS = 256  # of a producer's loops, for it to be worth tracing them
_STAGED_ROUNDS = 16  # with fewer, a product costs less than the traffic of its `temp`
_MOST_ACCESSES = 200  # of a product's cell, for a window to be worth tracing
_MOST_RECOMPUTED = 12  # the time to trace a chain grows with the cube of its length
_IS_A_PRODUCT = "it is a product, whose cells share their operands"
_TOO_COSTLY = "that would cost about as much as the traffic that it saves, or more"


def _always_writes(kernel: n.Kernel, object_: n.Object) -> bool:
    return is_written_first(replace(kernel, body=jumps.without_returns(kernel.body)), object_)


class StencilFusion:
    """For what is left once kernels that meet at their own cells are joined."""

    def __init__(
        self,
        context: Context,
        scheduler_of: Callable[[n.Kernel], Scheduler],
        twins: Twins,
        objection: Callable[[n.Kernel], str | None],
        notes: list[tuple[str, str]],
        may_split: bool,
    ) -> None:
        """`notes` are those of the earlier fusion, which this corrects and continues."""
        self.context = context._replace(observer=None)
        self.scheduler_of = scheduler_of
        self.twins = twins
        self.objection = objection
        self.notes = notes
        self.may_split = may_split
        self._kept_apart: Collection[str] = ()
        self._swapped: Collection[n.Object] = ()
        self._too_costly: dict[n.Kernel, set[str]] = defaultdict(set)  # consumers, by producer
        self._kernels: list[n.Kernel] = []  # of all stages
        self._first_names: dict[n.Kernel, str] = {}  # by which the earlier notes know them

    def stages(self, stages: Sequence[n.Stage], kept_apart: Collection[str]) -> Stages:
        self._kept_apart = kept_apart
        self._kernels = n.kernels_in(stages)
        self._swapped = swap_groups(stages)
        self._first_names = {kernel: kernel.name for kernel in self._kernels}
        return regrouped(stages, self._append)

    def _append(self, kernels: list[n.Kernel], consumer: n.Kernel, is_repeated: bool) -> None:
        """It takes in the earlier kernels that it can, the nearest first."""
        for at in reversed(range(len(kernels))):
            producer, reads = kernels[at], effects_of(consumer).reads
            if not any(o.role == "temp" and o in reads for o in objects_written_by(producer)):
                continue
            if producer.fixes_group or consumer.fixes_group or self._has_long_loops(producer):
                continue  # the earlier fusion has said why they stay apart
            try:
                joined = self._join(producer, kernels[at + 1 :], consumer, is_repeated)
            except DeclinedError as reason:
                self.notes.append((consumer.name, f"does not recompute {producer.name}: {reason}"))
                continue
            self._record(producer, consumer, joined)
            del kernels[at]
            consumer = joined
        kernels.append(consumer)

    def _models_of(self, kernel: n.Kernel) -> Scheduler:
        """For predictions alone, since it may be another kernel's."""
        return self.scheduler_of(self.twins.first_alike(kernel))

    def _has_long_loops(self, kernel: n.Kernel) -> bool:
        """Those that no window would unroll, even if the parameters were baked in."""
        if kernel.recomputed or not effects_of(kernel).loops:
            return False
        try:
            return has_long_loops(self._models_of(kernel).workload) and not self._is_window(kernel)
        except DeclinedError:
            return False

    def _is_product(self, kernel: n.Kernel) -> bool:
        models = self._models_of(kernel)
        is_long = models.workload.reuse.most_rounds >= _STAGED_ROUNDS
        return is_long and bool(models.cooperation.blocks)

    def _is_large_product(self, kernel: n.Kernel) -> bool:
        if kernel.recomputed or not effects_of(kernel).loops:
            return False
        accesses = sum(self._models_of(kernel).workload.reuse.accesses.values())
        return accesses > _MOST_ACCESSES and self._is_product(kernel)

    def _is_window(self, kernel: n.Kernel) -> bool:
        try:
            return bool(self._models_of(kernel).windows.prediction)
        except DeclinedError:
            return False

    def _takes_a_feed(self, consumer: n.Kernel) -> bool:
        effects = effects_of(consumer)
        if consumer.recomputed or not (effects.loops or effects.atomics):
            return False
        if effects.atomics or self._has_long_loops(consumer) or self._is_large_product(consumer):
            return True
        # A nest of short loops may be a stencil, or else a reduction or a product.
        is_shared = any(self._models_of(consumer).cooperation.proposals())
        return is_shared and not self._is_window(consumer)

    def _join(
        self, producer: n.Kernel, between: list[n.Kernel], consumer: n.Kernel, is_repeated: bool
    ) -> n.Kernel:
        self._require_movable(producer, between, consumer, is_repeated)
        if self._is_large_product(producer):
            raise DeclinedError(_IS_A_PRODUCT)
        others = [kernel for kernel in self._kernels if kernel not in (producer, consumer)]
        needed = [
            temp
            for temp in objects_written_by(producer)
            if any(temp in effects_of(kernel).touches for kernel in others)
        ]
        if self._takes_a_feed(consumer):
            with self.twins.joining(("feed", len(needed)), producer, consumer):
                return self._as_feed(producer, consumer, needed)
        if needed:
            raise DeclinedError(f"'{needed[0].name}' is needed elsewhere")
        with self.twins.joining("window", producer, consumer):
            return self._as_window(producer, consumer)

    def _require_movable(
        self, producer: n.Kernel, between: list[n.Kernel], consumer: n.Kernel, is_repeated: bool
    ) -> None:
        if producer.name in self._kept_apart or consumer.name in self._kept_apart:
            raise DeclinedError("one of them has a schedule of its own")
        for object_ in objects_written_by(producer):
            if object_.role != "temp" or any(object_ in effects_of(k).touches for k in between):
                raise DeclinedError(f"'{object_.name}' is needed elsewhere")
            if object_ in self._swapped:
                raise DeclinedError(f"'{object_.name}' is swapped")
            if object_ in effects_of(consumer).writes | effects_of(producer).atomics:
                raise DeclinedError(f"'{object_.name}' is updated in place")
            if object_ in filtered_objects(consumer):
                raise DeclinedError(f"the hardware filters '{object_.name}'")
            if is_repeated and not _always_writes(producer, object_):
                raise DeclinedError(f"'{object_.name}' may keep a value from an earlier round")
        for later in (*between, consumer):
            for object_ in objects_written_by(later):
                if object_ in effects_of(producer).reads:
                    raise DeclinedError(f"{later.name} overwrites its input '{object_.name}'")

    def _as_feed(self, producer: n.Kernel, consumer: n.Kernel, needed: list[n.Object]) -> n.Kernel:
        """The consumer computes each cell where it loaded it, and stores those still `needed`."""
        if producer.recomputed:
            raise DeclinedError("it is a fused stencil, which needs a window")
        if self._is_product(producer):
            raise DeclinedError(_IS_A_PRODUCT)
        if effects_of(producer).loops and any(self._models_of(producer).cooperation.proposals()):
            raise DeclinedError("by itself, its invocations share its loop")
        for temp in needed:
            if not _always_writes(producer, temp):
                raise DeclinedError(f"'{temp.name}' may keep a value from another kernel")
        producer = in_order_of_loads(producer, consumer, self.context)
        scheduler = self.scheduler_of(consumer)
        model = FeedModel(self.scheduler_of(producer).workload, scheduler, self.may_split)
        model.require_gain(is_stored=bool(needed))
        if needed:
            consumer = scheduler.workload.flattened
        joined = with_producer_inlined(producer, consumer, needed, self.context, self._flattened)
        if reason := self.objection(joined):
            raise DeclinedError(reason)
        model.require_same_schedule(self.scheduler_of(joined), is_stored=bool(needed))
        return joined

    def _as_window(self, producer: n.Kernel, consumer: n.Kernel) -> n.Kernel:
        if not self._too_costly[producer].isdisjoint(consumer.members):
            raise DeclinedError(_TOO_COSTLY)  # tracing it again would take long, and seldom help
        if len(producer.recomputed) + len(consumer.recomputed) >= _MOST_RECOMPUTED:
            raise DeclinedError(f"a window recomputes at most {_MOST_RECOMPUTED} objects")
        cells = [self.scheduler_of(kernel).workload.cells for kernel in (producer, consumer)]
        if effects_of(producer).loops and cells[1] >= _MOST_REPEATS * cells[0]:
            raise DeclinedError(_TOO_COSTLY)
        apart = self._time(producer) + self._time(consumer)
        joined = with_producer_recomputed(producer, consumer, self.context, self._flattened)
        if reason := self.objection(joined):
            raise DeclinedError(reason)
        is_measured = machine_of(self.context.profile).is_measured
        if self._time(joined) * (_LEAST_GAIN if is_measured else _LEAST_UNMEASURED_GAIN) > apart:
            self._too_costly[producer].update(consumer.members)
            raise DeclinedError(_TOO_COSTLY)
        return joined

    def _flattened(self, kernel: n.Kernel) -> n.Kernel:
        return pipeline.run(pipeline.FLATTEN_STENCIL, kernel, self.context)

    def _time(self, kernel: n.Kernel) -> float:
        try:
            return self._models_of(kernel).windows.prediction.time
        except DeclinedError as reason:
            raise DeclinedError(f"{kernel.name} makes no window, as {reason}") from None

    def _record(self, producer: n.Kernel, consumer: n.Kernel, joined: n.Kernel) -> None:
        self._kernels = [k for k in self._kernels if k not in (producer, consumer)] + [joined]
        self._first_names[joined] = self._first_names[consumer]
        outdated = (
            f"not fused with {self._first_names[producer]}:",
            f"does not recompute {producer.name}:",
        )
        self.notes[:] = [(name, note) for name, note in self.notes if not note.startswith(outdated)]
        temps = ""
        for temp in objects_written_by(producer):
            fate = "recomputed" if joined.recomputed else "computed where it is loaded"
            if temp in effects_of(joined).writes:
                fate += ", and stored"
            temps += f"; '{temp.name}' is {fate}"
        self.notes.append((consumer.name, f"fused with {producer.name} into {joined.name}{temps}"))
