"""Fingerprints for the values that a walk cannot know, by how each was computed.

    uint row = gl_GlobalInvocationID.x / 64u;
    if (row >= count) return;

`count` is unknown, but every invocation of the first group of 64 tests `0 >= count`. Equal
fingerprints mean equal values, so these invocations agree.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

from shaderc_tool.analysis.effects import Effects
from shaderc_tool.analysis.uniformity import is_by_lane, is_in_memory
from shaderc_tool.ir import build
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.constants import Value, Values, evaluate
from shaderc_tool.ir.types import Numeric, Struct


class Origin(NamedTuple):
    key: int
    has_data: bool = False  # it depends on memory or a uniform, so it may have any value
    parts: tuple[tuple[str, Origin], ...] = ()  # the fields that are known apart from the whole
    is_known: bool = False


def of_value(value: Value) -> Origin:
    return Origin(hash(repr(value)), is_known=True)


def combined(label: object, origins: Iterable[Origin]) -> Origin:
    given = list(origins)
    key = hash((label, *(each.key for each in given)))
    return Origin(key, any(each.has_data for each in given))


def _differs_by_invocation(name: str) -> bool:
    return is_by_lane(name) or "atomic" in name.lower()


class Origins:
    """Of one invocation's variables. `values` has those that are known, and comes first."""

    def __init__(self, values: Values) -> None:
        self.values = values
        self.variables: dict[n.Symbol, Origin] = {}
        self.own = Origin(id(self))  # what no other invocation has

    def of(self, node: n.Expr) -> Origin:
        """For an expression that calls none of the shader's functions."""
        operands = [self.of(child) for child in node.children]
        # The first operand may settle `?:` and `&&`, and nothing is known without it.
        may_be_known = not operands or operands[0].is_known
        if may_be_known and (value := evaluate(node, self.values)) is not None:
            return of_value(value)
        if isinstance(node, n.Name):
            return self._of_variable(node.symbol)
        match node:
            case n.Field(base, name) if part := dict(operands[0].parts).get(_field(base, name)):
                return part
            case n.Construct():
                return combined(node.type, operands)._replace(parts=_parts(node, operands))
            case n.Load(object_):
                return combined(object_, operands)._replace(has_data=True)
            case n.Call(name) if _differs_by_invocation(name):
                operands.append(self.own)
        return combined(getattr(node, "op", None) or getattr(node, "name", None), operands)

    def _of_variable(self, symbol: n.Symbol) -> Origin:
        if (value := self.values.get(symbol)) is not None:
            return of_value(value)
        if symbol in self.variables and not is_in_memory(symbol):
            return self.variables[symbol]
        if symbol.kind is n.Kind.BUILTIN:
            return self.own if is_by_lane(symbol.name) else Origin(hash(symbol.name))
        return Origin(hash(symbol), has_data=is_in_memory(symbol))

    def write(self, variable: n.Symbol, target: n.Expr, origin: Origin) -> None:
        """Before `values` changes. For a part that is no plain field, `origin` covers its index."""
        if isinstance(target, n.Name):
            self.variables[variable] = origin
            return
        before, parts = self._of_variable(variable), {}
        if isinstance(target, n.Field) and isinstance(target.base, n.Name):
            is_one_field = isinstance(variable.type, Struct) or len(target.name) == 1
            if is_one_field:
                parts = dict(before.parts) | {_field(target.base, target.name): origin}
        whole = combined("part", [before, origin])
        self.variables[variable] = whole._replace(parts=tuple(parts.items()))

    def of_results(self, node: n.Node, effects: Effects) -> Origin:
        """Of all that code may leave behind when it is not followed, from what it starts with."""
        given = [self._of_variable(p) for p in effects.touches if isinstance(p, n.Symbol)]
        if any(map(_differs_by_invocation, effects.names)):
            given.append(self.own)
        return combined(node.span, sorted(given, key=lambda origin: origin.key))


def _field(base: n.Expr, name: str) -> str:
    """`r` is `x`."""
    if isinstance(base.type, Numeric) and (positions := build.swizzle_positions(name)):
        return "".join("xyzw"[position] for position in positions)
    return name


def _parts(node: n.Construct, operands: list[Origin]) -> tuple[tuple[str, Origin], ...]:
    if isinstance(node.type, Struct):
        return tuple(zip(node.type.members, operands, strict=False))
    if isinstance(node.type, Numeric) and node.type.components == node.type.rows == len(operands):
        return tuple(zip("xyzw", operands, strict=False))
    return ()
