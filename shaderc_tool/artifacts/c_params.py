"""The fields of a header's struct of parameters."""

from __future__ import annotations

from typing import NamedTuple

from shaderc_tool.artifacts import c_text
from shaderc_tool.artifacts.c_structs import initialiser_of
from shaderc_tool.ir import build
from shaderc_tool.ir.constants import flatten
from shaderc_tool.ir.namer import Namer
from shaderc_tool.ir.records import holds_struct
from shaderc_tool.ir.types import Array, Numeric, words_of
from shaderc_tool.plan.parameters import Parameter
from shaderc_tool.plan.plan import Plan


class Field(NamedTuple):
    param: Parameter
    name: str  # differs from the parameter's where C reserves that
    element: Numeric  # as shaders take it, and so `uvec4` for a struct
    length: int
    components: int | None  # the length of the C array, or None for a scalar
    default: list[str]
    spare_words: int  # after a struct, which is passed as whole vectors

    @property
    def c_type(self) -> str:
        return c_text.TYPES[self.element.base]

    @property
    def is_struct(self) -> bool:
        return holds_struct(self.param.symbol.type)

    @property
    def struct_default(self) -> str:
        return c_text.initialiser(initialiser_of(self.param.value, self.param.symbol.type))


def _field(param: Parameter, name: str) -> Field:
    type_ = param.packed.symbol.type
    element, length = type_ if isinstance(type_, Array) else (type_, 1)
    assert isinstance(element, Numeric) and isinstance(length, int)
    components = element.components * length if build.part_count(type_) else None
    values = [] if param.value is None else flatten(param.packed.value)
    default = [c_text.number(value, element.base) for value in values] or ["0"]
    spare_words = words_of(type_) - words_of(param.symbol.type)
    return Field(param, name, element, length, components, default, spare_words)


def fields_of(plan: Plan) -> list[Field]:
    """One for each parameter that is not baked in."""
    uniforms = [param for param in plan.params if not param.inlined]
    namer = Namer({param.name for param in uniforms}, c_text.is_reserved)
    return [_field(p, namer.global_(p.symbol, p.name, is_users=True)) for p in uniforms]
