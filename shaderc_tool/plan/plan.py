"""The compiler's result. The manifest and the header describe it, and the runtime executes it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from shaderc_tool.devices.profile import Profile
from shaderc_tool.diagnostics.errors import Diagnostic, UsageError
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.constants import Value, Values, evaluate
from shaderc_tool.passes.instrument import Site
from shaderc_tool.passes.instrument.message_log import MessageLog
from shaderc_tool.passes.records.parameters import packed_symbol
from shaderc_tool.passes.workarounds.loop_budget import FLAG
from shaderc_tool.plan.barriers import with_barriers_for_app, with_full_barriers
from shaderc_tool.plan.commands import Command, clears_of, shaders_of
from shaderc_tool.plan.limit_check import Demand
from shaderc_tool.plan.parameters import Block, BlockMember, Parameter
from shaderc_tool.plan.resource import Resource
from shaderc_tool.plan.shader import Shader
from shaderc_tool.plan.sharing import share_temps


def compute(formulas: Sequence[n.Expr], values: Values) -> tuple[int, ...] | None:
    """None if one of them needs a parameter that has no value."""
    results = tuple(evaluate(formula, values, wrap=False) for formula in formulas)
    return None if None in results else results


@dataclass(frozen=True, eq=False, repr=False)
class Plan:
    """A compiled kernel file, and the sequence of its shaders."""

    name: str
    target: str  # its name
    profile: Profile
    params: tuple[Parameter, ...]
    tuned: dict[str, int]
    resources: tuple[Resource, ...]
    steps: tuple[Command, ...]  # the file's dispatches, repeats and swaps; see also `commands`
    demands: tuple[Demand, ...]
    blocks: tuple[Block, ...]
    full_barriers: bool
    explanation: tuple[str, ...]
    warnings: tuple[Diagnostic, ...] = ()
    is_tuned: bool = False
    dump: str = ""  # the IR after each pass, if that was asked for
    sites: tuple[Site, ...] = ()  # what an instrumented plan's findings refer to
    findings: str | None = None  # the object that holds them
    messages: MessageLog | None = None  # where its `printf` and `assert` write to

    @cached_property
    def commands(self) -> tuple[Command, ...]:
        """One execution, with barriers that hold whether or not the host follows `memories`."""
        work = (*clears_of(self.allocations), *self.steps)
        if self.full_barriers:
            return with_full_barriers(work)
        return with_barriers_for_app(work, self.allocations, self.memories)

    @cached_property
    def memories(self) -> dict[str, str]:
        """For each allocation, the one whose memory it can use, whatever the parameters' values."""
        memories = {resource.name: resource.name for resource in self.allocations}
        if not self.full_barriers:
            for names in share_temps(self.steps, self.values, may_change=True):
                memories |= dict.fromkeys(names, names[0])
        return memories

    @cached_property
    def shaders(self) -> list[Shader]:
        return shaders_of(self.steps)

    @property
    def objects(self) -> list[n.Object]:
        """All but the `reports`."""
        reports = self.reports
        return [each.object for each in self.resources if each.name not in reports]

    @property
    def reports(self) -> list[str]:
        """The objects in which an instrumented plan reports to the runtime."""
        log = self.messages.name if self.messages else None
        return [name for name in (self.findings, log) if name]

    @property
    def values(self) -> dict[n.Symbol, Value]:
        return {param.symbol: param.value for param in self.params}

    @property
    def loop_flag(self) -> Resource | None:
        """The loop budget's flag, as a cleared `temp` that a host binds like any other."""
        for shader in self:
            for binding in shader.bindings:
                if binding.resource.object is FLAG:
                    return binding.resource._replace(object=replace(FLAG, role="temp", clear=0))
        return None

    @property
    def allocations(self) -> tuple[Resource, ...]:
        """All that an app has to allocate."""
        flag = self.loop_flag
        return (*self.resources, flag) if flag else self.resources

    def block_member(self, symbol: n.Symbol) -> BlockMember | None:
        members = (member for block in self.blocks for member in block.members)
        packed = packed_symbol(symbol)
        return next((member for member in members if member.param.symbol is packed), None)

    def __iter__(self) -> Iterator[Shader]:
        return iter(self.shaders)

    def __len__(self) -> int:
        return len(self.shaders)

    def __getitem__(self, index: int) -> Shader:
        return self.shaders[index]

    def __str__(self) -> str:
        return "\n".join(shader.source for shader in self)

    def __repr__(self) -> str:
        return f"<Plan {self.name} for {self.target}: {self.shaders}>"


def expect_plan(given: object) -> None:
    if not isinstance(given, Plan):
        message = f"expected a plan, not a {type(given).__name__}"
        raise UsageError(message, fix="call compile(program) first")
