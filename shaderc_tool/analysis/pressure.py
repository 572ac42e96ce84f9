"""Counts what takes up the registers of an invocation."""

from __future__ import annotations

from collections.abc import Set
from typing import NamedTuple

from shaderc_tool.analysis import once
from shaderc_tool.analysis.effects import own_effects
from shaderc_tool.analysis.liveness import step_back
from shaderc_tool.analysis.loops import round_count
from shaderc_tool.ir import build
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.constants import evaluate
from shaderc_tool.ir.places import Place
from shaderc_tool.ir.types import REDUCED, words_of
from shaderc_tool.ir.walk import declared_by, statements, walk

_UNROLLED_ROUNDS = 4
_HALF = 0.6  # two halves of a vector share a register, but are not always used as a pair


class Pressure(NamedTuple):
    words: float  # the most that are live at once
    loads: int  # the most in a loop's round; a compiler keeps their addresses, or loads them early


class _Function(NamedTuple):
    most: float  # for its own variables
    reads: set[Place]  # the global variables


@once
def pressure_of(kernel: n.Kernel) -> Pressure:
    functions: dict[n.Symbol, _Function] = {}
    for function in kernel.functions:
        walker = _Walker(functions, n.Kind.LOCAL)
        live = walker.back(function.body, set())
        functions[function.symbol] = _Function(walker.most, live - {*function.parameters})
    walker = _Walker(functions, n.Kind.LOCAL, n.Kind.GLOBAL)
    walker.back(kernel.body, set())
    loops = (node for node in statements(kernel) if isinstance(node, n.For | n.Loop))
    loads = (_loads_once_unrolled(n.Block(loop.body)) for loop in loops)
    return Pressure(walker.most, max(filter(None, loads), default=0) or _guarded_loads(kernel))


def _guarded_loads(kernel: n.Kernel) -> int:
    """Without loops, a compiler still starts these early, and keeps each one's test."""
    return sum(isinstance(node, n.Access) and bool(node.only_if) for node in walk(kernel))


def _loads_once_unrolled(node: n.Node) -> int | None:
    """Compilers unroll short loops. None if there is any other."""
    rounds = round_count(node, {}) if isinstance(node, n.For) else 1
    if isinstance(node, n.Loop) or rounds is None or rounds > _UNROLLED_ROUNDS:
        return None
    total = int(isinstance(node, n.Load))
    for loads in map(_loads_once_unrolled, node.children):
        if loads is None:
            return None
        total += loads
    return rounds * total


class _Walker:
    def __init__(self, functions: dict[n.Symbol, _Function], *counted: n.Kind) -> None:
        self.functions = functions
        self.counted = counted
        self.most = 0.0

    def back(self, body: n.Body, after: Set[Place]) -> set[Place]:
        """Gives what is live before the body."""
        live = set(after)
        for statement in reversed(body):
            match statement:
                case n.Block(inner):
                    live = self.back(inner, live)
                case n.If(test, then, otherwise) if (verdict := evaluate(test)) is not None:
                    live = self.back(then if verdict else otherwise, live)
                case n.If(test, then, otherwise):
                    live = self.back(then, live) | self.back(otherwise, live)
                    live |= own_effects(test).reads
                case n.For() | n.Loop():
                    live = self._loop(build.as_loop(statement), live)
                case _:
                    self._plain(statement, live)
        return live

    def _loop(self, loop: n.Loop, after: Set[Place]) -> set[Place]:
        """What one round needs from the last is live all the way round."""
        head = own_effects(loop.condition, *loop.step).reads
        needed = _Walker(self.functions).back(loop.body, head) | head
        live = needed | after
        # This walk only counts. Without the test, each level of a nest would double the work.
        if self.counted:
            self.back(loop.body, live)
        return self.back(loop.start, live)

    def _plain(self, statement: n.Statement, live: set[Place]) -> None:
        callees = [self.functions[callee] for callee in own_effects(statement).callees]
        shared = set().union(*(callee.reads for callee in callees))
        within = max((callee.most for callee in callees), default=0)
        self._note(live - {declared_by(statement)} | shared, within)
        self._note(live)
        step_back(live, statement, frozenset())
        live |= shared

    def _note(self, live: Set[Place | None], more: float = 0) -> None:
        held = (v for v in live if isinstance(v, n.Symbol) and v.kind in self.counted)
        self.most = max(self.most, more + sum(_registers(v) for v in held if not v.constant))


def _registers(variable: n.Symbol) -> float:
    words = words_of(variable.type)
    return max(words * _HALF, 1) if variable.precision in REDUCED else words
