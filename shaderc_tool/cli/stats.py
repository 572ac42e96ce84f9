"""gpushade stats"""

from __future__ import annotations

from functools import partial
from typing import Any

import click

from shaderc_tool.cli import flags
from shaderc_tool.cli.plain_flags import plain_options
from shaderc_tool.cli.tables import table
from shaderc_tool.diagnostics.errors import Diagnostic, UsageError, counted
from shaderc_tool.documents import to_text
from shaderc_tool.phones.probing import DEFAULT_TIMEOUT
from shaderc_tool.phones.report import CAVEAT, ShaderStats, Stats, stats

# The heading, the field of the counts, and its format. A column that a GPU lacks is left out.
_COLUMNS = (
    ("instructions", "instructions", ","),
    ("registers", "registers", ""),
    ("spills", "spills", ","),
    ("fills", "fills", ","),
    ("occupancy", "occupancy", ".0%"),
    ("arithmetic cycles", "arithmetic_cycles", ",.1f"),
    ("load/store cycles", "load_store_cycles", ",.0f"),
)


def _text(found: Stats) -> str:
    columns = [
        ["file", *(shader.file for shader in found.shaders)],
        ["kernel", *(shader.kernel for shader in found.shaders)],
    ]
    for heading, field, style in _COLUMNS:
        values = [getattr(shader.counts, field) for shader in found.shaders]
        if None not in values:
            columns.append([heading, *(format(value, style) for value in values)])
    rows = table(list(zip(*columns, strict=True)), text_columns=2)
    if found.stand_in:
        title = f"{found.device}, for which the {found.stand_in} of Mesa {found.mesa} stands in:"
        return f"{title}\n{rows}"
    return "\n".join([f"{found.device}:", rows, "", *map(_in_drivers_words, found.shaders)])


def _in_drivers_words(shader: ShaderStats) -> str:
    figures = (f"{name} {value}" for name, value in shader.counts.reported.items())
    return f"{shader.kernel}: {', '.join(figures)}"


def _spills(found: Stats) -> list[Diagnostic]:
    if any(shader.counts.spills is None for shader in found.shaders):
        return [Diagnostic(f"the driver of {found.device} does not say whether a shader spills")]
    gpu = found.stand_in or found.device
    return [
        Diagnostic(
            f"'{shader.kernel}' of {shader.file} has {counted(shader.counts.spills or 0, 'spill')} "
            f"and {counted(shader.counts.fills or 0, 'fill')} on the {gpu}",
            fix="keep fewer values alive at once, and index local arrays by constants",
        )
        for shader in found.spilling
    ]


@click.command("stats")
@click.argument("files", nargs=-1, metavar="FILE...")
@click.option(
    "--device",
    "devices",
    multiple=True,
    help="An Adreno's or a Mali's name or saved profile, or a live vk. Repeatable.",
)
@click.option("--fail-on-spill", is_flag=True, help="Exit with 1 if a shader spills.")
@click.option(
    "--timeout",
    type=click.FloatRange(0, 86400, min_open=True),
    default=DEFAULT_TIMEOUT,
    metavar="SECONDS",
    help=f"The most that the driver may take for one shader.  [default: {DEFAULT_TIMEOUT:g}]",
)
@click.option("--install", is_flag=True, help="Download the drivers, if that is not done yet.")
@click.option("--mirror", metavar="URL", help="The Debian mirror for --install.")
@plain_options
@flags.source_options
@flags.lowering_options
@flags.json_option
def command(
    files: tuple[str, ...],
    devices: tuple[str, ...],
    fail_on_spill: bool,
    timeout: float,
    install: bool,
    mirror: str | None,
    as_json: bool,
    **given: Any,
) -> None:
    """Count registers, spills and instructions, for a phone or a live Vulkan device."""
    tell = partial(click.echo, err=True)
    if install:
        from shaderc_tool.phones.install import install_drivers

        tell(f"The drivers are in {install_drivers(mirror, tell)}")
        if not files:
            return
    if not devices:
        raise UsageError("name the phone's GPU", fix="add --device Mali-G76, or 'Adreno 750'")
    chosen = flags.Flags.of(given)
    programs = [chosen.load(file) for file in files or [None]]
    results = [
        stats(programs, device=device, params=chosen.params, timeout=timeout, **chosen.options)
        for device in devices
    ]
    chosen.warn(warning for found in results for warning in found.warnings)
    note = CAVEAT if any(found.stand_in for found in results) else "These are counts, not times."
    if as_json:
        document = {"format": 1, "note": note, "results": [found.to_json() for found in results]}
        click.echo(to_text(document), nl=False)
    else:
        click.echo("\n\n".join([*map(_text, results), note]))
    if fail_on_spill and (spills := [each for found in results for each in _spills(found)]):
        tell("\n".join(map(str, spills)))
        raise click.exceptions.Exit(1)
