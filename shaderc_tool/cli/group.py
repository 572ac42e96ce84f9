"""The group of subcommands, and how their failures end."""

from __future__ import annotations

from importlib import import_module
from typing import Any

import click

from shaderc_tool.diagnostics.errors import Error, UsageError, suggestion

_COMMANDS = (
    "compile",
    "run",
    "pack",
    "check",
    "stats",
    "tune",
    "bench",
    "devices",
    "profile",
    "workgroups",
    "init",
    "paths",
)


class _Group(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command:
        if cmd_name not in _COMMANDS:
            ctx.fail(
                f"No such command '{cmd_name}': {suggestion(cmd_name, _COMMANDS, 'see --help')}"
            )
        command: click.Command = import_module(f"{__package__}.{cmd_name}").command
        return command

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise  # click ends quietly
        except MemoryError:
            failure = Error("the host ran out of memory", fix="use smaller objects")
        except RecursionError:
            failure = Error("the file nests too deeply", fix="use fewer levels of calls or types")
        except OSError as error:
            failure = Error(f"{error.filename or 'writing the result'}: {error.strerror}")
        except Error as error:
            failure = error
        click.echo(str(failure), err=True)
        raise click.exceptions.Exit(2 if isinstance(failure, UsageError) else 1)


@click.group(cls=_Group, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="gpushade")
def gpushade() -> None:
    """Compile GPU compute kernels ahead of time, and run them."""
