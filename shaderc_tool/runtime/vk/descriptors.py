"""A shader's descriptor sets: one for each choice of memories that it has been given."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import vulkan as vk

from shaderc_tool.plan.resource import Access, Binding
from shaderc_tool.runtime.vk.context import Context
from shaderc_tool.runtime.vk.memory import GENERAL, Texture, VKMemory
from shaderc_tool.runtime.vk.pipelines import create_set_layout

Samplers = Mapping[str | None, Any]
_TYPES = {
    Access.BUFFER: vk.VK_DESCRIPTOR_TYPE_STORAGE_BUFFER,
    Access.IMAGE: vk.VK_DESCRIPTOR_TYPE_STORAGE_IMAGE,
    Access.SAMPLER: vk.VK_DESCRIPTOR_TYPE_COMBINED_IMAGE_SAMPLER,
}


def samplers_by_wrap(context: Context) -> Samplers:
    """None has the one for shaders that do not filter."""

    def sampler(filter_: int, mode: int) -> Any:
        info = vk.VkSamplerCreateInfo(
            magFilter=filter_,
            minFilter=filter_,
            addressModeU=mode,
            addressModeV=mode,
            addressModeW=mode,
        )
        return context.create("Sampler", info)

    return {
        None: sampler(vk.VK_FILTER_NEAREST, vk.VK_SAMPLER_ADDRESS_MODE_CLAMP_TO_EDGE),
        "clamp": sampler(vk.VK_FILTER_LINEAR, vk.VK_SAMPLER_ADDRESS_MODE_CLAMP_TO_EDGE),
        "repeat": sampler(vk.VK_FILTER_LINEAR, vk.VK_SAMPLER_ADDRESS_MODE_REPEAT),
    }


class Slot(NamedTuple):
    number: int
    type: int = vk.VK_DESCRIPTOR_TYPE_UNIFORM_BUFFER
    sampler: Any = None

    @classmethod
    def of(cls, binding: Binding, samplers: Samplers) -> Slot:
        resource = binding.resource
        sampler = samplers[resource.wrap] if resource.access is Access.SAMPLER else None
        return cls(binding.slot, _TYPES[resource.access], sampler)


class DescriptorSets:
    def __init__(self, context: Context, slots: Sequence[Slot]) -> None:
        self._context, self._slots = context, slots
        self.layout = create_set_layout(context, ((slot.number, slot.type, 1) for slot in slots))
        self._pools: list[Any] = []
        self._in_use: dict[tuple[VKMemory, ...], Any] = {}
        self._spare: list[Any] = []

    def set_for(self, memories: tuple[VKMemory, ...]) -> Any:
        """With a memory for each slot."""
        if memories not in self._in_use:
            if not self._spare:
                self._add_pool(max(2, len(self._in_use)))
            self._in_use[memories] = self._written(self._spare.pop(), memories)
            for memory in memories:
                memory.describers.add(self)
        return self._in_use[memories]

    def _add_pool(self, sets: int) -> None:
        counts = Counter(slot.type for slot in self._slots)
        sizes = [vk.VkDescriptorPoolSize(type_, count * sets) for type_, count in counts.items()]
        pool = self._context.create(
            "DescriptorPool", vk.VkDescriptorPoolCreateInfo(maxSets=sets, pPoolSizes=sizes)
        )
        self._pools.append(pool)
        info = vk.VkDescriptorSetAllocateInfo(
            descriptorPool=pool, descriptorSetCount=sets, pSetLayouts=[self.layout] * sets
        )
        self._spare.extend(vk.vkAllocateDescriptorSets(self._context.device, info))

    def _written(self, set_: Any, memories: Sequence[Any]) -> Any:
        writes = []
        for slot, memory in zip(self._slots, memories, strict=True):
            if isinstance(memory, Texture):
                info = {
                    "pImageInfo": [vk.VkDescriptorImageInfo(slot.sampler, memory.view, GENERAL)]
                }
            else:
                info = {"pBufferInfo": [vk.VkDescriptorBufferInfo(memory.handle, 0, memory.size)]}
            writes.append(
                vk.VkWriteDescriptorSet(
                    dstSet=set_,
                    dstBinding=slot.number,
                    descriptorCount=1,
                    descriptorType=slot.type,
                    **info,
                )
            )
        vk.vkUpdateDescriptorSets(self._context.device, len(writes), writes, 0, None)
        return set_

    def forget(self, memory: VKMemory) -> None:
        for memories in [each for each in self._in_use if memory in each]:
            self._spare.append(self._in_use.pop(memories))

    def destroy(self) -> None:
        self._context.destroy(*self._pools, self.layout)
        self._in_use.clear()
