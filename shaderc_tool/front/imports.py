"""Parses a kernel file and the files that it imports, each once and with macros of its own."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from shaderc_tool import resources
from shaderc_tool.diagnostics.errors import CompileError, TooLargeError, suggestion
from shaderc_tool.diagnostics.source import SourceFile, Span
from shaderc_tool.front.call_sites import errors_called_at
from shaderc_tool.front.parse import Tree, Word, parse
from shaderc_tool.front.preprocess import Preprocessed, preprocess
from shaderc_tool.front.sources import Sources

MAX_DEPTH = 16
MAX_FILES = 256
# Both count a file again for each call of it.
MAX_CALLS = 2_000
MAX_CALLED_TOKENS = 2_000_000


class Import(NamedTuple):
    file: ParsedFile
    wanted_at: Span  # its first call, or else the `import`


class ParsedFile:
    def __init__(self, source: SourceFile, preprocessed: Preprocessed) -> None:
        self.source = source
        self.preprocessed = preprocessed
        self.tree = parse(preprocessed.tokens, source)
        self.identifiers = frozenset(token.value for token in preprocessed.tokens)
        self.kernel_names = [item.children[0] for item in _all_of("kernel", self.tree.children)]
        self.imports: dict[str, Import] = {}
        self.depth = 0  # of the imports below it
        self.calls = self.called_tokens = 0

    def with_imports(self) -> list[ParsedFile]:
        """Itself, and all that it imports at any depth."""
        found = [self]
        for file in found:
            found += {each.file: None for each in file.imports.values() if each.file not in found}
        return found


def library_names() -> list[str]:
    return sorted(path.stem for path in resources.LIBRARY.glob("*.tmpl"))


def parse_with_imports(
    sources: Sources, preprocessed: Preprocessed, predefined: Mapping[str, str]
) -> ParsedFile:
    """`preprocessed` is the main file. Only the `predefined` macros reach the others."""
    return _Importer(sources, predefined).parsed(sources.main, preprocessed)


class _Importer:
    def __init__(self, sources: Sources, predefined: Mapping[str, str]) -> None:
        self.sources, self.predefined = sources, predefined
        self.finished: dict[Path, ParsedFile] = {}
        self.open: list[Path] = []  # from the main file to the one that is being read

    def parsed(self, source: SourceFile, preprocessed: Preprocessed) -> ParsedFile:
        file = ParsedFile(source, preprocessed)
        calls = [item.children[1] for item in _all_of("invocation", file.tree.children)]
        first_calls = {str(name): name.span for name in reversed(calls)}
        self.open.append(Path(source.path).resolve())
        for item in file.tree.children:
            if item.data == "import":
                self._add_import(file, first_calls, *item.children[1:])
        self.finished[self.open.pop()] = file
        for name in calls:
            if name in file.imports:
                _count_call(file, file.imports[name].file, name.span)
        return file

    def _add_import(
        self, file: ParsedFile, first_calls: Mapping[str, Span], named: Word, alias: Word | None
    ) -> None:
        source = self._source(named)
        name = str(alias or Path(source.path).stem)
        if not re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII):
            message = f"'{name}' is no name to call a file by"
            raise CompileError(message, named.span, 'give it one, as in `import "…" as blur;`')
        path = Path(source.path).resolve()
        self._check_may_import(path, named.span)
        wanted_at = first_calls.get(name, named.span)
        if path not in self.finished:
            with errors_called_at(wanted_at):
                self.parsed(source, preprocess(self.sources, self.predefined, file=source))
        imported = self.finished[path]
        file.depth = max(file.depth, imported.depth + 1)
        if file.depth > MAX_DEPTH:
            raise _too_deep(named.span)
        if file.imports.setdefault(name, Import(imported, wanted_at)).file is not imported:
            message = f"another file is already imported as '{name}'"
            raise CompileError(message, (alias or named).span, "give this one a name with `as`")

    def _source(self, named: Word) -> SourceFile:
        if named.type == "STRING":
            if source := self.sources.find(named[1:-1], named.span, quoted=True):
                return source
            fix = "give its path from this file's folder, or add its folder with -I"
            raise CompileError(f"cannot find the import {named}", named.span, fix)
        if named not in (names := library_names()):
            hint = suggestion(named, names, f"it has {', '.join(names)}")
            raise CompileError(f"the library has no <{named}>", named.span, hint)
        return self.sources.read(resources.LIBRARY / f"{named}.tmpl", named.span)

    def _check_may_import(self, path: Path, span: Span) -> None:
        if path in self.open:
            circle = " → ".join(each.name for each in (*self.open[self.open.index(path) :], path))
            fix = "move what they share to a file of its own"
            raise CompileError(f"the imports form a cycle: {circle}", span, fix)
        if len(self.open) > MAX_DEPTH:
            raise _too_deep(span)
        if len(self.finished) >= MAX_FILES and path not in self.finished:
            message = f"there are more imported files than the limit of {MAX_FILES}"
            raise TooLargeError(message, span, "merge some of them")


def _too_deep(span: Span) -> TooLargeError:
    message = f"imports are nested deeper than the limit of {MAX_DEPTH}"
    return TooLargeError(message, span, "call the inner files directly")


def _all_of(rule: str, items: list[Tree]) -> Iterator[Tree]:
    for item in items:
        if item.data == rule:
            yield item
        elif item.data == "repeat":
            yield from _all_of(rule, item.children[3:])


def _count_call(caller: ParsedFile, callee: ParsedFile, span: Span) -> None:
    """Before any call is expanded, since a few small files can make billions."""
    caller.calls += 1 + callee.calls
    caller.called_tokens += len(callee.preprocessed.tokens) + callee.called_tokens
    if caller.calls > MAX_CALLS:
        excess = f"there are more calls than the limit of {MAX_CALLS:,}"
    elif caller.called_tokens > MAX_CALLED_TOKENS:
        excess = f"the called files add up to more than the limit of {MAX_CALLED_TOKENS:,} tokens"
    else:
        return
    raise TooLargeError(f"{excess}, with those in imported files", span, "use `repeat`")
