"""Turns a shader compiler's log into diagnostics at the user's own tokens."""

from __future__ import annotations

import re

from shaderc_tool.diagnostics.errors import Diagnostic
from shaderc_tool.diagnostics.source import Span
from shaderc_tool.plan.shader import Trace

_ERROR_LINES = (
    r"^ERROR: [^:\n]*:(?P<line>\d+): (?P<text>.*)",  # glslang, AMD, Adreno
    r"^\d+:(?P<line>\d+)\(\d+\): (?:preprocessor )?error: (?P<text>.*)",  # Mesa
    r"^\d+\((?P<line>\d+)\) : (?:fatal )?error (?P<text>.*)",  # NVIDIA
    r"^\d+:(?P<line>\d+): (?P<text>[A-Z]\d{4}: .*)",  # Mali
    r":(?P<line>\d+):\d+: error: (?P<text>.*)",  # Clang, in most OpenCL drivers
    r"^error: .*?:(?P<line>\d+):\d+(?: <.*?>)?: (?P<text>.*)",  # PoCL
    r"^Shader (?:'' parsing|validation) error: (?P<text>.*)\n *┌─ \w*:(?P<line>\d+)",  # naga
)
_NOISE = re.compile("compilation terminated|missing #endif")
# What glslang prints around an error that has no line: our temporary file's name, and a summary.
_FRAME = re.compile(
    r"^(\d+\.comp|ERROR: (\d+ compilation errors.*)?|SPIR-V is not generated.*)", re.MULTILINE
)


def diagnose(log: str, fallback: Span | None, trace: Trace, judge: str) -> list[Diagnostic]:
    """`log` is what `judge` said of the trace's source."""
    found: dict[object, Diagnostic] = {}
    for pattern in _ERROR_LINES:
        for match in re.finditer(pattern, log, re.MULTILINE):
            line, text = int(match["line"]), " ".join(match["text"].removeprefix("'' :").split())
            span = (trace.spans[line - 1] if 0 < line <= len(trace.spans) else None) or fallback
            if text == "memory exhausted":  # Bison's words for a full stack
                text = "this is nested too deeply to parse"
            if not _NOISE.search(text):
                found.setdefault(span, Diagnostic(f"{text} [{judge}]", span))
    reason = " ".join(_FRAME.sub("", log).split())
    return list(found.values()) or [Diagnostic(f"{judge} refused this kernel: {reason}", fallback)]
