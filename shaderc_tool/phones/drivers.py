"""Finds Mesa's drivers, and puts together the command that runs the probe on one."""

from __future__ import annotations

import os
import platform
import sys
from pathlib import Path
from typing import NamedTuple

from shaderc_tool import resources
from shaderc_tool.diagnostics.errors import DeviceError
from shaderc_tool.phones.stand_ins import MALI, Family, StandIn

INSTALL = "run `gpushade stats --install`, which needs no root"
FOLDER_VARIABLE = "GPUSHADE_DRIVERS"
STAMP = "gpushade-drivers-1"  # a file in a folder that is whole; the number is its layout's
EMULATOR = "usr/bin/qemu-aarch64"
_PROBE = Path(__file__).with_name("probe")


class Architecture(NamedTuple):
    name: str  # Debian's, and that of its tree in the folder
    libraries: str
    loader: str


AMD64 = Architecture("amd64", "usr/lib/x86_64-linux-gnu", "ld-linux-x86-64.so.2")
ARM64 = Architecture("arm64", "usr/lib/aarch64-linux-gnu", "ld-linux-aarch64.so.1")
_ARCHITECTURES = {"x86_64": AMD64, "aarch64": ARM64}


class Command(NamedTuple):
    arguments: list[str]
    environment: dict[str, str]
    working_folder: Path | None = None


def host_architecture() -> Architecture:
    if sys.platform != "linux" or platform.machine() not in _ARCHITECTURES:
        message = "Mesa's compilers for phones run on Linux, on x86-64 or 64-bit Arm"
        raise DeviceError(message, fix="use a Debian container")
    return _ARCHITECTURES[platform.machine()]


def architecture_for(family: Family) -> Architecture:
    """Debian builds Mali's driver for Arm alone."""
    return ARM64 if family is MALI else host_architecture()


def drivers_folder() -> Path:
    if chosen := os.environ.get(FOLDER_VARIABLE):
        return Path(chosen).absolute()
    if cache := resources.cache_folder():
        return cache / "drivers"
    message = "there is no cache folder for the phones' drivers"
    raise DeviceError(message, fix=f"name a folder in {FOLDER_VARIABLE}, and {INSTALL}")


def is_filled(folder: Path) -> bool:
    return (folder / STAMP).is_file()


def probe_command(stand_in: StandIn) -> Command:
    """With the folder's drivers if it was filled, and else with the system's."""
    host_architecture()
    folder = drivers_folder()
    if is_filled(folder):
        return command_in(folder, stand_in)
    if shim := _system_library(_shim_name(stand_in)):
        return _system_command(shim, stand_in)
    message = f"Mesa's {stand_in.family.name} compiler is neither on this system nor in '{folder}'"
    raise DeviceError(message, fix=INSTALL)


def command_in(folder: Path, stand_in: StandIn) -> Command:
    """The folder has its own loader and Python, since its libraries need a newer C library.

    Paths are relative, because the loader would split them at spaces and colons.
    """
    architecture = architecture_for(stand_in.family)
    libraries = f"./{architecture.libraries}"
    arguments = [f"{libraries}/{architecture.loader}", "--library-path", libraries]
    arguments += ["--preload", f"{libraries}/{_shim_name(stand_in)}"]
    arguments += ["usr/bin/python3", "-S", str(_PROBE)]
    if architecture != (host := host_architecture()):
        # The default processor has every extension, and some are slow to emulate.
        arguments = [f"../{host.name}/{EMULATOR}", "-cpu", "cortex-a72", *arguments]
    environment = _environment(stand_in) | {
        "PYTHONHOME": "usr",
        "__EGL_VENDOR_LIBRARY_FILENAMES": "usr/share/glvnd/egl_vendor.d/50_mesa.json",
    }
    return Command(arguments, environment, folder / architecture.name)


def _system_command(shim: Path, stand_in: StandIn) -> Command:
    environment = _environment(stand_in) | {
        "LD_LIBRARY_PATH": os.pathsep.join([str(shim.parent), *_library_path()]),
        "LD_PRELOAD": shim.name,
    }
    return Command([sys.executable, "-S", str(_PROBE)], environment)


def _shim_name(stand_in: StandIn) -> str:
    return f"lib{stand_in.family.driver}_noop_drm_shim.so"


def _library_path() -> list[str]:
    return [folder for folder in os.environ.get("LD_LIBRARY_PATH", "").split(os.pathsep) if folder]


def _system_library(name: str) -> Path | None:
    folders = [*_library_path(), f"/{host_architecture().libraries}", "/usr/lib64", "/usr/lib"]
    paths = (Path(folder, name) for folder in folders)
    return next((path for path in paths if path.is_file()), None)


def _environment(stand_in: StandIn) -> dict[str, str]:
    """Nothing is inherited, since many variables change what Mesa loads or generates."""
    return {
        stand_in.family.id_variable: stand_in.gpu_id,
        **stand_in.family.environment,
        "MESA_SHADER_CACHE_DISABLE": "true",  # a cached shader is not reported
        "MESA_GLES_VERSION_OVERRIDE": "3.2",  # as the phones have, where Mesa claims 3.1
        "PYTHONUTF8": "1",
    }
