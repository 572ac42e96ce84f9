"""Gives each kernel the functions and globals that it reaches, and checks it as a whole."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from graphlib import CycleError, TopologicalSorter

from shaderc_tool.analysis.effects import callees, prune
from shaderc_tool.diagnostics.errors import CompileError, Diagnostic
from shaderc_tool.front.constancy import is_constant
from shaderc_tool.front.initialisation import unwritten_reads
from shaderc_tool.front.sequence import Sequencer
from shaderc_tool.front.unset_locals import with_locals_set
from shaderc_tool.ir import build
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.intrinsics import GROUP_VARIABLES, ITERATION, is_subgroup_name
from shaderc_tool.ir.walk import symbols, walk


def link(module: n.Module, *, is_kernel_file: bool) -> n.Module:
    """A plain shader is only checked, so its code stays as it is."""
    functions = _callees_first(module)
    sequencer = Sequencer(functions)
    errors: list[Diagnostic] = []

    def defined(body: n.Body, parameters: tuple[n.Symbol, ...] = ()) -> n.Body:
        return with_locals_set(sequencer.body(body), parameters, errors) if is_kernel_file else body

    def linked(kernel: n.Kernel) -> n.Kernel:
        kernel = _link(kernel, module)
        return replace(kernel, body=defined(kernel.body))

    functions = tuple(replace(f, body=defined(f.body, f.parameters)) for f in functions)
    module = module._replace(functions=functions)
    stages = tuple(s._replace(kernels=tuple(map(linked, s.kernels))) for s in module.stages)
    errors += [
        error
        for stage in stages
        for kernel in stage.kernels
        for error in _check(kernel, in_repeat=stage.repeat is not None)
    ]
    CompileError.raise_for([*errors, *unwritten_reads(stages)])
    return module._replace(stages=stages, globals=tuple(map(_as_global, module.globals)))


def _callees_first(module: n.Module) -> tuple[n.Function, ...]:
    defined = {function.symbol: function for function in module.functions}
    CompileError.raise_for(
        Diagnostic(f"'{node.name}' is declared but never defined", node.span, "give it a body")
        for node in walk(*module.globals, *module.functions, *module.kernels)
        if isinstance(node, n.Call) and not set(node.callees) <= defined.keys()
    )
    graph = {symbol: callees(function) for symbol, function in defined.items()}
    try:
        return tuple(defined[symbol] for symbol in TopologicalSorter(graph).static_order())
    except CycleError as error:
        symbol = error.args[1][0]
        message = f"'{symbol.name}' calls itself, and GLSL has no recursion"
        raise CompileError(message, symbol.span, "use a loop") from None


def _as_global(declaration: n.Declare) -> n.Declare:
    """GLSL ES initialises globals only with constants, so others are assigned in the kernel."""
    value, symbol = declaration.value, declaration.symbol
    if value is None or "const" in symbol.qualifiers or is_constant(value):
        return declaration
    return replace(declaration, value=None)


def _link(kernel: n.Kernel, module: n.Module) -> n.Kernel:
    kernel = replace(kernel, globals=module.globals, functions=module.functions)
    for declaration in reversed(module.globals):
        deferred = _as_global(declaration) is not declaration
        if declaration.value and deferred and declaration in prune(kernel).globals:
            first = build.assign(declaration.symbol, declaration.value, span=declaration.span)
            kernel = replace(kernel, body=(n.Evaluate(first), *kernel.body))
    kernel = prune(kernel)
    return replace(
        kernel,
        globals=tuple(map(_as_global, kernel.globals)),
        whole_groups=any(isinstance(node, n.Call) for node, _ in _group_features(kernel)),
    )


def _group_features(kernel: n.Kernel) -> Iterator[tuple[n.Node, str]]:
    """Where the kernel's meaning depends on its work group."""
    for node in walk(*kernel.body, *kernel.functions, *kernel.globals):
        match node:
            case n.Call(name, callees=()) if name == "barrier" or is_subgroup_name(name):
                yield node, f"{name}()"
            case n.Name(symbol) if symbol.kind is n.Kind.SHARED:
                yield node, f"the shared variable '{symbol.name}'"
            case n.Name(symbol) if symbol.kind is n.Kind.BUILTIN and (
                symbol in GROUP_VARIABLES or is_subgroup_name(symbol.name)
            ):
                yield node, symbol.name


def _check(kernel: n.Kernel, in_repeat: bool) -> Iterator[Diagnostic]:
    if kernel.workgroup is None and (first := next(_group_features(kernel), None)):
        node, feature = first
        yield Diagnostic(
            f"kernel '{kernel.name}' uses {feature}, so it must fix its work group",
            node.span,
            f"write `kernel {kernel.name}[…] workgroup(64) {{`, with the size that it assumes",
        )
    if not in_repeat and (name := symbols(kernel).get(ITERATION)):
        message = f"kernel '{kernel.name}' is outside `repeat`, so it has no iteration"
        yield Diagnostic(message, name.span)
