"""The option `-i`, and the parameters that its files decide."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from math import prod
from pathlib import Path
from typing import Any

import click

from shaderc_tool.cli import flags
from shaderc_tool.compiler import values
from shaderc_tool.data import host
from shaderc_tool.data.given import UNNAMED_SUFFIXES, GivenFiles, InputPaths
from shaderc_tool.data.weights import is_weights_file
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.constants import evaluate
from shaderc_tool.plan.plan import compute


def _is_unnamed(text: str) -> bool:
    """`runs/lr=0.1/model.npz` is a path, though it has a `=`."""
    name, equals, _ = text.partition("=")
    if equals and name.isidentifier():
        return False
    return Path(text).suffix.lower() in UNNAMED_SUFFIXES or is_weights_file(Path(text))


def _paths(context: object, option: click.Parameter, given: Iterable[str]) -> InputPaths:
    named = flags.pairs(context, option, (text for text in given if not _is_unnamed(text)))
    return InputPaths(named, list(filter(_is_unnamed, given)))


def option(*, required: bool = False) -> Callable[[flags.F], flags.F]:
    help_ = (
        "A .npy, .bin or image for an object. Without NAME=, a .npz, a .safetensors or a file from"
        " `pack` gives every input that it names."
    )
    return click.option(
        "-i",
        "--input",
        "input_paths",
        multiple=True,
        required=required,
        metavar="NAME=PATH",
        callback=_paths,
        help=help_ if required else f"{help_} With no -i at all, inputs are random.",
    )


def params_for(module: n.Module, files: GivenFiles, given: values.Given) -> dict[str, Any]:
    """`given`, and the sizes that it leaves to the files."""
    params = {**host.sizes_from_shapes(module, files.shapes), **given}
    for object_ in module.objects:
        if object_.name in files.raw_lengths:
            params |= _size_from_length(module, object_, files.raw_lengths[object_.name], params)
    return params


def _size_from_length(
    module: n.Module, object_: n.Object, length: int, params: values.Given
) -> dict[str, int]:
    """A `.bin` has no shape, but its length decides a size if just one is open."""
    params = values.by_parameter(params)
    known = {symbol: default and evaluate(default) for symbol, default in module.params}
    for symbol in (each for each in known if each.name in params):
        known[symbol] = values.convert(symbol, params[symbol.name], known[symbol])
    open_sizes = [
        size for size in object_.size if (name := host.bare_param(size)) and name not in params
    ]
    others = compute([size for size in object_.size if size not in open_sizes], known)
    if len(open_sizes) != 1 or others is None or min(others, default=1) < 1:
        return {}
    stride = prod(others) * object_.element.bytes
    return {str(host.bare_param(open_sizes[0])): max(1, length // stride)}
