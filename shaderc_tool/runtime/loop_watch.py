"""Keeps results from the user that llvmpipe computed with its loops cut short."""

from __future__ import annotations

import weakref
from collections.abc import Iterable
from typing import TYPE_CHECKING

import numpy as np

from shaderc_tool.data.format import Format
from shaderc_tool.diagnostics.errors import DeviceError
from shaderc_tool.passes.workarounds.loop_budget import BUDGET, FLAG
from shaderc_tool.plan.shader import Shader
from shaderc_tool.runtime.array import DeviceArray

if TYPE_CHECKING:
    from shaderc_tool.runtime.queue import Queue


class LoopWatch:
    def __init__(self, queue: Queue) -> None:
        self.queue = queue
        self.flag: DeviceArray | None = None
        self.spoiled: weakref.WeakSet[DeviceArray] = weakref.WeakSet()
        self._suspects: dict[Shader, None] = {}
        self._unchecked: weakref.WeakSet[DeviceArray] = weakref.WeakSet()
        self._error = DeviceError("")

    def flag_array(self) -> DeviceArray:
        self.flag = self.flag or DeviceArray(self.queue, Format("buffer", FLAG.element, (1,)))
        return self.flag

    def note(
        self, shaders: Iterable[Shader], read: set[DeviceArray], written: set[DeviceArray]
    ) -> None:
        """Called for each dispatch. What is computed from a spoiled array is spoiled too."""
        self._suspects |= {
            s: None for s in shaders if any(b.resource.object is FLAG for b in s.bindings)
        }
        self._unchecked |= written
        if self.spoiled.isdisjoint(read):
            self.spoiled -= written
        else:
            self.spoiled |= written

    def check(self) -> None:
        suspects, unchecked = list(self._suspects), list(self._unchecked)
        self._suspects.clear()
        self._unchecked.clear()
        if not (suspects and self.flag and self.flag.read()[0]):
            return
        self.flag.write(np.zeros(1, np.int32))
        self.spoiled.update(unchecked)
        names = " or ".join(dict.fromkeys(f"'{shader.kernel}'" for shader in suspects))
        self._error = DeviceError(
            f"kernel {names} ran out of this driver's loop budget, so its results would be wrong:"
            f" llvmpipe before Mesa 25 gives an invocation's loops {BUDGET} iterations in all",
            suspects[0].span,
            "use a GPU or Mesa 25, or spread the work over more invocations or a `repeat`",
        )
        raise self._error

    def check_array(self, array: DeviceArray) -> None:
        self.check()
        if array in self.spoiled:
            raise self._error
