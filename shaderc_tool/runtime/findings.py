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
        "'{name}' is read{at} before it is written",
        "write the cell first, or clear it with `= 0`",
    ),
    "race": (
        "a race on '{name}'{at}: two invocations touch the cell, and one of them writes it",
        "use an atomic, or write to a second object",
    ),
    "no_barrier": (
        "a race on '{name}'{at}: two invocations of a group touch the cell with no barrier"
        " between them, and one of them writes it",
        "put a barrier() between the two, or use an atomic",
    ),
    "not_finite": (
        "{value} is written to '{name}'{at}",
        "look for a division by 0, or NaN in the inputs",
    ),
    "too_large": (
        "{value} does not fit the element of '{name}',{at}",
        "clamp the value, or use a wider element",
    ),
    "gap": (
        "'{name}' is never written{at}, though the next cell is",
        "append from cell 0, one cell after the other, or clear it with `= 0`",
    ),
    "missed": (
        "'{name}' is never written{at}",
        "cover it with the grid, or clear it with `= 0`",
    ),
}
# A variable's fault is left out where one of these explains it. A bad subscript is clamped, and so
# meets other invocations' cells, and a reader that lacks a barrier may come before the writer.
_CAUSES = {"no_barrier": ("range",), "unwritten": ("range", "no_barrier")}
_EFFECTS = ("not_finite", "too_large", "missed", "gap")


class Finding(NamedTuple):
    name: str  # of the object or the array
    fault: str
    diagnostic: Diagnostic


def describe(findings: HostArray, sites: Sequence[Site]) -> Iterator[Finding]:
    found = [
        (sites[number], FAULTS[fault], findings[number, fault])
        for number, fault in zip(*np.nonzero(findings[..., 0]), strict=True)
    ]
    objects = {site.name for site in sites if not site.kernel}
    of_variables = {(s.kernel, s.name, fault) for s, fault, _ in found if s.name not in objects}
    has_undefined = any(fault == "undefined" for _, fault, _ in found)
    # Causes come before their effects, such as NaN in an output.
    for site, fault, row in sorted(found, key=lambda each: each[1] in _EFFECTS):
        causes = ((site.kernel, site.name, cause) for cause in _CAUSES.get(fault, ()))
        if of_variables.isdisjoint(causes) and not (fault == "nan_operand" and has_undefined):
            yield Finding(site.name, fault, _diagnostic(site, fault, row))


def _diagnostic(site: Site, fault: str, row: HostArray) -> Diagnostic:
    count, gid, values = int(row[0]) % 2**32, tuple(row[1:4].tolist()), row[4:]
    if site.wording:
        problem, fix, bases = site.wording
        problem = problem.format(*map(_shown, values, bases))
    else:
        problem, fix = _TEXTS[fault]
        index = values[: site.rank].tolist()
        at = f" at {index}" if index else ""
        problem = problem.format(
            index=index, at=at, name=site.name, value=_shown(values[3], "float")
        )
    if site.kernel:
        where = f"gid {gid} of kernel '{site.kernel}'; {counted(count, 'time')}"
    else:
        where = counted(count, "gap" if fault == "gap" else "cell")
    return Diagnostic(f"{problem} ({where} in all)", site.span, fix)


def _shown(bits: np.int32, base: str) -> str:
    return str(bits.view(f"{base}32")).replace("nan", "NaN").replace("inf", "infinity")
