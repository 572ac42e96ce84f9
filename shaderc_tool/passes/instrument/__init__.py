"""Makes every access of a scheduled kernel check itself, for `run --check` and the tuner.

`checks.py` has the checks, as functions. `accesses.py` sends objects' cells and arrays' subscripts
through them, and `shared_memory.py` the uses of `shared` variables.
"""

from __future__ import annotations

from typing import NamedTuple

from shaderc_tool.diagnostics.source import Span

# What can be found at a site, in the order of the findings' rows.
FAULTS = ("range", "unwritten", "race", "no_barrier", "not_finite", "too_large", "missed")


class Site(NamedTuple):
    name: str  # of the object or the array
    span: Span | None
    kernel: str
    rank: int  # how many indices are reported
