"""What names mean at a point in the file, and the errors found so far."""

from __future__ import annotations

from collections import ChainMap
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from copy import copy
from typing import NamedTuple, Protocol, TypeVar

from shaderc_tool.diagnostics.errors import MAX_ERRORS, CompileError, Diagnostic
from shaderc_tool.diagnostics.source import Span
from shaderc_tool.front.es_errors import EsErrors
from shaderc_tool.ir import build
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.intrinsics import VARIABLES
from shaderc_tool.ir.signatures import Signature
from shaderc_tool.ir.types import (
    BUILTIN_TYPES,
    UNKNOWN,
    Struct,
    Type,
    base_of,
    has_qualified_member,
)
from shaderc_tool.ir.walk import substitute

N = TypeVar("N", bound=n.Node)
PRECISIONS = ("highp", "mediump", "lowp")


class ObjectSize(NamedTuple):
    """What `src_w` stands for."""

    object: n.Object
    value: n.Expr


def sizes_by_name(name: str, object_: n.Object) -> dict[str, ObjectSize]:
    sizes = zip("whd", build.padded(object_.size), strict=True)
    return {f"{name}_{suffix}": ObjectSize(object_, value) for suffix, value in sizes}


class Unsized(NamedTuple):
    """A `temp` that takes its element and size from the call that first writes it."""

    name: str  # in the module
    storage: str | None
    span: Span


class OverObjects(Protocol):
    """A function with objects among its parameters."""

    positions: tuple[int, ...]  # of those parameters
    signature: Signature  # without them

    def copy_for(self, objects: Sequence[n.Object], caller: Scope, call: Span) -> Signature: ...


Meaning = n.Symbol | n.Object | ObjectSize | Unsized | Struct | list[Signature]


class Scope:
    def __init__(self, *, has_extensions: bool, is_plain_shader: bool = False) -> None:
        # An extension may bring any function or type, so unknown ones are left to glslang.
        self.has_extensions = has_extensions
        # Its interface and specialisation constants follow rules that only glslang checks.
        self.is_plain_shader = is_plain_shader
        self.has_tunables = False
        self.imported_names: Collection[str] = ()
        self.keeps_messages = False  # those of `printf` and `assert`
        self.top_level: ChainMap[str, Meaning] = ChainMap({}, {s.name: s for s in VARIABLES})
        self.names = self.top_level
        self.default_precision: ChainMap[str, str] = ChainMap()
        self.wraps: dict[n.Object, str] = {}  # what `texture()` reads outside each, in this file
        self.structs: list[Struct] = []
        self.errors: list[Diagnostic] = []
        self.es_errors = EsErrors()
        self.foreign_constants: set[n.Symbol] = set()  # whose values only the driver knows
        self.references: set[Type] = set()  # a plain shader's types of buffer references
        self.run_time_constants: set[n.Symbol] = set()  # `const int i = gid.x;`
        self.formulas: dict[n.Symbol, n.Expr] = {}  # see formulas.py
        self.object_functions: dict[str, list[OverObjects]] = {}
        self.copy_depth = 0  # how many copies of those are being made around this point
        # Files that declare a struct alike mean one type, so that they can pass it to each other.
        self.struct_by_content: dict[object, Struct] = {}

    def as_it_stands(self) -> Scope:
        """Its top level, which later declarations leave as it is. Errors are still shared."""
        scope = copy(self)
        own, builtin = self.top_level.maps
        own = {name: list(each) if isinstance(each, list) else each for name, each in own.items()}
        scope.names = scope.top_level = ChainMap(own, builtin)
        scope.default_precision = ChainMap(dict(self.default_precision))
        scope.object_functions = {name: list(each) for name, each in self.object_functions.items()}
        return scope

    def spelled_out(self, node: N) -> N:
        """With each name that stands for a formula replaced by it."""
        return substitute(node, self.formulas) if self.formulas else node

    @contextmanager
    def nested(self) -> Iterator[None]:
        outer = self.names, self.default_precision
        self.names = self.names.new_child()
        self.default_precision = self.default_precision.new_child()
        yield
        self.names, self.default_precision = outer

    def error(self, message: str, span: Span | None, fix: str | None = None) -> n.Expr:
        """Records an error. The result stands in for the faulty expression, and fits anywhere."""
        self.errors.append(Diagnostic(message, span, fix))
        if len(self.errors) >= MAX_ERRORS:
            CompileError.raise_for(self.errors)
        return n.Literal(1, type=UNKNOWN, span=span)

    def declare(self, name: str, meaning: Meaning, span: Span | None) -> None:
        earlier = self.names.maps[0].get(name)
        is_builtin = name in self.top_level.maps[1] and name != "iteration"
        if isinstance(earlier, ObjectSize):
            self.error(f"'{name}' is a size of '{earlier.object.name}'", span, "rename it")
        elif isinstance(meaning, ObjectSize) and earlier is not None:
            message = f"'{name}' is also a size of '{meaning.object.name}'"
            self.error(message, getattr(earlier, "span", span), "rename it")
        elif earlier is not None:
            self.error(f"'{name}' is already declared", span, "rename one of the two")
        elif name in BUILTIN_TYPES or name.startswith("gl_"):
            self.error(f"the name '{name}' belongs to GLSL", span, "rename it")
        elif is_builtin and self.names is self.top_level:
            self.error(f"'{name}' is built in", span, "rename it")
        else:
            self.names[name] = meaning

    def qualified(self, qualifiers: tuple[str, ...], type_: Type) -> tuple[str, ...]:
        """Spells out what `precision` statements mean, so that declarations can be moved."""
        family = "int" if base_of(type_) == "uint" else base_of(type_) or ""
        if family in self.default_precision and not set(qualifiers) & set(PRECISIONS):
            qualifiers = (*qualifiers, self.default_precision[family])
        if has_qualified_member(type_, ("precise",)) and "precise" not in qualifiers:
            qualifiers = (*qualifiers, "precise")  # since not every driver takes it on a member
        if type_ in self.references:
            qualifiers = (*qualifiers, "buffer")  # a write through it goes to memory
        # Integers are highp unless they say otherwise, even under --mediump.
        return tuple(q for q in qualifiers if (family, q) != ("int", "highp"))
