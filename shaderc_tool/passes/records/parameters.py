"""Passes a struct parameter as an array of `uvec4`, which holds the bytes of the host's struct.

    cam.fov   →   uintBitsToFloat(cam[1].w)

So a struct has one layout under every API, and a host needs nothing new to pass one.
"""

from __future__ import annotations

from shaderc_tool.analysis.effects import own_effects
from shaderc_tool.analysis.quads import QUAD
from shaderc_tool.ir import build
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.constants import Value, flatten
from shaderc_tool.ir.places import place_of
from shaderc_tool.ir.records import as_word, holds_struct
from shaderc_tool.ir.types import UINT, Array, Numeric, Type, words_of
from shaderc_tool.ir.walk import map_children
from shaderc_tool.passes.context import Context
from shaderc_tool.passes.records.parts import Part
from shaderc_tool.passes.records.rewriting import RecordRewriter
from shaderc_tool.passes.records.words import Address, Words


def packed_symbol(param: n.Symbol) -> n.Symbol:
    """The uniform that shaders have in its place, which is itself unless it holds structs."""
    if not holds_struct(param.type):
        return param
    if packed_symbol not in param.facts:
        type_ = Array(Numeric("uint", QUAD), -(-words_of(param.type) // QUAD))
        param.facts[packed_symbol] = n.Symbol(param.name, n.Kind.PARAM, type_, span=param.span)
        param.facts[packed_symbol].facts[declared_type] = param.type
    packed: n.Symbol = param.facts[packed_symbol]
    return packed


def declared_type(uniform: n.Symbol) -> Type:
    """That of the parameter which it stands for."""
    type_: Type = uniform.facts.get(declared_type, uniform.type)
    return type_


def packed_value(value: Value) -> Value:
    words = [as_word(number) for number in flatten(value)]
    words += [0] * (-len(words) % QUAD)
    return tuple(tuple(words[at : at + QUAD]) for at in range(0, len(words), QUAD))


def unpack_parameters(kernel: n.Kernel, _: Context) -> n.Kernel:
    if not any(map(_is_struct_parameter, own_effects(kernel).reads)):
        return kernel
    rewriter = _Rewriter()
    return rewriter.with_accessors(map_children(kernel, rewriter.visit))


def _is_struct_parameter(place: object) -> bool:
    return isinstance(place, n.Symbol) and place.kind is n.Kind.PARAM and holds_struct(place.type)


class _UniformWords(Words):
    def __init__(self, uniform: n.Symbol, width: int) -> None:
        super().__init__(uniform.name, "uint", width)
        self.uniform = uniform

    def vector(self, address: Address) -> n.Expr:
        if self.width == QUAD:
            return build.index(self.uniform, address.vector)
        return self.call(("word", UINT), UINT, address, [], self._word)

    def _word(self, address: Address) -> list[n.Statement]:
        body: list[n.Statement] = []
        whole = build.index(self.uniform, build.binary(">>", address.vector, 2))
        quad = build.saved("quad", whole, body)
        lane = build.saved("lane", build.binary("&", address.vector, QUAD - 1), body)
        return [*body, n.Jump("return", build.chosen_component(quad, lane))]


class _Rewriter(RecordRewriter):
    def is_in_record(self, node: n.Expr) -> bool:
        return _is_struct_parameter(place_of(node))

    def locate(self, part: Part) -> tuple[Words, Address]:
        """Word by word, where only the run can tell in which lane the part starts."""
        assert isinstance(part.root, n.Name)
        uniform, width = packed_symbol(part.root.symbol), 1 if part.step % QUAD else QUAD
        words = self.memories.setdefault((uniform, width), _UniformWords(uniform, width))
        start = part.with_subscripts(lambda each: self.visit(each.value)).start(width)
        return words, Address(start, part.offset % width)
