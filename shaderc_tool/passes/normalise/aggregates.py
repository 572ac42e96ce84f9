"""Gives each part of a local array, struct or matrix a variable of its own.

    float m[2]; for (k < K) for (j < 2) m[j] += f(j, k);
    →   float m_0, m_1; for (k < K) { m_0 += f(0, k); m_1 += f(1, k); }

So does a vector that a loop sets a component at a time. Only plain variables can be accumulators
that invocations share, so this is done for kernels in which such a part accumulates.
"""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import replace
from typing import Any

from shaderc_tool.analysis.effects import effects_of, first_qualified, own_effects, variables_of
from shaderc_tool.analysis.loops import counter_values
from shaderc_tool.analysis.nests import carried_by, outermost_loops
from shaderc_tool.ir import build
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.constants import evaluate
from shaderc_tool.ir.places import place_of, root_of
from shaderc_tool.ir.types import INT, Array, Numeric, Struct, Type, is_vector
from shaderc_tool.ir.walk import declared_by, map_body, map_children, replaced, statements, walk
from shaderc_tool.passes.context import Context
from shaderc_tool.passes.normalise.accumulators import respell_accumulations
from shaderc_tool.passes.normalise.reductions import mark_reductions
from shaderc_tool.passes.optimise.simplify import simplify
from shaderc_tool.passes.schedule.unroll import written_out

_MOST_SCALARS = 64  # more would not stay in registers
_MOST_ROUNDS, _MOST_NODES = 32, 4000  # of a loop that is unrolled
_MOST_LEVELS = 4  # of nested aggregates, which are split one level at a time
_MOST_CHOICES = 16  # of a subscript that stays variable, since each costs a comparison


def split_aggregates(kernel: n.Kernel, context: Context) -> n.Kernel:
    """For a kernel whose calls are inlined."""
    if not effects_of(kernel).loops or first_qualified(kernel, "precise"):
        return kernel
    if not _changed_by_loops(kernel, _aggregates_in(kernel)):
        return kernel
    split = kernel
    for _ in range(_MOST_LEVELS):
        aggregates = _aggregates_in(split)
        split = simplify(_with_constant_subscripts(split, aggregates), context)
        if not (aggregates := _aggregates_in(split) - _must_stay_whole(split)):
            break
        split = replace(split, body=map_body(split.body, _Splitter(aggregates).statement))
    split = mark_reductions(respell_accumulations(simplify(split, context), context), context)
    return split if _accumulators_of(split) - set(variables_of(kernel)) else kernel


def _aggregates_in(kernel: n.Kernel) -> set[n.Symbol]:
    declared = {node.symbol for node in statements(*kernel.body) if isinstance(node, n.Declare)}
    small = {v for v in declared if not v.constant and _scalars_in(v.type) <= _MOST_SCALARS}
    small -= {v for v in small if isinstance(v.type, Numeric) and v.type.is_scalar}
    vectors = {variable for variable in small if is_vector(variable.type)}
    by_component: set[n.Symbol] = set()
    as_vectors: set[n.Symbol] = set()
    for variable, target in _changed_by_loops(kernel, vectors):
        (as_vectors if is_vector(target.type) else by_component).add(variable)
    return (small - vectors) | (by_component - as_vectors)


def _changed_by_loops(
    kernel: n.Kernel, variables: Collection[n.Symbol]
) -> list[tuple[n.Symbol, n.Expr]]:
    """Those that a loop assigns to and does not declare, each with the target."""
    found = []
    for loop in statements(*kernel.body):
        if isinstance(loop, n.For) and not own_effects(loop).writes.isdisjoint(variables):
            outer = set(variables).difference(map(declared_by, statements(loop)))
            for node in statements(loop):
                if isinstance(node, n.Assign) and (variable := place_of(node.target)) in outer:
                    assert isinstance(variable, n.Symbol)
                    found.append((variable, node.target))
    return found


