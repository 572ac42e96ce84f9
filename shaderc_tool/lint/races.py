"""Races on shared memory: a write and another invocation's read, with no barrier between.

Where the walks cannot tell whether the two meet, the result is a note and no warning.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from itertools import product

from shaderc_tool.diagnostics.errors import Diagnostic
from shaderc_tool.ir import build
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.types import dimensions
from shaderc_tool.lint.walker import Touch, Walker

_Touches = Collection[tuple[n.Triple, Touch]]  # each with its invocation's local id


def races(walkers: dict[n.Triple, Walker]) -> Iterator[Diagnostic]:
    by_phase: dict[object, dict[tuple[n.Triple, Touch], None]] = defaultdict(dict)
    for local, walker in walkers.items():
        for call in dict.fromkeys(walker.unfollowed):
            yield _not_followed(f"on the shared memory that {call.name}() is given", call)
        for touch in walker.touches:
            by_phase[touch.phase, touch.variable][local, touch] = None
    for touches in by_phase.values():
        yield from _races_among(touches)


def _races_among(touches: _Touches) -> Iterator[Diagnostic]:
    """Those of one variable between two barriers."""
    indices: dict[tuple[n.Expr, int], set[object]] = defaultdict(set)  # by access and axis
    for _, touch in touches:
        for axis, index in enumerate(touch.path):
            indices[touch.node, axis].add(index)
    writes = [(local, touch) for local, touch in touches if touch.mode != "in"]
    reads = [(local, touch) for local, touch in touches if touch.mode != "out"]
    warned: set[n.Expr] = set()
    for (writer, write), (reader, read) in product(writes, reads):
        if writer == reader or read.node in warned or write.mode == read.mode == "atomic":
            continue
        if not ((write.is_certain or read.is_certain) and _may_overlap(write.path, read.path)):
            continue
        name = read.variable.name
        if not _are_likely_to_meet(write, read, reader, indices):
            yield _not_followed(f"on '{name}' where its indices are set at run time", read.node)
        elif write.subgroup_phase != read.subgroup_phase:
            yield _not_followed(f"on '{name}' across a subgroup's barrier", read.node)
        elif write.guesses - read.guesses and read.guesses - write.guesses:
            yield _not_followed(f"on '{name}' in branches that may exclude each other", read.node)
        else:
            warned.add(read.node)
            line = write.node.span and write.node.span.line
            yield Diagnostic(
                f"this reads what another invocation writes to '{name}' on line {line},"
                " with no barrier() between",
                read.node.span,
                "put a barrier() between the write and the read",
                "warning",
            )


def _are_likely_to_meet(
    write: Touch, read: Touch, reader: n.Triple, indices: dict[tuple[n.Expr, int], set[object]]
) -> bool:
    """Along each axis where an index is unknown."""
    lengths = dimensions(read.variable.type)[1]
    for axis, (written, wanted) in enumerate(zip(write.path, read.path, strict=False)):
        if written is not None and wanted is not None:
            continue
        # After a loop that we cut short, an unknown index may be one that we merely lost track of.
        if written is wanted or write.cuts != read.cuts:
            return False
        unknown, known = (write, read) if written is None else (read, write)
        if axis in unknown.data_axes:
            # Data may point anywhere, so the other access must reach both ends of the array.
            length = lengths[axis] if axis < len(lengths) else None
            if not (isinstance(length, int) and {0, length - 1} <= indices[known.node, axis]):
                return False
        elif not (wanted == 0 and any(reader)):
            return False  # it is not the pattern `s[gl_SubgroupID] = x; y = s[0];`
    return True


def _may_overlap(first: Sequence[object], second: Sequence[object]) -> bool:
    for a, b in zip(first, second, strict=False):
        positions = [
            build.swizzle_positions(part) if isinstance(part, str) else None for part in (a, b)
        ]
        if (
            a is not None
            and b is not None
            and a != b
            and not set(positions[0] or ()) & set(positions[1] or ())
        ):
            return False
    return True


def _not_followed(what: str, node: n.Node) -> Diagnostic:
    return Diagnostic(f"races are not checked {what}", node.span, severity="note")
