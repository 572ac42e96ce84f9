"""Runs glslang, Khronos's reference compiler, which is the judge of what is valid GLSL."""

from __future__ import annotations

import re
import shutil
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from functools import lru_cache
from pathlib import Path

from shaderc_tool.back.messages import diagnose
from shaderc_tool.back.plan import Shader
from shaderc_tool.syntax.diagnostics import CompileError, Diagnostic, Error

INSTALL = "install it with `sudo apt install glslang-tools` or `brew install glslang`"


def find() -> str | None:
    return shutil.which("glslangValidator") or shutil.which("glslang")


def _run(sources: Mapping[str, str], *options: str) -> tuple[str, bytes]:
    """What it printed, and the SPIR-V that it wrote, if any."""
    if not (program := find()):
        fix = f"{INSTALL}, or pass --no-validate (which gives no SPIR-V)"
        raise Error("glslang is needed to validate shaders, and is not on the PATH", fix=fix)
    try:
        with tempfile.TemporaryDirectory(prefix="gpushade-") as folder:
            for name, source in sources.items():
                Path(folder, name).write_text(source, encoding="utf-8")
            command = [str(Path(program).absolute()), "-C", *options, *sources]
            result = subprocess.run(command, cwd=folder, capture_output=True, check=False)
            binary = b"".join(path.read_bytes() for path in Path(folder).glob("*.spv"))
    except OSError as error:
        fix = "check it, and the temporary folder"
        raise Error(f"cannot run glslang: {error}", fix=fix) from None
    output = (result.stdout + result.stderr).decode(errors="replace")
    if result.returncode and "ERROR" not in output:
        message = f"glslang failed with status {result.returncode}: {output.strip()[-300:]}"
        raise Error(message, fix=f"{INSTALL}, or pass --no-validate")
    return output, b"" if result.returncode else binary


def logs_of(sources: Sequence[str]) -> list[str]:
    """Each source's log, empty if it is valid. One call takes all, since starting is the cost."""
    names = {source: f"{number}.comp" for number, source in enumerate(dict.fromkeys(sources))}
    output, _ = _run({name: source for source, name in names.items()})
    _, *sections = re.split(r"^(\d+\.comp)\r?$", output, flags=re.MULTILINE)
    logs = {name: log for name, log in zip(*[iter(sections)] * 2, strict=True) if "ERROR" in log}
    return [logs.get(names[source], "") for source in sources]


@lru_cache(maxsize=256)
def _spirv(source: str) -> tuple[str, bytes]:
    # Subgroup operations came with Vulkan 1.1.
    version = "vulkan1.1" if "GL_KHR_shader_subgroup" in source else "vulkan1.0"
    return _run({"0.comp": source}, "--target-env", version)


def vulkan_log(source: str) -> str:
    log, binary = _spirv(source)
    return "" if binary else log


def spirv(shader: Shader) -> bytes:
    """The SPIR-V of a shader for the target `vulkan`."""
    if not (binary := _spirv(shader.source)[1]):
        trace = shader.trace()
        CompileError.raise_for(diagnose(vulkan_log(trace.source), shader.span, trace, "glslang"))
    return binary


def validate(shaders: Sequence[Shader]) -> list[list[Diagnostic]]:
    """Each shader's errors."""
    logs = logs_of([shader.source for shader in shaders])
    # glslang gives no columns, so faulty shaders go through again with a line for each token.
    traces = {shader: shader.trace() for shader, log in zip(shaders, logs, strict=True) if log}
    traced_logs = logs_of([trace.source for trace in traces.values()]) if traces else []
    found = {
        shader: diagnose(log, shader.span, trace, "glslang")
        for (shader, trace), log in zip(traces.items(), traced_logs, strict=True)
    }
    return [found.get(shader, []) for shader in shaders]
