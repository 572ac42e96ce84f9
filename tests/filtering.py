"""`texture()` in NumPy, by the OpenGL specification's rule of wrapping each integer index."""

from itertools import product

import numpy as np

WRAPS = ("clamp", "repeat", "mirror", "zero")
# GPUs blend with weights of 8 bits, along each axis. For values between 0 and 1:
HARDWARE_ERROR = 0.012


def _wrapped(index, size, wrap):
    if wrap == "repeat":
        return index % size
    if wrap == "mirror":
        index = index % (2 * size)
        return np.minimum(index, 2 * size - 1 - index)
    return np.clip(index, 0, size - 1)


def texture(cells, uv, wrap="clamp"):
    """`cells` has the axes (z, y, x, components) that it needs, and `uv` ends in (x, y, z)."""
    rank = uv.shape[-1]
    sizes = np.array(cells.shape[:rank][::-1])
    at = uv.astype(np.float64) * sizes - 0.5
    first = np.floor(at).astype(int)
    total = 0.0
    for corner in map(np.array, product((0, 1), repeat=rank)):
        index = first + corner
        weight = np.where(corner, at - first, 1 - (at - first)).prod(-1)
        if wrap == "zero":
            weight = weight * ((index >= 0) & (index < sizes)).all(-1)
        values = cells[tuple(np.moveaxis(_wrapped(index, sizes, wrap), -1, 0)[::-1])]
        total = total + (weight[..., None] if cells.ndim > rank else weight) * values
    return total


def centres(*sizes):
    """The coordinates of each cell's centre, for sizes in the order x, y, z."""
    axes = [(np.arange(size) + 0.5) / size for size in sizes[::-1]]
    return np.stack(np.meshgrid(*axes, indexing="ij")[::-1], -1)
