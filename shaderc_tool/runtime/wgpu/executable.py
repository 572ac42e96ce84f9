"""A compute pipeline, with the values of its parameters."""

from __future__ import annotations

import re
import weakref
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

from wgpu.backends.wgpu_native import ffi, lib

from shaderc_tool.ir.constants import Value
from shaderc_tool.ir.intrinsics import COUNTERS
from shaderc_tool.plan.parameters import Parameter
from shaderc_tool.plan.shader import Shader
from shaderc_tool.runtime.driver import Call, laid_out
from shaderc_tool.runtime.replay import AlreadyBound
from shaderc_tool.runtime.wgpu.errors import attempting
from shaderc_tool.runtime.wgpu.memory import Buffer, WGPUMemory
from shaderc_tool.runtime.wgpu.queue import Queue


def in_snake_case(descriptor: Any) -> Any:
    """With its keys as the `wgpu` package spells them."""
    if not isinstance(descriptor, dict):
        return descriptor
    return {
        re.sub("(?=[A-Z])", "_", key).lower(): in_snake_case(value)
        for key, value in descriptor.items()
    }


class WGPUExecutable:
    def __init__(
        self, queue: Queue, samplers: Mapping[str, Any], shader: Shader, pipeline: Any, layout: Any
    ) -> None:
        self._queue, self._samplers, self._shader = queue, samplers, shader
        self._pipeline, self._layout = pipeline, layout
        self._groups: weakref.WeakValueDictionary[object, Any] = weakref.WeakValueDictionary()
        self._blocks = [queue.uniform_block(block.bytes) for block in shader.blocks]
        self._uniform_bytes = sum(map(len, self._blocks))
        self._places = {
            member.param.uniform: (index, member)
            for index, block in enumerate(shader.blocks)
            for member in block.members
        }
        # For each block, the queue's batch that has its present bytes, and their offset there.
        self._staged_in: list[object] = [None] * len(self._blocks)
        self._offsets = ffi.new("uint32_t[]", len(self._blocks))

    def set(self, param: Parameter, value: Value) -> None:
        index, member = self._places[param.uniform]
        if param.symbol in COUNTERS:  # in every round, so without NumPy
            data = (value or 0).to_bytes(4, "little")
        else:
            data = laid_out(member, value).tobytes()
        self._blocks[index][member.offset : member.offset + len(data)] = data
        self._staged_in[index] = None

    def calls(
        self, memories: Sequence[WGPUMemory], groups: Sequence[int], bound: AlreadyBound
    ) -> list[Call]:
        dispatch = lib.wgpuComputePassEncoderDispatchWorkgroups
        return [partial(self._dispatch, self._group_for(memories), dispatch, tuple(groups))]

    def indirect_calls(
        self, memories: Sequence[WGPUMemory], counts: Buffer, bound: AlreadyBound
    ) -> list[Call]:
        dispatch = lib.wgpuComputePassEncoderDispatchWorkgroupsIndirect
        arguments = counts.object._internal, 0
        return [partial(self._dispatch, self._group_for(memories), dispatch, arguments)]

    def _group_for(self, memories: Sequence[WGPUMemory]) -> Any:
        if group := self._groups.get(key := tuple(memories)):
            return group
        resources: dict[int | None, Any] = {
            block.binding: {"buffer": self._queue.uniforms, "offset": 0, "size": block.bytes}
            for block in self._shader.blocks
        }
        for binding, memory in zip(self._shader.bindings, memories, strict=True):
            resources[binding.slot] = memory.resource
            if wrap := binding.resource.wrap:
                resources[binding.sampler_slot] = self._samplers[wrap]
        entries = [{"binding": slot, "resource": each} for slot, each in resources.items()]
        with attempting(f"bind the objects of kernel '{self._shader.kernel}'"):
            group = self._queue.device.create_bind_group(layout=self._layout, entries=entries)
        self._groups[key] = group
        return group

    def _dispatch(self, group: Any, dispatch: Any, arguments: tuple[Any, ...]) -> None:
        queue, staged_in, offsets = self._queue, self._staged_in, self._offsets
        pass_ = queue.pass_for(self._uniform_bytes)
        if queue.pipeline is not self._pipeline:
            queue.pipeline = self._pipeline
            lib.wgpuComputePassEncoderSetPipeline(pass_, self._pipeline._internal)
        for index, batch in enumerate(staged_in):
            if batch is not queue.batch:
                offsets[index] = queue.stage_uniforms(self._blocks[index])
                staged_in[index] = queue.batch
        lib.wgpuComputePassEncoderSetBindGroup(pass_, 0, group._internal, len(staged_in), offsets)
        dispatch(pass_, *arguments)

    def release(self) -> None:
        """wgpu keeps the pipeline for as long as queued work needs it."""
        self._pipeline = self._layout = None
