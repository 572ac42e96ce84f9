"""Gives `dot` on four bytes to the device's instruction, which takes them packed in a word.

    ivec4 v = $a[i]$; s += dot(v, w);   →   uint v = $a_as_words[i]$; s += dotSigned4x8(v, w, 0);

The variables and shared arrays on the way from the loads hold words too, in a quarter of the room.
"""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from shaderc_tool.analysis.bytes import Bytes, is_byte_object, product_kind
from shaderc_tool.analysis.domains import scalars_of
from shaderc_tool.analysis.effects import own_effects
from shaderc_tool.diagnostics.errors import counted
from shaderc_tool.ir import build
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.elements import ELEMENTS
from shaderc_tool.ir.places import place_of
from shaderc_tool.ir.types import UINT, Array, Numeric, Type, base_of
from shaderc_tool.ir.walk import map_children, statements, walk
from shaderc_tool.passes.context import Context
from shaderc_tool.passes.legalise.helpers import Helpers, named_for, needs_constant, with_extensions
from shaderc_tool.passes.legalise.integer_dots import has_dot, is_integer_dot

_QUADS = Numeric("int", 4), Numeric("uint", 4)
_PACKED_4X8 = 0  # SPIR-V's number for the operands' format


def pack_dots(kernel: n.Kernel, context: Context) -> n.Kernel:
    """For accesses with one index."""
    if not (has_dot(kernel) and any(map(is_byte_object, own_effects(kernel).reads))):
        return kernel
    packer = _Packer(kernel, context)
    if not packer.kinds:
        return kernel
    context.notes.append(f"{counted(len(packer.kinds), 'dot product')} of packed bytes")
    kernel = packer.helpers.added_to(map_children(kernel, packer.changed))
    return with_extensions(kernel, "GL_EXT_spirv_intrinsics")


