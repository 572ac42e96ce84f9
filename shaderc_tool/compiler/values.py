"""Converts the values that users give for parameters."""

from __future__ import annotations

import math
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from shaderc_tool.diagnostics.errors import DataError, counted, suggestion
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.arithmetic import Scalar, cast
from shaderc_tool.ir.constants import Value
from shaderc_tool.ir.types import INT, Array, Numeric

Given = Mapping[str, Any]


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


def _exact(number: Any, base: str) -> Scalar:
    held = cast(number, base)
    if base in ("float", "double"):
        fits = math.isfinite(held) or not -math.inf < number < math.inf
    else:
        fits = held == number
    if not fits:
        raise ValueError
    return held


def convert(symbol: n.Symbol, given: Any) -> Value:
    """`given` is a number, text such as "2,2", or nested sequences with a matrix's columns."""
    type_ = symbol.type
    element, length = type_ if isinstance(type_, Array) else (type_, 1)
    assert isinstance(element, Numeric) and isinstance(length, int)
    width = element.components
    try:
        numbers = [_exact(number, element.base) for number in _scalars(given)]
    except (ValueError, TypeError, OverflowError):
        message = f"the {type_} parameter '{symbol.name}' cannot hold {given!r:.60}"
        raise DataError(
            message, symbol.span, f"give numbers that fit in a {element.base}"
        ) from None
    if len(numbers) != width * length:
        raise DataError(
            f"the {type_} parameter '{symbol.name}' takes {counted(width * length, 'number')},"
            f" not {len(numbers)}",
            symbol.span,
            "separate numbers with commas, and write fractions with a point",
        )
    items = numbers if width == 1 else list(zip(*[iter(numbers)] * width, strict=True))
    return tuple(items) if isinstance(type_, Array) else items[0]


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
