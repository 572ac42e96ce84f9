"""Matches users' arrays to objects: sizes from shapes, and checked conversions."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from shaderc_tool.data.format import Format, HostArray, cell_shape, element_for
from shaderc_tool.data.records import dtype_of, matched, plain_arrays
from shaderc_tool.diagnostics.errors import DataError, Diagnostic, suggestion
from shaderc_tool.diagnostics.source import Span
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.elements import FLOAT16, UNORM8, Element
from shaderc_tool.ir.printer import show
from shaderc_tool.ir.types import Struct

SEED = 0
INPUT_ROLES, OUTPUT_ROLES = ("in", "inout"), ("out", "inout")


def find_object(objects: Collection[n.Object], name: str, roles: Collection[str]) -> n.Object:
    allowed = {object_.name: object_ for object_ in objects if object_.role in roles}
    if name in allowed:
        return allowed[name]
    listed = f"choose from {', '.join(allowed)}" if allowed else None
    if other := next((object_ for object_ in objects if object_.name == name), None):
        message = f"'{name}' is declared `{other.role}`, not `{'` or `'.join(roles)}`"
        raise DataError(message, other.span, listed)
    raise DataError(f"there is no object '{name}'", fix=suggestion(name, allowed, listed))


def needs_input(object_: n.Object) -> bool:
    """State may be given, but has a value to start with."""
    return object_.role in INPUT_ROLES and object_.start is None


def missing_inputs(objects: Collection[n.Object], given: Collection[str]) -> list[Diagnostic]:
    return [
        Diagnostic(f"the input '{o.name}' is not given", o.span, f"give it, as in -i {o.name}=PATH")
        for o in objects
        if needs_input(o) and o.name not in given
    ]


def bare_param(size: n.Expr) -> str | None:
    """The parameter's name, if a size is just one parameter, or one converted from uint."""
    if isinstance(size, n.Construct) and len(size.arguments) == 1:
        size = size.arguments[0]
    return size.symbol.name if isinstance(size, n.Name) else None


def sizes_from_shapes(module: n.Module, shapes: Mapping[str, tuple[int, ...]]) -> dict[str, int]:
    """Where two inputs disagree, the one declared first decides, and the other is then refused."""
    for name in shapes:
        find_object(module.objects, name, (*INPUT_ROLES, "out"))
    found: dict[str, int] = {}
    for object_ in module.objects:
        if (shape := shapes.get(object_.name)) is None:
            continue
        rank, cell = len(object_.size), cell_shape(object_.element)
        if len(shape) < rank or shape[rank:] != cell:
            axes = [*map(show, object_.size[::-1]), *map(str, cell)]
            due = f"({axes[0]},)" if len(axes) == 1 else f"({', '.join(axes)})"
            raise wrong_shape(object_.name, shape, due, object_.span, object_.element)
        for size, extent in zip(object_.size, shape[rank - 1 :: -1], strict=True):
            if name := bare_param(size) or "":
                found.setdefault(name, extent)
    return found


def wrong_shape(
    name: str, shape: object, due: object, span: Span | None, element: Element
) -> DataError:
    record = element.record
    if isinstance(record, Struct):
        fix = f"give a structured array of dtype {dtype_of(record)}"
    elif record:
        fix = "a matrix is the last two axes: its columns, and then its rows"
    else:
        fix = "an object [X, Y, Z] of vecN is an array of shape (Z, Y, X, N)"
    return DataError(f"'{name}' needs an array of shape {due}, not {shape}", span, fix)


def by_name(arrays: Mapping[str, Any] | None) -> Mapping[str, Any]:
    """What the API is given for its objects."""
    if arrays is not None and not isinstance(arrays, Mapping):
        message = f"expected arrays by name, not a {type(arrays).__name__}"
        raise DataError(message, fix='give a dict, as in {"src": array}')
    return arrays or {}


