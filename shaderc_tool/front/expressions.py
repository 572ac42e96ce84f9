"""Resolves the names and types of expressions."""

from __future__ import annotations

from dataclasses import replace
from math import prod
from typing import Any

from shaderc_tool.diagnostics.errors import suggestion
from shaderc_tool.diagnostics.source import Span
from shaderc_tool.front import (
    accesses,
    calls,
    constancy,
    constructors,
    effectful,
    foreign_names,
    interpolation,
    literals,
    messages,
    object_calls,
    operators,
    parts,
)
from shaderc_tool.front.parse import Tree, Word, first_span
from shaderc_tool.front.scope import Meaning, ObjectSize, Scope, Unsized
from shaderc_tool.ir import build
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.elements import ELEMENTS
from shaderc_tool.ir.intrinsics import FUNCTIONS, GID, GLOBAL_ID
from shaderc_tool.ir.types import (
    BUILTIN_TYPES,
    UNKNOWN,
    UVEC3,
    Array,
    Numeric,
    Opaque,
    Struct,
    Type,
    base_of,
    dimensions,
)

MAX_ARRAY = 1 << 20


class Expressions:
    def __init__(self, scope: Scope) -> None:
        self.scope = scope

    def resolve(self, tree: Tree) -> n.Expr:
        c: list[Any] = tree.children
        match tree.data:
            case "name" | "subscript" | "field":
                return self._path(tree, in_dollars=False)
            case "binary":
                left, right = self.resolve(c[0]), self.resolve(c[2])
                if c[1] == ",":
                    return effectful.comma(left, right, c[1].span)
                return operators.checked(
                    self.scope, build.binary(str(c[1]), left, right, c[1].span)
                )
            case "number":
                return literals.number(self.scope, c[0])
            case "dollars":
                return self._between_dollars(c[1])
            case "call":
                return self._call(c[0], c[1])
            case "prefix":
                operand = self.resolve(c[1])
                return operators.checked(self.scope, build.unary(str(c[0]), operand, c[0].span))
            case "select":
                condition, then = self.resolve(c[0]), self.resolve(c[2])
                choice = build.select(condition, then, self.resolve(c[4]), c[1].span)
                return operators.checked(self.scope, choice)
            case "string":
                message = "a string is only the format of printf or assert"
                fix = 'make it an argument by itself, as in `assert(i < N, "too far")`'
                return self.scope.error(message, c[0].span, fix)
            case "boolean":
                return build.expr(c[0] == "true", c[0].span)
        return self._update(tree, in_dollars=False)

    def each(self, arguments: Tree | None) -> list[n.Expr]:
        return [self.resolve(child) for child in arguments.children] if arguments else []

    def type(self, tree: Tree) -> Type:
        sizes = []
        while tree.data == "subscript":
            sizes.append(tree.children[2] and tree.children[2].children[0])
            if tree.children[2] and len(tree.children[2].children) > 1:
                self.scope.error("an array has one length in each [ ]", tree.children[1].span)
            tree = tree.children[0]
        if tree.data != "name":
            self.scope.error("expected a type, or a ';' after this", first_span(tree))
            return UNKNOWN
        return self.array_of(self._named_type(tree.children[0]), sizes[::-1])

    def array_of(self, element: Type, sizes: list[Tree | None]) -> Type:
        for size in reversed(sizes):
            with self.scope.es_errors.ignored():
                given = size and self.resolve(size)
            length = given and constancy.positive_constant(self.scope, given, "an array's length")
            element = Array(element, length)
            if prod(each for each in dimensions(element)[1] if isinstance(each, int)) > MAX_ARRAY:
                message = f"this array has more than the limit of {MAX_ARRAY:,} elements"
                self.scope.error(message, first_span(size), "use an object")
                return UNKNOWN
        return element

    def _named_type(self, word: Word) -> Type:
        if isinstance(meaning := self.scope.names.get(word), Struct):
            return meaning
        if word in BUILTIN_TYPES:
            if base_of(BUILTIN_TYPES[word]) == "double":
                self.scope.es_errors.add("has no doubles", word.span, "compute in float")
            return BUILTIN_TYPES[word]
        if self.scope.has_extensions:
            return Opaque(str(word))
        if word in ELEMENTS:
            fix = f"compute in {ELEMENTS[word].type}: accesses convert to it and from it"
            self.scope.error(f"'{word}' is only for an object's storage", word.span, fix)
        elif word == "object":
            message = "`object` is the type only of a function's parameter"
            self.scope.error(message, word.span, "pass it to a function, as in `edge($src$, p)`")
        elif instead := interpolation.in_place_of_type(word):
            self.scope.error(f"a kernel file has no {word}", word.span, instead)
        else:
            structs = [struct.name for struct in self.scope.structs]
            hint = suggestion(word, [*BUILTIN_TYPES, *structs, "return", "const"])
            hint = foreign_names.in_place_of(word) or hint
            self.scope.error(f"unknown type '{word}'", word.span, hint)
        return UNKNOWN

    def _between_dollars(self, tree: Tree) -> n.Expr:
        if tree.data in ("assign", "preincrement", "postincrement"):
            return self._update(tree, in_dollars=True)
        return self._path(tree, in_dollars=True)

    def _update(self, tree: Tree, in_dollars: bool) -> n.Expr:
        written, op = tree.children[1::-1] if tree.data == "preincrement" else tree.children[:2]
        target = self._path(written, in_dollars)
        accesses.check_target(self.scope, target, "inout")
        if tree.data != "assign":
            return operators.increment(
                self.scope, target, op, gives_old_value=tree.data == "postincrement"
            )
        value = self.resolve(tree.children[2])
        return operators.checked(self.scope, effectful.assignment(target, value, op[:-1], op.span))

    def _path(self, tree: Tree, in_dollars: bool) -> n.Expr:
        """A name with its subscripts and fields. Between dollars, locals do not hide the name."""
        names = self.scope.top_level if in_dollars else self.scope.names
        match tree:
            case Tree("name", [word]):
                return self._variable(word, names.get(word), in_dollars)
            case Tree("subscript", [base, bracket, None]):
                return self.scope.error("the index is missing", bracket.span)
            case Tree("subscript", [Tree("name", [word]), _, indices]) if in_dollars and isinstance(
                object_ := names.get(word), n.Object
            ):
                return accesses.access(self.scope, object_, self.each(indices), word.span)
            case Tree("subscript", [base, bracket, indices]):
                array, subscripts = self._path(base, in_dollars), self.each(indices)
                if len(subscripts) > 1 and array.type != UNKNOWN:
                    message = "only an object takes several indices in one [ ]"
                    return self.scope.error(message, bracket.span, "write a[i][j]")
                return parts.checked(self.scope, build.index(array, subscripts[0], bracket.span))
            case Tree("field", [base, word]):
                whole = self._path(base, in_dollars)
                return parts.checked(self.scope, build.field(whole, str(word), word.span))
            case Tree("call", [Tree("field", [base, "length" as word]), None]):
                whole = self._path(base, in_dollars)
                if isinstance(whole.type, Numeric) and (count := build.part_count(whole.type)):
                    return build.expr(count, word.span)  # Mesa's GLSL ES has it only for arrays
                return parts.checked(self.scope, build.field(whole, build.LENGTH, word.span))
        if in_dollars:
            return self.scope.error(
                "between dollars stands one name, its subscripts and fields, and an assignment",
                first_span(tree),
                "close the access first, as in `$a[i]$ + 1.0`",
            )
        return self.resolve(tree)

    def _variable(self, word: Word, meaning: Meaning | None, in_dollars: bool) -> n.Expr:
        match meaning:
            case n.Symbol() if meaning is GLOBAL_ID:
                return build.construct(UVEC3, build.expr(GID, word.span), span=word.span)
            case n.Symbol():
                return build.expr(meaning, word.span)
            case ObjectSize(_, value):
                return replace(value, span=word.span)
            case n.Object():
                problem = "needs an index" if in_dollars else "is only accessed between dollars"
                fix = f"write {accesses.example(meaning)}"
                return self.scope.error(f"the object '{word}' {problem}", word.span, fix)
            case Unsized():
                return self._not_yet_sized(word, word.span)
            case list() if self.scope.is_plain_shader:  # a callback, as coopMatReduceNV takes
                return n.Literal(0, type=UNKNOWN, span=word.span)
            case None if word.startswith("gl_") and (self.scope.has_extensions or "Max" in word):
                return build.expr(n.Symbol(str(word), n.Kind.BUILTIN, UNKNOWN), word.span)
            case None if word in self.scope.names:
                message = f"'{word}' is a local variable, and dollars are for top-level names"
                return self.scope.error(message, word.span, "remove the dollars")
            case None if word.endswith(("_w", "_h", "_d")) and isinstance(
                self.scope.top_level.get(word[:-2]), Unsized
            ):
                return self._not_yet_sized(word[:-2], word.span)
            case None:
                hint = suggestion(word, self.scope.names, "declare it before its use")
                return self.scope.error(f"unknown name '{word}'", word.span, hint)
        return self.scope.error(f"'{word}' is not a variable", word.span)

    def _not_yet_sized(self, name: str, span: Span) -> n.Expr:
        message = f"'{name}' has no element or size yet, as no call above writes it"
        fix = f"move this below such a call, or declare it as in `temp vec4 {name}[W, H];`"
        return self.scope.error(message, span, fix)

    def _named_object(self, tree: Tree) -> n.Object | None:
        """That of an argument such as `$src$`."""
        match tree:
            case Tree("dollars", [_, Tree("name", [word])]):
                meaning = self.scope.top_level.get(word)
                return meaning if isinstance(meaning, n.Object) else None
        return None

    def _value_argument(self, tree: Tree) -> n.Expr:
        """For a function over objects, which may have been meant to get an object here."""
        word = tree.children[0]
        if tree.data == "name" and isinstance(self.scope.names.get(word), n.Object):
            message = f"the object '{word}' is only passed between dollars"
            return self.scope.error(message, word.span, f"write ${word}$")
        return self.resolve(tree)

    def _texture_call(self, word: Word, given: Tree | None) -> n.Expr | None:
        """None if it is no call of `texture()`, nor of one of GLSL's like it on an object."""
        if not interpolation.is_texture_function(word):
            return None
        arguments: list[Tree] = given.children if given else []
        first = arguments[0] if arguments else None
        if object_ := first and self._named_object(first):
            others = [self.resolve(argument) for argument in arguments[1:]]
            return interpolation.interpolated(self.scope, word, object_, others)
        if word != "texture" or self.scope.has_extensions or self.scope.is_plain_shader:
            return None
        if first and first.data == "dollars" and (wrong := self.resolve(first)).type == UNKNOWN:
            return wrong  # such as an unknown name, which has its own error
        fix = "name it alone between dollars, as in `texture($src$, uv)`"
        return self.scope.error("the first argument of texture() is a whole object", word.span, fix)

    def _call(self, callee: Tree, given: Tree | None) -> n.Expr:
        if callee.data == "field":
            if callee.children[1] == "length" and given is None:
                return self._path(Tree("call", [callee, None]), in_dollars=False)
            return self.scope.error("the only method is length()", callee.children[1].span)
        if given and given.children == [Tree("name", ["void"])]:
            given = None
        word: Any = callee.children[0] if callee.data == "name" else ""
        meaning, span = self.scope.names.get(word), first_span(callee)
        if meaning is None and word in messages.NAMES and not self.scope.is_plain_shader:
            trees = given.children if given else []
            return messages.resolved(self.scope, word, trees, self.resolve)
        if meaning is None and word == "swap" and not self.scope.has_extensions:
            fix = "put it between two kernels; to exchange variables, use a third"
            return self.scope.error("`swap` exchanges whole objects, outside any kernel", span, fix)
        if meaning is None and word in self.scope.imported_names and _has_named_arguments(given):
            message = f"'{word}' is a file, whose kernels cannot run inside another"
            return self.scope.error(message, span, "call it between two kernels")
        if isinstance(meaning, list) and word in self.scope.object_functions and given:
            objects = list(map(self._named_object, given.children))
            if any(objects) or not (meaning or word in FUNCTIONS):
                pairs = zip(objects, given.children, strict=True)
                mixed = [object_ or self._value_argument(tree) for object_, tree in pairs]
                return object_calls.resolved(self.scope, word, mixed)
        if not isinstance(meaning, list | Struct) and (read := self._texture_call(word, given)):
            return read
        arguments = self.each(given)
        is_narrow = word in ELEMENTS and meaning is None
        if not word or word in BUILTIN_TYPES or is_narrow or isinstance(meaning, Struct):
            type_ = sized_like(self.type(callee), arguments)
            return constructors.checked(self.scope, build.construct(type_, *arguments, span=span))
        overloads = meaning if isinstance(meaning, list) else []
        if overloads or word in FUNCTIONS or (meaning is None and self.scope.has_extensions):
            return calls.resolved(
                self.scope, build.builtin(str(word), *arguments, span=span), overloads
            )
        functions = [name for name, m in self.scope.names.items() if isinstance(m, list)]
        hint = foreign_names.in_place_of(word) or suggestion(
            word,
            [*functions, *FUNCTIONS, *messages.NAMES, "texture", *BUILTIN_TYPES],
            "define it first",
        )
        return self.scope.error(f"unknown function '{word}'", span, hint)


def _has_named_arguments(given: Tree | None) -> bool:
    return given is not None and all(argument.data == "assign" for argument in given.children)


def sized_like(type_: Type, items: list[n.Expr]) -> Type:
    """Fills in the lengths that `[]` leaves to the items."""
    if not isinstance(type_, Array):
        return type_
    is_unsized = None in dimensions(type_.element)[1]
    element = items[0].type if is_unsized and items else type_.element
    return Array(element, type_.length or len(items))
