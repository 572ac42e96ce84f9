"""Finds the first values of the `tune` constants with which a file fits the device."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import cache
from itertools import islice, product
from math import inf, prod

from shaderc_tool.compiler.cost_model import machine_of
from shaderc_tool.devices.profile import Profile
from shaderc_tool.diagnostics.errors import CompileError, Diagnostic, LimitError
from shaderc_tool.ir import nodes as n
from shaderc_tool.plan.plan import Plan

Choices = Mapping[str, tuple[int, ...]]
Planner = Callable[[dict[str, int]], Plan]
_MOST_LEAN_TRIES = 32
_FEW_TRIES, _MOST_TRIES, _MOST_COMBINATIONS = 6, 256, 100_000


def lean_values_first(
    choices: Choices, kernels_with: Callable[[dict[str, int]], list[n.Kernel]], profile: Profile
) -> Choices:
    """For a named phone, puts first the values with which its registers would not run out."""
    machine = machine_of(profile)
    if not (choices and profile.vendor != "unknown" and (registers := machine.register_file)):
        return choices

    def excess(tuned: dict[str, int]) -> float:
        try:
            kernels = kernels_with(tuned)
        except CompileError:
            return inf
        needs = [registers.needed_by(kernel) / registers.most for kernel in kernels]
        needs += (prod(k.workgroup) / machine.largest_group for k in kernels if k.workgroup)
        return prod(max(need, 1) for need in needs)

    best = {name: values[0] for name, values in choices.items()}
    least = excess(best)
    changes = ((name, value) for name, values in choices.items() for value in values[1:])
    for name, value in islice(changes, _MOST_LEAN_TRIES):
        if 1 < least < inf and (own := excess(best | {name: value})) < least:
            best[name], least = value, own
    return {name: tuple(dict.fromkeys((best[name], *values))) for name, values in choices.items()}


def plan_with_first_fitting_values(choices: Choices, plan: Planner) -> Plan:
    failures: list[LimitError] = []
    doomed: dict[str, int] | None = None
    for picked in islice(product(*choices.values()), _MOST_COMBINATIONS):
        tuned = dict(zip(choices, picked, strict=True))
        if doomed is not None and doomed.items() <= tuned.items():
            continue
        try:
            return plan(tuned)
        except LimitError as error:
            failures.append(error)
        # Each try is a whole compilation, so it soon pays to learn which constants matter.
        if len(failures) == _FEW_TRIES:
            doomed = _culprits(choices, plan, failures[0])
        elif len(failures) == _MOST_TRIES:
            break
    raise failures[0]


def _culprits(choices: Choices, plan: Planner, failure: LimitError) -> dict[str, int]:
    """The first values that keep some excess the same, as the others change alone or together."""
    first = {name: values[0] for name, values in choices.items()}

    @cache
    def excesses(*changes: tuple[str, int]) -> tuple[Diagnostic, ...]:
        try:
            plan(first | dict(changes))
        except CompileError as error:
            return error.excesses if isinstance(error, LimitError) else ()
        return ()

    def causes(excess: Diagnostic) -> dict[str, int]:
        idle = {
            name: values
            for name, values in choices.items()
            if all(excess in excesses((name, value)) for value in values[1:])
        }
        for at in range(1, max(map(len, idle.values()), default=0)):
            if excess not in excesses(*((name, v[at % len(v)]) for name, v in idle.items())):
                return first
        return {name: value for name, value in first.items() if name not in idle}

    return min(map(causes, failure.diagnostics), key=len)
