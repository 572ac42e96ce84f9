"""Structs on the host: NumPy's structured arrays, whose fields are matched to members by name."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from shaderc_tool.diagnostics.errors import DataError
from shaderc_tool.diagnostics.source import Span
from shaderc_tool.ir.elements import ELEMENTS
from shaderc_tool.ir.records import shape_of
from shaderc_tool.ir.types import Array, Member, Numeric, Struct, Type, dimensions

_BASES = {"f": "float", "u": "uint"}  # by NumPy's kinds


def dtype_of(type_: Type) -> np.dtype[Any]:
    """Of one struct or number of the type, tightly packed. `shape_of` gives the rest."""
    item = dimensions(type_)[0]
    if isinstance(item, Struct):
        members = item.members.items()
        return np.dtype([(name, dtype_of(inner), shape_of(inner)) for name, (inner, _) in members])
    assert isinstance(item, Numeric)
    return np.dtype(ELEMENTS[item.base].channel.code)


def struct_for(dtype: np.dtype[Any]) -> Struct:
    """With a member of 32 bits for each field. It lies in memory as any struct of that dtype."""
    members = {}
    for name in dtype.names or ():
        field = dtype[name].base
        type_: Type = struct_for(field) if field.names else Numeric(_BASES.get(field.kind, "int"))
        for length in reversed(dtype[name].shape):
            type_ = Array(type_, length)
        members[name] = Member(type_)
    return Struct("struct", members)


def plain_arrays(name: str, array: NDArray[Any]) -> Iterator[tuple[str, NDArray[Any]]]:
    """A view of each field that holds numbers, named as `ps.pos`; or else the array itself."""
    if not array.dtype.names:
        yield name, array
    for field in array.dtype.names or ():
        yield from plain_arrays(f"{name}.{field}", array[field])


def by_field(arrays: Mapping[str, NDArray[Any]]) -> dict[str, NDArray[Any]]:
    return dict(field for name, array in arrays.items() for field in plain_arrays(name, array))


def matched(
    name: str, given: NDArray[Any], due: NDArray[Any], span: Span | None
) -> Iterator[tuple[str, NDArray[Any], NDArray[Any]]]:
    """As `plain_arrays` of `due`, each with the like field of `given`, which may have more."""
    if given.shape != due.shape:
        fix = "a vecN member has the shape (N,), and a matrix (columns, rows)"
        raise DataError(f"'{name}' needs the shape {due.shape}, not {given.shape}", span, fix)
    fields = given.dtype.names or ()
    if not due.dtype.names:
        if fields:
            raise DataError(f"'{name}' needs plain numbers, but its array has fields", span)
        yield name, given, due
    for field in due.dtype.names or ():
        if field not in fields:
            fix = f"give a structured array of dtype {due.dtype}"
            raise DataError(f"the array for '{name}' has no field '{field}'", span, fix)
        yield from matched(f"{name}.{field}", given[field], due[field], span)
