"""What the printers of languages other than GLSL share: definitions, and refusals."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from shaderc_tool.diagnostics.errors import CompileError
from shaderc_tool.diagnostics.source import Span
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.constants import length_of
from shaderc_tool.ir.namer import Namer
from shaderc_tool.ir.types import UNKNOWN, Array, Numeric, Type


class UntranslatableError(Exception):
    """The text names what the language lacks."""


class Language(NamedTuple):
    name: str
    macro: str  # by which a kernel file knows that it is compiled to this language

    def refuse_extensions(self, module: n.Module) -> None:
        for _, span in module.extensions:
            fix = f"put it, and its uses, inside #ifndef {self.macro}"
            raise CompileError(f"{self.name} has none of GLSL's extensions", span, fix)

    @contextmanager
    def translating(self, span: Span | None) -> Iterator[None]:
        """Places what cannot be translated at the innermost of the user's tokens around it."""
        try:
            yield
        except UntranslatableError as reason:
            if span is None:
                raise
            fix = f"stay within GLSL ES 3.1, or set it apart with #ifndef {self.macro}"
            raise CompileError(f"{self.name} cannot express {reason}", span, fix) from None


def expressible(type_: Type) -> Numeric:
    """Of the types that are no array or struct, only those of GLSL ES are."""
    if type_ == UNKNOWN:
        raise UntranslatableError("code of unknown type")
    if not isinstance(type_, Numeric) or type_.base == "double":
        raise UntranslatableError(f"the type {type_}")
    return type_


class Library:
    """The types and helper functions that a kernel turns out to need, each defined once."""

    def __init__(self, namer: Namer, workgroup: n.Triple) -> None:
        self.namer = namer
        self.workgroup = workgroup
        self.definitions: dict[object, str] = {}  # each after those that it uses

    def length(self, array: Array) -> int:
        if (length := length_of(array, self.workgroup)) is None:
            raise UntranslatableError("an array of unknown length")
        return length
