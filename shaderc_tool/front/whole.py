"""Collects a kernel file and all the files that it calls into one module."""

from __future__ import annotations

from collections.abc import Mapping
from itertools import count

from shaderc_tool.diagnostics.errors import CompileError, Diagnostic
from shaderc_tool.diagnostics.source import Span
from shaderc_tool.front.fills import Fill, without_idle_fills
from shaderc_tool.front.link import link
from shaderc_tool.front.options import AS_WRITTEN, FrontOptions
from shaderc_tool.front.stages import Stages
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.types import Struct


class Whole:
    def __init__(self, tuned: Mapping[str, int], options: FrontOptions = AS_WRITTEN) -> None:
        self.tuned, self.options = tuned, options
        self.extensions: dict[str, Span] = {}
        self.structs: dict[Struct, None] = {}
        self.params: list[n.Param] = []
        self.tunables: dict[str, tuple[int, ...]] = {}
        # The module's name for a callee's `tune` constant, which has one value for all its calls.
        self.tune_names: dict[tuple[object, str], str] = {}
        self.objects: list[n.Object] = []
        self.globals: list[n.Declare] = []
        self.functions: dict[n.Symbol, n.Function] = {}
        self.stages = Stages()
        self.fills: dict[str, Fill] = {}  # by their kernels' names
        self.size_checks: list[n.SizeCheck] = []
        self.identifiers: set[str] = set()
        self.errors: list[Diagnostic] = []
        self.es_errors: list[Diagnostic] = []
        self.labels: set[str] = set()  # with the main file's kernels, in lower case

    def label_for_call(self, callee: str) -> str:
        """`blur`, then `blur2`, and so on. They go into file names, so case tells none apart."""
        label = next(
            label
            for label in (f"{callee}{number if number > 1 else ''}" for number in count(1))
            if label.lower() not in self.labels
        )
        self.labels.add(label.lower())
        self.identifiers.add(label)
        return label

    def new_name(self, wish: str) -> str:
        """For what a callee keeps to itself, and yet the host has to name."""
        while wish in self.identifiers:
            wish += "x"
        self.identifiers.add(wish)
        return wish

    def module(self, *, is_kernel_file: bool) -> n.Module:
        CompileError.raise_for(self.errors)
        module = n.Module(
            tuple(self.extensions.items()),
            tuple(self.structs),
            tuple(self.params),
            self.tunables,
            tuple(self.objects),
            tuple(self.globals),
            tuple(self.functions.values()),
            self.stages.finished(),
            frozenset(self.identifiers),
            tuple(self.es_errors),
            tuple(self.size_checks),
        )
        module = link(module, is_kernel_file=is_kernel_file)
        if not self.fills:
            return module
        return module._replace(stages=without_idle_fills(module.stages, self.fills, module.objects))
