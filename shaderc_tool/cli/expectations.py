"""`run --expect`."""

from __future__ import annotations

from pathlib import Path

import numpy as np

from shaderc_tool.runtime import files, host
from shaderc_tool.runtime.compare import compare
from shaderc_tool.runtime.driver import Format, HostArray
from shaderc_tool.syntax import nodes as n
from shaderc_tool.syntax.diagnostics import Diagnostic
from shaderc_tool.syntax.elements import UNORM8

# (rtol, atol) by how an element is stored; integers are compared exactly.
_TOLERANCES = {"f": (1e-4, 1e-5), "e": (2e-3, 1e-4)}


def differences(
    object_: n.Object,
    format_: Format,
    actual: HostArray,
    path: Path,
    rtol: float | None,
    atol: float | None,
) -> list[Diagnostic]:
    name, channel = object_.name, format_.element.channel
    expected = files.read(path, object_)
    expected = (
        files.from_raw(expected, object_, format_)
        if files.is_raw(path)
        else host.as_array(name, expected)
    )
    if expected.shape != actual.shape:
        raise host.wrong_shape(name, f"{expected.shape} as in '{path}'", actual.shape, object_.span)
    relative, absolute = _TOLERANCES.get(channel.code, (0, 0))
    if channel == UNORM8:
        is_scaled = expected.dtype.kind == "f"
        actual, absolute = (actual / np.float32(255), 1 / 255) if is_scaled else (actual, 1)
    elif actual.dtype.kind == "f" and files.is_image(path):
        # The picture holds what writing the result would: clipped, and in steps of 1/255.
        actual, absolute = np.clip(actual, 0, 1), 1 / 255
    relative, absolute = relative if rtol is None else rtol, absolute if atol is None else atol
    if mismatch := compare(actual, expected, relative, absolute):
        fix = f"the tolerances were --rtol {relative:g} --atol {absolute:g}"
        return [Diagnostic(f"'{name}' is not '{path}': {mismatch}", object_.span, fix)]
    return []
