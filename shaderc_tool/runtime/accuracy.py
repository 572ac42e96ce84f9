"""What 16 bits cost, and whether results repeat."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from math import sqrt
from typing import NamedTuple

import numpy as np

from shaderc_tool.compiler.compilation import Compilation
from shaderc_tool.data.compare import compare, in_chunks
from shaderc_tool.data.format import HostArray
from shaderc_tool.data.records import matched
from shaderc_tool.diagnostics.errors import DeviceError, Diagnostic
from shaderc_tool.front.program import loads
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.types import REDUCED
from shaderc_tool.ir.walk import walk
from shaderc_tool.runtime.device import Device
from shaderc_tool.runtime.prepared import Prepared

# In 16 bits, 1 + 0.0001 is 1.
_PROBE = """in float a[3]; out float o[1];
kernel probe[1] { float x = $a[0]$, y = $a[1]$, z = $a[2]$; $o[0] = (x + y) * z$; }"""


class Loss(NamedTuple):
    largest: float  # absolute error
    at: list[int]  # the index of that error
    relative_rms: float
    not_finite: int  # values that are finite only in fp32


def loss(actual: HostArray, exact: HostArray) -> Loss:
    largest, at, squared_errors, squares, not_finite = 0.0, 0, 0.0, 0.0, 0
    for start, got, due in in_chunks(actual, exact):
        is_comparable = np.isfinite(got) & np.isfinite(due)
        not_finite += int((np.isfinite(due) & ~is_comparable).sum())
        got[~is_comparable] = due[~is_comparable] = 0
        errors = np.abs(got - due)
        if errors.max() > largest:
            largest, at = float(errors.max()), start + int(errors.argmax())
        squared_errors += float(np.square(errors).sum())
        squares += float(np.square(due).sum())
    index = list(map(int, np.unravel_index(at, exact.shape)))
    return Loss(largest, index, sqrt(squared_errors / (squares or 1)), not_finite)


def worse(first: Loss, second: Loss) -> Loss:
    """By each measure."""
    return max(first, second)._replace(
        relative_rms=max(first.relative_rms, second.relative_rms),
        not_finite=max(first.not_finite, second.not_finite),
    )


def has_mediump(module: n.Module) -> bool:
    """Whether a kernel computes with anything that is `mediump` or `lowp`."""
    return any(
        isinstance(node, n.Expr) and node.precision in REDUCED for node in walk(*module.kernels)
    )


def emulated(
    device: Device, compilation: Compilation, inputs: Mapping[str, HostArray], frames: int
) -> dict[str, HostArray]:
    """The outputs with all of `mediump` in 16 bits."""
    compilation = compilation.with_options(mediump_bits=16, check=False)
    try:
        # As written, since another device may get another schedule.
        return device.build(compilation.with_options(optimize=0)).run(inputs, frames=frames)
    except DeviceError:  # a driver may end a loop that no schedule has split
        return device.build(compilation).run(inputs, frames=frames)


def lowers_mediump(device: Device, target: str) -> bool:
    result = device.run(
        loads(_PROBE), {"a": [1, 1e-4, 1]}, target=target, mediump=True, validate=False
    )
    return bool(result["o"][0] == 1)


def unrepeatable(
    prepared: Prepared,
    inputs: Mapping[str, HostArray],
    first: Mapping[str, HostArray],
    runs: int,
    frames: int,
) -> Iterator[Diagnostic]:
    """Runs until there have been so many, or one gives other bits than the first."""
    kept = {
        o.name: prepared.array(o.name, inputs[o.name]) for o in prepared.objects if o.role == "in"
    }
    for number in range(2, runs + 1):
        prepared.reset_state()
        again = prepared.run({**inputs, **kept}, frames=frames)
        for object_ in (each for each in prepared.objects if each.name in first):
            name, span = object_.name, object_.span
            for field, now, before in matched(name, again[name], first[name], span):
                if mismatch := compare(now, before, 0, 0):
                    message = f"'{field}' differs between run 1 and run {number}: {mismatch}"
                    yield Diagnostic(message, span, "look for a race with --check")
                    return
