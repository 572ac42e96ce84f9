"""Honours `precise` in a language that lacks it, and lets compilers regroup any arithmetic.

    (a + b) - a   →   rounded(rounded(a + b) - a)

`rounded` sets no bit of its argument, but a compiler cannot know that, so it must compute just that
value. All arithmetic of a kernel with a `precise` variable goes through it.
"""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from shaderc_tool.analysis.effects import first_qualified
from shaderc_tool.ir import build
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.constants import to_expr
from shaderc_tool.ir.intrinsics import GROUP_COUNT
from shaderc_tool.ir.places import without_operator
from shaderc_tool.ir.types import UINT, Numeric
from shaderc_tool.ir.walk import rewrite
from shaderc_tool.passes.context import Context
from shaderc_tool.passes.legalise.helpers import Helpers, named_for, needs_constant


def pin_precise_results(kernel: n.Kernel, _: Context) -> n.Kernel:
    if not first_qualified(kernel, "precise"):
        return kernel
    helpers = Helpers()

    def change(node: Any) -> Any:
        if isinstance(node, n.Assign) and _is_arithmetic(node.op, node.target):
            before: list[n.Statement] = []
            plain = without_operator(node, before)
            return *before, replace(plain, value=change(plain.value))
        if isinstance(node, n.Binary) and _is_arithmetic(node.op, node):
            return helpers.call(named_for("rounded", node.type), {"x": node}, _rounded, like=node)
        return node

    return helpers.added_to(rewrite(kernel, change, only_in=lambda s: not needs_constant(s)))


def _is_arithmetic(op: str, result: n.Expr) -> bool:
    is_float = isinstance(result.type, Numeric) and result.type.base == "float"
    return is_float and op in ("+", "-", "*", "/")


def _rounded(x: n.Expr) -> n.Body:
    """No square leaves 5 when divided by 8."""
    count = build.component(GROUP_COUNT, 0)
    never = build.binary("==", build.binary("*", count, count), to_expr(5, UINT))
    nothing = build.temporary("nothing", build.convert(never, UINT))
    bits = build.binary("|", build.builtin("floatBitsToUint", x), nothing.symbol)
    return nothing, n.Jump("return", build.builtin("uintBitsToFloat", bits))
