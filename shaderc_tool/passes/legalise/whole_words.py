"""Accesses narrow cells that share words a word at a time, which needs no atomics.

    $o[4 * i] = a$; … $o[4 * i + 3] = d$;   →   $o[i] = uvec4(a, b, c, d)$;

Stores that may not all run, or may not start on a word, are tested at run time, and keep their
atomics for when that fails. The pass sees the buffer as one of vectors that each fill a word.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

from shaderc_tool.analysis.effects import effects_in, is_speculable, own_effects
from shaderc_tool.analysis.indices import indices_in
from shaderc_tool.analysis.numbering import Polynomial, base_and_offset
from shaderc_tool.ir import build
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.constants import to_expr, zero
from shaderc_tool.ir.types import BOOL, INT, UINT
from shaderc_tool.ir.walk import (
    map_body,
    replaced,
    rewrite_statements,
    statements,
    walk,
)
from shaderc_tool.passes.context import Context
from shaderc_tool.passes.normalise.specialise import formula


def access_whole_words(kernel: n.Kernel, context: Context) -> n.Kernel:
    """For whole cells."""
    effects = own_effects(kernel)
    objects = [place for place in effects.touches if isinstance(place, n.Object)]
    for object_ in sorted(objects, key=lambda each: each.name):
        if object_.element.shares_words and object_.declared not in context.textures:
            words = _Words(kernel, object_, context.sizes.get(object_, object_.size))
            kernel = words.in_each_body(
                _joined_stores if object_ in effects.writes else _shared_loads
            )
    return kernel


class _Position(NamedTuple):
    """Of a cell in its buffer. Two with the same base lie a known distance apart."""

    base: Polynomial
    offset: int


class _Words:
    """One buffer of a kernel, as words. A run is the fewest cells that fill whole words."""

    def __init__(self, kernel: n.Kernel, object_: n.Object, size: tuple[n.Expr, ...]) -> None:
        self.kernel = kernel
        self.object = object_
        self.size = size
        element = object_.element
        self.run_length = element.cells_per_run
        self.components = element.components
        self.per_word = 4 // element.channel.bytes  # components
        self.count = formula(build.chain("*", size), {})
        word = element._replace(components=self.per_word)
        self.view = replace(object_, element=word, size=(self.count,), view_of=object_.declared)

    def in_each_body(self, change: Callable[[n.Body, _Words], n.Body]) -> n.Kernel:
        """Inner bodies come first. The head of a loop and a switch have no room for variables."""

        def visit(node: n.Statement) -> n.Statement:
            if isinstance(node, n.Switch) or self.object not in own_effects(node).touches:
                return node
            bodies = [name for name in node.parts if name in ("body", "then", "otherwise")]
            changed: dict[str, Any] = {name: change(getattr(node, name), self) for name in bodies}
            return replace(node, **changed) if changed else node

        return rewrite_statements(self.kernel, visit)

    def cells_in(self, root: n.Node) -> list[n.Access]:
        return [c for c in walk(root) if isinstance(c, n.Access) and c.object is self.object]

    def index(self, cell: n.Access) -> n.Expr:
        match cell.indices:
            case [n.Construct(parts)] if [part.type for part in parts] == [INT] * len(self.size):
                cell = replace(cell, indices=parts)  # which prints more plainly
        return build.linear_index(cell, self.size)

    def position(self, cell: n.Access) -> _Position:
        form = indices_in(self.kernel).numbering.form(self.index(cell))
        return _Position(*base_and_offset(form[0]))

    def starts_a_word(self, base: Polynomial) -> bool:
        return all(factor % self.run_length == 0 for _, factor in base)

    def first_component(self, index: n.Expr) -> n.Expr:
        """Unsigned, since a buffer may have more components than an `int` counts."""
        first = build.convert(index, UINT)
        if self.components == 1:
            return first
        return build.binary("*", first, to_expr(self.components, UINT))

    def word_of(self, component: n.Expr) -> n.Expr:
        return build.convert(build.binary("/", component, to_expr(self.per_word, UINT)), INT)

    def components_of(self, cell: n.Expr) -> list[n.Expr]:
        if self.components == 1:
            return [cell]
        return [build.component(cell, at) for at in range(self.components)]


# Loads


def _shared_loads(body: n.Body, words: _Words) -> n.Body:
    """For a buffer that the kernel only reads, and cells whose places in their words are known."""

    def movable_loads(statement: n.Statement) -> Iterator[tuple[n.Access, _Position]]:
        if isinstance(statement, n.Declare | n.Assign):
            for cell in words.cells_in(statement):
                position = words.position(cell)
                if words.starts_a_word(position.base) and is_speculable(words.index(cell)):
                    yield cell, position

    def lanes_of(offset: int) -> list[tuple[int, int]]:
        """Each component's word, counted from the base, and its place in that."""
        first = offset * words.components
        return [divmod(first + at, words.per_word) for at in range(words.components)]

    offsets: dict[Polynomial, set[int]] = defaultdict(set)
    for statement in body:
        for _, (base, offset) in movable_loads(statement):
            offsets[base].add(offset)
    sharing = {
        base
        for base, cells in offsets.items()
        if len({word for offset in cells for word, _ in lanes_of(offset)}) < len(cells)
    }
    output: list[n.Statement] = []
    loaded: dict[tuple[Polynomial, int], n.Expr] = {}

    def from_words(cell: n.Access, position: _Position) -> n.Expr:
        parts = []
        for at, (word, lane) in enumerate(lanes_of(position.offset)):
            if (key := (position.base, word)) not in loaded:
                load = _word_within_buffer(cell, at, words)
                loaded[key] = build.saved(f"{words.object.name}_word", load, output)
            parts.append(build.component(loaded[key], lane))
        return build.construct(cell.type, *parts) if len(parts) > 1 else parts[0]

    for statement in body:
        loads = movable_loads(statement) if sharing else ()
        values = {cell: from_words(cell, at) for cell, at in loads if at.base in sharing}
        output.append(replaced(statement, values) if values else statement)
    return tuple(output)


