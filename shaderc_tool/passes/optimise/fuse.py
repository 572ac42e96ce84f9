"""Joins a kernel to the one that wrote the `temp` that it reads at its own cell.

kernel p[N] { $t[gid.x] = f()$; }  kernel q[N] { g($t[gid.x]$); }
→   kernel p-q[N] { t = f(); g(t); }
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace

from shaderc_tool.analysis.dump import dump
from shaderc_tool.analysis.effects import effects_of
from shaderc_tool.analysis.numbering import Numbering
from shaderc_tool.analysis.ownership import is_touched_at_gid
from shaderc_tool.ir import build
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.places import Place
from shaderc_tool.ir.stages import Stages, regrouped, swap_groups
from shaderc_tool.passes import DeclinedError, jumps
from shaderc_tool.passes.optimise.privatise import is_written_first, privatise

MAX_KERNELS = 32  # in one shader, so that the driver's compile time stays in proportion


class Fusion:
    def __init__(self, objection: Callable[[n.Kernel, n.Kernel, n.Kernel], str | None]) -> None:
        """`objection` gives the device's reason against joining two kernels into the third."""
        self.objection = objection
        self.notes: list[tuple[str, str]] = []  # a kernel's name, and what was done to it
        self._users: dict[Place, int] = {}  # how many kernels touch each object

    def stages(self, stages: Sequence[n.Stage]) -> Stages:
        # A swap is a user too: it hands the object's cells to another name.
        self._users = dict.fromkeys(swap_groups(stages), 1)
        for kernel in n.kernels_in(stages):
            self._count(kernel, 1)
        return regrouped(stages, self._append)

    def _append(self, kernels: list[n.Kernel], kernel: n.Kernel, is_repeated: bool) -> None:
        self._place(kernels, len(kernels), kernel, is_repeated)

    def _count(self, kernel: n.Kernel, change: int) -> None:
        for place in effects_of(kernel).touches:
            self._users[place] = self._users.get(place, 0) + change

    def _conflicts(self, first: n.Kernel, second: n.Kernel) -> list[n.Object]:
        shared = effects_of(first).conflicts(effects_of(second))
        return sorted((p for p in shared if isinstance(p, n.Object)), key=lambda o: o.name)

    def _place(self, kernels: list[n.Kernel], at: int, kernel: n.Kernel, is_repeated: bool) -> None:
        """Inserts it, or joins it to the nearest earlier kernel that it cannot move past."""
        producer = next((k for k in reversed(kernels[:at]) if self._conflicts(k, kernel)), None)
        if producer and _passes_a_temp(producer, kernel):
            try:
                joined = self.join(producer, kernel, is_repeated=is_repeated)
            except DeclinedError as reason:
                self.notes.append((kernel.name, f"not fused with {producer.name}: {reason}"))
            else:
                at = kernels.index(producer)
                del kernels[at]
                self._place(kernels, at, joined, is_repeated)
                return
        kernels.insert(at, kernel)

    def join(
        self,
        first: n.Kernel,
        second: n.Kernel,
        *,
        is_repeated: bool,
        pays: Callable[[n.Kernel], bool] = lambda _: True,
    ) -> n.Kernel:
        numbering = Numbering()
        grids = [[numbering.form(size) for size in build.padded(k.grid)] for k in (first, second)]
        a, b = effects_of(first), effects_of(second)
        if first.fixes_group or second.fixes_group:
            raise DeclinedError("one of them fixes its work group")
        if grids[0] != grids[1]:
            raise DeclinedError("their grids differ")
        if any(isinstance(p, n.Symbol) and p.kind is n.Kind.GLOBAL for p in a.conflicts(b)):
            raise DeclinedError("both use a global variable")
        body = (n.Block(jumps.without_returns(first.body)), n.Block(second.body))
        joined = merged(first, second, replace(first, body=body))
        conflicts = self._conflicts(first, second)
        if stray := next((o for o in conflicts if not is_touched_at_gid(joined, o)), None):
            raise DeclinedError(f"'{stray.name}' is touched at another cell than gid's")
        dropped = [
            object_
            for object_ in conflicts
            if object_.role == "temp"
            and self._users[object_] == 2
            and object_ not in a.atomics | b.atomics
            and (not is_repeated or is_written_first(joined, object_))
        ]
        joined = privatise(joined, dropped)
        if reason := self.objection(first, second, joined):
            raise DeclinedError(reason)
        if not pays(joined):
            raise DeclinedError("it would be slower")
        for kernel, change in (first, -1), (second, -1), (joined, 1):
            self._count(kernel, change)
        gone = "".join(f"; '{object_.name}' stays in a register" for object_ in dropped)
        declined = f"not fused with {first.name}:"
        self.notes[:] = [
            (k, note) for k, note in self.notes if k != second.name or not note.startswith(declined)
        ]
        self.notes.append((second.name, f"fused with {first.name} into {joined.name}{gone}"))
        return joined


def merged(first: n.Kernel, second: n.Kernel, runs: n.Kernel) -> n.Kernel:
    """A kernel with the declarations of both, and the grid and the body of `runs`."""
    members = first.members + second.members
    if len(members) > MAX_KERNELS:
        raise DeclinedError(f"a shader holds at most {MAX_KERNELS} kernels")
    if function := _specialised_apart(first, second):
        raise DeclinedError(f"each has its own form of {function.name}()")
    return replace(
        runs,
        name=f"{members[0]}-{members[-1]}",
        fused=members,
        sizes=first.sizes | second.sizes,
        globals=tuple({d.symbol: d for d in first.globals + second.globals}.values()),
        functions=tuple({f.symbol: f for f in first.functions + second.functions}.values()),
        recomputed=first.recomputed | second.recomputed,
    )


def _passes_a_temp(producer: n.Kernel, consumer: n.Kernel) -> bool:
    passed = effects_of(producer).writes & effects_of(consumer).reads
    return any(isinstance(place, n.Object) and place.role == "temp" for place in passed)


def _specialised_apart(first: n.Kernel, second: n.Kernel) -> n.Symbol | None:
    """A function of both, which passes rewrote in two ways to suit each one's arguments."""

    def text(function: n.Function) -> str:
        return dump(replace(first, functions=(function,), body=()))

    firsts = {function.symbol: function for function in first.functions}
    for function in second.functions:
        other = firsts.get(function.symbol, function)
        if other is not function and text(other) != text(function):
            return function.symbol
    return None
