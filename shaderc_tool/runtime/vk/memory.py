"""Buffers and textures, in device-local memory."""

from __future__ import annotations

import weakref
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any, Protocol

import numpy as np
import vulkan as vk

from shaderc_tool.data.format import Format, HostArray
from shaderc_tool.ir.elements import UNORM8
from shaderc_tool.runtime.vk.heap import Heap
from shaderc_tool.runtime.vk.queue import Queue
from shaderc_tool.runtime.vk.staging import STAGING_BYTES, Staging
from shaderc_tool.targets.vulkan.formats import vulkan_format

GENERAL = vk.VK_IMAGE_LAYOUT_GENERAL  # every texture's, except during a transfer
_SOURCE = vk.VK_IMAGE_LAYOUT_TRANSFER_SRC_OPTIMAL
_TARGET = vk.VK_IMAGE_LAYOUT_TRANSFER_DST_OPTIMAL
_COLOUR = vk.VK_IMAGE_ASPECT_COLOR_BIT
_BUFFER_USAGE = (
    vk.VK_BUFFER_USAGE_STORAGE_BUFFER_BIT
    | vk.VK_BUFFER_USAGE_UNIFORM_BUFFER_BIT
    | vk.VK_BUFFER_USAGE_INDIRECT_BUFFER_BIT
    | vk.VK_BUFFER_USAGE_TRANSFER_SRC_BIT
    | vk.VK_BUFFER_USAGE_TRANSFER_DST_BIT
)
_IMAGE_USAGE = (
    vk.VK_IMAGE_USAGE_SAMPLED_BIT
    | vk.VK_IMAGE_USAGE_TRANSFER_SRC_BIT
    | vk.VK_IMAGE_USAGE_TRANSFER_DST_BIT
)


class Describer(Protocol):
    """Something with descriptors of a memory, which are void once that is destroyed."""

    def forget(self, memory: VKMemory) -> None: ...


def _bytes_of(data: HostArray) -> HostArray:
    return data.reshape(-1).view(np.uint8)


class VKMemory:
    def __init__(self, queue: Queue, heap: Heap, staging: Staging, kind: str, info: Any) -> None:
        """`kind` is Buffer or Image, as in the names of Vulkan's functions."""
        self.queue, self.staging = queue, staging
        self.describers: weakref.WeakSet[Describer] = weakref.WeakSet()
        context, device = queue.context, queue.context.device
        with ExitStack() as undo:
            self.handle = context.create(kind, info)
            undo.callback(context.destroy, self.handle)
            needs = getattr(vk, f"vkGet{kind}MemoryRequirements")(device, self.handle)
            span = heap.take(needs, kind)
            undo.callback(heap.give_back, span)
            getattr(vk, f"vkBind{kind}Memory")(device, self.handle, span.block.memory, span.offset)
            self._make_usable(undo)
            self._undo = undo.pop_all()

    def _make_usable(self, undo: ExitStack) -> None:
        """What is left to do once it has its memory."""

    def release(self) -> None:
        self.queue.cleanups.append(self._destroy)

    def _destroy(self) -> None:
        for describer in self.describers:
            describer.forget(self)
        self._undo.close()


class Buffer(VKMemory):
    def __init__(self, queue: Queue, heap: Heap, staging: Staging, size: int) -> None:
        self.size = size
        info = vk.VkBufferCreateInfo(size=size, usage=_BUFFER_USAGE)
        super().__init__(queue, heap, staging, "Buffer", info)

    def _copy(self, source: Any, target: Any, offsets: tuple[int, int], size: int) -> None:
        region = vk.ffi.new("VkBufferCopy *", (*offsets, size))
        vk.lib.vkCmdCopyBuffer(self.queue.commands.for_transfer(self), source, target, 1, region)

    def write(self, data: HostArray, offset: int = 0) -> None:
        def copy(start: int, size: int, staged: int) -> None:
            self._copy(self.staging.buffer, self.handle, (staged, offset + start), size)

        for start, part in _parts(data):
            self.staging.upload(part, partial(copy, start, part.size))

    def read_into(self, data: HostArray) -> None:
        def copy(start: int, size: int, staged: int) -> None:
            self._copy(self.handle, self.staging.buffer, (start, staged), size)

        for start, part in _parts(data):
            self.staging.download(part, partial(copy, start, part.size))

    def fill(self, word: int) -> None:
        commands = self.queue.commands.for_transfer(self)
        vk.lib.vkCmdFillBuffer(commands, self.handle, 0, self.size, word)

    def copy_from(self, source: Buffer, size: int) -> None:
        commands = self.queue.commands.for_transfer(self, source)
        region = vk.ffi.new("VkBufferCopy *", (0, 0, size))
        vk.lib.vkCmdCopyBuffer(commands, source.handle, self.handle, 1, region)


def _parts(data: HostArray) -> Iterator[tuple[int, HostArray]]:
    """Its bytes in pieces that can be staged, each after its offset."""
    whole = _bytes_of(data)
    for start in range(0, whole.size, STAGING_BYTES):
        yield start, whole[start : start + STAGING_BYTES]


