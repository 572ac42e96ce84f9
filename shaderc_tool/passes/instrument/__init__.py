"""Makes a scheduled kernel check itself, for `run --check` and the tuner.

`kernels.py` applies the passes of this folder. `checks.py` has the functions that they call.
`half_precision.py` stands apart: it makes a kernel compute as a phone does.
"""

from __future__ import annotations

from typing import NamedTuple

from shaderc_tool.diagnostics.source import Span

# What can be found at a site, in the order of the findings' rows.
FAULTS = (
    *("range", "undefined", "nan_operand", "unwritten", "race", "no_barrier"),
    *("not_finite", "too_large", "missed", "gap"),
)
MOST_VALUES = 4  # that a finding shows


class Wording(NamedTuple):
    problem: str  # with a numbered field for each value
    fix: str
    bases: tuple[str, ...] = ()  # of the values: int, uint or float


class Site(NamedTuple):
    name: str  # of the object, the variable or the operation
    span: Span | None
    kernel: str
    rank: int = 0  # how many indices are reported
    wording: Wording | None = None  # in place of the fault's usual one
