"""The rest of a product's kernel, which runs for each cell once its group has the sums."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence

from shaderc_tool.ir import build
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.constants import to_expr
from shaderc_tool.ir.types import FLOAT, UINT, base_of
from shaderc_tool.ir.walk import scoped
from shaderc_tool.passes.schedule import groups
from shaderc_tool.passes.schedule.block_layout import Region
from shaderc_tool.passes.schedule.contraction import Sum, contractions_of
from shaderc_tool.passes.schedule.groups import Output, only_if
from shaderc_tool.passes.schedule.views import Views


def with_sums(kernel: n.Kernel, totals: Mapping[Sum, n.Symbol]) -> n.Body:
    """The kernel's body, with these sums in place of the loops."""
    body = kernel.body
    for loop in _staged_loops(kernel):
        results = tuple(
            build.store(total.variable, value, total.op)
            for total, value in totals.items()
            if total.loops[0] is loop
        )
        body = groups.with_replaced(body, loop, results)
    return body


def with_own_loops(kernel: n.Kernel) -> n.Body:
    """The kernel's body, for a cell whose group's sums cannot be trusted."""
    body = kernel.body
    # NVIDIA's driver takes deep nests for the hot code, and spills the true loop's registers.
    for loop in _staged_loops(kernel):
        body = groups.with_replaced(body, loop, (groups.as_one_loop(loop),))
    return body


def _staged_loops(kernel: n.Kernel) -> Iterator[n.For]:
    return (loop for contraction in contractions_of(kernel) for loop in contraction.loops)


def for_run(region: Region, bodies: Sequence[tuple[Sequence[n.Expr], n.Body]]) -> n.Body:
    """Runs each body at its coordinates. The cells lie side by side."""
    output: Output = []
    for coordinates, body in bodies:
        output += groups.copy_at_cell(body, coordinates)
    if region.stores_quads:
        output = _with_stores_joined(output, region.views)
    return only_if(region.owns(bodies[0][0]), scoped(tuple(output)))


def _with_stores_joined(body: Output, views: Views) -> Output:
    """The statement that ends the body is one of four that store neighbouring cells."""
    last = body[-1]
    assert isinstance(last, n.Assign) and isinstance(last.target, n.Access)
    output: Output = []
    values = []
    for node in body:
        match node:
            case n.Assign(n.Access(last.target.object), value):
                values.append(build.saved("result", value, output))
            case _:
                output.append(node)
    quad = views.quad_of(last.target)
    return [*output, build.store(quad, build.construct(quad.type, *values), span=last.span)]


def has_nan(sums: list[n.Symbol]) -> n.Expr:
    """By its bits, since a driver may take `isnan` to be false."""
    floats = [build.expr(each) for each in sums if base_of(each.type) == "float"]
    parts = [
        build.index(v, at) if v.type != FLOAT else v
        for v in floats
        for _, at in build.components(v)
    ]
    bits = build.builtin("floatBitsToUint", build.chain("+", parts))
    magnitude = build.binary("&", bits, to_expr(0x7FFFFFFF, UINT))
    return build.binary(">", magnitude, to_expr(0x7F800000, UINT))
