"""Finds the stride of an index that has no regular form, such as `i % W + W * (i / W)`."""

from __future__ import annotations

from itertools import pairwise
from typing import Any

from shaderc_tool.analysis.indices import Axis
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.constants import Values, evaluate, zero
from shaderc_tool.ir.intrinsics import GID
from shaderc_tool.ir.walk import rewrite

_PROBES = 3  # one step may cross the end of a row, but not two in succession


def probed_stride(index: n.Expr, axis: Axis, values: Values) -> int:
    """By evaluating it, from these values on. It is 0 if that tells nothing."""

    def without_data(node: Any) -> Any:
        return zero(node.type) if isinstance(node, n.Load) else node

    def moved(steps: int) -> Values:
        if isinstance(axis, n.Symbol):
            return {**values, axis: (values[axis] or 0) + steps}
        cell = tuple(at + steps if own == axis else at for own, at in enumerate(values[GID]))
        return {**values, GID: cell}

    formula = rewrite(index, without_data)
    found = [evaluate(formula, moved(steps)) or 0 for steps in range(_PROBES)]
    return min((abs(b - a) for a, b in pairwise(found) if a != b), default=0)
