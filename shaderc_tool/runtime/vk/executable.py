"""A compute pipeline, with the values of its parameters."""

from __future__ import annotations

import weakref
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import partial
from typing import Any

import numpy as np
import vulkan as vk

from shaderc_tool.ir.constants import Value
from shaderc_tool.ir.intrinsics import COUNTERS
from shaderc_tool.plan.packing import rounded_up
from shaderc_tool.plan.parameters import BlockMember, Parameter
from shaderc_tool.plan.shader import Shader
from shaderc_tool.runtime.driver import Call, laid_out
from shaderc_tool.runtime.replay import AlreadyBound
from shaderc_tool.runtime.vk.descriptors import DescriptorSets, Samplers, Slot
from shaderc_tool.runtime.vk.errors import attempting
from shaderc_tool.runtime.vk.memory import Buffer, VKMemory
from shaderc_tool.runtime.vk.pipelines import STAGE, create_layout, create_pipeline
from shaderc_tool.runtime.vk.queue import Queue
from shaderc_tool.runtime.vk.tape import Tape
from shaderc_tool.targets.glsl import glslang

_BIND_POINT = vk.VK_PIPELINE_BIND_POINT_COMPUTE


class VKExecutable:
    def __init__(
        self,
        queue: Queue,
        samplers: Samplers,
        new_buffer: Callable[[int], Buffer],
        shader: Shader,
    ) -> None:
        self.tapes: weakref.WeakSet[Tape] = weakref.WeakSet()  # those that hold its push constants
        self._queue, context = queue, queue.context
        code = glslang.spirv(shader)
        slots = [Slot.of(binding, samplers) for binding in shader.bindings]
        self._pushed = np.zeros(0, np.uint8)
        self._uniform_buffers: tuple[Buffer, ...] = ()
        self._places: dict[object, tuple[BlockMember, Buffer | None]] = {}
        with ExitStack() as undo:
            for block in shader.blocks:
                buffer = None
                if block.binding is None:
                    self._pushed = np.zeros(block.bytes, np.uint8)
                else:
                    buffer = new_buffer(rounded_up(block.bytes, 16))
                    undo.callback(buffer.release)
                    self._uniform_buffers += (buffer,)
                    slots.append(Slot(block.binding))
                self._places |= {each.param.uniform: (each, buffer) for each in block.members}
            self._sets = DescriptorSets(context, slots)
            undo.callback(self._sets.destroy)
            self._layout = create_layout(context, [self._sets.layout], self._pushed.size)
            undo.callback(context.destroy, self._layout)
            self._pipeline = create_pipeline(context, code, self._layout, shader.subgroup_size)
            undo.callback(context.destroy, self._pipeline)
            self._undo = undo.pop_all()
        self._push_arguments = STAGE, 0, self._pushed.size, vk.ffi.from_buffer(self._pushed)

    def set(self, param: Parameter, value: Value) -> None:
        member, buffer = self._places[param.uniform]
        data = laid_out(member, value)
        if buffer:
            buffer.write(data, member.offset)
            return
        place = self._pushed[member.offset : member.offset + data.size]
        # A counter is set while a tape is recorded, for each dispatch anew.
        if param.symbol not in COUNTERS and place.tobytes() != data.tobytes():
            for tape in self.tapes:
                tape.erase()
        place[:] = data

    def calls(
        self, memories: Sequence[VKMemory], groups: Sequence[int], bound: AlreadyBound
    ) -> list[Call]:
        return [partial(self._dispatch, self._set_for(memories), vk.lib.vkCmdDispatch, *groups)]

    def indirect_calls(
        self, memories: Sequence[VKMemory], counts: Buffer, bound: AlreadyBound
    ) -> list[Call]:
        dispatch = vk.lib.vkCmdDispatchIndirect
        return [partial(self._dispatch, self._set_for(memories), dispatch, counts.handle, 0)]

    def _set_for(self, memories: Sequence[VKMemory]) -> Any:
        """As an array of one, or None if the shader binds nothing."""
        if not (bound := (*memories, *self._uniform_buffers)):
            return None
        with attempting("bind a kernel's objects"):
            return vk.ffi.new("VkDescriptorSet[]", [self._sets.set_for(bound)])

    def _dispatch(self, sets: Any, dispatch: Any, *arguments: Any) -> None:
        # C's own functions, since the binding's wrappers take ten times as long.
        commands = self._queue.commands
        handle = commands.for_dispatch()
        if commands.pipeline is not self._pipeline:
            commands.pipeline = self._pipeline
            vk.lib.vkCmdBindPipeline(handle, _BIND_POINT, self._pipeline)
        if sets:
            vk.lib.vkCmdBindDescriptorSets(
                handle, _BIND_POINT, self._layout, 0, 1, sets, 0, vk.ffi.NULL
            )
        if self._pushed.size:
            vk.lib.vkCmdPushConstants(handle, self._layout, *self._push_arguments)
        dispatch(handle, *arguments)

    def release(self) -> None:
        self._queue.cleanups.append(self._undo.close)
