"""Lists the adapters and builds pipelines, here or as the script of a child process.

wgpu ends its process when its shader compiler panics or runs out of stack. So `taster.py` first has
a child build each shader. This file imports nothing of the package, so that the child starts soon.
"""

from __future__ import annotations

import copy
import json
import os
import re
import signal
import sys
from contextlib import suppress
from functools import cache
from queue import SimpleQueue
from threading import Thread
from typing import Any

import wgpu
from wgpu.backends import wgpu_native as native
from wgpu.backends.wgpu_native import ffi, lib

FEATURES = "float32-filterable", "timestamp-query"  # those that a device is opened with, if it can
# wgpu would also count every loop's turns up to 2^64, which keeps drivers from unrolling it.
BOUNDS_CHECKS: int = lib.WGPUShaderRuntimeChecks_BoundsChecks


def _parse_with_few_typedefs(source: str) -> Any:
    """cffi would parse all 450 of wgpu's again for each type, which takes most of a short run."""
    parser, words = copy.copy(ffi._parser), set(re.findall(r"\w+", source))
    parser._declarations = [name for name in parser._declarations if name.split()[-1] in words]
    return type(parser)._parse(parser, source)


@cache
def adapters() -> list[Any]:
    """Without those on OpenGL, whose contexts would displace that of a `gl` device."""
    ffi._parser._parse = _parse_with_few_typedefs
    # With no desktop, the layer that Mesa orders GPUs with prints an error for each.
    quiet = {} if "XDG_RUNTIME_DIR" in os.environ else {"NODEVICE_SELECT": "1"}
    added = {name: value for name, value in quiet.items() if name not in os.environ}
    os.environ.update(added)
    try:
        with suppress(RuntimeError):  # the program has used wgpu already
            native.extras.set_instance_extras(backends=["Primary"])
        found = wgpu.gpu.enumerate_adapters_sync()
    finally:
        for name in added:
            del os.environ[name]
    return [adapter for adapter in found if adapter.info["backend_type"] != "OpenGL"]


def open_adapter(adapter: Any) -> Any:
    """The device has all of the adapter's limits."""
    return adapter.request_device_sync(required_features=adapter.features.intersection(FEATURES))


def create_pipeline(device: Any, source: str, entries: list[Any], checks: int) -> tuple[Any, Any]:
    """Gives the layout of its one bind group too. `checks` are those that wgpu adds to the code."""
    text = ffi.from_buffer(source.encode())
    wgsl = ffi.new("WGPUShaderSourceWGSL *", {"code": (text, len(text))})
    wgsl.chain.sType = lib.WGPUSType_ShaderSourceWGSL
    descriptor = ffi.new("WGPUShaderModuleDescriptor *", [ffi.addressof(wgsl, "chain")])
    handle = native._api.libf.wgpuDeviceCreateShaderModuleTrusted(
        device._internal, descriptor, checks
    )
    module = native.GPUShaderModule("", handle, device)
    group_layout = device.create_bind_group_layout(entries=entries)
    layout = device.create_pipeline_layout(bind_group_layouts=[group_layout])
    return device.create_compute_pipeline(layout=layout, compute={"module": module}), group_layout


def _read_until_parent_ends(questions: SimpleQueue[str]) -> None:
    for line in sys.stdin:
        questions.put(line)
    os._exit(0)  # also amid a shader that would take for ever


def _serve(adapter: Any) -> None:
    """Answers each line of arguments with a line of JSON: wgpu's complaint, or ""."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # a terminal sends it to the parent too
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # a driver may print
    questions: SimpleQueue[str] = SimpleQueue()
    Thread(target=_read_until_parent_ends, args=[questions], daemon=True).start()
    device = open_adapter(adapter)
    while line := questions.get():
        complaint = ""
        try:
            create_pipeline(device, *json.loads(line))
        except wgpu.GPUError as error:
            complaint = error.message
        print(json.dumps(complaint), file=answers, flush=True)


if __name__ == "__main__":
    _serve(adapters()[int(sys.argv[1])])
