"""How an image file stores its pixels."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np


class Palette(NamedTuple):
    colours: list[int]  # red, green and blue, for one index after another
    transparency: int | bytes | None  # one clear index, or the alpha of each


class Encoding(NamedTuple):
    """What an output takes over from an input, and what `--expect` can ask of a file."""

    dtype: np.dtype[Any]  # of a sample
    white: int  # the sample that a float element reads as 1
    profile: bytes | None = None  # ICC
    palette: Palette | None = None  # only where the indices were read


def white_of(dtype: np.dtype[Any]) -> int:
    if dtype.kind == "f":
        return 1
    return 255 if dtype.itemsize == 1 else 65535
