"""Runs glslang, Khronos's reference compiler, which is the judge of what is valid GLSL."""

from __future__ import annotations

import re
import shutil
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path

from shaderc_tool.back.messages import diagnose
from shaderc_tool.back.plan import Shader
from shaderc_tool.syntax.diagnostics import Diagnostic, Error

INSTALL = "install it with `sudo apt install glslang-tools` or `brew install glslang`"


def find() -> str | None:
    return shutil.which("glslangValidator") or shutil.which("glslang")


def _errors(sources: Sequence[str]) -> list[str]:
    """Each source's log, empty if it is valid. One call takes all, since starting is the cost."""
    if not (program := find()):
        fix = f"{INSTALL}, or pass --no-validate"
        raise Error("glslang is needed to validate shaders, and is not on the PATH", fix=fix)
    names = [f"{number}.comp" for number in range(len(sources))]
    try:
        with tempfile.TemporaryDirectory(prefix="gpushade-") as folder:
            for name, source in zip(names, sources, strict=True):
                Path(folder, name).write_text(source, encoding="utf-8")
            command = [str(Path(program).absolute()), "-C", *names]
            result = subprocess.run(command, cwd=folder, capture_output=True, check=False)
    except OSError as error:
        raise Error(
            f"cannot run glslang: {error}", fix="check it, and the temporary folder"
        ) from None
    output = (result.stdout + result.stderr).decode(errors="replace")
    _, *sections = re.split(r"^(\d+\.comp)\r?$", output, flags=re.MULTILINE)
    logs = {name: log for name, log in zip(*[iter(sections)] * 2, strict=True) if "ERROR" in log}
    if result.returncode and not logs:
        message = f"glslang failed with status {result.returncode}: {output.strip()[-300:]}"
        raise Error(message, fix=f"{INSTALL}, or pass --no-validate")
    return [logs.get(name, "") for name in names]


def validate(shaders: Sequence[Shader]) -> list[list[Diagnostic]]:
    """Each shader's errors."""
    logs = _errors([shader.source for shader in shaders])
    # glslang gives no columns, so faulty shaders go through again with a line for each token.
    traces = {shader: shader.trace() for shader, log in zip(shaders, logs, strict=True) if log}
    traced_logs = _errors([trace.source for trace in traces.values()]) if traces else []
    found = {
        shader: diagnose(log, shader, trace, "glslang")
        for (shader, trace), log in zip(traces.items(), traced_logs, strict=True)
    }
    return [found.get(shader, []) for shader in shaders]
