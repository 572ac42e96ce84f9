"""The options for plain shaders. They are apart, so that `compile` need not import their checks."""

import click

from shaderc_tool.cli.flags import pairs, together
from shaderc_tool.compiler.plain_check import DEFAULT_ENVIRONMENT, ENVIRONMENTS

plain_options = together(
    click.option(
        "--target-env",
        type=click.Choice(list(ENVIRONMENTS)),
        help="What glslang compiles a .comp shader for."
        f"  [default for Vulkan: {DEFAULT_ENVIRONMENT}]",
    ),
    click.option(
        "--spec",
        multiple=True,
        metavar="NAME=VALUE",
        callback=pairs,
        help="Set a .comp shader's specialisation constant, by its name or its id.",
    ),
)
