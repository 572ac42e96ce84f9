"""`#include`, `#define` and `#if`, by pcpp, keeping each token's position."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import pcpp

from shaderc_tool.diagnostics.errors import CompileError, Diagnostic, UsageError, suggestion
from shaderc_tool.diagnostics.source import SourceFile, Span
from shaderc_tool.front.lexer import IDENTIFIER, SPACE, Lexer, Token, tokenize
from shaderc_tool.front.sources import MAX_SOURCE_BYTES, Sources

MAX_INCLUDE_DEPTH = 64
MAX_MACRO_DEPTH = 200
MAX_EXPANDED_TOKENS = 100_000  # in one statement
MAX_TOKENS = 400_000  # those that are read and those from macros, in all
_TOKEN_BYTES = 64  # a longer token counts as several, since ## can double one again and again
_FEW_USES = 100
_LEAST_INCLUDE_BYTES = 512  # what an empty file counts as

_BLANK = (SPACE, "CPP_LINECONT", "CPP_COMMENT1", "CPP_COMMENT2")
_TAKE_A_NAME = ("define", "undef", "ifdef", "ifndef")
_TAKE_ARGUMENTS = (*_TAKE_A_NAME, "if", "elif", "include", "extension", "pragma")
_DIRECTIVES = (*_TAKE_ARGUMENTS, "else", "endif", "error", "warning")


class Preprocessed(NamedTuple):
    tokens: list[Token]
    extensions: list[tuple[str, Span]]
    undefined_in_conditions: list[tuple[str, Span]]
    warnings: list[Diagnostic]


def preprocess(
    sources: Sources, macros: Mapping[str, str], *, has_version: bool = False
) -> Preprocessed:
    preprocessor = _Preprocessor(sources, has_version)
    for name, value in macros.items():
        if not re.fullmatch(r"[A-Za-z_]\w*(\([\w, ]*\))?", name, re.ASCII) or "\n" in value:
            raise UsageError(f"cannot define the macro {name!r}", fix="write -DNAME=VALUE")
        preprocessor.define(f"{name} {value}")
    result = preprocessor.result
    result.tokens.extend(t for t in preprocessor.read(sources.main) if t.type not in _BLANK)
    CompileError.raise_for(preprocessor.errors)
    return result


def as_text(preprocessed: Preprocessed) -> str:
    """The tokens on their original lines, for -E."""
    parts = [f"\n#extension {text}" for text, _ in preprocessed.extensions]
    previous: Token | None = None
    for token in preprocessed.tokens:
        if not previous or (previous.lineno, previous.span.file) != (token.lineno, token.span.file):
            parts.append("\n" + " " * (token.span.column - 1))
        elif previous.spelled_at.just_after()[:2] != token.spelled_at[:2]:
            parts.append(" ")
        parts.append(token.value)
        previous = token
    return "".join(parts)[1:] + "\n"


class _Preprocessor(pcpp.Preprocessor):  # type: ignore[misc]
    def __init__(self, sources: Sources, has_version: bool) -> None:
        super().__init__(Lexer())
        self.sources = sources
        self.ignored = ("pragma", "line", "version") if has_version else ("pragma", "line")
        self.result = Preprocessed([], [], [], [])
        self.errors: list[Diagnostic] = []
        self.open_files: list[SourceFile] = []
        self.macro_depth = self.expanded_tokens = self.all_tokens = self.included_bytes = 0
        self.statement: Token | None = None
        # The output must not depend on the time or the path.
        self.macros.clear()
        self.expand_filemacro = self.auto_pragma_once_enabled = False
        self.define("__FILE__ 0")

    def read(self, file: SourceFile) -> Iterator[Token]:
        self.open_files.append(file)
        yield from self.parsegen("", file.path, str(Path(file.path).resolve()))
        self.open_files.pop()

    def group_lines(self, _text: str, _path: str) -> Iterator[list[Token]]:
        line: list[Token] = []
        in_directive = False
        file = self.open_files[-1]
        for token in tokenize(file._replace(text=file.text + "\n\n")):
            if token.value == "\n":
                if line:
                    yield [*line, token]
                line, in_directive = [], False
            elif token.type == "unclosed_comment":
                raise CompileError("this comment is never closed", token.span, "end it with */")
            elif in_directive or token.type not in _BLANK:
                token.in_directive = in_directive = in_directive or (
                    not line and token.value == "#"
                )
                self._count(1, token)
                line.append(token)

    def _count(self, tokens: int, at: Token) -> None:
        self.all_tokens += tokens
        if self.all_tokens > MAX_TOKENS:
            message = f"with includes and macros, this passes the limit of {MAX_TOKENS:,} tokens"
            fix = "use functions and loops, and pass large tables as `in` objects"
            raise CompileError(message, at.span, fix)

    def include(self, tokens: list[Token], _line: list[Token]) -> Iterator[Token]:
        text, span = "".join(token.value for token in tokens), self.lastdirective.span
        if not re.fullmatch(r'"[^\0]+"|<[^\0]+>', text):
            raise CompileError("#include needs a file name", span, 'write #include "file.glsl"')
        if len(self.open_files) > MAX_INCLUDE_DEPTH:
            message = f"includes are nested more than {MAX_INCLUDE_DEPTH} deep"
            raise CompileError(message, span, "put #pragma once in a file that includes itself")
        file = self.sources.include(text[1:-1], tokens[0].span, quoted=text[0] == '"')
        if str(Path(file.path).resolve()) not in self.include_once:
            self.included_bytes += max(len(file.text), _LEAST_INCLUDE_BYTES)
            if self.included_bytes > MAX_SOURCE_BYTES:
                message = (
                    f"the includes add up to more than the limit of {MAX_SOURCE_BYTES >> 20} MiB"
                )
                raise CompileError(
                    message, span, "put #pragma once in files that are included often"
                )
            yield from self.read(file)

    def expand_macros(self, tokens: list[Token], expanding_from: Sequence[str] = ()) -> list[Token]:
        if self.macro_depth:
            return self._expand(tokens, expanding_from)
        # pcpp copies the rest of the list at each macro, so it gets a statement at a time.
        expanded: list[Token] = []
        start = nesting = 0
        for end, token in enumerate(tokens, 1):
            nesting += (token.value == "(") - (token.value == ")")
            if end == len(tokens) or (token.value in (";", ",") and nesting <= 0):
                self.statement, self.expanded_tokens = tokens[start], 0
                expanded += self._expand(tokens[start:end], ())
                start = end
        return expanded

    def _expand(self, tokens: list[Token], expanding_from: Sequence[str]) -> list[Token]:
        if self.macro_depth and self.statement:
            count = sum(1 + len(token.value) // _TOKEN_BYTES for token in tokens)
            self.expanded_tokens += count
            self._count(count, self.statement)
            if self.macro_depth > MAX_MACRO_DEPTH or self.expanded_tokens > MAX_EXPANDED_TOKENS:
                raise CompileError(
                    f"macros here expand past the limit of {MAX_EXPANDED_TOKENS:,} tokens"
                    f" or {MAX_MACRO_DEPTH} levels",
                    self.statement.span,
                    "use functions and loops in place of macros",
                )
        if not any(t.value in self.macros or t.value.startswith("__") for t in tokens):
            return tokens
        self.macro_depth += 1
        expanded: list[Token] = super().expand_macros(tokens, list(expanding_from))
        self.macro_depth -= 1
        return expanded

    def macro_expand_args(self, macro: Any, arguments: list[list[Token]]) -> Any:
        """Counts many uses of an argument beforehand, as their copies alone could fill memory."""
        uses = Counter(number for kind, number, _ in macro.patch if kind == "e")
        for number, count in uses.items():
            if count > _FEW_USES and self.statement:
                size = len(self.expand_macros(list(arguments[number])))
                if count * size > MAX_TOKENS:
                    self._count(count * size, self.statement)
        return super().macro_expand_args(macro, arguments)

    def on_directive_handle(self, directive: Token, arguments: list[Token], *_: object) -> bool:
        self.lastdirective = directive
        name = directive.value
        if name in _TAKE_A_NAME and not (arguments and arguments[0].type == IDENTIFIER):
            raise CompileError(f"#{name} needs a macro's name", directive.span)
        text = "".join(token.value for token in arguments)
        if name in _TAKE_ARGUMENTS and text in ("", "!", "!defined", "!defined("):
            raise CompileError(f"#{name} is incomplete", directive.span)
        return True

    def define(self, tokens: str | list[Token]) -> None:
        try:
            super().define(tokens)
        except IndexError:  # pcpp's reaction to an empty parameter
            self.on_error(None, 0, "malformed macro parameters")

    def on_directive_unknown(self, directive: Token, arguments: list[Token], *_: object) -> bool:
        name, span = directive.value, directive.span
        text = "".join(token.value for token in arguments)
        if name == "extension":
            if match := re.fullmatch(r"(\w+)\s*:\s*(require|enable|warn|disable)", text, re.ASCII):
                if "GL_GOOGLE_" not in text:  # it asks for #include, which is done here
                    self.result.extensions.append((" : ".join(match.groups()), span))
            else:
                fix = "write #extension NAME : require"
                self.errors.append(Diagnostic("malformed #extension", span, fix))
        elif name == "warning":
            self.result.warnings.append(Diagnostic(text, span, severity="warning"))
        elif name == "error":
            self.errors.append(Diagnostic(f"#error {text}", span))
        elif name == "version" and name not in self.ignored:
            fix = "remove the line, and choose the version with --target"
            self.errors.append(Diagnostic("the compiler writes #version", span, fix))
        elif name not in self.ignored:
            hint = suggestion(name, _DIRECTIVES)
            self.errors.append(Diagnostic(f"unknown directive #{name}", span, hint))
        return True

    def evalexpr(self, tokens: list[Token]) -> object:
        self.condition = list(tokens)
        return super().evalexpr(tokens)

    def on_unknown_macro_in_expr(self, name: str) -> int:
        token = next((t for t in self.condition if t.value == name), self.lastdirective)
        self.result.undefined_in_conditions.append((name, token.span))
        return 0

    def on_error(self, source: object, _line: int, message: str) -> None:
        if message.startswith("Could not evaluate"):
            message = "this condition is not an integer expression"
        directive = self.lastdirective
        span = source if isinstance(source, Span) else directive.span if directive else None
        self.errors.append(Diagnostic(message[0].lower() + message[1:].strip(), span))
