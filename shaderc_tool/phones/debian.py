"""Downloads packages of any Debian release with apt, which checks their signatures.

apt's state is kept in a folder of our own, so this needs no root and leaves the system alone.
"""

from __future__ import annotations

import platform
import shutil
import subprocess
from collections.abc import Sequence
from pathlib import Path

from shaderc_tool.diagnostics.errors import DeviceError

_PUBLIC_MIRROR = "http://ftp.debian.org/debian"
_KEYRING_PACKAGE = "debian-archive-keyring"
_KEYRING = "usr/share/keyrings/debian-archive-keyring.gpg"

# The system's settings stay, for its proxy. Its hooks, pins and leniency do not.
_SETTINGS = """
#clear APT::Update;
#clear APT::Architectures;
#clear APT::Default-Release;
#clear AptCli::Hooks;
#clear DPkg;
APT::Update::Error-Mode "any";
APT::Get::AllowUnauthenticated "false";
Acquire::AllowInsecureRepositories "false";
Acquire::Languages "none";
Acquire::Retries "3";
Debug::NoLocking "true";
"""


def _call(*command: str | Path, folder: Path | None = None) -> str:
    result = subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace")
    if result.returncode:
        message = f"{command[0]} failed:\n{result.stderr.strip()[-1000:]}"
        raise DeviceError(message, fix="check the network and the free space, or pass --mirror")
    return result.stdout


def expect_apt() -> None:
    if not (shutil.which("apt-get") and shutil.which("dpkg-deb")):
        fix = "install Mesa with its drm-shim, or copy a folder that was filled on Debian or Ubuntu"
        raise DeviceError("downloading the drivers needs apt", fix=fix)


def usual_mirror() -> str:
    """The one that this system uses, if it is Debian."""
    system = platform.freedesktop_os_release()
    if system["ID"] == "debian":
        listing = ["indextargets", "--no-release-info", "--format", "$(REPO_URI)"]
        release = f"Release: {system.get('VERSION_CODENAME')}"
        for mirror in _call("apt-get", *listing, release, "Component: main").split():
            if mirror.endswith(("/debian/", "/debian.list/")):
                return mirror
    return _PUBLIC_MIRROR


class Archive:
    """Some suites of a mirror, for one architecture. The last suite is preferred."""

    def __init__(
        self, state: Path, mirror: str, keyring: Path, suites: Sequence[str], architecture: str
    ) -> None:
        self._state, self._preferred = state, suites[-1]
        for name in ("lists/partial", "archives/partial", "empty"):
            (state / name).mkdir(parents=True)
        (state / "status").touch()
        (state / "apt.conf").write_text(_SETTINGS)
        sources = [f'deb [signed-by={keyring}] "{mirror}" {suite} main\n' for suite in suites]
        (state / "sources.list").write_text("".join(sources))
        settings = {
            "Dir::Etc::sourcelist": state / "sources.list",
            "Dir::Etc::sourceparts": state / "empty",
            "Dir::Etc::preferences": state / "status",
            "Dir::Etc::preferencesparts": state / "empty",
            "Dir::State": state,
            "Dir::State::lists": state / "lists",
            "Dir::State::status": state / "status",
            "Dir::Cache": state,
            "Dir::Cache::archives": state / "archives",
            "APT::Architecture": architecture,
            "APT::Architectures::": architecture,
            "APT::Sandbox::User": "root",  # who otherwise becomes a user that cannot write here
        }
        self._apt: list[str | Path] = ["apt-get", "-qq", "-c", state / "apt.conf"]
        self._apt += [f"--option={name}={value}" for name, value in settings.items()]
        _call(*self._apt, "update")

    def download(self, packages: Sequence[str]) -> list[Path]:
        """Their files, and those of all that they need."""
        options = ["--yes", "--download-only", "--no-install-recommends", "-t", self._preferred]
        _call(*self._apt, "install", *options, *packages)
        return sorted(self._state.glob("archives/*.deb"))

    def download_alone(self, packages: Sequence[str]) -> list[Path]:
        _call(*self._apt, "download", *packages, folder=self._state / "archives")
        return sorted(self._state.glob("archives/*.deb"))


def unpack(package: Path, root: Path) -> None:
    _call("dpkg-deb", "--extract", package, root)


def trusted_keyring(mirror: str, scratch: Path) -> Path:
    """Keys for Debian 12 and 13, by a chain of signatures from those that this system trusts."""
    root = Path("/")
    if not (root / _KEYRING).exists():
        root = scratch / "system-keys"
        root.mkdir()
        try:
            _call("apt-get", "-qq", "download", _KEYRING_PACKAGE, folder=root)
        except DeviceError:
            fix = f"run `sudo apt update && sudo apt install {_KEYRING_PACKAGE}`"
            raise DeviceError("apt cannot get Debian's keys", fix=fix) from None
        unpack(next(root.glob("*.deb")), root)
    if not any((root / _KEYRING).parent.glob("debian-archive-bookworm-*")):
        # Debian 12's key also signs 13. Older systems, such as Ubuntu 22.04, get it from 11.
        archive = Archive(scratch / "keys", mirror, root / _KEYRING, ["bullseye"], "amd64")
        root = scratch / "newer-keys"
        for package in archive.download([_KEYRING_PACKAGE]):
            unpack(package, root)
    return root / _KEYRING
