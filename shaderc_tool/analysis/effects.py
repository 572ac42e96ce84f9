"""What a piece of code reads and writes, through the functions that it calls."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import replace

from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.constants import evaluate
from shaderc_tool.ir.intrinsics import FUNCTIONS
from shaderc_tool.ir.types import UNKNOWN, base_of
from shaderc_tool.ir.walk import children, symbols, walk

Place = n.Symbol | n.Object


def root_of(target: n.Expr) -> n.Expr:
    """The variable or the cell that `a[i].x` is part of."""
    while isinstance(target, n.Index | n.Field):
        target = target.base
    return target


def place_of(target: n.Expr) -> Place | None:
    match root_of(target):
        case n.Name(symbol):
            return symbol
        case n.Access(object_):
            return object_
    return None


def targets(node: n.Node) -> Iterator[tuple[n.Expr, str]]:
    """What this node itself writes, each with its mode: out, inout or atomic."""
    if isinstance(node, n.Assign | n.Increment):
        yield node.target, "inout" if node.op else "out"
    elif isinstance(node, n.Call):
        yield from (
            pair for pair in zip(node.arguments, node.modes, strict=True) if pair[1] != "in"
        )


class Effects:
    def __init__(self) -> None:
        self.reads: set[Place] = set()
        self.writes: set[Place] = set()
        self.atomics: set[Place] = set()
        self.builtins: set[str] = set()
        self.loops = False

    def include(self, other: Effects) -> None:
        self.reads |= other.reads
        self.writes |= other.writes
        self.atomics |= other.atomics
        self.builtins |= other.builtins
        self.loops |= other.loops

    def conflicts(self, other: Effects) -> set[Place]:
        """What one of the two writes and the other touches."""
        return (self.writes & other.touches) | (other.writes & self.reads)

    @property
    def touches(self) -> set[Place]:
        return self.reads | self.writes

    @property
    def is_opaque(self) -> bool:
        """Whether it calls a barrier, an atomic or an extension's function."""
        return any(name not in FUNCTIONS or FUNCTIONS[name].has_effects for name in self.builtins)

    @property
    def is_pure(self) -> bool:
        return not self.writes and not self.is_opaque


class Analysis:
    """Finds the effects of code that may call the given functions, which come callees first."""

    def __init__(self, functions: Iterable[n.Function]) -> None:
        self.summaries: dict[n.Symbol, Effects] = {}
        for function in functions:
            summary = self.summaries[function.symbol] = self.of(*function.body)
            own = {p for p in summary.touches if isinstance(p, n.Symbol) and p.kind is n.Kind.LOCAL}
            summary.reads -= own
            summary.writes -= own

    def of(self, *roots: n.Node) -> Effects:
        effects = Effects()
        pending = list(roots)
        while pending:
            node = pending.pop()
            if isinstance(node, n.Name):
                effects.reads.add(node.symbol)
                continue
            if isinstance(node, n.Literal):
                continue
            if isinstance(node, n.Binary):  # with names and literals, most of any tree
                pending += node.left, node.right
                continue
            operands = children(node)
            if isinstance(node, n.Access):
                effects.reads.add(node.object)
            elif isinstance(node, n.Loop):
                effects.loops = True
            elif isinstance(node, n.Call):
                self._add_call(effects, node)
            for target, mode in targets(node):
                if place := place_of(target):
                    effects.writes.add(place)
                    if mode == "atomic":
                        effects.atomics.add(place)
                if mode == "out":
                    operands.remove(target)
                    operands += subscripts(target)
            pending += operands
        return effects

    def is_reorderable(self, statement: n.Statement) -> bool:
        """Whether nothing changes while its operands are evaluated."""
        match statement:
            case n.Declare(_, value) | n.Jump(_, value):
                return not value or self.of(value).is_pure
            case n.Evaluate(n.Assign(_, target, value)):
                return self.of(*subscripts(target), value).is_pure
        return False

    def _add_call(self, effects: Effects, call: n.Call) -> None:
        if not call.callees:
            effects.builtins.add(call.name)
        for callee in call.callees:
            if summary := self.summaries.get(callee):
                effects.include(summary)


def subscripts(target: n.Expr) -> list[n.Expr]:
    """The expressions that are evaluated to find what a target denotes."""
    match target:
        case n.Index(base, index):
            return [*subscripts(base), index]
        case n.Field(base):
            return subscripts(base)
        case n.Access(_, indices):
            return list(indices)
        case n.Name():
            return []
    return [target]


def effects_of(kernel: n.Kernel) -> Effects:
    return Analysis(kernel.functions).of(*kernel.body)


def callees(*roots: n.Node) -> list[n.Symbol]:
    return [callee for node in walk(*roots) if isinstance(node, n.Call) for callee in node.callees]


def prune(kernel: n.Kernel) -> n.Kernel:
    """The kernel without the functions and globals that its body does not reach."""
    called = set(callees(*kernel.body))
    for function in reversed(kernel.functions):
        if function.symbol in called:
            called.update(callees(function))
    functions = tuple(function for function in kernel.functions if function.symbol in called)
    used = set(symbols(*kernel.body, *functions))
    for declaration in reversed(kernel.globals):
        if declaration.symbol in used:
            used.update(symbols(declaration))
    globals_ = tuple(declaration for declaration in kernel.globals if declaration.symbol in used)
    return replace(kernel, functions=functions, globals=globals_)


def is_speculable(root: n.Node) -> bool:
    """Whether it is harmless with any values, as it neither indexes nor divides by them."""
    for node in walk(root):
        match node:
            case n.Access() | n.Call(callees=[_, *_]):
                return False
            case n.Index(_, index) if not isinstance(index, n.Literal):
                return False
            case n.Binary("/" | "%", _, divisor) if base_of(node.type) != "float" and not evaluate(
                divisor
            ):
                return False
    return True


def can_read_ahead(access: n.Access) -> bool:
    """Whether `only_if` makes the load safe where its conditions do not hold."""
    return all(is_speculable(index) and index.type != UNKNOWN for index in access.indices)
