"""Other sizes than the tuned ones, at which an app may run a header's shaders."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from itertools import cycle, islice
from typing import TypeVar

import numpy as np

from shaderc_tool.compiler.compilation import Compilation
from shaderc_tool.data import host
from shaderc_tool.data.format import HostArray, formats_of
from shaderc_tool.diagnostics.errors import LimitError
from shaderc_tool.plan.commands import map_shaders
from shaderc_tool.plan.limit_check import violations
from shaderc_tool.plan.parameters import Parameter
from shaderc_tool.plan.plan import Plan
from shaderc_tool.plan.shader import Shader

# The value of each integer that a size depends on: "W", or "size[1]" for a part of a vector.
Sizes = Mapping[str, int]
T = TypeVar("T")

# Each row gives one set of sizes, a number to each parameter in turn: a single cell, less than a
# tile or a group, and many groups with a remainder.
_ODD_SIZES = ((1,), (7, 5, 3), (19, 37, 11), (4099, 67, 3))
_MOST_STEPS = 12


def tuned_sizes(compilation: Compilation) -> Sizes:
    names = compilation.tuning_key().sizes
    sizes: dict[str, object] = {}
    for param in compilation.params:
        if param.name in names and isinstance(param.value, tuple):
            sizes |= {f"{param.name}[{at}]": part for at, part in enumerate(param.value)}
        elif param.name in names:
            sizes[param.name] = param.value
    return {name: value for name, value in sizes.items() if type(value) is int}


def describe_sizes(sizes: Sizes) -> str:
    return ", ".join(f"{name}={size}" for name, size in sizes.items())


def find_valid(tuned: Sizes, attempt: Callable[[Sizes], T | None]) -> Iterator[T]:
    """What `attempt` makes of small and odd sizes. It gives None where the file is not valid."""
    for row in _ODD_SIZES:
        # The cap keeps a file with many sizes from growing far past what was tuned.
        odd = {name: min(size, max(tuned[name] | 1, 3)) for name, size in zip(tuned, cycle(row))}
        if found := attempt(odd) or _shrink_one_by_one(tuned, odd, attempt):
            yield found


def _shrink_one_by_one(tuned: Sizes, odd: Sizes, attempt: Callable[[Sizes], T | None]) -> T | None:
    """For a file that needs multiples of some step. That step must divide the tuned size."""
    sizes, found = dict(tuned), None
    for name, factor in odd.items():
        steps = (step for step in range(1, tuned[name] // factor + 1) if tuned[name] % step == 0)
        for step in islice(steps, _MOST_STEPS):
            if result := attempt(sizes | {name: factor * step}):
                sizes[name], found = factor * step, result
                break
    return found


def resized(plan: Plan, sizes: Sizes) -> Plan:
    """The same shaders, with other values in their uniforms."""

    def changed(param: Parameter) -> Parameter:
        if not isinstance(param.value, tuple):
            return param._replace(value=sizes.get(param.name, param.value))
        parts = (sizes.get(f"{param.name}[{at}]", part) for at, part in enumerate(param.value))
        return param._replace(value=tuple(parts))

    params = tuple(map(changed, plan.params))
    uniforms = {each.symbol: each for each in (param.packed for param in params)}

    def with_values(shader: Shader) -> Shader:
        return replace(shader, uniforms=tuple(uniforms.get(u.symbol, u) for u in shader.uniforms))

    plan = replace(plan, params=params, steps=map_shaders(plan.steps, with_values))
    LimitError.raise_for(violations(plan.demands, plan.values))
    return plan


def inputs_for(plan: Plan, given: Mapping[str, HostArray]) -> dict[str, HostArray]:
    """The given inputs where they fit the plan's sizes, and stand-ins elsewhere."""
    formats = formats_of(plan)
    objects = [
        resource.object for resource in plan.resources if resource.object.role in host.INPUT_ROLES
    ]
    kept = {}
    for object_ in objects:
        array, shape = given.get(object_.name), formats[object_.name].shape
        if array is not None and array.shape == shape:
            kept[object_.name] = array
        elif array is not None and object_.element.type.is_integer:
            # These may be indices or counts, which random numbers would make meaningless.
            kept[object_.name] = _cropped_or_repeated(array, shape)
    return kept | host.random_inputs([o for o in objects if o.name not in kept], formats)


def _cropped_or_repeated(array: HostArray, shape: tuple[int, ...]) -> HostArray:
    axes = (np.arange(new) % old for new, old in zip(shape, array.shape, strict=True))
    return array[np.ix_(*axes)]
