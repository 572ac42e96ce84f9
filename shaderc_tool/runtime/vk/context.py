"""An open device, and the objects that were made on it."""

from __future__ import annotations

from typing import Any

import vulkan as vk

from shaderc_tool.runtime.vk.physical import PhysicalDevice


class Context:
    def __init__(self, physical: PhysicalDevice) -> None:
        self.physical = physical
        self.family, self.timestamp_bits = physical.queue_family()
        self.device = physical.open(self.family)
        # In the order of their making, and by `id`, since two objects may have equal handles.
        self._owned: dict[int, tuple[Any, Any]] = {}

    def create(self, kind: str, info: Any) -> Any:
        """`kind` is the end of a function's name, as in vkCreateBuffer."""
        handle = getattr(vk, f"vkCreate{kind}")(self.device, info, None)
        return self.own(handle, getattr(vk, f"vkDestroy{kind}"))

    def own(self, handle: Any, destroy: Any) -> Any:
        self._owned[id(handle)] = handle, destroy
        return handle

    def destroy(self, *handles: Any) -> None:
        """The device must have finished with them."""
        for handle in handles:
            _, destroy = self._owned.pop(id(handle))
            destroy(self.device, handle, None)

    def close(self) -> None:
        self.destroy(*reversed([handle for handle, _ in self._owned.values()]))
        vk.vkDestroyDevice(self.device, None)
