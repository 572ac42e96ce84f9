"""Defines and expands macros, as C does, within limits that stop a macro bomb early."""

from __future__ import annotations

import re
from typing import NamedTuple

from shaderc_tool.diagnostics.errors import CompileError, TooLargeError, counted
from shaderc_tool.diagnostics.source import SourceFile, Span
from shaderc_tool.front.lexer import NUMBER, Token, text_of, tokenize

MAX_MACRO_DEPTH = 200
MAX_EXPANDED_TOKENS = 100_000  # in one statement
MAX_TOKENS = 400_000  # those that are read and those from macros, in all
_TOKEN_BYTES = 64  # a longer token counts as several, since ## can double one again and again

_BUILT_IN = ("__LINE__", "__FILE__", "__COUNTER__")
_PARAMETERS = re.compile(r"\( ((?!\d)\w+ , )*((?!\d)\w+ )?(\. \. \. )?(?<!, )\)", re.ASCII)

# The tokens still to read, last first. A string marks the end of that macro's expansion.
_Pending = list[Token | str]


class Macro(NamedTuple):
    body: list[Token]
    parameters: list[str] | None = None  # None if it takes no parentheses
    variadic: str | None = None  # the parameter that takes all further arguments


class Macros:
    def __init__(self) -> None:
        self.defined = dict.fromkeys(_BUILT_IN, Macro([]))
        self.line_shift = self.file_number = 0  # as #line sets them
        self.tokens_left = MAX_TOKENS
        self._counter = self._in_statement = self._argument_depth = 0
        self._expanding: set[str] = set()  # the names that are hidden from what is being read

    def define(self, name: Token, rest: list[Token]) -> None:
        if not rest or rest[0].value != "(" or rest[0].before:
            self.defined[name.value] = Macro(rest)
            return
        end = next((at for at, token in enumerate(rest, 1) if token.value == ")"), 0)
        header = " ".join(token.value for token in rest[:end])
        if not _PARAMETERS.fullmatch(header):
            raise CompileError("malformed macro parameters", name.span, "write #define F(a, b)")
        names = re.findall(r"\w+", re.sub(r"[(,] \.", " __VA_ARGS__", header))
        self.defined[name.value] = Macro(rest[end:], names, names[-1] if "." in header else None)

    def count(self, tokens: int, at: Token) -> None:
        self.tokens_left -= tokens
        if self.tokens_left < 0:
            message = f"with includes and macros, this passes the limit of {MAX_TOKENS:,} tokens"
            fix = "use functions and loops, and pass large tables as `in` objects"
            raise TooLargeError(message, at.span, fix)

    def _count_expanded(self, size: int, use: Token) -> None:
        self.count(size, use)
        self._in_statement += size
        depth = len(self._expanding) + self._argument_depth
        if self._in_statement > MAX_EXPANDED_TOKENS or depth >= MAX_MACRO_DEPTH:
            limits = f"{MAX_EXPANDED_TOKENS:,} tokens or {MAX_MACRO_DEPTH} levels"
            fix = "use functions and loops in place of macros"
            raise TooLargeError(f"macros here expand past the limit of {limits}", use.span, fix)

    def expand(self, tokens: list[Token], *, in_condition: bool = False) -> list[Token]:
        pending: _Pending = list(reversed(tokens))
        expanded: list[Token] = []
        if not self._argument_depth:
            self._in_statement = 0
        while token := self._take(pending):
            macro = None if token.hidden else self.defined.get(token.value)
            if in_condition and token.value == "defined":
                expanded.append(self._defined_operator(token, pending))
            elif macro and token.value in _BUILT_IN and not macro.body:
                expanded.append(self._built_in(token))
            elif macro and (macro.parameters is None or self._take_if("(", pending)):
                arguments = self._arguments(token, macro, pending)
                replacement = self._substitute(token, macro, arguments, in_condition)
                self._expanding.add(token.value)
                pending += [token.value, *reversed(replacement)]
            else:
                expanded.append(token)
                if token.value in (";", ",") and not (self._expanding or self._argument_depth):
                    self._in_statement = 0
        return expanded

    def _take(self, pending: _Pending) -> Token | None:
        while pending:
            if not isinstance(item := pending.pop(), str):
                return item._replace(hidden=True) if item.value in self._expanding else item
            self._expanding.remove(item)
        return None

    def _take_if(self, text: str, pending: _Pending) -> bool:
        token = self._take(pending)
        if token and token.value != text:
            pending.append(token)
        return token is not None and token.value == text

    def _defined_operator(self, operator: Token, pending: _Pending) -> Token:
        opened, name = self._take_if("(", pending), self._take(pending)
        if not (name and name.value.isidentifier()) or (opened and not self._take_if(")", pending)):
            raise CompileError("`defined` needs a macro's name", operator.span, "write defined(A)")
        return operator._replace(value=str(int(name.value in self.defined)), kind=NUMBER)

    def _built_in(self, name: Token) -> Token:
        value = name.line + self.line_shift if name.value == "__LINE__" else self.file_number
        if name.value == "__COUNTER__":
            value, self._counter = self._counter, self._counter + 1
        return name._replace(value=str(value), kind=NUMBER)

    def _arguments(self, use: Token, macro: Macro, pending: _Pending) -> dict[str, list[Token]]:
        """Reads up to the call's closing parenthesis. The whole call counts as its first line."""
        if (names := macro.parameters) is None:
            return {}
        found: list[list[Token]] = [[]]
        nesting = 0
        while (token := self._take(pending)) and (nesting or token.value != ")"):
            nesting += (token.value == "(") - (token.value == ")")
            takes_the_rest = macro.variadic and len(found) == len(names)
            if token.value == "," and not nesting and not takes_the_rest:
                found.append([])
            else:
                found[-1].append(token if token.line == use.line else token._replace(line=use.line))
        if not token:
            raise CompileError(f"the call of the macro {use.value} has no ')'", use.span)
        if macro.variadic and len(found) < len(names):
            found.append([])
        if len(found) != len(names) and (names or found != [[]]):
            wanted = counted(len(names), "argument")
            raise CompileError(f"the macro {use.value} takes {wanted}", use.span)
        return dict(zip(names, found, strict=False))

    def _substitute(
        self, use: Token, macro: Macro, arguments: dict[str, list[Token]], in_condition: bool
    ) -> list[Token]:
        """The macro's body, with arguments for its parameters, and after # and ##."""
        self._count_expanded(_size(macro.body), use)
        result: list[Token] = []
        expanded: dict[str, list[Token]] = {}
        texts = ["", *(token.value for token in macro.body), ""]
        has_left_operand = False  # for a ##; an empty argument is none
        for previous, token, following in zip(texts, macro.body, texts[2:], strict=False):
            name, before = token.value, token.before if result else use.before
            if name == "##" or (previous == "#" and name in arguments):
                continue
            if name not in arguments:
                if name == "#" and following in arguments:
                    name = '"' + re.sub(r'["\\]', r"\\\g<0>", text_of(arguments[following])) + '"'
                    self._count_expanded(_size(arguments[following]), use)
                part = [Token(name, token.kind, Span(*use.span[:3], token.span), use.line, before)]
            else:
                part = arguments[name]
                if "##" not in (previous, following):
                    if name not in expanded:
                        expanded[name] = self._expand_argument(part, use, in_condition)
                    part = expanded[name]
                if part:
                    self._count_expanded(_size(part) - 1, use)  # the parameter was counted
                    part = [part[0]._replace(before=before), *part[1:]]
            if previous != "##" or not has_left_operand:
                has_left_operand = bool(part)
            elif part:
                part[:1] = _pasted(result.pop(), part[0])
                self._count_expanded(_size(part[:1]) - 1, use)
            elif name == macro.variadic and result[-1].value == ",":
                result.pop()  # as in gcc, `, ## __VA_ARGS__` has no comma if nothing follows it
                has_left_operand = False
            result += part
        return result

    def _expand_argument(self, tokens: list[Token], use: Token, in_condition: bool) -> list[Token]:
        self._count_expanded(_size(tokens), use)
        self._argument_depth += 1
        expanded = self.expand(tokens, in_condition=in_condition)
        self._argument_depth -= 1
        return expanded


def _size(tokens: list[Token]) -> int:
    return sum(1 + len(token.value) // _TOKEN_BYTES for token in tokens)


def _pasted(left: Token, right: Token) -> list[Token]:
    """One token, or still two where they make none, as in `v.##x`."""
    tokens = list(tokenize(SourceFile("<pasted>", left.value + right.value)))
    if len(tokens) != 1:
        return [left, right._replace(before="")]
    return [left._replace(value=tokens[0].value, kind=tokens[0].kind, hidden=False)]
