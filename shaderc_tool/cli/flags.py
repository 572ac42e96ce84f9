"""The options that several commands share."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import click

from shaderc_tool.compiler.options import STORAGES
from shaderc_tool.diagnostics.errors import CompileError, Diagnostic, UsageError
from shaderc_tool.front import sources
from shaderc_tool.front.program import Program, Source
from shaderc_tool.targets.registry import TARGETS

F = TypeVar("F", bound=Callable[..., Any])


def pairs(_context: object, option: click.Parameter, given: Iterable[str]) -> dict[str, str]:
    """Splits each NAME=VALUE of an option."""
    found: dict[str, str] = {}
    for text in given:
        name, _, value = text.partition("=")
        if not (name and value):
            raise click.BadParameter(f"write {option.metavar}, not '{text}'")
        if name in found and option.name != "params":
            raise click.BadParameter(f"'{name}' is given twice")
        found[name] = value
    return found


def together(*options: Callable[[F], F]) -> Callable[[F], F]:
    def decorate(function: F) -> F:
        for option in reversed(options):
            function = option(function)
        return function

    return decorate


source_options = together(
    click.option(
        "-I", "include_dirs", multiple=True, metavar="DIR", help="Search DIR for includes."
    ),
    click.option("-D", "defines", multiple=True, metavar="NAME[=VALUE]", help="Define a macro."),
    click.option("-Werror", "warnings_fail", is_flag=True, help="Make warnings errors."),
    click.option("-w", "quiet", is_flag=True, help="Show no warnings."),
    click.option(
        "-p",
        "--param",
        "params",
        multiple=True,
        metavar="NAME=VALUE",
        callback=pairs,
        help="Set a parameter or a tune constant, and bake it in.",
    ),
)
lowering_options = together(
    click.option(
        "--target",
        type=click.Choice(list(TARGETS)),
        help="The language.  [default: gles, or the device's own]",
    ),
    click.option("--inline", is_flag=True, help="Bake in every parameter."),
    click.option("--storage", type=click.Choice(STORAGES), help="For objects that name none."),
    click.option("--samplers", is_flag=True, help="Read `in` textures with texelFetch."),
    click.option("--half", is_flag=True, help="Store float objects as fp16."),
    click.option("--mediump", is_flag=True, help="Compute floats in mediump."),
    click.option(
        "-O",
        "optimize",
        type=click.IntRange(0, 1),
        default=1,
        metavar="0|1",
        help="-O0 is the plain lowering, -O1 the optimiser.  [default: 1]",
    ),
    click.option("--validate/--no-validate", default=True, help="Have glslang check the shaders."),
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")


class Flags(NamedTuple):
    """The values of `source_options`, and of the compiler's own options by keyword."""

    include_dirs: tuple[str, ...]
    defines: tuple[str, ...]
    warnings_fail: bool
    quiet: bool
    params: dict[str, str]
    options: dict[str, Any]

    @classmethod
    def of(cls, given: dict[str, Any]) -> Flags:
        options = dict(given)
        return cls(**{name: options.pop(name) for name in cls._fields[:-1]}, options=options)

    def source(self, file: str | None) -> Source:
        """`-` is standard input, and None the folder's only kernel file."""
        if file is None:
            found = sorted(Path().glob("*.tmpl"))
            if len(found) != 1:
                listed = ", ".join(map(str, found)) or "none"
                raise UsageError(f"name a kernel file: this folder has {listed}")
            file = str(found[0])
        split = (define.partition("=") for define in self.defines)
        defines = {name: value if equals else "1" for name, equals, value in split}
        given = sources.from_stream("stdin", sys.stdin.buffer) if file == "-" else Path(file)
        return Source(given, self.include_dirs, defines)

    def load(self, file: str | None) -> Program:
        return self.source(file).program()

    def graded(self, diagnostics: Iterable[Diagnostic]) -> list[Diagnostic]:
        """After -w and -Werror."""
        kept = [d for d in dict.fromkeys(diagnostics) if d.severity == "error" or not self.quiet]
        return [
            d._replace(severity="error") if self.warnings_fail and d.severity == "warning" else d
            for d in kept
        ]

    def warn(self, diagnostics: Iterable[Diagnostic]) -> None:
        CompileError.raise_for(warnings := self.graded(diagnostics))
        for warning in warnings:
            click.echo(str(warning), err=True)
