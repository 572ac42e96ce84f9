"""Runs glslang, Khronos's reference compiler, which is the judge of what is valid GLSL."""

from __future__ import annotations

import re
import shutil
import subprocess
import tempfile
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import cache, lru_cache
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from shaderc_tool import resources
from shaderc_tool.devices.profile import Profile
from shaderc_tool.diagnostics.errors import CompileError, Diagnostic, Error
from shaderc_tool.plan.shader import Shader
from shaderc_tool.targets.glsl.spirv import without_repeated_decorations
from shaderc_tool.targets.messages import diagnose

INSTALL = (
    "install it with `sudo apt install glslang-tools`, `brew install glslang` or the Vulkan SDK"
)

# Its names for a profile's limits. It checks some, and all are constants, such as gl_MaxImageUnits.
_RESOURCES = {
    **{f"MaxComputeWorkGroupSize{axis.upper()}": f"max_group_size_{axis}" for axis in "xyz"},
    **{f"MaxComputeWorkGroupCount{axis.upper()}": f"max_group_count_{axis}" for axis in "xyz"},
    "MaxComputeUniformComponents": "max_uniform_components",
    "MaxComputeTextureImageUnits": "max_samplers",
    "MaxComputeImageUniforms": "max_images",
    "MaxImageUnits": "max_images",
    "MaxCombinedImageUniforms": "max_images",
    "MaxCombinedShaderOutputResources": "max_blocks_and_images",
}
_DEFAULT_TEXTURE_UNITS = 80  # of all stages together; it refuses a sampler's binding past them
_MOST_FILES = 2000  # in one call: on Windows, a command has at most 32,767 characters
_LARGEST_INT = 2**31 - 1
# How the names start of the extensions that take SPIR-V 1.3, and so Vulkan 1.1. In SPIR-V 1.0 a
# storage buffer is a kind of uniform block, and narrow types in those are a rarer feature.
_NEED_VULKAN_1_1 = (
    "GL_KHR_shader_subgroup",
    "GL_KHR_cooperative_matrix",
    "GL_KHR_memory_scope_semantics",
    "GL_EXT_shader_16bit_storage",
    "GL_EXT_shader_8bit_storage",
    "GL_EXT_shader_subgroup",
)


class Text(NamedTuple):
    """A shader's source, and the device's limits as lines of glslang's configuration file."""

    source: str
    limits: str

    @classmethod
    def of(cls, source: str, profile: Profile) -> Text:
        values = {
            key: profile.limit(name) for key, name in _RESOURCES.items() if name in profile.limits
        }
        units = max(_DEFAULT_TEXTURE_UNITS, profile.limit("max_samplers"))
        values["MaxCombinedTextureImageUnits"] = units
        return cls(source, "".join(f"{k} {min(v, _LARGEST_INT)}\n" for k, v in values.items()))

    @classmethod
    def for_any_group(cls, source: str, profile: Profile) -> Text:
        """We check a group's size ourselves, and can then tell where the limit comes from."""
        text = cls.of(source, profile)
        if "gl_MaxComputeWorkGroupSize" in source:
            return text
        lifted = "".join(f"MaxComputeWorkGroupSize{axis} {_LARGEST_INT}\n" for axis in "XYZ")
        return text._replace(limits=text.limits + lifted)


class CrashError(Error):
    """glslang ended with no verdict."""


def find() -> str | None:
    return shutil.which("glslangValidator") or shutil.which("glslang")


def _program() -> Path:
    if not (program := find()):
        fix = f"{INSTALL}, or pass --no-validate (which gives no SPIR-V)"
        raise Error("glslang is needed to validate shaders, and is not on the PATH", fix=fix)
    return Path(program).absolute()


def _run(files: Mapping[str, str], *options: str) -> tuple[str, bytes]:
    """What it printed, and the SPIR-V that it wrote, if any."""
    try:
        with tempfile.TemporaryDirectory(prefix="gpushade-") as folder:
            for name, source in files.items():
                Path(folder, name).write_text(source, encoding="utf-8")
            command = [str(_program()), "-C", *options, *files]
            result = subprocess.run(command, cwd=folder, capture_output=True, check=False)
            binary = b"".join(path.read_bytes() for path in Path(folder).glob("*.spv"))
    except OSError as error:
        fix = "check it, and the temporary folder"
        raise Error(f"cannot run glslang: {error}", fix=fix) from None
    output = (result.stdout + result.stderr).decode(errors="replace").replace("\r\n", "\n")
    if result.returncode and "--target-env expected" in output:
        environment = options[options.index("--target-env") + 1]
        fix = "put a newer glslang on the PATH, or choose an older --target-env"
        raise Error(f"this glslang is too old for {environment}", fix=fix)
    if result.returncode and "ERROR" not in output:
        message = f"glslang failed with status {result.returncode}: {output.strip()[-300:]}"
        raise CrashError(message, fix=f"{INSTALL}, or pass --no-validate")
    return output, b"" if result.returncode else binary


