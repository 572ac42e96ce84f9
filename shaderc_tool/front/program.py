"""A loaded kernel file."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from shaderc_tool.diagnostics.errors import CompileError, Diagnostic, UsageError
from shaderc_tool.diagnostics.source import SourceFile, Span
from shaderc_tool.front import sources
from shaderc_tool.front.files import require_kernel, resolve
from shaderc_tool.front.imports import ParsedFile, parse_with_imports
from shaderc_tool.front.options import AS_WRITTEN, FrontOptions
from shaderc_tool.front.preprocess import Preprocessed, as_text, preprocess
from shaderc_tool.ir import nodes as n

StrPath = str | os.PathLike[str]
Macros = Mapping[str, str]
GENERATED = "<generated>"  # the name of a file of ours
_PREDEFINED = re.compile(
    r"\b(GL_\w+|__VERSION__|__OPENCL_VERSION__|__METAL_VERSION__|WGSL|VULKAN)\b"
)
_OPENS_WITH_VERSION = re.compile(r"(\s|//.*\n|/\*([^*]|\*(?!/))*\*/)*#[ \t]*version\b")


def _is_plain_shader(path: Path, text: str) -> bool:
    """Projects also name them .glsl, .comp.glsl or .cs. A kernel file has no #version."""
    suffix = path.suffix.lower()
    if suffix in (".tmpl", ""):
        return False
    return suffix == ".comp" or _OPENS_WITH_VERSION.match(text) is not None


@lru_cache(maxsize=64)  # it is asked for each module, and a long file takes long to search
def _names_the_target(text: str) -> bool:
    return _PREDEFINED.search(text) is not None


class Program:
    """A kernel file with its includes. `#if` may ask for the target, so it has a tree for each."""

    def __init__(
        self,
        file: SourceFile,
        include_dirs: StrPath | Iterable[StrPath] = (),
        defines: Mapping[str, object] | None = None,
        *,
        is_file: bool = True,
    ) -> None:
        self.path = Path(file.path)
        self.name = self.path.stem
        self.is_plain_shader = _is_plain_shader(self.path, file.text)  # which only `check` takes
        # Text that came from no file has no tuning file.
        self.tuning_path = self.path.with_name(f"{self.name}.tune.json") if is_file else None
        if isinstance(include_dirs, str | os.PathLike):  # not a folder for each letter
            include_dirs = [include_dirs]
        self.sources = sources.Sources(file, [Path(folder) for folder in include_dirs])
        self.defines = {
            name: str(int(value) if isinstance(value, bool) else value)
            for name, value in (defines or {}).items()
        }
        self._parsed: dict[object, ParsedFile] = {}
        self._modules: dict[object, n.Module] = {}

    @property
    def inputs(self) -> list[Path]:
        """The files that it depends on: itself, what it has read so far, and its tuning."""
        tuning = [self.tuning_path] if self.tuning_path and self.tuning_path.exists() else []
        itself = [self.path] if self.tuning_path else []
        return [*itself, *self.sources.includes, *tuning]

    def _depends_on_target(self) -> bool:
        files = [self.sources.main, *self.sources.includes.values()]
        texts = [file.text for file in files] + list(self.defines.values())
        return any(map(_names_the_target, texts))

    def check(self) -> Program:
        """Raises what is wrong with the file, unless that may differ by target."""
        try:
            if not self.is_plain_shader:
                self.module({})
        except CompileError:
            if not self._depends_on_target():
                raise
        return self

    def _preprocess(self, predefined: Macros) -> Preprocessed:
        if self.is_plain_shader:
            fix = "lint it with `gpushade check`, or port it to a .tmpl file"
            message = "this is a plain shader, not a kernel file"
            raise CompileError(message, Span(self.sources.main, 0, 1), fix)
        return preprocess(self.sources, {**predefined, **self.defines})

    def preprocessed(self, predefined: Macros) -> str:
        return as_text(self._preprocess(predefined))

    def _parse(self, predefined: Macros) -> ParsedFile:
        def key() -> object:
            return tuple(predefined.items()) if self._depends_on_target() else ()

        if key() not in self._parsed:
            parsed = parse_with_imports(self.sources, self._preprocess(predefined), predefined)
            # The key is asked for again, since more files were read in between.
            self._parsed[key()] = parsed
        return self._parsed[key()]

    def _each_preprocessed(self, predefined: Macros) -> list[Preprocessed]:
        return [file.preprocessed for file in self._parse(predefined).with_imports()]

    def warnings(self, predefined: Macros) -> list[Diagnostic]:
        return [found for each in self._each_preprocessed(predefined) for found in each.warnings]

    def tokens(self, predefined: Macros) -> list[str]:
        """What the file and its imports say, without comments and layout."""
        tokens: list[str] = []
        for preprocessed in self._each_preprocessed(predefined):
            tokens += (text for text, _ in preprocessed.extensions)
            tokens += (token.value for token in preprocessed.tokens)
        return tokens

    def module(
        self,
        predefined: Macros,
        tuned: Mapping[str, int] | None = None,
        options: FrontOptions = AS_WRITTEN,
    ) -> n.Module:
        parsed = self._parse(predefined)
        key = parsed, frozenset((tuned or {}).items()), options
        if key not in self._modules:
            require_kernel(module := resolve(parsed, tuned or {}, options), parsed)
            self._modules[key] = module
        if "GL_ES" in predefined:
            CompileError.raise_for(self._modules[key].es_errors)
        return self._modules[key]


def generated_module(text: str) -> n.Module:
    """For code of ours that is written in the kernel language."""
    file = SourceFile(GENERATED, text)
    preprocessed = preprocess(sources.Sources(file, ()), {})
    return resolve(ParsedFile(file, preprocessed), {}, AS_WRITTEN)


class Source(NamedTuple):
    """What a program is loaded from, in a form that can go to another process."""

    file: Path | SourceFile
    include_dirs: Sequence[StrPath]
    defines: Mapping[str, object]

    def program(self) -> Program:
        file = sources.from_path(self.file) if isinstance(self.file, Path) else self.file
        return Program(file, self.include_dirs, self.defines, is_file=file is not self.file)


def expect_program(given: object) -> None:
    if not isinstance(given, Program):
        raise UsageError(f"expected a program, not {given!r:.60}", fix="call load(path) first")


def load(
    path: StrPath,
    *,
    include_dirs: StrPath | Iterable[StrPath] = (),
    defines: Mapping[str, object] | None = None,
) -> Program:
    """Reads and checks a kernel file."""
    return Program(sources.from_path(Path(path)), include_dirs, defines).check()


def loads(
    text: str,
    name: str = "kernel.tmpl",
    *,
    include_dirs: StrPath | Iterable[StrPath] = (),
    defines: Mapping[str, object] | None = None,
) -> Program:
    """Checks a kernel given as text, as if it were the file `name`."""
    return Program(sources.from_text(name, text), include_dirs, defines, is_file=False).check()
