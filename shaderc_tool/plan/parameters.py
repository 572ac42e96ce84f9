"""A file's parameters, and where a host puts their values."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.arithmetic import shortest_float
from shaderc_tool.ir.constants import Value
from shaderc_tool.ir.types import base_of


class Parameter(NamedTuple):
    symbol: n.Symbol
    value: Value  # None if it has none yet
    inlined: bool
    uniform: str  # its name in shaders, which differs where GLSL reserves its own

    @property
    def name(self) -> str:
        return self.symbol.name


def _as_json(value: Value, base: str) -> Any:
    if isinstance(value, tuple):
        return [_as_json(part, base) for part in value]
    if isinstance(value, float):
        # JSON has no infinity.
        return shortest_float(value, base) if math.isfinite(value) else str(value)
    return value


def json_value(param: Parameter) -> Any:
    return _as_json(param.value, base_of(param.symbol.type) or "")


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
