"""Tidies up after other passes: folds, and then drops what is no longer used."""

from __future__ import annotations

from shaderc_tool.ir import nodes as n
from shaderc_tool.passes.context import Context
from shaderc_tool.passes.optimise.fold import fold
from shaderc_tool.passes.optimise.unused import remove_unused


def simplify(kernel: n.Kernel, context: Context) -> n.Kernel:
    """It costs nothing where the pass before it changed nothing."""
    if simplify not in kernel.facts:
        kernel = remove_unused(fold(kernel, context), context)
        kernel.facts[simplify] = True
    return kernel
