"""Lowers a file, gives each kernel the functions and globals that it reaches, and checks it."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import replace
from graphlib import CycleError, TopologicalSorter

from shaderc_tool.analysis.effects import effects_of, own_effects, without_unreached
from shaderc_tool.diagnostics.errors import CompileError, Diagnostic
from shaderc_tool.front.constancy import is_constant
from shaderc_tool.front.device_grids import with_grids_read
from shaderc_tool.front.lower import Lowering
from shaderc_tool.front.stages import name_is_needed
from shaderc_tool.front.unset_locals import with_locals_set
from shaderc_tool.front.unwritten_objects import unwritten_reads
from shaderc_tool.ir import build
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.constants import evaluate
from shaderc_tool.ir.intrinsics import GROUP_VARIABLES, INNERMOST, is_subgroup_name
from shaderc_tool.ir.stages import Stages, map_kernels, repeats_in
from shaderc_tool.ir.walk import substitute, symbols, walk


def link(module: n.Module, *, is_kernel_file: bool) -> n.Module:
    """A plain shader keeps GLSL's own meaning, in which an unset local is no error."""
    module = with_grids_read(module)
    lowering = Lowering()
    errors: list[Diagnostic] = []

    def defined(body: n.Body, parameters: tuple[n.Symbol, ...] = ()) -> n.Body:
        return with_locals_set(body, parameters, errors) if is_kernel_file else body

    functions = []
    for function in map(lowering.function, _callees_first(module)):
        body = defined(function.body, function.parameters)
        functions.append(function if body is function.body else replace(function, body=body))
    # GLSL ES initialises globals only with constants, so the kernel assigns the others.
    late = {
        d.symbol: lowering.body((build.store(d.symbol, d.value, span=d.span),))
        for d in module.globals
        if d.value and "const" not in d.symbol.qualifiers and not _is_known(d.value)
    }
    globals_ = tuple(replace(d, value=None) if d.symbol in late else d for d in module.globals)
    sizes = _bare_parameters(size for object_ in module.objects for size in object_.size)

    def linked(kernel: n.Kernel) -> n.Kernel:
        body = defined(lowering.body(kernel.body))
        touched = lowering.effects.of(*body).touches if late else set()
        for assignment in reversed(late.values()):
            if (effects := lowering.effects.of(*assignment)).writes & touched:
                body = assignment + body
                touched |= effects.touches
        kernel = without_unreached(
            replace(kernel, globals=globals_, functions=tuple(functions), body=body)
        )
        whole_groups = any(map(_needs_whole_groups, effects_of(kernel).names))
        return replace(
            kernel,
            fixes_group=kernel.workgroup is not None,
            whole_groups=whole_groups,
            was_flat=len(kernel.grid) == 1,
            sizes=sizes | _bare_parameters(kernel.grid),
        )

    stages = _with_innermost_counters(map_kernels(module.stages, linked), None)
    errors += [error for kernel in n.kernels_in(stages) for error in _check(kernel)]
    counters = {repeat.counter.name for repeat in repeats_in(stages)}
    errors += [name_is_needed(s.name, s.span) for s, _ in module.params if s.name in counters]
    CompileError.raise_for([*errors, *unwritten_reads(stages)])
    return module._replace(globals=globals_, functions=tuple(functions), stages=stages)


def _with_innermost_counters(stages: Iterable[n.Stage], counter: n.Symbol | None) -> Stages:
    """Functions are declared outside any `repeat`, so only now is their `$iteration$` known."""

    def changed(stage: n.Stage) -> n.Stage:
        if isinstance(stage, n.Repeat):
            return stage._replace(body=_with_innermost_counters(stage.body, stage.counter))
        if isinstance(stage, n.Kernel) and counter and INNERMOST in own_effects(stage).reads:
            return substitute(stage, {INNERMOST: build.expr(counter)})
        return stage

    return tuple(map(changed, stages))


def _is_known(value: n.Expr) -> bool:
    """glslang does not take all that GLSL calls constant, so we must be able to compute it too."""
    return is_constant(value) and evaluate(value) is not None


def _bare_parameters(sizes: Iterable[n.Expr]) -> frozenset[n.Symbol]:
    return frozenset(size.symbol for size in sizes if isinstance(size, n.Name))


def _needs_whole_groups(called: str) -> bool:
    return called == "barrier" or is_subgroup_name(called)


def _callees_first(module: n.Module) -> list[n.Function]:
    defined = {function.symbol: function for function in module.functions}
    code = (*module.globals, *module.functions, *module.kernels)
    if not own_effects(*code).callees <= defined.keys():
        CompileError.raise_for(
            Diagnostic(f"'{node.name}' is declared but never defined", node.span, "give it a body")
            for node in walk(*code)
            if isinstance(node, n.Call) and not set(node.callees) <= defined.keys()
        )
    # Sorted, since the order of a set would make the output differ from run to run.
    order = {symbol: position for position, symbol in enumerate(defined)}
    graph = {
        f.symbol: sorted(own_effects(f).callees, key=order.__getitem__) for f in module.functions
    }
    try:
        return [defined[symbol] for symbol in TopologicalSorter(graph).static_order()]
    except CycleError as error:
        symbol = error.args[1][0]
        message = f"'{symbol.name}' calls itself, and GLSL has no recursion"
        raise CompileError(message, symbol.span, "use a loop") from None


def _group_feature(node: n.Node) -> str | None:
    """What it is called, if its meaning depends on the work group."""
    match node:
        case n.Call(name, callees=()) if _needs_whole_groups(name):
            return f"{name}()"
        case n.Name(symbol) if symbol.kind is n.Kind.SHARED:
            return f"the shared variable '{symbol.name}'"
        case n.Name(symbol) if symbol.kind is n.Kind.BUILTIN:
            if symbol in GROUP_VARIABLES or is_subgroup_name(symbol.name):
                return symbol.name
    return None


def _check(kernel: n.Kernel) -> Iterator[Diagnostic]:
    variables = [place for place in own_effects(kernel).touches if isinstance(place, n.Symbol)]
    uses_group = kernel.whole_groups or any(_group_feature(build.expr(v)) for v in variables)
    if uses_group and not kernel.fixes_group:
        node = next(filter(_group_feature, walk(*kernel.body, *kernel.functions, *kernel.globals)))
        yield Diagnostic(
            f"kernel '{kernel.name}' uses {_group_feature(node)}, so it must fix its work group",
            node.span,
            f"write `kernel {kernel.name}[…] workgroup(64) {{`, with the size that it assumes",
        )
    if INNERMOST in variables:
        message = f"kernel '{kernel.name}' is outside `repeat`, so it has no iteration"
        yield Diagnostic(message, symbols(kernel)[INNERMOST].span)
