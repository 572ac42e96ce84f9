"""Sees a buffer of halves as one of words, so that up to eight take one load and no conversion."""

from __future__ import annotations

from dataclasses import replace
from math import gcd
from typing import Any

from shaderc_tool.analysis.effects import touches_objects
from shaderc_tool.ir import build
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.elements import ELEMENTS, FLOAT16
from shaderc_tool.ir.types import INT, UINT, is_vector
from shaderc_tool.ir.walk import rewrite
from shaderc_tool.passes.context import Context
from shaderc_tool.passes.legalise.helpers import Helpers
from shaderc_tool.passes.normalise.specialise import formula
from shaderc_tool.passes.schedule.block_layout import multiple, quotient_and_rest
from shaderc_tool.passes.schedule.feed import at_most
from shaderc_tool.passes.schedule.groups import known_factor

STRIP = 8  # the halves in a uvec4, which is the widest load and the element of shared memory
PAIR = 2  # those in a word


def size_of(object_: n.Object, context: Context) -> tuple[n.Expr, ...]:
    return context.sizes.get(object_, object_.size)


def within_object(access: n.Access, context: Context) -> n.Access:
    """The same cell if it exists, and else some other."""
    size = size_of(access.object, context)
    last = formula(build.plus(build.chain("*", size), -1), {})
    return replace(access, indices=(at_most(build.linear_index(access, size), last),))


def is_buffer_of_halves(object_: n.Object, context: Context) -> bool:
    return object_.element.channel == FLOAT16 and object_ not in context.textures


def first_half_of(access: n.Access, context: Context) -> n.Expr:
    position = build.linear_index(access, size_of(access.object, context))
    return build.binary("*", position, access.object.element.components)


def _halves_in(object_: n.Object, context: Context) -> n.Expr:
    return build.chain("*", (*size_of(object_, context), object_.element.components))


def widest_load(object_: n.Object, context: Context) -> int:
    """In halves. A buffer ends with a whole word, but not with a whole vector."""
    return max(gcd(known_factor(_halves_in(object_, context)), STRIP), PAIR)


class HalfViews:
    def __init__(self, widths: dict[n.Object, int], context: Context) -> None:
        """For each buffer that the kernel only reads, the halves in a load."""
        self.widths = widths
        self.context = context
        self._views = {object_: self._view(object_) for object_ in widths}

    def _view(self, object_: n.Object) -> n.Object:
        width = self.widths[object_]
        length = formula(build.ceil_div(_halves_in(object_, self.context), width), {})
        element = ELEMENTS["uint"]._replace(components=width // PAIR)
        return replace(object_, element=element, size=(length,), precision="highp", view_of=object_)

    def load(self, object_: n.Object, index: n.Expr, *, may_stray: bool) -> n.Access:
        access = build.access(self._views[object_], index)
        return within_object(access, self.context) if may_stray else access

    def applied_to(self, kernel: n.Kernel) -> n.Kernel:
        """A shader declares an object in one way, so its other loads go through the view too."""
        helpers = Helpers()

        def half(object_: n.Object, position: n.Expr) -> n.Expr:
            def body(at: n.Expr) -> n.Expr:
                index, place = quotient_and_rest(at, self.widths[object_])
                word_number, is_high = quotient_and_rest(place, PAIR)
                word: n.Expr = self.load(object_, index, may_stray=False)
                if is_vector(word.type):
                    word = build.index(word, word_number)
                bits = build.binary(">>", word, build.convert(multiple(is_high, 16), UINT))
                return unpacked(bits, 0)

            like = replace(build.expr(0.0), precision="highp")
            return helpers.call(f"{object_.name}_half", {"at": position}, body, like=like)

        def change(node: Any) -> Any:
            if not (isinstance(node, n.Access) and node.object in self._views):
                return node
            first = build.convert(first_half_of(node, self.context), INT)
            if node.only_if:
                first = build.select(node.only_if, first, 0)
            places = range(node.object.element.components)
            parts = [half(node.object, build.plus(first, place)) for place in places]
            return build.construct(node.type, *parts) if parts[1:] else parts[0]

        return helpers.added_to(rewrite(kernel, change, only_in=touches_objects))


def unpacked(word: n.Expr, place: int) -> n.Expr:
    return build.component(build.builtin("unpackHalf2x16", word), place)
