"""Runs the lints: those that find errors for every command, and all of them for `check`."""

from __future__ import annotations

from shaderc_tool.compiler.options import Options
from shaderc_tool.devices.profile import Profile
from shaderc_tool.diagnostics.errors import Diagnostic
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.constants import Values
from shaderc_tool.ir.stages import values_when_first_run, with_counts
from shaderc_tool.lint.filtering import lint_filtering
from shaderc_tool.lint.groups import lint_groups
from shaderc_tool.lint.indices import lint_indices
from shaderc_tool.lint.operators import has_undefined_operator
from shaderc_tool.lint.precision import lint_clears, lint_precision
from shaderc_tool.lint.usage import lint_usage
from shaderc_tool.passes.normalise.specialise import constants_for, with_constants


def lint(
    module: n.Module,
    current: Values,
    inlined: Values,
    options: Options,
    profile: Profile,
    *,
    thorough: bool,
    is_plain: bool = False,
) -> list[Diagnostic]:
    """Parameters count with their current values."""
    constants = constants_for(inlined)
    found = list(lint_usage(module)) if thorough else []
    found += lint_clears(module)
    for kernel, counts in with_counts(module.stages):
        if not isinstance(kernel, n.Kernel):
            continue
        values = values_when_first_run(kernel, counts, current)
        found += lint_indices(kernel, values)
        if kernel.workgroup:
            found += lint_groups(with_constants(kernel, constants), values, finds_races=thorough)
        if thorough:
            found += lint_precision(kernel, values, half=options.half, mediump=options.mediump)
            found += lint_filtering(kernel)
        if thorough or has_undefined_operator(kernel):
            from shaderc_tool.lint.sampling import lint_samples

            places = {each.span for each in found}
            traced = lint_samples(kernel, values, profile, is_plain=is_plain)
            # What a trace finds may do no harm on the author's device, so it stops no build.
            found += [
                each if thorough else each._replace(severity="warning")
                for each in traced
                if each.span not in places
            ]
    return list(dict.fromkeys(found))
