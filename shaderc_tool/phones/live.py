"""`stats` on a live Vulkan device, whose own driver does the counting."""

from __future__ import annotations

from typing import TYPE_CHECKING

from shaderc_tool.devices.profile import Profile
from shaderc_tool.devices.selectors import DeviceLike
from shaderc_tool.diagnostics.errors import UsageError
from shaderc_tool.phones.counts import Counts, live_counts
from shaderc_tool.phones.descriptors import descriptor_sets
from shaderc_tool.phones.subjects import Subject

if TYPE_CHECKING:
    from shaderc_tool.runtime.vk.statistics import Compiler


def vulkan_selector(device: DeviceLike) -> str | None:
    """Such as `vk:0`, if it is that, or a device that was opened so."""
    name = device if isinstance(device, str) else str(getattr(device, "name", ""))
    return name if name.partition(":")[0] == "vk" else None


def open_compiler(selector: str) -> Compiler:
    from shaderc_tool.runtime.discovery import no_such_device, vulkan_devices

    handles = [handle for name, handle in vulkan_devices().items() if selector in ("vk", name)]
    if not handles:
        raise no_such_device(selector)
    from shaderc_tool.runtime.vk.statistics import Compiler

    return Compiler(handles[0])


def as_spirv(subject: Subject, profile: Profile) -> Subject:
    return (
        subject if subject.is_spirv else subject.through_vulkan(profile, "OpenGL gives no counts")
    )


def counts_of(subject: Subject, compiler: Compiler) -> Counts:
    if not isinstance(code := subject.code, bytes):
        raise UsageError(f"'{subject.kernel}' cannot be compiled for Vulkan", subject.span)
    sets = descriptor_sets(code)
    return live_counts(compiler.statistics(subject.kernel, code, sets, subject.subgroup_size))
