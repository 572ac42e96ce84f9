"""Which values may differ between the invocations of one work group."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import dropwhile

from shaderc_tool.analysis import once
from shaderc_tool.analysis.effects import effects_in, own_effects
from shaderc_tool.ir import build
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.constants import evaluate
from shaderc_tool.ir.intrinsics import GID, LOCAL_ID, LOCAL_INDEX, is_subgroup_name
from shaderc_tool.ir.places import Place, place_of, targets
from shaderc_tool.ir.types import base_of
from shaderc_tool.ir.walk import declared_by, statements

Marks = int  # of these two bits
VARIES, USES_UNIFORM = 1, 2


def condition_of(node: n.Node) -> n.Expr | None:
    """What decides whether, or how often, the rest of the node is evaluated."""
    match node:
        case n.If(condition) | n.Loop(_, condition) | n.Switch(condition) | n.Select(condition):
            return condition
        case n.Binary("&&" | "||", condition):
            return condition
        case n.For():
            return build.as_loop(node).condition
    return None


def _gid_axes(node: n.Expr) -> list[int] | None:
    """Which components of `gid` the expression is, through conversions between int and uint."""
    match node:
        case n.Name(symbol) if symbol is GID:
            return [0, 1, 2]
        case n.Construct([inner]) if base_of(node.type) in ("int", "uint"):
            return (axes := _gid_axes(inner)) and axes[: build.part_count(node.type) or 1]
        case n.Field(base, name) if axes := _gid_axes(base):
            return [axes[p] for p in build.swizzle_positions(name) or () if p < len(axes)]
    return None


@once
def uniformity_in(kernel: n.Kernel) -> Uniformity:
    return Uniformity(kernel)


class Uniformity:
    """It ignores the order of statements, so it errs towards "varies"."""

    def __init__(self, kernel: n.Kernel) -> None:
        self.kernel = kernel
        self.group = kernel.workgroup or (1, 1, 1)
        self.effects = effects_in(kernel)
        self.functions = {function.symbol: function for function in kernel.functions}
        self.marks: dict[object, Marks] = {LOCAL_INDEX: VARIES if max(self.group) > 1 else 0}
        before = None
        while before != self.marks:
            before = dict(self.marks)
            for function in kernel.functions:
                self._spread(function.body, 0, function.symbol)
            self._spread(kernel.body, 0, None)

    def _along(self, axes: Sequence[int], divisor: int = 1) -> Marks:
        """Of `gid` along these axes, over the divisor."""
        return VARIES if any(divisor % self.group[axis] for axis in axes) else 0

    def of(self, node: n.Node) -> Marks:
        match node:
            case n.Binary("/" | ">>" as op, left, right) if axes := _gid_axes(left):
                if isinstance(amount := evaluate(right), int):
                    return self._along(axes, amount if op == "/" else 1 << amount % 32)
            case n.Expr() if axes := _gid_axes(node):
                return self._along(axes)
            case n.Field(n.Name(symbol), name) if symbol is LOCAL_ID:
                return self._along(build.swizzle_positions(name) or ())
            case n.Name(symbol) if symbol is LOCAL_ID or is_by_lane(symbol.name):
                return VARIES
            case n.Name(symbol):
                return USES_UNIFORM if symbol.kind is n.Kind.PARAM else self.marks.get(symbol, 0)
        marks = 0
        if isinstance(node, n.Call):
            if not node.callees and ("atomic" in node.name.lower() or is_subgroup_name(node.name)):
                marks = VARIES
            for callee in node.callees:
                marks |= self.marks.get(callee, 0)
        for child in node.children:
            marks |= self.of(child)
        return marks

    def _mark(self, place: Place | None, marks: Marks) -> None:
        # All invocations see one value in memory, or else it is a race.
        if isinstance(place, n.Symbol) and not is_in_memory(place):
            self.marks[place] = self.marks.get(place, 0) | marks

    def _spread(self, nodes: Sequence[n.Node], control: Marks, function: n.Symbol | None) -> None:
        """`control` has the marks of the conditions around the nodes."""
        for node in nodes:
            condition = condition_of(node)
            inner = control | self.of(condition) if condition else control
            if isinstance(node, n.For | n.Loop):
                self._spread_in_loop(build.as_loop(node), control, inner, function)
                continue
            if variable := declared_by(node):
                self._mark(variable, self.of(node))
            elif isinstance(node, n.Jump) and node.value:
                self._mark(function, control | self.of(node.value))
            for target, _ in targets(node):
                self._mark(place_of(target), control | self.of(node))
            if isinstance(node, n.Call):
                self._pass_arguments(node)
            self._spread(node.children, inner, function)

    def _spread_in_loop(
        self, loop: n.Loop, control: Marks, inner: Marks, function: n.Symbol | None
    ) -> None:
        # Invocations that leave early count fewer rounds.
        for condition in _conditions_of_breaks(loop.body):
            inner |= self.of(condition)
        self._spread((*loop.start, *loop.step), control, function)
        for place in self.effects.of(*loop.step).writes - set(map(declared_by, loop.start)):
            self._mark(place, inner)
        self._spread((loop.condition, *loop.body), inner, function)

    def _pass_arguments(self, call: n.Call) -> None:
        for callee in call.callees:
            pairs = zip(self.functions[callee].parameters, call.arguments, strict=True)
            for parameter, argument in pairs:
                self._mark(parameter, self.of(argument))
                if parameter.mode != "in":
                    self._mark(place_of(argument), self.marks.get(parameter, 0))

    def has_barrier(self, node: n.Node) -> bool:
        return "barrier" in self.effects.of(node).names

    def may_divide_a_barrier(self) -> bool:
        """Whether a condition that varies stands around a barrier, or around a jump before one."""
        return any(
            self._may_divide(statement)
            for body in (self.kernel.body, *(function.body for function in self.kernel.functions))
            for statement in dropwhile(lambda last: not self.has_barrier(last), reversed(body))
        )

    def _may_divide(self, node: n.Node) -> bool:
        if not (self.has_barrier(node) or own_effects(node).jumps):
            return False
        condition = condition_of(node)
        if condition and self.of(condition) & VARIES:
            return True
        return any(map(self._may_divide, node.children))


def is_in_memory(place: Place) -> bool:
    """Whether it is an object, a shared variable, or in a plain shader's buffer or block."""
    if isinstance(place, n.Object):
        return True
    return place.kind is n.Kind.SHARED or not {"buffer", "uniform"}.isdisjoint(place.qualifiers)


def is_by_lane(name: str) -> bool:
    return is_subgroup_name(name) and not name.endswith(("Size", "groups"))


def _conditions_of_breaks(body: n.Body) -> Iterator[n.Expr]:
    for node in statements(*body):
        if isinstance(node, n.If) and "break" in own_effects(node).jumps:
            yield node.condition
