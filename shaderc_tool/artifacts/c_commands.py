"""A plan's commands as the rows that `gpushade_next` walks, in templates/c/walk.h.j2."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from itertools import count

from shaderc_tool.artifacts.c_text import Row
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.intrinsics import COUNTERS
from shaderc_tool.plan.commands import Command, Dispatch, Repeat, Restore, Swap


class CommandRows:
    def __init__(self, steps: Iterable[Command], object_indices: Mapping[str, int]) -> None:
        self.rows: list[Row] = []
        self.counts: dict[int, n.Expr] = {}  # by the row that starts the repeat
        self._objects = object_indices
        self._dispatch_indices = count()
        self._add_all(steps)

    def _add(self, verb: str, first: int, second: int = 0) -> None:
        self.rows.append({"verb": f"GPUSHADE_{verb}", "first": first, "second": second})

    def _add_all(self, commands: Iterable[Command]) -> None:
        for command in commands:
            match command:
                case Dispatch():
                    self._add("DISPATCH", next(self._dispatch_indices))
                case Repeat(counter, rounds, body):
                    start, depth = len(self.rows), COUNTERS.index(counter)
                    self.counts[start] = rounds
                    self._add("REPEAT", depth)
                    self._add_all(body)
                    self.rows[start] = {**self.rows[start], "second": len(self.rows)}
                    self._add("END_REPEAT", depth, start)
                case Swap(first, second):
                    self._add("SWAP", self._objects[first.name], self._objects[second.name])
                case Restore(kept, spare):
                    for resource in kept:
                        self._add(
                            "RESTORE", self._objects[resource.name], self._objects[spare.name]
                        )
