"""Evaluates the expressions of `#if` and `#line`, in GLSL's 32-bit arithmetic."""

from __future__ import annotations

import operator
import re
from typing import NamedTuple

from shaderc_tool.diagnostics.errors import CompileError
from shaderc_tool.front.lexer import IDENTIFIER, Token
from shaderc_tool.front.parse import MAX_DEPTH, PRECEDENCE, too_deep
from shaderc_tool.ir.arithmetic import BINARY, UNARY, cast

_OPERATIONS = BINARY | {
    "==": operator.eq,
    "!=": operator.ne,
    "^^": lambda left, right: bool(left) != bool(right),
    ",": lambda _, right: right,
}
_INTEGER = re.compile(r"(?:0x([\da-f]+)|(0[0-7]*)|([1-9]\d{0,99}))[ul]*")


class _Value(NamedTuple):
    number: int
    type: str = "int"


class Expression:
    """Reads tokens whose macros are expanded. A name that is left counts as 0, as in C."""

    def __init__(self, tokens: list[Token], directive: Token) -> None:
        self.rest = tokens[::-1]
        self.last = directive  # the latest token that was read

    def read(self, *, to_the_end: bool = False) -> int:
        value = self._binary(0, 0, is_live=True)
        if to_the_end and self.rest:
            raise self._malformed(self.rest[-1])
        return value.number

    def _malformed(self, at: Token) -> CompileError:
        return CompileError("this condition is not an integer expression", at.span)

    def _take(self, expected: str | None = None) -> Token:
        if not self.rest or expected not in (None, self.rest[-1].value):
            raise self._malformed(self.rest[-1] if self.rest else self.last)
        self.last = self.rest.pop()
        return self.last

    def _binary(self, lowest: int, depth: int, is_live: bool) -> _Value:
        """An operand that `&&`, `||` or `?:` skips is not live, and may divide by zero."""
        left = self._operand(depth + 1, is_live)
        while self.rest and (level := PRECEDENCE.get(self.rest[-1].value, -1)) >= lowest:
            token, is_true = self._take(), left.number != 0
            if token.value == "?":
                then = self._binary(0, depth + 1, is_live and is_true)
                self._take(":")
                otherwise = self._binary(level, depth + 1, is_live and not is_true)
                left = _typed((then if is_true else otherwise).number, then, otherwise)
            elif token.value in ("&&", "||"):
                is_decided = is_true == (token.value == "||")
                right = self._binary(level + 1, depth, is_live and not is_decided)
                left = _Value(int(is_true if is_decided else right.number != 0))
            else:
                left = _apply(token, left, self._binary(level + 1, depth, is_live), is_live)
        return left

    def _operand(self, depth: int, is_live: bool) -> _Value:
        token = self._take()
        if depth > MAX_DEPTH:
            raise too_deep(token.span)
        if token.value in UNARY:
            value = self._operand(depth + 1, is_live)
            number = UNARY[token.value](value.number)
            return _Value(int(number)) if token.value == "!" else _typed(number, value)
        if token.value == "(":
            value = self._binary(0, depth, is_live)
            self._take(")")
            return value
        if token.kind == IDENTIFIER:
            nesting = 0  # a call of an undefined macro, as in `defined(F) && F(1)`, is 0 too
            while nesting or (self.rest and self.rest[-1].value == "("):
                nesting += {"(": 1, ")": -1}.get(self._take().value, 0)
            return _Value(0)
        if re.fullmatch("'.'", token.value):
            return _Value(ord(token.value[1]))
        if not (match := _INTEGER.fullmatch(token.value.lower())):
            raise self._malformed(token)
        number = int(match[1] or match[2] or match[3], 16 if match[1] else 8 if match[2] else 10)
        if number >= 2**32 and is_live:
            raise CompileError(f"{token.value} does not fit in 32 bits", token.span)
        return _typed(number, _Value(0, "uint" if "u" in match[0] else "int"))


def _typed(number: float, *operands: _Value) -> _Value:
    """Wrapped to 32 bits, and unsigned if an operand is."""
    type_ = "uint" if any(operand.type == "uint" for operand in operands) else "int"
    return _Value(int(cast(number, type_)), type_)


def _apply(token: Token, left: _Value, right: _Value, is_live: bool) -> _Value:
    if token.value not in ("<<", ">>"):
        left, right = _typed(left.number, left, right), _typed(right.number, left, right)
    try:
        result = _OPERATIONS[token.value](left.number, right.number)
    except ArithmeticError as error:
        if is_live:
            cause = "this divides by zero" if isinstance(error, ZeroDivisionError) else str(error)
            raise CompileError(cause, token.span) from None
        result = 0
    return _Value(int(result)) if isinstance(result, bool) else _typed(result, left)
