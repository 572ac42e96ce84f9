"""One compiled kernel."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from shaderc_tool.devices.profile import Profile
from shaderc_tool.diagnostics.source import Span
from shaderc_tool.ir import nodes as n
from shaderc_tool.plan.parameters import Block, Parameter
from shaderc_tool.plan.resource import Binding, Resource


class Trace(NamedTuple):
    """A shader with a line for each of the user's tokens, so that a line number is a position."""

    source: str
    spans: list[Span | None]


class Indirect(NamedTuple):
    """Where the device finds a dispatch's counts of groups: in a buffer's first three words."""

    resource: Resource
    writer: Shader  # it is dispatched earlier, and fits only this schedule of the kernel


@dataclass(frozen=True, eq=False, repr=False)
class Shader:
    kernel: str
    parts: tuple[str, ...]  # the kernels of the file that it runs
    name: str  # of its file
    source: str
    workgroup: n.Triple
    groups: tuple[n.Expr, ...]
    bindings: tuple[Binding, ...]
    uniforms: tuple[Parameter, ...]
    span: Span | None
    trace: Callable[[], Trace]
    profile: Profile  # of the device that it is for
    entry: str = "main"
    extensions: tuple[str, ...] = ()  # that the app's context must have
    indirect: Indirect | None = None  # then `groups` is only the most that they can be
    subgroup_size: int = 0  # if it is right only with full subgroups of this size
    is_alternative: bool = False  # it has groups only when the dispatch before it has none
    blocks: tuple[Block, ...] = ()  # those of the plan that hold its uniforms

    def __str__(self) -> str:
        return self.source

    def __repr__(self) -> str:
        return f"<Shader {self.name}>"
