"""Finds the `out` objects that kernels append to, of which the data decides how much is used.

    if (keep) $kept[atomicAdd($count[0]$, 1)] = x$;

Their unused cells are no fault. Where the used ones should be packed, a gap between them is.
"""

from __future__ import annotations

from collections import defaultdict
from enum import Enum, Flag, auto

from shaderc_tool.analysis.effects import objects_written_by, own_effects
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.constants import evaluate
from shaderc_tool.ir.places import Place, place_of, root_of, subscripts
from shaderc_tool.ir.stages import swap_groups
from shaderc_tool.ir.walk import walk


class Coverage(Enum):
    """Which cells must be written, short of all."""

    PACKED = auto()  # those before the last written one of each row
    ANY = auto()  # none: the object holds several lists, or records of several cells


class _Source(Flag):
    """What a value depends on."""

    NOTHING = 0
    SLOT = auto()  # the result of `atomicAdd`
    DATA = auto()  # an object's contents
    OTHER = auto()


def appended_objects(module: n.Module) -> dict[n.Object, Coverage]:
    flow = _Flow()
    while flow.has_grown:
        flow.has_grown, flow.indices = False, defaultdict(list)
        for kernel in module.kernels:
            flow.follow(kernel)
    found = {}
    for object_, stores in flow.indices.items():
        if any(_Source.SLOT in sources for _, sources in stores):
            is_one_list = [sources for _, sources in stores] == [_Source.SLOT]
            found[object_] = Coverage.PACKED if is_one_list else Coverage.ANY
        elif any(_Source.DATA in sources and kernel in flow.filters for kernel, sources in stores):
            found[object_] = Coverage.PACKED  # as by a prefix sum, or a counter in a loop
    for kernel in module.kernels:
        if kernel.device_grid:  # the data decides how many cells it writes
            found = dict.fromkeys(objects_written_by(kernel), Coverage.ANY) | found
    for object_, group in swap_groups(module.stages).items():
        if any(member in found for member in group):
            found[object_] = Coverage.ANY
    return found


class _Flow:
    """Takes no account of the order of statements."""

    def __init__(self) -> None:
        self.sources: dict[Place | None, _Source] = {}
        self.has_grown = True
        self.kernel = ""  # the one that is being followed
        self.parameters: dict[n.Symbol, tuple[n.Symbol, ...]] = {}
        self.indices: dict[n.Object, list[tuple[str, _Source]]] = {}  # of each store, by kernel
        self.filters: set[str] = set()  # the kernels that branch on data

    def follow(self, kernel: n.Kernel) -> None:
        self.kernel = kernel.name
        self.parameters = {function.symbol: function.parameters for function in kernel.functions}
        for function in kernel.functions:
            self._body(function.body, function.symbol, _Source.NOTHING)
        self._body(kernel.body, None, _Source.NOTHING)

    def _body(self, body: n.Body, function: n.Symbol | None, control: _Source) -> None:
        """`control` is DATA where data decides whether the body runs."""
        for statement in body:
            expressions = [part for part in statement.children if isinstance(part, n.Expr)]
            for call in walk(*expressions):
                if isinstance(call, n.Call):
                    self._pass_arguments(call)
            match statement:
                case n.Declare(variable, n.Expr() as value) | n.Invoke(value, variable):
                    self._add(variable, self._of(value))
                case n.Jump(_, n.Expr() as value):
                    self._add(function, self._of(value))
                case n.Assign(target, value):
                    self._store(target, self._of(value))
                    if place_of(target) in own_effects(statement).reads:  # a counter
                        self._add(place_of(target), control | _Source.OTHER)
                case n.Declare() | n.Jump() | n.Case():
                    pass
                case _:
                    inner = control
                    if any(_Source.DATA in self._of(each) for each in expressions):
                        inner = _Source.DATA
                        self.filters.add(self.kernel)
                    for name in statement.parts:
                        # A loop's step counts its rounds, whatever ends them.
                        if isinstance(part := getattr(statement, name), tuple):
                            self._body(part, function, control if name == "step" else inner)
                    if "continue" in own_effects(statement).jumps:
                        control = inner

    def _pass_arguments(self, call: n.Call) -> None:
        for callee in call.callees:
            for parameter, argument in zip(self.parameters[callee], call.arguments, strict=True):
                self._add(parameter, self._of(argument))
                if parameter.mode != "in":
                    self._add(place_of(argument), self._of_place(parameter))

    def _store(self, target: n.Expr, sources: _Source) -> None:
        self._add(place_of(target), sources)
        if isinstance(cell := root_of(target), n.Access):
            self.indices[cell.object].append((self.kernel, self._of(*cell.indices)))

    def _add(self, place: Place | None, sources: _Source) -> None:
        if place and sources not in self._of_place(place):
            self.sources[place] = self._of_place(place) | sources
            self.has_grown = True

    def _of_place(self, place: Place) -> _Source:
        return self.sources.get(place, _Source.NOTHING)

    def _of(self, *values: n.Expr) -> _Source:
        found = _Source.NOTHING
        for value in values:
            match value:
                case n.Call("atomicAdd", [counter, _], callees=()):
                    found |= _Source.SLOT
                    if any(evaluate(index) is None for index in subscripts(counter)):
                        found |= _Source.OTHER
                case n.Call(callees=[_, *_] as callees):
                    for callee in callees:
                        found |= self._of_place(callee)
                case n.Access(object_):
                    found |= _Source.DATA | self._of_place(object_)
                case n.Name(symbol) if symbol.kind in (n.Kind.BUILTIN, n.Kind.PARAM):
                    found |= _Source.OTHER
                case n.Name(symbol):
                    found |= self._of_place(symbol)
                case n.Binary("+") | n.Construct() | n.Literal():
                    found |= self._of(*value.children)
                case _:
                    found |= _Source.OTHER | self._of(*value.children)
        return found
