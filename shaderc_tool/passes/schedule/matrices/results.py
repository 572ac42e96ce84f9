"""Hands each cell's sums to the rest of the kernel.

    for (each pass) { store some rows of each subgroup's matrices; barrier; finish their cells; }

Which invocation holds which sum of a cooperative matrix is the driver's secret, so the sums go
through shared memory. A cell whose sums cannot be trusted runs the kernel as it was written.
"""

from __future__ import annotations

import struct
from collections.abc import Iterator, Sequence
from itertools import chain

from shaderc_tool.ir import build, cooperative
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.constants import to_expr
from shaderc_tool.ir.elements import LARGEST_HALF
from shaderc_tool.ir.types import INT, UINT, words_of
from shaderc_tool.ir.walk import rewrite, scoped
from shaderc_tool.passes.context import Context
from shaderc_tool.passes.schedule import groups
from shaderc_tool.passes.schedule.block_layout import multiple, quotient_and_rest
from shaderc_tool.passes.schedule.contraction import SIDES, Sum, sums_of
from shaderc_tool.passes.schedule.endings import for_run, has_nan, with_own_loops, with_sums
from shaderc_tool.passes.schedule.groups import Output, only_if
from shaderc_tool.passes.schedule.matrices.batches import Batches
from shaderc_tool.passes.schedule.matrices.factors import Factored, Part, Summand
from shaderc_tool.passes.schedule.matrices.feed import Site
from shaderc_tool.passes.schedule.matrices.halves import within_object
from shaderc_tool.passes.schedule.matrices.layout import FLOATS_IN_STRIP

# A head and a rest are off by up to 2^-35 where they are subnormal: 2^-17 of such a line's largest.
_LEAST_LARGEST = 2.0**-18


def _bits(number: float) -> int:
    return int.from_bytes(struct.pack("<f", number), "little")


