"""Holds a record in a variable while a run of statements works on its fields.

    $ps[i].pos += $ps[i].vel$$; $ps[i].life -= dt$;
    →   Particle p = (two loads); p.pos += p.vel; p.life -= dt; (one store)

Each vector of words is then loaded and stored once, and whole. Drivers do not merge them.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any

from shaderc_tool.analysis.effects import EffectsWithCalls, effects_in, own_effects
from shaderc_tool.ir import build
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.places import place_of
from shaderc_tool.ir.types import REDUCED, has_qualified_member, words_of
from shaderc_tool.ir.walk import is_same, map_bodies, rewrite, statements, with_own_bodies
from shaderc_tool.passes.records.buffer_words import BufferWords
from shaderc_tool.passes.records.parts import MOST_WORDS_SPELLED_OUT, Part, parts_of, parts_used
from shaderc_tool.passes.records.words import Address


def hold_cells(kernel: n.Kernel, words: BufferWords) -> n.Kernel:
    object_, effects = words.object, effects_in(kernel)
    type_ = object_.element.cell_type
    # A `mediump` member would come back from the variable with fewer bits.
    if words_of(type_) > MOST_WORDS_SPELLED_OUT or has_qualified_member(type_, REDUCED):
        return kernel

    def changed(body: n.Body) -> n.Body:
        output: list[n.Statement] = []
        at = 0
        while at < len(body):
            statement, run = body[at], None
            if object_ in own_effects(statement).touches:
                if cell := next(_surely_accessed(statement, object_), None):
                    run = _Run(cell, words, effects)
                    run.take(body[at:])
                statement = with_own_bodies(statement, changed)
            if run and run.pays():
                output += run.held()
                at += len(run.statements)
            else:
                output.append(statement)
                at += 1
        return tuple(output)

    return map_bodies(kernel, lambda body, _: changed(body))


def _surely_accessed(node: n.Node, object_: n.Object) -> Iterator[n.Access]:
    """The cells that it touches whatever its conditions are, which are therefore safe to load."""
    if isinstance(node, n.Access) and node.object is object_ and not node.only_if:
        yield node
    match node:
        case n.If(first) | n.Select(first) | n.Binary("&&" | "||", first):
            yield from _surely_accessed(first, object_)
        case n.Expr() | n.Declare() | n.Assign():
            for child in node.children:
                yield from _surely_accessed(child, object_)


class _Run:
    """Statements in a row that touch one cell of the object, and no other."""

    def __init__(self, cell: n.Access, words: BufferWords, effects: EffectsWithCalls) -> None:
        self.cell, self.words, self.effects = cell, words, effects
        self.index_reads = effects.of(*cell.indices).reads
        self.statements: list[n.Statement] = []
        self.written: set[int] = set()  # the words that are sure to be
        self.read: set[int] = set()  # those that may be before that
        self.accesses = 0  # to vectors, as the statements stand

    def _vectors(self, words: Iterable[int]) -> set[int]:
        return {word // self.words.width for word in words}

    def take(self, following: n.Body) -> None:
        """As many as it can, up to the last that touches the cell."""
        for at, statement in enumerate(following):
            parts = list(parts_used(statement, self.cell.object))
            if not self._can_take(statement, parts):
                return
            if parts:
                self.statements += following[len(self.statements) : at + 1]
                self._note(statement, parts)

    def _can_take(self, statement: n.Statement, parts: list[Part]) -> bool:
        object_, effects = self.cell.object, self.effects.of(statement)
        callees = (self.effects.of_function[each] for each in own_effects(statement).callees)
        if effects.is_opaque or effects.jumps or any(object_ in each.touches for each in callees):
            return False
        if object_ in self.index_reads or not effects.writes.isdisjoint(self.index_reads):
            return False
        if any(part.subscripts or not is_same(part.root, self.cell) for part in parts):
            return False
        # A write under a condition must not make a store that would otherwise be rare.
        inner = (each for each in statements(statement) if each is not statement)
        words = (word for each in inner for word in self._assigned_by(each))
        return self._vectors(words) <= self._vectors(self.written)

    def _assigned_by(self, statement: n.Statement) -> list[int]:
        if isinstance(statement, n.Assign) and place_of(statement.target) is self.cell.object:
            return [word for part in parts_of(statement.target) for word in part.words]
        return []

    def _note(self, statement: n.Statement, parts: list[Part]) -> None:
        assigned = self._assigned_by(statement)
        if assigned and isinstance(statement, n.Assign):
            parts = list(parts_used(build.new_value(statement), self.cell.object))
        for part in parts:
            self.read |= set(part.words) - self.written
            self.accesses += len(self._vectors(part.words))
        self.written.update(assigned)
        self.accesses += len(self._vectors(assigned))

    def _loaded(self) -> set[int]:
        """The vectors that are read, and those that are only partly overwritten."""
        kept = set(range(words_of(self.cell.type))) - self.written
        return self._vectors(self.read) | (self._vectors(self.written) & self._vectors(kept))

    def pays(self) -> bool:
        return len(self._loaded()) + len(self._vectors(self.written)) < self.accesses

    def held(self) -> list[n.Statement]:
        output: list[n.Statement] = []
        address = Address(build.saved("at", self.words.start_of(self.cell), output))
        value = self.words.load_vectors(self.cell.type, address, output, self._loaded())
        variable = build.saved(f"{self.cell.object.name}_cell", value, output)

        def change(node: Any) -> Any:
            is_cell = isinstance(node, n.Access) and node.object is self.cell.object
            return variable if is_cell else node

        output += (rewrite(statement, change) for statement in self.statements)
        stores = self.words.store_vectors(address, variable)
        return [*output, *(stores[at] for at in sorted(self._vectors(self.written)))]
