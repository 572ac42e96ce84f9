"""gpushade run"""

from __future__ import annotations

import time
from functools import partial
from pathlib import Path
from typing import Any

import click
import numpy as np

from shaderc_tool import outputs
from shaderc_tool.cli import flags, inputs
from shaderc_tool.runtime import files, host
from shaderc_tool.runtime.compare import compare
from shaderc_tool.runtime.device import open_device
from shaderc_tool.runtime.driver import Format, HostArray
from shaderc_tool.syntax import nodes as n
from shaderc_tool.syntax.diagnostics import DataError, Diagnostic
from shaderc_tool.syntax.documents import to_text
from shaderc_tool.syntax.elements import UNORM8

# (rtol, atol) by how an element is stored; integers are compared exactly.
_TOLERANCES = {"f": (1e-4, 1e-5), "e": (2e-3, 1e-4)}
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
    help="Write an object as .npy, .bin or an image.",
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
@flags.json_option
def command(
    file: str | None,
    selector: str,
    input_paths: dict[str, str],
    output_paths: dict[str, str],
    expected_paths: dict[str, str],
    rtol: float | None,
    atol: float | None,
    as_json: bool,
    **given: Any,
) -> None:
    """Validate a kernel file and run it. Without FILE: the folder's only .tmpl."""
    chosen = flags.Flags.of(given)
    program = chosen.load(file).check()
    with open_device(inputs.selected(selector, chosen)) as device:
        loaded = inputs.Inputs(device, program, input_paths, chosen)
        wanted = {
            name: host.find_object(loaded.module.objects, name, host.OUTPUT_ROLES)
            for name in (*output_paths, *expected_paths)
        }
        for name, path in output_paths.items():
            files.check_writable(Path(path), wanted[name])
        # An `inout` may be updated in place.
        kept = [path for name, path in input_paths.items() if name not in output_paths]
        sources = [*program.inputs, *map(Path, (*kept, *expected_paths.values()))]
        outputs.check_distinct(map(Path, output_paths.values()), sources)
        expected = {name: files.read(Path(p), wanted[name]) for name, p in expected_paths.items()}

        prepared = device.build(loaded.compilation)
        chosen.warn(prepared.plan.warnings)
        job, queue = prepared.bind(loaded.take(prepared.plan)), device.queue()
        queue.wait()
        start = time.perf_counter()
        queue.dispatch(job)
        queue.wait()
        seconds = time.perf_counter() - start
        shown = [o for o in prepared.objects if o.role != "temp"]
        for object_ in shown:
            if object_.role == "in":
                job[object_.name].release()
        names = wanted or [o.name for o in shown if o.role != "in" and not as_json]
        results = {name: job[name].read() for name in names}

    DataError.raise_for(
        difference
        for name, path in expected_paths.items()
        for difference in _differences(
            wanted[name],
            prepared.formats[name],
            results[name],
            expected[name],
            Path(path),
            rtol,
            atol,
        )
    )
    outputs.write_all(
        [
            (
                Path(path),
                partial(files.write, path=Path(path), object_=wanted[name], data=results[name]),
            )
            for name, path in output_paths.items()
        ]
    )
    shapes = {o.name: list(prepared.formats[o.name].shape) for o in shown}
    if as_json:
        report = {"device": device.profile.renderer, "shapes": shapes, "seconds": seconds}
        click.echo(to_text({"format": 1, **report, "matched": list(expected)}), nl=False)
        return
    for name in () if wanted else results:
        click.echo(f"{name} = {np.array2string(results[name], threshold=64, edgeitems=2)}")
    listed = [
        ", ".join(f"{o.name} {tuple(shapes[o.name])}" for o in shown if o.role in roles)
        for roles in (host.INPUT_ROLES, host.OUTPUT_ROLES)
    ]
    verdict = ", as expected" * bool(expected)
    summary = f"{' -> '.join(filter(None, listed))} in {seconds * 1e3:.3g} ms{verdict}"
    click.echo(f"{device.profile.renderer}: {summary}", err=True)


def _differences(
    object_: n.Object,
    format_: Format,
    actual: HostArray,
    expected: HostArray,
    path: Path,
    rtol: float | None,
    atol: float | None,
) -> list[Diagnostic]:
    name, channel = object_.name, format_.element.channel
    expected = (
        files.from_raw(expected, object_, format_)
        if files.is_raw(path)
        else host.as_array(name, expected)
    )
    if expected.shape != actual.shape:
        raise host.wrong_shape(name, f"{expected.shape} as in '{path}'", actual.shape, object_.span)
    relative, absolute = _TOLERANCES.get(channel.code, (0, 0))
    if channel == UNORM8:
        is_scaled = expected.dtype.kind == "f"
        actual, absolute = (actual / np.float32(255), 1 / 255) if is_scaled else (actual, 1)
    elif actual.dtype.kind == "f" and files.is_image(path):
        # The picture holds what writing the result would: clipped, and in steps of 1/255.
        actual, absolute = np.clip(actual, 0, 1), 1 / 255
    relative, absolute = relative if rtol is None else rtol, absolute if atol is None else atol
    if mismatch := compare(actual, expected, relative, absolute):
        fix = f"the tolerances were --rtol {relative:g} --atol {absolute:g}"
        return [Diagnostic(f"'{name}' is not '{path}': {mismatch}", object_.span, fix)]
    return []
