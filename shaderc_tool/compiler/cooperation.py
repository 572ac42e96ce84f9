"""Schedules a kernel so that a group's invocations work together, where that should pay."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import chain, combinations

from shaderc_tool import pipeline
from shaderc_tool.analysis.effects import effects_of
from shaderc_tool.compiler.bin_model import bin_proposals
from shaderc_tool.compiler.block_model import BlockModel
from shaderc_tool.compiler.matrix_model import MatrixModel, may_use_matrices, require_tools
from shaderc_tool.compiler.relay_model import relay_proposals
from shaderc_tool.compiler.square_model import square_proposals
from shaderc_tool.compiler.team_model import TeamModel
from shaderc_tool.compiler.workload import Scheduled, Workload
from shaderc_tool.passes import DeclinedError
from shaderc_tool.passes.schedule import KernelSchedule, Sharing
from shaderc_tool.passes.schedule.shareable import shareable_loops

_MANY_LOADS = 16


class Cooperation:
    kinds = frozenset(Sharing) - {Sharing.NONE, Sharing.LINES}

    def __init__(self, workload: Workload) -> None:
        self.workload = workload
        self.reasons: list[str] = []  # why a kernel that might have gained does not
        self._against_matrices: list[str] = []
        self._effects = effects_of(workload.kernel)
        self._is_open = not (workload.kernel.recomputed or workload.kernel.fixes_group)

    @cached_property
    def blocks(self) -> BlockModel | None:
        if not (self._is_open and self._effects.loops and self.workload.machine.stages):
            return None
        try:
            return BlockModel(self.workload)
        except DeclinedError as reason:
            if self._looks_like_a_product():
                self.reasons.append(f"its operands are not staged in shared memory: {reason}")
            return None

    @cached_property
    def matrices(self) -> MatrixModel | None:
        if not (self._is_open and self._effects.loops and may_use_matrices(self.workload)):
            return None
        try:
            return MatrixModel(self.workload)
        except DeclinedError as reason:
            if self._looks_like_a_product():
                self._against_matrices.append(f"not using cooperative matrices: {reason}")
            return None

    def _looks_like_a_product(self) -> bool:
        """Whether it loads many times in a loop what is the same along one axis or another."""
        try:
            counts = self.workload.reuse.accesses
        except DeclinedError:
            return False
        often = [axes for axes, count in counts.items() if axes and count >= _MANY_LOADS]
        return any(not first & second for first, second in combinations(often, 2))

    @cached_property
    def teams(self) -> TeamModel | None:
        if not (self._is_open and self._effects.loops):
            return None
        try:
            kernel = self.workload.flattened
            return TeamModel(self.workload, kernel, shareable_loops(kernel))
        except DeclinedError as reason:
            machine = self.workload.machine
            if machine.cooperates and self.workload.cells < machine.invocations:
                self.reasons.append(f"its loops are not shared among a team: {reason}")
            return None

    def proposals(self) -> Iterator[KernelSchedule]:
        """Those that should beat invocations that work alone, the best first."""
        if self.matrices:
            yield from self.matrices.ranked()[:1]
        if not self.workload.machine.cooperates:
            return
        if self.blocks:
            yield from self.blocks.ranked()[:1]
        if self.teams:
            yield from self.teams.proposals()
        yield from self._relays
        yield from self._bins
        if self._is_open and not self._effects.loops:
            yield from square_proposals(self.workload)

    @cached_property
    def _relays(self) -> list[KernelSchedule]:
        if self.teams or not (
            self._is_open and self._effects.loops and self.workload.machine.stages
        ):
            return []
        try:
            return list(relay_proposals(self.workload))
        except DeclinedError as reason:
            if self.reasons and not self.reasons[-1].endswith(str(reason)):
                self.reasons.append(f"no team loads for them either: {reason}")
            return []

    @cached_property
    def _bins(self) -> list[KernelSchedule]:
        if not (self._is_open and self._effects.atomics):
            return []
        try:
            return list(bin_proposals(self.workload))
        except DeclinedError as reason:
            self.reasons.append(f"nothing is counted in shared memory: {reason}")
            return []

    def scheduled(self, wish: KernelSchedule | None, remarks: list[str]) -> Scheduled | None:
        if wish and wish.sharing not in self.kinds:
            return None
        schedules: Iterable[KernelSchedule] = [wish] if wish else self.proposals()
        if wish and wish.sharing is Sharing.MATRICES:
            schedules = chain([wish], self.proposals())  # it may be from another machine's glslang
        for schedule in schedules:
            try:
                applied = self.applied(schedule)
            except DeclinedError as reason:
                remarks.append(f"not sharing {schedule.sharing.value}: {reason}")
            else:
                if schedule.sharing is not Sharing.BLOCKS and schedule in self._relays:
                    remarks += self.reasons  # sharing the loops would be faster still
                remarks += self._against_matrices
                return applied
        remarks += self._against_matrices + self.reasons
        return None

    def applied(self, schedule: KernelSchedule) -> Scheduled:
        workload = self.workload
        if workload.kernel.recomputed:
            raise DeclinedError("it is a fused stencil")
        if schedule.sharing is Sharing.MATRICES:
            require_tools(workload)
            form = workload.as_matrix_product
            return workload.by_groups(pipeline.SCHEDULE_MATRICES, form, schedule)
        if schedule.sharing is Sharing.BLOCKS:
            return workload.by_groups(pipeline.SCHEDULE_BLOCKS, workload.as_product, schedule)
        stage = (
            pipeline.SCHEDULE_SQUARES if schedule.sharing is Sharing.SQUARES else pipeline.SCHEDULE
        )
        return workload.by_groups(stage, workload.flattened, schedule)
