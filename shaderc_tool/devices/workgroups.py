"""Work-group strategies. The rules are LiteRT's, except that every result here is legal."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from itertools import product
from math import isqrt, prod
from typing import NamedTuple

from shaderc_tool.devices.profile import Profile
from shaderc_tool.devices.renderers import Identity
from shaderc_tool.diagnostics.errors import UsageError, suggestion
from shaderc_tool.ir.nodes import Triple

# By the least depth of the grid.
_DEFAULT_GROUPS = {
    64: (4, 4, 64),
    32: (8, 4, 32),
    16: (8, 8, 16),
    8: (16, 8, 8),
    4: (16, 16, 4),
    2: (32, 16, 2),
    1: (32, 32, 1),
}
_MALI_GROUPS = {
    32: (2, 2, 32),
    16: (4, 2, 16),
    8: (4, 4, 8),
    4: (8, 4, 4),
    2: (8, 8, 2),
    1: (16, 8, 1),
}
_SHAPES_OF_128 = [(128 >> shift, 1 << shift) for shift in range(8)]


class Request(NamedTuple):
    grid: Triple
    identity: Identity
    max_size: Triple
    max_invocations: int
    multiplier: int = 32
    z_alignment: str = "precise"

    def fits(self, group: Sequence[int]) -> bool:
        within = all(size <= limit for size, limit in zip(group, self.max_size, strict=True))
        return within and prod(group) <= self.max_invocations

    def fitting(self, *axes: Iterable[int]) -> list[Triple]:
        xs, ys, zs = ([n for n in axis if n <= self.max_invocations] for axis in axes)
        return [group for group in product(xs, ys, zs) if self.fits(group)]

    def shrunk(self, group: Sequence[int]) -> Triple:
        return shrunk(group, self.max_size, self.max_invocations)


def shrunk(group: Sequence[int], max_size: Triple, max_invocations: int) -> Triple:
    """Halves each axis to within its limit, then the largest until the whole fits."""
    sizes = [max(1, size) for size in group]
    for axis, limit in enumerate(max_size):
        while sizes[axis] > limit:
            sizes[axis] //= 2
    while prod(sizes) > max_invocations:
        sizes[sizes.index(max(sizes))] //= 2
    return sizes[0], sizes[1], sizes[2]


def ceil_div(size: int, divisor: int) -> int:
    return -(-size // divisor)


def _divisors(size: int) -> list[int]:
    small = [d for d in range(1, isqrt(size) + 1) if size % d == 0]
    return sorted({*small, *(size // d for d in small)})


def _largest_divisor(size: int, most: int) -> int:
    return next(d for d in range(most, 0, -1) if size % d == 0)


def _pick(size: int, most: int) -> int:
    return next((d for d in (8, 4, 2) if size % d == 0 and d <= most), _largest_divisor(size, most))


def _default(request: Request) -> list[Triple]:
    table = _MALI_GROUPS if request.identity.family == "Mali" else _DEFAULT_GROUPS
    return [request.shrunk(next(g for depth, g in table.items() if request.grid[2] >= depth))]


def _apple(request: Request) -> list[Triple]:
    def side(size: int) -> int:
        roomy = (s for s in (8, 4) if size % s == 0 or size % s >= s // 2 or size >= 2 * s)
        return next(roomy, 2 if size % 2 == 0 or size >= 4 else 1)

    x, y = side(request.grid[0]), side(request.grid[1])
    return [request.shrunk((x, y, min(request.grid[2], 32 // (x * y))))]


def _fast(request: Request) -> list[Triple]:
    width, height, depth = request.grid
    z = _pick(depth, 8)
    area = max(1, request.max_invocations // z)
    x = min(ceil_div(width, 2), area)
    return [request.shrunk((x, min(area // x, height), z))]


def _conv(request: Request) -> list[Triple]:
    width, height, depth = request.grid
    is_deep = request.identity.family == "Adreno" and request.identity.generation != "3xx"
    z = _largest_divisor(depth, min(64 if is_deep else 16, request.max_size[2]))
    area = max(1, min(256, request.max_invocations) // z)
    x = min(width, area)
    y = min(area // x, height)
    return [request.shrunk((x, y // 2 if y == height and height % 2 == 0 else y, z))]


def _exhaustive(request: Request) -> list[Triple]:
    dividing = request.fitting(*map(_divisors, request.grid))
    if large := [group for group in dividing if prod(group) >= 32]:
        return large
    parts = [{ceil_div(size, k) for k in (1, 2, 3, 4)} for size in request.grid]
    return [
        group
        for group in dividing
        if max(group) <= 4 or all(size in part for size, part in zip(group, parts, strict=True))
    ]


def _depths(request: Request) -> list[int]:
    depth = request.grid[2]
    if request.z_alignment == "precise":
        return _divisors(depth)
    return sorted({d for size in range(depth, depth + 6) for d in _divisors(size)})


def _xy_multiple(request: Request) -> list[Triple]:
    powers = [1 << shift for shift in range(request.max_invocations.bit_length())]
    groups = request.fitting(powers, powers, _depths(request))
    return [(x, y, z) for x, y, z in groups if x * y % request.multiplier == 0]


def _x_multiple(request: Request) -> list[Triple]:
    step, (width, height, _) = request.multiplier, request.grid
    widths = range(step, min(width + step, request.max_size[0] + 1), step)
    return request.fitting(widths, _divisors(height), _depths(request))


def _padded_area(width: int, height: int, x: int, y: int) -> int:
    return ceil_div(width, x) * x * ceil_div(height, y) * y


def _xy128_conv_linear(request: Request) -> list[Triple]:
    width, z = request.grid[0], _pick(request.grid[2], 4)
    least = _padded_area(width, 1, 128, 1)
    widths = range(128, 512 // z + 1, 128)
    return [(max(x for x in widths if _padded_area(width, 1, x, 1) == least), 1, z)]


def _xy128_conv(request: Request) -> list[Triple]:
    width, height, depth = request.grid
    z = _pick(depth, 4)
    if width <= 16 and height <= 8:
        return [(16, 8, z)]
    least = min(_padded_area(width, height, x, y) for x, y in _SHAPES_OF_128)
    scaled = (
        (x * x_factor, y * y_factor, z)
        for x, y in _SHAPES_OF_128
        for y_factor in range(1, 4 // z + 1)
        for x_factor in range(1, 4 // z // y_factor + 1)
    )
    return [next(g for g in scaled if _padded_area(width, height, g[0], g[1]) == least)]


STRATEGIES: dict[str, Callable[[Request], list[Triple]]] = {
    "default": _default,
    "fast": _fast,
    "conv": _conv,
    "exhaustive": _exhaustive,
    "xy-multiple": _xy_multiple,
    "x-multiple": _x_multiple,
    "xy128-simple": lambda _: [(16, 8, 1)],
    "xy128-conv-linear": _xy128_conv_linear,
    "xy128-conv": _xy128_conv,
}


def workgroups(
    grid: Sequence[int],
    strategy: str = "default",
    device: Profile | str = "",
    *,
    max_size: Sequence[int] | None = None,
    max_invocations: int | None = None,
    multiplier: int = 32,
    z_alignment: str = "precise",
) -> list[Triple]:
    """The strategy's groups for a grid. `max_size` and `max_invocations` replace the device's."""
    profile = Profile.named(device) if isinstance(device, str) else device
    limit = profile.limit("max_invocations") if max_invocations is None else max_invocations
    sizes = profile.max_group_size if max_size is None else max_size
    if strategy not in STRATEGIES:
        fix = suggestion(strategy, STRATEGIES, f"choose from {', '.join(STRATEGIES)}")
        raise UsageError(f"unknown strategy '{strategy}'", fix=fix)
    if z_alignment not in ("precise", "enlarge"):
        raise UsageError(f"unknown z alignment '{z_alignment}'", fix="use precise or enlarge")
    numbers = (*grid, *sizes, limit, multiplier)
    if not (1 <= len(grid) <= 3 and len(sizes) == 3 and all(1 <= x < 2**31 for x in numbers)):
        raise UsageError("a grid and its limits are up to three whole numbers from 1 to 2^31 - 1")
    x, y, z, *_ = *grid, 1, 1
    most = sizes[0], sizes[1], sizes[2]
    request = Request((x, y, z), profile.identity, most, limit, multiplier, z_alignment)
    is_apple = profile.vendor == "apple" and strategy in ("fast", "conv", "exhaustive")
    return (_apple if is_apple else STRATEGIES[strategy])(request)


def first_suitable_workgroup(groups: Iterable[Sequence[int]], max_invocations: int) -> Triple:
    """The first group within the limit, or 1×1×1."""
    return next(((x, y, z) for x, y, z in groups if x * y * z <= max_invocations), (1, 1, 1))


def xy128_needs_more_groups(width: int, height: int) -> bool:
    """Whether every 128-invocation rectangle takes more groups than flat runs of 128 do."""
    flat = _padded_area(width * height, 1, 128, 1)
    return all(_padded_area(width, height, x, y) > flat for x, y in _SHAPES_OF_128)
