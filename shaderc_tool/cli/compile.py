"""gpushade compile"""

from __future__ import annotations

from pathlib import Path
from typing import Any

import click

from shaderc_tool import api, outputs
from shaderc_tool.back.manifest import manifest
from shaderc_tool.back.plan import Plan
from shaderc_tool.cli import flags
from shaderc_tool.compiler.pipeline import predefined_macros
from shaderc_tool.compiler.validation import validate
from shaderc_tool.syntax.documents import to_text


@click.command("compile")
@click.argument("files", nargs=-1, required=True, metavar="FILE...")
@click.option("-o", "output", metavar="PATH", help="A .comp, a .json manifest, or a folder.")
@click.option("--device", help="A renderer string, a saved profile or a live device.")
@flags.source_options
@flags.lowering_options
@click.option("-E", "preprocess_only", is_flag=True, help="Only preprocess.")
@click.option("--explain", is_flag=True, help="Say what the optimiser did, and why not.")
@flags.json_option
def command(
    files: tuple[str, ...],
    output: str | None,
    device: str | None,
    preprocess_only: bool,
    explain: bool,
    as_json: bool,
    **given: Any,
) -> None:
    """Compile kernel files to validated shaders."""
    chosen = flags.Flags.of(given)
    programs = [chosen.load(file) for file in files]
    target = chosen.options["target"] or "gles"
    profile = api.profile(device, target)
    if preprocess_only:
        click.echo(
            "".join(p.preprocessed(predefined_macros(target, profile)) for p in programs), nl=False
        )
        return
    compilations = [api.compilation(p, profile, chosen.params, **chosen.options) for p in programs]
    plans = [compilation.plan() for compilation in compilations]
    if chosen.options["validate"]:
        validate(list(zip(compilations, plans, strict=True)))
    chosen.warn(warning for plan in plans for warning in plan.warnings)
    if explain:
        click.echo("\n".join(line for plan in plans for line in plan.explanation), err=True)
    if output:
        written = [file for plan in plans for file in _files(plan, output)]
        outputs.check_distinct(
            [p for p, _ in written], [i for p in programs for i in (p.path, *p.includes)]
        )
        outputs.write_all(written)
    if as_json:
        click.echo(to_text(manifest(plans[0])), nl=False)
    elif not output:
        click.echo("\n".join(map(str, plans)), nl=False)


def _files(plan: Plan, output: str) -> list[tuple[Path, str]]:
    path = Path(output)
    if path.suffix == ".comp":
        return [(path, plan[0].source)]
    if path.suffix != ".json":
        path /= f"{plan.name}.json"
    return [*((path.with_name(s.name), s.source) for s in plan), (path, to_text(manifest(plan)))]