def _remembered(question: str, ask: Callable[[], bytes]) -> bytes:
    """Asking takes a process, so the answer is kept for as long as glslang's file is the same."""
    file = _program().stat()
    identity = f"glslang {file.st_ino} {file.st_size} {file.st_mtime_ns}"
    return resources.cached_bytes(f"{identity}\n{question}", ask)


@cache
def _default_limits() -> str:
    return _remembered("limits", lambda: _run({}, "-c")[0].encode()).decode()


def lacks(extension: str) -> bool:
    """Whether there is a glslang, and it is too old for that extension of Vulkan's GLSL."""

    def ask() -> bytes:
        return b"known" if predefined([extension], "450", "vulkan1.1") else b"unknown"

    return bool(find()) and _remembered(extension, ask) == b"unknown"


def _configuration(limits: str) -> dict[str, str]:
    # A limit that the file leaves out is 0, and a later line replaces an earlier one.
    return {"device.conf": f"{_default_limits()}\n{limits}"}


def _log_of_all(files: Mapping[str, str]) -> str:
    return _remembered(repr(files), lambda: _run(files)[0].encode()).decode()


def logs_of(texts: Sequence[Text]) -> list[str]:
    """Each text's log, empty if it is valid. Starting is slow, so a device's all go in one call."""
    names = {text: f"{number}.comp" for number, text in enumerate(dict.fromkeys(texts))}
    logs: dict[str, str] = {}
    for limits in dict.fromkeys(text.limits for text in names):
        files = {name: text.source for text, name in names.items() if text.limits == limits}
        pending = iter(files.items())
        while batch := dict(islice(pending, _MOST_FILES)):
            output = _log_of_all(_configuration(limits) | batch)
            _, *sections = re.split(r"^(\d+\.comp)$", output, flags=re.MULTILINE)
            logs |= zip(sections[::2], sections[1::2], strict=True)
    faulty = {name: log for name, log in logs.items() if "ERROR" in log}
    return [faulty.get(names[text], "") for text in texts]


def extensions_in(source: str) -> list[str]:
    return re.findall(r"^#extension\s+(\w+)\s*:\s*(?:require|enable|warn)", source, re.MULTILINE)


def environment_for(source: str) -> str:
    """The oldest that a shader for the target `vulkan` can do with."""
    is_newer = any(name.startswith(_NEED_VULKAN_1_1) for name in extensions_in(source))
    return "vulkan1.1" if is_newer else "vulkan1.0"


@lru_cache(maxsize=1024)
def _spirv(text: Text) -> tuple[str, bytes]:
    environment = environment_for(text.source)

    def ask() -> bytes:
        files = _configuration(text.limits) | {"0.comp": text.source}
        log, binary = _run(files, "--target-env", environment)
        return log.encode() + b"\0" + binary

    log, _, binary = _remembered("\n".join([environment, *text]), ask).partition(b"\0")
    return log.decode(), without_repeated_decorations(binary)


def vulkan_log(text: Text) -> str:
    log, binary = _spirv(text)
    return "" if binary else log


@lru_cache(maxsize=16)  # a shader is checked for one device after another
def compiled(text: Text, *options: str) -> tuple[str, bytes]:
    """The log, which is empty for a valid shader, and any SPIR-V that the options ask for."""
    log, binary = _run(_configuration(text.limits) | {"0.comp": text.source}, *options)
    return (log, b"") if "ERROR" in log and not binary else ("", binary)


def predefined(names: Collection[str], version: str, environment: str) -> list[str]:
    """Those of the macros that glslang defines itself, as it does for each extension it knows."""
    # It cannot just preprocess for an environment, so each answer comes as a warning.
    tests = [f"#ifdef {name}\n#extension has_{name} : warn\n#endif" for name in sorted(names)]
    source = "\n".join([f"#version {version}", *tests, "void main() {}\n"])
    output, _ = _run({"0.comp": source}, "--target-env", environment)
    return re.findall(r"has_(\w+)", output)


def spirv(shader: Shader, *, any_group: bool = False) -> bytes:
    """The SPIR-V of a shader for the target `vulkan`. `any_group` leaves its group unchecked."""
    text = Text.for_any_group if any_group else Text.of
    if not (binary := _spirv(text(shader.source, shader.profile))[1]):
        trace = shader.trace()
        log = vulkan_log(text(trace.source, shader.profile))
        CompileError.raise_for(diagnose(log, shader.span, trace, "glslang"))
    return binary


def validate(shaders: Sequence[Shader]) -> list[list[Diagnostic]]:
    """Each shader's errors."""
    logs = logs_of([Text.of(shader.source, shader.profile) for shader in shaders])
    # glslang gives no columns, so faulty shaders go through again with a line for each token.
    traces = {shader: shader.trace() for shader, log in zip(shaders, logs, strict=True) if log}
    traced_logs = logs_of([Text.of(trace.source, s.profile) for s, trace in traces.items()])
    found = {
        shader: diagnose(log, shader.span, trace, "glslang")
        for (shader, trace), log in zip(traces.items(), traced_logs, strict=True)
    }
    return [found.get(shader, []) for shader in shaders]
