"""Holds the booleans of structs and of shared memory as words.

    shared bvec2 s;  s.y = all(s);   →   shared uvec2 s;  s.y = uint(all(bvec2(s)));

SPIRV-Cross makes them `short` there. Older versions then forget to convert: a struct's constructor
does not compile, and a store to a shared `bvec`'s component lands on the wrong bytes.
"""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from shaderc_tool.ir import build
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.constants import length_of
from shaderc_tool.ir.types import Array, Numeric, Struct, Type
from shaderc_tool.ir.walk import declared_by, map_children, redeclared
from shaderc_tool.passes.context import Context


def hold_booleans_as_words(kernel: n.Kernel, _: Context) -> n.Kernel:
    return map_children(kernel, _Holder(kernel).node)


class _Holder:
    def __init__(self, kernel: n.Kernel) -> None:
        self.workgroup = kernel.workgroup
        self.structs: dict[Struct, Struct] = {}
        self.symbols: dict[n.Symbol, n.Symbol] = {}

    def type(self, type_: Type, *, in_memory: bool = False) -> Type:
        if isinstance(type_, Array):
            return type_._replace(element=self.type(type_.element, in_memory=in_memory))
        if isinstance(type_, Struct):
            return self.structs.get(type_) or self.structs.setdefault(type_, self._struct(type_))
        if in_memory and isinstance(type_, Numeric) and type_.base == "bool":
            return type_._replace(base="uint")
        return type_

    def _struct(self, struct: Struct) -> Struct:
        members = {
            name: member._replace(type=self.type(member.type, in_memory=True))
            for name, member in struct.members.items()
        }
        return struct if members == struct.members else Struct(struct.name, members, struct.span)

    def symbol(self, symbol: n.Symbol) -> n.Symbol:
        if symbol not in self.symbols:
            type_ = self.type(symbol.type, in_memory=symbol.kind is n.Kind.SHARED)
            self.symbols[symbol] = symbol if type_ == symbol.type else replace(symbol, type=type_)
        return self.symbols[symbol]

    def node(self, node: Any) -> Any:
        if isinstance(node, n.Expr):
            return self._converted(self._as_held(node), self.type(node.type))
        if isinstance(node, n.Assign):
            target, value = self._as_held(node.target), self.node(node.value)
            if target.type != self.type(node.target.type):
                value = self._converted(value, target.type)
            return replace(node, target=target, value=value)
        node = map_children(node, self.node)
        if isinstance(node, n.Function):
            parameters = tuple(map(self.symbol, node.parameters))
            return replace(node, symbol=self.symbol(node.symbol), parameters=parameters)
        symbol = declared_by(node)
        return redeclared(node, self.symbol(symbol)) if symbol else node

    def _as_held(self, node: n.Expr) -> n.Expr:
        """A part of a struct or of shared memory is still in words."""
        match node:
            case n.Name(symbol) if (held := self.symbol(symbol)) is not symbol:
                return replace(node, symbol=held, type=held.type)
            case n.Index(base, subscript):
                whole, at = self._as_held(base), self.node(subscript)
                if whole.type == base.type:
                    return node.with_children((whole, at))
                return build.index(whole, at, node.span)
            case n.Field(base, name):
                if (whole := self._as_held(base)).type == base.type:
                    return node.with_children((whole,))
                return build.field(whole, name, node.span)
        node, type_ = map_children(node, self.node), self.type(node.type)
        if isinstance(node, n.Call) and node.callees:
            node = replace(node, callees=tuple(map(self.symbol, node.callees)))
        if isinstance(node, n.Construct) and isinstance(type_, Struct) and type_ != node.type:
            types = (member.type for member in type_.members.values())
            node = node.with_children(tuple(map(self._converted, node.arguments, types)))
        return node if type_ == node.type else replace(node, type=type_)

    def _converted(self, value: n.Expr, type_: Type) -> n.Expr:
        if value.type == type_ or not isinstance(type_, Array):
            return build.convert(value, type_)
        positions = range(length_of(type_, self.workgroup) or 0)
        parts = (self._converted(build.index(value, at), type_.element) for at in positions)
        return build.construct(type_, *parts, span=value.span)
