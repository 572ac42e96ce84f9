"""A file's parameters, and where a host puts their values."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.arithmetic import shortest_float
from shaderc_tool.ir.constants import Value
from shaderc_tool.ir.intrinsics import COUNTERS
from shaderc_tool.ir.records import holds_struct
from shaderc_tool.ir.types import Array, Struct, Type, base_of
from shaderc_tool.passes.records.parameters import packed_symbol, packed_value


class Parameter(NamedTuple):
    symbol: n.Symbol
    value: Value  # None if it has none yet
    inlined: bool
    uniform: str  # its name in shaders, which differs where GLSL reserves its own

    @property
    def name(self) -> str:
        return self.symbol.name

    @property
    def packed(self) -> Parameter:
        """As shaders take it, which for a struct is as words."""
        if not holds_struct(self.symbol.type):
            return self
        value = self.value and packed_value(self.value)
        return self._replace(symbol=packed_symbol(self.symbol), value=value)


def _as_json(value: Value, type_: Type) -> Any:
    if isinstance(value, tuple) and isinstance(type_, Struct):
        pairs = zip(value, type_.members.items(), strict=True)
        return {name: _as_json(part, member.type) for part, (name, member) in pairs}
    if isinstance(value, tuple):
        item = type_.element if isinstance(type_, Array) else type_
        return [_as_json(part, item) for part in value]
    if isinstance(value, float):
        # JSON has no infinity.
        return shortest_float(value, base_of(type_) or "") if math.isfinite(value) else str(value)
    return value


def json_value(param: Parameter) -> Any:
    return _as_json(param.value, param.symbol.type)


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

    @property
    def holds_counters(self) -> bool:
        """Whether it has a repeat's counter, and so changes from round to round."""
        return any(member.param.symbol in COUNTERS for member in self.members)
