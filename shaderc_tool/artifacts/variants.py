"""The matrix that `--vary` spans."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator
from itertools import product
from pathlib import Path
from typing import Any

from shaderc_tool.compiler.options import STORAGES, Options
from shaderc_tool.diagnostics.errors import UsageError, suggestion

_AXES: dict[str, dict[str, dict[str, Any]]] = {
    "storage": {storage: {"storage": storage} for storage in STORAGES},
    "precision": {
        "fp32": {"half": False, "mediump": False},
        "half": {"half": True, "mediump": False},
        "mediump": {"half": False, "mediump": True},
        "half-mediump": {"half": True, "mediump": True},
    },
}


def _devices(text: str) -> list[str]:
    """Splits at commas, except those of a file's name, and those in a renderer's brackets."""
    if os.path.isfile(text):  # noqa: PTH113 (Path's method raises for a long name)
        return [text]
    devices, depth = [""], 0
    for character in text:
        if character in "([":
            depth += 1
        elif character in ")]":
            depth -= 1
        if character == "," and depth <= 0:
            devices.append("")
        else:
            devices[-1] += character
    if len(devices) > 1 and not all(map(str.strip, devices)):
        raise UsageError(f"a device is missing from '{text}'", fix="remove the spare comma")
    return [device.strip() for device in devices]


def _device_name(device: str) -> str:
    name = Path(device).stem if device.endswith(".json") else device.replace("(TM)", "")
    return "-".join(re.findall(r"[a-z0-9]+", name.lower())) or "any"


def _choices(axis: str, text: str) -> Iterator[tuple[str, dict[str, Any]]]:
    if axis == "device":
        yield from ((_device_name(device), {"device": device}) for device in _devices(text))
        return
    if axis not in _AXES:
        raise UsageError(f"cannot vary '{axis}'", fix="vary storage, precision or device")
    for value in text.split(","):
        if value not in _AXES[axis]:
            fix = suggestion(value, _AXES[axis], f"choose from {', '.join(_AXES[axis])}")
            raise UsageError(f"unknown {axis} '{value}'", fix=fix)
        yield value, _AXES[axis][value]


def labels(options: Options) -> tuple[str, str]:
    """The storage and the precision, as `--vary` spells them."""
    chosen = {"half": options.half, "mediump": options.mediump}
    (precision,) = (name for name, set_ in _AXES["precision"].items() if set_ == chosen)
    return options.storage or "buffer", precision


def variants(given: Iterable[str], *, has_fallback: bool) -> Iterator[tuple[str, dict[str, Any]]]:
    """Each variant's name, and the options that it sets. With nothing given, one with neither.

    The fallback comes before the devices that are listed, and sets none.
    """
    axes: dict[str, list[tuple[str, dict[str, Any]]]] = {}
    for axis, _, text in (item.partition("=") for item in given):
        axes.setdefault(axis, []).extend(_choices(axis, text))
    if has_fallback and "device" in axes:
        axes["device"].insert(0, ("fallback", {}))
    for picks in product(*axes.values()):
        yield (
            ".".join(name for name, _ in picks),
            {k: v for _, set_ in picks for k, v in set_.items()},
        )
