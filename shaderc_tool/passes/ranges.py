"""The least and greatest values of signed integer expressions."""

from __future__ import annotations

from itertools import product
from typing import Any

from shaderc_tool.syntax import build
from shaderc_tool.syntax import nodes as n
from shaderc_tool.syntax.arithmetic import BINARY
from shaderc_tool.syntax.builtins import GID, LOCAL_ID, LOCAL_INDEX
from shaderc_tool.syntax.constants import evaluate, flatten
from shaderc_tool.syntax.effects import Analysis, place_of
from shaderc_tool.syntax.types import Numeric, base_of
from shaderc_tool.syntax.walk import walk

Range = tuple[int, int]
ANY_INT: Range = -(2**31), 2**31 - 1
_LARGEST_GID = 2_100_000_000  # the limit on a grid, rounded up to whole groups


def _hull(numbers: Any) -> Range:
    return min(numbers := list(numbers)), max(numbers)


class Ranges:
    """A vector's range holds for all its components."""

    def __init__(self, kernel: n.Kernel) -> None:
        analysis = Analysis(kernel.functions)
        written = analysis.of(*kernel.functions, *kernel.body).writes
        sizes = [evaluate(size) for size in build.padded(kernel.grid)]
        self.axes = [_LARGEST_GID if size is None else size + 2048 for size in sizes]
        self.known: dict[object, Range] = {LOCAL_ID: (0, 2048), LOCAL_INDEX: (0, 2048)}
        self.known |= {
            size.symbol: (0, _LARGEST_GID) for size in kernel.grid if isinstance(size, n.Name)
        }
        for node in walk(kernel):
            match node:
                case n.Declare(symbol, n.Expr() as value) if symbol not in written:
                    self.known[symbol] = self.of(value)
                case n.Loop(
                    [n.Declare(counter, n.Expr() as first)],
                    n.Binary("<" | "<=" as op, n.Name(tested), end),
                    n.Increment("+", n.Name(stepped)),
                ) if counter is tested is stepped and counter not in analysis.of(*node.body).writes:
                    self.known[counter] = _hull([self.of(first)[0], self.of(end)[1] - (op == "<")])

    def of(self, node: n.Expr) -> Range:
        if node not in self.known:
            self.known[node] = exact if self._fits(exact := self.exact(node)) else ANY_INT
        return self.known[node]

    def _fits(self, range_: Range) -> bool:
        return ANY_INT[0] <= range_[0] and range_[1] <= ANY_INT[1]

    def may_overflow(self, node: n.Expr) -> bool:
        return not self._fits(self.exact(node))

    def exact(self, node: n.Expr) -> Range:
        """As if this last operation did not wrap."""
        match node:
            case n.Literal() | n.Name() if base_of(node.type) in ("int", "uint") and (
                (value := evaluate(node)) is not None
            ):
                return _hull(flatten(value))
            case n.Field(n.Name(), name) if place_of(node) is GID:
                return 0, max(self.axes[p] for p in build.swizzle_positions(name) or [0])
            case n.Name(symbol):
                return (0, max(self.axes)) if symbol is GID else self.known.get(symbol, ANY_INT)
            case n.Field(base) if isinstance(base.type, Numeric):
                return self.of(base)
            case n.Construct(parts) | n.Call("min" | "max", parts, callees=()) if all(
                base_of(part.type) in ("int", "uint") for part in parts
            ):
                return _hull(end for part in parts for end in self.of(part))
            case n.Call("clamp", [_, low, high], callees=()) | n.Select(_, low, high):
                return _hull([*self.of(low), *self.of(high)])
            case n.Unary("-", operand):
                return _hull(-end for end in self.of(operand))
            case n.Binary("+" | "-" | "*" as op, left, right):
                return _hull(BINARY[op](a, b) for a, b in product(self.of(left), self.of(right)))
            case n.Binary("/" | ">>", left, right) if self.of(right)[0] >= 0:
                return _hull([0, *self.of(left)])
            case n.Binary("%" | "&" as op, _, right) if self.of(right)[0] >= 0:
                return -self.of(right)[1] * (op == "%"), self.of(right)[1]
        return ANY_INT
