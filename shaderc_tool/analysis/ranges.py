"""The least and greatest values of integer expressions."""

from __future__ import annotations

from collections.abc import Iterable
from itertools import product

from shaderc_tool.analysis import once
from shaderc_tool.analysis.effects import own_effects
from shaderc_tool.ir import build, intrinsics
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.arithmetic import BINARY
from shaderc_tool.ir.constants import evaluate, flatten
from shaderc_tool.ir.intrinsics import GID
from shaderc_tool.ir.places import place_of
from shaderc_tool.ir.types import INT, Numeric, base_of
from shaderc_tool.ir.walk import statements, walk

Range = tuple[int, int]
# A uint counts as the int with the same bits, so one whose range starts below 0 may be anything.
ANY_INT: Range = -(2**31), 2**31 - 1
_LARGEST_SIZE = 2_100_000_000  # the limit on a grid, rounded up to whole groups
_LARGEST_GROUP = 4096


def _hull(numbers: Iterable[int]) -> Range:
    return min(listed := list(numbers)), max(listed)


def fits(range_: Range) -> bool:
    return ANY_INT[0] <= range_[0] and range_[1] <= ANY_INT[1]


def _upper_bounds(counter: n.Symbol, condition: n.Expr) -> list[n.Expr]:
    """Each `end` for which the condition implies `counter < end`."""
    match condition:
        case n.Binary("&&", left, right):
            return _upper_bounds(counter, left) + _upper_bounds(counter, right)
        case n.Binary("<", n.Name(symbol), end) if symbol is counter:
            return [end]
    return []


@once
def ranges_in(kernel: n.Kernel) -> Ranges:
    return Ranges(kernel)


