"""Compiles many files, or many variants, over all cores, with one call of glslang for all."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from shaderc_tool import api
from shaderc_tool.artifacts.destinations import Destination, Files
from shaderc_tool.artifacts.manifest import manifest
from shaderc_tool.artifacts.variants import labels
from shaderc_tool.compiler.compilation import Compilation
from shaderc_tool.compiler.validation import to_check, validate
from shaderc_tool.devices.profile import Profile
from shaderc_tool.diagnostics.errors import MAX_ERRORS, Diagnostic, Error, UsageError
from shaderc_tool.documents import to_text
from shaderc_tool.front.program import Source
from shaderc_tool.plan.plan import Plan
from shaderc_tool.processes import FORKS, pool_size
from shaderc_tool.targets.glsl import glslang
from shaderc_tool.targets.registry import TARGETS

_FEWEST_FOR_PROCESSES = 4


class Request(NamedTuple):
    source: Source
    profile: Profile
    params: Mapping[str, str]
    options: Mapping[str, Any]
    destination: Destination

    def compiled(self) -> tuple[Compilation, Plan]:
        compilation = api.compilation(
            self.source.program(), self.profile, self.params, **self.options
        )
        return compilation, compilation.plan()


class Result(NamedTuple):
    files: Files
    to_check: list[glslang.Text]
    inputs: list[Path]  # the kernel file first
    warnings: tuple[Diagnostic, ...]
    explanation: tuple[str, ...]
    dump: str


def _build(request: Request) -> Result | list[Diagnostic]:
    try:
        compilation, plan = request.compiled()
        unchecked = []
        if compilation.options.validate and TARGETS[plan.target].binary:
            validate(plan)  # SPIR-V takes a call for each shader in any case
        elif compilation.options.validate:
            unchecked = [
                glslang.Text.of(shader.source, shader.profile) for shader in to_check(plan)
            ]
        files = request.destination.files(plan)
    except UsageError:
        raise
    except Error as error:
        return error.diagnostics
    inputs = compilation.program.inputs
    return Result(files, unchecked, inputs, plan.warnings, plan.explanation, plan.dump)


def _in_parallel(function: Callable[[Request], Any], requests: Sequence[Request]) -> list[Any]:
    cores = pool_size()
    if cores == 1 or len(requests) < _FEWEST_FOR_PROCESSES:
        return [function(request) for request in requests]
    import multiprocessing
    from concurrent.futures import ProcessPoolExecutor

    # Forked workers inherit the imports, and the grammar and templates that the first file loads.
    first = function(requests[0])
    context = multiprocessing.get_context("fork" if FORKS else "spawn")
    with ProcessPoolExecutor(min(cores, len(requests)), context) as pool:
        chunk = max(1, len(requests) // (32 * cores))
        return [first, *pool.map(function, requests[1:], chunksize=chunk)]


def build_all(requests: Sequence[Request]) -> list[Result]:
    """Raises the errors of all of them together."""
    outcomes = _in_parallel(_build, requests)
    errors = [error for outcome in outcomes if isinstance(outcome, list) for error in outcome]
    built = [pair for pair in zip(requests, outcomes, strict=True) if isinstance(pair[1], Result)]
    sources = [source for _, result in built for source in result.to_check]
    logs = glslang.logs_of(sources) if sources else []
    faulty = {source for source, log in zip(sources, logs, strict=True) if log}
    for request, result in built:
        if len(errors) < MAX_ERRORS and not faulty.isdisjoint(result.to_check):
            try:
                validate(request.compiled()[1])  # again, for the positions
            except Error as error:
                errors += error.diagnostics
    Error.raise_for(errors)
    return [result for _, result in built]


def build_one_header(requests: Sequence[Request]) -> Result:
    """Of all the variants of one file. Plans cannot leave a process, so this takes one core."""
    from shaderc_tool.artifacts.c_variants import Variant
    from shaderc_tool.artifacts.header import header_of_variants

    variants, inputs = [], []
    for request in requests:
        compilation, plan = request.compiled()
        if compilation.options.validate:
            validate(plan)
        variants.append(Variant(plan, *labels(compilation.options)))
        inputs += compilation.program.inputs
    plans, destination = [variant.plan for variant in variants], requests[0].destination
    assert destination.path
    printed = to_text(list(map(manifest, plans))) if destination.prints_manifest else ""
    return Result(
        Files(printed, {}, {destination.path: header_of_variants(variants, destination.path.stem)}),
        [],
        list(dict.fromkeys(inputs)),
        tuple(warning for plan in plans for warning in plan.warnings),
        tuple(line for plan in plans for line in plan.explanation),
        "\n\n".join(plan.dump for plan in plans),
    )
