"""Evaluates the expressions of `#if` and `#line`, in GLSL's 32-bit arithmetic."""

from __future__ import annotations

import re

from shaderc_tool.diagnostics.errors import CompileError
from shaderc_tool.front.lexer import IDENTIFIER, Token
from shaderc_tool.front.parse import MAX_DEPTH, PRECEDENCE, too_deep
from shaderc_tool.ir import build
from shaderc_tool.ir.arithmetic import LONG_SHIFT, UNARY, cast
from shaderc_tool.ir.constants import evaluate
from shaderc_tool.ir.nodes import Literal
from shaderc_tool.ir.types import INT, UINT

_INTEGER = re.compile(r"(?:0x([\da-f]+)|(0[0-7]*)|([1-9]\d{0,99}))[ul]*")


class Expression:
    """Reads tokens whose macros are expanded. A name that is left counts as 0, as in C."""

    def __init__(self, tokens: list[Token], directive: Token) -> None:
        self.rest = tokens[::-1]
        self.last = directive  # the latest token that was read

    def read(self, *, to_the_end: bool = False) -> int:
        value = self._binary(0, 0, is_live=True)
        if to_the_end and self.rest:
            raise self._malformed(self.rest[-1])
        return int(value.value)

    def _malformed(self, at: Token) -> CompileError:
        return CompileError("this condition is not an integer expression", at.span)

    def _take(self, expected: str | None = None) -> Token:
        if not self.rest or expected not in (None, self.rest[-1].value):
            raise self._malformed(self.rest[-1] if self.rest else self.last)
        self.last = self.rest.pop()
        return self.last

    def _binary(self, lowest: int, depth: int, is_live: bool) -> Literal:
        """An operand that `&&`, `||` or `?:` skips is not live, and may divide by zero."""
        left = self._operand(depth + 1, is_live)
        while self.rest and (level := PRECEDENCE.get(self.rest[-1].value, -1)) >= lowest:
            token, is_true = self._take(), left.value != 0
            if (op := token.value) == "?":
                then = self._binary(0, depth + 1, is_live and is_true)
                self._take(":")
                otherwise = self._binary(level, depth + 1, is_live and not is_true)
                node = build.select(is_true, then, otherwise)
            elif op in build.LOGICAL:
                is_decided = op == ("||" if is_true else "&&")
                right = self._binary(level + 1, depth, is_live and not is_decided)
                node = build.binary(op, is_true, right.value != 0)
            else:
                right = self._binary(level + 1, depth, is_live)
                node = right if op == "," else build.binary(op, left, right)
            if (value := evaluate(node)) is None and is_live:
                raise CompileError("this divides by zero" if op in "/%" else LONG_SHIFT, token.span)
            left = _integer(value or 0, is_unsigned=node.type == UINT)
        return left

    def _operand(self, depth: int, is_live: bool) -> Literal:
        token = self._take()
        if depth > MAX_DEPTH:
            raise too_deep(token.span)
        if token.value in UNARY:
            operand = self._operand(depth + 1, is_live)
            is_unsigned = operand.type == UINT and token.value != "!"
            return _integer(UNARY[token.value](operand.value), is_unsigned=is_unsigned)
        if token.value == "(":
            value = self._binary(0, depth, is_live)
            self._take(")")
            return value
        if token.kind == IDENTIFIER:
            nesting = 0  # a call of an undefined macro, as in `defined(F) && F(1)`, is 0 too
            while nesting or (self.rest and self.rest[-1].value == "("):
                nesting += {"(": 1, ")": -1}.get(self._take().value, 0)
            return _integer(0)
        if re.fullmatch("'.'", token.value):
            return _integer(ord(token.value[1]))
        if not (match := _INTEGER.fullmatch(token.value.lower())):
            raise self._malformed(token)
        number = int(match[1] or match[2] or match[3], 16 if match[1] else 8 if match[2] else 10)
        if number >= 2**32 and is_live:
            raise CompileError(f"{token.value} does not fit in 32 bits", token.span)
        return _integer(number, is_unsigned="u" in match[0])


def _integer(number: float, *, is_unsigned: bool = False) -> Literal:
    type_ = UINT if is_unsigned else INT
    return Literal(cast(number, type_.base), type=type_)
