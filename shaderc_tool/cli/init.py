"""gpushade init"""

from __future__ import annotations

import shlex
from pathlib import Path

import click

from shaderc_tool import outputs, resources
from shaderc_tool.diagnostics.errors import Error


@click.command("init")
@click.argument("file", default="kernel.tmpl")
def command(file: str) -> None:
    """Write a starter kernel (default: kernel.tmpl)."""
    path = Path(file, "kernel.tmpl") if Path(file).is_dir() or file.endswith("/") else Path(file)
    path = path if path.suffix else path.with_suffix(".tmpl")
    if path.exists():
        raise Error(f"'{path}' exists already", fix="name another file")
    outputs.write_all([(path, (resources.TEMPLATES / "kernels" / "starter.tmpl").read_bytes())])
    name = shlex.quote(path.as_posix())
    advice = f"Try it with `gpushade run {name}`, or see its shader with `gpushade compile {name}`."
    click.echo(f"Wrote {path}. {advice}", err=True)
