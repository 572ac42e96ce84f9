"""Marks code with the call that it is compiled for, so that a message shows both places."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

from shaderc_tool.diagnostics.errors import CompileError
from shaderc_tool.diagnostics.source import SourceFile, Span
from shaderc_tool.front.parse import Tree, Word


def tree_called_at(tree: Tree, call: Span) -> Tree:
    @cache
    def marked_file(file: SourceFile) -> SourceFile:
        return file._replace(called_at=call)

    def marked(part: Any) -> Any:
        if isinstance(part, Tree):
            return Tree(part.data, [marked(child) for child in part.children])
        if part is None:
            return None
        word = Word(part)
        word.type, word.span = part.type, Span(marked_file(part.span.file), *part.span[1:])
        return word

    copy: Tree = marked(tree)
    return copy


@contextmanager
def errors_called_at(call: Span) -> Iterator[None]:
    """For the errors of an imported file that is read by itself, for no call in particular."""
    try:
        yield
    except CompileError as error:
        error.diagnostics = [
            each._replace(span=_outermost_called_at(each.span, call)) for each in error.diagnostics
        ]
        raise


def _outermost_called_at(span: Span | None, call: Span) -> Span:
    if span is None:
        return call
    outer = _outermost_called_at(span.file.called_at, call)
    return span._replace(file=span.file._replace(called_at=outer))
