"""The types and helper functions that a WGSL shader turns out to need."""

from __future__ import annotations

from collections.abc import Sequence
from enum import Enum
from functools import partial

from shaderc_tool.ir import build
from shaderc_tool.ir.types import VOID, Array, Numeric, Struct, Type
from shaderc_tool.render import render
from shaderc_tool.targets.library import Library, UntranslatableError, expressible
from shaderc_tool.targets.wgsl import dialect


class Form(Enum):
    """How memory holds a type. See passes/legalise/scalar_memory.py."""

    PLAIN = ""
    SCALARS = "scalars"  # vectors and matrices are arrays
    ATOMICS = "atomics"  # and integers are atomic too


class WGSLLibrary(Library):
    def type(self, type_: Type, form: Form = Form.PLAIN) -> str:
        if isinstance(type_, Array):
            return f"array<{self.type(type_.element, form)}, {self.length(type_)}>"
        if isinstance(type_, Struct):
            return self._struct(type_, form)
        type_ = expressible(type_)
        if form is not Form.PLAIN and not type_.is_scalar:
            return self.type(Array(build.part_type(type_), build.part_count(type_)), form)
        name = dialect.numeric_name(type_)
        return f"atomic<{name}>" if form is Form.ATOMICS and type_.is_integer else name

    def _struct(self, struct: Struct, form: Form) -> str:
        key = struct if form is Form.PLAIN else (struct, form)
        if key not in self.definitions:
            types = {name: self.type(each.type, form) for name, each in struct.members.items()}
            wish = "_".join(filter(None, (struct.name, form.value)))
            self.define_struct(key, wish, types)
        return self.namer[key]

    def define_struct(self, key: object, wish: str, types: dict[str, str]) -> str:
        name = self.namer.global_(key, wish, is_users=isinstance(key, Struct))
        members = (f"  {self.namer.member(each, types)}: {types[each]},\n" for each in types)
        self.definitions[key] = f"struct {name} {{\n{''.join(members)}}}"
        return name

    def helper(
        self,
        what: str,
        result: Type,
        types: Sequence[Numeric],
        modes: Sequence[str],
        *,
        owner: str = "",
        place: str = "",
    ) -> str:
        """The name of a function for these types, whose body templates/wgsl/helpers.wgsl.j2 has.

        `owner` is the texture or the variable that it works on, and `place` the part of that.
        """
        key = what, owner, place, *types
        if key not in self.definitions:
            name = self.namer.global_(
                key, f"{owner}_{what}" if owner else f"{what}_{types[0]}", is_users=False
            )
            body = render(
                "wgsl/helpers.wgsl.j2",
                what=what,
                place=place,
                types=types,
                of=partial(_of_width, types[0].rows),
            )
            if not body.strip():
                raise UntranslatableError(f"{what}()")
            parameters = ", ".join(
                f"a{i}: {self.parameter_type(type_, mode)}"
                for i, (type_, mode) in enumerate(zip(types, modes, strict=True))
            )
            self.definitions[key] = f"{self.head(name, parameters, result)} {{\n{body}}}"
        return self.namer[key]

    def parameter_type(self, type_: Type, mode: str) -> str:
        return self.type(type_) if mode == "in" else f"ptr<function, {self.type(type_)}>"

    def head(self, name: str, parameters: str, result: Type) -> str:
        return f"fn {name}({parameters})" + ("" if result == VOID else f" -> {self.type(result)}")


def _of_width(rows: int, base: str) -> str:
    return dialect.numeric_name(Numeric(base, rows))
