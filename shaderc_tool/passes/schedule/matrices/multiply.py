"""Makes a group compute a block of cells with cooperative matrices.

for (each long loop) matrices = the loop, for the subgroup's tile of the block;
for (each cell of the block, shared among the invocations) the rest of the kernel;
"""

from __future__ import annotations

from dataclasses import replace
from itertools import chain

from shaderc_tool.analysis.nests import Nest
from shaderc_tool.analysis.quads import QUAD
from shaderc_tool.ir import build, cooperative
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.intrinsics import GID, SUBGROUP_ID
from shaderc_tool.ir.types import INT
from shaderc_tool.passes import DeclinedError
from shaderc_tool.passes.context import Context
from shaderc_tool.passes.schedule import groups
from shaderc_tool.passes.schedule.block_layout import Region, quotient_and_rest
from shaderc_tool.passes.schedule.contraction import SIDES
from shaderc_tool.passes.schedule.groups import Output
from shaderc_tool.passes.schedule.matrices.batches import Batches
from shaderc_tool.passes.schedule.matrices.factors import Factored, factored_contractions
from shaderc_tool.passes.schedule.matrices.feed import Site
from shaderc_tool.passes.schedule.matrices.halves import HalfViews
from shaderc_tool.passes.schedule.matrices.layout import Layout, matrix_unit
from shaderc_tool.passes.schedule.matrices.results import Results
from shaderc_tool.passes.schedule.matrices.shares import Share, cheaper_share
from shaderc_tool.passes.schedule.matrices.strips import STRIP_TYPE
from shaderc_tool.passes.schedule.shareable import check_round_counts


def multiply_matrices(kernel: n.Kernel, context: Context) -> n.Kernel:
    """For a kernel with the grid of a product."""
    if not (unit := matrix_unit(context.profile)):
        raise DeclinedError("the device has no cooperative matrices of halves with float sums")
    products = factored_contractions(kernel)
    check_round_counts(kernel, [each.contraction.nest for each in products], context.values)
    shares = shares_of(kernel, context)
    layout, output = Layout(unit, context.schedule, shares), Output()
    # A block that stepped back from the grid's end would not start on a strip.
    region = Region(
        kernel,
        context,
        layout.cells,
        output,
        may_store_quads=layout.cells[0] >= QUAD,
        may_step_back=False,
    )
    subgroup = _own_subgroup(layout, output)
    site = Site(region, layout, groups.shared_array("strips", STRIP_TYPE, layout.strips), subgroup)

    nests = [_nest_for_block(each, region) for each in products]
    shares = [
        [Share(each, s.axis, nest, region.origin[2], context, s.is_across) for s in pair]
        for each, nest, pair in zip(products, nests, shares, strict=True)
    ]
    views = HalfViews(_common_widths(shares), context)
    loops = [Batches(pair, nest, site, views) for pair, nest in zip(shares, nests, strict=True)]
    results = Results(kernel, site, list(zip(products, loops, strict=True)), context)
    output += chain(results.preparation(), *(loop.body for loop in loops), results.body())

    size = "×".join(map(str, layout.cells))
    context.notes.append(
        f"uses cooperative matrices of {unit.shape}, for {size} cells and {layout.rounds} rounds"
    )
    if results.largest:
        context.notes.append("an operand that is computed takes two halves for each value")
    arrays = site.memory, *results.largest.values()
    scheduled = groups.run_by_groups(kernel, [region.count], region.group, arrays, output)
    scheduled = replace(scheduled, subgroup_size=unit.subgroup, extensions=cooperative.EXTENSIONS)
    return region.views.applied_to(views.applied_to(scheduled))


def shares_of(kernel: n.Kernel, context: Context) -> list[list[Share]]:
    """Those of both sides, for each contraction. Their form is the same for any block."""
    z = build.component(GID, 2) if len(kernel.grid) > 2 else build.expr(0)
    return [
        [cheaper_share(each, axis, each.contraction.nest, z, context) for axis in SIDES]
        for each in factored_contractions(kernel)
    ]


def _own_subgroup(layout: Layout, output: Output) -> list[n.Expr]:
    """Its place in the group, along x, y and z."""
    y, x = quotient_and_rest(build.convert(build.expr(SUBGROUP_ID), INT), layout.subgroups[0])
    z, y = quotient_and_rest(y, layout.subgroups[1]) if layout.layers > 1 else (build.expr(0), y)
    places = {"x": x, "y": y, "z": z}
    return [build.saved(f"subgroup_{axis}", place, output) for axis, place in places.items()]


def _nest_for_block(factored: Factored, region: Region) -> Nest:
    contraction = factored.contraction
    return Nest(
        tuple(region.for_all_cells(loop, contraction) for loop in contraction.nest.loops), ()
    )


def _common_widths(shares: list[list[Share]]) -> dict[n.Object, int]:
    widths: dict[n.Object, int] = {}
    for share in chain(*shares):
        for object_, width in share.widths().items():
            widths[object_] = min(width, widths.get(object_, width))
    return widths
