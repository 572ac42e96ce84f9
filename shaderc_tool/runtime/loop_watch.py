"""Withholds results that llvmpipe computed with its loops cut short.

Such a shader sets a flag (see passes/workarounds/loop_budget.py). The flag is read only when the
user waits or reads, so everything written since the last look is then taken as spoiled.
"""

from __future__ import annotations

import weakref
from collections.abc import Iterable

import numpy as np

from shaderc_tool.data.format import Format
from shaderc_tool.diagnostics.errors import DeviceError
from shaderc_tool.passes.workarounds.loop_budget import BUDGET, FLAG
from shaderc_tool.plan.resource import Access
from shaderc_tool.plan.shader import Shader
from shaderc_tool.runtime.driver import Driver, Memory


def _sets_flag(shader: Shader) -> bool:
    return any(binding.resource.object is FLAG for binding in shader.bindings)


class LoopWatch:
    def __init__(self, driver: Driver) -> None:
        self.flag: Memory | None = None  # until a shader needs it
        self.spoiled: weakref.WeakSet[Memory] = weakref.WeakSet()
        self._driver = driver
        self._suspects: dict[Shader, None] = {}
        self._unchecked: weakref.WeakSet[Memory] = weakref.WeakSet()
        self._error = DeviceError("")

    def memories_for(self, shaders: Iterable[Shader]) -> dict[str, Memory]:
        """The flag, by its resource's name, if one of the shaders binds it."""
        if not any(map(_sets_flag, shaders)):
            return {}
        if self.flag is None:
            format_ = Format("buffer", FLAG.element, (1,))
            self.flag = self._driver.allocate(format_, np.zeros(1, np.int32))
        return {FLAG.name: self.flag}

    def note(self, shaders: Iterable[Shader], read: set[Memory], written: set[Memory]) -> None:
        """Called for each execution. What is computed from spoiled memory is spoiled too."""
        self._suspects |= dict.fromkeys(filter(_sets_flag, shaders))
        self._unchecked |= written
        if self.spoiled.isdisjoint(read):
            self.spoiled -= written
        else:
            self.spoiled |= written

    def _take_flag(self) -> bool:
        """Whether it is set. It is then reset."""
        value = np.zeros(1, np.int32)
        if self.flag:
            self._driver.barrier_call([Access.BUFFER_TRANSFER])()
            self.flag.read_into(value)
            if value[0]:
                self.flag.fill(0)
        return bool(value[0])

    def check(self) -> None:
        suspects, unchecked = list(self._suspects), list(self._unchecked)
        self._suspects.clear()
        self._unchecked.clear()
        if not (suspects and self._take_flag()):
            return
        self.spoiled.update(unchecked)
        names = " or ".join(dict.fromkeys(f"'{shader.kernel}'" for shader in suspects))
        self._error = DeviceError(
            f"kernel {names} ran out of this driver's loop budget, so its results would be wrong:"
            f" llvmpipe before Mesa 25 gives an invocation's loops {BUDGET} iterations in all",
            suspects[0].span,
            "use a GPU or Mesa 25, or spread the work over more invocations or a `repeat`",
        )
        raise self._error

    def check_memory(self, memory: Memory) -> None:
        self.check()
        if memory in self.spoiled:
            raise self._error
