"""Grids that objects decide. A kernel of one invocation reads such a grid, just before its own.

    kernel step[min($count[0]$, N)] { … }
    →   kernel step.read.grid[1] { $step_grid[3] = clamp(min($count[0]$, N), 0, N)$; }
        kernel step[grid_x] { … }

Passes take `grid_x` for a parameter, so a schedule that is right for any uniform is right for it.
passes/legalise/device_grids.py then loads it, and has the first kernel count the groups as well.
"""

from __future__ import annotations

from dataclasses import replace

from shaderc_tool.front import constancy
from shaderc_tool.front.formulas import is_known_only_in_a_kernel
from shaderc_tool.front.scope import Scope
from shaderc_tool.ir import build
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.elements import ELEMENTS
from shaderc_tool.ir.stages import expand_kernels
from shaderc_tool.ir.types import INT, UINT
from shaderc_tool.ir.walk import is_same, walk

_INTEGERS = (INT, UINT)
_SIDES = tuple(n.Symbol(f"grid_{axis}", n.Kind.PARAM, INT) for axis in "xyz")
_GROUP_COUNTS = 3  # the cells before the sizes, in the layout of an indirect dispatch


def reads_objects(size: n.Expr) -> bool:
    return any(isinstance(node, n.Load) for node in walk(size))


def checked_size(scope: Scope, size: n.Expr) -> n.Expr:
    """Of a grid, if it reads an object."""
    size = constancy.without_constants(scope.spelled_out(size))
    if stray := next(filter(_is_out_of_place, walk(size)), None):
        return scope.error(
            "a grid may only read objects, parameters and counters, and call built-in functions",
            stray.span or size.span,
            "compute the size in an earlier kernel, and store it",
        )
    if size.type not in _INTEGERS:
        message = f"a grid's size must be an int or a uint, not a {size.type}"
        return scope.error(message, size.span, "convert it with int(…)")
    if not (bound := _bound_of(size)):
        read = next(node for node in walk(size) if isinstance(node, n.Access))
        return scope.error(
            f"a grid that reads '{read.object.name}' needs a bound, to check against the limits",
            read.span,
            "wrap it in min(…, N), where N is the most that it can be",
        )
    constancy.size(scope, bound, in_repeat=True)  # for its errors
    return size


def _is_out_of_place(node: n.Node) -> bool:
    return not isinstance(node, n.Access) and is_known_only_in_a_kernel(node)


def _bound_of(size: n.Expr) -> n.Expr | None:
    """A formula that it does not exceed, whatever the objects hold. Factors count as positive."""
    if size.type not in _INTEGERS:
        return None
    if not reads_objects(size):
        return build.convert(size, INT)
    match size:
        case n.Construct([only]):
            return _bound_of(only)
        case n.Call("min", arguments):
            bounds = [bound for bound in map(_bound_of, arguments) if bound]
            return build.builtin("min", *bounds) if len(bounds) == 2 else next(iter(bounds), None)
        case n.Call("clamp", [_, _, high]):
            return _bound_of(high)
        case n.Call("max", [first, second]) | n.Select(_, first, second):
            left, right = _bound_of(first), _bound_of(second)
            return left and right and build.builtin("max", left, right)
        case n.Binary(op, first, second) if op in ("+", "*") or (
            op in ("-", "/", "<<", ">>") and not reads_objects(second)
        ):
            left, right = _bound_of(first), _bound_of(second)
            return left and right and build.binary(op, left, right)
    return None


def with_grids_read(module: n.Module) -> n.Module:
    """Adds a kernel and a `temp` for each grid that reads an object."""
    objects, taken = list(module.objects), set(module.identifiers)

    def with_reader(kernel: n.Kernel) -> list[n.Kernel]:
        if not any(map(reads_objects, kernel.grid)):
            return [kernel]
        name = f"{kernel.name.replace('.', '_')}_grid"
        while name in taken:
            name += "x"
        taken.add(name)
        cells = (build.expr(_GROUP_COUNTS + 3),)
        objects.append(holder := n.Object(name, "temp", "buffer", ELEMENTS["int"], cells))
        sides = {
            axis: _side(size, axis, holder)
            for axis, size in enumerate(kernel.grid)
            if reads_objects(size)
        }
        body = tuple(build.store(side.cell, side.value) for side in sides.values())
        one = (build.expr(1),)
        reader = n.Kernel(
            f"{kernel.name}.read.grid", one, (1, 1, 1), (), (), body, span=kernel.span
        )
        grid = tuple(
            build.expr(sides[axis].symbol) if axis in sides else size
            for axis, size in enumerate(kernel.grid)
        )
        device_grid = n.DeviceGrid(reader.name, holder, tuple(sides.values()))
        return [reader, replace(kernel, grid=grid, device_grid=device_grid)]

    stages = expand_kernels(module.stages, with_reader)
    return module._replace(stages=stages, objects=tuple(objects))


def _side(size: n.Expr, axis: int, holder: n.Object) -> n.DeviceSide:
    bound = _bound_of(size)
    assert bound  # `checked_size` has found it
    bound, value = constancy.without_constants(bound), build.convert(size, INT)
    match value:
        case n.Call("min", [other, limit]) if is_same(limit, bound):
            value = other  # the clamp takes the place of the usual min(…, N)
    # The limits were checked for the bound, so not even arithmetic that wraps may pass it.
    value = build.builtin("clamp", value, 0, bound)
    return n.DeviceSide(_SIDES[axis], value, bound, build.access(holder, _GROUP_COUNTS + axis))
