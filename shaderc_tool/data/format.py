"""The shape and dtype that an object's data has on the host."""

from __future__ import annotations

from math import prod
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from shaderc_tool.ir.elements import Element
from shaderc_tool.plan.plan import Plan, compute
from shaderc_tool.plan.resource import Storage

HostArray = NDArray[Any]


def cell_shape(element: Element) -> tuple[int, ...]:
    """A vector's components are an array's last axis. A scalar adds none."""
    return (element.components,) if element.components > 1 else ()


class Format(NamedTuple):
    """An object's storage, with its sizes known."""

    storage: Storage
    element: Element
    size: tuple[int, ...]

    @property
    def shape(self) -> tuple[int, ...]:
        return (*self.size[::-1], *cell_shape(self.element))

    @property
    def dtype(self) -> np.dtype[Any]:
        return np.dtype(self.element.channel.code)

    @property
    def bytes(self) -> int:
        return prod(self.size) * self.element.bytes

    @property
    def padded_bytes(self) -> int:
        return self.bytes + -self.bytes % 4


def formats_of(plan: Plan) -> dict[str, Format]:
    values = plan.values
    return {
        resource.name: Format(
            resource.storage, resource.element, compute(resource.size, values) or ()
        )
        for resource in plan.resources
    }