def _accumulators_of(kernel: n.Kernel) -> set[n.Symbol]:
    found: set[n.Symbol] = set()
    for loop in outermost_loops(kernel.body):
        if isinstance(loop, n.For):
            carried = carried_by(loop)
            found.update(carried.reductions, (search.best for search in carried.searches))
    return found


def _scalars_in(type_: Type) -> float:
    if isinstance(type_, Array) and isinstance(type_.length, int):
        return type_.length * _scalars_in(type_.element)
    if isinstance(type_, Struct):
        return sum(_scalars_in(member.type) for member in type_.members.values())
    return type_.components if isinstance(type_, Numeric) else float("inf")


def _with_constant_subscripts(kernel: n.Kernel, aggregates: set[n.Symbol]) -> n.Kernel:
    """Unrolls the short loops whose counters subscript the aggregates."""

    def unrolled(node: Any) -> Any:
        if isinstance(node, n.Expr) or own_effects(node).touches.isdisjoint(aggregates):
            return node
        node = map_children(node, unrolled)
        if isinstance(node, n.For) and (found := counter_values(node, _MOST_ROUNDS)):
            is_small = len(found[1]) * own_effects(node).size <= _MOST_NODES
            if is_small and _subscripts_by_counter(node, aggregates):
                return written_out(node, *found)
        return node

    return replace(kernel, body=map_body(kernel.body, unrolled))


def _subscripts_by_counter(loop: n.For, aggregates: set[n.Symbol]) -> bool:
    """Itself or through variables, and with no load on the way."""
    derived: set[object] = {loop.counter}

    def is_derived(value: n.Expr) -> bool:
        reads = own_effects(value).reads
        return not reads.isdisjoint(derived) and not any(isinstance(p, n.Object) for p in reads)

    for node in walk(*loop.body):
        if isinstance(node, n.Declare) and node.value and is_derived(node.value):
            derived.add(node.symbol)
        elif isinstance(node, n.Index) and place_of(node) in aggregates and is_derived(node.index):
            return True
    return False


def _must_stay_whole(kernel: n.Kernel) -> set[object]:
    """Those that calls or swizzles write, and large ones with variable subscripts."""
    found: set[object] = set()
    for node in walk(*kernel.body):
        match node:
            case n.Invoke():
                found |= own_effects(node).writes
            case n.Index(n.Name(variable), at) if _position(variable.type, at) is None:
                is_long = (build.part_count(variable.type) or 0) > _MOST_CHOICES
                if is_long or not isinstance(node.type, Numeric):
                    found.add(variable)
            case n.Assign(target) if _is_swizzle(_first_step(target)):
                found.add(place_of(target))
    return found


def _position(type_: Type, subscript: n.Expr) -> int | None:
    at = evaluate(subscript)
    return at if at in range(build.part_count(type_) or 0) else None


def _first_step(target: n.Expr) -> n.Expr:
    """`a[i]` for `a[i].x[j]`, and a variable for itself."""
    while isinstance(target, n.Index | n.Field) and target.base is not root_of(target):
        target = target.base
    return target


def _is_swizzle(node: n.Expr) -> bool:
    return isinstance(node, n.Field) and is_vector(node.base.type) and is_vector(node.type)


def _parts_of(value: n.Expr) -> list[n.Expr]:
    type_ = value.type
    parts: list[n.Expr]
    if isinstance(type_, Struct):
        parts = [build.field(value, name) for name in type_.members]
    elif is_vector(type_):
        parts = [build.component(value, at) for at in range(build.part_count(type_) or 0)]
    else:
        parts = [build.index(value, at) for at in range(build.part_count(type_) or 0)]
    if isinstance(value, n.Construct):
        if [each.type for each in value.arguments] == [each.type for each in parts]:
            return list(value.arguments)
        if [each.type for each in value.arguments] == [parts[0].type] and is_vector(type_):
            return [value.arguments[0]] * len(parts)
    return parts


def _variables_for(aggregate: n.Symbol) -> list[n.Symbol]:
    variables = []
    for at, part in enumerate(_parts_of(build.expr(aggregate))):
        suffix = part.name.lstrip("_") if isinstance(part, n.Field) else at
        variable = build.local(f"{aggregate.name.rstrip('_')}_{suffix}", part.type, part.precision)
        variables.append(replace(variable, span=aggregate.span))
    return variables


