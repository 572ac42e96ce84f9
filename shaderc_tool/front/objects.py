"""Resolves the declarations of objects, such as `in vec4 src[W, H];`."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

from shaderc_tool.diagnostics.errors import suggestion
from shaderc_tool.front import constancy, foreign_names, interpolation, records
from shaderc_tool.front.expressions import Expressions
from shaderc_tool.front.options import FrontOptions
from shaderc_tool.front.parse import Tree, Word
from shaderc_tool.front.scope import Scope
from shaderc_tool.front.statements import words
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.arithmetic import cast
from shaderc_tool.ir.constants import evaluate, flatten
from shaderc_tool.ir.elements import ELEMENTS, UNORM8, Element


class ObjectTree(NamedTuple):
    """The children of the grammar's `object`."""

    role: Tree
    external: Word | None
    storage: Tree | None
    element: Word
    name: Word
    sizes: Tree
    wrap: Tree | None
    initial: Tree | None


def declared(expressions: Expressions, tree: ObjectTree, options: FrontOptions) -> n.Object:
    scope, name = expressions.scope, tree.name
    (role,), storage = words(tree.role), "".join(words(tree.storage)) or None
    if tree.external:
        storage = storage or "texture"
    element = _element(scope, tree.element)
    clear = None
    if tree.initial:
        clear = _clear_value(scope, expressions.resolve(tree.initial), element, role)
    size = tuple(constancy.size(scope, size) for size in up_to_three(expressions, tree.sizes, name))
    stored = element.stored(half=options.half)
    is_narrow_float = stored.is_narrow and stored.type.base == "float"
    precision = "mediump" if options.mediump and is_narrow_float else "highp"
    object_ = n.Object(
        str(name), role, storage, stored, size, clear, name.span, stored != element, precision
    )
    if role == "inout":
        object_ = replace(object_, clear=None, start=clear)
    if tree.external:
        object_ = replace(object_, is_external=True)
        interpolation.check_external(scope, object_, tree.external)
    records.check_object(scope, object_)
    return object_


def _element(scope: Scope, word: Word) -> Element:
    if element := records.element_named(scope, word) or ELEMENTS.get(word):
        return element
    known = [*ELEMENTS, *(struct.name for struct in scope.structs)]
    kinds = "use float, int, uint, a vector of them, a matrix, or a struct that is declared above"
    fix = interpolation.in_place_of_type(word) or foreign_names.in_place_of_element(word)
    fix = fix or suggestion(word, known, kinds)
    scope.error(f"'{word}' is not an element type", word.span, fix)
    return ELEMENTS["vec4"]


def up_to_three(expressions: Expressions, sizes: Tree, owner: Word) -> list[n.Expr]:
    """The sizes of an object or a grid."""
    if len(sizes.children) > 3:
        fix = "merge two of them, as in [W, H, D * N]"
        expressions.scope.error(f"'{owner}' has more than three sizes", owner.span, fix)
    return expressions.each(sizes)[:3]


def _clear_value(scope: Scope, value: n.Expr, element: Element, role: str) -> int | float:
    number, *others = flatten(evaluate(value))
    low, high = (0, 1) if element.channel == UNORM8 else element.channel.range
    is_bounded = element.type.is_integer or element.channel == UNORM8
    if role == "in":
        fix = "remove the value, or declare it `inout` to make it state"
        scope.error("an `in` object gets its values from the host", value.span, fix)
    elif number is None or any(other != number for other in others):
        scope.error("an object is cleared to one constant number", value.span, "write = 0")
    elif (is_bounded and not low <= number <= high) or (element.type.is_integer and number % 1):
        scope.error(f"{number} does not fit in a {element}", value.span)
    elif element.type.is_integer:
        return int(number)
    else:
        constancy.refuse_overflow(scope, value, cast(number, "float"))
        return float(number)
    return 0
