"""Converts between H×W×C arrays and `vec4 t[W, H, ⌈C/4⌉]`, in which loads are wide and adjacent."""

from __future__ import annotations

from typing import Any

import numpy as np

from shaderc_tool.data import host
from shaderc_tool.data.format import HostArray
from shaderc_tool.diagnostics.errors import DataError


def to_slices(array: Any) -> HostArray:
    """(…, C) as (⌈C/4⌉, …, 4), with zeros in the spare channels."""
    data = host.as_array("the array", array)
    if not data.ndim:
        raise DataError("to_slices needs an array whose last axis is the channels")
    *leading, channels = data.shape
    whole, rest = divmod(channels, 4)
    result = np.zeros((whole + bool(rest), *leading, 4), data.dtype)
    by_cell = np.moveaxis(result, 0, -2)
    by_cell[..., :whole, :] = data[..., : 4 * whole].reshape(*leading, whole, 4)
    if rest:
        by_cell[..., whole, :rest] = data[..., 4 * whole :]
    return result


def from_slices(array: Any, channels: int | None = None) -> HostArray:
    """(S, …, 4) as (…, C). Without `channels`, C is 4 S."""
    data = host.as_array("the array", array)
    if data.ndim < 2 or data.shape[-1] != 4:
        raise DataError(f"from_slices needs an array of shape (S, …, 4), not {data.shape}")
    most = 4 * len(data)
    if channels is not None and not most - 4 < channels <= most:
        raise DataError(f"{len(data)} slices hold {most - 3} to {most} channels, not {channels}")
    return np.ascontiguousarray(
        np.moveaxis(data, 0, -2).reshape(*data.shape[1:-1], most)[..., :channels]
    )
