"""gpushade devices"""

from __future__ import annotations

import click

from shaderc_tool.cli import flags
from shaderc_tool.documents import to_text
from shaderc_tool.runtime.device import list_devices


@click.command("devices")
@flags.json_option
def command(as_json: bool) -> None:
    """List the live devices."""
    devices = list_devices()
    if as_json:
        click.echo(
            to_text([{"device": name, **p.to_json()} for name, p in devices.items()]), nl=False
        )
        return
    for name, profile in devices.items():
        click.echo(f"{name}  {profile.renderer}  ({profile.vendor}, {profile.version})")
