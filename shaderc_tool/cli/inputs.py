"""From a command's `-i` files to a compilation and its arrays."""

from __future__ import annotations

from collections.abc import Mapping
from math import prod
from pathlib import Path

import click

from shaderc_tool.cli import flags
from shaderc_tool.cli.supervisor import arm_timeout
from shaderc_tool.compiler import values
from shaderc_tool.compiler.compilation import Compilation
from shaderc_tool.data import files, host
from shaderc_tool.data.format import HostArray, formats_of
from shaderc_tool.devices.selectors import LIVE
from shaderc_tool.diagnostics.errors import DataError, Diagnostic
from shaderc_tool.front.program import Program
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.constants import evaluate
from shaderc_tool.plan.plan import Plan, compute
from shaderc_tool.runtime.device import Device
from shaderc_tool.targets.glsl import glslang
from shaderc_tool.targets.registry import TARGETS


def selected(selector: str, chosen: flags.Flags) -> str:
    """A target narrows `auto` to the API that runs it."""
    target = chosen.options["target"]
    if selector == "auto" and target and LIVE.fullmatch(TARGETS[target].api):
        return TARGETS[target].api
    return selector


options = flags.together(
    click.argument("file", required=False),
    click.option("--device", "selector", default="auto", show_default=True, help="A live device."),
    click.option(
        "-i",
        "--input",
        "input_paths",
        multiple=True,
        metavar="NAME=PATH",
        callback=flags.pairs,
        help="A .npy, .bin or image for an object. With none at all, inputs are random.",
    ),
    click.option(
        "--timeout",
        type=click.FloatRange(0, 1e6, min_open=True),
        metavar="SECONDS",
        expose_value=False,
        callback=lambda _context, _option, seconds: arm_timeout(seconds) if seconds else None,
        help="Stop the command after this long.",
    ),
    flags.source_options,
    flags.lowering_options,
)


class Inputs:
    def __init__(
        self, device: Device, program: Program, paths: Mapping[str, str], chosen: flags.Flags
    ) -> None:
        self.chosen = chosen
        options = device.options(**chosen.options).inlining(chosen.params)
        self.module = module = device.module(program, options)
        self.objects = {
            name: host.find_object(module.objects, name, host.INPUT_ROLES) for name in paths
        }
        if paths:
            DataError.raise_for(host.missing_inputs(module.objects, paths))
        self.raw = {name for name, path in paths.items() if files.is_raw(Path(path))}
        loaded = {name: files.read(Path(path), self.objects[name]) for name, path in paths.items()}
        self.arrays = {name: file.data for name, file in loaded.items()}
        in_declared_order = [loaded[o.name] for o in module.objects if o.name in loaded]
        self.encodings = [file.encoding for file in in_declared_order if file.encoding]
        shaped = {name: data for name, data in self.arrays.items() if name not in self.raw}
        params = {
            **host.sizes_from_shapes(module, {k: v.shape for k, v in shaped.items()}),
            **chosen.params,
        }
        for object_ in module.objects:
            if object_.name in self.raw:
                params |= self._size_from_length(object_, params, options.half)
        self.compilation: Compilation = device.compilation(program, {}, params, options)
        if options.validate and TARGETS[options.target].is_glsl and not glslang.find():
            message = "glslang is not on the PATH, so only the driver checked the shaders"
            chosen.warn([Diagnostic(message, fix=glslang.INSTALL, severity="note")])

    def _size_from_length(
        self, object_: n.Object, params: values.Given, half: bool
    ) -> dict[str, int]:
        """A `.bin` has no shape, but its length decides a size if just one is open."""
        known = {
            symbol: values.convert(symbol, params[symbol.name])
            if symbol.name in params
            else default and evaluate(default)
            for symbol, default in self.module.params
        }
        open_sizes = [
            size for size in object_.size if (name := host.bare_param(size)) and name not in params
        ]
        others = compute([size for size in object_.size if size not in open_sizes], known)
        if len(open_sizes) != 1 or others is None or min(others, default=1) < 1:
            return {}
        stride = prod(others) * object_.element.bytes
        length = self.arrays[object_.name].size
        return {str(host.bare_param(open_sizes[0])): max(1, length // stride)}

    def take(self, plan: Plan, widest: Plan | None = None) -> dict[str, HostArray]:
        """The arrays, which are not kept here, so that each is freed once it is uploaded.

        Random ones are drawn for `widest`, where there is a second plan to run on them.
        """
        arrays, self.arrays, formats = self.arrays, {}, formats_of(plan)
        for name in self.raw:
            arrays[name] = files.from_raw(arrays[name], self.objects[name], formats[name])
        names = [
            object_.name for object_ in self.module.objects if object_.role in host.INPUT_ROLES
        ]
        if names and not self.objects:
            message = f"no -i was given, so {', '.join(names)} got random values (seed {host.SEED})"
            click.echo(str(Diagnostic(message, severity="note")), err=True)
            arrays = host.random_inputs(self.module.objects, formats_of(widest or plan))
        return arrays
