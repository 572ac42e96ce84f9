"""Finds the words that an expression such as `$ps[i].trail[k].xy$` denotes in its record."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from math import gcd
from typing import Any, NamedTuple

from shaderc_tool.analysis.effects import own_effects
from shaderc_tool.diagnostics.source import Span
from shaderc_tool.ir import build
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.constants import evaluate
from shaderc_tool.ir.places import place_of, root_of
from shaderc_tool.ir.records import member_offsets
from shaderc_tool.ir.types import INT, Array, Numeric, Struct, Type, words_of

MOST_WORDS_SPELLED_OUT = 64  # a longer array is copied by a loop


class Subscript(NamedTuple):
    """One that is known only at run time."""

    value: n.Expr
    stride: int  # in words
    end: int  # it must stay below this
    span: Span | None


class Part(NamedTuple):
    """Adjacent words of a cell or a parameter, from `offset + sum(value * stride)` on."""

    root: n.Expr
    type: Type
    offset: int = 0
    subscripts: tuple[Subscript, ...] = ()
    path: tuple[str, ...] = ()  # the members that lead to it

    @property
    def words(self) -> range:
        """Where it has no subscripts."""
        return range(self.offset, self.offset + words_of(self.type))

    @property
    def step(self) -> int:
        """Divides the words by which its accesses move at run time; 0 if they never do."""
        return gcd(*(each.stride for each in self.subscripts), *_loop_strides(self.type))

    def start(self, width: int, *before: n.Expr) -> n.Expr:
        """The vector of `width` words in which it starts, counted on from the sum of `before`."""
        terms = [*before, *(times(each.value, each.stride // width) for each in self.subscripts)]
        return build.plus(build.chain("+", terms or [0]), self.offset // width)

    def with_subscripts(self, change: Callable[[Subscript], n.Expr]) -> Part:
        changed = (each._replace(value=change(each)) for each in self.subscripts)
        return self._replace(subscripts=tuple(changed))


def times(value: n.Expr, factor: int) -> n.Expr:
    value = build.in_full(value)
    return value if factor == 1 else build.binary("*", factor, value)


def records_in(code: n.Statement) -> list[n.Object]:
    """The objects of structs or matrices that it touches."""
    touched = (place for place in own_effects(code).touches if isinstance(place, n.Object))
    return sorted((each for each in touched if each.element.record), key=lambda each: each.name)


def is_in_record_cell(node: Any) -> bool:
    root = root_of(node)
    return isinstance(root, n.Access) and root.object.element.record is not None


def parts_of(node: n.Expr) -> list[Part]:
    """One part; or one for each component, where a swizzle such as `.zx` scatters them."""
    if not isinstance(node, n.Index | n.Field):
        return [Part(node, node.type)]
    outer = node.base.type
    if isinstance(outer, Numeric) and not outer.is_matrix:
        return _components(node, Numeric(outer.base))
    (whole,) = parts_of(node.base)
    if isinstance(node, n.Index):
        return [_item(whole, node.type, node.index, node.span)]
    assert isinstance(outer, Struct)
    offset = whole.offset + member_offsets(outer)[node.name]
    return [whole._replace(type=node.type, offset=offset, path=(*whole.path, node.name))]


def parts_used(code: n.Node, object_: n.Object) -> Iterator[Part]:
    pending = [code]
    while pending:
        node = pending.pop()
        if isinstance(node, n.Field) and node.name == build.LENGTH:
            continue
        if isinstance(node, n.Expr) and place_of(node) is object_:
            for part in parts_of(node):
                yield part
                pending += [*part.root.children, *(each.value for each in part.subscripts)]
        else:
            pending += node.children


def _item(whole: Part, type_: Type, subscript: n.Expr, span: Span | None) -> Part:
    stride, count = words_of(type_), build.part_count(whole.type) or 1
    if (known := evaluate(subscript)) is not None and 0 <= known < count:
        return whole._replace(type=type_, offset=whole.offset + known * stride)
    added = Subscript(build.convert(subscript, INT), stride, count, span)
    return whole._replace(type=type_, subscripts=(*whole.subscripts, added))


def _components(node: n.Expr, scalar: Numeric) -> list[Part]:
    pairs = build.components(node)
    (vector,) = parts_of(pairs[0][0])
    parts = [_item(vector, scalar, position, node.span) for _, position in pairs]
    are_adjacent = all(part.offset == parts[0].offset + at for at, part in enumerate(parts))
    return [parts[0]._replace(type=node.type)] if are_adjacent else parts


def _loop_strides(type_: Type) -> Iterator[int]:
    if words_of(type_) <= MOST_WORDS_SPELLED_OUT:
        return
    if isinstance(type_, Array):
        yield words_of(type_.element)
        yield from _loop_strides(type_.element)
    elif isinstance(type_, Struct):
        for member in type_.members.values():
            yield from _loop_strides(member.type)
