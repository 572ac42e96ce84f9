"""GLSL's numbers."""

from __future__ import annotations

import re

from shaderc_tool.front.parse import Word
from shaderc_tool.front.scope import Scope
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.arithmetic import cast
from shaderc_tool.ir.types import DOUBLE, FLOAT, INT, UINT, UNKNOWN

_INTEGER = re.compile(r"(0x[0-9a-f]{1,99}|0[0-7]{0,99}|[1-9]\d{0,99})(u?)(l|s)?")
_REAL = re.compile(r"((?:\d+\.\d*|\.\d+)(?:e[+-]?\d+)?|\d+e[+-]?\d+)(f|lf|hf)?")


def number(scope: Scope, word: Word) -> n.Expr:
    value: int | float
    if match := _INTEGER.fullmatch(word.lower()):
        digits, unsigned, extension_suffix = match.groups()
        value = int(digits, 16 if digits.startswith("0x") else 8 if digits[0] == "0" else 10)
        if value >= 2**32 and not extension_suffix:
            return scope.error(f"{word} does not fit in 32 bits", word.span)
        type_ = UINT if unsigned else INT
    elif match := _REAL.fullmatch(word.lower()):
        value, extension_suffix = float(match[1]), match[2] == "hf"
        type_ = DOUBLE if match[2] == "lf" else FLOAT
        if type_ == DOUBLE:
            scope.es_errors.add("has no doubles", word.span, f"write {word[:-2]}")
    else:
        return scope.error(f"'{word}' is not a number", word.span, "write 1, 1u, 0x1F or 1.0")
    if extension_suffix:
        return n.Literal(value, str(word), type=UNKNOWN, span=word.span)
    return n.Literal(cast(value, type_.base), str(word), type=type_, span=word.span)
