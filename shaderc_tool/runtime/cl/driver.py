"""An OpenCL context with one in-order queue, which needs no barriers."""

from __future__ import annotations

import os
from collections.abc import Collection
from contextlib import suppress
from typing import Any

import pyopencl as cl

from shaderc_tool.data.format import Format, HostArray
from shaderc_tool.devices import quirks
from shaderc_tool.devices.limits import Limit
from shaderc_tool.devices.profile import Profile
from shaderc_tool.devices.renderers import Identity, identify
from shaderc_tool.diagnostics.errors import DeviceError
from shaderc_tool.ir.elements import ELEMENTS
from shaderc_tool.plan.resource import Access
from shaderc_tool.plan.shader import Shader
from shaderc_tool.runtime.cl.errors import INSTALL, attempting
from shaderc_tool.runtime.cl.executable import CLExecutable, build_program
from shaderc_tool.runtime.cl.memory import CLMemory, image_format
from shaderc_tool.runtime.driver import Call, refuse_forked_process
from shaderc_tool.runtime.recording import Recording
from shaderc_tool.runtime.replay import Replay

_KEPT_PROGRAMS = 64
_MOST_ARGUMENTS = 255  # of a kernel, by the specification


def _is_gpu(device: Any) -> bool:
    return bool(device.type & cl.device_type.GPU)


def best_first() -> dict[int, Any]:
    """Every platform's devices by number: GPUs first, by compute units × clock."""
    devices = []
    with suppress(cl.Error):
        for platform in cl.get_platforms():
            with suppress(cl.Error):  # one broken platform must not hide the others
                devices += platform.get_devices()
    if not devices:
        raise DeviceError("no OpenCL driver was found", fix=INSTALL)

    def merit(device: Any) -> tuple[bool, int]:
        return _is_gpu(device), device.max_compute_units * device.max_clock_frequency

    return dict(sorted(enumerate(devices), key=lambda pair: merit(pair[1]), reverse=True))


def _image_formats(context: Any) -> tuple[str, ...]:
    if not context.devices[0].image_support:
        return ()
    kinds = cl.mem_object_type.IMAGE2D, cl.mem_object_type.IMAGE2D_ARRAY
    lists = [
        cl.get_supported_image_formats(context, cl.mem_flags.READ_WRITE, kind) for kind in kinds
    ]
    elements = (element for element in ELEMENTS.values() if element.components != 3)
    return tuple(
        e.image_format for e in elements if all(image_format(e) in found for found in lists)
    )


def _profile(context: Any) -> Profile:
    (device,) = context.devices
    name = device.name.strip()
    pointers = min(device.max_parameter_size // 8, _MOST_ARGUMENTS)
    # Adreno has its model in the version, and PoCL its own name.
    identity = identify(f"{name} {device.version} {device.vendor}")
    if not _is_gpu(device) and identity.vendor != "software":
        identity = Identity("software")
    numbers = {
        **{
            f"max_group_size_{axis}": size
            for axis, size in zip("xyz", device.max_work_item_sizes, strict=False)
        },
        **{f"max_group_count_{axis}": 2**31 - 1 for axis in "xyz"},
        "max_invocations": device.max_work_group_size,
        "max_shared_memory_bytes": device.local_mem_size,
        "max_storage_block_bytes": device.max_mem_alloc_size,
        "max_storage_blocks": pointers,
        "max_blocks_and_images": pointers,
        "max_argument_bytes": device.max_parameter_size,
        "max_constant_arguments": device.max_constant_args,
        "max_constant_buffer_bytes": device.max_constant_buffer_size,
        "max_images": device.max_write_image_args,
        "max_samplers": device.max_read_image_args,
        "max_texture_size": min(device.image2d_max_width, device.image2d_max_height),
        "max_texture_layers": device.image_max_array_size,
    }
    return Profile(
        name if identify(name).model or not identity.model else f"{name} {identity.model}",
        identity,
        {
            key: Limit(min(value, 2**31 - 1), f"the driver of {name}", CLDriver.targets)
            for key, value in sorted(numbers.items())
        },
        quirks.quirks_of(identity),
        "cl",
        device.vendor,
        device.version,
        tuple(sorted(device.extensions.split())),
        device.platform.version,
        _image_formats(context),
    )


class CLDriver:
    targets: tuple[str, ...] = ("opencl",)

    def __init__(self, device: Any) -> None:
        with attempting("open the device"):
            self.context: Any = cl.Context([device])
            profiling = cl.command_queue_properties.PROFILING_ENABLE
            self.queue: Any = cl.CommandQueue(self.context, properties=profiling)
            self.profile = _profile(self.context)
        self._process: int | None = os.getpid()
        self._programs: dict[str, Any] = {}

    def activate(self) -> None:
        if self._process is None:
            raise DeviceError("the device is closed", fix="use it inside its `with` block")
        refuse_forked_process(self._process)

    def allocate(self, format_: Format, data: HostArray | None) -> CLMemory:
        return CLMemory(self.queue, format_, data)

    def build(self, shader: Shader) -> CLExecutable:
        if shader.source not in self._programs:
            if len(self._programs) >= _KEPT_PROGRAMS:
                del self._programs[next(iter(self._programs))]
            self._programs[shader.source] = build_program(self.context, shader)
        with attempting(f"build kernel '{shader.kernel}'"):
            return CLExecutable(self.queue, self._programs[shader.source], shader)

    def group_limit(self, shader: Shader) -> int | None:
        if self.profile.quirk("understated_group_limit"):
            return None
        query = cl.kernel_work_group_info.WORK_GROUP_SIZE
        return int(self.build(shader).kernel.get_work_group_info(query, self.queue.device))

    def barrier_call(self, waiting: Collection[Access]) -> Call:
        return lambda: None

    def calls(self, recording: Recording, after_dispatch: Call | None) -> list[Call]:
        return Replay(self, recording, after_dispatch).calls()

    def flush(self) -> None:
        with attempting("start its work"):
            self.queue.flush()

    def finish(self) -> None:
        with attempting("finish its work"):
            self.queue.finish()

    def seconds(self, work: Call) -> float:
        with attempting("time its work"):
            start = cl.enqueue_marker(self.queue)
            work()
            (end := cl.enqueue_marker(self.queue)).wait()
            return float(end.profile.end - start.profile.end) / 1e9

    def close(self) -> None:
        self.finish()
        self._process, self._programs = None, {}
