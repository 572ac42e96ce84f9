"""GL's errors are silent until asked for."""

from __future__ import annotations

import moderngl

from shaderc_tool.diagnostics.errors import DeviceError


def check(context: moderngl.Context, action: str) -> None:
    if (error := context.mglo.error) != "GL_NO_ERROR":
        fix = "use smaller objects, or --half" if error == "GL_OUT_OF_MEMORY" else None
        raise DeviceError(f"the driver could not {action}: {error}", fix=fix)
