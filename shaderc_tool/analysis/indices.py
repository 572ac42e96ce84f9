"""Each index as a sum of the grid's axes and the loops' counters, with strides, plus a rest.

    $a[2 * gid.x + k, clamp(gid.y, 0, 9)]$   →   x: 2 for gid.x and 1 for k;  y: irregular in gid.y

That gives an access's strides through memory, its footprint, and whether its cell is one
invocation's own.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import product
from math import prod
from typing import NamedTuple

from shaderc_tool.analysis import once
from shaderc_tool.analysis.effects import changing_in, own_effects
from shaderc_tool.analysis.numbering import ZERO, Atom, Form, Numbering, Polynomial, combined
from shaderc_tool.ir import build
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.constants import Values, evaluate
from shaderc_tool.ir.intrinsics import GID
from shaderc_tool.ir.types import INT, UNKNOWN, base_of
from shaderc_tool.ir.walk import statements, walk

Axis = int | n.Symbol  # of the grid, by its number, or a counted loop, by its counter
_DATA = None  # stands among axes for all else that may differ between invocations or over time


class IndexForm(NamedTuple):
    """`sum(stride * axis) + rest + offset`. Strides are polynomials in the parameters."""

    strides: Mapping[Axis, Polynomial]
    rest: Polynomial
    offset: int
    irregular: frozenset[Axis | None]  # what the rest depends on; None stands for data


@once
def indices_in(kernel: n.Kernel) -> Indices:
    return Indices(kernel)


class Indices:
    def __init__(self, kernel: n.Kernel) -> None:
        self.kernel = kernel
        self.numbering = Numbering(changing_in(kernel))
        self.loops = {node.counter: node for node in statements(kernel) if isinstance(node, n.For)}
        self._axes: dict[Atom, Axis] = {}
        # Along an axis of size 1, `gid` is 0.
        self.grid_axes = [axis for axis in range(3) if not is_flat(kernel, axis)]
        gid = self.numbering.form(build.expr(GID))
        self.numbering.variables[GID] = tuple(
            gid[i] if i in self.grid_axes else ZERO for i in range(3)
        )
        axes: list[tuple[Polynomial, Axis]] = [(gid[axis], axis) for axis in self.grid_axes]
        axes += [(self.numbering.form(build.expr(counter))[0], counter) for counter in self.loops]
        for polynomial, axis in axes:
            (((atom,), _),) = polynomial
            self._axes[atom] = axis
        self._define_variables()
        self._sources: list[frozenset[Axis | None]] = []

    def _define_variables(self) -> None:
        """Callers come first: a parameter for which all of them pass the same has that value."""
        passed: dict[tuple[n.Symbol, int], set[Form]] = defaultdict(set)
        for part in (*self.kernel.globals, *self.kernel.body, *reversed(self.kernel.functions)):
            if isinstance(part, n.Function):
                for position, parameter in enumerate(part.parameters):
                    forms = passed[part.symbol, position]
                    if len(forms) == 1 and (form := forms.pop()):
                        self.numbering.variables[parameter] = form
            for node in statements(part):
                match node:
                    case n.Declare(symbol, n.Expr() as value) if symbol is not GID:
                        if _may_index(value):
                            self.numbering.define(symbol, value)
            for call in walk(part) if own_effects(part).callees else ():
                if isinstance(call, n.Call):
                    for callee, (at, value) in product(call.callees, enumerate(call.arguments)):
                        is_known = _may_index(value) and value.type != UNKNOWN
                        passed[callee, at].add(self.numbering.form(value) if is_known else ())

    def of(self, access: n.Access) -> list[IndexForm]:
        """One for each axis of the object, or one for a linear index."""
        return [self.form(p) for index in access.indices for p in self.numbering.form(index)]

    def is_round_before(self, access: n.Access, other: n.Access, loop: n.For, at: n.Expr) -> bool:
        """Whether it touches the cell that the other does one round before the counter is `at`."""
        counter = build.expr(loop.counter)
        (shift,) = self.numbering.form(build.chain("-", [at, loop.step, counter]))
        own, others = (
            [p for index in each.indices for p in self.numbering.form(index)]
            for each in (access, other)
        )
        forms = list(map(self.form, others))
        if any(not form.irregular.isdisjoint({loop.counter, _DATA}) for form in forms):
            return False
        moves = (combined("*", form.strides.get(loop.counter, ZERO), shift) for form in forms)
        shifted = [combined("+", p, move) for p, move in zip(others, moves, strict=True)]
        return access.object is other.object and own == shifted != others

    def sums_within(self, *values: n.Expr) -> list[IndexForm]:
        """Their forms, and those of the operands of all that is irregular, such as a `clamp`."""
        pending = [p for value in values for p in self.numbering.form(value)]
        found: dict[Polynomial, IndexForm] = {}
        while pending:
            if (polynomial := pending.pop()) not in found:
                found[polynomial] = form = self.form(polynomial)
                for atom in (atom for atoms, _ in form.rest for atom in atoms):
                    if atom in self._axes:
                        pending.append(frozenset([((atom,), 1)]))
                    else:
                        pending += (p for each in self.numbering.origins[atom][1] for p in each)
        return list(found.values())

    def dividends(self, access: n.Access) -> list[IndexForm]:
        """Each `p` that the access splits into `[p % n, p / n]`, for an `n` that all share."""
        parts: dict[tuple[Form, ...], set[str]] = defaultdict(set)
        for polynomial in (p for index in access.indices for p in self.numbering.form(index)):
            match list(polynomial):
                case [((atom,), 1)]:
                    node, operands = self.numbering.origins[atom]
                    parts[operands].add(node.op if isinstance(node, n.Binary) else "")
        splits = [map(self.form, sum(key, ())) for key, ops in parts.items() if ops >= {"%", "/"}]
        return [p for p, divisor in splits if not (divisor.strides or divisor.irregular)]

    def address(self, access: n.Access, size: Sequence[build.Operand]) -> IndexForm:
        """That of the cell's position in memory."""
        return self.form(self.numbering.form(build.linear_index(access, size))[0])

    def form(self, polynomial: Polynomial) -> IndexForm:
        strides: dict[Axis, Polynomial] = {}
        rest, offset = [], 0
        irregular: frozenset[Axis | None] = frozenset()
        for atoms, factor in polynomial:
            varying = [atom for atom in atoms if self._depends_on(atom)]
            if not atoms:
                offset = factor
            elif len(varying) == 1 and varying[0] in self._axes:
                axis, others = self._axes[varying[0]], tuple(a for a in atoms if a != varying[0])
                term = frozenset([(others, factor)])
                strides[axis] = combined("+", strides.get(axis, ZERO), term)
            else:
                rest.append((atoms, factor))
                irregular = irregular.union(*map(self._depends_on, varying))
        return IndexForm(strides, frozenset(rest), offset, irregular)

    def _depends_on(self, atom: Atom) -> frozenset[Axis | None]:
        """Atoms come after their operands, so going through them in order needs no recursion."""
        while len(self._sources) <= atom:
            current = len(self._sources)
            node, operands = self.numbering.origins[current]
            sources: set[Axis | None] = set()
            if current in self._axes:
                sources.add(self._axes[current])
            elif self._is_data(node):
                sources.add(_DATA)
            for polynomial in (polynomial for form in operands for polynomial in form):
                sources.update(*(self._sources[a] for atoms, _ in polynomial for a in atoms))
            self._sources.append(frozenset(sources))
        return self._sources[atom]

    def _is_data(self, node: n.Expr) -> bool:
        if isinstance(node, n.Name):
            return not (node.symbol.kind is n.Kind.PARAM or node.symbol.constant)
        return isinstance(node, n.Load) or (isinstance(node, n.Call) and not _is_intrinsic(node))

    def expression(self, polynomial: Polynomial) -> n.Expr | None:
        """A stride as a formula, if it is made of scalar parameters."""
        terms = []
        for atoms, factor in sorted(polynomial):
            factors = [self.numbering.origins[atom][0] for atom in atoms]
            if not all(isinstance(each, n.Name) and each.type == INT for each in factors):
                return None
            terms.append(build.chain("*", factors if factor == 1 and atoms else [factor, *factors]))
        return build.chain("+", terms or [0])

    def extent(self, axis: Axis, values: Values) -> int | None:
        """How far its values lie apart, plus one."""
        if isinstance(axis, int):
            formula = build.padded(self.kernel.grid)[axis]
        else:
            formula = build.binary("-", self.loops[axis].end, self.loops[axis].start)
        extent: int | None = evaluate(formula, values)
        return extent

    def footprint(self, access: n.Access, size: Sequence[int], values: Values) -> int:
        """The cells of a box that holds all that the access touches in one dispatch."""
        forms = self.of(access)
        sides = size if len(forms) == len(size) else [prod(size)]
        spans = (self.span(form, values) for form in forms)
        return prod(min(side, span or side) for span, side in zip(spans, sides, strict=False))

    def span(self, form: IndexForm, values: Values) -> int | None:
        """How far the index's values lie apart, plus one."""
        span = 1
        for axis, stride in form.strides.items():
            formula, extent = self.expression(stride), self.extent(axis, values)
            if formula is None or extent is None or (step := evaluate(formula, values)) is None:
                return None
            span += abs(step) * max(extent - 1, 0)
        return None if form.irregular else span


def _may_index(value: n.Expr) -> bool:
    return base_of(value.type) != "float"


def _is_intrinsic(call: n.Call) -> bool:
    return not call.callees and not own_effects(call).is_opaque


def is_flat(kernel: n.Kernel, axis: int) -> bool:
    """Whether all invocations have 0 there. Those of whole groups may lie past the grid."""
    overhangs = kernel.whole_groups and kernel.workgroup and kernel.workgroup[axis] > 1
    return not overhangs and evaluate(build.padded(kernel.grid)[axis]) == 1
