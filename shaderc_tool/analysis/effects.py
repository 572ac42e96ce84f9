"""What a piece of code reads, writes and calls."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace

from shaderc_tool.analysis import once
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.constants import evaluate
from shaderc_tool.ir.intrinsics import FUNCTIONS, GID
from shaderc_tool.ir.places import Place, place_of, subscripts, targets
from shaderc_tool.ir.types import UNKNOWN, base_of, has_qualified_member
from shaderc_tool.ir.walk import declared_by, statements, walk

JUMPS = frozenset({"break", "continue", "return"})
SUBSCRIPT = "[]"  # is among the names of operators, if there may be an `Index`
_FILTER = "~texture"  # is among them if there is an `Interpolate` or a `Sample`


class Effects:
    """Shared between all who ask, so never changed once it is handed out.

    A declaration is no write, and neither is the step of a `For`.
    """

    __slots__ = ("atomics", "callees", "jumps", "loops", "names", "reads", "size", "writes")

    def __init__(self, parts: Iterable[Effects] = ()) -> None:
        self.reads: set[Place] = set()
        self.writes: set[Place] = set()
        self.atomics: set[Place] = set()
        self.callees: set[n.Symbol] = set()
        self.names: set[str] = set()  # of the operators, intrinsics and extension's functions
        self.jumps: set[str] = set()  # those that may leave it
        self.loops = False
        self.size = 0  # in nodes, without those of callees
        for part in parts:
            self.reads |= part.reads
            self.writes |= part.writes
            self.atomics |= part.atomics
            self.callees |= part.callees
            self.names |= part.names
            self.jumps |= part.jumps
            self.loops |= part.loops
            self.size += part.size

    @property
    def touches(self) -> set[Place]:
        return self.reads | self.writes

    def conflicts(self, other: Effects) -> set[Place]:
        """What one of the two writes and the other touches."""
        return (self.writes & other.touches) | (other.writes & self.reads)

    @property
    def foreign_names(self) -> set[str]:
        """The extensions' functions that it calls."""
        return {name for name in self.names if name not in FUNCTIONS and name.isidentifier()}

    @property
    def is_foreign(self) -> bool:
        return bool(self.foreign_names)

    @property
    def is_opaque(self) -> bool:
        """Whether it calls an extension's function, a barrier or an atomic, or has a message."""
        if n.MESSAGE in self.names:
            return True
        intrinsics = self.names & FUNCTIONS.keys()
        return self.is_foreign or any(FUNCTIONS[name].has_effects for name in intrinsics)

    @property
    def is_pure(self) -> bool:
        return not self.writes and not self.is_opaque


def own_effects(*nodes: n.Node) -> Effects:
    """Without those of the functions that are called."""
    if len(nodes) == 1 and isinstance(nodes[0], n.Statement):
        return _of_statement(nodes[0])
    return _gathered(nodes)


@once
def _of_statement(node: n.Statement) -> Effects:
    if isinstance(node, n.Assign):
        indices = subscripts(node.target)
        effects = _gathered([node.value, *([node.target] if node.op else indices)])
        if indices:
            effects.names.add(SUBSCRIPT)
        _add_writes(effects, node)
        if node.op:
            effects.names.add(node.op)
    else:
        effects = _gathered(node.children)
    effects.size += 1
    if isinstance(node, n.Jump):
        effects.jumps.add(node.keyword)
    elif isinstance(node, n.For | n.Loop):
        effects.loops = True
        effects.jumps &= {"return"}
    elif isinstance(node, n.Switch):
        effects.jumps.discard("break")
    return effects


def _gathered(nodes: Iterable[n.Node]) -> Effects:
    pending = [node for node in nodes if isinstance(node, n.Expr)]
    effects = Effects([_of_statement(node) for node in nodes if isinstance(node, n.Statement)])
    while pending:
        node = pending.pop()
        effects.size += 1
        if isinstance(node, n.Name):
            effects.reads.add(node.symbol)
            continue
        if isinstance(node, n.Binary):
            effects.names.add(node.op)
        elif isinstance(node, n.Index):
            effects.names.add(SUBSCRIPT)
        elif isinstance(node, n.Load):
            effects.reads.add(node.object)
            if not isinstance(node, n.Access):
                effects.names.add(_FILTER)
        elif isinstance(node, n.Call):
            effects.callees.update(node.callees)
            # Such a call stays in its expression, whatever it does, and so counts as foreign.
            if not node.callees or node.type == UNKNOWN:
                effects.names.add(node.name)
            _add_writes(effects, node)
        pending += node.children
    return effects


def _add_writes(effects: Effects, node: n.Node) -> None:
    for target, mode in targets(node):
        if place := place_of(target):
            effects.writes.add(place)
            if mode == "atomic":
                effects.atomics.add(place)


