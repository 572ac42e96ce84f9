"""Runs SPIRV-Cross, Khronos's translator from SPIR-V to other languages."""

from __future__ import annotations

import shutil
import subprocess

from shaderc_tool.diagnostics.errors import Error

INSTALL = (
    "install it with `sudo apt install spirv-cross`, `brew install spirv-cross` or the Vulkan SDK"
)
_OPTIONS = (
    "--msl",
    *("--msl-version", "30000"),  # an older one has no matrices in shared memory
    "--msl-decoration-binding",  # or else it numbers buffers and textures in its own order
)


class RefusalError(Exception):
    """What it said of a module that it cannot translate."""


def to_msl(spirv: bytes, entry: str) -> str:
    if not (program := shutil.which("spirv-cross")):
        raise Error("SPIRV-Cross is needed to write Metal, and is not on the PATH", fix=INSTALL)
    command = [program, "-", *_OPTIONS, "--rename-entry-point", "main", entry, "comp"]
    try:
        result = subprocess.run(command, input=spirv, capture_output=True, check=False)
    except OSError as error:
        raise Error(f"cannot run SPIRV-Cross: {error}", fix=INSTALL) from None
    if result.returncode:
        said = result.stderr.decode(errors="replace").partition("exception: ")
        raise RefusalError(" ".join((said[2] or said[0]).split()) or f"status {result.returncode}")
    return result.stdout.decode().replace("\r\n", "\n")
