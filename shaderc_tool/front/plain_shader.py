"""Reads a plain `.comp` shader, so that `check` serves projects that write their own."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

from shaderc_tool.diagnostics.errors import CompileError
from shaderc_tool.diagnostics.source import Span
from shaderc_tool.front import constancy
from shaderc_tool.front.declarations import TopLevel
from shaderc_tool.front.parse import Tree, parse
from shaderc_tool.front.preprocess import Preprocessed, preprocess
from shaderc_tool.front.scope import Scope
from shaderc_tool.front.sources import Sources
from shaderc_tool.front.statements import words
from shaderc_tool.ir import build
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.intrinsics import VARIABLES
from shaderc_tool.ir.types import Opaque, dimensions

_VERSION = re.compile(r"^[ \t]*#[ \t]*version[ \t]+(\d+)[ \t]*(es)?", re.MULTILINE)
_ONLY_IN_VULKAN = re.compile(
    r"\b(push_constant|constant_id|local_size_\w_id|set\s*=\s*\d+\s*[,)])|,\s*set\s*="
)


class Resource(NamedTuple):
    kind: str  # buffer, image, sampler or uniform
    variables: list[n.Symbol]


class PlainShader(NamedTuple):
    version: str
    preprocessed: Preprocessed
    module: n.Module
    resources: list[Resource]


def target_of(sources: Sources) -> str:
    version = _VERSION.search(sources.main.text)
    if not version:
        raise CompileError(
            "a shader starts with #version", Span(sources.main, 0, 1), "write #version 310 es"
        )
    return "vulkan" if _ONLY_IN_VULKAN.search(sources.main.text) else "gles" if version[2] else "gl"


def read_plain_shader(sources: Sources, macros: Mapping[str, str]) -> PlainShader:
    number, es = next(_VERSION.finditer(sources.main.text)).groups()
    own = {"__VERSION__": number} | ({"GL_ES": "1"} if es else {})
    preprocessed = preprocess(sources, {**macros, **own}, has_version=True)
    scope = Scope(has_extensions=True, is_plain_shader=True)
    scope.top_level.maps[1] = {s.name: s for s in VARIABLES if s.name.startswith("gl_")}
    top = _ShaderTopLevel(scope, {})
    for item in parse(preprocessed.tokens, sources.main).children:
        top.add(item)
    main = next(
        (function for function in top.functions.values() if function.symbol.name == "main"), None
    )
    if main is None:
        raise CompileError(
            "the shader has no main", Span(sources.main, 0, 1), "add `void main() { … }`"
        )
    x, y, z = (top.local_size.get(axis, 1) for axis in "xyz")
    grid = build.expr(x), build.expr(y), build.expr(z)
    top.stages.append(
        n.Stage((n.Kernel("main", grid, (x, y, z), (), (), main.body, span=top.span or main.span),))
    )
    return PlainShader(
        f"{number} {es or ''}", preprocessed, top.module(preprocessed), top.resources
    )


class _ShaderTopLevel(TopLevel):
    writes_main = False

    def __init__(self, scope: Scope, tuned: Mapping[str, int]) -> None:
        super().__init__(scope, tuned)
        self.local_size: dict[str, int] = {}
        self.span: Span | None = None  # of the local size
        self.resources: list[Resource] = []

    def interface(self, item: Tree) -> None:
        qualifiers, *rest = item.children
        if item.data == "local_size":
            for layout in (child for child in qualifiers.children if isinstance(child, Tree)):
                for name, value in (setting.children for setting in layout.children[1:]):
                    if re.fullmatch("local_size_[xyz]", name) and value:
                        size = constancy.positive_constant(
                            self.scope, self.expressions.resolve(value), "a group's size"
                        )
                        self.local_size[name[-1]], self.span = (
                            size if isinstance(size, int) else 1,
                            self.span or name.span,
                        )
            return
        storage = next((word for word in ("buffer", "uniform") if word in words(qualifiers)), None)
        declarations = [item]
        if item.data == "interface_block":
            name, *members, instance = rest
            declarations = members
            if instance:
                struct = Tree("struct", [name, None, *members])
                declarations = [
                    Tree("global", [qualifiers, struct, Tree("declarators", [instance])])
                ]
        marked = Tree("qualifiers", [storage]) if storage else qualifiers
        declared = [
            declaration
            for tree in declarations
            for declaration in self.statements.variables(
                Tree("global", [marked, *tree.children[1:]]), n.Kind.GLOBAL
            )
        ]
        self.globals += [replace(d, value=None) if storage else d for d in declared]
        variables = [declaration.symbol for declaration in declared]
        if storage == "buffer":
            self.resources.append(Resource("buffer", variables))
        elif storage and item.data == "global":
            for variable in variables:
                element = dimensions(variable.type)[0]
                kind = (
                    "uniform"
                    if not isinstance(element, Opaque)
                    else "image"
                    if "image" in element.name
                    else "sampler"
                )
                self.resources.append(Resource(kind, [variable]))