class EffectsWithCalls:
    """For code that may call these functions, which come callees first."""

    def __init__(self, functions: Iterable[n.Function]) -> None:
        self.of_function: dict[n.Symbol, Effects] = {}
        for function in functions:
            self.add(function)

    def add(self, function: n.Function) -> None:
        summary = self.of_function[function.symbol] = Effects([self.of(function)])
        own = {p for p in summary.touches if isinstance(p, n.Symbol) and p.kind is n.Kind.LOCAL}
        summary.reads -= own
        summary.writes -= own
        summary.callees, summary.jumps, summary.size = set(), set(), 0

    def of(self, *nodes: n.Node) -> Effects:
        own = own_effects(*nodes)
        if not own.callees:
            return own
        return Effects([own, *(self.of_function[callee] for callee in own.callees)])


@once
def effects_in(kernel: n.Kernel) -> EffectsWithCalls:
    return EffectsWithCalls(kernel.functions)


@once
def effects_of(kernel: n.Kernel) -> Effects:
    """All that running the kernel may do."""
    return effects_in(kernel).of(*kernel.body)


@once
def changing_in(kernel: n.Kernel) -> set[Place]:
    """The variables, objects and functions that may give another value at each use."""
    written = own_effects(kernel).writes - {GID}  # a legal kernel sets it once, at its entry
    summaries = effects_in(kernel).of_function.items()
    return written | {f for f, effects in summaries if effects.is_opaque or effects.reads & written}


def objects_written_by(kernel: n.Kernel) -> list[n.Object]:
    written = (place for place in effects_of(kernel).writes if isinstance(place, n.Object))
    return sorted(written, key=lambda object_: object_.name)


def updates_in_place(kernel: n.Kernel) -> bool:
    return not effects_of(kernel).reads.isdisjoint(objects_written_by(kernel))


def touches_objects(statement: n.Statement) -> bool:
    """Itself, not through the functions that it calls."""
    return any(isinstance(place, n.Object) for place in own_effects(statement).touches)


def filters(statement: n.Statement) -> bool:
    """Whether it blends an object's cells: itself, not through the functions that it calls."""
    return _FILTER in own_effects(statement).names


@once
def filtered_reads(kernel: n.Kernel) -> list[n.Interpolate | n.Sample]:
    """Each may touch any cell of its object."""
    nodes = walk(kernel) if filters(kernel) else ()
    return [node for node in nodes if isinstance(node, n.Interpolate | n.Sample)]


def filtered_objects(kernel: n.Kernel) -> set[n.Object]:
    return {read.object.declared for read in filtered_reads(kernel)}


def without_unreached(kernel: n.Kernel) -> n.Kernel:
    """The kernel without the functions and globals that its body does not reach."""
    body = own_effects(*kernel.body)
    called, used = set(body.callees), body.touches
    for function in reversed(kernel.functions):
        if function.symbol in called:
            called |= own_effects(function).callees
            used |= own_effects(function).touches
    for declaration in reversed(kernel.globals):
        if declaration.symbol in used:
            used |= own_effects(declaration).reads
    functions = tuple(function for function in kernel.functions if function.symbol in called)
    globals_ = tuple(declaration for declaration in kernel.globals if declaration.symbol in used)
    if (functions, globals_) == (kernel.functions, kernel.globals):
        return kernel
    return replace(kernel, functions=functions, globals=globals_)


@once
def variables_of(kernel: n.Kernel) -> list[n.Symbol]:
    """All that it declares: variables, functions and their parameters."""
    found = [symbol for node in statements(kernel) if (symbol := declared_by(node))]
    for function in kernel.functions:
        found += [function.symbol, *function.parameters]
    return found


def first_qualified(kernel: n.Kernel, *words: str) -> n.Symbol | None:
    """The first variable that has one of the qualifiers, itself or in a member."""
    for variable in variables_of(kernel):
        is_qualified = not set(variable.qualifiers).isdisjoint(words)
        if is_qualified or has_qualified_member(variable.type, words):
            return variable
    return None


def is_speculable(root: n.Node) -> bool:
    """Whether it is harmless with any values, as it neither indexes nor divides by them."""
    return not any(map(may_fault, walk(root)))


def may_fault(node: n.Node) -> bool:
    """Whether this one operation may index out of range or divide by zero. A function may."""
    if isinstance(node, n.Binary | n.Assign) and node.op in ("/", "%"):
        divisor = node.right if isinstance(node, n.Binary) else node.value
        return base_of(divisor.type) != "float" and not _is_nonzero(evaluate(divisor))
    if isinstance(node, n.Index):
        return not isinstance(node.index, n.Literal)
    return isinstance(node, n.Access) or (isinstance(node, n.Call) and bool(node.callees))


def _is_nonzero(value: object) -> bool:
    return all(value) if isinstance(value, tuple) else bool(value)


def can_read_ahead(access: n.Access) -> bool:
    """Whether `only_if` makes the load safe where its conditions do not hold."""
    return all(is_speculable(index) and index.type != UNKNOWN for index in access.indices)
