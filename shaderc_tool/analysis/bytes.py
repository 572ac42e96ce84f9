"""Which integers come from 8-bit elements, and so fit a byte."""

from __future__ import annotations

from collections import defaultdict

from shaderc_tool.ir import build
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.constants import evaluate, flatten
from shaderc_tool.ir.places import place_of, targets
from shaderc_tool.ir.types import base_of
from shaderc_tool.ir.walk import statements, walk

Signs = frozenset[str]  # the kinds of byte that hold a value: none, one or both
_RANGES = {"signed": range(-128, 128), "unsigned": range(256)}
_NEITHER: Signs = frozenset()
_EITHER: Signs = frozenset(_RANGES)
_SIGNS_OF_ELEMENTS = {"int8_t": frozenset({"signed"}), "uint8_t": frozenset({"unsigned"})}


def product_kind(first: Signs, second: Signs) -> str | None:
    """As `Capabilities.fast_dot_products` names them. None unless both are bytes."""
    return min(first & second, default="mixed") if first and second else None


def is_byte_object(place: object) -> bool:
    return isinstance(place, n.Object) and place.element.channel.scalar_name in _SIGNS_OF_ELEMENTS


def _passed_in(kernel: n.Kernel) -> dict[object, list[n.Expr]]:
    """All that each parameter is given, and that each function returns."""
    passed: dict[object, list[n.Expr]] = {}
    parameters = {function.symbol: function.parameters for function in kernel.functions}
    for function in kernel.functions:
        passed |= {parameter: [] for parameter in function.parameters}
        jumps = (each for each in statements(function) if isinstance(each, n.Jump))
        passed[function.symbol] = [jump.value for jump in jumps if jump.value]
    for call in (node for node in walk(kernel) if isinstance(node, n.Call)):
        for callee in call.callees:
            for parameter, argument in zip(parameters[callee], call.arguments, strict=True):
                passed[parameter].append(argument)
    return passed


class Bytes:
    def __init__(self, root: n.Statement) -> None:
        # All that is ever assigned to each variable of the code, or to a part of it.
        self.values: dict[object, list[n.Expr]] = defaultdict(list)
        passed = _passed_in(root) if isinstance(root, n.Kernel) else {}
        self._signs = dict.fromkeys(passed, _EITHER)
        computed: set[object] = set()
        for node in walk(root):
            match node:
                case n.Declare(symbol, value):
                    self._signs[symbol] = _EITHER
                    self.values[symbol] += [value] if value else []
                case n.Assign(target, value, ""):
                    self.values[place_of(target)].append(value)
                case _:
                    computed.update(place_of(target) for target, _ in targets(node))
        self._signs |= dict.fromkeys(computed, _NEITHER)
        before = None
        while before != self._signs:
            before = dict(self._signs)
            for variable in filter(before.get, before):
                self._signs[variable] = self.of(*self.values[variable], *passed.get(variable, ()))

    def of(self, *values: n.Expr) -> Signs:
        """What holds for all their components."""
        return _EITHER.intersection(*map(self._of, values))

    def _of(self, node: n.Expr) -> Signs:
        if base_of(node.type) not in ("int", "uint"):
            return _NEITHER
        match node:
            case n.Access(object_):
                return _SIGNS_OF_ELEMENTS.get(object_.element.channel.scalar_name, _NEITHER)
            case n.Name(symbol) if not symbol.constant:
                return self._signs.get(symbol, _NEITHER)
            case n.Field(base, name) if name != build.LENGTH:
                return self._of(base)
            case n.Call(callees=[callee]):
                return self._signs.get(callee, _NEITHER)
            case n.Index(base):
                return self._of(base)
            case n.Construct(parts) | n.Select(children=[_, *parts]):
                # As a `uint`, a negative byte is a large number.
                return self.of(*parts) - ({"signed"} if base_of(node.type) == "uint" else set())
        if (value := evaluate(node)) is None:
            return _NEITHER
        numbers = flatten(value)
        return frozenset(s for s, range_ in _RANGES.items() if all(x in range_ for x in numbers))
