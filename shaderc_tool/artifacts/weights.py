"""A kernel file's inputs as one weights file, with no device and no shaders."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

from shaderc_tool import api
from shaderc_tool.compiler.compilation import Compilation
from shaderc_tool.data import host, weights
from shaderc_tool.data.format import Format
from shaderc_tool.devices.selectors import DeviceLike
from shaderc_tool.diagnostics.errors import DataError
from shaderc_tool.front.program import Program
from shaderc_tool.ir.walk import symbols
from shaderc_tool.plan.plan import compute

_LARGEST_SIZE = 2**31 - 1


def input_formats(compilation: Compilation, names: Iterable[str]) -> dict[str, Format]:
    """Buffers and textures take the same bytes, so only elements and sizes matter."""
    module = compilation.program.module(
        compilation.macros, compilation.pinned, compilation.options.front
    )
    by_name = {param.name: param.value for param in compilation.params}
    values = {param.symbol: by_name[param.symbol.name] for param in module.params}
    formats = {}
    for name in names:
        object_ = host.find_object(module.objects, name, host.INPUT_ROLES)
        for param in sorted(symbol.name for symbol in symbols(*object_.size)):
            if param in by_name and by_name[param] is None:
                message = f"the size of '{name}' needs a value for the parameter '{param}'"
                raise DataError(message, object_.span, f"set it with -p {param}=VALUE")
        size = compute(object_.size, values)
        if size is None or not all(0 < side <= _LARGEST_SIZE for side in size):
            raise DataError(f"each size of '{name}' must be 1 to {_LARGEST_SIZE}", object_.span)
        formats[name] = Format("buffer", object_.element, size)
    return formats


def pack(
    program: Program,
    inputs: Mapping[str, Any],
    params: Mapping[str, Any] | None = None,
    *,
    device: DeviceLike = None,
    **options: Any,
) -> bytes:
    """The weights file for a header that is compiled with the same options."""
    module = api.compilation(program, device, params, **options).module
    arrays = {name: host.as_array(name, data) for name, data in host.by_name(inputs).items()}
    sizes = host.sizes_from_shapes(module, {name: array.shape for name, array in arrays.items()})
    sized = api.compilation(program, device, {**sizes, **(params or {})}, **options)
    return b"".join(weights.pieces(module.objects, input_formats(sized, arrays), arrays))
