"""Splits GLSL into tokens that know their position, in the form that pcpp expects of a lexer."""

from __future__ import annotations

import re
from collections.abc import Iterator

from shaderc_tool.diagnostics.source import SourceFile, Span

IDENTIFIER, NUMBER, SPACE = "CPP_ID", "CPP_INTEGER", "CPP_WS"

_TOKEN = re.compile(
    r"""(?P<CPP_WS>[ \t\f\v\xa0\ufeff]+|\n)
    |(?P<CPP_ID>[A-Za-z_]\w*)
    |(?P<CPP_INTEGER>0[xX]\w*|\.?\d(?:[eE][+-]|[\w.])*)
    |(?P<CPP_LINECONT>\\[ \t]*\n)
    |(?P<CPP_COMMENT1>/\*.*?\*/)
    |(?P<CPP_COMMENT2>//(?:\\\n|[^\n])*)
    |(?P<unclosed_comment>/\*.*)
    |(?P<CPP_STRING>"[^"\n]*")
    |(?P<CPP_CHAR>'[^'\n]')
    |<<=?|>>=?|\+\+|--|&&|\|\||\^\^|\#\#|[-+*/%&|^<>=!]=|.""",
    re.VERBOSE | re.DOTALL | re.ASCII,
)
# What the parser of #if conditions calls the operators.
_OPERATOR_NAMES = (
    "+ PLUS - MINUS * STAR / FSLASH % PERCENT | BAR & AMPERSAND ~ TILDE ^ HAT < LESS > GREATER"
    " ! EXCLAMATION ? QUESTION ( LPAREN ) RPAREN , COMMA : COLON << LSHIFT <= LESSEQUAL >> RSHIFT"
    " >= GREATEREQUAL || LOGICALOR && LOGICALAND == EQUALITY != INEQUALITY"
)
_OPERATORS = {op: f"CPP_{name}" for op, name in re.findall(r"(\S+) (\w+)", _OPERATOR_NAMES)}


class Token:
    def __init__(self, type_: str, value: str, span: Span, lineno: int) -> None:
        self.type = type_
        self.value = value
        self.spelled_at = span
        self.lineno = lineno
        self.in_directive = False
        # pcpp copies this attribute from a macro's name to each token of its expansion.
        self.source: Span | str = span

    def __copy__(self) -> Token:
        """pcpp copies each token of a macro, and the generic way is most of its time."""
        twin = Token.__new__(Token)
        twin.__dict__.update(self.__dict__)
        return twin

    @property
    def span(self) -> Span:
        """Where the user would look: at the macro's use, for a token from its definition."""
        if self.in_directive and isinstance(self.source, Span) and self.source != self.spelled_at:
            return self.source._replace(spelled_at=self.spelled_at)
        return self.spelled_at


def tokenize(file: SourceFile) -> Iterator[Token]:
    line = 1
    for match in _TOKEN.finditer(file.text):
        text = match.group()
        type_ = match.lastgroup or _OPERATORS.get(text, text)
        value = text[1:-1] if type_ == "CPP_LINECONT" else text
        yield Token(type_, value, Span(file, match.start(), len(text)), line)
        line += text.count("\n")


class Lexer:
    """PLY's lexer interface, through which pcpp reads predefined macros and pasted tokens."""

    def input(self, text: str) -> None:
        self._tokens = tokenize(SourceFile("<command line>", text))

    def token(self) -> Token | None:
        if token := next(self._tokens, None):
            token.in_directive = True
        return token

    def clone(self) -> Lexer:
        return Lexer()
