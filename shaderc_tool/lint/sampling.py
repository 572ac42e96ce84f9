"""Traces a sample of a kernel's invocations, and hands the traces to the lints that read them."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from math import prod

from shaderc_tool.analysis.effects import own_effects, variables_of
from shaderc_tool.devices.profile import Profile
from shaderc_tool.devices.subgroups import subgroup_sizes
from shaderc_tool.diagnostics.errors import Diagnostic
from shaderc_tool.diagnostics.source import Span
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.constants import Values, evaluate
from shaderc_tool.ir.types import dimensions
from shaderc_tool.lint import subgroups
from shaderc_tool.lint.coordinates import (
    far_invocation,
    narrow_texture_coordinates,
    too_large_for_16_bits,
)
from shaderc_tool.lint.invocations import Dispatch
from shaderc_tool.lint.tracer import Tracer
from shaderc_tool.lint.undefined import undefined_operations
from shaderc_tool.lint.unwritten import unwritten_locals, unwritten_shared

Findings = dict[Span | None, Diagnostic]
_WORD_BITS = 32


def lint_samples(
    kernel: n.Kernel, values: Values, profile: Profile, *, is_plain: bool
) -> list[Diagnostic]:
    tracer = Tracer(kernel, _landmarks(kernel, values))
    found = _one_for_each_place(_findings(tracer, values, None, is_plain=is_plain))
    if subgroups.uses_subgroups(kernel) and (sizes := subgroup_sizes(profile.identity)):
        at_sizes = [
            _one_for_each_place(_findings(tracer, values, size, is_plain=is_plain))
            for size in sizes
        ]
        new = [[each for span, each in at.items() if span not in found] for at in at_sizes]
        # A kernel that works with one of the device's sizes may be given that one.
        for each in new[0] if all(new) else ():
            message = f"{each.message}, as {subgroups.described(sizes, profile.renderer)}"
            found[each.span] = Diagnostic(message, each.span, subgroups.FIX, "warning")
        found = (
            _one_for_each_place(subgroups.assumed_sizes(kernel, sizes, profile.renderer)) | found
        )
    return list(found.values())


def _landmarks(kernel: n.Kernel, values: Values) -> list[int]:
    """The least indices that are out of range for something, and the least such shift."""
    effects = own_effects(kernel)
    lengths = [length for each in variables_of(kernel) for length in dimensions(each.type)[1]]
    for place in effects.touches:
        if isinstance(place, n.Object):
            lengths += [evaluate(size, values) for size in place.size]
    if effects.names & {"<<", ">>"}:
        lengths.append(_WORD_BITS)
    return sorted({length for length in lengths if isinstance(length, int) and length > 1})


def _findings(
    tracer: Tracer, values: Values, subgroup_size: int | None, *, is_plain: bool
) -> Iterator[Diagnostic]:
    dispatch = Dispatch(tracer.kernel, values, is_plain=is_plain, subgroup_size=subgroup_size)
    readers = {dispatch.in_first_group(index): index for index in (0, prod(dispatch.group) - 1)}
    for invocation in dispatch.samples(tracer.landmarks):
        trace = tracer.trace(invocation)
        yield from undefined_operations(trace, invocation, tracer.folder, is_plain=is_plain)
        yield from unwritten_locals(trace)
        if invocation.gid in readers:
            yield from unwritten_shared(trace, readers[invocation.gid], tracer, dispatch)
        yield from too_large_for_16_bits(trace)
    if is_plain and (gid := far_invocation(tracer.kernel)):
        for found in too_large_for_16_bits(tracer.trace(dispatch.invocation(gid))):
            yield found._replace(message=f"if a dispatch has invocation {gid}, {found.message}")
        yield from narrow_texture_coordinates(tracer.kernel)


def _one_for_each_place(diagnostics: Iterable[Diagnostic]) -> Findings:
    """The first error, or else the first warning."""
    found: Findings = {}
    for each in sorted(diagnostics, key=lambda each: each.severity != "error"):
        found.setdefault(each.span, each)
    return found
