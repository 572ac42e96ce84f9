"""Obeys the directives: `#include`, `#define`, `#if` and the rest."""

from __future__ import annotations

import re
from collections.abc import Mapping
from itertools import islice, pairwise
from pathlib import Path
from typing import NamedTuple

from shaderc_tool.diagnostics.errors import (
    CompileError,
    Diagnostic,
    TooLargeError,
    UsageError,
    suggestion,
)
from shaderc_tool.diagnostics.source import SourceFile, Span
from shaderc_tool.front.conditions import Expression
from shaderc_tool.front.lexer import IDENTIFIER, Token, text_of, tokenize
from shaderc_tool.front.macros import Macros
from shaderc_tool.front.parse import allow_deep_recursion
from shaderc_tool.front.sources import MAX_SOURCE_BYTES, Sources

MAX_INCLUDE_DEPTH = 64
_LEAST_INCLUDE_BYTES = 512  # what an empty file counts as

_CONDITIONAL = ("if", "ifdef", "ifndef", "elif", "else", "endif")
_CHANGE_MACROS = ("define", "undef", "include", "line")
_DIRECTIVES = (*_CONDITIONAL, *_CHANGE_MACROS, "extension", "pragma", "error", "warning")
# GL_GOOGLE_ extensions ask for #include, which is done here. A kernel's attributes are dropped.
_ATTRIBUTES = "GL_EXT_control_flow_attributes"


class Preprocessed(NamedTuple):
    tokens: list[Token]
    extensions: list[tuple[str, Span]]
    undefined_in_conditions: list[tuple[str, Span]]
    warnings: list[Diagnostic]
    pragmas: list[tuple[str, Span]]  # those that are left to the shader's compiler


class _OpenIf(NamedTuple):
    line: list[Token]
    is_active: bool  # the present branch is read
    is_settled: bool  # no later branch will be


def preprocess(
    sources: Sources,
    macros: Mapping[str, str],
    *,
    has_version: bool = False,
    file: SourceFile | None = None,
) -> Preprocessed:
    """Of the main file, unless another is given."""
    allow_deep_recursion()
    preprocessor = _Preprocessor(sources, has_version)
    for name, value in macros.items():
        if not re.fullmatch(r"[A-Za-z_]\w*(\([\w, ]*\))?", name, re.ASCII) or "\n" in value:
            raise UsageError(f"cannot define the macro {name!r}", fix="write -DNAME=VALUE")
        first, *rest = tokenize(SourceFile("<command line>", f"{name} {value}"))
        preprocessor.macros.define(first, rest)
    try:
        preprocessor.read(file or sources.main, depth=0)
    except CompileError as error:
        type(error).raise_for([*preprocessor.errors, *error.diagnostics])
    CompileError.raise_for(preprocessor.errors)
    return preprocessor.result


def as_text(preprocessed: Preprocessed) -> str:
    """The tokens on their original lines, for -E."""
    parts = [f"\n#extension {text}" for text, _ in preprocessed.extensions]
    line = end = None  # of the previous token
    for token in preprocessed.tokens:
        spelled = token.span.spelled_at or token.span
        if line != (token.span.file, token.line):
            parts.append("\n" + " " * (token.span.column - 1))
        elif end != spelled[:2]:
            parts.append(" ")
        parts.append(token.value)
        line, end = (token.span.file, token.line), spelled.just_after()[:2]
    return "".join(parts)[1:] + "\n"


