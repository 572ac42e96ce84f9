"""A plan whose shaders the driver has compiled, and the values that their uniforms hold."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from shaderc_tool.compiler import values
from shaderc_tool.diagnostics.errors import DataError, LimitError
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.constants import Value
from shaderc_tool.ir.walk import symbols
from shaderc_tool.plan.commands import repeats_of
from shaderc_tool.plan.limit_check import violations
from shaderc_tool.plan.plan import Plan
from shaderc_tool.plan.shader import Shader
from shaderc_tool.runtime.driver import Call, Executable
from shaderc_tool.runtime.stream import Stream


class LoadedPlan:
    def __init__(self, stream: Stream, plan: Plan) -> None:
        self.stream = stream
        self.plan = plan
        self.values = plan.values
        self.version = object()  # a new one whenever a uniform changes
        self.executables: dict[Shader, Executable] = {}
        self._by_source: dict[str, Executable] = {}  # equal calls share one
        self._overridden: set[n.Symbol] = set()
        self._params = {param.name: param for param in plan.params}
        self._sizing = symbols(*(size for resource in plan.resources for size in resource.size))
        counts = [count for shader in plan for count in shader.groups]
        self._counting = symbols(*counts, *(repeat.rounds for repeat in repeats_of(plan.steps)))
        self._frees: list[Call] = []
        for shader in plan:
            self.build(shader)

    def build(self, shader: Shader) -> None:
        """Has the driver compile one of the plan's shaders, or another schedule of one."""
        self.stream.collect()
        if shader.source not in self._by_source:
            executable = self._by_source[shader.source] = self.stream.driver.build(shader)
            self._frees.append(self.stream.free_later(self, executable))
            for param in shader.uniforms:
                executable.set(param, param.value)
        self.executables[shader] = self._by_source[shader.source]

    def override(self, given: Mapping[str, Any]) -> list[Value]:
        """Sets these uniforms, and gives the others their own values back.

        Returns the values that the counts of groups and rounds depend on.
        """
        given = values.by_parameter(given)
        values.check_names(given, list(self._params))
        changes = {p.symbol: p.value for p in self.plan.params if p.symbol in self._overridden}
        for name, value in given.items():
            symbol, own, inlined, _ = self._params[name]
            changes[symbol] = values.convert(symbol, value, own)
            if (inlined or symbol in self._sizing) and changes[symbol] != own:
                message = f"'{name}' is baked into the prepared program, as {own}"
                raise DataError(
                    message, symbol.span, "prepare the program again with the new value"
                )
        if changes.keys() & self._counting:
            LimitError.raise_for(violations(self.plan.demands, self.values | changes))
        if changes:
            self.values |= changes
            self.version = object()
            self._overridden = {self._params[name].symbol for name in given}
            changed = (self._params[s.name]._replace(value=v).packed for s, v in changes.items())
            uniforms = {param.symbol: param.value for param in changed}
            for shader, executable in self.executables.items():
                for param in shader.uniforms:
                    if param.symbol in uniforms:
                        executable.set(param, uniforms[param.symbol])
        return [self.values.get(symbol) for symbol in self._counting]

    def release(self) -> None:
        self.executables, self._by_source = {}, {}
        for free in self._frees:
            free()
        self.stream.collect_if_open()
