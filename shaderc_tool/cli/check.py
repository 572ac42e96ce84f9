"""gpushade check"""

from __future__ import annotations

from collections import Counter
from itertools import product
from typing import Any, Final

import click

from shaderc_tool import api
from shaderc_tool.checking import check_each
from shaderc_tool.cli import flags
from shaderc_tool.cli.plain_flags import plain_options
from shaderc_tool.cli.tables import table
from shaderc_tool.devices.selectors import LIVE
from shaderc_tool.diagnostics.errors import Diagnostic, counted
from shaderc_tool.documents import to_text

_SEVERITIES: Final = ("error", "warning", "note")


def _verdict(found: list[Diagnostic]) -> str:
    counts = Counter(diagnostic.severity for diagnostic in found)
    listed = [counted(counts[kind], kind) for kind in _SEVERITIES if counts[kind]]
    return ", ".join(["FAILS" if counts["error"] else "ok", *listed])


@click.command("check")
@click.argument("files", nargs=-1, required=True, metavar="FILE...")
@click.option(
    "--device", "devices", multiple=True, help="A renderer string or a saved profile. Repeatable."
)
@plain_options
@flags.source_options
@flags.lowering_options
@flags.json_option
def command(
    files: tuple[str, ...],
    devices: tuple[str, ...],
    target_env: str | None,
    spec: dict[str, str],
    as_json: bool,
    **given: Any,
) -> None:
    """Validate and lint .tmpl files and plain .comp shaders, for each device. Needs no GPU."""
    chosen = flags.Flags.of(given)
    resolved = {
        name: api.profile(name) if LIVE.fullmatch(name) else name or None
        for name in devices or [""]
    }
    subjects = product(map(chosen.load, files), resolved.values())
    findings = check_each(subjects, chosen.params, target_env, spec, chosen.options)
    keys = product(files, (name or "(guaranteed minimum)" for name in resolved))
    results = dict(zip(keys, map(chosen.graded, findings), strict=True))
    everything = dict.fromkeys(diagnostic for found in results.values() for diagnostic in found)
    for diagnostic in everything:
        click.echo(str(diagnostic), err=True)
    if as_json:
        rows = [
            {
                "file": file,
                "device": device,
                "ok": _verdict(found).startswith("ok"),
                "diagnostics": [d.to_json() for d in found],
            }
            for (file, device), found in results.items()
        ]
        click.echo(to_text({"format": 1, "results": rows}), nl=False)
    else:
        cells = [(*key, _verdict(found)) for key, found in results.items()]
        click.echo(table([("file", "device", "verdict"), *cells], text_columns=3))
    if any(diagnostic.severity == "error" for diagnostic in everything):
        raise click.exceptions.Exit(1)
