"""What a driver's compiler counts in a shader, by VK_KHR_pipeline_executable_properties."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import vulkan as vk

from shaderc_tool.diagnostics.errors import DeviceError
from shaderc_tool.runtime.vk.context import Context
from shaderc_tool.runtime.vk.errors import attempting
from shaderc_tool.runtime.vk.instance import listed_by
from shaderc_tool.runtime.vk.physical import PhysicalDevice
from shaderc_tool.runtime.vk.pipelines import create_layout, create_pipeline, create_set_layout
from shaderc_tool.runtime.vk.profile import query_profile

_MEMBERS = "b32", "i64", "u64", "f64"  # of a value, by VkPipelineExecutableStatisticFormatKHR


class Compiler:
    """A device that is open only to compile."""

    def __init__(self, handle: Any) -> None:
        with attempting("open the device"):
            physical = PhysicalDevice(handle)
            if "pipelineExecutableInfo" not in physical.features:
                raise DeviceError(
                    f"the driver of {physical.name} gives no statistics",
                    fix="name a phone's GPU, such as --device Mali-G76",
                )
            self.profile = query_profile(physical)
            self._context = Context(physical)

    def statistics(
        self,
        kernel: str,
        code: bytes,
        sets: Iterable[Iterable[tuple[int, int, int]]],
        subgroup_size: int,
    ) -> dict[str, float]:
        """By the driver's own names. Each descriptor has a binding, a type and a count."""
        context, capture = self._context, vk.VK_PIPELINE_CREATE_CAPTURE_STATISTICS_BIT_KHR
        with attempting(f"build kernel '{kernel}'"):
            set_layouts = [create_set_layout(context, each) for each in sets]
            pushed_bytes = self.profile.limit("max_push_constant_bytes")
            layout = create_layout(context, set_layouts, pushed_bytes)
            pipeline = create_pipeline(context, code, layout, subgroup_size, capture)
            executable = vk.VkPipelineExecutableInfoKHR(pipeline=pipeline)
            found = listed_by(
                "vkGetPipelineExecutableStatisticsKHR",
                "VkPipelineExecutableStatisticKHR",
                context.device,
                vk.ffi.addressof(executable),
            )
        return {
            vk.ffi.string(each.name).decode(): getattr(each.value, _MEMBERS[each.format])
            for each in found
        }

    def close(self) -> None:
        self._context.close()
