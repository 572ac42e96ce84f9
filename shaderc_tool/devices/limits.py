"""The limits that a kernel can hit, and what is known of them without a device.

A device has other limits under each API, so known/ has one table for each target.
"""

from __future__ import annotations

import csv
from functools import cache
from pathlib import Path
from typing import NamedTuple

from shaderc_tool.devices.renderers import Identity

KNOWN = Path(__file__).with_name("known")
API_OF_TARGET = {
    "gles": "gl",
    "gl": "gl",
    "vulkan": "vulkan",
    "opencl": "cl",
    "wgsl": "webgpu",
    "metal": "metal",
}
ALL_TARGETS = tuple(API_OF_TARGET)
_SPECIFICATION = "specification"


class Limit(NamedTuple):
    value: int
    source: str
    targets: tuple[str, ...] = ALL_TARGETS  # those that it holds for


def targets_of(api: str) -> tuple[str, ...]:
    return tuple(target for target in ALL_TARGETS if API_OF_TARGET[target] == api)


@cache
def table(name: str) -> dict[tuple[str, str], dict[str, str]]:
    """The rows of a file in known/, by make and model."""
    lines = (KNOWN / f"{name}.tsv").read_text(encoding="utf-8").splitlines()
    rows = csv.DictReader((line for line in lines if not line.startswith("#")), delimiter="\t")
    return {(row.pop("make"), row.pop("model")): row for row in rows}


def _limits_in_row(target: str, make: str, model: str = "") -> dict[str, Limit]:
    cells = dict(table(target).get((make, model), {}))
    source = cells.pop("source", "")
    if make != _SPECIFICATION:
        device = f"{make} {model}" if model else f"any {make} device"
        source = f"the lowest known for {device} under {target} ({source})"
    return {name: Limit(int(cell), source, (target,)) for name, cell in cells.items() if cell}


def guaranteed(target: str) -> dict[str, Limit]:
    return dict(sorted(_limits_in_row(target, _SPECIFICATION).items()))


def all_names() -> set[str]:
    return {name for target in ALL_TARGETS for name in guaranteed(target)}


def makes_and_models(identity: Identity) -> list[tuple[str, str]]:
    """The rows that may describe it, from the widest: vendor, family, generation, then model."""
    keys = [(identity.vendor, "")]
    if identity.family:
        models = "", identity.generation, identity.model
        keys += [(identity.family, model) for model in models if model is not None]
    return keys


def lowest_known(identity: Identity, target: str) -> dict[str, Limit]:
    """Each limit from the narrowest row that has it."""
    known = guaranteed(target)
    for make, model in makes_and_models(identity):
        known |= _limits_in_row(target, make, model)
    return known
