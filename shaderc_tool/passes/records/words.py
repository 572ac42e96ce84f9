"""Loads and stores values of any type in memory that is an array of vectors of words.

    a vec3 at word 2 of the vector `at`, of four words
    →   uvec4 a = m[at], b = m[at + 1]; return uintBitsToFloat(uvec3(a.zw, b.x));

What spans several vectors becomes a function, so that its position is computed once.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator, Sequence
from typing import NamedTuple

from shaderc_tool.ir import build
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.constants import zero
from shaderc_tool.ir.records import member_offsets
from shaderc_tool.ir.types import INT, VOID, Numeric, Struct, Type, words_of
from shaderc_tool.passes.records.parts import MOST_WORDS_SPELLED_OUT, times


class Address(NamedTuple):
    """Where a value starts."""

    vector: n.Expr
    lane: int = 0  # the word within that vector
    extra: tuple[n.Expr, ...] = ()  # whatever else the memory needs to be told

    def advanced(self, vectors: n.Expr) -> Address:
        return self._replace(vector=build.binary("+", self.vector, vectors))


class Words(ABC):
    """Memory of vectors, each of `width` words of the type `base`."""

    def __init__(self, name: str, base: str, width: int) -> None:
        self.name = name
        self.base = base
        self.width = width
        self.functions: dict[object, n.Function] = {}  # callees first

    @abstractmethod
    def vector(self, address: Address) -> n.Expr:
        """The whole vector there."""

    def store_in_vector(self, address: Address, pieces: Sequence[n.Expr]) -> n.Statement:
        """Stores scalars and vectors side by side, from the address's lane on."""
        words = _joined([reinterpreted(piece, self.base) for piece in pieces], self.base)
        return build.store(_lanes(self.vector(address), address.lane, words_of(words.type)), words)

    def load(self, type_: Type, address: Address) -> n.Expr:
        if self._is_in_one_vector(type_, address):
            assert isinstance(type_, Numeric)
            words = _lanes(self.vector(address), address.lane, type_.rows)
            return reinterpreted(words, type_.base)
        return self.call(("load", type_), type_, address, [], lambda at: self._loader(type_, at))

    def store(self, address: Address, value: n.Expr) -> n.Statement:
        if self._is_in_one_vector(value.type, address):
            return self.store_in_vector(address, [value])
        return n.Invoke(self.call(("store", value.type), VOID, address, [value], self._storer))

    def call(
        self,
        purpose: tuple[str, Type],
        result: Type,
        address: Address,
        values: Sequence[n.Expr],
        body: Callable[..., Sequence[n.Statement]],
    ) -> n.Call:
        """Calls the function for this verb and type. `body` is given its address and values."""
        verb, type_ = purpose
        if (key := (purpose, address.lane)) not in self.functions:
            at = build.local("at", INT)
            extra = [build.local("known", each.type) for each in address.extra]
            given = [build.local("value", type_) for _ in values]
            inner = Address(build.expr(at), address.lane, tuple(map(build.expr, extra)))
            statements = tuple(body(inner, *map(build.expr, given)))
            symbol = n.Symbol(f"{self.name}_{verb}_{type_}", n.Kind.FUNCTION, result)
            self.functions[key] = n.Function(symbol, (at, *extra, *given), statements)
        return build.call(self.functions[key].symbol, address.vector, *address.extra, *values)

    def _is_in_one_vector(self, type_: Type, address: Address) -> bool:
        return _is_scalar_or_vector(type_) and address.lane + words_of(type_) <= self.width

    def _after(self, address: Address, words: int) -> Address:
        vectors, lane = divmod(address.lane + words, self.width)
        return address._replace(vector=build.plus(address.vector, vectors), lane=lane)

    def _loader(self, type_: Type, address: Address) -> list[n.Statement]:
        body: list[n.Statement] = []
        if words_of(type_) > MOST_WORDS_SPELLED_OUT:
            body.append(n.Declare(variable := build.local("value", type_)))
            value = build.expr(variable)
            body += self._for_each_part(
                value, address, lambda at, part: build.store(part, self.load(part.type, at))
            )
        else:
            value = self.load_vectors(type_, address, body)
        return [*body, n.Jump("return", value)]

    def load_vectors(
        self,
        type_: Type,
        address: Address,
        before: list[n.Statement],
        only: Collection[int] | None = None,
    ) -> n.Expr:
        """The value there, from a load of each vector. Those that are not wanted count as 0."""
        vectors = []
        for at, _ in enumerate(self._runs(address.lane, words_of(type_))):
            load = self.vector(self._after(address, at * self.width))
            is_wanted = only is None or at in only
            vectors.append(build.saved("words", load, before) if is_wanted else zero(load.type))
        return self._assembled(type_, vectors, address.lane)

    def _assembled(self, type_: Type, vectors: Sequence[n.Expr], start: int) -> n.Expr:
        """The value whose words are those of the vectors, from `start` on."""
        if not _is_scalar_or_vector(type_):
            parts = (self._assembled(part, vectors, start + at) for at, part in _layout(type_))
            return build.construct(type_, *parts)
        assert isinstance(type_, Numeric)
        runs = self._runs(start, type_.rows)
        pieces = [_lanes(vectors[at // self.width], at % self.width, count) for at, count in runs]
        return reinterpreted(_joined(pieces, self.base), type_.base)

    def _storer(self, address: Address, value: n.Expr) -> list[n.Statement]:
        if words_of(value.type) > MOST_WORDS_SPELLED_OUT:
            return self._for_each_part(value, address, self.store)
        return self.store_vectors(address, value)

    def store_vectors(self, address: Address, value: n.Expr) -> list[n.Statement]:
        """One store for each vector that the value, a variable, reaches into."""
        return [
            self.store_in_vector(self._after(address, max(at * self.width - address.lane, 0)), each)
            for at, each in enumerate(self._pieces(value, address.lane))
        ]

    def _pieces(self, value: n.Expr, start: int) -> list[list[n.Expr]]:
        """What goes into each vector, if the value starts at this lane of the first."""
        pieces: dict[int, list[n.Expr]] = {}
        for leaf in _scalars_and_vectors(value):
            for at, count in self._runs(start, words_of(leaf.type)):
                pieces.setdefault(at // self.width, []).append(_lanes(leaf, at - start, count))
            start += words_of(leaf.type)
        return list(pieces.values())

    def _runs(self, start: int, count: int) -> Iterator[tuple[int, int]]:
        """These words, cut where a vector ends: each run's start and length."""
        end = start + count
        while start < end:
            length = min(end - start, self.width - start % self.width)
            yield start, length
            start += length

    def _for_each_part(
        self, value: n.Expr, address: Address, copy: Callable[[Address, n.Expr], n.Statement]
    ) -> list[n.Statement]:
        if isinstance(value.type, Struct):
            members = member_offsets(value.type).items()
            return [copy(self._after(address, at), build.field(value, m)) for m, at in members]

        def copy_item(counter: n.Expr) -> n.Statement:
            item = build.index(value, counter)
            step = times(counter, words_of(item.type) // self.width)
            return copy(address.advanced(step), item)

        return [loop_over(value.type, copy_item)]


def loop_over(array: Type, body: Callable[[n.Expr], n.Statement]) -> n.Loop:
    """In the general form, which is all that the checks' passes take."""
    counter, end = build.local("i", INT), build.expr(build.part_count(array) or 0)
    statement = body(build.expr(counter))
    return build.as_loop(n.For(counter, build.expr(0), end, build.expr(1), (statement,)))


def reinterpreted(value: n.Expr, base: str) -> n.Expr:
    """The same bits, in a scalar or a vector of another type. A bool is true unless it is 0."""
    assert isinstance(value.type, Numeric)
    source = value.type.base
    if source == base:
        return value
    if source == "float":
        return build.builtin(f"floatBitsTo{base.title()}", value)
    if base == "float":
        return build.builtin(f"{source}BitsToFloat", value)
    return build.convert(build.in_full(value), value.type._replace(base=base))


def _is_scalar_or_vector(type_: Type) -> bool:
    return isinstance(type_, Numeric) and not type_.is_matrix


def _layout(type_: Type) -> list[tuple[int, Type]]:
    """The offset and the type of each member, item or column."""
    if isinstance(type_, Struct):
        return [(at, type_.members[name].type) for name, at in member_offsets(type_).items()]
    part = build.part_type(type_)
    return [(at * words_of(part), part) for at in range(build.part_count(type_) or 0)]


def _scalars_and_vectors(value: n.Expr) -> Iterator[n.Expr]:
    if isinstance(value.type, Struct):
        for name in value.type.members:
            yield from _scalars_and_vectors(build.field(value, name))
    elif _is_scalar_or_vector(value.type):
        yield value
    else:
        for at in range(build.part_count(value.type) or 0):
            yield from _scalars_and_vectors(build.index(value, at))


def _lanes(vector: n.Expr, first: int, count: int) -> n.Expr:
    if count == words_of(vector.type):
        return vector
    return build.field(vector, "xyzw"[first : first + count])


def _joined(pieces: Sequence[n.Expr], base: str) -> n.Expr:
    if len(pieces) == 1:
        return pieces[0]
    return build.construct(Numeric(base, sum(words_of(each.type) for each in pieces)), *pieces)
