"""Spells out `abs` of an int that may be the lowest, which wraps to itself.

NVIDIA's driver takes the result to be positive, and so miscompiles `abs(hash) % n`.
"""

from __future__ import annotations

from typing import Any

from shaderc_tool.analysis.effects import own_effects
from shaderc_tool.analysis.ranges import ANY_INT, ranges_in
from shaderc_tool.ir import build
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.constants import evaluate
from shaderc_tool.ir.types import base_of
from shaderc_tool.ir.walk import map_children
from shaderc_tool.passes.context import Context
from shaderc_tool.passes.legalise.helpers import Helpers, named_for, needs_constant


def spell_out_abs(kernel: n.Kernel, _: Context) -> n.Kernel:
    helpers = Helpers()

    def change(node: Any) -> Any:
        if isinstance(node, n.Statement) and (
            "abs" not in own_effects(node).names or needs_constant(node)
        ):
            return node
        match node:
            case n.Call("abs", [x], callees=()) if base_of(x.type) == "int" and evaluate(x) is None:
                if node.precision == "highp" and ranges_in(kernel).of(x)[0] <= ANY_INT[0]:
                    name = named_for("wrapping_abs", node.type)
                    return helpers.call(name, {"x": change(x)}, _by_bits, like=node)
        return map_children(node, change)

    return helpers.added_to(change(kernel))


def _by_bits(x: n.Expr) -> n.Expr:
    sign = build.binary(">>", x, 31)
    return build.binary("-", build.binary("^", x, sign), sign)
