"""Proves that an index stays within a size, for any values of the uniforms.

for (s < S) … $w[4 * s + 3]$   →   at most 4 * S - 1, so within `w[4 * S]`
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from shaderc_tool.analysis.nests import fixed_integers
from shaderc_tool.analysis.numbering import Numbering, as_constant
from shaderc_tool.analysis.ranges import ranges_in
from shaderc_tool.ir import build
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.constants import evaluate
from shaderc_tool.ir.intrinsics import GID
from shaderc_tool.ir.types import INT
from shaderc_tool.ir.walk import substitute


class Bounds:
    """For formulas in `gid`, the sizes, and the counters of these loops while they run."""

    def __init__(self, kernel: n.Kernel, loops: Iterable[n.For]) -> None:
        self.kernel = kernel
        self.loops = {loop.counter: loop for loop in loops}

    def is_within(self, index: n.Expr, size: n.Expr) -> bool:
        if size.type != INT or not (most := self._greatest(index)):
            return False
        margin = as_constant(Numbering().form(build.binary("-", size, most))[0])
        return margin is not None and margin > 0

    def has_cell(self, cell: n.Access, size: Sequence[n.Expr]) -> bool:
        """Whether an object of this size has it in every round, whatever guards stand around it."""
        indices = build.scalar_indices(substitute(cell, fixed_integers(self.kernel)), len(size))
        sides = size if len(indices) == len(size) else [build.chain("*", size)]
        return all(map(self.is_within, indices, sides))

    def holds(self, test: n.Expr, *, outcome: bool = True) -> bool:
        """Whether it is a test against 0 or a size that is sure to have this outcome."""
        match test:
            case n.Unary("!", inner):
                return self.holds(inner, outcome=not outcome)
            case n.Binary("<" | ">=" as op, index, size) if (op == "<") == outcome:
                return self.is_within(index, size)
            case n.Binary("<" | ">=", index, n.Literal(0)):
                return self._is_natural(index)
        return False

    def _is_natural(self, node: n.Expr) -> bool:
        """With no size above it, a formula in the uniforms may wrap, as a hash does."""
        if not (most := self._greatest(node)):
            return False
        return evaluate(most) is not None or ranges_in(self.kernel).of(node)[0] >= 0

    def _greatest(self, node: n.Expr) -> n.Expr | None:
        """None unless it is also sure not to be negative, as long as the result fits an int."""
        if node.type != INT:
            return None
        if (value := evaluate(node)) is not None:
            return node if value >= 0 else None
        match node:
            case n.Field(n.Name(symbol), name) if symbol is GID:
                axes = build.swizzle_positions(name)
                return build.plus(build.padded(self.kernel.grid)[axes[0]], -1) if axes else None
            case n.Name(symbol) if loop := self.loops.get(symbol):
                end = self._greatest(loop.start) and self._greatest(loop.end)
                return end and build.plus(end, -1)
            case n.Name(symbol) if symbol in self.kernel.sizes:
                return node
            case n.Binary(">>", n.Name(symbol), n.Literal()) if symbol in self.kernel.sizes:
                return node
            case n.Binary(op, left, right) if first := self._greatest(left):
                if op in ("+", "*") and (second := self._greatest(right)):
                    most = build.binary(op, first, second)
                    return most if (evaluate(most, wrap=False) or 0) < 2**31 else None
                if op == "-" and evaluate(right) == 0:
                    return first
                divisor = evaluate(right) or 0
                if op in ("/", "%") and divisor > 0 and self._is_natural(left):
                    return build.expr(divisor - 1) if op == "%" else self._quotient(first, divisor)
        return None

    def _quotient(self, whole: n.Expr, divisor: int) -> n.Expr | None:
        value = evaluate(whole, wrap=False)
        return None if value is None else build.expr(value // divisor)
