"""The types, samplers and helper functions that an OpenCL program turns out to need."""

from __future__ import annotations

from collections.abc import Sequence

from shaderc_tool.ir.types import BOOL, VOID, Array, Numeric, Struct, Type
from shaderc_tool.render import render
from shaderc_tool.targets.library import Library, UntranslatableError, expressible
from shaderc_tool.targets.opencl import dialect


class OpenCLLibrary(Library):
    """Arrays and matrices are structs, so that they are values, as in GLSL."""

    def type(self, type_: Type) -> str:
        if isinstance(type_, Array):
            # A bool's size is the compiler's choice, and the host passes arrays of 32-bit words.
            element = "int" if type_.element == BOOL else self.type(type_.element)
            length = self.length(type_)
            wish, members = f"{element}_x{length}", f"{element} at[{length}];"
            return self._typedef((element, length), wish, members, is_users=False)
        if isinstance(type_, Struct):
            members = " ".join(
                f"{self.type(member.type)} {self.namer.member(name, type_.members)};"
                for name, member in type_.members.items()
            )
            return self._typedef(type_, type_.name, members, is_users=True)
        if type_ == VOID:
            return "void"
        type_ = expressible(type_)
        if type_.is_matrix:
            members = f"{dialect.vector_name(type_)} at[{type_.columns}];"
            return self._typedef(type_, str(type_), members, is_users=True)
        return dialect.vector_name(type_)

    def _typedef(self, key: object, wish: str, members: str, *, is_users: bool) -> str:
        """`is_users` is for a name that the kernel's text may have for the same type."""
        name = self.namer.global_(key, wish, is_users=is_users)
        self.definitions.setdefault(key, f"typedef struct {{ {members} }} {name};")
        return name

    def sampler(self, wrap: str) -> str:
        """The name of a linear one."""
        key, addressing = ("sampler", wrap), dialect.ADDRESSING[wrap]
        name = self.namer.global_(key, f"linear_{wrap}", is_users=False)
        modes = f"CLK_NORMALIZED_COORDS_TRUE | CLK_FILTER_LINEAR | {addressing}"
        self.definitions[key] = f"__constant sampler_t {name} = {modes};"
        return name

    def helper(
        self, intrinsic: str, result: Type, types: Sequence[Numeric], modes: Sequence[str]
    ) -> str:
        """The name of a function for these types, whose body templates/opencl/helpers.cl.j2 has."""
        key = intrinsic, *types
        if key not in self.definitions:
            body = render(
                "opencl/helpers.cl.j2",
                what=intrinsic,
                T=self.type(result),
                types=types,
                n=dialect.width(types[0]),
            )
            if not body.strip():
                raise UntranslatableError(f"{intrinsic}()")
            listed = ", ".join(
                f"{self.type(type_)} {'' if mode == 'in' else '*'}a{i}"
                for i, (type_, mode) in enumerate(zip(types, modes, strict=True))
            )
            name = self.namer.global_(key, f"{intrinsic}_{types[0]}", is_users=False)
            self.definitions[key] = f"{self.type(result)} {name}({listed}) {{\n{body}}}"
        return self.namer[key]
