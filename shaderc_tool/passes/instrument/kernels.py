"""Applies the checks to each kernel of a file.

Each kernel is followed by those that end its dispatch's claims on cells, and the last by those that
look for cells which were missed.
"""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from math import prod
from typing import Any

from shaderc_tool.analysis.effects import effects_of, without_unreached
from shaderc_tool.front.lower import Lowering
from shaderc_tool.ir import build
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.constants import zero
from shaderc_tool.ir.intrinsics import GID, GROUP_COUNT, GROUP_ID, GROUP_SIZE, LOCAL_ID, LOCAL_INDEX
from shaderc_tool.ir.stages import map_kernels, map_stages
from shaderc_tool.ir.types import INT, IVEC3, VOID
from shaderc_tool.ir.walk import rewrite
from shaderc_tool.passes.instrument.accesses import check_accesses
from shaderc_tool.passes.instrument.appends import Coverage
from shaderc_tool.passes.instrument.checks import Checks, followed_between_barriers
from shaderc_tool.passes.instrument.operations import check_operations
from shaderc_tool.passes.instrument.shared_cells import SharedCells
from shaderc_tool.passes.instrument.shared_memory import mark_shared_memory
from shaderc_tool.passes.instrument.tallies import Tallies
from shaderc_tool.passes.instrument.unset_reads import check_unset_reads
from shaderc_tool.passes.legalise.fields import by_components
from shaderc_tool.passes.legalise.whole_cells import with_whole_cells


def instrument(
    module: n.Module,
    by_field: Collection[n.Object],
    appended: Mapping[n.Object, Coverage],
    *,
    as_written: bool,
) -> tuple[n.Module, Checks]:
    """The components of the objects `by_field` are followed one by one, as are records' words.

    Unless the kernels are `as_written`, undefined values are no faults, since a schedule computes
    some ahead that it never uses. And an invocation reports only its last fault of each kind, as
    it ends: a tile has hundreds of accesses, and a driver takes minutes to compile a report into
    each.
    """
    by_field = [object_ for object_ in by_field if not object_.element.record]
    whole = [o for o in module.objects if o not in by_field and not o.element.record]

    def as_loads_and_stores(kernel: n.Kernel) -> n.Kernel:
        return by_components(with_whole_cells(_as_if_written(kernel), whole), by_field)

    module = module._replace(stages=map_kernels(module.stages, as_loads_and_stores))
    checks = Checks(module, by_field, reports_last=not as_written)

    def with_followers(stage: n.Stage) -> Iterator[n.Stage]:
        if isinstance(stage, n.Kernel):
            yield _instrumented(stage, checks, as_written)
            written = effects_of(stage).writes
            followers = [checks.kernel("settle", of=o) for o in module.objects if o in written]
            if followed_between_barriers(stage):
                followers.append(checks.kernel("forget"))
            yield from (replace(k, name=f"{k.name}_{stage.name}") for k in followers if k)
        else:
            yield stage
        if isinstance(stage, n.Swap):
            yield n.Swap(checks.writers(stage.first), checks.writers(stage.second))

    checked = list(map_stages(module.stages, with_followers))
    for object_ in module.objects:
        search = checks.kernel("gap" if object_ in appended else "missed", of=object_)
        if search and appended.get(object_) is not Coverage.ANY and not object_.is_saved_temp:
            checked.append(search)
    return checks.added_to(module._replace(stages=tuple(checked))), checks


def _as_if_written(kernel: n.Kernel) -> n.Kernel:
    """Without the forms that only passes make, and with a place in the file for each access."""

    def cells_of(wide: n.Access) -> list[n.Access]:
        """Those of the object that one cell of a wider view covers."""
        object_ = wide.object.declared
        count = wide.object.element.components // object_.element.components
        first = build.binary("*", wide.indices[0], count)
        return [build.access(object_, build.plus(first, i), span=wide.span) for i in range(count)]

    def change(node: Any) -> Any:
        match node:
            case n.For():
                return build.as_loop(node)
            case n.Assign(n.Construct(cells), value):  # the target was a wide cell
                whole = build.temporary("cells", value)
                parts = (build.component(whole.symbol, i) for i in range(len(cells)))
                return whole, *map(build.store, cells, parts)
            case n.Access(object_, _, only_if):
                access = replace(node, only_if=None, span=node.span or kernel.span)
                cell = build.construct(node.type, *cells_of(access)) if object_.view_of else access
                return build.select(only_if, cell, zero(node.type)) if only_if else cell
        return node

    return rewrite(kernel, change)


def _instrumented(original: n.Kernel, checks: Checks, as_written: bool) -> n.Kernel:
    def lowered(kernel: n.Kernel) -> n.Kernel:
        """A check has effects where the code that it checks had none."""
        lowering = Lowering(checks.functions)
        functions = tuple(map(lowering.function, kernel.functions))
        return replace(kernel, functions=functions, body=lowering.body(kernel.body))

    tallies, shared = Tallies(original, checks), SharedCells(original, checks)
    kernel = check_operations(original, tallies) if as_written else original
    # This leaves each subscript in a variable, which the passes below may repeat.
    kernel = lowered(check_accesses(kernel, original, checks, as_written=as_written))
    if as_written and (followed := check_unset_reads(kernel, shared, tallies)) is not kernel:
        kernel = lowered(followed)
    if followed_between_barriers(original):
        kernel = lowered(mark_shared_memory(kernel, checks, shared))
    # As a function, the body has one exit, however many times it returns.
    main = n.Function(n.Symbol("checked_body", n.Kind.FUNCTION, VOID), (), kernel.body)
    calls = (
        _begin(original, checks),
        build.call(main.symbol),
        *tallies.reports(),
        checks.call("end"),
    )
    return without_unreached(
        replace(
            kernel,
            globals=(*checks.globals, *tallies.globals(), *kernel.globals),
            functions=(*checks.functions, *kernel.functions, main),
            body=tuple(map(n.Invoke, calls)),
        )
    )


def _begin(kernel: n.Kernel, checks: Checks) -> n.Call:
    """Says who is running. Where groups do not matter, each invocation is one of its own."""
    if not (kernel.whole_groups or followed_between_barriers(kernel)):
        grid = build.construct(IVEC3, *build.padded(kernel.grid))
        return checks.call("begin", GID, GID, grid, 0, 1)
    assert kernel.workgroup
    gid = build.binary("+", build.binary("*", GROUP_ID, GROUP_SIZE), LOCAL_ID)
    vectors = (build.construct(IVEC3, each) for each in (gid, GROUP_ID, GROUP_COUNT))
    lane = build.construct(INT, LOCAL_INDEX)
    return checks.call("begin", *vectors, lane, prod(kernel.workgroup))
