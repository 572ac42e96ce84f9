"""What a run under `--check` found, as diagnostics."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from shaderc_tool.data.format import HostArray
from shaderc_tool.diagnostics.errors import Diagnostic, counted
from shaderc_tool.passes.instrument import FAULTS, Site

_TEXTS = {
    "range": (
        "the index {index} is out of range for '{name}'",
        "clamp the index, or test it first",
    ),
    "unwritten": (
        "'{name}' is read at {index} before it is written",
        "write the cell first, or clear it with `= 0`",
    ),
    "race": (
        "a race on '{name}' at {index}: two invocations touch the cell, and one of them writes it",
        "use an atomic, or write to a second object",
    ),
    "no_barrier": (
        "a race on '{name}' at {index}: two invocations of a group touch the cell with no barrier"
        " between them, and one of them writes it",
        "put a barrier() between the two, or use an atomic",
    ),
    "not_finite": (
        "{value} is written to '{name}' at {index}",
        "look for a division by 0, or NaN in the inputs",
    ),
    "too_large": (
        "{value} does not fit the element of '{name}', at {index}",
        "clamp the value, or use a wider element",
    ),
    "missed": (
        "'{name}' is never written at {index}",
        "cover it with the grid, or clear it with `= 0`",
    ),
}


class Finding(NamedTuple):
    name: str  # of the object or the array
    fault: str
    diagnostic: Diagnostic


def describe(findings: HostArray, sites: Sequence[Site]) -> Iterator[Finding]:
    for number, fault in zip(*np.nonzero(findings[..., 0]), strict=True):
        site, row = sites[number], findings[number, fault]
        problem, fix = _TEXTS[FAULTS[fault]]
        value = str(row[7:].view(np.float32)[0]).replace("nan", "NaN").replace("inf", "infinity")
        problem = problem.format(index=row[4 : 4 + site.rank].tolist(), name=site.name, value=value)
        count, gid = int(row[0]) % 2**32, tuple(row[1:4].tolist())
        where = f"gid {gid} of kernel '{site.kernel}'; {counted(count, 'time')}"
        message = f"{problem} ({where if site.kernel else counted(count, 'cell')} in all)"
        yield Finding(site.name, FAULTS[fault], Diagnostic(message, site.span, fix))
