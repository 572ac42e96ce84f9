"""Spells out `mix` on integers and booleans, which desktop GLSL has only from 4.50.

mix(a, b, c)   →   chosen_ivec2(a, b, c), which gives ivec2(c.x ? b.x : a.x, c.y ? b.y : a.y)
"""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from shaderc_tool.analysis.domains import scalars_of
from shaderc_tool.analysis.effects import own_effects
from shaderc_tool.ir import build
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.constants import evaluate, to_expr
from shaderc_tool.ir.types import base_of
from shaderc_tool.ir.walk import rewrite
from shaderc_tool.passes.context import Context
from shaderc_tool.passes.legalise.helpers import Helpers, named_for


def spell_out_integer_mixes(kernel: n.Kernel, _: Context) -> n.Kernel:
    helpers = Helpers()

    def change(node: Any) -> Any:
        is_mix = isinstance(node, n.Call) and node.name == "mix" and not node.callees
        if not is_mix or base_of(node.type) not in ("int", "uint", "bool"):
            return node
        # It may stand where a constant is due, which the call of a helper is not.
        if (value := evaluate(node)) is not None:
            return replace(to_expr(value, node.type), precision=node.precision)
        arguments = dict(zip("abc", node.arguments, strict=True))
        return helpers.call(named_for("chosen", node.type), arguments, _chosen, like=node)

    changed = rewrite(kernel, change, only_in=lambda each: "mix" in own_effects(each).names)
    return helpers.added_to(changed)


def _chosen(a: n.Expr, b: n.Expr, c: n.Expr) -> n.Expr:
    parts = list(map(build.select, scalars_of(c), scalars_of(b), scalars_of(a)))
    return build.construct(a.type, *parts) if len(parts) > 1 else parts[0]
