"""Brings one side's matrix to shared memory. The invocations take its shares in turn."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import chain
from typing import NamedTuple

from shaderc_tool.analysis.nests import typical_values
from shaderc_tool.ir import build, cooperative
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.constants import evaluate
from shaderc_tool.ir.walk import fresh_copy, scoped, substitute
from shaderc_tool.passes.schedule.block_layout import Region, multiple, quotient_and_rest
from shaderc_tool.passes.schedule.groups import Output, only_if
from shaderc_tool.passes.schedule.matrices.halves import STRIP
from shaderc_tool.passes.schedule.matrices.layout import Layout
from shaderc_tool.passes.schedule.matrices.shares import Share
from shaderc_tool.passes.schedule.matrices.strips import StripCode


class Site(NamedTuple):
    """What all of a block's code works with."""

    region: Region
    layout: Layout
    memory: n.Symbol  # the shared array
    subgroup: Sequence[n.Expr]  # its place along x, y and z


class _Copy(NamedTuple):
    """One of an invocation's shares, by its distance from the first."""

    places: int
    steps: int
    values: dict[n.Symbol, n.Expr]  # of the share's variables


class Feed:
    def __init__(self, code: StripCode, site: Site, start: int, output: Output) -> None:
        """Its area starts at that strip. It adds what comes before the first batch."""
        self.code = code
        self.share = share = code.share
        self.site = site
        self.start = start
        self.pitch = site.layout.area_of(share).pitch
        self.places, self.steps = site.layout.shares_in_batch(share)
        self._is_along_rounds = _lies_along_rounds(share)
        count, member = self.places * self.steps, site.region.member
        self._has_share = []
        if count < site.layout.members:
            # Those who have no share load another's, since a branch would wait for its loads.
            self._has_share.append(build.binary("<", member, count))
            member = quotient_and_rest(member, count)[1]
        place, step = self._place_and_step(member)
        self._place = build.saved("place", place, output)
        self._step = build.saved("step", step, output)
        self._at = build.saved("at", self._first_strip(self._place, self._step), output)
        self._cells: dict[int, dict[n.Symbol, n.Expr]] = {}  # what copies at one place share
        self._copies = []
        for first in range(0, count, site.layout.members):
            places, steps = map(evaluate, self._place_and_step(build.expr(first)))
            if places not in self._cells:
                self._cells[places] = self._steady_values(places, output)
            fetched = {symbol: build.local(symbol.name, symbol.type) for symbol in code.fetched}
            output += map(n.Declare, fetched.values())
            values = {symbol: build.expr(own) for symbol, own in fetched.items()}
            self._copies.append(_Copy(places, steps, self._cells[places] | values))

    def _place_and_step(self, number: n.Expr) -> tuple[n.Expr, n.Expr]:
        """Neighbouring invocations take what lies side by side in memory."""
        if self._is_along_rounds:
            return quotient_and_rest(number, self.steps)
        return quotient_and_rest(number, self.places)[::-1]

    def _first_strip(self, place: n.Expr, step: n.Expr) -> n.Expr:
        """That of the share at this place in the block, and this step in the batch."""
        share = self.share
        lines, entries = share.cells * len(share.lines), share.rounds * share.depth
        if share.is_across:
            return multiple(step, entries * self.pitch, multiple(place, lines // STRIP))
        return multiple(place, lines * self.pitch, multiple(step, entries // STRIP))

    def _steady_values(self, places: int, output: Output) -> dict[n.Symbol, n.Expr]:
        share = self.share
        first, _ = quotient_and_rest(self.site.region.origin[share.axis], share.cells)
        place = build.plus(build.binary("+", first, self._place), places)
        values = {share.place: build.saved("xy"[share.axis], place, output)}
        starts = dict.fromkeys(self.code.largest.values(), build.expr(0.0))
        for symbol, value in (share.addresses.steady | starts).items():
            values[symbol] = build.saved(symbol.name, substitute(value, values), output)
        return values

    def _in_batch(self, body: n.Body, copy: _Copy, batch: n.Expr) -> n.Body:
        step = build.plus(multiple(batch, self.steps, self._step), copy.steps)
        return scoped(fresh_copy((n.Declare(self.share.step, step), *body), copy.values))

    def fetch(self, batch: n.Expr) -> n.Body:
        return tuple(chain(*(self._in_batch(self.code.fetch, c, batch) for c in self._copies)))

    def stage(self, batch: n.Expr, buffer: n.Expr) -> n.Body:
        """`buffer` is the strip at which the batch starts."""
        output: Output = []
        for copy in self._copies:
            body: Output = list(self.code.packing)
            ahead = evaluate(self._first_strip(build.expr(copy.places), build.expr(copy.steps)))
            for strip, value in zip(self.share.strips, self.code.strips, strict=True):
                offset = self.start + ahead + strip.row * self.pitch + strip.column
                at = build.plus(build.binary("+", self._at, buffer), offset)
                body.append(build.store(build.index(self.site.memory, at), value))
            output += self._in_batch(tuple(body), copy, batch)
        return only_if(self._has_share, output)

    def largest(self) -> list[tuple[n.Expr, n.Expr]]:
        """Lines of the block, each with the largest magnitude that the invocation staged there."""
        lines = self.share.cells * len(self.share.lines)
        return [
            (multiple(self._place, lines, places * lines + line), values[symbol])
            for places, values in self._cells.items()
            for line, symbol in self.code.largest.items()
        ]

    def location(self, number: int, depth: int, buffer: n.Expr) -> cooperative.Location:
        """Of that matrix along this side of the subgroup's tile, from that entry of the batch."""
        axis, layout, is_across = self.share.axis, self.site.layout, self.share.is_across
        side = layout.shape[axis]
        matrix_step = side // STRIP if is_across else side * self.pitch
        offset, layer_step = (
            entries * self.pitch if is_across else entries // STRIP
            for entries in (depth, layout.shape.depth)
        )
        own = multiple(self.site.subgroup[axis], layout.tile[axis] * matrix_step, buffer)
        own = multiple(self.site.subgroup[2], layer_step, own)
        first = build.plus(own, self.start + number * matrix_step + offset)
        # The lines along y are the left matrix's rows, and those along x the right one's columns.
        return cooperative.Location(self.site.memory, first, self.pitch, is_across == (axis == 0))


def _lies_along_rounds(share: Share) -> bool:
    contraction = share.contraction
    values = typical_values(contraction.kernel, share.context.values)
    operands = (each for each in contraction.operands if each.axis == share.axis)
    counter = contraction.nest.counters[-1]
    return not share.is_across and any(contraction.lies_along(counter, o, values) for o in operands)
