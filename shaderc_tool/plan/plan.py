"""The compiler's result. The manifest describes it and the runtime executes it."""

from __future__ import annotations

import math
import struct
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from shaderc_tool.devices.limits import Limit
from shaderc_tool.devices.profile import Profile
from shaderc_tool.diagnostics.errors import Diagnostic
from shaderc_tool.diagnostics.source import Span
from shaderc_tool.ir import build
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.arithmetic import cast, shortest_float
from shaderc_tool.ir.constants import Value, Values, evaluate
from shaderc_tool.ir.elements import UNORM8, Element
from shaderc_tool.ir.types import base_of
from shaderc_tool.passes.instrument import Site
from shaderc_tool.targets.target import Target


def compute(formulas: Sequence[n.Expr], values: Values) -> tuple[int, ...] | None:
    """None if one of them needs a parameter that has no value."""
    results = tuple(evaluate(formula, values, wrap=False) for formula in formulas)
    return None if None in results else results


class Parameter(NamedTuple):
    symbol: n.Symbol
    value: Value  # None if it has none yet
    inlined: bool
    uniform: str  # its name in shaders, which differs where GLSL reserves its own

    @property
    def name(self) -> str:
        return self.symbol.name


def _value(value: Value, base: str) -> Any:
    if isinstance(value, tuple):
        return [_value(part, base) for part in value]
    if isinstance(value, float):
        # JSON has no infinity.
        return shortest_float(value, base) if math.isfinite(value) else str(value)
    return value


def json_value(param: Parameter) -> Any:
    return _value(param.value, base_of(param.symbol.type) or "")


class BlockMember(NamedTuple):
    param: Parameter
    offset: int
    array_stride: int | None
    matrix_stride: int | None  # from one column to the next


class Block(NamedTuple):
    """Parameters in a uniform buffer or, with no binding, in push constants."""

    binding: int | None
    bytes: int
    members: tuple[BlockMember, ...]


class Layout(NamedTuple):
    """How an object is stored."""

    object: n.Object
    storage: str
    element: Element
    size: tuple[n.Expr, ...]  # in the parameters that are not inlined
    sampled: bool = False
    unpacked: bool = False  # a plain array of the 32-bit type, for a shader that is only checked

    @property
    def name(self) -> str:
        return self.object.name

    @property
    def kind(self) -> str:
        """What it is bound as."""
        return "buffer" if self.storage == "buffer" else "sampler" if self.sampled else "image"

    @property
    def is_addressable(self) -> bool:
        """Whether a cell is an l-value in GLSL. An array of vec3 would be padded."""
        is_natural = not self.element.is_narrow and self.element.components != 3
        return self.storage == "buffer" and (is_natural or self.unpacked)

    @property
    def bytes(self) -> n.Expr:
        """What the host allocates: whole 32-bit words."""
        exact = build.chain("*", (*self.size, self.element.bytes))
        return build.binary("*", build.ceil_div(exact, 4), 4) if self.element.bytes % 4 else exact

    @property
    def clear_word(self) -> int | None:
        """The 32 bits that fill it before each execution."""
        value, channel = self.object.clear, self.element.channel
        if value is None:
            return None
        if channel == UNORM8:
            value = round(value * 255)
        elif channel.code == "f":
            value = cast(value, "float")
        return int.from_bytes(
            struct.pack(f"<{channel.code}", value) * (4 // channel.bytes), "little"
        )


class Binding(NamedTuple):
    layout: Layout
    slot: int  # in GL, buffers, images and samplers each count from 0
    reads: bool
    writes: bool


class Trace(NamedTuple):
    """A shader with a line for each of the user's tokens, so that a line number is a position."""

    source: str
    spans: list[Span | None]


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

    def __str__(self) -> str:
        return self.source

    def __repr__(self) -> str:
        return f"<Shader {self.name}>"


class Step(NamedTuple):
    shaders: tuple[Shader, ...]
    repeat: n.Expr | None = None


class Bound(NamedTuple):
    """An amount that a limit of the device applies to."""

    what: str
    amount: n.Expr
    limit_name: str
    limit: Limit
    span: Span | None
    fix: str
    least: int = 0
    rounds: n.Expr | None = None  # the count of the enclosing `repeat`


@dataclass(frozen=True, eq=False, repr=False)
class Plan:
    """A compiled kernel file, and the sequence of its shaders."""

    name: str
    target: Target
    profile: Profile
    params: tuple[Parameter, ...]
    tuned: dict[str, int]
    layouts: tuple[Layout, ...]
    steps: tuple[Step, ...]
    bounds: tuple[Bound, ...]
    blocks: tuple[Block, ...]
    full_barriers: bool
    explanation: tuple[str, ...]
    warnings: tuple[Diagnostic, ...] = ()
    is_tuned: bool = False
    sites: tuple[Site, ...] = ()  # what an instrumented plan's findings refer to
    findings: str | None = None  # the object that holds them

    @property
    def shaders(self) -> list[Shader]:
        return [shader for step in self.steps for shader in step.shaders]

    @property
    def values(self) -> dict[n.Symbol, Value]:
        return {param.symbol: param.value for param in self.params}

    def block_member(self, symbol: n.Symbol) -> BlockMember | None:
        members = (member for block in self.blocks for member in block.members)
        return next((member for member in members if member.param.symbol is symbol), None)

    def __iter__(self) -> Iterator[Shader]:
        return iter(self.shaders)

    def __len__(self) -> int:
        return len(self.shaders)

    def __getitem__(self, index: int) -> Shader:
        return self.shaders[index]

    def __str__(self) -> str:
        return "\n".join(shader.source for shader in self)

    def __repr__(self) -> str:
        return f"<Plan {self.name} for {self.target.name}: {self.shaders}>"
