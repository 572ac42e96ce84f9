"""Runs one contraction for a block, a batch of rounds at a time.

    fetch(0);
    for (each batch) { barrier; stage what was fetched; fetch(the next); barrier; multiply; }

Where shared memory holds two batches, they take turns and need no first barrier. Batches run
through the whole nest of loops, and rounds past its end are staged as zeros.
"""

from __future__ import annotations

from collections.abc import Sequence
from itertools import chain, product

from shaderc_tool.analysis.nests import Nest
from shaderc_tool.ir import build, cooperative
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.types import INT
from shaderc_tool.ir.walk import scoped
from shaderc_tool.passes.schedule import groups
from shaderc_tool.passes.schedule.block_layout import quotient_and_rest
from shaderc_tool.passes.schedule.groups import Output, only_if
from shaderc_tool.passes.schedule.matrices.feed import Feed, Site
from shaderc_tool.passes.schedule.matrices.halves import HalfViews
from shaderc_tool.passes.schedule.matrices.shares import Share
from shaderc_tool.passes.schedule.matrices.strips import StripCode

Matrices = dict[tuple[int, int], n.Symbol]  # by their places in a subgroup's tile


class Batches:
    def __init__(self, shares: Sequence[Share], nest: Nest, site: Site, views: HalfViews) -> None:
        """The nest has the rounds of all the block's cells."""
        self.site = site
        self.depth = site.layout.rounds * shares[0].depth
        self.body: Output = []
        region, layout, output = site.region, site.layout, self.body
        rounds = region.unless_skipped(nest.rounds, shares[0].contraction)
        rounds = build.saved("rounds", rounds, output)
        end = None if groups.divides(layout.rounds, nest.rounds) else rounds
        self.feeds: list[Feed] = []
        for share in shares:
            code = StripCode(share, views, overhangs=region.overhangs(share.axis), end=end)
            start = layout.area_of(shares[0]).strips if share.axis else 0
            self.feeds.append(Feed(code, site, start, output))
        self.sums: Matrices = {}
        for y, x in product(range(layout.tile[1]), range(layout.tile[0])):
            self.sums[x, y] = build.local(f"sums_{x}_{y}", layout.shape.sums)
            output.append(n.Declare(self.sums[x, y], build.construct(layout.shape.sums, 0.0)))
        count, _ = quotient_and_rest(build.plus(rounds, layout.rounds - 1), layout.rounds)
        self._loop(build.saved("batches", count, output))

    def _loop(self, count: n.Expr) -> None:
        layout, counter, steps = self.site.layout, build.local("batch", INT), Output()
        batch, buffer = build.expr(counter), build.expr(0)
        if layout.buffers > 1:
            turn = build.binary("*", build.binary("&", batch, 1), layout.batch_strips)
            buffer = build.saved("turn", turn, steps)
        else:
            steps.append(groups.barrier())
        steps += chain(*(feed.stage(batch, buffer) for feed in self.feeds))
        following = build.builtin("min", build.plus(batch, 1), build.plus(count, -1))
        # The loads stand before a barrier, so that no driver puts them off until they are needed.
        steps += *self._fetch(build.saved("following", following, steps)), groups.barrier()
        for depth in range(0, self.depth, layout.terms_at_once):
            steps += scoped(self._multiply(depth, buffer))
        self.body += only_if([build.binary(">", count, 0)], self._fetch(build.expr(0)))
        self.body += groups.counted_loop(counter, 0, count, 1, steps), groups.barrier()

    def _fetch(self, batch: n.Expr) -> n.Body:
        return tuple(chain(*(feed.fetch(batch) for feed in self.feeds)))

    def _multiply(self, depth: int, buffer: n.Expr) -> n.Body:
        layout, output = self.site.layout, Output()
        types = layout.shape.right, layout.shape.left
        loaded: dict[tuple[int, int], n.Symbol] = {}

        def operand(axis: int, number: int) -> n.Symbol:
            if (axis, number) not in loaded:
                name = f"{('right', 'left')[axis]}_{number}"
                matrix = loaded[axis, number] = build.local(name, types[axis])
                source = self.feeds[axis].location(number, depth, buffer)
                output.extend((n.Declare(matrix), cooperative.load(matrix, source)))
            return loaded[axis, number]

        for (x, y), sums in sorted(self.sums.items(), key=lambda item: item[0]):
            left, right = operand(1, y), operand(0, x)
            output.append(cooperative.add_product(sums, left, right))
        return tuple(output)
