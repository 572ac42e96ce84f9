"""Builds a constant aggregate of three-component vectors by assignments, in a function.

    Pair(vec3(1), 2)   →   assembled(vec3(1), 2)

OpenCL pads such a vector to four components. NVIDIA's compiler leaves the padding out of a
constant's initialiser, so all that follows the vector is read from the wrong place.
"""

from __future__ import annotations

from functools import partial
from typing import Any

from shaderc_tool.ir import build
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.constants import evaluate
from shaderc_tool.ir.types import Struct, Type
from shaderc_tool.ir.walk import map_children
from shaderc_tool.passes.context import Context
from shaderc_tool.passes.legalise.captures import has_inner_padding, is_computed_at_run_time
from shaderc_tool.passes.legalise.helpers import Helpers


def build_padded_constants(kernel: n.Kernel, _: Context) -> n.Kernel:
    helpers = Helpers()

    def change(node: Any) -> Any:
        if isinstance(node, n.Statement) and not is_computed_at_run_time(node, kernel):
            return node
        is_padded = isinstance(node, n.Construct) and has_inner_padding(node.type)
        if not is_padded or evaluate(node) is None:
            return map_children(node, change)
        parts = {f"part{at}": change(part) for at, part in enumerate(node.arguments)}
        return helpers.call("assembled", parts, partial(_assembled, node.type), like=node)

    return helpers.added_to(map_children(kernel, change))


def _assembled(type_: Type, *parts: n.Expr) -> n.Body:
    whole = build.local("whole", type_)
    if isinstance(type_, Struct):
        places = [build.field(whole, name) for name in type_.members]
    else:
        places = [build.index(whole, at) for at in range(len(parts))]
    return n.Declare(whole), *map(build.store, places, parts), n.Jump("return", build.expr(whole))
