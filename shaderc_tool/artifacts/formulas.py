"""Sizes and counts as expressions of a host's language, which has only scalars."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple

from shaderc_tool.diagnostics.errors import CompileError
from shaderc_tool.ir import build
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.constants import evaluate, flatten
from shaderc_tool.ir.records import member_offsets
from shaderc_tool.ir.types import BOOL, Struct, base_of, words_of
from shaderc_tool.ir.walk import symbols
from shaderc_tool.plan.limit_check import Demand


class Dialect(NamedTuple):
    """How one language spells them. Its integers are wider than the shaders'."""

    integer: str  # a format, for a constant
    word: Callable[[n.Symbol, int], str]  # one of a parameter's or a counter's
    functions: Mapping[str, str]  # for the operators that it has to call
    prefix: str  # of all functions' names
    from_bool: str = "{}"  # a format, which makes an integer of it

    def formula(self, node: n.Expr, position: int = 0) -> str:
        """One of its components."""

        def part(operand: n.Expr) -> str:
            return self.formula(operand, position if words_of(operand.type) > 1 else 0)

        if (value := evaluate(node, wrap=False)) is not None:
            return self.integer.format(int(flatten(value)[position]))
        match node:
            case n.Name(symbol):
                return self.word(symbol, position)
            case n.Field(base, name) if isinstance(base.type, Struct):
                return self.formula(base, member_offsets(base.type)[name] + position)
            case n.Field(base, name) if positions := build.swizzle_positions(name):
                return self.formula(base, positions[position])
            case n.Index():
                return self._subscripted(node, position)
            case n.Construct(arguments):
                parts = [(a, i) for a in arguments for i in range(words_of(a.type))]
                argument, i = parts[position % len(parts)]
                text = self.formula(argument, i)
                if base_of(node.type) == "bool":
                    return f"({text} != 0)"
                return self.from_bool.format(text) if base_of(argument.type) == "bool" else text
            case n.Unary(op, operand):
                return f"({op.lstrip('+')}{part(operand)})"
            case n.Binary(op, left, right) if op in self.functions:
                return f"{self.prefix}{self.functions[op]}({part(left)}, {part(right)})"
            case n.Binary(op, left, right) if node.type != BOOL or words_of(left.type) == 1:
                return f"({part(left)} {op.replace('^^', '!=')} {part(right)})"
            case n.Select(condition, then, otherwise):
                return f"({self.formula(condition)} ? {part(then)} : {part(otherwise)})"
            case n.Call(name, arguments):
                return f"{self.prefix}{name}({', '.join(map(part, arguments))})"
        raise CompileError("an app cannot compute this size", node.span, "write it with scalars")

    def _subscripted(self, node: n.Index, position: int) -> str:
        count, stride = build.part_count(node.base.type) or 1, words_of(node.type)
        options = [self.formula(node.base, i * stride + position) for i in range(count)]
        if (known := evaluate(node.index)) in range(count):
            return str(options[known])
        index = self.formula(node.index)
        tests = (f"{index} == {i} ? {option} : " for i, option in enumerate(options))
        return f"({''.join(tests)}{self.integer.format(0)})"


def distinct_demands(demands: Iterable[Demand], spelled: Callable[[n.Expr], str]) -> list[Demand]:
    """Those that depend on parameters. Of equal ones, only the first could ever be reported."""
    found: dict[object, Demand] = {}
    for demand in demands:
        if symbols(demand.amount):
            formulas = map(spelled, (demand.amount, *demand.counts))
            found.setdefault((*formulas, demand.least, demand.limit.value), demand)
    return list(found.values())
