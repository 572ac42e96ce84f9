"""The rules for `texture($src$, uv)`, and for the `wrap` and `external` of an object."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Any

from shaderc_tool.diagnostics.errors import counted, suggestion
from shaderc_tool.front import accesses
from shaderc_tool.front.parse import Tree, Word
from shaderc_tool.front.scope import Scope
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.elements import Element
from shaderc_tool.ir.types import UNKNOWN, Numeric

WRAPS = ("clamp", "repeat", "mirror", "zero")  # the default first
_IMAGE_FUNCTIONS = ("imageLoad", "imageStore", "imageSize")


def is_texture_function(name: str) -> bool:
    return name.startswith(("texture", "texelFetch")) or name in _IMAGE_FUNCTIONS


def interpolated(scope: Scope, word: Word, object_: n.Object, others: Sequence[n.Expr]) -> n.Expr:
    """`word` names the function, and `others` are the arguments after the object."""
    name, type_, span = object_.name, object_.element.type, word.span
    if word != "texture":
        fix = f"write `texture(${name}$, uv)`, {accesses.example(object_)} or ${name}_w$"
        return scope.error(f"an object has no {word}()", span, fix)
    if len(others) != 1:
        message = "texture() takes an object and its coordinates, with no level or offset"
        return scope.error(message, span, f"write `texture(${name}$, uv)`")
    if not _holds_floats(object_.element):
        message = f"texture() blends floats and their vectors, and '{name}' holds {object_.element}"
        return scope.error(message, span, "declare it with a float, fp16 or unorm8 element")
    (given,), due = others, Numeric("float", len(object_.size))
    # Desktop GLSL would convert integers, but those are surely meant as a cell's index.
    if given.type not in (due, UNKNOWN):
        return scope.error(
            f"'{name}' has {counted(due.rows, 'size')}, so texture() takes a {due},"
            f" not a {given.type}",
            given.span,
            f"give a {due} from 0 to 1: a cell's centre is (index + 0.5) / size",
        )
    wrap = scope.wraps.get(object_, WRAPS[0])
    return n.Interpolate(object_, given, wrap, type=type_, precision=object_.precision, span=span)


def declare_wrap(scope: Scope, object_: n.Object, name: Word, wrap: Tree | None) -> None:
    """The mode holds for this file's reads alone, even if the object is a caller's."""
    word: Any = wrap.children[0] if wrap else WRAPS[0]
    if word not in WRAPS:
        hint = suggestion(word, WRAPS, "write clamp, repeat, mirror or zero")
        scope.error(f"'{word}' is not a wrap mode", word.span, hint)
    elif (other := scope.wraps.setdefault(object_, str(word))) != word:
        message = f"'{name}' wraps by {word}, but its object is also given for one with {other}"
        scope.error(message, name.span, "use two objects")


def check_external(scope: Scope, object_: n.Object, keyword: Word) -> None:
    """An external texture is a picture that shaders can only sample."""
    element = object_.element
    if object_.role != "in":
        problem = f"is read-only, and '{object_.name}' is declared `{object_.role}`"
    elif object_.storage == "buffer":
        problem = "cannot be a buffer"
    elif len(object_.size) != 2:
        problem = f"has two sizes, and '{object_.name}' has {len(object_.size)}"
    elif not _holds_floats(element) or element.components == 3:
        problem = f"cannot hold {element}"
    else:
        return
    fix = f"declare it as `in external unorm8vec4 {object_.name}[W, H];`, or remove `external`"
    scope.error(f"an external texture {problem}", keyword.span, fix)


def _holds_floats(element: Element) -> bool:
    return element.channel.base == "float" and not element.record


def in_place_of_type(name: str) -> str | None:
    """The fix for one of GLSL's sampler and image types; None for any other name."""
    if name == "samplerExternalOES":
        return "declare the frame as `in external unorm8vec4 camera[W, H];`"
    if re.fullmatch(r"[iu]?(sampler|image)([123]D|Cube|Buffer)\w*", name):
        return "declare an object as `in texture vec4 src[W, H];`, or a parameter as `object src`"
    return None
