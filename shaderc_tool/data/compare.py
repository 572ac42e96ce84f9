"""Compares a result with what was expected."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from shaderc_tool.data.format import HostArray

_CHUNK = 1 << 18  # so that comparing needs no copy of a large array


class Mismatch(NamedTuple):
    differing: int
    total: int
    worst: tuple[int, ...]
    actual: float
    expected: float

    def __str__(self) -> str:
        return (
            f"{self.differing} of {self.total} values differ; the worst is at index"
            f" {list(self.worst)}: got {_shown(self.actual)}, expected {_shown(self.expected)}"
        )


def _shown(number: float) -> str:
    """Nine digits tell any two fp32 numbers apart, but an integer may have more."""
    return str(number) if isinstance(number, int) else f"{number:.9g}"


def in_chunks(first: HostArray, second: HostArray) -> Iterator[tuple[int, HostArray, HostArray]]:
    """Flat copies of both, part by part and as doubles, each with its offset."""
    first, second = first.reshape(-1), second.reshape(-1)
    for start in range(0, first.size, _CHUNK):
        part = slice(start, start + _CHUNK)
        yield start, first[part].astype(float), second[part].astype(float)


def compare(actual: HostArray, expected: HostArray, rtol: float, atol: float) -> Mismatch | None:
    """By `numpy.isclose`'s rule, with NaN equal to NaN."""
    differing, worst, worst_error = 0, 0, -1.0
    for start, got, due in in_chunks(actual, expected):
        wrong = np.flatnonzero(~np.isclose(got, due, rtol, atol, equal_nan=True))
        if wrong.size:
            differing += wrong.size
            with np.errstate(all="ignore"):
                errors = np.nan_to_num(np.abs(got[wrong] - due[wrong]), nan=np.inf)
            if errors.max() > worst_error:
                worst, worst_error = start + int(wrong[errors.argmax()]), errors.max()
    if not differing:
        return None
    index = tuple(map(int, np.unravel_index(worst, actual.shape)))
    return Mismatch(differing, actual.size, index, actual[index].item(), expected[index].item())
