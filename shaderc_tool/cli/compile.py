"""gpushade compile"""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any

import click

from shaderc_tool import api, outputs
from shaderc_tool.artifacts import depfile
from shaderc_tool.artifacts.batch import Request, Result, build_all, build_one_header
from shaderc_tool.artifacts.destinations import Destination
from shaderc_tool.artifacts.variants import variants
from shaderc_tool.cli import flags
from shaderc_tool.compiler.compilation import predefined_macros
from shaderc_tool.devices.selectors import is_profile_path
from shaderc_tool.diagnostics.errors import UsageError
from shaderc_tool.documents import to_text

File = tuple[Path, str | bytes]


@click.command("compile")
@click.argument("files", nargs=-1, required=True, metavar="FILE...")
@click.option(
    "-o",
    "output",
    metavar="PATH",
    help="A .h, a .js, a .json, a folder, or one shader: .comp, .spv, .cl, .wgsl or .metal.",
)
@click.option("--device", help="A renderer string, a saved profile or a live device.")
@flags.source_options
@flags.lowering_options
@click.option(
    "--vary",
    multiple=True,
    metavar="AXIS=VALUES",
    help="Compile for each storage, precision or device.",
)
@click.option("-E", "preprocess_only", is_flag=True, help="Only preprocess.")
@click.option("-MD", "wants_rules", is_flag=True, help="Write a depfile beside the output.")
@click.option("-MF", "rules_path", metavar="PATH", help="Write the depfile here.")
@click.option("-MT", "rule_targets", multiple=True, metavar="TARGET", help="The depfile's target.")
@click.option("-MP", "phony", is_flag=True, help="Add a target for each include.")
@click.option("--explain", is_flag=True, help="Say what the optimiser did, and why not.")
@click.option("--dump-ir", is_flag=True, help="Print each kernel after each pass.")
@flags.json_option
def command(
    files: tuple[str, ...],
    output: str | None,
    device: str | None,
    vary: tuple[str, ...],
    preprocess_only: bool,
    wants_rules: bool,
    rules_path: str | None,
    rule_targets: tuple[str, ...],
    phony: bool,
    explain: bool,
    dump_ir: bool,
    as_json: bool,
    **given: Any,
) -> None:
    """Compile kernel files to validated shaders. FILE may be - for standard input."""
    chosen = flags.Flags.of(given)
    if preprocess_only:
        _preprocess(files, output, device, chosen)
        return
    destination = Destination.of(output, as_json)
    if files[1:] and destination.kind not in ("", "/", "text"):
        raise UsageError("several files need a folder", fix="write -o FOLDER/")
    if vary and destination.kind != "/" and not destination.is_header:
        raise UsageError("variants need a folder or a header", fix="write -o FOLDER/ or -o NAME.h")
    target = destination.target(chosen.options["target"])
    sources, requests, profiles = [chosen.source(file) for file in files], [], []
    for name, changes in variants(vary, has_fallback=destination.is_header):
        options = {**chosen.options, "target": target, "device": device, "dump_ir": dump_ir}
        options |= {**changes, "may_split": not destination.holds_one_shader}
        selector = options.pop("device")
        if selector and is_profile_path(selector):
            profiles.append(Path(selector))
        profile, place = api.profile(selector, target), destination._replace(variant=name)
        requests += [Request(source, profile, chosen.params, options, place) for source in sources]
    results = (
        [build_one_header(requests)] if vary and destination.is_header else build_all(requests)
    )
    chosen.warn(warning for result in results for warning in result.warnings)
    if dump_ir:
        click.echo("\n\n".join(result.dump for result in results), err=True)
    if explain:
        click.echo("\n".join(line for result in results for line in result.explanation), err=True)

    rules = (
        _rules(results, profiles, rules_path, rule_targets, phony)
        if wants_rules or rules_path
        else []
    )
    shaders = dict.fromkeys(file for result in results for file in result.files.shaders.items())
    written = [
        *shaders,
        *rules,
        *(file for result in results for file in result.files.main.items()),
    ]
    read = [*profiles, *(path for result in results for path in result.inputs)]
    outputs.check_distinct([path for path, _ in written], read)
    outputs.write_all(written)
    printed = [result.files.printed for result in results if result.files.printed]
    click.echo(
        to_text(list(map(json.loads, printed))) if as_json and printed[1:] else "\n".join(printed),
        nl=False,
    )


def _preprocess(
    files: tuple[str, ...], output: str | None, device: str | None, chosen: flags.Flags
) -> None:
    profile, programs = api.profile(device, chosen.options["target"]), list(map(chosen.load, files))
    macros = predefined_macros(chosen.options["target"] or profile.default_target, profile)
    text = "".join(program.preprocessed(macros) for program in programs)
    if output in (None, "-"):
        click.echo(text, nl=False)
    elif output:
        outputs.check_distinct(
            [Path(output)], [path for program in programs for path in program.inputs]
        )
        outputs.write_all([(Path(output), text)])


def _rules(
    results: list[Result],
    profiles: list[Path],
    path: str | None,
    targets: tuple[str, ...],
    phony: bool,
) -> list[File]:
    """A depfile beside each main output, or all rules in the one that -MF names."""
    texts: dict[Path, str] = {}
    for result in results:
        main = next(iter(result.files.main), None)
        if not (main or (path and targets)):
            raise UsageError("a depfile needs an output to name", fix="give -o, or -MF and -MT")
        names = targets or [depfile.escaped(each, is_target=True) for each in result.files.main]
        file = Path(path) if path else (main or Path()).with_suffix(".d")
        text = depfile.rule(names, result.inputs[:1], [*result.inputs[1:], *profiles], phony)
        texts[file] = texts.get(file, "") + text
    return list(texts.items())
