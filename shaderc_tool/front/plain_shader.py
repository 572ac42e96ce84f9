"""Reads a plain `.comp` shader into the IR, for the lints."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

from shaderc_tool.diagnostics.errors import CompileError
from shaderc_tool.diagnostics.source import Span
from shaderc_tool.front import constancy
from shaderc_tool.front.declarations import TopLevel
from shaderc_tool.front.parse import Tree, Word, parse
from shaderc_tool.front.plain_syntax import in_our_grammar
from shaderc_tool.front.preprocess import Preprocessed, preprocess
from shaderc_tool.front.scope import PRECISIONS, Scope
from shaderc_tool.front.sources import Sources
from shaderc_tool.front.statements import words
from shaderc_tool.front.whole import Whole
from shaderc_tool.ir import build
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.arithmetic import cast
from shaderc_tool.ir.constants import evaluate, to_expr
from shaderc_tool.ir.intrinsics import VARIABLES
from shaderc_tool.ir.types import INT, Numeric, Opaque, dimensions

VERSION = re.compile(r"^[ \t]*#[ \t]*version[ \t]+(\d+)[ \t]*(es|compatibility)?.*", re.MULTILINE)
_COMMENT = re.compile(r"/\*.*?\*/|//[^\n]*", re.DOTALL)
_ONLY_IN_VULKAN = re.compile(
    r"\blayout\s*\([^()]*\b(push_constant|constant_id|local_size_\w_id|buffer_reference|set\s*=)"
)
_ASSUMED_WIDTH = 64  # of a group whose size the host sets

# Specialisation constants' values, each under its name or its constant_id.
Constants = Mapping[str, float]


class Resource(NamedTuple):
    kind: str  # buffer, image, sampler or uniform
    variables: list[n.Symbol]


class PlainShader(NamedTuple):
    version: str
    preprocessed: Preprocessed
    module: n.Module
    resources: list[Resource]
    assumes_group: bool = False  # the host sets the group's size, and we were not told to what
    assumes_constants: bool = False  # some specialisation constants have their default values


def version_of(sources: Sources) -> str:
    """Such as `450` or `310 es`."""
    if not (version := VERSION.search(_COMMENT.sub(" ", sources.main.text))):
        span = Span(sources.main, 0, 1)
        raise CompileError("a shader starts with #version", span, "write #version 310 es")
    return " ".join(filter(None, version.groups()))


def target_of(sources: Sources) -> str:
    """A guess, from the file and the includes that were read so far."""
    is_es = version_of(sources).endswith("es")
    files = (sources.main, *sources.includes.values())
    if any(_ONLY_IN_VULKAN.search(_COMMENT.sub(" ", file.text)) for file in files):
        return "vulkan"
    return "gles" if is_es else "gl"


def preprocess_plain_shader(sources: Sources, macros: Mapping[str, str]) -> Preprocessed:
    number, _, dialect = version_of(sources).partition(" ")
    own = {"__VERSION__": number} | ({"GL_ES": "1"} if dialect == "es" else {})
    return preprocess(sources, {**macros, **own}, has_version=True)


def read_plain_shader(sources: Sources, macros: Mapping[str, str]) -> PlainShader:
    return resolve_plain_shader(sources, preprocess_plain_shader(sources, macros), {})


def resolve_plain_shader(
    sources: Sources,
    preprocessed: Preprocessed,
    constants: Constants,
    *,
    takes_defaults: bool = True,
) -> PlainShader:
    """Specialisation constants that are not given have their defaults, or else unknown values."""
    scope = Scope(has_extensions=True, is_plain_shader=True)
    scope.top_level.maps[1] = {s.name: s for s in VARIABLES if s.name.startswith("gl_")}
    top = _ShaderTopLevel(scope, constants, takes_defaults)
    for item in parse(in_our_grammar(preprocessed.tokens), sources.main).children:
        top.add(item)
    main = next((f for f in top.whole.functions.values() if f.symbol.name == "main"), None)
    if main is None:
        span = Span(sources.main, 0, 1)
        raise CompileError("the shader has no main", span, "add `void main() { … }`")
    group, assumes_group = top.group()
    grid = tuple(build.expr(build.local(f"grid_{axis}", INT)) for axis in "xyz")  # the host's
    kernel = n.Kernel("main", grid, group, (), (), main.body, span=top.span or main.span)
    top.whole.stages.add_kernel(kernel)
    top.whole.identifiers.update(token.value for token in preprocessed.tokens)
    top.finish(preprocessed, top.whole.identifiers)
    module = top.whole.module(is_kernel_file=False)
    # Some hosts write the size into the SPIR-V. A group of one has no use for shared memory.
    if not top.local_size and any(
        d.symbol.kind is n.Kind.SHARED for d in module.kernels[0].globals
    ):
        assumes_group = True
    return PlainShader(
        version_of(sources),
        preprocessed,
        module,
        top.resources,
        assumes_group,
        top.has_taken_default,
    )


def _settings(qualifiers: Tree) -> dict[Word, Tree | None]:
    """What its layouts say."""
    layouts = [child for child in qualifiers.children if isinstance(child, Tree)]
    return dict(setting.children for layout in layouts for setting in layout.children[1:])


class _ShaderTopLevel(TopLevel):
    writes_main = False

    def __init__(self, scope: Scope, constants: Constants, takes_defaults: bool) -> None:
        super().__init__(scope, Whole({}))
        self.takes_defaults = takes_defaults
        self.has_taken_default = self.has_shared_block = False
        self.constants = dict(constants)
        self.defaults: dict[str, float] = {}  # of the specialisation constants, by constant_id
        self.local_size: dict[str, int] = {}  # under `local_size_x`, `local_size_x_id` and so on
        self.span: Span | None = None  # of the local size
        self.resources: list[Resource] = []

    def group(self) -> tuple[n.Triple, bool]:
        """Its size, and whether that is a guess."""
        sizes, is_guess = [], False
        for axis in "xyz":
            size = self.local_size.get(f"local_size_{axis}")
            number = self.local_size.get(f"local_size_{axis}_id")
            if str(number) in self.constants:
                size = int(self.constants[str(number)])
            elif number is not None and not size:
                # Shaders often declare a constant of the same id, with the size that they expect.
                size = int(self.defaults.get(str(number), 0))
                if size <= 1 and axis == "x":
                    size, is_guess = _ASSUMED_WIDTH, True
            sizes.append(max(size or 1, 1))
        x, y, z = sizes
        return (x, y, z), is_guess

    def interface(self, item: Tree) -> None:
        qualifiers = item.children[0]
        settings = _settings(qualifiers)
        if item.data == "local_size":
            self._local_size(settings)
        elif "buffer_reference" in settings:
            # The block's name is a type, and is left opaque, as an extension's is.
            self.scope.references.add(Opaque(str(item.children[1])))
        elif number := next((v for name, v in settings.items() if name == "constant_id"), None):
            self._specialisation_constant(item, str(evaluate(self.expressions.resolve(number))))
        else:
            self._resource(item)

    def _local_size(self, settings: dict[Word, Tree | None]) -> None:
        for name, value in settings.items():
            if value and name.startswith("local_size_"):
                given = self.expressions.resolve(value)
                if name.endswith("_id"):
                    size = evaluate(given)
                else:
                    size = constancy.positive_constant(self.scope, given, "a group's size")
                self.local_size[name] = size if isinstance(size, int) else 1
                self.span = self.span or name.span

    def _specialisation_constant(self, item: Tree, number: str) -> None:
        """It gets the given value, or its default. A default of 0 stands for any value."""
        for declaration in self.statements.variables(item, n.Kind.GLOBAL):
            symbol = declaration.symbol
            if symbol.name in self.constants:
                self.constants[number] = self.constants[symbol.name]
            default = self.defaults[number] = evaluate(build.expr(symbol)) or 0
            takes_default = bool(default) and self.takes_defaults and number not in self.constants
            self.has_taken_default |= takes_default
            value = None
            if isinstance(symbol.type, Numeric) and (takes_default or number in self.constants):
                given = cast(self.constants.get(number, default), symbol.type.base)
                value = to_expr(given, symbol.type)
            symbol = self.scope.names[symbol.name] = replace(symbol, constant=value)
            if value is None:
                self.scope.foreign_constants.add(symbol)
            self.whole.globals.append(n.Declare(symbol, value, span=declaration.span))

    def _resource(self, item: Tree) -> None:
        qualifiers, *rest = item.children
        storage = next((word for word in ("buffer", "uniform") if word in words(qualifiers)), None)
        declarations = [item]
        if item.data == "interface_block":
            name, *members, instance = rest
            declarations = members
            if "shared" in words(qualifiers):
                if self.has_shared_block:
                    self.scope.error("several `shared` blocks lie in the same memory", name.span)
                self.has_shared_block = True
            if instance:
                struct = Tree("struct", [name, None, *members])
                declarations = [
                    Tree("global", [qualifiers, struct, Tree("declarators", [instance])])
                ]
        declared: list[n.Declare] = []
        for own, *parts in (tree.children for tree in declarations):
            precision = [word for word in words(own) if word in PRECISIONS]
            marked = Tree("qualifiers", [storage, *precision]) if storage else qualifiers
            declared += self.statements.variables(Tree("global", [marked, *parts]), n.Kind.GLOBAL)
        self.whole.globals += [replace(d, value=None) if storage else d for d in declared]
        variables = [declaration.symbol for declaration in declared]
        if storage == "buffer":
            self.resources.append(Resource("buffer", variables))
        elif storage and item.data == "global":
            self.resources += [Resource(_kind_of(variable), [variable]) for variable in variables]


def _kind_of(uniform: n.Symbol) -> str:
    element = dimensions(uniform.type)[0]
    if not isinstance(element, Opaque):
        return "uniform"
    return "image" if "image" in element.name else "sampler"
