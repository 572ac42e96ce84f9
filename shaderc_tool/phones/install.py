"""Fills the drivers' folder with a recent Mesa from Debian, and all that it needs to run."""

from __future__ import annotations

import os
import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from shaderc_tool.diagnostics.errors import UsageError
from shaderc_tool.phones import debian, drivers
from shaderc_tool.phones.drivers import Architecture
from shaderc_tool.phones.probing import start_once
from shaderc_tool.phones.stand_ins import STAND_INS

_SUITE = "trixie"
_PACKAGES = (
    "mesa-drm-shim",
    "mesa-vulkan-drivers",
    "libegl-mesa0",
    "libegl1",
    "libgles2",
    "python3-minimal",
    "libpython3-stdlib",
)
_EMULATOR_PACKAGE = "qemu-user"


def install_drivers(
    mirror: str | None = None, tell: Callable[[str], None] = lambda _: None
) -> Path:
    """Returns the folder. One that is filled already is left as it is."""
    host = drivers.host_architecture()
    folder = drivers.drivers_folder().resolve()
    if drivers.is_filled(folder):
        return folder
    debian.expect_apt()
    folder.mkdir(parents=True, exist_ok=True)
    with _exclusive(folder):
        if not drivers.is_filled(folder):  # by another process, while this one waited
            with _all_or_nothing(folder):
                _fill(folder, host, mirror or debian.usual_mirror(), tell)
    return folder


@contextmanager
def _exclusive(folder: Path) -> Iterator[None]:
    import fcntl  # Windows has none, and is refused before this

    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)


@contextmanager
def _all_or_nothing(folder: Path) -> Iterator[None]:
    """The stamp gets its name last. Until then, it marks the contents as ours to remove."""
    unfinished = folder / f"{drivers.STAMP}.unfinished"

    def remove_trees() -> None:
        for architecture in (drivers.AMD64, drivers.ARM64):
            shutil.rmtree(folder / architecture.name, ignore_errors=True)

    if any(folder.iterdir()) and not unfinished.exists():
        fix = f"name a new or empty folder in {drivers.FOLDER_VARIABLE}"
        raise UsageError(f"'{folder}' holds other files", fix=fix)
    unfinished.touch()
    remove_trees()  # of an attempt that was killed
    try:
        yield
    except BaseException:
        remove_trees()
        raise
    unfinished.rename(folder / drivers.STAMP)


def _fill(folder: Path, host: Architecture, mirror: str, tell: Callable[[str], None]) -> None:
    one_of_each_family = {each.family.name: each for each in STAND_INS}.values()
    architectures = dict.fromkeys([host, drivers.ARM64])
    with tempfile.TemporaryDirectory(prefix="gpushade-") as name:
        scratch = Path(name)
        keyring = debian.trusted_keyring(mirror, scratch)
        for architecture in architectures:
            tell(f"Downloading Mesa for {architecture.name} from Debian")
            packages = list(_PACKAGES)
            if architecture != drivers.ARM64:
                packages.append(_EMULATOR_PACKAGE)
            suites = [_SUITE, f"{_SUITE}-backports"]
            state = scratch / architecture.name
            archive = debian.Archive(state, mirror, keyring, suites, architecture.name)
            for package in archive.download(packages):
                debian.unpack(package, folder / architecture.name)
            _prune(folder / architecture.name, architecture)
    tell("Starting the drivers")
    for stand_in in one_of_each_family:
        start_once(drivers.command_in(folder, stand_in), stand_in)


def _prune(root: Path, architecture: Architecture) -> None:
    """Removes the other emulators and Vulkan drivers, which are more than half of the bytes."""
    vulkan_drivers = f"{architecture.libraries}/libvulkan_"
    kept = {root / f"{vulkan_drivers}{each.family.driver}.so" for each in STAND_INS}
    kept.add(root / drivers.EMULATOR)
    for path in {*root.glob("usr/bin/qemu-*"), *root.glob(f"{vulkan_drivers}*")} - kept:
        path.unlink()