def as_array(name: str, data: Any) -> HostArray:
    try:
        array = np.asarray(data)
    except (ValueError, TypeError, RuntimeError) as error:
        raise DataError(f"'{name}' is not an array of numbers: {error}") from None
    if array.dtype.kind not in "biuf" and not array.dtype.names:
        raise DataError(f"'{name}' holds {array.dtype}", fix="give real numbers or integers")
    return array


def converted(name: str, data: Any, format_: Format, span: Span | None = None) -> HostArray:
    """Contiguous and of the element's dtype, without a copy if it is already."""
    array = as_array(name, data)
    if array.shape != format_.shape:
        raise wrong_shape(name, array.shape, format_.shape, span, format_.element)
    if not (array.dtype.names or format_.dtype.names):
        return _numbers(name, array, Element(format_.element.channel, 1), span)
    if array.dtype == format_.dtype:
        return np.ascontiguousarray(array)
    result = np.empty(format_.shape, format_.dtype)
    for label, given, field in matched(name, array, result, span):
        field[...] = _numbers(label, as_array(label, given), element_for(field.dtype), span)
    return result


def _numbers(name: str, array: HostArray, element: Element, span: Span | None) -> HostArray:
    misfits: HostArray | None
    fix = "use a wider element, or clip and round the array first"
    with np.errstate(all="ignore"):
        if array.dtype.kind == "f" and element.channel == UNORM8:
            result, misfits = quantised(array, np.uint8), outside_unit_range(array, 255)
            fix = "floats for unorm8 go from 0 to 1: divide by 255, or give integers"
        else:
            result = np.ascontiguousarray(array, element.channel.code)
            misfits = _changed(array, result)
            if element.channel == FLOAT16:
                fix = "fp16 ends at 65504: scale the values, or use `float` without --half"
    if misfits is not None and misfits.any():
        index = np.unravel_index(misfits.argmax(), array.shape)
        raise DataError(
            f"{array[index]!s} at index {list(map(int, index))} of '{name}' does not fit"
            f" in a {element}",
            span,
            fix,
        )
    return result


def _changed(array: HostArray, result: HostArray) -> HostArray | None:
    """Where a cast did more than round a number to a float. None if surely nowhere."""
    if np.can_cast(array.dtype, result.dtype):
        return None
    if result.dtype.kind != "f":
        return np.asarray(result != array)
    is_infinite = np.isinf(result)
    return np.asarray(is_infinite & np.isfinite(array)) if is_infinite.any() else None


def outside_unit_range(array: HostArray, white: int) -> HostArray | None:
    """Where `quantised` does more than round, NaN included. None if nowhere."""
    low, high = -0.5 / white, 1 + 0.5 / white
    if low <= float(array.min()) and float(array.max()) <= high:
        return None
    return ~((low <= array) & (array <= high))


def quantised(unit_range: HostArray, dtype: DTypeLike) -> HostArray:
    """0..1 as the whole range of an unsigned type."""
    scaled = np.fmax(unit_range, 0, dtype=np.float32, order="C")  # fmax turns NaN into 0
    np.minimum(scaled, 1, out=scaled)
    scaled *= 256 ** np.dtype(dtype).itemsize - 1
    return np.asarray(np.rint(scaled, out=scaled).astype(dtype))


def random_inputs(
    objects: Iterable[n.Object], formats: Mapping[str, Format]
) -> dict[str, HostArray]:
    generator = np.random.default_rng(SEED)

    def numbers(shape: tuple[int, ...], dtype: np.dtype[Any], end: int) -> HostArray:
        if dtype.kind == "f":
            return generator.random(shape, np.float32).astype(dtype, copy=False)
        return np.asarray(generator.integers(0, end, shape, dtype))

    def draw(format_: Format) -> HostArray:
        # Small, so that a kernel that uses them as counts ends soon.
        end = 256 if format_.element.channel == UNORM8 else 16
        if not format_.dtype.names:
            return numbers(format_.shape, format_.dtype, end)
        structs = np.empty(format_.shape, format_.dtype)
        for _, field in plain_arrays("", structs):
            field[...] = numbers(field.shape, field.dtype, end)
        return structs

    return {o.name: draw(formats[o.name]) for o in objects if needs_input(o)}
