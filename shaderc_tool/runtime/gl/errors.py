"""GL's errors are silent until asked for."""

from __future__ import annotations

import moderngl

from shaderc_tool.syntax.diagnostics import DeviceError

NO_ERROR = "GL_NO_ERROR"


def failure(error: str, action: str) -> DeviceError:
    fix = "use smaller objects, or --half" if error == "GL_OUT_OF_MEMORY" else None
    return DeviceError(f"the driver could not {action}: {error}", fix=fix)


def check(context: moderngl.Context, action: str) -> None:
    if (error := context.error) != NO_ERROR:
        raise failure(error, action)
