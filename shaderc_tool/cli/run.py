"""gpushade run"""

from __future__ import annotations

import sys
import time
from contextlib import redirect_stderr, redirect_stdout
from functools import partial
from io import StringIO
from pathlib import Path
from typing import Any, BinaryIO

import click
import numpy as np

from shaderc_tool import outputs
from shaderc_tool.cli import flags, inputs
from shaderc_tool.cli.expectations import differences
from shaderc_tool.cli.tables import duration
from shaderc_tool.compiler.compilation import Compilation
from shaderc_tool.data import files, host
from shaderc_tool.data.format import HostArray
from shaderc_tool.data.given import InputPaths
from shaderc_tool.data.records import by_field
from shaderc_tool.diagnostics.errors import CheckError, DataError, UsageError
from shaderc_tool.documents import to_text
from shaderc_tool.runtime import accuracy
from shaderc_tool.runtime.device import Device, open_device
from shaderc_tool.runtime.job import Job
from shaderc_tool.runtime.prepared import Prepared

Arrays = dict[str, HostArray]
_SAVABLE_ROLES = (*host.OUTPUT_ROLES, "temp")
_TOLERANCE = click.FloatRange(min=0)


@click.command("run")
@inputs.options
@click.option(
    "-o",
    "--output",
    "output_paths",
    multiple=True,
    metavar="NAME=PATH",
    callback=flags.pairs,
    help="Write an output or a temp as .npy, .bin or an image.",
)
@click.option(
    "--expect",
    "expected_paths",
    multiple=True,
    metavar="NAME=PATH",
    callback=flags.pairs,
    help="Fail unless an object equals this file.",
)
@click.option("--rtol", type=_TOLERANCE, help="Relative tolerance of --expect.")
@click.option("--atol", type=_TOLERANCE, help="Absolute tolerance of --expect.")
@click.option(
    "--check",
    is_flag=True,
    help="Find bad indices, races, unwritten cells and undefined results; run printf and assert.",
)
@click.option(
    "--repeat",
    "runs",
    type=click.IntRange(min=1),
    default=1,
    metavar="N",
    help="Fail if N runs differ.",
)
@click.option(
    "--frames",
    type=click.IntRange(min=1),
    default=1,
    metavar="N",
    help="Execute N times, keeping state and the other `inout` objects.",
)
@click.option(
    "--against-fp32", is_flag=True, help="Report what --half and mediump may cost in accuracy."
)
@flags.json_option
def command(
    file: str | None,
    selector: str,
    input_paths: InputPaths,
    output_paths: dict[str, str],
    expected_paths: dict[str, str],
    rtol: float | None,
    atol: float | None,
    runs: int,
    frames: int,
    against_fp32: bool,
    as_json: bool,
    **given: Any,
) -> None:
    """Validate a kernel file and run it. Without FILE: the folder's only .tmpl."""
    chosen = flags.Flags.of(given)
    program = chosen.load(file).check()
    with open_device(inputs.selected(selector, chosen)) as device:
        named = (*output_paths, *expected_paths)
        loaded = inputs.Inputs(device, program, input_paths, chosen, named)
        wanted = {
            name: host.find_object(loaded.module.objects, name, _SAVABLE_ROLES) for name in named
        }
        for name, path in output_paths.items():
            files.check_writable(Path(path), wanted[name])
        # An `inout` may be updated in place.
        kept = input_paths.but_for(output_paths)
        sources = [*program.inputs, *kept, *map(Path, expected_paths.values())]
        outputs.check_distinct(map(Path, output_paths.values()), sources)

        prepared = device.build(loaded.compilation)
        chosen.warn(prepared.plan.warnings)
        exact = _in_fp32(device, loaded.compilation) if against_fp32 else None
        arrays = loaded.take(prepared.plan, (exact or prepared).plan)
        job = prepared.bind(arrays)
        if runs == 1 and not exact:
            arrays.clear()  # so that no input is held while the outputs are
        with redirect_stdout(sys.stderr if as_json else sys.stdout):  # for the kernels' printf
            seconds, results = _timed(prepared, job, frames)
        if runs > 1:
            with redirect_stdout(StringIO()), redirect_stderr(StringIO()):  # one run has printed
                CheckError.raise_for(accuracy.unrepeatable(prepared, arrays, results, runs, frames))
        report = {}
        if exact:
            in_fp32 = exact.run(arrays, frames=frames)
            report = _accuracy(device, loaded.compilation, in_fp32, arrays, results, frames)

    DataError.raise_for(
        difference
        for name, path in expected_paths.items()
        for difference in differences(
            wanted[name], prepared.formats[name], results[name], Path(path), rtol, atol
        )
    )

    def save(name: str, stream: BinaryIO) -> None:
        path = Path(output_paths[name])
        for note in files.write(stream, path, wanted[name], results[name], loaded.encodings):
            click.echo(str(note), err=True)

    arrays.clear()  # Windows cannot replace a file that is mapped, as an `inout`'s input is
    outputs.write_all([(Path(path), partial(save, name)) for name, path in output_paths.items()])
    if as_json:
        shapes = {
            o.name: prepared.formats[o.name].shape for o in prepared.objects if o.role != "temp"
        }
        report |= {"device": device.profile.renderer, "shapes": shapes, "seconds": seconds}
        click.echo(to_text({"format": 1, **report}), nl=False)
        return
    if report:
        click.echo(_accuracy_text(report))
    elif not wanted:
        for name, array in results.items():
            click.echo(f"{name} = {np.array2string(array, threshold=64, edgeitems=2)}")
    verdicts = f" for {frames} frames" if frames > 1 else ""
    if expected_paths:
        verdicts += ", as expected"
    if chosen.options["check"]:
        verdicts += ", no bugs found"
    if runs > 1:
        verdicts += f", the same in {runs} runs"
    click.echo(
        f"{device.profile.renderer}: {_shapes(prepared)} in {duration(seconds)}{verdicts}", err=True
    )