def _word_within_buffer(cell: n.Access, component: int, words: _Words) -> n.Expr:
    """It is loaded for other cells too, and so also where this one lies outside."""
    wanted = words.first_component(words.index(cell))
    if component:
        wanted = build.binary("+", wanted, to_expr(component, UINT))
    last = formula(build.binary("-", words.first_component(words.count), to_expr(1, UINT)), {})
    within = build.builtin("min", wanted, last)
    return build.access(words.view, words.word_of(within), span=cell.span)


# Stores


class _Store(NamedTuple):
    statement: n.Assign
    cell: n.Access
    position: _Position
    within: int  # the place in the body of the statement that is it, or holds it


def _joined_stores(body: n.Body, words: _Words) -> n.Body:
    """Each store of a run only sets variables, and the run is written after the last of them."""
    runs = [run for stores in _stretches(body, words) for run in _runs(stores, body, words)]
    held = {store: hold for run in runs for store, hold in run.holds.items()}
    output: list[n.Statement] = []
    for place, statement in enumerate(body):
        holds = {s.statement: hold for s, hold in held.items() if s.within == place}
        output += (each for run in runs if run.first == place for each in run.declarations)
        output += map_body([statement], partial(replaced, new=holds)) if holds else [statement]
        output += (each for run in runs if run.last == place for each in run.written())
    return tuple(output)


def _stretches(body: n.Body, words: _Words) -> Iterator[list[_Store]]:
    """Stores with one base, between which nothing could tell that the earlier ones still wait."""
    waiting: list[_Store] = []
    for place, statement in enumerate(body):
        if (stores := _stores_in(statement, place, words)) is None:
            yield waiting
            waiting = []
            continue
        is_read = words.object in own_effects(statement).reads
        read = set(map(words.position, words.cells_in(statement))) if is_read else set()
        bases = {each.base for each in read} | {s.position.base for s in (*waiting, *stores)}
        if len(bases) > 1 or any(store.position in read for store in waiting):
            yield waiting
            waiting = []
        if _may_wait(stores, statement, words):
            waiting += stores
        else:
            yield waiting
            waiting = []
    yield waiting


