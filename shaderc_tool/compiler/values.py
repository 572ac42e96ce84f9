"""Converts the values that users give for parameters."""

from __future__ import annotations

import json
import math
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple

from shaderc_tool.diagnostics.errors import DataError, counted, suggestion
from shaderc_tool.diagnostics.source import Span
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.arithmetic import Scalar, cast
from shaderc_tool.ir.build import part_count, part_type
from shaderc_tool.ir.constants import Value, flatten
from shaderc_tool.ir.records import holds_struct
from shaderc_tool.ir.types import INT, Numeric, Struct, Type, dimensions, is_vector, words_of

Given = Mapping[str, Any]
_STEPS = re.compile(r"(?=[.\[])")  # parts `lights[1].colour` before each step
# A vector's components, by their other names.
_COMPONENTS = {
    step: f".{'xyzw'[at]}"
    for at in range(4)
    for step in (f"[{at}]", f".{'rgba'[at]}", f".{'stpq'[at]}")
}


def _number(text: str) -> Scalar:
    word = text.lower()
    if word in ("true", "false"):
        return word == "true"
    if match := re.fullmatch(r"([+-]?(0x[\da-f]+|\d+))u?", word):
        return int(match[1], 16 if "x" in word else 10)
    number = float(re.sub(r"(?<=[\d.])l?f$", "", word))
    if math.isinf(number) and "inf" not in word:
        raise OverflowError
    return number


def _scalars(given: Any) -> Iterator[Any]:
    if hasattr(given, "tolist"):
        given = given.tolist()
    if isinstance(given, str):
        yield from (_number(part.strip()) for part in given.split(","))
    elif isinstance(given, list | tuple | range):
        yield from (scalar for part in given for scalar in _scalars(part))
    else:
        yield given


def _lengths(given: Any) -> tuple[int, ...]:
    """Of nested sequences, by the first item of each."""
    if isinstance(given, list | tuple) and given:
        return len(given), *_lengths(given[0])
    return tuple(getattr(given, "shape", ()))


def _exact(number: Any, base: str) -> Scalar:
    held = cast(number, base)
    if base in ("float", "double"):
        fits = math.isfinite(held) or not -math.inf < number < math.inf
    else:
        fits = held == number
    if not fits:
        raise ValueError
    return held


def convert(symbol: n.Symbol, given: Any, current: Value = None) -> Value:
    """`given` is a number, text such as "2,2", or nested sequences with a matrix's columns.

    A struct is a mapping, a NumPy record, JSON, or its members in order. Where some are left out,
    they are those of the `current` value.
    """
    whole = _Target(symbol.name, symbol.type, symbol.span)
    for steps, part in given.edits if isinstance(given, _Edits) else [((), given)]:
        current = whole.edited(current, steps, part)
    if unset := whole.first_unset(current):
        message = f"the parameter '{symbol.name}' has no default, so '{unset}' needs a value too"
        raise DataError(message, symbol.span, f"set it with -p {unset}=VALUE")
    return current


