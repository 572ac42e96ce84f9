"""What `-o` asks for, by its path's ending."""

from __future__ import annotations

import hashlib
import os
from pathlib import Path
from typing import NamedTuple

from shaderc_tool.artifacts.manifest import manifest
from shaderc_tool.diagnostics.errors import Error, UsageError
from shaderc_tool.documents import to_text
from shaderc_tool.outputs import is_stream
from shaderc_tool.plan.plan import Plan
from shaderc_tool.plan.shader import Shader
from shaderc_tool.targets.registry import TARGETS


def _targets_by_suffix() -> dict[str, list[str]]:
    """For each kind of file that holds one shader, the targets that can fill it."""
    found: dict[str, list[str]] = {}
    for target in TARGETS.values():
        found.setdefault(target.suffix, []).append(target.name)
        if target.binary:
            found.setdefault(target.binary.suffix, []).append(target.name)
    return found


_ONE_SHADER = _targets_by_suffix()
_HEADERS = ".h", ".hpp"
_MODULES = {".js": ".d.ts", ".mjs": ".d.mts"}  # with the endings of their type declarations


class Files(NamedTuple):
    printed: str
    shaders: dict[Path, str | bytes]  # and any others that go with the main one
    main: dict[Path, str | bytes]  # the one that a rule names, which is written last


class Destination(NamedTuple):
    path: Path | None
    kind: str  # a suffix; "/" for a folder; "text" for a pipe; "" for standard output
    prints_manifest: bool
    variant: str = ""

    @classmethod
    def of(cls, output: str | None, prints_manifest: bool) -> Destination:
        if output is None or output == "-":
            return cls(None, "", prints_manifest)
        path = Path(output)
        if output.endswith(("/", os.sep)) or path.is_dir():
            return cls(path, "/", prints_manifest)
        if is_stream(path):
            return cls(path, "text", prints_manifest)
        known = (*_ONE_SHADER, *_HEADERS, *_MODULES, ".json")
        if (suffix := path.suffix.lower()) and suffix not in known:
            fix = f"end it in {', '.join(_ONE_SHADER)}, .h, .js or .json, or in / for a folder"
            raise UsageError(f"cannot tell what to write to '{output}'", fix=fix)
        return cls(path, suffix or "/", prints_manifest)

    @property
    def holds_one_shader(self) -> bool:
        return self.kind in _ONE_SHADER

    @property
    def is_header(self) -> bool:
        return self.kind in _HEADERS

    def target(self, given: str | None) -> str | None:
        """A shader's ending may decide the target, and must suit it."""
        fitting = _ONE_SHADER.get(".wgsl" if self.kind in _MODULES else self.kind, [])
        if given and fitting and given not in fitting:
            message = f"a {self.kind} file cannot hold the target '{given}'"
            raise UsageError(message, fix=f"write a {TARGETS[given].suffix}, or change --target")
        return given or (fitting[0] if len(fitting) == 1 else None)

    def files(self, plan: Plan) -> Files:
        if self.prints_manifest:
            printed = to_text(manifest(plan))
        else:
            printed = "" if self.path else str(plan)
        if self.path is None:
            return Files(printed, {}, {})
        if self.kind in _MODULES:
            from shaderc_tool.artifacts.javascript import javascript

            module, declarations = javascript(plan, self.path.stem)
            beside = self.path.with_suffix(_MODULES[self.kind])
            return Files(printed, {beside: declarations}, {self.path: module})
        if self.kind not in ("/", ".json"):
            return Files(printed, {}, {self.path: self._single(plan, self.path)})
        path = self.path
        if self.kind == "/":
            path /= ".".join(filter(None, [plan.name, self.variant, "json"]))
        names: dict[str, str] = {}  # by source, so that equal shaders are one file
        shaders: dict[Path, str | bytes] = {}
        for shader in plan:
            if shader.source in names:
                continue
            name = names[shader.source] = self._file_name(shader, plan, path)
            shaders[path.with_name(name)] = shader.source
            if binary := TARGETS[plan.target].binary:
                shaders[path.with_name(name).with_suffix(binary.suffix)] = binary.compile(shader)
        text = to_text(manifest(plan, {shader: names[shader.source] for shader in plan}))
        return Files(text if self.prints_manifest else "", shaders, {path: text})

    def _file_name(self, shader: Shader, plan: Plan, manifest_path: Path) -> str:
        suffix = TARGETS[plan.target].suffix
        if not self.variant:
            return f"{manifest_path.stem}.{shader.kernel}{suffix}"
        # Named by their content, variants' equal shaders are one file.
        digest = hashlib.sha256(shader.source.encode()).hexdigest()[:8]
        return f"{plan.name}.{shader.kernel}.{digest}{suffix}"

    def _single(self, plan: Plan, path: Path) -> str | bytes:
        if self.is_header:
            from shaderc_tool.artifacts.header import header

            return header(plan, path.stem)
        if len(plan) > 1 and self.kind != "text":
            names = ", ".join(shader.kernel for shader in plan)
            message = f"'{path}' holds one shader, but there are {len(plan)}: {names}"
            raise Error(message, plan[1].span, "write a .json manifest, a .h header or a folder")
        binary = TARGETS[plan.target].binary
        return binary.compile(plan[0]) if binary and self.kind == binary.suffix else str(plan)
