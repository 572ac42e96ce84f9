"""Reads of a `shared` variable or a local array that nothing can have written."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from math import prod

from shaderc_tool.diagnostics.errors import Diagnostic
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.types import dimensions
from shaderc_tool.lint.invocations import Dispatch
from shaderc_tool.lint.trace import Path, Touch, Trace
from shaderc_tool.lint.tracer import MOST_STEPS, Tracer


def _covers(write: Path, read: Path) -> bool:
    return all(None in (a, b) or a == b for a, b in zip(write, read, strict=False))


def _before_own_writes(trace: Trace) -> Iterator[Touch]:
    written: dict[n.Symbol, set[Path]] = {}
    for touch in trace.touches:
        paths = written.setdefault(touch.variable, set())
        if not touch.read:
            paths.add(touch.path)
        elif touch.path not in paths and not any(_covers(path, touch.path) for path in paths):
            yield touch


def _not_written_in(trace: Trace, reads: list[Touch]) -> list[Touch]:
    """A write in the read's own phase may come first. If it is a race, another lint says so."""
    writes = {touch for touch in trace.touches if not touch.read}
    return [
        read
        for read in reads
        if not any(
            write.variable is read.variable
            and write.phase <= read.phase
            and _covers(write.path, read.path)
            for write in writes
        )
    ]


def _position(read: Touch) -> int:
    """That of the element in its array, which is mostly the index of the invocation to write it."""
    position = 0
    for at, length in zip(read.path, dimensions(read.variable.type)[1], strict=False):
        position = position * (length if isinstance(length, int) else 1) + (at or 0)
    return position


def _by_no_other(
    reads: list[Touch], reader: int, tracer: Tracer, dispatch: Dispatch
) -> list[Touch]:
    """Those that no other invocation of the first group serves; none if that takes too long."""
    total, steps = prod(dispatch.group), 0
    tried = {reader}
    others = (index for index in range(total) if index not in tried)
    while reads and len(tried) < total:
        likely = _position(reads[0]) % total
        tried.add(index := next(others) if likely in tried else likely)
        if dispatch.runs(gid := dispatch.in_first_group(index)):
            trace = tracer.trace(dispatch.invocation(gid), max(read.phase for read in reads))
            reads = _not_written_in(trace, reads)
            steps += trace.steps
        if steps + len(tried) > MOST_STEPS:
            return []
    return reads


def _diagnostic(read: Touch) -> Diagnostic:
    assert read.read
    rank = len(dimensions(read.variable.type)[1])
    path = read.path[:rank]
    element = "" if None in path else "".join(f"[{at}]" for at in path)
    fix = "set every element before it is read"
    if read.variable.kind is n.Kind.SHARED:
        fix = "it starts undefined: have the group set all that is read, and then call barrier()"
    message = f"'{read.variable.name}{element}' is read before it is written"
    return Diagnostic(message, read.read.span, fix, "error" if read.is_sure else "warning")


def _first_of_each(reads: Sequence[Touch]) -> list[Diagnostic]:
    return [_diagnostic(read) for read in {r.variable: r for r in reversed(reads)}.values()]


def unwritten_locals(trace: Trace) -> list[Diagnostic]:
    reads = _before_own_writes(trace)
    return _first_of_each([read for read in reads if read.variable.kind is n.Kind.LOCAL])


def unwritten_shared(
    trace: Trace, reader: int, tracer: Tracer, dispatch: Dispatch
) -> list[Diagnostic]:
    """For the trace of the invocation that has this index in the first group."""
    by_place: dict[n.Expr | None, list[Touch]] = {}
    for read in _before_own_writes(trace):
        if read.variable.kind is n.Kind.SHARED:
            by_place.setdefault(read.read, []).append(read)
    # A loop's reads are sampled by its first and its last, since each may need a trace of its own.
    reads = list(dict.fromkeys(read for all_ in by_place.values() for read in (all_[0], all_[-1])))
    return _first_of_each(_by_no_other(reads, reader, tracer, dispatch))
