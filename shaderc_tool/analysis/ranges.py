"""The least and greatest values of signed integer expressions."""

from __future__ import annotations

from collections.abc import Iterable
from itertools import product
from typing import Any

from shaderc_tool.analysis.effects import Analysis, place_of
from shaderc_tool.ir import build
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.arithmetic import BINARY
from shaderc_tool.ir.constants import evaluate, flatten
from shaderc_tool.ir.intrinsics import (
    GID,
    GLOBAL_ID,
    GROUP_COUNT,
    GROUP_ID,
    GROUP_SIZE,
    ITERATION,
    LOCAL_ID,
    LOCAL_INDEX,
)
from shaderc_tool.ir.types import INT, Numeric, base_of
from shaderc_tool.ir.walk import children, walk

Range = tuple[int, int]
ANY_INT: Range = -(2**31), 2**31 - 1
_LARGEST_GID = 2_100_000_000  # the limit on a grid, rounded up to whole groups


def _hull(numbers: Any) -> Range:
    return min(numbers := list(numbers)), max(numbers)


class Ranges:
    """A vector's range holds for all its components."""

    def __init__(self, kernel: n.Kernel, object_sizes: Iterable[n.Expr]) -> None:
        self.analysis = Analysis(kernel.functions)
        written = self.analysis.of(*kernel.functions, *kernel.body).writes
        sizes = [evaluate(size) for size in build.padded(kernel.grid)]
        self.axes = [_LARGEST_GID if size is None else size + 2048 for size in sizes]
        self.known: dict[object, Range] = dict.fromkeys(
            (LOCAL_ID, LOCAL_INDEX, GROUP_SIZE), (0, 2048)
        )
        self.known |= dict.fromkeys((GROUP_ID, GROUP_COUNT, GLOBAL_ID), (0, max(self.axes)))
        self.known[ITERATION] = 0, _LARGEST_GID
        for size in (*kernel.grid, *object_sizes):
            if isinstance(size, n.Name):
                self.known[size.symbol] = 0, _LARGEST_GID
        self.safe_steps: set[n.Node] = set()  # of loops, which cannot overflow
        for node in walk(kernel):
            match node:
                case n.Declare(symbol, n.Expr() as value) if symbol not in written:
                    self.known[symbol] = self.of(value)
                case n.Loop([n.Declare(counter, n.Expr() as first)], step=n.Expr() as step):
                    self._add_counter(node, counter, first, step)

    def _add_counter(self, loop: n.Loop, counter: n.Symbol, first: n.Expr, step: n.Expr) -> None:
        match loop.condition, step:
            case n.Binary("<" | "<=" | ">" | ">=" as op, n.Name(tested), end), (
                n.Increment("+" | "-" as sign, n.Name(stepped))
                | n.Assign("+" | "-" as sign, n.Name(stepped))
            ) if counter is tested is stepped and counter.type == end.type == INT:
                least, most = self.of(step.value) if isinstance(step, n.Assign) else (1, 1)
            case _:
                return
        if (
            least < 0
            or (sign == "+") != ("<" in op)
            or counter in self.analysis.of(*loop.body).writes
        ):
            return
        if sign == "+":
            inside = self.of(first)[0], self.of(end)[1] - (op == "<")
            after = inside[0], inside[1] + most
        else:
            inside = self.of(end)[0] + (op == ">"), self.of(first)[1]
            after = inside[0] - most, inside[1]
        if self._fits(after):
            self.safe_steps.add(step)
            self.known[counter] = _hull(inside)
            # The test also sees the value that ends the loop.
            self.known |= {
                name: _hull([*after, *self.of(first)])
                for name in walk(loop.condition)
                if isinstance(name, n.Name) and name.symbol is counter
            }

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
        if base_of(node.type) not in ("int", "uint"):
            return ANY_INT
        match node:
            case n.Literal() | n.Name() if (value := evaluate(node)) is not None:
                return _hull(flatten(value))
            case n.Field(n.Name(), name) if place_of(node) is GID:
                return 0, max(self.axes[p] for p in build.swizzle_positions(name) or [0])
            case n.Name(symbol):
                return (0, max(self.axes)) if symbol is GID else self.known.get(symbol, ANY_INT)
            case n.Field(base) if isinstance(base.type, Numeric):
                return self.of(base)
            case n.Call("min" | "max" as name, [a, b], callees=()) if base_of(node.type) == "int":
                pick = min if name == "min" else max
                return pick(self.of(a)[0], self.of(b)[0]), pick(self.of(a)[1], self.of(b)[1])
            case n.Construct(parts) if all(base_of(p.type) in ("int", "uint") for p in parts):
                return _hull(end for part in parts for end in self.of(part))
            # ANY_INT stands for every uint too, and these would take it for a signed range.
            case n.Call() | n.Binary("/" | ">>" | "%") if base_of(node.type) == "uint" and any(
                self.of(part)[0] < 0 for part in children(node) if isinstance(part, n.Expr)
            ):
                return ANY_INT
            case n.Call("clamp", [_, low, high], callees=()) | n.Select(_, low, high):
                return _hull([*self.of(low), *self.of(high)])
            case n.Unary("-", operand):
                return _hull(-end for end in self.of(operand))
            case n.Binary("+" | "-" | "*" as op, left, right):
                return _hull(BINARY[op](a, b) for a, b in product(self.of(left), self.of(right)))
            case n.Binary("/" | ">>", left, right) if self.of(right)[0] >= 0:
                return _hull([0, *self.of(left)])
            case n.Binary("&", _, right) if self.of(right)[0] >= 0:
                return 0, self.of(right)[1]
            case n.Binary("%", left, right) if self.of(right)[0] >= 0:
                return -self.of(right)[1] if self.of(left)[0] < 0 else 0, self.of(right)[1]
        return ANY_INT