class Texture(VKMemory):
    def __init__(self, queue: Queue, heap: Heap, staging: Staging, format_: Format) -> None:
        self.element = format_.element
        self.width, self.height, self.layers = (*format_.size, 1, 1)[:3]
        number, usage = vulkan_format(self.element).number, _IMAGE_USAGE
        if queue.context.physical.format_features(number) & vk.VK_FORMAT_FEATURE_STORAGE_IMAGE_BIT:
            usage |= vk.VK_IMAGE_USAGE_STORAGE_BIT
        info = vk.VkImageCreateInfo(
            imageType=vk.VK_IMAGE_TYPE_2D,
            format=number,
            extent=(self.width, self.height, 1),
            mipLevels=1,
            arrayLayers=self.layers,
            samples=vk.VK_SAMPLE_COUNT_1_BIT,
            usage=usage,
        )
        self._whole = vk.VkImageSubresourceRange(_COLOUR, 0, 1, 0, self.layers)
        self._is_array = len(format_.size) == 3
        super().__init__(queue, heap, staging, "Image", info)

    def _make_usable(self, undo: ExitStack) -> None:
        view = vk.VkImageViewCreateInfo(
            image=self.handle,
            viewType=vk.VK_IMAGE_VIEW_TYPE_2D_ARRAY if self._is_array else vk.VK_IMAGE_VIEW_TYPE_2D,
            format=vulkan_format(self.element).number,
            subresourceRange=self._whole,
        )
        self.view = self.queue.context.create("ImageView", view)
        undo.callback(self.queue.context.destroy, self.view)
        commands = self.queue.commands.for_transfer(self)
        self._change_layout(commands, vk.VK_IMAGE_LAYOUT_UNDEFINED, GENERAL)

    def _change_layout(self, commands: Any, old: int, new: int) -> None:
        """It is part of a transfer, whose barriers order it against shaders."""
        barrier = vk.VkImageMemoryBarrier(
            srcAccessMask=vk.VK_ACCESS_TRANSFER_WRITE_BIT,
            dstAccessMask=vk.VK_ACCESS_TRANSFER_READ_BIT | vk.VK_ACCESS_TRANSFER_WRITE_BIT,
            oldLayout=old,
            newLayout=new,
            srcQueueFamilyIndex=self.queue.context.family,
            dstQueueFamilyIndex=self.queue.context.family,
            image=self.handle,
            subresourceRange=self._whole,
        )
        stage = vk.VK_PIPELINE_STAGE_TRANSFER_BIT
        vk.vkCmdPipelineBarrier(commands, stage, stage, 0, 0, None, 0, None, 1, barrier)

    @contextmanager
    def _transfer(self, layout: int) -> Iterator[Any]:
        """Gives the command buffer, with the texture in that layout."""
        commands = self.queue.commands.for_transfer(self)
        self._change_layout(commands, GENERAL, layout)
        yield commands
        self._change_layout(commands, layout, GENERAL)

    def _parts(self, data: HostArray) -> Iterator[tuple[Any, HostArray]]:
        """Its bytes in whole layers or whole rows that can be staged, each after its region."""
        texels = _bytes_of(data).reshape(self.layers, self.height, -1)
        layers = max(1, STAGING_BYTES // texels[0].size)
        rows = min(self.height, STAGING_BYTES // texels[0, 0].size)
        for layer in range(0, self.layers, layers):
            for row in range(0, self.height, rows):
                part = texels[layer : layer + layers, row : row + rows]
                region = vk.VkBufferImageCopy(
                    imageSubresource=(_COLOUR, 0, layer, part.shape[0]),
                    imageOffset=(0, row, 0),
                    imageExtent=(self.width, part.shape[1], 1),
                )
                yield region, part.reshape(-1)

    def write(self, data: HostArray) -> None:
        def copy(region: Any, staged: int) -> None:
            region.bufferOffset, buffer = staged, self.staging.buffer
            with self._transfer(_TARGET) as commands:
                vk.vkCmdCopyBufferToImage(commands, buffer, self.handle, _TARGET, 1, region)

        for region, part in self._parts(data):
            self.staging.upload(part, partial(copy, region))

    def read_into(self, data: HostArray) -> None:
        def copy(region: Any, staged: int) -> None:
            region.bufferOffset, buffer = staged, self.staging.buffer
            with self._transfer(_SOURCE) as commands:
                vk.vkCmdCopyImageToBuffer(commands, self.handle, _SOURCE, buffer, 1, region)

        for region, part in self._parts(data):
            self.staging.download(part, partial(copy, region))

    def fill(self, word: int) -> None:
        """Vulkan takes the colour as shaders see it, and not as it is stored."""
        channel = self.element.channel
        value = np.array([word], np.uint32).view(channel.code)[0].item()
        if channel == UNORM8:
            value /= 255
        colour = vk.ffi.new("VkClearColorValue *", {f"{channel.base}32": [value] * 4})
        with self._transfer(_TARGET) as commands:
            vk.vkCmdClearColorImage(commands, self.handle, _TARGET, colour, 1, self._whole)

    def copy_from(self, source: Texture, size: int) -> None:
        layers = _COLOUR, 0, 0, self.layers
        region = vk.VkImageCopy(
            srcSubresource=layers, dstSubresource=layers, extent=(self.width, self.height, 1)
        )
        with source._transfer(_SOURCE), self._transfer(_TARGET) as commands:
            vk.vkCmdCopyImage(commands, source.handle, _SOURCE, self.handle, _TARGET, 1, region)
