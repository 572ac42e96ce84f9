"""One compilation, from a loaded file to a plan."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from itertools import islice, product

from shaderc_tool.back import reserved
from shaderc_tool.back.bounds import violations
from shaderc_tool.back.glsl import write_glsl
from shaderc_tool.back.namer import Namer
from shaderc_tool.back.plan import Bound, Layout, Parameter, Plan, Shader, Step
from shaderc_tool.back.targets import TARGETS
from shaderc_tool.back.unit import Context
from shaderc_tool.compiler import fit, values
from shaderc_tool.compiler.options import Options
from shaderc_tool.compiler.schedule import group_for
from shaderc_tool.compiler.storage import StorageChooser
from shaderc_tool.devices.profile import Profile
from shaderc_tool.devices.workgroups import workgroups
from shaderc_tool.front.program import Program
from shaderc_tool.passes import loop_budget
from shaderc_tool.passes.entry import add_entry, group_counts
from shaderc_tool.passes.specialise import formula, specialise, tame_subscripts, with_workload
from shaderc_tool.syntax import build
from shaderc_tool.syntax import nodes as n
from shaderc_tool.syntax.builtins import ITERATION
from shaderc_tool.syntax.constants import evaluate
from shaderc_tool.syntax.diagnostics import DataError, LimitError
from shaderc_tool.syntax.effects import effects_of

_NOMINAL_SIZE = 1024  # of an axis whose parameter has no value yet
_MOST_TUNE_COMBINATIONS = 256


def predefined_macros(target: str, profile: Profile) -> dict[str, str]:
    extensions = (name for name in profile.extensions if name.isidentifier() and name.isascii())
    return TARGETS[target].macros | {name: "1" for name in extensions if name.startswith("GL_")}


class Compilation:
    def __init__(
        self,
        program: Program,
        options: Options,
        profile: Profile,
        given: values.Given,
        *,
        for_run: bool = False,
        has_loop_budget: Callable[[], bool] = bool,
    ) -> None:
        self.program = program
        self.options = options
        self.profile = profile
        self.given = given
        self.for_run = for_run
        self.has_loop_budget = has_loop_budget
        self.target = TARGETS[options.target]
        self.macros = predefined_macros(options.target, profile)
        module = program.module(self.macros)
        known = [*(param.symbol.name for param in module.params), *module.tunables]
        values.check_names(given, known)
        values.check_names(() if isinstance(options.inline, bool) else options.inline, known)

    def identity(self) -> tuple[object, values.Given]:
        """What decides the shaders, and the given values that do not."""
        module = self.program.module(self.macros)
        params = self._params(module)
        baked = repr(
            [(p.name, p.value) for p in params if p.inlined] + [values.pinned(module, self.given)]
        )
        uniforms = {param.name: param.value for param in params if not param.inlined}
        return (self.program, self.options, baked), uniforms

    def plan(self) -> Plan:
        """With the first values of the `tune` constants that fit the device."""
        module = self.program.module(self.macros)
        choices = module.tunables | {k: (v,) for k, v in values.pinned(module, self.given).items()}
        failures = []
        for picked in islice(product(*choices.values()), _MOST_TUNE_COMBINATIONS):
            try:
                return self._plan(dict(zip(choices, picked, strict=True)))
            except LimitError as error:
                failures.append(error)
        raise failures[0]

    def _plan(self, tuned: dict[str, int]) -> Plan:
        module = self.program.module(self.macros, tuned)
        params = self._params(module)
        current = {param.symbol: param.value for param in params}
        inlined = {param.symbol: param.value for param in params if param.inlined}
        chooser = StorageChooser(self.options, self.profile, current, inlined, self.for_run)
        layouts = chooser.layouts(module, {})
        bounds = [b for layout in layouts.values() for b in fit.object_bounds(layout, self.profile)]
        context = self._context(module, params, layouts)
        steps = []
        for kernels, count in module.stages:
            repeat = count and formula(count, inlined)
            bounds += [fit.repeat_bound(repeat)] if repeat else []
            shaders = []
            for kernel in kernels:
                kernel = specialise(kernel, inlined)
                grid = [
                    evaluate(size, current | {ITERATION: 0}) for size in build.padded(kernel.grid)
                ]
                kernel = self._scheduled(
                    kernel, [_NOMINAL_SIZE if s is None else max(s, 1) for s in grid]
                )
                shader, needs = self._emit(kernel, context)
                shaders.append(shader)
                bounds += [bound._replace(rounds=repeat) for bound in needs]
            steps.append(Step(tuple(shaders), repeat))
        LimitError.raise_for(violations(bounds, current))
        return Plan(
            self.program.name,
            self.target,
            self.profile,
            params,
            tuned,
            tuple(layouts.values()),
            tuple(steps),
            tuple(bounds),
            full_barriers=not self.options.optimize,
            explanation=(),
            warnings=(*self.program.warnings(self.macros), *self.profile.warnings()),
        )

    def _params(self, module: n.Module) -> tuple[Parameter, ...]:
        namer = Namer(module.identifiers, reserved.in_glsl)
        params = []
        for symbol, default in module.params:
            name, inline = symbol.name, self.options.inline
            value = default and evaluate(default)
            if name in self.given:
                value = values.convert(symbol, self.given[name])
            inlined = inline if isinstance(inline, bool) else name in inline
            if value is None and (inlined or self.for_run):
                message = f"the parameter '{name}' has no default, so it needs a value"
                raise DataError(message, symbol.span, f"set it with -p {name}=VALUE")
            params.append(
                Parameter(symbol, value, inlined, namer.global_(symbol, name, is_users=True))
            )
        return tuple(params)

    def _context(
        self, module: n.Module, params: tuple[Parameter, ...], layouts: dict[n.Object, Layout]
    ) -> Context:
        flag = loop_budget.FLAG
        return Context(
            self.program.name,
            module,
            self.target,
            self.profile,
            self.options.mediump,
            (*params, Parameter(ITERATION, 0, False, ITERATION.name)),
            layouts | {flag: Layout(flag, "buffer", flag.element, flag.size)},
        )

    def _scheduled(self, kernel: n.Kernel, grid: list[int]) -> n.Kernel:
        if kernel.workgroup:
            return kernel
        if self.options.optimize:
            return replace(kernel, workgroup=group_for(grid, self.profile))
        return replace(kernel, workgroup=workgroups(grid, "default", self.profile)[0])

    def _emit(self, kernel: n.Kernel, context: Context) -> tuple[Shader, list[Bound]]:
        max_count = self.profile.limit("max_group_count_x")
        groups = tuple(formula(count, {}) for count in group_counts(kernel, max_count))
        kernel = tame_subscripts(kernel)
        if effects_of(kernel).loops and self.has_loop_budget():
            kernel = loop_budget.watch_loop_budget(kernel)
        shader = write_glsl(add_entry(kernel, max_count), groups, context)
        return shader, list(fit.shader_bounds(kernel, shader, context))

    def as_written(self, tuned: dict[str, int]) -> list[Shader]:
        """All of the user's code, changed as little as can be, for glslang to find faults in.

        The real shaders leave out what is unused, and their errors would name generated code.
        """
        module = self.program.module(self.macros, tuned)
        layouts = {o: Layout(o, "buffer", o.element, o.size, unpacked=True) for o in module.objects}
        context = self._context(module, self._params(module), layouts)
        used = {part for k in module.kernels for part in (*k.functions, *k.globals)}
        kernels = module.kernels
        if not used.issuperset((*module.functions, *module.globals)):
            widest = max(kernels, key=lambda kernel: kernel.workgroup or ())
            kernels.append(
                replace(widest, globals=module.globals, functions=module.functions, body=())
            )
        return [
            write_glsl(
                add_entry(with_workload(replace(k, workgroup=k.workgroup or (1, 1, 1))), 2**31),
                (),
                context,
            )
            for k in kernels
        ]
