"""Data, strings and size formulas as JavaScript reads them. The text is ASCII."""

from __future__ import annotations

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from shaderc_tool.artifacts.formulas import Dialect
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.intrinsics import COUNTERS
from shaderc_tool.ir.types import words_of
from shaderc_tool.ir.walk import symbols

_WIDTH = 100
_INDENT = "  "


@dataclass(frozen=True)
class Code:
    """An expression, to write as it is."""

    text: str


class Map(dict[Any, Any]):
    """For keys that users chose, which an object could take for one of its inherited properties."""


def key(name: str) -> str:
    if name == "__proto__":  # only in brackets does it make a property
        return f'["{name}"]'
    return name if re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII) else json.dumps(name)


def lines(text: str) -> Code:
    """A template literal, which keeps the text readable."""
    escaped = re.sub(r"[\\`]|\$(?=\{)|(?<=<)/", r"\\\g<0>", text)
    return Code("`" + re.sub(r"[^ -~\n]", lambda match: f"\\u{{{ord(match[0]):x}}}", escaped) + "`")


def literal(value: Any, indent: str = "") -> str:
    """On one line if it fits. A property that is None is left out."""
    inner = indent + _INDENT
    match value:
        case Code(text):
            return text
        case Map():
            return f"new Map({literal(list(value.items()), indent)})"
        case dict():
            parts = [f"{key(k)}: {literal(v, inner)}" for k, v in value.items() if v is not None]
            opening, closing = "{ ", " }"
        case list() | tuple():
            parts, opening, closing = [literal(each, inner) for each in value], "[", "]"
        case _:
            return json.dumps(value)  # which spells infinity and NaN as JavaScript does
    line = f"{opening}{', '.join(parts)}{closing}"
    if len(inner) + len(line) <= _WIDTH and "\n" not in line:
        return line if parts else line.replace(" ", "")
    rows = "".join(f"{inner}{part},\n" for part in parts)
    return f"{opening.strip()}\n{rows}{indent}{closing.strip()}"


def _word(symbol: n.Symbol, position: int) -> str:
    if symbol in COUNTERS:
        return f"c[{COUNTERS.index(symbol)}]"
    return f"p.{symbol.name}" + (f"[{position}]" if words_of(symbol.type) > 1 else "")


# On BigInts, with the functions of templates/js/commands.js.
formula = Dialect("{}n", _word, {"<<": "shl", ">>": "shr"}, "", "BigInt({})").formula


def function_of(formulas: n.Expr | Sequence[n.Expr]) -> Code:
    """Of the parameters and, if it needs them, the counters."""
    if isinstance(formulas, n.Expr):
        body, used = formula(formulas), symbols(formulas)
    else:
        body, used = f"[{', '.join(map(formula, formulas))}]", symbols(*formulas)
    return Code(f"({'p, c' if any(each in COUNTERS for each in used) else 'p'}) => {body}")
