"""The syntax that has effects inside an expression. `lower` leaves none of it in the IR.

Before that, a `Call` in any expression may have effects too.
"""

from __future__ import annotations

from shaderc_tool.diagnostics.source import Span
from shaderc_tool.ir import nodes as n


@n.record
class Assignment(n.Expr):
    """`target = value`, or with an operator `target += value`. `++x` is `x += 1`."""

    target: n.Expr
    value: n.Expr
    op: str = ""
    gives_old_value: bool = False  # as `x++` does

    @property
    def children(self) -> tuple[n.Expr, ...]:
        return self.target, self.value

    def with_children(self, new: tuple[n.Expr, ...]) -> n.Expr:
        return self._like(Assignment, *new, self.op, self.gives_old_value)


@n.record
class Comma(n.Expr):
    """`first, then`"""

    first: n.Expr
    then: n.Expr

    @property
    def children(self) -> tuple[n.Expr, ...]:
        return self.first, self.then

    def with_children(self, new: tuple[n.Expr, ...]) -> n.Expr:
        return self._like(Comma, *new)


@n.record
class Discarded(n.Expr):
    """Gives no value, and keeps only the effects of its operands."""

    operands: tuple[n.Expr, ...]

    @property
    def children(self) -> tuple[n.Expr, ...]:
        return self.operands

    def with_children(self, new: tuple[n.Expr, ...]) -> n.Expr:
        return self._like(Discarded, new)


@n.record
class Evaluate(n.Statement):
    """An expression whose value is unused."""

    expression: n.Expr

    parts = ("expression",)


def assignment(
    target: n.Expr, value: n.Expr, op: str, span: Span | None, *, gives_old_value: bool = False
) -> Assignment:
    type_, precision = target.type, target.precision
    return Assignment(
        target, value, op, gives_old_value, type=type_, precision=precision, span=span
    )


def comma(first: n.Expr, then: n.Expr, span: Span | None) -> Comma:
    return Comma(first, then, type=then.type, precision=then.precision, span=span)