def _stores_in(statement: n.Statement, place: int, words: _Words) -> list[_Store] | None:
    """None if no store can wait past the statement."""
    effects, own = effects_in(words.kernel).of(statement), own_effects(statement)
    calls = (effects_in(words.kernel).of_function[callee] for callee in own.callees)
    if effects.jumps or effects.is_opaque or any(words.object in call.touches for call in calls):
        return None
    if words.view in own.touches or (own.loops and words.object in own.touches):
        return None
    return [
        _Store(node, node.target, words.position(node.target), place)
        for node in statements(statement)
        if isinstance(node, n.Assign) and isinstance(node.target, n.Access)
        if node.target.object is words.object
    ]


def _may_wait(stores: list[_Store], statement: n.Statement, words: _Words) -> bool:
    """Whether the statement's own accesses have one base, and it loads nothing after a store."""
    if not stores:
        return True
    leaves = [each for each in statements(statement) if not isinstance(each, n.Block)]
    after = leaves[leaves.index(stores[0].statement) + 1 :]
    has_one_base = len({words.position(cell).base for cell in words.cells_in(statement)}) == 1
    return has_one_base and words.object not in own_effects(*after).reads


def _runs(stores: list[_Store], body: n.Body, words: _Words) -> Iterator[_Run]:
    """Where the base may lie anywhere in a word, the lowest cell is hoped to start one."""
    offsets = {store.position.offset for store in stores}
    for start in sorted(offsets):
        wanted = range(start, start + words.run_length)
        is_certain = words.starts_a_word(stores[0].position.base)
        if offsets.issuperset(wanted) and not (is_certain and start % words.run_length):
            offsets.difference_update(wanted)
            members = [store for store in stores if store.position.offset in wanted]
            yield _Run(members, start, body, words)


class _Run:
    """The variables that hold a run's stores until it is written."""

    def __init__(self, stores: list[_Store], start: int, body: n.Body, words: _Words) -> None:
        self.words = words
        self.first, self.last = stores[0].within, stores[-1].within
        self.is_aligned = words.starts_a_word(stores[0].position.base)
        cell, name, lanes = stores[0].cell, words.object.name, range(words.run_length)
        self.span = cell.span
        sure = [store for store in stores if store.statement is body[store.within]]
        unsure = set(lanes) - {store.position.offset - start for store in sure}
        self.index = build.local(f"{name}_at", INT)
        self.values = [build.local(f"{name}{lane}", cell.type, cell.precision) for lane in lanes]
        self.flags = {lane: build.local(f"has_{name}{lane}", BOOL) for lane in sorted(unsure)}
        variables = self.index, *self.values, *self.flags.values()
        self.declarations = [n.Declare(each, zero(each.type)) for each in variables]
        self.holds: dict[_Store, n.Body] = {}
        for store in stores:
            lane = store.position.offset - start
            hold = [build.store(self.values[lane], store.statement.value, span=self.span)]
            if lane in self.flags:
                hold.append(build.store(self.flags[lane], True))
            if not sure or store is sure[0]:
                hold.append(build.store(self.index, build.plus(words.index(store.cell), -lane)))
            self.holds[store] = tuple(hold)

    def written(self) -> n.Body:
        tests = list(map(build.expr, self.flags.values()))
        if not self.is_aligned:
            ragged = build.binary("&", self.index, self.words.run_length - 1)
            tests.append(build.binary("==", ragged, 0))
        if not tests:
            return self._as_words()
        return (n.If(build.chain("&&", tests), self._as_words(), tuple(self._as_cells())),)

    def _as_words(self) -> n.Body:
        words = self.words
        first = words.word_of(words.first_component(build.expr(self.index)))
        parts = [part for value in self.values for part in words.components_of(build.expr(value))]
        stores = []
        for number, start in enumerate(range(0, len(parts), words.per_word)):
            word = build.access(words.view, build.plus(first, number), span=self.span)
            value = build.construct(word.type, *parts[start : start + words.per_word])
            stores.append(build.store(word, value, span=self.span))
        return tuple(stores)

    def _as_cells(self) -> Iterator[n.Statement]:
        for lane, value in enumerate(self.values):
            cell = build.access(self.words.object, build.plus(build.expr(self.index), lane))
            store = build.store(cell, value, span=self.span)
            yield n.If(build.expr(self.flags[lane]), (store,)) if lane in self.flags else store
