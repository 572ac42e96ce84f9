"""fetch_recent_vulkan.py FOLDER: installs a recent lavapipe, glslang and validators.

Debian 12's have no cooperative matrices, and know fewer of the specification's rules. These come
from conda-forge: a newer Debian's need a newer C library, so the tests could not load them.
"""

import asyncio
import sys
from pathlib import Path

import rattler

PACKAGES = [
    "mesa-lavapipe >=26",
    "glslang >=16",
    "spirv-tools >=2026",
    "vulkan-validation-layers >=1.4.341",
]


async def fetch(folder):
    system = rattler.VirtualPackage.detect()
    records = await rattler.solve(["conda-forge"], PACKAGES, virtual_packages=system)
    await rattler.install(records, folder, show_progress=False)


if __name__ == "__main__":
    asyncio.run(fetch(Path(sys.argv[1]).absolute()))
