"""fetch_angle.py FOLDER: unpacks ANGLE, the OpenGL ES of new Android phones.

It comes from the Chromium of Debian 12's last point release. Later ones have ANGLE inside the
browser's executable, and empty libraries in its place.
"""

import shutil
import sys
import tempfile
from pathlib import Path

from shaderc_tool.phones import debian, drivers

SUITE = "bookworm"
PACKAGES = ["chromium-common", "libxnvctrl0"]
# The names that an app loads, and the files that have them.
FILES = {
    "libEGL.so.1": "libEGL.so",
    "libGLESv2.so": "libGLESv2.so",
    "libvulkan.so.1": "libvulkan.so.1",
    "libXNVCtrl.so.0": "libXNVCtrl.so.0",
}


def fetch(folder):
    with tempfile.TemporaryDirectory() as name:
        scratch, mirror = Path(name), debian.usual_mirror()
        keyring = debian.trusted_keyring(mirror, scratch)
        architecture = drivers.host_architecture().name
        archive = debian.Archive(scratch / "apt", mirror, keyring, [SUITE], architecture)
        for package in archive.download_alone(PACKAGES):
            debian.unpack(package, scratch / "root")
        folder.mkdir(parents=True, exist_ok=True)
        for wanted, present in FILES.items():
            shutil.copy(next((scratch / "root").rglob(present)), folder / wanted)
    # ANGLE's EGL opens the other name, and both must be one library.
    (folder / "libGLESv2.so.2").unlink(missing_ok=True)
    (folder / "libGLESv2.so.2").symlink_to("libGLESv2.so")


if __name__ == "__main__":
    fetch(Path(sys.argv[1]))
