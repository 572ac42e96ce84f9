"""gpushade tune"""

from __future__ import annotations

import sys
import time
from typing import Any

import click

from shaderc_tool.cli import flags, inputs
from shaderc_tool.cli.tables import duration, table
from shaderc_tool.compiler.tuning_file import TuningFile
from shaderc_tool.data.given import InputPaths
from shaderc_tool.diagnostics.errors import UsageError, counted
from shaderc_tool.documents import to_text
from shaderc_tool.runtime.device import open_device
from shaderc_tool.tuning.sizes import describe_sizes
from shaderc_tool.tuning.tuner import Tuner, save


@click.command("tune")
@inputs.options
@click.option(
    "--budget",
    type=click.FloatRange(0, 1e6, min_open=True),
    default=30.0,
    show_default=True,
    help="Seconds to search for. Verifying the winner takes some more.",
)
@flags.json_option
def command(
    file: str | None,
    selector: str,
    input_paths: InputPaths,
    budget: float,
    as_json: bool,
    **given: Any,
) -> None:
    """Search for the fastest correct schedule, and store it beside the kernel file."""
    start = time.monotonic()
    chosen = flags.Flags.of(given)
    program = chosen.load(file).check()
    if not program.tuning_path:
        raise UsageError(
            "results are stored beside the kernel file, so it cannot be standard input"
        )
    TuningFile(program.tuning_path)  # a damaged one is found before the search, not after
    with open_device(inputs.selected(selector, chosen)) as device:
        loaded = inputs.Inputs(device, program, input_paths, chosen)
        plain = loaded.compilation.with_options(optimize=0).plan()
        chosen.warn(plain.warnings)
        arrays = loaded.take(plain)
        with click.progressbar(
            length=100,
            label="Tuning",
            hidden=not sys.stderr.isatty(),
            show_eta=False,
            file=sys.stderr,
        ) as bar:

            def advance() -> None:
                bar.update(min(100, int(100 * (time.monotonic() - start) / budget)) - bar.pos)

            tuning = Tuner(device, loaded.compilation, arrays, advance).run(start + budget)
            bar.update(100 - bar.pos)
    save(loaded.compilation, tuning)
    if as_json:
        report = vars(tuning) | {
            "rows": [row._asdict() for row in tuning.rows],
            "rejected": [rejection._asdict() for rejection in tuning.rejected],
        }
        del report["schedule"]
        click.echo(to_text({"format": 1, "file": str(program.tuning_path), **report}), nl=False)
        return
    cells = [
        (subject or "(all)", f"{text} (default)" if is_default else text, duration(seconds))
        for subject, text, seconds, is_default in tuning.rows
    ]
    plain_time, default, tuned = tuning.seconds.values()
    click.echo(table([("kernel", "schedule", "median"), *cells], text_columns=2))
    click.echo(
        f"{duration(tuned)}: {default / tuned:.2f}x the default, {plain_time / tuned:.2f}x -O0"
    )
    for subject, text, reason in tuning.rejected:
        click.echo(f"Rejected {text}{f' for {subject}' if subject else ''}: {reason}")
    if any(tuning.verified_sizes):
        click.echo(f"Verified at {'; '.join(map(describe_sizes, tuning.verified_sizes))}")
    ending = "Interrupted after" if tuning.interrupted else "Tried"
    tally = f"{ending} {counted(tuning.tried, 'candidate')} ({tuning.wrong} wrong)"
    click.echo(f"{tally} on {device.profile.renderer}; see {program.tuning_path}", err=True)
