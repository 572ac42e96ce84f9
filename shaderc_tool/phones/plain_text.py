"""Makes one text of a plain shader, its includes and its `-D` macros.

Nothing else is preprocessed or parsed, so the driver or glslang judges the code and its `#if`s.
"""

from __future__ import annotations

import re
from collections.abc import Iterator

from shaderc_tool.diagnostics.errors import CompileError
from shaderc_tool.diagnostics.source import SourceFile, Span
from shaderc_tool.front.program import Program
from shaderc_tool.front.sources import Sources
from shaderc_tool.plan.shader import Trace

_MOST_LINES = 200_000
_COMMENT = re.compile(r"//[^\n]*|/\*.*?\*/", re.DOTALL)
_INCLUDE = re.compile(r'\s*#\s*include\s*(?:"(?P<quoted>[^"]+)"|<(?P<angled>[^>]+)>)')
_VERSION = re.compile(r"\s*#\s*version\b")
_ONCE = re.compile(r"\s*#\s*pragma\s+once\b")
# The extensions that ask for #include, and #line, which would renumber the errors.
_DROPPED = re.compile(r"\s*#\s*(extension\s+GL_(GOOGLE_|ARB_shading_language_include)|line\b)")

_Line = tuple[str, Span | None]


def plain_text(program: Program) -> Trace:
    lines: list[_Line] = []
    for text, span in _expanded(program.sources, [program.sources.main], set()):
        lines.append((text, span))
        if _VERSION.match(text):
            lines += [(f"#define {name} {value}", None) for name, value in program.defines.items()]
        if len(lines) > _MOST_LINES:
            message = f"with its includes, the shader has more than {_MOST_LINES:,} lines"
            raise CompileError(message, span, "put `#pragma once` in the includes")
    return Trace("".join(f"{text}\n" for text, _ in lines), [span for _, span in lines])


def _lines_without_comments(file: SourceFile) -> Iterator[tuple[str, Span]]:
    blanked = _COMMENT.sub(lambda comment: re.sub(r"[^\n]", " ", comment[0]), file.text)
    offset = 0
    for text in blanked.split("\n"):
        indent = len(text) - len(text.lstrip())
        yield text, Span(file, offset + indent, len(text.strip()))
        offset += len(text) + 1


def _expanded(sources: Sources, stack: list[SourceFile], once: set[str]) -> Iterator[_Line]:
    """The lines of the stack's last file. `once` has the texts that said `#pragma once`."""
    for text, span in _lines_without_comments(stack[-1]):
        if include := _INCLUDE.match(text):
            name = include["quoted"] or include["angled"]
            try:
                file = sources.include(name, span, quoted=bool(include["quoted"]))
            except CompileError:
                # It is no fault under an #if that is false.
                yield "#error cannot find the include: add its folder with -I", span
                continue
            # A file that includes itself has a guard, which would leave nothing of it.
            if file.text not in once and all(file.text != outer.text for outer in stack):
                yield from _expanded(sources, [*stack, file], once)
        elif _ONCE.match(text):
            once.add(stack[-1].text)
        elif not _DROPPED.match(text):
            yield text, span
