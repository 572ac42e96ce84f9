"""A quick search for constant divisors and shift counts, which tells `compile` when to trace."""

from __future__ import annotations

from shaderc_tool.analysis.effects import own_effects
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.constants import evaluate, flatten
from shaderc_tool.ir.walk import walk

PARTIAL_OPERATORS = frozenset({"/", "%", "<<", ">>"})  # undefined for some integers


def _is_undefined(node: n.Node) -> bool:
    if not (isinstance(node, n.Binary | n.Assign) and node.op in PARTIAL_OPERATORS):
        return False
    right = node.right if isinstance(node, n.Binary) else node.value
    numbers = [number for number in flatten(evaluate(right)) if isinstance(number, int)]
    return 0 in numbers if node.op in ("/", "%") else any(not 0 <= each < 32 for each in numbers)


def has_undefined_operator(kernel: n.Kernel) -> bool:
    """It may be one that never runs."""
    parts = (*kernel.globals, *kernel.functions, *kernel.body)
    suspects = [part for part in parts if own_effects(part).names & PARTIAL_OPERATORS]
    return any(map(_is_undefined, walk(*suspects)))
