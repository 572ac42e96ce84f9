"""What desktop GLSL allows and GLSL ES does not.

A file is resolved once, before its target is known. So these errors are kept with the module,
and are raised only when it is compiled for a target whose kernels are GLSL ES.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager

from shaderc_tool.diagnostics.errors import Diagnostic
from shaderc_tool.diagnostics.source import Span

_ANDROID_PACK = "GL_ANDROID_extension_pack_es31a"


class EsErrors:
    def __init__(self) -> None:
        self._found: list[tuple[Diagnostic, str | None]] = []

    def add(self, lack: str, span: Span | None, fix: str, *, unless: str | None = None) -> None:
        """`lack` follows "GLSL ES". `unless` is how the names of extensions that allow it end."""
        self._found.append((Diagnostic(f"GLSL ES {lack}", span, fix), unless))

    @contextmanager
    def ignored(self) -> Iterator[None]:
        """For sizes and default values, which the compiler or the host computes."""
        count = len(self._found)
        yield
        del self._found[count:]

    def remaining(
        self, extensions: Iterable[str], identifiers: Collection[str]
    ) -> tuple[Diagnostic, ...]:
        """Those that stand, given the text after each `#extension` and all the file's words."""
        directives = [text.partition(":") for text in extensions]
        enabled = [name.strip() for name, _, behaviour in directives if "disable" not in behaviour]
        if "all" in enabled:
            return tuple(error for error, unless in self._found if not unless)
        # The compiler itself enables gpu_shader5 for `precise`.
        if "precise" in identifiers or _ANDROID_PACK in enabled:
            enabled.append("gpu_shader5")
        return tuple(
            error
            for error, unless in self._found
            if not (unless and any(name.endswith(unless) for name in enabled))
        )
