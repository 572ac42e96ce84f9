"""Skipped barriers and races on shared memory, found by comparing a group's invocations."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import combinations, zip_longest
from math import prod

from shaderc_tool.devices.workgroups import ceil_div
from shaderc_tool.diagnostics.errors import Diagnostic
from shaderc_tool.diagnostics.source import Span
from shaderc_tool.ir import build, intrinsics
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.constants import Values, evaluate
from shaderc_tool.lint.likely_uniformity import LikelyUniformity
from shaderc_tool.lint.races import races
from shaderc_tool.lint.walker import GaveUpError, Walker

_FIX = "let every invocation reach it, and put the condition around the work instead"
_ROUNDS = (12, 2)  # of each loop; fewer where deep nests make the walk too long


def _sampled_indices(group: n.Triple) -> list[int]:
    """Both ends, and the powers of two, at which reductions and transposes pair invocations."""
    total = prod(group)
    wanted = {0, 3, group[0] - 1, group[0], group[0] * group[1], total - 2, total - 1}
    return sorted(i for i in wanted | {1 << bit for bit in range(11)} if 0 <= i < total)


def _walk_groups(
    kernel: n.Kernel, uniformity: LikelyUniformity, values: Values, rounds: int
) -> Iterator[dict[n.Triple, Walker]]:
    """For the first and the last group, each sampled invocation's walk, by its local id."""
    width, height, _ = size = uniformity.group
    grid = [evaluate(side, values) for side in build.padded(kernel.grid)]
    counts = tuple(ceil_div(max(side or 1, 1), own) for side, own in zip(grid, size, strict=True))
    for group in dict.fromkeys([(0, 0, 0), tuple(count - 1 for count in counts)]):
        for guess in (True, False):
            walkers = {}
            for index in _sampled_indices(size):
                local = index % width, index // width % height, index // (width * height)
                gid = tuple(g * s + at for g, s, at in zip(group, size, local, strict=True))
                known = {
                    intrinsics.GID: gid,
                    intrinsics.LOCAL_ID: local,
                    intrinsics.LOCAL_INDEX: index,
                    intrinsics.GROUP_ID: group,
                    intrinsics.GROUP_SIZE: size,
                    intrinsics.GROUP_COUNT: None if None in grid else counts,
                }
                if kernel.whole_groups or all(
                    at < (end or 2**31) for at, end in zip(gid, grid, strict=True)
                ):
                    walkers[local] = Walker(uniformity, {**values, **known}, guess, rounds)
                    walkers[local].run((*kernel.globals, *kernel.body))
            yield walkers
            if not any(walker.has_guessed for walker in walkers.values()):
                break


def _agree(walkers: Iterable[Walker], condition: Span | None) -> bool:
    """Whether all that test it compute it alike, each time."""
    tests = [walker.tested[condition] for walker in walkers]
    return all(len(set(origins) - {None}) == 1 for origins in zip_longest(*tests))


def _skipped_barriers(walkers: dict[n.Triple, Walker]) -> Iterator[Diagnostic]:
    for (first, one), (second, other) in combinations(walkers.items(), 2):
        for mine, theirs in zip_longest(one.barriers, other.barriers):
            if mine is not theirs:
                ids = (first, second) if mine else (second, first)
                message = "local invocation {} reaches this barrier() when {} does not".format(*ids)
                yield Diagnostic(message, (mine or theirs).span, _FIX)
                return
    doubted = {
        condition.span: None
        for walker in walkers.values()
        for condition, phase in walker.doubts
        if phase < len(walker.barriers)
    }
    for span in doubted:
        if not _agree(walkers.values(), span):
            message = "this condition may differ within a group, so that some skip a barrier()"
            yield Diagnostic(message, span, _FIX, "warning")


def _findings(
    groups: Iterator[dict[n.Triple, Walker]], *, may_skip: bool, finds_races: bool
) -> list[Diagnostic]:
    """One for each place, and each note once."""
    found: dict[object, Diagnostic] = {}
    for walkers in groups:
        skipped = list(_skipped_barriers(walkers)) if may_skip else []
        if errors := [diagnostic for diagnostic in skipped if diagnostic.severity == "error"]:
            return errors
        for each in (*skipped, *(races(walkers) if finds_races else ())):
            found.setdefault(each.message if each.severity == "note" else each.span, each)
    # A warning is kept under its span, and says more than a note at the same place.
    return [each for each in found.values() if each.severity != "note" or each.span not in found]


def lint_groups(kernel: n.Kernel, values: Values, *, finds_races: bool) -> list[Diagnostic]:
    may_race = finds_races and any(d.symbol.kind is n.Kind.SHARED for d in kernel.globals)
    if not (kernel.whole_groups or may_race):
        return []
    uniformity = LikelyUniformity(kernel)
    may_skip = uniformity.may_divide_a_barrier()
    if not (may_skip or may_race):
        return []
    for rounds in _ROUNDS:
        with suppress(GaveUpError):
            groups = _walk_groups(kernel, uniformity, values, rounds)
            return _findings(groups, may_skip=may_skip, finds_races=finds_races)
    if not finds_races:
        return []
    message = "barriers and races are not checked, as an invocation takes too many steps"
    return [Diagnostic(message, kernel.span, severity="note")]
