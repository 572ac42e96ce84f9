"""From a command's `-i` files to a compilation and its arrays."""

from __future__ import annotations

from collections.abc import Collection
from itertools import islice

import click

from shaderc_tool.cli import flags, input_flags
from shaderc_tool.cli.supervisor import arm_timeout
from shaderc_tool.compiler.compilation import Compilation
from shaderc_tool.data import host
from shaderc_tool.data.format import HostArray, formats_of
from shaderc_tool.data.given import GivenFiles, InputPaths
from shaderc_tool.devices.selectors import narrowed
from shaderc_tool.diagnostics.errors import MAX_ERRORS, DataError, Diagnostic
from shaderc_tool.front.program import Program
from shaderc_tool.plan.plan import Plan
from shaderc_tool.runtime.device import Device
from shaderc_tool.targets.glsl import glslang
from shaderc_tool.targets.registry import TARGETS


def selected(selector: str, chosen: flags.Flags) -> str:
    return narrowed(selector, chosen.options["target"])


options = flags.together(
    click.argument("file", required=False),
    click.option("--device", "selector", default="auto", show_default=True, help="A live device."),
    input_flags.option(),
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
        self,
        device: Device,
        program: Program,
        paths: InputPaths,
        chosen: flags.Flags,
        saved: Collection[str] = (),
    ) -> None:
        """Any `temp` among the `saved` objects becomes an output."""
        self.chosen = chosen
        options = device.options(**chosen.options).inlining(chosen.params)
        declared = device.module(program, options).objects
        temps = (each.name for each in declared if each.role == "temp" and each.name in saved)
        options = options._replace(temps=frozenset(temps))
        self.module = module = device.module(program, options)
        self._files = files = GivenFiles(module, paths)
        self._are_random = not (paths.named or paths.unnamed)
        if not self._are_random:
            DataError.raise_for(each.diagnostic for each in islice(files.missing(), MAX_ERRORS))
        self.encodings = files.encodings
        params = input_flags.params_for(module, files, chosen.params)
        self.compilation: Compilation = device.compilation(program, {}, params, options)
        if options.validate and TARGETS[options.target].is_glsl and not glslang.find():
            message = "glslang is not on the PATH, so only the driver checked the shaders"
            chosen.warn([Diagnostic(message, fix=glslang.INSTALL, severity="note")])

    def take(self, plan: Plan, widest: Plan | None = None) -> dict[str, HostArray]:
        """The arrays, which are not kept here, so that each is freed once it is uploaded.

        Random ones are drawn for `widest`, where there is a second plan to run on them.
        """
        arrays = self._files.take(formats_of(plan))
        names = [object_.name for object_ in self.module.objects if host.needs_input(object_)]
        if names and self._are_random:
            message = f"no -i was given, so {', '.join(names)} got random values (seed {host.SEED})"
            click.echo(str(Diagnostic(message, severity="note")), err=True)
            arrays = host.random_inputs(self.module.objects, formats_of(widest or plan))
        return arrays
