"""Describes a kernel without its names, so that two calls of one file can be seen to be equal."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from dataclasses import fields
from functools import cache
from typing import Any, NamedTuple

from shaderc_tool.ir import nodes as n

_NOT_CODE = {"span", "facts", "spelling"}
_ONLY_NAMES = {
    n.Kernel: {"name", "fused"},
    n.Symbol: {"name"},
    n.Object: {"name", "role", "clear", "is_saved_temp"},
}


class Likeness(NamedTuple):
    outline: tuple[Hashable, ...]  # all but its objects' identities and its floats' values
    floats: tuple[str, ...]
    objects: tuple[n.Object, ...]  # in the order in which the outline first meets them


def likeness_of(kernel: n.Kernel, storage_of: Callable[[n.Object], object]) -> Likeness:
    """`storage_of` gives what else decides how an object is accessed."""
    describer = _Describer(storage_of)
    describer.add(kernel)
    objects = (each for each in describer.numbers if isinstance(each, n.Object))
    return Likeness(tuple(describer.outline), tuple(describer.floats), tuple(objects))


@cache
def _fields_of(kind: Any) -> list[str]:
    ignored = _NOT_CODE | _ONLY_NAMES.get(kind, set())
    return [field.name for field in fields(kind) if field.name not in ignored]


class _Describer:
    def __init__(self, storage_of: Callable[[n.Object], object]) -> None:
        self.storage_of = storage_of
        self.outline: list[Hashable] = []
        self.floats: list[str] = []
        self.numbers: dict[n.Symbol | n.Object, int] = {}

    def add(self, part: Any) -> None:
        if type(part) is tuple:
            self.outline.append(len(part))
            for item in part:
                self.add(item)
        elif isinstance(part, n.Call) and part.callees:
            self.add((n.Call, part.callees, part.arguments, part.modes))  # but not its name
        elif isinstance(part, n.Node):
            self._add_fields(part)
        elif isinstance(part, n.Symbol | n.Object):
            self._add_named(part)
        elif isinstance(part, n.DeviceGrid):
            self.add((part.object, *map(tuple, part.sides)))  # but not its reader's name
        elif isinstance(part, dict):
            self.add(tuple(part.items()))
        elif isinstance(part, float):
            self.outline.append(float)
            self.floats.append(repr(part))  # which tells -0.0 from 0.0
        else:
            self.outline.append(part)

    def _add_fields(self, record: Any) -> None:
        self.outline.append(record.__class__)
        for name in _fields_of(record.__class__):
            self.add(getattr(record, name))

    def _add_named(self, named: n.Symbol | n.Object) -> None:
        if isinstance(named, n.Symbol) and named.kind in (n.Kind.PARAM, n.Kind.BUILTIN):
            self.outline.append(named)  # one and the same for all kernels
        elif named in self.numbers:
            self.outline += ("again", self.numbers[named])
        else:
            self.numbers[named] = len(self.numbers)
            self._add_fields(named)
            if isinstance(named, n.Object):
                self.add(self.storage_of(named))
