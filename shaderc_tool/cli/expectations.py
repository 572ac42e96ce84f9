"""`run --expect`."""

from __future__ import annotations

from pathlib import Path

import numpy as np

from shaderc_tool.data import files, host
from shaderc_tool.data.compare import Mismatch, compare
from shaderc_tool.data.format import Format, HostArray, element_for
from shaderc_tool.data.images.encoding import Encoding
from shaderc_tool.data.records import matched
from shaderc_tool.diagnostics.errors import Diagnostic
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.elements import FLOAT32, UNORM8, Channel

# (rtol, atol) by how an element is stored; integers are compared exactly.
_TOLERANCES = {"f": (1e-4, 1e-5), "e": (2e-3, 1e-4)}
_SCALING_ERROR = 1e-6  # of dividing a sample in fp32; the usual rtol would span 6 steps of 16 bits


def differences(
    object_: n.Object,
    format_: Format,
    actual: HostArray,
    path: Path,
    rtol: float | None,
    atol: float | None,
) -> list[Diagnostic]:
    name, channel = object_.name, format_.element.channel
    expected, encoding = files.read(path, object_)
    expected = (
        files.from_raw(expected, object_, format_)
        if files.is_raw(path)
        else host.as_array(name, expected)
    )
    if expected.shape != actual.shape:
        shape = f"{expected.shape} as in '{path}'"
        raise host.wrong_shape(name, shape, actual.shape, object_.span, format_.element)
    found = []
    for label, due, got in matched(name, expected, actual, object_.span):
        if actual.dtype.names:
            channel = element_for(got.dtype).channel
        if problem := _difference(got, host.as_array(label, due), channel, encoding, rtol, atol):
            mismatch, fix = problem
            found.append(Diagnostic(f"'{label}' is not '{path}': {mismatch}", object_.span, fix))
    return found


def _difference(
    actual: HostArray,
    expected: HostArray,
    channel: Channel,
    encoding: Encoding | None,
    rtol: float | None,
    atol: float | None,
) -> tuple[Mismatch, str] | None:
    """With the tolerances that it exceeds."""
    relative, absolute = _TOLERANCES.get(channel.code, (0, 0))
    if channel == UNORM8:
        is_scaled = expected.dtype.kind == "f"
        actual, absolute = (actual / np.float32(255), 1 / 255) if is_scaled else (actual, 1)
    elif actual.dtype.kind == "f" and encoding and encoding.dtype.kind != "f":
        # The image holds what writing the result would: whole steps, and no more than its range.
        samples = np.iinfo(encoding.dtype)
        low, high = samples.min / encoding.white, samples.max / encoding.white
        actual, absolute = (
            np.clip(actual.astype(np.float32, copy=False), low, high),
            1 / encoding.white,
        )
        if channel == FLOAT32:
            relative = _SCALING_ERROR
    relative, absolute = relative if rtol is None else rtol, absolute if atol is None else atol
    if mismatch := compare(actual, expected, relative, absolute):
        fix = f"the tolerances were --rtol {relative:g} --atol {absolute:g}"
        return mismatch, fix
    return None