class _Splitter:
    def __init__(self, aggregates: set[n.Symbol]) -> None:
        self.parts = {aggregate: _variables_for(aggregate) for aggregate in aggregates}

    def statement(self, node: Any) -> Any:
        if isinstance(node, n.Expr):
            return self._value(node)
        match node:
            case n.Declare(variable, None) if variable in self.parts:
                return tuple(map(n.Declare, self.parts[variable]))
            case n.Declare(variable, n.Expr() as value) if variable in self.parts:
                before: list[n.Statement] = []
                values = self._apart(value, before)
                return *before, *map(n.Declare, self.parts[variable], values)
            case n.Assign(n.Name(variable)) if variable in self.parts:
                return self._whole_assignment(node, self.parts[variable])
            case n.Assign(target) if place_of(target) in self.parts:
                return self._part_assignment(node)
        return map_children(node, self.statement)

    def _value(self, node: n.Expr) -> n.Expr:
        match node:
            case n.Name(variable) if variable in self.parts:
                return build.construct(node.type, *self.parts[variable], span=node.span)
            case n.Field(n.Name(variable), name) if variable in self.parts and name != build.LENGTH:
                if isinstance(variable.type, Struct):
                    positions = [list(variable.type.members).index(name)]
                else:
                    positions = build.swizzle_positions(name) or []
                chosen = [build.expr(self.parts[variable][at], node.span) for at in positions]
                return chosen[0] if len(chosen) == 1 else build.construct(node.type, *chosen)
            case n.Index(n.Name(variable), subscript) if variable in self.parts:
                parts = self.parts[variable]
                if (at := _position(variable.type, subscript)) is not None:
                    return build.expr(parts[at], node.span)
                subscript = build.convert(self._value(subscript), INT)
                result = build.expr(parts[-1])
                for at in reversed(range(len(parts) - 1)):
                    result = build.select(build.binary("==", subscript, at), parts[at], result)
                return result
        return map_children(node, self._value)

    def _apart(self, value: n.Expr, before: list[n.Statement]) -> list[n.Expr]:
        """Its parts, none of which repeats the work of another."""
        parts = _parts_of(value := self._value(value))
        is_listed = isinstance(value, n.Construct) and parts == list(value.arguments)
        if is_listed or isinstance(value, n.Name) or evaluate(value) is not None:
            return parts
        before.append(whole := build.temporary("whole", value))
        return _parts_of(build.expr(whole.symbol))

    def _whole_assignment(self, node: n.Assign, variables: list[n.Symbol]) -> n.Body:
        before: list[n.Statement] = []
        op, value = "", build.new_value(node)
        match value:
            case n.Binary("+" | "-", n.Name(total), term) if term.type == value.type:
                if total is place_of(node.target):
                    op, value = value.op, term
        values = self._apart(value, before)
        for at, part in enumerate(values):
            if not own_effects(part).reads.isdisjoint(variables[:at]):
                values[at] = build.saved("part", part, before)
        pairs = zip(variables, values, strict=True)
        return *before, *(build.store(variable, part, op, node.span) for variable, part in pairs)

    def _part_assignment(self, node: n.Assign) -> n.Body:
        """A variable subscript becomes a test for each part."""
        step = _first_step(node.target)
        if not isinstance(step, n.Index) or _position(step.base.type, step.index) is not None:
            return (map_children(node, self._value),)
        before: list[n.Statement] = []
        subscript = build.saved("at", build.convert(self._value(step.index), INT), before)
        value = build.saved("value", self._value(node.value), before)
        for at in range(build.part_count(step.base.type) or 0):
            target = self._value(replaced(node.target, {step: build.index(step.base, at)}))
            assignment = build.store(target, value, node.op, node.span)
            before.append(n.If(build.binary("==", subscript, at), (assignment,)))
        return tuple(before)
