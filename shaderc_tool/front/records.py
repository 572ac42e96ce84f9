"""The rules for structs and matrices as elements, and for structs as parameters."""

from __future__ import annotations

from shaderc_tool.front.parse import Word
from shaderc_tool.front.scope import Scope
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.elements import Element, record_element
from shaderc_tool.ir.records import bytes_of, leaves, structs_in
from shaderc_tool.ir.types import BUILTIN_TYPES, UNKNOWN, Numeric, Struct, Type, dimensions

MAX_BYTES = 1 << 20  # of one cell or parameter
_IN_CELLS = ("float", "int", "uint")
_IN_PARAMETERS = (*_IN_CELLS, "bool")


def element_named(scope: Scope, word: Word) -> Element | None:
    """None unless the word is a struct or a matrix of floats."""
    type_ = scope.names.get(word) or BUILTIN_TYPES.get(word)
    if isinstance(type_, Struct):
        _check_layout(scope, type_, word, _IN_CELLS, "an object")
        return record_element(type_)
    if isinstance(type_, Numeric) and type_.is_matrix and type_.base == "float":
        return record_element(type_)
    return None


def check_object(scope: Scope, object_: n.Object) -> None:
    name, element = object_.name, object_.element
    if element.record and object_.storage == "texture":
        message = f"no texture holds a {element}, so '{name}' cannot be one"
        scope.error(message, object_.span, "remove `texture`")
    if element.record and (object_.clear or object_.start):
        message = f"'{name}' holds a {element}, which can only be cleared to zeros"
        scope.error(message, object_.span, "write = 0")


def check_parameter(scope: Scope, type_: Type, name: Word) -> None:
    _check_layout(scope, type_, name, _IN_PARAMETERS, "a parameter")


def _check_layout(
    scope: Scope, type_: Type, word: Word, bases: tuple[str, ...], holder: str
) -> None:
    for path, item in leaves(type_):
        if item != UNKNOWN and not (isinstance(item, Numeric) and item.base in bases):
            message = (
                f"{holder} cannot hold a {type_}, as its member '{'.'.join(path)}' is a {item}"
            )
            scope.error(message, word.span, "make the member a float, an int or a uint")
            return
    members = (inner for each in structs_in(type_) for inner, _ in each.members.values())
    lengths = (length for each in (type_, *members) for length in dimensions(each)[1])
    if not all(isinstance(length, int) for length in lengths):
        scope.error(f"{holder} cannot hold a {type_}, as an array's length is open", word.span)
    elif (size := bytes_of(type_)) > MAX_BYTES:
        message = f"a {type_} has {size:,} bytes, over the limit of {MAX_BYTES:,} for {holder}"
        scope.error(message, word.span, "make its long array an object of its own")
