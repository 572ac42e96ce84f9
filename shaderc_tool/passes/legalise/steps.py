"""Moves a loop's step into its body, unless it is made of assignments, as a `for` needs.

for (…; …; { int at = f(); a[at]++; }) { … }   →   for (…; …;) { …  int at = f(); a[at]++; }
"""

from __future__ import annotations

from typing import Any

from shaderc_tool.analysis.effects import effects_of
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.walk import rewrite_statements
from shaderc_tool.passes.context import Context
from shaderc_tool.passes.jumps import with_step_in_body


def simplify_steps(kernel: n.Kernel, _: Context) -> n.Kernel:
    def change(node: Any) -> Any:
        if isinstance(node, n.Loop) and not all(isinstance(s, n.Assign) for s in node.step):
            return with_step_in_body(node)
        return node

    return rewrite_statements(kernel, change) if effects_of(kernel).loops else kernel
