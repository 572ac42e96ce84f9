"""Spells out `==` and `!=` on whole values, for a language that compares only by component.

u == v   →   all(equal(u, v))        s == t   →   equal_Pair(s, t)
"""

from __future__ import annotations

from typing import Any

from shaderc_tool.analysis.effects import own_effects
from shaderc_tool.ir import build
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.types import INT, Array, Numeric, Struct
from shaderc_tool.ir.walk import rewrite
from shaderc_tool.passes.context import Context
from shaderc_tool.passes.legalise.captures import is_computed_at_run_time
from shaderc_tool.passes.legalise.helpers import Helpers, named_for


def spell_out_equality(kernel: n.Kernel, _: Context) -> n.Kernel:
    helpers = Helpers()

    def equal(a: n.Expr, b: n.Expr) -> n.Expr:
        type_ = a.type
        if isinstance(type_, Struct | Array) or (isinstance(type_, Numeric) and type_.is_matrix):
            name = named_for("equal", type_)
            return helpers.call(name, {"a": a, "b": b}, body, like=build.expr(True))
        if build.part_count(type_):
            return build.builtin("all", build.builtin("equal", a, b))
        return build.binary("==", a, b)

    def body(a: n.Expr, b: n.Expr) -> n.Body | n.Expr:
        if isinstance(a.type, Struct):
            tests = (equal(build.field(a, name), build.field(b, name)) for name in a.type.members)
            return build.chain("&&", tests)
        i = build.local("i", INT)
        differs = build.negation(equal(build.index(a, i), build.index(b, i)))
        leave = n.If(differs, (n.Jump("return", build.expr(False)),))
        loop = n.For(i, build.expr(0), build.field(a, build.LENGTH), build.expr(1), (leave,))
        return loop, n.Jump("return", build.expr(True))

    def change(node: Any) -> Any:
        if not isinstance(node, n.Binary) or node.op not in ("==", "!="):
            return node
        if isinstance(same := equal(node.left, node.right), n.Binary):
            return node
        return same if node.op == "==" else build.negation(same)

    def compares(statement: n.Statement) -> bool:
        names = own_effects(statement).names
        return not names.isdisjoint(("==", "!=")) and is_computed_at_run_time(statement, kernel)

    return helpers.added_to(rewrite(kernel, change, only_in=compares))
