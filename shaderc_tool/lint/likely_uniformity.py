"""Uniformity for warnings, which must not be false, where that for passes must not miss a case.

    for (uint t = start + tid; t < end + tid; t += step) barrier();

Both sides of this test vary, but by the same amount, so all invocations count the same rounds.
"""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from functools import cache
from math import prod

from shaderc_tool.analysis.uniformity import VARIES, Marks, Uniformity
from shaderc_tool.ir import build
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.constants import evaluate
from shaderc_tool.ir.places import place_of, targets
from shaderc_tool.ir.printer import show
from shaderc_tool.ir.types import INT, UINT
from shaderc_tool.ir.walk import symbols, walk

_MOST_TERMS = 200  # that are looked at for one comparison
_WIDEST_SUBGROUP = 64
_OF_A_BALLOT = re.compile("subgroupBallot(BitCount|FindLSB|FindMSB)")  # plain arithmetic
# What gives all of a subgroup one result.
_AGREED = re.compile(
    "subgroup(All|Any|AllEqual|Ballot|Broadcast|BroadcastFirst|Add|Mul|Min|Max|And|Or|Xor)"
)


class LikelyUniformity(Uniformity):
    def __init__(self, kernel: n.Kernel) -> None:
        self._starts: dict[n.Symbol, n.Expr] = {}
        self._writes: dict[object, list[n.Node]] = defaultdict(list)
        self._steps: set[n.Node] = set()  # of loops, which every invocation takes in each round
        for node in walk(kernel):
            if isinstance(node, n.Declare) and node.value:
                self._starts[node.symbol] = node.value
            elif isinstance(node, n.Loop):
                self._steps.update(node.step)
            for target, _ in targets(node):
                self._writes[place_of(target)].append(node)
        self._cancels = False
        super().__init__(kernel)
        self._cancels = True  # only now is it known what varies
        self.of_condition = cache(self.of)  # a walk asks in each round, for each invocation

    def of(self, node: n.Node) -> Marks:
        match node:
            case n.Invoke(call) if call.callees:
                return self.of(call)
            case n.Call(callees=[callee]) if "inout" not in node.modes and "out" not in node.modes:
                return self.marks.get(callee, 0)  # an argument matters if it reaches the result
            case n.Call(name, [ballot, *_]) if _OF_A_BALLOT.fullmatch(name):
                return self.of(ballot)
            case n.Call(name) if prod(self.group) <= _WIDEST_SUBGROUP and _AGREED.fullmatch(name):
                return 0  # so small a group is most likely meant to be one subgroup
            case n.Binary(op, left, right) if self._cancels and op in build.COMPARISONS:
                marks = super().of(node)
                if marks & VARIES and self._vary_alike(left, right):
                    marks &= ~VARIES
                return marks
        return super().of(node)

    def _vary_alike(self, left: n.Expr, right: n.Expr) -> bool:
        """Whether their difference is the same for the whole group."""
        terms: Counter[object] = Counter()
        pending = [(left, 1), (right, -1)]
        for _ in range(_MOST_TERMS):
            if not pending:
                return not any(terms.values())
            node, factor = pending.pop()
            if not self.of(node) & VARIES:
                continue
            if parts := self._parts(node):
                pending += [(part, factor * weight) for part, weight in parts]
            elif any(symbol in self._writes for symbol in symbols(node)):
                return False
            else:
                terms[show(node), tuple(symbols(node))] += factor
        return False

    def _parts(self, node: n.Expr) -> list[tuple[n.Expr, int]]:
        """As a sum of other expressions, each with its factor."""
        if node.type not in (INT, UINT):
            return []
        match node:
            case n.Binary("+" | "-" as op, left, right):
                return [(left, 1), (right, 1 if op == "+" else -1)]
            case n.Binary("*", left, right) if isinstance(factor := evaluate(right), int):
                return [(left, factor)]
            case n.Construct([inner]) if inner.type in (INT, UINT):
                return [(inner, 1)]
            case n.Name(symbol) if symbol in self._starts:
                if all(map(self._is_uniform_step, self._writes.get(symbol, ()))):
                    return [(self._starts[symbol], 1)]
        return []

    def _is_uniform_step(self, write: n.Node) -> bool:
        is_step = write in self._steps and isinstance(write, n.Assign) and write.op in ("+", "-")
        return is_step and not self.of(write.children[1]) & VARIES
