"""What one invocation was seen to do, as `tracer.py` records it."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import NamedTuple

from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.constants import Value

# What a value varies with: a loop, a parameter, or the invocation. A constant has none.
Sources = frozenset[object]
INVOCATION = "invocation"

Path = tuple[int | None, ...]  # an element's subscripts; None where one is unknown


class Operand(NamedTuple):
    value: Value  # None if it is unknown
    sources: Sources
    is_guarded: bool  # a condition that is unknown may rule this value out


class Operation(NamedTuple):
    """An index, an operator, a conversion or a built-in, of which some operand is known."""

    node: n.Expr
    operands: tuple[Operand, ...]
    is_sure: bool  # no unknown condition leads to it


class Narrowing(NamedTuple):
    """A known value that is computed or stored in less than `highp`."""

    node: n.Node
    base: str
    value: Value
    sources: Sources


class Touch(NamedTuple):
    """A use of a `shared` variable or a local array."""

    variable: n.Symbol
    path: Path
    phase: int  # how many different barriers came before
    read: n.Expr | None = None  # None for a write
    is_sure: bool = False


@dataclass
class Trace:
    operations: list[Operation] = field(default_factory=list)
    narrowings: list[Narrowing] = field(default_factory=list)
    touches: list[Touch] = field(default_factory=list)
    steps: int = 0