class _Target(NamedTuple):
    """A parameter, or a part of one. In its value, None stands for a part that has none yet."""

    name: str
    type: Type
    span: Span | None

    def _error(self, problem: str, fix: str | None = None) -> DataError:
        return DataError(f"the {self.type} parameter '{self.name}' {problem}", self.span, fix)

    def _parts(self) -> dict[str, _Target]:
        """By the step that leads to each: `.name` or `[index]`."""
        if isinstance(self.type, Struct):
            types = {f".{name}": member.type for name, member in self.type.members.items()}
        elif is_vector(self.type):
            types = {f".{x}": part_type(self.type) for x in "xyzw"[: part_count(self.type)]}
        else:
            types = {f"[{at}]": part_type(self.type) for at in range(part_count(self.type) or 0)}
        return {step: _Target(self.name + step, type_, self.span) for step, type_ in types.items()}

    @property
    def _column_length(self) -> int:
        """Of a matrix, whose value is flat. 0 for any other type."""
        return self.type.rows if isinstance(self.type, Numeric) and self.type.is_matrix else 0

    def _split(self, value: Value) -> dict[str, Value]:
        """The value of each part."""
        steps, rows = self._parts(), self._column_length
        if value is None or not steps:
            return dict.fromkeys(steps)
        if rows:
            value = [value[at : at + rows] for at in range(0, len(value), rows)]
        return dict(zip(steps, value, strict=True))

    def _joined(self, values: Iterable[Value]) -> Value:
        if rows := self._column_length:
            return tuple(number for column in values for number in column or [None] * rows)
        return tuple(values)

    def first_unset(self, value: Value) -> str | None:
        if value is None or None not in flatten(value):
            return self.name if value is None else None
        pairs = zip(self._parts().values(), self._split(value).values(), strict=True)
        return next(filter(None, (part.first_unset(item) for part, item in pairs)))

    def edited(self, current: Value, steps: Sequence[str], given: Any) -> Value:
        """The value, with the part that the steps lead to set to what is given."""
        if not steps and not holds_struct(self.type):
            return self._numbers(given)
        parts, values = self._parts(), self._split(current)
        if is_vector(self.type):
            steps = [_COMPONENTS.get(steps[0], steps[0]), *steps[1:]]
        for step, item in ({steps[0]: given} if steps else self._items(given)).items():
            if step not in parts:
                raise self._error(f"has no part {step}", suggestion(step, parts))
            values[step] = parts[step].edited(values[step], steps[1:], item)
        return self._joined(values.values())

    def _items(self, given: Any) -> Mapping[str, Any]:
        """What is given for each part of a struct, or of an array of them."""
        steps = list(self._parts())
        if isinstance(given, str):
            with suppress(ValueError, RecursionError):
                given = json.loads(given)
        if isinstance(self.type, Struct) and hasattr(given, "_asdict"):  # a named tuple
            given = given._asdict()
        fields = getattr(getattr(given, "dtype", None), "names", None)
        if isinstance(self.type, Struct) and fields and not given.shape:
            if missing := [name for name in self.type.members if name not in fields]:
                raise self._error(f"is given a record with no field '{missing[0]}'")
            given = {name: given[name] for name in self.type.members}
        if isinstance(self.type, Struct) and isinstance(given, Mapping):
            return {f".{name}": item for name, item in given.items()}
        has_axes = getattr(given, "ndim", 0) > 0
        if (has_axes or isinstance(given, list | tuple)) and len(given) == len(steps):
            return dict(zip(steps, given, strict=True))
        fix = f"give a value for each part, or set one, as in -p '{self.name}{steps[0]}=VALUE'"
        raise self._error(f"cannot hold {given!r:.60}", fix)

    def _numbers(self, given: Any) -> Value:
        element, lengths = dimensions(self.type)
        assert isinstance(element, Numeric)
        is_oblong = element.is_matrix and element.rows != element.columns
        if is_oblong and _lengths(given)[-2:] == (element.rows, element.columns):
            problem = f"has {element.columns} columns of {element.rows}, but is given rows"
            raise self._error(problem, "give the columns, as NumPy's `matrix.T` does")
        try:
            items: list[Value] = [_exact(number, element.base) for number in _scalars(given)]
        except (ValueError, TypeError, OverflowError):
            fix = f"give numbers that fit in a {element.base}"
            raise self._error(f"cannot hold {given!r:.60}", fix) from None
        if len(items) != (due := words_of(self.type)):
            fix = "separate numbers with commas, and write fractions with a point"
            raise self._error(f"takes {counted(due, 'number')}, not {len(items)}", fix)
        sides = lengths if element.is_scalar else [*lengths, element.components]
        for side in reversed(sides):
            assert isinstance(side, int)
            items = [tuple(items[at : at + side]) for at in range(0, len(items), side)]
        return items[0]


@dataclass(frozen=True)
class _Edits:
    """Values for parts of one parameter, in order, each after the steps that lead to its part."""

    edits: tuple[tuple[Sequence[str], Any], ...]


def parameter_of(key: str) -> str:
    """`lights` for `lights[1].colour`."""
    return _STEPS.split(str(key))[0]


def by_parameter(given: Given) -> dict[str, Any]:
    """Joins keys such as `cam.fov` and `lights[1].colour` into one value for each parameter."""
    found: dict[str, list[tuple[Sequence[str], Any]]] = {}
    for key, value in given.items():
        name, *steps = _STEPS.split(str(key))
        edits = value.edits if isinstance(value, _Edits) else [(steps, value)]
        found.setdefault(name, []).extend(edits)
    return {
        name: _Edits(tuple(edits)) if any(steps for steps, _ in edits) else edits[0][1]
        for name, edits in found.items()
    }


def check_names(given: Iterable[str], known: list[str]) -> None:
    for name in given:
        if name not in known:
            listed = f"the parameters are {', '.join(known)}" if known else "the file has none"
            raise DataError(f"there is no parameter '{name}'", fix=suggestion(name, known, listed))


def pinned(module: n.Module, given: Given) -> dict[str, int]:
    """The `tune` constants that the user set."""
    return {
        name: convert(n.Symbol(name, n.Kind.PARAM, INT), given[name])
        for name in module.tunables
        if name in given
    }