def _timed(prepared: Prepared, job: Job, frames: int) -> tuple[float, Arrays]:
    prepared.stream.wait()
    start = time.perf_counter()
    prepared.execute(job, None, frames)
    seconds, results = time.perf_counter() - start, {}
    # Each array leaves the device before the next is read, which matters where both are one memory.
    for object_ in sorted((o for o in prepared.objects if o.role != "temp"), key=lambda o: o.role):
        if object_.role != "in":
            results[object_.name] = job[object_.name].read()
        job[object_.name].release()
    return seconds, results


def _shapes(prepared: Prepared) -> str:
    sides = (
        ", ".join(
            f"{o.name} {prepared.formats[o.name].shape}"
            for o in prepared.objects
            if o.role in roles
        )
        for roles in (host.INPUT_ROLES, host.OUTPUT_ROLES)
    )
    return " -> ".join(filter(None, sides))


def _in_fp32(device: Device, compilation: Compilation) -> Prepared:
    has_mediump = accuracy.has_mediump(compilation.module)
    if not (has_mediump or compilation.options.half or compilation.options.mediump):
        raise UsageError("--against-fp32 has nothing to compare", fix="add --half or --mediump")
    exact = compilation.with_options(half=False, mediump=False, check=False)
    if accuracy.has_mediump(exact.module):  # the file's own
        exact = exact.with_options(mediump_bits=32)
    return device.build(exact)


def _accuracy(
    device: Device,
    compilation: Compilation,
    exact: Arrays,
    inputs: Arrays,
    results: Arrays,
    frames: int,
) -> dict[str, Any]:
    exact, results = by_field(exact), by_field(results)
    here = worst = {name: accuracy.loss(results[name], array) for name, array in exact.items()}
    if accuracy.has_mediump(compilation.module):
        worst = {
            name: accuracy.worse(accuracy.loss(array, exact[name]), here[name])
            for name, array in by_field(
                accuracy.emulated(device, compilation, inputs, frames)
            ).items()
        }
    return {
        "against_fp32": {name: loss._asdict() for name, loss in worst.items()},
        "on_this_device": {name: loss._asdict() for name, loss in here.items()},
        "lowers_mediump": accuracy.lowers_mediump(device, compilation.options.target),
    }


def _accuracy_text(report: dict[str, Any]) -> str:
    line = (
        "{}: largest error {largest:.3g} at {at}, relative RMS error {relative_rms:.3g},"
        " {not_finite} overflowed"
    )

    def lines(key: str, indent: str) -> list[str]:
        return [indent + line.format(name, **loss) for name, loss in report[key].items()]

    verdict = (
        "lowers precision: mediump may be 16 bits here"
        if report["lowers_mediump"]
        else "does not lower precision: mediump is 32 bits here"
    )
    if lines("against_fp32", "") == lines("on_this_device", ""):
        return "\n".join([*lines("against_fp32", ""), f"This device {verdict}."])
    explanation = f"That is with all of mediump in 16 bits. This device {verdict}. It gives:"
    return "\n".join([*lines("against_fp32", ""), explanation, *lines("on_this_device", "  ")])
