"""gpushade paths"""

from __future__ import annotations

import re

import click

from shaderc_tool import resources
from shaderc_tool.cli import flags
from shaderc_tool.documents import to_text

_FILES = {"make": "gpushade.mk", "cmake": "gpushade.cmake"}


@click.command("paths")
@click.argument("tool", type=click.Choice(list(_FILES)), required=False)
@flags.json_option
def command(tool: str | None, as_json: bool) -> None:
    """Print where the Make fragment and the CMake function are."""
    paths = {
        name: (resources.INTEGRATION / file).as_posix()  # to both, a backslash is an escape
        for name, file in _FILES.items()
        if tool in (None, name)
    }
    if tool == "make" and not as_json:  # for `include`, which splits words and expands patterns
        paths[tool] = re.sub(r"[ *?\[]", r"\\\g<0>", paths[tool])
    click.echo(
        to_text(paths) if as_json else "".join(f"{path}\n" for path in paths.values()), nl=False
    )
