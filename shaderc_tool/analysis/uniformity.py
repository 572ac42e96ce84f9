"""Which values may differ between the invocations of one work group."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cache
from itertools import dropwhile

from shaderc_tool.analysis.effects import Analysis, place_of, targets
from shaderc_tool.analysis.jumps import escapes
from shaderc_tool.ir import build
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.constants import evaluate
from shaderc_tool.ir.intrinsics import GID, LOCAL_ID, LOCAL_INDEX, is_subgroup_name
from shaderc_tool.ir.types import Array, base_of
from shaderc_tool.ir.walk import children, walk

JUMPS = ("break", "continue", "return")
VARIES, USES_UNIFORM = 1, 2


def condition_of(node: n.Node) -> n.Expr | None:
    match node:
        case n.If(condition) | n.Loop(_, condition) | n.Switch(condition) | n.Select(condition):
            return condition
        case n.Binary("&&" | "||", condition):
            return condition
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


class Uniformity:
    """It ignores the order of statements, so it errs towards "varies"."""

    def __init__(self, kernel: n.Kernel) -> None:
        self.group = kernel.workgroup or (1, 1, 1)
        self.analysis = Analysis(kernel.functions)
        self.effects = cache(self.analysis.of)  # each invocation's walk asks again
        self.is_private = cache(self._is_private)
        self.functions = {function.symbol: function for function in kernel.functions}
        self.marks: dict[object, int] = {LOCAL_INDEX: VARIES * (max(self.group) > 1)}
        while True:
            before = dict(self.marks)
            for function in (*kernel.functions, None):
                self._spread(
                    function.body if function else kernel.body,
                    0,
                    function.symbol if function else None,
                )
            if before == self.marks:
                break

    def of(self, node: n.Node) -> int:
        """VARIES and USES_UNIFORM, as they apply."""
        match node:
            case n.Binary("/" | ">>" as op, left, right) if (axes := _gid_axes(left)) and (
                isinstance(amount := evaluate(right), int)
            ):
                divisor = amount if op == "/" else 1 << amount % 32
                return VARIES * any(divisor % self.group[axis] for axis in axes)
            case n.Expr() if axes := _gid_axes(node):
                return VARIES * any(self.group[axis] > 1 for axis in axes)
            case n.Field(n.Name(symbol), name) if symbol is LOCAL_ID:
                return VARIES * any(
                    self.group[p % 3] > 1 for p in build.swizzle_positions(name) or ()
                )
            case n.Name(symbol) if symbol is LOCAL_ID or symbol.kind is n.Kind.PARAM:
                return VARIES if symbol is LOCAL_ID else USES_UNIFORM
            case n.Name(symbol):
                is_by_lane = is_subgroup_name(symbol.name) and not symbol.name.endswith(
                    ("Size", "groups")
                )
                return self.marks.get(symbol, 0) | VARIES * is_by_lane
        marks = 0
        if isinstance(node, n.Call):
            marks = (
                VARIES * ("tomic" in node.name or is_subgroup_name(node.name)) * (not node.callees)
            )
            for callee in node.callees:
                marks |= self.marks.get(callee, 0)
        for child in children(node):
            marks |= self.of(child)
        return marks

    def _mark(self, place: object, marks: int) -> None:
        # All invocations see one value in memory, or else it is a race.
        if getattr(place, "kind", n.Kind.SHARED) is not n.Kind.SHARED and "buffer" not in getattr(
            place, "qualifiers", ()
        ):
            self.marks[place] = self.marks.get(place, 0) | marks

    def _spread(
        self, nodes: tuple[n.Node, ...] | list[n.Node], control: int, function: n.Symbol | None
    ) -> None:
        for node in nodes:
            inner = control
            if condition := condition_of(node):
                inner |= self.of(condition)
            if isinstance(node, n.Loop):
                # Invocations that leave early count fewer rounds.
                inner |= max(
                    (self.of(c) for c in _exit_conditions(node.body, ("break",))), default=0
                )
                self._spread([*node.start, *filter(None, [node.step])], control, function)
                counters = {d.symbol for d in node.start if isinstance(d, n.Declare)}
                for place in self.analysis.of(*filter(None, [node.step])).writes - counters:
                    self._mark(place, inner)
                self._spread([node.condition, *node.body], inner, function)
                continue
            if isinstance(node, n.Declare) and node.value:
                self._mark(node.symbol, self.of(node.value))
            elif isinstance(node, n.Jump) and node.value:
                self._mark(function, control | self.of(node.value))
            for target, _ in targets(node):
                self._mark(place_of(target), control | self.of(node))
            for callee in node.callees if isinstance(node, n.Call) else ():
                for parameter, argument in zip(
                    self.functions[callee].parameters, children(node), strict=True
                ):
                    self._mark(parameter, self.of(argument))
                    if {"out", "inout"}.intersection(parameter.qualifiers) and isinstance(
                        argument, n.Expr
                    ):
                        self._mark(place_of(argument), self.marks.get(parameter, 0))
            self._spread(children(node), inner, function)

    def has_barrier(self, node: n.Node) -> bool:
        return "barrier" in self.effects(node).builtins

    def _is_private(self, loop: n.Loop) -> bool:
        """Whether it only fills objects or the invocation's own arrays, which no walk follows."""
        effects = self.effects(loop)
        variables = {place for place in effects.touches if isinstance(place, n.Symbol)}
        declared = {node.symbol for node in walk(loop) if isinstance(node, n.Declare)}
        return not (
            effects.is_opaque
            or escapes(loop, JUMPS)
            or any(variable.kind is n.Kind.SHARED for variable in variables)
            or any(not isinstance(v.type, Array) for v in variables & effects.writes - declared)
        )

    def may_divide_a_barrier(self, kernel: n.Kernel) -> bool:
        """Whether a condition that varies stands around a barrier, or around a jump before one."""
        return any(
            self._may_divide(statement)
            for body in (kernel.body, *(function.body for function in kernel.functions))
            for statement in dropwhile(lambda last: not self.has_barrier(last), reversed(body))
        )

    def _may_divide(self, node: n.Node) -> bool:
        if not (self.has_barrier(node) or escapes(node, JUMPS)):
            return False
        condition = condition_of(node)
        return bool(condition and self.of(condition) & VARIES) or any(
            map(self._may_divide, children(node))
        )


def _exit_conditions(body: n.Body, keywords: tuple[str, ...]) -> Iterator[n.Expr]:
    for node in walk(*body):
        if isinstance(node, n.If) and escapes(node, keywords):
            yield node.condition
