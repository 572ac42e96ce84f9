"""Schedules once for many calls whose kernels differ only in their objects and floats.

x / 2.25,  x / 4.0,  …   →   x / blank, which is scheduled, and then filled in for each of them
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import cache
from typing import Any

from shaderc_tool.analysis.effects import without_unreached
from shaderc_tool.analysis.likeness import likeness_of
from shaderc_tool.compiler.scheduler import Scheduler
from shaderc_tool.compiler.twins import Twins
from shaderc_tool.compiler.workload import Scheduled
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.types import FLOAT
from shaderc_tool.ir.walk import rewrite, substitute
from shaderc_tool.passes.schedule import KernelSchedule

# Blanks leave some folding to the driver, which is not worth it for the time that fewer take.
_LEAST_KERNELS = 16


def _with_floats(kernel: n.Kernel, change: Callable[[n.Literal], n.Expr]) -> n.Kernel:
    def changed(node: Any) -> Any:
        return change(node) if isinstance(node, n.Literal) and type(node.value) is float else node

    return rewrite(kernel, changed)


def _without_named_floats(kernel: n.Kernel) -> n.Kernel:
    symbols = (each.symbol for each in kernel.globals if each.symbol.type == FLOAT)
    values = {s: s.constant for s in symbols if isinstance(s.constant, n.Literal)}
    return without_unreached(substitute(kernel, values)) if values else kernel


def _floats_of(kernel: n.Kernel) -> list[n.Literal]:
    found: list[n.Literal] = []

    def noted(literal: n.Literal) -> n.Literal:
        found.append(literal)
        return literal

    _with_floats(kernel, noted)
    return found


def _varying(rows: Iterable[Sequence[str]]) -> list[tuple[str, ...] | None]:
    """Each column, or None where all rows agree."""
    return [column if len(set(column)) > 1 else None for column in zip(*rows, strict=True)]


class Form:
    """The first of some kernels that are alike, with blanks for the floats in which they differ."""

    def __init__(self, kernels: Sequence[n.Kernel], twins: Twins) -> None:
        self._first, self._twins = kernels[0], twins
        plain = [_without_named_floats(kernel) for kernel in kernels]
        self._floats = dict(zip(kernels, map(_floats_of, plain), strict=True))
        columns = _varying([repr(each.value) for each in row] for row in self._floats.values())
        # Floats that are equal in every kernel share a blank, so that their uses can be merged.
        blanks = {column: n.Symbol("blank", n.Kind.PARAM, FLOAT) for column in columns if column}
        self._positions = {blanks[column]: at for at, column in enumerate(columns) if column}
        # They may also differ in a `const` array or the like, whose name stands for its value.
        differences = _varying(likeness_of(each, lambda _: None).floats for each in plain)
        self.is_complete = sum(map(bool, differences)) == sum(map(bool, columns)) > 0
        remaining = iter(columns)

        def blanked(literal: n.Literal) -> n.Expr:
            column = next(remaining)
            return n.Name(blanks[column], type=literal.type) if column else literal

        self._blanked = _with_floats(plain[0], blanked)
        self._scheduled: Scheduled | None = None

    def scheduled(
        self, kernel: n.Kernel, wish: KernelSchedule, scheduler_of: Callable[[n.Kernel], Scheduler]
    ) -> tuple[n.Kernel, KernelSchedule]:
        """For one of the kernels. The wish must be the same for all."""
        self._scheduled = self._scheduled or scheduler_of(self._blanked).scheduled(wish)
        return self._filled_in(self._scheduled.kernel, kernel), self._scheduled.schedule

    def _filled_in(self, scheduled: n.Kernel, kernel: n.Kernel) -> n.Kernel:
        floats, objects = self._floats[kernel], self._twins.objects_of(kernel, like=self._first)

        @cache
        def own(object_: n.Object) -> n.Object:
            if not object_.view_of:
                return objects[object_]
            whole = objects[object_.view_of]
            return replace(whole, element=object_.element, size=object_.size, view_of=whole)

        def filled(node: Any) -> Any:
            if isinstance(node, n.Name) and node.symbol in self._positions:
                return floats[self._positions[node.symbol]]
            return replace(node, object=own(node.object)) if isinstance(node, n.Load) else node

        return replace(
            rewrite(scheduled, filled), name=kernel.name, fused=kernel.fused, span=kernel.span
        )


def forms_of(kernels: Iterable[n.Kernel], twins: Twins) -> dict[n.Kernel, Form]:
    """For those of the kernels that have many like them."""
    families: dict[n.Kernel, list[n.Kernel]] = defaultdict(list)
    for kernel in kernels:
        if not (kernel.device_grid or kernel.finisher):  # which hold objects outside their code
            families[twins.first_alike(kernel)].append(kernel)
    forms: dict[n.Kernel, Form] = {}
    for family in families.values():
        if len(family) >= _LEAST_KERNELS and (form := Form(family, twins)).is_complete:
            forms |= dict.fromkeys(family, form)
    return forms
