"""gpushade bench"""

from __future__ import annotations

from typing import Any

import click

from shaderc_tool.cli import flags, inputs
from shaderc_tool.cli.tables import duration, table
from shaderc_tool.data.given import InputPaths
from shaderc_tool.documents import to_text
from shaderc_tool.runtime.device import open_device
from shaderc_tool.tuning.bench import measure


@click.command("bench")
@inputs.options
@flags.json_option
def command(
    file: str | None, selector: str, input_paths: InputPaths, as_json: bool, **given: Any
) -> None:
    """Time each kernel, beside its plain lowering."""
    chosen = flags.Flags.of(given)
    program = chosen.load(file).check()
    with open_device(inputs.selected(selector, chosen)) as device:
        loaded = inputs.Inputs(device, program, input_paths, chosen)
        plan = device.checked_plan(loaded.compilation)
        chosen.warn(plan.warnings)
        rows = measure(
            device, plan, loaded.compilation.with_options(optimize=0).plan(), loaded.take(plan)
        )
    if as_json:
        *kernels, total = (
            {
                **row._asdict(),
                "gigabytes_per_second": row.gigabytes_per_second,
                "speedup": row.speedup,
            }
            for row in rows
        )
        report = {
            "format": 1,
            "device": device.profile.renderer,
            "kernels": kernels,
            "total": total,
        }
        click.echo(to_text(report), nl=False)
        return
    cells = [
        (
            r.kernel,
            duration(r.seconds),
            f"{r.spread:.1%}",
            f"{r.gigabytes_per_second:.1f}",
            f"{r.speedup:.2f}x",
        )
        for r in rows
    ]
    click.echo(f"{device.profile.renderer}, tuned" if plan.is_tuned else device.profile.renderer)
    click.echo(table([("kernel", "median", "spread", "GB/s", "vs -O0"), *cells]))
