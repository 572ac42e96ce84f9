"""One compilation, from a loaded file to a plan."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any

from shaderc_tool.compiler import tuning_file, values
from shaderc_tool.compiler.lints import lint
from shaderc_tool.compiler.options import Options
from shaderc_tool.compiler.tune_defaults import lean_values_first, plan_with_first_fitting_values
from shaderc_tool.compiler.variant import Environment, LiveDevice, Variant
from shaderc_tool.devices.profile import Profile
from shaderc_tool.diagnostics.errors import (
    CompileError,
    DataError,
    Diagnostic,
    LimitError,
    suggestion,
)
from shaderc_tool.front import messages
from shaderc_tool.front.program import Program
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.constants import evaluate
from shaderc_tool.ir.namer import Namer
from shaderc_tool.ir.stages import at_bound
from shaderc_tool.ir.walk import symbols
from shaderc_tool.passes.schedule import Schedule
from shaderc_tool.plan.parameters import Parameter, json_value
from shaderc_tool.plan.plan import Plan
from shaderc_tool.targets.glsl import reserved
from shaderc_tool.targets.registry import TARGETS


def predefined_macros(target: str, profile: Profile) -> dict[str, str]:
    extensions = TARGETS[target].extension_macros(profile.extensions)
    return TARGETS[target].macros | dict.fromkeys(extensions, "1")


def _check_saved_temps(module: n.Module, names: Collection[str]) -> None:
    temps = [each.name for each in module.objects if each.role == "temp" or each.is_saved_temp]
    for name in sorted(set(names).difference(temps)):
        listed = f"choose from {', '.join(temps)}" if temps else None
        raise DataError(f"there is no `temp` '{name}'", fix=suggestion(name, temps, listed))


class Compilation:
    def __init__(
        self,
        program: Program,
        options: Options,
        profile: Profile,
        given: values.Given,
        live: LiveDevice | None = None,
    ) -> None:
        self.program = program
        self.options = options
        self.given = given = values.by_parameter(given)
        self.profile = profile
        self.live = live
        self.macros = predefined_macros(options.target, profile)
        self.module = module = program.module(self.macros, None, options.front)
        known = [*(param.symbol.name for param in module.params), *module.tunables]
        values.check_names(given, known)
        values.check_names(() if isinstance(options.inline, bool) else options.inline, known)
        _check_saved_temps(module, options.temps)
        self.pinned = values.pinned(module, given)
        self.params = self._params(module)
        self._dump = None
        if options.dump_ir:
            from shaderc_tool.analysis.dump import PassLog

            self._dump = PassLog()
        observer = self._dump.add if self._dump else None
        self._environment = Environment(program.name, options, profile, live, observer)
        self._variants: dict[object, Variant] = {}

    def _module(self, tuned: Mapping[str, int]) -> n.Module:
        is_default = all(
            self.module.tunables.get(name, (value,))[0] == value for name, value in tuned.items()
        )
        return (
            self.module
            if is_default
            else self.program.module(self.macros, tuned, self.options.front)
        )

    def _params(self, module: n.Module) -> tuple[Parameter, ...]:
        namer = Namer(module.identifiers, reserved.in_glsl)
        params = []
        for symbol, default in module.params:
            name, inline = symbol.name, self.options.inline
            value = default and evaluate(default)
            if name in self.given:
                value = values.convert(symbol, self.given[name], value)
            inlined = inline if isinstance(inline, bool) else name in inline
            if value is None and (inlined or self.live):
                message = f"the parameter '{name}' has no default, so it needs a value"
                raise DataError(message, symbol.span, f"set it with -p {name}=VALUE")
            uniform = namer.global_(symbol, name, is_users=True)
            params.append(Parameter(symbol, value, inlined, uniform))
        return tuple(params)

    def _params_of(self, module: n.Module) -> tuple[Parameter, ...]:
        """Each set of `tune` values has its own module, with its own symbols."""
        return self.params if module is self.module else self._params(module)

    def with_options(self, **changes: Any) -> Compilation:
        options = self.options._replace(**changes)
        return Compilation(self.program, options, self.profile, self.given, self.live)

    def identity(self) -> tuple[object, values.Given]:
        """What decides the shaders, and the values of the parameters that do not."""
        baked = repr([(p.name, p.value) for p in self.params if p.inlined] + [self.pinned])
        uniforms = {param.name: param.value for param in self.params if not param.inlined}
        return (self.program, self.options, baked, repr(self._stored[0])), uniforms

    def tuning_key(self) -> tuning_file.Key:
        module, options = self.module, self.options._asdict() | {"defines": self.program.defines}
        sizes = [size for part in module.objects for size in part.size]
        sizes += [at_bound(size, kernel) for kernel in module.kernels for size in kernel.grid]
        sizing = symbols(*sizes)
        return tuning_file.Key(
            self.profile.renderer,
            {
                k: options[k]
                for k in ("target", "storage", "samplers", "half", "mediump", "defines")
                if options[k]
            },
            {p.name: json_value(p) for p in self.params if p.symbol in sizing} | self.pinned,
            tuning_file.source_hash(self.program.tokens(self.macros)),
        )

    @cached_property
    def _stored(self) -> tuple[Schedule | None, Diagnostic | None]:
        path = self.program.tuning_path
        if not (path and self.options.optimize and self.profile.renderer and path.exists()):
            return None, None
        return tuning_file.TuningFile(path).find(self.tuning_key())

    def tune_choices(self) -> dict[str, tuple[int, ...]]:
        return self.module.tunables | {name: (value,) for name, value in self.pinned.items()}

    def variant(self, schedule: Schedule) -> Variant:
        """A schedule for a kernel that would be recomputed inside another keeps the two apart."""
        usual = self._variant(schedule._replace(kernels={}))
        return usual if schedule.kernels.keys() <= usual.kernels.keys() else self._variant(schedule)

    def _variant(self, schedule: Schedule) -> Variant:
        settings = (frozenset(part.items()) for part in (schedule.tuned, schedule.temps))
        key = *settings, frozenset(schedule.kernels)
        if key not in self._variants:
            module = self._module(schedule.tuned)
            params = self._params_of(module)
            self._variants[key] = Variant(self._environment, module, params, schedule)
        return self._variants[key]

    def _plan_by(self, schedule: Schedule) -> Plan:
        if not self.options.is_instrumented:
            return self.variant(schedule).plan(schedule.kernels)
        from shaderc_tool.compiler.instrumentation import instrumented_plan

        return instrumented_plan(self._environment, self.variant(schedule), schedule)

    def lints(self, tuned: Mapping[str, int], *, thorough: bool) -> list[Diagnostic]:
        module = self._module(tuned)
        if thorough and not module.identifiers.isdisjoint(messages.NAMES):
            # What only `printf` or `assert` reads is used, and may be out of range too.
            with_messages = self.options.front._replace(keeps_messages=True)
            module = self.program.module(self.macros, tuned, with_messages)
        params = self._params_of(module)
        current = {param.symbol: param.value for param in params}
        inlined = {param.symbol: param.value for param in params if param.inlined}
        found = lint(module, current, inlined, self.options, self.profile, thorough=thorough)
        if missing := TARGETS[self.options.target].missing_on(self.profile):
            found.insert(0, missing if thorough else missing._replace(severity="warning"))
        return found

    def plan(self, schedule: Schedule | None = None) -> Plan:
        """By the schedule, else the tuning file's. Open `tune` constants take what fits first."""
        warnings = [*self.program.warnings(self.macros), *self.profile.warnings()]
        stored, staleness = (None, None) if schedule else self._stored
        if stored:
            try:
                plan = self.plan(stored)
                explanation = (f"tuned by {self.program.tuning_path}", *plan.explanation)
                return replace(plan, explanation=explanation, is_tuned=True)
            except LimitError:
                message = (
                    f"'{self.program.tuning_path}' is not used: it exceeds this profile's limits"
                )
                staleness = Diagnostic(message, severity="warning")
        schedule = schedule or Schedule()
        given = self.tune_choices()
        given |= {name: (value,) for name, value in schedule.tuned.items() if name in given}
        choices = lean_values_first(given, lambda tuned: self._module(tuned).kernels, self.profile)
        plan = plan_with_first_fitting_values(
            choices, lambda tuned: self._plan_by(schedule._replace(tuned=tuned))
        )
        CompileError.raise_for(found := self.lints(plan.tuned, thorough=False))
        warnings += [*found, *filter(None, [staleness])]
        return replace(plan, warnings=tuple(warnings), dump=str(self._dump or ""))
