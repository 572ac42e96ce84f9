"""gpushade workgroups"""

from __future__ import annotations

import json
from typing import Any

import click

from shaderc_tool import api
from shaderc_tool.devices.workgroups import STRATEGIES, workgroups

_POSITIVE = click.IntRange(min=1)


def _sizes(_context: object, _option: object, text: str | None) -> list[int] | None:
    return None if text is None else [_POSITIVE(size) for size in text.split(",")]


@click.command("workgroups")
@click.argument("grid", nargs=3, type=_POSITIVE, metavar="X Y Z")
@click.option(
    "--strategy", type=click.Choice(list(STRATEGIES)), default="default", show_default=True
)
@click.option("--device", help="A renderer string, a saved profile or a live device.")
@click.option("--max-size", callback=_sizes, metavar="X,Y,Z", help="In place of the device's.")
@click.option("--max-invocations", type=_POSITIVE, help="In place of the device's.")
@click.option("--multiplier", type=_POSITIVE, default=32, show_default=True, help="For *-multiple.")
@click.option("--z-alignment", type=click.Choice(["precise", "enlarge"]), default="precise")
@click.option("--json", is_flag=True, expose_value=False, help="The output is JSON in any case.")
def command(device: str | None, **request: Any) -> None:
    """Print a strategy's work groups for a grid."""
    profile = api.profile(device)
    for warning in profile.warnings():
        click.echo(str(warning), err=True)
    click.echo(json.dumps(workgroups(device=profile, **request)))
