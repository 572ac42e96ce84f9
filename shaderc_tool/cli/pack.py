"""gpushade pack"""

from __future__ import annotations

import sys
from pathlib import Path
from typing import Any

import click

from shaderc_tool import api, outputs
from shaderc_tool.artifacts.weights import input_formats
from shaderc_tool.cli import flags, input_flags
from shaderc_tool.data import host, weights
from shaderc_tool.data.given import GivenFiles, InputPaths
from shaderc_tool.diagnostics.errors import DataError, counted


@click.command("pack")
@click.argument("file", required=False)
@input_flags.option(required=True)
@click.option(
    "-o", "output", required=True, metavar="PATH", help="A .bin, or - for standard output."
)
@click.option("--device", help="A renderer string, a saved profile or a live device.")
@flags.source_options
@flags.lowering_options
def command(
    file: str | None, input_paths: InputPaths, output: str, device: str | None, **given: Any
) -> None:
    """Write inputs as one file, which the header uploads with one call.

    Give it the options that the header is compiled with.
    """
    chosen = flags.Flags.of(given)
    program = chosen.load(file).check()
    profile = api.profile(device, chosen.options["target"])
    module = api.compilation(program, profile, chosen.params, **chosen.options).module
    outputs.check_distinct([Path(output)], [*program.inputs, *input_paths.but_for(())])
    found = GivenFiles(module, input_paths)
    missing = list(found.missing())
    if not found.objects:
        DataError.raise_for(diagnostic for diagnostic, _ in missing)
        raise DataError(f"'{program.path}' has no input to pack")
    # An input that is left out is the app's to give, unless its tensor's name is just misspelled.
    chosen.warn(each._replace(severity="warning") for each, is_near in missing if is_near)

    params = input_flags.params_for(module, found, chosen.params)
    formats = input_formats(
        api.compilation(program, profile, params, **chosen.options), found.objects
    )
    pieces = weights.pieces(module.objects, formats, found.take(formats))
    if output == "-":
        sys.stdout.buffer.writelines(pieces)
    else:
        outputs.write_all([(Path(output), lambda stream: stream.writelines(pieces))])
    summary = f"{output}: {counted(len(formats), 'input')} in {sum(map(len, pieces)):,} bytes"
    if left := [o.name for o in module.objects if host.missing_inputs([o], formats)]:
        summary += f"; the app gives {', '.join(left)}"
    click.echo(summary, err=True)
