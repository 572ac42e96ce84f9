"""Uses of `texture()` that are likely mistakes."""

from __future__ import annotations

from collections.abc import Iterator

from shaderc_tool.analysis.effects import effects_of, filtered_reads
from shaderc_tool.diagnostics.errors import Diagnostic
from shaderc_tool.ir import nodes as n
from shaderc_tool.lint.coordinates import narrow_texture_coordinates


def lint_filtering(kernel: n.Kernel) -> Iterator[Diagnostic]:
    effects, reads = effects_of(kernel), filtered_reads(kernel)
    if reads:
        yield from narrow_texture_coordinates(kernel)
    for read in reads:
        if read.object in effects.writes and "barrier" not in effects.names:
            yield Diagnostic(
                f"texture() reads neighbouring cells of '{read.object.name}',"
                " while other invocations of this kernel may be writing them",
                read.span,
                "write the results to another object",
                "warning",
            )