class _Packer:
    def __init__(self, kernel: n.Kernel, context: Context) -> None:
        self.bytes = Bytes(kernel)
        self.helpers = Helpers()
        self.textures = context.textures
        self.written = own_effects(kernel).writes
        self.views: dict[n.Object, n.Object] = {}
        self.kinds: dict[n.Node, str] = {}  # of the dot products that are packed
        self.words: dict[object, n.Symbol] = {}  # the variables that replace vectors
        self._fixed = _fixed_variables(kernel)
        for node in walk(*filter(has_dot, (*kernel.functions, *kernel.body))):
            if is_integer_dot(node) and node.arguments[0].type in _QUADS:
                kind = product_kind(*map(self.bytes.of, node.arguments))
                if kind and kind in context.profile.capabilities.fast_dot_products:
                    self.kinds[node] = kind
                    self._hold_as_words(*node.arguments)

    def _hold_as_words(self, *vectors: n.Expr) -> None:
        """The variables that these vectors of bytes come from."""
        for vector in vectors:
            if sources := self._sources(vector):
                self._hold_as_words(*sources)
            elif (variable := _variable_of(vector)) and variable not in self.words:
                type_ = _as_words(variable.type)
                if type_ and variable not in self._fixed:
                    qualifiers = ("shared",) if variable.kind is n.Kind.SHARED else ()
                    self.words[variable] = replace(variable, type=type_, qualifiers=qualifiers)
                    self._hold_as_words(*self.bytes.values[variable])

    def _sources(self, vector: n.Expr) -> tuple[n.Expr, ...]:
        """The vectors of which it is one, with the same bytes."""
        match vector:
            case n.Select(_, then, otherwise):
                return then, otherwise
            case n.Construct([only]) if only.type in _QUADS:
                return (only,)
            case n.Construct(parts) if len(parts) == 4:
                picks = [self._picked(part) for part in parts]
                if (first := picks[0]) and picks == [(first[0], place) for place in range(4)]:
                    return (build.expr(first[0]),)
        return ()

    def _picked(self, scalar: n.Expr) -> tuple[n.Symbol, int] | None:
        """The unchanging vector of which it is a component, and its place there."""
        match scalar:
            case n.Name(symbol) if symbol not in self.written and self.bytes.values[symbol]:
                return self._picked(self.bytes.values[symbol][0])
            case n.Construct([only]) if base_of(only.type) in ("int", "uint"):
                return self._picked(only)
            case n.Field(n.Name(symbol), letter) if symbol not in self.written:
                if symbol.type in _QUADS and (places := build.swizzle_positions(letter)):
                    return symbol, places[0]
        return None

    def changed(self, node: Any) -> Any:
        match node:
            case n.Declare(symbol, value) if symbol in self.words:
                return replace(node, symbol=self.words[symbol], value=value and self._word(value))
            case n.Assign(target, value) if place_of(target) in self.words:
                return replace(node, target=self._word(target), value=self._word(value))
            case n.Statement() if needs_constant(node):
                return node
            case n.Call() if node in self.kinds:
                return self._dot(node)
            case n.Expr() if _variable_of(node) in self.words:
                return self._vector(node)
        return map_children(node, self.changed)

    def _vector(self, held: n.Expr) -> n.Expr:
        """For other uses of a variable that now holds words."""
        sign = min(self.bytes.of(held))
        type_ = Numeric("int" if sign == "signed" else "uint", 4)
        vector = self.helpers.call(
            f"{sign}_bytes",
            {"word": self._word(held)},
            lambda word: _unpacked(word, type_),
            like=replace(held, type=type_, precision="highp"),
        )
        return build.convert(vector, held.type)

    def _dot(self, dot: n.Call) -> n.Expr:
        signed_first = sorted(dot.arguments, key=lambda each: "signed" not in self.bytes.of(each))
        name = f"dot{self.kinds[dot].title()}4x8"
        call = build.builtin(name, *map(self._word, signed_first), _PACKED_4X8, span=dot.span)
        return replace(build.construct(dot.type, call), precision="highp")

    def _word(self, vector: n.Expr) -> n.Expr:
        match vector, self._sources(vector):
            case n.Select(condition, then, otherwise), _:
                return build.select(
                    self.changed(condition), self._word(then), self._word(otherwise)
                )
            case _, [source]:
                return self._word(source)
            case n.Name(symbol), _ if symbol in self.words:
                return build.expr(self.words[symbol], vector.span)
            case n.Index(n.Name(symbol), index), _ if symbol in self.words:
                return build.index(self.words[symbol], self.changed(index), vector.span)
            case n.Access(object_, [index]), _ if self._is_read_only_buffer(object_.declared):
                return build.access(self._view(object_), self.changed(index), span=vector.span)
        like = n.Literal(0, type=UINT, precision="highp", span=vector.span)
        name = named_for("word_of", vector.type)
        return self.helpers.call(name, {"bytes": self.changed(vector)}, _packed, like=like)

    def _is_read_only_buffer(self, object_: n.Object) -> bool:
        written = (place.declared for place in self.written if isinstance(place, n.Object))
        return object_ not in self.textures and object_ not in written

    def _view(self, object_: n.Object) -> n.Object:
        declared = object_.declared
        words = replace(object_, element=ELEMENTS["uint"], precision="highp", view_of=declared)
        return self.views.setdefault(declared, words)


def _variable_of(vector: n.Expr) -> n.Symbol | None:
    """For a vector of four that is a variable, or an element of one."""
    match vector:
        case n.Name(symbol) | n.Index(n.Name(symbol)) if vector.type in _QUADS:
            return symbol
    return None


def _as_words(type_: Type) -> Type | None:
    if isinstance(type_, Array):
        return Array(UINT, type_.length) if type_.element in _QUADS else None
    return UINT


def _fixed_variables(kernel: n.Kernel) -> set[object]:
    """These keep their type: parameters, constants, vectors set in parts, arrays used whole."""
    found: set[object] = {each for function in kernel.functions for each in function.parameters}
    for node in statements(kernel):
        if isinstance(node, n.Assign) and not _variable_of(node.target):
            found.add(place_of(node.target))
        elif isinstance(node, n.Declare):
            is_listed = node.value and isinstance(node.symbol.type, Array)
            if is_listed or needs_constant(node):
                found.add(node.symbol)
    for parent in walk(kernel):
        parts = parent.children[1:] if isinstance(parent, n.Index) else parent.children
        found.update(p.symbol for p in parts if isinstance(p, n.Name) and isinstance(p.type, Array))
    return found


def _packed(vector: n.Expr) -> n.Expr:
    word, *others = (build.convert(part, UINT) for part in scalars_of(vector))
    for place, part in enumerate(others, 1):
        word = build.builtin("bitfieldInsert", word, part, 8 * place, 8)
    return word


def _unpacked(word: n.Expr, type_: Type) -> n.Expr:
    bits = build.convert(word, build.part_type(type_))
    parts = (build.builtin("bitfieldExtract", bits, 8 * place, 8) for place in range(4))
    return build.construct(type_, *parts)
