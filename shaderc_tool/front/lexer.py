"""Splits GLSL into tokens that know their position."""

from __future__ import annotations

import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from itertools import accumulate
from typing import NamedTuple

from shaderc_tool.diagnostics.errors import CompileError
from shaderc_tool.diagnostics.source import SourceFile, Span

IDENTIFIER, NUMBER = "identifier", "number"
_new = tuple.__new__  # a named tuple's own constructor is written in Python, and twice as slow

_TOKEN = re.compile(
    r"""(?P<identifier>[A-Za-z_]\w*)
    |(?P<space>[ \t\f\v\xa0\ufeff]+)
    |(?P<newline>\n\s*)
    |(?P<number>0[xX]\w*|\.?\d(?:[eE][+-]|[\w.])*)
    |(?P<comment>/\*.*?\*/|//[^\n]*|\\[ \t]+\n)  # or a continuation with stray spaces
    |(?P<unclosed>/\*)
    |"[^"\\\n]*(?:\\[^\n][^"\\\n]*)*"?  # a string, which the parser requires to be closed
    |'[^'\n]'|<<=?|>>=?|\+\+|--|&&|\|\||\^\^|\#\#|[-+*/%&|^<>=!]=|.""",
    re.VERBOSE | re.DOTALL | re.ASCII,
)


class Token(NamedTuple):
    value: str
    kind: str | None  # IDENTIFIER, NUMBER, or None for punctuation and strings
    span: Span
    line: int
    before: str  # the blank that precedes it: a newline at the start of a line
    hidden: bool = False  # a macro's name that was met in its own expansion, and stays a name


def tokenize(file: SourceFile) -> Iterator[Token]:
    # A backslash joins two lines, even in mid-token. Positions still count what was removed.
    parts = file.text.split("\\\n")
    joints = list(accumulate(map(len, parts[:-1])))
    line, before = 1, "\n"
    for match in _TOKEN.finditer("".join(parts)):
        text, kind = match.group(), match.lastgroup
        if kind in ("space", "newline", "comment"):
            line += text.count("\n")
            if before != "\n":
                before = text if kind == "space" else "\n" if kind == "newline" else " "
            continue
        joined = bisect_right(joints, match.start())
        span = _new(Span, (file, match.start() + 2 * joined, len(text), None))
        if kind == "unclosed":
            raise CompileError("this comment is never closed", span, "end it with */")
        yield _new(Token, (text, kind, span, line + joined, before, False))
        before = ""


def is_closed_string(text: str) -> bool:
    return re.fullmatch(r'"(?:[^"\\]|\\.)*"', text) is not None


def text_of(tokens: Sequence[Token]) -> str:
    return "".join(token.before + token.value for token in tokens).replace("\n", " ").strip()