class Ranges:
    """A vector's range holds for all its components."""

    def __init__(self, kernel: n.Kernel) -> None:
        sizes = [evaluate(size) for size in build.padded(kernel.grid)]
        self._axes = [_LARGEST_SIZE if size is None else size + _LARGEST_GROUP for size in sizes]
        self._written = own_effects(kernel).writes
        self._known: dict[object, Range] = {}
        for symbol in (intrinsics.LOCAL_ID, intrinsics.LOCAL_INDEX, intrinsics.GROUP_SIZE):
            self._known[symbol] = 0, _LARGEST_GROUP
        for symbol in (GID, intrinsics.GLOBAL_ID, intrinsics.GROUP_ID, intrinsics.GROUP_COUNT):
            self._known[symbol] = 0, max(self._axes)
        for symbol in (*intrinsics.COUNTERS, *kernel.sizes):
            self._known[symbol] = 0, _LARGEST_SIZE
        self._cell_number = kernel.cell_number
        self._parameters = {function.symbol: function.parameters for function in kernel.functions}
        # Callers come first, so that a parameter has the range of all its arguments.
        for body in (kernel.globals, kernel.body, *(f.body for f in reversed(kernel.functions))):
            self._define(body)

    def _define(self, body: n.Body) -> None:
        for node in statements(*body):
            if isinstance(node, n.Declare) and node.value and node.symbol not in self._written:
                if node.symbol is self._cell_number and self.of(node.value) == ANY_INT:
                    self._known[node.symbol] = 0, _LARGEST_SIZE
                elif node.symbol is not GID:
                    self._known[node.symbol] = self.of(node.value)
            elif isinstance(node, n.For) and self.counts_without_wrapping(node):
                first, last = self.of(node.start)[0], self.of(node.end)[1] - 1
                self._known[node.counter] = _hull([first, last])
            elif isinstance(node, n.Loop):
                self._define_counter(node)
        for call in walk(*(node for node in body if own_effects(node).callees)):
            if isinstance(call, n.Call):
                self._pass_arguments(call)

    def _define_counter(self, loop: n.Loop) -> None:
        """That of `for (int i = start; i < end && …; i += step)`, with the value that ends it."""
        match loop:
            case n.Loop([n.Declare(counter, start), *_], step=[n.Assign(target, step, "+")]):
                is_stepped = counter.type == INT and place_of(target) is counter
            case _:
                return
        changed_elsewhere = own_effects(*loop.start, loop.condition, *loop.body).writes
        if not (start and is_stepped) or counter in changed_elsewhere:
            return
        (low, high), (least_step, most_step) = self.of(start), self.of(step)
        for end in _upper_bounds(counter, loop.condition):
            range_ = low, max(high, self.of(end)[1] - 1 + most_step)
            if least_step >= 0 and fits(range_):
                self._known[counter] = range_
                return

    def _pass_arguments(self, call: n.Call) -> None:
        for callee in call.callees:
            for parameter, argument in zip(self._parameters[callee], call.arguments, strict=True):
                if parameter not in self._written:
                    earlier = self._known.get(parameter, ())
                    self._known[parameter] = _hull([*earlier, *self.of(argument)])

    def counts_without_wrapping(self, loop: n.For) -> bool:
        least, most = self.of(loop.step)
        return least >= 0 and self.of(loop.end)[1] - 1 + most <= ANY_INT[1]

    def of(self, node: n.Expr) -> Range:
        if base_of(node.type) not in ("int", "uint"):
            return ANY_INT
        if node not in self._known:
            self._known[node] = exact if fits(exact := self._unwrapped(node)) else ANY_INT
        return self._known[node]

    def may_overflow(self, node: n.Expr) -> bool:
        return not fits(self._unwrapped(node))

    def _unwrapped(self, node: n.Expr) -> Range:
        """As if this last operation did not wrap."""
        match node:
            case n.Literal() | n.Name(n.Symbol(constant=n.Expr())) if evaluate(node) is not None:
                return _hull(map(int, flatten(evaluate(node))))
            case n.Name(symbol):
                return self._known.get(symbol, ANY_INT)
            case n.Field(_, build.LENGTH):
                return 0, _LARGEST_SIZE
            case n.Field(n.Name(symbol), name) if symbol is GID:
                return 0, max(self._axes[p] for p in build.swizzle_positions(name) or ())
            case n.Field(base) if isinstance(base.type, Numeric):
                return self.of(base)
            case n.Index(base):
                return self.of(base)
            case n.Construct(parts) | n.Select(children=[_, *parts]):
                return _hull([end for part in parts for end in self.of(part)])
            case n.Unary("-", operand):
                return _hull([-end for end in self.of(operand)])
            case n.Binary("+" | "-" | "*" as op, left, right):
                pairs = product(self.of(left), self.of(right))
                return _hull([int(BINARY[op](a, b)) for a, b in pairs])
            case n.Binary("&", left, right):
                masks = [high for low, high in (self.of(left), self.of(right)) if low >= 0]
                return (0, min(masks)) if masks else ANY_INT
            case n.Binary("%", left, right) if self.of(right)[0] >= 0:
                may_be_negative = self.of(left)[0] < 0 and base_of(node.type) == "int"
                return -self.of(right)[1] if may_be_negative else 0, self.of(right)[1]
        operands = [self.of(part) for part in node.children]
        if base_of(node.type) == "uint" and any(low < 0 for low, _ in operands):
            return ANY_INT  # the rest differ between signed and unsigned
        match node, operands:
            case n.Binary("/" | ">>" as shrinks), [(low, high), (least, _)] if least >= 0:
                divisor = max(least, 1) if shrinks == "/" else 1 << min(least, 31)
                return min(low // divisor, 0), max(high // divisor, 0)
            case n.Call("min" | "max" as name, callees=()), [first, second]:
                pick = min if name == "min" else max
                return pick(first[0], second[0]), pick(first[1], second[1])
            case n.Call("clamp", callees=()), [_, low_range, high_range]:
                return _hull([*low_range, *high_range])
        return ANY_INT