class _Run:
    """Cells along x that an invocation finishes together."""

    def __init__(self, site: Site, number: n.Expr, pass_: n.Expr, output: Output) -> None:
        region, layout = site.region, site.layout
        row, column = quotient_and_rest(number, layout.cells[0] // region.stored_run)
        self.column = build.saved("column", column, output)  # in runs
        self.row = build.saved("row", row, output)  # in cells, among those of the pass
        per_subgroup = layout.cells[1] // layout.subgroups[1]
        subgroup, own = quotient_and_rest(self.row, per_subgroup // layout.passes)
        y = multiple(subgroup, per_subgroup, multiple(pass_, per_subgroup // layout.passes, own))
        self.y = build.saved("y", y, output) if layout.passes > 1 else self.row
        xs = (multiple(self.column, region.stored_run, at) for at in range(region.stored_run))
        self.cells = [(x, self.y) for x in xs]  # within the block
        self.coordinates = [
            [*(build.binary("+", region.origin[a], cell[a]) for a in SIDES), region.origin[2]]
            for cell in self.cells
        ]


class Results:
    def __init__(
        self,
        kernel: n.Kernel,
        site: Site,
        products: Sequence[tuple[Factored, Batches]],
        context: Context,
    ) -> None:
        self.kernel = kernel
        self.site = site
        self.products = products
        self.context = context
        # By product and side, the bits of the largest magnitude in each line that holds heads.
        self.largest = {
            (number, axis): groups.shared_array("largest_in_line", UINT, site.layout.lines[axis])
            for number, (factored, _) in enumerate(products)
            for axis in SIDES
            if any(line.part is Part.HEAD for line in factored.lines[axis])
        }
        self._runs_in_pass = (
            site.layout.cells[0] * site.layout.cells[1] // site.layout.passes
        ) // site.region.stored_run

    def preparation(self) -> Iterator[n.Statement]:
        """It comes before the loops, which end with barriers."""
        layout = self.site.layout
        for (_, axis), array in self.largest.items():
            line = build.local("line", INT)
            clear = build.store(build.index(array, line), to_expr(0, UINT))
            first = self.site.region.member
            yield groups.counted_loop(line, first, layout.lines[axis], layout.members, [clear])

    def body(self) -> Iterator[n.Statement]:
        for (number, axis), array in self.largest.items():
            for line, value in self.products[number][1].feeds[axis].largest():
                bits = build.builtin("floatBitsToUint", value)
                yield n.Invoke(build.builtin("atomicMax", build.index(array, line), bits))
        passes = self.site.layout.passes
        if passes == 1:
            yield from (*self._stores(0), groups.barrier(), *self._endings(build.expr(0)))
            return
        counter = build.local("pass", INT)
        steps = [n.If(build.binary("==", counter, at), self._stores(at)) for at in range(passes)]
        endings = scoped(self._endings(build.expr(counter)))
        body = (*steps, groups.barrier(), *endings, groups.barrier())
        yield groups.counted_loop(counter, 0, passes, 1, body)

    def _stores(self, pass_: int) -> n.Body:
        layout, (own_x, own_y, own_z) = self.site.layout, self.site.subgroup
        shape, pitch, output = layout.shape, layout.sums.pitch, Output()
        x_step, y_step = shape.columns * pitch, shape.rows // FLOATS_IN_STRIP
        if layout.has_sums_by_rows:
            x_step, y_step = shape.columns // FLOATS_IN_STRIP, shape.rows * pitch
        along_y = multiple(
            own_y, layout.rows_per_pass * y_step, multiple(own_z, layout.sums.strips)
        )
        own = multiple(own_x, layout.tile[0] * x_step, along_y)
        for number, (_, batches) in enumerate(self.products):
            for (x, y), sums in batches.sums.items():
                if y // layout.rows_per_pass == pass_:
                    offset = x * x_step + y % layout.rows_per_pass * y_step
                    first = build.plus(own, number * layout.layers * layout.sums.strips + offset)
                    target = self.site.memory, first, pitch, layout.has_sums_by_rows
                    output.append(cooperative.store(sums, cooperative.Location(*target)))
        return tuple(output)

    def _endings(self, pass_: n.Expr) -> n.Body:
        region, members = self.site.region, self.site.layout.members
        output: Output = []
        endings: Output = []
        doubts = []
        for first in range(0, self._runs_in_pass, members):
            run = _Run(self.site, build.plus(region.member, first), pass_, output)
            totals = self._totals(run, output)
            bodies = (with_sums(self.kernel, each) for each in totals)
            endings += for_run(region, list(zip(run.coordinates, bodies, strict=True)))
            if own := self._doubts(run, totals):
                tests = [*region.owns(run.coordinates[0]), build.chain("||", own)]
                doubts.append(build.saved("is_doubtful", build.chain("&&", tests), output))
        if doubts:
            endings = [n.If(build.chain("||", doubts), self._as_written(pass_), tuple(endings))]
        has_run = build.binary("<", region.member, self._runs_in_pass)
        return only_if([has_run] if self._runs_in_pass < members else [], (*output, *endings))

    def _totals(self, run: _Run, output: Output) -> list[dict[Sum, n.Symbol]]:
        """For each of its cells, a variable for each sum."""
        strips: dict[object, n.Expr] = {}
        layers = self.site.layout.layers

        def term(number: int, summand: Summand, at: int) -> n.Expr:
            areas = range(number * layers, (number + 1) * layers)
            bits = (self._bits_of(run, area, at, summand.lines, strips, output) for area in areas)
            total = build.chain("+", (build.builtin("uintBitsToFloat", each) for each in bits))
            scales = (self._at_cell(scale, run.coordinates[at]) for scale in summand.scales)
            return build.chain("*", (total, *scales))

        totals: list[dict[Sum, n.Symbol]] = [{} for _ in run.cells]
        for total in sums_of(self.kernel):
            summands = [
                (number, summand)
                for number, (factored, _) in enumerate(self.products)
                if set(total.loops) & set(factored.contraction.loops)
                for summand in factored.summands
                if summand.variable is total.variable
            ]
            for at, own in enumerate(totals):
                parts = [
                    build.chain(
                        "+", [term(*s, at) for s in summands if s[1].component == c] or [0.0]
                    )
                    for c in range(words_of(total.variable.type))
                ]
                own[total] = build.local(total.variable.name, total.variable.type)
                output.append(n.Declare(own[total], build.construct(total.variable.type, *parts)))
        return totals

    def _at_cell(self, scale: n.Expr, coordinates: Sequence[n.Expr]) -> n.Expr:
        """The kernel as written might not make its loads."""

        def held(node: n.Node) -> n.Node:
            return within_object(node, self.context) if isinstance(node, n.Access) else node

        return groups.at_cell(rewrite(scale, held), coordinates)

    def _bits_of(
        self,
        run: _Run,
        area: int,
        at: int,
        lines: tuple[int, int],
        strips: dict[object, n.Expr],
        output: Output,
    ) -> n.Expr:
        """Of that area's sum for two lines of the run's cell. `strips` are those read so far."""
        layout = self.site.layout
        per_x, per_y = layout.lines_per_cell
        # Each is a variable, how many lines a step of that has, and the line among those.
        major = run.column, per_x * len(run.cells), at * per_x + lines[0]
        minor = run.row, per_y, lines[1]
        if layout.has_sums_by_rows:
            major, minor = minor, major
        row = multiple(multiple(*major), layout.sums.pitch, area * layout.sums.strips)
        variable, span, line = minor
        if span < FLOATS_IN_STRIP:
            column, place = quotient_and_rest(multiple(*minor), FLOATS_IN_STRIP)
            return build.index(build.index(self.site.memory, build.binary("+", row, column)), place)
        if (key := (area, major[2], line // FLOATS_IN_STRIP)) not in strips:
            column = multiple(variable, span // FLOATS_IN_STRIP, line // FLOATS_IN_STRIP)
            strip = build.index(self.site.memory, build.binary("+", row, column))
            strips[key] = build.saved("sums", strip, output)
        return build.component(strips[key], line % FLOATS_IN_STRIP)

    def _doubts(self, run: _Run, totals: list[dict[Sum, n.Symbol]]) -> list[n.Expr]:
        """A NaN may come from a zero that stands in for a skipped term. And a line of computed
        entries may be too large or too small for halves.
        """
        doubts = []
        if any(factored.may_invent_nan for factored, _ in self.products):
            doubts.append(has_nan(list(chain(*(each.values() for each in totals)))))
        for (number, axis), array in self.largest.items():
            lines = self.products[number][0].lines[axis]
            heads = [at for at, line in enumerate(lines) if line.part is Part.HEAD]
            for cell in dict.fromkeys(cell[axis] for cell in run.cells):
                for head in heads:
                    bits = build.index(array, multiple(cell, len(lines), head))
                    doubts.append(_is_out_of_range(bits))
        return doubts

    def _as_written(self, pass_: n.Expr) -> n.Body:
        region, counter, output = self.site.region, build.local("run", INT), Output()
        run, body = _Run(self.site, build.expr(counter), pass_, output), with_own_loops(self.kernel)
        output += for_run(region, [(cell, body) for cell in run.coordinates])
        end, step = self._runs_in_pass, region.members
        return (groups.counted_loop(counter, region.member, end, step, output),)


def _is_out_of_range(bits: n.Expr) -> n.Expr:
    """For a magnitude. Zero is not, as it wraps around when 1 is taken from it."""
    less_one = build.binary("-", bits, to_expr(1, UINT))
    is_tiny = build.binary("<", less_one, to_expr(_bits(_LEAST_LARGEST) - 1, UINT))
    return build.binary("||", is_tiny, build.binary(">", bits, to_expr(_bits(LARGEST_HALF), UINT)))
