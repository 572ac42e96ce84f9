"""The shape and dtype that an object's data has on the host."""

from __future__ import annotations

from math import prod
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from shaderc_tool.data.records import dtype_of, struct_for
from shaderc_tool.ir.elements import CHANNELS, UNORM8, Element, record_element
from shaderc_tool.ir.records import shape_of
from shaderc_tool.plan.plan import Plan, compute
from shaderc_tool.plan.resource import Storage

HostArray = NDArray[Any]


def cell_shape(element: Element) -> tuple[int, ...]:
    """An array's last axes: a vector's components, or a matrix's columns and rows."""
    return shape_of(element.cell_type)


def element_for(dtype: np.dtype[Any]) -> Element:
    """The one that holds such numbers or structs, where 64 bits become 32."""
    if dtype.names:
        return record_element(struct_for(dtype))
    # By dtype and not by code, since on Windows that of an int32 is `l`.
    held = np.dtype(f"{dtype.kind.replace('b', 'i')}{min(dtype.itemsize, 4)}")
    return Element(next(c for c in CHANNELS if np.dtype(c.code) == held and c != UNORM8), 1)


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
        record = self.element.record
        return dtype_of(record) if record else np.dtype(self.element.channel.code)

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