class _Preprocessor:
    def __init__(self, sources: Sources, has_version: bool) -> None:
        self.sources, self.has_version = sources, has_version
        self.macros = Macros()
        self.result = Preprocessed([], [], [], [], [])
        self.errors: list[Diagnostic] = []
        self.read_once: set[Path] = set()
        self.included_bytes = 0

    def read(self, file: SourceFile, depth: int) -> None:
        tokens = list(islice(tokenize(file), self.macros.tokens_left + 1))
        if tokens:
            self.macros.count(len(tokens), tokens[-1])
        starts = [at for at, token in enumerate(tokens) if token.before == "\n"]
        open_ifs: list[_OpenIf] = []
        text: list[Token] = []  # not yet expanded, since a macro's call may span lines and #ifs
        for start, end in pairwise([*starts, len(tokens)]):
            line = tokens[start:end]
            name = line[1].value if line[0].value == "#" and line[1:] else None
            if name in _CONDITIONAL:
                self._branch(line, open_ifs)
            elif open_ifs and not open_ifs[-1].is_active:
                continue
            elif name in _CHANGE_MACROS:
                self.result.tokens.extend(self.macros.expand(text))
                text = []
                self._change_macros(line[1], line[2:], depth)
            elif name:
                self._note(line[1], text_of(line[2:]))
            elif line[0].value != "#":
                text += line
        self.result.tokens.extend(self.macros.expand(text))
        for line, *_ in open_ifs:
            message = f"unterminated {text_of(line)}"
            self.errors.append(Diagnostic(message, line[0].span, "end it with #endif"))

    def _branch(self, line: list[Token], open_ifs: list[_OpenIf]) -> None:
        _, directive, *arguments = line
        if directive.value.startswith("if"):
            is_skipped = bool(open_ifs) and not open_ifs[-1].is_active
            open_ifs.append(_OpenIf(line, is_active=False, is_settled=is_skipped))
        elif not open_ifs:
            raise CompileError(f"this #{directive.value} has no #if", directive.span)
        opening, _, is_settled = open_ifs.pop()
        if directive.value != "endif":
            is_active = not is_settled and self._holds(directive, arguments)
            open_ifs.append(_OpenIf(opening, is_active, is_settled or is_active))

    def _holds(self, directive: Token, arguments: list[Token]) -> bool:
        if directive.value == "else":
            return True
        if directive.value in ("ifdef", "ifndef"):
            is_defined = _macro_name(directive, arguments).value in self.macros.defined
            return is_defined == (directive.value == "ifdef")
        tokens = self.macros.expand(arguments, in_condition=True)
        if arguments and not tokens:  # a macro that is defined as nothing
            return False
        names = [(token.value, token.span) for token in tokens if token.kind == IDENTIFIER]
        self.result.undefined_in_conditions.extend(names)
        return Expression(tokens, directive).read(to_the_end=True) != 0

    def _change_macros(self, directive: Token, arguments: list[Token], depth: int) -> None:
        macros = self.macros
        if directive.value == "define":
            macros.define(_macro_name(directive, arguments), arguments[1:])
        elif directive.value == "undef":
            macros.defined.pop(_macro_name(directive, arguments).value, None)
        elif directive.value == "include":
            self._include(directive, arguments, depth + 1)
        else:  # #line sets __LINE__ and __FILE__; messages keep the true positions
            numbers = Expression(macros.expand(arguments), directive)
            macros.line_shift = numbers.read() - arguments[-1].line - 1
            if numbers.rest and not numbers.rest[-1].value.startswith('"'):
                macros.file_number = numbers.read()

    def _include(self, directive: Token, arguments: list[Token], depth: int) -> None:
        if not text_of(arguments).startswith("<"):
            arguments = self.macros.expand(arguments)
        text, span = text_of(arguments), directive.span
        if not re.fullmatch(r'"[^\0]+"|<[^\0]+>', text):
            raise CompileError("#include needs a file name", span, 'write #include "file.glsl"')
        if depth > MAX_INCLUDE_DEPTH:
            message = f"includes are nested more than {MAX_INCLUDE_DEPTH} deep"
            raise TooLargeError(message, span, "put #pragma once in a file that includes itself")
        name, wanted_at = text[1:-1], arguments[0].span
        if not (file := self.sources.find(name, wanted_at, quoted=text[0] == '"')):
            raise CompileError(
                f"cannot find the include '{name}'", wanted_at, "add its folder with -I"
            )
        if self.read_once and Path(file.path).resolve() in self.read_once:
            return
        self.included_bytes += max(len(file.text), _LEAST_INCLUDE_BYTES)
        if self.included_bytes > MAX_SOURCE_BYTES:
            message = f"the includes add up to more than the limit of {MAX_SOURCE_BYTES >> 20} MiB"
            raise TooLargeError(message, span, "put #pragma once in files that are included often")
        numbering = self.macros.line_shift, self.macros.file_number
        self.macros.line_shift = 0
        self.read(file, depth)
        self.macros.line_shift, self.macros.file_number = numbering

    def _note(self, directive: Token, text: str) -> None:
        """The directives that leave the tokens as they are."""
        name, span = directive.value, directive.span
        if name == "extension":
            match = re.fullmatch(r"(\w+)\s*:\s*(require|enable|warn|disable)", text, re.ASCII)
            if not match:
                raise CompileError("malformed #extension", span, "write #extension NAME : require")
            if "GL_GOOGLE_" not in text and (self.has_version or _ATTRIBUTES not in text):
                self.result.extensions.append((" : ".join(match.groups()), span))
        elif name == "pragma":
            if text.split()[:1] == ["once"]:
                self.read_once.add(Path(span.file.path).resolve())
            else:
                self.result.pragmas.append((text, span))
        elif name == "warning":
            self.result.warnings.append(Diagnostic(text, span, severity="warning"))
        elif name == "error":
            self.errors.append(Diagnostic(f"#error {text}", span))
        elif name != "version":
            raise CompileError(f"unknown directive #{name}", span, suggestion(name, _DIRECTIVES))
        elif not self.has_version:
            fix = "remove the line, and choose the version with --target"
            self.errors.append(Diagnostic("the compiler writes #version", span, fix))


def _macro_name(directive: Token, arguments: list[Token]) -> Token:
    if not arguments or arguments[0].kind != IDENTIFIER:
        raise CompileError(f"#{directive.value} needs a macro's name", directive.span)
    return arguments[0]
